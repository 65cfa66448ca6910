import pickle
import warnings

import numpy as np
import pytest
import sympy as sp
from scipy import signal, stats
from scipy.spatial.transform import Rotation

import eomgen as eg
from eomgen.analysis.identify.likelihood import Likelihood
from eomgen.errors import ArgumentError, EomgenWarning, ModelError, SolverError, UnknownNameError
from eomgen.runtime.dynamics import as_compiled

I, B, K = sp.symbols("I B K", positive=True)
TRUTH = {"I": 4e-7, "B": 1e-4, "K": 0.006}
GUESS = {I: 1e-6, B: 5e-5, K: 0.01}
T = np.linspace(0, 0.1, 201)
TORQUE = np.interp(T, [0, 0.002, 0.02, 0.024], [0, 2e-3, 2e-3, 1.2e-3])
PULSE = {"tau": (T, TORQUE)}


def response(torque, y0=(0, 0)):
    """The eye's angle and speed, exactly, by matrix exponentials."""
    i, b, k = TRUTH.values()
    system = [[0, 1], [-k / i, -b / i]], [[0], [1 / i]], np.eye(2), np.zeros((2, 1))
    return signal.lsim(system, torque, T, X0=y0)[1].T


ANGLE, SPEED = response(TORQUE)
SETTLING = response(0 * T, (0.2, 0))[0]
NOISE = 1e-3 * ANGLE.max()


def noisy(values, seed=0, size=NOISE):
    return values + np.random.default_rng(seed).normal(0, size, np.shape(values))


def saccade(seed=0, **options):
    return eg.MeasuredMotion(T, {"theta": noisy(ANGLE, seed)}, PULSE, y0=[0, 0], **options)


@pytest.fixture(scope="module")
def eye():
    return eg.compile(eg.models.load("eye"))


@pytest.mark.slow
def test_the_eye_is_recovered_from_a_saccade(eye):
    fit = eg.identify(eye, saccade(), GUESS)
    assert fit.values == pytest.approx(TRUTH, rel=0.01)
    assert fit.dynamics.parameters == fit.values
    assert not fit.inseparable
    assert fit.sigma["theta"] == pytest.approx(NOISE, rel=0.1)
    assert np.sqrt(np.diag(fit.covariance)) == pytest.approx([fit.std(x) for x in (I, B, K)])
    assert "95% interval" in str(fit)
    assert pickle.loads(pickle.dumps(fit)).interval(K) == fit.interval("K")


@pytest.mark.slow
def test_numpy_gives_the_same_fit(eye):
    slow = eg.compile(eye.equations, backend="numpy")
    fits = [eg.identify(dyn, saccade(), GUESS) for dyn in (slow, eye)]
    assert fits[0].values == pytest.approx(fits[1].values, rel=1e-6)
    assert fits[0].std(I) == pytest.approx(fits[1].std(I), rel=1e-4)


