import os

import numpy as np
import pytest
from damage import damaged_xml, read_or_refuse
from hypothesis import given, settings
from hypothesis import strategies as st
from osim_files import group, tag
from scale_files import ARM, MARKERS, in_document, manual, marker, measurement, numbers, setup

import eomgen as eg
from eomgen import biomech as bm
from eomgen import measure
from eomgen.errors import ArgumentError, EomgenWarning, FileError

TIME = np.arange(5.0)
UPPER = measurement("arm", ["shoulder elbow"], {"upper": "X Y Z", "fore": "X Y Z"})


@pytest.fixture
def arm(tmp_path, monkeypatch):
    """The generic arm. In static.trc it hangs, and is 1 + t / 10 times the size."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "arm.osim").write_text(ARM)
    model = eg.load_osim("arm.osim")
    size = 1 + TIME[:, None] / 10
    places = {
        k: np.array(x.split(), float) - [0, 0.3 * (on == "fore"), 0]
        for k, (on, x) in MARKERS.items()
    }
    static = bm.TimeSeries(TIME, {k: [0, 1, 0] + size * x for k, x in places.items()}, "m")
    bm.write_trc(static, "static.trc")
    return model


def write(name, text):
    with open(name, "w", encoding="utf-8") as file:
        file.write(text)
    return name


def read(*inner, **properties):
    return bm.read_scale_setup(write("setup.xml", setup(*inner, **properties)))


def scaler(*measurements, order="measurements", scales="", **properties):
    usual = {"scaling_order": order, "marker_file": "static.trc", "time_range": "1 3"}
    inner = group("MeasurementSet", measurements), scales
    return tag("ModelScaler", None, *inner, **usual | properties)


def placer(*tasks, **properties):
    usual = {"marker_file": "static.trc", "time_range": "0 0"}
    return tag("MarkerPlacer", None, group("IKTaskSet", tasks), **usual | properties)


def scale(model, *inner, **options):
    return bm.scale_model(model, setup=read(*inner), backend="numpy", **options)


def position(model, label):
    (found,) = (marker for marker in model.parts_of(eg.Marker) if marker.label == label)
    return np.array(found.frame.position, float).ravel()


def test_the_greatest_movement_is_in_millimetres_if_the_file_is_no_trc(arm, tmp_path):
    (tmp_path / "static.c3d").write_bytes(b"\x02P\x03\x00")
    (tmp_path / "setup.xml").write_text(
        "<ScaleTool><MarkerPlacer><marker_file>static.c3d</marker_file><time_range>0 1</time_range>"
        "<max_marker_movement>40</max_marker_movement></MarkerPlacer></ScaleTool>"
    )
    static, setup = bm.read_trc(tmp_path / "static.trc"), tmp_path / "setup.xml"
    with pytest.warns(EomgenWarning, match="move by more .* 40 mm"):
        bm.scale_model(arm, static, setup=bm.read_scale_setup(setup))


def test_the_greatest_movement_is_in_the_unit_of_the_file_however_it_was_saved(arm, tmp_path):
    static = tmp_path / "static.trc"
    static.write_text("\n" + static.read_text(), encoding="utf-16")
    with pytest.warns(EomgenWarning, match="'wrist', 'thumb' move by more .* 40 mm"):
        scale(arm, placer(time_range="0 1", max_marker_movement=0.04))


@pytest.mark.parametrize(
    ("times", "factor"),
    [("1 3", 1.2), ("1.5 1.6", 1.15), ("-Inf Inf", 1.2), ("3 9", 1.35), ("", 1)],
)
def test_distances_are_averaged_over_the_frames_that_enclose_the_times(arm, times, factor):
    scaling = scale(arm, scaler(UPPER, time_range=times))
    assert scaling.factors["fore"] == pytest.approx([factor] * 3)
    assert scaling.model.name == "subject"


def test_later_steps_replace_earlier_ones_axis_by_axis(arm):
    along = measurement("long", ["shoulder elbow", "elbow wrist"], {"upper": "Y", "patella": "X"})
    off = measurement("off", ["elbow thumb"], {"upper": "X Z"}, apply="false")
    scales = manual(upper="1.1 1.1 1.1", fore="3 4 5")
    first = scale(arm, scaler(along, off, order="manualScale measurements", scales=scales))
    assert first.factors["upper"] == pytest.approx([1.1, 1.2, 1.1], abs=1e-6)
    assert "upper  1.100 1.200 1.100  manual, measurement 'long'" in str(first)


@pytest.mark.parametrize(
    ("preserve", "masses"), [("true", [6, 3]), ("false", [9 * 16 / 17, 9 / 17])]
)
def test_the_mass_is_shared_as_before_or_by_volume(arm, preserve, masses):
    step = scaler(
        order="manualScale", scales=manual(upper="2 2 2"), preserve_mass_distribution=preserve
    )
    model = bm.scale_model(arm, setup=read(step, mass=9)).model
    assert [float(body.mass) for body in model.bodies] == pytest.approx(masses)
    model = bm.scale_model(arm, mass=4.5, setup=read(step, mass=9)).model
    assert [2 * float(body.mass) for body in model.bodies] == pytest.approx(masses)


def test_a_set_may_be_in_a_file_of_its_own(arm):
    write("lengths.xml", in_document(group("MeasurementSet", [UPPER])))
    step = scaler().replace("<MeasurementSet ", '<MeasurementSet file="lengths.xml" ')
    assert scale(arm, step).factors["upper"] == pytest.approx([1.2] * 3)


@pytest.mark.slow
def test_the_placer_moves_free_markers_and_drops_those_not_in_the_trial(arm):
    members = [
        marker("wrist", "fore", "0.01 -0.2 0", fixed="true"),
        marker("thumb", "/bodyset/upper/pad", "0 0 0"),
        marker("nose", "upper", "0 1 0"),
    ]
    write("set.xml", in_document(group("MarkerSet", members)))
    tasks = [tag("IKMarkerTask", label, weight=1) for label in ("shoulder", "elbow")]
    tasks += [tag("IKCoordinateTask", "bend", weight=1, value_type="default_value")]
    maker = tag("GenericModelMaker", marker_set_file="set.xml")
    scaling = scale(arm, maker, placer(*tasks))
    assert position(scaling.model, "wrist") == pytest.approx([0.01, -0.2, 0])
    assert position(scaling.model, "thumb") == pytest.approx([0.05, -0.6, 0], abs=1e-6)
    assert scaling.moved["thumb"] == pytest.approx(np.hypot(0.05, 0.5), abs=1e-6)
    assert "nose" not in scaling.model

    eg.save_osim(scaling.model, "saved.osim")  # The file remembers which are fixed.
    again = scale(eg.load_osim("saved.osim"), placer(*tasks)).model
    assert position(again, "wrist") == pytest.approx([0.01, -0.2, 0])


def test_the_placer_takes_angles_from_a_coordinate_file_of_one_row(arm):
    bm.write_mot(bm.TimeSeries([7], {"bend": [0.3]}, "rad"), "pose.mot", degrees=True)
    tasks = [tag("IKMarkerTask", label, weight=1) for label in ("shoulder", "elbow")]
    tasks += [tag("IKCoordinateTask", "bend", weight=1, value_type="from_file")]
    model = scale(arm, placer(*tasks, coordinate_file="pose.mot")).model
    c, s, (x, y) = np.cos(0.3), np.sin(0.3), (-0.01 * 0.3, -0.25)
    assert position(model, "wrist") == pytest.approx([c * x + s * y, c * y - s * x, 0.03], abs=1e-6)


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (scaler(measurement("m", ["elbow wirst"], {"fore": "X"})), "'m' is not used.*'wrist'"),
        (scaler(measurement("m", ["elbow wrist"], {"four": "X"})), "'four', which the model lacks"),
        (scaler(UPPER, time_range="8 9"), "outside the trial"),
        (placer(time_range="0 1", max_marker_movement=0.04), "'wrist', 'thumb' move by more"),
    ],
)
def test_what_opensim_passes_over_is_warned_of(arm, step, cause):
    with pytest.warns(EomgenWarning, match=cause):
        scale(arm, step)


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (scaler(order="measurement"), "line .*has 'measurement'"),
        (scaler(time_range="2 1"), "ends before it starts"),
        (scaler(time_range="1,0 2,0"), "Write 2 numbers"),
        (scaler(measurement("m", ["elbow"], {})), "Name two"),
        (scaler(measurement("m", [], {"fore": "W"})), "X Y Z"),
        (scaler(order="manualScale", scales=manual(fore="1 0 1")), "above 0"),
        (placer(tag("IKMarkerTask", "elbow", weight=-1)), "weight -1"),
        (scaler(UPPER, marker_file="absent.trc"), "absent.trc"),
    ],
)
def test_a_faulty_setup_is_refused(arm, step, cause):
    with pytest.raises(FileError, match=cause):
        scale(arm, step)


def test_wrong_arguments_are_named(arm):
    with pytest.raises(ArgumentError, match="names no <marker_file>"):
        scale(arm, scaler(UPPER, marker_file="Unassigned"))
    with pytest.raises(ArgumentError, match="read_scale_setup"):
        bm.scale_model(arm, setup="setup.xml")
    with pytest.raises(ArgumentError, match="read_marker_set"):
        bm.scale_model(arm, markers="set.xml")
    write("set.xml", in_document(group("MarkerSet", [marker("tip", "for", "0 0 0")])))
    with pytest.raises(FileError, match=r"'tip' on '/bodyset/for'.*Did you mean 'fore'"):
        bm.scale_model(arm, markers=bm.read_marker_set("set.xml"))


def test_an_old_marker_set_fits_any_model(arm):
    old = tag("Marker", "toe", body=" shank ", location=" 0 -0.1 0.2 ", fixed=" false ")
    markers = bm.read_marker_set(write("set.xml", group("MarkerSet", [old])))
    leg = bm.scale_model(eg.models.load("planar_leg"), markers=markers, factors={"shank": 2}).model
    assert position(leg, "toe") == pytest.approx([0, -0.2, 0.4])


WHOLE_SETUP = setup(
    tag("GenericModelMaker", marker_set_file="set.xml"),
    scaler(UPPER, order="measurements manualScale", scales=manual(fore="1 2 3")),
    placer(tag("IKCoordinateTask", "bend", weight=1, value_type="manual_value", value=0)),
    mass=70,
)
WHOLE_SET = in_document(group("MarkerSet", [marker("tip", "fore", "0 1 0", fixed="true")]))


@pytest.mark.parametrize(
    ("reader", "whole"),
    [("read_scale_setup", WHOLE_SETUP), ("read_marker_set", WHOLE_SET)],
    ids=["setup", "set"],
)
def test_a_damaged_file_gives_a_result_or_a_file_error(tmp_path, reader, whole):
    assert read_or_refuse(getattr(bm, reader), tmp_path / "a.xml", whole.encode())

    @settings(max_examples=int(os.environ.get("EOMGEN_TEST_DAMAGE", 40)))
    @given(st.data())
    def check(data):
        read_or_refuse(getattr(bm, reader), tmp_path / "a.xml", data.draw(damaged_xml(whole)))

    check()


@pytest.mark.slow
def test_gait2392_by_its_setup_is_opensims_subject(shared, tmp_path):
    folder = shared / "biomech/opensim/gait2392"
    found = bm.read_scale_setup(folder / "subject01_Setup_Scale.xml")
    scaling = bm.scale_model(eg.load_osim(found.model_file), setup=found, backend="numpy")
    theirs = folder / "scaled_by_opensim.osim"
    for body, factors in scaling.factors.items():
        expected = numbers(theirs, body, "attached_geometry", "Mesh", "scale_factors")
        assert factors == pytest.approx(expected, abs=1e-9)

    eg.save_osim(scaling.model, ours := tmp_path / "subject.osim")
    for key in ("torso inertia", "soleus_r optimal_fiber_length", "vas_int_l tendon_slack_length"):
        assert numbers(ours, *key.split()) == pytest.approx(numbers(theirs, *key.split()))
    # From OpenSim 4.6's inverse kinematics with the placer's tasks, at an accuracy of 1e-10.
    assert numbers(ours, "Top.Head", "location") == pytest.approx(
        [0.096272, 0.695501, 0.003777], abs=2e-6
    )
    assert numbers(ours, "R.Heel", "location") == pytest.approx(
        [-0.020342, 0.017250, -0.005583], abs=2e-6
    )

    model = eg.load_osim(ours, muscles=True)
    dyn = eg.compile(model, backend="numpy")
    length = dyn.function(measure.length(model["soleus_r"].on))
    a, b = (length(0, dyn.state(ankle_angle_r=x)) for x in (-1e-4, 1e-4))
    assert (b - a) / 2e-4 == pytest.approx(0.049616, abs=1e-6)
