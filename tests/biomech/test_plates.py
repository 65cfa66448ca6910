import json
import warnings
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from eomgen import biomech as bm
from eomgen.errors import ArgumentError, EomgenWarning

FEET = {"right": ["RHEE", "RTOE"], "left": ["LHEE", "LTOE"]}


def test_centre_of_pressure_and_free_moment_with_the_sensors_depth():
    plate = bm.ForcePlate.from_sensor([0], [[30, -20, 700]], [[35.8, -68.8, -1.5]], depth=0.04)
    assert_allclose(plate.center_of_pressure, [[0.1, 0.05, 0]], atol=1e-15)
    assert_allclose(plate.free_moment, [[0, 0, 2]], atol=1e-13)


def test_the_planar_formula_with_y_up():
    fx, fy, moment, depth = 80, 650, 30, 0.05
    plate = bm.ForcePlate.from_sensor(
        [0], [[fx, fy, 0]], [[0, 0, moment]], depth=depth, normal=(0, 1, 0)
    )
    assert_allclose(plate.center_of_pressure, [[(moment + depth * fx) / fy, 0, 0]], atol=1e-15)


def test_an_unloaded_plate_is_marked_missing_and_applies_nothing():
    force, moment = [[0, 0, 0], [1, 1, 2], [0, 0, 100]], [[0, 0, 0], [3, 3, 3], [0, -30, 0]]
    plate = bm.ForcePlate.from_sensor([0, 1, 2], force, moment)
    assert_array_equal(np.isnan(plate.center_of_pressure[:, 0]), [1, 1, 0])
    assert_array_equal(np.isnan(plate.free_moment[:, 2]), [1, 1, 0])
    assert_allclose(plate.load_on("foot").moment, [[0, 0, 0], [0, 0, 0], [0, -30, 0]])
    assert_array_equal(plate.with_threshold(1).loaded, [0, 1, 1])
    assert_array_equal(plate.zeroed(0.5, 1.5).force[2], [-1, -1, 98])


@pytest.mark.slow
def test_quiet_standing(shared):
    table = bm.read_table(shared / "biomech/standing/BDS00001.txt").as_vectors()
    cop = bm.ForcePlate.from_sensor(table.t, table["F"], table["M"]).center_of_pressure[:, :2]
    assert_allclose(cop, table["COP"], rtol=0, atol=1e-8)
    published = json.loads((shared / "biomech/standing/BDS00001.json").read_text())
    speed = np.linalg.norm(np.diff(cop, axis=0), axis=1).sum() / 60
    assert 100 * speed == pytest.approx(published["mean_speed_cm_s"], rel=1e-5)


def plate_at(x, *contacts):
    """A 0.6 m square about x, pressed by 600 N in each (start, end, where)."""
    time = np.arange(2001) / 1000
    force, moment = np.zeros((2, len(time), 3))
    for start, end, where in contacts:
        on = (time >= start) & (time <= end)
        force[on, 2] = 600
        moment[on] = np.cross([where - x, 0, 0], [0, 0, 600])
    corners = np.array(
        [[x + 0.3, 0.3, 0], [x - 0.3, 0.3, 0], [x - 0.3, -0.3, 0], [x + 0.3, -0.3, 0]]
    )
    plate = bm.ForcePlate.from_sensor(time, force, moment, center=(x, 0, 0), name=f"at {x}")
    return replace(plate, corners=corners)


def feet_at(right, left, delay=0):
    time, markers = np.arange(201) / 100, {}
    for side, x in {"R": right, "L": left}.items():
        middle = np.outer(x(time) if callable(x) else np.full(201, x), [1, 0, 0])
        markers[side + "HEE"] = middle + np.array([-0.1, 0, 0.03])
        markers[side + "TOE"] = middle + np.array([0.1, 0, 0.03])
    return bm.TimeSeries(time + delay, markers, "m")


def test_one_plate_serves_each_foot_in_turn():
    markers = feet_at(lambda t: 1.0 * (t > 1), lambda t: -1.0 * (t < 1))
    markers["RHEE"][30:60] = np.nan
    plate = plate_at(0, (0.2, 0.8, 0.05), (1.2, 1.8, -0.05))
    contacts = bm.foot_contacts([plate], markers, FEET)
    assert [(c.foot, c.start, c.end) for c in contacts] == [("right", 0.2, 0.8), ("left", 1.2, 1.8)]
    right, left = bm.ground_reactions([plate], markers, FEET)
    assert_array_equal([right.force[500, 2], right.force[1500, 2]], [600, 0])
    assert_allclose(left.point[1500], [-0.05, 0, 0])
    assert_allclose(right.moment + left.moment, plate.moment, atol=1e-12)


def test_a_foot_across_two_plates_gets_their_sum():
    plates = [plate_at(0, (0.2, 0.8, 0.2)), plate_at(0.6, (0.2, 0.8, 0.4))]
    right, left = bm.ground_reactions(plates, feet_at(0.3, -1), FEET)
    assert_allclose(right.series.stack()[500], [[0, 0, 1200], [0.3, 0, 0], [0, 0, 0]], atol=1e-12)
    assert not left.force.any()


@pytest.mark.parametrize(
    ("right", "left", "doubt"),
    [(0.15, -0.15, "'left' seems to be on"), (0.3, -1, "partly off"), (-0.15, np.nan, "not seen")],
)
def test_a_doubtful_contact_warns(right, left, doubt):
    with pytest.warns(EomgenWarning, match=f"goes to 'right', but .*{doubt}"):
        bm.ground_reactions([plate_at(0, (0.2, 0.8, 0.1))], feet_at(right, left), FEET)


def test_a_load_that_no_foot_explains_is_an_error():
    plates = [plate_at(0, (0.2, 0.8, 0))]
    with pytest.raises(ArgumentError, match="None of 'right', 'left' is seen"):
        bm.ground_reactions(plates, feet_at(2, -1), FEET)
    with pytest.raises(ArgumentError, match="do not overlap"):
        bm.ground_reactions(plates, feet_at(0, -1, delay=5), FEET)


@pytest.mark.parametrize(
    ("name", "markers"),
    [
        ("type2_walk", ["{}CAL", "{}MT1"]),
        ("type3_codamotion", ["{}.Heel", "{}.Toe"]),
        ("type4_gait", ["{}HEE", "{}TOE"]),
    ],
)
def test_in_real_walks_the_loaded_foot_is_the_still_one(shared, name, markers):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*repeats some labels")
        trial = bm.read_c3d(shared / f"biomech/c3d/{name}.c3d").y_up(up="z", forward="x")
    feet = {side: [marker.format(side) for marker in markers] for side in "RL"}
    contacts = bm.foot_contacts(trial.plates, trial.markers, feet)
    assert len(contacts) == len(trial.plates)
    for contact in contacts:
        stance = trial.markers.between(contact.start + 0.15, contact.end - 0.15)
        travel = {side: np.nanstd(stance[toe], axis=0).max() for side, (_, toe) in feet.items()}
        assert contact.foot == min(travel, key=travel.get)
        # In the first file, the left heel lands 13 cm short of its plate.
        assert bool(contact.doubt) == ((name, contact.foot) == ("type2_walk", "L"))


def test_a_gap_in_the_baseline_does_not_spread():
    force = np.outer([5, np.nan, 5, 405], [0, 0, 1])
    plate = bm.ForcePlate.from_sensor(range(4), force, 0 * force)
    assert_array_equal(plate.zeroed(0, 2).force[:, 2], [0, np.nan, 0, 400])
    with pytest.raises(ArgumentError, match="gap at all those times"):
        plate.zeroed(0.5, 1.5)