def test_free_settling_fixes_only_ratios(eye):
    trial = eg.MeasuredMotion(T, {"theta": noisy(SETTLING)}, y0={"theta_dot": 0}, unknown="theta")
    with pytest.warns(EomgenWarning, match="cannot separate 'I', 'B', 'K'"):
        fit = eg.identify(eye, trial, GUESS)
    assert fit.inseparable == [("I", "B", "K")]
    assert fit.interval(K) == (-np.inf, np.inf)
    assert "not separable" in str(fit)
    for key, truth in ((B / I, 250), (K / I, 15000), ("theta(0)", 0.2)):
        assert abs(fit[key] - truth) < 3 * fit.std(key) < 0.03 * truth
    assert fit.std(B * I) == np.inf
    held = eg.identify(eye, trial, [B, K])
    assert held.interval(B)[1] / TRUTH["I"] == pytest.approx(fit.interval(B / I)[1], rel=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("channels", [["theta"], ["theta", "theta_dot"]])
def test_intervals_cover_the_truth(eye, channels):
    """Of 200 trials 190 should, give or take 3. Two channels have very different noise."""
    covered = np.zeros(3)
    for seed in range(200):
        data = {"theta": noisy(ANGLE, seed), "theta_dot": noisy(SPEED, 1000 + seed, 0.05)}
        trial = eg.MeasuredMotion(T, {name: data[name] for name in channels}, PULSE, y0=[0, 0])
        fit = eg.identify(eye, trial, GUESS)
        assert fit.values == pytest.approx(TRUTH, rel=0.01)
        covered += [np.searchsorted(fit.interval(name), x) == 1 for name, x in TRUTH.items()]
    assert (abs(covered - 190) <= 7).all()


def test_several_trials_with_gaps_and_unknown_starts(eye):
    angle, speed = response(TORQUE, (-0.1, 3))
    angle, speed = noisy(angle), noisy(speed, 1, 0.05)
    angle[:3] = angle[50:80] = speed[::2] = np.nan
    trials = [
        eg.MeasuredMotion(T, {"theta": angle, "theta_dot": speed}, PULSE, unknown=True),
        eg.MeasuredMotion(T, eg.biomech.TimeSeries(T, {"theta": noisy(SETTLING, 2)}), unknown=True),
    ]
    fit = eg.identify(eye, trials, GUESS)
    starts = {"theta(0)[0]": -0.1, "theta_dot(0)[0]": 3, "theta(0)[1]": 0.2, "theta_dot(0)[1]": 0}
    assert fit.names == [*TRUTH, *starts]
    for name, truth in (TRUTH | starts).items():
        assert abs(fit[name] - truth) < 3.5 * fit.std(name) < 0.05 * (abs(truth) or 4)
    assert fit.sigma == pytest.approx({"theta": NOISE, "theta_dot": 0.05}, rel=0.2)
    assert fit.y0[0] == pytest.approx([-0.1, 3], rel=0.05)
    assert np.array_equal(np.isnan(fit.residuals[0]["theta"]), np.isnan(angle))


def test_a_function_of_time_is_an_input(eye):
    step = noisy(response(0 * T + 1e-3)[0])[::10]
    trial = eg.MeasuredMotion(T[::10], {"theta": step}, lambda t, y: [1e-3], y0=[0, 0])
    assert eg.identify(eye, trial, {K: 0.005})[K] == pytest.approx(TRUTH["K"], rel=0.01)


def forces(count=30, **options):
    state = np.random.default_rng(3).normal(0, [0.2, 10, 2000], (count, 3))
    tau = noisy(state @ [TRUTH["K"], TRUTH["B"], TRUTH["I"]], 4, 1e-4)
    return eg.MeasuredForces(*state.T, {"theta": tau}, **options), state[:, ::-1], tau


@pytest.mark.parametrize("kind", ["plain", "sigma", "weights"])
def test_measured_forces_match_weighted_linear_regression(backend, kind):
    w = np.ones(30) if kind == "plain" else np.linspace(0.5, 2, 30) * 1e8
    options = {"sigma": {"sigma": w**-0.5}, "weights": {"weights": {"theta": w}}}.get(kind, {})
    trial, X, tau = forces(**options)
    fit = eg.identify(eg.compile(eg.models.load("eye"), backend=backend), trial, GUESS)
    inverse = np.linalg.inv(X.T @ (w[:, None] * X))
    best = inverse @ X.T @ (w * tau)
    variance = 1 if kind == "sigma" else w @ (tau - X @ best) ** 2 / 27
    quantile = stats.norm.ppf(0.95) if kind == "sigma" else stats.t.ppf(0.95, 27)
    np.testing.assert_allclose(list(fit.values.values()), best, rtol=1e-6)
    np.testing.assert_allclose(fit.covariance, variance * inverse, rtol=1e-6)
    assert fit.interval(B, 0.9)[1] - fit[B] == pytest.approx(
        quantile * np.sqrt(variance * inverse[1, 1]), rel=1e-6
    )


def test_a_gap_in_the_motion_or_a_zero_weight_leaves_a_sample_out(eye):
    _, X, tau = forces()
    udot, u, q = X.T
    expected = np.linalg.lstsq(X[2:], tau[2:])[0]
    tau[0], udot[1] = 1e3, np.nan
    trial = eg.MeasuredForces(q, u, udot, {"theta_dot": tau}, weights=np.arange(30) > 0)
    assert list(eg.identify(eye, trial, GUESS).values.values()) == pytest.approx(expected, rel=1e-6)


def test_a_bound_holds_and_is_reported(eye):
    trial, X, tau = forces()
    with pytest.warns(EomgenWarning, match="held by the bounds of 'B'"):
        fit = eg.identify(eye, trial, GUESS, bounds={B: (None, 9e-5)})
    assert fit.at_bounds == ["B"]
    rest = np.linalg.lstsq(X[:, ::2], tau - 9e-5 * X[:, 1])[0]
    assert [fit[I], fit[K], fit[B]] == pytest.approx([*rest, 9e-5], rel=1e-5)


m, l, g, k = sp.symbols("m l g k", positive=True)


def bob(joint="hinge"):
    body = eg.Body("bob", mass=m, com=(0, -l, 0), inertia=m / 100)
    model = eg.Model("bob", gravity=(0, -g, 0), values={m: 2, l: 0.5, g: 9.81})
    if joint == "hinge":
        model.add(eg.Revolute("hinge", eg.ground, body, axis="z"))
    else:
        model.add(eg.Ball("ball", eg.ground, body))
    return model, body


def tethered():
    """A pendulum in Cartesian coordinates."""
    body = eg.Body("bob", mass=m, inertia=1)
    joint = eg.Planar("p", eg.ground, body, axis="z")
    x, y, turn = joint.coordinates
    model = eg.Model("tethered", (0, -g, 0), {m: 2, l: 0.5, g: 9.81}, {y: -1})
    model.independent = tuple(name + end for name in (x.name, turn.name) for end in ("", "_dot"))
    model.add(joint, eg.Constraint("string", x**2 + y**2 - l**2))
    return model, x, y


def test_a_mass_that_cancels_is_named_and_a_reaction_reveals_it():
    model, body = bob()
    outputs = {
        "place": eg.measure.position(body.center),
        "pull": eg.measure.reaction(model["hinge"]).force[1],
    }
    t, dyn = np.linspace(0, 1, 50), eg.compile(model)
    swing = eg.simulate(dyn, (0, 1), [0.8, 0], t_eval=t, outputs=outputs)
    data = {"place": noisy(swing["place"], 0, 1e-3)}
    with pytest.warns(EomgenWarning, match="say nothing of 'm'"):
        fit = eg.identify(dyn, eg.MeasuredMotion(t, data, y0=[0.8, 0], outputs=outputs), [m, l])
    assert fit.inseparable == [("m",)]
    assert fit[m] == pytest.approx(2)
    data["pull"] = noisy(swing["pull"], 1, 0.05)
    trial = eg.MeasuredMotion(t, data, y0=[0.8, 0], outputs=outputs)
    fit = eg.identify(dyn, trial, {m: 1, l: 0.6})
    assert fit.values == pytest.approx({"m": 2, "l": 0.5}, rel=3e-3)


def test_forces_under_a_constraint_act_on_the_independent_speeds():
    model, x, _ = tethered()
    a, w, alpha = np.random.default_rng(0).uniform(-1, 1, (3, 20))
    along, out, zero = np.array([np.cos(a), np.sin(a)]), np.array([np.sin(a), -np.cos(a)]), 0 * a
    motion = 0.5 * out, 0.5 * w * along, 0.5 * (alpha * along - w**2 * out)
    push = 3 * (0.5 * alpha + 9 * np.sin(a)) / np.cos(a)
    trial = eg.MeasuredForces(*(np.vstack([v, zero]).T for v in motion), {x: push})
    assert eg.identify(model, trial, [m, g]).values == pytest.approx({"m": 3, "g": 9})


def cases():
    t = np.linspace(0, 0.5, 6)
    model, _ = bob()
    hinge = model["hinge"]
    model.add(eg.Actuator("drive", hinge), eg.Spring("spring", hinge, k))
    model.values[k], model.initial[hinge.q] = 3 * m * l, l / 2
    outputs = {"force": eg.measure.reaction(hinge).force, "E": eg.measure.energy()}
    data = {"force": np.ones((6, 3)), "E": t}
    law = {"drive": -m * hinge.u + sp.sin(eg.t)}
    fed = eg.MeasuredMotion(t, data, law, outputs=outputs, unknown=["hinge_dot"])
    yield pytest.param(model, fed, {}, id="feedback and values that follow others")
    yield pytest.param(model, fed, {"method": "Radau"}, id="stiff", marks=pytest.mark.slow)
    yield pytest.param(model, fed, {"dt": 0.01}, id="rk4")
    known = eg.MeasuredForces(t, t + 1, t - 1, {"hinge": t, "E": t}, law, t=t, outputs=outputs)
    yield pytest.param(model, known, {}, id="forces")

    model, _ = bob("ball")
    y0 = {"ball_qx": 0.3, "ball_qz": -0.2, "ball_wy": 2}
    turning = eg.MeasuredMotion(t, {"ball_qw": t, "ball_wx": t}, y0=y0, unknown=True)
    yield pytest.param(model, turning, {}, id="quaternion")

    model, x, y = tethered()
    outputs = {"a": y.diff(eg.t, 2)}
    y0 = {x: 0.2, x.diff(): 0.5}
    held = eg.MeasuredMotion(t, {y: t, "a": t}, y0=y0, unknown=list(y0), outputs=outputs)
    yield pytest.param(model, held, {}, id="constraint")


@pytest.mark.parametrize(("model", "trial", "options"), list(cases()))
def test_sensitivities_match_central_differences(model, trial, options):
    options = {"max_step": None} | options
    problem = Likelihood(as_compiled(model), trial, [m, l, g], None, options)
    steps = 1e-4 * np.diag(problem.sizes)
    ahead, behind = (problem.residuals(problem.start + s) for s in (steps, -steps))
    expected = (ahead - behind).T / 2e-4
    assert np.abs(expected).max() > 0.1
    np.testing.assert_allclose(problem.jacobian(problem.start), expected, rtol=1e-5, atol=1e-4)


def test_sensitivities_are_exact():
    """x = cos(w t) with w² = k / m. Differences could not reach this accuracy."""
    slide = eg.Prismatic("x", eg.ground, eg.Body("block", mass=m), axis="x")
    model = eg.Model("oscillator", values={m: 1, k: 4})
    model.add(slide, eg.Spring("spring", slide, k))
    t = np.linspace(0, 5, 11)
    trial = eg.MeasuredMotion(t, {"x": t}, y0=[1, 0], unknown=["x_dot"])
    options = {"rtol": 1e-13, "atol": 1e-14, "max_step": None}
    problem = Likelihood(as_compiled(model), trial, [k], None, options)
    expected = np.transpose([-t * np.sin(2 * t) / 4, np.sin(2 * t) / 2])
    np.testing.assert_allclose(problem.jacobian(problem.start) / [4, 1], expected, atol=1e-11)


def test_doubts_about_the_intervals_are_voiced(eye):
    with pytest.warns(EomgenWarning, match="correlated from sample to sample"):
        eg.identify(eye.with_parameters({I: 8e-7}), saccade(), [B, K])
    with pytest.warns(EomgenWarning, match=r"are 9\.\d+ times `sigma`"):
        eg.identify(eye, saccade(sigma=NOISE / 10), GUESS)
    exact = eg.MeasuredMotion(T, {"theta": ANGLE, "theta_dot": SPEED}, PULSE, y0=[0, 0])
    assert eg.identify(eye, exact, GUESS).values == pytest.approx(TRUTH, rel=1e-6)


def test_a_fit_that_a_negative_mass_bars_says_so():
    slide = eg.Prismatic("x", eg.ground, eg.Body("block", mass=m - 1), axis="x")
    model = eg.Model("block", values={m: 2})
    model.add(slide)
    a = np.linspace(-1, 1, 10)
    with pytest.warns(EomgenWarning, match="stopped short"):
        eg.identify(model, eg.MeasuredForces(a, a, a, {"x": noisy(-a, 0, 0.1)}), [m])


@pytest.mark.slow
def test_all_of_a_robots_inertias_are_fitted_down_to_the_noise(shared):
    """Most are not separable, and some meet zero on the way."""
    dyn = eg.compile(eg.load_urdf(shared / "robots/ur5.urdf", symbolic=True))
    state = np.random.default_rng(0).uniform(-2, 2, (3, 200, 6))
    tau = noisy(dyn.inverse_dynamics(*state), 1, 0.01)
    trial = eg.MeasuredForces(*state, dict(zip(dyn.coordinate_names, tau.T, strict=True)))
    guess = {name: 1.2 * x for name, x in dyn.parameters.items() if "origin" not in name}
    # Inertias that the data cannot separate may also end where no real body has them.
    with pytest.warns(EomgenWarning, match="cannot separate|say nothing|is impossible"):
        fit = eg.identify(dyn, trial, guess)
    assert list(fit.sigma.values()) == pytest.approx([0.01] * 6, rel=0.15)
    assert ("base_link_mass",) in fit.inseparable
    name = "wrist_3_link_mass"
    assert abs(fit[name] - dyn.parameters[name]) < 3 * fit.std(name) < 0.01


def test_inertial_parameters_that_a_file_has_as_zero_can_be_fitted(tmp_path):
    (path := tmp_path / "top.urdf").write_text("""<robot><link name="stand"/>
        <link name="top"><inertial><mass value="2"/><inertia ixx="1" iyy="1" izz="1"/></inertial>
        </link><joint name="j" type="floating"><parent link="stand"/><child link="top"/></joint>
        </robot>""")
    dyn = eg.compile(eg.load_urdf(path, symbolic="inertial"), backend="numpy")
    assert len(dyn.parameters) == 20
    I = [[1.1, 0.1, -0.2], [0.1, 0.9, 0.05], [-0.2, 0.05, 1.2]]
    real = eg.Model("real", gravity=(0, 0, -9.81))
    real.add(eg.Free("j", eg.ground, eg.Body("top", 2.5, (0.1, -0.2, 0.3), I)))
    random = np.random.default_rng(0)
    state = random.normal(size=(30, 7)), *random.normal(size=(2, 30, 6))
    tau = noisy(eg.compile(real, backend="numpy").inverse_dynamics(*state), 1, 1e-5)
    trial = eg.MeasuredForces(*state, dict(zip(dyn.speed_names, tau.T, strict=True)))
    ends = "mass com_x com_y com_z ixx ixy ixz iyy iyz izz"
    fit = eg.identify(dyn, trial, names := [f"top_{end}" for end in ends.split()])
    expected = [2.5, 0.1, -0.2, 0.3, *np.array(I)[np.triu_indices(3)]]
    assert [fit[name] for name in names] == pytest.approx(expected, abs=1e-4)


def test_a_load_that_jumps_is_noticed():
    slide = eg.Prismatic("x", eg.ground, eg.Body("block", mass=1), axis="x")
    model = eg.Model("kicked", values={k: 0.4})
    model.add(slide, eg.Actuator("kick", slide, sp.Heaviside(eg.t - k)))
    t = np.linspace(0, 1, 20)
    trial = eg.MeasuredMotion(t, {"x": np.maximum(t - 0.5, 0) ** 2 / 2})
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        eg.identify(model, trial, [k])
    assert any("does not change with 'k' as its derivatives say" in str(w.message) for w in said)


def motion_of(measured=None, t=T, inputs=PULSE, **options):
    return eg.MeasuredMotion(t, measured or {"theta": ANGLE}, inputs, **options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda e: eg.identify(e, saccade(), ["k"]),
            "no parameter of this model. Did you mean 'K'",
        ),
        (lambda e: eg.identify(e, saccade()), "nothing to fit"),
        (lambda e: eg.identify(e, {"theta": ANGLE}, [K]), "must be a MeasuredMotion"),
        (lambda e: eg.identify(e, saccade(), {K: [1, 2]}), "arrays as values"),
        (lambda e: eg.identify(e, saccade(), [K], bounds={K: (1, 2)}), "outside its bounds"),
        (lambda e: eg.identify(e, saccade(), [K], bounds={K: (2, 1)}), "in order"),
        (lambda e: eg.identify(e, saccade(), [K], bounds={K: 1}), "in order"),
        (lambda e: eg.identify(e, saccade(), [K], bounds={B: (0, 1)}), "'B' is no fitted"),
        (lambda e: eg.identify(e, saccade(unknown=["phi"]), [K]), "'phi' is no state entry"),
        (lambda e: eg.identify(e, motion_of({"thta": ANGLE}), [K]), "Did you mean 'theta'"),
        (lambda e: eg.identify(e, motion_of({"theta": np.ones((201, 2))}), [K]), "model gives"),
        (lambda e: eg.identify(e, motion_of(inputs={"tau": TORQUE}), [K]), "as a table"),
        (lambda e: eg.identify(e, motion_of(inputs=lambda t, y: -y[:1] / 1e3), K), "expression"),
        (lambda e: eg.identify(e, forces(3)[0], GUESS), "too few to estimate"),
        (lambda e: eg.identify(e, eg.MeasuredForces(T, T, T, {"theta": 0 * T}), GUESS), "zero"),
        (lambda e: eg.identify(e, eg.MeasuredForces(T, T, T, {"tau": T}), GUESS), "is an input"),
        (lambda e: motion_of(t=T[::-1]), "times that increase"),
        (lambda e: motion_of({"theta": ANGLE[1:]}), "Give it 201 samples"),
        (lambda e: motion_of({"theta": ANGLE * np.nan}), "no samples that count"),
        (lambda e: motion_of({"theta": ANGLE + np.inf}), "infinity"),
        (lambda e: saccade(sigma=0), "more than zero"),
        (lambda e: saccade(weights=-1), "cannot be negative"),
        (lambda e: saccade(sigma=1, weights=1), "not both"),
        (lambda e: saccade(sigma={"tau": 1}), "not measured"),
        (lambda e: eg.identify(e, saccade(), [K]).interval(K, 95), "between 0 and 1"),
    ],
)
def test_bad_input_is_named(eye, call, message):
    with pytest.raises(ArgumentError, match=message):
        call(eye)


