"""Equality constraints, limits and dry friction. MuJoCo's are soft, and these are rigid."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import sympy as sp

from eomgen.formats.mjcf.document import Document
from eomgen.formats.mjcf.expressions import indices, numbers, squared_angle
from eomgen.formats.mjcf.tendons import Tendons
from eomgen.formats.mjcf.tree import Tree
from eomgen.formats.reading import number
from eomgen.model.constraints import Constraint
from eomgen.model.contact import Friction, Limit
from eomgen.model.joint_types import Ball, Weld
from eomgen.model.joints import OneAxisJoint
from eomgen.model.loads import extent
from eomgen.model.parts import Part

NO_TURN = np.array([1.0, 0, 0, 0])


def equalities(d: Document, tree: Tree, tendons: Tendons) -> Iterator[Part]:
    for i in indices(d.m.eq_active0) if d.applies("equality") else ():
        kind = d.option("mjtEq", d.m.eq_type[i])
        if kind in ("connect", "weld"):
            yield from _closure(d, tree, i, kind)
        elif kind in ("joint", "tendon"):
            yield from _polynomial(d, tree, tendons, i, kind)
        else:
            d.leave_out(f"the {kind} equalities", d.label("equality", i))


def _closure(d: Document, tree: Tree, i: int, kind: str) -> Iterator[Part]:
    m, data = d.m, d.m.eq_data[i]
    first, second = bodies = m.eq_obj1id[i], m.eq_obj2id[i]
    if d.option("mjtObj", m.eq_objtype[i]) == "site":
        frames = tree.site(first), tree.site(second)
        bodies = m.site_bodyid[first], m.site_bodyid[second]
    elif kind == "connect":
        frames = tree.frame(first, data[:3]), tree.frame(second, data[3:6])
    else:
        frames = tree.frame(first, data[3:6], data[6:10]), tree.frame(second, data[:3])
    if {*tree.carriers(bodies[0])} != {*tree.carriers(bodies[1])}:  # Otherwise it can do nothing.
        joint = Weld if kind == "weld" and data[10] else Ball  # That is the `torquescale`.
        yield joint(d.claim(d.label("equality", i), "equality"), *frames, closes_loop=True)


def _polynomial(d: Document, tree: Tree, tendons: Tendons, i: int, kind: str) -> Iterator[Part]:
    m = d.m

    def change(k: int) -> sp.Expr | None:
        """Return how far a joint or tendon has moved from the pose in which the file is written."""
        if k < 0:
            return sp.S.Zero
        if kind == "joint":
            return tree.joints[k].q - number(m.qpos0[m.jnt_qposadr[k]])
        on = tendons.line(k)
        return None if on is None else extent(on) - number(m.tendon_length0[k])

    y, x = change(m.eq_obj1id[i]), change(m.eq_obj2id[i])
    if x is not None and y is not None:
        gap = y - sum(c * x**n for n, c in enumerate(numbers(m.eq_data[i, :5])))
        yield Constraint(d.claim(d.label("equality", i), "equality"), gap)


def limits(d: Document, tree: Tree, tendons: Tendons) -> Iterator[Limit]:
    if not d.applies("limit"):
        return
    m = d.m
    for j in indices(m.jnt_limited):
        joint, (lower, upper) = tree.joints[j], numbers(m.jnt_range[j])
        if isinstance(joint, OneAxisJoint):
            yield from _limit(d, joint.name, joint, lower, upper)
        elif isinstance(joint, Ball) and 0 < upper < np.pi:
            # This is smooth at no turn, and at the stop it has the angle's value and gradient.
            angle = (squared_angle(joint.coordinates, NO_TURN) / upper + upper) / 2
            yield from _limit(d, joint.name, angle, -np.inf, upper)
        elif upper <= 0:
            d.leave_out("the empty range of", joint.name)
    for i in indices(m.tendon_limited):
        if (on := tendons.line(i)) is not None:
            yield from _limit(d, d.label("tendon", i), on, *numbers(m.tendon_range[i]))
    d.leave_out_of("the limit's margin of", "joint", m.jnt_limited * m.jnt_margin)
    d.leave_out_of("the limit's margin of", "tendon", m.tendon_limited * m.tendon_margin)


def _limit(d: Document, name: str, on: Any, lower: float, upper: float) -> Iterator[Limit]:
    if np.isfinite([lower, upper]).any():
        yield Limit(d.claim(f"{name}_limit"), on, lower, upper)


def frictions(d: Document, tree: Tree, tendons: Tendons, wanted: bool) -> Iterator[Friction]:
    if not d.applies("frictionloss"):
        return
    m, unasked = d.m, "the frictionloss (limits=True applies it) of"
    for joint, strength in zip(tree.joints, m.dof_frictionloss[m.jnt_dofadr], strict=True):
        if strength and not isinstance(joint, OneAxisJoint):
            d.leave_out("the frictionloss of", joint.name)
        elif strength and not wanted:
            d.leave_out(unasked, joint.name)
        elif strength:
            yield Friction(d.claim(f"{joint.name}_friction"), joint, number(strength))
    for i in indices(m.tendon_frictionloss):
        name, on = d.label("tendon", i), tendons.line(i)
        if on is not None and not wanted:
            d.leave_out(unasked, name)
        elif on is not None:
            yield Friction(d.claim(f"{name}_friction"), on, number(m.tendon_frictionloss[i]))
    d.leave_out_of("the capstan friction of", "tendon", m.tendon_capnum)
