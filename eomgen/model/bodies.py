"""Rigid bodies, and frames fixed in them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from eomgen.errors import ModelError, warn
from eomgen.model import coercion
from eomgen.model.coercion import EYE, ORIGIN, MatrixLike, ScalarLike, VectorLike, constant
from eomgen.model.parts import Named


@dataclass(frozen=True, repr=False)
class Frame:
    """A point and axes fixed in a body. Make one with `body.at`."""

    body: Body
    position: sp.ImmutableMatrix = ORIGIN
    rotation: sp.ImmutableMatrix = EYE

    def __repr__(self) -> str:
        if self == self.body.origin:
            return self.body.name
        if self == self.body.center:
            return f"{self.body.name}.center"
        turned = "" if self.rotation == EYE else ", rotation=..."
        return f"{self.body.name}.at({', '.join(map(str, self.position))}{turned})"

    def at(
        self, x: ScalarLike = 0, y: ScalarLike = 0, z: ScalarLike = 0, rotation: MatrixLike = None
    ) -> Frame:
        """Return the frame at (x, y, z) in this one. `rotation` maps its axes to these."""
        what = f"a frame on {self.body.name!r}"
        position = coercion.vector((x, y, z), f"The position of {what}")
        constant(position, f"The position of {what}")
        axes = EYE
        if rotation is not None:
            constant(coercion.square(rotation, f"The rotation of {what}"), f"The axes of {what}")
            axes = coercion.rotation_matrix(rotation, f"The rotation of {what}")
        if self.rotation != EYE:
            position, axes = self.rotation * position, coercion.snapped(self.rotation * axes)
        return Frame(self.body, self.position + position, axes)


@dataclass(frozen=True, eq=False, repr=False)
class Body(Named):
    """A rigid body. It also stands for the frame at its origin.

    `com` is the mass centre in body axes. `inertia` is about that centre, in body axes: one value
    for every axis, three principal values, or a 3x3 matrix.
    """

    mass: ScalarLike = 0
    com: VectorLike = (0, 0, 0)
    inertia: MatrixLike = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._coerce("mass", coercion.scalar)
        self._coerce("com", coercion.vector)
        self._coerce("inertia", _inertia)
        for field in ("mass", "com", "inertia"):
            self._coerce(field, constant)
        if any(x.is_negative for x in (self.mass, *self.inertia.diagonal())):
            raise ModelError(f"{self.title} has a negative mass or moment of inertia.")
        if not self.inertia.free_symbols:
            moments = np.linalg.eigvalsh(np.reshape(coercion.sample(self.inertia), (3, 3)))
            if moments[0] < -1e-12 * moments[2]:
                warn(
                    f"{self.title} has a negative principal moment of inertia, {moments[0]:.3g}. "
                    "Check its products of inertia."
                )

    @cached_property
    def origin(self) -> Frame:
        return Frame(self)

    @cached_property
    def center(self) -> Frame:
        """The frame at the mass centre, with the body's axes."""
        return Frame(self, self.com)

    def at(
        self, x: ScalarLike = 0, y: ScalarLike = 0, z: ScalarLike = 0, rotation: MatrixLike = None
    ) -> Frame:
        """Return the frame at (x, y, z) in the body. `rotation` maps its axes to the body's."""
        return self.origin.at(x, y, z, rotation)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return "ground" if self is ground else super().__reduce_ex__(protocol)


def _inertia(value: MatrixLike, what: str) -> sp.ImmutableMatrix:
    items = coercion.entries(value)
    if items is None:
        return EYE * coercion.scalar(value, what)
    if len(items) == 3 and coercion.entries(items[0]) is None:
        a, b, c = coercion.vector(items, what)
        return sp.ImmutableMatrix(3, 3, [a, 0, 0, 0, b, 0, 0, 0, c])
    if len(items) not in (3, 9):
        raise ModelError(f"{what} must be one value, three principal values, or a 3x3 matrix.")
    matrix = coercion.square(value, what)
    if matrix == matrix.T:
        return matrix
    numbers = np.reshape(coercion.sample(matrix), (3, 3))
    if np.abs(numbers - numbers.T).max() > 1e-12 * np.abs(numbers).max():
        raise ModelError(f"{what} must be symmetric. Give each product of inertia in both places.")
    return sp.ImmutableMatrix(3, 3, lambda i, j: matrix[min(i, j), max(i, j)])


ground = Body("ground")

FrameLike = Frame | Body


def frame(value: FrameLike, what: str) -> Frame:
    if isinstance(value, Body):
        return value.origin
    if not isinstance(value, Frame):
        raise ModelError(f"{what} must be a body, or a frame such as body.at(...), not {value!r}.")
    return value
