"""A and B straight from one program, where there are no constraints to eliminate.

A control loop linearises at every step, so little Python stands between it and that program.
Whatever is unusual makes a result NaN, and goes the long way.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from eomgen.analysis.linear.jacobians import corner_levels
from eomgen.analysis.linear.minimal_coordinates import independent_names
from eomgen.analysis.linear.numeric import NumericEquations, Point, reference_state
from eomgen.codegen.program import Output, Program
from eomgen.codegen.programs import program
from eomgen.dynamics.derivation import Derivation
from eomgen.dynamics.derivatives import total_jacobian
from eomgen.model.speeds import REGULAR
from eomgen.numerics.arguments import finite
from eomgen.numerics.arrays import Array
from eomgen.runtime.compiled import CompiledModel
from eomgen.runtime.inputs import Inputs

UNIT = 1e-9  # How near to 1 a quaternion's squared length must be.


class DirectEquations(NumericEquations):
    """A and B are the program's own memory, which the user may change.

    So the rest, which is unpacked only if it is asked for, runs the program again.
    """

    outputs = None

    def __init__(self, compiled: CompiledModel, program: Program, found: Array) -> None:
        self._compiled, self._program, self._found = compiled, program, found

    def __reduce__(self) -> tuple[Any, ...]:
        given = self._compiled, self._point, self.states, None, self._table, self._basis
        return NumericEquations, given

    def whole(self, name: str) -> Array:
        found, program = self._found, self._program
        shape = found.shape[:-1] + program.outputs[name].shape
        return found[..., program.spans[name]].reshape(shape)

    @cached_property
    def states(self) -> list[int]:  # type: ignore[override]
        return list(range(len(self._compiled.space.tangent_names)))

    @cached_property
    def _point(self) -> Point:  # type: ignore[override]
        return Point(*map(self.whole, Point._fields))

    @cached_property
    def _table(self) -> Array:  # type: ignore[override]
        found = self._compiled.routine(_state_and_input_matrices).outputs(*self._point[:3])
        return np.concatenate([found["A"], found["B"]], axis=-1)

    @cached_property
    def _basis(self) -> Array:  # type: ignore[override]
        space = self._compiled.space
        return np.eye(len(space.u), self._table.shape[-1], space.freedoms)


def direct_equations(
    compiled: CompiledModel, y: Any, inputs: Any, t: Any
) -> DirectEquations | None:
    """Return None for whatever is unusual."""
    are_arrays = type(y) is np.ndarray and (inputs is None or type(inputs) is np.ndarray)
    if not are_arrays:
        if (laws := Inputs(compiled, inputs)).follow_state:
            return None
        y, inputs = reference_state(compiled, y, t), laws.scheduled(finite(t, "`t`"))
    if (kept := compiled.shortcuts.get(_shortcut)) is None:
        kept = compiled.shortcuts[_shortcut] = _shortcut(compiled)
    quick, built = kept
    if (found := quick(t, y, inputs)) is None:
        return None
    # Negative zeros only print badly, and clearing them would take a tenth of a loop's time.
    return DirectEquations(compiled, built, found if are_arrays else found + 0.0)


def _shortcut(compiled: CompiledModel) -> tuple[Callable[..., Array | None], Program]:
    """Return the program as a quick function of t, y and the inputs' numbers, and as it is."""
    independent_names(compiled.layout, None)  # Which reports any fault in them.
    compiled.check_inertia()
    routine = compiled.routine(_state_and_input_matrices)

    def call(t: Any, y: Any, inputs: Any) -> Array | None:
        found = np.array(routine(t, y, inputs))
        routine.arm(quick, checked=True)
        return found if found.size and np.isfinite(found).all() else None

    quick = compiled.backend.shortcut(call)
    return quick, routine.program


def _state_and_input_matrices(d: Derivation) -> Program:
    v, space, apply = d.variables, d.layout.space, d.graph.apply
    rates, size = d.spin_rates, len(space.tangent_names)
    rows = total_jacobian(d, rates, [*space.tangent_directions(v.y), *v.inputs])
    table = np.array(rows, object).reshape(len(rates), size + len(v.inputs))
    table = space.tangent_rows(table, rates)

    margins = [apply("abs", x) for x in d.substitute_accelerations(corner_levels(d, rates))]
    margins += [UNIT - apply("abs", x - 1) for x in space.squared_norms(v.q)]
    margins += [apply("abs", x) - REGULAR * y for _, x, y in d.joint_map.singularities]
    is_usual = math.prod(apply("lt", 0, x) for x in margins)
    outputs = {
        "A": Output.matrix(table[:, :size].tolist(), size),
        "B": Output.matrix(table[:, size:].tolist(), len(v.inputs)),
        "t": Output.scalar(apply("select", is_usual, v.t, math.nan)),
        "y": Output.vector(v.y),
        "inputs": Output.vector(v.inputs),
        "udot": Output.vector(d.substitute_accelerations(v.udot)),
    }
    return program(d, "linearize", "t y inputs", outputs)
