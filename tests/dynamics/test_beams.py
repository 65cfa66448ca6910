"""Flexible beams, against the published values, closed forms and conservation laws."""

import pickle
import re

import numpy as np
import pytest
import sympy as sp
from scipy.integrate import solve_bvp
from scipy.interpolate import CubicHermiteSpline
from scipy.spatial.transform import Rotation

import eomgen as eg
from eomgen import measure
from eomgen.errors import EomgenWarning, LimitError, ModelError

m, L, EI, J, g, P, s = sp.symbols("m L EI J g P s", positive=True)
t = eg.t
CANTILEVER = 3.516015, 22.034492, 61.697214  # In units of sqrt(EI / (m L³)).


def clamped(beam, *parts, **options):
    model = eg.Model("clamped", **options)
    model.add(eg.Weld("root", eg.ground, beam), *parts)
    return model


def on_hub(beam, *parts, inertia=0, **options):
    hub, model = eg.Body("hub", inertia=inertia), eg.Model("rotor", **options)
    model.add(eg.Revolute("theta", eg.ground, hub, "z"), eg.Weld("root", hub, beam), *parts)
    return model


def squared_frequencies(model):
    """From M and f at rest and straight, which is steady for a prescribed spin too."""
    dyn = eg.compile(model)
    n = len(dyn.state_names) // 2
    return np.sort(np.linalg.eigvals(-dyn.jacobian(0, np.zeros(2 * n))[n:, :n]).real)


def cubic(xi):
    return [xi**2, xi**3]


# Frequencies and buckling


@pytest.mark.parametrize("axis", "yz")
def test_a_cantilever_has_its_frequencies_and_damping(axis):
    beam = eg.Beam("b", 2, 3, **{f"stiffness_{axis}": 24}, modes=6, damping=0.02)
    modes = eg.linearize(eg.compile(clamped(beam))).modes
    assert modes.frequencies[:3] == pytest.approx(CANTILEVER, rel=2e-7)
    assert modes.damping_ratios == pytest.approx([0.02] * 6)


@pytest.mark.slow
def test_the_highest_mode_allowed_is_still_exact():
    found = squared_frequencies(clamped(eg.Beam("b", 1, 1, 1, modes=30)))
    assert found[-1] == pytest.approx((29.5 * np.pi) ** 4, rel=1e-9)


def test_a_tip_mass_equal_to_its_own():
    beam = eg.Beam("b", 1, 1, 1, modes=6)
    model = clamped(beam, eg.Weld("tip", beam.at(1), eg.Body("mass", 1)))
    assert np.sqrt(squared_frequencies(model)[:2]) == pytest.approx([1.557298, 16.250085], rel=1e-3)


@pytest.mark.parametrize(
    ("spin", "out_of_plane"),
    [(2, (4.137320, 22.614922)), (5, (6.449545, 25.446080)), (10, (11.202328, 33.640366))],
)
def test_spin_stiffens_it(spin, out_of_plane):
    squares = np.square(out_of_plane)
    for stiffness, expected in (((None, 1), squares), ((1, None), squares - spin**2)):
        model = on_hub(eg.Beam("b", 1, 1, *stiffness, modes=6))
        model.add(eg.Prescribed("spin", model["theta"], spin * t))
        assert np.sqrt(squared_frequencies(model)[:2]) == pytest.approx(np.sqrt(expected), rel=1e-3)


@pytest.mark.parametrize("by", ["weight", "end load"])
def test_a_column_buckles(by):
    """Greenhill's load, and Euler's."""
    beam = eg.Beam("b", 1, 1, 1, modes=6)

    def least(load):
        if by == "weight":
            return squared_frequencies(clamped(beam, gravity=(-load, 0, 0)))[0]
        return squared_frequencies(clamped(beam, eg.Force("P", beam.at(1), (-load, 0, 0))))[0]

    critical = 7.837347 if by == "weight" else np.pi**2 / 4
    assert least(critical * 0.999) > 0 > least(critical * 1.001)


