"""A model's declarations at one instant, worked out by SymPy and mpmath from their definitions.

This is the reference for the engine, so it uses none of its lowering, joint map, spatial algebra
or derivative rules. Velocities are finite differences of poses.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import mpmath
import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from eomgen.analysis.verify.bent_beam import BentBeam, Numbers
from eomgen.analysis.verify.comparison import Skip
from eomgen.analysis.verify.samples import STEP
from eomgen.model import joint_types as joints
from eomgen.model.beams import Beam
from eomgen.model.bodies import MEAN, Body, Frame, ground
from eomgen.model.coercion import across
from eomgen.model.joints import Joint
from eomgen.model.layout import Layout
from eomgen.model.paths import Path
from eomgen.model.printing import Definition
from eomgen.model.quantities import Measure, Quantity

EYE, ZEROS = np.eye(3, dtype=int).astype(object), np.zeros(3, dtype=int).astype(object)


class Placement(NamedTuple):
    rotation: Numbers = EYE
    position: Numbers = ZEROS

    def then(self, other: Placement) -> Placement:
        R = self.rotation
        return Placement(R @ other.rotation, self.position + R @ other.position)

    def undone(self) -> Placement:
        return Placement(self.rotation.T, -self.rotation.T @ self.position)


class Instant:
    """`given` has the engine's value of a symbol or a measure, as a number."""

    def __init__(self, layout: Layout, given: Callable[[sp.Expr], Any]) -> None:
        self.layout, self.given = layout, given
        self._known: dict[sp.Basic, sp.Basic] = {}
        self._beams: dict[Body, BentBeam] = {}
        self._sections: dict[Frame, Placement] = {}

    def value(self, expression: sp.Expr) -> Any:
        try:
            return mpmath.mpf(sp.Float(self._evaluated(expression).evalf(mpmath.mp.dps)))
        except (TypeError, ValueError, RecursionError):
            raise Skip(f"SymPy gives no real value for {expression!s:.80}.") from None

    def values(self, matrix: sp.MatrixBase) -> Numbers:
        found = np.array([self.value(x) if x else 0 for x in matrix.flat()], object)
        return found if matrix.cols == 1 else found.reshape(matrix.shape)

    def holds(self, condition: sp.Basic) -> bool:
        return bool(self._evaluated(condition))

    def _evaluated(self, e: sp.Basic) -> sp.Basic:
        if e not in self._known:
            if e in self.layout.driven:
                found = self._evaluated(self.layout.driven[e])
            elif isinstance(e, sp.Symbol | AppliedUndef | sp.Derivative | Measure):
                found = sp.Float(self.given(e), mpmath.mp.dps)
            elif isinstance(e, sp.Piecewise):  # The other branches may be undefined.
                found = self._evaluated(next(x for x, test in e.args if self.holds(test)))
            elif isinstance(e, sp.UnevaluatedExpr | Definition):
                found = self._evaluated(e.args[-1])
            else:
                found = e.func(*map(self._evaluated, e.args)) if e.args else e
            self._known[e] = found
        return self._known[e]

    def frame(self, frame: Frame) -> Placement:
        return self._bodies[frame.body].then(self._in_body(frame))

    def point(self, where: Frame | sp.MatrixBase) -> Numbers:
        return self.frame(where).position if isinstance(where, Frame) else self.values(where)

    def coordinate(self, joint: Joint) -> Any:
        """Return a one-axis joint's turn or slide, relative to its parent."""
        _ = self._bodies
        return self._relative[joint][0]

    def length(self, path: Path) -> Any:
        """Return the length of a path that wraps over nothing."""
        frames = [(self.frame(p.frame), p) for p in path.points if self.holds(p.when)]
        points = [at.position + at.rotation @ self.values(p.offset) for at, p in frames]
        return sum(norm(b - a) for a, b in pairwise(points))

    def _in_body(self, frame: Frame) -> Placement:
        if frame.section is None:
            return Placement(self.values(frame.rotation), self.values(frame.position))
        offset = self.values(frame.position) - self.values(frame.base.position)
        if frame.base not in self._sections:
            self._sections[frame.base] = self._section(frame)
        return self._sections[frame.base].then(Placement(self.values(frame.rotation), offset))

    def _section(self, frame: Frame) -> Placement:
        if frame.section is MEAN:
            return Placement(EYE, self.bent(frame.body).center)
        position, (yaw, pitch, roll) = self.bent(frame.body).section(frame.section)
        return Placement(_turn(EYE[2], yaw) @ _turn(EYE[1], pitch) @ _turn(EYE[0], roll), position)

    def bent(self, beam: Body) -> BentBeam:
        assert isinstance(beam, Beam)
        if beam not in self._beams:
            self._beams[beam] = BentBeam(beam, self.value)
        return self._beams[beam]

    @cached_property
    def _bodies(self) -> dict[Body, Placement]:
        placed, at_rest = {ground: Placement()}, {ground: EYE}
        self._relative: dict[Joint, list[Any]] = {}
        for joint in self.layout.tree:
            parent, child = self._in_body(joint.parent), self._in_body(joint.child)
            mount = placed[joint.parent.body].then(parent)
            rest = at_rest[joint.parent.body] @ parent.rotation
            self._relative[joint] = q = [self.value(x) for x in joint.coordinates]
            if isinstance(joint, joints.Revolute) and joint.absolute:
                axis = self.values(joint.axis)
                datum, axes = joint.datum.body, self._in_body(joint.datum).rotation
                still = (at_rest[datum] @ axes).T @ rest
                turned = (placed[datum].rotation @ axes).T @ mount.rotation
                q[0] -= _twist(still, axis) + _twist(still.T @ turned, axis)
                # A rotation tells its angle only to a whole turn.
                engine = self.given(Quantity("relative_angle", (joint,)).scalar())
                q[0] += 2 * mpmath.pi * mpmath.nint((engine - q[0]) / (2 * mpmath.pi))
            placed[joint.child.body] = mount.then(self._across(joint, q)).then(child.undone())
            at_rest[joint.child.body] = rest @ child.rotation.T
        return placed

    def _across(self, joint: Joint, q: Sequence[Any]) -> Placement:
        """Place a joint's child frame in its parent frame, as the manual defines each type."""
        given: Any = joint
        axis = self.values(given.axis) if hasattr(joint, "axis") else ZEROS
        match type(joint):
            case joints.Revolute:
                return Placement(_turn(axis, q[0]))
            case joints.Prismatic:
                return Placement(EYE, axis * q[0])
            case joints.Screw:
                advance = self.value(given.lead) * q[0] / (2 * mpmath.pi)
                return Placement(_turn(axis, q[0]), axis * advance)
            case joints.Cylindrical:
                return Placement(_turn(axis, q[0]), axis * q[1])
            case joints.Planar:
                x, y = (self.values(sp.Matrix([*e])) for e in across(given.axis))
                return Placement(_turn(axis, q[2]), x * q[0] + y * q[1])
            case joints.Universal | joints.Gimbal:
                R = EYE
                for direction, angle in zip(given.axes, q, strict=True):
                    R = R @ _turn(self.values(direction), angle)
                return Placement(R)
            case joints.Ball | joints.Free:
                w, v = q[-4], np.array(q[-3:], object)
                R = _turn(v / norm(v), 2 * mpmath.atan2(norm(v), w)) if norm(v) else EYE
                return Placement(R, np.array(q[:-4], object) if q[4:] else ZEROS)
            case joints.Custom:
                return Placement(self.values(given.rotation), self.values(given.position))
        entries = joint.pose(*map(sp.Float, q, [mpmath.mp.dps] * len(q))).entries
        numbers = np.array([self.value(sp.sympify(x)) for x in entries], object)
        return Placement(numbers[:9].reshape(3, 3), numbers[9:])


