"""Inertia tensors of uniform solids, about the mass centre. Pass one as `Body(inertia=...)`."""

import sympy as sp

from eomgen.errors import ModelError
from eomgen.model import coercion
from eomgen.model.coercion import EYE, AxisLike, ScalarLike

__all__ = ["box", "cylinder", "ellipsoid", "rod", "shell", "sphere"]


def rod(mass: ScalarLike, length: ScalarLike, axis: AxisLike) -> sp.ImmutableMatrix:
    """A slender bar along `axis`."""
    m, l = _sizes("rod", mass=mass, length=length)
    return _round(0, m * l**2 / 12, coercion.axis(axis, "The axis of a rod"))


def cylinder(
    mass: ScalarLike, radius: ScalarLike, length: ScalarLike, axis: AxisLike
) -> sp.ImmutableMatrix:
    """A solid cylinder along `axis`. With no length it is a thin disc."""
    m, r, l = _sizes("cylinder", mass=mass, radius=radius, length=length)
    direction = coercion.axis(axis, "The axis of a cylinder")
    return _round(m * r**2 / 2, m * (3 * r**2 + l**2) / 12, direction)


def box(mass: ScalarLike, x: ScalarLike, y: ScalarLike, z: ScalarLike) -> sp.ImmutableMatrix:
    """A solid box whose full edge lengths are x, y and z."""
    m, *edges = _sizes("box", mass=mass, x=x, y=y, z=z)
    return _three_axes(m / 12, *edges)


def ellipsoid(mass: ScalarLike, x: ScalarLike, y: ScalarLike, z: ScalarLike) -> sp.ImmutableMatrix:
    """A solid ellipsoid whose semi-axes are x, y and z."""
    m, *radii = _sizes("ellipsoid", mass=mass, x=x, y=y, z=z)
    return _three_axes(m / 5, *radii)


def sphere(mass: ScalarLike, radius: ScalarLike) -> sp.ImmutableMatrix:
    """A solid sphere."""
    m, r = _sizes("sphere", mass=mass, radius=radius)
    return EYE * (2 * m * r**2 / 5)


def shell(mass: ScalarLike, radius: ScalarLike) -> sp.ImmutableMatrix:
    """A thin spherical shell, such as a ball."""
    m, r = _sizes("shell", mass=mass, radius=radius)
    return EYE * (2 * m * r**2 / 3)


def _sizes(shape: str, **given: ScalarLike) -> list[sp.Expr]:
    values = [coercion.scalar(value, f"The {name} of a {shape}") for name, value in given.items()]
    for name, value in zip(given, values, strict=True):
        if value.is_negative:
            raise ModelError(f"The {name} of a {shape} cannot be negative, and is {value}.")
    return values


def _round(axial: sp.Expr, transverse: sp.Expr, axis: sp.ImmutableMatrix) -> sp.ImmutableMatrix:
    along = axis * axis.T
    return along * axial + (EYE - along) * transverse


def _three_axes(k: sp.Expr, x: sp.Expr, y: sp.Expr, z: sp.Expr) -> sp.ImmutableMatrix:
    return sp.ImmutableMatrix(sp.diag(k * (y**2 + z**2), k * (x**2 + z**2), k * (x**2 + y**2)))