def test_a_follower_force_makes_it_flutter_at_becks_load():
    beam = eg.Beam("b", 1, 1, 1, modes=8)
    model = clamped(beam, eg.Force("P", beam.at(1), (-P, 0, 0), axes=beam.at(1)))
    eom = eg.derive(model)
    below, above = (
        np.linalg.eigvals(eg.compile(eom, {P: 20.051 * k}).jacobian(0, np.zeros(16))).real.max()
        for k in (0.998, 1.002)
    )
    assert below < 1e-6
    assert above > 0.1


@pytest.mark.slow
def test_a_pinned_tip_closes_a_loop():
    """Clamped and simply supported: β L = 3.926602."""
    beam = eg.Beam("b", 1, 1, 1, modes=10)
    model = clamped(beam, eg.Constraint("prop", measure.position(beam.at(1))[1]))
    modes = eg.linearize(eg.compile(model)).modes
    assert modes.frequencies[0] == pytest.approx(3.926602**2, rel=2e-4)


def test_two_beams_end_to_end_are_one():
    a, b = (
        eg.Beam(name, 0.5, 0.5, 1, modes=lambda x: [x**k for k in range(2, 8)]) for name in "ab"
    )
    found = squared_frequencies(clamped(a, eg.Weld("splice", a.at(0.5), b)))
    assert np.sqrt(found[:3]) == pytest.approx(CANTILEVER, rel=1e-4)


def test_spin_up_of_kane_ryan_and_banerjee():
    beam = eg.Beam("b", 10, 12, 1.4e4, modes=4)
    model, w = on_hub(beam), 2 * sp.pi / 15
    rate = sp.Piecewise((0.4 * (t - sp.sin(w * t) / w), t < 15), (6, True))
    model.add(eg.Prescribed("spin", model["theta"], rate, order=1))
    run = eg.simulate(model, (0, 20), t_eval=np.linspace(0, 20, 2001))
    lag = -run[measure.position(beam.at(10), axes=beam)[1]]
    assert lag.max() == pytest.approx(0.574, rel=0.02)
    assert run.t[lag.argmax()] == pytest.approx(6.76, rel=0.02)
    assert np.abs(lag[run.t > 15]).max() < 0.02


# Printing


@pytest.mark.parametrize("method", ["newton-euler", "lagrange"])
def test_a_hub_with_one_shape_prints_as_the_textbook_has_it(method):
    beam = eg.Beam("b", L, m, EI, modes=lambda xi: xi**2)
    model = on_hub(beam, inertia=J)
    eom, (y,), omega = eg.derive(model, method), beam.coordinates, model["theta"].u
    softening = m * (sp.Rational(1, 5) - sp.Rational(4, 15))  # ∫ φ² - ∫ (1 - ξ²) φ'² / 2.
    M = sp.Matrix([[J + m * L**2 / 3 + softening * y**2, m * L / 4], [m * L / 4, m / 5]])
    f = sp.Matrix(
        [-2 * softening * y * y.diff(t) * omega, (softening * omega**2 - 4 * EI / L**3) * y]
    )
    assert sp.expand(eom.mass_matrix - M).is_zero_matrix
    assert sp.expand(eom.forcing - f).is_zero_matrix
    assert sp.count_ops([eom.mass_matrix, eom.forcing]) <= sp.count_ops([M, f]) + 2


def test_a_cantilever_mode_prints_as_numbers_with_no_noise():
    eom = eg.derive(on_hub(eg.Beam("b", L, m, EI, modes=1), inertia=J))
    y = eom.q[1]
    assert sp.degree(eom.mass_matrix[0, 0], y) == 2
    assert eom.mass_matrix[1, 1] == 0.25 * m
    assert float(eom.mass_matrix[0, 1] / (m * L)) == pytest.approx(1 / 1.875104069**2)


