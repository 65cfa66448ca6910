"""The forms in which a model's inputs may be given."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import sympy as sp

from eomgen.codegen import programs
from eomgen.codegen.backend import Backend
from eomgen.codegen.program import Output, Program
from eomgen.codegen.programs import program
from eomgen.dynamics.derivation import Derivation
from eomgen.errors import ArgumentError, listed, warn
from eomgen.formats.series import TimeSeries, in_si
from eomgen.graph.derivatives import jacobian
from eomgen.kinematics.variables import Role
from eomgen.model.speeds import JUMPS
from eomgen.model.symbols import name_of
from eomgen.model.symbols import t as time
from eomgen.model.values import checked_by_name
from eomgen.numerics.arguments import (
    check_signature,
    common_batch,
    finite,
    is_labelled,
    ordered,
    sized,
)
from eomgen.numerics.arrays import Array
from eomgen.numerics.labels import by_label, is_foreign, row_index
from eomgen.runtime.compiled import CompiledModel
from eomgen.runtime.parameters import table
from eomgen.runtime.routine import Routine

# A sequence, a function of (t, y), or a mapping from each name to a number, such a function, a
# (times, values) table or an expression in the state.
InputsLike: TypeAlias = Any


def is_plain(inputs: InputsLike) -> bool:
    """Say whether inputs are just numbers, in order, or are left out."""
    if isinstance(inputs, list | tuple):
        return not any(_is_law(value) for value in inputs)
    return not callable(inputs) and not is_labelled(inputs)


class Sampled:
    """An input function that knows how seldom it may be sampled."""

    def check_period(self, period: float) -> None:
        raise NotImplementedError


class Inputs:
    """Inputs sorted by kind. `constant` has zeros for the other kinds, and may hold a batch."""

    @staticmethod
    def of(compiled: CompiledModel, given: InputsLike) -> Inputs:
        return given if isinstance(given, Inputs) else Inputs(compiled, given)

    def __init__(self, compiled: CompiledModel, given: InputsLike) -> None:
        self.compiled = compiled
        names = compiled.input_names
        self.constant: Array = np.zeros(len(names))
        self.tables: dict[int, tuple[Array, Array]] = {}
        self.feedback: dict[int, sp.Expr] = {}
        self.functions: dict[int | None, Callable[..., Any]] = {}  # None gives every input.
        if given is None:
            return
        if is_plain(given) or is_foreign(given, names):
            given = ordered(given, names, "`inputs`")
            self.constant = sized(finite(given, "`inputs`"), len(names), "`inputs`", names).copy()
        elif callable(given):
            self.functions[None] = given
        else:
            if isinstance(given, list | tuple) and {*getattr(given, "_fields", ())} == {*names}:
                given = {name: getattr(given, name) for name in names}
            elif isinstance(given, list | tuple):
                sized(np.zeros(len(given)), len(names), "`inputs`", names)
                given = dict(zip(names, given, strict=True))
            self._sort(given)

    def _sort(self, given: Mapping[Any, Any]) -> None:
        names, backend = self.compiled.input_names, self.compiled.backend
        values = checked_by_name(given, names, "input")
        values |= self._rates(values)
        constants = {}
        for name, value in values.items():
            i = names.index(name)
            if isinstance(value, sp.Basic) and not value.is_number:
                self.feedback[i] = value
            elif callable(value):
                if isinstance(value, np.ufunc):  # It would take y for its output, without a word.
                    check_signature(value, f"The input {name!r}", "t", "y")
                self.functions[i] = value
            elif _is_table(value):
                self.tables[i] = _table(name, value[0], value[1], backend)
            else:
                constants[name] = backend.as_finite(value, f"The input {name!r}")
        if constants:
            self.constant = table(
                {name: constants.get(name, np.zeros(())) for name in names}, backend
            )

    def _rates(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return the rates of prescribed speeds that vary, where those were left out."""
        rates = {}
        for speed, rate in self.compiled.layout.input_rates.items():
            value = values.get(speed.name)
            if rate.name not in values and (_is_law(value) or _is_table(value)):
                if not isinstance(value, sp.Basic):
                    raise ArgumentError(
                        f"The input {speed.name!r} is a prescribed speed and varies, so its rate "
                        f"counts too. Give that as {rate.name!r}, or the speed as an expression."
                    )
                if value.has(*JUMPS):
                    raise ArgumentError(
                        f"The input {speed.name!r} is a prescribed speed that may jump. Put that "
                        "law in the Prescribed part itself, which applies the impulse."
                    )
                rates[rate.name] = value.diff(time)
        return rates

    @property
    def batch_shape(self) -> tuple[int, ...]:
        names = self.compiled.input_names
        shapes = {repr(names[i]): values.shape[:-1] for i, (_, values) in self.tables.items()}
        return common_batch({"the constant inputs": self.constant.shape[:-1], **shapes})

    @property
    def follow_state(self) -> bool:
        return bool(self.functions or self.feedback)

    def check_period(self, period: float | None) -> None:
        if period and self.follow_state and (speeds := self.compiled.layout.input_rates):
            raise ArgumentError(
                f"A `control_period` would make the speed {listed(map(name_of, speeds))} jump. "
                "Prescribe the acceleration instead, with order=2."
            )
        for function in self.functions.values():
            if period and isinstance(function, Sampled):
                function.check_period(period)

    def check_tables(self, first: float, last: float) -> None:
        """Warn of each table that does not cover these times."""
        for i, (times, _) in self.tables.items():
            if max(times[0] - first, last - times[-1]) > 1e-9 * (last - first):
                warn(
                    f"The table of the input {self.compiled.input_names[i]!r} covers only t = "
                    f"{times[0]:g} to {times[-1]:g}, so its end values are held. Extend it to say "
                    "so."
                )

    def __call__(self, t: Any, y: Any) -> Array:
        if not self.follow_state:
            return self.scheduled(t)
        return self.scheduled(t) + self.controlled(t, y)

    def scheduled(self, t: Any) -> Array:
        """Return the constants and the tables, which are linear between rows and level beyond."""
        values = self.constant
        for i, rows in self.tables.items():
            level = _interpolated(self.compiled.backend.arrays, t, *rows)
            values = values + level[..., None] * self._unit[i]
        return values

    def controlled(self, t: Any, y: Any) -> Array:
        """Return the inputs that follow the state, with zeros for the others."""
        if self.functions and not self.feedback:
            return self._called(t, y)
        values: Array = np.zeros(len(self._unit))
        if self.feedback:
            values = (self.law.quick if getattr(y, "ndim", 0) == 1 else self.law)(t, y)
        return values + self._called(t, y) if self.functions else values

    @cached_property
    def law(self) -> Routine:
        """The symbolic feedback, as a function of (t, y)."""
        return self.compiled.routine(self._law, ("feedback", *self.feedback.items()))

    def lowered(self, d: Derivation) -> list[Any]:
        """Return the symbolic feedback on a derivation's graph."""
        values = d.lower(
            [self.feedback.get(i, sp.S.Zero) for i in range(len(self._unit))], "An input"
        )
        if d.variables.roles(values) & ~(Role.TIME | Role.PARAMETER | Role.IN_STATE):
            raise ArgumentError(
                "An input's expression holds an acceleration, a reaction or another input. "
                "Write it in t, the state and the parameters."
            )
        return values

    def knots(self) -> Array:
        """Return the times at which a table's slope changes, which no step should straddle."""
        if not self.tables:
            return np.zeros(0)
        corners = []
        for times, values in self.tables.values():
            if values.ndim > 1:  # So that no member's steps depend on its neighbours.
                corners.append(times)
                continue
            slopes = np.pad(np.diff(values) / np.diff(times), 1)
            corners.append(times[~np.isclose(slopes[1:], slopes[:-1], rtol=1e-9, atol=0)])
        return np.unique(np.concatenate(corners))

    def gains(self, t: Any, y: Any) -> Array:
        """Return the derivative of the inputs by y: exact, but for Python functions."""
        backend = self.compiled.backend
        y = self._state(y)
        gains = np.zeros((len(self._unit), y.shape[-1]))
        if self.feedback:
            gains = self.compiled.routine(self._gains, ("gains", *self.feedback.items()))(t, y)
        if self.functions and y.size:
            steps = 6e-6 * backend.arrays.maximum(1, abs(y))[..., None] * np.eye(y.shape[-1])
            times = backend.as_array(t, "`t`")[..., None]
            ahead, behind = (self._called(times, y[..., None, :] + s) for s in (steps, -steps))
            gains = gains + ((ahead - behind) / (2 * steps.sum(axis=-1, keepdims=True))).mT
        return gains

    def closed_loop(self, A: Array, t: Any, y: Any, values: Array) -> Array:
        """Add the feedback to A, the derivative of y' by y with the inputs held at `values`."""
        if not self.follow_state:
            return A
        return A + self.compiled.routine(programs.input_jacobian)(t, y, values) @ self.gains(t, y)

    def member(self, compiled: CompiledModel, constant: Array) -> Inputs:
        """Return the same laws for some members of an ensemble."""
        twin = copy.copy(self)  # Without `law`, which holds the parameters.
        twin.compiled, twin.constant = compiled, constant
        return twin

    def members(self, batch: tuple[int, ...], index: Any) -> Inputs:
        """Return some members of `batch`, to which the constants and parameters broadcast."""

        def chosen(rows: Array) -> Array:
            if rows.ndim == 1:
                return rows
            whole = np.broadcast_to(rows, (*batch, size := rows.shape[-1]))
            return np.asarray(whole.reshape(int(np.prod(batch)), size)[index])

        twin = self.member(self.compiled.members(batch, index), chosen(self.constant))
        twin.tables = {i: (times, chosen(values)) for i, (times, values) in self.tables.items()}
        return twin

    def open_loop(self) -> Inputs:
        """Return the same, with zeros for all that follows the state."""
        twin = self.without_feedback()
        twin.functions = {}
        return twin

    def without_feedback(self) -> Inputs:
        """Return the same, with zeros for the inputs that are expressions."""
        twin = copy.copy(self)
        twin.feedback = {}
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "law"}

    @cached_property
    def _unit(self) -> Array:
        return np.eye(len(self.compiled.input_names))

    def _state(self, y: Any) -> Array:
        names = self.compiled.state_names
        if type(y) is np.ndarray and y.dtype == float and y.shape[-1:] == (len(names),):
            return y
        return sized(
            self.compiled.backend.as_array(ordered(y, names, "`y`"), "`y`"),
            len(names),
            "`y`",
            names,
        )

    def _called(self, t: Any, y: Any) -> Array:
        names, backend = self.compiled.input_names, self.compiled.backend
        xp, y = backend.arrays, self._state(y)
        # A function sees one state at a time.
        if y.ndim > 1 or (not isinstance(t, float) and np.ndim(t)):
            batch = common_batch({"t": np.shape(t), "y": y.shape[:-1]})
            times, states = xp.broadcast_to(t, batch), xp.broadcast_to(y, (*batch, y.shape[-1]))
            rows = [self._called(1.0 * times[i], states[i]) for i in np.ndindex(batch)]
            joined: Array = xp.array(rows).reshape(*batch, len(names))
            return joined
        values = np.zeros(len(names))
        for i, function in self.functions.items():
            try:
                value = function(t, y.copy())
            except TypeError:
                check_signature(function, "An input's function", "t", "y")
                raise
            is_array = type(value) is np.ndarray and value.dtype == float
            if i is None and is_array and value.shape == values.shape:
                return values + value  # type: ignore[no-any-return]
            what = "What the input function returns" if i is None else f"The input {names[i]!r}"
            value = backend.as_array(ordered(value, names, what) if i is None else value, what)
            if i is None:
                values = sized(value.ravel(), len(names), what, names) + 0.0
            else:
                values = values + sized(value.ravel(), 1, what) * self._unit[i]
        return values

    def _law(self, d: Derivation) -> Program:
        return program(d, "feedback", "t y", self.lowered(d))

    def _gains(self, d: Derivation) -> Program:
        y = d.variables.y
        return program(d, "gains", "t y", Output.matrix(jacobian(self.lowered(d), y), len(y)))


