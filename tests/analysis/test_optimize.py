"""Optimal control, against closed forms, published optima, invariances and replays."""

import pickle
import signal

import numpy as np
import pytest
import sympy as sp
from exported import parallelogram
from scipy.spatial.transform import Rotation

import eomgen as eg
from eomgen import biomech as bm
from eomgen import measure
from eomgen.analysis.optimize import ipopt
from eomgen.measure import final, initial, integral

F = eg.Input("F")
EFFORT = integral(F**2)


def sled(*parts, mass=1, **options):
    """A mass on a slide `x`, pushed by `F`. Each of `parts` makes one from that joint."""
    model = eg.Model("sled", **options)
    rail = eg.Prismatic("x", eg.ground, eg.Body("sled", mass), "x")
    model.add(rail, eg.Actuator("F", rail), *(part(rail) for part in parts))
    return model


x, v = sled()["x"].q, sled()["x"].u


def cart_pole():
    model, cart = eg.Model("cart_pole", gravity=(0, -9.81, 0)), eg.Body("cart", 1)
    rail = eg.Prismatic("x", eg.ground, cart, "x")
    hinge = eg.Revolute("theta", cart, eg.Body("pole", 0.3, (0, -0.5, 0)), "z")
    model.add(rail, hinge, eg.Actuator("F", rail))
    return model


def swing_up(stage=None, **options):
    bounds = {"F": (-20, 20), "x": (-2, 2)}
    return eg.optimize(
        stage or cart_pole(), (0, 2), EFFORT, end=[1, np.pi, 0, 0], bounds=bounds, **options
    )


def replayed(best, **options):
    span = best.t[0], best.t[-1]
    return eg.simulate(
        best.dynamics, span, best.y[0], best.controls, t_eval=best.t, rtol=1e-9, **options
    )


def assert_replays(best, tolerance):
    assert (np.abs(replayed(best).y - best.y) <= tolerance * np.ptp(best.y, axis=0).max()).all()


# Published problems


def test_least_time():
    best = eg.optimize(sled(mass=2), (0, (0.1, 5)), final(eg.t), end=[1, 0], bounds={F: (-10, 10)})
    assert best.cost == best.t[-1] == pytest.approx(0.894427, abs=1e-3)
    assert np.abs(best["F"]).max() <= 10
    assert_replays(best, 1e-6)


def test_the_brachistochrone():
    along, height, speed, slope = *map(eg.State, "xyv"), eg.Input("slope")
    model = eg.Model("bead")
    model.add(slope, eg.Rate(speed, 9.81 * sp.cos(slope)))
    model.add(eg.Rate(along, speed * sp.sin(slope)), eg.Rate(height, -speed * sp.cos(slope)))
    best = eg.optimize(model, (0, (0.1, 5)), final(eg.t), end={"x": 2, "y": -1})
    assert best.cost == pytest.approx(0.805564, abs=1e-6)


@pytest.mark.parametrize("how", ["bounds", "subject_to", "limit"])
def test_bryson_and_denham(how):
    options = {"bounds": {"x": (None, 1 / 9)}, "subject_to": [x <= sp.Rational(1, 9)]}
    model = sled(lambda rail: eg.Limit("stop", rail, upper=1 / 9)) if how == "limit" else sled()
    given = {how: options[how]} if how in options else {}
    best = eg.optimize(model, (0, 1), EFFORT / 2, start=[0, 1], end=[0, -1], **given)
    assert best.cost == pytest.approx(4, abs=1e-3)


@pytest.mark.parametrize(
    "backend", ["auto", "numpy", "c", pytest.param("jax", marks=pytest.mark.slow)]
)
def test_the_swing_up(backend):
    best = swing_up(eg.compile(cart_pole(), backend=backend))
    assert best.cost == pytest.approx(58.8077, rel=1e-4)


def test_goddards_rocket():
    h, speed, m, T = *map(eg.State, "hvm"), eg.Input("T")
    drag, model = 310 * speed**2 * sp.exp(-500 * (h - 1)), eg.Model("rocket")
    model.add(T, eg.Rate(h, speed), eg.Rate(speed, (T - drag) / m - 1 / h**2), eg.Rate(m, -2 * T))
    bounds = {"T": (0, 3.5), "h": (1, None), "v": (0, None)}
    best = eg.optimize(
        model, (0, (0, None)), -final(h), start=[1, 0, 1], end={"m": 0.6}, bounds=bounds
    )
    assert -best.cost == pytest.approx(1.01284, abs=1e-5)


@pytest.mark.parametrize("intervals", [40, 50, 70])
def test_an_arm(shared, intervals):
    model = eg.load_urdf(shared / "robots/ur5.urdf", damping=False)
    model.add(*(eg.Actuator(f"{x.name}_torque", x) for x in model.joints if x.coordinates))
    dyn = eg.compile(model)
    ends = {"start": [0, -1, 1, 0, 0, 0], "end": [0.8, -1.5, 0.6, -0.5, 0.5, 0.3]}
    best = eg.optimize(
        dyn,
        (0, 0.5),
        integral(sum(eg.Input(name) ** 2 for name in dyn.input_names)),
        bounds=dict.fromkeys(dyn.input_names, (-150, 150)),
        intervals=intervals,
        **{name: q + [0] * 6 for name, q in ends.items()},
    )
    assert best.cost < 1281.71 * 1.001  # Another half turn of the last wrist saves 0.1% more.
    assert_replays(best, 1e-3)


