"""Which vectors are independent of those before them."""

from collections.abc import Iterable

import numpy as np

from eomgen.numerics.arrays import Array


def independent(vectors: Array, order: Iterable[int], least: float) -> list[int]:
    """Return the rows, taken in `order`, that lie over `least` from the span of earlier ones."""
    chosen: list[int] = []
    basis = np.zeros((min(vectors.shape), vectors.shape[1]))
    for i in order:
        rest, known = vectors[i], basis[: len(chosen)]
        for _ in range(2):  # Once leaves too much rounding.
            rest = rest - (known @ rest) @ known
        if (length := np.linalg.norm(rest)) > least:
            basis[len(chosen)] = rest / length
            chosen.append(i)
    return chosen
