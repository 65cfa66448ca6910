"""The form of a body that declares none, from its joints and its inertia."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from eomgen.display.scene.solids import Piece, ball, box, disc
from eomgen.model import joint_types as kinds
from eomgen.model.joints import Joint
from eomgen.numerics.arrays import Array

ORIGIN = np.zeros((1, 3))


class Mass(NamedTuple):
    """A body's mass, mass centre and central inertia, in numbers and in its own axes."""

    mass: float
    com: Array
    inertia: Array


def guessed(
    points: Array, body: Mass, carrier: Joint, solids: Sequence[Piece], pad: float, room: float
) -> list[Piece]:
    """Return a bar or plate through some points, with the `solids` that are declared.

    The first point is at the `carrier`. What the inertia suggests is no longer than `room`.
    """
    (mass, com, inertia), solids = body, list(solids)
    moments, axes = np.linalg.eigh(inertia)
    edges = np.sqrt(np.maximum(6 * (moments.sum() - 2 * moments), 0) / (mass or np.inf))
    edges *= room / edges[0] if edges[0] > room else 1
    scale = max(np.abs(points).max(), np.abs(com).max(), edges.max(), pad)
    alone = np.ptp(points, axis=0).max() <= 1e-9 * scale and not any(map(_is_solid, solids))
    offset = com - points[0] if mass else np.zeros(3)

    if any(_is_solid(x) and x.distance(com) <= 1e-9 * scale for x in solids):
        # The mass is in a declared shape, and a free body has no joint to reach for.
        points[0] = com if isinstance(carrier, kinds.Free | kinds.Planar) else points[0]
    elif edges[0] > 8 * edges[1] and (alone or moments[0] < 0.001 * moments[2]):  # A rod.
        points = np.vstack([points, com + np.outer((-0.5, 0.5), edges[0] * axes[:, 0])])
    elif alone and np.abs(offset).max() <= 0.2 * edges.max() + 1e-9 * scale:
        slides, heavy = isinstance(carrier, kinds.Prismatic), bool(mass or moments.any())
        solid = _equivalent_solid(edges, axes, pad, slides) if heavy else Piece(ORIGIN, 1.5 * pad)
        if not any(x.radius > pad and x.distance(com) <= 0 for x in solids):  # Or it would hide it.
            solids.append(_within(solid, room, points[0] + offset))
    elif mass and not moments.any():
        points, solids = np.vstack([points, com]), [*solids, Piece(com[None], 2.4 * pad)]
    elif alone:
        beyond = min(1, edges[0] / 2 / np.linalg.norm(offset))
        points = np.vstack([points, com + beyond * offset])
    elif mass and Piece(points).distance(com) > pad / 2:
        points = np.vstack([points, com])
    return [Piece(points, pad), *solids]


def _is_solid(piece: Piece) -> bool:
    return len(piece.points) > 1 or len(piece.lines) > 0


def _equivalent_solid(edges: Array, axes: Array, pad: float, slides: bool) -> Piece:
    """Return a uniform solid that has a body's inertia, given the edges of the box that does."""
    if slides and np.ptp(edges) <= 0.01 * edges[0]:
        return box(ORIGIN[0], np.maximum(edges, 7 * pad), np.eye(3))
    if np.ptp(edges) <= 0.01 * edges[0]:
        return ball(ORIGIN[0], max(edges[0] * np.sqrt(5 / 12), 4 * pad))
    if edges[2] < 0.01 * edges[0] and edges[1] > 0.99 * edges[0]:
        return disc(ORIGIN[0], edges[0] / np.sqrt(3), axes[:, 2])
    return box(ORIGIN[0], np.maximum(edges, 2 * pad), axes)


def _within(solid: Piece, room: float, center: Array) -> Piece:
    """Move a solid from the origin to `center`, and shrink it to be at most `room` across."""
    across = 2 * (np.linalg.norm(solid.points, axis=1).max() + solid.radius)
    k = room / across if across > room else 1
    return solid._replace(
        points=center + k * solid.points, radius=k * solid.radius, lines=center + k * solid.lines
    )