@pytest.mark.slow
def test_the_quickest_half_turn_is_not_about_its_own_axis():
    """Bilimoria and Wie (1993) give 3.2431 s, against 3.5449 s about that axis."""
    craft, torques = eg.Body("craft", inertia=1), [eg.Input(name) for name in "LMN"]
    model = eg.Model("slew")
    model.add(
        eg.Ball("b", eg.ground, craft), *torques, eg.Torque("jets", craft, torques, axes=craft)
    )
    end = {"b": Rotation.from_rotvec([0, 0, np.pi]), "b_wx": 0, "b_wy": 0, "b_wz": 0}
    best = eg.optimize(
        model, (0, (1, 10)), final(eg.t), end=end, bounds=dict.fromkeys("LMN", (-1, 1))
    )
    assert best.cost == pytest.approx(3.2431, rel=1e-3)
    assert_replays(best, 1e-4)
    # With one pair of jets, four of the conditions at the end hold whatever it does.
    options = {"bounds": {"N": (-1, 1)}, "inputs": {"L": 0, "M": 0}}
    plain = eg.optimize(model, (0, (1, 10)), final(eg.t), end=end, **options)
    assert plain.cost == pytest.approx(3.5449, rel=1e-3)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The mesh is coarse")
def test_walking_as_moco_does(shared):
    import walking

    tracked = walking.track(*(stated := walking.problem(shared)))
    assert tracked.cost < 0.09068 * 1.03
    predicted = walking.predict(*stated, tracked)
    assert predicted.cost < 0.13522 * 1.03
    assert np.ptp(predicted["pelvis_tx"]) / predicted.t[-1] == pytest.approx(1.2, abs=0.01)


# Kinds of model and of problem


@pytest.mark.parametrize(("m", "L", "T"), [(1e-12, 1e-9, 1e-6), (1e6, 1e11, 1e7), (3, 2, 0.5)])
@pytest.mark.parametrize("origin", [0, 1000])
def test_units_and_origin_do_not_matter(m, L, T, origin):
    ends = {"start": [origin * L, 0], "end": [(origin + 1) * L, 0]}
    best = eg.optimize(sled(mass=m), (T, 2 * T), EFFORT, **ends)
    assert best.cost == pytest.approx(12 * m**2 * L**2 / T**3, rel=1e-6, abs=0)


@pytest.mark.parametrize(("m", "L", "T"), [(1e-20, 1e-9, 1e-3), (1e9, 1e6, 1e5)])
def test_the_swing_up_in_other_units(m, L, T):
    model, cart = eg.Model("cart_pole", gravity=(0, -9.81 * L / T**2, 0)), eg.Body("cart", m)
    rail = eg.Prismatic("x", eg.ground, cart, "x")
    hinge = eg.Revolute("theta", cart, eg.Body("pole", 0.3 * m, (0, -L / 2, 0)), "z")
    model.add(rail, hinge, eg.Actuator("F", rail))
    best = eg.optimize(model, (0, 2 * T), EFFORT, end=[L, np.pi, 0, 0])
    assert best.cost / (m**2 * L**2 / T**3) == pytest.approx(58.8077, rel=1e-4)


@pytest.mark.parametrize("wide", [1e10, 1e20, 1e30])
def test_wide_bounds_are_as_none(wide):
    bounds = {"F": (-wide, wide), "x": (-1e10, 1e10)}
    best = eg.optimize(sled(), (0, 1), EFFORT, end=[1, 0], bounds=bounds)
    assert best.cost == pytest.approx(12)


def test_a_bound_in_parameters():
    m = sp.Symbol("m")
    model, bounds = sled(mass=m, values={m: 7}), {"F": (None, 2 * m)}
    best = eg.optimize(model, (0, 1), -final(x), bounds=bounds)
    assert best.cost == pytest.approx(-1, rel=1e-5)


def test_only_the_end_is_free():
    thrown = sled(gravity=(-10, 0, 0), initial={"x_dot": 20})
    best = eg.optimize(thrown, (0, (0.1, 5)), -final(x), inputs={"F": 0})
    assert (best.t[-1], -best.cost) == pytest.approx((2, 20))


def test_a_tiny_motion_that_nothing_foretells():
    best = eg.optimize(sled(), (0, 1), EFFORT, subject_to=final(x) >= 1e-9)
    assert best.cost == pytest.approx(3e-18, rel=1e-3, abs=0)


