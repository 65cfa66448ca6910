import json

import numpy as np
import pytest
from osim_files import (
    ANSWERS,
    FILES,
    body,
    chain,
    coupler,
    curve,
    curved,
    gcv,
    group,
    joint,
    linear,
    new_file,
    pins,
    tag,
)

import eomgen as eg
from eomgen import measure
from eomgen.errors import EomgenWarning, FileError
from eomgen.model.angles import angle_names


@pytest.fixture
def load(tmp_path):
    def load(text, **options):
        (tmp_path / "test.osim").write_bytes(text.encode())
        return eg.load_osim(tmp_path / "test.osim", **options)

    return load


def close(actual, expected, tolerance=1e-8):
    assert np.abs(actual - np.array(expected)).max() <= tolerance * np.abs(expected).max()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "answers", "symbolic"),
    [
        ("gait2354/subject01_simbody", "gait2354/reference/states", False),
        ("gait2354/subject01_v30000", "gait2354/reference/states_v30000", False),
        ("arm26/arm26", "arm26/reference/states", False),
        ("arm26/arm26", "arm26/reference/states", True),
    ],
)
def test_real_models_against_opensim(shared, file, answers, symbolic):
    model = eg.load_osim(shared / f"biomech/opensim/{file}.osim", symbolic=symbolic)
    reference = json.loads((shared / f"biomech/opensim/{answers}.json").read_text())
    states = reference["states"]
    q, u, udot, M, tau = (
        np.array([s[key] for s in states]) for key in ("q", "qdot", "qddot", "mass_matrix", "tau")
    )
    dyn, y = eg.compile(model, backend="numpy"), np.hstack([q, u])
    assert dyn.coordinate_names == reference["coordinates"]
    close(dyn.mass_matrix(q), M)
    close(dyn.inverse_dynamics(q, u, udot), tau)
    for key, of in [("origin", measure.position), ("rotation", measure.orientation)]:
        expected = [[s["bodies"][b.name][key] for b in model.bodies] for s in states]
        close(dyn.function([of(b) for b in model.bodies])(0, y), expected)
    markers = [measure.position(model[name].frame) for name in states[0]["markers"]]
    close(dyn.function(markers)(0, y), [list(s["markers"].values()) for s in states])


@pytest.mark.parametrize("name", FILES)
def test_every_feature_against_opensim(load, name):
    """OpenSim's own free motion needs no force, and its bodies and markers are where ours are."""
    model, reference = load(FILES[name]), json.loads(ANSWERS.read_text())[name]
    dyn = eg.compile(model, backend="numpy")
    markers = {marker.label: marker.frame for marker in model.parts_of(eg.Marker)}
    points = dyn.function([measure.position(x) for x in (*model.bodies, *markers.values())])
    energy = dyn.function(measure.kinetic_energy())
    assert angle_names(model) == set(reference["angles"])
    for state in reference["states"]:
        q, u, udot = np.transpose([state["motion"][x] for x in dyn.coordinate_names])
        expected = [state["bodies"][b.name] for b in model.bodies]
        close(points(0.3, [*q, *u]), expected + [state["markers"][x] for x in markers], 1e-12)
        close(energy(0.3, [*q, *u]), state["energy"], 1e-11)
        assert np.abs(dyn.inverse_dynamics(q, u, udot, t=0.3)).max() < 1e-9


def test_names_that_opensim_lets_things_share(load):
    model = load(FILES["frames"])
    assert model["same"].q.name == model["same"].child.body.name == "same"
    assert [marker.label for marker in model.parts_of(eg.Marker)] == ["same", "tip"]
    assert model["other"].mass == 5  # From <defaults>.


@pytest.mark.slow
def test_defaults_locks_and_ranges(load):
    knee = tag("Coordinate", "knee", default_value=0.4, default_speed_value=2, range="-2 0.5")
    clamped = tag("Coordinate", "hip", range="-1 3", clamped="true")
    model = load(chain(pins(knee, clamped, tag("Coordinate", "toe", locked="true"))))
    assert list(eg.compile(model, backend="numpy").state()) == [0.4, 0, 2, 0]
    assert [(r.on.name, r.lower, r.upper) for r in model.parts_of(eg.Range)] == [("hip", -1, 3)]
    assert list(model.gravity) == [0, -9.80665, 0]


