"""Coordinates for small motions: three for each quaternion, and none that constraints fix.

The algebra runs on arrays of numbers and on arrays of graph nodes alike.
"""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import numpy as np

from eomgen.codegen.backend import Array
from eomgen.dynamics.scales import turning_speeds
from eomgen.errors import ArgumentError, did_you_mean, listed
from eomgen.model.layout import Layout
from eomgen.model.symbols import name_of
from eomgen.runtime.dynamics import Dynamics
from eomgen.runtime.reactions import RANK, constraint_rows

RELUCTANCE = 1e-3  # An entry that had better stay must be this much more needed, to go.


class Choice(NamedTuple):
    """The dependent coordinates and speeds, each counted from the first of its kind."""

    coordinates: list[int]
    speeds: list[int]
    scales: Array  # These bring the weighted constraints to order one.
    units: Array

    def independent(self, layout: Layout) -> list[int]:
        gone = {*self.coordinates, *(len(layout.u) + j for j in self.speeds)}
        return [i for i in range(2 * len(layout.u) + len(layout.z)) if i not in gone]


def local_names(layout: Layout) -> list[str]:
    """Return the names in the state, with `_rx` to `_rz` in place of each quaternion."""
    names = [name_of(x) for x in (*layout.q, *layout.u, *layout.z)]
    for i in reversed(layout.quaternions):
        names[i : i + 4] = [f"{layout.owner[layout.q[i]].name}_r{axis}" for axis in "xyz"]
    return names


def in_local(layout: Layout, y: Any, slopes: Any, half: Any = 0.5) -> Any:
    """Rewrite slopes whose first rows are those of y', and whose first columns are by y.

    A quaternion is its moving reference times (1, θ / 2), so that θ' = δω - ω × θ.
    """
    for i in reversed(layout.quaternions):
        w, a, b, c = y[i : i + 4]
        turning = np.array([[-a, -b, -c], [w, -c, b], [c, w, -a], [-b, a, w]]) * half
        slopes = np.hstack([slopes[:, :i], slopes[:, i : i + 4] @ turning, slopes[:, i + 4 :]])
        slopes = np.delete(slopes, i, axis=0)
    for count, start in enumerate(layout.quaternions):
        i = start - count
        a, b, c = y[len(layout.q) + i :][:3]
        slopes[i : i + 3] = 0
        slopes[i : i + 3, i : i + 3] = [[0, c, -b], [-c, 0, a], [b, -a, 0]]
        for k in range(i, i + 3):
            slopes[k, len(layout.u) + k] = 1
    return slopes


def independent_names(layout: Layout, given: Any) -> list[str]:
    """Return the entries that must stay: those given, or else the model's own."""
    if given is None:
        given = layout.model.independent or ()
    elif isinstance(given, str) or not isinstance(given, Iterable):
        given = [given]
    names, known = [name_of(x) for x in given], local_names(layout)
    for i in layout.quaternions:  # Naming any part of one keeps the whole attitude.
        if held := {name_of(q) for q in layout.q[i : i + 4]} & {*names}:
            names = [x for x in names if x not in held]
            names += [f"{layout.owner[layout.q[i]].name}_r{axis}" for axis in "xyz"]
    if unknown := [name for name in names if name not in known]:
        hint = did_you_mean(unknown[0], known)
        raise ArgumentError(f"{unknown[0]!r}, in `independent`, is no state entry.{hint}")
    return names


def choose(
    dyn: Dynamics, t: Any, y: Array, kept: Collection[str], favoured: Collection[str] = ()
) -> Choice:
    """Choose dependent entries at a state: never the `kept`, and seldom the `favoured`."""
    n, names = len(dyn.speed_names), local_names(dyn._layout)
    if not dyn._layout.restraints:
        return Choice([], [], np.zeros(0), np.ones(n))
    q, u, z = dyn._split(y)
    rows = constraint_rows(dyn, q, u, t, z)
    A = rows.scales[:, None] * rows.A * rows.units
    holonomic = np.array(dyn.equations.constraints.holonomic, bool)
    geometry = dyn.equations._shared.geometry
    turning = turning_speeds(geometry)
    turns = [u in turning for u in geometry.variables.u]  # People would rather keep an angle.

    def dependent(A: Array, names: list[str], reluctant: Collection[int]) -> list[int]:
        ease = np.where(turns, 0.1, 1) * [RELUCTANCE ** (j in reluctant) for j in range(n)]
        found = pivots(A, ease * [name not in kept for name in names])
        if len(found) < len(pivots(A, np.ones(n))):
            raise ArgumentError(
                f"At this state the constraints tie {listed(x for x in names if x in kept)}, so "
                "these are not independent. Name others with `independent=`, or pass "
                "independent=() to have them chosen."
            )
        return found

    wanted = {*kept, *favoured}
    speeds = dependent(A, names[n : 2 * n], [j for j in range(n) if {*names[j::n][:2]} & wanted])
    coordinates = dependent(A[holonomic], names[:n], set(range(n)) - set(speeds))
    return Choice(coordinates, speeds, rows.scales, rows.units)


def pivots(A: Array, ease: Array) -> list[int]:
    """Return well-conditioned columns that span the rest. Of near equals, the last are taken."""
    chosen: list[int] = []
    while True:
        left = np.linalg.norm(A, axis=0)
        scores = ease * left * (left > RANK)
        if not scores.any():
            return sorted(chosen)
        chosen.append(j := int(np.flatnonzero(scores >= 0.4 * scores.max())[-1]))
        A = A - np.outer(A[:, j], A[:, j] @ A) / left[j] ** 2
