"""Flat marks: what a body, a joint or an arrow comes to in a picture."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_hex, to_rgba
from scipy.spatial import ConvexHull

from eomgen.display.scene.placement import placed
from eomgen.display.scene.solids import CIRCLE, Piece
from eomgen.display.scene.surfaces import normals
from eomgen.display.scene.views import View
from eomgen.numerics.arrays import Array

INK, FAINT, GROUND = "#27313a", "#8b96a0", "#dfdcd6"
RED, BLUE, GREEN = "#c0392b", "#1f5fa8", "#20764a"
FILLS = ("#cfe0f0", "#fbdcbd", "#d3e8cb", "#e3d6ec", "#f6d2d2", "#d0e9e7")
CLEAR = "#00000000"
LIGHT = np.array([-0.36, 0.48, 0.8])  # Toward it: right, up and to the viewer.


class Stroke(NamedTuple):
    """A line through (n, 2) points, in the order drawn. With a `fill` it is closed.

    With `shades` it is triangles, each of three points and one of those colours.
    """

    points: Array
    color: str = INK
    width: float = 0.9
    fill: str = "none"
    dashed: bool = False
    shades: Array | None = None

    @property
    def line(self) -> Array:
        """The points, and the first again if it is closed."""
        return self.points if self.fill == "none" else np.vstack([self.points, self.points[:1]])


def draw(axes: Axes, strokes: Sequence[Stroke]) -> list[PolyCollection]:
    found: list[PolyCollection] = []
    for are_lines, group in groupby(strokes, lambda x: x.shades is None):
        alike = [*group]
        found += [_lines(alike)] if are_lines else map(_triangles, alike)
    for collection in found:
        axes.add_collection(collection, autolim=False)
    return found


def _triangles(stroke: Stroke) -> PolyCollection:
    """Smoothing their edges would let the background through the seams."""
    corners = stroke.points.reshape(-1, 3, 2)
    return PolyCollection(corners, facecolors=stroke.shades, linewidths=0, antialiased=False)  # type: ignore[arg-type]


def _lines(strokes: Sequence[Stroke]) -> PolyCollection:
    return PolyCollection(
        [x.line for x in strokes],
        closed=False,
        edgecolors=[x.color for x in strokes],
        facecolors=[x.fill for x in strokes],
        linewidths=[x.width for x in strokes],
        linestyles=[(0, (7, 5)) if x.dashed else "solid" for x in strokes],
        capstyle="round",
        joinstyle="round",
    )


def body_strokes(pieces: Iterable[Piece], pose: Array, view: View, fill: str) -> Iterator[Stroke]:
    for (are_meshes, are_segments), group in groupby(
        pieces, lambda x: (bool(x.surfaces), x.is_segment)
    ):
        alike = [*group]
        outlines = [*_outlines(alike, pose, view, fill)]
        if are_meshes:  # Labels keep clear of the unseen outlines.
            yield shaded([(x, pose, fill) for x in alike], view)
            yield from (x._replace(color=CLEAR, fill=CLEAR) for x in outlines)
        elif are_segments:  # The fills cover all of the outlines but their outer halves.
            yield from (x._replace(width=2 * x.width) for x in outlines)
            yield from (x._replace(color=x.fill, width=0) for x in outlines)
        else:
            yield from outlines


def by_depth(pieces: Iterable[Piece], pose: Array, view: View) -> list[Piece]:
    """Put a body's visuals in order, from back to front. A beam stays whole, behind them."""

    def depth(piece: Piece) -> float:
        toward = view.toward @ pose[:, :3]
        return -np.inf if piece.is_segment else round(float(piece.points.mean(axis=0) @ toward), 9)

    return sorted(pieces, key=depth)


def shaded(meshes: Iterable[tuple[Piece, Array, str]], view: View) -> Stroke:
    """Return the triangles of some meshes, each with its pose and fill, from back to front."""
    corners, colors = [], []
    for piece, pose, fill in meshes:
        for surface in piece.surfaces:
            corners.append((placed(pose, surface.vertices) @ view.axes.T)[surface.faces])
            color = piece.color or surface.color or to_rgba(fill)
            colors.append(np.tile(color, (len(surface.faces), 1)))
    triangles, shades = np.vstack(corners), np.vstack(colors)
    facing = normals(triangles)
    lit = np.maximum(facing @ LIGHT * np.sign(facing[:, 2]), 0)[:, None]
    shades[:, :3] = shades[:, :3] * (0.42 + 0.46 * lit) + 0.12 * lit
    order = triangles[..., 2].sum(axis=1).argsort()
    return Stroke(triangles[order, :, :2].reshape(-1, 2), width=0, shades=shades[order])


def _outlines(pieces: Iterable[Piece], pose: Array, view: View, fill: str) -> Iterator[Stroke]:
    for piece in pieces:
        cloud = view(placed(pose, piece.points))[:, None] + piece.radius * CIRCLE[:-1]
        cloud = cloud[:, :: 1 if piece.radius else len(CIRCLE)].reshape(-1, 2)
        if np.linalg.matrix_rank(cloud - cloud[0], 1e-7 * np.ptp(cloud, axis=0).max()) == 2:
            cloud = cloud[ConvexHull(cloud - cloud[0]).vertices]
        color = to_hex(piece.color, piece.color[3] < 1) if piece.color else fill
        yield Stroke(cloud, fill=color[:7] + "80" if piece.is_translucent else color)
        showing = (piece.normals @ pose[:, :3].T @ view.toward > 1e-9).any(axis=-1)
        for line in view(placed(pose, piece.lines[showing])):
            yield Stroke(line, FAINT, 0.7)
        if showing.any():
            yield Stroke(np.vstack([cloud, cloud[:1]]))


def circle(center: Array, radius: float, fill: str = "white", color: str = INK) -> Stroke:
    return Stroke(center + radius * CIRCLE, color, fill=fill)


def mass_center(center: Array, radius: float) -> list[Stroke]:
    quarters = (np.vstack([[0, 0], CIRCLE[i : i + 13]]) for i in (0, 24))
    return [circle(center, radius), *(Stroke(center + radius * x, INK, 0.2, INK) for x in quarters)]


def unit(vector: Array) -> Array:
    return np.asarray(vector / (np.linalg.norm(vector) or 1))


def perpendicular(vector: Array) -> Array:
    """Return the unit vector a quarter turn anticlockwise."""
    return np.asarray(np.array([-vector[1], vector[0]]) / (np.hypot(*vector) or 1))


def coil(start: Array, end: Array, width: float) -> Array:
    """Return a spring's zigzag."""
    along = np.array([0, 0.12, *np.linspace(0.15, 0.85, 12), 0.88, 1])
    side = np.array([0, 0, *[1, -1] * 6, 0, 0])
    line: Array = (
        start + np.outer(along, end - start) + width * np.outer(side, perpendicular(end - start))
    )
    return line


def arrow(line: Array, color: str, size: float, heads: int = 1) -> list[Stroke]:
    """Return a line with heads, each `size` long, at its end."""
    behind = line[np.linalg.norm(line - line[-1], axis=1) >= 0.8 * size]
    side = perpendicular(line[-1] - behind[-1])
    back = size * perpendicular(side)
    head = line[-1] + np.array([0 * back, back + 0.33 * size * side, back - 0.33 * size * side])
    shaft = Stroke(np.vstack([behind, line[-1] + 0.8 * back]), color, 1.2)
    return [shaft, *(Stroke(head + 0.85 * i * back, color, 0.4, color) for i in range(heads))]
