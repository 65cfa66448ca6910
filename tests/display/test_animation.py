import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image, ImageSequence

import eomgen as eg
from eomgen.display.animation.clips import Run
from eomgen.display.animation.film import Film
from eomgen.display.diagrams.strokes import FILLS, GROUND
from eomgen.display.scene.routes import routes
from eomgen.display.scene.scene import Scene


def run(name, stop=1, y0=None, values=None, **options):
    return eg.simulate(eg.compile(eg.models.load(name), values, "numpy"), (0, stop), y0, **options)


def film(name, y=None, follow=None):
    dyn = eg.compile(eg.models.load(name), backend="numpy")
    return Film(Scene(dyn), 0, np.atleast_2d(dyn.state(y)), None, follow)


def filled(shot, fill, i=0):
    return np.vstack([x.points for x in shot.strokes(i) if x.fill.startswith(fill)])


def test_the_gif_shows_a_bar_that_swings_in_real_time(tmp_path):
    period = 2 * np.pi * np.sqrt(2 / (3 * 9.81))
    eg.animate(run("bar_pendulum", period, dt=0.02), tmp_path / "bar.gif", fps=2.5)
    with Image.open(tmp_path / "bar.gif") as gif:
        assert gif.info["duration"] == 400
        frames = [np.array(x.convert("RGB"), int) for x in ImageSequence.Iterator(gif)]
    bar = [np.nonzero(x[..., 2] - x[..., 0] > 25)[1].mean() for x in frames]
    assert len(bar) == 5
    assert bar[0] > bar[1] > bar[2] < bar[3] < bar[4]


def test_frames_between_coarse_steps_and_across_a_reset_are_right():
    ball = eg.Body("ball", mass=1)
    height, model = eg.Prismatic("h", eg.ground, ball, axis="y"), eg.Model("drop", (0, -2, 0))
    model.add(height)
    dyn, bounce = eg.compile(model, backend="numpy"), lambda _, y: [0, -y[1]]
    motion = eg.simulate(
        dyn, (0, 2), [1, 0], dt=0.4, events=eg.Event("hit", height.q, -1, reset=bounce)
    )
    times = np.linspace(0, 2, 31)
    found = Run(motion, None).states(times)[:, 0]
    assert_allclose(found, 1 - np.minimum(times, 2 - times) ** 2, atol=1e-8)


def test_a_coordinate_that_is_prescribed_by_its_acceleration_moves():
    model = eg.models.load("cart_pole")
    model.add(eg.Prescribed("belt", model["track"], 2, order=2))
    dyn, times = eg.compile(model, backend="numpy"), np.linspace(0, 1, 7)
    motion = eg.simulate(dyn, (0, 1), dt=0.25)
    poses = Scene(dyn).poses(times, Run(motion, None).states(times))
    assert_allclose(poses[:, 1, 0, 3], times**2, atol=1e-8)


def test_frames_follow_a_speed_that_an_input_prescribes():
    slide, speed = eg.Prismatic("x", eg.ground, eg.Body("block", 1), axis="x"), eg.Input("v")
    model = eg.Model("belt")
    model.add(slide, speed, eg.Prescribed("drive", slide, speed, order=1))
    motion = eg.simulate(eg.compile(model, backend="numpy"), (0, 1), inputs={"v": 2}, dt=1)
    times = np.linspace(0, 1, 5)
    assert_allclose(Run(motion, None).states(times)[:, 0], 2 * times, atol=1e-12)


def test_a_moving_plane_reaches_as_far_as_the_ball_goes():
    ball, beam = eg.Body("ball", 1, inertia=0.1), eg.Body("beam", inertia=1)
    model = eg.Model("beam", (0, -10, 0), initial={"b_y": 0.1})
    model.add(eg.Revolute("phi", eg.ground, beam, axis="z"), eg.Planar("b", beam, ball, axis="z"))
    model.add(eg.Rolling.between("c", eg.shapes.Plane(beam, "y"), eg.shapes.Sphere(ball, 0.1)))
    dyn = eg.compile(model, backend="numpy")
    shot = Film(Scene(dyn), 0, dyn.state(b_x=np.array([0, -5])), None, None)
    assert -7 < filled(shot, FILLS[0])[:, 0].min() < -5.1


