"""The same serial arms, with symbolic parameters, in eomgen and in SymPy's `System`.

Link i hangs from a hinge along its own -y, and has mass m, length l, a mass centre r from the
hinge, and principal moments Ix, Iy and Iz. Gravity is along -y.
"""

from itertools import cycle, islice

import sympy as sp
from sympy.physics import mechanics as me

import eomgen as eg

g = sp.Symbol("g", positive=True)


def planar(n):
    """Return the hinge axes of a planar arm."""
    return "z" * n


def spatial(n):
    """Return the hinge axes of an arm in which each is square to the one before."""
    return "".join(islice(cycle("zxy"), n))


def link(i):
    """Return the symbols m, l, r, Ix, Iy and Iz of link i, counted from 1."""
    return sp.symbols(f"m{i} l{i} r{i} Ix{i} Iy{i} Iz{i}", positive=True)


def angle(i):
    return sp.Function(f"q{i}", real=True)(eg.t)


def values(n):
    """Return a number for every symbol of an arm of n links."""
    numbers = {g: 9.81}
    for i in range(1, n + 1):
        sizes = (3 / i, 0.4 - 0.02 * i, 0.2 - 0.01 * i, 0.03 / i, 0.01 / i, 0.025 / i)
        numbers |= dict(zip(link(i), sizes, strict=True))
    del numbers[link(n)[1]]  # Nothing hangs from the last link.
    return numbers


def eomgen_arm(axes):
    """Return the arm as a Model."""
    model, hook = eg.Model("arm", gravity=(0, -g, 0)), eg.ground
    for i, axis in enumerate(axes, 1):
        m, l, r, *moments = link(i)
        body = eg.Body(f"link{i}", mass=m, com=(0, -r, 0), inertia=moments)
        model.add(eg.Revolute(f"q{i}", hook, body, axis=axis, coordinates=angle(i)))
        hook = body.at(0, -l, 0)
    return model


def sympy_arm(axes):
    """Return the arm as a System, whose speeds are u1, u2 and so on. Call `form_eoms` next."""
    parent = me.RigidBody("ground")
    system, hook = me.System.from_newtonian(parent), parent.masscenter
    for i, axis in enumerate(axes, 1):
        m, l, r, *moments = link(i)
        body = me.RigidBody(f"link{i}", mass=m)
        body.central_inertia = me.inertia(body.frame, *moments)
        joint = me.PinJoint(
            f"hinge{i}",
            parent,
            body,
            coordinates=angle(i),
            speeds=me.dynamicsymbols(f"u{i}", real=True),
            parent_point=hook,
            child_point=r * body.y,
            joint_axis=getattr(parent, axis),
        )
        system.add_joints(joint)
        joint.child_point.set_vel(system.frame, hook.vel(system.frame))
        body.masscenter.v2pt_theory(joint.child_point, system.frame, body.frame)
        parent, hook = body, joint.child_point.locatenew(f"end{i}", -l * body.y)
        hook.v2pt_theory(joint.child_point, system.frame, body.frame)
    system.apply_uniform_gravity(-g * system.y)
    return system
