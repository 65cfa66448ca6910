"""Small cases with known answers, by both methods."""

import itertools

import numpy as np
import pytest
import sympy as sp
from sympy.core.function import AppliedUndef

import eomgen as eg
from eomgen import ground, measure, t
from eomgen.errors import ArgumentError, ModelError

g = 9.81


@pytest.fixture(params=["newton-euler", "lagrange"])
def derived(request):
    def derived(*parts, gravity=(0, 0, 0)):
        model = eg.Model("m", gravity)
        model.add(*parts)
        return eg.derive(model, request.param)

    return derived


@pytest.fixture
def compiled(derived):
    return lambda *parts, **options: eg.compile(derived(*parts, **options), backend="numpy")


def wheel(name, inertia=1):
    return eg.Body(name, 1, inertia=inertia)


def test_results_do_not_depend_on_the_order_of_declarations_or_queries(compiled):
    a, b = wheel("a"), wheel("b")
    parts = eg.Revolute("j", ground, a, "z"), eg.Revolute("k", a.at(1), b, "z")
    queries = [measure.velocity(b.at(1)), measure.acceleration(a.at(1)), measure.position(b)]
    for joints, order in itertools.product([parts, parts[::-1]], [[0, 1, 2], [2, 1, 0]]):
        dyn = compiled(*joints)
        found = {i: dyn.function(queries[i])(0, dyn.state(j_dot=1, k_dot=2)) for i in order}
        assert found[0] == pytest.approx([0, 4, 0])


@pytest.mark.parametrize("kind", ["path", "joint", "potential"])
def test_a_spring_between_two_masses_counts_once(compiled, kind):
    a, b = eg.Body("a", 2), eg.Body("b", 3)
    first = eg.Prismatic("x1", ground, a, "x")
    second = eg.Prismatic("x2", (a if kind == "joint" else ground).at(1), b, "x")
    spring = {
        "path": eg.Spring("k", eg.Path(a, b), 10, 1),
        "joint": eg.Spring("k", second, 10),
        "potential": eg.Potential("k", 5 * (measure.distance(a, b) - 1) ** 2),
    }
    dyn = compiled(first, second, spring[kind])
    asked = [measure.acceleration(a)[0], measure.acceleration(b)[0], measure.potential_energy()]
    assert dyn.function(asked)(0, dyn.state(x2=0.1)) == pytest.approx([0.5, -1 / 3, 0.05])


def test_no_rate_of_a_quaternion_and_no_acceleration_is_in_the_equations(derived):
    top = eg.Body("top", 2, (0, 0, 1), (1, 2, 3))
    ball, b = eg.Ball("j", ground, top), sp.Symbol("b")
    drag = eg.Force("drag", top.center, -b * measure.position(top.center).diff(t))
    eom = derived(ball, drag, eg.Torque("odd", top, (ball.coordinates[1].diff(t), 0, 0)))
    held = sp.Tuple(*eom.mass_matrix, *eom.forcing, *eom.kinematics)
    assert not held.atoms(sp.Derivative)
    assert held.atoms(AppliedUndef) == {*eom.q, *eom.u}


def test_a_coordinate_that_moves_no_inertia_is_named(compiled):
    on_the_axis = eg.Body("bob", 2, (0.1, 0.2, 0.3))
    for body, axis in [(eg.Body("bob"), "z"), (on_the_axis, (1, 2, 3))]:
        with pytest.raises(ModelError, match="'spin' moves no inertia"):
            compiled(eg.Revolute("spin", ground, body, axis)).rhs(0, [0.1, 0.2])


def test_a_missing_parameter_is_never_taken_as_one(derived):
    mass, arm, stiffness = sp.symbols("mass arm stiffness")
    hinge = eg.Revolute("j", ground, eg.Body("bob", mass, (arm, 0, 0)), "z")
    eom = derived(hinge, eg.Spring("k", hinge, stiffness))
    with pytest.raises(ArgumentError, match="(?s)Did you mean 'mass'.*'arm', 'mass', 'stiffness'"):
        eg.compile(eom, {"mas": 1}, backend="numpy")


