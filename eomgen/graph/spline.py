"""Table look-up: a piecewise polynomial, as a node's data and as a SymPy function."""

from __future__ import annotations

import re
import zlib
from bisect import bisect_right
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from eomgen.graph.nodes import Graph, Scalar
from eomgen.graph.payload import Payload, print_with


@dataclass(frozen=True, eq=False, repr=False)
class PiecewisePolynomial:
    """Polynomial pieces between increasing `breaks`, with one more piece past each end.

    Each piece lists its coefficients from the constant upward, in powers of the distance from the
    break before it. The first piece, with no break before it, is measured from the first break.
    """

    name: str
    breaks: tuple[float, ...]
    pieces: tuple[tuple[float, ...], ...]
    period: float = 0.0  # Unless it is zero, the argument is first taken modulo this.
    selects: bool = False  # It picks a grid's indices or coefficients, so its jumps are no corners.

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"<table {self.name!r}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PiecewisePolynomial) and self._content == other._content

    def __hash__(self) -> int:
        return self.checksum

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave out what is cached, which is several times as large."""
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def _content(self) -> tuple[Any, ...]:
        """As bytes, since a piece may be NaN, which does not equal itself."""
        columns = self.columns.astype("<f8").tobytes()
        return self.name, self.period, self.selects, len(self.breaks), columns

    @cached_property
    def checksum(self) -> int:
        """A hash of the numbers that is the same in every process."""
        return zlib.crc32(self._content[-1], zlib.crc32(repr(self.period).encode()))

    @cached_property
    def columns(self) -> NDArray[np.float64]:
        """For each piece, where it is measured from and then its coefficients, highest first."""
        order = max(map(len, self.pieces))
        pairs = zip((self.breaks[0], *self.breaks), self.pieces, strict=True)
        rows = [(start, *[0] * (order - len(piece)), *piece[::-1]) for start, piece in pairs]
        return np.array(rows, float).T.copy()

    def __call__(self, x: Any) -> Any:
        """Return the value at one number, in that number's own precision."""
        x = x % self.period if self.period else x
        index = bisect_right(self.breaks, x)
        offset = x - self.breaks[max(index - 1, 0)]
        value = 0.0
        for coefficient in reversed(self.pieces[index]):
            value = value * offset + coefficient
        return value

    def on_array(self, x: NDArray[np.float64]) -> NDArray[np.float64]:
        x = x % self.period if self.period else x
        return self._on_pieces(np.searchsorted(self.columns[0, 1:], x, side="right"), x)

    def _on_pieces(self, index: Any, x: Any) -> NDArray[np.float64]:
        start, *coefficients = self.columns[:, index]
        value: Any = 0.0
        for coefficient in coefficients:
            value = value * (x - start) + coefficient
        return cast(NDArray[np.float64], value)

    @cached_property
    def derivative(self) -> PiecewisePolynomial:
        # Where the value is NaN, so is every derivative.
        pieces = (tuple(k * c for k, c in enumerate(p))[1:] or (0.0 * p[0],) for p in self.pieces)
        return replace(self, name=self.name + "'", pieces=tuple(pieces))

    @cached_property
    def corners(self) -> tuple[float, ...]:
        """The breaks at which the value or its derivative jumps."""
        if self.selects:
            return ()
        sizes = [table.jumps for table in (self, self.derivative)]
        return tuple(self.columns[0, 1:][np.fmax(*sizes) > 1e-9].tolist())

    @property
    def jumps(self) -> NDArray[np.float64]:
        """The jump at each break, as a fraction of the largest value beside any."""
        index, x = np.arange(len(self.breaks)), np.array(self.breaks, float)
        if self.period and not x[0]:  # The last piece comes before it.
            index[0], x[0] = -1, self.period
        before, after = self._on_pieces(index, x), self.columns[-1, 1:]
        largest = np.fmax.reduce(abs(np.append(before, after)), initial=np.finfo(float).tiny)
        sizes: NDArray[np.float64] = abs(after - before) / largest
        return sizes

    @cached_property
    def is_index(self) -> bool:
        """Whether it selects whole numbers."""
        return self.selects and not (self.columns[1:] % 1).any()

    @cached_property
    def is_zero(self) -> bool:
        return not self.columns[1:].any()

    @cached_property
    def integral(self) -> PiecewisePolynomial:
        """The area under it, from the first break."""
        pieces, area = [], 0.0
        for piece, width in zip(self.pieces, (0, *np.diff(self.breaks), 0), strict=True):
            pieces.append((area, *(c / n for n, c in enumerate(piece, 1))))
            area = float(np.polynomial.polynomial.polyval(width, pieces[-1]))
        return PiecewisePolynomial(f"{self.name}_area", self.breaks, tuple(pieces))

    def of(self, x: sp.Expr) -> sp.Expr:
        """Return the table's value at `x`, as an expression."""
        return Spline(Payload(self), x)

    def on(self, graph: Graph, x: Scalar) -> Scalar:
        """Return the same as a node. An index has no derivative."""
        value = 0 if self.is_zero else graph.apply("spline", x, data=self)
        return graph.apply("floor", value) if self.is_index else value

    def python(self, qualified: Any, arrays: str | None) -> str:
        """Return a lambda's text, for one number or for the module `arrays`.

        `qualified` takes the full name of a function, and gives the name to call it by.
        """
        names = [f"c{k}" for k in range(1, len(self.columns))]
        value = names[0]
        for name in names[1:]:
            value = f"({value})*(x - start) + {name}"
        if arrays:  # From bytes, as a list would be converted again in every call.
            data = f"{qualified(f'{arrays}.frombuffer')}({self._content[-1]!r}, '<f8')"
            table = f"{data}.reshape{self.columns.shape}"
            piece = f"table[:, {qualified(f'{arrays}.searchsorted')}(table[0, 1:], x, 'right')]"
        else:
            table = repr(tuple(map(tuple, self.columns.tolist()))).replace("nan", "1e999*0")
            index = f"{qualified('bisect.bisect_right')}(table[0], x, 1) - 1"
            piece = f"(lambda i: [row[i] for row in table])({index})"
        function = (
            f"(lambda x, table={table}: (lambda start, {', '.join(names)}: {value})(*{piece}))"
        )
        return f"(lambda x: {function}(x % {self.period!r}))" if self.period else function


