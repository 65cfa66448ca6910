"""Constraints, rolling and loop joints, against formulas and against equivalent trees."""

import re
from dataclasses import replace

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation

import eomgen as eg
from eomgen import measure
from eomgen.errors import ArgumentError, EomgenWarning, ModelError, SolverError

G = 9.81
x, y, heading = (sp.Function(name)(eg.t) for name in ("x", "y", "heading"))


def particle(*constraints, mass=1, **options):
    model = eg.Model("particle", gravity=(0, -G, 0), **options)
    model.add(eg.Custom("place", eg.ground, eg.Body("bob", mass=mass), [x, y], (x, y, 0)))
    model.add(*(eg.Constraint(f"c{i}", e) for i, e in enumerate(constraints)))
    return model


def knife_edge():
    model, skate = eg.Model("skate"), eg.Body("skate", mass=2, inertia=1)
    model.add(eg.Planar("ice", eg.ground, skate, axis="z", coordinates=[x, y, heading]))
    model.add(eg.Constraint("blade", measure.velocity(skate, axes=skate)[1]))
    return model


def test_a_knife_edge_has_no_pivot_to_vanish(backend):
    dyn = eg.compile(knife_edge(), backend=backend)
    assert_allclose(dyn.rhs(0, [0, 0, 0, 2, 0, 0.5])[3:], [0, 1, 0], atol=1e-15)
    assert_allclose(dyn.rhs(0, [0, 0, np.pi / 2, 0, 2, 0.5])[3:], [-1, 0, 0], atol=1e-15)
    assert_allclose(dyn.reactions(0, [0, 0, 0, 2, 0, 0.5])["blade"].force, [0, 2, 0], atol=1e-15)


@pytest.mark.parametrize("options", [{}, {"method": "dopri"}, {"dt": 2e-3}])
def test_a_cartesian_pendulum_does_not_drift(options):
    dyn = eg.compile(particle(x**2 + y**2 - 1), backend="c")
    run = eg.simulate(dyn, (0, 100), {"x": 1}, **options)
    assert np.abs(np.hypot(run["x"], run["y"]) - 1).max() < 1e-8
    bottom = eg.simulate(dyn, (100, 103), run.y[-1], events=eg.Event("bottom", x))
    assert abs(bottom["x_dot"][-1]) == pytest.approx(4.42945, abs=5e-6)


def test_a_uniform_disc_rolls_down_a_slope(backend):
    disc = eg.Body("disc", mass=1, inertia=eg.inertia.cylinder(1, 0.2, 0, axis="z"))
    up = np.array([0.5, 0.75**0.5, 0])
    model = eg.Model("slope", gravity=(0, -G, 0))
    model.add(eg.Planar("p", eg.ground, disc, axis="z"), eg.Rolling("tyre", disc, 0.2, up, "z"))
    dyn, down = eg.compile(model, backend=backend), np.array([up[1], -up[0], 0])
    state = dyn.state()
    assert_allclose(dyn.rhs(0, state)[3:], [*3.27 * down[:2], -3.27 / 0.2])
    force = dyn.function(measure.reaction(model["tyre"]).force[:2, :])(0, state)
    assert_allclose(force, (G * up[1] * up - 1.635 * down)[:2])


@pytest.mark.parametrize(
    "method", ["newton-euler", pytest.param("lagrange", marks=pytest.mark.slow)]
)
def test_a_sphere_rolls_at_five_sevenths_whatever_its_spin(method):
    ball = eg.Body("ball", mass=3, inertia=eg.inertia.sphere(3, 0.1))
    model = eg.Model("ball", gravity=(2, 0, -9))
    model.add(eg.Free("b", eg.ground, ball), eg.Rolling("floor", ball, 0.1, "z", None))
    dyn = eg.compile(eg.derive(model, method), backend="c")
    start = {"b_vx": 0, "b_vy": 1, "b_wz": 7, "b_qw": 1}
    run = eg.simulate(dyn, (0, 2), start, outputs={"spin": measure.angular_velocity(ball)})
    assert_allclose(run.y[-1, :3], [5 / 7 * 4, 2, 0.1], atol=1e-8)
    assert_allclose(run["spin"][-1], [-10, 5 / 7 * 40, 7], atol=1e-7)
    assert_allclose(np.linalg.norm(run.y[:, 3:7], axis=1), 1, atol=1e-14)