class Movement:
    """An instant, and those a small step ahead of it and behind it: in time, or virtually."""

    def __init__(self, here: Instant, ahead: Instant, behind: Instant) -> None:
        self.here, self._ahead, self._behind = here, ahead, behind

    def rate(self, of: Callable[[Instant], Any]) -> Any:
        return (of(self._ahead) - of(self._behind)) / (2 * STEP)

    def angular_velocity(self, frame: Frame) -> Numbers:
        W = self.rate(lambda at: at.frame(frame).rotation) @ self.here.frame(frame).rotation.T
        return np.array([W[2, 1], W[0, 2], W[1, 0]], object)

    def velocity(self, frame: Frame, point: Numbers = None) -> Numbers:
        """Return that of a frame's origin, or of its body's point at a position in the ground."""
        frame = frame.base if frame.drifts and point is not None else frame
        v = self.rate(lambda at: at.frame(frame).position)
        if point is None:
            return v
        return v + np.cross(self.angular_velocity(frame), point - self.here.frame(frame).position)


def norm(v: Numbers) -> Any:
    return mpmath.sqrt(v @ v)


def _turn(axis: Numbers, angle: Any) -> Numbers:
    """Turn each of the unit vectors, by Rodrigues' formula."""
    cosine, sine = mpmath.cos_sin(angle)
    turned = [e * cosine + np.cross(axis, e) * sine + axis * (axis @ e * (1 - cosine)) for e in EYE]
    return np.array(turned, object).T


def _twist(R: Numbers, axis: Numbers) -> Any:
    """Return the part of a rotation that is about `axis`: none, if it turns that end over end."""
    sine = axis @ np.array([R[2, 1] - R[1, 2], R[0, 2] - R[2, 0], R[1, 0] - R[0, 1]], object)
    cosine = R.trace() - axis @ R @ axis
    return mpmath.atan2(sine, cosine) if mpmath.hypot(sine, cosine) > 1e-9 else 0
