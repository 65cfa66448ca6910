"""The arguments that the commands share: above all, MODEL."""

from __future__ import annotations

import argparse
import math
import runpy
import sys
import traceback
from pathlib import Path
from typing import TYPE_CHECKING, Any

import eomgen as eg
from eomgen.cli.outputs import suffix
from eomgen.errors import ArgumentError, EomgenError, FileError, did_you_mean

if TYPE_CHECKING:
    from eomgen.formats.opensim.components import Purpose
    from eomgen.model.model import Model

_ROBOT_FLAGS = "symbolic", "inertial", "limits", "xacro_arg"
_FLAGS = {  # Those that apply to each format.
    "urdf": ("floating", *_ROBOT_FLAGS),
    "mjcf": ("actuators", "collide", *_ROBOT_FLAGS),
    "osim": ("symbolic", "actuators", "skip_unsupported"),
}


def add_model(parser: argparse.ArgumentParser) -> None:
    text = "a bundled model's name, a .py file that defines `model`, or a .urdf, .xml (MJCF), "
    parser.add_argument("model", metavar="MODEL", help=text + ".xacro or .osim file")
    parser.add_argument("--floating", action="store_true", help="give a URDF robot a free base")
    symbols = parser.add_mutually_exclusive_group()
    text = "turn a file's masses, inertias and offsets into parameters"
    symbols.add_argument("--symbolic", action="store_true", help=text)
    text = "make parameters of all ten inertial values of each link of a robot, zeros included"
    symbols.add_argument("--inertial", action="store_true", help=text)
    text = "apply a robot's joint limits and dry friction"
    parser.add_argument("--limits", action="store_true", help=text)
    parser.add_argument("--collide", action="store_true", help="apply an MJCF file's contacts")
    text = "a value for an argument of a .xacro file"
    parser.add_argument("--xacro-arg", type=_word, action="append", metavar="NAME=TEXT", help=text)
    text = "read an .osim file's actuators, as inputs (an MJCF file's always are)"
    parser.add_argument("--actuators", action="store_true", help=text)
    text = "leave out what cannot be read of an .osim file, with a warning"
    parser.add_argument("--skip-unsupported", action="store_true", help=text)


def add_geometry(parser: argparse._ActionsContainer) -> None:
    text = "where to look first for the meshes of a URDF or .osim file"
    parser.add_argument("--geometry", metavar="FOLDER", help=text)


def add_method(parser: argparse._ActionsContainer) -> None:
    text = "of derivation (default: newton-euler)"
    methods = "newton-euler", "lagrange"
    parser.add_argument("--method", choices=methods, default=methods[0], help=text)


def add_backend(parser: argparse._ActionsContainer) -> None:
    text = "(default: auto, which is c where there is a compiler)"
    backends = "auto", "c", "numpy", "jax"
    parser.add_argument("--backend", choices=backends, default=backends[0], help=text)


def add_assignments(parser: argparse._ActionsContainer, flag: str, text: str) -> None:
    """Add an option that takes NAME=VALUE, and may be repeated. Read it with `assigned`."""
    parser.add_argument(flag, type=_assignment, action="append", metavar="NAME=VALUE", help=text)


def assigned(pairs: list[tuple[str, float]] | None) -> dict[str, float]:
    values: dict[str, float] = {}
    for name, value in pairs or ():
        if name in values:
            raise ArgumentError(f"{name!r} is given twice. Give it once.")
        values[name] = value
    return values


def _assignment(text: str) -> tuple[str, float]:
    name, _, number = text.rpartition("=")
    try:
        if name and math.isfinite(value := float(number)):
            return name.strip(), value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a name and a number, as in m1=2.5")


