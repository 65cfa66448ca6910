"""Loads that depend on reactions or accelerations."""

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose
from scipy.optimize import brentq

import eomgen as eg
from eomgen import measure, shapes
from eomgen.errors import ModelError, SolverError

t = eg.t


def sliding_rod(law=lambda N: N / 2, **initial):
    """Painlevé's rod, of length 2 and unit mass. Its lower end slides along -x."""
    rod, model = eg.Body("rod", 1, inertia=sp.S(1) / 3), eg.Model("rod", gravity=(0, -10, 0))
    end = rod.at(-1)
    floor = eg.Constraint("floor", measure.position(end)[1])
    N = measure.reaction(floor).force[1]
    model.add(eg.Planar("p", eg.ground, rod, axis="z"), floor, eg.Force("rub", end, (law(N), 0, 0)))
    model.initial = {"p_x_dot": -5, **initial}
    return model


@pytest.mark.parametrize("method", ["newton-euler", "lagrange"])
def test_friction_on_a_sliding_rod(method, backend):
    dyn, a, w = eg.compile(eg.derive(sliding_rod(), method), backend=backend), 0.7, 1.5
    y = dyn.state(dict(zip(dyn.state_names[2::3], (a, w), strict=True)))
    N = (10 - w * w * np.sin(a)) / (1 + 3 * np.cos(a) ** 2 - 1.5 * np.sin(a) * np.cos(a))
    expected = [0.5 * N, N - 10, 3 * N * (0.5 * np.sin(a) - np.cos(a))]
    assert_allclose(dyn.rhs(0, y)[3:], expected, rtol=1e-13)
    differences = [(dyn.rhs(0, y + h) - dyn.rhs(0, y - h)) / 2e-6 for h in 1e-6 * np.eye(6)]
    assert_allclose(dyn.jacobian(0, y), np.transpose(differences), atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("law", [lambda N: N / 2, lambda N: sp.tanh(N) / 5])
def test_verify_covers_it(law):
    assert (report := eg.verify(sliding_rod(law))).ok, report


def test_friction_that_jams_is_an_error_that_gives_the_time(backend):
    slide = eg.Prismatic("x", eg.ground, eg.Body("block", 1), axis="x")
    model = eg.Model("jam")
    model.add(slide, eg.Actuator("grab", slide, 1 + t * abs(slide.u.diff(t))))
    with pytest.raises(SolverError, match=r"t = (0\.99|1\b).*'grab'|'grab'.*t = (0\.99|1\b)"):
        eg.simulate(eg.compile(model, backend=backend), (0, 2))


def test_a_law_that_is_not_linear_is_solved_by_iteration(backend):
    """A tyre's grip grows more slowly than its load, which braking shifts."""
    car, model = eg.Body("car", 1000), eg.Model("braking")
    road, load = eg.Prismatic("x", eg.ground, car, axis="x"), lambda a: 5000 - 200 * a
    model.add(road, eg.Actuator("tyre", road, -6 * load(road.u.diff(t)) ** 0.8))
    expected = brentq(lambda a: 1000 * a + 6 * load(a) ** 0.8, -20, 0, xtol=1e-14)
    dyn = eg.compile(model, backend=backend)
    assert_allclose(dyn.rhs(0, np.zeros((3, 2)))[:, 1], expected, rtol=1e-12)


def test_added_mass_slows_a_pendulum():
    model = eg.models.load("bar_pendulum")
    m, l, g = (model.values[x] for k in "mlg" for x in model.values if str(x) == k)
    model.add(eg.Actuator("water", model["pin"], -2 * model["pin"].u.diff(t)))
    expected = np.sqrt(m * g * l / 2 / (m * l * l / 3 + 2))
    assert eg.linearize(model, {"theta": 0}).modes.frequencies == pytest.approx([expected])
    A = eg.linearize(eg.derive(model), {"theta": 0}).A.subs(model.values)
    assert float(A[1, 0]) == pytest.approx(-(expected**2))


def test_what_cannot_take_such_a_load_names_it():
    model = sliding_rod(p_y=0.6)
    with pytest.raises(ModelError, match="closed form cannot take 'rub'"):
        eg.linearize(eg.derive(model))
    model.add(
        eg.Contact("wall", shapes.Plane(eg.ground.at(-9), "x"), shapes.Sphere(model["rod"], 1))
    )
    with pytest.raises(ModelError, match="cannot take 'rub'"):
        eg.simulate(model, (0, 1), dt=1e-3)


def test_an_added_mass_that_follows_the_speed_is_solved_and_not_in_m(backend):
    slide, model = eg.Prismatic("x", eg.ground, eg.Body("hull", 2), axis="x"), eg.Model("hull")
    model.add(slide, eg.Actuator("water", slide, 22 - slide.u**2 * slide.u.diff(t)))
    dyn = eg.compile(model, backend=backend)
    assert (dyn.rhs(0, [0, 3])[1], dyn.mass_matrix([0])) == (pytest.approx(2), 2)
    assert eg.verify(model, backend="numpy").ok


def test_reactions_at_a_jam_are_an_error():
    slide, model = eg.Prismatic("x", eg.ground, eg.Body("block", 1), axis="x"), eg.Model("jam")
    model.add(slide, eg.Actuator("grab", slide, 1 + 2 * abs(slide.u.diff(t))))
    with pytest.raises(SolverError, match="'grab'"):
        eg.compile(model, backend="numpy").reactions(0, [0, 0])


@pytest.mark.slow
@pytest.mark.parametrize("method", ["newton-euler", "lagrange"])
@pytest.mark.parametrize("drag", [0, 0.3])
def test_a_load_that_changes_the_reaction_which_sets_it(method, drag, backend):
    """A mass on a string is pushed outward by a function of the tension, and has added mass."""
    bob, model = eg.Body("bob", 2, (1, 0, 0)), eg.Model("bob", gravity=(0, -10, 0))
    pin = eg.Revolute("a", eg.ground, bob, axis="z")
    push = sp.tanh(measure.reaction(pin, axes=bob).force[0] / 20)
    along = -drag * sp.atan(pin.u.diff(t))
    model.add(pin, eg.Force("f", bob.center, (7 * push, 3 * push + along, 0), axes=bob))
    dyn = eg.compile(eg.derive(model, method), backend=backend)

    def rates(y):
        a, w = y
        R = brentq(
            lambda R: R + 7 * np.tanh(R / 20) - 20 * np.sin(a) + 2 * w * w, -99, 99, xtol=1e-14
        )
        f = 3 * np.tanh(R / 20) - 20 * np.cos(a)
        return np.array([w, brentq(lambda x: 2 * x + drag * np.arctan(x) - f, -99, 99, xtol=1e-14)])

    y = np.array([-0.6, 1.5])
    assert_allclose(dyn.rhs(0, y), rates(y), rtol=1e-11)
    differences = [(rates(y + h) - rates(y - h)) / 2e-5 for h in 1e-5 * np.eye(2)]
    assert_allclose(dyn.jacobian(0, y), np.transpose(differences), atol=1e-7)
