"""An optimal control problem, as its arguments state it and once they are checked."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from scipy.linalg import block_diag

from eomgen.analysis.optimize.clamps import clamp_ranges
from eomgen.dynamics.constraints.independence import independent_rows
from eomgen.errors import ArgumentError, ModelError, SolverError, did_you_mean, listed
from eomgen.model import coercion
from eomgen.model.contact import Limit
from eomgen.model.muscles import Muscle
from eomgen.model.symbols import name_of, t
from eomgen.model.values import checked_by_name, followed
from eomgen.model.whole_motion import Final, Initial, WholeMotion
from eomgen.numerics.arguments import number, whole_or_named
from eomgen.numerics.arrays import Array, Mask
from eomgen.numerics.pivoting import RANK
from eomgen.runtime.assembly import Assembly, assembled
from eomgen.runtime.compiled import CompiledModel
from eomgen.runtime.dynamics import whole_state
from eomgen.runtime.parameters import evaluated
from eomgen.runtime.reactions import constraint_rows
from eomgen.runtime.start import with_quaternions

Interval = tuple[float, float]
FREE = -math.inf, math.inf


class Relation(NamedTuple):
    """`expression` is zero, or else is at most zero."""

    title: str
    expression: sp.Expr
    is_equation: bool


class Span(NamedTuple):
    start: float
    shortest: float  # Of the motion's duration.
    longest: float

    @property
    def is_free(self) -> bool:
        return self.shortest < self.longest


@dataclass
class Problem:
    """`held` has the values of state entries, by name, at the start and at the end.

    Those of the end that are `released` are held by relations, which may turn out to be implied.
    """

    compiled: CompiledModel
    span: Span
    cost: sp.Expr
    relations: list[Relation]
    unknown: list[sp.Symbol]
    controls: list[str]
    bounds: dict[str, Interval] = field(default_factory=dict)
    held: tuple[dict[str, float], dict[str, float]] = field(default_factory=lambda: ({}, {}))
    released: set[str] = field(default_factory=set)
    conserves: bool = False  # Some momentum.
    breaks_conservation: bool = False

    @property
    def followers(self) -> dict[str, sp.Expr]:
        """The parameters whose values are written in unknown ones, each after those."""
        moving, found = set(map(name_of, self.unknown)), {}
        for name in self.compiled.values:  # Which is in that order.
            if name not in moving and moving.intersection(followed(self.compiled.given[name])):
                found[name] = self.compiled.given[name]
                moving.add(name)
        return found

    def at(self, unknown: Mapping[str, Any]) -> CompiledModel:
        """Return the model with these unknowns, of which some may be only in others' values."""
        compiled = self.compiled
        if not (own := {name: x for name, x in unknown.items() if name in compiled.values}):
            return compiled
        return CompiledModel(compiled.cache, {**compiled.given, **own}, compiled.asked_threads)

    def hold(self, start: Any, end: Any) -> None:
        self._hold(self._own_start() if start is None else start, "start", self.held[0], Initial)
        self._hold({} if end is None else end, "end", self.held[1], Final)

    def _own_start(self) -> dict[str, Any]:
        """Return the model's start, less the entries that constraints make follow an unknown."""
        compiled, layout, space = self.compiled, self.compiled.layout, self.compiled.space
        y = assembled(compiled, {}, {"t": self.span.start}, None)
        start = dict(zip(space.names, y, strict=True))
        if not self.unknown:
            return start
        written = {name_of(k): x for k, x in layout.initial.items() if self._is_unknown(x)}
        least = 1e-9 * compiled.units + 1e-12 * abs(y)
        for values, moved in self._nearby_starts():
            for name, value, tolerance in zip(space.names, moved, least, strict=True):
                if name in start:
                    wanted = evaluated(written.get(name, start[name]), values, repr(name))
                    if abs(value - wanted) > tolerance:
                        del start[name]
                        written.pop(name, None)

        following = np.isin(space.names, list(start), invert=True)
        if following.any() and not self._are_fixed_by_constraints(y, following):
            raise ArgumentError(
                f"In the model's start, {listed(np.compress(following, space.names))} change with "
                "the unknown parameters. Give a `start` that holds only what is to stay."
            )
        return start | written

    def _nearby_starts(self) -> Iterator[tuple[Mapping[str, Array], Array]]:
        """Yield the values and the start with each unknown changed a little, if it can be."""
        values = self.compiled.values
        for name in (x for x in map(name_of, self.unknown) if x in values):
            for fraction in (1e-3, -1e-3):  # It may be at one end of its range.
                try:
                    other = self.at({name: values[name] + (values[name] or 1) * fraction})
                    moved = assembled(other, {}, {"t": self.span.start}, None)
                except (ModelError, SolverError):
                    continue
                yield other.values, moved
                break

    def _are_fixed_by_constraints(self, y: Array, entries: Mask) -> bool:
        compiled, space, time = self.compiled, self.compiled.space, self.span.start
        if not compiled.layout.constraint_parts:
            return False
        q, u, z = space.split(y)
        by_q = Assembly(compiled, time).positions(y)[1]
        by_u = constraint_rows(compiled, q, u, time, z).A
        J = np.pad(block_diag(by_q, by_u), [(0, 0), (0, len(z))]) * compiled.scales
        return bool(np.linalg.matrix_rank(J[:, entries], rtol=RANK) == entries.sum())

    def _is_unknown(self, value: Any) -> bool:
        return bool({*map(name_of, self.unknown), *self.followers}.intersection(followed(value)))

    def _hold(self, given: Any, what: str, held: dict[str, float], at: type[WholeMotion]) -> None:
        compiled, layout, space = self.compiled, self.compiled.layout, self.compiled.space
        given = whole_or_named(given, space.names, f"`{what}`")
        if not isinstance(given, Mapping):
            y = whole_state(space, given, f"`{what}`")
            if y.ndim > 1:
                raise ArgumentError(f"`{what}` is a batch of states. Optimise them one at a time.")
            given = dict(zip(space.names, y, strict=True))
        attitudes = {name_of(key) for key, x in given.items() if hasattr(x, "as_quat")}
        symbols = {name_of(x): x for x in (*layout.joint_of, *layout.q, *layout.u, *layout.z)}
        named = checked_by_name(with_quaternions(space, given), symbols, "state entry")
        for name, value in named.items():
            title = f"{name!r} in `{what}`"
            if value is None or isinstance(value, tuple):
                raise ArgumentError(
                    f"{title} must be one number, not {value!r:.200}. Leave it out to free it. For "
                    f"a range, put relations on measure.{at.__name__.lower()}() in `subject_to`."
                )
            if not self._is_unknown(value):
                value = number(evaluated(value, compiled.values, f"The value of {title}"), title)
            if name in space.names and isinstance(value, float):
                held[name] = value
            else:
                self.relations.append(Relation(title, at(symbols[name]) - value, True))
        for p in space.quaternions:
            if held.keys() >= set(names := space.names[p.parts]):
                y = np.array([held[name] for name in names])
                if not y.any():
                    raise ArgumentError(f"In `{what}`, the quaternion {listed(names)} is zero.")
                # A Rotation does not say which of its two quaternions is meant. Take the near one.
                first = [self.held[0].get(name, 0) for name in names]
                sign = -1 if p.joint.name in attitudes and y @ first < 0 else 1
                held |= zip(names, sign * y / np.linalg.norm(y), strict=True)

    def bound(self, given: Any) -> None:
        """Take the user's bounds, and then those of the model's stops, muscles and clamps."""
        layout = self.compiled.layout
        own = [*self.compiled.state_names, *self.controls, *map(name_of, self.unknown)]
        others = {name_of(x): x for x in (*layout.joint_of, *layout.inputs, *layout.parameters)}
        kind = "state entry, input or unknown parameter"
        named = checked_by_name({} if given is None else given, [*own, *others], kind)
        for name, pair in named.items():
            lower, upper = _interval(pair, f"The bounds of {name!r}", self._bound_value)
            if name in own:
                self._narrow(name, lower, upper, "`bounds`")
            elif others[name] in layout.joint_of:
                self._keep_between(f"The bound on {name!r}", others[name], lower, upper)
            else:
                cure = "Add it to `unknown`" if others[name].is_Symbol else "Take it from `inputs`"
                raise ArgumentError(f"{name!r} has bounds, and is not optimised. {cure}.")
        for x in self.unknown:  # SymPy has simplified the model on the strength of its sign.
            if x.is_nonnegative or x.is_nonpositive:
                lower, upper = (0, math.inf) if x.is_nonnegative else (-math.inf, 0)
                self._narrow(x.name, lower, upper, "the sign of its Symbol")
        for limit in (x for x in layout.loads if isinstance(x, Limit) and x.forces):
            self._limit(limit)
        for muscle in layout.model.parts_of(Muscle):
            self._muscle(muscle)
        for name, clamp in clamp_ranges(layout.model).items():
            if name in self.controls and clamp != FREE:
                self.bounds.setdefault(name, clamp)
        for held, what in zip(self.held, ("start", "end"), strict=True):
            for name, value in held.items():
                lower, upper = self.bounds.get(name, FREE)
                if max(lower - value, value - upper) > 1e-9 * abs(value):
                    raise ArgumentError(
                        f"At the {what} {name!r} is {value:g}, outside its bounds of {lower:g} to "
                        f"{upper:g}. Widen them, or give another `{what}`."
                    )

    def _bound_value(self, value: Any, what: str) -> float:
        if names := followed(value):
            if self._is_unknown(value) or t.name in names:
                raise ArgumentError(
                    f"{what} hold {value}, which is not fixed. Put a relation in `subject_to`."
                )
            value = evaluated(value, self.compiled.values, f"One of t{what[1:]}")
        return number(value, what)

    def _limit(self, limit: Limit) -> None:
        for sign, gap in limit.gaps.items():
            end = limit.lower if sign > 0 else limit.upper
            q = sp.expand(gap * sign + end)
            if q in self.compiled.layout.q and not self._is_unknown(end):
                value = float(evaluated(end, self.compiled.values, limit.title))
                ends = (value, math.inf) if sign > 0 else (-math.inf, value)
                self._narrow(name_of(q), *ends, limit.title)
            else:
                self.relations.append(Relation(limit.title, -gap, False))

    def _muscle(self, muscle: Muscle) -> None:
        """Past these it is clipped, and nothing would tell the solver which way to go."""
        least = muscle.min_activation
        least = (
            0 if self._is_unknown(least) else evaluated(least, self.compiled.values, muscle.title)
        )
        if name_of(muscle.command) in self.controls:
            self._narrow(name_of(muscle.command), float(least), 1, muscle.title)
        if muscle.activation is None:
            name = name_of(muscle.activation_state)
            self._narrow(name, min(float(least), self.held[0].get(name, 1)), 1, muscle.title)

    def _narrow(self, name: str, lower: float, upper: float, source: str) -> None:
        before = self.bounds.get(name, FREE)
        self.bounds[name] = narrowed = max(before[0], lower), min(before[1], upper)
        if narrowed[0] > narrowed[1]:
            raise ArgumentError(
                f"{name!r} is bounded to {before[0]:g} to {before[1]:g}, and by {source} to "
                f"{lower:g} to {upper:g}. No value meets both: widen one."
            )

    def _keep_between(self, title: str, x: sp.Expr, lower: float, upper: float) -> None:
        sides = (lower - x, lower), (x - upper, upper)
        self.relations += [Relation(title, e, False) for e, end in sides if math.isfinite(end)]


