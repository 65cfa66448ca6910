"""The assembled mechanism in a schematic: its ground, supports, bodies, springs and pins."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.path import Path as Polygon
from scipy.linalg import null_space

from eomgen.display.diagrams import glyphs, strokes
from eomgen.display.diagrams.coordinates import Slide
from eomgen.display.diagrams.forms import Forms
from eomgen.display.diagrams.strokes import FAINT, GREEN, INK, RED, Stroke, perpendicular, unit
from eomgen.display.scene.placement import placed
from eomgen.display.scene.routes import longest_segment, routes
from eomgen.display.scene.scene import PINS, SLIDES
from eomgen.display.scene.solids import CIRCLE, SQUARE
from eomgen.display.scene.views import View
from eomgen.model.bodies import Body, Frame, ground
from eomgen.model.joint_types import Ball, Custom, Prismatic, Revolute, Weld
from eomgen.model.joints import AxialJoint, Joint
from eomgen.model.loads import Damper, Load, Spring
from eomgen.model.paths import Path
from eomgen.numerics.arrays import Array

BAR, PIN, CENTER = 0.052, 0.036, 0.052  # The radii of a bar, a pin and a mass centre, in inches.
LONE = 0.12  # A bar's radius where there are only points to draw, which sets their sizes.
BROADEST = 1.5  # One compact body would fill the picture to no purpose.
MANY = 10  # Paths, beyond which each is only a thin line.
FILL, FLOOR = "#e2e9f0", "#f1efea"


class Element(NamedTuple):
    """Where a spring, damper or cable is drawn: its middle, and the direction across it."""

    middle: Array
    side: Array


class Mechanism:
    """A model at one state, about `extent` inches across. `scale` is in inches to the metre."""

    def __init__(self, forms: Forms, y: Array, view: View, extent: float) -> None:
        self.forms, self.scene, self.view = forms, forms.scene, view
        paths = [path for _, path in self.scene.lines]
        self._routes = routes(self.scene.dynamics, paths, np.zeros(1), y[None])[0]
        clouds = {body: self._cloud(body) for body in (ground, *forms.bodies)}
        found = [x for joint in self.scene.layout.tree for x in forms.coordinates[joint]]
        slides = [x.line for x in found if isinstance(x, Slide)]
        self._points = np.vstack([*clouds.values(), *slides, *self._routes])
        span = float(np.ptp(view(self._points), axis=0).max())
        is_lone = span <= 1e-9 * self.scene.size(forms.poses)
        self.scale = extent / (1.0 if is_lone else span)
        if len(forms.bodies) == 1:
            breadth = np.ptp(self.at(clouds[forms.bodies[0]]) @ CIRCLE.T, axis=0).min()
            self.scale /= max(1, breadth / BROADEST)
        self._pad = (LONE if is_lone else BAR) / self.scale
        self._outlines = {body: self._outline(body) for body in clouds}
        self.elements: dict[Load, Element] = {}
        self.strokes = list(self._strokes())

    def at(self, points: Array) -> Array:
        return self.scale * self.view(points)

    def spot(self, frame: Frame) -> Array:
        return self.at(self.forms.place(frame))

    def clearance(self, body: Body, point: Array, direction: Array) -> float:
        """Return how far a body's outline is from a point in it, along a unit direction."""
        steps = np.arange(0, 3, 0.01)
        return float(steps[self._covered(body, point + np.outer(steps, direction)).argmin()])

    def pin(self, joint: Joint) -> list[Stroke]:
        point, color = self.spot(joint.child), GREEN if joint.closes_loop else INK
        if isinstance(joint, Revolute):
            axis = self.view.axes @ self.forms.axis(joint)
            if abs(axis[2]) < 0.99:
                return [x._replace(color=color) for x in glyphs.barrel(point, axis, 1.25 * BAR)]
        is_inner = joint.parent.body is not ground and not isinstance(joint, (*SLIDES, Weld))
        if (
            (isinstance(joint, PINS) and not self._floats(joint))
            or is_inner
            or (joint.closes_loop and isinstance(joint, Weld))
        ):
            return [strokes.circle(point, PIN if self.view.is_flat else 1.35 * BAR, "white", color)]
        return []

    def _cloud(self, body: Body) -> Array:
        """Return points in the ground that bound a body's picture."""
        rim, pose = CIRCLE[:-1:3] @ self.view.axes[:2], self.forms.pose(body)
        pieces = self.forms.pieces(body, 0)
        found = [placed(pose, x.points)[:, None] + x.radius * rim for x in pieces]
        return np.vstack([np.zeros((0, 3)), *(x.reshape(-1, 3) for x in found)])

    def _covered(self, body: Body, points: Array) -> Array:
        inside = np.zeros(len(points), bool)
        for x in self._outlines.get(body, ()):
            if x.fill != "none" and len(x.points) > 2:
                inside |= Polygon(x.points).contains_points(points)
        return inside

    def _outline(self, body: Body) -> list[Stroke]:
        pieces = [x.in_facets(self._pad / 2) for x in self.forms.pieces(body, self._pad)]
        if not (self.scene.has_mass(body) or any(body.inertia) or self.scene.is_shaped(body)):
            pieces = [x for x in pieces if np.ptp(x.points, axis=0).any()]  # It only links joints.
        if self.scene.visuals[body]:
            pieces = strokes.by_depth(pieces, self.forms.pose(body), self.view)
        elif not self.view.is_flat:  # A plate would hide the limbs beneath it.
            pieces = [x._replace(is_translucent=x.is_translucent or x.is_plate) for x in pieces]
        fill = strokes.GROUND if body is ground else FILL
        found = strokes.body_strokes(pieces, self.forms.pose(body), self.view, fill)
        return [x._replace(points=self.scale * x.points) for x in found]

    def _strokes(self) -> Iterator[Stroke]:
        """Yield everything, from the back to the front."""
        forms, lines = self.forms, list(self._lines())
        for point, normal in (*self.scene.floors, *(x.floor for x in forms.rockers.values())):
            yield from self._floor(point, normal)
        yield from self._outlines[ground]
        for joint in forms.joints:
            if isinstance(joint, SLIDES):
                yield from self._rail(joint)
            elif isinstance(joint, Custom):
                yield from self._track(joint)
        yield from self._supports()
        for beam in (x for x in self.scene.layout.flexible if x in forms.bodies):
            straight = np.outer((0, 1), self.scene.numbers([beam.length, 0, 0]))
            yield Stroke(self.at(placed(forms.pose(beam), straight)), INK, glyphs.THIN, dashed=True)
        yield from (x for x in lines if x.color == INK)
        for body in sorted(forms.bodies, key=self._nearness):
            yield from self._outlines[body]
        yield from (x for x in lines if x.color != INK)
        for joint in forms.joints:
            yield from self.pin(joint)

    def _nearness(self, body: Body) -> tuple[float, bool]:
        """A slider goes behind the links that are pinned to it."""
        depth = float(self.forms.middle(body) @ self.view.toward / self._pad)
        return round(depth, 3), not isinstance(self.scene.layout.parent_joint[body], Prismatic)

    # The ground

    def _floor(self, point: Array, normal: Array) -> list[Stroke]:
        """A plane seen edge on is hatched, and otherwise a patch under the mechanism."""
        if abs(normal @ self.view.toward) > 0.99:
            return []
        if abs(normal @ self.view.toward) < 0.01:
            origin, up = self.at(point), unit(self.view(normal))
            reach = (self.at(self._points) - origin) @ (along := -perpendicular(up))
            ends = origin + np.outer((reach.min() - 0.4, reach.max() + 0.4), along)
            return glyphs.hatched(ends[0], ends[1], -up)
        axes = null_space(normal[None]).T
        reach = (self._points - point) @ axes.T
        middle, half = (reach.max(axis=0) + reach.min(axis=0)) / 2, np.ptp(reach, axis=0) / 2
        corners = point + (middle + SQUARE * (half + 0.15 / self.scale)) @ axes
        return [Stroke(self.at(corners), FLOOR, 0, FLOOR)]

    def _rail(self, joint: AxialJoint) -> list[Stroke]:
        """A level slide in the ground is a floor under its body. Any other is a rod through it."""
        start, end = self.spot(joint.parent), self.spot(joint.child)
        along = unit(self.view(self.forms.axis(joint)))
        along = along if (end - start) @ along >= 0 else -along
        beyond = (self.clearance(joint.child.body, end, along) + 0.3) * along
        if joint.parent.body is not ground or not self.view.is_flat or abs(along[0]) < 0.3:
            return [Stroke(np.array([start, end + beyond]), FAINT, 1.4)]
        down = perpendicular(along) * -np.sign(along[0])
        drop = min(self.clearance(joint.child.body, end, down), 0.6) * down
        if any(isinstance(x, PINS) and x.parent.body is ground for x in self.forms.joints):
            start = end - beyond  # A whole floor would run through a crank.
        return glyphs.hatched(start + drop, end + beyond + drop, down)

    def _track(self, joint: Custom) -> Iterator[Stroke]:
        """Yield the curve that a joint of one coordinate guides its child along, as a wire does."""
        coordinates = self.forms.coordinates
        if len(found := coordinates[joint]) == 1 and isinstance(found[0], Slide):
            values = found[0].value * np.linspace(-0.6, 1.3, 40)
            line = np.array([coordinates.pose(joint, x[None])[:, 3] for x in values])
            yield Stroke(self.at(line[np.isfinite(line).all(axis=1)]), FAINT, 1.4)

    def _supports(self) -> Iterator[Stroke]:
        """Yield a wall for each weld to the ground, and a pedestal for each pin, clear of it."""
        joints = self.forms.joints
        held: dict[tuple[bool, float, float], list[Body]] = defaultdict(list)
        for joint in (x for x in joints if isinstance(x, (*PINS, Weld)) and not self._floats(x)):
            for fixed, other in ((joint.parent, joint.child), (joint.child, joint.parent)):
                if fixed.body is ground:
                    right, up = self.spot(fixed).round(6)
                    held[isinstance(joint, Weld), right, up].append(other.body)
        for (is_weld, *place), bodies in held.items():
            point, unseen = np.array(place), [x for x in bodies if not self._outlines[x]]
            bodies += [x.child.body for x in joints if x.parent.body in unseen]
            away = point - self.at(np.mean([self.forms.middle(x) for x in bodies], axis=0))
            if is_weld and abs(away[0]) > abs(away[1]):
                yield from glyphs.wall(point, np.array([np.sign(away[0]), 0]))
                continue
            behind = np.array([0, 1 if away[1] > 0.2 * np.linalg.norm(away) + 1e-4 else -1])
            clear = max(self.clearance(x, point, behind) for x in bodies)
            yield from (
                glyphs.wall(point, behind) if is_weld else glyphs.pedestal(point, behind, clear)
            )

    def _floats(self, joint: Joint) -> bool:
        """Say whether it only gives the attitude of a body in free space."""
        is_central = isinstance(joint, Ball) and joint.child.position == joint.child.body.com
        return is_central and not self.scene.gravity.any()

    # Springs, dampers and cables

    def _lines(self) -> Iterator[Stroke]:
        groups = defaultdict(list)
        for (load, path), route in zip(self.scene.lines, self._routes, strict=True):
            if len(line := self.at(route)) > 1 and np.ptp(line, axis=0).max() > 1e-6:
                groups[frozenset(map(tuple, line.round(6)))].append((load, path, line))
        pins = [x.parent for x in self.forms.joints if isinstance(x, PINS)]
        for group in groups.values():
            _, path, line = group[0]
            if len(groups) > MANY:
                yield Stroke(line, RED, 0.6)
                continue
            yield from self._side_by_side([load for load, _, _ in group], path, line)
            ends = (path.frames[0], line[0], line[1]), (path.frames[-1], line[-1], line[-2])
            for frame, end, next_ in ends:
                if frame.body is ground and frame not in pins and (end != next_).any():
                    yield from glyphs.wall(end, unit(end - next_), 0.18)

    def _side_by_side(self, loads: list[Load], path: Path, line: Array) -> Iterator[Stroke]:
        """Yield the loads along one path. Their signs go where its longest segment is in sight."""
        k = longest_segment(line)
        points = np.linspace(line[k], line[k + 1], 60)
        seen = ~np.any([self._covered(x.body, points) for x in path.frames], axis=0)
        start, end = (points[seen] if seen.sum() >= 12 else points)[[0, -1]]
        side, lead = perpendicular(end - start), 0.1 * (end - start) * (len(loads) > 1)
        shifts = 0.18 * np.outer(np.arange(len(loads)) - (len(loads) - 1) / 2, side)
        for load, shift in zip(loads, shifts, strict=True):
            a, b = start + lead + shift, end - lead + shift
            before = np.vstack([line[: k + 1], start + lead, a])
            after = np.vstack([b, end - lead, line[k + 1 :]])
            if isinstance(load, Spring | Damper):
                sign = glyphs.spring(a, b) if isinstance(load, Spring) else glyphs.dashpot(a, b)
                yield from (Stroke(before), *sign, Stroke(after))
            else:
                yield Stroke(np.vstack([before, after]), RED, 1.1)
            self.elements[load] = Element((a + b) / 2, unit(shift) if shift.any() else side)
