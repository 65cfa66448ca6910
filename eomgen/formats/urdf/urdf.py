"""Robots from URDF files."""

import math
from collections.abc import Container, Iterable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from xml.etree.ElementTree import Element

import sympy as sp

from eomgen.errors import LimitError, did_you_mean, listed
from eomgen.files import PathLike, file_name
from eomgen.formats.geometry import mesh_folders
from eomgen.formats.parameters import PAIRS, Parameters, Symbolic
from eomgen.formats.reading import (
    is_impossible,
    parse_numbers,
    principal_moments,
    unused_name,
    warn_impossible,
)
from eomgen.formats.urdf.attributes import (
    LARGEST_NUMBER,
    attribute_number,
    attribute_numbers,
    required_child,
    required_text,
)
from eomgen.formats.urdf.unread import has_quaternions, is_template, refuse_xacro, unread
from eomgen.formats.urdf.visuals import add_visuals
from eomgen.formats.xacro import expanded, is_xacro
from eomgen.formats.xml import fault, located_errors, parse_xml, place, read_xml
from eomgen.model.bodies import Body, Frame, ground
from eomgen.model.coercion import EYE, snapped
from eomgen.model.contact import Friction, Limit
from eomgen.model.drivers import Coupling
from eomgen.model.joint_types import Ball, Free, Planar, Prismatic, Revolute, Weld
from eomgen.model.joints import AxialJoint, Joint, OneAxisJoint
from eomgen.model.loads import Damper
from eomgen.model.model import MAX_BODIES, Model
from eomgen.model.parts import Part
from eomgen.numerics.arguments import check_flags
from eomgen.spatial.rotations import about_axis, from_quaternion
from eomgen.spatial.vectors import IDENTITY, Matrix

GRAVITY = (0, 0, -9.81)
RIGHT_ANGLE_TOLERANCE = 1e-11  # Takes in 1.57079632679, and costs far less than 1e-9 in results.
INERTIA_TOLERANCE = 1e-6  # Of the largest moment: what rounding may leave of a zero.
JOINTS: dict[str, type[Joint]] = {
    "revolute": Revolute,
    "continuous": Revolute,
    "prismatic": Prismatic,
    "fixed": Weld,
    "planar": Planar,
    "floating": Free,
    "spherical": Ball,  # Not in urdfdom, but MuJoCo and PyBullet read it.
}


