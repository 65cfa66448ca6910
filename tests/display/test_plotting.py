import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose

import eomgen as eg
from eomgen.analysis.identify.posterior import Posterior
from eomgen.biomech import TimeSeries

TIMES = np.linspace(0, 2, 21)


@pytest.fixture(autouse=True)
def _closed():
    yield
    pyplot.close("all")


def oscillator(name="x", **values):
    """A unit mass on a unit spring."""
    slide = eg.Prismatic(name, eg.ground, eg.Body("mass", mass=1), axis="x")
    model = eg.Model(name)
    model.add(slide, eg.Spring("spring", slide, 1), eg.Actuator("F", slide))
    return eg.compile(model, values, "numpy")


def swing(start=1.0, name="x", **options):
    return eg.simulate(oscillator(name), (0, 2), {name: start}, t_eval=TIMES, **options)


def test_like_states_share_a_panel_and_idle_inputs_are_left_out():
    figure = eg.plot(swing(outputs={"E": eg.measure.energy()}))
    assert [x.get_ylabel() for x in figure.axes] == ["coordinates (m)", "speeds (m/s)", "E"]
    assert_allclose(figure.axes[0].lines[0].get_xydata().T, [TIMES, np.cos(TIMES)], atol=1e-8)
    assert pyplot.get_fignums() == [figure.number]
    assert eg.plot(swing(inputs=[2])).axes[-1].get_ylabel() == "inputs"


def test_declared_speeds_are_parted_by_their_units():
    puck, model = eg.Body("puck", 1, inertia=1), eg.Model("puck")
    model.add(eg.Planar("ice", eg.ground, puck, "z"))
    model.add(*map(eg.Speed, "uv", eg.measure.velocity(puck, axes=puck)))
    model.add(eg.Speed("r", eg.measure.angular_velocity(puck)[2]))
    figure = eg.plot(eg.simulate(eg.compile(model, backend="numpy"), (0, 1)))
    curves = {x.get_ylabel(): len(x.lines) for x in figure.axes}
    assert (curves["speeds (m/s)"], curves["speeds (rad/s)"]) == (2, 1)


def test_expressions_that_start_alike_each_have_their_curve():
    motion = swing()
    (body,) = motion.dynamics.equations.model.bodies
    point = eg.measure.position(body)
    (axes,) = eg.plot(motion, names=[[point, point + np.array([[0], [0], [2]])]]).axes
    ends = [line.get_ydata()[0] for line in axes.lines]
    assert_allclose(ends, [1, 0, 0, 1, 0, 2])
    assert axes.get_legend().get_texts()[5].get_text() == str(point[2] + 2)


def test_names_choose_the_panels():
    motion = swing()
    assert [x.get_ylabel() for x in eg.plot(motion, names="x_dot").axes] == ["x_dot (m/s)"]
    assert [len(x.lines) for x in eg.plot(motion, names=[["x", "x_dot"], "F"]).axes] == [2, 1]
    velocity = eg.measure.velocity(motion.dynamics.equations.model["mass"])
    (axes,) = eg.plot(motion, names={"velocity": velocity}).axes
    assert [x.get_text() for x in axes.get_legend().get_texts()] == ["[0]", "[1]", "[2]"]
    assert_allclose(axes.lines[0].get_ydata(), -np.sin(TIMES), atol=1e-8)


def test_an_ensemble_is_lines_or_bands():
    motion = swing(np.linspace(0, 1, 21))
    assert len(eg.plot(motion, names="x", bands=False).axes[0].lines) == 21
    (axes,) = eg.plot(motion, names="x").axes
    assert_allclose(axes.lines[0].get_ydata(), 0.5 * np.cos(TIMES), atol=1e-8)
    for options, top in ({}, 0.975), ({"level": 0.5}, 0.75):
        (band,) = eg.plot(motion, names="x", **options).axes[0].collections
        assert_allclose(band.get_paths()[0].vertices[:, 1].max(), top)
    with pytest.raises(eg.ArgumentError, match="`level` must lie"):
        eg.plot(motion, level=95)
    with pytest.raises(eg.ArgumentError, match="`t` is for"):
        eg.plot(motion, t=TIMES)