@pytest.mark.slow
def test_a_ball_on_a_turntable_circles_at_two_sevenths_of_its_rate():
    ball = eg.Body("ball", mass=1, inertia=eg.inertia.sphere(1, 0.1))
    p, up = measure.position(ball), sp.Matrix([0, 0, 1])
    slip = measure.velocity(ball) - measure.angular_velocity(ball).cross(up) / 10 - 7 * up.cross(p)
    model = eg.Model("turntable", gravity=(0, 0, -G))
    model.add(eg.Free("b", eg.ground, ball), eg.Constraint("grip", slip))
    start = {"b_x": 0, "b_y": 0, "b_vx": 1, "b_vy": 0, "b_qw": 1}
    run = eg.simulate(eg.compile(model, backend="c"), (0, 2), start)
    circle = np.sin(2 * run.t) / 2, (1 - np.cos(2 * run.t)) / 2
    assert_allclose(run.y[:, :2].T, circle, atol=1e-7)


def test_a_bead_on_a_turning_wire(backend):
    """x sin ωt = y cos ωt, so r = cosh ωt and the wire pushes with 2 m ω r'."""
    model = particle(x * sp.sin(2 * eg.t) - y * sp.cos(2 * eg.t), mass=3)
    model.gravity = 0, 0, 0
    dyn = eg.compile(model, backend=backend)
    end = eg.simulate(dyn, (0, 0.5), {"x": 1, "x_dot": 0}, dt=0.01).y[-1]
    assert_allclose(end[:2], np.cosh(1) * np.array([np.cos(1), np.sin(1)]), atol=1e-7)
    push = 2 * 3 * 2 * 2 * np.sinh(1) * np.array([-np.sin(1), np.cos(1), 0])
    assert_allclose(dyn.reactions(0.5, end)["c0"].force, push, atol=1e-5)
    assert_allclose(dyn.state(x=1, t=0.3)[1], np.tan(0.6))


def test_a_speed_that_follows_time_and_a_state(backend):
    lag = eg.State("lag")
    model = particle(x.diff(eg.t) - sp.sin(eg.t) - lag)
    model.add(eg.Rate(lag, -lag))
    dyn = eg.compile(model, backend=backend)
    run = solve_ivp(dyn.rhs, (0, 1), dyn.state(lag=2), rtol=1e-8, atol=1e-10)
    assert run.y[0, -1] == pytest.approx(1 - np.cos(1) + 2 * (1 - np.exp(-1)))


@pytest.mark.parametrize("scale", [1, -3, 1e-9, 1e9])
@pytest.mark.parametrize(
    "form",
    [
        lambda _: x**2 + y**2 - 1,
        lambda _: sp.exp(sp.sqrt(x**2 + y**2)) - sp.E,
        lambda _: x * x.diff(eg.t) + y * y.diff(eg.t),
        lambda bob: measure.distance(bob, eg.ground) - 1,
        lambda bob: measure.position(bob).dot(measure.velocity(bob)),
    ],
)
def test_a_reaction_is_a_force_however_the_constraint_is_written(form, scale):
    model = particle(mass=2)
    model.add(eg.Constraint("rod", scale * form(model["bob"])))
    dyn, out = eg.compile(model, backend="numpy"), np.array([0.75**0.5, -0.5])
    state = [*out, -3 * out[1], 3 * out[0]]
    assert_allclose(dyn.function(measure.reaction(model["rod"]).force)(0, state)[:2], -27.81 * out)


def test_a_constraint_given_twice_shares_its_force_at_any_scale(backend):
    model = particle(x**2 + y**2 - 1, -50 * (x**2 + y**2 - 1))
    dyn = eg.compile(model, backend=backend)
    for reaction in (dyn.reactions(0, [0, -1, 0, 0])[name] for name in ("c0", "c1")):
        assert_allclose(reaction.force, [0, G / 2, 0], atol=1e-12)
        assert reaction.force_is_unique.tolist() == [True, False, True]
    with pytest.warns(eg.EomgenWarning, match="not unique"):
        share = dyn.function(measure.reaction(model["c0"]).force[1])(0, [0, -1, 0, 0])
    assert share == pytest.approx(G / 2)


def test_constraints_make_up_for_a_singular_mass_matrix(backend):
    """A massless pulley joins the two masses of Atwood's machine."""
    a, b = (
        eg.Prismatic(n, eg.ground, eg.Body(f"m{m}", mass=m), "y") for n, m in (("a", 3), ("b", 1))
    )
    pulley = eg.Revolute("pulley", eg.ground, eg.Body("wheel"), axis="z")
    model = eg.Model("atwood", gravity=(0, -G, 0))
    model.add(pulley, a, b, eg.Constraint("rope", [a.q + pulley.q / 10, b.q - pulley.q / 10]))
    dyn = eg.compile(model, backend=backend)
    assert_allclose(dyn.rhs(0, dyn.state())[3:], [5 * G, -G / 2, G / 2])
    model.remove("rope")
    model.add(eg.Constraint("rope", a.q + b.q))
    with pytest.raises(ModelError, match="'pulley' moves no inertia"):
        eg.compile(model, backend=backend).rhs(0, np.zeros(6))


