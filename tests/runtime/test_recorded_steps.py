"""A control loop's own steps, as a trajectory."""

import pickle

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose

import eomgen as eg
from eomgen import measure
from eomgen.errors import ArgumentError, SolverError
from eomgen.shapes import Plane, Sphere


def puck(*, damping=0):
    model = eg.Model("puck")
    slide = eg.Prismatic("x", eg.ground, eg.Body("puck", 2), "x")
    model.add(slide, eg.Actuator("F", slide), eg.Damper("drag", slide, damping))
    return eg.compile(model, backend="numpy")


@pytest.mark.parametrize("form", [np.asarray, list, lambda x: {"F": x[0]}])
def test_states_and_inputs_are_kept_though_the_loop_reuses_its_arrays(form):
    dyn = puck()
    step, y, force = dyn.stepper(0.5, record=True), np.zeros(2), np.zeros(1)
    for k, force[0] in enumerate([4, -8]):
        y[:] = step(1 + k, y, form(force), count=2)
    run = eg.Trajectory.from_stepper(step)
    assert_allclose(run.t, [1, 1.5, 2, 2.5, 3])
    assert_allclose(run["x"], [0, 0.25, 1, 1.5, 1])
    assert_allclose(pickle.loads(pickle.dumps(run))["F"], [4, 4, -8, -8, -8])
    assert_allclose(run[measure.acceleration(dyn.equations.model["puck"])[0]], run["F"] / 2)


def test_a_batch_is_an_ensemble():
    step, y = puck().stepper(1, record=True), [0, 0]
    for k in range(2):
        y = step(k, y, [[2], [4], [6]])
    run = eg.Trajectory.from_stepper(step)
    assert_allclose(run["x"], np.outer([1, 2, 3], [0, 0.5, 2]))
    assert run.ok.all()


def test_contact_forces_come_along_and_it_can_be_drawn(tmp_path, backend):
    ball, model = eg.Body("ball", 2), eg.Model("rest", gravity=(0, 0, -10), initial={"z": 0.1})
    model.add(lift := eg.Prismatic("z", eg.ground, ball, "z"), eg.Actuator("F", lift))
    model.add(eg.Contact("floor", Plane(eg.ground, "z"), Sphere(ball, 0.1)))
    dyn = eg.compile(model, backend=backend)
    step, y = dyn.stepper(0.01, record=True), dyn.state()
    for k in range(3):
        y = step(0.01 * k, y, np.array([5.0 * k]))
    run = eg.Trajectory.from_stepper(step)
    assert_allclose(run["floor"][:, 2], [20, 20, 15, 10], atol=1e-6)
    eg.animate(run, tmp_path / "rest.gif", fps=1)
    assert (tmp_path / "rest.gif").stat().st_size


def test_what_is_no_single_run_is_refused():
    dyn = puck()
    for step in (dyn.stepper(1), dyn.stepper(1, record=True), np.zeros(3)):
        with pytest.raises(ArgumentError, match="record=True"):
            eg.Trajectory.from_stepper(step)
    step = dyn.stepper(1, record=True)
    for y, cause in (([0, 0], "its own time"), ([[0, 0]], "same batch")):
        step.history.clear()
        step(0, [0, 0]), step(0, y)
        with pytest.raises(ArgumentError, match=cause):
            eg.Trajectory.from_stepper(step)


def test_the_errors_lead_to_the_cure():
    states = np.zeros((3, 2))
    for given in (states, [*states], (np.arange(3), states), puck().stepper(1)):
        with pytest.raises(ArgumentError, match="from_stepper"):
            eg.plot(given)
    stiff = puck(damping=1e6)
    with pytest.raises(SolverError, match='method="contact"'):
        stiff.stepper(0.1)(0, [0, 1], count=100)
    assert abs(stiff.stepper(0.1, "contact")(0, [0, 1], count=100)[1]) < 1


@pytest.mark.parametrize("method", ["rk4", "contact"])
def test_a_step_over_a_singularity_of_the_chosen_speeds_fails(method):
    model, pin = eg.Model("rotor"), eg.Revolute("a", eg.ground, eg.Body("b", inertia=1), axis="z")
    model.add(pin, eg.Speed("v", sp.cos(pin.q) * pin.u))
    dyn = eg.compile(model, backend="numpy")
    step, y = dyn.stepper(0.01, method), dyn.state(a=[0, 1], a_dot=1)
    assert_allclose(step(0, y, count=30)[:, 0], [0.3, 1.3], atol=0.01)
    with pytest.raises(SolverError, match=r"In member \[1\]: .*'v' is singular by t = 0\.5"):
        step(0, y, count=100)  # The second passes a right angle at t = π/2 - 1.


def test_a_recorded_run_warns_of_a_broken_assumption():
    model, rail = eg.Model("sled"), eg.Prismatic("x", eg.ground, eg.Body("sled", 1), axis="x")
    model.add(rail, eg.Assumption("short", rail.q < 0.25))
    step = eg.compile(model, backend="numpy").stepper(0.1, record=True)
    step(0, [0, 1], count=5)
    with pytest.warns(UserWarning, match="At t = 0.3, Assumption 'short'"):
        eg.Trajectory.from_stepper(step)


def test_the_contact_step_refuses_a_load_on_an_acceleration():
    """The mass matrix is then not symmetric."""
    a, b = (eg.Prismatic(x, eg.ground, eg.Body(x.upper(), 1), axis="x") for x in "ab")
    model = eg.Model("wake")
    model.add(a, b, eg.Actuator("push", b, 2), eg.Actuator("wake", a, b.u.diff(eg.t) / 2))
    dyn = eg.compile(model, backend="numpy")
    assert_allclose(dyn.stepper(1)(0, np.zeros(4)), [0.5, 1, 1, 2])
    with pytest.raises(eg.ModelError, match="contact step cannot take 'wake'"):
        dyn.stepper(1, "contact")
