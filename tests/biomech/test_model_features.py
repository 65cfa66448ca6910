"""Trials of models that use definitions, chosen speeds, prescribed motion and compound roots."""

import numpy as np
import pytest
import sympy as sp
from scipy.spatial.transform import Rotation

import eomgen as eg
from eomgen import biomech as bm
from eomgen import measure
from eomgen.biomech.kinematics.anatomy import mirrored
from eomgen.errors import ArgumentError, EomgenWarning, ModelError

TIME = np.linspace(0, 1, 21)
MOTION = bm.TimeSeries(TIME, {"shoulder": TIME**2 / 2, "elbow": 0.3 + 0.2 * TIME}, "rad")
FLOOR = bm.ExternalLoad("floor", "box", TIME, force=(0, 101, 0), point=(0.01, -1, 0))


def arm():
    model = eg.Model("arm", gravity=(0, -9.81, 0))
    upper, fore = eg.Body("upper", 2, (0.2, 0, 0), 0.1), eg.Body("fore", 1, (0.1, 0, 0), 0.05)
    shoulder = eg.Revolute("shoulder", eg.ground, upper, "z")
    elbow = eg.Revolute("elbow", upper.at(0.4), fore, "z")
    model.add(shoulder, elbow, eg.Marker("A", upper.at(0.4)), eg.Marker("B", fore.at(0.3)))
    return model, shoulder, elbow


def moments(model):
    return bm.inverse_dynamics(model, MOTION, backend="numpy").generalized_forces.stack()


@pytest.mark.parametrize("kind", [eg.Speed, eg.Definition])
def test_a_load_may_hold_a_named_expression(kind):
    model, shoulder, elbow = arm()
    spin = kind("spin", shoulder.u + elbow.u)
    model.add(spin, eg.Torque("drag", model["fore"], (0, 0, -2 * getattr(spin, "u", spin))))
    added = moments(model) - moments(arm()[0])
    assert added == pytest.approx(np.outer(2 * (TIME + 0.2), [1, 1]))


def test_frames_may_hold_definitions_in_others():
    model, _, _ = arm()
    half = eg.Definition("half", sp.Symbol("l") / 2)
    quarter = eg.Definition("quarter", half / 2)
    model.add(half, quarter, eg.Marker("C", model["upper"].at(quarter)))
    model.values["l"] = 2
    found = bm.marker_positions(model, MOTION)["C"]
    assert found[:, 1] == pytest.approx(0.5 * np.sin(MOTION["shoulder"]))


@pytest.mark.parametrize("order", [1, 2])
def test_a_coordinate_with_a_prescribed_rate_is_measured(order):
    model, shoulder, _ = arm()
    markers = bm.marker_positions(model, MOTION)
    model.add(eg.Prescribed("drive", shoulder, 1, order=order))
    found = bm.inverse_kinematics(model, markers, backend="numpy").motion
    assert found.stack() == pytest.approx(MOTION.stack(), abs=1e-7)


@pytest.mark.parametrize("motion", [eg.t, 1])
@pytest.mark.parametrize("analysis", [bm.marker_positions, bm.inverse_dynamics])
def test_a_column_that_a_prescribed_motion_overrules_warns(motion, analysis):
    model, shoulder, _ = arm()
    model.add(eg.Prescribed("drive", shoulder, motion))
    with pytest.warns(EomgenWarning, match="'shoulder'.*column is not used"):
        analysis(model, MOTION, backend="numpy")


def test_a_column_that_agrees_with_a_prescribed_motion_does_not():
    model, shoulder, _ = arm()
    model.add(eg.Prescribed("drive", shoulder, eg.t**2 / 2))
    assert moments(model)[:, 0] == pytest.approx(moments(arm()[0])[:, 1])


