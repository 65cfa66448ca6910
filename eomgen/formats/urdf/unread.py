"""What a URDF file holds that `load_urdf` does not read, and that might matter."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from eomgen.errors import FileError
from eomgen.formats.reading import Omissions, parse_numbers
from eomgen.formats.xml import place

# For each element that is read: its children, and its attributes (None: any is harmless).
_READ: dict[str, tuple[set[str], set[str] | None]] = {
    "link": ({"inertial"}, None),
    "inertial": ({"origin", "mass", "inertia"}, set()),
    "mass": (set(), {"value"}),
    "inertia": (set(), {"ixx", "ixy", "ixz", "iyy", "iyz", "izz"}),
    "joint": ({"origin", "parent", "child", "axis", "dynamics", "limit", "mimic"}, None),
    "origin": (set(), {"xyz", "rpy", "quat_xyzw"}),
    "axis": (set(), {"xyz"}),
    "dynamics": (set(), {"damping", "friction"}),
    "mimic": (set(), {"joint", "multiplier", "offset"}),
    "limit": (set(), None),
    "parent": (set(), None),
    "child": (set(), None),
}
# Appearance, contact, sensors and control: none acts on a robot with no actuators or contacts.
_HARMLESS = {
    *("visual", "material", "collision", "contact", "collision_checking", "sensor"),
    *("self_collision_checking", "calibration", "safety_controller", "ros2_control"),
    *("xacro:property", "xacro:arg"),  # A use of one is refused.
}
# Simulators' own blocks are mostly harmless too, but for these.
_BLOCKS = {"gazebo", "mujoco", "transmission"}
_PHYSICAL = {
    "gazebo": {
        *("joint", "springStiffness", "spring_stiffness", "dampingFactor", "velocity_decay"),
        *("turnGravityOff", "gravity", "static", "kinematic", "inertial"),
    },
    "mujoco": {"equality", "tendon", "default"},
    "transmission": {"motorInertia", "drake:rotor_inertia"},
}
_FLUID_PLUGIN = re.compile(r"buoyancy|hydrodynamics|lift.?drag", re.IGNORECASE)
# MuJoCo's settings that change the dynamics, each with the value at which it does not.
_SETTINGS: dict[str, dict[str, tuple[float, ...]]] = {
    "option": {"gravity": (0, 0, -9.81), "density": (0,), "viscosity": (0,)},
    "compiler": {"settotalmass": (-1,), "boundmass": (0,), "boundinertia": (0,)},
}


def has_quaternions(robot: Element) -> bool:
    """Tell whether the file's version is one in which urdfdom reads quat_xyzw: 1.1 or later."""
    return re.fullmatch(r"1\.[1-9]\d*|[2-9]\.\d+", robot.get("version", "").strip()) is not None


def is_template(robot: Element) -> bool:
    return any(_unexpanded(robot))


def refuse_xacro(robot: Element) -> None:
    for what in _unexpanded(robot):
        raise FileError(f"{what} is unexpanded xacro. To expand it, end the file's name in .xacro.")


def _unexpanded(robot: Element) -> Iterator[str]:
    """Say where the file is a template. What is left of one in an unread part is harmless."""
    pending = list(reversed(robot))
    while pending:
        element = pending.pop()
        if element.tag in _HARMLESS | _BLOCKS:
            continue
        marks = ("${", "$(") if element.tag in _READ else ()
        found = [repr(text) for text in element.attrib.values() if any(m in text for m in marks)]
        if element.tag.startswith("xacro:") or found:
            yield f"{place(element)}: {found[0] if found else f'<{element.tag}>'}"
        pending += reversed(element)


def unread(robot: Element, damping: bool, limits: bool) -> Omissions:
    """Return each kind of thing that is left out, with the links and joints that have it."""
    omissions = Omissions()
    for element in robot:
        if element.tag in ("link", "joint"):
            found = [*_unknown(element), *_unapplied(element, damping, limits)]
            origins = (*element.findall("origin"), *element.findall("inertial/origin"))
            if not has_quaternions(robot) and any("quat_xyzw" in x.attrib for x in origins):
                found.append('quat_xyzw (<robot version="1.1"> applies it)')
        elif element.tag in _BLOCKS:
            found = [f"{what} in <{element.tag}>" for what in _physical(element)]
        else:
            found = [] if element.tag in _HARMLESS else [f"<{element.tag}>"]
        owner = element.get("name") or element.get("reference")
        for what in found:
            omissions.add(*((f"{what} of", owner) if owner else (what,)))
    return omissions


def _unknown(element: Element) -> Iterator[str]:
    children, attributes = _READ[element.tag]
    if attributes is not None:
        keys = [k for k in element.attrib if k not in attributes and _is_set(element.get(k))]
        if keys:
            yield f"{', '.join(keys)} in <{element.tag}>"
    for child in element:
        if child.tag not in children:
            if child.tag not in _HARMLESS:
                yield f"<{child.tag}> in <{element.tag}>"
        elif element.find(child.tag) is not child:
            yield f"a second <{child.tag}>"
        else:
            yield from _unknown(child)


def _unapplied(joint: Element, damping: bool, limits: bool) -> Iterator[str]:
    dynamics, kind = joint.find("dynamics"), joint.get("type")
    has_many_axes, limit = kind in ("planar", "floating", "spherical"), joint.find("limit")
    bounds = () if limit is None else map(limit.get, ("lower", "upper"))
    if limits and has_many_axes and any(map(_is_set, bounds)):
        yield "the limit"
    if dynamics is None or kind == "fixed":
        return
    if damping and kind in ("floating", "spherical") and _is_set(dynamics.get("damping")):
        yield "the damping"
    if _is_set(dynamics.get("friction")):
        if has_many_axes:
            yield "the friction"
        elif not limits:
            yield "the friction (limits=True applies it)"


def _physical(block: Element) -> Iterator[str]:
    for element in block.iter():
        if element.tag in _PHYSICAL[block.tag]:
            text = element.get("value", element.text or "").strip()
            on_by_default = element.tag == "gravity"
            if len(element) or _is_set(text) != on_by_default:
                yield f"<{element.tag}>"
        elif element.tag == "plugin" and _FLUID_PLUGIN.search(file := element.get("filename", "")):
            yield f"the plugin {file!r}"
        for key, neutral in _SETTINGS.get(element.tag, {}).items():
            if key in element.attrib and parse_numbers(element.attrib[key]) != neutral:
                yield f"the {key} of <{element.tag}>"


def _is_set(text: str | None) -> bool:
    try:
        return float(text or 0) != 0
    except ValueError:
        return (text or "").lower() != "false"
