"""Which of a file's forces, constraints and controllers are read, left out or refused."""

from collections.abc import Callable, Iterable
from typing import Literal
from xml.etree.ElementTree import Element

from eomgen.errors import FileError, listed, warn
from eomgen.formats.opensim import actuators, constraints, contact, forces
from eomgen.formats.opensim.document import OsimDocument
from eomgen.formats.opensim.muscles import MuscleReader
from eomgen.formats.opensim.paths import PathReader
from eomgen.formats.opensim.properties import element_name, is_enabled, kind, title
from eomgen.formats.opensim.source import OsimSource
from eomgen.formats.xml import fault, located_errors
from eomgen.model.entries import Addable

# What a model is for. Forces cannot affect its kinematics, nor controllers a measured trial.
Purpose = Literal["kinematics", "trial", "simulation"]
Reader = Callable[[OsimDocument, Element, str], Iterable[Addable]]

_READERS: dict[str, Reader] = {
    "coordinatecouplerconstraint": constraints.coupler,
    "pointconstraint": constraints.point,
    "pointonlineconstraint": constraints.point_on_line,
    "constantdistanceconstraint": constraints.constant_distance,
    "weldconstraint": constraints.weld,
    "coordinatelimitforce": forces.coordinate_limit,
    "springgeneralizedforce": forces.coordinate_spring,
    "expressionbasedcoordinateforce": forces.coordinate_formula,
    "pointtopointspring": forces.point_spring,
    "expressionbasedpointtopointforce": forces.point_formula,
    "bushingforce": forces.bushing,
    "expressionbasedbushingforce": forces.bushing,
    "functionbasedbushingforce": forces.bushing,
    "huntcrossleyforce": contact.hunt_crossley,
    "smoothspherehalfspaceforce": contact.smooth_sphere,
    "coordinateactuator": actuators.on_coordinate,
    "activationcoordinateactuator": actuators.with_activation,
    "torqueactuator": actuators.torque,
    "pointactuator": actuators.at_point,
    "pointtopointactuator": actuators.between_points,
}
_ON_PATHS = {
    "pathspring": forces.tether,
    "ligament": forces.tether,
    "blankevoort1991ligament": forces.tether,
    "pathactuator": actuators.on_path,
}
# These are the skeleton's, or exert nothing.
_NO_LOADS = (
    *("ground", "body", "physicaloffsetframe", "joint", "marker", "station", "probe", "reporter"),
    *("imu", "metabolics", "mesh", "geometry", "sphere", "halfspace", "ellipsoid", "torus"),
    "cylinder",
)
_CURE = (
    'Pass unsupported="skip" (--skip-unsupported) to load the rest, or switch it off in the file: '
    "appliesForce, isEnforced or enabled false, or before version 40000 isDisabled true."
)


class Components:
    """Adds the parts that act on a skeleton, and then reports all that it could not."""

    def __init__(self, document: OsimDocument, source: OsimSource, purpose: Purpose) -> None:
        self._document, self._source, self._purpose = document, source, purpose
        self._paths = PathReader(document)
        self._muscles = MuscleReader(document, self._paths, source.elastic_tendons)
        self._faults: list[str] = []
        self._of_role: dict[str, list[Element]] = {}
        for element in document.paths:
            if not kind(element).endswith(_NO_LOADS) and is_enabled(element):
                self._of_role.setdefault(_role(element), []).append(element)

    def add_constraints(self) -> None:
        self._add("constraint")

    def add_loads(self) -> None:
        source, devices = self._source, self._of_role.get("actuator", [])
        if self._purpose == "kinematics":
            return
        if source.muscles:
            self._add("muscle")
        self._add("force")
        if source.actuators:
            self._add("actuator")
        else:  # Without the muscles, actuators on coordinates only stand for the joints' moments.
            named = [x for x in devices if source.muscles or "coordinate" not in kind(x)]
            if named:
                what = "Unless actuators=True (--actuators), these actuators are left out"
                self._document.notes[what] += map(element_name, named)
        if self._purpose == "simulation":
            self._add("controller")

    def report(self) -> None:
        if self._faults and self._source.unsupported == "raise":
            raise FileError("\n".join([*self._faults, _CURE]))
        lines = [f"{what}: {listed(of, len(of))}." for what, of in self._document.notes.items()]
        if self._faults:
            lines += ["These are left out, so the motion may differ from OpenSim's:", *self._faults]
        if lines:
            warn("\n".join(lines))

    def _add(self, role: str) -> None:
        for element in self._of_role.get(role, ()):
            try:
                with located_errors(element):
                    self._document.model.add(*self._parts(element, role))
            except FileError as error:
                named = "" if title(element) in str(error) else f" It is in {title(element)}."
                self._faults.append(f"{error}{named}")

    def _parts(self, element: Element, role: str) -> Iterable[Addable]:
        document = self._document
        if role == "muscle":
            return [self._muscles(element)]
        usual = "coupler" if "coupler" in kind(element) else kind(element)
        name = document.unused(element_name(element) or usual)
        if role == "actuator":
            name = document.input_name(name, "_actuator")
        if kind(element) in _ON_PATHS:
            return [_ON_PATHS[kind(element)](document, element, name, self._paths(element))]
        if kind(element) in _READERS:
            return _READERS[kind(element)](document, element, name)
        raise fault(element, f"{title(element)} is not supported, and would affect the motion.")


def _role(element: Element) -> str:
    roles = "controller", "constraint", "muscle", "actuator"
    return next((role for role in roles if role in kind(element)), "force")