def test_displays_round_the_modal_integrals_and_keep_typed_numbers(tmp_path):
    model = on_hub(eg.Beam("b", L, m, EI, modes=1), inertia=1.2345678)
    eg.report(model, tmp_path / "rotor.tex")
    eom = eg.derive(model)
    for text in (str(eom), eom._repr_latex_(), (tmp_path / "rotor.tex").read_text()):
        numbers = set(re.findall(r"\d\.\d+", text))
        assert {f"{1 / 1.875104069**2:.5g}", "1.2345678"} <= numbers
        assert max(map(len, numbers)) == len("1.2345678")


def test_a_report_names_a_beams_symbols(tmp_path):
    bus, beam = eg.Body("bus", inertia=J), eg.Beam("panel", L, m, EI, modes=lambda xi: [xi**2])
    model = eg.Model("probe")
    model.add(eg.Revolute("theta", eg.ground, bus, "z"), eg.Weld("root", bus, beam))
    eg.report(model, tmp_path / "probe.txt")
    text = (tmp_path / "probe.txt").read_text()
    assert "deflection of panel along y, in shape 1" in text
    assert re.search(r"EI +EI +bending stiffness of 'panel'", text)
    assert r"y_{\mathrm{panel},1}" in eg.derive(model)._repr_latex_()


def test_a_rigid_arm_is_not_shown_as_a_cross_section():
    beam = eg.Beam("b", 4, 1, 1)
    arm = beam.at(2).at(1, 5)
    assert repr(arm) == "b.at(2, 0, 0).at(1, 5, 0)"
    assert repr(beam.at(3, 5)) == "b.at(3, 5, 0)"
    assert repr(beam.center.at(0, 1)) == "b.center.at(0, 1, 0)"
    assert "b at (2, 0, 0) and then (1, 5, 0)" in str(clamped(beam, eg.Marker("m", arm)))


# Statics, and what a cross-section carries


def test_a_prop_between_its_own_cross_sections_bears_three_eighths():
    beam = eg.Beam("b", 1, 1, 10, modes=lambda xi: [xi**2, xi**3, xi**4])
    prop = eg.Constraint("prop", measure.position(beam.at(1), beam, relative_to=beam)[1])
    dyn = eg.compile(clamped(beam, prop, gravity=(0, -8, 0)), backend="numpy")
    found = dyn.reactions(0, eg.equilibrium(dyn).y)["prop"]
    assert found.force == pytest.approx([0, 3, 0], abs=1e-3)


def test_a_cubic_is_exact_under_a_tip_load():
    beam = eg.Beam("b", L, m, EI, modes=cubic)
    model = clamped(beam, eg.Force("P", beam.at(L), (0, P, 0)), eg.Marker("at_s", beam.at(s)))
    dyn = eg.compile(model, {m: 1, L: 2, EI: 5e5, P: 3, s: 0.7})
    y = eg.equilibrium(dyn).y
    assert dyn.function(measure.position(beam.at(s))[1])(0, y) == pytest.approx(
        3 * 0.7**2 * (3 * 2 - 0.7) / (6 * 5e5)
    )
    assert dyn.function(measure.potential_energy(beam))(0, y) == pytest.approx(9 * 8 / (6 * 5e5))
    assert dyn.function(measure.bending_moment(beam, s))(0, y) == pytest.approx([0, 0, 3 * 1.3])


@pytest.mark.parametrize("spread", [False, True])
def test_shear_and_moment_under_its_own_weight_or_an_even_load(spread):
    beam = eg.Beam("b", 2, 3, 1e6, 2e6, modes=2)
    model = clamped(beam, gravity=(0, 0, 0) if spread else (0, -4, -5))
    model.add(*[eg.Force("wind", beam.center, (0, -12, -15))] * spread)
    dyn = eg.compile(model)
    y = eg.equilibrium(dyn).y
    for x in (0, 0.5, 2):
        cut = measure.reaction(beam.at(x))
        weight = np.array([0, 4, 5]) * 1.5 * (2 - x)
        assert dyn.function(cut.force)(0, y) == pytest.approx(weight, abs=1e-8)
        moment = np.cross([(2 - x) / 2, 0, 0], weight)
        assert dyn.function(cut.moment)(0, y) == pytest.approx(moment, abs=1e-4)


