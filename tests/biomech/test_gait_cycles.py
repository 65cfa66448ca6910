"""Gait events, the cycles between them, and their plot."""

import csv

import numpy as np
import pytest
from matplotlib import pyplot
from scipy.spatial.transform import Rotation

import eomgen as eg
from eomgen import biomech as bm
from eomgen.biomech.data.feet import FootContact
from eomgen.biomech.data.sides import split_side
from eomgen.errors import ArgumentError

TIME = np.arange(401) / 100
FEET = {"right": ("RHEE", "RTOE"), "left": ("LHEE", "LTOE")}
STRIKES = {"right": np.arange(0.253, 4), "left": np.arange(0.753, 4)}
OFFS = {"right": np.arange(0.853, 4), "left": np.arange(0.353, 4)}
EVENTS = bm.GaitEvents(STRIKES, OFFS)


@pytest.fixture(autouse=True)
def _closed():
    yield
    pyplot.close("all")


def walker(speed=1.2, heading=0 * TIME):
    """Each heel reaches furthest forward at its strikes, and each toe furthest back at its offs."""
    points = {"SACR": np.outer(np.ones_like(TIME), [0, 1, 0])}
    for (side, (heel, toe)), z in zip(FEET.items(), (0.1, -0.1), strict=True):
        ahead, behind = (np.cos(2 * np.pi * (TIME - x[side][0])) for x in (STRIKES, OFFS))
        points[heel] = np.outer(0.3 * ahead, [1, 0, 0]) + np.array([-0.1, 0, z])
        points[toe] = np.outer(-0.3 * behind, [1, 0, 0]) + np.array([0.1, 0, z])
    turn = Rotation.from_rotvec(np.outer(heading, [0, 1, 0]))
    path = np.cumsum(turn.apply([speed / 100, 0, 0]), axis=0)
    return bm.TimeSeries(TIME, {name: turn.apply(x) + path for name, x in points.items()})


def pushes(body, spans):
    """A load that passes 20 N at each end of each span."""
    time = np.arange(4001) / 1000
    force = np.max([20 + 5000 * np.minimum(time - a, b - time) for a, b in spans], axis=0)
    return bm.ExternalLoad("plate", body, time, np.outer(force.clip(0, 700), [0, 1, 0]), (0, 0, 0))


def same(found, expected, tolerance=1e-9):
    return all(found[side] == pytest.approx(x, abs=tolerance) for side, x in expected.items())


@pytest.mark.parametrize(
    ("name", "split"),
    [
        ("knee_angle_r_moment", ("knee_angle_moment", "right")),
        ("l_elbow_flex", ("elbow_flex", "left")),
        ("Left soleus", ("soleus", "left")),
        ("R.Heel", ("Heel", "right")),
        ("L5_S1_lateral", ("L5_S1_lateral", None)),
        ("r", ("r", None)),
    ],
)
def test_sides(name, split):
    assert split_side(name) == split


@pytest.mark.parametrize(
    ("speed", "heading", "tolerance"),
    [(1.2, 0 * TIME, 1e-3), (0, 0 * TIME + 2, 1e-3), (1.2, 0.7 * TIME, 0.02)],
    ids=["overground", "treadmill", "turning"],
)
def test_events_from_markers_in_any_axes(speed, heading, tolerance):
    markers = walker(speed, heading)
    for axes in np.eye(3), [[0, 0, 1], [1, 0, 0], [0, 1, 0]]:
        events = bm.events_from_markers(markers.rotated(axes), FEET, "SACR")
        assert same(events.strikes, STRIKES, tolerance)
        assert same(events.offs, OFFS, tolerance)


def test_standing_still_has_no_events():
    rng, still = np.random.default_rng(0), walker().between(0, 0)
    noisy = {name: x + rng.normal(0, 0.002, (len(TIME), 3)) for name, x in still.items()}
    events = bm.events_from_markers(bm.TimeSeries(TIME, noisy), FEET, "SACR")
    assert not any(x.size for x in (*events.strikes.values(), *events.offs.values()))


def test_a_strike_in_a_gap_does_not_make_a_double_cycle():
    markers = walker()
    markers["RHEE"][115:135] = np.nan
    strides = bm.events_from_markers(markers, FEET, "SACR").strides("right")
    assert np.array(strides) == pytest.approx(np.array([[2.253, 2.853, 3.253]]), abs=2e-3)


def test_events_from_forces_pass_over_noise_and_cut_contacts():
    right = pushes("calcn_r", [(-1, 0.2), (0.6003, 1.2), (1.4, 1.42), (1.6, 2.2), (3.6, 5)])
    right.force[900:905] = 0  # A dropout.
    heel, toes = pushes("calcn_l", [(0.1, 0.5)]), pushes("toes_l", [(0.4, 0.7)])
    events = bm.events_from_forces([right, heel, toes])
    assert same(events.strikes, {"right": [0.6003, 1.6, 3.6], "left": [0.1]})
    assert same(events.offs, {"right": [0.2, 1.2, 2.2], "left": [0.7]})
    assert len(events.strides("right")) == 1  # The step at 2.6 s missed the plates.


