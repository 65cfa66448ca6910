"""Common to the commands that start from a motion: its file, the measured loads and the filter."""

from __future__ import annotations

import argparse
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import eomgen as eg
from eomgen.cli import batch
from eomgen.cli.outputs import suffix
from eomgen.cli.trials import add_subject, lab_rotation, read_recording, t_span
from eomgen.errors import ArgumentError, FileError, warn

if TYPE_CHECKING:
    from eomgen.biomech.data.plates import ForcePlate
    from eomgen.biomech.data.recording import Recording
    from eomgen.formats.opensim.external_loads import ExternalLoad
    from eomgen.formats.series import TimeSeries
    from eomgen.model.bodies import Body
    from eomgen.model.markers import Marker
    from eomgen.model.model import Model


def add_motion(parser: argparse.ArgumentParser) -> None:
    """Add MODEL, MOTION, and the options for the loads."""
    add_subject(parser)
    text = f"the coordinates: .mot, .sto or .csv. {batch.HELP}"
    parser.add_argument("motion", nargs="+", metavar="MOTION", help=text)
    add_angle_unit(parser)
    add_loads(parser)


def add_angle_unit(parser: argparse.ArgumentParser) -> None:
    unit = parser.add_mutually_exclusive_group().add_argument
    for flag, value in (("degrees", True), ("radians", False)):
        text = f"MOTION is in {flag}, and does not say"
        unit(f"--{flag}", dest="degrees", action="store_const", const=value, help=text)


def add_loads(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("loads").add_argument
    add("--loads", metavar="FILE", help="an ExternalLoads .xml file, or a .c3d file with plates")
    add("--feet", nargs="+", metavar="BODY", help="those that may be on a plate (calcn*, *foot*)")
    add("--zero", nargs=2, type=float, metavar=("START", "END"), help="when the plates are empty")


def add_filter(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("filter").add_argument
    text = "for motion and loads alike (default: no filter)"
    add("--cutoff", type=float, metavar="HZ", help=text)
    add("--order", type=int, default=2, help="of each of the Butterworth filter's two passes")
    text = "opensim follows OpenSim's recipe, which leaves the loads unfiltered"
    add("--filter", choices=("butterworth", "opensim"), default="butterworth", help=text)


def warn_of_axes(options: argparse.Namespace, table: str) -> None:
    if options.axes != "ground" and getattr(options, table) is None:
        warn(f"--axes is for --{table}, and without that is not used.")


def load_trial(options: argparse.Namespace, model: Model) -> dict[str, Any]:
    """Return the arguments of `inverse_dynamics`, after the model, as keywords."""
    motion = eg.biomech.read_coordinates(options.motion, model, degrees=options.degrees)
    return {
        "motion": motion,
        "loads": read_loads(options, model, motion),
        "cutoff": options.cutoff,
        "order": options.order,
        "filter": options.filter,
        "t_span": t_span(options),
    }


def read_loads(options: argparse.Namespace, model: Model, motion: TimeSeries) -> list[ExternalLoad]:
    if suffix(options.loads) == ".c3d":
        plates = plates_of(read_recording(options.loads, model, options), options)
        return eg.biomech.ground_reactions(plates, *feet_markers(options.feet, model, motion))
    if options.feet or options.zero:
        raise ArgumentError("--feet and --zero are for --loads with a C3D file. Leave them out.")
    return [] if options.loads is None else read_external(options, model)


def plates_of(recording: Recording, options: argparse.Namespace) -> list[ForcePlate]:
    if not recording.plates:
        raise FileError(f"{options.loads!r} has no force plate. Give a trial with one.")
    return [plate.zeroed(*options.zero) if options.zero else plate for plate in recording.plates]


def read_external(options: argparse.Namespace, model: Model) -> list[ExternalLoad]:
    if suffix(options.loads) in (".mot", ".sto"):
        raise FileError(
            f"{options.loads!r} does not say which bodies its loads act on. "
            "Give the ExternalLoads .xml file that names it."
        )
    rotation, loads = lab_rotation(model, options), []
    for load in eg.biomech.read_external_loads(options.loads):
        frames = {"force": load.axes, "point": load.point_frame, "torque": load.axes}
        rotated = load.series.select(k for k in frames if frames[k] == "ground").rotated(rotation)
        loads.append(load.with_series(load.series.with_channels({**load.series, **rotated})))
    return loads


def feet_markers(
    names: list[str] | None, model: Model, motion: TimeSeries
) -> tuple[TimeSeries, dict[str, list[str]]]:
    """Find the feet where the motion puts them, so that plates in other axes cannot pass."""
    from eomgen.biomech.kinematics.walking import foot_bodies

    model, feet = model.copy(), {}
    for body in foot_bodies(model, names):
        own = [m for m in model.parts_of(eg.Marker) if m.frame.body is body and m.placed]
        if not own:
            own = [_center(body)]
            model.add(*own)
        feet[body.name] = [marker.label for marker in own]
    labels = [label for own_labels in feet.values() for label in own_labels]
    return eg.biomech.marker_positions(model, motion, labels), feet


@lru_cache(maxsize=8)  # The same part again finds the same compiled code.
def _center(body: Body) -> Marker:
    return eg.Marker(f"centre of {body.name}", body.center)