def test_a_vibrating_beam_carries_ei_times_its_curvature():
    beam, beta = eg.Beam("b", 1, 1, 7, modes=2), 4.694091133
    dyn = eg.compile(clamped(beam))
    sigma = (np.cosh(beta) + np.cos(beta)) / (np.sinh(beta) + np.sin(beta))
    for x in (0, 0.3, 0.8):
        a = beta * x
        curvature = -(beta**2) * (np.cosh(a) + np.cos(a) - sigma * (np.sinh(a) + np.sin(a))) / 2
        found = dyn.function(measure.bending_moment(beam, x)[2])(0, dyn.state({"b_y2": 1e-6}))
        assert found == pytest.approx(7e-6 * curvature, rel=1e-6)


def test_a_spinning_beam_is_in_tension():
    beam = eg.Beam("b", L, m, EI, modes=cubic)
    model = on_hub(beam, inertia=J)
    eom, omega = eg.derive(model), model["theta"].u
    tension = eom.closed_form(-measure.reaction(beam.at(L / 2), beam).force[0])
    straight = tension.subs(dict.fromkeys(beam.coordinates, 0)).doit()
    assert sp.simplify(straight - 3 * m * L * omega**2 / 8) == 0


def test_a_cable_from_root_to_tip_loads_the_sections_between():
    beam = eg.Beam("b", 1, 1, 1e5, modes=cubic)
    cable = eg.Actuator("cable", eg.Path(beam.at(0.2, 0.1), beam.at(0.9, 0.1)), -10)
    dyn = eg.compile(clamped(beam, cable))
    y = eg.equilibrium(dyn).y
    found = [dyn.function(measure.bending_moment(beam, x)[2])(0, y) for x in (0.1, 0.5, 0.95)]
    assert found == pytest.approx([0, 1, 0], abs=1e-4)


def test_a_loaded_tip_is_near_the_elasticas():
    """Even at the largest slope that passes without a warning."""
    load = 0.6
    grid = np.linspace(0, 1, 50)
    elastica = solve_bvp(
        lambda _, z: [z[1], -load * np.cos(z[0]), np.cos(z[0]), np.sin(z[0])],
        lambda a, b: [a[0], b[1], a[2], a[3]],
        grid,
        np.zeros((4, 50)),
        tol=1e-8,
    ).y[:, -1]
    beam = eg.Beam("b", 1, 1, 1, modes=cubic)
    dyn = eg.compile(clamped(beam, eg.Force("P", beam.at(1), (0, load, 0))))
    x, y, _ = dyn.function(measure.position(beam.at(1)))(0, eg.equilibrium(dyn).y)
    assert y == pytest.approx(elastica[3], rel=0.041)
    assert 1 - x == pytest.approx(1 - elastica[2], rel=0.08)


def test_bending_both_ways_does_not_twist_it():
    """A cross-section's turn along the beam has no part about the axis, to second order."""
    beam = eg.Beam("b", 1, 1, 1, 1, modes=3)
    dyn = eg.compile(clamped(beam))
    y = np.append(np.random.default_rng(0).normal(size=6) * 1e-4, np.zeros(6))
    turn = dyn.function(measure.orientation(beam.at(0.6001), axes=beam.at(0.5999)))(0, y)
    assert abs(turn[2, 1] - turn[1, 2]) < 1e-5 * abs(turn[1, 0])


# Conservation, and the rigid limit


@pytest.mark.slow
@pytest.mark.parametrize("modes", [1, 3])
def test_a_free_undamped_satellite_keeps_its_energy_and_momentum(modes):
    bus, model = eg.Body("bus", 40, inertia=(12, 15, 16)), eg.Model("satellite")
    model.add(eg.Free("pose", eg.ground, bus))
    for side, turn in (("a", 0), ("b", 3)):
        panel = eg.Beam(side, 3, 8, 900, 400, modes=modes)
        model.add(eg.Weld(side, bus.at(rotation=eg.rotation("z", turn)).at(0.5, 0.1), panel))
    model.add(eg.Weld("tip", model.bodies[1].at(3, 0, 0.2), eg.Body("dish", 1, inertia=0.1)))
    model.initial = {"a_y1": 0.1, "b_z1": -0.15, "pose_wx": 0.5, "pose_wz": 1, "pose_vy": 1}
    run = eg.simulate(model, (0, 2), rtol=1e-11, atol=1e-13)
    for kept in (measure.energy(), measure.linear_momentum(), measure.angular_momentum()):
        values = run[kept]
        assert np.ptp(values, axis=0).max() < 1e-9 * np.abs(values).max()
    assert np.ptp(run[measure.kinetic_energy()]) > 0.1


