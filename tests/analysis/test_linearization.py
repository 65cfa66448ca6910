from functools import cache

import numpy as np
import pytest
import scipy.linalg
import scipy.signal
import sympy as sp
import sympy.physics.mechanics as me
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import eomgen as eg
from eomgen import measure
from eomgen.errors import ArgumentError, SolverError, UnknownNameError


@cache
def compiled(name):
    return eg.compile(eg.models.load(name), backend="numpy")


def differences(function, x, step=1e-6):
    return np.transpose(
        [(function(x + e) - function(x - e)) / (2 * step) for e in step * np.eye(len(x))]
    )


def test_it_equals_finite_differences_away_from_equilibrium(backend):
    model = eg.models.load("double_pendulum")
    dyn, y, v = eg.compile(model, backend=backend), np.array([1, 2, -3, 4.0]), np.array([5.0, -6])
    outputs = {"force": measure.reaction(model["elbow"]).force[:2, :], "E": measure.energy()}
    linear, output = (
        eg.linearize(dyn, y, v, outputs=outputs),
        dyn.function([*outputs["force"], outputs["E"]]),
    )
    assert linear.output_names == ["force[0]", "force[1]", "E"]
    for found, function in (
        (np.hstack([linear.A, linear.B]), dyn.rhs),
        (np.hstack([linear.C, linear.D]), output),
    ):
        expected = differences(lambda x, f=function: f(0, x[:4], x[4:]), np.append(y, v))
        assert_allclose(found, expected, atol=1e-6)


def test_changing_its_matrices_changes_nothing_else(backend):
    dyn, y = eg.compile(eg.models.load("double_pendulum"), backend=backend), np.arange(4.0)
    for _ in range(3):  # The first call takes another way.
        linear = eg.linearize(dyn, y)
        A, B = linear.A.copy(), linear.B.copy()
        linear.A[:], linear.B[:] = 7, 7
        same = linear.select(*linear.state_names)
        assert_allclose(np.hstack([same.A, same.B]), np.hstack([A, B]))
        assert_allclose(A, dyn.jacobian(0, y), atol=1e-12)


def test_columns_follow_the_order_of_declaration():
    slide = eg.Prismatic("x", eg.ground, eg.Body("block", mass=2), axis="x")
    zeta, alpha, lag = eg.Input("zeta"), eg.Input("alpha"), eg.State("lag")
    model = eg.Model("block")
    model.add(
        slide, zeta, alpha, eg.Rate(lag, alpha - eg.t * lag), eg.Actuator("push", slide, zeta + lag)
    )
    for stage in (model, eg.derive(model)):
        linear = eg.linearize(stage, {}, t=3)
        assert (linear.state_names, linear.input_names) == (
            ["x", "x_dot", "lag"],
            ["zeta", "alpha"],
        )
        assert_allclose(np.array(linear.A, float), [[0, 1, 0], [0, 0, 0.5], [0, 0, -3]])
        assert_allclose(np.array(linear.B, float), [[0, 0], [0.5, 0], [0, 1]])


def test_it_goes_straight_into_scipy_and_counts_feedback():
    dyn = compiled("cart_pole")
    linear = eg.linearize(dyn, {"theta": 0})
    assert scipy.signal.StateSpace(*linear).D.shape == (4, 1)
    K = linear.B.T @ scipy.linalg.solve_continuous_are(linear.A, linear.B, np.eye(4), 1)
    law = -(sp.Matrix(K) @ sp.Matrix([*dyn.equations.q, *dyn.equations.u]))[0]
    for stage, inputs in ((dyn, {"F": law}), (dyn, lambda t, y: -K @ y), (dyn.equations, [law])):
        A = sp.Matrix(eg.linearize(stage, {"theta": 0}, inputs).A)
        A = A.xreplace({p: dyn.parameters[p.name] for p in dyn.equations.parameters})
        assert_allclose(np.array(A, float), linear.A - linear.B @ K, atol=1e-7)


def test_the_cart_pole_in_symbols():
    eom = eg.derive(eg.models.load("cart_pole"))
    M, g, l, m = eom.parameters
    linear, square = eg.linearize(eom, {"theta": 0}), 6 * g * (M + m) / (l * (4 * M + m))
    assert list(linear.A[2:, 1]) == [3 * g * m / (4 * M + m), square]
    assert list(linear.B) == [0, 0, 4 / (4 * M + m), 6 / (l * (4 * M + m))]
    assert [sp.cancel(x**2 / square) for x in linear.eigenvalues] == [0, 0, 1, 1]
    assert eg.linearize(eom, {"theta": sp.pi}).A[3, 1] == -square


def test_a_spin_about_the_middle_axis_is_unstable():
    eom, rate = eg.derive(eg.models.load("spinning_body")), sp.Symbol("Omega", positive=True)
    (I1, I2, I3, _), names = eom.parameters, [str(u.func) for u in eom.u]
    linear = eg.linearize(eom, dict(zip(names, (0, rate, 0), strict=True))).select(*names)
    squares = {sp.factor(x**2) for x in linear.eigenvalues}
    assert squares == {0, sp.factor(rate**2 * (I2 - I1) * (I3 - I2) / (I1 * I3))}


