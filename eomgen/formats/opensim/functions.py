"""OpenSim's functions as expressions. Its splines become tables, with exact derivatives."""

import math
from collections.abc import Callable, Sequence
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
import scipy
import sympy as sp
from numpy.typing import ArrayLike

from eomgen.formats.opensim.properties import element_name, kind, number_of, numbers_of, title
from eomgen.formats.xml import fault
from eomgen.graph.spline import PiecewisePolynomial
from eomgen.numerics.arrays import Array


def function_in(owner: Element, tag: str = "function") -> Element | None:
    """Return the function that a property holds: inside <tag>, or named `tag` in version 4."""
    for element in owner:
        if kind(element) == tag.casefold():
            return next(iter(element), None)
        if element_name(element) == tag:
            return element
    return None


def expression(function: Element, arguments: Sequence[sp.Expr], name: str) -> sp.Expr:
    """Apply a function to its arguments. `name` is how a spline will print."""
    scale: float = 1
    while kind(function) == "multiplierfunction":
        scale *= number_of(function, "scale", 1)
        if (inner := function_in(function)) is None:
            raise fault(function, "this MultiplierFunction holds no function. Add one.")
        function = inner
    if kind(function) == "constant":
        return sp.sympify(scale * number_of(function, "value", 0))
    if kind(function) == "linearfunction":
        *slopes, intercept = numbers_of(function, "coefficients", len(arguments) + 1, None)
        return scale * sp.Add(*(a * x for a, x in zip(slopes, arguments, strict=True)), intercept)
    if kind(function) not in ("polynomialfunction", "sine", *_TABLES):
        raise fault(
            function,
            f"the {function.tag} of {name!r} is not supported. Use a Constant, LinearFunction, "
            "PolynomialFunction, Sine, MultiplierFunction, SimmSpline, GCVSpline or "
            "PiecewiseLinearFunction.",
        )
    if len(arguments) != 1:
        cause = f"the {function.tag} of {name!r} takes one coordinate, and has {len(arguments)}."
        raise fault(function, f"{cause} Name one.")
    (x,) = arguments
    if kind(function) == "polynomialfunction":
        rising = reversed(numbers_of(function, "coefficients", None))
        return scale * sp.Add(*(c * x**n for n, c in enumerate(rising)))
    if kind(function) == "sine":
        angle = number_of(function, "omega", 1) * x + number_of(function, "phase", 0)
        wave = number_of(function, "amplitude", 1) * sp.sin(angle)
        return scale * (wave + number_of(function, "offset", 0))
    knots, values = _points(function, name)
    if not np.ptp(values):
        return sp.sympify(scale * float(values[0]))
    return scale * _table(name, knots, *_TABLES[kind(function)](function, knots, values)).of(x)


def curve_of(owner: Element, tag: str, usual: Sequence[Sequence[float]]) -> PiecewisePolynomial:
    """Return the table that a property holds, or else a SimmSpline through the `usual` x and y."""
    if (function := function_in(owner, tag)) is None:
        knots, values = np.array(usual, dtype=float)
        return _table(tag, knots, *_simm(owner, knots, values))
    if kind(function) not in _TABLES:
        raise fault(
            function,
            f"the {tag} of {title(owner)} is a {function.tag}. Make it a SimmSpline, GCVSpline or "
            "PiecewiseLinearFunction.",
        )
    knots, values = _points(function, tag)
    return _table(tag, knots, *_TABLES[kind(function)](function, knots, values))


def _points(function: Element, name: str) -> tuple[Array, Array]:
    knots = np.array(numbers_of(function, "x", None), dtype=float)
    values = np.array(numbers_of(function, "y", len(knots)), dtype=float)
    if len(knots) < 2 or (np.diff(knots) <= 0).any():
        raise fault(function, f"the <x> of {name!r} must be two or more rising numbers. Sort them.")
    return knots, values


# The value and each derivative just after each knot, a row for each; and the degree past the ends.
_Curve = tuple[ArrayLike, int]


def _table(name: str, x: Array, derivatives: ArrayLike, beyond: int) -> PiecewisePolynomial:
    rows = np.transpose([d / math.factorial(n) for n, d in enumerate(np.asarray(derivatives))])
    outer = np.arange(rows.shape[1]) <= beyond
    pieces = [rows[0] * outer, *rows[:-1], rows[-1] * outer]
    return PiecewisePolynomial(
        name, tuple(x.tolist()), tuple(tuple(piece.tolist()) for piece in pieces)
    )


def _piecewise_linear(_: Element, x: Array, y: Array) -> _Curve:
    slopes = np.diff(y) / np.diff(x)
    return [y, np.append(slopes, slopes[-1])], 1


def _simm(_: Element, x: Array, y: Array) -> _Curve:
    """Forsythe, Malcolm and Moler's spline, continued in straight lines.

    At each end its third derivative is that of the cubic through the four nearest points.
    Nearly every model has one, and SciPy's splines take longer to import than a model to load.
    """
    if len(x) == 2:
        return np.pad(_piecewise_linear(_, x, y)[0], [(0, 2), (0, 0)]), 1
    h = np.diff(x)
    slopes = np.diff(y) / h
    bends = np.diff(slopes)
    third = 6 * np.diff(bends / (x[2:] - x[:-2])) / (x[3:] - x[:-3]) if len(x) > 3 else [0]
    # The second derivatives solve a symmetric tridiagonal system, with h beside its diagonal.
    diagonal = np.r_[-h[0], 2 * (h[:-1] + h[1:]), -h[-1]]
    second = np.r_[h[0] ** 2 * third[0], 6 * bends, -(h[-1] ** 2) * third[-1]]
    for i, step in enumerate(h):
        diagonal[i + 1] -= step / diagonal[i] * step
        second[i + 1] -= step / diagonal[i] * second[i]
    second /= diagonal
    for i in reversed(range(len(h))):
        second[i] -= h[i] / diagonal[i] * second[i + 1]
    first = slopes - h * (2 * second[:-1] + second[1:]) / 6
    last = slopes[-1] + h[-1] * (second[-2] + 2 * second[-1]) / 6
    return [y, np.append(first, last), second, np.append(np.diff(second) / h, 0)], 1


def _gcv(function: Element, x: Array, y: Array) -> _Curve:
    """Woltring's spline, which without smoothing is the natural one."""
    half = number_of(function, "half_order")
    if number_of(function, "error_variance", 0) or half not in (1, 2, 3, 4) or len(x) < 2 * half:
        raise fault(
            function,
            "a GCVSpline is read only with <error_variance> 0, a <half_order> from 1 to 4, and "
            "twice that many points or more. Smooth its points beforehand.",
        )
    m = int(half)
    free: Any = [(n, 0.0) for n in range(m, 2 * m - 1)]
    spline = scipy.interpolate.make_interp_spline(
        x, y, k=2 * m - 1, bc_type=(free, free) if free else None
    )
    return [spline(x, nu=n) for n in range(2 * m)], m - 1


_TABLES: dict[str, Callable[[Element, Array, Array], _Curve]] = {
    "simmspline": _simm,
    "naturalcubicspline": _simm,  # Its older name.
    "gcvspline": _gcv,
    "piecewiselinearfunction": _piecewise_linear,
}
