"""A collocation as the solver sees it: scaled, with no held variable and no implied row.

Its variables x give z = `origin` + `expansion` x. Where each derivative goes is worked out once, as
a sparse matrix, so a call costs the stencils and one product.
"""

from typing import Any

import numpy as np
from scipy import sparse

from eomgen.analysis.optimize.collocation import Collocation
from eomgen.numerics.arrays import Array, Indices

MARGIN = 1e-9  # On an inequality, which leaves an interior where the equations make it tight.


class NonlinearProgram:
    """Row 0 of `values` and of `jacobian` is the cost. The Hessian is its lower triangle."""

    def __init__(
        self, mesh: Collocation, z: Array, sizes: Array, units: Array, implied: Indices
    ) -> None:
        self._mesh, lower, upper = mesh, mesh.lower, mesh.upper
        controls = mesh.columns("controls")
        is_free = lower < upper
        is_free[controls[1::2]] = False  # A control is straight from node to node.
        self._free = free = np.flatnonzero(is_free)
        self._sizes, self.origin = sizes[free], np.where(is_free, 0, z)
        y = mesh.columns("y")  # Measured from its mean, a state far from zero loses no digits.
        self.origin[y] = np.where(is_free[y], z[y].mean(axis=0), z[y])
        self.origin[controls[1::2]] = self.origin[controls[:-1:2]]
        number = np.cumsum(is_free) - 1
        sides = [(controls[1::2], ends) for ends in (controls[:-1:2], controls[2::2])]
        rows = np.concatenate([free, *(middle[is_free[ends]] for middle, ends in sides)])
        sources = np.concatenate([free, *(ends[is_free[ends]] for _, ends in sides)])
        factors = sizes[sources] * np.where(rows == sources, 1, 0.5)
        self.expansion = sparse.csr_array(
            (factors, (rows, number[sources])), (mesh.size, len(free))
        )
        self.lower, self.upper = self.reduced(lower), self.reduced(upper)

        self.rows = kept = np.delete(np.arange(len(units)), implied)
        self._combination = sparse.diags_array(1 / units[kept]) @ mesh.combination[kept]
        self._weights = self._combination[:, mesh.size :].T.tocsr()
        is_equation = mesh.rows.is_equation[kept[1:]]
        self.row_lower = np.where(is_equation, 0, -np.inf)
        self.row_upper = np.where(is_equation, 0, MARGIN)
        self._plan_jacobian()
        self._plan_hessian()

    def reduced(self, z: Array) -> Array:
        return np.asarray((z - self.origin)[self._free] / self._sizes)

    def expanded(self, x: Array) -> Array:
        return np.asarray(self.origin + self.expansion @ x)

    def values(self, z: Array) -> Array:
        return np.asarray(self._combination @ self._mesh.terms(z))

    def jacobian(self, z: Array) -> Array:
        """Return its entries at `jacobian_at`, which are in the order of their rows."""
        return np.asarray(self._to_jacobian @ np.append(self._mesh.derivatives(z), 1))

    def hessian(self, z: Array, weights: Array) -> Array:
        mesh, each = self._mesh, self._weights @ weights
        parts = [
            block.hessian(
                z[block.places], each[a - mesh.size : b - mesh.size].reshape(len(block.places), -1)
            )
            for block, a, b in zip(mesh.blocks, mesh.starts, mesh.starts[1:], strict=False)
        ]
        return np.asarray(self._to_hessian @ np.concatenate([part.ravel() for part in parts]))

    def _plan_jacobian(self) -> None:
        terms, columns = self._mesh.derivative_places
        count, own = len(terms), np.arange(self._mesh.size)  # Each variable is a term too.
        entry, row, a = _entries(self._combination.T.tocsr(), np.append(terms, own))
        k, column, b = _entries(self.expansion, np.append(columns, own)[entry])
        sources = np.minimum(entry[k], count)
        self.jacobian_at, self._to_jacobian = _summing(row[k], column, a[k] * b, sources, count + 1)

    def _plan_hessian(self) -> None:
        blocks = self._mesh.blocks
        i, j = (
            np.concatenate([x.places[:, x.stencil.hessian_at[side]].ravel() for x in blocks])
            for side in (0, 1)
        )
        entry, row, a = _entries(self.expansion, i)
        k, column, b = _entries(self.expansion, j[entry])
        entry, row = entry[k], row[k]
        factors = a[k] * b * (1 + (row == column)) / (1 + (i == j))[entry]
        row, column = np.maximum(row, column), np.minimum(row, column)
        self.hessian_at, self._to_hessian = _summing(row, column, factors, entry, len(i))


def _entries(matrix: Any, rows: Indices) -> tuple[Indices, Indices, Array]:
    """Return every entry of some rows: which of them it is in, its column and its value."""
    found = matrix[rows].tocoo()
    return found.row, found.col, found.data


def _summing(
    row: Indices, column: Indices, factors: Array, sources: Indices, count: int
) -> tuple[tuple[Indices, Indices], Any]:
    """Return the distinct places, and the matrix that sums `count` sources into them."""
    places, targets = np.unique(row.astype(np.int64) << 32 | column, return_inverse=True)
    matrix = sparse.csr_array((factors, (targets, sources)), (len(places), count))
    return (places >> 32, places & 0xFFFFFFFF), matrix