JOINTS = [
    (eg.Revolute, {"axis": (1, 2, 2)}),
    (eg.Prismatic, {"axis": (2, -1, 2)}),
    (eg.Screw, {"axis": "-y", "lead": 0.7}),
    (eg.Cylindrical, {"axis": (0, 3, 4)}),
    (eg.Planar, {"axis": "x"}),
    (eg.Universal, {"axes": "zx"}),
    (eg.Gimbal, {"axes": "zxy"}),
    (eg.Gimbal, {"axes": "zxz"}),
    (eg.Gimbal, {"axes": ["z", (0, 4, 3), (4, 3, 0)]}),
    (eg.Ball, {}),
    (eg.Weld, {}),
    (eg.Free, {}),
]


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        pytest.param(*x, marks=() if x[0] in (eg.Revolute, eg.Weld) else pytest.mark.slow)
        for x in JOINTS
    ],
)
def test_a_joint_does_the_same_when_it_closes_a_loop(kind, options):
    """A body hangs by the joint from a swinging arm, with loads on the joint's coordinates."""
    arm = eg.Body("arm", mass=2, com=(0.3, 0, 0), inertia=(0.1, 0.2, 0.25))
    body = eg.Body("body", mass=1.5, com=(0.1, -0.2, 0.3), inertia=(0.3, 0.2, 0.4))
    ends = arm.at(0.5, 0.1, 0, eg.rotation("xy", 0.3, 0.5)), body.at(0, 0.2, 0, eg.rotation("z", 1))
    joint = kind("j", *ends, **options)
    loop = replace(joint, closes_loop=True)
    tree, closed = (eg.Model("arm", gravity=(1, -G, 2)) for _ in "ab")
    swing = eg.Revolute("swing", eg.ground, arm, axis="z")
    tree.add(swing, joint)
    closed.add(swing, eg.Free("f", eg.ground, body), loop)
    for i, q in enumerate(joint.coordinates if kind not in (eg.Ball, eg.Free) else ()):
        for model in (tree, closed):
            on = model["j"] if len(joint.coordinates) == 1 else q
            model.add(eg.Spring(f"k{i}", on, 7, rest=-0.1), eg.Damper(f"d{i}", on, 0.4))
            model.add(eg.Actuator(f"a{i}", on))

    def observed(model):
        force, moment = measure.reaction(model["j"])
        return [*measure.acceleration(body), *measure.angular_acceleration(body), *force, *moment]

    dyn, other = (eg.compile(model, backend="numpy") for model in (tree, closed))
    state = np.random.default_rng(0).uniform(0.2, 0.9, len(dyn.state_names))
    inputs = np.arange(len(dyn.input_names)) + 2.0
    motion = [
        *measure.position(body),
        *measure.velocity(body),
        *measure.angular_velocity(body, axes=body),
    ]
    p, v, w = np.split(dyn.function(motion)(0, state), 3)
    turn = Rotation.from_matrix(dyn.function(measure.orientation(body))(0, state)).as_quat()
    twin = [state[0], *p, turn[3], *turn[:3], state[len(dyn.coordinate_names)], *v, *w]
    expected = dyn.function(observed(tree))(0, state, inputs)
    assert_allclose(other.function(observed(closed))(0, twin, inputs), expected, atol=1e-11)

    # From far off, it assembles the right way round.
    found = other.state(guess={"f_qw": 0.1, "f_qx": 1})
    relative = other.function(measure.orientation(ends[1], axes=ends[0]))(0, found)
    if "axis" in options:
        axis = np.array(joint.axis, float).ravel()
        assert_allclose(relative @ axis, axis, atol=1e-12)
    if kind in (eg.Weld, eg.Prismatic):
        assert_allclose(relative, np.eye(3), atol=1e-12)


def test_assembly_holds_what_is_named_and_follows_the_guess():
    dyn = eg.compile(eg.models.load("four_bar"), backend="numpy")
    a, b, c, d = 0.1, 0.35, 0.25, 0.3
    bend = np.arccos((b**2 - c**2 - (d - a) ** 2) / (2 * c * (d - a)))
    assert dyn.state(theta=0)[2] == pytest.approx(bend)
    assert dyn.state(theta=0, guess={"phi": -1, "psi": -1})[2] == pytest.approx(-bend)
    theta, phi, psi, _, _, rate = dyn.state(theta=[[0.5], [2]], theta_dot=[1, 3]).T
    assert_allclose(rate.T, [1, 3] * (a * np.sin(theta - phi) / (c * np.sin(psi - phi))).T)


