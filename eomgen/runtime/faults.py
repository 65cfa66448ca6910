"""Failures of a motion that leave every number finite, and so must be looked for.

States have time along their first axis, and then any batch. `t` broadcasts to those axes. Each
function gives a message for each member that has failed, by its flat index.
"""

import numpy as np

from eomgen.codegen.backend import Backend
from eomgen.codegen.program import Program
from eomgen.codegen.programs import program
from eomgen.dynamics.derivation import Derivation
from eomgen.numerics.arrays import Array
from eomgen.runtime.assembly import Assembly
from eomgen.runtime.chosen_speeds import regularity, singular
from eomgen.runtime.compiled import CompiledModel

CONFLICT = 1e-4  # A fraction of its scale that no residual has after projection, if all can hold.


def conflicts(compiled: CompiledModel, t: Array, y: Array, backend: Backend) -> dict[int, str]:
    """Find constraints that cannot all hold.

    The solve takes those for redundant ones, and projection settles between them.
    """
    if not compiled.layout.constraint_parts or not len(y):
        return {}
    residuals = compiled.routine(_residuals, backend=backend)(t, y)
    suspect = (np.abs(residuals) > 1e-9).any(axis=-1).reshape(len(y), -1)
    rows, found = y.reshape(*suspect.shape, y.shape[-1]), dict[int, str]()
    for i, k in np.argwhere(suspect).tolist():
        if k in found:
            continue
        member, time = compiled.members(y.shape[1:-1], k), _time(t, y, i, k)
        if fault := Assembly(member, time).fault(rows[i, k], CONFLICT):
            found[k] = (
                f"By t = {time:.6g} the constraints cannot all hold: {fault}. Drive no more "
                "coordinates than the mechanism has freedoms, and keep it within its reach."
            )
    return found


def singular_steps(compiled: CompiledModel, t: Array, y: Array, backend: Backend) -> dict[int, str]:
    """Find steps over a singularity of the chosen speeds."""
    if not compiled.singularities or len(y) < 2:
        return {}
    found = compiled.routine(regularity, backend=backend)(t, y)
    found = found.reshape(len(y), -1, found.shape[-1])
    crossed = found[1:] * found[:-1] < 0
    return {
        k: singular(compiled.singularities, ~crossed[i, k], f"by t = {_time(t, y, i + 1, k):.6g}")
        for i, k in np.argwhere(crossed.any(axis=-1))[::-1].tolist()
    }


def _time(t: Array, y: Array, i: int, member: int) -> float:
    return float(np.broadcast_to(t, y.shape[:-1])[i].flat[member])


def _residuals(d: Derivation) -> Program:
    c = d.constraints
    return program(d, "residuals", "t y", [*c.weighted(c.gaps), *c.weighted(c.speeds)])
