"""What an animation shows at each moment, in three dimensions."""

import math
from collections.abc import Iterator

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, to_hex

from eomgen.display.animation.clips import Overlay
from eomgen.display.diagrams.forms import raised_hinges
from eomgen.display.diagrams.strokes import FAINT, INK, RED
from eomgen.display.scene.placement import extremes, placed
from eomgen.display.scene.routes import routes
from eomgen.display.scene.scene import PINS, SLIDES, Scene
from eomgen.display.scene.solids import Piece
from eomgen.display.scene.views import normal_axis, thin_axes
from eomgen.model.bodies import Body, Frame, ground
from eomgen.model.joint_types import Weld
from eomgen.model.loads import Load, Spring
from eomgen.model.markers import Marker
from eomgen.model.muscles import Muscle
from eomgen.numerics.arrays import Array

FAR = 8  # A journey of so many of the mechanism's own lengths is followed.
ARROW = 0.45  # The length of a large force's arrow, in sizes of the mechanism.
FORCE, MODEL_MARKER, MEASURED_MARKER = "#1a9850", "#ee5fa7", "#1f78d1"
ACTIVATION = LinearSegmentedColormap.from_list("", ["#5b74b8", "#c2417d", "#e8312a", "#f01810"])


class Staging:
    """Arrays have the frame first. A camera that `follows` moves with the `centers`."""

    def __init__(
        self, scene: Scene, t: Array, y: Array, follow: bool | None, overlay: Overlay | None
    ) -> None:
        self.scene, self.poses = scene, scene.poses(t, y)
        poses, joints = self.poses, scene.model.joints
        self._overlay = overlay = overlay or Overlay.empty(len(y))
        self._moved = dict(raised_hinges(scene, poses[0]))
        self.places = {x: scene.place(x, poses) for xs in scene.anchors.values() for x in xs}
        for frame, point in self._moved.items():
            self.places[frame] = placed(poses[:, scene.slot(frame)], point)
        self._shown = {
            x for x in scene.bodies if scene.is_shaped(x) or not scene.is_hidden(x, poses)
        }
        plain = [
            x for x in joints if x.child.body in self._shown and not scene.visuals[x.child.body]
        ]
        self._moved |= _muscle_points(scene)
        self.pins = [x for x in plain if isinstance(x, PINS)]
        self._slides = [x for x in plain if isinstance(x, SLIDES)]
        held = [x for x in plain if isinstance(x, (*PINS, Weld))]
        self.supports = [x for j in held for x in (j.parent, j.child) if x.body is ground]
        lines = [x for x in scene.lines if isinstance(x[0], Spring) or x in scene.paths]
        self.lines = [load for load, _ in lines]
        self.routes = routes(scene.dynamics, [path for _, path in lines], t, y)
        self.is_anatomy = bool(scene.model.parts_of(Muscle) or scene.model.parts_of(Marker))
        self._markers = [x for x in scene.model.parts_of(Marker) if x.placed]
        own = np.reshape([scene.place(x.frame, poses) for x in self._markers], (-1, len(y), 3))
        self.markers = {MODEL_MARKER: own.swapaxes(0, 1), MEASURED_MARKER: overlay.markers}

        bare = self._cloud(0)
        size, travel = np.ptp(bare, axis=1).max(), np.ptp(bare, axis=(0, 1)).max()
        self.follows = bool(scene.floors and travel > FAR * size > 0) if follow is None else follow
        self.extent = extent = float((size if self.follows else travel) or 1)
        self.size = float(size or extent)
        self.pad = float(np.clip(0.03 * self.size, 0.006 * extent, 0.014 * extent))
        self.pieces = {
            x: [*self._pieces_of(x, self.pad), *scene.wrap_surfaces(x)] for x in scene.bodies
        }
        self.centers, self.cloud = bare.mean(axis=1) * self.follows, self._cloud(self.pad)
        self.arrows = self._arrows()
        self.mass_radii: dict[Body, Array] = {}  # The area of a changing mass's mark shows it.
        for body in scene.layout.changing:
            masses = np.broadcast_to(scene.dynamics.function(body.mass)(t, y), len(y)).clip(0)
            self.mass_radii[body] = 2 * self.pad * np.sqrt(masses / (masses.max() or 1))

    @property
    def normal(self) -> int | None:
        """The ground axis that a planar motion is normal to."""
        points = self.scene.key_points(self.poses)
        return normal_axis(self.poses[..., :3], points, self.scene.up, thin_axes(points[0], 0.1))

    def surroundings(self) -> list[Array]:
        """Return points to keep in sight, besides the bodies. A wide floor need not be."""
        found = [self.places[x] for x in self.supports]
        found += [route for moment in self.routes for route in moment]
        fixed = [extremes(x.points, x.radius) for x in self.pieces[ground]]
        is_scenery = bool(self.scene.visuals[ground])
        found += [x for x in fixed if not is_scenery or np.ptp(x, axis=0).max() < 2 * self.extent]
        return [x.reshape(-1, 3) for x in found]

    def rails(self, i: int) -> Iterator[Array]:
        """Yield the line of each slide: in the ground, a little past where its body ever goes."""
        for joint in self._slides:
            start, end = self.places[joint.parent], self.places[joint.child]
            if joint.parent.body is ground:
                axis = self.scene.direction(joint.parent, joint.axis)
                ends = end[[(end @ axis).argmin(), (end @ axis).argmax()]]
                yield ends + np.outer((-8, 8), self.pad * axis)
            else:
                yield np.array([start[i], end[i]])

    def line_color(self, load: Load, i: int) -> str:
        """Among muscles whose activations are known, one whose is not is grey."""
        if not (isinstance(load, Muscle) and (known := self._overlay.activations)):
            return INK if isinstance(load, Spring) else RED
        level = float(known[load.name][i]) if load.name in known else math.nan
        return FAINT if math.isnan(level) else to_hex(ACTIVATION(level))

    def _pieces_of(self, body: Body, pad: float) -> list[Piece]:
        """The farthest marker tells how far a foot or a head goes."""
        is_last = all(x.parent.body is not body for x in self.scene.layout.tree)
        own = [x.frame for x in self._markers if x.frame.body is body and is_last]
        reach = [self.scene.numbers(x.position) for x in own]
        reach = sorted(reach, key=lambda x: math.hypot(*x))[-1:]
        return self.scene.carried(body, self.poses, pad, reach, self._moved)

    def _cloud(self, pad: float) -> Array:
        """Return (frame, point, 3): points that enclose the moving bodies."""
        found = [
            extremes(placed(self.poses[:, piece.slot or k, None], piece.points), piece.radius)
            for k, body in enumerate(self.scene.bodies[1:], 1)
            if body in self._shown
            for piece in self._pieces_of(body, pad)
        ]
        return np.concatenate(found, axis=1)

    def _arrows(self) -> Array:
        """Return (frame, force, 2, 3): tails and tips. An impact does not set their scale."""
        points, forces = np.nan_to_num(self._overlay.forces).transpose(2, 0, 1, 3)
        sizes = np.linalg.norm(forces, axis=-1, keepdims=True)
        peaks = sizes.max(axis=(1, 2), initial=0)
        large = np.quantile(peaks[peaks > 0], 0.85) if peaks.any() else 1
        length = ARROW * max(self.size, 0.3 * self.extent)
        return np.stack([points, points + length * forces / np.maximum(large, sizes / 2)], axis=2)


def _muscle_points(scene: Scene) -> dict[Frame, Array]:
    """Move muscles' points to their bodies' joints. A form that reached them would hide them."""
    joints = {x for joint in scene.model.joints for x in (joint.parent, joint.child)}
    frames = {x for muscle in scene.model.parts_of(Muscle) for x in muscle.on.frames} - joints
    return {x: scene.numbers(scene.anchors[x.body][0].position) for x in frames}


def clock_readings(times: Array) -> list[str]:
    digits = max(0, 2 - math.floor(math.log10(abs(times[-1] - times[0]) or 1)))
    return [f"t = {time:.{digits}f} s" for time in times]