def load_urdf(
    path: PathLike,
    floating: bool = False,
    symbolic: Symbolic = False,
    damping: bool = True,
    mimic: bool = True,
    limits: bool = False,
    geometry: bool | PathLike = False,
    xacro_args: Mapping[str, object] | None = None,
) -> Model:
    """Read a robot from a URDF file. Meshes are not needed.

    Parameters
    ----------
    path : str or path
        One that ends in .xacro is expanded first, which needs the extra `xacro`.
    floating : bool, default False
        Carry the root link on a first, Free joint named `base`. Otherwise it is welded to the
        ground.
    symbolic : bool or "inertial", default False
        Make parameters of the masses, inertias and offsets that are not zero, such as
        `{link}_mass`, with the file's numbers in `model.values`. With "inertial", they are all ten
        inertial parameters of every link, zeros included, and no offsets.
    damping : bool, default True
        Add a Damper `{joint}_damping` where the file gives damping.
    mimic : bool, default True
        Add a Coupling `{joint}_mimic` for each mimic joint, which then leaves q.
    limits : bool, default False
        Add a rigid Limit `{joint}_limit` and Friction `{joint}_friction` where the file gives them.
        `simulate` then needs a step `dt`.
    geometry : bool or path, default False
        Add a Visual `{link}_visual` for each of the file's visual shapes. A `package://` is looked
        for in the folders above the file, and in those of ROS's environment. A folder given here
        is searched first.
    xacro_args : mapping, optional
        Values for a template's `<xacro:arg>`, by name.

    Returns
    -------
    Model
        With the file's names and order of joints, gravity of 9.81 m/s² along -z, and no actuators.

    Raises
    ------
    FileError
        If the file is not a valid URDF tree. The message gives the line.

    Warns
    -----
    EomgenWarning
        Of whatever may affect the dynamics and is left out, of impossible inertias, and of meshes
        that are not found.
    """
    check_flags(floating=floating, damping=damping, mimic=mimic, limits=limits)
    parameters, folders, robot = Parameters(symbolic), mesh_folders(geometry), read_xml(path)
    file = file_name(path)
    if is_xacro(path, xacro_args) and (geometry or xacro_args or is_template(robot)):
        robot = parse_xml(expanded(path, xacro_args), f"{file} (expanded)")
    if robot.tag != "robot":
        raise fault(robot, f"this is <{robot.tag}>, and URDF starts with <robot>. Convert it.")
    refuse_xacro(robot)
    links, joints = _by_name(robot, "link"), _by_name(robot, "joint")
    if len(links) > MAX_BODIES:
        raise LimitError(f"{place(robot)}: a model holds at most {MAX_BODIES} links. Merge some.")
    root = _root(robot, links, joints)

    model = Model(robot.get("name", "").strip() or Path(path).stem, GRAVITY)
    reader, bodies = _UrdfReader(parameters, has_quaternions(robot)), {}
    for name, element in links.items():
        with located_errors(element):
            bodies[name] = reader.body(element, links)
    if floating:
        _check_can_float(bodies[root], root, joints)
        model.add(Free("base", ground, bodies[root]))
    else:
        model.add(Weld(unused_name(f"{root}_weld", {*joints, *links}), ground, bodies[root]))
    for element in joints.values():
        with located_errors(element):
            model.add(reader.joint(element, bodies))
    model.values = parameters.values
    if mimic:
        _check_mimics(model, joints)
    for name, element in joints.items():
        with located_errors(element):
            if mimic:
                model.add(*_couplings(element, model))
            if damping:
                model.add(*_dampers(element, model[name]))
            if limits:
                model.add(*_limits(element, model[name]))
    if geometry:
        add_visuals(model, robot, bodies, reader.frame, Path(path), folders)

    if reader.impossible:
        warn_impossible(repr(file), listed(reader.impossible))
    unread(robot, damping, limits).report(file)
    return model


class _UrdfReader:
    """Turns elements into bodies and joints."""

    def __init__(self, parameters: Parameters, quaternions: bool) -> None:
        self._quaternions = quaternions
        self._parameters = parameters
        self.impossible: list[str] = []

    def body(self, link: Element, links: Container[str]) -> Body:
        name, inertial = link.attrib["name"], link.find("inertial")
        if name == ground.name:
            name = unused_name("ground_link", links)
        if inertial is None or not len(inertial):
            return self._body(name, 0, self._parameters.inertia(name, {}), None)
        mass = attribute_number(required_child(inertial, "mass"), "value")
        tensor, origin = inertial.find("inertia"), inertial.find("origin")
        given = {
            pair: attribute_number(tensor, f"i{pair}", None if pair[0] == pair[1] else 0)
            for pair in PAIRS
            if tensor is not None
        }
        mass, given = _without_rounding(mass, given)
        if min(mass, *(given.get(pair, 0) for pair in ("xx", "yy", "zz"))) < 0:
            raise fault(inertial, f"{name!r} has a negative mass or moment of inertia. Correct it.")
        if is_impossible(given):
            self.impossible.append(name)
        I = self._parameters.inertia(name, given)
        R = self._rotation(origin)
        rows = [list(row) for row in (I if R is IDENTITY else (R * I * R.T).symmetric())]
        rounding = INERTIA_TOLERANCE * principal_moments(given)[2]
        for i, row in enumerate(rows):  # A rod that is turned onto an axis may come out at -1e-17.
            if isinstance(row[i], float) and -rounding < row[i] < 0:
                row[i] = 0
        return self._body(name, mass, rows, origin)

    def _body(
        self, name: str, mass: float, rows: Iterable[Iterable[sp.Expr]], origin: Element | None
    ) -> Body:
        p, position = self._parameters, attribute_numbers(origin, "xyz", (0, 0, 0))
        return Body(name, p.mass(name, mass), p.com(name, position), [list(row) for row in rows])

    def joint(self, element: Element, bodies: dict[str, Body]) -> Joint:
        name, given = element.attrib["name"], required_text(element, "type")
        if given not in JOINTS:
            raise fault(element, f"there is no joint type {given!r}.{did_you_mean(given, JOINTS)}")
        kind, origin = JOINTS[given], element.find("origin")
        parent = self.frame(bodies[_link_name(element, "parent")], origin, f"{name}_origin")
        child = bodies[_link_name(element, "child")]
        if not issubclass(kind, AxialJoint):
            return kind(name, parent, child)
        return kind(name, parent, child, attribute_numbers(element.find("axis"), "xyz", (1, 0, 0)))

    def frame(self, body: Body, origin: Element | None, stem: str = "") -> Frame:
        """Return the frame that an <origin> gives. With no `stem` it holds no parameter."""
        R, position = self._rotation(origin), attribute_numbers(origin, "xyz", (0, 0, 0))
        xyz = self._parameters.vector(stem, position) if stem else position
        axes = EYE if R is IDENTITY else snapped(sp.ImmutableMatrix(3, 3, R.entries))
        return Frame(body, sp.ImmutableMatrix(xyz), axes)

    def _rotation(self, origin: Element | None) -> Matrix:
        if origin is None or not self._quaternions or "quat_xyzw" not in origin.attrib:
            return _roll_pitch_yaw(origin)
        if "rpy" in origin.attrib:
            raise fault(origin, "this <origin> has both rpy and quat_xyzw. Remove one.")
        x, y, z, w = attribute_numbers(origin, "quat_xyzw", (0, 0, 0, 1))
        if not (size := math.hypot(x, y, z, w)):  # As urdfdom takes it.
            return IDENTITY
        entries = from_quaternion(w / size, x / size, y / size, z / size).entries
        return Matrix.of(round(e) if abs(e - round(e)) <= 1e-15 else e for e in entries)


