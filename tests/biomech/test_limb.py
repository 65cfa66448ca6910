import numpy as np
import pytest

from eomgen import biomech as bm
from eomgen.errors import ArgumentError

TIME = np.arange(201) / 200
BAR = bm.Segment("bar", mass=3, length=0.5, com=0.2, inertia_transverse=0.07)


def rms(x):
    return np.sqrt(np.mean(np.square(x)))


def test_a_conical_pendulum():
    """At a steady tilt a and turning rate w: M = sin a (m g c - (I + m c²) w² cos a), level."""
    a, w = 0.6, 3.0
    out = np.column_stack([np.cos(w * TIME), 0 * TIME, np.sin(w * TIME)])
    top = np.tile([1.0, 2, 3], (len(TIME), 1))
    tip = top + 0.5 * (np.sin(a) * out - [0, np.cos(a), 0])
    loads = bm.limb_dynamics(bm.TimeSeries(TIME, {"top": top, "tip": tip}), {"top": BAR}, end="tip")
    lifting = np.sin(a) * (3 * 9.81 * 0.2 - (0.07 + 3 * 0.2**2) * w**2 * np.cos(a))
    assert np.allclose(loads["top_moment"], lifting * np.cross(out, [0, 1, 0]), atol=1e-5)
    inward = 3 * 0.2 * np.sin(a) * w**2 * out
    assert np.allclose(loads["top_force"], [0, 3 * 9.81, 0] - inward, atol=1e-5)


def test_power_is_moment_times_relative_speed():
    """A forearm rises steadily from a still upper arm, with 10 N hanging from its end."""
    zero, angle = np.zeros((len(TIME), 2)), 1.5 * TIME
    wrist = 0.5 * np.column_stack([np.cos(angle), np.sin(angle)])
    points = bm.TimeSeries(
        TIME, {"shoulder": zero + np.array([0, 0.5]), "elbow": zero, "wrist": wrist}
    )
    weight = bm.ExternalLoad("weight", "bar", TIME, (0, -10, 0), np.pad(wrist, [(0, 0), (0, 1)]))
    arm = {"shoulder": bm.dempster("upper_arm", 70, length=0.5), "elbow": (BAR, "elbow", "wrist")}
    loads = bm.limb_dynamics(points, arm, [weight])
    assert np.allclose(loads["elbow_power"], 1.5 * (3 * 9.81 * 0.2 + 5) * np.cos(angle), atol=1e-5)


def test_a_simulated_run(shared):
    folder, joints = shared / "biomech/planar_run", ["hip", "knee", "ankle"]
    kin, frc, moments, forces = (
        np.loadtxt(folder / f"all.{x}") for x in ("kin", "frc", "mom", "fmg")
    )
    time, zero = np.arange(len(kin)) / 1e4, np.zeros(len(kin))
    points = bm.TimeSeries(time, dict(zip([*joints, "toe"], np.hsplit(kin, 4), strict=True)))
    force, point = np.column_stack([frc[:, :2], zero]), np.column_stack([frc[:, 2], zero, zero])
    leg = {
        "hip": bm.Segment("thigh", 6.85, 1, 0.4323725, inertia_transverse=0.145361267),
        "knee": bm.Segment("shank", 2.86, 1, 0.4334975, inertia_transverse=0.042996389),
        "ankle": bm.Segment("foot", 1.0, 1, 0, inertia_transverse=0.02),
    }
    push = bm.ExternalLoad("ground", "foot", time, force, point)
    loads = bm.limb_dynamics(points, leg, [push], end="toe", derivative="three-point")
    for i, joint in enumerate(joints):
        assert rms(loads[f"{joint}_moment"][:, 2] - moments[:, i]) < 0.15
        assert rms(np.linalg.norm(loads[f"{joint}_force"], axis=1) - forces[:, i]) < 1


def test_winters_swing_moments(shared):
    points = bm.read_table(shared / "biomech/winter/WinterTableA1.txt", units="cm").as_vectors()
    reference = bm.read_table(shared / "biomech/winter/swing_moments.csv", rate=1)
    names = [f"RIGHT {point}" for point in ("HIP", "KNEE", "ANKLE", "MT5")]
    lengths = np.linalg.norm(np.diff(points.stack(names), axis=1), axis=2).mean(axis=0)
    leg = {
        joint: bm.dempster(name, 56.7, length=length)
        for joint, name, length in zip(names, ["thigh", "shank", "foot"], lengths, strict=False)
    }
    recipe = {"cutoff": 6, "corrected": False, "derivative": "three-point"}
    loads = bm.limb_dynamics(points, leg, end=names[-1], **recipe)
    frames = reference["frame"].astype(int) - 1
    for joint in ("ankle", "knee", "hip"):
        assert rms(loads[f"RIGHT {joint.upper()}_moment"][frames, 2] - reference[joint]) < 0.1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"end": None}, "or end="),
        ({"end": "a"}, "coincide"),
        ({"segments": {"a": bm.de_leva("foot", 70, sex="male", length=0.2)}}, "ends are HEEL"),
        ({"loads": [bm.ExternalLoad("f", "baar", TIME)]}, "Did you mean 'bar'"),
        ({"loads": [bm.ExternalLoad("f", "bar", TIME, axes="bar")]}, "not in ground axes"),
        ({"loads": [bm.ExternalLoad("f", "bar", TIME + 5)]}, "overlap"),
    ],
)
def test_bad_input_is_named(options, cause):
    points = bm.TimeSeries(TIME, {"a": np.zeros((201, 3)), "b": np.ones((201, 3))})
    with pytest.raises(ArgumentError, match=cause):
        bm.limb_dynamics(points, **{"segments": {"a": BAR}, "end": "b"} | options)
