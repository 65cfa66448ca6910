"""Where the solver starts: a straight line from start to end, with the user's guess over it."""

import math
import re
from collections.abc import Mapping, Sized
from contextlib import suppress
from typing import Any

import numpy as np

from eomgen.analysis.optimize.collocation import Collocation
from eomgen.analysis.optimize.problem import FREE, Interval, Problem, Span
from eomgen.errors import ArgumentError, EomgenError, listed
from eomgen.formats.series import TimeSeries, in_si
from eomgen.model.muscles import Muscle
from eomgen.model.state_space import StateSpace
from eomgen.model.symbols import name_of
from eomgen.model.values import checked_by_name, followed, nominal_numbers
from eomgen.numerics.arguments import finite, number
from eomgen.numerics.arrays import Array
from eomgen.runtime.assembly import Assembly
from eomgen.simulation.trajectory import Trajectory

Table = tuple[Array, Array]
ACTIVATION, STRAIN = 0.2, 0.02
ASSEMBLED = 13  # The points of a guess that are moved onto the constraints.


def named_guess(guess: Any, problem: Problem) -> dict[str, float | Table]:
    """Return a number or a table for each name that the user's guess has."""
    states, unknown = problem.compiled.state_names, list(map(name_of, problem.unknown))
    if isinstance(guess, Trajectory | TimeSeries):
        if isinstance(guess, TimeSeries):
            columns = {_state_name(k): x for k, x in in_si(guess, "`guess`").items()}
        elif guess.y.ndim > 2:
            raise ArgumentError("`guess` is an ensemble. Give one motion.")
        else:
            columns = {name: guess[name] for name in (*guess.state_names, *guess.input_names)}
        found: dict[str, Any] = {
            name: (guess.t, columns[name])
            for name in (*states, *problem.controls)
            if name in columns
        }
        if not found:
            raise ArgumentError(
                f"`guess` has none of the model's names, such as {listed(states, 3)}."
            )
        if isinstance(guess, Trajectory):
            values = guess.dynamics.parameters | getattr(guess, "parameters", {})
            found |= {name: values[name] for name in unknown if name in values}
    else:
        names = [*states, *problem.controls, *unknown]
        kind = "state entry, optimised input or unknown parameter"
        found = checked_by_name({} if guess is None else guess, names, kind)
    return {name: _checked(name, x, name in unknown) for name, x in found.items()}


def _state_name(column: str) -> str:
    """Shorten OpenSim's paths, such as "/jointset/hip/flexion/speed", to the names here."""
    endings = {"value": "", "speed": "_dot", "activation": "_activation", None: ""}
    found = re.fullmatch(r"(?:/[^/]+)*?/([^/]+)(?:/(value|speed|activation))?", column)
    return found[1] + endings[found[2]] if found else column


def _checked(name: str, value: Any, is_constant: bool) -> float | Table:
    what = f"The guess of {name!r}"
    if is_constant or not (followed(value) or isinstance(value, tuple | list) or np.ndim(value)):
        return number(finite(value, what), what)
    is_pair = isinstance(value, Sized) and len(value) == 2
    times, values = (finite(x, what) for x in value) if is_pair else (np.zeros(0),) * 2
    is_table = times.ndim == 1 and times.shape == values.shape and len(times) > 1
    if not is_table or (np.diff(times) < 0).any() or times[0] == times[-1]:
        raise ArgumentError(f"{what} must be a number, or (times, values) with rising times.")
    return times, values


def typical(bounds: Interval) -> float:
    """Return a value for an unknown of which nothing else is known."""
    lower, upper = bounds
    if math.isfinite(upper - lower):
        return math.sqrt(lower * upper) if lower > 0 else (lower + upper) / 2
    if upper < math.inf:  # And there is no lower bound.
        return min(1, upper - abs(upper))
    return max(1, 2 * lower)


def first_guess(mesh: Collocation, named: Mapping[str, float | Table]) -> Array:
    problem, compiled, span = mesh.problem, mesh.problem.compiled, mesh.problem.span
    space, z, named = compiled.space, np.zeros(mesh.size), {**_taut(problem), **named}
    duration, (first, last) = _times(span, [x[0] for x in named.values() if isinstance(x, tuple)])
    times = first + mesh.fractions * (last - first)

    def along(name: str) -> Array | float:
        return np.interp(times, *x) if isinstance(x := named[name], tuple) else x

    y = np.empty((len(times), len(space)))
    usual = dict(zip(space.names, space.neutral(), strict=True))
    usual |= nominal_numbers(compiled.layout.model)
    for i, name in enumerate(space.names):
        ends = [held[name] for held in problem.held if name in held] or [usual[name]]
        y[:, i] = along(name) if name in named else np.linspace(ends[0], ends[-1], len(times))
    step = duration / (len(times) - 1)
    for i, j in _paired(space):  # A coordinate's table tells its speed too.
        if isinstance(named.get(space.names[i]), tuple) and space.names[j] not in named:
            y[:, j] = np.gradient(y[:, i], step)
    for p in space.quaternions:
        parts = y[:, p.parts]
        parts[np.linalg.norm(parts, axis=1) < 1e-6] = 0.5
        parts /= np.linalg.norm(parts, axis=1, keepdims=True)
        if named.keys().isdisjoint(space.names[p.parts]):
            parts[:] = _steady_turn(parts[0], parts[-1], mesh.fractions)
    if compiled.layout.constraint_parts and not named.keys() >= set(space.names):
        _assemble(problem, y, span.start + duration * mesh.fractions, named)
    z[mesh.columns("y")] = y
    z[mesh.columns("udot")] = np.gradient(y[:, space.speeds], step, axis=0)
    for places, name in zip(mesh.columns("controls").T, problem.controls, strict=True):
        z[places] = along(name) if name in named else 0
    values = {**compiled.values, **named, "the duration": duration}
    for place, name in zip(mesh.shared, mesh.shared_names, strict=False):
        z[place] = values[name] if name in values else typical(problem.bounds.get(name, FREE))
    z = np.clip(z, mesh.lower, mesh.upper)
    _follow_rates(mesh, z, {*named, *problem.held[1]})
    is_stuck = compiled.layout.constraint_parts or _has_idle_controls(mesh, z)
    return in_motion(mesh, z) if is_stuck else z