def over_time(inputs: InputsLike) -> InputsLike:
    """Make tables of inputs that carry their own times, which would otherwise be a batch."""
    if isinstance(inputs, TimeSeries):
        return {name: (inputs.t, x) for name, x in in_si(inputs, "`inputs`").items()}
    named = by_label(inputs)
    if not isinstance(named, Mapping):
        return inputs
    tables = {}
    for key, column in named.items():
        axis, index = row_index(column) or ("", np.zeros(0, int))
        if index.dtype.kind in "iuf" and axis.casefold() in ("t", "time"):
            tables[key] = index, column
        elif index.dtype.kind in "fmM":
            raise ArgumentError(
                f"The input {name_of(key)!r} has an index that may be its times. For a table, give "
                "(times, values) in seconds, or name the index 'time'. For an ensemble, give an "
                "array."
            )
    return {**named, **tables}


def inputs_at(compiled: CompiledModel, inputs: InputsLike, t: Any, y: Any) -> Any:
    """Return the inputs' numbers at a state, or None if they are left out."""
    return inputs if is_plain(inputs) else Inputs.of(compiled, inputs)(t, y)


def inputs_at_parts(
    compiled: CompiledModel, inputs: InputsLike, t: Any, q: Any, u: Any, z: Any
) -> Any:
    """The same, where the state comes in parts, and `t` and `z` may be left out."""
    if is_plain(inputs):
        return inputs
    laws = Inputs.of(compiled, inputs)
    if t is None and (laws.tables or laws.functions):
        raise ArgumentError("These inputs depend on `t`. Pass it, as t=...")
    if u is None and laws.follow_state:
        raise ArgumentError("These inputs follow the state, and `u` is missing. Give their values.")
    if z is None and laws.follow_state and compiled.space.z:
        raise ArgumentError("These inputs depend on `z`. Pass it, as z=...")
    return laws(t, compiled.join(q, u, z) if laws.follow_state else None)


