"""What the integration loops return."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from eomgen.numerics.arrays import Array
from eomgen.simulation.events import Occurrence


@dataclass
class Run:
    """What happened to one member. Each row of `y` is a state, and then any contact forces."""

    t: Array
    y: Array
    held: Array | None = None  # The sampled inputs, at each time.
    events: list[Occurrence] = field(default_factory=list)
    failure: str | None = None


class Runs(NamedTuple):
    """The same for many members, along a first axis, on one `t`."""

    t: Array
    y: Array
    held: Array | None
    events: list[list[Occurrence]]
    failures: list[str | None]


def time_first(t: Array, rows: Array) -> tuple[Array, Array]:
    """Return views with time along the first axis: a batch of parameters lines up with the last."""
    return t.reshape(-1, *[1] * (rows.ndim - 2)), np.moveaxis(rows, -2, 0)
