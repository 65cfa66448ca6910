"""A model with its bodies stretched, and everything that refers to them rebuilt to match."""

import copy
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import sympy as sp

from eomgen.graph.payload import Payload
from eomgen.graph.spline import Table
from eomgen.model.bodies import Body, Frame, ground
from eomgen.model.coercion import EYE
from eomgen.model.joint_types import Custom
from eomgen.model.model import Model
from eomgen.model.parts import Named


def resized(model: Model, factors: Mapping[str, Any], heavier: float = 1) -> Model:
    """Stretch each body by three factors along its own axes, and multiply every mass."""
    stretches = {name: sp.diag(*map(sp.sympify, three)) for name, three in factors.items()}
    rebuild = _Rebuilding(stretches, heavier)
    twin = model.copy()
    twin.remove(*(part.name for part in model.parts))
    twin.add(*map(rebuild, model.parts))
    return twin


class _Rebuilding:
    def __init__(self, stretches: Mapping[str, sp.Matrix], heavier: float) -> None:
        self._stretches, self._heavier = stretches, heavier
        self._done: dict[Named, Named] = {ground: ground}

    def __call__(self, value: Any) -> Any:
        if isinstance(value, Named):
            if value not in self._done:
                self._done[value] = self._body(value) if type(value) is Body else self._copy(value)
            return self._done[value]
        if isinstance(value, Frame):
            position = sp.ImmutableMatrix(self._stretch(value.body) * value.position)
            return Frame(self(value.body), position, value.rotation)
        if isinstance(value, sp.Basic):
            held = (x for x in value.atoms(Payload) if not isinstance(x.value, Table))
            return value.xreplace({x: Payload(self(x.value)) for x in held})
        if isinstance(value, tuple):
            return getattr(value, "_make", tuple)(map(self, value))
        return self._copy(value) if is_dataclass(value) and type(value) is not Table else value

    def _stretch(self, body: Body) -> sp.Matrix:
        return self._stretches.get(body.name, EYE)

    def _body(self, body: Body) -> Body:
        S, I = self._stretch(body), body.inertia
        if S[0, 0] == S[1, 1] == S[2, 2]:
            inertia = I * S[0, 0] ** 2
        else:
            second_moments = S * (EYE * I.trace() / 2 - I) * S
            inertia = EYE * second_moments.trace() - second_moments
        return Body(body.name, body.mass * self._heavier, S * body.com, inertia * self._heavier)

    def _copy(self, old: Any) -> Any:
        """Copy a frozen dataclass, without what it has cached."""
        new = copy.copy(old)
        vars(new).clear()
        vars(new).update({field.name: self(getattr(old, field.name)) for field in fields(old)})
        if isinstance(old, Custom) and old.parent.body is not ground:
            vars(new)["position"] = self._path(old)
        return new

    def _path(self, joint: Custom) -> sp.ImmutableMatrix:
        """Stretch a joint's travel with its parent, as a knee's. A plain slide stays in metres."""
        slides = sp.zeros(3, 1)
        for q in joint.coordinates:
            slope = joint.position.diff(q)
            if not joint.rotation.has(q) and not slope.has(*joint.coordinates):
                slides += slope * q
        R = joint.parent.rotation
        stretch = R.T * self._stretch(joint.parent.body) * R
        return sp.ImmutableMatrix(slides + stretch * (joint.position - slides))
