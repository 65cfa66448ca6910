"""Plots of error bands, of posteriors and of fits."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from eomgen.analysis.identify.fit import Fit
from eomgen.analysis.identify.posterior import Posterior
from eomgen.analysis.uncertainty.bands import Bands
from eomgen.display.figures import literal, new_figure, saved
from eomgen.errors import ArgumentError, LimitError, warn
from eomgen.files import PathLike
from eomgen.model.values import names_of
from eomgen.numerics.arguments import finite, one_of

MAX_PANELS = 64


def plot_bands(bands: Bands, path: PathLike | None, names: Any, level: float, t: Any) -> Figure:
    """Plot each output's median in the band that holds `level` of the members.

    A lone number is drawn as a histogram, and a posterior's unknowns also pair by pair.
    """
    chosen = bands.names if names is None else list(dict.fromkeys(names_of(names)))
    if isinstance(bands, Posterior):
        return saved(_pairs(bands, chosen, level, path), path)
    times = bands.t if t is None else finite(t, "`t`")
    ends = {name: bands.interval(name, level) for name in chosen}
    for name, (lower, _) in ends.items():
        if times is not None and lower.ndim and times.shape != lower.shape[:1]:
            raise ArgumentError(f"`t` needs a time for each of the {len(lower)} rows of {name!r}.")
    if t is not None and not any(lower.ndim for lower, _ in ends.values()):
        warn("These outputs are single numbers, drawn as histograms, so `t` is not used.")
    columns = 1 if len(chosen) <= 3 else 2 if len(chosen) <= 8 else 4
    figure, grid = _grid(path, -(-len(chosen) // columns), columns, 2 + 3.5 * columns)
    for axes in grid.flat[len(chosen) :]:
        axes.remove()
    for (name, (lower, upper)), axes in zip(ends.items(), grid.flat, strict=False):
        label = literal(f"{name} ({bands.units[name]})" if bands.units[name] else name)
        if not lower.ndim:
            _histogram(axes, bands, name, level)
            axes.set(xlabel=label, ylabel="members")
            continue
        x, median = np.arange(len(lower)) if times is None else times, bands.median(name)
        for index in np.ndindex(lower.shape[1:]):
            (line,) = axes.plot(x, median[:, *index], label=str(list(index)))
            colour = line.get_color()
            axes.fill_between(x, lower[:, *index], upper[:, *index], color=colour, alpha=0.25, lw=0)
        axes.set(xlabel="sample" if times is None else "t (s)", ylabel=label)
        if 1 < len(axes.lines) <= 12:
            axes.legend(fontsize="small")
    failed = f"; {len(bands.failures)} more failed" if bands.failures else ""
    figure.suptitle(f"{100 * level:g}% of {bands.ok.sum()} members{failed}", fontsize="medium")
    return saved(figure, path)


def plot_fit(fit: Fit, path: PathLike | None, names: Any) -> Figure:
    """Plot each trial's channels, or those in `names`, with the fitted model and the residuals."""
    rows = [(k, name) for k, trial in enumerate(fit.trials) for name in trial.channels]
    if names is not None:
        measured_names = dict.fromkeys(name for _, name in rows)
        chosen = [one_of(name, measured_names, "measured channel") for name in names_of(names)]
        rows = [(k, name) for k, name in rows if name in chosen]
    figure, grid = _grid(path, len(rows), 2, 9)
    for (k, name), (left, right) in zip(rows, grid, strict=True):
        trial = fit.trials[k]
        channel = trial.channels[name]
        x = np.arange(len(channel.values)) if trial.t is None else trial.t
        tables = channel.values, fit.predicted[k][name], fit.residuals[k][name]
        columns = (table.reshape(len(x), -1).T for table in tables)
        for i, (measured, predicted, residual) in enumerate(zip(*columns, strict=True)):
            left.plot(x, measured, ".", color=f"C{i}", markersize=3, label="measured")
            left.plot(x, predicted, color="black", linewidth=1, label="fitted")
            right.plot(x, residual, ".", color=f"C{i}", markersize=3)
        right.axhline(0, color="black", linewidth=1)
        label = literal(f"{name}, trial {k}" if len(fit.trials) > 1 else name)
        left.set(xlabel="sample" if trial.t is None else "t (s)", ylabel=label)
        right.set(xlabel=left.get_xlabel(), ylabel="measured - fitted")
    grid[0, 0].legend(handles=list(grid[0, 0].lines[:2]), fontsize="small")
    return saved(figure, path)


def _pairs(posterior: Posterior, names: list[str], level: float, path: PathLike | None) -> Figure:
    samples = [posterior[name] for name in names]
    figure, grid = _grid(path, len(names), len(names), 1.5 + 2.2 * len(names))
    for (i, j), axes in np.ndenumerate(grid):
        if j > i:
            axes.remove()
            continue
        if i == j:
            _histogram(axes, posterior, names[i], level)
        else:
            axes.hist2d(samples[j], samples[i], bins=40, cmap="Blues")
        axes.locator_params(nbins=3)
        axes.tick_params(axis="x", labelrotation=30)
        axes.set_xlabel(literal(names[j]) if i == len(names) - 1 else "")
        axes.set_ylabel("samples" if i == j else literal(names[i]) if j == 0 else "")
    return figure


def _histogram(axes: Axes, bands: Bands, name: str, level: float) -> None:
    lower, upper = bands.interval(name, level)
    axes.hist(bands[name][bands.ok], bins=40)
    axes.axvspan(float(lower), float(upper), color="0.9", zorder=0)


def _grid(path: PathLike | None, rows: int, columns: int, width: float) -> tuple[Figure, Any]:
    if not rows:
        raise ArgumentError("There is nothing to plot. Give at least one name.")
    if rows * columns > MAX_PANELS:
        raise LimitError(f"A plot holds at most {MAX_PANELS} panels. Choose some with `names`.")
    figure = new_figure(path, width, 1 + 2 * rows)
    figure.set_layout_engine("constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)
