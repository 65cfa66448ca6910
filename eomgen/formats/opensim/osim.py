"""`load_osim`: an OpenSim model's skeleton, with its locks and markers, and what acts on it."""

import math
from typing import Literal
from xml.etree.ElementTree import Element

from eomgen.errors import ArgumentError, listed, warn
from eomgen.files import PathLike, file_name
from eomgen.formats.geometry import mesh_folders
from eomgen.formats.opensim.components import Components, Purpose
from eomgen.formats.opensim.document import OsimDocument
from eomgen.formats.opensim.functions import expression, function_in
from eomgen.formats.opensim.joints import BUILT_IN, all_coordinates, read_joints
from eomgen.formats.opensim.properties import (
    element_name,
    flag,
    kind,
    number_of,
    numbers_of,
    text_of,
    title,
)
from eomgen.formats.opensim.source import OsimSource
from eomgen.formats.opensim.visuals import add_visuals
from eomgen.formats.reading import is_impossible, warn_impossible
from eomgen.formats.units import to_si
from eomgen.formats.xml import fault, located_errors, place, read_bytes
from eomgen.model.angles import angle_names
from eomgen.model.bodies import Body
from eomgen.model.drivers import Coupling, Prescribed
from eomgen.model.markers import Marker, Range
from eomgen.model.model import Model
from eomgen.model.symbols import t
from eomgen.numerics.arguments import check_flags

_PAIRS = "xx", "yy", "zz", "xy", "xz", "yz"  # In the order of <inertia>.


def load_osim(
    path: PathLike,
    muscles: bool = False,
    symbolic: bool = False,
    *,
    elastic_tendons: bool = False,
    actuators: bool = False,
    unsupported: Literal["raise", "skip"] = "raise",
    geometry: bool | PathLike = False,
) -> Model:
    """Read an OpenSim model. OpenSim itself is not needed.

    Parameters
    ----------
    path : str or path
        An .osim file of version 20303 (OpenSim 2.4) onward.
    muscles : bool, default False
        Read the Thelen, Millard, DeGroote-Fregly and Schutte muscles too.
    symbolic : bool, default False
        Make parameters of the masses, inertias, offsets, and properties of muscles and forces that
        are not zero, such as `{body}_mass`, with the file's numbers in `model.values`.
    elastic_tendons : bool, default False
        Make tendons elastic where the file does. Otherwise all are rigid. It needs `muscles`.
    actuators : bool, default False
        Read the other actuators too. Each exerts its optimal force times the input of its name.
    unsupported : {"raise", "skip"}, default "raise"
        With "skip", a force, muscle, constraint or controller that cannot be read is left out, and
        one warning names them all.
    geometry : bool or path, default False
        Add a Visual for each bone and other shape. Meshes are looked for beside the file, in a
        folder `Geometry` there or above, and in that of `OPENSIM_HOME`. A folder given here is
        searched first.

    Returns
    -------
    Model
        With the file's names, markers, default pose, passive forces, contact and constraints.
        Locked, prescribed and coupled coordinates are not in q.

    Raises
    ------
    FileError
        If the file holds anything that cannot be read and would affect the motion.

    Warns
    -----
    EomgenWarning
        Of devices and wrapping surfaces that are left out, of paths that may differ from OpenSim's,
        of impossible inertias, and of meshes that are not found.
    """
    check_flags(
        muscles=muscles, symbolic=symbolic, elastic_tendons=elastic_tendons, actuators=actuators
    )
    if elastic_tendons and not muscles:
        raise ArgumentError("elastic_tendons=True needs muscles. Pass muscles=True as well.")
    if not isinstance(unsupported, str) or unsupported not in ("raise", "skip"):
        raise ArgumentError(f'`unsupported` is "raise" or "skip", not {unsupported!r}.')
    options = muscles, symbolic, elastic_tendons, actuators, unsupported
    folders = mesh_folders(geometry)
    model = read_model(OsimSource(file_name(path), read_bytes(path), *options))
    if geometry:
        add_visuals(model, folders)
    return model


