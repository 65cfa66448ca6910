"""Figures of trajectories and measured series against time."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from eomgen.display.figures import add_legend, literal, new_figure, saved
from eomgen.errors import ArgumentError, LimitError, warn
from eomgen.files import PathLike
from eomgen.formats.series import TimeSeries
from eomgen.model.angles import angle_names
from eomgen.model.joint_types import Custom
from eomgen.model.quantities import Measure
from eomgen.model.symbols import is_time_function, name_of
from eomgen.numerics.arrays import Array
from eomgen.runtime.dynamics import as_compiled
from eomgen.simulation.trajectory import Trajectory

MAX_PANELS = 60
_SPEED_UNITS = {"velocity": "m/s", "angular_velocity": "rad/s"}
MAX_LEGEND = 40  # Past this, no two lines could be told apart.
MAX_LABEL = 22  # A longer title would run past the side of its panel, so it goes above.
DASHES = ("-", "--", ":", "-.")


class Panel(NamedTuple):
    title: str
    curves: list[tuple[str, Array]]  # Labels, which may repeat, and (member, time).


def plot_curves(
    data: Trajectory | TimeSeries, path: PathLike | None, names: Any, bands: bool, ends: Array
) -> Figure:
    if isinstance(data, Trajectory) and not np.all(data.ok):
        if not np.any(data.ok):
            raise ArgumentError("No member of the ensemble finished. Its `failures` say why.")
        warn(f"{len(data.failures)} of {np.size(data.ok)} members failed, and are not plotted.")
    units = data.units if isinstance(data, TimeSeries) else _state_units(data)
    chosen = _everything(data, units) if names is None else _chosen(names)
    if not chosen:
        cure = ", or simulate with `outputs`" * isinstance(data, Trajectory)
        raise ArgumentError(f"There is nothing to plot. Give `names` that it has{cure}.")
    if len(chosen) > MAX_PANELS:
        raise LimitError(f"A plot holds at most {MAX_PANELS} panels. Choose some with `names`.")
    panels = [_panel(data, units, title, keys) for title, keys in chosen]

    columns = math.ceil(math.sqrt(len(panels) / 5))
    heights = [max(1.9, 0.3 + 0.16 * min(_legend_size(panel), 20)) for panel in panels]
    heights = [max(heights[i : i + columns]) for i in range(0, len(panels), columns)]
    width = 7 if columns == 1 else 3.8 * columns
    extra = max(_legend_size(panel) for panel in panels) > 20
    figure = new_figure(path, width + 3 * extra, sum(heights) + 0.7)
    figure.set_layout_engine("constrained")
    grid = figure.subplots(len(heights), columns, sharex=True, squeeze=False, height_ratios=heights)
    above = any(len(panel.title) > MAX_LABEL for panel in panels)
    for i, axes in enumerate(grid.flat):
        if i >= len(panels):
            axes.remove()
            continue
        _draw(axes, data.t, panels[i], bands, ends, above)
        if i + columns >= len(panels):
            axes.set_xlabel("time (s)")
            axes.tick_params(labelbottom=True)
    if isinstance(data, Trajectory):
        figure.suptitle(literal(data.dynamics.equations.name))
    return saved(figure, path)


def _chosen(names: Any) -> list[tuple[str | None, list[Any]]]:
    def keys(item: Any) -> list[Any]:
        return list(item) if isinstance(item, list | tuple) else [item]

    if isinstance(names, Mapping):
        return [(str(title), keys(item)) for title, item in names.items()]
    single = isinstance(names, str | sp.Basic | sp.MatrixBase) or not isinstance(names, Iterable)
    return [(None, keys(item)) for item in ([names] if single else names)]


def _everything(
    data: Trajectory | TimeSeries, units: Mapping[str, str]
) -> list[tuple[str | None, list[Any]]]:
    """Put like states together. Inputs that stay zero are left out."""
    if isinstance(data, TimeSeries):
        return [(None, [name]) for name in data]
    dynamics, groups = data.dynamics, defaultdict(list)
    roles = {"coordinates": dynamics.coordinate_names, "speeds": dynamics.speed_names}
    for name in data.state_names:
        role = next((role for role, names in roles.items() if name in names), "states")
        groups[_with_unit(role, units.get(name, ""))].append(name)
    if used := [name for name in data.input_names if data[name].any()]:
        groups["inputs"] = used
    return [*groups.items(), *((None, [name]) for name in data.outputs)]


def _state_units(data: Trajectory) -> dict[str, str]:
    """Return the units of the state entries whose joints' types tell them."""
    layout = as_compiled(data.dynamics).layout
    space, angles = layout.space, angle_names(layout.model)
    units = {name_of(x): "rad/s" for p in space.quaternions for x in space.joint_speeds[p.omega]}
    for i in space.plain:
        q = space.q[i]
        if q in layout.joint_of and not isinstance(layout.joint_of[q], Custom):
            units[q.name] = "rad" if q.name in angles else "m"
            units[name_of(space.qdot[i])] = units[q.name] + "/s"
    for speed in layout.speeds.values():
        if isinstance(x := speed.expression, Measure) and not x.reading.steps:
            units[speed.name] = _SPEED_UNITS.get(x.reading.quantity.kind, "")
    return units