def _couplings(element: Element, model: Model) -> Iterator[Part]:
    joint, mimic = model[element.attrib["name"]], element.find("mimic")
    if mimic is not None and joint.coordinates:
        leader = model[mimic.attrib["joint"]].q
        ratio = attribute_number(mimic, "multiplier", 1)
        offset = attribute_number(mimic, "offset", 0)
        yield Coupling(f"{joint.name}_mimic", joint, ratio * leader + offset)


def _dampers(element: Element, joint: Joint) -> Iterator[Part]:
    if isinstance(joint, AxialJoint) and (
        b := attribute_number(element.find("dynamics"), "damping", 0)
    ):
        for q in joint.coordinates:
            yield Damper(f"{q.name}_damping", joint if isinstance(joint, OneAxisJoint) else q, b)


def _limits(element: Element, joint: Joint) -> Iterator[Part]:
    if not isinstance(joint, OneAxisJoint):
        return
    if (limit := element.find("limit")) is not None and element.get("type") != "continuous":
        lower, upper = (
            None if _is_beyond(limit.get(key, ""), sign) else attribute_number(limit, key, 0)
            for key, sign in (("lower", -1), ("upper", 1))
        )
        if {"lower", "upper"} & limit.attrib.keys() and (lower, upper) != (None, None):
            yield Limit(f"{joint.name}_limit", joint, lower, upper)
    if strength := attribute_number(element.find("dynamics"), "friction", 0):
        yield Friction(f"{joint.name}_friction", joint, strength)


def _is_beyond(text: str, sign: int) -> bool:
    """Tell a bound that is none: infinity, or the largest double."""
    return any(sign * x >= LARGEST_NUMBER for x in parse_numbers(text))


def _by_name(robot: Element, tag: str) -> dict[str, Element]:
    found: dict[str, Element] = {}
    for element in robot.findall(tag):
        name = required_text(element, "name")
        if found.setdefault(name, element) is not element:
            raise fault(element, f"a second {tag} is named {name!r}. Rename one.")
    return found


