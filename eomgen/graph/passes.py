"""Walks over the graph. None recurses, so depth is no limit."""

import math
import operator
from collections.abc import Callable, Container, Iterable, Mapping
from fractions import Fraction
from typing import Any

import mpmath

from eomgen.graph.functions import FUNCTIONS
from eomgen.graph.nodes import Graph, Node, Scalar

ARITHMETIC: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "neg": operator.neg,
}


def reachable(roots: Iterable[Scalar], known: Container[Node] = ()) -> list[Node]:
    """Return the nodes that `roots` need, operands first, stopping at those in `known`."""
    seen: set[Node] = set()
    stack = list(roots)
    while stack:
        node = stack.pop()
        if type(node) is Node and node not in seen and node not in known:
            seen.add(node)
            stack += node.args
    return sorted(seen, key=operator.attrgetter("index"))


def variables(roots: Iterable[Scalar]) -> set[Node]:
    """Return the variables that `roots` depend on."""
    return {node for node in reachable(roots) if node.op == "var"}


def count_operations(roots: Iterable[Scalar]) -> int:
    """Count arithmetic and function calls. A change of sign is free."""
    return sum(node.op not in ("var", "neg", "item") for node in reachable(roots))


class Pass:
    """A value for each node, worked out from its operands' values once and then remembered."""

    def __init__(self, known: Mapping[Node, Any] | None = None) -> None:
        self.known: dict[Node, Any] = dict(known or {})

    def __call__(self, root: Scalar) -> Any:
        return self.each([root])[0]

    def each(self, roots: Iterable[Scalar]) -> list[Any]:
        roots = list(roots)
        known, constant = self.known, self.constant
        for node in reachable(roots, known):
            if node not in known:  # A visit may itself have asked for it.
                operands = [known[a] if type(a) is Node else constant(a) for a in node.args]
                known[node] = self.visit(node, operands)
        return [known[root] if type(root) is Node else constant(root) for root in roots]

    def constant(self, value: Scalar) -> Any:
        return value

    def visit(self, node: Node, operands: list[Any]) -> Any:
        raise NotImplementedError


class Substitution(Pass):
    """Replaces the given nodes, and folds whatever follows."""

    def visit(self, node: Node, operands: list[Scalar]) -> Scalar:
        if all(map(operator.is_, operands, node.args)):
            return node
        if node.op == "named":  # It is no longer what the name stood for.
            return operands[0]
        return node.graph.apply(node.op, *operands, data=node.data)


class EqualSubstitution(Substitution):
    """Replaces nodes by others of equal value, so that whatever has a name keeps it."""

    def visit(self, node: Node, operands: list[Scalar]) -> Scalar:
        if node.op == "named":
            return node.graph.node("named", tuple(operands), node.data)
        return super().visit(node, operands)


class Transfer(Pass):
    """Builds the same values on another graph. `leaf` gives what stands there for a variable."""

    def __init__(self, graph: Graph, leaf: Callable[[Node], Scalar]) -> None:
        super().__init__()
        self._graph, self._leaf = graph, leaf

    def visit(self, node: Node, operands: list[Scalar]) -> Scalar:
        if node.op == "var":
            return self._leaf(node)
        if node.op == "named":
            return self._graph.node("named", tuple(operands), node.data)
        return self._graph.apply(node.op, *operands, data=node.data)


class Evaluation(Pass):
    """Values in floating point, given those of the variables. What is undefined is NaN."""

    def constant(self, value: Scalar) -> Any:
        return float(value)

    def function(self, op: str) -> Callable[..., Any]:
        return FUNCTIONS[op].value

    def visit(self, node: Node, operands: list[Any]) -> Any:
        if node.op == "spline":
            return node.data(*operands)
        try:
            return (ARITHMETIC.get(node.op) or self.function(node.op))(*operands)
        except (ValueError, ArithmeticError):
            return math.nan


class Rounding(Substitution):
    """Turns exact constants, such as 1/3 and sqrt(2), into floats, and drops names."""

    def constant(self, value: Scalar) -> Scalar:
        return float(value) if type(value) is Fraction else value

    def visit(self, node: Node, operands: list[Scalar]) -> Scalar:
        if node.op in ("named", "grid"):
            return operands[0]
        if node.op in ("var", "call") or Node in map(type, operands):
            return super().visit(node, operands)
        return Evaluation().visit(node, operands)


class PreciseEvaluation(Evaluation):
    """Values as mpmath numbers, at its working precision."""

    def constant(self, value: Scalar) -> Any:
        if isinstance(value, Fraction):
            return mpmath.mpf(value.numerator) / value.denominator
        return mpmath.mpf(value)

    def function(self, op: str) -> Callable[..., Any]:
        return FUNCTIONS[op].precise or FUNCTIONS[op].value

    def visit(self, node: Node, operands: list[Any]) -> Any:
        value = super().visit(node, operands)
        return mpmath.nan if isinstance(value, mpmath.mpc) else mpmath.mpf(value)
