"""Static optimisation and residual reduction."""

import json

import numpy as np
import pytest
import sympy as sp

import eomgen as eg
from eomgen import biomech as bm
from eomgen.cli import main
from eomgen.errors import ArgumentError, SolverError

TIME = np.arange(11) / 10
ARM = eg.Body("arm", 2, (0.15, 0, 0), 0.01)
ELBOW = eg.Revolute("elbow", eg.ground, ARM, "z")
LEVEL = bm.TimeSeries(TIME, {"elbow": 0 * TIME})
MOMENT = 2 * 10 * 0.15


def forearm(*parts, strong=200, stretch=1):
    """Two upright muscles hold a level bar, 0.05 and 0.03 m from its hinge."""
    model = eg.Model("forearm", (0, -10, 0))
    model.add(ELBOW, *parts)
    for name, x, force in (("long", 0.05, strong), ("short", 0.03, 100)):
        path = eg.Path(eg.ground.at(x, 0.3), ARM.at(x))
        model.add(eg.Muscle(name, path, force, 0.1, 0.3 - 0.1 * stretch, min_activation=0))
    return model


def solve(model, motion=LEVEL, backend="numpy", **options):
    return bm.static_optimization(model, motion, backend=backend, **options)


@pytest.mark.parametrize("strength", [0, 1e-7, 1e-3, 2])
def test_effort_is_shared_in_proportion_to_what_each_can_give(strength):
    found, gains = solve(forearm(), reserves=strength), np.array([10, 3, strength])
    levels = MOMENT * gains / (gains @ gains)
    assert np.allclose(found.activations.stack(), levels[:2], rtol=0, atol=1e-8)
    assert np.allclose(found.forces.stack(), levels[:2] * [200, 100])
    assert np.allclose(found.reserves["reserve_elbow"], levels[2] * strength)
    assert found.reserve_use["reserve_elbow"].share == pytest.approx(
        levels[2] * strength / 3, abs=1e-8
    )


def test_contact_force_is_the_pull_less_the_weight(backend):
    found = solve(forearm(), backend=backend, reserves=0)
    pull = MOMENT * (10 * 200 + 3 * 100) / 109
    assert np.allclose(found.net.reactions()["elbow_force"], [0, 20, 0])
    assert np.allclose(found.contact()["elbow_contact_force"], [0, 20 - pull, 0])
    assert np.allclose(found.contact("child")["elbow_contact_moment"], 0)


def test_length_passive_force_and_symbols_count():
    model = forearm(strong=(F := sp.Symbol("F")), stretch=1.2)
    model.values[F] = 200
    active, rest = np.exp(-0.04 / 0.45), np.expm1(5 * 0.2 / 0.6) / np.expm1(5)
    for options, expected in (
        ({"ideal": True}, MOMENT),
        ({}, MOMENT / active),
        ({"passive": True}, (MOMENT - 13 * rest) / active),
    ):
        found = solve(model, reserves=0, **options)
        assert np.allclose(found.activations["long"], expected * 10 / 109)
        assert np.allclose(found.forces.stack() @ [0.05, 0.03], MOMENT)
    assert np.allclose(found.fiber_lengths.stack(), 0.12)


def test_weak_muscles_saturate_or_are_refused():
    weight = [bm.ExternalLoad("weight", "arm", TIME, (0, -50, 0), (0.3, 0, 0))]
    found = solve(forearm(), loads=weight, reserves={"elbow": 0.5})
    assert np.allclose(found.activations.stack(), 1)
    assert found.reserve_use["reserve_elbow"] == pytest.approx((0.5, 5, 5, 5 / 18))
    with pytest.raises(SolverError, match="At 0 s .* 'elbow' is left 5 short"):
        solve(forearm(), loads=weight, reserves=0)


def test_a_locked_joint_needs_no_muscle_and_a_gap_stays_a_gap():
    wrist = eg.Revolute("wrist", ARM.at(0.3), eg.Body("hand", 1, (0.1, 0, 0)), "z")
    gappy = LEVEL.with_channels({"elbow": np.where(TIME == 0.5, np.nan, 0)})
    found = solve(forearm(wrist, eg.Prescribed("lock", wrist, 0)), gappy, reserves=0)
    assert list(found.reserves) == ["reserve_elbow"]
    expected = np.where(TIME == 0.5, np.nan, (MOMENT + 4) * 10 / 109)
    assert np.allclose(found.activations["long"], expected, equal_nan=True)


def test_refusals():
    bare = forearm()
    bare.remove("long", "short")
    for call, message in (
        (lambda: solve(bare), "muscles=True"),
        (lambda: solve(forearm(), reserves={"elbw": 1}), "Did you mean 'elbow'"),
        (lambda: solve(forearm(), reserves=-1), "from 0 up"),
        (lambda: solve(forearm(), ideal=True, passive=True), "no passive force"),
        (lambda: solve(forearm()).moment_arms("knee"), "'elbow'"),
        (lambda: bm.reduce_residuals(bare, LEVEL, backend="numpy"), "not free to move"),
        (lambda: bm.reduce_residuals(bare, LEVEL, mass_limit=10), "below 1"),
    ):
        with pytest.raises(ArgumentError, match=message):
            call()


