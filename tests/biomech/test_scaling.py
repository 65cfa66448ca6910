import numpy as np
import pytest
import sympy as sp
from eomgen.models import lower_body, planar_leg

import eomgen as eg
from eomgen import biomech as bm
from eomgen import measure
from eomgen.errors import ArgumentError, EomgenWarning

POSE = bm.TimeSeries(
    [0], {"hip_tx": [3], "hip_ty": [1], "hip_angle": [2], "knee_angle": [-0.4], "ankle_angle": [0]}
)


def test_lengths_and_mass_are_found_from_markers():
    subject = planar_leg.build(90, thigh=0.5, shank=0.42, foot=0.16)
    generic = planar_leg.build(60, thigh=0.4, shank=0.4, foot=0.14)
    static = bm.marker_positions(subject, POSE)
    scaling = bm.scale_model(generic, static, 0.161 * 90, backend="numpy")
    assert [x[0] for x in scaling.factors.values()] == pytest.approx(
        [1.25, 1.05, 16 / 14], rel=0.01
    )
    assert max(scaling.moved.values()) < 0.002
    M, expected = (
        eg.compile(m, backend="numpy").mass_matrix([1] * 5) for m in (scaling.model, subject)
    )
    assert np.allclose(M, expected, rtol=0.02, atol=1e-3)


def test_clusters_are_placed_and_markers_moved():
    leg = planar_leg.build()
    subject, generic = leg.copy(), leg.copy()
    subject.add(eg.Marker("wand", leg["thigh"].at(0.1, -0.2, 0.05)))
    generic.add(eg.Marker("wand", leg["thigh"], placed=False))
    static = bm.marker_positions(subject, POSE)
    with pytest.warns(EomgenWarning, match="where on their bodies 'wand'"):
        bm.inverse_kinematics(generic, static, backend="numpy")
    static["toe"][:, 2] += 0.02
    scaling = bm.scale_model(generic, static, backend="numpy")
    assert np.allclose(
        np.array(scaling.model["wand"].frame.position, float).T, [0.1, -0.2, 0.05], atol=1e-3
    )
    assert scaling.moved["toe"] == pytest.approx(0.02, abs=1e-4)
    assert bm.inverse_kinematics(scaling.model, static, backend="numpy").errors.stack().max() < 1e-7
    kept = bm.scale_model(generic, static, move_markers=False, backend="numpy").model
    assert kept["toe_marker"].frame.position[2] == 0


def test_everything_on_a_body_stretches_with_it():
    m, slide, roll = sp.Symbol("m"), sp.Function("slide")(eg.t), sp.Function("roll")(eg.t)
    box = eg.Body("box", m, (1, 1, 1), eg.inertia.box(m, 1, 2, 3))
    wheel = eg.Body("wheel", 1)
    model = eg.Model("any", values={m: 3})
    model.add(eg.Revolute("hinge", eg.ground.at(5, 0, 0), box, "z"))
    position, rotation = (roll / 2, slide, 0), eg.rotation("z", roll)
    model.add(eg.Custom("track", box.at(1, 0, 0), wheel, (slide, roll), position, rotation))
    model.add(eg.Potential("height", measure.position(box.at(1, 0, 0))[1]))
    scaled = bm.scale_model(model, mass=8, factors={"box": (2, 3, 4)}).model

    assert np.allclose(
        np.array(scaled["box"].inertia.subs(m, 3), float),
        np.array(eg.inertia.box(6, 2, 6, 12), float),
    )
    dyn = eg.compile(scaled, backend="numpy")
    where = dyn.function(measure.position(scaled["wheel"]))(0, dyn.state(slide=0.7, roll=1))
    assert np.allclose(where, [5 + 2 + 1, 0.7, 0])
    assert np.allclose(dyn.inverse_dynamics([0] * 3, [0] * 3, [0] * 3), [2, 0, 0])
    assert model["box"] is box


def test_a_muscle_grows_with_its_path():
    """Twice the size is twice the length in any pose, wrapped or not, and the same strain."""
    upper, fore = eg.Body("upper", 1), eg.Body("fore", 1)
    elbow = eg.Revolute("elbow", upper.at(0, -0.3, 0), fore, "z")
    end = eg.PathPoint(fore, (-0.01 + 0.002 * elbow.q, -0.1, 0))
    path = eg.Path(upper.at(-0.01, 0, 0), end, over=eg.WrapCylinder(fore, 0.03, "z", side="-x"))
    arm = eg.Model("arm")
    arm.add(eg.Weld("shoulder", eg.ground, upper), elbow, eg.Muscle("triceps", path, 800, 0.1, 0.3))
    giant = bm.scale_model(arm, factors={"upper": 2, "fore": 2}).model
    small, large = (
        eg.compile(m, backend="numpy").function(measure.length(m["triceps"].on))(0, [0.7, 0, 0])
        for m in (arm, giant)
    )
    assert large == pytest.approx(2 * small)
    assert float(giant["triceps"].optimal_length) == pytest.approx(0.2)
    assert float(giant["triceps"].slack_length) == pytest.approx(0.6)


@pytest.mark.parametrize("sex", ["female", "male"])
def test_the_lower_body_weighs_and_stands_like_its_subject(sex):
    model = lower_body.build(60, 1.6, sex, thigh=0.38)
    assert float(sum(body.mass for body in model.bodies)) == pytest.approx(60, rel=2e-4)
    dyn = eg.compile(model, backend="numpy")
    thigh = measure.distance(model["femur_l"], model["tibia_l"])
    heel = measure.position(model["RHEE"].frame)[1]
    length, height, *center = dyn.function([thigh, heel, *measure.center_of_mass()])(0, dyn.state())
    assert length == pytest.approx(0.38)
    assert 0.02 < height < 0.05
    assert 0.54 < center[1] / 1.6 < 0.6
    assert center[2] == pytest.approx(0)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"factors": {"thig": 2}}, "Did you mean 'thigh'"),
        ({"factors": {"thigh": (1, 2)}}, "one or three"),
        ({"factors": {"thigh": 0}}, "above 0"),
        ({"mass": -1}, "above 0 kg"),
        ({"static": bm.TimeSeries([0], {"nose": [[0, 0, 0]]})}, "No marker matches"),
        ({"static": bm.TimeSeries([0], {"hip": [[0, 0, 0]]})}, "two or more markers"),
    ],
)
def test_bad_input_is_named(options, cause):
    with pytest.raises(ArgumentError, match=cause):
        bm.scale_model(planar_leg.model, **options, backend="numpy")