def _root(robot: Element, links: dict[str, Element], joints: dict[str, Element]) -> str:
    """Return the one link that has no parent, having checked that the rest hang from it."""
    if not links:
        raise fault(robot, "the robot has no <link>. Add one.")
    parent_joints: dict[str, Element] = {}
    for name, joint in joints.items():
        for role in ("parent", "child"):
            if (link := _link_name(joint, role)) not in links:
                cause = f"the {role} of {name!r} is {link!r}, which is not a link."
                raise fault(required_child(joint, role), cause + did_you_mean(link, links))
        if (other := parent_joints.setdefault(link, joint)) is not joint:
            raise fault(
                joint,
                f"{link!r} is the child of both {other.get('name')!r} and {name!r}, and URDF "
                "holds only trees. Remove one, and add it to the model with closes_loop=True.",
            )
    if cycle := _cycle(
        {child: _link_name(joint, "parent") for child, joint in parent_joints.items()}
    ):
        raise fault(
            parent_joints[cycle[0]],
            f"the links {listed(cycle)} form a cycle, and URDF holds only trees. Remove a joint.",
        )
    roots = [name for name in links if name not in parent_joints]
    if roots[1:]:
        raise fault(
            links[roots[1]],
            f"the links {listed(roots)} have no parent, and only one may be the root. "
            "Join the others to it.",
        )
    return roots[0]


def _check_can_float(body: Body, root: str, joints: dict[str, Element]) -> None:
    if "base" in joints:
        raise fault(joints["base"], "floating=True adds a joint named 'base'. Rename this one.")
    for name, joint in joints.items():
        if (
            joint.get("type") == "floating"
            and _link_name(joint, "parent") == root
            and body.mass == 0
        ):
            raise fault(joint, f"the robot already floats, on {name!r}. Use floating=False.")


def _check_mimics(model: Model, joints: dict[str, Element]) -> None:
    leaders = {}
    for name, element in joints.items():
        if (mimic := element.find("mimic")) is None or not model[name].coordinates:
            continue
        leaders[name] = leader = required_text(mimic, "joint")
        if leader not in joints:
            cause = f"{name!r} mimics {leader!r}, which is not a joint."
            raise fault(mimic, cause + did_you_mean(leader, joints))
        if not all(isinstance(model[j], OneAxisJoint) for j in (name, leader)):
            raise fault(
                mimic,
                f"{name!r} mimics {leader!r}, so both must be revolute, continuous or prismatic. "
                "Change them, or pass mimic=False.",
            )
    if cycle := _cycle(leaders):
        raise fault(
            joints[cycle[0]],
            f"the joints {listed(cycle)} mimic in a cycle. Leave one of them free.",
        )


def _cycle(follows: dict[str, str]) -> list[str]:
    try:
        TopologicalSorter({name: [other] for name, other in follows.items()}).prepare()
    except CycleError as error:
        return list(error.args[1][1:])
    return []


def _without_rounding(mass: float, inertia: dict[str, float]) -> tuple[float, dict[str, float]]:
    """Make zero what a CAD program's rounding has left just below it."""
    mass = 0 if -1e-12 < mass < 0 else mass
    largest = max(map(abs, inertia.values()), default=0)
    if largest < 1e-12 * max(mass, 1e-3) and principal_moments(inertia)[0] < 0:  # A point mass.
        return mass, {}
    return mass, {
        pair: 0 if pair[0] == pair[1] and -INERTIA_TOLERANCE * largest < x < 0 else x
        for pair, x in inertia.items()
    }


def _roll_pitch_yaw(origin: Element | None) -> Matrix:
    """Return roll, pitch and yaw about the fixed axes, with right angles made exact."""
    R = IDENTITY
    for axis, angle in zip(IDENTITY, attribute_numbers(origin, "rpy", (0, 0, 0)), strict=True):
        cosine, sine = math.cos(angle), math.sin(angle)
        if min(abs(cosine), abs(sine)) <= RIGHT_ANGLE_TOLERANCE:
            cosine, sine = round(cosine), round(sine)
        if (cosine, sine) != (1, 0):
            R = about_axis(axis, cosine, sine) * R
    return R


def _link_name(joint: Element, role: str) -> str:
    return required_text(required_child(joint, role), "link")