@pytest.mark.parametrize("size", [1, 1e-6, 1e3])
def test_an_impossible_start_names_the_constraint_and_its_residual(size):
    lengths = {k: size * v for k, v in {"a": 0.1, "b": 0.1, "c": 0.1, "d": 0.5}.items()}
    dyn = eg.compile(eg.models.load("four_bar"), lengths, backend="numpy")
    with pytest.raises(
        SolverError,
        match=rf"'pin' has a residual of {re.escape(f'{0.2 * size:.3g}')} in position",
    ):
        dyn.state(theta=0)


def test_a_run_that_is_driven_out_of_reach_names_the_time(backend):
    model, hinge = eg.Model("arm"), eg.Revolute("a", eg.ground, eg.Body("arm", inertia=1), axis="z")
    model.add(hinge, eg.Constraint("reach", sp.sin(hinge.q) - eg.t))
    dyn = eg.compile(model, backend=backend)
    start = dyn.state(t=0.9)
    with pytest.raises(SolverError, match=r'stalled at t = (1|0\.9999\d*):.*method="rk4"'):
        eg.simulate(dyn, (0.9, 2), start, method="dopri", rtol=1e-6)
    with pytest.raises(SolverError, match=r"after t = (1|0\.99\d*)\. .*constraints"):
        eg.simulate(dyn, (0.9, 2), start, dt=3e-3)


@pytest.mark.parametrize("level", ["position", "speed"])
@pytest.mark.parametrize("options", [{}, {"dt": 0.01}])
def test_constraints_that_come_to_conflict_fail_the_run(level, options):
    k = sp.Symbol("k")
    laws = [(x - gain * eg.t**2).diff(eg.t, int(level == "speed")) for gain in (1, k)]
    dyn = eg.compile(particle(*laws), {k: 2}, backend="numpy")
    with pytest.raises(SolverError, match=r"By t = 0.*cannot all hold.*'c[01]'"):
        eg.simulate(dyn, (0, 0.2), **options)
    runs = eg.simulate(dyn.with_parameters({k: [1, 2]}), (0, 0.2), **options)
    assert runs.ok.tolist() == [True, False]
    assert_allclose(runs["x"][:, -1], [0.04, np.nan])


def test_constraints_that_come_to_conflict_fail_a_stepper():
    k = sp.Symbol("k")
    dyn = eg.compile(particle(x - eg.t**2, x - k * eg.t**2), {k: 1}, backend="numpy")
    assert_allclose(dyn.stepper(0.01)(0, dyn.state(), count=20)[0], 0.04)
    step = dyn.with_parameters({k: [1, 2]}).stepper(0.01)
    with pytest.raises(SolverError, match=r"In member \[1\]: By t = 0.*cannot all hold.*'c[01]'"):
        step(0, dyn.state(), count=20)


def test_a_loop_whose_joints_are_all_prescribed_is_checked_too():
    body = eg.Body("body", mass=1)
    model, slide = eg.Model("driven"), eg.Prismatic("s", eg.ground, body, "x")
    model.add(slide, eg.Weld("stop", eg.ground, body, closes_loop=True))
    model.add(eg.Prescribed("drive", slide, eg.t**2))
    with pytest.raises(SolverError, match=r"cannot all hold.*'stop'"):
        eg.simulate(eg.compile(model, backend="numpy"), (0, 1))


def test_a_constraint_with_no_slope_at_zero_is_refused():
    apart = measure.distance(eg.Body("body"), eg.ground)
    for expression in (apart, (x - 1) ** 2, -(x**2) - y**2, abs(x - y), [x, x.diff(eg.t) ** 2]):
        with pytest.raises(ModelError, match="'c' cannot change sign"):
            eg.Constraint("c", expression)
    assert eg.Constraint("c", [apart - 1, apart.diff(eg.t), x**2 - y**2]).rows()


def test_a_spring_that_winds_a_closing_joint_past_half_a_turn_warns():
    model, body = eg.Model("wound"), eg.Body("body", inertia=1)
    pin = eg.Revolute("pin", eg.ground, body, "z", closes_loop=True)
    model.add(eg.Revolute("a", eg.ground, body, "z"), pin, eg.Spring("coil", pin, 1, rest=2))
    dyn = eg.compile(model, backend="numpy")
    run = eg.simulate(dyn, (0, 2), [2, 3], dt=0.05)
    assert_allclose(run["a"], 2 + 3 * np.sin(run.t), rtol=1e-5)
    with pytest.warns(EomgenWarning, match=r"'coil'.*lost a turn"):
        eg.simulate(dyn, (0, 2), [2, 4], dt=0.05)


