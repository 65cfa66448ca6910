"""The forms that a schematic gives the bodies, where an author's would differ from a Scene's."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space

from eomgen.display.diagrams.coordinates import Coordinates, Turn
from eomgen.display.diagrams.dimensions import Radius, root
from eomgen.display.scene.placement import local, placed
from eomgen.display.scene.scene import PINS, Scene
from eomgen.display.scene.solids import Piece, box, disc
from eomgen.display.scene.subject import massless_tips
from eomgen.model.bodies import Body, Frame, ground
from eomgen.model.joint_types import Custom, Prismatic, Revolute
from eomgen.model.joints import AxialJoint, Joint
from eomgen.model.markers import Marker
from eomgen.numerics.arrays import Array

BLOCK = np.array([10.5, 6.5, 6.5])  # A slider's edges, in the radii of a bar.


class Rocker(NamedTuple):
    """The wheel that a Custom joint rolls as. `rim` is as much of it as is drawn, in the ground."""

    radius: Radius
    rim: Array
    floor: tuple[Array, Array]  # A point and the normal.
    is_whole: bool


class Forms:
    """The bodies and joints that are worth drawing, at one state."""

    def __init__(self, scene: Scene, y: Array, poses: Array) -> None:
        self.scene, self.poses = scene, poses
        tips = massless_tips(scene.layout, [x for x in scene.bodies if scene.visuals[x]])
        self.bodies = [x for x in scene.bodies[1:] if x not in tips] or scene.bodies[1:]
        self.joints = [x for x in scene.model.joints if x.child.body in (ground, *self.bodies)]
        self.coordinates = Coordinates(scene, y, poses)
        self.rockers = {x.child.body: rocker for x in self.joints for rocker in self._rocker(x)}
        self._rotors = dict(self._hidden_rotors())
        self._moved = dict(raised_hinges(scene, poses))
        self._moved |= {x.child: center for x, (center, _) in self._rotors.items()}

    def pose(self, body: Body) -> Array:
        return np.asarray(self.poses[self.scene.index[body]])

    def place(self, frame: Frame) -> Array:
        point = self._moved.get(frame, self.scene.numbers(frame.position))
        return placed(self.poses[self.scene.slot(frame)], point)

    def as_drawn(self, point: Array, body: Body | None = None) -> Array:
        """Return a point, or where the hinge that is declared at it has been moved to."""
        for frame in (x for x in self._moved if body in (x.body, None)):
            if np.allclose(point, self.scene.place(frame, self.poses)):
                return self.place(frame)
        return point

    def middle(self, body: Body) -> Array:
        frames = *self.scene.anchors[body], body.center
        return np.asarray(np.mean([self.place(x) for x in frames], axis=0))

    def axis(self, joint: AxialJoint) -> Array:
        axes = self.scene.axes(joint.parent, self.poses)
        return np.asarray(axes @ self.scene.numbers(joint.axis))

    def pieces(self, body: Body, pad: float) -> list[Piece]:
        """Return a body's pieces, hindmost first. Bars are `pad` in radius."""
        scene, joint = self.scene, self.scene.layout.parent_joint.get(body)
        if isinstance(joint, Revolute) and joint in self._rotors:
            center, radius = self._rotors[joint]
            shaft = np.array([scene.numbers(joint.child.position), center])
            wheel = disc(center, radius, scene.direction(joint.child, joint.axis))
            return [Piece(shaft, pad / 3), wheel.unmarked()]
        is_last = all(x.parent.body is not body for x in self.joints)
        # Markers tell how far a foot or a head goes.
        markers = [x for x in scene.model.parts_of(Marker) if x.frame.body is body and x.placed]
        reach = [scene.numbers(x.frame.position) for x in markers if is_last]
        pieces = scene.pieces(body, self.poses, pad, reach, self._moved)
        if body is ground and scene.visuals[body]:  # A wide floor would dwarf the mechanism.
            widest = 3 * scene.size(self.poses)
            pieces = [x for x in pieces if np.ptp(x.points, axis=0).max() + 2 * x.radius < widest]
        anchors = np.array([scene.numbers(x.position) for x in scene.anchors[body]])
        is_base = is_last and not scene.has_mass(body)  # It is there to be shaken.
        if joint and not scene.is_shaped(body) and not np.ptp(anchors, axis=0).any():
            if isinstance(joint, Prismatic) and (len(pieces[-1].lines) or is_base):
                pieces[-1] = self._block(joint, pieces[-1].points.mean(axis=0), pad)
            elif isinstance(joint, PINS) and joint.parent.body is not ground and not is_last:
                # A solid between two hinges in one place would hide them.
                pieces = [Piece(np.array([anchors[0], scene.numbers(body.com)]), pad)]
        if (rocker := self.rockers.get(body)) and not scene.visuals[body]:
            rim = Piece(local(self.pose(body), rocker.rim), is_translucent=rocker.is_whole)
            pieces = [rim] if rocker.is_whole else [rim, *pieces]
        pieces = [*scene.bent(body, scene.wrap_surfaces(body), self.poses), *pieces]
        return [x.unmarked() for x in pieces]

    def _block(self, joint: Prismatic, center: Array, pad: float) -> Piece:
        axis = self.scene.direction(joint.child, joint.axis)
        edges = BLOCK * pad * min(1, 5 / len(self.bodies))
        return box(center, edges, np.column_stack([axis, null_space(axis[None])]))

    def _rocker(self, joint: Joint) -> Iterator[Rocker]:
        """Yield a wheel, if a joint advances steadily across the axis that it turns about."""
        if not isinstance(joint, Custom) or len(found := self.coordinates[joint]) != 1:
            return
        scene, turn = self.scene, found[0]
        rate = joint.position.diff(turn.symbol)
        if not isinstance(turn, Turn) or rate.free_symbols - {*scene.layout.parameters}:
            return
        ahead = scene.axes(joint.parent, self.poses) @ scene.numbers(rate)
        if (radius := float(np.linalg.norm(ahead))) and abs(ahead @ turn.axis) < 1e-9 * radius:
            down = np.cross(turn.axis, ahead) / radius
            is_whole = np.allclose(scene.place(joint.child.body.center, self.poses), turn.center)
            half = np.pi if is_whole else 0.25 + abs(turn.angle)
            spokes = turn.arc(down, 2 * turn.angle - half, 2 * turn.angle + half)
            shown = Radius(root(rate.dot(rate)), turn.center, radius, turn.axis, spokes[-4])
            floor = turn.center + radius * down, -down
            yield Rocker(shown, turn.center + radius * spokes, floor, is_whole)

    def _hidden_rotors(self) -> Iterator[tuple[Joint, tuple[Array, float]]]:
        """Give a centre and a radius to each massless wheel at its carrier's mass centre.

        Its place changes no equation, so it goes out along its axle to where it can be seen.
        """
        scene, poses = self.scene, self.poses
        for joint in (x for x in self.joints if isinstance(x, Revolute)):
            carrier, body = joint.parent.body, joint.child.body
            is_wheel = any(body.inertia) and body.mass == 0 and len(scene.anchors[body]) == 1
            is_wheel = is_wheel and not scene.visuals[body]
            if is_wheel and scene.has_mass(carrier) and joint.parent.position == carrier.com:
                size, axle = scene.size(poses, [carrier]), scene.direction(joint.child, joint.axis)
                hull = np.vstack([x.points for x in scene.pieces(carrier, poses, 0)])
                along = hull @ scene.direction(joint.parent, joint.axis)
                out = np.ptp(along) / 2 + 0.35 * size
                yield joint, (scene.numbers(joint.child.position) - out * axle, 0.2 * size)


def raised_hinges(scene: Scene, poses: Array) -> Iterator[tuple[Frame, Array]]:
    """Move a hinge that is declared in the floor up its axis, as a bicycle's steering is."""
    slack = 0.05 * scene.size(poses)
    for joint in scene.model.parts_of(Revolute):
        if joint.parent.body is ground or scene.visuals[joint.child.body]:
            continue
        point = scene.place(joint.child, poses)
        axis = scene.axes(joint.parent, poses) @ scene.numbers(joint.axis)
        if any((point - x) @ up < slack and abs(axis @ up) > 0.5 for x, up in scene.floors):
            rise = axis @ (scene.place(joint.child.body.center, poses) - point)
            for frame in (joint.parent, joint.child):
                yield frame, local(poses[scene.slot(frame)], point + rise * axis)
