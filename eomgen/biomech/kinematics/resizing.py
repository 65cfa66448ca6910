"""A model with its bodies stretched, and everything that refers to them rebuilt to match."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from eomgen import measure
from eomgen.biomech.kinematics.skeleton import Skeleton, nominal_value
from eomgen.biomech.kinematics.tree import kinematic_parts
from eomgen.model.angles import angle_names
from eomgen.model.beams import Beam, check_rigid
from eomgen.model.bodies import Body, Frame, ground
from eomgen.model.coercion import EYE
from eomgen.model.drivers import Coupling
from eomgen.model.joint_types import Custom
from eomgen.model.joints import Joint
from eomgen.model.model import Model
from eomgen.model.muscles import Muscle
from eomgen.model.passive import Tether
from eomgen.model.paths import Path, PathPoint, WrapCylinder, WrapEllipsoid, WrapSurface, WrapTorus
from eomgen.model.printing import Definition
from eomgen.model.rewrite import Rewriter
from eomgen.model.shapes import Box, Ellipsoid, Mesh, Shape, Sphere
from eomgen.model.symbols import name_of, t
from eomgen.model.visuals import Visual
from eomgen.numerics.arrays import Array


def resized(model: Model, factors: Mapping[str, Any]) -> Model:
    """Stretch each body by three factors along its own axes. Masses and rest lengths stay."""
    return Resizing(factors, inertias=cylinder_inertias(model, factors)).model(model)


def skeleton_of(model: Model) -> Model:
    """Return a model's tree of joints, with what drives them and its markers."""
    bare, kept = model.copy(), {part.name for part in kinematic_parts(model)}
    bare.remove(*(part.name for part in model.parts if part.name not in kept))
    bare.values = model.values
    return bare


def path_lengths(model: Model, paths: list[Path]) -> Array:
    """Measure paths on a model's bodies, in its starting pose."""
    lengths = [measure.length(path) for path in paths]
    # As parts, the lengths bring in whatever parameters they hold.
    named = (Definition(f"length of path {i}", x) for i, x in enumerate(lengths))
    s = Skeleton(skeleton_of(model), "numpy", (*kinematic_parts(model), *named))
    return s.routine(tuple(lengths), "q t", lambda d: d.lower(lengths))(s.start, 0)


def cylinder_inertias(
    model: Model, factors: Mapping[str, Any], always: bool = False
) -> dict[str, sp.Matrix]:
    """Stretch by OpenSim's rule the inertias under unequal factors: all, or the impossible ones.

    No mass is spread as those say, so stretching it exactly can make a moment negative.
    """
    unequal = (x for x in model.bodies if len({*factors.get(x.name, ())}) > 1)
    return {
        body.name: _as_cylinder(model, body, factors[body.name])
        for body in unequal
        if always or _is_impossible(model, body)
    }


def _is_impossible(model: Model, body: Body) -> bool:
    inertia = np.reshape([nominal_value(model, x) for x in body.inertia], (3, 3))
    small, middle, large = np.linalg.eigvalsh(inertia)
    return bool(large - middle - small > 1e-4 * large)


def _as_cylinder(model: Model, body: Body, factors: Array) -> sp.Matrix:
    """Stretch an inertia as OpenSim does under unequal factors, which takes it for a cylinder's."""
    I, S = body.inertia, sp.diag(*factors.tolist())
    moments = [nominal_value(model, I[i, i]) for i in range(3)]
    axis = moments.index(min(moments))
    other = 0 if axis else 1
    across = I[axis, axis] / 2 * factors.prod() / factors[axis]
    along = (I[other, other] - I[axis, axis] / 2) * factors[axis] ** 2
    stretched = sp.Matrix(S * I * S)
    for i in range(3):
        is_rod = moments[other] > moments[axis] / 2
        stretched[i, i] = 2 * across if i == axis else across + along * int(is_rod)
    return stretched


