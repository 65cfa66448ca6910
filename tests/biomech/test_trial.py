import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from eomgen import biomech as bm
from eomgen.errors import ArgumentError, EomgenWarning


@pytest.fixture
def shaken():
    """1 kg driven by 100 sin(2π 20 t) N."""
    time, omega = np.arange(2001) / 1000, 2 * np.pi * 20
    force = 100 * np.sin(omega * time)
    motion = bm.TimeSeries(time, {"x": -force / omega**2}, "m")
    return motion, [bm.ExternalLoad("drive", "mass", time, np.outer(force, [1, 0, 0]), (0, 0, 0))]


def residual(trial):
    return np.abs(trial.acceleration["x"] - trial.loads[0].force[:, 0]).max()


def test_motion_and_force_get_the_same_filter(shaken):
    assert residual(bm.prepare_trial(*shaken, 10)) < 0.01


def test_mismatched_filters_give_a_phantom_load_and_a_warning(shaken):
    with pytest.warns(EomgenWarning, match="10 Hz and force has a cutoff of 100 Hz"):
        trial = bm.prepare_trial(*shaken, 10, force_cutoff=100)
    gain = 1 / (1 + (2**0.5 - 1) * 2**4)
    assert residual(trial) == pytest.approx(100 * (1 - gain), rel=0.01)


def test_a_leaping_centre_of_pressure_is_not_filtered():
    time = np.arange(1001) / 1000
    force = np.outer(700 * (time > 0.5), [0, 1, 0])
    point = np.where(force[:, 1:2] > 0, [2.0, 0, 0], np.nan)
    load = bm.ExternalLoad("plate", "foot", time, force, point)
    motion = bm.TimeSeries(time[::10], {"x": time[::10]})
    [smooth] = bm.prepare_trial(motion, [load], 6).loads
    assert 100 < smooth.force[49, 1] < 350
    assert_allclose(smooth.moment, np.cross([2, 0, 0], smooth.force), atol=1e-9)


def test_an_angle_that_wraps_turns_steadily():
    time = np.arange(200) / 100
    motion = bm.TimeSeries(time, {"crank": np.angle(np.exp(7j * time))}, "rad")
    assert_allclose(bm.prepare_trial(motion, cutoff=6).velocity["crank"], 7)


@pytest.mark.parametrize("recipe", ["butterworth", "opensim"])
def test_force_and_motion_must_overlap(shaken, recipe):
    motion, [load] = shaken
    later = [bm.ExternalLoad("late", "mass", load.t + delay) for delay in (5, 1.5)]
    with pytest.raises(ArgumentError, match="load 'late' from 5 to 7 s"):
        bm.prepare_trial(motion, later[:1], 10, filter=recipe)
    with pytest.warns(EomgenWarning, match="cover only"):
        trial = bm.prepare_trial(motion, later[1:], 10, filter=recipe)
    assert_allclose(trial.t[[0, -1]], [1.5, 2], atol=0.0011)
    assert_array_equal(trial.loads[0].t, trial.t)


def test_opensims_recipe_refuses_what_it_cannot_honour(shaken):
    with pytest.raises(ArgumentError, match="Leave them out"):
        bm.prepare_trial(*shaken, 6, filter="opensim", order=4)
    shaken[0]["x"][5] = np.nan
    with pytest.raises(ArgumentError, match="no gaps.*channel x"):
        bm.prepare_trial(*shaken, 6, filter="opensim")


def test_opensims_recipe_gives_opensims_states(shared):
    folder = shared / "biomech/opensim/gait2354"
    motion = bm.read_mot(folder / "subject01_walk1_ik.mot")
    loads = bm.read_external_loads(folder / "subject01_walk1_grf.xml")
    trial = bm.prepare_trial(motion, loads, 6, filter="opensim")
    assert_allclose(trial.t, bm.read_mot(folder / "reference/id_6hz.sto").t, atol=1e-9)
    reference = json.loads((folder / "reference/frames.json").read_text())
    names = reference["coordinates"]
    for frame in reference["frames"]:
        i = np.argmin(abs(trial.t - frame["time"]))
        assert_allclose(trial.position.stack(names)[i], frame["q"], atol=1e-6)
        assert_allclose(trial.velocity.stack(names)[i], frame["qdot"], atol=1e-5)
        assert_allclose(trial.acceleration.stack(names)[i], frame["qddot"], atol=1e-3)
        for load in trial.loads:
            for key, values in load.series.items():
                assert_allclose(values[i], frame["loads"][load.body][key], atol=1e-8)


def test_opensims_recipe_unwraps_angles_too():
    time = np.arange(101) / 100
    wheel = bm.TimeSeries(time, {"x": np.angle(np.exp(5j * time))}, "rad")
    assert_allclose(bm.prepare_trial(wheel, filter="opensim").velocity["x"], 5)


def test_a_constant_load_needs_no_filter(shaken):
    weight = bm.ExternalLoad("weight", "mass", [0, 2], (0, -5, 0), (0, 0, 0))
    assert_allclose(bm.prepare_trial(shaken[0], weight, 6).loads[0].force[:, 1], -5)
    ramp = bm.ExternalLoad("ramp", "mass", [0, 2], np.eye(2, 3), (0, 0, 0))
    with pytest.raises(ArgumentError, match="'ramp' cannot be filtered.*rate of 0.5 Hz"):
        bm.prepare_trial(shaken[0], ramp, 6)
