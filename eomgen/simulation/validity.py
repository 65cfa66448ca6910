"""Whether a finished run stayed where its model holds."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from eomgen.codegen.numpy.backend import NUMPY
from eomgen.errors import listed, warn
from eomgen.model.beams import MAX_SLOPE, Beam
from eomgen.model.layout import Layout
from eomgen.model.printing import Assumption
from eomgen.model.rolling import NoSlip
from eomgen.numerics.arrays import Array
from eomgen.runtime.compiled import CompiledModel
from eomgen.runtime.faults import conflicts, singular_steps

CHECKED_TIMES = 16  # The times at which a finished run is held against its constraints.

Along = Callable[[Any], Array]  # Evaluates expressions at a run's samples.


def check_margins(compiled: CompiledModel, t: Array, along: Along) -> None:
    """Warn of each assumption that fails at one of the times."""
    for fault, found in _margins(compiled.layout, along):
        margins = np.nan_to_num(found)
        fails = margins < -1e-9 * np.abs(margins).max(axis=-2, keepdims=True)
        if (times := t[fails.any(axis=-1).reshape(-1, len(t)).any(axis=0)]).size:
            warn(f"At t = {times[0]:.6g}, {fault}.")


def _margins(layout: Layout, along: Along) -> Iterator[tuple[str, Array]]:
    """Yield each fault, with values that are negative where the run has it."""
    for part in layout.model.parts:
        if isinstance(part, Assumption | NoSlip) and part.margins:
            what = "rolls past the end of its cylinder, which is taken to go on"
            if isinstance(part, Assumption):
                what = (
                    f"({part.relation}) does not hold. The run does not rely on it, but the "
                    "closed forms do, and are wrong there"
                )
            yield f"{part.title} {what}", along(part.margins)
    for body in layout.changing:
        fault = "has a negative mass or moment of inertia. Stop the flow, or the run, before that"
        yield f"{body.title} {fault}", along(list(body.sizes.values()))
    for beam in layout.flexible:
        fault = (
            f"bends to a slope of more than {MAX_SLOPE} rad, past what its theory holds for. "
            "Stiffen it, or weld several shorter beams end to end"
        )
        yield f"{beam.title} {fault}", MAX_SLOPE - _steepest(beam, along)


def _steepest(beam: Beam, along: Along) -> Array:
    slopes = beam.shapes.evaluate(1, np.linspace(0, 1, 4 * beam.modes + 5))
    values = along([beam.length, *beam.coordinates])
    amounts = (values[..., 1:] / values[..., :1]).reshape(*values.shape[:-1], -1, beam.modes)
    steepest = np.zeros((*values.shape[:-1], 1))
    for column in slopes.T:
        steepest = np.fmax(steepest, np.linalg.norm(amounts @ column, axis=-1, keepdims=True))
    return steepest


def hidden_failures(compiled: CompiledModel, t: Array, y: Array) -> dict[int, str]:
    """Say which members have failed though they are finite, given a run `time_first`."""
    some = np.unique(np.linspace(0, len(t) - 1, min(len(t), CHECKED_TIMES)).astype(int))
    return conflicts(compiled, t[some], y[some], NUMPY) | singular_steps(compiled, t, y, NUMPY)


def with_suspects(compiled: CompiledModel, failure: str) -> str:
    """Add to an integrator's failure what this model in particular may have met."""
    names = [name for x in compiled.singularities for name in x.names]
    if names and "is singular" not in failure:
        failure += f" The choice of the speeds {listed(names)} may be singular there."
    unsolved = compiled.unsolved("may have no unique solution there")
    return f"{failure} {unsolved}" if unsolved and "unique" not in failure else failure