def test_a_series_in_degrees_is_not_taken_for_radians():
    series = eg.biomech.TimeSeries([0, 1], {"theta": [10, 5]}, "deg")
    with pytest.raises(ArgumentError, match="'theta' is in deg, and the model works in rad"):
        eg.MeasuredMotion(series.t, series)


def test_what_cannot_be_fitted_is_refused(eye):
    with pytest.raises(UnknownNameError, match="not fitted"):
        eg.identify(eye, forces()[0], [K])["B"]
    with pytest.raises(SolverError, match="at the first guess"):
        eg.identify(eye, saccade(), {I: 1e-12}, dt=1e-3)
    model, x, _ = tethered()
    model.independent = None
    with pytest.raises(ModelError, match="independent"):
        eg.identify(model, eg.MeasuredForces(*np.ones((3, 5, 3)), {x: np.ones(5)}), [m])


def test_a_fit_is_plotted(eye, tmp_path):
    fit = eg.identify(eye, [saccade(), forces()[0]], GUESS)
    figure = eg.plot(fit, tmp_path / "fit.png")
    measured, fitted = figure.axes[0].lines
    assert np.array_equal(measured.get_ydata(), noisy(ANGLE))
    np.testing.assert_allclose(fitted.get_ydata(), ANGLE, atol=NOISE)
    assert len(figure.axes) == 4
    assert (tmp_path / "fit.png").stat().st_size


