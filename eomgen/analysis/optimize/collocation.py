"""Hermite-Simpson collocation, in its separated form (Betts 2010, section 4.6).

The variables z are those of each point, node and midpoint in turn, and then the shared ones. Every
row of the program, the cost first, is a linear combination of z and of the stencils' outputs at
their points. Those are laid end to end as the `terms`.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from eomgen.analysis.optimize.functions import Functions
from eomgen.analysis.optimize.problem import FREE, Problem
from eomgen.analysis.optimize.stencil import Block
from eomgen.model.symbols import name_of
from eomgen.model.whole_motion import Initial, Integral
from eomgen.numerics.arrays import Array, Indices

ANYWHERE = -1  # The point of a row that belongs to the whole motion.


class Rows(NamedTuple):
    """Each is an array with an entry for every row."""

    title: Any
    point: Indices
    is_equation: Any  # Or else it is at most zero.
    at_end: Any  # It concerns only the ends and the shared variables, which may all be held.


class Collocation:
    """`places` has where in z each point's variables lie, the shared ones last.

    Of those, the `tracked` ones stand for measures. `combination` gives the `rows` from the terms.
    `lower` and `upper` bound z.
    """

    def __init__(
        self, problem: Problem, functions: Functions, intervals: int, numbers: Array
    ) -> None:
        self.problem, self.functions, self.intervals = problem, functions, intervals
        self.fractions = np.linspace(0, 1, count := 2 * intervals + 1)
        self.width = width = functions.local["slack"].stop
        span, values = problem.span, problem.compiled.values
        self.shared_names = [*["the duration"] * span.is_free, *map(name_of, problem.unknown)]
        self.shared = count * width + np.arange(len(self.shared_names) + len(functions.tracked))
        self.tracked = self.shared[len(self.shared_names) :]
        self.size = count * width + len(self.shared)
        own = np.arange(count * width).reshape(count, width)
        self.places = np.hstack([own, np.broadcast_to(self.shared, (count, len(self.shared)))])

        constants = np.tile([0, span.start, span.shortest, *numbers], (count, 1))
        constants[:, 0] = self.fractions
        self._values = {name: float(values[name]) for name in functions.parameter_names}
        rest = np.array(list(self._values.values())), problem.compiled.threads
        self.point = Block(functions.point, self.places, constants, *rest)
        self.blocks = [
            self.point,
            Block(functions.ends, self.places[[0, -1]], constants[[0, -1]], *rest),
            Block(functions.whole, self.shared[None], constants[:1], *rest),
        ]
        sizes = [len(block.places) * block.stencil.size for block in self.blocks]
        self.starts = list(accumulate(sizes, initial=self.size))
        self.lower, self.upper = self._bounds()
        self._entries: list[tuple[Any, Any, Any]] = []
        self._rows: list[Rows] = []
        self._count = 0
        self._add_whole()
        self._add_points()
        row, term, factor = (np.concatenate(x) for x in zip(*self._entries, strict=True))
        self.combination = sparse.csr_array((factor, (row, term)), (self._count, self.starts[-1]))
        self.rows = Rows(*map(np.concatenate, zip(*self._rows, strict=True)))

    def columns(self, group: str) -> Indices:
        """Return where one group of variables lies in z, as (point, variable)."""
        return self.places[:, self.functions.local[group]]

    def times(self, z: Array) -> Array:
        span = self.problem.span
        return span.start + self.fractions * (z[self.shared[0]] if span.is_free else span.shortest)

    def _bounds(self) -> tuple[Array, Array]:
        problem, span = self.problem, self.problem.span
        bounds = np.tile(FREE, (self.size, 1))
        names = {"y": problem.compiled.state_names, "controls": problem.controls}
        for group, own in names.items():
            bounds[self.columns(group)] = np.reshape(
                [problem.bounds.get(x, FREE) for x in own], (-1, 2)
            )
        for point, held in zip((0, -1), problem.held, strict=True):
            for name in held.keys() - (problem.released if point else ()):
                bounds[self.columns("y")[point, names["y"].index(name)]] = held[name]
        bounds[self.columns("slack")[::2]] = 0
        for place, name in zip(self.shared, self.shared_names, strict=False):
            bounds[place] = problem.bounds.get(name, FREE)
        if span.is_free:
            bounds[self.shared[0]] = span.shortest, span.longest
        return bounds[:, 0], bounds[:, 1]

    def terms(self, z: Array) -> Array:
        return np.concatenate([z, *(x.values(z[x.places]).ravel() for x in self.blocks)])

    def values(self, z: Array) -> Array:
        """Return those of the rows."""
        return np.asarray(self.combination @ self.terms(z))

    def derivatives(self, z: Array) -> Array:
        """Return those of the stencils' outputs, in the order of `derivative_places`."""
        return np.concatenate([x.jacobian(z[x.places]).ravel() for x in self.blocks])

    @cached_property
    def derivative_places(self) -> tuple[Indices, Indices]:
        """Return the term and the variable of each of the `derivatives`."""
        terms, columns = [], []
        for block, start in zip(self.blocks, self.starts, strict=False):
            outputs, variables = block.stencil.jacobian_at
            first = start + block.stencil.size * np.arange(len(block.places))
            terms.append((first[:, None] + outputs).ravel())
            columns.append(block.places[:, variables].ravel())
        return np.concatenate(terms), np.concatenate(columns)

    def jacobian(self, z: Array) -> Any:
        """Return that of every row by z, as a sparse array."""
        shape = self.starts[-1], self.size
        found = sparse.csr_array((self.derivatives(z), self.derivative_places), shape)
        return self.combination @ found + self.combination[:, : self.size]

    def track(self, z: Array) -> None:
        """Give each tracked measure's variable its value, the inner ones first."""
        for place, i in zip(self.tracked, self.functions.tracked, strict=True):
            terms, factors = self._measure(i)
            z[place] = self.terms(z)[terms] @ factors

    def _outputs(self, block: int, group: str) -> Indices:
        """Return where some outputs lie among the terms, as (point, output)."""
        stencil, start = self.blocks[block].stencil, self.starts[block]
        every = np.arange(start, self.starts[block + 1]).reshape(len(self.blocks[block].places), -1)
        return every[:, stencil.spans[group]]

    def _measure(self, index: int) -> tuple[Indices, Array]:
        """Return a measure of the whole motion, as terms and their factors."""
        measures = self.functions.measures
        is_integral = isinstance(measures[index], Integral)
        k = sum(isinstance(x, Integral) == is_integral for x in measures[:index])
        if not is_integral:
            end = 0 if isinstance(measures[index], Initial) else 1
            return self._outputs(1, "values")[end : end + 1, k], np.ones(1)
        weights = np.tile([2.0, 4], self.intervals + 1)[:-1]
        weights[[0, -1]] = 1
        return self._outputs(0, "integrands")[:, k], weights / (6 * self.intervals)

    def _add_whole(self) -> None:
        functions = self.functions
        own = zip(self._outputs(2, "values")[0], functions.factors(self._values), strict=True)
        for relation, (term, factors) in zip([None, *functions.whole_relations], own, strict=True):
            used = {i: factor for i, factor in enumerate(factors) if factor}
            title, _, is_equation = relation or ("The cost", None, False)
            self._add_sum(title, term, used, is_equation, relation is not None)
        for place, i in zip(self.tracked, functions.tracked, strict=True):
            self._add_sum(f"The value of {functions.measures[i]}"[:90], place, {i: -1}, True, True)

    def _add_sum(
        self, title: str, term: int, measures: dict[int, float], is_equation: bool, is_row: bool
    ) -> None:
        self._entries.append(([self._count], [term], [1.0]))
        for i, factor in measures.items():
            terms, weights = self._measure(i)
            self._entries.append((np.full(len(terms), self._count), terms, factor * weights))
        at_end = is_row and not any(
            isinstance(self.functions.measures[i], Integral) for i in measures
        )
        self._rows.append(Rows(*(np.array([x]) for x in (title, ANYWHERE, is_equation, at_end))))
        self._count += 1

    def _add_points(self) -> None:
        functions, space = self.functions, self.problem.compiled.space
        every = np.arange(len(self.fractions))
        nodes, middles, h = every[::2], every[1::2], 1 / self.intervals
        y, f = self.columns("y"), self._outputs(0, "rates")
        (a, m, b), (fa, fm, fb) = ((x[:-1:2], x[1::2], x[2::2]) for x in (y, f))
        titles = [f"The rate of {name!r}" for name in space.names]
        self._add(titles, middles, [(m, 1), (a, -0.5), (b, -0.5), (fa, -h / 8), (fb, h / 8)])
        self._add(titles, middles, [(b, 1), (a, -1), (fa, -h / 6), (fm, -2 * h / 3), (fb, -h / 6)])
        titles = [
            *(f"The equation of motion of {x!r}" for x in space.speed_names),
            *functions.titles,
        ]
        self._add(titles, every, [(self._outputs(0, "balance"), 1)])
        for group, titles in (("gaps", functions.gap_titles), ("speeds", functions.titles)):
            self._add(titles, nodes, [(self._outputs(0, group)[::2], 1)], may_be_held=True)
        path = self._outputs(0, "path").T
        for relation, terms in zip(functions.path_relations, path, strict=True):
            # The controls are straight between nodes, so an equation leaves a midpoint no freedom.
            points = nodes if relation.is_equation else every
            terms = [(terms[points, None], 1)]
            self._add([relation.title], points, terms, relation.is_equation, may_be_held=True)

    def _add(
        self,
        titles: Sequence[str],
        points: Indices,
        terms: Sequence[tuple[Indices, float]],
        is_equation: bool = True,
        may_be_held: bool = False,
    ) -> None:
        """Add a row for each title at each point. Each array of terms has that shape."""
        rows = self._count + np.arange(len(points) * len(titles))
        self._entries += [(rows, x.ravel(), np.full(len(rows), float(k))) for x, k in terms]
        point = np.repeat(points, len(titles))
        at_end = may_be_held & np.isin(point, (0, 2 * self.intervals))
        title = np.tile(np.array(titles, object), len(points))
        self._rows.append(Rows(title, point, np.full(len(rows), is_equation), at_end))
        self._count += len(rows)
