"""Static optimisation: find the least muscle activations that produce a measured motion."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

import eomgen as eg
from eomgen.cli import batch, motions, trials
from eomgen.cli.outputs import together, write_series
from eomgen.errors import listed, warn

if TYPE_CHECKING:
    from eomgen.biomech.muscles.static_optimization import MuscleForces
    from eomgen.formats.series import TimeSeries
    from eomgen.model.model import Model


def arguments(parser: argparse.ArgumentParser) -> None:
    motions.add_motion(parser)
    motions.add_filter(parser)
    add = parser.add_argument_group("muscles").add_argument
    add("--ideal", action="store_true", help="leave out the force-length-velocity curves")
    add("--passive", action="store_true", help="add the fibres' passive force")
    text = "the strength of each joint's reserve actuator, in N·m or N (default: 1; 0 is none)"
    add("--reserves", type=float, default=1, metavar="SIZE", help=text)
    text = "that of the actuators at a free root (default: 100)"
    add("--residuals", type=float, default=100, metavar="SIZE", help=text)
    add = parser.add_argument_group("results (.sto or .csv)").add_argument
    text = "the activations: the muscles', then the reserves'"
    add("-o", "--output", required=True, metavar="FILE", help=text)
    add("--forces", metavar="FILE", help="the forces, in the same columns")
    add("--contact", metavar="FILE", help="each joint's contact force and moment, muscles included")
    add("--axes", choices=("ground", "child", "parent"), default="ground", help="of --contact")
    text = "each muscle's metabolic rate and their total, in W; its mean per kilogram is printed"
    add("--metabolic-rates", metavar="FILE", help=text)
    add("--plot", metavar="FILE", help="a picture of the muscles' forces: .png, .pdf or .svg")


def run(options: argparse.Namespace) -> int:
    from eomgen.codegen.c.prebuild import prebuilding

    written = "output", "forces", "contact", "metabolic_rates", "plot"
    found = batch.trials(options, "motion", ["loads"], written)
    motions.warn_of_axes(options, "contact")
    with prebuilding(vectors=True):
        model = trials.load_subject(options, "trial", muscles=True)
        return batch.run_each(found, lambda trial: _solve(model, trial))


def _solve(model: Model, options: argparse.Namespace) -> None:
    chosen = {k: getattr(options, k) for k in ("ideal", "passive", "reserves", "residuals")}
    result = eg.biomech.static_optimization(model, **motions.load_trial(options, model), **chosen)
    activations, forces, reserves = result.activations, result.forces, result.reserves
    use = result.reserve_use
    levels = {name: x / use[name].strength for name, x in reserves.items() if use[name].strength}
    with together(options.paths) as files:
        if "--plot" in files:
            from eomgen.display.plotting.groups import plot_groups

            plot_groups(forces, files["--plot"])
        write_series(files["-o"], activations.with_channels({**activations, **levels}, "1"))
        if "--forces" in files:
            table = forces.with_channels({**forces, **reserves}, forces.units | reserves.units)
            write_series(files["--forces"], table)
        if "--contact" in files:
            write_series(files["--contact"], result.contact(options.axes))
        if "--metabolic-rates" in files:
            write_series(files["--metabolic-rates"], _with_total(result.metabolic_rates))
    _summarise(result)
    if options.metabolic_rates:
        _print_metabolic_rate(result.metabolic_rates, model)


def _with_total(rates: TimeSeries) -> TimeSeries:
    name = "total"
    while name in rates:
        name += "_"
    return rates.with_channels({**rates, name: rates.stack().sum(axis=1)}, "W")


def _print_metabolic_rate(rates: TimeSeries, model: Model) -> None:
    import numpy as np

    total = rates.stack().sum(axis=1)
    if np.isfinite(total).any():
        mean, mass = np.nanmean(total), trials.total_mass(model)
        relative = f", or {mean / mass:.2f} W/kg of the model's {mass:.3g} kg" if mass else ""
        print(f"Mean metabolic rate of the muscles, without the basal: {mean:.1f} W{relative}.")


def _summarise(result: MuscleForces) -> None:
    import numpy as np

    activations, time = result.activations, result.activations.t
    if gaps := np.isnan(activations.stack()).any(axis=1).sum():
        warn(f"Gaps in the motion or the loads leave {gaps} of {len(time)} rows empty.")
    print(f"{len(activations)} muscles, {len(time)} rows, {time[0]:g} to {time[-1]:g} s.")
    if full := [name for name, level in activations.items() if (level >= 1 - 1e-9).any()]:
        print(f"Fully active at some time: {listed(full, len(full))}.")
    width = max(map(len, result.reserves), default=0)
    print(f"{'':{width}}{'peak':>10}{'RMS':>10}{'':6}of the net peak")
    for name, use in result.reserve_use.items():
        unit = result.reserves.units[name]
        print(f"{name:{width}}{use.peak:10.2f}{use.rms:10.2f}  {unit:4}{use.share:15.1%}")
