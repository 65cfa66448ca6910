"""The scalar graph: interned nodes with arithmetic that folds as it builds.

A constant is a plain `int`, `Fraction` or `float`, so Python itself folds constants, and a
structural zero is the number 0. Sums are never distributed or flattened, which would destroy
sharing.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import fields
from fractions import Fraction
from typing import Any, TypeAlias

from eomgen.errors import LimitError
from eomgen.graph.blocks import Blocks, Shapes, pack_blocks, unpack_blocks
from eomgen.graph.functions import FUNCTIONS, fold

# A Node or a number. Left open so that the same algebra also runs on SymPy expressions.
Scalar: TypeAlias = Any

MAX_NODES = 6_000_000  # About 2 GB.


class Node:
    """One operation on earlier nodes and numbers. Two nodes are equal only if identical."""

    __slots__ = ("args", "data", "graph", "index", "op")

    def __init__(self, graph: Graph, op: str, args: tuple[Scalar, ...], data: Any = None) -> None:
        self.graph = graph
        self.op = op
        self.args = args
        self.data = data
        self.index = graph.size  # Operands come first, so this is a topological order.
        graph.size += 1
        if self.index > MAX_NODES:
            raise LimitError(
                f"This derivation needs more than {MAX_NODES:,} operations. "
                "Use a smaller model, or ask for forward or inverse dynamics alone."
            )

    def __repr__(self) -> str:
        return f"<{self.op} {self.index if self.data is None else self.data}>"

    def __neg__(self) -> Scalar:
        return self.args[0] if self.op == "neg" else self.graph.node("neg", (self,))

    def __add__(self, other: Scalar) -> Scalar:
        return _sum(self, other, False)

    def __sub__(self, other: Scalar) -> Scalar:
        return _sum(self, other, True)

    def __rsub__(self, other: Scalar) -> Scalar:
        return _sum(-self, other, False)

    def __mul__(self, other: Scalar) -> Scalar:
        return _product(self, other)

    def __truediv__(self, other: Scalar) -> Scalar:
        return divide(self, other)

    def __rtruediv__(self, other: Scalar) -> Scalar:
        return divide(other, self)

    __radd__ = __add__
    __rmul__ = __mul__


class Graph:
    """The nodes of one derivation."""

    def __init__(self) -> None:
        self.size = 0
        self.is_single = False  # Whether it will be evaluated in single precision.
        self._tables: dict[Hashable, dict[tuple[Scalar, ...], Node]] = defaultdict(dict)

    def tolerance(self, double: float, single: float) -> float:
        """Return the one of two allowances for rounding that suits the graph's precision."""
        return single if self.is_single else double

    def variable(self, label: object = None) -> Node:
        """Return a new free variable. `label` is what it stands for."""
        return Node(self, "var", (), label)

    def variables(self, count: int) -> list[Node]:
        return [self.variable() for _ in range(count)]

    def node(self, op: str, args: tuple[Scalar, ...], data: Hashable = None) -> Node:
        """Return the one node with this content, with no folding."""
        if data is not None:
            table = self._tables[op, data]
        else:  # 0.5 equals Fraction(1, 2), yet only the second may print as 1/2.
            table = self._tables[(op,) if args and type(args[0]) is float else op]
        node = table.get(args)
        if node is None:
            node = table[args] = Node(self, op, args, data)
        return node

    def apply(self, op: str, *args: Scalar, data: Hashable = None) -> Scalar:
        """Return `op` of `args`, folded where that is exact."""
        match op:
            case "add":
                return args[0] + args[1]
            case "sub":
                return args[0] - args[1]
            case "mul":
                return args[0] * args[1]
            case "div":
                return divide(*args)
            case "neg":
                return -args[0]
            case "select" | "guard" if type(args[0]) is not Node:
                return args[1] if args[0] else args[2] if op == "select" else Fraction(1, 2)
            case "select" if args[1] == args[2]:
                return args[1]
            case "grid" if type(args[0]) is not Node:
                return args[0]
            case "spline" if type(args[0]) is not Node:
                return data(args[0])  # type: ignore[operator]
        if op in FUNCTIONS:
            if not any(type(arg) is Node for arg in args):
                if (value := fold(op, args)) is not None:
                    return value
            elif (parity := FUNCTIONS[op].parity) and args[0].op == "neg":
                return parity * self.node(op, args[0].args)
        return self.node(op, args, data)

    def call(self, kernel: Kernel, **blocks: Any) -> dict[str, Any]:
        """Return the outputs of a numeric kernel, as nodes for the stages after it."""
        call = self.node("call", tuple(pack_blocks(kernel.arguments, blocks)), kernel)
        items = [self.node("item", (call,), i) for i in range(kernel.results)]
        return unpack_blocks(kernel.outputs, items)


