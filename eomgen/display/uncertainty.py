"""Plots of error bands."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from eomgen.analysis.bands import Bands
from eomgen.errors import ArgumentError, LimitError
from eomgen.model.symbols import name_of
from eomgen.runtime.arrays import finite

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_PANELS = 60


def plot_bands(
    bands: Bands, names: Any = None, *, level: float = 0.95, t: Any = None, ax: Any = None
) -> Figure:
    """Draw each output's median in the band that holds `level` of the members, and return the figure.

    A lone number is drawn as a histogram. `t` gives times to outputs that came with none. `ax` is
    Matplotlib axes for each name, or one for all.
    """
    if not isinstance(bands, Bands):
        raise ArgumentError(f"This needs what monte_carlo() returns, not {bands!r:.200}.")
    chosen = bands.names if names is None else names if isinstance(names, list | tuple) else [names]
    chosen = [name_of(name) for name in chosen]
    ends = [bands.interval(name, level) for name in chosen]
    times = bands.t if t is None else finite(t, "`t`")
    for name, (lower, _) in zip(chosen, ends, strict=True):
        if times is not None and lower.ndim and times.shape != lower.shape[:1]:
            raise ArgumentError(f"`t` needs a time for each of the {len(lower)} rows of {name!r}.")
    figure, panels = _panels(len(chosen), ax)
    for name, (lower, upper), axes in zip(chosen, ends, panels, strict=True):
        label = _plain(f"{name} ({bands.units[name]})" if bands.units[name] else name)
        if not lower.ndim:
            axes.hist(bands[name][bands.ok], bins=40, alpha=0.7, label=label)
            axes.axvspan(lower, upper, color="0.85", zorder=0)
            axes.set(xlabel=label, ylabel="members")
            continue
        x, median = np.arange(len(lower)) if times is None else times, bands.median(name)
        for index in np.ndindex(lower.shape[1:]):
            (line,) = axes.plot(x, median[:, *index], label=_plain(_entry(name, index)))
            colour = line.get_color()
            axes.fill_between(x, lower[:, *index], upper[:, *index], color=colour, alpha=0.25, lw=0)
        several = len(axes.lines) > 1
        axes.set_xlabel("sample" if times is None else "t (s)")
        axes.set_ylabel("" if panels.count(axes) > 1 else label)
        if several:
            axes.legend(fontsize="small")
    failed = f"; {len(bands.failures)} more failed" if bands.failures else ""
    title = f"{100 * level:g}% of {bands.ok.sum()} members{failed}"
    panels[0].set_title(title, loc="left", fontsize="small")
    return figure


def _panels(count: int, ax: Any) -> tuple[Figure, list[Any]]:
    if not count:
        raise ArgumentError("There is nothing to draw. Give at least one name.")
    if ax is not None:
        given = list(np.ravel(ax))
        if len(given) not in (1, count):
            raise ArgumentError(f"`ax` must be one set of axes, or {count}: one for each plot.")
        return given[0].figure, given * (count // len(given))
    if count > MAX_PANELS:
        raise LimitError(f"That is {count} plots, and the limit is {MAX_PANELS}. Name fewer.")
    import matplotlib.pyplot as plt

    columns = 1 if count <= 3 else 2 if count <= 8 else 4
    rows = -(-count // columns)
    figure = plt.figure(figsize=(2.5 + 3.5 * columns, 1 + 2 * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def _entry(name: str, index: Sequence[int]) -> str:
    return f"{name}[{','.join(map(str, index))}]" if index else name


def _plain(text: str) -> str:
    """Keep Matplotlib from reading a name as mathematics."""
    return text.replace("$", r"\$")
