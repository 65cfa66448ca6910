"""An animation as flat pictures: the strokes of each moment, and the window on them."""

import math
from collections.abc import Iterator
from itertools import groupby, product
from typing import Any

import numpy as np
from scipy.linalg import null_space

from eomgen.display.animation.clips import Overlay
from eomgen.display.animation.staging import FORCE, Staging
from eomgen.display.diagrams import strokes
from eomgen.display.diagrams.strokes import FAINT, GROUND, Stroke
from eomgen.display.scene.routes import longest_segment
from eomgen.display.scene.scene import Scene
from eomgen.display.scene.solids import SQUARE
from eomgen.display.scene.views import chosen_view
from eomgen.model.beams import Beam
from eomgen.model.bodies import Body, ground
from eomgen.model.loads import Spring
from eomgen.numerics.arrays import Array

MAX_MARKED = 6  # Bodies whose mass centres are marked: more would be clutter.


class Film(Staging):
    """`window` has the lower left and upper right of the picture, about each of the `centers`."""

    def __init__(
        self,
        scene: Scene,
        t: Array,
        y: Array,
        view: Any,
        follow: bool | None,
        overlay: Overlay | None = None,
    ) -> None:
        super().__init__(scene, t, y, follow, overlay)
        self.view, self._floors = chosen_view(view, scene.up, self.normal), scene.floors
        self._pieces = {
            k: [x.in_facets(1.3 * self.pad) for x in xs] for k, xs in self.pieces.items()
        }
        self._masses = {
            x: scene.place(x.center, self.poses) for x in scene.bodies if scene.has_mass(x)
        }
        self._middles = self.centers + (0 if self.follows else self.cloud.mean(axis=(0, 1)))
        self.window = self._window()

    def _window(self) -> Array:
        seen = [self.cloud - self.centers[:, None]]
        for point, up in self._floors:  # Keep the ground beneath the mechanism in sight.
            seen.append(seen[0] - ((self.cloud - point) @ up)[..., None] * up)
        if not self.follows:
            seen += self.surroundings()
        flat = self.view(np.vstack([x.reshape(-1, 3) for x in seen]))
        half = np.ptp(flat, axis=0) / 2
        half = np.maximum(half, (0.75 * half[1], 0.45 * half[0])) + 0.12 * half.max()
        return np.asarray(flat.min(axis=0) + np.ptp(flat, axis=0) / 2 + np.outer((-1, 1), half))

    def strokes(self, i: int) -> Iterator[Stroke]:
        scene, view, pad, places = self.scene, self.view, self.pad, self.places
        for point, normal in self._floors:
            yield from self._floor(point, normal, self._middles[i])
        is_dressed = any(map(scene.visuals.get, self._masses))
        if self._masses and not is_dressed:  # The last body leaves a trace.
            *_, trace = self._masses.values()
            yield Stroke(view(trace[: i + 1]), "#c9ced3", 0.8)
        for rail in self.rails(i):
            yield Stroke(view(rail), FAINT)
        for frame in self.supports:
            yield Stroke(view(places[frame][i]) + 2.2 * pad * SQUARE, FAINT, fill=GROUND)
        yield from self._bodies(i)
        for load, route in zip(self.lines, self.routes[i], strict=True):
            line = view(route)
            if isinstance(load, Spring) and len(line):  # Its longest segment is coiled.
                k = longest_segment(line)
                coil = strokes.coil(line[k], line[k + 1], 1.5 * pad)
                line = np.vstack([line[:k], coil, line[k + 2 :]])
            yield Stroke(line, self.line_color(load, i), 1.1)
        is_plain = len(self._masses) <= MAX_MARKED and not is_dressed
        for body, center in self._masses.items():
            if body.varies:
                yield from strokes.mass_center(view(center[i]), self.mass_radii[body][i])
            elif is_plain and not isinstance(body, Beam):
                yield from strokes.mass_center(view(center[i]), 0.8 * pad)
        for pin in self.pins:
            yield strokes.circle(view(places[pin.child][i]), 0.55 * pad)
        for color, points in self.markers.items():
            for point in points[i][np.isfinite(points[i]).all(axis=1)]:
                yield strokes.circle(view(point), 0.45 * pad, color, color)
        for arrow in view(self.arrows[i]):
            if (length := math.dist(*arrow)) > pad / 2:
                yield from strokes.arrow(arrow, FORCE, min(2.5 * pad, length))

    def _bodies(self, i: int) -> Iterator[Stroke]:
        """Meshes with nothing else between them are sorted together, triangle by triangle."""
        shown = []
        for body in sorted(self.scene.bodies, key=lambda x: self._nearness(x, i)):
            k = self.scene.index[body]
            pieces = self.scene.bent(body, self._pieces[body], self.poses[i])
            pieces = [x for x in pieces if not x.is_empty]
            if self.scene.visuals[body]:
                pieces = strokes.by_depth(pieces, self.poses[i, k], self.view)
            shown += [(k, piece) for piece in pieces]
        for key, group in groupby(shown, lambda x: None if x[1].surfaces else x[0]):
            alike = [(piece, self.poses[i, k], _fill(k)) for k, piece in group]
            if key is None:
                yield strokes.shaded(alike, self.view)
            else:
                pieces = [piece for piece, _, _ in alike]
                yield from strokes.body_strokes(pieces, self.poses[i, key], self.view, _fill(key))

    def _nearness(self, body: Body, i: int) -> float:
        if body is ground and self.scene.visuals[ground]:
            return -math.inf
        points = [self.places[x][i] for x in self.scene.anchors[body]] or [np.zeros(3)]
        return round(float(np.mean(points, axis=0) @ self.view.toward / self.pad), 3)

    def _floor(self, point: Array, normal: Array, middle: Array) -> Iterator[Stroke]:
        """A plane seen edge on is a shaded half, and otherwise a grid that stays put."""
        view, reach = self.view, float(np.hypot(*np.ptp(self.window, axis=0)))
        if abs(normal @ view.toward) < 0.01:
            foot, up = view(middle - ((middle - point) @ normal) * normal), view(normal)
            corners = (SQUARE - (0, 1)) @ np.array([strokes.perpendicular(up), up])
            yield Stroke(foot + 2 * reach * corners, fill=GROUND)
            return
        axes, step = null_space(normal[None]).T, 2.0 ** round(math.log2(reach / 7))
        origin = point + step * np.round(axes @ (middle - point) / step) @ axes
        count = math.ceil(1.5 * reach / step)
        for (a, b), k in product((axes, axes[::-1]), range(-count, count + 1)):
            yield Stroke(view(origin + step * (k * a + np.outer((-count, count), b))), GROUND)


def _fill(k: int) -> str:
    return strokes.FILLS[(k - 1) % len(strokes.FILLS)] if k else GROUND