def checked_span(t_span: Any) -> Span:
    if not np.iterable(t_span) or isinstance(t_span, str) or len(pair := list(t_span)) != 2:
        raise ArgumentError(
            f"`t_span` is (start, end), or (start, (earliest, latest)), not {t_span!r:.200}."
        )
    start, end = number(pair[0], "The start of `t_span`"), pair[1]
    if np.iterable(end) and not isinstance(end, str):
        earliest, latest = _interval(end, "The bounds of the end of `t_span`")
    else:
        earliest = latest = number(end, "The end of `t_span`")
    if not (math.isfinite(start) and start < latest and earliest < math.inf):
        raise ArgumentError(f"`t_span` is {t_span}. Give a finite start, and an end after it.")
    return Span(start, max(earliest - start, 0), latest - start)


def _interval(pair: Any, what: str, value: Callable[[Any, str], float] = number) -> Interval:
    if not np.iterable(pair) or isinstance(pair, str) or len(ends := list(pair)) != 2:
        raise ArgumentError(
            f"{what} must be (lower, upper), with None for none, not {pair!r:.200}."
        )
    lower, upper = (
        none if x is None else value(x, what) for x, none in zip(ends, FREE, strict=True)
    )
    if lower > upper or lower == math.inf or upper == -math.inf:
        raise ArgumentError(
            f"{what} run from {lower:g} to {upper:g}, which nothing meets. Swap them."
        )
    return lower, upper