def test_a_rotation_may_be_the_starting_attitude():
    model, ball = eg.Model("top"), eg.Body("ball", 1)
    model.add(eg.Ball("socket", eg.ground, ball), eg.Marker("A", ball.at(1)))
    model.add(eg.Revolute("pin", ball, eg.Body("rotor", 1), "z"))
    model.initial = {"socket": Rotation.from_euler("z", 90, degrees=True)}
    with pytest.warns(EomgenWarning, match="stay at their starting values"):
        found = bm.marker_positions(model, bm.TimeSeries([0], {"pin": [0]}))
    assert found["A"][0] == pytest.approx([0, 1, 0])


def test_a_rotation_may_be_the_pose_of_a_calibration():
    model, turn = eg.Model("top"), Rotation.from_euler("z", 1)
    model.add(eg.Ball("socket", eg.ground, eg.Body("ball", 1)))
    level = bm.TimeSeries([0], {f"ball_imu_{x}": [x == "w"] for x in "wxyz"})
    placed = bm.place_imus(model, level, rotation=np.eye(3), pose={"socket": turn})
    assert np.array(placed.frames["ball_imu"].rotation, float) == pytest.approx(turn.as_matrix().T)


def test_a_coupled_coordinate_that_leaves_its_range_warns():
    model, _, elbow = arm()
    markers = bm.marker_positions(model, MOTION)
    cap = eg.Revolute("cap", model["fore"], eg.Body("cap"), "z")
    model.add(cap, eg.Coupling("tendon", cap, 2 * elbow.q), eg.Range("stop", cap, 0, 0.71))
    with pytest.warns(EomgenWarning, match="In 15 of 21 frames 'cap' is outside its range"):
        bm.inverse_kinematics(model, markers, backend="numpy")


def test_scaling_a_muscle_whose_path_has_parameters():
    model, r = arm()[0], sp.Symbol("r")
    path = eg.Path(model["upper"].at(0.1), model["fore"].at(r))
    model.add(eg.Muscle("biceps", path, 100, 0.2, 0.2))
    model.values[r] = 0.1
    scaled = bm.scale_model(model, factors={"fore": 2}).model
    assert float(scaled["biceps"].optimal_length) == pytest.approx(0.2 * 0.5 / 0.4)


@pytest.mark.parametrize("follows", ["elbow", "rail"])
def test_a_coupled_slide_is_scaled_if_it_follows_an_angle(follows):
    model = arm()[0]
    slide = eg.Prismatic("slide", model["upper"].at(0.3), eg.Body("cap"), "x")
    model.add(slide, eg.Prismatic("rail", eg.ground, eg.Body("cart"), "x"))
    model.add(eg.Coupling("groove", slide, model[follows].q / 10), eg.Marker("C", slide.child))
    scaled = bm.scale_model(model, factors={"upper": (2, 3, 4)}).model
    pose = bm.TimeSeries([0], {"shoulder": [0], "elbow": [1], "rail": [1]})
    travel = 0.2 if follows == "elbow" else 0.1
    assert bm.marker_positions(scaled, pose)["C"][0] == pytest.approx([0.6 + travel, 0, 0])


def test_a_constant_among_coupled_slides_is_scaled_with_them():
    model, _, elbow = arm()
    groove = eg.Planar("groove", model["upper"], eg.Body("cap"), "z")
    model.add(groove, eg.Coupling("tendon", groove, [0.3, elbow.q / 10, elbow.q]))
    model.add(eg.Marker("C", groove.child))
    scaled = bm.scale_model(model, factors={"upper": (2, 3, 4)}).model
    pose = bm.TimeSeries([0], {"shoulder": [0], "elbow": [1]})
    assert bm.marker_positions(scaled, pose)["C"][0] == pytest.approx([0.6, 0.3, 0])


def test_a_side_may_touch_a_digit():
    names = ["rib_r1", "rib_l1", "rib_l2", "toe1r", "toe1l", "torso"]
    assert mirrored(names) == [("rib_r1", "rib_l1"), ("toe1r", "toe1l")]


