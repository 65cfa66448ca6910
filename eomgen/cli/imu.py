"""Inverse kinematics from inertial sensors: find the coordinates that fit their orientations."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

import eomgen as eg
from eomgen.cli import batch, trials
from eomgen.cli.outputs import suffix, together, write_series
from eomgen.cli.renaming import add_rename, new_names
from eomgen.cli.source import add_assignments, add_model, assigned, load_model
from eomgen.errors import ArgumentError, warn

if TYPE_CHECKING:
    from eomgen.biomech.kinematics.imu_placement import IMUPlacement
    from eomgen.formats.series import TimeSeries
    from eomgen.model.model import Model
    from eomgen.numerics.arrays import Array


def arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add = parser.add_argument
    text = f"OpenSense's .sto file of quaternions, or a table of NAME_w to NAME_z. {batch.HELP}"
    add("orientations", nargs="+", metavar="ORIENTATIONS", help=text)
    add("-o", "--output", required=True, metavar="FILE", help="the motion: .mot, .sto or .csv")
    add("--errors", metavar="FILE", help="write each sensor's error in each frame, in radians")
    add_assignments(parser, "--weight", "of a sensor (default: 1; 0 leaves it out)")
    add_rename(parser, "sensors")
    trials.add_span(parser)

    group = parser.add_argument_group("the sensors' world")
    add = group.add_mutually_exclusive_group(required=True).add_argument
    add("--up", choices=trials.AXES, help="its vertical: z for most makes")
    text = "OpenSense's sensor_to_opensim_rotations, in degrees: about the fixed x, y and z"
    add("--rotation", nargs=3, type=float, metavar=("X", "Y", "Z"), help=text)
    add = parser.add_argument_group("calibration (default: the .osim file's frames)").add_argument
    add("--calibration", metavar="FILE", help="orientations whose first frame is in a known pose")
    add("--pose", metavar="MOTION", help="whose first frame is that pose (default: the model's)")
    text = "the sensor's axis that then points forward, as pelvis_imu:-z"
    add("--heading", type=_heading, metavar="SENSOR:AXIS", help=text)


def _heading(text: str) -> tuple[str, str]:
    name, _, axis = text.rpartition(":")
    if not name or axis.lower() not in trials.AXES:
        raise argparse.ArgumentTypeError(f"{text!r} is not a sensor and an axis, as pelvis_imu:z")
    return name, axis


def run(options: argparse.Namespace) -> int:
    from eomgen.codegen.c.prebuild import prebuilding

    if options.calibration is None and (options.heading or options.pose):
        raise ArgumentError("--heading and --pose are for --calibration. Add that.")
    found = batch.trials(
        options, "orientations", written=["output", "errors"], shared=["calibration", "pose"]
    )
    own = batch.NAME in (options.calibration or "") + (options.pose or "")
    with prebuilding():
        model = load_model(options, "kinematics")
        shared = _placement(model, options) if options.calibration and not own else None
        return batch.run_each(found, lambda trial: _solve(model, shared, trial))


def _read(path: str, options: argparse.Namespace) -> TimeSeries:
    from eomgen.formats.opensim.orientations import quaternions_of

    is_sto = suffix(path) in (".sto", ".mot")
    table = (eg.biomech.read_orientations if is_sto else eg.biomech.read_table)(path)
    names = new_names(options, quaternions_of(table, repr(path)))
    if options.rename and not names:
        warn(f"--rename lists none of the sensors of {path!r}.")
    return table.rename({f"{k}_{part}": f"{x}_{part}" for k, x in names.items() for part in "wxyz"})


def _rotation(options: argparse.Namespace) -> Array | None:
    import numpy as np
    from scipy.spatial.transform import Rotation

    from eomgen.numerics.arguments import finite

    if options.rotation is None:
        return None
    angles = finite(options.rotation, "--rotation")
    if 0 < np.abs(angles).max() < 3.2:
        warn("--rotation is in degrees, and these look like radians.")
    return np.asarray(Rotation.from_euler("xyz", angles, degrees=True).as_matrix())


def _placement(
    model: Model, options: argparse.Namespace, names: list[str] | None = None
) -> IMUPlacement:
    calibration = _read(options.calibration, options) if options.calibration else names or []
    pose = None if options.pose is None else eg.biomech.read_coordinates(options.pose, model)
    known = {"up": options.up, "rotation": _rotation(options), "heading": options.heading}
    return eg.biomech.place_imus(model, calibration, pose=pose, **known)


def _solve(model: Model, placement: IMUPlacement | None, options: argparse.Namespace) -> None:
    import numpy as np

    from eomgen.formats.opensim.orientations import quaternions_of

    measured = _read(options.orientations, options)
    placement = placement or _placement(model, options, [*quaternions_of(measured, "The trial")])
    fit = eg.biomech.imu_inverse_kinematics(
        model, measured, placement, weights=assigned(options.weight), t_span=trials.t_span(options)
    )
    with together(options.paths) as files:
        write_series(files["-o"], fit.motion, degrees=True)
        if "--errors" in files:
            write_series(files["--errors"], fit.errors)
    time, errors = fit.motion.t, np.degrees(fit.errors.stack())
    frame, sensor = np.unravel_index(np.nanargmax(errors), errors.shape)
    print(
        f"Fitted {len(fit.errors)} sensors in {len(time)} frames, {time[0]:g} to {time[-1]:g} s.\n"
        f"Error: {np.sqrt(np.nanmean(errors**2)):.1f}° RMS, and at most "
        f"{errors[frame, sensor]:.1f}° ({list(fit.errors)[sensor]} at {time[frame]:g} s)."
    )