def checked_cost(cost: Any) -> sp.Expr:
    try:
        return coercion.scalar(cost, "The cost")
    except ModelError as error:
        raise ArgumentError(str(error)) from None


def relations_of(given: Any) -> Iterator[Relation]:
    """Flatten `subject_to`: one relation, or any nesting of them, of matrices too."""
    if isinstance(given, sp.And) or (np.iterable(given) and not isinstance(given, str | Mapping)):
        for item in given.args if isinstance(given, sp.And) else given:
            yield from relations_of(item)
    elif isinstance(given, sp.Equality) and given.lhs.is_Matrix:
        sides = zip(given.lhs, given.rhs, strict=True)
        yield from (Relation(_title(f"{a} = {b}"), a - b, True) for a, b in sides if a != b)
    elif isinstance(given, sp.Equality):
        yield Relation(_title(f"{given.lhs} = {given.rhs}"), given.lhs - given.rhs, True)
    elif isinstance(given, sp.Rel) and not isinstance(given, sp.Unequality):
        yield Relation(_title(str(given)), given.lts - given.gts, False)
    elif given is sp.false:
        raise ArgumentError("`subject_to` holds a relation that SymPy finds is never true.")
    elif given is not sp.true and given is not None:
        hint = " Python has compared its sides: write sympy.Eq(a, b) for a == b."
        raise ArgumentError(
            f"`subject_to` takes relations such as x <= 2 and sympy.Eq(a, b), not {given!r:.200}."
            + hint * isinstance(given, bool | np.bool_)
        )