def test_plates_time_the_events_and_show_the_steps_that_missed_them():
    right = pushes("calcn_r", [(1.283, 1.843), (2.5, 2.843)])  # The second misses the heel.
    left = pushes("calcn_l", [(1.783, 2.343)])
    events = EVENTS.with_plates([right, left])
    assert same(events.strikes, {side: x + 0.03 for side, x in STRIKES.items()})
    assert same(events.offs, {side: x - 0.01 for side, x in OFFS.items()})
    missed = {
        "right": np.array([[0.283, 0.843], [2.283, 2.843], [3.283, 3.843]]),
        "left": np.array([[0, 0.343], [0.783, 1.343], [2.783, 3.343], [3.783, 4]]),
    }
    assert same(events.off_plate, missed)
    doubt = FootContact("plate", "calcn_l", 1.783, 2.343, "partly off")
    kept = EVENTS.with_plates({"left": left, "right": [right]}, [doubt], move=False)
    assert same(kept.strikes, STRIKES)
    assert [len(kept.off_plate[side]) for side in FEET] == [3, 5]


def test_feet_may_be_called_left_and_right():
    force = np.outer((TIME > 0.25) & (TIME < 0.85), [0, 700, 0])
    loads = [bm.ExternalLoad("right", "right", TIME, force, point=(0, 0, 0))]
    assert bm.events_from_forces(loads).strikes["right"] == pytest.approx([0.25], abs=1e-3)
    loads = [bm.ExternalLoad("plate", "calcn_r", TIME, force, point=(0, 0, 0))]
    assert len(EVENTS.with_plates(loads).off_plate["right"]) == 3
    doubt = FootContact("plate", "right", 0.25, 0.85, "partly off")
    assert len(EVENTS.with_plates(loads, [doubt]).off_plate["right"]) == 4
    with pytest.raises(ArgumentError, match="'paw', which bears no load and names no side"):
        EVENTS.with_plates(loads, [FootContact("plate", "paw", 0.25, 0.85, "partly off")])


def test_a_foot_may_have_loads_with_different_records():
    force = np.outer((TIME[:100] > 0.25) & (TIME[:100] < 0.85), [0, 700, 0])
    loads = [bm.ExternalLoad("plate", "foot_r", TIME[:100] + t, force, (0, 0, 0)) for t in (1, 0)]
    assert bm.events_from_forces(loads).strikes["right"] == pytest.approx([0.25, 1.25], abs=1e-3)


def test_a_foots_records_may_come_in_any_order_and_end_in_mid_stance():
    time = TIME[:100]
    whole, cut = (np.outer((time > 0.25) & (time < end), [0, 700, 0]) for end in (0.85, 9))
    records = (0, cut), (4, whole), (2, whole)
    loads = [bm.ExternalLoad("plate", "foot_r", time + t, x, (0, 0, 0)) for t, x in records]
    events = bm.events_from_forces(loads)
    assert events.strikes["right"] == pytest.approx([0.25, 2.25, 4.25], abs=1e-3)
    assert events.offs["right"] == pytest.approx([2.85, 4.85], abs=1e-3)


def test_events_from_labels():
    labels = {"Right Foot Strike": [1], "RHS": [2], "General RTO": [1.6], "Left Foot Off": [1.1]}
    events = bm.events_from_labels(labels | {"L_HeelStrike": [1.5], "Right Event": [9], "ROM": [8]})
    assert same(events.strikes, {"right": [1, 2], "left": [1.5]})
    assert same(events.offs, {"right": [1.6], "left": [1.1]})


def test_motion_and_plates_agree_on_a_real_walk(shared):
    """Zeni et al. found 98% of overground events within two frames, 33 ms, of the plates'."""
    folder = shared / "biomech/opensim/gait2354"
    plates = bm.events_from_forces(bm.read_external_loads(folder / "subject01_walk1_grf.xml"))
    feet = {side: [f"{side[0].upper()}.{x}" for x in ("Heel", "Toe.Tip")] for side in FEET}
    model = eg.load_osim(folder / "subject01_simbody.osim")
    found = [
        bm.events_from_markers(bm.read_trc(folder / "subject01_walk1.trc"), feet, "V.Sacral"),
        bm.events_from_motion(model, bm.read_coordinates(folder / "subject01_walk1_ik.mot", model)),
    ]
    for kind, side in ((kind, side) for kind in ("strikes", "offs") for side in FEET):
        for times in (getattr(events, kind)[side] for events in found):
            apart = np.abs(times[:, None] - getattr(plates, kind)[side])
            assert times.size
            assert apart.min(axis=1).max() < 2 / 60


def ramps(unit="rad", ending=""):
    """A value that is the time on the right, and twice that on the left."""
    channels = {f"knee_angle_r{ending}": TIME, f"knee_angle_l{ending}": 2 * TIME}
    return bm.TimeSeries(TIME, channels, unit)


