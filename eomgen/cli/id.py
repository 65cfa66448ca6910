"""Inverse dynamics: find the joint moments that produce a motion under measured loads."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

import eomgen as eg
from eomgen.cli import batch, motions, trials
from eomgen.cli.outputs import suffix, together, write_series
from eomgen.errors import warn

if TYPE_CHECKING:
    from eomgen.formats.opensim.external_loads import ExternalLoad
    from eomgen.model.model import Model

MAX_CONTACTS = 4  # Of one foot on the plates, to be listed.


def arguments(parser: argparse.ArgumentParser) -> None:
    motions.add_motion(parser)
    motions.add_filter(parser)
    add = parser.add_argument_group("results (.sto or .csv)").add_argument
    add("-o", "--output", required=True, metavar="FILE", help="the generalised forces")
    add("--reactions", metavar="FILE", help="each joint's net force and moment")
    add("--axes", choices=("ground", "child", "parent"), default="ground", help="of --reactions")
    add("--power", metavar="FILE", help="each joint's power")
    add("--plot", metavar="FILE", help="a picture of the generalised forces: .png, .pdf or .svg")


def run(options: argparse.Namespace) -> int:
    from eomgen.codegen.c.prebuild import prebuilding

    found = batch.trials(options, "motion", ["loads"], ["output", "reactions", "power", "plot"])
    motions.warn_of_axes(options, "reactions")
    with prebuilding():
        model = trials.load_subject(options, "trial")
        return batch.run_each(found, lambda trial: _solve(model, trial))


def _solve(model: Model, options: argparse.Namespace) -> None:
    import numpy as np

    trial = motions.load_trial(options, model)
    loads = eg.biomech.inverse_dynamics(model, **trial)
    forces = loads.generalized_forces
    with together(options.paths) as files:
        if "--plot" in files:
            eg.plot(forces, files["--plot"])
        write_series(files["-o"], forces)
        if "--reactions" in files:
            write_series(files["--reactions"], loads.reactions(options.axes))
        if "--power" in files:
            write_series(files["--power"], loads.power)

    time, values = forces.t, forces.stack()
    if gaps := np.isnan(values).any(axis=1).sum():
        warn(f"Gaps in the motion or the loads leave {gaps} of {len(time)} rows incomplete.")
    width = max(map(len, forces))
    print(f"{len(time)} rows, {time[0]:g} to {time[-1]:g} s.\n{'':{width}}{'min':>10}{'max':>10}")
    for name, low, high in zip(forces, np.fmin.reduce(values), np.fmax.reduce(values), strict=True):
        print(f"{name:{width}}{low:10.1f}{high:10.1f}  {forces.units[name]}")
    if options.loads is None:
        print("No external loads act. For a subject who stands on anything, give --loads.")
    elif suffix(options.loads) == ".c3d":
        print(*map(_contact_times, trial["loads"]), sep="\n")
        print("A leg's moments are wrong while it stands off the plates: see --start and --end.")


def _contact_times(load: ExternalLoad) -> str:
    """Say when a foot is on a plate."""
    import numpy as np

    from eomgen.biomech.data.signals import runs

    time, loaded = load.t, np.linalg.norm(load.force, axis=1) > 0
    contacts = [f"from {time[start]:.2f} to {time[stop - 1]:.2f} s" for start, stop in runs(loaded)]
    rest = f" and {len(contacts) - MAX_CONTACTS} more times" if len(contacts) > MAX_CONTACTS else ""
    return (
        f"{load.body!r} is on a plate {', '.join(contacts[:MAX_CONTACTS]) or 'at no time'}{rest}."
    )