def test_shapes_and_the_ground_are_drawn_to_size():
    shot = film("bouncing_ball")
    assert_allclose(shot.view.axes, np.eye(3))
    ball = filled(shot, FILLS[0])
    assert_allclose([ball.min(axis=0), ball.max(axis=0)], [[-0.1, 1], [0.1, 1.2]], atol=1e-9)
    assert filled(shot, GROUND)[:, 1].max() == pytest.approx(0)
    assert shot.window[0, 1] < 0 < 1.2 < shot.window[1, 1]


def test_a_wheel_is_seen_from_the_side_until_it_turns_and_is_followed_far():
    straight = film("rolling_disc", {"x": np.array([0, 1])})
    assert_allclose(straight.view.axes[:2], np.eye(3)[[0, 2]])
    assert filled(straight, FILLS[0], 1)[:, 1].max() == pytest.approx(0.6, abs=1e-3)
    assert not straight.centers.any()
    far = film("rolling_disc", {"x": np.array([0, 20]), "yaw": np.array([0, 1])})
    assert not far.view.is_flat
    assert far.centers[1, 0] == pytest.approx(20, abs=0.05)


def test_a_spring_runs_between_its_ends():
    shot = film("elastic_pendulum", {"theta": 0, "r": 0.5})
    (coil,) = (x.points for x in shot.strokes(0) if len(x.points) == 16)
    assert_allclose(coil[[0, -1]], [[0, 0], [0, -0.5]], atol=1e-12)


def test_a_path_goes_round_its_surface_and_through_the_points_that_count():
    load = eg.Body("load", mass=1)
    slide, model = eg.Prismatic("h", eg.ground.at(1, 0, 0), load, axis="y"), eg.Model("hoist")
    hook = eg.PathPoint(eg.ground, (-1, slide.q, 0), when=slide.q < -2.5)
    pulley = eg.WrapCylinder(eg.ground, 1, axis="z", side="y")
    rope = eg.Path(eg.ground.at(-1, -1, 0), hook, load, over=pulley)
    model.add(slide, eg.Actuator("pull", rope))
    found = routes(eg.compile(model, backend="numpy"), [rope], 0, np.array([[-2, 0], [-3, 0]]))
    lengths = [np.linalg.norm(np.diff(line, axis=0), axis=1).sum() for (line,) in found]
    assert_allclose(lengths, [1 + np.pi + 2, 2 + 3 + np.pi + 3], atol=0.01)


def test_one_member_of_an_ensemble_in_three_dimensions(tmp_path):
    runs = run("spinning_body", values={"I1": np.array([1.0, 1.5])}, dt=0.05)
    with pytest.raises(eg.EomgenError, match="`member`.* from 0 to 1"):
        eg.animate(runs, tmp_path / "top.gif")
    eg.animate(runs, tmp_path / "top.gif", member=1, fps=2)
    with Image.open(tmp_path / "top.gif") as gif:
        assert gif.n_frames == 3


@pytest.mark.parametrize(
    ("path", "options", "message"),
    [
        ("motion.avi", {}, "must end in .gif, .html or .mp4"),
        ("missing/motion.gif", {}, "Cannot write"),
        ("motion.gif", {"speed": 1e-3}, "more than 2000 frames"),
        ("motion.gif", {"speed": 0}, "`speed`"),
        ("motion.gif", {"fps": 100}, "`fps` must be"),
        ("motion.gif", {"view": "top"}, "`view` must be"),
    ],
)
def test_bad_input_writes_nothing(path, options, message, tmp_path):
    with pytest.raises(eg.EomgenError, match=message):
        eg.animate(run("bar_pendulum", dt=0.1), tmp_path / path, **options)
    assert not list(tmp_path.iterdir())
