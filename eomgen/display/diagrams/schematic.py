"""`schematic`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from eomgen.display.diagrams.forms import Forms
from eomgen.display.diagrams.free_bodies import FreeBodies
from eomgen.display.diagrams.labelling import Labelling, is_crowded
from eomgen.display.diagrams.mechanism import Mechanism
from eomgen.display.diagrams.pose import legible_pose
from eomgen.display.figures import check_picture, new_figure, saved
from eomgen.display.scene.scene import Scene
from eomgen.display.scene.subject import in_numbers, one_state
from eomgen.display.scene.views import View, chosen_view, normal_axis, thin_axes
from eomgen.equations.equations import Equations
from eomgen.errors import ArgumentError, LimitError
from eomgen.files import PathLike
from eomgen.model.model import Model
from eomgen.runtime.dynamics import Dynamics

MAX_BODIES = 500
SMALLEST, LARGEST, MARGIN = 1.9, 5.5, 0.12  # In inches: of the mechanism, and round the figure.
THIN = 0.35  # Bodies that move in parallel planes, this near for their size, are a planar model.


def schematic(
    model: Model | Equations | Dynamics,
    path: PathLike | None = None,
    y: Mapping[Any, Any] | ArrayLike | None = None,
    *,
    view: Any = None,
) -> Figure:
    """Draw the assembled model, with its coordinates, lengths, masses and loads labelled.

    Symbols are those of the printed equations. A model with too many for one figure keeps those
    of its coordinates, or else only its joints' names.

    Parameters
    ----------
    model : Model, Equations or Dynamics
        It has at most 500 bodies. A parameter with no value is drawn with one that gives a
        plausible picture.
    path : str or path, optional
        Where to save the figure, in the format of the suffix, such as .png, .pdf or .svg. Without
        it the figure is pyplot's, for `pyplot.show()` or a notebook.
    y : array_like or mapping, optional
        The state to draw, as a vector or by name. By default it is one near the model's start that
        meets the constraints, in which the angles and slides are large enough to be seen.
    view : str or (float, float), optional
        Two axes such as "xy" (right, then up), "3d", or (azimuth, elevation) in degrees. By
        default a planar model is seen normal to its plane.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> figure = eg.schematic(eg.models.load("cart_pole"), "cart_pole.pdf")
    >>> sorted(label.get_text() for label in figure.axes[0].texts)[:5]
    ['$F$', '$M$', '$\\\\theta$', '$g$', '$l$']
    """
    if path is not None:
        check_picture(path)
    dynamics = in_numbers(model)
    if not (count := len(dynamics.equations.model.bodies)):
        raise ArgumentError("There is no body to draw. Add a joint that has one as its child.")
    if count > MAX_BODIES:
        raise LimitError(f"A schematic holds at most {MAX_BODIES} bodies. Draw a smaller model.")
    state = one_state(dynamics, y)
    scene = Scene(dynamics, state)
    seen = _view(FreeBodies(scene, state, ()), view)
    if y is None and not is_crowded(scene, seen):
        state = legible_pose(scene, state)

    free, layout = FreeBodies(scene, state, ()), scene.layout
    richness = len(layout.q) + len(layout.speeds) / 2 + count + len(layout.parameters) / 4
    extent = min(LARGEST, SMALLEST + (0.2 if seen.is_flat else 0.26) * max(richness - 2.5, 0))
    sketch = Labelling(Mechanism(Forms(scene, state, free.poses), state, seen, extent), free).sketch
    low, high = sketch.bounds() + np.array([[-MARGIN], [MARGIN]])
    figure = new_figure(path, *(high - low))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    axes.set_axis_off()
    sketch.draw(axes, np.zeros(2))
    return saved(figure, path)


def _view(free: FreeBodies, view: Any) -> View:
    """Face the plane of motion, from above if it is level."""
    scene, points = free.scene, free.scene.key_points(free.samples)
    thin = thin_axes(points[0], THIN)
    normal = normal_axis(free.samples[..., :3], points, scene.up, thin)
    if normal is None and view is None:
        normal = normal_axis(free.samples[..., :3], points, None, thin)
        if normal is not None:
            return chosen_view(None, None, normal)
        # A positive heading then turns a vehicle side on, whether its z is up or down.
        view = (-40 if scene.up is None or scene.up.sum() > 0 else -140, 24)
    return chosen_view(view, scene.up, normal)