def test_a_redundant_loop_moves_as_its_one_coordinate_does():
    """The parallelogram is a pendulum with an inertia of 8/3, and a weight of 3 g at 1 m."""
    loop = parallelogram()
    loop.add(eg.Actuator("F", loop["a"]))
    plain, bob = (
        eg.Model("plain", gravity=(0, -9.81, 0)),
        eg.Body("bob", 6, (0, -0.5, 0), 8 / 3 - 1.5),
    )
    plain.add(pin := eg.Revolute("a", eg.ground, bob, "z"), eg.Actuator("F", pin))
    expected = eg.optimize(plain, (0, 1), EFFORT, end=[1, 0]).cost
    whole = eg.compile(loop).state(a=1)
    for end in ({"a": 1, "a_dot": 0}, whole):
        best = eg.optimize(loop, (0, 1), EFFORT, end=end)
        assert best.cost == pytest.approx(expected, rel=1e-5)
        assert np.abs(best["a"] - best["c"]).max() < 1e-6


def test_a_periodic_loop_in_all_its_coordinates():
    dyn = eg.compile(eg.models.load("four_bar"))
    others = [*dyn.equations.q[1:], *dyn.equations.u]
    best = eg.optimize(
        dyn,
        (0, 1),
        integral(eg.Input("M") ** 2),
        start={"theta": 1},
        end={"theta": 1 + 2 * np.pi},
        subject_to=sp.Eq(final(others), initial(others)),
        intervals=100,
    )
    assert best.cost < 1e-6  # With no friction, some speed takes it round in that time unaided.
    assert_replays(best, 1e-3)


def test_a_sleigh_parks_sideways():
    model = eg.models.load("sleigh")
    body, M = model["sleigh"], eg.Input("M")
    model.add(eg.Force("F", body, (F, 0, 0), axes=body), eg.Torque("M", body, (0, 0, M)))
    model.initial = {}
    dyn = eg.compile(model)
    best = eg.optimize(dyn, (0, 5), integral(F**2 + M**2), end=dyn.state(y=1))
    assert np.abs(best[measure.velocity(body, axes=body)[1]]).max() < 1e-4
    assert_replays(best, 1e-3)


@pytest.mark.slow
def test_a_part_that_nothing_moves_ends_where_it_began():
    model = sled(lambda _: eg.Revolute("idle", eg.ground, eg.Body("wheel", inertia=1), "z"))
    best = eg.optimize(model, (0, (0.1, 5)), final(eg.t), end=[1, 0, 0, 0], bounds={F: (-4, 4)})
    assert best.cost == pytest.approx(1, rel=1e-3)


def test_a_whole_turn():
    """It ends at the negative of its quaternion, and about any axis takes 12 (2π)²."""
    craft, torques = eg.Body("craft", inertia=1), [eg.Input(name) for name in "LMN"]
    model = eg.Model("flip")
    model.add(eg.Ball("b", eg.ground, craft), *torques, eg.Torque("jets", craft, torques))
    effort = integral(sum(torque**2 for torque in torques))
    best = eg.optimize(model, (0, 1), effort, end=[-1, 0, 0, 0, 0, 0, 0])
    assert best.cost < 12 * (2 * np.pi) ** 2 * 1.0001  # A wobble may save some.
    assert_replays(best, 1e-3)


def test_a_fine_mesh_keeps_its_order():
    assert swing_up(intervals=1000).error < 1e-8


@pytest.mark.slow
def test_a_spacecraft_that_conserves_its_momentum():
    """Once the craft is at rest, so are its wheels. Saying so changes nothing."""
    model = eg.models.load("gyrostat")
    model.initial = {}
    dyn, bounds = eg.compile(model), {f"tau{i}": (-0.1, 0.1) for i in "123"}
    end = {"attitude": Rotation.from_rotvec([1, 0.5, 0.3])}
    end |= {f"attitude_w{axis}": 0 for axis in "xyz"}
    times = [
        eg.optimize(dyn, (0, (1, 100)), final(eg.t), end=x, bounds=bounds, intervals=20).cost
        for x in (end, end | {f"Omega{i}": 0 for i in "123"})
    ]
    assert times[1] == pytest.approx(times[0], rel=1e-6)


@pytest.mark.parametrize(("stop", "m"), [(False, 1), (True, 1), (False, 1e-24)])
def test_two_bodies_that_fall_and_push_each_other(stop, m):
    """Their mass centre falls freely, and they part as one reduced mass of 3/4 does."""
    a, b = eg.Body("a", m), eg.Body("b", 3 * m)
    model, gap = eg.Model("pair", gravity=(-10, 0, 0)), eg.Prismatic("gap", a, b, "x")
    model.add(eg.Prismatic("x", eg.ground, a, "x"), gap, eg.Actuator("F", gap))
    model.add(*[eg.Limit("stop", gap, upper=9)] * stop)
    best = eg.optimize(model, (0, 1), EFFORT, end=[-5 - 3 / 4, 1, -10, 0])
    assert best.cost / m**2 == pytest.approx(12 * (3 / 4) ** 2)
    assert best.iterations < 10
    with pytest.raises(eg.SolverError, match="breaks the conservation of momentum"):
        eg.optimize(model, (0, 1), EFFORT, end=[-5 - 3 / 4, 1, 0, 0], intervals=5)


