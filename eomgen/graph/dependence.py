"""What values really depend on, where the graph's structure says more than is so.

A function that branches is taken for an unknown one, so each test holds on every branch of a law.
"""

import math
import random
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from eomgen.graph.derivatives import Tangent
from eomgen.graph.nodes import Node, Scalar
from eomgen.graph.passes import ARITHMETIC, Evaluation, Pass, Substitution, variables

ROUNDING = 1e-14
JITTER = 1e-9
_LINEAR = {"add", "sub", "neg", "named"}
_SMOOTH = {*ARITHMETIC, "named", "sin", "cos", "tan", "sqrt", "inverse", "pi"}


def vanishes(values: Iterable[Scalar]) -> list[bool]:
    """Say which values are zero, to the rounding of their terms, whatever the variables are."""
    return _Trials().vanishes(list(values))


def follows(values: Iterable[Scalar], unknowns: Iterable[Node]) -> list[bool]:
    """Say which values change with some of the `unknowns`, if only by a jump."""
    return _Trials(unknowns).follows(values)


def is_affine(values: Iterable[Scalar], unknowns: Iterable[Node]) -> bool:
    """Say whether values are written as sums of the unknowns, times factors that hold none."""
    return max(_Degree(dict.fromkeys(unknowns, 1)).each(values), default=0) < 2


def without_idle(values: Sequence[Scalar], unknowns: Collection[Node]) -> list[Scalar]:
    """Take the unknowns out of each value in which they cancel."""
    if variables(values).isdisjoint(unknowns):
        return list(values)
    return _Trials(unknowns).without_idle(values)


class _Trials:
    """The work of those tests, kept for the next values, which mostly share these ones' nodes."""

    def __init__(self, unknowns: Iterable[Node] = ()) -> None:
        directions = {x: x.graph.variable() for x in unknowns}
        self._change, self._zero = (
            _AnyChange(directions),
            Substitution(dict.fromkeys(directions, 0)),
        )
        self._points = [_Sized(seed) for seed in range(3)]

    def vanishes(self, values: Sequence[Scalar]) -> list[bool]:
        trials = zip(*(point.each(values) for point in self._points), strict=True)
        # The bound is far too high after an iteration, so real errors must move the value too.
        return [
            all(abs(x) <= ROUNDING * size for x, size, _ in trial)
            and any(abs(x) <= abs(shaken - x) / 1000 for x, _, shaken in trial)
            for trial in trials
        ]

    def follows(self, values: Iterable[Scalar]) -> list[bool]:
        return [not zero for zero in self.vanishes(self._change.each(values))]

    def without_idle(self, values: Sequence[Scalar]) -> list[Scalar]:
        pairs = zip(values, self.follows(values), strict=True)
        return [x if held else self._zero(x) for x, held in pairs]


class Pruning(Substitution):
    """Takes the unknowns out of each operand in which they cancel, and which would hide them.

    The nodes in `whole` stay as they are.
    """

    def __init__(self, unknowns: Collection[Node], whole: Iterable[Node] = ()) -> None:
        super().__init__({x: x for x in whole})
        self._trials, self._degree = _Trials(unknowns), _Degree(dict.fromkeys(unknowns, 1))

    def visit(self, node: Node, operands: list[Scalar]) -> Scalar:
        if self._degree.visit(node, self._degree.each(operands)) == 2 and node.op not in _LINEAR:
            operands = self._trials.without_idle(operands)
        if node.op == "named":
            return node.graph.node("named", tuple(operands), node.data)
        return super().visit(node, operands)


class _Degree(Pass):
    """0 for what holds no unknown, 1 for what is affine in them, and otherwise 2."""

    def constant(self, value: Scalar) -> int:
        return 0

    def visit(self, node: Node, operands: list[int]) -> int:
        if node.op in _LINEAR or not any(operands):
            return max(operands, default=0)
        if node.op == "mul":
            return min(sum(operands), 2)
        fixed = {"div": operands[-1], "select": operands[0]}.get(node.op, 1) == 0
        return max(operands) if fixed else 2


class _AnyChange(Tangent):
    def visit(self, node: Node, operands: list[Scalar]) -> Scalar:
        if node.op in _SMOOTH:
            return super().visit(node, operands)
        return sum(node.graph.variable() * x for x in operands if x)


class _Sample(NamedTuple):
    value: float
    size: float  # It bounds the rounding error, to first order.
    shaken: float  # The value, with an error of up to JITTER in the terms of each sum.


class _Sized(Pass):
    """A value at arbitrary numbers."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self._random, self._evaluation = random.Random(seed), Evaluation()

    def constant(self, value: Scalar) -> _Sample:
        return _Sample(float(value), abs(float(value)), float(value))

    def visit(self, node: Node, operands: list[Any]) -> _Sample:
        value = math.nan
        if node.op in _SMOOTH:
            value = self._evaluation.visit(node, [x.value for x in operands])
        if not math.isfinite(value):
            value = self._random.uniform(0.2, 0.9)
            return _Sample(value, value, value)
        size, shaken = abs(value), self._evaluation.visit(node, [x.shaken for x in operands])
        if node.op in _LINEAR:
            size = sum(x.size for x in operands)
        elif node.op in ("mul", "div"):
            a, b = operands
            size = a.size * abs(b.value) + b.size * abs(a.value)
            size = size if node.op == "mul" else size / abs(b.value) / abs(b.value)
        error = JITTER * self._random.uniform(-1, 1) * sum(abs(x.value) for x in operands)
        error = error if node.op in _LINEAR else 0
        return _Sample(value, size, (shaken if math.isfinite(shaken) else value) + error)
