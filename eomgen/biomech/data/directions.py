"""The axes of a laboratory, by name."""

import numpy as np

from eomgen.numerics.arrays import Array

AXES = dict(zip(("x", "y", "z", "-x", "-y", "-z"), np.vstack([np.eye(3), -np.eye(3)]), strict=True))


def basis(up: str, forward: str | None = None) -> Array:
    """Return the rows forward, up and right. Forward is x by default, or y if x is vertical."""
    a, b = AXES[forward or ("y" if up[-1] == "x" else "x")], AXES[up]
    return np.array([a, b, np.cross(a, b)])