def _with_unit(title: str, unit: str) -> str:
    return f"{title} ({unit})" if unit else title


def _panel(
    data: Trajectory | TimeSeries, units: Mapping[str, str], title: str | None, keys: list[Any]
) -> Panel:
    curves = [x for key in keys for x in _curves(data, key, title, len(keys) == 1)]
    if not curves:
        raise ArgumentError("A panel has nothing in it. Give each one a name or more.")
    if title is None:
        names = [_name(data, key) for key in keys]
        found = {units.get(name or "", "") for name in names}
        title = found.pop() if len(found) == 1 else ""
        if len(keys) == 1 and (names[0] or len(curves) == 1):
            title = _with_unit(names[0] or curves[0][0], title)
    return Panel(title, curves)


def _name(data: Trajectory | TimeSeries, key: Any) -> str | None:
    """Return the name of a channel, or None for an expression."""
    is_named = isinstance(key, str | sp.Derivative) or is_time_function(key)
    return name_of(key) if is_named or isinstance(data, TimeSeries) else None


def _curves(
    data: Trajectory | TimeSeries, key: Any, title: str | None, is_alone: bool
) -> Iterator[tuple[str, Array]]:
    """Yield each component with its label, which need not repeat what the panel's title says."""
    name = _name(data, key)
    if isinstance(data, Trajectory):
        values = data[key][np.asarray(data.ok)]  # One run gains a first axis too.
    else:
        values = data[name_of(key)][None]
    for k, index in enumerate(np.ndindex(values.shape[2:])):
        part = f"[{','.join(map(str, index))}]" if index else ""
        if isinstance(data, TimeSeries) and index:
            part = f" {'xyz'[index[0]]}"
        if name:
            label = part.strip() if is_alone and part else name + part
        elif is_alone and title:
            label = part or title
        elif isinstance(key, sp.MatrixBase):
            label = f"{key[k]!s:.40}"
        else:
            label = f"{key!s:.40}{part}"
        yield label, values[..., *index]


def _legend_size(panel: Panel) -> int:
    count = len(panel.curves)
    titled = count == 1 and panel.title.split(" (")[0] == panel.curves[0][0]
    return 0 if titled or count > MAX_LEGEND else count


def _draw(axes: Axes, time: Array, panel: Panel, bands: bool, ends: Array, above: bool) -> None:
    handles = []
    for i, (_, values) in enumerate(panel.curves):
        style: dict[str, Any] = {"color": f"C{i % 10}", "linestyle": DASHES[i // 10 % len(DASHES)]}
        members = len(values)
        if bands:
            low, high = np.quantile(values, ends, axis=0)
            axes.fill_between(time, low, high, color=style["color"], alpha=0.25, linewidth=0)
            values = np.median(values, axis=0)[None]
        elif members > 1:
            style |= {"alpha": max(0.05, min(0.7, 2 / math.sqrt(members)))}
        marker = "." if len(time) == 1 else ""
        handles.append(axes.plot(time, values.T, linewidth=1.2, marker=marker, **style)[0])
    if above:
        axes.set_title(literal(panel.title), loc="left", fontsize="medium")
    else:
        axes.set_ylabel(literal(panel.title))
    axes.margins(x=0)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    if count := _legend_size(panel):
        add_legend(
            axes,
            handles,
            [label for label, _ in panel.curves],
            loc="upper left",
            bbox_to_anchor=(1, 1),
            ncols=math.ceil(count / 20),
            frameon=False,
            fontsize=8,
            labelspacing=0.3,
        )