@pytest.mark.slow
def test_a_very_stiff_beam_moves_as_the_rod_does():
    def swing(link):
        model = eg.Model("pendulum", gravity=(0, -9.81, 0), initial={"elbow_dot": 1})
        bob = eg.Body("bob", 0.5, (0.3, 0, 0))
        model.add(
            eg.Revolute("theta", eg.ground, link, "z"), eg.Revolute("elbow", link.at(1), bob, "z")
        )
        return eg.simulate(model, (0, 0.5), t_eval=[0.5], rtol=1e-8, atol=1e-10)

    rod = swing(eg.Body("link", 2, (0.5, 0, 0), eg.inertia.rod(2, 1, "x")))
    for stiffness, error in ((None, 1e-7), (1e6, 1e-5)):
        run = swing(eg.Beam("link", 1, 2, stiffness, modes=2))
        for name in ("theta", "elbow"):
            assert run[name] == pytest.approx(rod[name], abs=error)


def test_one_mode_in_each_plane_keeps_a_positive_mass_matrix():
    dyn = eg.compile(on_hub(eg.Beam("b", 1, 1, 10, 15, modes=1)), backend="numpy")
    assert np.linalg.eigvalsh(dyn.mass_matrix([0, 0, 0.2]))[0] > 0  # The slope is 0.28.


def test_a_massless_beam_is_a_spring():
    beam = eg.Beam("b", 2, 0, 8, modes=lambda xi: xi**2 * (3 - xi) / 2)
    model = clamped(beam, eg.Weld("tip", beam.at(2), eg.Body("mass", 5)))
    assert squared_frequencies(model) == pytest.approx([3 * 8 / 2**3 / 5])


# Shapes


def hermite(xi):
    """Two finite elements, as tables."""
    knots, eye = [0, 0.4, 1], np.eye(6)[2:]
    return [eg.interpolate(CubicHermiteSpline(knots, x[::2], x[1::2]))(xi) for x in eye]


def pieces(xi):
    """The same space, as formulas."""
    beyond = sp.Piecewise((0, xi < 0.4), (xi - 0.4, True))
    return [xi**2, xi**3, beyond**2, beyond**3]


def test_tables_and_pieces_are_integrated_exactly():
    a, b = (squared_frequencies(clamped(eg.Beam("b", 1, 1, 1, modes=x))) for x in (hermite, pieces))
    assert a == pytest.approx(b, rel=1e-7)
    assert np.sqrt(a[0]) == pytest.approx(CANTILEVER[0], rel=1e-3)


def test_rayleighs_cosine():
    beam = eg.Beam("b", 1, 1, 1, modes=lambda xi: 1 - sp.cos(sp.pi * xi / 2))
    assert squared_frequencies(clamped(beam)) == pytest.approx([np.pi**4 / 32 / (1.5 - 4 / np.pi)])


def test_own_shapes_get_the_damping_ratio_in_each_of_their_modes():
    beam = eg.Beam("b", 1, 2, 3, modes=lambda xi: [xi**2, xi**3, xi**4], damping=0.05)
    modes = eg.linearize(eg.compile(clamped(beam))).modes
    assert modes.damping_ratios == pytest.approx([0.05] * 3)


