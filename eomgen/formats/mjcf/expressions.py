"""MuJoCo's numbers as a model's, and the functions that its force laws share."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import sympy as sp

from eomgen.formats.reading import number
from eomgen.model.coercion import SNAP, snapped
from eomgen.numerics.arrays import Array
from eomgen.spatial.rotations import from_quaternion
from eomgen.spatial.vectors import Vector

SMALL_TURN = 1e-6  # The tan² of half an angle, below which a series is exact to rounding.


def numbers(values: Iterable[Any]) -> list[float]:
    return [number(x) for x in values]


def indices(values: Any) -> list[int]:
    """Return those of the entries that are not zero."""
    return [int(i) for i in np.flatnonzero(values)]


def cleaned(values: Array) -> list[float]:
    """Return a vector or tensor's entries, with zeros where the compiler left only rounding."""
    return numbers(np.where(abs(values) <= SNAP * abs(values).max(), 0, values).flat)


def rotation(quaternion: Array) -> Array:
    return np.reshape(from_quaternion(*quaternion / np.linalg.norm(quaternion)).entries, (3, 3))


def exact(R: Array) -> sp.ImmutableMatrix:
    return snapped(sp.ImmutableMatrix(R))


def clipped(x: sp.Expr, bounds: Iterable[Any]) -> sp.Expr:
    lower, upper = numbers(bounds)
    x = x if lower == -np.inf else sp.Max(x, lower, evaluate=False)
    return x if upper == np.inf else sp.Min(x, upper, evaluate=False)


def where(a: sp.Expr, b: sp.Expr, if_less: sp.Expr, otherwise: sp.Expr) -> sp.Expr:
    """Choose by whether a < b."""
    return sp.Piecewise((if_less, sp.Lt(a, b, evaluate=False)), (otherwise, True), evaluate=False)


def squared_angle(quaternion: Sequence[sp.Expr], reference: Array) -> sp.Expr:
    """Return the square of the angle between two attitudes, in a form that is smooth at zero."""
    (w, *v), (w0, *v0) = quaternion, numbers(reference)
    a, b = Vector(*v), Vector(*v0)
    cosine, axis = w * w0 + a.dot(b), a * w0 - b * w + a.cross(b)
    sine_squared = axis.dot(axis)
    x = sine_squared / cosine**2
    series = x * (1 - sp.Rational(2, 3) * x + sp.Rational(23, 45) * x**2)
    half = sp.atan2(sp.sqrt(sine_squared), sp.Abs(cosine, evaluate=False), evaluate=False)
    return 4 * where(sine_squared, SMALL_TURN * cosine**2, series, half**2)