def test_reserves_by_coordinate_and_a_load_that_follows_a_muscle():
    model, shoulder, elbow = arm()
    path = eg.Path(eg.ground.at(0.2, 0.3), model["upper"].at(0.2))
    model.add(muscle := eg.Muscle("deltoid", path, 600, 0.1, 0.2))
    level = bm.TimeSeries([0, 1, 2], dict.fromkeys(MOTION, (0, 0, 0)))
    found = bm.static_optimization(model, level, reserves={shoulder.q: 0}, backend="numpy")
    assert found.forces["deltoid"] == pytest.approx(9.81 * (2 * 0.2 + 0.5) / 0.2)
    model.add(eg.Actuator("brace", elbow, measure.muscle_force(muscle) / 100))
    with pytest.raises(ArgumentError, match="depends on the state of Muscle 'deltoid'"):
        moments(model)


def test_a_mass_that_changes_is_not_scaled_to_a_total():
    model = eg.Model("flask")
    model.add(eg.Prismatic("y", eg.ground, eg.Body("flask", 3 - eg.t), "y"))
    with pytest.raises(ModelError, match="has a mass that changes"):
        bm.scale_model(model, mass=3)


def standing(*others, in_steps=False):
    model, box = eg.Model("standing", gravity=(0, -9.81, 0)), eg.Body("box", 10, inertia=1)
    if in_steps:
        a, b = eg.Body("a"), eg.Body("b")
        model.add(eg.Prismatic("root_x", eg.ground, a, "x"), eg.Prismatic("root_y", a, b, "y"))
        model.add(eg.Revolute("root_angle", b, box, "z"))
    else:
        model.add(eg.Planar("root", eg.ground, box, "z"))
    model.add(*others)
    still = {q.name: 0 * TIME for joint in model.joints for q in joint.coordinates}
    motion = bm.TimeSeries(TIME, still | {"root_y": 1 + 0 * TIME})
    return bm.reduce_residuals(model, motion, [FLOOR], backend="numpy")


def same(a, b):
    assert a.before == pytest.approx((2.9, 1.01))
    assert a.after.force < 0.1
    assert a.after == pytest.approx(b.after, abs=1e-6)
    assert a.mass_changes == pytest.approx(b.mass_changes)
    assert a.motion.stack(b.motion) == pytest.approx(b.motion.stack(), abs=1e-7)


def test_a_root_may_be_a_chain_of_massless_links():
    same(standing(in_steps=True), standing())


def test_what_else_stands_on_the_ground_has_no_residuals():
    belt = eg.Weld("bolts", eg.ground, eg.Body("belt", 100))
    lever = eg.Revolute("pivot", eg.ground, eg.Body("lever", 20, (1, 0, 0)), "z")
    found = standing(belt, lever)
    same(found, standing())
    assert not found.motion_changes["pivot"].any()


def test_reducing_residuals_needs_a_model():
    with pytest.raises(ArgumentError, match="This needs a Model"):
        bm.reduce_residuals("subject.osim", MOTION)


def test_tracking_warns_of_a_coordinate_that_it_cannot_follow():
    model, shoulder, elbow = arm()
    model.add(eg.Prescribed("drive", shoulder, 1, order=2), eg.Actuator("motor", elbow))
    with pytest.warns(EomgenWarning, match="'shoulder' is prescribed"):
        bm.computed_torque(eg.compile(model, backend="numpy"), MOTION)


def test_computed_torque_under_friction_that_follows_a_reaction():
    model, shoulder, elbow = arm()
    force = measure.reaction(elbow).force
    model.add(eg.Torque("friction", model["upper"], (0, 0, -sp.sqrt(force.dot(force)) / 10)))
    model.add(eg.Actuator("first", shoulder), eg.Actuator("second", elbow))
    dyn = eg.compile(model, backend="numpy")
    control = bm.computed_torque(dyn, {"shoulder": 10 * eg.t**2, "elbow": -15 * eg.t**2})
    y = control.start(0.1)
    assert dyn.rhs(0.1, y, control(0.1, y))[2:] == pytest.approx([20, -30], rel=1e-5)
