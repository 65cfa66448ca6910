"""Forces, constraints and actuators in .osim files, against OpenSim 4.6."""

import json
import os
import pickle
import warnings
from functools import partial

import muscle_files
import numpy as np
import osim_files
import pytest
from damage import damaged_xml, read_or_refuse
from force_files import (
    ANSWERS,
    FILES,
    LIMB,
    SHARED,
    forces,
    hunt_crossley,
    limit,
    path,
    shapes,
    smooth,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from osim_files import chain, group, tag

import eomgen as eg
from eomgen import measure
from eomgen.errors import ArgumentError, EomgenWarning, FileError

OPENSIM = json.loads(ANSWERS.read_text())
DAMAGED = {
    **{x: FILES[x] for x in ("ligaments", "formulas", "contact", "smooth", "actuators", "20303")},
    **{x: osim_files.FILES[x] for x in ("driven", "frames", "old", "functions")},
    **{x: getattr(muscle_files, x) for x in ("FORCES", "MORE_FORCES", "METABOLICS", "CURVED")},
}


@pytest.fixture
def load(tmp_path):
    def load(text, **options):
        (tmp_path / "test.osim").write_text(text)
        return eg.load_osim(tmp_path / "test.osim", **options)

    return load


def recorded(dyn, states):
    """Return y and the accelerations, a row for each state."""
    q, u, udot = np.array([[s["motion"][x] for x in dyn.coordinate_names] for s in states]).T
    z = np.tile(dyn.state()[2 * len(q) :], (len(states), 1))
    return np.hstack([q.T, u.T, z]), udot.T


def assert_accelerations(model, states, tolerance):
    dyn = eg.compile(model, backend="numpy")
    y, expected = recorded(dyn, states)
    inputs = np.array([[s["inputs"][x] for x in dyn.input_names] for s in states])
    n = len(dyn.coordinate_names)
    errors = np.abs(dyn.rhs(0, y, inputs)[:, n : 2 * n] - expected)
    assert (errors.max(axis=1) <= tolerance * np.abs(expected).max(axis=1)).all(), errors.max(
        axis=1
    )


@pytest.mark.parametrize("name", FILES)
def test_accelerations(load, name):
    assert_accelerations(load(FILES[name], actuators=True), OPENSIM[name], 1e-9)


@pytest.mark.parametrize(
    ("name", "element", "stray", "value"),
    [
        ("formulas", "ExpressionBasedBushingForce", "rotational_stiffness", "5 6 7"),
        ("formulas", "FunctionBasedBushingForce", "Fx_expression", "9*delta_x"),
        ("bushing", "BushingForce", "f_z_delta_z_function", osim_files.linear("9 1")),
    ],
)
def test_a_bushing_ignores_another_kinds_law(load, name, element, stray, value):
    """OpenSim's accelerations are the same with the stray property as without."""
    text = FILES[name].replace(f"</{element}>", f"<{stray}>{value}</{stray}></{element}>")
    with pytest.warns(EomgenWarning, match=f"<{stray}> is ignored in {element}"):
        assert_accelerations(load(text), OPENSIM[name], 1e-9)


@pytest.mark.parametrize("name", ["limits", "ligaments", "bushing", "contact", "actuators"])
def test_symbolic_and_pickled(load, name):
    model = load(FILES[name], symbolic=True, actuators=True)
    assert_accelerations(pickle.loads(pickle.dumps(model)), OPENSIM[name], 1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("name", [x for x in FILES if not x.isdecimal()])
def test_verify(load, name):
    """Lagrange's method takes the forces from the energies, so this checks those too."""
    assert eg.verify(load(FILES[name], actuators=True)).ok


@pytest.mark.slow
@pytest.mark.parametrize("name", SHARED)
def test_opensims_own_models(shared, name):
    file, states = shared / f"biomech/opensim/{name}.osim", OPENSIM[name]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*no real body has the inertia|.*has no mass")
        model = eg.load_osim(file, muscles=True, actuators=True)
    muscles, bones = model.parts_of(eg.Muscle), model.copy()
    bones.remove(*(muscle.name for muscle in muscles))
    if name == "parts/wrist":  # No body has a mass, and OpenSim's accelerations are NaN.
        with pytest.raises(eg.ModelError, match="moves no inertia"):
            assert_accelerations(bones, states, 1e-6)
    else:
        assert_accelerations(bones, states, 1e-6)
    assert [muscle.name for muscle in muscles] == list(states[0]["lengths"])
    if muscles:
        dyn = eg.compile(bones, backend="numpy")
        lengths = dyn.function([measure.length(m.on) for m in muscles])(0, recorded(dyn, states)[0])
        assert np.abs(lengths - [list(s["lengths"].values()) for s in states]).max() < 1e-6


@pytest.mark.slow
def test_every_model_loads_with_its_muscles(shared):
    files = sorted(shared.glob("biomech/opensim/**/*.osim"))
    assert len(files) >= 12
    for file in files:
        with warnings.catch_warnings(action="ignore", category=EomgenWarning):
            model = eg.load_osim(file, muscles=True, elastic_tendons=True)
        dyn = eg.compile(model, backend="numpy")
        pulls = dyn.function([measure.muscle_force(m) for m in model.parts_of(eg.Muscle)] or [0])
        assert np.isfinite(pulls(0, dyn.state())).all(), file


@pytest.mark.parametrize(("version", "word"), [("30516", "socket"), ("30509", "connector")])
def test_sockets_as_the_previews_of_opensim_4_spelt_them(load, version, word):
    text = FILES["springs"].replace("40000", version)
    for socket in ("parent_frame", "child_frame", "parent", "body1", "body2"):
        text = text.replace(f"socket_{socket}>", f"{word}_{socket}_connectee_name>")
    assert_accelerations(load(text), OPENSIM["springs"], 1e-9)


ODD = [
    tag("ElasticFoundationForce", "mat"),
    tag("Delp1990Muscle_Deprecated", "old"),
    hunt_crossley("touch", "floor ball0"),
    limit("stop", "pin", 5, 20),
]


def test_all_that_cannot_be_read_is_named_or_skipped(load):
    text, names = forces(LIMB, *ODD), r"(?s)'old'.*'mat'.*'touch' refers to 'floor'"
    with pytest.raises(FileError, match=names + r'.*unsupported="skip"'):
        load(text, muscles=True)
    with pytest.warns(EomgenWarning, match=names) as said:
        model = load(text, muscles=True, unsupported="skip")
    assert len(said) == 1
    assert [part.name for part in model.parts] == ["j0", "j1", "j2", "stop"]
    with pytest.raises(ArgumentError, match='"raise" or "skip"'):
        load(text, unsupported="ignore")


def test_contact_shapes_that_share_a_name_are_told_by_path(load):
    twin = tag("ContactSphere", "ball0", socket_frame="/bodyset/b1", radius=0.9)
    pushes = smooth("own", "ball0"), hunt_crossley("named", "floor ball0")
    pushes += (smooth("other", "ball0").replace("contactgeometryset/ball0", "componentset/ball0"),)
    text = forces(LIMB, *pushes, shapes=shapes())
    model = load(text.replace("</Model>", group("ComponentSet", [twin]) + "</Model>"))
    assert [model[x].b.radius for x in ("own", "named", "other")] == [0.3, 0.3, 0.9]


def test_of_two_wrap_surfaces_with_one_name_the_first_is_taken(load):
    first, second = (tag("WrapSphere", "knob", radius=x) for x in (0.03, 0.05))
    pull = muscle_files.muscle(muscle_files.MILLARD, "m", wraps=["knob"])
    start = '<Body name="end">'
    text = muscle_files.file([pull], [first])
    model = load(text.replace(start, start + group("WrapObjectSet", [second])), muscles=True)
    (surface,) = model["m"].on.over
    assert surface.radius == 0.03


def test_the_grounds_wrap_surface_comes_first_wherever_the_file_has_it(load):
    """So OpenSim 4.6 finds, by the length of such a path."""
    small, large = (group("WrapObjectSet", [tag("WrapSphere", "knob", radius=x)]) for x in (1, 3))
    ends = (tag("PathPoint", f"p{x}", body="ground", location=f"{x} 0 0") for x in (-9, 9))
    wraps = group("PathWrapSet", [tag("PathWrap", "wrap", wrap_object="knob")])
    line = tag("GeometryPath", "path", group("PathPointSet", ends), wraps)
    spring = tag("PathSpring", "band", line, resting_length=1, stiffness=1, dissipation=0)
    text = osim_files.document(
        group("BodySet", [osim_files.body("b0", large)]),
        tag("Ground", "ground", small),
        group("JointSet", [osim_files.joint("PinJoint", "pin", "/ground", "b0", ["a"])]),
        group("ForceSet", [spring]),
    )
    assert [x.radius for x in load(text)["band"].on.over] == [1]


def test_a_muscle_may_share_a_coordinates_name(load):
    model = load(muscle_files.file([muscle_files.muscle(muscle_files.THELEN, "x")]), muscles=True)
    assert model["x_muscle"].command == eg.Input("x_muscle")


def test_a_device_that_is_left_out_is_named(load):
    text = forces(
        LIMB, tag("PathActuator", "exo", path()), tag("CoordinateActuator", "pin", coordinate="pin")
    )
    with pytest.warns(EomgenWarning, match=r"actuators=True.*: 'exo'\.$"):
        assert not load(text).parts_of(eg.Actuator)
    with pytest.warns(EomgenWarning, match="'exo', 'pin'"):
        load(text, muscles=True)
    dyn = eg.compile(load(text, actuators=True), backend="numpy")
    assert dyn.input_names == ["exo", "pin_actuator"]


@pytest.mark.parametrize(
    "text",
    ["__import__('os')", "q.real", "[q]", "9^9^9", "qq", "sin(q, q)", "1/0", "q+", "(" * 500],
)
def test_a_formula_is_only_arithmetic(load, text):
    force = tag("ExpressionBasedCoordinateForce", "law", coordinate="pin", expression=text)
    with pytest.raises(FileError, match="'law'"):
        load(forces(LIMB, force))


def test_a_coordinate_whose_motion_type_changed(load):
    coordinate = tag("Coordinate", "lift", motion_type="rotational")
    with pytest.warns(EomgenWarning, match="calls 'lift' rotational"):
        load(chain([("SliderJoint", [coordinate])], group("ForceSet", [])))


@pytest.mark.parametrize("text", DAMAGED.values(), ids=list(DAMAGED))
@settings(max_examples=int(os.environ.get("EOMGEN_EXAMPLES", 8)))
@given(data=st.data())
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, text, data):
    read = partial(eg.load_osim, muscles=True, elastic_tendons=True, actuators=True)
    content = data.draw(damaged_xml(text.replace("::", "__")))  # ElementTree refuses those tags.
    read_or_refuse(read, tmp_path_factory.getbasetemp() / "a.osim", content.replace(b"__", b"::"))