def test_a_time_series_has_a_panel_for_each_channel():
    channels = {f"angle{i}": TIMES * i for i in range(6)} | {"heel": np.outer(TIMES, (1, 2, 3))}
    figure = eg.plot(TimeSeries(TIMES, channels, {"heel": "m"}))
    assert len(figure.axes) == 7
    assert figure.axes[-1].get_ylabel() == "heel (m)"
    assert_allclose(figure.axes[-1].lines[2].get_ydata(), 3 * TIMES)


def test_long_titles_do_not_run_into_each_other(tmp_path):
    names = [f"hip_adduction_{i}_moment" for i in range(6)]
    figure = eg.plot(TimeSeries(TIMES, dict.fromkeys(names, TIMES), "N*m"), tmp_path / "plot.png")
    assert [x.get_title("left") for x in figure.axes] == [f"{name} (N*m)" for name in names]
    boxes = [axes.get_tightbbox() for axes in figure.axes]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


@pytest.mark.parametrize("name", [r"$\frac{$", "_x", r"a\$b$"])
def test_names_stay_text(name, tmp_path):
    with pyplot.rc_context({"svg.fonttype": "none"}):
        eg.plot(swing(name=name), tmp_path / "plot.svg")
    assert (tmp_path / "plot.svg").read_text().count(f">{name}</text>") == 2  # Title and legend.
    assert not pyplot.get_fignums()


@pytest.mark.parametrize(
    ("path", "names", "message"),
    [
        ("plot.doc", None, "no picture format"),
        ("missing/plot.png", None, "Cannot write"),
        ("plot.png", "x_dt", "Did you mean 'x_dot'"),
        ("plot.png", [], "nothing to plot"),
        ("plot.png", ["x"] * 61, "at most 60"),
    ],
)
def test_bad_input_writes_nothing(path, names, message, tmp_path):
    with pytest.raises(eg.EomgenError, match=message):
        eg.plot(swing(), tmp_path / path, names=names)
    assert not list(tmp_path.iterdir())


def test_an_option_that_a_plot_cannot_use_is_named():
    posterior = Posterior(["m"], np.arange(8.0).reshape(4, 2, 1), 0, np.ones(1), 0.5)
    with pytest.raises(eg.ArgumentError, match="`t` is for"):
        eg.plot(posterior, t=TIMES)
    numbers = eg.monte_carlo(lambda v: v["m"], {"m": np.arange(3.0)}, members=9)
    for data, option in (
        (numbers, {"t": TIMES}),
        (swing(), {"bands": True}),
        (swing([1, 2]), {"level": 0.5}),
    ):
        with pytest.warns(eg.EomgenWarning, match=f"`{next(iter(option))}`"):
            eg.plot(data, **option)


@pytest.mark.slow
def test_92_muscles_are_paired_left_with_right():
    channels = {f"m{i}_{s}": TIMES * i + k for k, s in enumerate("rl") for i in range(46)}
    figure = eg.plot(TimeSeries(TIMES, channels, "N"))
    assert [x.get_title() for x in figure.axes] == [f"m{i}" for i in range(46)]
    assert_allclose([x.get_ydata() for x in figure.axes[7].lines], [7 * TIMES, 7 * TIMES + 1])
    assert [x.get_text() for x in figure.legends[0].get_texts()] == ["Left", "Right"]


@pytest.mark.parametrize(
    ("names", "panels"),
    [
        ([f"{a}{i}_{side}" for a in "abcdefghijk" for i in range(6) for side in "rl"], 11),
        ([f"muscle{i}" for i in range(64)], 32),
    ],
)
def test_more_channels_share_panels_and_none_is_lost(names, panels):
    figure = eg.plot(TimeSeries(TIMES, {name: TIMES + i for i, name in enumerate(names)}))
    assert len(figure.axes) == panels
    drawn = sorted(line.get_ydata()[0] for axes in figure.axes for line in axes.lines)
    assert drawn == list(range(len(names)))
