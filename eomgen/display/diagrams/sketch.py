"""One drawing in inches, whose arrows and labels keep clear of what is already there."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from scipy.optimize import isotonic_regression, linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from eomgen.display.diagrams.strokes import FAINT, INK, Stroke, arrow, circle, draw, perpendicular
from eomgen.display.scene.solids import CIRCLE, SQUARE
from eomgen.display.scene.views import View
from eomgen.numerics.arrays import Array

LENGTH, HEAD, GAP = 0.5, 0.085, 0.04  # Of an arrow, of its head, and round a point or a label.
FONT, LEADING = 12, 0.2  # In points, and in inches from line to line.
FAMILY = ["STIXGeneral", "DejaVu Sans"]  # Both come with Matplotlib. The second has more letters.


class Caption(NamedTuple):
    text: str
    center: Array
    half: Array  # Of its width and height.
    color: str = INK

    def covers(self, points: Array, margin: Array | float) -> bool:
        return bool((np.abs(points - self.center) < self.half + margin).all(axis=1).any())


class Option(NamedTuple):
    """One way to draw a mark, whose label is to go from `anchor` in the unit `direction`."""

    strokes: list[Stroke]
    anchor: Array
    direction: Array
    penalty: float = 0
    target: Array | None = None  # Where a leader must start, however near the label is.


def font() -> FontProperties:
    return FontProperties(family=FAMILY, size=FONT, math_fontfamily="stix")


@lru_cache(maxsize=1024)
def half_size(text: str) -> Array:
    is_math = text.startswith("$")  # A name's own dollar signs are escaped.
    shown = text if is_math else text.replace(r"\$", "$")
    width, height, _ = text_to_path.get_text_width_height_descent(shown, font(), is_math)
    return np.array([width / 144, max(height, FONT) / 144])


class Sketch:
    def __init__(self, strokes: Iterable[Stroke] = ()) -> None:
        self.strokes = list(strokes)
        self.captions: list[Caption] = []
        self._body = _sampled(x for x in self.strokes if x.width)  # A tint hides no label.
        self._arrows = self._occupied = np.zeros((0, 2))  # The second has room for labels too.
        self._trees = KDTree(self._occupied), KDTree(self._body)
        self._unlabelled: list[tuple[str, str, Option]] = []

    def add_straight(
        self,
        text: str,
        color: str,
        point: Array,
        direction: Array,
        heads: int = 1,
        pulls: bool = False,
    ) -> None:
        """Add an arrow that leaves a point or, unless it `pulls`, may arrive there.

        Where both places are taken it moves along its line, and a moment's may move aside too.
        """
        options = []
        sides = (0, 1, -1, 2, -2) if heads > 1 else (0,)
        for step, sense, side in product(range(3), (1,) if pulls else (-1, 1), sides):
            start = point + 0.13 * side * perpendicular(direction)
            start += sense * (GAP + 1.15 * step * LENGTH) * direction
            end = start + sense * LENGTH * direction
            strokes = arrow(np.array([start, end][::sense]), color, HEAD, heads)
            options.append(Option(strokes, end, sense * direction, 45 * step + 12 * abs(side)))
        self._keep(text, color, min(options, key=self._crowding))

    def add_arc(self, text: str, color: str, point: Array, sense: int) -> None:
        """Add an arrow round a point: anticlockwise if `sense` is 1."""
        options = []
        for step, middle in product(range(8), np.radians(np.arange(0, 360, 22.5))):
            radius = 0.19 + 0.06 * step
            angles = middle + sense * np.linspace(-1, 1, 25) * 0.31 / radius
            directions = np.stack([np.cos(angles), np.sin(angles)], axis=-1)
            strokes = arrow(point + radius * directions, color, HEAD)
            way = directions[12]
            options.append(Option(strokes, point + radius * way, way, 6 * step))
        self._keep(text, color, min(options, key=self._crowding))

    def add_end_on(self, text: str, color: str, point: Array, sense: int) -> None:
        """Add a force that comes out of the page if `sense` is 1, and otherwise goes into it."""
        strokes = [circle(point, 0.07, "white", color)]
        crossing = (Stroke(point + 0.07 * CIRCLE[[i, i + 24]], color) for i in (6, 18))
        strokes += [circle(point, 0.015, color, color)] if sense > 0 else crossing
        self._keep(text, color, Option(strokes, point, CIRCLE[6]))

    def add_best(self, text: str, color: str, options: Iterable[Option]) -> None:
        """Add a mark where it and its label cross the least."""
        half = half_size(text)

        def room(x: Option) -> Stroke:
            center = x.anchor + GAP * x.direction + half * np.clip(2 * x.direction, -1, 1)
            return Stroke(center + 0.85 * half * SQUARE, fill="white")

        def cost(x: Option) -> float:
            guides = [s for s in x.strokes if s.width <= 0.5 and s.fill == "none"]
            guides += [] if x.target is None else [Stroke(np.array([x.target, x.anchor]))]
            others = [s for s in x.strokes if s.width > 0.5]
            crossed = self._overlap(others) + 2 * self._overlap([room(x)])
            return crossed + 0.3 * self._overlap(guides) + x.penalty

        if best := min(options, key=cost, default=None):
            self._keep(text, color, best, room(best))

    def add_callouts(self, notes: Sequence[tuple[list[str], Array]], color: str) -> None:
        """Label points, each with some lines, from a column on either side of the drawing."""
        (left, _), (right, _) = self.bounds()
        notes = sorted(notes, key=lambda x: x[1][0])
        counts = np.cumsum([len(lines) for lines, _ in notes])
        half = int((counts <= counts.max(initial=0) / 2).sum())
        for column, edge, side in ((notes[:half], left - 0.3, -1), (notes[half:], right + 0.3, 1)):
            for (lines, point), height in _stacked(column, edge):
                rows = height + LEADING * ((len(lines) - 1) / 2 - np.arange(len(lines)))
                self.strokes.append(Stroke(np.array([point, (edge, height)]), FAINT, 0.5))
                if len(lines) > 1:
                    bar = [(edge, rows[0] + 0.06), (edge, rows[-1] - 0.06)]
                    self.strokes.append(Stroke(np.array(bar), FAINT, 0.5))
                for text, row in zip(lines, rows, strict=True):
                    center = np.array([edge + side * (half_size(text)[0] + GAP), row])
                    self.captions.append(Caption(text, center, half_size(text), color))

    def include(self, other: "Sketch", shift: Array) -> None:
        self.strokes += [x._replace(points=x.points + shift) for x in other.strokes]
        self.captions += [x._replace(center=x.center + shift) for x in other.captions]

    def label(self) -> None:
        """Label each arrow at the nearest clear place. One that is far gets a leader."""
        ink = np.vstack([self._body, self._arrows])
        for text, color, (_, anchor, direction, _, target) in self._unlabelled:
            half, start = half_size(text), anchor if target is None else target
            for center, distance in _places(anchor, direction, half):
                leader = Stroke(
                    np.array([start, start.clip(center - half, center + half)]), FAINT, 0.4
                )
                caption, line = Caption(text, center, half, color), _sampled([leader])
                if caption.covers(ink, 0.6 * GAP) or any(
                    x.covers(center[None], half + GAP * np.array([2.5, 1]))
                    or (distance < 1 and x.covers(line, 0))
                    for x in self.captions
                ):
                    continue
                if distance > 0.17 or target is not None:
                    self.strokes.append(leader)
                    ink = np.vstack([ink, line])
                self.captions.append(caption)
                break

    def bounds(self) -> Array:
        """Return the lower left and upper right corners."""
        corners = [x.center + side * x.half for x in self.captions for side in (-1, 1)]
        points = np.vstack([*(x.points for x in self.strokes), *corners])
        return np.array([points.min(axis=0), points.max(axis=0)])

    def draw(self, axes: Axes, shift: Array) -> None:
        draw(axes, [x._replace(points=x.points + shift) for x in self.strokes])
        for text, center, _, color in self.captions:
            x, y = center + shift
            axes.text(x, y, text, color=color, font=font(), ha="center", va="center")

    def _keep(self, text: str, color: str, mark: Option, room: Stroke | None = None) -> None:
        self.strokes += mark.strokes
        self._arrows = np.vstack([self._arrows, _sampled(mark.strokes)])
        room = room or _label_space(mark.anchor, mark.direction)
        self._occupied = np.vstack([self._occupied, _sampled([*mark.strokes, room])])
        self._trees = KDTree(self._occupied), self._trees[1]
        self._unlabelled.append((text, color, mark))

    def _crowding(self, x: Option) -> float:
        return self._overlap([*x.strokes, _label_space(x.anchor, x.direction)]) + x.penalty

    def _overlap(self, strokes: list[Stroke]) -> float:
        points = _sampled(strokes)
        return float(
            sum(
                weight * np.isfinite(tree.query(points, distance_upper_bound=near)[0]).sum()
                for tree, weight, near in zip(self._trees, (3, 1), (0.06, 0.055), strict=True)
            )
        )


def triad(view: View) -> Sketch:
    """Return the ground's axes, less any that is seen end on."""
    sketch = Sketch()
    for letter, direction in zip("xyz", view(np.eye(3)), strict=True):
        if (length := np.hypot(*direction)) > 0.3:
            sketch.strokes += arrow(np.outer((0, 0.33), direction), FAINT, 0.8 * HEAD)
            text, center = f"${letter}$", direction * (0.33 + 0.09 / length)
            sketch.captions.append(Caption(text, center, half_size(text)))
    return sketch


