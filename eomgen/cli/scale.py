"""Scale an OpenSim model to a subject, and save it for OpenSim or for the other commands."""

from __future__ import annotations

import argparse
from dataclasses import replace
from typing import TYPE_CHECKING

import eomgen as eg
from eomgen.cli import trials
from eomgen.cli.outputs import check_outputs, suffix
from eomgen.errors import ArgumentError, FileError, listed, warn

if TYPE_CHECKING:
    from eomgen.formats.opensim.scale_setup import ScaleSetup
    from eomgen.formats.series import TimeSeries
    from eomgen.model.model import Model


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="the generic model: an .osim file")
    text = "a .trc, .c3d or table (default: the setup's)"
    add("static", nargs="?", metavar="STATIC", help=text)
    add("-o", "--output", required=True, metavar="FILE", help="the scaled model: an .osim file")
    add("--setup", metavar="Scale.xml", help="follow this setup of OpenSim's Scale tool")
    add("--markers", metavar="SET.xml", help="put this marker set on the model first")
    add("--mass", type=float, metavar="KG", help="the subject's (default: the setup's or model's)")
    text = "the markers that have a say in size (default: all but wands and clusters)"
    add("--landmarks", nargs="+", metavar="LABEL", help=text)
    add("--skip-unsupported", action="store_true", help="pass over constraints that cannot be read")
    group = parser.add_argument_group("the static trial")
    trials.add_laboratory(group)
    group.add_argument("--start", type=float, metavar="S", help="the first time to use")
    group.add_argument("--end", type=float, metavar="S", help="the last time to use")


def run(options: argparse.Namespace) -> None:
    from eomgen.biomech.kinematics.saving import write_osim
    from eomgen.biomech.kinematics.skeleton import match_names
    from eomgen.formats.opensim.osim import read_model
    from eomgen.formats.opensim.source import OsimSource
    from eomgen.formats.xml import read_bytes

    for what, path in (("MODEL", options.model), ("-o", options.output)):
        if suffix(path) != ".osim":
            raise FileError(f"{what} must be an .osim file, and is {path!r}. Give one.")
    if all(getattr(options, name) is None for name in ("static", "setup", "markers", "mass")):
        raise ArgumentError("There is nothing to scale by. Give STATIC, --setup or --mass.")
    setup = None if options.setup is None else _read_setup(options)
    given = options.model, options.static, options.setup, options.markers
    check_outputs({"-o": options.output}, *given)

    unsupported = "skip" if options.skip_unsupported else "raise"
    source = OsimSource(options.model, read_bytes(options.model), unsupported=unsupported)
    model = read_model(source, "kinematics")
    markers = None if options.markers is None else eg.biomech.read_marker_set(options.markers)
    if options.static and not (markers or model.parts_of(eg.Marker) or setup):
        raise FileError(f"{options.model!r} has no markers. Give a marker set, with --markers.")
    static = _read_static(options, model, setup)
    scaling = eg.biomech.scale_model(
        model, static, options.mass, setup=setup, markers=markers, landmarks=options.landmarks
    )
    write_osim(scaling.model, options.output, has_forces=False)

    print(scaling)
    matched = match_names((m.label for m in scaling.model.parts_of(eg.Marker)), static or ())
    if others := [name for name in static or () if name not in matched.values()]:
        print(f"The model has no markers named {listed(others, len(others))}.")
    print(f"Wrote {options.output}, of {trials.total_mass(scaling.model):.1f} kg.")


def _read_setup(options: argparse.Namespace) -> ScaleSetup:
    setup = eg.biomech.read_scale_setup(options.setup)
    placer = setup.placer
    if placer:
        placer = replace(placer, t_span=trials.t_span(options, placer.t_span))
    return replace(setup, t_span=trials.t_span(options, setup.t_span), placer=placer)


def _read_static(
    options: argparse.Namespace, model: Model, setup: ScaleSetup | None
) -> TimeSeries | None:
    """Return the trial, unless there is none or the setup has one for each of its two steps."""
    named = {setup.marker_file, setup.placer and setup.placer.marker_file} if setup else set()
    paths = [options.static] if options.static else [str(path) for path in named if path]
    if len(paths) != 1:
        flags = "up", "forward", "units", "rename", *(() if setup else ("start", "end"))
        if unused := [f"--{flag}" for flag in flags if getattr(options, flag) is not None]:
            warn(f"Without STATIC, {', '.join(unused)} cannot be used.")
        return None
    static = trials.read_markers(paths[0], model, options)
    return static if setup else static.between(*trials.t_span(options))
