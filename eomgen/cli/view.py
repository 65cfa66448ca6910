"""Show a model, standing or in motion, as a web page that can be turned, or as a GIF or video."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

import eomgen as eg
from eomgen.cli import motions, trials
from eomgen.cli.outputs import check_outputs, suffix
from eomgen.cli.source import add_assignments, add_geometry, assigned
from eomgen.errors import ArgumentError, warn

if TYPE_CHECKING:
    from eomgen.formats.series import TimeSeries
    from eomgen.model.model import Model


def arguments(parser: argparse.ArgumentParser) -> None:
    trials.add_subject(parser)
    text = "the coordinates: .mot, .sto or .csv (default: the model stands at its start)"
    parser.add_argument("motion", nargs="?", metavar="MOTION", help=text)
    text = "the file to write: .html, .gif or .mp4"
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help=text)
    motions.add_angle_unit(parser)
    add_assignments(parser, "--set", "a parameter's value")
    add_assignments(parser, "--initial", "a coordinate that MOTION lacks, in m or radians")
    motions.add_loads(parser)
    group = parser.add_argument_group("the picture")
    add_geometry(group)
    add = group.add_argument
    add("--markers", nargs=1, default=[], metavar="FILE", help="measured ones: .trc, .c3d or .csv")
    add("--activations", metavar="FILE", help="to colour the muscles, as `eomgen muscles` writes")
    add("--speed", type=float, help="seconds of the motion for each second of play")
    add("--fps", type=float, default=25, help="frames a second (default: 25)")
    add("--view", nargs="+", help="two axes such as xy, or 3d, or an azimuth and an elevation")
    add("--follow", action=argparse.BooleanOptionalAction, help="move the camera with the model")


def run(options: argparse.Namespace) -> None:
    from eomgen.display.figures import check_animation

    given = options.model, options.motion, options.loads, options.activations, *options.markers
    check_outputs({"-o": options.output}, *given, options.static)
    check_animation(options.output)
    if options.motion is None:
        _check_standing(options)
    options.skip_unsupported |= suffix(options.model) == ".osim"  # Nothing here is computed.
    model = trials.load_subject(options, "trial", muscles=True, geometry=True)
    _overrule(model.values, _values(options, model))
    _overrule(model.initial, assigned(options.initial))
    motion, shown = None, dict[str, Any]()
    if options.motion is not None:
        motion = _read_motion(options, model).between(*trials.t_span(options))
        shown["loads"] = motions.read_loads(options, model, motion)
    for path in options.markers:
        shown["markers"] = trials.read_markers(path, model, options)
    if options.activations is not None:
        shown["activations"] = trials.read_signals(options.activations)
    camera = {"view": _view(options.view), "follow": options.follow}
    eg.animate(
        motion, options.output, model, speed=options.speed, fps=options.fps, **camera, **shown
    )


def _check_standing(options: argparse.Namespace) -> None:
    if options.loads or options.activations or options.markers:
        raise ArgumentError("--loads, --markers and --activations go with a motion. Give MOTION.")
    given = options.start, options.end, options.degrees, options.feet, options.zero
    if any(x is not None for x in given):
        warn("Without MOTION, --start, --end, --degrees, --radians, --feet and --zero are unused.")


def _values(options: argparse.Namespace, model: Model) -> dict[str, float]:
    """Check the names in --set, since a model's `values` may hold any."""
    from eomgen.model.layout import Layout
    from eomgen.model.values import checked_by_name, names_of

    if not options.set:
        return {}
    layout = Layout(model)
    known = names_of([*layout.parameters, *layout.undefined, *model.values])
    return checked_by_name(assigned(options.set), known, "parameter")


def _overrule(entries: dict[Any, Any], values: dict[str, float]) -> None:
    from eomgen.model.symbols import name_of

    keys = {name_of(key): key for key in entries}
    entries.update({keys.get(name, name): value for name, value in values.items()})


def _read_motion(options: argparse.Namespace, model: Model) -> TimeSeries:
    """A table from `eomgen simulate` names no unit, and is known by having the whole state."""
    from eomgen.model.layout import Layout

    degrees = options.degrees
    if degrees is None and suffix(options.motion) == ".csv":
        table = eg.biomech.read_table(options.motion)
        degrees = False if all(name in table for name in Layout(model).space.names) else None
    return eg.biomech.read_coordinates(options.motion, model, degrees=degrees)


def _view(words: list[str] | None) -> Any:
    if words is None or len(words) == 1:
        return words and words[0]
    try:
        return tuple(map(float, words))
    except ValueError:
        raise ArgumentError(f"--view needs one word or two numbers, not {words}.") from None