class Resizing(Rewriter):
    """By body, `masses` multiplies the mass and `inertias` replaces the stretched inertia."""

    def __init__(
        self,
        factors: Mapping[str, Any],
        masses: Mapping[str, float] | None = None,
        inertias: Mapping[str, sp.Matrix] | None = None,
    ) -> None:
        super().__init__()
        self._stretches = {
            name: sp.diag(*(1 if x == 1 else sp.sympify(x) for x in three))
            for name, three in factors.items()
        }
        self._masses, self._inertias = masses or {}, inertias or {}

    def model(self, old: Model) -> Model:  # type: ignore[override]
        self._joint_of = {q: joint for joint in old.joints for q in joint.coordinates}
        self._angles = angle_names(old)
        return super().model(old)

    def frame(self, old: Frame) -> Frame:
        if isinstance(old.body, Beam):
            if self._stretch(old.body) != EYE or self._masses.get(old.body.name, 1) != 1:
                check_rigid([old.body], "Scaling", "Scale the model first, and then add it.")
            return super().frame(old)
        position = sp.ImmutableMatrix(self._stretch(old.body) * old.position)
        return Frame(self(old.body), position, old.rotation)

    def _stretch(self, body: Body) -> sp.Matrix:
        return self._stretches.get(body.name, EYE)

    def body(self, body: Body) -> Body:
        S, I = self._stretch(body), body.inertia
        if body.name in self._inertias:
            inertia = self._inertias[body.name]
        elif S[0, 0] == S[1, 1] == S[2, 2]:
            inertia = I * S[0, 0] ** 2
        else:
            second_moments = S * (EYE * I.trace() / 2 - I) * S
            inertia = EYE * second_moments.trace() - second_moments
        k = self._masses.get(body.name, 1)
        return Body(body.name, body.mass * k, S * body.com, inertia * k)

    def changes(self, old: Any) -> dict[str, Any]:
        """Return the fields that are lengths, but not frames, once stretched."""
        if isinstance(old, Custom) and old.parent.body is not ground:
            return {"position": self._path(old)}
        if isinstance(old, Coupling):
            # A constant among slides that follow angles is as much a length as they are.
            whole = sp.Tuple(*old.values.values())
            new = [
                self(x) * self._travel_factor(q, x if x.has(t) else whole)
                for q, x in old.values.items()
            ]
            return {"expression": new[0] if len(new) == 1 else tuple(new)}
        if isinstance(old, PathPoint):
            return {"offset": sp.ImmutableMatrix(self._stretch_in(old.frame) * old.offset)}
        if isinstance(old, Visual):
            return {"shape": replace(self(old.shape), **self._sizes(old.shape))}
        if not isinstance(old, WrapSurface):
            return {}
        S = self._stretch_in(old.frame)
        if isinstance(old, WrapEllipsoid):
            return {axis: getattr(old, axis) * S[i, i] for i, axis in enumerate("xyz")}
        if not isinstance(old, WrapCylinder | WrapTorus):
            return {size: getattr(old, size) * S.trace() / 3 for size in old.sizes}
        along = old.axis.dot(S * old.axis)
        sizes = {size: getattr(old, size) * (S.trace() - along) / 2 for size in old.sizes}
        if isinstance(old, WrapCylinder) and old.length is not None:
            sizes["length"] = old.length * along
        return sizes

    def _sizes(self, shape: Shape) -> dict[str, Any]:
        """Return a drawn shape's sizes. One that is round stays so, by the mean of the factors."""
        S, own = self._stretch_in(shape.frame), vars(shape)
        if isinstance(shape, Mesh):
            return {"scale": S * shape.stretch}
        if isinstance(shape, Box | Ellipsoid):
            return {axis: own[axis] * S[i, i] for i, axis in enumerate("xyz")}
        if isinstance(shape, Sphere):
            return {"radius": shape.radius * S.trace() / 3}
        if "axis" not in own:
            return {}
        along = own["axis"].dot(S * own["axis"])
        factors = dict.fromkeys(("radius", "tube"), (S.trace() - along) / 2) | {"length": along}
        return {size: own[size] * factor for size, factor in factors.items() if size in own}

    def _stretch_in(self, frame: Frame) -> sp.Matrix:
        return frame.rotation.T * self._stretch(frame.body) * frame.rotation

    def _path(self, joint: Custom) -> sp.ImmutableMatrix:
        """Stretch a joint's travel with its parent, as a knee's. A plain slide stays in metres."""
        slides = sum((_slide(joint, q) * q for q in joint.coordinates), sp.zeros(3, 1))
        stretch = self._stretch_in(joint.parent)
        return sp.ImmutableMatrix(slides + stretch * (joint.position - slides))

    def _travel_factor(self, q: sp.Expr, expression: sp.Expr) -> sp.Expr:
        """A slide that follows angles, as a patella's, is a length of its parent."""
        followed = set(map(name_of, expression.atoms(AppliedUndef)))
        joint = self._joint_of.get(q)
        if not (joint and followed and followed <= self._angles and any(axis := _slide(joint, q))):
            return sp.S.One
        stretch = self._stretch_in(joint.parent)
        return sp.S.One if stretch == EYE else axis.dot(stretch * axis) / axis.dot(axis)


def _slide(joint: Joint, q: sp.Expr) -> sp.Matrix:
    """Return the direction in which a coordinate slides a joint, or zero if it does otherwise."""
    pose = joint.pose(*joint.coordinates)
    direction = sp.Matrix([*pose.position]).diff(q)
    is_plain = not (sp.Tuple(*pose.rotation.entries).has(q) or direction.has(*joint.coordinates))
    return direction if is_plain else sp.zeros(3, 1)


def with_rest_lengths(scaled: Model, model: Model, keep: Collection[str] = ()) -> Model:
    """Let each muscle and ligament grow as its path did from `model`, but for those to `keep`."""
    names = [x.name for x in model.parts if isinstance(x, Muscle | Tether) and x.name not in keep]
    if not names:
        return scaled
    old, new = (path_lengths(x, [x[name].on for name in names]).tolist() for x in (model, scaled))
    ratios = {name: b / a for name, a, b in zip(names, old, new, strict=True) if a}
    return _Lengthening(ratios).model(scaled)


class _Lengthening(Rewriter):
    def __init__(self, ratios: Mapping[str, float]) -> None:
        super().__init__()
        self._ratios = ratios

    def changes(self, old: Any) -> dict[str, Any]:
        if not isinstance(old, Muscle | Tether) or old.name not in self._ratios:
            return {}
        sizes = ("optimal_length", "slack_length") if isinstance(old, Muscle) else ("rest",)
        return {size: self._ratios[old.name] * getattr(old, size) for size in sizes}
