"""Which columns of a regressor are combinations of others, and with what coefficients.

Random states show that for any joints at all. Where lengths and angles are symbols, each
coefficient is a short polynomial in them, which random values of those show in turn.
"""

from collections.abc import Sequence
from fractions import Fraction
from itertools import combinations_with_replacement

import numpy as np
import sympy as sp

from eomgen.codegen.numpy.backend import NUMPY
from eomgen.codegen.program import Program, numeric
from eomgen.errors import LimitError
from eomgen.graph.passes import variables
from eomgen.model.drivers import Driver
from eomgen.model.layout import Layout
from eomgen.model.parts import mentions
from eomgen.model.symbols import name_of
from eomgen.numerics.arrays import Array
from eomgen.numerics.gram_schmidt import independent
from eomgen.runtime.parameters import evaluated

NEGLIGIBLE = 1e-8  # Files round a right angle to about ten digits.
MAX_DEGREE, MAX_MONOMIALS = 6, 500


def regrouped(layout: Layout, Y: Program, order: Sequence[int]) -> dict[int, dict[int, sp.Expr]]:
    """Return each base column, with the coefficient of each other parameter merged into it.

    A column is kept unless it is a combination of those before it in `order`.
    """
    if not all(Y.shape):
        return {}
    sampler = _Sampler(layout, Y)
    W = sampler.stacked(sampler.generic)
    norms = np.linalg.norm(W, axis=0)
    nonzero = [j for j in order if norms[j] > NEGLIGIBLE * norms.max()]
    base = _independent(W, nonzero)
    others = [j for j in nonzero if j not in base]
    groups: dict[int, dict[int, sp.Expr]] = {i: {} for i in sorted(base)}
    coefficients = _least_squares(W[:, base], W[:, others])
    moved = {p: sampler.stacked(sampler.drawn([p])) for p in sampler.geometric}
    changes = {p: _least_squares(V[:, base], V[:, others]) - coefficients for p, V in moved.items()}
    for k, j in enumerate(others):
        floor = NEGLIGIBLE * norms[j] / norms[base]
        rows = np.flatnonzero(np.abs(coefficients[:, k]) > floor)
        for place, row in enumerate(rows):
            by = [p for p, change in changes.items() if abs(change[row, k]) > floor[row]]
            columns = [base[r] for r in rows]
            groups[base[row]][j] = (
                sampler.polynomial(by, columns, j, place) if by else _rounded(coefficients[row, k])
            )
    return groups


class _Sampler:
    """Y at fixed random states, one above another, for any values of the model's parameters."""

    def __init__(self, layout: Layout, Y: Program) -> None:
        self._random, self._symbols = np.random.default_rng(0), layout.parameters
        self._run, self._width = NUMPY.load(numeric(Y)), Y.shape[1]
        self._count = 40 + 2 * Y.shape[1] // Y.shape[0]
        self._states = [
            self._random.uniform(-2, 2, (self._count, len(x))) for x in Y.vectors.values()
        ]
        self.generic = self._random.uniform(0.5, 1.5, len(Y.parameters))
        used = variables(Y.results)
        self.geometric = [i for i, node in enumerate(Y.parameters) if node in used]
        parts = *layout.tree, *layout.model.parts_of(Driver)
        held = [x for part in parts for x in mentions(part)]
        held = [x for x in (*held, layout.model.gravity) if isinstance(x, sp.Basic)]
        non_polynomial = {
            x for e in held for x in e.atoms(sp.Function, sp.Pow) if _is_non_polynomial(x)
        }
        hidden = {x: sp.Dummy() for x in non_polynomial}
        bare = {x for e in held for x in e.xreplace(hidden).free_symbols} - {*hidden.values()}
        self._atoms = sorted(non_polynomial | bare, key=sp.default_sort_key)
        self._kept: dict[tuple[int, ...], list[tuple[Array, Array]]] = {}
        # A joint's pose may be defined only for some coordinates.
        rows = self._rows(self.generic)
        self._states = [x[np.isfinite(rows).all(axis=1)] for x in self._states]
        self._count = len(self._states[0])

    def drawn(self, which: Sequence[int]) -> Array:
        values = self.generic.copy()
        values[list(which)] = self._random.uniform(0.2, 6, len(which))  # Most of a turn.
        return values

    def stacked(self, values: Array) -> Array:
        return np.nan_to_num(self._rows(values)).reshape(-1, self._width)

    def polynomial(self, by: list[int], columns: list[int], j: int, place: int) -> sp.Expr:
        """Return one coefficient of column j in the basis `columns`, in the parameters `by`."""
        symbols = [self._symbols[i] for i in by]
        atoms = [x for x in self._atoms if x.free_symbols <= set(symbols)]
        monomials, kept = [sp.S.One], self._kept.setdefault(tuple(by), [])
        for degree in range(1, MAX_DEGREE + 1):
            monomials += [sp.Mul(*x) for x in combinations_with_replacement(atoms, degree)]
            if len(monomials) > MAX_MONOMIALS:
                break
            while len(kept) < len(monomials) + 6:
                values = self.drawn(by)
                kept.append((values, np.asarray(np.linalg.qr(self.stacked(values), "r"))))
            coefficients = np.array(
                [_least_squares(R[:, columns], R[:, [j]])[place, 0] for _, R in kept]
            )
            known = {name_of(self._symbols[i]): np.array([x[i] for x, _ in kept]) for i in by}
            A = np.array(
                [np.broadcast_to(evaluated(x, known, "A length"), len(kept)) for x in monomials]
            ).T
            terms = _independent(A, range(len(monomials)))
            numbers = _least_squares(A[:, terms], coefficients[:, None])[:, 0]
            size = np.linalg.norm(coefficients)
            if np.linalg.norm(A[:, terms] @ numbers - coefficients) < NEGLIGIBLE * size:
                pairs = zip(numbers, terms, strict=True)
                nonzero = [
                    (x, k) for x, k in pairs if np.linalg.norm(x * A[:, k]) > 10 * NEGLIGIBLE * size
                ]
                return sp.Add(*(_rounded(x) * monomials[k] for x, k in nonzero))
        raise LimitError(
            f"The base parameters are not short polynomials in {', '.join(map(name_of, symbols))}. "
            "Put numbers in the model for some of those."
        )

    def _rows(self, values: Array) -> Array:
        return self._run([*self._states, values], (self._count,), 1)


def _is_non_polynomial(x: sp.Expr) -> bool:
    """Say whether a part of an expression is not a polynomial in its symbols."""
    return bool(x.free_symbols) and not (x.is_Pow and x.exp.is_Integer and x.exp > 0)


def _independent(A: Array, order: Sequence[int]) -> list[int]:
    """Return the columns that are linearly independent of earlier ones, whatever their lengths."""
    norms = np.linalg.norm(A, axis=0)
    return independent((A / np.where(norms > 0, norms, 1)).T, order, NEGLIGIBLE)


def _least_squares(A: Array, B: Array) -> Array:
    norms = np.linalg.norm(A, axis=0)
    solution: Array = np.linalg.lstsq(A / norms, B)[0] / norms[:, None]
    return solution


def _rounded(number: float) -> sp.Expr:
    """Return a simple fraction as such, and anything else to ten digits."""
    near = Fraction(float(number)).limit_denominator(16)
    if abs(near - number) < 1e-9 * abs(number):
        return sp.Rational(near.numerator, near.denominator)
    return sp.Float(f"{number:.10g}")