def test_a_quaternions_length_does_not_scale_the_rotation(compiled):
    top = eg.Body("top", 2, (0, 1, 0), 1)
    dyn = compiled(eg.Ball("j", ground, top), gravity=(0, 0, -g))
    y = [2, 0, 0, 0, 0, 0, 0]
    assert dyn.function(measure.orientation(top))(0, y) == pytest.approx(np.eye(3))
    assert dyn.rhs(0, y)[4:] == pytest.approx([-2 * g / 3, 0, 0])


def test_prescribed_motion_is_substituted(compiled):
    cart, bob = eg.Body("cart", 5), eg.Body("bob", 1, (0, -0.5, 0))
    slider, hinge = eg.Prismatic("x", ground, cart, "x"), eg.Revolute("theta", cart, bob, "z")
    shaken = eg.Custom("x", ground, cart, position=(t**2, 0, 0))
    for base in ([slider, eg.Prescribed("drive", slider, t**2)], [shaken]):
        dyn = compiled(*base, hinge, gravity=(0, -g, 0))
        assert dyn.rhs(3, [0, 0]) == pytest.approx([0, -4])


def test_asking_for_a_reaction_changes_nothing(derived):
    hinge = eg.Revolute("theta", ground, eg.Body("bob", 2, (0, -1, 0)), "z")
    eom, untouched = (derived(hinge, gravity=(0, -g, 0)) for _ in "ab")
    tension = measure.reaction(hinge, axes=hinge.child).force[1]
    eom.closed_form(tension)
    found = eg.compile(eom, backend="numpy").function(tension)(0, [np.pi / 3, 3])
    assert found == pytest.approx(27.81)
    assert (eom.mass_matrix, eom.forcing) == (untouched.mass_matrix, untouched.forcing)


def test_a_free_body_obeys_eulers_equations(derived):
    A, B, C = sp.symbols("A B C")
    eom = derived(eg.Ball("j", ground, eg.Body("b", 1, inertia=(A, B, C))))
    x, y, z = eom.u
    assert eom.mass_matrix == sp.diag(A, B, C)
    euler = sp.Matrix([(B - C) * y * z, (C - A) * z * x, (A - B) * x * y])
    assert sp.expand(eom.forcing - euler).is_zero_matrix


def test_with_an_absolute_angle_tau_is_not_the_joint_torque(derived):
    a, b = wheel("a", 2), wheel("b", 3)
    first, second = eg.Revolute("j", ground, a, "z"), eg.Revolute("k", a, b, "z", absolute=True)
    eom = derived(first, second, eg.Actuator("motor", second), eg.Spring("s", second.q, 7))
    (motor,) = eom.inputs
    assert eom.mass_matrix == sp.diag(2, 3)
    assert list(eom.forcing) == [-motor, motor - 7 * second.q]


@pytest.mark.parametrize("axis", ["z", "-z"])
def test_an_absolute_angle_is_from_the_ground_whatever_lies_between(compiled, axis):
    a, b, c, d, e = map(wheel, "abcde")
    dyn = compiled(
        eg.Planar("p", ground.at(rotation=eg.rotation("z", 0.3)), a, "-z"),
        eg.Revolute("j", a.at(1, rotation=eg.rotation("x", sp.pi / 2)), b, "y", absolute=False),
        eg.Screw("k", b.at(rotation=eg.rotation("xz", -sp.pi / 2, 0.4)), c, "z", 1),
        eg.Revolute("m", c, d.at(rotation=eg.rotation("z", 2)), "-z", absolute=True),
        eg.Revolute("n", d.at(1), e, axis, absolute=True),
    )
    y = np.random.default_rng(0).uniform(-1, 1, 14)
    expected = np.array(eg.rotation(axis, y[6]), float)
    assert dyn.function(measure.orientation(e))(0, y) == pytest.approx(expected)


def test_a_gear_and_an_armature_add_their_inertia(derived):
    n, J = sp.symbols("n J")
    first = eg.Revolute("j", ground, wheel("a", 2), "z")
    second = eg.Revolute("k", ground, wheel("b", 3), "x", armature=J)
    eom = derived(
        first, second, eg.Coupling("gear", second, n * first.q), eg.Damper("d", second, 5)
    )
    assert sp.expand(eom.mass_matrix[0] - (2 + (3 + J) * n**2)) == 0
    assert eom.forcing[0] == -5 * n**2 * first.u


