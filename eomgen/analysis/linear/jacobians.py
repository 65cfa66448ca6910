"""The derivatives at a state, by y and the inputs, with care where that state lies on a corner."""

from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from eomgen.codegen.program import Output, Program
from eomgen.codegen.programs import program
from eomgen.dynamics.derivation import Derivation
from eomgen.dynamics.derivatives import lower_solved, total_jacobian
from eomgen.errors import warn
from eomgen.graph.derivatives import jacobian
from eomgen.graph.nodes import Scalar
from eomgen.graph.switches import levels
from eomgen.kinematics.variables import Role
from eomgen.numerics.arrays import Array
from eomgen.runtime.compiled import CompiledModel
from eomgen.runtime.inputs import Inputs
from eomgen.runtime.projection import project

STEP = 1e-7  # Off a corner. A second step, a hundredth of this, tells what is continuous.


class Jacobians(NamedTuple):
    """Derivatives by y, with any feedback through the inputs, and then by the inputs."""

    rates: Array  # Of y', with (0, ω) in place of each quaternion's rate.
    outputs: Array
    gaps: Array  # Of the weighted constraints in positions...
    speeds: Array  # ...and in speeds.
    rates_by_time: Array
    values: Array  # y' itself, and the outputs too if there are levels.
    levels: Array  # One that is zero may mean that the state lies on a corner.


def jacobians(
    compiled: CompiledModel, t: Any, y: Array, inputs: Inputs, entries: tuple[sp.Expr, ...] = ()
) -> Jacobians:
    def build(d: Derivation) -> Program:
        v, c = d.variables, d.constraints
        by, n = [*v.y, *v.inputs], len(v.y)
        values = [*d.spin_rates, *lower_solved(d, entries, "An output")]
        rows = total_jacobian(d, values, [*by, v.t])
        blocks = {
            "rates": [row[:-1] for row in rows[:n]],
            "outputs": [row[:-1] for row in rows[n:]],
            "gaps": jacobian(c.weighted(c.gaps), by),
            "speeds": jacobian(c.weighted(c.speeds), by),
        }
        outputs = {name: Output.sparse(block, len(by)) for name, block in blocks.items()}
        outputs["rates_by_time"] = Output.vector(row[-1] for row in rows[:n])
        found = corner_levels(d, [*values, *inputs.lowered(d)])
        outputs["levels"] = Output.vector(d.substitute_accelerations(found))
        outputs["values"] = Output.vector(
            d.substitute_accelerations(values if found else values[:n])
        )
        return program(d, "linearization", "t y inputs", outputs)

    compiled.check_inertia()
    routine = compiled.routine(build, ("linearization", entries, *inputs.feedback.items()))
    found = Jacobians(**{k: np.array(x) for k, x in routine.outputs(t, y, inputs(t, y)).items()})
    if inputs.follow_state:
        gains, n = inputs.gains(t, y), y.shape[-1]
        for J in (found.rates, found.outputs):
            J[..., :n] += J[..., n:] @ gains
    return found


def corner_levels(d: Derivation, values: list[Scalar]) -> list[Scalar]:
    """Return the `levels` of the equations and of `values` that a change of state would move."""
    found = levels([*d.residual, *d.constraints.speeds, *values])
    return [x for x in found if d.variables.roles([x]) & (Role.IN_STATE | Role.INPUT | Role.SOLVED)]


def around_corner(
    here: Jacobians,
    t: Any,
    y: Array,
    inputs: Inputs,
    entries: tuple[sp.Expr, ...],
    names: list[str],
) -> tuple[Jacobians, bool]:
    """Look a small step to each side of one state. `names` are those of the outputs.

    The chain rule can fail on a corner even where the whole is smooth, as in x = sign(x) |x|.
    So return the Jacobians with each derivative that has one limit from all sides at that limit,
    and warn of what has none. Also say whether any was changed with no such warning.
    """
    compiled, n = inputs.compiled, len(y)
    x = np.append(y, inputs.constant)
    directions = np.random.default_rng(0).uniform(0.3, 1, (2, len(x)))
    directions[1, ::2] *= -1
    least_steps = np.array([directions, -directions]).reshape(4, -1) * (STEP + 1e-11 * abs(x))
    least_steps[:, :n] *= compiled.units
    for steps in (least_steps, 100 * least_steps):
        moved = x + np.array([steps, steps / 100])  # Far, then near.
        if compiled.layout.needs_projection:
            moved[..., :n] = project(compiled, t, moved[..., :n])
        laws = inputs.member(compiled, moved[..., n:])
        beside = jacobians(compiled, t, moved[..., :n], laws, entries)
        # Rounding can swallow the near step, as in acos(1 - x²).
        if not ((beside.levels[1] == 0) & (beside.levels[0] != 0)).all(axis=0).any():
            break

    J, sides = (np.concatenate([k.rates, k.outputs], axis=-2) for k in (here, beside))
    far, near = abs(sides - J).max(axis=1)
    size = abs(sides[1]).max(axis=(0, 2), initial=0)[:, None]
    differs = (near > far / 2) & (near > 1e-6 * size)
    has_limit = np.ptp(sides[1], axis=0) < 1e-3 * near
    J = np.where(differs & has_limit, sides[1].mean(axis=0), J)

    far, near = abs(beside.values - here.values - (moved - x) @ J.T).max(axis=1)
    least = 1e-3 * (abs(steps) @ abs(J).T).max(initial=0) + 1e-13 * abs(here.values)
    rows = [f"the rate of {name!r}" for name in compiled.state_names]
    rows, columns = rows + list(map(repr, names)), compiled.state_names + compiled.input_names
    fault = None
    if (jumps := np.flatnonzero((near > far / 2) & (near > least))).size:
        fault = f"{rows[jumps[0]]} jumps by about {near[jumps[0]]:.3g}, which is left out"
    elif (corners := np.argwhere(differs & ~has_limit)).size:
        i, j = corners[0]
        fault = (
            f"{rows[i]} has a corner: its derivative by {columns[j]!r} ranges from "
            f"{sides[1, :, i, j].min():.6g} to {sides[1, :, i, j].max():.6g}, and is taken as "
            f"{J[i, j] + 0:.6g}"
        )
    if fault:
        warn(f"At this state {fault}. Linearise to one side of it, or smooth the law.")
    was_mended = not fault and bool((differs & has_limit).any())
    return here._replace(rates=J[:n], outputs=J[n:]), was_mended
