"""The ways to draw each angle, length and load on a schematic, for a Sketch to choose among."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy.linalg import null_space

from eomgen.display.diagrams.coordinates import Slide, Turn
from eomgen.display.diagrams.dimensions import Length, Radius
from eomgen.display.diagrams.glyphs import construction, measured, pinched
from eomgen.display.diagrams.sketch import HEAD, Option
from eomgen.display.diagrams.strokes import FAINT, INK, Stroke, arrow, circle, perpendicular, unit
from eomgen.display.scene.solids import CIRCLE
from eomgen.display.scene.views import View
from eomgen.numerics.arrays import Array

SHORTEST = 0.11  # In inches. No shorter arc or line can hold an arrow's head.
FINEST = 0.045  # The least gap between a dimension's extension lines.
RADII = np.arange(0.34, 1.25, 0.11)  # Of an angle's arc.
OFFSETS = np.arange(0.2, 1.0, 0.09)  # Of a dimension line from what it measures.
COMPASS = CIRCLE[:-1:3]


class Annotations:
    """`scale` is in inches to the metre."""

    def __init__(self, view: View, scale: float) -> None:
        self.view, self.scale = view, scale

    def at(self, points: Array) -> Array:
        return self.scale * self.view(points)

    def is_visible(self, line: Array, least: float = SHORTEST) -> bool:
        return bool(np.linalg.norm(np.ptp(self.at(line), axis=0)) >= least)

    def angle(self, turn: Turn, color: str, is_fixed: bool = False) -> Iterator[Option]:
        """Yield an arc from a dashed datum to a line that has turned, unless it is too short."""
        center = self.at(turn.center)
        for (k, arm), radius in product(enumerate(turn.arms), RADII):
            arc = radius * self.view(turn.arc(arm, 0, turn.angle))
            length = np.linalg.norm(np.diff(arc, axis=0), axis=1).sum()
            if length < SHORTEST:
                continue
            datum, moved = (center + x + 0.1 * unit(x) for x in arc[[0, -1]])
            strokes = [construction(center, datum, color, True), construction(center, moved, color)]
            strokes += measured(center + arc, color, is_fixed)
            # A line that is seen nearly end on shows little of the angle.
            foreshortening = 1 - np.linalg.norm(arc, axis=1).min() / radius
            penalty = 14 * radius + 150 * max(0.3 - length, 0) + 40 * foreshortening
            penalty += (250 if self.view.is_flat else 90) * turn.is_aimed * bool(k) + 12 * bool(k)
            yield Option(strokes, center + arc[12], unit(arc[12]), penalty)

    def sense(self, center: Array, axis: Array, color: str, bold: bool = False) -> Iterator[Option]:
        """Yield an arrow that curls round an axis. In space it lies out along that axis."""
        origin, along = self.at(center), self.view(axis)

        def arc(radius: float, start: float, end: float, first: Array) -> Array:
            angles, plane = np.linspace(start, end, 25), np.array([first, np.cross(axis, first)])
            return radius * self.view(np.column_stack([np.cos(angles), np.sin(angles)]) @ plane)

        def headed(line: Array) -> list[Stroke]:
            return arrow(line, color, HEAD) if bold else measured(line, color)

        if np.linalg.norm(along) < 0.1:
            for radius, way in product(np.arange(0.19, 0.62, 0.06), COMPASS):
                line = arc(radius, -0.3 / radius, 0.3 / radius, way @ self.view.axes[:2])
                yield Option(headed(origin + line), origin + line[12], way, 100 * radius)
            return
        # The head is on the near side, where its sense cannot be misread.
        near = unit(self.view.toward - axis * (axis @ self.view.toward))
        for out, sign in product(np.arange(0.35, 1.2, 0.2), (1, -1)):
            way = sign * unit(along)
            hub, tip = origin + np.outer((out, out + 0.17), way)
            strokes = [construction(origin, tip, color), *headed(hub + arc(0.13, -4.7, 0.4, near))]
            yield Option(strokes, tip, way, 40 * out + 2 * (sign < 0))

    def speed(
        self, point: Array, direction: Array, color: str, reach: float, count: int
    ) -> Iterator[Option]:
        """Yield the line that a speed is along, with a `count` of heads: two for an angular one."""
        center, along = self.at(point), self.view(direction)
        for k in range(4):
            tip = center + (reach + 0.15 * k) * along + 0.3 * unit(along)
            heads = arrow(np.array([center, tip]), color, 0.9 * HEAD, count)
            heads[0] = heads[0]._replace(width=0.85)
            yield Option(heads, tip, unit(along), 25 * k)

    def slide(self, slide: Slide, color: str, is_step: bool) -> Iterator[Option]:
        """Yield an arrow from the datum to the body, beside the line that it has moved along.

        One that `is_step` among several is best on that line, where the next one starts.
        """
        line = self.at(slide.line)
        if not self.is_visible(slide.line):  # There is only its sense to show.
            line = line[-1] + np.outer(np.linspace(0, 0.36, 13), unit(self.view(slide.direction)))
            yield from self._beside(line, color, False, extended=(0,))
            return
        middle, side = line[6], perpendicular(line[-1] - line[0])
        strokes = [*measured(line, color), circle(line[0], 0.012, color, color)]
        penalty = 12 if not is_step else -25 if self.view.is_flat else -150
        yield from (Option(strokes, middle, way, penalty) for way in (side, -side))
        yield from self._beside(line, color, False)

    def length(self, length: Length) -> Iterator[Option]:
        ends = self.at(np.array([length.start, length.end]))
        return self._beside(np.linspace(ends[0], ends[1], 13), INK, True)

    def radius(self, radius: Radius) -> Iterator[Option]:
        center, size = self.at(radius.center), self.scale * radius.value
        plane = np.eye(2) if radius.axis is None else self.view(null_space(radius.axis[None]).T)
        spokes = COMPASS @ plane if radius.toward is None else self.view(radius.toward[None])
        for spoke in size * spokes:
            if (length := float(np.linalg.norm(spoke))) < 1e-3:
                continue
            strokes = measured(np.array([center, center + spoke]), INK)
            strokes[0] = strokes[0]._replace(width=0.65)
            penalty = 30 * (1 - length / size) + 6 * float(np.abs(unit(spoke)).max())
            yield Option(strokes, center + spoke, unit(spoke), penalty + 6)
            if length > 0.45:
                yield Option(strokes, center + 0.6 * spoke, perpendicular(spoke), penalty)

    def force(self, point: Array, direction: Array, color: str, clear: float) -> Iterator[Option]:
        """Yield an arrow that leaves a point or arrives there, at it or at `clear` from it."""
        origin, along = self.at(point), unit(self.view(direction))
        for sense, gap in product((1, -1), (0.04, clear, clear + 0.3, clear + 0.6)):
            near, far = origin + sense * np.outer((gap, gap + 0.48), along)
            strokes = arrow(np.array([near, far][::sense]), color, 1.1 * HEAD)
            if gap > clear:
                strokes.append(construction(origin, near, color, True))
            for way in (sense * along, perpendicular(along), -perpendicular(along)):
                aside = bool(abs(way @ along) < 0.5)
                anchor = far - aside * 0.15 * sense * along
                yield Option(strokes, anchor, way, 50 * gap + 8 * aside)

    def _beside(
        self, line: Array, color: str, both: bool, extended: tuple[int, ...] = (0, -1)
    ) -> Iterator[Option]:
        """Yield a line moved aside, with extension lines. In space it moves along a ground axis."""
        normal = perpendicular(line[-1] - line[0])
        sides, is_short = [normal], np.linalg.norm(line[-1] - line[0]) < 2 * SHORTEST
        if not self.view.is_flat:
            sides = [unit(x) for x in self.view(np.eye(3)) if abs(unit(x) @ normal) > 0.55]
        for side, sign, offset in product(sides, (1, -1), OFFSETS):
            way = sign * side
            moved = line + offset * way
            strokes: list[Stroke] = [
                construction(line[i] + 0.05 * way, moved[i] + 0.05 * way, FAINT if both else color)
                for i in extended
            ]
            strokes += pinched(moved, color) if both and is_short else measured(moved, color, both)
            yield Option(strokes, moved[6], normal * np.sign(normal @ way), 22 * offset)


def note(point: Array, clear: float) -> Iterator[Option]:
    """Yield places for a label alone, about a point of the picture."""
    for way in COMPASS:
        yield Option([], point + clear * way, way, 2 * abs(way[1]) - 0.1 * way[0])


def pointer(point: Array, clear: float) -> Iterator[Option]:
    """Yield places for a label at the end of a leader."""
    for way, length in product(CIRCLE[[4, 8, 16, 20, 28, 32, 40, 44]], (0.25, 0.4, 0.6)):
        end = point + length * way
        yield Option([], end, way, 20 * length, point + clear * way)