def _stacked(
    notes: Sequence[tuple[list[str], Array]], edge: float
) -> Iterable[tuple[tuple[list[str], Array], float]]:
    """Give each note a height in a column, as near to its point's as the others allow."""

    def heights() -> Array:
        sizes = LEADING * np.array([len(lines) + 0.4 * (len(lines) > 1) for lines, _ in notes])
        packed = np.cumsum(sizes) - sizes / 2
        return np.asarray(isotonic_regression([x[1] for _, x in notes] - packed).x + packed)

    if not notes:
        return []
    notes = sorted(notes, key=lambda x: x[1][1])
    # Leaders of the least total length do not cross.
    ends = np.column_stack([np.full(len(notes), edge), heights()])
    notes = [notes[i] for i in linear_sum_assignment(cdist(ends, [x for _, x in notes]))[1]]
    return zip(notes, heights(), strict=True)


def _label_space(anchor: Array, direction: Array) -> Stroke:
    """Return about where a label would best go."""
    return Stroke(anchor + (0.22, 0.13) * direction + np.array([(-0.13, 0), (0.13, 0)]))


def _places(anchor: Array, direction: Array, half: Array) -> Iterator[tuple[Array, float]]:
    """Yield centres for a label, and their distances: near ones first, and ahead before aside."""
    directions = sorted(CIRCLE[:-1:2], key=lambda x: -x @ direction)
    distance = GAP
    while True:
        for x in directions:
            yield anchor + distance * x + half * np.clip(2 * x, -1, 1), distance
        distance += max(0.04, 0.15 * distance)


def _sampled(strokes: Iterable[Stroke]) -> Array:
    """Return points along the strokes, too close together for a label to fit between."""
    points = [np.zeros((0, 2))]
    for line in (x.line for x in strokes):
        along = np.append(0, np.cumsum(np.hypot(*np.diff(line, axis=0).T)))
        spots = np.linspace(0, along[-1], 2 + int(along[-1] / 0.025))
        points.append(np.stack([np.interp(spots, along, x) for x in line.T], axis=-1))
    return np.vstack(points)