def top():
    """A top on a cart, with a lagging drive: a quaternion, a state and an input."""
    body = eg.Body("top", mass=1, com=(0.1, 0.2, 0.3), inertia=(0.2, 0.3, 0.4))
    track = eg.Prismatic("x", eg.ground, eg.Body("cart", mass=2), axis="x")
    model, drive, force = eg.Model("top", gravity=(0, 0, -9)), eg.Input("drive"), eg.State("force")
    model.add(
        eg.Ball("b", track.child, body), track, drive, eg.Rate(force, drive - force * track.u)
    )
    model.add(eg.Actuator("motor", track, force + drive))
    return model


def test_rotations_are_measured_from_the_moving_reference():
    """Follow the reference and a neighbour for a moment, and see how the gap between them grows."""
    dyn = eg.compile(top(), backend="numpy")
    y = np.array([0.5, 0.1, -0.7, 0.5, 0.3, 1, -2, 3, 0.4, 0.8])

    def attitude(y):
        return Rotation.from_quat(np.roll(y[:4], -1))

    def gap_rate(x, h=1e-4):
        turned = attitude(y) * Rotation.from_rotvec(x[:3])
        near = np.append(np.roll(turned.as_quat(), 1), y[4:] + x[3:])
        gaps = []
        for step in (h, -h):
            a, b = (state + step * dyn.rhs(0, state, [2]) for state in (y, near))
            gaps.append(np.append((attitude(a).inv() * attitude(b)).as_rotvec(), (b - a)[4:]))
        return (gaps[0] - gaps[1]) / (2 * h)

    linear = eg.linearize(dyn, y, [2])
    assert linear.state_names[:4] == ["b_rx", "b_ry", "b_rz", "x"]
    assert_allclose(linear.A, differences(gap_rate, np.zeros(9), 1e-4), atol=1e-5)
    assert_allclose(np.array(eg.linearize(dyn.equations, y, [2]).A, float), linear.A, atol=1e-9)


@pytest.mark.parametrize(
    ("name", "state", "inputs"),
    [
        ("four_bar", {"theta": 2, "theta_dot": 3}, [0.4]),
        ("rolling_disc", {"yaw": 1, "lean": 0.4, "yaw_dot": 2, "lean_dot": -1}, []),
        pytest.param(
            "bicycle",
            {"lean": 0.4, "steer": -0.3, "lean_dot": 1, "rear_dot": -9},
            [1, 2],
            marks=pytest.mark.slow,
        ),
    ],
)
def test_it_follows_the_constraints(name, state, inputs):
    dyn = compiled(name)
    y, model = dyn.state(state), dyn.equations.model
    force = measure.reaction(model.joints[0]).force[0]
    linear, output = eg.linearize(dyn, y, inputs, outputs={"F": force}), dyn.function(force)
    assert {*linear.state_names} == {*model.independent}
    kept = [dyn.state_names.index(name) for name in linear.state_names]

    def results(x):
        near = dyn.state(dict(zip(linear.state_names, x, strict=True)))
        return np.append(dyn.rhs(0, near, inputs)[kept], output(0, near, inputs))

    assert_allclose(np.vstack([linear.A, linear.C]), differences(results, y[kept]), 1e-6, 1e-6)


@pytest.mark.slow
def test_the_symbolic_result_follows_the_constraints_too():
    dyn, (angle, rate) = compiled("slider_crank"), sp.symbols("angle rate")
    eom, y = dyn.equations, dyn.state(theta=1, theta_dot=7)
    outputs = {"F": measure.reaction(eom.model["wrist"]).force[0]}
    symbolic = eg.linearize(eom, {"theta": angle, "theta_dot": rate}, [0.3, 2], outputs=outputs)
    at = {p: dyn.parameters[p.name] for p in eom.parameters} | {angle: 1, rate: 7}
    at |= dict(zip(eom.q, y, strict=False))
    for found, expected in zip(
        symbolic, eg.linearize(dyn, y, [0.3, 2], outputs=outputs), strict=True
    ):
        assert_allclose(np.array(found.xreplace(at), float), expected, 1e-9, 1e-9)


def test_a_symbolic_state_is_read_as_a_numeric_one_is():
    eom, x = eg.derive(top()), sp.Symbol("x")  # The coordinate x(t) has the same name.
    state = {"b_qx": sp.Rational(3, 5), "b_wy": 1}
    linear = eg.linearize(eom, state | {"x": x}, outputs={"square": eom.q[4] ** 2})
    assert linear.C[3] == 2 * x
    expected = eg.linearize(eg.compile(eom, backend="numpy"), state).A
    assert_allclose(np.array(linear.A, float), expected, atol=1e-9)


