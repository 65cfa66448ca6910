"""The inputs that are given and not optimised, as laws that have derivatives."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import scipy

from eomgen.analysis.optimize.problem import Span
from eomgen.dynamics.derivation import Derivation
from eomgen.errors import ArgumentError, listed
from eomgen.graph.nodes import Node, Scalar
from eomgen.graph.spline import PiecewisePolynomial
from eomgen.graph.tabulation import continued, polyline
from eomgen.model.symbols import name_of
from eomgen.numerics.arrays import Array
from eomgen.numerics.labels import by_label, is_foreign
from eomgen.runtime.compiled import CompiledModel
from eomgen.runtime.inputs import Inputs, InputsLike, over_time

SAMPLES = 4  # Of a Python function, in each interval.
SHORTEST = 1e-4  # Of the longest duration. A motion that is shorter has fewer samples.


class GivenInputs:
    """`controls` names the other inputs. A Python function is sampled, so it may hold only t."""

    def __init__(self, compiled: CompiledModel, given: InputsLike, span: Span, count: int) -> None:
        names = compiled.input_names
        self.given = given if is_foreign(given, names) else over_time(given)
        self._laws = laws = Inputs(compiled, self.given)
        if laws.batch_shape:
            raise ArgumentError("The inputs are a batch. Optimise one member at a time.")
        named = by_label(self.given)
        taken = set(map(name_of, named)) if isinstance(named, Mapping) else set(names)
        taken |= {names[i] for i in laws.feedback}
        rates = {name_of(x): name_of(rate) for x, rate in compiled.layout.input_rates.items()}
        taken |= {rates[name] for name in taken & rates.keys()}
        self.controls = names[:] if given is None else [x for x in names if x not in taken]
        self.constants, self.laws = laws.constant, {names[i]: x for i, x in laws.feedback.items()}
        self._tables = {i: polyline(names[i], *table) for i, table in laws.tables.items()}
        self._sampled = [i for i in range(len(names)) if {i, None} & laws.functions.keys()]
        if self._sampled:
            if span.longest == np.inf:
                raise ArgumentError("An input is a function, so `t_span` needs a latest end.")
            times = _sample_times(span, SAMPLES * count)
            y = compiled.space.neutral()
            values = self._called(times, y)
            for time in times[~np.isfinite(values).all(axis=1)]:
                raise ArgumentError(
                    f"A function for {listed(names[i] for i in self._sampled)} is not finite at "
                    f"t = {time:.6g}. It must hold only t, and be defined up to the latest end."
                )
            self._check_open_loop(times[:: count // 2 + 1], y + np.cos(np.arange(len(y))))
            table = _rounded if span.is_free else polyline
            self._tables |= {i: table(names[i], times, values[:, i]) for i in self._sampled}

    @property
    def key(self) -> Hashable:
        return tuple(self._tables.items()), tuple(self._laws.feedback.items())

    def lowered(self, d: Derivation, constants: list[Node]) -> list[Scalar]:
        """Return each input's law. `constants` stand for those numbers."""
        laws = [a + b for a, b in zip(constants, self._laws.lowered(d), strict=True)]
        for i, table in self._tables.items():
            laws[i] = d.graph.apply("spline", d.variables.t, data=table)
        return laws

    def with_controls(self, controls: Mapping[str, Any]) -> Any:
        """Return all the inputs, for `simulate`."""
        named = by_label(self.given)
        if self.given is None or isinstance(named, Mapping):
            return {name_of(key): x for key, x in (named or {}).items()} | {**controls}
        if controls:  # They replace some of the laws that were given in order.
            laws, names = self._laws, self._laws.compiled.input_names
            each = [
                laws.feedback.get(i, laws.functions.get(i, laws.tables.get(i, x)))
                for i, x in enumerate(laws.constant)
            ]
            return dict(zip(names, each, strict=True)) | {**controls}
        return self.given

    def check_along(self, t: Array, y: Array) -> None:
        """Check the laws on the motion that was found, whose end may have been free."""
        self._laws.check_tables(t[0], t[-1])
        self._check_open_loop(t, y)

    def _check_open_loop(self, t: Array, y: Array) -> None:
        if self._sampled:
            here, there = (self._called(t, x) for x in (y, self._laws.compiled.space.neutral()))
            if moved := [i for i in self._sampled if (here[:, i] != there[:, i]).any()]:
                names = listed(self._laws.compiled.input_names[i] for i in moved)
                raise ArgumentError(
                    f"The input {names} is a Python function of the state, which has no "
                    "derivatives. Write it as a SymPy expression."
                )

    def _called(self, t: Array, y: Array) -> Array:
        return self._laws.without_feedback().controlled(t, y)


def _rounded(name: str, times: Array, values: Array) -> PiecewisePolynomial:
    """A free end slides the mesh along a table, and would stall the solver at its corners."""
    pieces = scipy.interpolate.PchipInterpolator(times, values).c[::-1].T
    return replace(continued(times.tolist(), pieces.tolist()), name=name)


def _sample_times(span: Span, steps: int) -> Array:
    """Return times that cut the motion into so many steps, or into more whatever its free end."""
    if not span.is_free:
        return span.start + np.linspace(0, span.longest, steps + 1)
    times, last = np.zeros(0), span.longest
    while last > max(span.shortest, SHORTEST * span.longest):
        # Far finer, since the mesh's points then fall between the samples.
        times = np.append(np.linspace(0, last, 25 * steps + 1), times[times > 1.0001 * last])
        last /= 5
    return np.unique(span.start + times)  # A late start rounds the first ones together.
