"""The natural sizes of the constraints' rows and columns, against which their rank is judged.

Without them, the levers of a small mechanism would pass for rounding beside its slides.
"""

import random
from collections.abc import Sequence
from typing import NamedTuple

from eomgen.dynamics.geometry import Geometry
from eomgen.graph.nodes import Node, Scalar
from eomgen.graph.passes import Substitution, reachable, variables

POSES = 2
SHORTEST = 1e-8  # A lever shorter than this is rounding.


class Scales(NamedTuple):
    sizes: Sequence[Scalar]  # Each row's squared length in those units, at arbitrary angles.
    units: Sequence[Scalar]  # For each speed: 1 if it turns, and a typical lever if it slides.


def scales(geometry: Geometry, A: Sequence[Sequence[Scalar]]) -> Scales:
    """A row may vanish wherever the constraints hold, so it is measured away from there."""
    v, apply = geometry.variables, geometry.graph.apply
    angles = _angles(geometry)
    turning = variables(rate for q, rate in zip(v.q, geometry.qdot, strict=True) if q in angles)
    draw = random.Random(0)
    levers: list[Scalar] = [0] * len(A)
    slides = levers.copy()
    for _ in range(POSES):
        posed = Substitution({q: draw.uniform(-1.3, 1.3) for q in v.q if q in angles})
        for i, row in enumerate(A):
            for u, entry in zip(v.u, posed.each(row), strict=True):
                (levers if u in turning else slides)[i] += entry * entry * (1 / POSES)

    # The squared length that best makes each row's slides as large as its levers.
    square = sum(a * b for a, b in zip(levers, slides, strict=True))
    square = square and square * apply("inverse", sum(b * b for b in slides))
    square = apply("select", apply("lt", SHORTEST**2, square), square, 1)
    return Scales(
        [a + square * b for a, b in zip(levers, slides, strict=True)],
        [1 if u in turning else apply("sqrt", square) for u in v.u],
    )


def _angles(geometry: Geometry) -> set[Node]:
    poses = geometry.poses.values()
    waves = (n for n in reachable(x for p in poses for x in p.position) if n.op in ("sin", "cos"))
    return variables([*waves, *(x for pose in poses for x in pose.rotation.entries)])
