"""Inverse dynamics: find the joint moments that produce a motion under measured loads."""

from __future__ import annotations

import argparse
import math
from pathlib import Path
from typing import TYPE_CHECKING

import eomgen as eg
from eomgen.cli import trials
from eomgen.errors import FileError, listed, warn
from eomgen.files import replacing

if TYPE_CHECKING:
    from eomgen.formats.series import TimeSeries


def arguments(parser: argparse.ArgumentParser) -> None:
    trials.add_trial(parser)
    add = parser.add_argument_group("results (.sto or .csv)").add_argument
    add("-o", "--output", required=True, metavar="FILE", help="the generalised forces")
    add("--reactions", metavar="FILE", help="each joint's net force and moment")
    add("--axes", choices=("ground", "child", "parent"), default="ground", help="of --reactions")
    add("--power", metavar="FILE", help="each joint's power")
    add("--plot", metavar="FILE", help="a picture of the generalised forces: .png, .pdf or .svg")


def run(options: argparse.Namespace) -> None:
    import numpy as np

    trials.check_outputs(options, options.output, options.reactions, options.power, options.plot)
    model = trials.load_subject(options)
    loads = eg.biomech.inverse_dynamics(model, **trials.load_trial(options, model))
    forces = loads.generalized_forces
    if options.plot:
        _plot(options.plot, forces)
    trials.write_series(options.output, forces)
    if options.reactions:
        trials.write_series(options.reactions, loads.reactions(options.axes))
    if options.power:
        trials.write_series(options.power, loads.power)

    time, values = forces.time, forces.stack()
    if gaps := np.isnan(values).any(axis=1).sum():
        warn(f"Gaps in the motion or the loads leave {gaps} of {len(time)} rows incomplete.")
    width = max(map(len, forces))
    print(
        f"{len(time)} rows, {time[0]:g} to {time[-1]:g} s.\n{'':{width}}{'least':>10}{'most':>10}"
    )
    for name, low, high in zip(forces, np.fmin.reduce(values), np.fmax.reduce(values), strict=True):
        print(f"{name:{width}}{low:10.1f}{high:10.1f}  {forces.units[name]}")


def _plot(path: str, series: TimeSeries) -> None:
    from matplotlib.figure import Figure

    columns = min(4, len(series))
    rows = math.ceil(len(series) / columns)
    figure = Figure(figsize=(3.2 * columns, 0.4 + 1.9 * rows), layout="constrained")
    formats = figure.canvas.get_supported_filetypes()
    if Path(path).suffix.lower()[1:] not in formats:
        raise FileError(f"Cannot draw to {path!r}. End its name in one of {listed(formats)}.")
    for i, name in enumerate(series):
        axes = figure.add_subplot(rows, columns, i + 1, ylabel=series.units[name].replace("*", "·"))
        axes.axhline(0, color="0.8", linewidth=0.8)
        axes.plot(series.time, series[name])
        axes.set_title(name, fontsize="medium", parse_math=False)
    figure.supxlabel("time (s)", fontsize="medium")
    with replacing(path) as scratch:
        figure.savefig(scratch)
