"""Solving x = T(x) on the graph, so that every back end and export can, with no loop of its own."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from operator import mul
from typing import NamedTuple

from eomgen.graph.dependence import is_affine
from eomgen.graph.derivatives import Direction, Tangent, jacobian
from eomgen.graph.linear import Rows, solve_by_rotations
from eomgen.graph.nodes import Node, Scalar, dot, unsigned
from eomgen.graph.passes import Substitution, reachable

# Each in double precision, and in single.
SINGULAR = 1e-12, 1e-6  # A determinant of 1 - dT/dx, which has no unit.
CONVERGED = 1e-10, 1e-5
LEAST_STEPS, MOST_STEPS, BUDGET = 8, 30, 20_000  # So many operations set the count between.


class FixedPoint(NamedTuple):
    x: list[Scalar]
    is_unique: Scalar  # 0 where none was found, or where there are several.

    def or_nan(self) -> list[Scalar]:
        if type(self.is_unique) is not Node:
            return self.x if self.is_unique else [x * math.nan for x in self.x]
        factor = self.is_unique.graph.apply("select", self.is_unique, 1, math.nan)
        return [x * factor for x in self.x]


class Iterated(NamedTuple):
    """The `solutions` of `x` = `T`. Going by those equations spares a pass through every step."""

    x: Sequence[Node] = ()
    T: Sequence[Scalar] = ()
    solutions: Sequence[Scalar] = ()

    @property
    def standing_for(self) -> dict[Node, Scalar]:
        """Each solution's node, in x. It lacks any sign, which a sum or a product takes in."""
        pairs = ((a, x) for a, x in zip(self.solutions, self.x, strict=True) if type(a) is Node)
        return {unsigned(a): -x if a.op == "neg" else x for a, x in pairs}

    def jacobian(self, values: Sequence[Scalar], by: Sequence[Direction]) -> list[list[Scalar]]:
        """Differentiate values that hold the solutions, by the implicit function theorem."""
        if not self.x or not by:
            return jacobian(values, by)
        n, opened = len(self.x), Substitution(self.standing_for).each(values)
        residuals = [b - a for a, b in zip(self.x, self.T, strict=True)]
        G = jacobian(residuals, [*self.x, *by])
        sides = [[-row[n + j] for row in G] for j in range(len(by))]
        changes, _ = solve_by_rotations(self.x[0].graph, [row[:n] for row in G], sides)
        solved = Substitution(dict(zip(self.x, self.solutions, strict=True)))
        return [
            solved.each(a + dot(row[:n], dx) for a, dx in zip(row[n:], changes, strict=True))
            for row in jacobian(opened, [*self.x, *by])
        ]


def fixed_point(x: Sequence[Node], T: Sequence[Scalar], start: Sequence[Scalar]) -> FixedPoint:
    """Solve exactly if T is affine, and otherwise by a fixed number of damped Newton steps."""
    graph, apply = x[0].graph, x[0].graph.apply
    singular, converged = graph.tolerance(*SINGULAR), graph.tolerance(*CONVERGED)
    residuals = [a - b for a, b in zip(x, T, strict=True)]
    (step,), determinant = solve_by_rotations(graph, jacobian(residuals, x), [residuals])
    if is_affine(T, x):
        solution = Substitution(dict.fromkeys(x, 0)).each(-s for s in step)
        return FixedPoint(solution, apply("lt", singular, apply("abs", determinant)))

    error = dot(residuals, residuals)
    repeated = len(_holding(x, [*step, error]))
    best, fraction = list(start), 1
    *direction, least = Substitution(dict(zip(x, best, strict=True))).each([*step, error])
    for _ in range(min(max(BUDGET // repeated, LEAST_STEPS), MOST_STEPS)):
        trial = [a - fraction * s for a, s in zip(best, direction, strict=True)]
        found = Substitution(dict(zip(x, trial, strict=True))).each([*step, error])
        falls = apply("lt", found[-1], least)
        pairs = zip([*trial, *found], [*best, *direction, least], strict=True)
        *kept, least = (apply("select", falls, new, old) for new, old in pairs)
        best, direction = kept[: len(x)], kept[len(x) :]
        fraction = apply("select", falls, 1, fraction * 0.3)

    # A fold joins two solutions, and the determinant has opposite signs on its sides.
    folds = [node for node in _holding(x, T) if node.op in ("abs", "sqrt", "min", "max")]
    others = (solve_by_rotations(graph, _across(node, residuals, x))[1] for node in folds)
    at_best = Substitution(dict(zip(x, best, strict=True)))
    tests = [apply("lt", singular, value) for value in at_best.each([determinant, *others])]
    tests.append(apply("le", least, converged**2 * (dot(best, best) + dot(start, start))))
    return FixedPoint(best, reduce(mul, tests))


def _across(node: Node, values: Sequence[Scalar], x: Sequence[Node]) -> Rows:
    """Return the Jacobian with one node on its other branch: a length, as if it had reversed."""
    columns = []
    for variable in x:
        plain = Tangent({variable: 1})
        both = sum(plain.each(node.args)) if node.op in ("min", "max") else 0
        columns.append(Tangent({variable: 1, node: both - plain(node)}).each(values))
    return list(zip(*columns, strict=True))


def _holding(x: Sequence[Node], values: Sequence[Scalar]) -> list[Node]:
    """Return the nodes of `values` that hold x."""
    found = dict.fromkeys(x)
    for node in reachable(values):
        if any(type(a) is Node and a in found for a in node.args):
            found[node] = None
    return list(found)