def test_a_reaction_in_a_constraint_and_in_a_load():
    """A hoist's rope bears at most 12, so it lifts with an acceleration of 2 at the most."""
    model = sled(gravity=(-10, 0, 0))
    rope = measure.reaction(model["x"]).force[0]
    best = eg.optimize(model, (0, (0.1, 5)), final(eg.t), end={"x": 1}, subject_to=rope <= 12)
    assert best.cost == pytest.approx(1, rel=1e-4)
    added = sled(lambda rail: eg.Actuator("water", rail, -rail.u.diff()))
    assert eg.optimize(added, (0, 1), EFFORT, end=[1, 0]).cost == pytest.approx(48)


def test_an_unknown_parameter_and_one_that_follows_it():
    """A spring tuned to the motion needs no force."""
    k, omega = sp.symbols("k omega")
    model = sled(
        lambda rail: eg.Spring("spring", rail, k), mass=2, values={k: 2 * omega**2, omega: 1}
    )
    model.add(eg.Actuator("idle", model["x"], omega * sp.Max(x - 9, 0)))
    follow = integral(F**2 + 1e6 * (x - sp.sin(5 * eg.t) / 10) ** 2)
    best = eg.optimize(model, (0, 1), follow, start={}, unknown="omega", bounds={omega: (0, None)})
    assert best.parameters == {"omega": pytest.approx(5, rel=1e-5)}
    assert best.dynamics.parameters["k"] == pytest.approx(50, rel=1e-4)


def test_an_unknown_with_no_value_and_one_that_only_bounds():
    peak, gear = sp.symbols("peak gear")
    best = eg.optimize(
        sled(), (0, 1), peak, end=[1, 0], unknown=[peak], subject_to=[peak >= F, -peak <= F]
    )
    assert best.cost == pytest.approx(4, rel=1e-3)
    model = sled(lambda rail: eg.Actuator("wind", rail, gear))
    best = eg.optimize(model, (0, 1), EFFORT, end=[1, 2], unknown=[gear])
    assert best.parameters["gear"] == pytest.approx(2, rel=1e-5)


@pytest.mark.filterwarnings("ignore:The mesh is coarse")  # With no mass, the acceleration is 0/0.
def test_an_unknown_keeps_its_sign_or_is_refused():
    """The force that is wanted would need a mass of -1."""
    cost = integral((F + 6 - 12 * eg.t) ** 2)
    m = sp.Symbol("m", positive=True)
    best = eg.optimize(sled(mass=m), (0, 1), cost, end=[1, 0], unknown=[m])
    assert (best.parameters["m"], best.cost) == pytest.approx((0, 12), abs=1e-5)
    with pytest.raises(eg.SolverError, match="came to m = -1, .*Give `bounds`"):
        eg.optimize(sled(mass=sp.Symbol("m")), (0, 1), cost, end=[1, 0], unknown=["m"])


@pytest.mark.parametrize("is_list", [False, True])
def test_the_gains_of_a_given_law(is_list):
    """The regulator of a double integrator with the least ∫ (x² + F²) has the gains 1 and √2."""
    k, c = sp.symbols("k c")
    model = sled(lambda rail: eg.Actuator("lift", rail), initial={"x": 1}, gravity=(-3, 0, 0))
    laws = {"F": -k * x - c * v, "lift": 3}
    inputs = list(laws.values()) if is_list else laws
    best = eg.optimize(model, (0, 15), integral(F**2 + x**2), inputs=inputs, unknown=[k, c])
    assert best.parameters == pytest.approx({"k": 1, "c": 2**0.5}, rel=1e-3)
    assert_replays(best, 1e-3)


def test_a_start_that_follows_an_unknown():
    x0 = sp.Symbol("x0")
    model = sled(lambda rail: eg.Spring("s", rail, 1, x0), values={x0: 0}, initial={"x": x0})
    best = eg.optimize(model, (0, 1), EFFORT, end=[3, 0], unknown=[x0])
    assert best["x"][0] == pytest.approx(best.parameters["x0"]) == pytest.approx(3)


def tied_sleds(**options):
    """A second unit mass, `w`, is held a length L ahead of the first."""
    L, model = sp.Symbol("L"), sled(**options)
    follower = eg.Prismatic("w", eg.ground, eg.Body("follower", 1), "x")
    model.add(follower, eg.Constraint("rod", follower.q - x - L))
    model.values[L] = 1
    return model, EFFORT + (L - 2) ** 2


@pytest.mark.parametrize("initial_w", [0, 2 * sp.Symbol("L")])
def test_the_models_start_does_not_fix_an_unknown_length(initial_w):
    model, cost = tied_sleds(independent=["x", "x_dot"], initial={"w": initial_w})
    best = eg.optimize(model, (0, 1), cost, end={"x": 1, "x_dot": 0}, unknown="L", intervals=5)
    assert best.parameters["L"] == pytest.approx(2)
    assert best.y[0] == pytest.approx([0, 2, 0, 0], abs=1e-6)
    assert best.cost == pytest.approx(12 * 2**2)