def test_symbolic_parameters_can_be_changed(load):
    dyn = eg.compile(load(chain([("SliderJoint", ["x"])]), symbolic=True), backend="numpy")
    assert dyn.parameters["b0_com_y"] == -0.2
    assert dyn.parameters["j0_above_x"] == 0.1
    assert dyn.with_parameters({"b0_mass": 7}).mass_matrix([0]) == pytest.approx(7)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(">2<", ">\n\t2.0E0 <").replace("mass_center", "Mass_Center"),
        lambda text: text.replace("40000", "40600").replace("true", "TRUE"),
    ],
)
def test_as_people_save_it(load, saved):
    clean, other = (
        eg.compile(load(x), backend="numpy") for x in (FILES["driven"], saved(FILES["driven"]))
    )
    assert (clean.mass_matrix([1, 2, 3], t=0) == other.mass_matrix([1, 2, 3], t=0)).all()


def having(kind, element):
    return chain(pins("a"), group(kind, [element]))


def test_what_exerts_nothing_is_passed_over(load):
    forces = [
        tag("Thelen2003Muscle", "soleus"),
        tag("CoordinateActuator", "motor"),
        tag("BushingForce", "new", appliesForce="false"),
        tag("CoordinateLimitForce", "old", isDisabled="true"),
    ]
    assert [part.name for part in load(having("ForceSet", "".join(forces))).parts] == ["j0"]


PIN = chain(pins("a"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (having("ForceSet", tag("PrescribedForce", "push")), "PrescribedForce 'push' is not"),
        (having("ConstraintSet", tag("RollingOnSurfaceConstraint", "roll")), "'roll' is not"),
        (having("ControllerSet", tag("PrescribedController", "c")), "PrescribedController 'c'"),
        (having("ComponentSet", tag("ExternalLoads", "plates")), "ExternalLoads 'plates' is not"),
        (chain(pins("a"), components=tag("ElasticFoundationForce", "heel")), "'heel' is not"),
        (chain([("ConstantCurvatureJoint", ["a", "b", "c"])]), "'j0' is not supported"),
        (chain([curved(0, curve("PiecewiseConstantFunction"))]), "PiecewiseConstantFunction of"),
        (chain([curved(0, gcv(3).replace("variance>0", "variance>1"))]), "<error_variance> 0"),
        (chain([curved(0, tag("SimmSpline", x="0 1 1", y="1 2 3"))]), "rising numbers"),
        (chain([curved(0, tag("SimmSpline", x="0 1 2", y="1 2"))]), "Write 3 finite numbers"),
        (chain([curved(0, linear())]).replace(">q0<", ">q9<"), "'q9', which it does not list"),
        (chain([("UniversalJoint", ["a"])]), "needs 2 coordinates, and lists 1"),
        (chain(pins("a", "a")), "'a' is empty or used twice"),
        (having("ConstraintSet", coupler("c", "aa", "a", linear())), "Did you mean 'a'"),
        (PIN.replace("/bodyset/b0", "/bodyset/b9"), "'/bodyset/b9', which is not in the model"),
        (PIN.replace("/bodyset/b0", "."), "leads to no body"),
        (PIN.replace("<mass>2", "<mass>2,5"), "<mass> is '2,5'"),
        (PIN.replace("<mass>2", "<mass>-2"), "negative mass"),
        (PIN.replace("<mass>2</mass>", ""), "Body 'b0' has no <mass>"),
        (PIN.replace("40000", "20302"), "version is '20302'"),
        (PIN.replace("Model", "ScaleTool"), "this holds <ScaleTool>"),
        (PIN.replace('"bodyset"', '"bodyset" file="b.xml"'), "in another file"),
        (chain(pins("a"), length_units="mm"), "<length_units> is 'mm'"),
        (chain(pins("a"), bodies=[body("b0"), body("loose")]), "from the ground to 'loose'"),
        (
            new_file([joint("WeldJoint", x, "/ground", "b0") for x in "ab"], bodies=[body("b0")]),
            "WeldJoint 'b' closes a loop",
        ),
    ],
    ids=lambda value: value if len(value) < 50 else "",
)
def test_a_fault_is_named_with_its_line(load, text, cause):
    with pytest.raises(FileError, match=r"test\.osim', line \d+: ") as error:
        load(text)
    assert cause in str(error.value)