def _word(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not name.rstrip(":"):
        raise argparse.ArgumentTypeError(f"{text!r} is not a name and a value, as in prefix=left_")
    return name.rstrip(":"), value  # ROS writes name:=value.


def load_model(
    options: argparse.Namespace,
    purpose: Purpose = "simulation",
    *,
    muscles: bool = False,
    geometry: bool = False,
) -> Model:
    """Load MODEL. What cannot affect the `purpose` is not read from an .osim file, nor refused."""
    path = Path(options.model)
    kind = _format(path)
    for flag in dict.fromkeys(flag for flags in _FLAGS.values() for flag in flags):
        applies = flag in _FLAGS.get(kind, ()) and (flag != "xacro_arg" or suffix(path) == ".xacro")
        if getattr(options, flag) and not applies:
            flag = flag.replace("_", "-")
            raise FileError(f"--{flag} does not apply to {options.model!r}. Leave it out.")
    if getattr(options, "geometry", None) and not (geometry and kind in ("urdf", "osim")):
        raise FileError("--geometry is for a picture of a URDF or .osim file. Leave it out.")
    if kind in ("urdf", "mjcf"):
        return _from_robot(options, kind, geometry)
    if kind == "osim":
        return _from_osim(options, purpose, muscles, geometry)
    if kind == "py":
        return _from_script(path)
    if options.model not in eg.models.names():
        raise FileError(
            f"{options.model!r} is not a .py, .urdf, .xml, .xacro or .osim file, nor a bundled "
            "model." + did_you_mean(options.model, eg.models.names())
        )
    model: Model = eg.models.load(options.model)
    return model


def _format(path: Path) -> str:
    """Return a file's format, by its suffix or, where that leaves it open, by its root element."""
    from eomgen.formats.xml import fault, read_xml

    if suffix(path) not in (".xml", ".xacro"):
        return suffix(path)[1:]
    root, formats = read_xml(path), {"mujoco": "mjcf", "robot": "urdf", "OpenSimDocument": "osim"}
    if root.tag not in formats:
        raise fault(root, f"this is <{root.tag}>, and a model starts with <mujoco> or <robot>.")
    return formats[root.tag]


def _from_robot(options: argparse.Namespace, kind: str, geometry: bool) -> Model:
    shared: dict[str, Any] = {
        "symbolic": "inertial" if options.inertial else options.symbolic,
        "limits": options.limits,
        "geometry": geometry and (options.geometry or True),
        "xacro_args": dict(options.xacro_arg or ()),
    }
    if kind == "mjcf":
        return eg.load_mjcf(options.model, contact=options.collide, **shared)
    return eg.load_urdf(options.model, floating=options.floating, **shared)


def _from_osim(
    options: argparse.Namespace, purpose: Purpose, muscles: bool, geometry: bool
) -> Model:
    from eomgen.formats.geometry import mesh_folders
    from eomgen.formats.opensim.osim import read_model
    from eomgen.formats.opensim.source import OsimSource
    from eomgen.formats.opensim.visuals import add_visuals
    from eomgen.formats.xml import read_bytes

    source = OsimSource(
        options.model,
        read_bytes(options.model),
        muscles,
        options.symbolic,
        actuators=options.actuators,
        unsupported="skip" if options.skip_unsupported else "raise",
    )
    model = read_model(source, purpose)
    if geometry:
        add_visuals(model, mesh_folders(options.geometry or True))
    return model


def _from_script(path: Path) -> Model:
    if not path.is_file():
        raise FileError(f"There is no file {str(path)!r}. Check its name and folder.")
    sys.path.insert(0, str(path.resolve().parent))  # As `python FILE` would.
    try:
        model = runpy.run_path(str(path)).get("model")
    except (Exception, SystemExit) as error:
        lines = [
            x.lineno for x in traceback.extract_tb(error.__traceback__) if x.filename == str(path)
        ]
        kind = "" if isinstance(error, EomgenError) else f"{type(error).__name__}: "
        place = f", line {lines[-1]}" if lines else ""
        raise FileError(f"{str(path)!r}{place}: {kind}{error}") from error
    finally:
        sys.path.pop(0)
    if not isinstance(model, eg.Model):
        raise FileError(f"{str(path)!r} must define a Model named `model`: model = eg.Model(...).")
    return model
