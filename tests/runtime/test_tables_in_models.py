"""Tables in every kind of part, on every back end, in every export, and at their corners."""

import pickle
import re
import time

import numpy as np
import pytest
import sympy as sp
from exported import results, slider
from scipy import interpolate as si

import eomgen as eg
from eomgen.graph.lowering import Lowering
from eomgen.graph.nodes import Graph
from eomgen.graph.passes import Evaluation
from eomgen.graph.switches import switches

t = eg.t
X, Y = np.array([-3, -1.3, 0.2, 1.1, 1.5, 2.4, 3]), np.array([-3, -0.5, 0.8, 2, 3])
CURVE, MAP = np.sin(X), np.sin(np.add.outer(X, Y)) * np.outer(1 + X, Y)
PERIODIC = si.CubicSpline(X, [*CURVE[:-1], CURVE[0]], bc_type="periodic")
BOUNDED = si.CubicSpline(X, CURVE, extrapolate=False)
STATES = np.random.default_rng(0).uniform(-3, 3, (37, 2))


def law(x, u, terms=1):
    """With many `terms` it is long enough for JAX's loop."""
    pchip, grid = eg.interpolate(X, CURVE, "pchip"), eg.interpolate((X, Y), MAP)
    waves = sum(eg.interpolate(PERIODIC)(5 * x + k) for k in range(terms))
    return pchip(u).diff(u) + grid(x, u) + eg.interpolate(BOUNDED)(x) + waves


def law_by_scipy(x, u, terms=1):
    waves = sum(PERIODIC(5 * x + k) for k in range(terms))
    grid = si.RectBivariateSpline(X, Y, MAP).ev(x, u)
    return si.PchipInterpolator(X, CURVE)(u, 1) + grid + BOUNDED(x) + waves


@pytest.mark.slow
@pytest.mark.parametrize(("backend", "terms"), [("numpy", 1), ("c", 1), ("jax", 1), ("jax", 40)])
def test_back_ends(backend, terms):
    dyn = eg.compile(slider(lambda x, u: law(x, u, terms)), backend=backend)
    states = np.vstack([STATES, [4, 0]])
    expected = law_by_scipy(*states.T, terms)
    np.testing.assert_allclose(dyn.rhs(0, states)[:, 1], expected, atol=1e-12)
    np.testing.assert_allclose([dyn.rhs(0, y)[1] for y in states], expected, atol=1e-12)


@pytest.mark.slow
def test_jax_differentiates_them():
    import jax

    dyn = eg.compile(slider(law), backend="jax")
    x, u = STATES[0]
    by_x = si.RectBivariateSpline(X, Y, MAP).ev(x, u, dx=1) + BOUNDED(x, 1) + 5 * PERIODIC(5 * x, 1)
    with jax.enable_x64(True):
        assert float(jax.grad(lambda y: dyn.rhs(0, y)[1])(STATES[0])[0]) == pytest.approx(by_x)


@pytest.mark.slow
@pytest.mark.parametrize("language", ["c", "numpy", "jax", "matlab"])
def test_exports(language, tmp_path):
    import jax

    states = np.vstack([STATES[:5], [4, 0]])
    with jax.enable_x64(True):
        found = results(
            language, slider(law), tmp_path, [("rhs", {"t": 0, "y": y}) for y in states]
        )
    np.testing.assert_allclose(np.array(found)[:, 1], law_by_scipy(*states.T), atol=1e-12)


def bead(shape, way):
    """A unit mass that slides without friction along z = shape(x)."""
    model, body = eg.Model("bead", gravity=(0, 0, -10)), eg.Body("bead", mass=1)
    if way == "joint":
        x = sp.Function("x", real=True)(t)
        model.add(eg.Custom("wire", eg.ground, body, [x], position=(x, 0, shape(x))))
        return model
    cart = eg.Body("cart")
    x, z = eg.Prismatic("x", eg.ground, cart, "x"), eg.Prismatic("z", cart, body, "z")
    tie = eg.Coupling("wire", z, shape(x.q)) if way == "coupling" else None
    model.add(x, z, tie or eg.Constraint("wire", z.q - shape(x.q)))
    return model