def _interpolated(xp: Any, t: Any, times: Array, values: Array) -> Any:
    """Leading axes of `values` are a batch, which broadcasts with t."""
    if values.ndim == 1:
        return xp.interp(t, times, values)
    place = xp.interp(t, times, np.arange(len(times), dtype=float))
    low = xp.floor(place).astype(int)
    members = np.indices(values.shape[:-1], sparse=True)
    a, b = (xp.asarray(values)[*members, k] for k in (low, xp.minimum(low + 1, len(times) - 1)))
    return a + (b - a) * (place - low)


def _is_law(value: Any) -> bool:
    return not value.is_number if isinstance(value, sp.Expr) else callable(value)


def _is_table(value: Any) -> bool:
    return isinstance(value, tuple | list) and len(value) == 2 and np.iterable(value[0])


def _table(name: str, times: Any, values: Any, backend: Backend) -> tuple[Array, Array]:
    what = f"The table of the input {name!r}"
    times, values = finite(times, what), backend.as_finite(values, what)
    if times.ndim != 1 or times.shape != values.shape[-1:] or not len(times):
        raise ArgumentError(
            f"{what} needs one value for each time, along its last axis, and has the shapes "
            f"{times.shape} and {values.shape}."
        )
    if (times[1:] <= times[:-1]).any():
        raise ArgumentError(f"{what} needs times that increase. For a jump, use two close times.")
    return times.copy(), values.copy()