def test_a_symbolic_cross_section_is_the_numeric_one(backend):
    def accelerations(where):
        beam = eg.Beam("b", L, 1, 2, 3, modes=2)
        tip = eg.Weld("w", beam.at(where, 0.1), eg.Body("mass", 1, inertia=(1, 2, 2)))
        values = {L: 2} | ({s: 1.3} if where == s else {})
        dyn = eg.compile(clamped(beam, tip), values, backend=backend)
        return dyn.rhs(0, np.linspace(0.05, 0.1, 8))

    assert accelerations(s) == pytest.approx(accelerations(0.65 * L), rel=1e-9)


@pytest.mark.parametrize(
    ("modes", "cause"),
    [
        (lambda xi: [xi**2, xi], "Shape 2, xi, is not clamped"),
        (lambda xi: [1 + xi**2], "not clamped"),
        (lambda xi: [sp.sin(xi)], "not clamped"),
        (lambda xi: [sp.Max(xi - 0.3, 0)], "kink or a step near 0.3"),
        (lambda xi: [xi**2, 2 * xi**2], "sum of the others"),
        (lambda xi: [xi**2, 0], "is zero"),
        (lambda xi: [xi**2 / (1 - xi)], "not finite"),
        (lambda xi: [xi**2 * L], "holds 'L'"),
        (lambda xi: [np.cosh(xi) - 1], "SymPy's functions"),
        (lambda xi: [], "must be a number"),
        (0, "count from 1"),
        (2.5, "count from 1"),
        (True, "count from 1"),
    ],
)
def test_bad_shapes_are_refused(modes, cause):
    with pytest.raises(ModelError, match=cause):
        eg.Beam("b", 1, 1, 1, modes=modes)


@pytest.mark.parametrize(
    ("declare", "cause"),
    [
        (lambda b: b.at(2.1), "no cross-section at 2.1"),
        (lambda b: b.at(-0.1), "no cross-section"),
        (lambda b: eg.Beam("c", L, 1).at(2 * L), "no cross-section"),
        (lambda b: b.at(t), "changes with time"),
        (lambda b: eg.Weld("w", eg.ground, b.at(1)), "clamped at its root"),
        (lambda b: eg.Weld("w", b.center, eg.Body("x")), "mass centre of Beam 'b'"),
        (lambda b: measure.reaction(b.center), "beam.at"),
        (lambda b: measure.bending_moment(eg.Body("x"), 1), "needs a Beam"),
        (lambda b: eg.Beam("c", 1, 1, -1), "stiffness_y.* cannot be negative"),
        (lambda b: eg.Beam("c", 0, 1), "no length"),
        (lambda b: eg.Beam("c", 1, 10 - t), "changes with time"),
        (lambda b: eg.regressor(clamped(b)), "Beam 'b'.*identify"),
        (lambda b: eg.derive(clamped(b, eg.Input("b_y1"))), "names both"),
    ],
)
def test_bad_declarations_are_refused(declare, cause):
    with pytest.raises(ModelError, match=cause):
        declare(eg.Beam("b", 2, 1, 1))


def test_too_many_modes_are_refused():
    with pytest.raises(LimitError, match="weld"):
        eg.Beam("b", 1, 1, 1, modes=10**9)


def test_values_that_put_a_cross_section_off_the_beam_are_refused():
    beam = eg.Beam("b", L, 1, EI, modes=cubic)
    eom = eg.derive(clamped(beam, eg.Force("P", beam.at(1), (0, 1, 0))))
    with pytest.raises(ModelError, match="no cross-section at 1"):
        eg.compile(eom, {L: [2, 0.9], EI: 1})
    with pytest.raises(ModelError, match="no cross-section at 3"):
        eg.compile(eom, {L: 2, EI: 1}).function(measure.position(beam.at(3)))(0, np.zeros(4))


def test_a_run_warns_of_a_large_deflection():
    beam = eg.Beam("b", 1, 1, 1, 1, modes=2)
    eg.simulate(clamped(beam, initial={"b_y1": 0.2}), (0, 0.01))
    with pytest.warns(EomgenWarning, match="At t = 0, Beam 'b' bends to a slope of more"):
        eg.simulate(clamped(beam, initial={"b_y1": 0.2, "b_z1": 0.1}), (0, 0.01))