def test_a_start_off_the_constraints_is_refused():
    dyn = eg.compile(particle(x**2 + y**2 - 1), backend="numpy")
    with pytest.raises(SolverError, match="'c0' has a residual of 1 in speed.*'x_dot'"):
        dyn.state(x=1, x_dot=1)
    with pytest.raises(ArgumentError, match="'c0' has a residual .* position.*dyn.state"):
        eg.simulate(dyn, (0, 1), [1.1, 0, 0, 0])


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        (x.diff(eg.t, 2), "holds an acceleration"),
        (eg.t - 1, "no coordinate or speed"),
    ],
)
def test_a_constraint_that_is_none_is_refused(expression, message):
    with pytest.raises(ModelError, match=f"'c0'.*{message}"):
        eg.derive(particle(expression))


def test_a_constraint_that_needs_an_inputs_rate_is_refused():
    lag, drive = eg.State("lag"), eg.Input("drive")
    model = particle(y - lag)
    model.add(drive, eg.Rate(lag, drive - lag))
    with pytest.raises(ModelError, match="'c0': The rate of 'drive' is not known"):
        eg.derive(model)


def same(found, expected):
    return sp.simplify(sp.Matrix(found) - sp.Matrix(expected)).is_zero_matrix


@pytest.mark.parametrize("method", ["newton-euler", "lagrange"])
def test_the_constraints_equations(method):
    rows = eg.derive(particle(x**2 + y**2 - eg.t, y.diff(eg.t) - x), method).constraints
    u, v = x.diff(eg.t), y.diff(eg.t)
    assert (rows.names, rows.holonomic) == (("c0", "c1"), (True, False))
    assert same(list(rows), [x**2 + y**2 - eg.t, v - x])
    assert same(rows.jacobian, [[2 * x, 2 * y], [0, 1]])
    assert same(rows.bias, [2 * u**2 + 2 * v**2, -u])


def test_a_bead_on_a_parabola_reduces_to_the_textbook_form():
    m, k, u = *sp.symbols("m k", positive=True), x.diff(eg.t)
    reduced = eg.derive(particle(y - k * x**2, mass=m, independent=[x, u])).reduced
    assert (list(reduced.u), reduced.dependent) == ([u], {y.diff(eg.t): 2 * k * x * u})
    assert same(reduced.mass_matrix, [m * (1 + 4 * k**2 * x**2)])
    assert same(reduced.forcing, [-m * (4 * k**2 * x * u**2 + 2 * G * k * x)])


def test_the_rolling_disc_reduces_to_the_textbook_form():
    eom = eg.derive(eg.models.load("rolling_disc"))
    (g, m, r), lean, (yaw_dot, _, spin_dot) = eom.parameters, eom.q[4], eom.reduced.u
    A, C, s, c = m * r**2 / 4, 3 * m * r**2 / 2, sp.sin(lean), sp.cos(lean)
    M = [[A * c**2 + C * s**2, 0, C * s], [0, A + m * r**2, 0], [C * s, 0, C]]
    tipping = C * yaw_dot * spin_dot * c + (C - A) * yaw_dot**2 * s * c + m * g * r * s
    at = dict(
        zip(
            [*eom.reduced.u, lean, eom.q[3], eom.q[5], g, m, r],
            np.linspace(0.2, 1.3, 9),
            strict=True,
        )
    )
    for found, expected in ((eom.reduced.mass_matrix, M), (eom.reduced.forcing[1:2, :], [tipping])):
        assert np.abs(np.array((found - sp.Matrix(expected)).xreplace(at), float)).max() < 1e-13


def test_reduced_equations_refuse_speeds_that_are_tied():
    model = particle(x - y, independent=["x_dot", "y_dot"])
    with pytest.raises(ModelError, match="tie 'x_dot', 'y_dot'"):
        _ = eg.derive(model).reduced


def test_a_constraint_that_is_not_linear_in_the_speeds_takes_no_impulse():
    model = particle(x.diff(eg.t) ** 2 + y.diff(eg.t) ** 2 - 1)
    with pytest.raises(ModelError, match="'c0' is not linear.* no impulse"):
        eg.impact(eg.compile(model, backend="numpy"), x)(0, [0, 0, 0.6, 0.8])
    model.add(eg.Limit("wall", x, upper=1))
    with pytest.raises(ModelError, match="'c0' is not linear.* no impulse"):
        eg.simulate(model, (0, 1), [0, 0, 0.6, 0.8], dt=1e-2)
