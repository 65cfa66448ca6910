"""A program as the instructions that interpret.c runs, and the C that serves every such tape."""

from collections import Counter
from typing import Any

import numpy as np

from eomgen.codegen.c import cache
from eomgen.codegen.c.printer import define, function_name, includes, kernel_call
from eomgen.codegen.program import Program
from eomgen.graph.functions import FUNCTIONS
from eomgen.graph.nodes import Kernel, Node, Scalar

ADD, MINUS_PRODUCT, MINUS_TERM, CLEAR, CALL, SPLINE, DIVIDE = 0, 1, 2, 4, 5, 6, 7
_OPS = [op for op in FUNCTIONS if op not in ("pi", "named", "grid")]  # `numeric` has folded those.
_CODES = {"div": DIVIDE} | {op: DIVIDE + 1 + k for k, op in enumerate(_OPS)}
_BINARY = {"atan2", "pow", "mod", "quotient", "min", "max", "lt", "le", "eq", "guard"}
_NOTHING = "-0"  # Adding this changes no number, nor the sign of a zero.

Step = tuple[Any, ...]  # An instruction, with nodes and numbers for its places.


def interpreter_source() -> str:
    def case(op: str) -> str:
        operands = "abc"[: 3 if op == "select" else 2 if op in _BINARY else 1]
        call = f"{function_name(op)}({', '.join(f'w[i->{x}]' for x in operands)})"
        return f"case {_CODES[op]}: w[i->to] = {call}; break;"

    return f'#define FUNCTIONS {" ".join(map(case, _OPS))}\n#include "interpret.c"'


def kernel_source(kernel: Kernel) -> str:
    """Return what calls a kernel of this kind, at any size."""
    count = 2 + len(kernel.sizes)
    sizes = [f"s[{k}]" for k in range(count)] + [f"s + {count}"] * (kernel.structure is not None)
    call = kernel_call(kernel, "w", sizes)
    return includes([kernel]) + define("EXPORT void run(real *w, const int32_t *s)", [call])


class Tape:
    """`work` is the length of the array in which its instructions have their places."""

    def __init__(self, program: Program) -> None:
        self.kernels: list[Kernel] = []
        self._sizes: list[int] = []
        self._tables: dict[Any, int] = {}  # Where each has its sizes.
        self._data: list[float] = []
        steps = self._fused(program)
        given = [x for step in steps.values() for x in step[2:]] + program.results
        constants: dict[Any, None] = dict.fromkeys(
            [_NOTHING, 1, *(x for x in given if type(x) is not Node)]
        )
        self.constants = len(constants)
        self._places = {x: i for i, x in enumerate([*program.leaves, *constants])}
        self.work = len(program.leaves) + self.constants + len(program.results)
        self._code: list[int] = []
        self._write(steps, program.results)
        self.instructions = np.array(self._code, np.int32).reshape(-1, 5)
        self.numbers = np.array([*map(float, constants), *self._data])
        self.sizes = np.array(self._sizes, np.int32)

    @property
    def digest(self) -> str:
        arrays = self.instructions, self.numbers, self.sizes
        summary = repr([self.work, self.constants, [x.name for x in self.kernels]])
        return cache.digest(b"".join([summary.encode(), *(x.tobytes() for x in arrays)]))

    @staticmethod
    def _fused(program: Program) -> dict[Node, Step]:
        """Return each node's instruction. A product that one sum alone reads is a part of that."""
        uses = Counter([a for node in program.nodes for a in node.args] + program.results)
        steps: dict[Node, Step] = {}
        for node in program.nodes:
            op, args = node.op, node.args
            if op == "mul":
                steps[node] = ADD, node, *args, _NOTHING
            elif op in ("add", "sub"):
                a, b = args
                if b in steps and b.op == "mul" and uses[b] == 1:
                    del steps[b]
                    steps[node] = MINUS_PRODUCT * (op == "sub"), node, *b.args, a
                elif a in steps and a.op == "mul" and uses[a] == 1:
                    del steps[a]
                    steps[node] = MINUS_TERM * (op == "sub"), node, *a.args, b
                else:
                    steps[node] = MINUS_TERM * (op == "sub"), node, a, 1, b
            elif op == "neg":
                steps[node] = MINUS_PRODUCT, node, args[0], 1, _NOTHING
            elif op == "call":
                steps[node] = CALL, node, *args
            elif op == "spline":
                steps[node] = SPLINE, node, args[0], node.data.period or 1, 1
            elif op != "item":
                steps[node] = _CODES[op], node, *args, *[1] * (3 - len(args))
        return steps

    def _write(self, steps: dict[Node, Step], results: list[Scalar]) -> None:
        """Give each value a place, which is free again after its last reading."""
        places, code, free = self._places, self._code, list[int]()
        last = {x: node for node, step in steps.items() for x in step[2:]}
        last |= dict.fromkeys(results)
        start = self.work - len(results)
        for node, step in steps.items():
            operands = step[2:]
            if step[0] == CALL:
                self._call(node)
            else:
                a, b, c = [places[x] for x in operands]
            free += {places[x] for x in operands if last[x] is node and x in steps}
            if step[0] == CALL:
                continue
            places[node] = to = free.pop() if free else self._reserve(1)
            code += (
                self._spline(node.data, to, a, b) if step[0] == SPLINE else (step[0], to, a, b, c)
            )
        self._copy(results, start)

    def _reserve(self, count: int) -> int:
        self.work += count
        return self.work - count

    def _copy(self, values: Any, start: int) -> None:
        places = self._places
        self._code += CLEAR, start, len(values), 0, 0
        for to, value in enumerate(values, start):
            if value:
                self._code += ADD, to, places[value], places[1], places[_NOTHING]

    def _call(self, node: Node) -> None:
        kernel, given = node.data, len(node.args)
        start = self._reserve(2 * (given + kernel.results) + kernel.scratch)
        self._copy(node.args, start)
        self._code += CALL, start, len(self.kernels), len(self._sizes), 0
        self.kernels.append(kernel)
        self._sizes += given, kernel.results, *kernel.sizes, *(kernel.structure or ())
        for i in range(kernel.results):
            self._places[node.graph.node("item", (node,), i)] = start + given + i

    def _spline(self, table: Any, to: int, argument: int, period: int) -> tuple[int, ...]:
        if table not in self._tables:
            self._tables[table] = len(self._sizes)
            self._sizes += len(self._data), len(table.pieces), len(table.columns)
            self._data += table.columns.T.ravel().tolist()
        if not table.period:
            return SPLINE, to, argument, self._tables[table], 0
        return _CODES["mod"], to, argument, period, 0, SPLINE, to, to, self._tables[table], 0
