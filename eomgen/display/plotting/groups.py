"""Many channels against time, such as a body's muscles, grouped so that they fit a figure."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from eomgen.biomech.data.sides import SIDES, split_side
from eomgen.display.figures import add_legend, literal, saved
from eomgen.display.plotting.curves import MAX_PANELS
from eomgen.display.plotting.grid import STYLES, label_unit, legend_above, small_panels
from eomgen.errors import LimitError
from eomgen.files import PathLike
from eomgen.formats.series import TimeSeries
from eomgen.numerics.arrays import Array

MAX_CURVES = 10  # Of one side in a panel: there are no more colours.


def plot_groups(data: TimeSeries, path: PathLike | None) -> Figure:
    groups = _groups(data)
    figure, grid = small_panels(path, len(groups), "time (s)")
    by_side = all(len(_members(data, names)) == 1 for names in groups)
    for axes, names in zip(grid, groups, strict=True):
        members = _members(data, names)
        for i, columns in enumerate(members.values()):
            for side, values in columns.items():
                color: dict[str, Any] = {} if by_side else {"color": f"C{i}"}
                axes.plot(data.t, values, linewidth=1, **STYLES[side] | color)
        stems = list(dict.fromkeys(split_side(name)[0] for name in names))
        title = stems[0] if len(stems) == 1 else f"{stems[0]} to {stems[-1]}"
        axes.set_title(literal(title), fontsize=8, pad=3)
        label_unit(axes, data.units[names[0]])
        if len(members) > 1:
            lines = [Line2D([], [], color=f"C{i}") for i in range(len(members))]
            add_legend(axes, lines, members, fontsize=5, handlelength=1)
    if any(split_side(name)[1] for name in data):
        color = {} if by_side else {"color": "0.15"}
        legend_above(figure, {x.title(): Line2D([], [], **STYLES[x] | color) for x in SIDES})
    return saved(figure, path)


def _members(data: TimeSeries, names: list[str]) -> dict[str, dict[str | None, Array]]:
    """Return the columns of some channels, by their name without the side, and then by side."""
    members: dict[str, dict[str | None, Array]] = defaultdict(dict)
    for name, values in data.select(names).as_columns().items():
        stem, side = split_side(name)
        stem, side = (name, None) if side in members[stem] else (stem, side)
        members[stem][side] = values
    return members


def _groups(data: TimeSeries) -> list[list[str]]:
    """Pair left with right. If that is not enough, join a muscle's parts, and then neighbours."""

    def grouped(key: Callable[[str], object]) -> list[list[str]]:
        groups = defaultdict(list)
        for name in data:
            groups[key(split_side(name)[0]), data.units[name]].append(name)
        return list(groups.values())

    stems = dict.fromkeys(split_side(name)[0] for name in data)
    place = {stem: i for i, stem in enumerate(stems)}
    keys: list[Callable[..., object]] = [str, lambda stem: re.sub(r"_?\d+", "", stem)]
    keys += [lambda stem, n=n: place[stem] // n for n in range(2, MAX_CURVES + 1)]
    for groups in map(grouped, keys):
        if len(groups) <= MAX_PANELS and all(len(_members(data, x)) <= MAX_CURVES for x in groups):
            return groups
    raise LimitError(
        f"{len(data)} channels do not fit {MAX_PANELS} panels of {MAX_CURVES} curves a side. "
        "Choose some with `names`."
    )