@pytest.mark.slow
@pytest.mark.parametrize("way", ["joint", "coupling", "constraint"])
@pytest.mark.parametrize("variables", [1, 2])
def test_a_bead_on_a_tabulated_parabola(way, variables):
    curve, grid = eg.interpolate(X, X**2), eg.interpolate((X, Y), np.outer(X, Y))
    model = bead(curve if variables == 1 else lambda x: grid(x, x), way)
    dyn, x, u = eg.compile(model, backend="numpy"), 0.7, 1.3
    y = [x, x * x, u, 2 * x * u] if way == "constraint" else [x, u]
    assert dyn.rhs(0, y)[len(y) // 2] == pytest.approx(-(20 * x + 4 * x * u * u) / (1 + 4 * x * x))
    poles = np.linalg.eigvals(eg.linearize(dyn, np.zeros(len(y))).A)
    assert poles.imag.max() == pytest.approx(np.sqrt(20))
    assert eg.verify(model, states=2).ok


def test_closed_forms_reports_and_pickles(tmp_path):
    model = slider(law)
    eom, (x, u) = pickle.loads(pickle.dumps(eg.derive(model))), STATES.T
    q, speed = model["x"].q, model["x"].u
    forcing, step = eom.forcing[0], 1e-5
    np.testing.assert_allclose(sp.lambdify((q, speed), forcing)(x, u), law_by_scipy(x, u))
    by_u = (law_by_scipy(x, u + step) - law_by_scipy(x, u - step)) / (2 * step)
    for found in forcing.diff(speed), eg.linearize(eom, {"x": q, "x_dot": speed}).A[1, 1]:
        np.testing.assert_allclose(sp.lambdify((q, speed), found)(x, u), by_u, atol=1e-7)
    again = eg.compile(slider(lambda x, u: forcing), backend="numpy")
    np.testing.assert_allclose(again.rhs(0, STATES)[:, 1], law_by_scipy(x, u))
    dyn = pickle.loads(pickle.dumps(eg.compile(eom, backend="numpy")))
    np.testing.assert_allclose(dyn.rhs(0, STATES)[:, 1], law_by_scipy(x, u))
    for suffix in ("html", "tex"):
        eg.report(eom, tmp_path / f"report.{suffix}")


def test_a_grid_and_its_derivatives_print_by_its_name():
    grid = eg.interpolate((X, Y), MAP, name="tyre")
    model = slider(grid)
    q, speed = model["x"].q, model["x"].u
    model.add(eg.Potential("well", grid(q, 2 * q)))
    eom = eg.derive(model)
    assert eom.forcing[0] == grid(q, speed) - grid(q, 2 * q).diff(q)
    assert "effort: tyre(x, x')" in str(model)
    for text in str(eom), str(eom.steps):
        assert set(re.findall(r"tyre\w*", text)) == {"tyre", "tyre_x", "tyre_y"}
    spline, (x, u) = si.RectBivariateSpline(X, Y, MAP), STATES.T / 2
    expected = spline.ev(x, u) - spline.ev(x, 2 * x, dx=1) - 2 * spline.ev(x, 2 * x, dy=1)
    found = eg.compile(eom, backend="numpy").rhs(0, STATES / 2)[:, 1]
    np.testing.assert_allclose(found, expected)


def corners_of(table, grid):
    """Return the points of a grid after which the table's switches change branch."""
    graph, x = Graph(), sp.Symbol("x")
    node = graph.variable()
    branches = [s.branch for s in switches([Lowering(graph, lambda _: node)(table(x))])]
    found = np.array([Evaluation({node: a}).each(branches) for a in grid])
    return list(grid[:-1][np.diff(found, axis=0).any(axis=1)])


def test_only_true_corners_are_switches():
    grid = np.arange(-20, 20) / 4 + 0.125
    points, zigzag = [0, 1, 2, 3], np.array([0, 1, 0, 1])
    values = np.outer(zigzag, zigzag)
    cubic, linear = (eg.interpolate((points, points), values, k) for k in ("cubic", "linear"))
    assert corners_of(eg.interpolate(points, zigzag), grid) == []
    assert corners_of(lambda x: cubic(x, x), grid) == []
    assert corners_of(eg.interpolate(PERIODIC), grid) == []
    assert corners_of(eg.interpolate(points, zigzag, "linear"), grid) == [0.875, 1.875]
    assert corners_of(lambda x: linear(x, 0.5), grid) == [0.875, 1.875]
    for start in (0, 1):
        saw = si.PPoly([[1], [0]], [start, start + 4], extrapolate="periodic")
        assert (
            corners_of(eg.interpolate(saw), grid)
            == [start + k - 0.125 for k in (-4, 0, 4)][: 3 - start]
        )


PULSE = [0, 1, 1.001, 1.002, 3], [0, 0, 1000, 0, 0]  # Its area is 1.


@pytest.mark.parametrize("method", ["dopri", "DOP853"])
@pytest.mark.parametrize(
    ("force", "impulse"),
    [
        (eg.interpolate(*PULSE, "linear")(t), 1),
        (eg.interpolate((PULSE[0], [0, 1]), np.outer(PULSE[1], [0, 2]), "linear")(t, 0.5), 1),
        (eg.interpolate(si.BSpline([0, *PULSE[0], 3], PULSE[1], 1, "periodic"))(t), 3),
    ],
)
def test_a_run_meets_a_short_pulse(force, impulse, method):
    run = eg.simulate(slider(lambda x, u: force), (0, 9), method=method)
    assert run["x_dot"][-1] == pytest.approx(impulse)


def shaken(motion):
    """A free mass on a base that moves: it stays where it is."""
    base, mass = eg.Body("base"), eg.Body("mass", 1)
    lift, gap = eg.Prismatic("lift", eg.ground, base, "z"), eg.Prismatic("gap", base, mass, "z")
    model = eg.Model("shaken")
    model.add(lift, gap, eg.Prescribed("road", lift, motion))
    return model


@pytest.mark.parametrize("kind", ["linear", "pchip", "cubic"])
def test_prescribed_motion(kind, backend):
    road = eg.interpolate([0, 0.5, 1, 1.7, 2], [0, 0, 1, -1, 0.5], kind)
    dyn = eg.compile(shaken(road(t)), backend=backend)
    start = dyn.state(gap_dot=-float(road(t).diff(t).subs(t, 0)))
    run = eg.simulate(dyn, (0, 3), start, outputs={"road": road(t)})
    np.testing.assert_allclose(run["gap"], -run["road"], atol=1e-6)


def test_a_run_may_span_a_spline_that_ends_in_nan():
    spline = si.Akima1DInterpolator([0, 0.1, 0.3, 0.7], [1, 2, 0, 1])
    model = slider(lambda x, u: eg.interpolate(spline)(t))
    assert eg.simulate(model, (0, 0.7))["x_dot"][-1] == pytest.approx(spline.integrate(0, 0.7))
    with pytest.raises(eg.SolverError):
        eg.simulate(model, (0, 1))


def test_a_corner_in_a_coupling_or_at_a_linearisation_is_warned_of():
    vee = eg.interpolate([-1, 0, 1], [1, 0, 2], "linear")
    dyn = eg.compile(bead(vee, "coupling"), backend="numpy")
    with pytest.warns(eg.EomgenWarning, match="jump"):
        eg.simulate(dyn, (0, 1), dyn.state(x=0.5))
    with pytest.warns(eg.EomgenWarning, match="corner"):
        eg.linearize(eg.compile(slider(lambda x, u: vee(x)), backend="numpy"), np.zeros(2))


@pytest.mark.parametrize("power", [1, 3])
def test_a_long_table_finds_its_piece(power, backend):
    points, heights = np.linspace(-1, 2, 101) ** power, np.arange(100.0)
    steps = eg.interpolate(si.PPoly(heights[None], points))
    at = np.concatenate([points, np.nextafter(points, -9), [-1e300, 1e300]])
    found = eg.compile(slider(lambda x, u: steps(x)), backend=backend).rhs(0, np.c_[at, at])
    assert list(found[:, 1]) == list(np.clip(np.searchsorted(points, at, "right") - 1, 0, 99))


@pytest.mark.slow
def test_large_tables_stay_quick(backend):
    x, y, start = np.linspace(-3, 3, 10_000), np.linspace(-3, 3, 100), time.process_time()
    curve, grid = eg.interpolate(x, np.sin(x)), eg.interpolate((y, y), np.outer(y, y**2))
    dyn = eg.compile(slider(lambda x, u: curve(x) + grid(x, u)), backend=backend)
    found = [dyn.rhs(0, state)[1] for state in np.tile(STATES, (100, 1))][: len(STATES)]
    assert time.process_time() - start < 5
    x, u = STATES.T
    np.testing.assert_allclose(found, np.sin(x) + x * u**2, atol=1e-12)
