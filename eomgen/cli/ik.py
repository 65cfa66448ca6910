"""Inverse kinematics: find the coordinates that best fit a trial's markers."""

from __future__ import annotations

import argparse
import math
from dataclasses import replace
from typing import TYPE_CHECKING

import eomgen as eg
from eomgen.cli import batch, trials
from eomgen.cli.outputs import together, write_series
from eomgen.cli.renaming import new_names
from eomgen.errors import listed, warn

if TYPE_CHECKING:
    from eomgen.formats.opensim.setup import IKSetup
    from eomgen.model.model import Model


def arguments(parser: argparse.ArgumentParser) -> None:
    trials.add_subject(parser)
    add = parser.add_argument
    add("markers", nargs="+", metavar="MARKERS", help=f"a .trc, .c3d or table. {batch.HELP}")
    add("-o", "--output", required=True, metavar="FILE", help="the motion: .mot, .sto or .csv")
    add("--setup", metavar="IK.xml", help="OpenSim's weights, coordinate tasks and time range")
    add("--fill-gaps", type=float, metavar="S", help="first fill the markers' gaps up to this long")
    add("--errors", metavar="FILE", help="write each marker's error in each frame")


def run(options: argparse.Namespace) -> int:
    from eomgen.codegen.c.prebuild import prebuilding

    found = batch.trials(options, "markers", written=["output", "errors"], shared=["setup"])
    with prebuilding():
        if options.setup is not None and batch.NAME not in options.setup:
            start, end = eg.biomech.read_ik_setup(options.setup).t_span
            given = options.start is not None and options.end is not None
            if len(found) > 1 and not given and (math.isfinite(start) or math.isfinite(end)):
                warn(
                    f"The setup's time range, {start:g} to {end:g} s, holds for every trial. "
                    "For whole trials, add --start=-inf --end=inf."
                )
        model = trials.load_subject(options, "kinematics")
        return batch.run_each(found, lambda trial: _solve(model, trial))


def _solve(model: Model, options: argparse.Namespace) -> None:
    import numpy as np

    from eomgen.biomech.kinematics.skeleton import match_names

    labels = [marker.label for marker in model.parts_of(eg.Marker)]
    setup = None if options.setup is None else _read_setup(options, labels)
    markers = trials.read_markers(options.markers, model, options)
    if options.fill_gaps is not None:
        markers = eg.biomech.fill_gaps(markers, options.fill_gaps)
    span = trials.t_span(options, setup.t_span) if setup else trials.t_span(options)
    fit = eg.biomech.inverse_kinematics(model, markers, setup, t_span=span)

    time, errors = fit.motion.t, fit.errors.stack()
    with together(options.paths) as files:
        write_series(files["-o"], fit.motion, degrees=True)
        if "--errors" in files:
            table = fit.errors.with_channels({**fit.summary, **fit.errors})
            write_series(files["--errors"], table)
    frame, marker = np.unravel_index(np.nanargmax(errors), errors.shape)
    print(
        f"Fitted {len(fit.errors)} markers in {len(time)} frames, {time[0]:g} to {time[-1]:g} s.\n"
        f"Error: {1000 * np.nanmean(fit.summary['marker_error_RMS']):.1f} mm RMS, and at most "
        f"{1000 * errors[frame, marker]:.1f} mm ({list(fit.errors)[marker]} at {time[frame]:g} s)."
    )
    whole = markers.between(*trials.t_span(options)).t
    if len(whole) > len(time):
        print(
            f"That is the setup's time range. For the whole trial, add --start {markers.t[0]:g} "
            f"--end {markers.t[-1]:g}."
        )
    matched = match_names(labels, markers).values()
    if options.rename and (others := [name for name in markers if name not in matched]):
        print(f"The model has no markers named {listed(others, len(others))}.")


def _read_setup(options: argparse.Namespace, labels: list[str]) -> IKSetup:
    """A setup may use the model's names for markers, or the laboratory's."""
    setup, own = eg.biomech.read_ik_setup(options.setup), set(map(str.casefold, labels))
    weights = setup.marker_weights
    names = new_names(options, (name for name in weights if name.casefold() not in own))
    return replace(setup, marker_weights={names.get(k, k): x for k, x in weights.items()})