@pytest.mark.slow
def test_a_rolling_sphere_loses_three_speeds_and_one_coordinate():
    ball = eg.Body("ball", mass=1, inertia=eg.inertia.sphere(1, 0.1))
    model = eg.Model("ball", gravity=(0, 0, -9), initial={"b_z": 0.1})
    model.add(eg.Free("b", eg.ground, ball), eg.Rolling("floor", ball, 0.1, "z", None))
    model.add(eg.Force("spring", ball, -7 * measure.position(ball)))
    dyn = eg.compile(model, backend="numpy")
    for linear in (eg.linearize(dyn), eg.linearize(dyn.equations)):
        assert linear.state_names == [
            f"b_{x}" for x in ("x", "y", "rx", "ry", "rz", "wx", "wy", "wz")
        ]
        squares = np.sort((np.array(linear.eigenvalues, complex) ** 2).real)
        assert_allclose(squares, [-5] * 4 + [0] * 4, atol=1e-10)


def test_the_independent_entries_are_chosen_where_none_are_named():
    dyn = compiled("slider_crank")
    assert eg.linearize(dyn, independent=()).state_names == ["theta", "theta_dot"]
    assert eg.linearize(dyn, {"theta": 1}, independent="x").state_names == ["x", "x_dot"]
    with pytest.raises(ArgumentError, match="tie 'x_dot'.*independent="):  # At top dead centre.
        eg.linearize(dyn, independent=["x", "x_dot"])


def test_a_batch_of_parameters():
    dyn = compiled("rolling_disc").with_parameters({"r": [0.1, 0.4]})
    assert_allclose(
        eg.linearize(dyn, {"spin_dot": 0}).eigenvalues[:, -1] ** 2, 7.848 / np.array([0.1, 0.4])
    )


def test_bad_requests_name_their_cause():
    dyn, v = compiled("rolling_disc"), sp.Symbol("v")
    with pytest.raises(ArgumentError, match="'contact' has a residual"):
        eg.linearize(dyn, np.zeros(12))
    with pytest.raises(ArgumentError, match="'x_dot' equal to 5[*]r"):
        eg.linearize(dyn.equations, {"x_dot": v})
    with pytest.raises(SolverError, match="'contact' has a residual"):
        eg.linearize(dyn.equations, {"z": 1})
    with pytest.raises(ArgumentError, match="Did you mean 'lean'"):
        eg.linearize(dyn.equations, {"leen": v})
    with pytest.raises(ArgumentError, match="Did you mean 'lean'"):
        eg.linearize(dyn, independent=["leen"])
    with pytest.raises(ArgumentError, match="depend on 'yaw_dot'"):
        eg.linearize(dyn).select("lean", "lean_dot")
    with pytest.raises(UnknownNameError, match="'z' is no state"):
        eg.linearize(dyn).select("z")


@pytest.mark.parametrize("backend", ["numpy", pytest.param("c", marks=pytest.mark.slow)])
def test_the_jacobian_equals_finite_differences(backend):
    """With a constraint in positions and one in speeds, a quaternion, a state and feedback."""
    model = top()
    tip = model["top"].at(0.3, 0, 0.5)
    model.add(eg.Constraint("guide", measure.position(tip)[2] - sp.sin(eg.t) / 10))
    model.add(eg.Constraint("blade", measure.velocity(tip, axes=tip)[1]))
    dyn = eg.compile(model, backend=backend)
    y = dyn.state(t=0.4, force=2, guess={"b_qy": 0.6, "b_wx": 1, "b_wz": 2, "x_dot": 1})
    laws = {"drive": sp.sin(model["x"].q - measure.velocity(tip)[0])}, lambda t, y: [y[1] * y[6]]
    for inputs in ([1.5], *laws):
        expected = differences(lambda y, v=inputs: dyn.rhs(0.4, y, v), y)
        assert_allclose(dyn.jacobian(0.4, y, inputs), expected, 1e-6, 1e-6)


def test_equations_from_sympy_with_more_coordinates_than_speeds():
    """A unit pendulum, whose two coordinates are the cosine and sine of its angle."""
    c, s, w = me.dynamicsymbols("c s w")
    N, pivot, g = me.ReferenceFrame("N"), me.Point("O"), sp.Symbol("g")
    pivot.set_vel(N, w * (c * N.x + s * N.y))
    kinematics = [c.diff() + s * w, s.diff() - c * w]
    kane = me.KanesMethod(N, [c, s], [w], kinematics)
    kane.kanes_equations([me.Particle("bob", pivot, 1)], [(pivot, -g * N.y)])
    linear = eg.linearize(eg.compile(kane, {g: 9}, "numpy"), [1, 0, 0])
    assert_allclose(linear.A, [[0, 0, 0], [0, 0, 1], [0, -9, 0]], atol=1e-14)


def test_constrained_equations_from_sympy():
    x, y = me.dynamicsymbols("x y")
    method = me.LagrangesMethod(
        (x.diff() ** 2 + y.diff() ** 2) / 2 - 9 * y, [x, y], hol_coneqs=[x**2 + y**2 - 1]
    )
    method.form_lagranges_equations()
    dyn = eg.compile(method, backend="numpy")
    rest = eg.equilibrium(dyn, guess={"x": 0.3, "y": -0.9})
    for linear in (eg.linearize(dyn, *rest), eg.linearize(dyn.equations, {"x": 0, "y": -1})):
        assert linear.state_names == ["x", "x_dot"]
        assert_allclose(np.array(linear.A, float), [[0, 1], [-9, 0]], atol=1e-9)
