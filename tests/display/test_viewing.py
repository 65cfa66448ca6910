"""Measured motions, what is laid over a motion, videos, the page and the command."""

import html
import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
import trimesh
from exported import need
from matplotlib import rcParams
from numpy.testing import assert_allclose
from PIL import Image, ImageSequence

import eomgen as eg
from eomgen import biomech as bm
from eomgen import shapes
from eomgen.cli import main
from eomgen.display.animation import animation, props
from eomgen.display.animation.staging import MEASURED_MARKER, MODEL_MARKER


@pytest.fixture
def staged(monkeypatch):
    """Return what `animate` would put on a page."""
    monkeypatch.setattr(animation, "page", lambda staging, *_: staging)
    return lambda motion, *model, **options: eg.animate(motion, None, *model, **options)


def slider():
    model, block = eg.Model("slider", (0, 0, -10)), eg.Body("block", 2)
    model.add(eg.Prismatic("x", eg.ground, block, axis="x"))
    model.add(eg.Visual("box", shapes.Box(block.at(0, 0, 0.25), 0.5, 0.5, 0.5), "red"))
    return model, bm.TimeSeries([0, 1], {"x": [0, 2]})


def simulated(model, *args, **options):
    return eg.simulate(eg.compile(model, backend="numpy"), (0, 1), *args, **options)


def frames(path):
    with Image.open(path) as gif:
        return np.array([np.array(x.convert("RGB"), int) for x in ImageSequence.Iterator(gif)])


def redness(picture):
    """Return how many pixels are red, and their mean column."""
    rows, columns = np.nonzero(picture[..., 0] - picture[..., 1:].max(axis=-1) > 60)
    return len(rows), columns.mean() if len(rows) else np.nan


@pytest.mark.slow
def test_a_measured_motion_is_drawn_as_the_same_one_simulated(tmp_path):
    model, series = slider()
    eg.animate(simulated(model, {"x_dot": 2}), tmp_path / "run.gif", fps=4)
    eg.animate(series, tmp_path / "trial.gif", model, fps=4)
    run, trial = frames(tmp_path / "run.gif"), frames(tmp_path / "trial.gif")
    assert np.abs(run - trial).mean() < 0.01
    steps = np.diff([redness(x)[1] for x in trial])
    assert len(steps) == 4
    assert_allclose(steps, steps.mean(), atol=1)
    assert steps.mean() > 50


def test_a_simulation_can_be_drawn_on_another_model(staged):
    (dressed, _), (bare, _) = slider(), slider()
    bare.remove("box")
    staging = staged(simulated(bare, {"x_dot": 2}), dressed, fps=2)
    assert_allclose(staging.poses[:, 1, 0, 3], [0, 1, 2], atol=1e-9)
    assert staging.pieces[dressed["block"]][0].color == (1, 0, 0, 1)


def test_gaps_and_a_quaternion_that_changes_sign(staged):
    model, c, s = eg.Model("top"), np.cos(0.5), np.sin(0.5)
    model.add(eg.Ball("b", eg.ground, eg.Body("top", 1, inertia=1)))
    turn = {"b_qw": [1, np.nan, -c], "b_qx": [0, 0, 0], "b_qy": [0, 0, 0], "b_qz": [0, 0, -s]}
    with pytest.warns(eg.EomgenWarning, match="gaps in 1 of 3 rows"):
        poses = staged(bm.TimeSeries([0, 0.3, 1], turn), model, fps=2).poses
    assert_allclose(poses[:, 1, :2, 0], [(np.cos(x), np.sin(x)) for x in (0, 0.5, 1)], atol=1e-12)


def test_arrows_show_applied_and_contact_forces_to_one_scale(staged):
    model, ball = eg.Model("rest", (0, 0, -10)), eg.Body("ball", 2)
    floor, sphere = shapes.Plane(eg.ground, "z"), shapes.Sphere(ball, 0.5)
    model.add(eg.Prismatic("h", eg.ground, ball, axis="z"), eg.Contact("touch", sphere, floor))
    model.add(eg.Force("push", ball.at(0, 0, 0.5), (5, 0, 0)))
    touch, push = staged(simulated(model, {"h": 0.5}, dt=0.05), fps=2).arrows[1]
    assert_allclose([touch[0], push[0]], [[0, 0, 0], [0, 0, 1]], atol=1e-6)
    length = touch[1, 2] - touch[0, 2]
    assert length > 0.2
    assert_allclose(push[1] - push[0], [length * 5 / 20, 0, 0], atol=1e-6)


