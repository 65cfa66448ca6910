"""What a model's shape says about scaling it: its landmarks, its short bodies and its two sides."""

import re
from collections.abc import Collection, Sequence
from itertools import combinations

import numpy as np

from eomgen.biomech.kinematics.skeleton import Skeleton
from eomgen.model.bodies import ground
from eomgen.model.markers import Marker
from eomgen.numerics.arrays import Array

_SHAFT = (0.125, 0.8)  # The stretch of a long bone with no landmark, from its upper joint.
_SHORT = 0.25  # A body that spans less of its longest neighbour cannot be measured by markers.
_SIDE = re.compile(r"(?<![a-z])(r|l|right|left)(?![a-z])")  # It may touch a digit, as in rib_r1.


class Anatomy:
    """The joints of a model's bodies and some of its `markers`, in the starting pose."""

    def __init__(self, skeleton: Skeleton, markers: Sequence[Marker]) -> None:
        joints = skeleton.model.joints
        centers = [Marker(joint.name, joint.child) for joint in joints]
        points = skeleton.positions([*centers, *markers], skeleton.start[None], np.zeros(1))[0]
        self.bodies = [joint.child.body.name for joint in joints]
        self.links = [
            (joint.parent.body.name, joint.child.body.name)
            for joint in joints
            if joint.parent.body is not ground
        ]
        self.points = dict(zip(markers, points[len(joints) :], strict=True))
        self._centers = dict(zip(self.bodies, points, strict=False))

    def is_landmark(self, marker: Marker) -> bool:
        """Say whether a marker is on a bony point, and not on a wand or in a cluster.

        Bone can be felt at its ends. Along a shaft, a marker goes wherever the strap sits.
        """
        body, point = marker.frame.body.name, self.points[marker]
        if not marker.placed or body not in self._centers:
            return marker.placed
        reach = np.linalg.norm(point - self._centers[body])
        # The ulna's own joints lie together, and its markers are along the radius.
        is_stub = all(np.linalg.norm(x) < reach / 2 for x in self._to_children(body))
        bones = [child for parent, child in self.links if parent == body] if is_stub else [body]
        return not any(self._is_along_shaft(bone, point) for bone in bones if len(bones) == 1)

    def _to_children(self, body: str) -> list[Array]:
        return [self._centers[b] - self._centers[a] for a, b in self.links if a == body]

    def _is_along_shaft(self, body: str, point: Array) -> bool:
        ends = self._to_children(body)
        shaft = max(ends, key=lambda x: float(x @ x), default=np.zeros(3))
        length = np.linalg.norm(shaft)
        if not length or any(np.linalg.norm(end - shaft) > length / 4 for end in ends):
            return False  # A head, or a body that branches, as the pelvis does.
        arm = point - self._centers[body]
        along = arm @ shaft / length**2
        return bool(
            _SHAFT[0] < along < _SHAFT[1] and np.linalg.norm(arm - along * shaft) < length / 2
        )

    def short_bodies(self, landmarks: Collection[Marker]) -> set[str]:
        """Return those such as the talus, whose joints and landmarks lie too near to measure."""
        spans = {}
        for body, center in self._centers.items():
            own = [self.points[m] - center for m in landmarks if m.frame.body.name == body]
            points = np.array([np.zeros(3), *self._to_children(body), *own])
            spans[body] = np.linalg.norm(points[:, None] - points, axis=2).max()
        pairs = [*self.links, *((b, a) for a, b in self.links)]
        short = {a for a, b in pairs if spans[a] < _SHORT * spans[b]}
        return short | {body for body, span in spans.items() if span < 1e-9}

    def stretches_between(self, landmarks: Collection[Marker]) -> list[list[str]]:
        """Group the joined bodies that have no landmark, as a leg's with none at the knee."""
        marked = {marker.frame.body.name for marker in landmarks}
        groups = {body: {body} for body in self.bodies if body not in marked}
        for a, b in self.links:
            if a in groups and b in groups:
                groups |= dict.fromkeys(joined := groups[a] | groups[b], joined)
        distinct = dict.fromkeys(map(frozenset, groups.values()))
        return [[body for body in self.bodies if body in group] for group in distinct]


def mirrored(bodies: Collection[str]) -> list[tuple[str, str]]:
    """Pair the bodies whose names differ only in their side, as femur_r and femur_l do."""
    stems = {body: _SIDE.sub("|", body.casefold()) for body in bodies}
    return [(a, b) for a, b in combinations(bodies, 2) if stems[a] == stems[b] and "|" in stems[a]]
