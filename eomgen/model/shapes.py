"""Shapes fixed in bodies, for contact."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import sympy as sp

from eomgen.errors import ModelError
from eomgen.model import coercion
from eomgen.model.bodies import Frame, frame
from eomgen.model.coercion import AxisLike, ScalarLike


@dataclass(frozen=True)
class Shape:
    frame: Any

    def __post_init__(self) -> None:
        self._coerce("frame", frame)

    def __str__(self) -> str:
        return f"{type(self).__name__}({self.frame})"

    def _coerce(self, field: str, convert: Any) -> None:
        what = f"The `{field}` of a {type(self).__name__}"
        object.__setattr__(self, field, convert(getattr(self, field), what))


@dataclass(frozen=True)
class Plane(Shape):
    """The half-space behind the plane through the frame's origin. `normal` points out of it."""

    normal: AxisLike

    def __post_init__(self) -> None:
        super().__post_init__()
        self._coerce("normal", coercion.axis)


class Solid(Shape):
    """All that lies within `radius` of the convex hull of some `corners`."""

    radius: ScalarLike

    @property
    def corners(self) -> tuple[Frame, ...]:
        return (self.frame,)


class Point(Solid):
    """The frame's origin."""

    radius = sp.S.Zero


@dataclass(frozen=True)
class Sphere(Solid):
    """A sphere about the frame's origin."""

    radius: ScalarLike

    def __post_init__(self) -> None:
        super().__post_init__()
        self._coerce("radius", size)


@dataclass(frozen=True)
class Capsule(Solid):
    """A cylinder with round ends, centred on the frame. `length` is between the ends' centres."""

    radius: ScalarLike
    length: ScalarLike
    axis: AxisLike

    def __post_init__(self) -> None:
        super().__post_init__()
        self._coerce("radius", size)
        self._coerce("length", size)
        self._coerce("axis", coercion.axis)

    @property
    def corners(self) -> tuple[Frame, ...]:
        return tuple(self.frame.at(*(self.axis * self.length * side / 2)) for side in (-1, 1))


@dataclass(frozen=True)
class Box(Solid):
    """A box centred on the frame, whose full edge lengths are x, y and z."""

    x: ScalarLike
    y: ScalarLike
    z: ScalarLike

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "radius", sp.S.Zero)
        for field in "xyz":
            self._coerce(field, size)

    @property
    def corners(self) -> tuple[Frame, ...]:
        ends = product(*((-edge / 2, edge / 2) for edge in (self.x, self.y, self.z)))
        return tuple(dict.fromkeys(self.frame.at(*corner) for corner in ends))


def size(value: ScalarLike, what: str) -> sp.Expr:
    """Return a constant that is not negative."""
    expression = coercion.constant(coercion.scalar(value, what), what)
    if expression.is_negative:
        raise ModelError(f"{what} cannot be negative, and is {expression}.")
    return expression