def _title(text: str) -> str:
    return shortened(f"The constraint {text}")


def shortened(text: str) -> str:
    text = text.replace("(t)", "")
    return text if len(text) < 105 else f"{text[:102]}..."


def unknown_symbols(names: list[str], own: list[sp.Symbol], stated: sp.Tuple) -> list[sp.Symbol]:
    """Find each among the model's parameters, or else in what the problem states."""
    known = {x.name: x for x in (*sorted(stated.free_symbols, key=str), *own) if x.name != "t"}
    for name in names:
        if name not in known:
            raise ArgumentError(
                f"`unknown` names {name!r}, which is not a parameter of the model, the cost, the "
                f"constraints or the inputs.{did_you_mean(name, known)}"
            )
    return [known[name] for name in dict.fromkeys(names)]


def independent_constraints(compiled: CompiledModel) -> list[int]:
    """Return the rows of the model's constraints that imply the others."""
    if not compiled.layout.constraint_parts:
        return []
    values = {name: float(x) for name, x in compiled.values.items()}
    return independent_rows(compiled.derived.shared.constraints, values)


def refuse_unsuited(compiled: CompiledModel, controls: list[str]) -> None:
    layout = compiled.layout
    if compiled.batch_shape:
        raise ArgumentError("The parameters are a batch. Optimise one member at a time.")
    if rigid := [x.name for x in layout.loads if x.forces and not isinstance(x, Limit)]:
        raise ModelError(
            f"optimize() needs a smooth model, and {listed(rigid)} is rigid. Give a Contact a "
            "`stiffness`, or a Friction a `slip_speed`. If it always touches, make it a Constraint."
        )
    if speeds := [name_of(x) for x in layout.input_rates if name_of(x) in controls]:
        raise ModelError(
            f"The input {listed(speeds)} is a prescribed speed whose rate counts too. Prescribe "
            "the acceleration instead, with order=2, and bound the speed."
        )