@pytest.mark.slow
def test_a_rotation_gives_a_trials_start():
    """A top with I1 = I2 keeps w3, and its w1 turns at (I3 / I1 - 1) w3."""
    model, t = eg.Model("top"), np.linspace(0, 1, 9)
    model.add(eg.Ball("j", eg.ground, eg.Body("top", inertia=(1, 1, sp.Symbol("I")))))
    y0 = {"j": Rotation.from_rotvec([0.1, 0.2, 0.3]), "j_wx": 1, "j_wz": 2}
    trial = eg.MeasuredMotion(t, {"j_wx": np.cos(t)}, y0=y0, sigma=1e-3)
    fit = eg.identify(eg.compile(model, {"I": 1.4}, backend="numpy"), trial, ["I"])
    assert fit["I"] == pytest.approx(1.5)
    assert fit.y0[0][:4] == pytest.approx(np.roll(y0["j"].as_quat(), 1))


def test_a_negative_symbol_stays_so():
    k, block = sp.Symbol("k", negative=True), eg.Body("block", 1)
    model = eg.Model("block")
    model.add(eg.Prismatic("x", eg.ground, block, "x"), eg.Force("push", block, (abs(k), 0, 0)))
    trial = eg.MeasuredForces([0], [0], [1], {"x": [1.1]}, sigma=0.1)  # It wants |k| = -0.1.
    with pytest.warns(eg.EomgenWarning, match="held by the bounds of 'k'"):
        assert eg.identify(model, trial, {k: -1})["k"] == pytest.approx(0, abs=1e-6)


def test_forces_with_no_known_motion_are_refused():
    with pytest.raises(eg.ArgumentError, match="no samples that count"):
        eg.MeasuredForces([np.nan, 0], [0, np.nan], [1, 2], {"x": [1, 2]})


def test_a_chosen_speed_may_be_what_was_measured():
    c, t = sp.Symbol("c"), np.linspace(0, 1, 9)
    model, rail = eg.Model("puck"), eg.Prismatic("x", eg.ground, eg.Body("puck", 1), "x")
    model.add(rail, eg.Damper("drag", rail, c), eg.Speed("v", 3 * rail.u))
    trial = eg.MeasuredMotion(t, {"v": 6 * np.exp(-2 * t)}, unknown=["v"], sigma=1e-3)
    fit = eg.identify(eg.compile(model, {c: 1}, backend="numpy"), trial, [c])
    assert [fit["c"], fit["v(0)"]] == pytest.approx([2, 6])