def test_a_start_that_an_unknown_leaves_open_is_refused():
    model, cost = tied_sleds()
    with pytest.raises(eg.ArgumentError, match="'x', 'w' change with the unknown"):
        eg.optimize(model, (0, 1), cost, unknown="L")


def test_an_unknown_that_is_only_in_the_values_of_others():
    (model, _), (half, L) = tied_sleds(independent=["x", "x_dot"]), sp.symbols("half L")
    model.values |= {L: 2 * half, half: 0.5}
    best = eg.optimize(model, (0, 1), EFFORT + (half - 2) ** 2, unknown=[half], intervals=5)
    assert best.y[0] == pytest.approx([0, 4, 0, 0], abs=1e-6)
    assert best.dynamics.parameters["L"] == pytest.approx(4)


def test_an_unknown_at_the_end_of_its_range_does_not_fix_another():
    part = sp.Symbol("part")
    model, cost = tied_sleds(mass=1 - part, values={part: 1}, independent=["x", "x_dot"])
    options = {"unknown": [part, "L"], "bounds": {part: (0, 1)}, "intervals": 5}
    best = eg.optimize(model, (0, 1), cost + (part - 0.5) ** 2, **options)
    assert best.parameters == pytest.approx({"part": 0.5, "L": 2}, abs=1e-4)


def test_a_coupling_overrules_an_initial_value_that_holds_an_unknown():
    m = sp.Symbol("m")
    model = sled(mass=m, values={m: 1}, initial={"w": m})
    follower = eg.Prismatic("w", eg.ground, eg.Body("follower", 1), "x")
    model.add(follower, eg.Coupling("gear", follower, 2 * x))
    best = eg.optimize(model, (0, 1), EFFORT + (m - 2) ** 2, unknown=[m], intervals=5)
    assert best.parameters["m"] == pytest.approx(2)


@pytest.mark.parametrize("length", [1, sp.Symbol("L") + eg.t**2])
def test_constraints_that_cease_to_be_redundant_are_refused(length):
    model, cost = tied_sleds()
    model.add(eg.Constraint("second", model["w"].q - x - length))
    start = {"x": 0, "x_dot": 0}
    with pytest.raises(eg.SolverError, match="has a residual"):
        eg.optimize(model, (0, 1), cost, start=start, unknown="L", intervals=5)


def test_a_motion_across_a_singularity_of_the_chosen_speeds_is_refused():
    model = sled(lambda rail: eg.Speed("v", sp.cos(rail.q) * rail.u))
    with pytest.raises(eg.SolverError, match="'v' is singular by t"):
        eg.optimize(model, (0, 1), EFFORT, end=[2.5, 0], intervals=11)


def test_new_values_reach_a_parameter_that_follows_an_unknown():
    m, density, size, width = sp.symbols("m density size width")
    values = {m: density * size, size: 2 * width, density: 1, width: 1}
    model = sled(lambda rail: eg.Potential("flat", density * width), mass=m, values=values)
    dyn, options = eg.compile(model), {"unknown": [density], "bounds": {density: (1, 2)}}
    for each, mass in ((dyn, 2), (dyn.with_parameters({width: 3}), 6)):
        best = eg.optimize(each, (0, 1), EFFORT, end=[1, 0], intervals=5, **options)
        assert best.cost == pytest.approx(12 * mass**2, rel=1e-4)


def carried(motion, how):
    """The sled's rail is on a base that moves."""
    model, base = eg.Model("carried"), eg.Body("base", 1)
    slide = eg.Prismatic("s", eg.ground, base, "x")
    rail = eg.Prismatic("x", base, eg.Body("sled", 1), "x")
    moved = eg.Prescribed("moved", slide, motion)
    model.add(slide, rail, eg.Actuator("F", rail))
    model.add(moved if how == "prescribed" else eg.Constraint("moved", slide.q - motion))
    return model


@pytest.mark.parametrize("how", ["prescribed", "constraint"])
def test_a_corner_in_a_motion_is_refused_only_if_it_gives_an_impulse(how):
    ramp = sp.Max(eg.t - 0.43, 0)
    with pytest.raises(eg.ModelError, match=r"corner at t = 0\.43"):
        eg.optimize(carried(ramp, how), (0, 1), EFFORT, end={"x": 0}, intervals=8)
    for motion in (sp.Max(eg.t - 2, 0) + eg.t**4, ramp**4 + eg.t**2):
        best = eg.optimize(carried(motion, how), (0, 1), EFFORT, intervals=20)
        assert best["x"][-1] == pytest.approx(-float(motion.subs(eg.t, 1)), rel=1e-4)


def test_a_jump_in_a_motion_warns():
    with pytest.warns(eg.EomgenWarning, match="jump of 1 in its position at t = 0.43"):
        eg.optimize(carried(sp.Heaviside(eg.t - 0.43), "prescribed"), (0, 1), EFFORT, intervals=5)


