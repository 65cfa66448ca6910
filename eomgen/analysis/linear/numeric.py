"""Linearisation in numbers, at a state or at a batch of them."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from eomgen.analysis.linear.jacobians import Jacobians, around_corner, jacobians
from eomgen.analysis.linear.linear_equations import LinearEquations
from eomgen.analysis.linear.minimal_coordinates import Dependence, dependent_entries, remaining
from eomgen.codegen import programs
from eomgen.codegen.numpy.backend import NUMPY
from eomgen.errors import ArgumentError, SolverError
from eomgen.model.layout import Layout
from eomgen.model.state_space import StateSpace
from eomgen.numerics.arguments import common_batch, finite, sized, whole_or_named
from eomgen.numerics.arrays import Array, Mask
from eomgen.runtime.assembly import Assembly, assembled
from eomgen.runtime.compiled import CompiledModel
from eomgen.runtime.function import StateFunction
from eomgen.runtime.inputs import Inputs
from eomgen.runtime.projection import project

NEGLIGIBLE = 1e-9  # Beside the largest entry of a matrix.
SINGULAR = 1e-12  # The ratio of the least singular value to the greatest.


class Point(NamedTuple):
    t: Array
    y: Array
    inputs: Array
    udot: Array


class NumericEquations(LinearEquations):
    """`basis` has a row for each of the model's speeds, and the table's columns."""

    is_symbolic = False

    def __init__(
        self,
        compiled: CompiledModel,
        point: Point,
        states: list[int],
        outputs: list[str] | None,
        table: Array,
        basis: Array,
    ) -> None:
        self._compiled, self._point, self._table, self._basis = compiled, point, table, basis
        self.states, self.outputs = states, outputs

    @property
    def reference(self) -> Array:  # type: ignore[override]
        return self._point.y

    @property
    def background(self) -> Array:  # type: ignore[override]
        scales = self._compiled.scales[self._compiled.space.speeds]
        return np.asarray(abs(self._point.udot / scales).max(-1, initial=0))

    @property
    def layout(self) -> Layout:
        return self._compiled.layout

    def rows(self, wanted: Sequence[int]) -> Array:
        return self._table[..., list(wanted), :]

    def kinetics(self, speeds: Sequence[int]) -> tuple[Array, Array]:
        every = self.split(range(len(self.states)))[1]
        kept = [every.index(i) for i in speeds]
        others = [k for k in range(len(every)) if k not in kept]
        top, bottom = self._mass[..., kept, :], self._mass[..., others, :]
        following = np.linalg.solve(bottom[..., others], bottom[..., kept])
        M = top[..., kept] - top[..., others] @ following
        return M, M @ self.rows(speeds)

    @cached_property
    def _mass(self) -> Array:
        """The mass matrix in the independent speeds. One evaluation is not worth a C compiler."""
        (t, y, inputs, _), compiled = self._point, self._compiled
        q, _, z = compiled.space.split(y)
        M = compiled.routine(programs.mass_matrix, backend=NUMPY)(q, t, z, inputs)
        Z = self._basis[..., self.split(range(len(self.states)))[1]]
        return np.asarray(Z.mT @ M @ Z)

    def dependence(self, rows: Sequence[int]) -> Mask:
        return np.asarray(self.nonzero(self.rows(rows)[..., : len(self.states)]).any(axis=0))

    def nonzero(self, matrix: Array) -> Mask:
        size = np.abs(matrix)
        largest = size.max(axis=(-2, -1), initial=0, keepdims=True)
        return np.asarray((size > NEGLIGIBLE * largest).any(axis=tuple(range(matrix.ndim - 2))))

    def inverse(self, matrix: Array) -> Array | None:
        sizes = np.linalg.svd(matrix, compute_uv=False)
        is_singular = (sizes <= SINGULAR * sizes[..., :1]).any()
        return None if is_singular else np.asarray(np.linalg.inv(matrix))

    def closed(self, matrix: Array) -> Array:
        return matrix + 0.0  # With no negative zeros.


def reference_state(compiled: CompiledModel, y: Any, t: Any) -> Any:
    """Return a whole state, from one that may name only some entries or be left out."""
    y = whole_or_named(y, compiled.state_names, "`y`")
    if y is None or isinstance(y, Mapping):
        return assembled(compiled, y or {}, {"t": t}, None)
    return y


def numeric_equations(
    compiled: CompiledModel,
    y: Any,
    inputs: Any,
    t: Any,
    entries: tuple[sp.Expr, ...],
    labels: list[str] | None,
    kept: list[str],
) -> NumericEquations:
    space, t, laws = compiled.space, finite(t, "`t`"), Inputs(compiled, inputs)
    y = sized(finite(reference_state(compiled, y, t), "`y`"), len(space), "`y`", space.names)
    shapes = {"y": y.shape[:-1], "t": t.shape, "inputs": laws.batch_shape}
    batch = common_batch(shapes | {"parameters": compiled.batch_shape})
    if 0 in batch:
        raise ArgumentError("The batch has no members. Give at least one state.")
    y, t = np.broadcast_to(y, (*batch, y.shape[-1])), np.broadcast_to(t, batch)
    members = {index: compiled.members(batch, k) for k, index in enumerate(np.ndindex(batch))}
    if compiled.layout.needs_projection:
        for index, member in members.items():
            if fault := Assembly(member, t[index]).refusal(y[index]):
                raise ArgumentError(f"In `y`{list(index) or ''}, {fault}")
        y = project(compiled, t, y)
    compiled.check_speeds_at(t, y)
    found = jacobians(compiled, t, y, laws, entries)
    if entries:
        StateFunction(compiled, list(entries)).warn_if_not_unique(t, y)

    tables, bases, states, names = list[Array](), list[Array](), list[int](), space.tangent_names
    for index, member in members.items():
        here = Jacobians(*(J[index] for J in found))
        if not all(
            np.isfinite(J).all() for J in (here.rates, here.outputs, here.gaps, here.speeds)
        ):
            member.check_inertia_at(t[index], y[index])
            raise SolverError(
                "The derivatives are not finite at this state. Move off the singular position, or "
                "check the loads and outputs there."
            )
        if not here.levels.all():
            own = laws.members(batch, np.ravel_multi_index(index, batch) if batch else 0)
            here, _ = around_corner(here, t[index], y[index], own, entries, labels or [])
        # Every member keeps what the first one does.
        levels = dependent_entries(member, t[index], y[index], [names[i] for i in states] or kept)
        if tables and remaining(space, levels) != states:
            raise ArgumentError(
                f"`y`{list(index)} has other degrees of freedom than the first state: it is a "
                "singular position. Linearise it separately."
            )
        states = remaining(space, levels)
        table, T = _eliminated(space, y[index], here, levels)
        tables.append(table)
        bases.append(T[space.freedoms :][: len(space.u)])
    table, basis = (np.reshape(x, (*batch, *x[0].shape)) for x in (tables, bases))
    point = Point(np.array(t), np.array(y), np.array(laws(t, y)), found.values[..., space.speeds])
    return NumericEquations(compiled, point, states, labels, table, basis)


def _eliminated(
    space: StateSpace, y: Array, J: Jacobians, levels: list[Dependence]
) -> tuple[Array, Array]:
    """Write the dependent columns in the others, and keep the independent and the output rows.

    Also return T, which takes x and v to the whole tangent space and v.
    """
    states, size = remaining(space, levels), len(space.tangent_names)
    rates = space.tangent_dynamics(J.rates, y, J.values)
    table = np.vstack([rates[states], space.by_tangents(J.outputs, y)])
    T = np.eye(table.shape[1])[:, [*states, *range(size, table.shape[1])]]
    for (dependent, fixing, scales, units), A in zip(levels, (J.gaps, J.speeds), strict=False):
        rows = (scales[:, None] * space.by_tangents(A, y))[fixing]
        T[dependent] = -units[:, None] * np.linalg.solve(rows[:, dependent] * units, rows @ T)
    return table @ T, T
