"""OpenSim's joints. Each is body-fixed rotations, and translations along the parent's axes."""

from typing import NamedTuple
from xml.etree.ElementTree import Element

import sympy as sp

from eomgen.errors import listed
from eomgen.formats.opensim.document import OsimDocument
from eomgen.formats.opensim.functions import expression, function_in
from eomgen.formats.opensim.properties import (
    element_name,
    flag,
    items,
    kind,
    numbers_of,
    text_of,
    title,
)
from eomgen.formats.xml import fault, located_errors
from eomgen.model import coercion
from eomgen.model.bodies import Body, Frame, ground
from eomgen.model.joint_types import Custom, Gimbal, Prismatic, Revolute, Universal, Weld
from eomgen.model.joints import Joint
from eomgen.model.symbols import time_function

# The axes that each built-in joint turns about, and those that it then slides along.
BUILT_IN = {
    "weldjoint": ("", ""),
    "pinjoint": ("z", ""),
    "sliderjoint": ("", "x"),
    "universaljoint": ("xy", ""),
    "balljoint": ("xyz", ""),
    "gimbaljoint": ("xyz", ""),
    "planarjoint": ("z", "xy"),
    "freejoint": ("xyz", "xyz"),
    "ellipsoidjoint": ("xyz", ""),
}


class _TransformAxis(NamedTuple):
    axis: sp.ImmutableMatrix
    amount: sp.Expr


_Transform = tuple[list[_TransformAxis], list[_TransformAxis]]  # Rotations, and translations.


def coordinates_of(joint: Element) -> list[Element]:
    return items(joint, "coordinates") or items(joint, "CoordinateSet", "objects")


def all_coordinates(document: OsimDocument) -> list[Element]:
    return [x for joint in document.of_kind("joint") for x in coordinates_of(joint)]


def read_joints(document: OsimDocument) -> list[Joint]:
    """Return the joints in the file's order, and note their coordinates in the document."""
    ends = {element: _ends(document, element) for element in document.of_kind("joint")}
    reversed_joints = _reversed_joints(document, ends)
    joints = []
    for element, (parent, child) in ends.items():
        with located_errors(element):
            q = [_coordinate(document, coordinate) for coordinate in coordinates_of(element)]
            moves = _joint_transform(element, q)
            joints.append(
                _inverted(element_name(element), child, parent, q, moves)
                if element in reversed_joints
                else _simplest(element_name(element), parent, child, q, moves)
            )
    return joints


def _coordinate(document: OsimDocument, element: Element) -> sp.Expr:
    name = element_name(element)
    if not name or name in document.coordinates:
        raise fault(element, f"the coordinate's name {name!r} is empty or used twice. Rename it.")
    q = document.coordinates[name] = time_function(name)
    document.ranges[q] = numbers_of(element, "range", 2, (-10, 10), infinite=True)
    return q


def _ends(document: OsimDocument, joint: Element) -> tuple[Frame, Frame]:
    """Return the frame that the joint's motion is written in, and the one that it moves."""
    parent, child = document.joint_frames(joint)
    stems = [f"{element_name(joint)}_{frame.body.name}_offset" for frame in (parent, child)]
    own = "" if document.is_version_3 else "_in_child"
    parent = document.offset(parent, joint, "location_in_parent", "orientation_in_parent", stems[0])
    child = document.offset(child, joint, f"location{own}", f"orientation{own}", stems[1])
    return (child, parent) if flag(joint, "reverse", False) else (parent, child)


def _reversed_joints(
    document: OsimDocument, ends: dict[Element, tuple[Frame, Frame]]
) -> set[Element]:
    """Walk out from the ground, and return the joints whose child is reached first."""
    touching: dict[Body, list[Element]] = {body: [] for body in (ground, *document.bodies.values())}
    for joint, frames in ends.items():
        for frame in frames:
            touching[frame.body].append(joint)
    reached: dict[Body, Element | None] = {ground: None}
    reversed_joints, stack = set(), [ground]
    while stack:
        body = stack.pop()
        for joint in (joint for joint in touching[body] if joint is not reached[body]):
            parent, child = (frame.body for frame in ends[joint])
            if (other := parent if child is body else child) in reached:
                raise fault(
                    joint,
                    f"{title(joint)} closes a loop, which is not read. Remove it, and add it to "
                    "the loaded model with closes_loop=True.",
                )
            if other is parent:
                reversed_joints.add(joint)
            reached[other] = joint
            stack.append(other)
    if disconnected := [body.name for body in touching if body not in reached]:
        cause = (
            f"no joints lead from the ground to {listed(disconnected)}. Add a FreeJoint or another."
        )
        raise fault(document.root, cause)
    return reversed_joints