def test_doubtful_inertias_warn(load):
    with pytest.warns(EomgenWarning, match="no real body has the inertia of Body 'b0'"):
        load(chain(pins("a"), bodies=[body("b0", inertia="1 1 5 0 0 0")]))
    with pytest.warns(EomgenWarning, match="has no mass"):
        assert load(chain(pins("a"), bodies=[body("b0", mass=0)]))["b0"].inertia.is_zero_matrix


def accelerations(model):
    dyn = eg.compile(model, backend="numpy")
    udot = dyn.rhs(0, dyn.state())[len(dyn.coordinate_names) :]
    return dict(zip(dyn.coordinate_names, udot, strict=True))


def geared(leader, follower):
    """Three pins, of which `b` turns twice as far as `a`."""
    given = tag("Coordinate", "a", **leader), tag("Coordinate", "b", **follower), "c"
    return chain(pins(*given), group("ConstraintSet", [coupler("mesh", "a", "b", linear("2 0"))]))


@pytest.mark.slow
def test_a_follower_that_is_locked_or_prescribed_holds_its_leader(load):
    leader, follower = ({"locked": "true", "default_value": x} for x in (0.2, 0.4))
    expected = accelerations(load(geared(leader, {})))
    assert accelerations(load(geared({}, follower))) == pytest.approx({"a": 0, **expected})
    assert accelerations(load(geared(leader, follower))) == pytest.approx(expected)
    square = tag("PolynomialFunction", coefficients="1 0 0")
    driven = {"prescribed": "true", "prescribed_function": square}
    assert accelerations(load(geared({}, driven)))["a"] == pytest.approx(1)  # Of t² / 2.
    with pytest.warns(EomgenWarning, match="coupler is used, and not the lock, in: 'b'"):
        load(geared(leader, leader))
    with pytest.warns(EomgenWarning, match="lock is used, and not the prescribed motion, in: 'a'"):
        load(geared(leader | driven, {}))


@pytest.mark.parametrize(
    ("text", "bounds"), [("0 Inf", [(0, np.inf)]), ("-Inf Inf", []), ("-1.#INF 1.#INF0000", [])]
)
def test_a_range_may_be_open(load, text, bounds):
    model = load(chain(pins(tag("Coordinate", "a", range=text, clamped="true"))))
    assert [(x.lower, x.upper) for x in model.parts_of(eg.Range)] == bounds


LOCKED = {"locked": "true", "default_value": 0}
RAMP = {"prescribed": "true", "prescribed_function": linear("1 0")}


@pytest.mark.parametrize(
    ("first", "last", "what", "speed"),
    [(RAMP, RAMP, "prescribed motion", 1), (RAMP, LOCKED, "lock", 1), (LOCKED, LOCKED, "lock", 0)],
)
def test_a_follower_of_what_is_driven_stays_a_coupling(load, first, last, what, speed):
    given = tag("Coordinate", "a", **first), "b", tag("Coordinate", "c", **last), "free"
    gears = [coupler(x + y, x, y, linear("2 0")) for x, y in ("bc", "ab")]
    with pytest.warns(EomgenWarning, match=f"coupler is used, and not the {what}, in: 'c'"):
        model = load(chain(pins(*given), group("ConstraintSet", gears)))
    assert model["bc"].values == {model["j2"].coordinates[0]: 2 * model["j1"].coordinates[0]}
    dyn = eg.compile(model, backend="numpy")
    assert dyn.function(model["j2"].coordinates[0])(0.1, dyn.state()) == pytest.approx(0.4 * speed)


def test_a_trial_says_how_to_mend_a_follower_that_holds_its_leader(load):
    with pytest.raises(eg.ArgumentError, match="free its dependent coordinate in the file"):
        eg.biomech.inverse_dynamics(load(geared({}, LOCKED)), eg.biomech.TimeSeries([0], {}))


def test_a_leader_that_is_unlocked_is_saved_free_of_its_follower(load, tmp_path):
    model = load(geared(LOCKED, LOCKED))
    model.remove("a_lock")
    eg.save_osim(model, tmp_path / "saved.osim")
    assert "true" not in (tmp_path / "saved.osim").read_text()