# With the other features


def crowded(modes, second=2):
    """Two beams, with joints, loads, a cable and a contact on them."""
    a, b = eg.Beam("a", L, 2, 30, 20, modes, 0.1), eg.Beam("b", 0.8, m, None, EI, second)
    bob = eg.Body("bob", 1, (0.1, 0.2, 0), (0.1, 0.2, 0.25))
    model = eg.Model("crowded", gravity=(1, -9, 2), values={L: 1.2, m: 1, EI: 9})
    tilted = a.at(L, 0.1, 0, rotation=eg.rotation("xy", 0.3, 0.4))
    floor = eg.shapes.Plane(eg.ground.at(0, 0, 2), "z")
    model.add(
        eg.Universal("base", eg.ground, a.at(0, 0.1, 0), "zy"),
        eg.Revolute("elbow", tilted, b, "z"),
        eg.Prismatic("slide", a.at(L / 3).at(0.2), bob, "y"),
        eg.Force("push", b.at(0.5, 0.1), (1, 2, t), axes=a.at(L / 2), against=a.center),
        eg.Torque("turn", a.at(0.7), (1, 2, 3)),
        eg.Spring("cable", eg.Path(a.at(0, 0.2), a.at(L, 0.2), b.at(0.8)), 5, rest=1),
        eg.Damper("drag", measure.position(b.at(0.4))[1], 2),
        eg.Actuator("piezo", a.coordinates[0]),
        eg.Contact("foot", floor, eg.shapes.Sphere(b.at(0.8), 0.1), stiffness=10, friction=0.5),
    )
    return model


def with_loop():
    model = crowded(cubic)
    model.add(eg.Ball("pin", model["bob"].at(0.1), model["b"].at(0.6), closes_loop=True))
    return model


def with_chosen_speeds():
    model = crowded(1)
    tip = measure.velocity(model["a"].at(L), axes=model["a"])
    model.add(eg.Speed("w1", tip[1]), eg.Speed("w2", model["b"].speeds[0] + model["elbow"].u))
    return model


def with_driven_bending():
    model = crowded(2, 1)
    y1, y2, *_ = model["a"].coordinates
    model.remove("piezo")
    model.add(
        eg.Coupling("tied", y2, y1 / 10),
        eg.Prescribed("shaken", model["b"].coordinates[0], sp.sin(t) / 9),
    )
    return model


def with_absolute_angles():
    a, b = eg.Beam("a", 1, 1, 4, modes=2), eg.Beam("b", 1, 1, 4, modes=pieces)
    model = eg.Model("arm", gravity=(0, -9.81, 0))
    model.add(
        eg.Revolute("q1", eg.ground, a, "z"), eg.Revolute("q2", a.at(1), b, "z", absolute=True)
    )
    model.add(eg.Actuator("motor", model["q2"]))
    return model


def with_an_angle_from_a_section():
    beam, bob = eg.Beam("beam", 1, 1, 4, modes=1), eg.Body("bob", 1, (0.3, 0, 0), 0.1)
    pin = eg.Revolute("pin", beam.at(1), bob, "z", absolute=beam.at(0.5))
    return clamped(beam, pin, gravity=(0, -9.81, 0))


def with_friction_on_a_section():
    model = with_absolute_angles()
    shear = measure.reaction(model["a"].at(0.5)).force[1]
    model.add(eg.Torque("felt", model["b"].at(0.5), (0, 0, shear / 5000)))
    return model


@pytest.mark.parametrize(
    "build",
    [
        lambda: crowded(1),
        with_absolute_angles,
        with_an_angle_from_a_section,
        *(
            pytest.param(x, marks=pytest.mark.slow)
            for x in (
                with_loop,
                with_chosen_speeds,
                with_driven_bending,
                with_friction_on_a_section,
            )
        ),
    ],
)
def test_verify_passes(build):
    result = eg.verify(build(), states=1, backend="numpy")
    assert result.ok, result
    assert result["beams' roots carry the reactions"].status == "passed"


