"""Springs, dampers and gravity compensation."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import sympy as sp

from eomgen import measure
from eomgen.formats.mjcf.document import Document
from eomgen.formats.mjcf.expressions import clipped, indices, numbers, squared_angle, where
from eomgen.formats.mjcf.tendons import Tendons
from eomgen.formats.mjcf.tree import Tree, reflected
from eomgen.formats.reading import number
from eomgen.model.bodies import ground
from eomgen.model.joints import OneAxisJoint
from eomgen.model.loads import Actuator, Damper, Force, Load, Potential, Spring, extent
from eomgen.model.quantities import Quantity
from eomgen.model.symbols import t
from eomgen.numerics.arrays import Array


def has_passive_forces(d: Document) -> bool:
    """With both of these flags off, MuJoCo applies no passive force of any kind."""
    return d.has_flag("spring") or d.has_flag("damper")


def gravity_compensation(d: Document, tree: Tree) -> Iterator[Load]:
    for b, lift in _lifts(d, tree).items():
        yield Force(d.claim(f"{tree.bodies[b].name}_gravcomp"), tree.bodies[b].center, lift)
    for j in indices(d.m.jnt_actgravcomp) if not d.has_flag("actuation") else ():
        if not isinstance(joint := tree.joints[j], OneAxisJoint):
            d.leave_out("the actuatorgravcomp, with actuation disabled, of", joint.name)
        elif (effort := actuated_lift(d, tree, j, joint.q)) != 0:
            yield Actuator(d.claim(f"{joint.name}_saturation"), joint, -effort)


def actuated_lift(d: Document, tree: Tree, j: int, q: sp.Expr) -> sp.Expr:
    """Return the effort of gravity compensation at a joint, if MuJoCo counts it as actuation."""
    lifts = _lifts(d, tree) if d.m.jnt_actgravcomp[j] else {}
    carried = {tree.bodies[b]: lift for b, lift in lifts.items() if j in tree.carriers(b)}
    return sp.Add(*(x.dot(measure.position(body.center).diff(q)) for body, x in carried.items()))


def _lifts(d: Document, tree: Tree) -> dict[int, sp.ImmutableMatrix]:
    """They follow the model's gravity, which may be changed, or become a host's by `attach`."""
    gravity = Quantity("gravity", (ground.origin,)).matrix()
    bodies = indices(d.m.body_gravcomp) if has_passive_forces(d) else ()
    return {b: -gravity * (number(d.m.body_gravcomp[b]) * tree.bodies[b].mass) for b in bodies}


def joint_forces(d: Document, tree: Tree) -> Iterator[Load]:
    m, by_actuators = d.m, _actuators_damping(d)
    for j, joint in enumerate(tree.joints):
        dof, rest = m.jnt_dofadr[j], m.qpos_spring[m.jnt_qposadr[j] :][: len(joint.coordinates)]
        k = np.append(m.jnt_stiffness[j], m.jnt_stiffnesspoly[j]) * d.has_flag("spring")
        b = np.append(m.dof_damping[dof], m.dof_dampingpoly[dof])
        b = (b + reflected(d, "joint", j, by_actuators)) * d.has_flag("damper")
        if isinstance(joint, OneAxisJoint):
            yield from _spring(d, joint.name, joint, k, rest[0], rest[0])
            yield from _damper(d, joint.name, joint, b)
            continue
        if k.any():
            yield Potential(d.claim(f"{joint.name}_spring"), _pose_energy(joint, k, rest))
        tau = [-_damping(b, u) for u in joint.speeds]
        yield from tree.generalized_force(f"{joint.name}_damping", joint, tau)


def tendon_forces(d: Document, tendons: Tendons) -> Iterator[Load]:
    m, by_actuators = d.m, _actuators_damping(d)
    for i in range(m.ntendon):
        k = np.append(m.tendon_stiffness[i], m.tendon_stiffnesspoly[i]) * d.has_flag("spring")
        b = np.append(m.tendon_damping[i], m.tendon_dampingpoly[i])
        b = (b + reflected(d, "tendon", i, by_actuators)) * d.has_flag("damper")
        if not (k.any() or b.any()) or (on := tendons.line(i)) is None:
            continue
        name, (lower, upper) = d.label("tendon", i), numbers(m.tendon_lengthspring[i])
        if tendons.coefficients(i) or not 0 == lower < upper:
            yield from _spring(d, name, on, k, lower, upper)
            yield from _damper(d, name, on, b)
        elif k.any():
            yield from _cable(d, name, on, k, b, upper)


def _cable(d: Document, name: str, on: Any, k: Array, b: Array, length: float) -> Iterator[Load]:
    """It is slack when short, and its damping keeps its tension from 0 to thrice the spring's."""
    x = extent(on) - length
    S, D = sum(c * x**n for n, c in enumerate(numbers(k), 1)), _damping(b, x.diff(t))
    yield from _spring(d, name, on, k, -np.inf, length)
    if b.any() or (k < 0).any():
        saturated = S * D / sp.sqrt(S**2 + D**2 * where(0, D, sp.Rational(1, 4), 1))
        extra = where(0, x, where(0, S, saturated, -S), 0)
        yield Actuator(d.claim(f"{name}_damping"), on, -extra)


def _actuators_damping(d: Document) -> Array:
    return np.column_stack([d.m.actuator_damping, d.m.actuator_dampingpoly])


def _spring(d: Document, name: str, on: Any, k: Array, low: float, high: float) -> Iterator[Load]:
    """`k` has the coefficients of x, x² and so on. Between `low` and `high` it exerts nothing."""
    if not k.any():
        return
    name, x = d.claim(f"{name}_spring"), extent(on)
    if low == high and not k[1:].any():
        yield Spring(name, on, number(k[0]), number(low))
        return
    stretch = x - (number(low) if low == high else clipped(x, (low, high)))
    yield Potential(name, sum(c * stretch**n / n for n, c in enumerate(numbers(k), 2)))


def _damper(d: Document, name: str, on: Any, b: Array) -> Iterator[Load]:
    if b[1:].any():
        yield Actuator(d.claim(f"{name}_damping"), on, -_damping(b, extent(on).diff(t)))
    elif b[0]:
        yield Damper(d.claim(f"{name}_damping"), on, number(b[0]))


def _damping(b: Array, v: sp.Expr) -> sp.Expr:
    """Return b₀ v + b₁ v |v| + b₂ v³."""
    linear, quadratic, cubic = numbers(b)
    return v * (linear + quadratic * sp.Abs(v, evaluate=False) + cubic * v**2)


def _pose_energy(joint: Any, k: Array, rest: Array) -> sp.Expr:
    """Return the energy of a Ball or Free joint's spring, in its angle and distance from rest."""
    *position, w, x, y, z = joint.coordinates
    squares = [squared_angle((w, x, y, z), rest[-4:])]
    if position:
        squares.append(sum((a - b) ** 2 for a, b in zip(position, numbers(rest[:3]), strict=True)))
    terms = list(enumerate(numbers(k), 2))
    return sp.Add(*(c * square ** sp.Rational(n, 2) / n for n, c in terms for square in squares))