class Kernel:
    """A numeric routine with branches, such as a pivoted solve, written once per back end.

    Subclasses are frozen dataclasses, whose fields are the routine's integer `sizes` and any
    `structure`. It takes its `arguments` as one flat array, in order, and returns its `outputs`
    likewise.
    """

    name: str
    structure: tuple[int, ...] | None = None  # Such as where a sparse argument's entries lie.
    needs: tuple[str, ...] = ()  # The kernels whose helpers it calls.
    is_gated = False  # Whether it is skipped, leaving nonsense, where its first argument is zero.

    @property
    def sizes(self) -> tuple[int, ...]:
        own: Any = self
        return tuple(getattr(self, x.name) for x in fields(own) if x.name != "structure")

    @property
    def arguments(self) -> Shapes:
        raise NotImplementedError

    @property
    def outputs(self) -> Shapes:
        raise NotImplementedError

    @property
    def results(self) -> int:
        """The number of values that it returns."""
        return sum(map(math.prod, self.outputs.values()))

    @property
    def scratch(self) -> int:
        """The number of values that it needs as working space in C."""
        raise NotImplementedError

    @property
    def effort(self) -> int:
        """A rough cost of one call, in operations."""
        return 4 * self.scratch

    def tangent(self, graph: Graph, given: Blocks, rates: Blocks) -> Blocks:
        """Return the derivatives of the outputs, from the arguments and their derivatives."""
        raise NotImplementedError


def divide(a: Scalar, b: Scalar) -> Scalar:
    """Return a / b, keeping a ratio of integers exact."""
    if type(b) is not Node:
        return a * (Fraction(1, b) if type(b) is int else 1 / b)
    if b.op == "neg":
        return -divide(a, b.args[0])
    if type(a) is not Node:
        if not a:
            return 0
        return -divide(-a, b) if a < 0 else b.graph.node("div", (_tidy(a), b))
    if a.op == "neg":
        return -divide(a.args[0], b)
    return 1 if a is b else b.graph.node("div", (a, b))


def dot(a: Iterable[Scalar], b: Iterable[Scalar]) -> Scalar:
    """Return the scalar product of two rows of any one length."""
    return sum(x * y for x, y in zip(a, b, strict=True))


def power(base: Scalar, exponent: int) -> Scalar:
    """Return an integer power, by squaring."""
    if exponent < 0:
        return divide(1, power(base, -exponent))
    if exponent < 2:
        return base if exponent else 1
    half = power(base, exponent // 2)
    return half * half * base if exponent % 2 else half * half


def unsigned(value: Scalar) -> Scalar:
    return value.args[0] if type(value) is Node and value.op == "neg" else value


def _tidy(number: Scalar) -> Scalar:
    """Make a whole Fraction an int, whose arithmetic is far quicker."""
    return number.numerator if type(number) is Fraction and number.denominator == 1 else number


def _sum(a: Node, b: Scalar, subtract: bool) -> Scalar:
    """Return a ± b with signs pulled outward, so that a - b and b - a share one node."""
    if type(b) is not Node:
        if not b:
            return a
        b = _tidy(-b if subtract else b)
        return -_sum(a.args[0], -b, False) if a.op == "neg" else a.graph.node("add", (b, a))
    negate = a.op == "neg"
    if negate:
        a, subtract = a.args[0], not subtract
    if b.op == "neg":
        b, subtract = b.args[0], not subtract
    if a is b:
        total = 0 if subtract else _product(a, 2)
    elif a.index < b.index:
        total = a.graph.node("sub" if subtract else "add", (a, b))
    else:
        total = a.graph.node("sub" if subtract else "add", (b, a))
        negate ^= subtract
    return -total if negate else total


def _product(a: Node, b: Scalar) -> Scalar:
    """Return a * b with the sign outside and numeric factors merged."""
    negate = a.op == "neg"
    if negate:
        a = a.args[0]
    if type(b) is not Node:
        if not b:
            return 0
        if b < 0:
            b, negate = -b, not negate
        if b != 1 and a.op == "mul" and type(a.args[0]) is not Node:
            merged = b * a.args[0]
            if type(merged) is not float or 1e-300 < abs(merged) < 1e300:
                b, a = merged, a.args[1]
        product = a if b == 1 else a.graph.node("mul", (_tidy(b), a))
    else:
        if b.op == "neg":
            b, negate = b.args[0], not negate
        if a is b and a.op == "sqrt":
            product = a.args[0]
        elif a is b and a.op == "abs":
            product = a.args[0] * a.args[0]
        else:
            product = a.graph.node("mul", (a, b) if a.index < b.index else (b, a))
    return -product if negate else product
