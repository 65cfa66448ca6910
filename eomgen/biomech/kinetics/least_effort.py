"""The one quadratic programme behind muscle forces, muscle control and residual reduction."""

import daqp
import numpy as np

from eomgen.numerics.arrays import Array

_EQUALITY = 5  # How DAQP marks one.
_STIFF = 1e-5  # The square of a row with less slack than this, for its size, would swamp |x|².


def least_effort(A: Array, b: Array, slack: Array, lower: Array, upper: Array) -> Array | None:
    """Minimise |x|² + |(A x - b) / slack|² within bounds. A row with no slack must hold exactly.

    Return None if no x can do that. DAQP's active-set method ends at the exact optimum.
    """
    size, count = np.linalg.norm(A, axis=1), len(lower)
    soft = slack > _STIFF * size
    # Each stiff row becomes an equality, with one more unknown to take up its slack.
    rows = np.hstack([A[~soft], np.diag(slack[~soft])]) / np.where(size, size, 1)[~soft, None]
    sides, free = b[~soft] / np.where(size, size, 1)[~soft], np.full(len(rows), np.inf)
    B = np.hstack([A[soft] / slack[soft, None], np.zeros((len(b) - len(rows), len(rows)))])
    H, f = B.T @ B + np.eye(B.shape[1]), -B.T @ (b[soft] / slack[soft])
    kinds = np.repeat(np.array([0, _EQUALITY], dtype=np.intc), [len(H), len(rows)])
    bounds = np.concatenate([upper, free, sides]), np.concatenate([lower, -free, sides])
    x, _, status, _ = daqp.solve(H, f, rows, *bounds, kinds, primal_tol=1e-10)
    return np.asarray(np.clip(x[:count], lower, upper)) if status > 0 else None