def default_name(*tables: PiecewisePolynomial) -> str:
    """Return a short name that depends only on the numbers, so every run prints the same."""
    return f"f_{zlib.crc32(repr([table.checksum for table in tables]).encode()) >> 16:04x}"


class TableFunction(sp.Function):  # type: ignore[misc]
    """A table, held in the first argument, applied to the others. It prints by the table's name."""

    is_real = True
    is_commutative = True

    @property
    def label(self) -> str:
        return str(self.args[0])

    def _shown(self, printer: Any) -> Any:
        return print_with(printer, sp.Function(self.label)(*self.args[1:]))

    _sympystr = _pretty = _shown

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        stem = self.label.rstrip("'")
        if re.fullmatch(r"[^\W_]+(_[^\W_]+)*", stem):
            name = print_with(printer, sp.Symbol(stem))
        else:  # SymPy would take the name for markup.
            name = "".join(c if c.isalnum() or c in "()[],.-*/ " else " " for c in stem)
            name = rf"\text{{{name}}}"
        primes, power = self.label[len(stem) :], f"^{{{exp}}}" if exp else ""
        arguments = ", ".join(print_with(printer, x) for x in self.args[1:])
        return rf"{{{name}{primes}}}{power}\left({arguments}\right)"


class Spline(TableFunction):
    """A `PiecewisePolynomial` applied to an expression. It has exact derivatives."""

    @classmethod
    def eval(cls, table: Payload, x: sp.Expr) -> sp.Expr | None:
        if table.value.is_zero:
            return sp.S.Zero
        return sp.sympify(table.value(x if x.is_Float else float(x))) if x.is_number else None

    @property
    def table(self) -> PiecewisePolynomial:
        table: PiecewisePolynomial = self.args[0].value
        return table

    def _eval_derivative(self, symbol: sp.Expr) -> sp.Expr:
        return self.table.derivative.of(self.args[1]) * self.args[1].diff(symbol)

    def _eval_is_integer(self) -> bool | None:
        return self.table.is_index or None

    def _written_out(self, printer: Any) -> str:
        """Print the look-up itself, so that `lambdify` needs nothing of ours."""
        # SymPy's protocol for printing: these register what is to be imported.
        qualified, module = printer._module_format, getattr(printer, "_module", None)  # noqa: SLF001
        return f"{self.table.python(qualified, module)}({print_with(printer, self.args[1])})"

    _pythoncode = _numpycode = _jaxcode = _mpmathcode = _lambdacode = _written_out