def test_a_bead_on_a_parabola(compiled):
    cart, bead = eg.Body("cart"), eg.Body("bead", 2)
    x, y = eg.Prismatic("x", ground, cart, "x"), eg.Prismatic("y", cart, bead, "y")
    expected = -(2 * g * 0.5 + 4 * 0.5 * 3**2) / (1 + 4 * 0.5**2)
    for wire in (eg.Coupling("wire", y, x.q**2), eg.Constraint("wire", y.q - x.q**2)):
        dyn = compiled(x, y, wire, gravity=(0, -g, 0))
        state = dyn.state(x=0.5, x_dot=3)
        assert dyn.function(measure.acceleration(bead)[0])(0, state) == pytest.approx(expected)


def test_where_and_in_which_axes_a_load_acts(compiled):
    a, b = wheel("a"), wheel("b")
    hinges = eg.Revolute("j", ground, a, "z"), eg.Revolute("k", ground.at(1), b, "z")
    cases = [
        (eg.Force("f", a.at(2), (3, 0, 0)), [-6, 0]),
        (eg.Force("f", a.at(2), (0, 3, 0), axes=a), [6, 0]),
        (eg.Force("f", a, (0, 100, 0), point=(0.3, 0, 0)), [30, 0]),
        (eg.Force("f", a, (0, 100, 0), point=(0.3, 0, 0), against=b), [30, 70]),
        (eg.Torque("f", b, (0, 0, 2), against=a), [-2, 2]),
        (eg.Actuator("f", eg.Path(a.at(1), b.at(0, 1)), 5), [5, -5]),
    ]
    for load, expected in cases:  # The first wheel is a quarter turn round.
        found = compiled(*hinges, load).forward_dynamics([np.pi / 2, 0], [0, 0])
        assert found == pytest.approx(expected)


def test_states_and_inputs_follow_q_and_u(compiled):
    slider, lag, command = (
        eg.Prismatic("x", ground, wheel("a"), "x"),
        eg.State("lag"),
        eg.Input("c"),
    )
    sensed = eg.Rate(eg.State("sensed"), slider.u.diff(t))
    parts = eg.Rate(lag, 2 * (command - lag)), command, eg.Actuator("f", slider, 3 * lag), sensed
    assert compiled(slider, *parts).rhs(0, [0, 7, 1, 0], [5]) == pytest.approx([7, 3, 8, 3])


def test_the_derivative_of_a_measure_is_never_silently_zero(derived):
    bob = eg.Body("bob", 1, (1, 0, 0))
    hinge = eg.Revolute("j", ground, bob, "z")
    eom, height = derived(hinge), measure.position(bob.center)[1]
    assert eom.closed_form(height.diff(hinge.q)) == sp.cos(hinge.q)
    assert eom.closed_form(height.diff(t).diff(hinge.u)) == sp.cos(hinge.q)
    assert eom.closed_form((height**2).diff(hinge.q, 2) / 2) == sp.cos(2 * hinge.q)


def test_a_potential_may_hold_the_slope_of_a_measure(derived):
    bob = eg.Body("bob", 1, (1, 0, 0))
    hinge = eg.Revolute("j", ground, bob, "z")
    height, climb = measure.position(bob.center)[1], measure.velocity(bob.center)[1]
    for cosine in (
        height.diff(hinge.q),
        sp.Derivative(height, hinge.q),
        climb.diff(hinge.u),
        measure.jacobian(bob.center)[4, 0],
    ):
        assert derived(hinge, eg.Potential("v", cosine)).forcing[0] == sp.sin(hinge.q)


def test_a_constraint_acts_along_the_speeds_in_the_rate_of_a_state_that_it_holds(compiled):
    a, b, travel = wheel("a"), wheel("b"), eg.State("travel")
    x, y = eg.Prismatic("x", ground, a, "x"), eg.Prismatic("y", ground, b, "y")
    odometer = eg.Rate(travel, measure.velocity(a)[0])
    cable = eg.Constraint("cable", measure.position(b)[1] - travel)
    dyn = compiled(x, y, odometer, cable, eg.Force("pull", a, (2, 0, 0)))
    asked = [measure.acceleration(b)[1], measure.reaction(x).force[0]]
    assert dyn.function(asked)(0, np.zeros(5)) == pytest.approx([1, 0])  # The slider is smooth.