def _steady_turn(a: Array, b: Array, fractions: Array) -> Array:
    """Return unit quaternions from a to b. From a to -a is a whole turn, about a slanting axis."""
    across = b - (a @ b) * a
    angles = np.arctan2(np.linalg.norm(across), a @ b) * fractions[:, None]
    if np.linalg.norm(across) < 1e-6:
        across = np.array([-a[1], a[0], -a[3], a[2]]) + np.array([-a[2], a[3], a[0], -a[1]]) / 3
    return np.asarray(np.cos(angles) * a + np.sin(angles) * across / np.linalg.norm(across))


def _taut(problem: Problem) -> dict[str, float]:
    """Guess that each muscle with an elastic tendon pulls. A slack one's equations are singular."""
    found = {}
    for muscle in (x for x in problem.compiled.layout.model.parts_of(Muscle) if x.elastic):
        found[name_of(muscle.strain_state)] = STRAIN
        found[name_of(muscle.activation_state)] = found[name_of(muscle.command)] = ACTIVATION
    return found


def _times(span: Span, tables: list[Array]) -> tuple[float, Interval]:
    """Return the duration, and the tables' times that it stands for. Short tables are stretched."""
    duration = typical((span.shortest, span.longest)) if span.is_free else span.shortest
    if not tables:
        return duration, (span.start, span.start + duration)
    first, last = min(x[0] for x in tables), max(x[-1] for x in tables)
    if span.is_free:
        return float(np.clip(last - first, span.shortest, span.longest)), (first, last)
    covers = first <= span.start and span.start + duration <= last
    return duration, (span.start, span.start + duration) if covers else (first, last)


def _assemble(problem: Problem, y: Array, t: Array, named: Mapping[str, Any]) -> None:
    """Move some points onto the constraints, each from the last, and the others in proportion."""
    compiled = problem.compiled
    some = np.unique(np.linspace(0, len(t) - 1, ASSEMBLED).astype(int))
    stated = {*named, *problem.held[1]}
    held = np.isin(compiled.state_names, list(stated)) & (np.ptp(y, axis=0) > 0)
    shifts = np.zeros((len(some), y.shape[1]))
    for k, i in enumerate(some):
        for fixed in (held, np.zeros_like(held)):
            with suppress(EomgenError):
                state = y[i] + shifts[k - 1] * ~fixed
                Assembly(compiled, t[i]).solve_nearby(state, fixed)
                shifts[k] = state - y[i]
                break
    y += np.transpose([np.interp(np.arange(len(t)), some, x) for x in shifts.T])


def _follow_rates(mesh: Collocation, z: Array, stated: set[str]) -> None:
    """Let first-order states with no guess or end move as their rates at this guess say."""
    space, rates = mesh.problem.compiled.space, mesh.point.stencil.spans["rates"]
    own = range(space.first_order.start, len(space))
    if free := [i for i in own if space.names[i] not in stated]:
        x, h = z[mesh.places], mesh.fractions[1]
        f = mesh.point.values(x)[:, rates][:, free]
        decay = np.minimum(mesh.point.dense_jacobian(x)[:, rates][:, free, free], 0)
        shift = np.zeros_like(f)
        for k in range(1, len(x)):  # By implicit Euler, as they may be stiff.
            shift[k] = (shift[k - 1] + h * f[k]) / (1 - h * decay[k])
        z[mesh.columns("y")[:, free]] += np.nan_to_num(shift, posinf=0, neginf=0)


def _has_idle_controls(mesh: Collocation, z: Array) -> bool:
    """Say whether one has no effect on the motion here, as steering has none at rest."""
    some, spans = slice(None, None, mesh.intervals), mesh.point.stencil.spans
    J = mesh.point.dense_jacobian(z[mesh.places[some]], mesh.point.constants[some])
    effects = J[:, np.r_[spans["balance"], spans["rates"]], mesh.functions.local["controls"]]
    return not effects.any(axis=(0, 1)).all()


def in_motion(mesh: Collocation, z: Array) -> Array:
    """Give each coordinate that moves with no speed one that rises from rest and falls again."""
    space, s, z = mesh.problem.compiled.space, mesh.fractions, z.copy()
    y, duration = mesh.columns("y"), np.ptp(mesh.times(z))
    for i, j in _paired(space):
        if not z[y[:, j]].any():
            speed = (z[y[-1, i]] - z[y[0, i]]) / duration
            z[y[:, j]] = 6 * speed * s * (1 - s)
            z[mesh.columns("udot")[:, j - space.speeds.start]] = 6 * speed * (1 - 2 * s) / duration
    return z


def _paired(space: StateSpace) -> list[tuple[int, int]]:
    """Return where in y each coordinate lies whose rate is a speed, and where that does."""
    rates = enumerate(space.qdot)
    return [(i, space.speeds.start + space.u.index(rate)) for i, rate in rates if rate in space.u]