def test_measured_markers_and_loads_are_where_they_were(staged):
    model, series = slider()
    model.add(eg.Marker("top", model["block"].at(0, 0, 0.5)))
    points = [(0, 0, 500), (np.nan,) * 3, (1000, 0, 500), (1500, 0, 500)]
    markers = bm.TimeSeries([0, 0.25, 0.5, 0.75], {"top": points}, "mm")
    load = bm.ExternalLoad("f", "block", [0, 1], (0, 3, 4), (0, 1, 0), point_frame="block")
    staging = staged(series, model, markers=markers, loads=load, fps=4)
    seen = [props.rods(staging, i)["markers"] for i in range(5)]
    assert [len(x) for x in seen] == [2, 1, 2, 2, 1]
    assert [x.color for x in seen[3]] == [MODEL_MARKER, MEASURED_MARKER]
    assert_allclose([x.start for x in seen[3]], [(1.5, 0, 0.5)] * 2, atol=1e-9)
    tail, tip = staging.arrows[2, 0]
    assert_allclose([tail, (tip - tail) / np.linalg.norm(tip - tail)], [(1, 1, 0), (0, 0.6, 0.8)])


def test_muscles_redden_with_activation(staged):
    model, series = slider()
    path = eg.Path(eg.ground.at(-0.3), model["block"])
    model.add(eg.Muscle("m", path, 1e-3, 0.1, 0.2, activation=eg.t))
    levels = bm.TimeSeries([0, 1], {"/forceset/m/activation": [0, 1]})
    for staging in (
        staged(simulated(model), fps=2),
        staged(series, model, activations=levels, fps=2),
    ):
        colors = [bytes.fromhex(props.rods(staging, i)["lines"][-1].color[1:]) for i in range(3)]
        red, _, blue = np.array([[*x] for x in colors]).T
        assert red[0] < blue[0]
        assert blue[0] > blue[1] > blue[2]
        assert red[2] > 5 * blue[2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": None}, "Give the `model` to move"),
        ({"model": "slider.urdf"}, "`model` must be a Model"),
        ({"trajectory": bm.TimeSeries([0], {"y": [0]})}, "No column matches"),
        ({"trajectory": bm.TimeSeries([0], {"x": [np.nan]})}, "Every row"),
        ({"member": 0}, "`member` picks"),
        ({"markers": bm.TimeSeries([0], {"y": [0]})}, "no channel of points"),
        ({"activations": bm.TimeSeries([0], {"y": [0]})}, "muscles=True"),
        ({"loads": bm.ExternalLoad("f", "block", [0], axes="blok")}, "Did you mean 'block'"),
    ],
)
def test_bad_input_writes_nothing(options, message, tmp_path):
    model, series = slider()
    with pytest.raises(eg.ArgumentError, match=message):
        eg.animate(**{"trajectory": series, "path": tmp_path / "a.html", "model": model} | options)
    assert not list(tmp_path.iterdir())


def test_a_video_has_its_frames_at_its_rate(tmp_path, monkeypatch):
    model, series = slider()
    with monkeypatch.context() as patch:
        patch.setitem(rcParams, "animation.ffmpeg_path", str(tmp_path / "none"))
        with pytest.raises(eg.BackendError, match="needs the program ffmpeg"):
            eg.animate(series, tmp_path / "a.mp4", model)
    need("ffmpeg")
    eg.animate(series, tmp_path / "-a.mp4", model, fps=3)
    probe = ["ffprobe", "-of", "json", "-show_streams", tmp_path / "-a.mp4"]
    (stream,) = json.loads(subprocess.run(probe, capture_output=True, check=True).stdout)["streams"]
    found = [stream[x] for x in ("codec_name", "pix_fmt", "nb_frames", "avg_frame_rate")]
    assert found == ["h264", "yuv420p", "4", "3/1"]
    decode = ["ffmpeg", "-i", tmp_path / "-a.mp4", "-f", "rawvideo", "-pix_fmt", "rgb24", "-"]
    pixels = np.frombuffer(subprocess.run(decode, capture_output=True, check=True).stdout, np.uint8)
    pictures = pixels.reshape(4, stream["height"], stream["width"], 3).astype(int)
    assert (np.diff([redness(x)[1] for x in pictures]) > 100).all()