def test_an_attached_and_a_pickled_beam_are_the_same():
    arm, host = eg.models.load("flexible_arm"), eg.Model("host")
    host.attach(arm, eg.ground.at(1, 2, 3, rotation=eg.rotation("x", 1)), "left_")
    y = np.linspace(0.01, 0.06, 6)
    expected = eg.compile(arm).rhs(0, y)
    dyn = eg.compile(host)
    assert dyn.state_names[1] == "left_link_y1"
    assert dyn.rhs(0, y) == pytest.approx(expected)
    assert pickle.loads(pickle.dumps(dyn)).rhs(0, y) == pytest.approx(expected)
    own = pickle.loads(pickle.dumps(clamped(eg.Beam("b", 1, 1, 1, modes=lambda xi: [xi**2]))))
    assert squared_frequencies(own) == pytest.approx([20])


def test_a_model_attached_at_a_cross_section_rides_on_it():
    beam = eg.Beam("b", 1, 1, 1, modes=6)
    model, payload = clamped(beam), eg.Model("payload")
    payload.add(eg.Weld("fixed", eg.ground, eg.Body("mass", 1)))
    model.attach(payload, beam.at(1))
    assert np.sqrt(squared_frequencies(model)[0]) == pytest.approx(1.557298, rel=1e-4)


@pytest.mark.slow
def test_a_stiff_beam_rests_on_rigid_contacts_at_a_long_step():
    """A propped cantilever under its own weight gives the prop three eighths of it."""
    beam = eg.Beam("b", 1, 8, 1e3, modes=lambda xi: [xi**2, xi**3, xi**4], damping=0.2)
    floor = eg.shapes.Plane(eg.ground, "y")
    props = [
        eg.Contact(f"prop{i}", floor, eg.shapes.Point(beam.at(x, height)), friction=0.01)
        for i, (x, height) in enumerate([(0.3, 1), (0.6, 1), (1, 0)])
    ]
    run = eg.simulate(clamped(beam, *props, gravity=(0, -10, 0)), (0, 1), dt=5e-3)
    assert run[measure.reaction(props[2]).force[1]][-1] == pytest.approx(30, rel=1e-3)


def test_its_stiffness_is_identified_from_a_ringing_tip():
    times, beam = np.linspace(0, 1, 101), eg.Beam("b", 1, 1, EI, modes=1)
    ringing = 0.01 * np.cos(CANTILEVER[0] * np.sqrt(2.5) * times)
    model = clamped(beam, values={EI: 2.2}, initial={"b_y1": 0.01})
    fit = eg.identify(model, eg.MeasuredMotion(times, {"b_y1": ringing}, y0=[0.01, 0]), [EI])
    assert fit["EI"] == pytest.approx(2.5, rel=1e-5)


@pytest.mark.slow
def test_a_slew_leaves_the_panels_at_rest_once_the_mesh_resolves_them():
    dyn = eg.compile(eg.models.load("flexible_satellite"))
    cost = measure.integral(sum(eg.Input(name) ** 2 for name in dyn.input_names))
    start = dyn.state(right_z1=0, left_z1=0)
    end = {x: 0 for x in dyn.state_names if x.startswith(("left", "right", "omega"))}
    end["pose"] = Rotation.from_rotvec([0, 1, 0])
    with pytest.warns(EomgenWarning) as warned:
        eg.optimize(dyn, (0, 10), cost, start=start, end=end)
    text = " ".join(str(x.message) for x in warned)
    assert "mesh is coarse" in text
    assert "corner" not in text

    best = eg.optimize(dyn, (0, 10), cost, start=start, end=end, intervals=190)
    rigid = 150 + 2 * 15 * (5**2 / 12 + 3.1**2)  # The least effort is then 12 I² θ² / T³.
    assert best.cost == pytest.approx(12 * rigid**2 / 10**3, rel=0.01)
    replay = eg.simulate(dyn, (0, 10), start, best.controls)
    assert abs(replay["right_z1"][-1]) < 0.01 * abs(replay["right_z1"]).max()
