"""What printed Python calls. Exports embed this text, so it imports only NumPy.

JAX runs the same text, so nothing here changes an array in place or branches on a value.
"""

import math
from typing import Any

import numpy as np

sin, cos, tan, sinh, cosh, tanh = np.sin, np.cos, np.tan, np.sinh, np.cosh, np.tanh
asin, acos, atan, atan2 = np.arcsin, np.arccos, np.arctan, np.arctan2
asinh, atanh, exp, log, sqrt = np.arcsinh, np.arctanh, np.exp, np.log, np.sqrt
power, sign, floor, minimum, maximum = np.power, np.sign, np.floor, np.minimum, np.maximum
erf = np.vectorize(math.erf, otypes=[float])
nan, inf = math.nan, math.inf


def select(condition: Any, a: Any, b: Any) -> Any:
    return np.where(condition != 0, a, b)


def inverse(x: Any) -> Any:
    return select(x, 1 / select(x, x, 1.0), 0.0)


def spline(x: Any, table: Any) -> Any:
    """Each row of the table is where a polynomial starts, then its coefficients, highest first."""
    table = np.asarray(table)
    start, *coefficients = unstack(table[np.searchsorted(table[1:, 0], x, side="right")])
    value = 0.0
    for coefficient in coefficients:
        value = value * (x - start) + coefficient
    return value


def stack(values: Any) -> Any:
    """Join numbers and arrays along a new last axis."""
    return np.stack(np.broadcast_arrays(*values), axis=-1) if len(values) else np.zeros(0)


def unstack(array: Any) -> Any:
    return list(np.moveaxis(array, -1, 0))


def constrained_solve(n: int, m: int, k: int, given: Any) -> Any:
    """Solve M x + A'y = f and A x = g for k right-hand sides, where A may have dependent rows.

    `given` is M, A, the constraints' gaps, then each f and g. It returns each x and least y.
    """
    batch, ends = given.shape[:-1], (n * n, n * n + m * n, n * n + m * n + m)
    M, A, gaps, sides = np.split(given, ends, axis=-1)
    M, A, sides = M.reshape(*batch, n, n), A.reshape(*batch, m, n), sides.reshape(*batch, k, n + m)
    f, g = sides.mT[..., :n, :], sides.mT[..., n:, :]
    Q = row_space(A, gaps)
    L = A @ Q.mT
    unused = np.eye(Q.shape[-2]) * (Q == 0).all(axis=-1, keepdims=True)
    particular = Q.mT @ _solve_definite(L.mT @ L + unused, L.mT)
    # H is M in the motions that A allows, and a multiple of the identity in the others.
    P = np.eye(n) - Q.mT @ Q
    filler = (M * np.eye(n)).sum(axis=(-2, -1), keepdims=True) / max(n, 1)
    H = P @ M @ P + select(filler, filler, 1.0) * (Q.mT @ Q)
    x = particular @ g
    x = x + P @ _solve_definite(H, P @ (f - M @ x))
    y = particular.mT @ (f - M @ x)
    return np.concatenate([x, y], axis=-2).mT.reshape(*batch, k * (n + m))


def row_space(A: Any, gaps: Any) -> Any:
    """Return orthonormal rows that span those of A, then rows of zeros, by pivoted Gram-Schmidt.

    A row may be redundant only where the constraints hold, so the tolerance grows with the distance
    from there, which the gaps tell. Lengths are compared as squares.
    """
    m, n = A.shape[-2:]
    Q, rest, gaps = A[..., :0, :], A, gaps[..., None]
    size = (A * A).sum(axis=-1, keepdims=True)
    noise = 1e-20 * size.sum(axis=-2, keepdims=True) + 1e-26
    distance = 0 * noise
    for _ in range(min(m, n)):
        left = (rest * rest).sum(axis=-1, keepdims=True)
        slack = np.where(distance < 4e-6, 400 * distance, 0.0)
        left = left * ((left > noise) & (left > slack * size))
        pivot = 1.0 * ((np.arange(m) == left.argmax(axis=-2, keepdims=True)) & (left.mT > 0))
        q = pivot @ rest
        q = q - (q @ Q.mT) @ Q
        square = q @ q.mT
        scale = select(square, 1 / sqrt(select(square, square, 1.0)), 0.0)
        q, step = q * scale, (pivot @ gaps) * scale
        column = rest @ q.mT
        rest, gaps, distance = rest - column * q, gaps - column * step, distance + step * step
        Q = np.concatenate([Q, q], axis=-2)
    return Q


def _solve_definite(H: Any, B: Any) -> Any:
    """Return H⁻¹ B by Gauss-Jordan elimination, or NaN where H is not definite."""
    n = H.shape[-1]
    table, unit = np.concatenate([H, B], axis=-1), np.eye(n)
    for j in range(n):
        pivot = table[..., j, j, None, None]
        pivot = np.where(pivot > 1e-14 * H[..., j, j, None, None], pivot, nan)
        row, here = table[..., j, None, :] / pivot, unit[:, j, None]
        table = np.where(here == 1, row, table - table[..., :, j, None] * row)
    return table[..., n:]
