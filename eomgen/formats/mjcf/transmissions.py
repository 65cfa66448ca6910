"""What an actuator acts on: its length, its velocity, and the loads that its force becomes."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import sympy as sp

from eomgen import measure
from eomgen.formats.mjcf.document import Document
from eomgen.formats.mjcf.expressions import numbers, where
from eomgen.formats.mjcf.tendons import Tendons
from eomgen.formats.mjcf.tree import Tree
from eomgen.formats.reading import number
from eomgen.model.bodies import Frame
from eomgen.model.joints import Joint, OneAxisJoint
from eomgen.model.loads import Actuator, Force, Load, Torque, extent
from eomgen.model.symbols import t


class Transmission(NamedTuple):
    length: sp.Expr | None  # None on a ball joint, where MuJoCo takes it round a circle.
    velocity: sp.Expr
    loads: Callable[[str, sp.Expr], Iterator[Load]]  # From a name and the force.
    moments: dict[int, float | None]  # On the joints that it may turn. None where they vary.


def transmission(d: Document, tree: Tree, tendons: Tendons, a: int) -> Transmission | None:
    """Return that of an actuator, or note that it is left out."""
    m, (target, other) = d.m, d.m.actuator_trnid[a]
    kind, gear = d.option("mjtTrn", m.actuator_trntype[a]), m.actuator_gear[m.actuator_outadr[a]]
    gear = numbers(gear)

    def carrying(*sites: int) -> dict[int, Any]:
        return {j: None for site in sites for j in tree.carriers(m.site_bodyid[site])}

    if kind in ("joint", "jointinparent"):
        if isinstance(joint := tree.joints[target], OneAxisJoint):
            return _along(d, joint, gear[0], {target: gear[0]})
        return _on_speeds(tree, joint, gear[: len(joint.speeds)], kind == "jointinparent")
    if kind == "tendon":
        if (on := tendons.line(target)) is None:
            d.leave_out("the actuators on wrapped tendons", d.label("actuator", a))
            return None
        moments = {j: gear[0] * c for j, c in tendons.coefficients(target).items()}
        return _along(d, on, gear[0], carrying(*tendons.sites(target)) | moments)
    if kind == "slidercrank":
        stroke = _stroke(tree.site(target), tree.site(other), number(m.actuator_cranklength[a]))
        return _along(d, stroke, gear[0], carrying(target, other))
    if kind == "site" and other < 0:
        return _at_site(d, tree.site(target), gear, carrying(target))
    kind = {"site": "refsite", "body": "adhesion"}.get(kind, kind)
    d.leave_out(f"the {kind} actuators", d.label("actuator", a))
    return None


def _along(d: Document, on: Any, gear: float, moments: dict[int, Any]) -> Transmission:
    def loads(name: str, force: sp.Expr) -> Iterator[Load]:
        yield Actuator(d.claim(f"{name}_force"), on, gear * force)

    length = gear * extent(on)
    return Transmission(length, length.diff(t), loads, moments)


def _on_speeds(tree: Tree, joint: Joint, gear: list[float], in_parent: bool) -> Transmission:
    def loads(name: str, force: sp.Expr) -> Iterator[Load]:
        return tree.generalized_force(name, joint, [g * force for g in gear], in_parent)

    speeds = list(joint.speeds)
    if in_parent:
        speeds[-3:] = measure.angular_velocity(joint.child, joint.parent, joint.parent)
    length = sp.S.Zero if len(speeds) == 6 else None
    return Transmission(length, sp.Matrix(gear).dot(sp.Matrix(speeds)), loads, {})


def _at_site(d: Document, site: Frame, gear: list[float], moments: dict[int, Any]) -> Transmission:
    def loads(name: str, force: sp.Expr) -> Iterator[Load]:
        for kind, word, direction in ((Force, "force", gear[:3]), (Torque, "torque", gear[3:])):
            if any(direction):
                yield kind(d.claim(f"{name}_{word}"), site, [g * force for g in direction], site)

    twist = sp.Matrix([*measure.velocity(site, site), *measure.angular_velocity(site, site)])
    return Transmission(sp.S.Zero, sp.Matrix(gear).dot(twist), loads, moments)


def _stroke(pin: Frame, slider: Frame, rod: float) -> sp.Expr:
    """Return where a rod from a crank's pin meets the slider's z axis, or comes nearest to it."""
    x, y, z = measure.position(pin, slider, slider)
    room = rod**2 - x**2 - y**2
    return z - where(0, room, sp.sqrt(room), 0)
