"""Common to the commands for measured trials: the subject, its markers and the laboratory."""

from __future__ import annotations

import argparse
import math
from dataclasses import replace
from typing import TYPE_CHECKING

import eomgen as eg
from eomgen.cli.outputs import suffix
from eomgen.cli.renaming import add_rename, renamed
from eomgen.cli.source import add_model, load_model
from eomgen.errors import ArgumentError, warn

if TYPE_CHECKING:
    from eomgen.biomech.data.recording import Recording
    from eomgen.formats.opensim.components import Purpose
    from eomgen.formats.series import TimeSeries
    from eomgen.model.model import Model
    from eomgen.numerics.arrays import Array

AXES = ("x", "y", "z", "-x", "-y", "-z")


def add_subject(parser: argparse.ArgumentParser) -> None:
    """Add MODEL, and the options that must be the same in every command on one trial."""
    add_model(parser)
    group = parser.add_argument_group("subject and laboratory (the same in each command)")
    add = group.add_argument
    add("--static", metavar="MARKERS", help="scale the model, and place its markers, by this trial")
    add("--mass", type=float, metavar="KG", help="scale the model to this total mass")
    add_laboratory(group)
    add_span(parser)


def add_laboratory(parser: argparse._ActionsContainer) -> None:
    """Add the options that `read_markers` follows."""
    add = parser.add_argument
    add("--up", choices=AXES, help="the laboratory's vertical (C3D: that of its plates, or z)")
    add("--forward", choices=AXES, help="the laboratory axis that becomes x, as --forward=-x")
    add("--units", metavar="UNIT", help="the markers' unit, where a table or C3D file lacks it")
    add_rename(parser)


def add_span(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--start", type=float, metavar="S", help="the first time to report")
    parser.add_argument("--end", type=float, metavar="S", help="the last time to report")


def load_subject(
    options: argparse.Namespace, purpose: Purpose, *, muscles: bool = False, geometry: bool = False
) -> Model:
    _warn_of_unused(options)
    model = load_model(options, purpose, muscles=muscles, geometry=geometry)
    if options.static is None and options.mass is None:
        return model
    static = None if options.static is None else read_markers(options.static, model, options)
    scaling = eg.biomech.scale_model(model, static, options.mass)
    if static is not None:
        print(scaling)
    return scaling.model


def _warn_of_unused(options: argparse.Namespace) -> None:
    given = *getattr(options, "markers", ()), options.static, getattr(options, "loads", None)
    suffixes = {suffix(path) for path in given if path}
    if options.units and suffixes <= {".trc", ".xml"}:
        warn("--units is for markers in a table or a C3D file. There are none, so it is not used.")
    if (options.up or options.forward) and not suffixes:
        warn("--up and --forward turn markers and loads. There are none, so they are not used.")


def total_mass(model: Model) -> float:
    from eomgen.biomech.kinematics.skeleton import nominal_value

    return sum(nominal_value(model, body.mass) for body in model.bodies)


def t_span(
    options: argparse.Namespace, otherwise: tuple[float, float] = (-math.inf, math.inf)
) -> tuple[float, float]:
    start, end = otherwise
    return (
        start if options.start is None else options.start,
        end if options.end is None else options.end,
    )


def read_signals(path: str) -> TimeSeries:
    """Read a table that holds no angles, such as another command's forces."""
    if suffix(path) in (".mot", ".sto"):
        return eg.biomech.read_mot(path, rotations=())
    return eg.biomech.read_table(path)


def read_markers(path: str, model: Model, options: argparse.Namespace) -> TimeSeries:
    """Read a C3D or TRC file or a table, in the model's axes and under its names."""
    if suffix(path) == ".c3d":
        return renamed(read_recording(path, model, options).markers, path, options)
    if suffix(path) == ".trc":
        markers = eg.biomech.read_trc(path)
    else:
        markers = eg.biomech.read_table(path, units=options.units).as_vectors()
        if (options.up or options.forward) and any(x.shape[1:] == (2,) for x in markers.values()):
            raise ArgumentError(f"{path!r} has planar points. Leave out --up and --forward.")
    return renamed(markers, path, options).rotated(lab_rotation(model, options))


def read_recording(path: str, model: Model, options: argparse.Namespace) -> Recording:
    """Read a C3D file, in the model's axes."""
    from eomgen.biomech.kinematics.axes import nearest_axis

    recording, up = eg.biomech.read_c3d(path, units=options.units), "z"
    if recording.plates:
        up = nearest_axis(sum(plate.normal for plate in recording.plates))
        if options.up not in (None, up):
            warn(f"--up is {options.up}, but the plates of {path!r} face along {up}.")
    rotation = lab_rotation(model, options, up)
    plates = tuple(plate.rotated(rotation) for plate in recording.plates)
    return replace(recording, markers=recording.markers.rotated(rotation), plates=plates)


def lab_rotation(model: Model, options: argparse.Namespace, default_up: str | None = None) -> Array:
    """Return the rotation from the laboratory's axes to the model's."""
    from eomgen.biomech.kinematics.axes import to_model_axes, upward

    up, forward = options.up or default_up or upward(model), options.forward
    if forward and forward[-1] == up[-1]:
        raise ArgumentError(f"--forward is {forward} and the vertical is {up}. Change one.")
    return to_model_axes(model, up, forward)
