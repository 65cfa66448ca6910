"""The turn from a laboratory's axes to a model's."""

import numpy as np
from numpy.typing import ArrayLike

from eomgen.biomech.data.directions import AXES, basis
from eomgen.biomech.kinematics.skeleton import nominal_value
from eomgen.model.model import Model
from eomgen.numerics.arrays import Array


def nearest_axis(direction: ArrayLike) -> str:
    return max(AXES, key=lambda name: float(AXES[name] @ direction))


def upward(model: Model) -> str:
    """Name the axis that opposes gravity, or y if there is none."""
    gravity = np.array([nominal_value(model, x) for x in model.gravity])
    return nearest_axis(-gravity) if gravity.any() else "y"


def to_model_axes(model: Model, up: str, forward: str | None = None) -> Array:
    """Return the rotation from axes with this vertical to the model's, in which gravity is down."""
    return basis(upward(model)).T @ basis(up, forward)
