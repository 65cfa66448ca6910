"""The conventional signs of a schematic, in inches: supports, springs, dashpots, dimensions."""

import numpy as np

from eomgen.display.diagrams.strokes import INK, Stroke, arrow, coil, perpendicular, unit
from eomgen.display.scene.solids import CIRCLE
from eomgen.numerics.arrays import Array

HATCH = 0.065  # The spacing and depth of the lines that mark the ground.
HEAD, THIN = 0.075, 0.5  # Of a coordinate's arrow, and in points of a construction line.
SPRING, DASHPOT = 0.75, 0.24  # The most that each takes of its line.


def hatched(start: Array, end: Array, behind: Array) -> list[Stroke]:
    """Return a fixed surface, shaded on the side that `behind` points to."""
    along, side = unit(end - start), perpendicular(end - start)
    slant = HATCH * (side * np.sign(side @ behind) - along)
    # The lines keep to one grid, so that those of two surfaces that overlap coincide.
    first, last = float(start @ along), float(end @ along)
    places = HATCH * np.arange(np.ceil(first / HATCH + 0.5), last / HATCH + 0.01)
    feet = start + np.outer(places - first, along)
    ticks = [Stroke(np.array([x, x + slant]), INK, THIN) for x in feet]
    return [*ticks, Stroke(np.array([start, end]), INK, 1.1)]


def wall(point: Array, behind: Array, half: float = 0.25) -> list[Stroke]:
    side = half * perpendicular(behind)
    return hatched(point - side, point + side, behind)


def pedestal(point: Array, behind: Array, clear: float) -> list[Stroke]:
    """Return the support of a pin in the ground, tall enough to `clear` its body."""
    foot, side = point + (clear + 0.12) * behind, (0.085 + 0.25 * clear) * perpendicular(behind)
    triangle = Stroke(np.array([point, foot + side, foot - side]), fill="white")
    return [triangle, *wall(foot, behind, 0.18 + 0.25 * clear)]


def barrel(center: Array, axis: Array, radius: float) -> list[Stroke]:
    """Return a hinge in space. `axis` is a unit vector: right, up and toward the viewer."""
    axis = axis if axis[2] >= 0 else -axis
    along = unit(axis[:2]) if axis[:2].any() else np.array([1.0, 0])
    face = radius * CIRCLE @ np.array([axis[2] * along, perpendicular(along)])
    near = 1.5 * radius * axis[:2]
    outline = np.vstack([face[12:37] - near, face[[*range(36, 49), *range(13)]] + near])
    return [Stroke(center + outline, fill="white"), Stroke(center + near + face, INK, 0.7, "white")]


def spring(start: Array, end: Array) -> list[Stroke]:
    a, b = _middle(start, end, SPRING)
    return [Stroke(np.vstack([start, coil(a, b, 0.055), end]))]


def dashpot(start: Array, end: Array) -> list[Stroke]:
    a, b = _middle(start, end, DASHPOT)
    side, piston = 0.06 * perpendicular(end - start), (a + b) / 2
    lines = (
        [start, a],
        [b + side, a + side, a - side, b - side],
        [piston + 0.7 * side, piston - 0.7 * side],
        [piston, end],
    )
    return [Stroke(np.array(x)) for x in lines]


def spiral(center: Array, axes: Array) -> Stroke:
    """Return a torsion spring, in the plane of the two rows of `axes`."""
    angles = np.linspace(0, 5.5 * np.pi, 100)
    radii = np.linspace(0.04, 0.2, len(angles))[:, None]
    return Stroke(center + radii * np.column_stack([np.cos(angles), np.sin(angles)]) @ axes)


def construction(start: Array, end: Array, color: str = INK, dashed: bool = False) -> Stroke:
    return Stroke(np.array([start, end]), color, THIN, dashed=dashed)


def measured(line: Array, color: str, both: bool = False) -> list[Stroke]:
    """Return a thin line with a head at its end, or at `both`."""
    size = min(HEAD, float(np.linalg.norm(line - line[-1], axis=1).max()) / (1.5 + both))
    heads = [arrow(x, color, size)[1] for x in (line, line[::-1])[: 1 + both]]
    return [Stroke(line, color, 0.65 if both else 0.85), *heads]


def pinched(line: Array, color: str) -> list[Stroke]:
    """Return a dimension that is too short to hold its heads, which point at it from outside."""
    tail = 2 * HEAD * unit(line[-1] - line[0])
    ends = np.array([line[0] - tail, line[0]]), np.array([line[-1] + tail, line[-1]])
    return [Stroke(line, color, 0.65), *(x for end in ends for x in measured(end, color))]


def _middle(start: Array, end: Array, most: float) -> tuple[Array, Array]:
    half = unit(end - start) * min(most, 0.9 * float(np.linalg.norm(end - start))) / 2
    return (start + end) / 2 - half, (start + end) / 2 + half