def _joint_transform(joint: Element, q: list[sp.Expr]) -> _Transform:
    """Return the rotations and the translations, leaving out those that are always zero."""
    if kind(joint) == "customjoint":
        return _custom_transform(joint, q)
    rotations, translations = BUILT_IN[kind(joint)]
    if len(q) != len(rotations + translations):
        needed = len(rotations + translations)
        cause = f"{title(joint)} needs {needed} coordinates, and lists {len(q)}."
        raise fault(joint, f"{cause} Name each.")
    moves = list(map(_TransformAxis, coercion.axes(rotations + translations, "Axes"), q))
    if kind(joint) == "ellipsoidjoint":  # The child's origin is on the surface, along its own z.
        z, radii = _pose(moves, [])[1][:, 2], numbers_of(joint, "radii_x_y_z", 3)
        moves += [_TransformAxis(moves[i].axis, radii[i] * z[i]) for i in range(3)]
    return moves[: len(rotations)], moves[len(rotations) :]


def _custom_transform(joint: Element, q: list[sp.Expr]) -> _Transform:
    own = {x.name: x for x in q}
    slots = [f"{move}{i}" for move in ("rotation", "translation") for i in (1, 2, 3)]
    moves: dict[str, _TransformAxis] = {}
    for i, element in enumerate(items(joint, "SpatialTransform")):
        slot, names = element_name(element).casefold(), text_of(element, "coordinates").split()
        if slot not in slots or slot in moves:
            cause = f"axis {i + 1} of {title(joint)} is named {slot!r}."
            raise fault(element, f"{cause} Use each of {listed(slots)} once.")
        if foreign := [name for name in names if name not in own]:
            cause = f"{title(joint)} moves with {listed(foreign)}, which it does not list."
            raise fault(element, f"{cause} Add it to the joint's coordinates.")
        function, amount = function_in(element), sp.S.Zero
        if function is not None:
            arguments = [own[name] for name in names]
            amount = expression(function, arguments, f"{element_name(joint)}_{slot}")
        what = f"The axis {slot} of {title(joint)}"
        moves[slot] = _TransformAxis(coercion.axis(numbers_of(element, "axis", 3), what), amount)
    rotations, translations = (
        [moves[slot] for slot in half if slot in moves and not moves[slot].amount.is_zero]
        for half in (slots[:3], slots[3:])
    )
    return rotations, translations


def _simplest(name: str, parent: Frame, child: Frame, q: list[sp.Expr], moves: _Transform) -> Joint:
    """Return the built-in joint that moves in this way, if there is one."""
    rotations, translations = moves
    axes = [move.axis for move in rotations + translations]
    if [move.amount for move in rotations + translations] == q:
        match len(rotations), len(translations):
            case 0, 0:
                return Weld(name, parent, child)
            case (1, 0) | (0, 1):
                one_axis = Revolute if rotations else Prismatic
                return one_axis(name, parent, child, axes[0], coordinates=q)
            case (2, 0) | (3, 0):
                gimbal = Universal if len(rotations) == 2 else Gimbal
                return gimbal(name, parent, child, axes, coordinates=q)
    return Custom(name, parent, child, q, *_pose(rotations, translations))


def _inverted(name: str, parent: Frame, child: Frame, q: list[sp.Expr], moves: _Transform) -> Joint:
    """Return the joint whose rotations and translations place its parent in its child."""
    if all(moves):
        position, rotation = _pose(*moves)
        return Custom(name, parent, child, q, -rotation.T * position, rotation.T)
    rotations, translations = (
        [_TransformAxis(-m.axis, m.amount) for m in half[::-1]] for half in moves
    )
    return _simplest(name, parent, child, q, (rotations, translations))


def _pose(
    rotations: list[_TransformAxis], translations: list[_TransformAxis]
) -> tuple[sp.ImmutableMatrix, sp.ImmutableMatrix]:
    position = sum((move.axis * move.amount for move in translations), coercion.ORIGIN)
    return position, coercion.rotation([m.axis for m in rotations], *(m.amount for m in rotations))