def read_model(source: OsimSource, purpose: Purpose = "simulation") -> Model:
    """Build the model that a file's content describes, without what cannot affect its purpose."""
    document = OsimDocument(source)
    _check_units_and_joints(document)
    model = document.model
    with located_errors(document.root):
        model.gravity = numbers_of(document.root, "gravity", 3, (0, -9.80665, 0))
        for element in document.of_kind("body"):
            _add_body(document, element)
        model.add(*read_joints(document))
    components = Components(document, source, purpose)
    components.add_constraints()
    coupled = {q.name for coupling in model.parts_of(Coupling) for q in coupling.values}
    uncoupled = [x for x in all_coordinates(document) if element_name(x) not in coupled]
    for element in uncoupled:
        with located_errors(element):
            _add_coordinate(document, element)
    _warn_of_motion_types(model, uncoupled)
    _add_markers(document)
    components.add_loads()
    components.report()
    model.values = document.parameters.values
    return model


def _check_units_and_joints(document: OsimDocument) -> None:
    for tag, unit in (("length_units", "m"), ("force_units", "N")):
        if (text := text_of(document.root, tag)) and to_si(text) != (unit, 1.0):
            cause = f"<{tag}> is {text!r}. Write the model in metres and newtons."
            raise fault(document.root, cause)
    for joint in document.of_kind("joint"):
        if kind(joint) not in ("customjoint", *BUILT_IN):
            raise fault(joint, f"{title(joint)} is not supported. Replace it by a CustomJoint.")


def _warn_of_motion_types(model: Model, coordinates: list[Element]) -> None:
    """OpenSim 3 took a file's word for which coordinates are angles, and OpenSim 4 does not."""
    said = [x for x in coordinates if text_of(x, "motion_type").casefold() == "rotational"]
    angles = angle_names(model) if said else ()
    if changed := [element_name(x) for x in said if element_name(x) not in angles]:
        warn(
            f"The file calls {listed(changed)} rotational, but no joint turns radian for radian "
            "with it. As in OpenSim 4, it is read from motion files as it stands, and not as "
            "degrees. Convert its column in any file that OpenSim 3 wrote."
        )


def _add_body(document: OsimDocument, element: Element) -> None:
    name = element_name(element)
    if name == "ground" and (document.is_version_3 or not text_of(element, "inertia")):
        return
    if not name or name in document.bodies:
        raise fault(element, f"the body's name {name!r} is empty or used twice. Rename it.")
    mass = number_of(element, "mass")
    if text_of(element, "inertia") or not text_of(element, "inertia_xx"):
        moments = numbers_of(element, "inertia", 6)
    else:
        given = (number_of(element, f"inertia_{p}", None if p[0] == p[1] else 0) for p in _PAIRS)
        moments = document.rounded_as_opensim(tuple(given))
    if min(mass, *moments[:3]) < 0:
        raise fault(element, f"{title(element)} has a negative mass or inertia. Correct it.")
    if mass == 0 and any(moments):
        warn(f"{place(element)}: {title(element)} has no mass, so, as in OpenSim, no inertia.")
        moments = (0,) * 6
    if is_impossible(upper := dict(zip(_PAIRS, moments, strict=True))):
        warn_impossible(place(element), title(element))
    p, com = document.parameters, numbers_of(element, "mass_center", 3, (0, 0, 0))
    inertia = [list(row) for row in p.inertia(name, upper)]
    document.bodies[name] = Body(name, p.mass(name, mass), p.com(name, com), inertia)


def _add_coordinate(document: OsimDocument, element: Element) -> None:
    name, model = element_name(element), document.model
    q, value = document.coordinates[name], number_of(element, "default_value", 0)
    if flag(element, "locked", False):
        model.add(Prescribed(document.unused(f"{name}_lock"), q, value))
        if flag(element, "prescribed", False):
            document.notes["The lock is used, and not the prescribed motion, in"].append(name)
    elif flag(element, "prescribed", False):
        if (function := function_in(element, "prescribed_function")) is None:
            raise fault(element, f"{title(element)} is prescribed, but has no function. Add one.")
        motion = expression(function, [t], f"{name}_motion")
        model.add(Prescribed(document.unused(f"{name}_motion"), q, motion))
    else:
        model.initial[name] = value
        if speed := number_of(element, "default_speed_value", 0):
            model.initial[f"{name}_dot"] = speed
        is_bounded = text_of(element, "range") and any(map(math.isfinite, document.ranges[q]))
        if is_bounded and flag(element, "clamped", False):
            model.add(Range(document.unused(f"{name}_range"), q, *document.ranges[q]))


def _add_markers(document: OsimDocument) -> None:
    for element in document.of_kind("marker"):
        label = element_name(element)
        with located_errors(element):
            where = document.point_frame(element).at(*numbers_of(element, "location", 3, (0, 0, 0)))
            document.model.add(Marker(document.unused(label, "_marker"), where, label=label))
