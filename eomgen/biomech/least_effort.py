"""The one quadratic programme behind muscle forces, muscle control and residual reduction."""

import daqp
import numpy as np

from eomgen.formats.series import Array

_EQUALITY = 5  # How DAQP marks one.


def least_effort(A: Array, b: Array, slack: Array, lower: Array, upper: Array) -> Array | None:
    """Minimise |x|² + |(A x - b) / slack|² within bounds. A row with no slack must hold exactly.

    Return None if no x can do that. DAQP's active-set method ends at the exact optimum.
    """
    soft = slack > 0
    B = A[soft] / slack[soft, None]
    H, f = B.T @ B + np.eye(len(lower)), -B.T @ (b[soft] / slack[soft])
    kinds = np.repeat(np.array([0, _EQUALITY], dtype=np.intc), [len(lower), np.sum(~soft)])
    bounds = (np.concatenate([bound, b[~soft]]) for bound in (upper, lower))
    x, _, status, _ = daqp.solve(H, f, A[~soft], *bounds, kinds, primal_tol=1e-10)
    return np.asarray(np.clip(x, lower, upper)) if status > 0 else None