def test_it_warns_where_the_model_or_a_table_ends():
    model = sled(lambda rail: eg.Assumption("near", rail.q < 0.55))
    with pytest.warns(eg.EomgenWarning, match="'near' .* does not hold"):
        eg.optimize(model, (0, 1), EFFORT, end=[1, 0], intervals=5)
    windy, cost = sled(lambda rail: eg.Actuator("wind", rail)), EFFORT + final(eg.t)
    with pytest.warns(eg.EomgenWarning, match="covers only t = 0 to 1"):
        eg.optimize(windy, (0, (0.5, 5)), cost, end=[1, 0], inputs={"wind": ([0, 1], [0, 0])})


@pytest.mark.slow
def test_an_input_function_is_resolved_however_late_the_end_may_be():
    windy = sled(lambda rail: eg.Actuator("wind", rail))
    options = {"inputs": {"wind": lambda t, y: np.sin(20 * t) / 2}, "bounds": {F: (-1, 1)}}
    assert_replays(eg.optimize(windy, (0, (0.1, 1000)), final(eg.t), end=[1, 0], **options), 1e-3)


def test_a_free_end_slides_along_an_input_function_as_along_its_formula():
    windy, cost = sled(lambda rail: eg.Actuator("wind", rail)), EFFORT + final(eg.t)
    found, expected = (
        eg.optimize(windy, (-3, (None, 1)), cost, end=[1, 0], inputs={"wind": wind}).cost
        for wind in (lambda t, y: np.sin(3 * t), sp.sin(3 * eg.t))
    )
    assert found == pytest.approx(expected)
    with pytest.raises(eg.ArgumentError, match="'wind' is not finite at t = 2"):
        eg.optimize(windy, (0, (1, 3)), cost, inputs={"wind": lambda t, y: np.nan if t > 2 else 0})


def test_a_motion_that_takes_no_time_is_refused():
    with pytest.raises(eg.SolverError, match="takes no time"):
        eg.optimize(sled(), (5, (5, 6)), final(eg.t))


def test_a_cost_that_is_not_linear_in_its_measures():
    """The effort 12 / T³, times T⁴, plus 3 / T, is least at T = 1/2."""
    T = final(eg.t)
    for cost in (
        EFFORT * T**4 + 3 / T,
        integral(F**2 * T**4) + 3 / T,
        sp.sqrt(EFFORT**2) * T**4 + 3 / T,
    ):
        best = eg.optimize(sled(), (0, (0.1, 2)), cost, end=[1, 0])
        assert (best.cost, best.t[-1]) == pytest.approx((12, 0.5), rel=1e-4)


def test_an_integral_as_a_constraint():
    best = eg.optimize(sled(), (0, 1), -final(x), end={v: 0}, subject_to=EFFORT <= 48)
    assert best["x"][-1] == pytest.approx(2, rel=1e-5)


def test_tracking_a_table_and_an_equation_along_the_way():
    times = np.linspace(0, 1, 30)
    wanted = eg.interpolate(times, times**3)(eg.t)
    best = eg.optimize(sled(), (0, 1), integral((x - wanted) ** 2))
    assert np.allclose(best["F"], 6 * best.t, atol=1e-3)
    best = eg.optimize(sled(), (0, 1), EFFORT, subject_to=sp.Eq(F, 2 * eg.t))
    assert np.allclose(best["x"], best.t**3 / 3)


@pytest.mark.parametrize("start", [None, {}])
@pytest.mark.parametrize("is_table", [False, True])
def test_an_equation_in_positions_holds_to_the_ends(start, is_table):
    times = np.linspace(0, 1, 30)
    wanted = eg.interpolate(times, times**3)(eg.t) if is_table else eg.t**3
    best = eg.optimize(sled(), (0, 1), EFFORT, start=start, subject_to=sp.Eq(x, wanted))
    assert np.allclose(best["F"], 6 * best.t, atol=1e-6)


@pytest.mark.slow
def test_the_least_fuel():
    """It pushes, coasts and brakes, for a time b at each end: b (3 - b) = 1."""
    problem = {"t_span": (0, 3), "end": [1, 0], "bounds": {"F": (-1, 1)}}
    with pytest.raises(eg.SolverError, match=r"constraints are met.*corner in Abs\(F\)"):
        eg.optimize(sled(), cost=integral(abs(F)), intervals=10, **problem)
    burn = eg.Input("burn")
    model = sled(lambda _: burn)
    best = eg.optimize(model, cost=integral(burn), subject_to=[burn >= F, burn >= -F], **problem)
    assert best.cost == pytest.approx(3 - 5**0.5, rel=2e-3)


@pytest.mark.parametrize(
    "wind",
    [3, ([0, 2], [3, 3]), lambda t, y: 3.0, 3 + 0.0 * x + sp.sin(x) ** 2 + sp.cos(x) ** 2 - 1],
    ids=["number", "table", "function", "expression"],
)
@pytest.mark.parametrize("end", [1, (0.5, 1)], ids=["fixed", "free"])
def test_given_inputs(wind, end):
    model = sled(lambda rail: eg.Actuator("wind", rail))
    best = eg.optimize(model, (0, end), integral((F + 3) ** 2), end=[1, 0], inputs={"wind": wind})
    assert best.cost == pytest.approx(12, rel=1e-4)
    assert np.allclose(best["wind"], 3)
    assert_replays(best, 1e-6)