def test_a_page_is_made_in_silence_and_keeps_names_as_text(tmp_path, capfd):
    model, series = slider()
    model.name = "</title><script>alert(1)</script>"
    page = eg.animate(series, tmp_path / "a.html", model, fps=2)
    assert capfd.readouterr() == ("", "")
    assert page.html == (tmp_path / "a.html").read_text(encoding="utf-8")
    assert model.name not in page.html
    assert f"<title>{html.escape(model.name)}</title>" in page.html
    assert html.escape(page.html) in page._repr_html_()


@pytest.mark.slow
def test_the_command_shows_what_simulate_wrote(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("meshes").mkdir()
    trimesh.creation.box((0.2, 0.2, 1)).export("meshes/bar.stl")
    Path("bar.urdf").write_text(
        """<robot name="bar"><link name="base"/><link name="bar">
        <inertial><origin xyz="0 0 -0.5"/><mass value="1"/></inertial>
        <visual><origin xyz="0 0 -0.5"/>
        <geometry><mesh filename="package://far/bar.stl"/></geometry>
        <material name="red"><color rgba="1 0 0 1"/></material></visual></link>
        <joint name="a" type="continuous"><parent link="base"/><child link="bar"/></joint>
        </robot>"""
    )
    run = "bar.urdf --geometry meshes --initial a=1"
    assert not main(f"simulate {run} --duration 0.7 --csv a.csv --animation a.gif".split())
    assert not main(
        ["view", "bar.urdf", "a.csv", "--geometry", "meshes", "-o", "b.gif", "--fps", "1"]
    )
    assert not main(f"view {run} -o c.gif --view yz".split())
    assert not main(["derive", "bar.urdf", "--geometry", "meshes", "--diagram", "d.png"])
    swing, again = ([redness(x)[1] for x in frames(name)[[0, -1]]] for name in ("a.gif", "b.gif"))
    assert swing[0] > swing[1] + 100
    assert_allclose(again, swing, atol=5)
    assert min(redness(frames(name)[0])[0] for name in ("c.gif", "d.png")) > 3000


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-o a.png", "must end in .gif, .html or .mp4"),
        ("-o a.html --markers walk.trc", "Give MOTION"),
        ("-o a.html --geometry .", "--geometry is for"),
        ("-o a.html --view a b", "one word or two numbers"),
        ("-o a.html --initial thta=1", "Did you mean 'theta'"),
        ("-o a.html --skip-unsupported", "does not apply"),
        ("-o a.html --set gg=1", "'gg' is no parameter"),
    ],
)
def test_the_command_refuses(words, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["view", "bar_pendulum", *words.split()]) == 1
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_the_page_draws_plays_and_turns_in_a_browser_with_no_network(tmp_path):
    from browser import Player, chromium

    model, series = slider()
    cube = trimesh.creation.box((0.5, 0.5, 0.5))
    mesh = shapes.Mesh.from_arrays(model["block"].at(0, 0, 0.25), cube.vertices, cube.faces)
    model.remove("box")
    model.add(eg.Visual("box", mesh, "red"))
    push = bm.ExternalLoad("f", "block", [0], (0, 0, 1), (0, 0, 0.5), point_frame="block")
    page = eg.animate(series, tmp_path / "a.html", model, view=(-90, 20), loads=push)
    (tmp_path / "notebook.html").write_text(page._repr_html_(), encoding="utf-8")

    with chromium(tmp_path / "profile") as driver:
        player, seen = Player(driver, tmp_path / "a.html"), []
        for seconds in (0.1, 0.9, 0.5):
            player.seek(seconds)
            seen.append(player.picture(unlike=seen[-1] if seen else None))
        (area, early), (_, late), (_, middle) = map(redness, seen)
        width = seen[0].shape[1]
        assert area > 1000
        assert late - early > 0.3 * width
        assert [middle, (early + late) / 2] == pytest.approx([width / 2] * 2, abs=0.03 * width)
        arrow = np.nonzero(seen[1][..., 1] - seen[1][..., ::2].max(axis=-1) > 20)[1]
        assert arrow.mean() == pytest.approx(late, abs=0.05 * width)

        player.seek(0.9)
        before = player.picture(unlike=seen[-1])
        player.orbit(width // 5)
        assert redness(player.picture(unlike=before))[1] < late - 0.1 * width
        assert player.play() != 0.9
        assert not player.errors()
        assert {x.partition("?")[0] for x in player.requests()} == {(tmp_path / "a.html").as_uri()}

        inline = Player(driver, tmp_path / "notebook.html", inside_frame=True)
        inline.seek(0.5)
        assert redness(inline.picture())[0] > 500

        eg.animate(None, tmp_path / "still.html", model)
        assert redness(Player(driver, tmp_path / "still.html").picture())[0] > 2000