def test_each_side_is_cut_at_its_own_strikes():
    cycles = bm.gait_cycles(EVENTS, [ramps(), bm.TimeSeries(TIME, {"trunk": TIME})])
    x = cycles.percent / 100
    assert np.allclose(cycles.curves("knee_angle", "right"), STRIKES["right"][:3, None] + x)
    assert np.allclose(cycles.mean("knee_angle", "left"), 2 * (1.753 + x))
    assert np.allclose(cycles.sd("knee_angle", "left"), 2)
    assert np.allclose(cycles.mean("trunk", "left") - cycles.mean("trunk", "right"), 0.5)
    assert cycles.toe_off("left") == pytest.approx(60)


def off_plate_cycles():
    """The right foot is on the plates in its second cycle, and the left in none."""
    spans = {
        "right": [(0.253, 0.853), (2.253, 2.853)],
        "left": [(x, x + 0.6) for x in STRIKES["left"]],
    }
    events = bm.GaitEvents(STRIKES, OFFS, spans)
    return bm.gait_cycles(events, ramps(), ramps("N*m", "_moment"), mass=50, trial="=walk")


def test_kinetics_are_per_kilogram_and_leave_out_what_missed_the_plates():
    cycles = off_plate_cycles()
    x = cycles.percent / 100
    assert cycles.units == {"knee_angle": "rad", "knee_angle_moment": "N*m/kg"}
    assert np.allclose(cycles.mean("knee_angle_moment", "right"), (1.253 + x) / 50)
    swing = np.where(cycles.percent > 60, 2 * (1.753 + x) / 50, np.nan)
    assert np.allclose(cycles.mean("knee_angle_moment", "left"), swing, equal_nan=True)
    assert len(cycles.curves("knee_angle", "left")) == 3


@pytest.mark.parametrize("heading", [0, 90, 180, -90])
def test_the_pelvis_angles_are_the_same_in_each_direction(heading):
    own = np.outer(np.ones_like(TIME), [-0.2, 0.1, 0.05])
    turned = Rotation.from_euler("y", heading, degrees=True) * Rotation.from_euler("ZXY", own)
    names = "pelvis_tilt", "pelvis_list", "pelvis_rotation"
    motion = bm.TimeSeries(TIME, dict(zip(names, turned.as_euler("ZXY").T, strict=True)), "rad")
    cycles = bm.gait_cycles(EVENTS, motion)
    assert np.allclose(np.transpose([cycles.mean(name, "left") for name in names]), own[0])


def test_tables(tmp_path):
    cycles = off_plate_cycles()
    cycles.to_csv(tmp_path / "mean.csv")
    cycles.to_csv(tmp_path / "each.csv", each=True)
    mean, each = (
        list(csv.DictReader((tmp_path / name).read_text().splitlines()))
        for name in ("mean.csv", "each.csv")
    )
    assert float(mean[50]["knee_angle_right_mean [deg]"]) == pytest.approx(np.degrees(1.753))
    assert float(mean[50]["knee_angle_right_sd [deg]"]) == pytest.approx(np.degrees(1))
    assert mean[50]["knee_angle_moment_left_mean [N*m/kg]"] == ""
    assert len(each) == 6 * 101
    assert list(each[151].values())[:6] == ["'=walk", "left", "2", "50", "2.253", "1"]


def test_the_plot_has_both_sides_in_degrees_and_marks_the_missed_stance():
    figure = eg.plot(off_plate_cycles())
    angle, moment = figure.axes
    assert [x.get_ylabel() for x in figure.axes] == ["deg", "N·m/kg"]
    left, right = (line.get_ydata() for line in angle.lines if len(line.get_ydata()) == 101)
    assert [left[0], right[0]] == pytest.approx(np.degrees([2 * 1.753, 1.253]))
    (span,) = moment.patches
    assert (span.get_x(), span.get_width(), len(angle.patches)) == (0, pytest.approx(61), 0)
    legend = [text.get_text() for text in figure.legends[0].get_texts()]
    assert {"Right (3 cycles, 1 on the plates)", "Left foot off the plates"} <= set(legend)
    (only,) = eg.plot(off_plate_cycles(), names={"$knee": "knee_angle_r"}).axes
    assert only.get_title() == r"\$knee"


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: bm.GaitEvents({"r": [1]}), "no side 'r'"),
        (lambda: bm.GaitEvents({}, off_plate={"left": [1, 2, 3]}), r"\(start, end\)"),
        (lambda: bm.events_from_forces([pushes("foot", [(0, 1)])]), "names a side"),
        (lambda: bm.events_from_markers(walker(), {"left": "LHEE"}, "SACR"), "a heel and a toe"),
        (lambda: bm.gait_cycles(ramps(), EVENTS), "order of the arguments"),
        (lambda: bm.gait_cycles(EVENTS, ramps().between(0, 1)), "no whole gait cycle"),
        (lambda: bm.gait_cycles(EVENTS, ramps(), ramps("N")), "Rename one"),
        (lambda: bm.gait_cycles(EVENTS, kinetics=ramps(""), mass=70), "have no unit"),
        (lambda: bm.pool_cycles(bm.gait_cycles(EVENTS, ramps(x)) for x in "mN"), "in one trial"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(ArgumentError, match=cause):
        call()