def test_residual_reduction_finds_a_wrong_mass_and_mass_centre():
    box = eg.Body("box", 10, inertia=1)
    model = eg.Model("standing", (0, -10, 0))
    model.add(eg.Free("root", eg.ground, box))
    names = [q.name for q in model["root"].coordinates]
    still = bm.TimeSeries(TIME, {name: 0 * TIME + (name == "root_qw") for name in names})
    floor = bm.ExternalLoad("floor", "box", TIME, (0, 102, 0), (0.005, -1, 0))
    found = bm.reduce_residuals(model, still, floor, position_limit=0, backend="numpy")
    assert found.before == pytest.approx((2, 0.51))
    assert found.mass_changes["box"] == pytest.approx(0.2, rel=0.01)
    assert found.com_changes["box"] == pytest.approx([0.005, 0, 0], abs=5e-5)
    assert float(found.model["box"].inertia[0, 0]) == pytest.approx(1.02, abs=1e-3)
    assert not found.motion_changes.stack().any()
    assert (
        bm.reduce_residuals(model, still, floor, mass_limit=0.01, backend="numpy").mass_changes[
            "box"
        ]
        <= 0.1 + 1e-12
    )


@pytest.fixture(scope="module")
def folder(shared):
    return shared / "biomech/opensim/gait2354"


@pytest.fixture(scope="module")
def walk(folder):
    model = eg.load_osim(folder / "subject01_simbody.osim", muscles=True)
    motion = bm.read_coordinates(folder / "subject01_walk1_ik.mot", model)
    return model, motion, bm.read_external_loads(folder / "subject01_walk1_grf.xml")


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["ideal", "flv"])
def test_the_walk_against_the_exact_optimum(folder, walk, kind):
    found = bm.static_optimization(
        *walk, 6, filter="opensim", ideal=kind == "ideal", backend="numpy"
    )
    reference = json.loads((folder / "reference/frames.json").read_text())
    strengths = [use.strength for use in found.reserve_use.values()]
    assert strengths == reference["coordinate_actuator_strength"]
    levels = np.hstack([found.activations.stack(), found.reserves.stack() / strengths])
    for frame in reference["frames"]:
        (row,) = levels[np.isclose(found.activations.t, frame["time"])]
        assert np.abs(row - frame[kind]["activation"]).max() < 1e-3


@pytest.mark.slow
def test_the_command_against_opensims_files(folder, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    files = [
        str(folder / f"subject01_{x}") for x in ("simbody.osim", "walk1_ik.mot", "walk1_grf.xml")
    ]
    words = "--cutoff 6 --filter opensim -o a.sto --forces f.sto --contact c.csv --axes child"
    assert main(["muscles", *files[:2], "--loads", files[2], *words.split()]) == 0
    assert "reserve_subtalar_angle_r" in capsys.readouterr().out
    for ours, theirs, tolerance in (("a", "activation", 0.007), ("f", "force", 10)):
        found, expected = (
            bm.read_mot(f"{ours}.sto"),
            bm.read_mot(folder / f"reference/so_flv_{theirs}.sto"),
        )
        assert list(found) == list(expected)[: len(found)]
        assert np.abs(found.stack()[:, :54] - expected.stack()[:, :54]).max() < tolerance
    # A hip bears several body weights in walking, though its net force is about one.
    hip = bm.read_table("c.csv").as_vectors()["hip_r_contact_force"]
    assert 2 < np.linalg.norm(hip, axis=1).max() / (72.6 * 9.81) < 6


@pytest.mark.slow
def test_the_command_writes_metabolic_rates(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("eomgen.cli.trials.load_model", lambda *_, **__: forearm())
    bm.write_mot(LEVEL, "q.mot")
    assert main(["muscles", "arm.osim", "q.mot", "-o", "a.sto", "--metabolic-rates", "w.csv"]) == 0
    written, rates = (
        bm.read_table("w.csv"),
        bm.static_optimization(forearm(), LEVEL).metabolic_rates,
    )
    total = rates.stack().sum(axis=1)
    assert written.units == dict.fromkeys([*rates, "total"], "W")
    assert np.allclose(written.stack(), np.column_stack([rates.stack(), total]))
    assert f"{total.mean() / 2:.2f} W/kg of the model's 2 kg" in capsys.readouterr().out


def test_the_command_writes_muscles_and_then_reserves(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("eomgen.cli.trials.load_model", lambda *_, **__: forearm())
    bm.write_mot(LEVEL, "q.mot")
    assert main(["muscles", "arm.py", "q.mot", "-o", "a.sto", "--reserves", "2"]) == 0
    assert np.allclose(bm.read_mot("a.sto").stack(), MOMENT * np.array([10, 3, 2]) / 113)
    assert "3.5%" in capsys.readouterr().out


@pytest.mark.slow
def test_residual_reduction_halves_the_walks_residuals_within_its_limits(walk):
    def sizes(net):
        return np.sqrt((net.residuals.stack() ** 2).sum(axis=-1).mean(axis=0))

    model, found = walk[0], bm.reduce_residuals(*walk, 6, backend="numpy")
    before = bm.inverse_dynamics(*walk, 6, backend="numpy")
    after = bm.inverse_dynamics(found.model, found.motion, found.loads, backend="numpy")
    assert np.allclose([found.before, found.after], [sizes(before), sizes(after)])
    assert (sizes(after) < sizes(before) / 2).all()
    change = found.motion.stack() - before.trial.position.stack()
    assert np.linalg.norm(change[:, 3:6], axis=1).max() <= 0.02
    assert np.degrees(np.abs(np.delete(change, [3, 4, 5], axis=1))).max() <= 2 + 1e-9
    for old, new in zip(model.bodies, found.model.bodies, strict=True):
        assert abs(new.mass / old.mass - 1) <= 0.1
        assert (new.com - old.com).norm() <= (0.05 if old.name == "torso" else 0)
    assert len(found.model.parts_of(eg.Muscle)) == 54
