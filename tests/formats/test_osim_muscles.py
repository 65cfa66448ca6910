import json
import warnings

import numpy as np
import pytest
from muscle_files import ANSWERS, FORCES, THELEN, WRAPS, file, muscle
from osim_files import tag

import eomgen as eg
from eomgen import biomech as bm
from eomgen import measure
from eomgen.errors import ArgumentError, EomgenWarning, FileError

OPENSIM = json.loads(ANSWERS.read_text())


@pytest.fixture
def load(tmp_path):
    def run(text, **options):
        (tmp_path / "test.osim").write_text(text)
        return eg.load_osim(tmp_path / "test.osim", **{"muscles": True} | options)

    return run


def along(model, names, states):
    """Static optimisation's view of each state in turn, one a second."""
    q = np.array([state["q"] for state in states])
    motion = bm.TimeSeries(np.arange(len(q)), dict(zip(names, q.T, strict=True)))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Between two samples")  # They are no motion.
        return bm.static_optimization(model, motion, backend="numpy", derivative="three-point")


def test_elastic_and_rigid_muscles_against_opensim(load):
    model, rows = load(FORCES, elastic_tendons=True), OPENSIM["forces"]
    dyn, muscles = eg.compile(model, backend="numpy"), model.parts_of(eg.Muscle)
    assert [m.elastic for m in muscles] == [True] * 4 + [False] * 2
    columns = {key: np.array([row[key] for row in rows]) for key in rows[0]}
    states = {name: columns[name.rpartition("_")[2]] for name in dyn.state_names[6:]}
    y = dyn.state(states, x=columns["x"], x_dot=columns["x_dot"])
    kinds = measure.muscle_force, measure.fiber_length, measure.fiber_velocity
    read = dyn.function([[*(f(m) for f in kinds), m.activation_state.diff()] for m in muscles])
    found = read(0, y, np.tile(columns["excitation"][:, None], 6))
    for m, ours in zip(muscles, found.swapaxes(0, 1), strict=True):
        tolerances = [1e-3, 1e-12, 1e-5, 1e-9] if "millard" in m.name else 1e-9
        assert (np.abs(ours - columns[m.name][:, :4]) < tolerances).all(), m.name


def test_a_rigid_thelen_muscle_against_opensim(load):
    model, rows = load(FORCES), OPENSIM["forces"]
    dyn, m = eg.compile(model, backend="numpy"), model["other_thelen"]
    x, v, a = np.array([[row[k] for row in rows] for k in ("x", "x_dot", "activation")])
    force = dyn.function(measure.muscle_force(m))(
        0, dyn.state(x=x, x_dot=v, other_thelen_activation=a)
    )
    fibers = np.hypot(x - 0.2, 0.1 * np.sin(0.3))
    passive = 800 * np.expm1(4 * np.maximum(fibers / 0.1 - 1, 0) / 0.7) / np.expm1(4)
    active = [row[m.name][4] for row in rows]
    assert np.allclose(force, active + passive * (x - 0.2) / fibers, rtol=0, atol=1e-3)


def test_quadrants_against_opensim(load):
    """OpenSim settles its tangent points by iteration, to some 0.03 mm."""
    model, rows = load(WRAPS), OPENSIM["wraps"]
    dyn, muscles = eg.compile(model, backend="numpy"), model.parts_of(eg.Muscle)
    y = dyn.state(dict(zip("xyz", np.transpose([row["q"] for row in rows]), strict=True)))
    found = dyn.function([measure.length(m) for m in muscles])(0, y)
    assert np.abs(found - [[row[m.name] for m in muscles] for row in rows]).max() < 3e-5


@pytest.mark.parametrize(
    ("name", "answers"), [("simbody", "states.json"), ("v30000", "states_v30000.json")]
)
def test_gait2354_lengths_and_moment_arms(shared, name, answers):
    folder = shared / "biomech/opensim/gait2354"
    model = eg.load_osim(folder / f"subject01_{name}.osim", muscles=True)
    reference = json.loads((folder / "reference" / answers).read_text())
    names, states = reference["coordinates"], reference["states"]
    found = along(model, names, states)
    assert list(found.lengths) == reference["muscles"]
    assert np.abs(found.lengths.stack() - [s["muscle_lengths"] for s in states]).max() < 1e-12
    arms = np.stack([found.moment_arms(q).stack() for q in names], axis=-1)
    assert np.abs(arms - [s["moment_arms"] for s in states]).max() < 1e-9


def test_arm26_names_its_ellipsoids_and_wraps_its_cylinders(shared):
    folder = shared / "biomech/opensim/arm26"
    with pytest.warns(EomgenWarning, match=r"'TRIlonghh'.*'TRIlong'\.\n.*'BIClonghh'.*'BIClong'"):
        model = eg.load_osim(folder / "arm26.osim", muscles=True)
    reference = json.loads((folder / "reference/states.json").read_text())
    states, plain = reference["states"], [1, 2, 4, 5]
    found = along(model, reference["coordinates"], states).lengths.stack()
    assert np.abs(found - [s["muscle_lengths"] for s in states])[:, plain].max() < 2e-5


def test_switches_symbols_and_defaults(load):
    text = file(
        [
            muscle(THELEN, "on", max_isometric_force=300, default_activation=0.2),
            muscle(THELEN, "off", appliesForce="false"),
            muscle("Millard2012EquilibriumMuscle", "slide", ignore_activation_dynamics="true"),
        ]
    )
    assert not load(text, muscles=False).parts_of(eg.Muscle)
    dyn = eg.compile(load(text, symbolic=True), backend="numpy")
    assert dyn.input_names == ["on", "slide_muscle"]
    assert dyn.state_names[6:] == ["on_activation"]
    assert dyn.state()[6] == 0.2
    assert dyn.parameters["on_max_force"] == 300
    with pytest.raises(ArgumentError, match="muscles=True"):
        load(text, muscles=False, elastic_tendons=True)


def test_what_is_left_out_is_named(load):
    surfaces = [tag("WrapTorus", "ring"), tag("WrapCylinder", "idle", active="false", radius=1)]
    muscles = [muscle(THELEN, x, wraps=["ring", "idle"], max_control=2) for x in "ab"]
    with pytest.warns(EomgenWarning, match=r"max_control.*'a', 'b'.\nWrapTorus 'ring'.*'a', 'b'"):
        assert load(file(muscles, surfaces))["a"].on.over == ()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (muscle("DeGrooteFregly2016Muscle", "m"), "not supported"),
        (muscle(THELEN, "m", wraps=["gone"]), "'gone', which is not in the model"),
        (muscle(THELEN, "m", optimal_fiber_length=0), "line.*optimal_length"),
        (muscle(THELEN, "m", Af="0,3"), "<Af>"),
        (tag(THELEN, "m"), "no GeometryPath"),
    ],
    ids=["class", "surface", "size", "comma", "path"],
)
def test_refusals(load, text, message):
    with pytest.raises(FileError, match=message):
        load(file([text]))
