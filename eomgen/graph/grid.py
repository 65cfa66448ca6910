"""A table in two variables: a tensor-product spline, made of look-ups in one variable."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import sympy as sp

from eomgen.graph.nodes import Graph, Scalar
from eomgen.graph.payload import Payload, print_with
from eomgen.graph.spline import PiecewisePolynomial, TableFunction


class Basis(NamedTuple):
    """Every (k + 1)th B-spline of degree k along one axis. No two of those overlap."""

    weight: PiecewisePolynomial  # Their sum, which is as smooth as each.
    indices: PiecewisePolynomial  # Into the coefficients, for whichever of them is not zero.


@dataclass(frozen=True)
class Grid:
    """The sum of weight(x) weight(y) coefficients(indices(x) + indices(y)), over the bases."""

    name: str
    axes: tuple[tuple[Basis, ...], ...]
    coefficients: PiecewisePolynomial
    orders: tuple[int, ...] = (0, 0)  # Of the derivative by each variable.

    def __str__(self) -> str:
        by = "x" * self.orders[0] + "y" * self.orders[1]
        return f"{self.name}_{by}" if by else self.name

    def evaluate(self, look_up: Callable[[PiecewisePolynomial, Any], Any], x: Any, y: Any) -> Any:
        """Return the value, in whatever kind of number `look_up(table, argument)` works in."""
        rows, columns = (
            [(look_up(basis.weight, at), look_up(basis.indices, at)) for basis in axis]
            for axis, at in zip(self.axes, (x, y), strict=True)
        )
        return sum(
            a * sum(b * look_up(self.coefficients, i + j) for b, j in columns) for a, i in rows
        )

    def derivative(self, k: int) -> Grid:
        """Return the partial derivative by the first variable, or for k = 1 by the second."""
        axes, orders = list(self.axes), list(self.orders)
        axes[k] = tuple(Basis(weight.derivative, indices) for weight, indices in axes[k])
        orders[k] += 1
        return replace(self, axes=tuple(axes), orders=tuple(orders))

    def of(self, x: sp.Expr, y: sp.Expr) -> sp.Expr:
        """Return the table's value at (x, y), as an expression."""
        return GridSpline(Payload(self), x, y)

    def on(self, graph: Graph, x: Scalar, y: Scalar) -> Scalar:
        """Return the same as a node."""
        value = self.evaluate(lambda table, at: table.on(graph, at), x, y)
        return graph.apply("grid", value, x, y, data=self)


class GridSpline(TableFunction):
    """A `Grid` applied to two expressions. It has exact derivatives."""

    @classmethod
    def eval(cls, grid: Payload, x: sp.Expr, y: sp.Expr) -> sp.Expr | None:
        is_zero = any(all(basis.weight.is_zero for basis in axis) for axis in grid.value.axes)
        if is_zero or (x.is_number and y.is_number):
            return grid.value.evaluate(PiecewisePolynomial.of, x, y)
        return None

    def _eval_derivative(self, symbol: sp.Expr) -> sp.Expr:
        grid, at = self.args[0].value, self.args[1:]
        return sp.Add(*(grid.derivative(k).of(*at) * x.diff(symbol) for k, x in enumerate(at)))

    def _written_out(self, printer: Any) -> str:
        expanded = self.args[0].value.evaluate(PiecewisePolynomial.of, *self.args[1:])
        return f"({print_with(printer, expanded)})"

    _pythoncode = _numpycode = _jaxcode = _mpmathcode = _lambdacode = _written_out