@pytest.mark.parametrize(
    "curves",
    [eg.DeGrooteCurves(), eg.ThelenCurves(), eg.MillardCurves()],
    ids=["groote", "thelen", "millard"],
)
@pytest.mark.filterwarnings("ignore:The mesh is coarse.*m_activation")  # Its rate has a corner.
def test_a_muscle_lifts_a_weight(curves):
    model, load = (
        eg.Model("lift", gravity=(9.81, 0, 0), initial={"x": 0.3, "m_activation": 0.2}),
        eg.Body("load", 10),
    )
    muscle = eg.Muscle("m", eg.Path(eg.ground, load), 500, 0.1, 0.2, curves=curves)
    model.add(eg.Prismatic("x", eg.ground, load, "x"), muscle)
    cost = integral(eg.Input("m") ** 2)
    best = eg.optimize(model, (0, 0.4), cost, end={"x": 0.28, "x_dot": 0}, intervals=100)
    assert 0.01 <= best["m"].min() < best["m"].max() <= 1
    assert_replays(best, 0.01)


@pytest.mark.parametrize("curves", [eg.DeGrooteCurves(), eg.ThelenCurves(), eg.MillardCurves()])
@pytest.mark.filterwarnings("ignore:The mesh is coarse.*m_")
def test_an_elastic_tendon(curves):
    """The tendon is slack at the start, and takes up the load within an interval or two."""
    model = eg.Model("lift", gravity=(9.81, 0, 0), initial={"x": 0.3, "m_activation": 0.2})
    load = eg.Body("load", 10)
    muscle = eg.Muscle(
        "m", eg.Path(eg.ground, load), 500, 0.1, 0.2, 0.2, curves=curves, elastic=True
    )
    model.add(eg.Prismatic("x", eg.ground, load, "x"), muscle)
    cost = integral(eg.Input("m") ** 2)
    best = eg.optimize(model, (0, 0.4), cost, end={"x": 0.28, "x_dot": 0}, intervals=100)
    assert best.iterations < 50
    assert replayed(best)["x"] == pytest.approx(best["x"], abs=1e-3)


def test_compliant_contact_bears_the_weight():
    def floor(rail):
        shapes = eg.shapes.Plane(eg.ground, "x"), eg.shapes.Point(rail.child)
        return eg.Contact("floor", *shapes, stiffness=1000, exponent=1)

    rest = [sp.Eq(final(s), initial(s)) for s in (x, v)]
    model = sled(floor, gravity=(-10, 0, 0))
    best = eg.optimize(model, (0, 0.1), EFFORT, start={}, subject_to=rest, guess={"x": -0.1})
    assert np.allclose(best["x"], -0.01)


# An answer that can be trusted


def test_the_error_follows_the_mesh_and_the_replay():
    with pytest.warns(eg.EomgenWarning, match="mesh is coarse.*more `intervals`"):
        swing_up(intervals=6)
    errors = []
    for intervals in (50, 100):
        best = swing_up(intervals=intervals)
        drift = (np.abs(replayed(best).y - best.y) / np.ptp(best.y, axis=0)).max()
        assert drift / 30 < best.error < 30 * drift
        errors.append(best.error)
    assert errors[0] / errors[1] == pytest.approx(2**4, rel=0.5)


def test_the_error_covers_integrals_and_constraints():
    """Each acts for less than an interval."""
    narrow = integral(1e6 * sp.exp(-(((eg.t - 0.5) / 0.002) ** 2)) * (x - 1) ** 2)
    with pytest.warns(eg.EomgenWarning, match="mesh is coarse: by t = 0.51, integral"):
        eg.optimize(sled(), (0, 1), EFFORT + narrow, end=[0, 0])
    gate = x >= sp.Piecewise((1, abs(eg.t - 0.505) < 0.003), (-9, True))
    with pytest.warns(eg.EomgenWarning, match="mesh is coarse: by t = 0.51, the constraint x >="):
        eg.optimize(sled(), (0, 1), EFFORT, end=[0, 0], subject_to=gate)


@pytest.mark.slow
@pytest.mark.parametrize(("latest", "cost"), [(5, final(eg.t)), (None, EFFORT)])
def test_a_cost_with_no_least_value(latest, cost):
    with pytest.raises(eg.SolverError, match="may have no least value"):
        eg.optimize(sled(), (0, (0, latest)), cost, end=[1, 0], intervals=10)


def test_a_warm_start_from_no_effort():
    still = eg.optimize(sled(), (0, 1), EFFORT, end=[0, 0])
    best = eg.optimize(sled(), (0, 1), EFFORT * final(x), end=[1, 0], guess=still)
    assert best.cost == pytest.approx(12)


def test_a_warm_start():
    first = swing_up()
    assert swing_up(guess=first).iterations <= 2 < first.iterations
    assert swing_up(guess=pickle.loads(pickle.dumps(first)), intervals=200).iterations <= 4
    series = bm.TimeSeries(first.t, {"/jointset/pin/theta/value": first["theta"], "other": first.t})
    for guess in (replayed(first), series, {"theta": (first.t, first["theta"]), "F": 1}):
        assert swing_up(guess=guess).cost == pytest.approx(first.cost)


