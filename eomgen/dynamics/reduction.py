"""Constrained equations written in the independent speeds alone (Kane's form)."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from eomgen.dynamics.angles import Probe
from eomgen.dynamics.derivation import Derivation
from eomgen.errors import LimitError, ModelError, listed
from eomgen.graph.nodes import Scalar, divide
from eomgen.graph.passes import Substitution
from eomgen.model.symbols import name_of

MAX_DEPENDENT = 12


class Reduction(NamedTuple):
    independent: list[int]
    dependent: dict[int, Scalar]  # Each in the independent speeds.
    kinematics: list[Scalar]
    mass_matrix: list[list[Scalar]]
    forcing: list[Scalar]


def reduction(d: Derivation) -> Reduction:
    """With u = T v + w, return Tᵀ M T and Tᵀ (f - M u') at v' = 0."""
    u, c = d.variables.u, d.constraints
    rows, dependent = _pivots(d)
    independent = [j for j in range(len(u)) if j not in dependent]
    adjugate, determinant = _adjugate([[c.matrix[i][j] for j in dependent] for i in rows])

    def cancelling(excess: Sequence[Scalar]) -> list[Scalar]:
        """Return the dependent speeds, or their rates, that cancel an excess in each row."""
        x: list[Scalar] = [0] * len(u)
        for j, weights in zip(dependent, adjugate, strict=True):
            x[j] = -divide(_dot(weights, [excess[i] for i in rows]), determinant)
        return x

    T = [cancelling([row[j] for row in c.matrix]) for j in independent]  # Its columns.
    for j, column in zip(independent, T, strict=True):
        column[j] = 1
    speeds = cancelling(Substitution({u[j]: 0 for j in dependent}).each(c.speeds))
    written = Substitution({u[j]: speeds[j] for j in dependent})
    rates = cancelling(c.bias)
    f = [force - _dot(row, rates) for force, row in zip(d.forcing, d.mass_matrix, strict=True)]
    MT = [[_dot(row, column) for row in d.mass_matrix] for column in T]
    return Reduction(
        independent,
        {j: speeds[j] for j in dependent},
        written.each(d.qdot),
        [[_dot(a, b) for b in MT] for a in T],
        written.each(_dot(column, f) for column in T),
    )


def _dot(a: Sequence[Scalar], b: Sequence[Scalar]) -> Scalar:
    return sum(x * y for x, y in zip(a, b, strict=True))


def _pivots(d: Derivation) -> tuple[list[int], list[int]]:
    """Choose the rows and dependent speeds at an arbitrary state. By default the last depend."""
    names, probe = [name_of(u) for u in d.layout.u], Probe()
    A = np.reshape(
        [probe.each(row) for row in d.constraints.matrix], (len(d.constraints), len(names))
    )
    kept = [name for name in names if name in (d.layout.model.independent or ())]
    noise = 1e-10 * np.abs(A).max(initial=0)

    def spanning(matrix: np.ndarray, order: Sequence[int]) -> list[int]:
        chosen: list[int] = []
        for i in order:
            if matrix.size and np.linalg.matrix_rank(matrix[[*chosen, i]], noise) > len(chosen):
                chosen.append(i)
        return sorted(chosen)

    rows = spanning(A, range(len(A)))
    dependent = spanning(A.T, [j for j in reversed(range(len(names))) if names[j] not in kept])
    if len(dependent) < len(rows):
        raise ModelError(
            f"The constraints tie {listed(kept)} together, so they are not all independent. List "
            "fewer, or remove any constraint that is redundant only once the model is assembled."
        )
    if len(dependent) > MAX_DEPENDENT:
        raise LimitError(f"Reduced equations can eliminate at most {MAX_DEPENDENT} speeds.")
    return rows, dependent


def _adjugate(A: Sequence[Sequence[Scalar]]) -> tuple[list[list[Scalar]], Scalar]:
    """Return the adjugate and determinant. Elimination would divide by pivots that may vanish."""

    @cache
    def minor(rows: tuple[int, ...], columns: tuple[int, ...]) -> Scalar:
        if not rows:
            return 1
        return sum(
            (-1) ** k * A[rows[0]][j] * minor(rows[1:], columns[:k] + columns[k + 1 :])
            for k, j in enumerate(columns)
            if A[rows[0]][j]
        )

    every = tuple(range(len(A)))
    without = [every[:k] + every[k + 1 :] for k in every]
    adjugate = [[(-1) ** (i + j) * minor(without[j], without[i]) for j in every] for i in every]
    return adjugate, minor(every, every)
