"""Every joint: its pose against SciPy's rotations, and its motion against finite differences."""

import dataclasses

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import eomgen as eg
from eomgen import ground, measure, t

AXIS = np.array([2, -1, 2]) / 3
s, r = sp.Function("s")(t), sp.Function("r")(t)
turn, euler = Rotation.from_rotvec, Rotation.from_euler
STILL, ZERO = Rotation.identity(), [0, 0, 0]


def quaternion(q):
    return Rotation.from_quat(np.roll(q, -1))


# The joint, its arguments, and its rotation and position at coordinates q and a time.
JOINTS = {
    "revolute": (eg.Revolute, [(2, -1, 2)], lambda q, _: (turn(q[0] * AXIS), ZERO)),
    "revolute -y": (eg.Revolute, ["-y"], lambda q, _: (euler("y", -q[0]), ZERO)),
    "prismatic": (eg.Prismatic, [AXIS], lambda q, _: (STILL, q[0] * AXIS)),
    "screw": (eg.Screw, [AXIS, 3], lambda q, _: (turn(q[0] * AXIS), 1.5 * q[0] / np.pi * AXIS)),
    "cylindrical": (eg.Cylindrical, [AXIS], lambda q, _: (turn(q[0] * AXIS), q[1] * AXIS)),
    "planar z": (eg.Planar, ["z"], lambda q, _: (euler("z", q[2]), [q[0], q[1], 0])),
    "planar -x": (eg.Planar, ["-x"], lambda q, _: (euler("x", -q[2]), [0, q[0], q[1]])),
    "planar y": (eg.Planar, ["y"], lambda q, _: (euler("y", q[2]), [q[1], 0, q[0]])),
    "universal": (eg.Universal, ["yx"], lambda q, _: (euler("YX", q), ZERO)),
    "skew universal": (
        eg.Universal,
        [["z", AXIS]],
        lambda q, _: (euler("z", q[0]) * turn(q[1] * AXIS), ZERO),
    ),
    "gimbal": (eg.Gimbal, ["zxz"], lambda q, _: (euler("ZXZ", q), ZERO)),
    "ball": (eg.Ball, [], lambda q, _: (quaternion(q), ZERO)),
    "free": (eg.Free, [], lambda q, _: (quaternion(q[3:]), q[:3])),
    "weld": (eg.Weld, [], lambda q, _: (STILL, ZERO)),
    "custom": (
        eg.Custom,
        [[s, r], (s * t, sp.sin(r), t**2), eg.rotation("xz", s * r, t)],
        lambda q, time: (euler("XZ", [q[0] * q[1], time]), [q[0] * time, np.sin(q[1]), time**2]),
    ),
}

base, tip = eg.Body("base", 2, (0.1, 0, 0.2), (1, 2, 2)), eg.Body("tip", 1, (0, 0.3, 0), (2, 1, 2))
socket = base.at(0.3, -0.2, 0.5, eg.rotation("zyx", 0.4, -0.3, 0.8))
plug = tip.at(-0.1, 0.4, 0.2, eg.rotation("xy", 1.1, 0.6))
TIME = 0.7


def mounted(name):
    """Return the joint on a tumbling base, and a state."""
    kind, arguments, _ = JOINTS[name]
    model = eg.Model("m")
    model.add(eg.Gimbal("base", ground, base, "xyz"), kind("j", socket, plug, *arguments))
    size = sum(len(j.coordinates) + len(j.speeds) for j in model.joints)
    return model, np.random.default_rng(0).uniform(0.2, 0.9, size)


@pytest.mark.parametrize(
    "method", ["newton-euler", pytest.param("lagrange", marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("name", JOINTS)
def test_pose_velocity_and_acceleration(name, method):
    model, y = mounted(name)
    dyn = eg.compile(eg.derive(model, method), backend="numpy")
    kinds = "position velocity angular_velocity acceleration angular_acceleration"
    state = dyn.function(
        [
            *measure.orientation(tip).T.tolist(),
            *(getattr(measure, kind)(tip) for kind in kinds.split()),
            *measure.orientation(plug, socket).tolist(),
            measure.position(plug, socket, socket),
        ]
    )
    now, h = state(TIME, y), 1e-5
    rotation, position = JOINTS[name][2](y[3 : len(dyn.coordinate_names)], TIME)
    assert_allclose(now[8:], [*rotation.as_matrix(), position], atol=1e-13)

    step = h * dyn.rhs(TIME, y)
    rates = (state(TIME + h, y + step) - state(TIME - h, y - step)) / (2 * h)
    assert_allclose(rates[:3], np.cross(now[5], now[:3]), atol=1e-7)
    assert_allclose(rates[3:6], now[[4, 6, 7]], atol=1e-7)


def test_a_free_joints_velocity_is_in_parent_axes_and_its_spin_in_child_axes():
    model, y = mounted("free")
    y[10:13] = 0  # The base is at rest.
    twist = [measure.velocity(plug, socket), measure.angular_velocity(plug, plug)]
    assert_allclose(eg.compile(model, backend="numpy").function(twist)(0, y).ravel(), y[13:])


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] * (name != "revolute"))
        for name in JOINTS
        if name != "custom"
    ],
)
def test_a_joint_moves_the_same_when_it_closes_a_loop(name):
    model, y = mounted(name)
    joint, free = model["j"], eg.Free("free", ground, tip)
    if joint.quaternion is not None:
        part = y[3 + joint.quaternion :][:4]
        part /= np.linalg.norm(part)
    if isinstance(joint, eg.Revolute | eg.Prismatic | eg.Screw | eg.Cylindrical | eg.Planar):
        last = joint.coordinates[-1]
        model.add(eg.Spring("spring", last, 3, 0.1), eg.Damper("damper", joint.coordinates[0], 2))
    model.gravity = (1, -2, 3)
    tree = eg.compile(model, backend="numpy")
    p, v, omega, *R = tree.function(
        [
            *(measure.position(tip), measure.velocity(tip), measure.angular_velocity(tip, tip)),
            *measure.orientation(tip).tolist(),
        ]
    )(0, y)
    attitude = np.roll(Rotation.from_matrix(R).as_quat(), 1)
    same = [*y[:3], *p, *attitude, *y[len(tree.coordinate_names) :][:3], *v, *omega]

    model.remove("j")
    closing = dataclasses.replace(joint, closes_loop=True)
    model.add(free, closing)
    loop = eg.compile(model, backend="numpy")

    def outputs(j):
        return [measure.acceleration(tip), measure.angular_acceleration(tip), *measure.reaction(j)]

    expected = tree.function(outputs(joint))(0, y)
    assert_allclose(loop.function(outputs(closing))(0, same), expected, atol=1e-11)
    assert_allclose(loop.state(dict(zip(loop.state_names, same, strict=True))), same)
