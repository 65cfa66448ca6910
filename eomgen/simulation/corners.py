"""The corners in time of a model's motions, loads and feedback, at which every method stops."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from eomgen.codegen import programs
from eomgen.codegen.numpy.backend import NUMPY
from eomgen.codegen.program import Program
from eomgen.dynamics import corners
from eomgen.dynamics.derivation import Derivation
from eomgen.errors import LimitError, warn
from eomgen.graph.nodes import Scalar
from eomgen.numerics.arrays import Array, Indices
from eomgen.numerics.bisection import Changes, changes
from eomgen.runtime.compiled import CompiledModel
from eomgen.runtime.inputs import Inputs
from eomgen.runtime.routine import Routine
from eomgen.simulation import roots
from eomgen.simulation.options import Options

MAX_CORNERS = 200_000  # In a run, over all its members that have different ones.
GRID = 257  # The times at which a search starts.


class Corners(NamedTuple):
    """`times` has a row for each member, or one for all. Each is (before, after) pairs.

    A pair is some roundings wide, as two programs may place a corner a digit apart. Rows rise in
    time, and end in pairs of infinity.
    """

    times: Array
    impulse: Routine | None  # From (t, y, before) to y at t. None if only loads have corners.


NONE = Corners(np.full((1, 1, 2), np.inf), None)


def find_corners(inputs: Inputs, options: Options) -> Corners:
    compiled, shared = inputs.compiled.plain, inputs.compiled.derived.shared
    if not shared.varies_in_time and not inputs.feedback:
        return NONE
    key = "corners", *inputs.feedback.items()
    if not compiled.cache.fact(key, lambda: _may_have_corners(shared, _written(shared, inputs))):
        return NONE
    search = _Search(compiled.routine(partial(_probed, inputs), key, NUMPY), options)
    found, jolts = search.corners(), has_impulses(compiled)
    if found is None:
        if jolts:
            raise LimitError(
                f"The model has over {MAX_CORNERS:,} corners in time, and each may need an "
                "impulse. Simulate a shorter time or fewer members at once, or smooth the motion."
            )
        warn(
            f"The loads switch over {MAX_CORNERS:,} times, so the steps do not stop at each "
            "switch. Keep `max_step` or `dt` below the shortest pulse."
        )
        return NONE
    members, pairs = found
    if not len(members):
        return NONE
    if search.has("rates"):
        with np.errstate(all="ignore"):
            sides = roots.Sides(search.probe, options, members, pairs)
            sides.check(shared)
            members, pairs = sides.eased()
    places = np.arange(len(members)) - np.searchsorted(members, members)
    times = np.full((len(search.constants), places.max() + 2, 2), np.inf)
    times[members, places] = pairs
    impulse = inputs.compiled.routine(programs.impulse) if jolts else None
    return Corners(times[search.rows.ravel()] if len(times) > 1 else times, impulse)


def check_start(compiled: CompiledModel, options: Options, y: Array) -> None:
    """Warn if the start is halfway through a corner, as Heaviside(0) = 1/2 puts it."""
    if has_impulses(compiled):
        impulse, t = compiled.routine(programs.impulse), options.start
        near, far = (
            np.minimum(*(abs(impulse(t + x, y, t) - y).max(axis=-1) for x in (-h, h)))
            for h in (options.blur, 100 * options.blur)
        )
        if (near > far / 2 + 1e-12 * (1 + abs(y).max())).any():
            warn(
                f"The run starts on a corner of a motion, at t = {t:g}, where its speed counts as "
                "the mean of those on either side. So half of the corner's impulse is applied. "
                "Start just before or after it, or choose a side with Piecewise."
            )


def has_impulses(compiled: CompiledModel) -> bool:
    d = compiled.derived.shared
    return bool(compiled.cache.fact("impulses", lambda: _may_have_corners(d, d.kinematics)))


def _may_have_corners(d: Derivation, values: Sequence[Scalar]) -> bool:
    return bool(corners.in_time(d, values) or corners.radicands(d, d.kinematics))


def _written(d: Derivation, inputs: Inputs) -> list[Scalar]:
    return [*d.kinematics, *d.laws, *inputs.lowered(d)]


def _probed(inputs: Inputs, d: Derivation) -> Program:
    found = corners.in_time(d, _written(d, inputs))
    turns = [corners.direction(d, switch.level) for switch in found]
    outputs = {"branches": [s.branch for s in found], "turns": list(filter(None, turns))}
    outputs |= roots.outputs(d, [*d.laws, *inputs.lowered(d)])
    v = d.variables
    rest = [*v.y, *v.udot, *v.inputs, *v.forces, *d.constraints.multipliers]
    return programs.program(d, "branches", "t rest", outputs, rest=rest)


class _Search:
    """Members that share the `constants` share their corners. `rows` says which each has."""

    def __init__(self, routine: Routine, options: Options) -> None:
        self._routine, self._options, self._spans = routine, options, routine.program.spans
        constants = np.atleast_2d(routine.constants)
        self.constants, self.rows = np.unique(constants, axis=0, return_inverse=True)
        # Any state will do, if it is not special.
        self._rest = np.linspace(0.31, 0.73, routine.program.shapes["rest"][0])

    def has(self, name: str) -> bool:
        return bool(self._routine.program.outputs[name].entries)

    def probe(self, name: str, members: Indices, t: Array) -> Array:
        return self._evaluate(self._spans[name], members, t)

    def corners(self) -> tuple[Indices, Array] | None:
        """Return each corner's member and (before, after), or None if there are too many."""
        options, spans = self._options, self._spans
        switches = self._changes(slice(spans["turns"].stop), may_alias=self.has("turns"))
        zeros = self._zeros_of_roots()
        if not (switches.is_whole and zeros.is_whole):
            return None
        real = switches.columns[:, spans["branches"]].any(axis=1)
        members, before, after = (
            np.append(a[real], b) for a, b in zip(switches[:3], zeros[:3], strict=True)
        )
        order = np.lexsort([before, members])
        members, before, after = members[order], before[order], after[order]
        apart = (np.diff(members) > 0) | (before[1:] - after[:-1] > 2 * options.blur)
        begins, ends = np.append(True, apart)[: len(order)], np.append(apart, True)[: len(order)]
        half, span = options.blur / 2, (options.start, options.stop)
        pairs = np.column_stack([before[begins] - half, after[ends] + half])
        return members[begins], np.clip(pairs, min(span), max(span))

    def _zeros_of_roots(self) -> Changes:
        """Look where a radicand turns round, and at the run's ends."""
        options, count = self._options, len(self.constants)
        dips = self._changes(self._spans["dips"], may_alias=self.has("dips"))
        members = np.append(dips.members, np.repeat(np.arange(count), 2))
        t = np.append(dips.before, [options.start, options.stop] * count)
        is_zero = roots.touch_zero(self.probe, options, members, t)
        is_whole = dips.is_whole or not is_zero[: len(dips.members)].any()
        return Changes(members[is_zero], t[is_zero], t[is_zero], is_zero[is_zero], is_whole)

    def _changes(self, columns: slice, may_alias: bool) -> Changes:
        (first, last), blur = sorted((self._options.start, self._options.stop)), self._options.blur
        evaluate, count, last_found = partial(self._evaluate, columns), GRID, -1
        while True:
            grid = np.linspace(first - blur / 2, last + blur / 2, count)
            found = changes(evaluate, len(self.constants), grid, MAX_CORNERS)
            # A wave that is shorter than the grid shows more of itself on a finer one.
            if not (may_alias and found.is_whole) or len(found.members) <= last_found:
                return found
            count, last_found = 4 * count + 2, len(found.members)

    def _evaluate(self, columns: slice, members: Indices, t: Array) -> Array:
        arguments = [t[:, None], self._rest, self.constants[members]]
        return self._routine.executable(arguments, t.shape, 1)[:, columns]