@pytest.mark.slow
def test_it_is_drawn(tmp_path):
    best = swing_up()
    assert len(eg.plot(best).axes) >= 3
    eg.animate(best, tmp_path / "best.gif")
    assert (tmp_path / "best.gif").read_bytes().startswith(b"GIF")


def test_what_cannot_be_done_names_its_worst_constraint():
    with pytest.raises(eg.SolverError, match=r"is missed by \S+ at t = ") as error:
        eg.optimize(sled(), (0, 1), EFFORT, end=[1, 0], bounds={"F": (-1, 1)}, intervals=10)
    assert np.abs(error.value.iterate["F"]).max() <= 1


def test_ends_that_contradict_each_other():
    twice = [sp.Eq(final(x), 1), sp.Eq(2 * final(x), 3)]
    with pytest.raises(eg.SolverError, match="contradict each other. The constraint final"):
        eg.optimize(sled(), (0, 1), EFFORT, subject_to=twice)


def test_ctrl_c_stops_it(monkeypatch, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job has none.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    seen, iteration = [], ipopt._Calls.iteration

    def interrupted(calls, mode, count, *rest):
        seen.append(count)
        if count == 2:
            signal.raise_signal(signal.SIGINT)
        return iteration(calls, mode, count, *rest)

    monkeypatch.setattr(ipopt._Calls, "iteration", interrupted)
    with pytest.raises(KeyboardInterrupt):
        swing_up()
    assert seen == [0, 1, 2]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cost": F**2}, "changes along the motion.*measure.integral"),
        ({"cost": 3}, "does not depend on the motion"),
        ({"cost": final(eg.t)}, "with a free end"),
        ({"cost": "F**2"}, "number or a SymPy expression"),
        ({"cost": integral(sp.Symbol("w") * F)}, "'w' is not a parameter"),
        ({"cost": integral(eg.Input("G"))}, "refers to"),
        ({"cost": integral(sp.log(x - 5))}, "The cost, or its derivative, is NaN"),
        (
            {"subject_to": sp.sqrt(0.5 - x) >= 0.1, "end": [1, 0]},
            "NaN or infinite at the guess at t = 0.5",
        ),
        ({"t_span": (1, 0)}, "an end after it"),
        ({"t_span": (0, (2, 1))}, "Swap them"),
        ({"t_span": 2}, r"\(start, end\)"),
        ({"bounds": {"F": (1, -1)}}, "Swap them"),
        ({"bounds": {"F": 1}}, r"must be \(lower, upper\)"),
        ({"bounds": {"x": (1, 2)}}, "At the start 'x' is 0, outside its bounds"),
        ({"bounds": {"xx": (1, 2)}}, "Did you mean 'x'"),
        ({"bounds": {"F": (0, 1)}, "inputs": {"F": 0}, "start": {}}, "not optimised"),
        ({"subject_to": [x >= 1]}, "x >= 1 is missed by 1 at t = 0, by the values that are held"),
        ({"subject_to": [final(x) == 1]}, "sympy.Eq"),
        ({"subject_to": [x]}, "takes relations"),
        ({"end": [1, 2, 3]}, "`end` needs 2"),
        ({"end": {"y": 1}}, "'y' is no state entry"),
        ({"unknown": ["k"]}, "not a parameter of the model, the cost"),
        ({"guess": {"x": ([0, 1], [0])}}, r"a number, or \(times, values\)"),
        ({"guess": {"x": np.nan}}, "must be finite"),
        ({"inputs": {"F": 1}}, "Nothing is left to optimise"),
        ({"inputs": {"F": lambda t, y: -y[0]}, "start": {}}, "SymPy expression"),
        ({"intervals": 0}, "whole number"),
        ({"intervals": 10**9}, "fewer `intervals`"),
        ({"tolerance": 0}, "positive"),
        ({"tolerance": 1000}, "at most 0.1"),
        ({"end": {"x": (1, 2)}}, r"For a range, put relations on measure.final\(\)"),
        ({"bounds": {"x": (0, eg.t)}}, "Put a relation in `subject_to`"),
        ({"guess": {"x": np.zeros(9)}}, r"a number, or \(times, values\)"),
        ({"guess": {"x": ([0, 0], [0, 1])}}, "rising times"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(options, message):
    with pytest.raises(eg.EomgenError, match=message):
        eg.optimize(sled(), **{"t_span": (0, 1), "cost": EFFORT} | options)


def test_rigid_contact_is_refused_with_the_cure():
    with pytest.raises(eg.ModelError, match="is rigid. Give a Contact a `stiffness`"):
        eg.optimize(eg.models.load("bouncing_ball"), (0, 1), final(eg.t))


def test_a_measure_of_a_whole_motion_belongs_to_optimize():
    with pytest.raises(
        eg.ModelError, match=r"integral\(F\(t\)\*\*2\) is a value of a whole motion"
    ):
        eg.compile(sled(), backend="numpy").function(EFFORT)
