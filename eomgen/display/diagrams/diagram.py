"""`free_body_diagram`."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from eomgen.display.diagrams import strokes
from eomgen.display.diagrams.free_bodies import Arrow, FreeBodies
from eomgen.display.diagrams.sketch import Sketch, font, half_size, triad
from eomgen.display.figures import check_picture, literal, new_figure, saved
from eomgen.display.scene.placement import local
from eomgen.display.scene.scene import Scene
from eomgen.display.scene.subject import in_numbers, massless_tips, one_state
from eomgen.display.scene.views import View, chosen_view
from eomgen.equations.equations import Equations
from eomgen.errors import ArgumentError, LimitError, UnknownNameError, did_you_mean
from eomgen.files import PathLike
from eomgen.model.bodies import Body
from eomgen.model.layout import Layout
from eomgen.model.model import Model
from eomgen.model.values import names_of
from eomgen.runtime.dynamics import Dynamics, as_compiled

MAX_BODIES = 64
COLORS = {
    "weight": strokes.INK,
    "load": strokes.RED,
    "reaction": strokes.BLUE,
    "contact": strokes.BLUE,
}
LARGEST, SMALLEST, LUMP, BAR, MARGIN = 1.9, 1.2, 0.6, 0.05, 0.16  # In inches.


def free_body_diagram(
    model: Model | Equations | Dynamics,
    path: PathLike | None = None,
    *,
    y: Mapping[Any, Any] | ArrayLike | None = None,
    bodies: Iterable[Body | str] | None = None,
    view: Any = None,
) -> Figure:
    """Draw each body by itself, with its weight, loads and reactions.

    An arrow shows a line of action and a positive sense, not a magnitude.

    Parameters
    ----------
    model : Model, Equations or Dynamics
        A parameter with no value is drawn with one that gives a plausible picture.
    path : str or path, optional
        Where to save the figure, in the format of the suffix, such as .png, .pdf or .svg. Without
        it the figure is pyplot's, for `pyplot.show()` or a notebook.
    y : array_like or mapping, optional
        The state to draw, as a vector or by name. By default it is the model's initial one.
    bodies : sequence of Body or str, optional
        At most 64. By default it is all but massless end bodies that are only welded on.
    view : str or (float, float), optional
        Two axes such as "xy" (right, then up), "3d", or (azimuth, elevation) in degrees. By
        default a planar model is seen normal to its plane.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> figure = eg.free_body_diagram(eg.models.load("bar_pendulum"), "bar.png", y={"theta": 0.6})
    """
    if path is not None:
        check_picture(path)
    dynamics = in_numbers(model)
    tips = massless_tips(as_compiled(dynamics).layout)
    chosen = _bodies(as_compiled(dynamics).layout, bodies, tips)
    y = one_state(dynamics, y)

    scene = Scene(dynamics, y)
    free = FreeBodies(scene, y)
    seen = chosen_view(view, scene.up, free.normal)
    free.add_reactions(seen, tips)
    sketches = [_sketch(free, x, seen, scale) for x, scale in _scales(free, chosen, seen).items()]
    return saved(_page([*sketches, triad(seen)], [body.name for body in chosen], path), path)


def _bodies(layout: Layout, given: Iterable[Body | str] | None, tips: set[Body]) -> list[Body]:
    known = {joint.child.body.name: joint.child.body for joint in layout.tree}
    if given is None:
        given = [body for body in known.values() if body not in tips]
    names = list(dict.fromkeys(names_of(given)))
    for name in names:
        if name not in known:
            raise UnknownNameError(f"The model has no body {name!r}.{did_you_mean(name, known)}")
    if not names:
        raise ArgumentError(
            "There is no body to draw. Add one with a mass, or name it in `bodies`."
        )
    if len(names) > MAX_BODIES:
        raise LimitError(f"A diagram holds at most {MAX_BODIES} bodies. Choose some with `bodies`.")
    return [known[name] for name in names]


def _strokes(free: FreeBodies, body: Body, view: View, pad: float) -> list[strokes.Stroke]:
    pose = free.poses[free.scene.index[body]]
    held = [x for x in free.arrows[body] if x.kind in ("load", "reaction")]
    reach = [local(pose, x.point) for x in held]
    pieces = free.scene.pieces(body, free.poses, pad, reach)
    pieces = [(x.unmarked() if x.radius else x).in_facets(pad) for x in pieces]
    if free.scene.visuals[body]:
        pieces = strokes.by_depth(pieces, pose, view)
    return list(strokes.body_strokes(pieces, pose, view, strokes.FILLS[0]))


def _scales(free: FreeBodies, bodies: list[Body], view: View) -> dict[Body, float]:
    """Return inches to the metre. The bodies share a scale, but each must suit its arrows."""
    spans = {}
    for body in bodies:
        points = np.vstack([x.points for x in _strokes(free, body, view, 0)])
        spans[body] = float(np.hypot(*np.ptp(points, axis=0)))
    longest, scales = max(spans.values()) or 1, {}
    for body, span in spans.items():
        center = free.scene.place(body.center, free.poses)
        if span <= 1e-9 * longest:
            scales[body] = LARGEST / longest
        elif all(np.abs(x.point - center).max() < 0.1 * span for x in free.arrows[body]):
            scales[body] = LUMP / span  # Every arrow starts in the middle, and should get out.
        else:
            crowding = max(1, len(free.arrows[body]) / 5) ** 0.7
            scales[body] = max(LARGEST / longest, crowding * SMALLEST / span)
    return scales


def _sketch(free: FreeBodies, body: Body, view: View, scale: float) -> Sketch:
    scene = free.scene
    marks = [x._replace(points=scale * x.points) for x in _strokes(free, body, view, BAR / scale)]
    arrows = free.arrows[body]
    marks += [strokes.circle(scale * view(x.point), 0.025) for x in arrows if x.kind != "weight"]
    if scene.has_mass(body):
        marks += strokes.mass_center(scale * view(scene.place(body.center, free.poses)), 0.045)
    sketch = Sketch(marks)
    for arrow in sorted(arrows, key=lambda x: (x.is_moment, x.kind != "weight")):
        _add(sketch, arrow, view, scale)
    sketch.label()
    return sketch


def _add(sketch: Sketch, arrow: Arrow, view: View, scale: float) -> None:
    label, color = arrow.label, COLORS[arrow.kind]
    point, along = scale * view(arrow.point), view(arrow.direction)
    if view.is_end_on(arrow.direction):
        add = sketch.add_arc if arrow.is_moment else sketch.add_end_on
        add(label, color, point, view.sense(arrow.direction))
    else:
        pulls = arrow.kind == "weight"
        sketch.add_straight(
            label, color, point, along / np.hypot(*along), 1 + arrow.is_moment, pulls
        )


def _page(sketches: list[Sketch], names: list[str], path: PathLike | None) -> Figure:
    """Lay the sketches out in a grid, under their names. The last, which has none, is the axes."""
    titles = [literal(name) for name in names]
    bounds = [sketch.bounds() for sketch in sketches]
    sizes = np.array([high - low for low, high in bounds]) + 2 * MARGIN
    for size, title in zip(sizes, titles, strict=False):
        size[:] = max(size[0], 2.3 * half_size(title)[0] + 2 * MARGIN), size[1] + 0.25
    count = len(titles)
    columns = count if count <= 3 else math.ceil(math.sqrt(count))
    rows = [list(range(i, min(i + columns, count))) for i in range(0, count, columns)]
    rows[-1].append(count)
    widths = [
        max(sizes[row[j], 0] for row in rows if j < len(row)) for j in range(max(map(len, rows)))
    ]
    heights = [sizes[row, 1].max() for row in rows]

    figure = new_figure(path, sum(widths), sum(heights))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, sum(widths)), ylim=(-sum(heights), 0))
    axes.set_axis_off()
    for row, top, height in zip(rows, -np.cumsum([0, *heights]), heights, strict=False):
        for i, right, width in zip(row, np.cumsum(widths), widths, strict=False):
            drop = (height + 0.25) / 2 if i < count else height - sizes[i, 1] / 2
            x = right - width / 2
            sketches[i].draw(axes, np.array([x, top - drop]) - bounds[i].mean(axis=0))
            if i < count:
                axes.text(
                    x, top - 0.2, titles[i], font=font(), weight="bold", ha="center", va="center"
                )
    return figure
