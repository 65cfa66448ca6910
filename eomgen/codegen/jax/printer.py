"""The JAX printer. A short program is written out, and a long one becomes tables for a loop.

XLA fuses scalar operations by copying them into each use, so its time to compile and to run grows
far faster than the program. The loop does many operations of one form at each step instead.
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from eomgen.codegen.printer import INFIX
from eomgen.codegen.program import Program
from eomgen.codegen.python_printer import FORMS, PythonPrinter, table_text
from eomgen.dynamics.constraints.scales import Scales
from eomgen.dynamics.constraints.solve import ConstrainedSolve
from eomgen.graph.blocks import pack_blocks, unpack_blocks
from eomgen.graph.functions import EVEN
from eomgen.graph.nodes import Node, Scalar, unsigned
from eomgen.graph.passes import Substitution

SUPPORT = ("numpy/support", "jax/support")
WRITTEN_OUT = 150  # Operations. Past this, the loop is quicker.


def source(program: Program) -> str:
    """Return a function from an array of the program's leaves to its results, both by rows."""
    program = program.with_results(_Differentiable(program).each(program.results))
    if program.operations <= WRITTEN_OUT and len(program.results) <= WRITTEN_OUT:
        return _Short(program).source()
    return _Long(program).source()


class _Differentiable(Substitution):
    """Gives JAX our derivatives: even ones at a tie, and none through a solve's scales.

    Those may be NaN, and zero times that is NaN.
    """

    def __init__(self, program: Program) -> None:
        super().__init__()
        self._frozen = Substitution({x: x.graph.node("frozen", (x,)) for x in program.leaves})

    def visit(self, node: Node, operands: list[Scalar]) -> Scalar:
        if node.data == EVEN:
            apply = node.graph.apply
            return 0.5 * apply(node.op, *operands) + 0.5 * apply(node.op, *operands[::-1])
        if node.op == "call" and isinstance(solve := node.data, ConstrainedSolve):
            given, original = (unpack_blocks(solve.arguments, x) for x in (operands, node.args))
            given |= {name: self._frozen.each(original[name]) for name in Scales._fields}
            operands = pack_blocks(solve.arguments, given)
        return super().visit(node, operands)


class _Short(PythonPrinter):
    def formula(self, node: Node) -> str:
        text = super().formula(node)
        return text.replace("(", "(implicit_", 1) if node.op == "call" else text


class Monomial(NamedTuple):
    """A number times up to two nodes."""

    factor: float
    nodes: tuple[Node, ...] = ()


class Lane(NamedTuple):
    """An operation as the loop takes it. Arithmetic is (first + second) / third."""

    first: Monomial
    second: Monomial = Monomial(-0.0)  # Adding it changes nothing, not even the sign of a zero.
    third: Node | None = None

    @property
    def reads(self) -> list[Node]:
        return [*self.first.nodes, *self.second.nodes, *([self.third] if self.third else [])]


class _Long:
    """One loop runs up to each kernel, and one after the last. A step has one kind of operation."""

    def __init__(self, program: Program) -> None:
        self._program = program
        operands = [a for node in program.nodes if node.op != "neg" for a in node.args]
        uses = Counter(map(unsigned, [*operands, *program.results]))
        self._lone = {node for node in program.nodes if node.op == "mul" and uses[node] == 1}
        self._lanes: dict[Node, Lane] = {}
        self._reads: dict[Node, list[Node]] = {}
        self._items: dict[Node, list[Node]] = defaultdict(list)
        self._left = Counter(_nodes(program.results))  # The readings that each node has to come.
        for node in reversed(program.nodes):
            if node.op == "item":
                self._items[node.args[0]].append(node)
            elif self._left[node] or node.op == "call":
                if node.op != "call":
                    self._lanes[node] = self._lane(node)
                lane = self._lanes.get(node)
                self._reads[node] = lane.reads if lane else _nodes(node.args)
                self._left.update(self._reads[node])
        self._places = {node: i for i, node in enumerate(program.leaves, 1)}
        self._free = [i for node, i in self._places.items() if not self._left[node]]
        self._count, self._widest = 1 + len(self._places), 0
        self._tables: list[str] = []

    def source(self) -> str:
        lines: list[str] = []
        for calls, others in self._stages():
            lines += map(self._call, calls)
            lines += [self._sweep(others)] if others else []
        results = self._program.results
        lines.append(f"return {self._read(results) if results else []}")
        lines.insert(0, f"w = registers(x, {self._count + self._widest})")
        body = "".join(f"    {line}\n" for line in lines)
        return f"{''.join(self._tables)}\n\ndef _{self._program.name}(x):\n{body}"

    def _lane(self, node: Node) -> Lane:
        """Take in the operands that nothing else reads, as far as the form allows."""
        if node.op == "select":
            return Lane(self._term(node.args[1]), self._term(node.args[2]), unsigned(node.args[0]))
        if node.op not in INFIX:
            return Lane(self._term(node.args[0]), self._term([*node.args, 0][1]))
        a, b = node.args
        if node.op == "div":
            return Lane(self._term(a), third=b)
        if node.op == "mul":
            return Lane(self._product(node))
        factor, nodes = self._term(b)
        return Lane(self._term(a), Monomial(factor if node.op == "add" else -factor, nodes))

    def _term(self, value: Scalar) -> Monomial:
        factor, nodes = _signed(value)
        if nodes and nodes[0] in self._lone:
            own, nodes = self._product(nodes[0])
            factor *= own
        return Monomial(factor, nodes)

    def _product(self, node: Node) -> Monomial:
        a, b = map(_signed, node.args)
        b = b if a.nodes else self._term(node.args[1])
        return Monomial(a.factor * b.factor, a.nodes + b.nodes)

    def _stages(self) -> Iterator[tuple[list[Node], list[Node]]]:
        """Yield some kernels, and then all else that needs no later one."""
        stage: dict[Node, int] = defaultdict(int)
        groups: dict[int, tuple[list[Node], list[Node]]] = defaultdict(lambda: ([], []))
        for node, reads in reversed(self._reads.items()):
            k = max((stage[x] for x in reads), default=0) + (node.op == "call")
            stage |= dict.fromkeys([node, *self._items.get(node, ())], k)
            groups[k][node.op != "call"].append(node)
        return (groups[k] for k in sorted(groups))

    def _sweep(self, nodes: list[Node]) -> str:
        kinds: dict[object, int] = {}
        forms, steps = [], []
        for step in self._steps(nodes):
            if (kind := _kind(step[0])) not in kinds:
                kinds[kind] = len(kinds)
                forms.append(f"    lambda a, b, c: {self._form(step[0])},\n")
            steps.append(f"    ({kinds[kind]}, {self._step(step)}),\n")
        tables = (self._table(f"[\n{''.join(lines)}]") for lines in (forms, steps))
        return f"w = sweep(w, {', '.join(tables)})"

    def _form(self, node: Node) -> str:
        if node.op in INFIX:
            return "(a + b) / c"
        if node.op == "spline":
            argument = f"mod(a, {node.data.period!r})" if node.data.period else "a"
            return f"spline({argument}, {self._table(table_text(node.data))})"
        names = "cab" if node.op == "select" else "ab"[: len(node.args)]
        return FORMS.get(node.op, f"{node.op}({', '.join(names)})").format(*names)

    def _steps(self, nodes: list[Node]) -> Iterator[list[Node]]:
        """Fill steps of one width, taking first the nodes with the longest chains after them."""
        readers: dict[Node, list[Node]] = {node: [] for node in nodes}
        waiting, height = dict.fromkeys(nodes, 0), dict.fromkeys(nodes, 0)
        for node in reversed(nodes):
            height[node] = 1 + max((height[x] for x in readers[node]), default=0)
            for operand in self._reads[node]:
                if operand in readers:
                    readers[operand].append(node)
                    waiting[node] += 1
        width = math.ceil(len(nodes) / max(height.values()))
        self._widest = max(self._widest, width)
        ready: dict[object, list[tuple[int, int, Node]]] = defaultdict(list)  # A heap of each kind.
        freed = [node for node in nodes if not waiting[node]]
        while freed or any(ready.values()):
            for node in freed:
                heapq.heappush(ready[_kind(node)], (-height[node], node.index, node))
            heap = min(filter(None, ready.values()), key=lambda heap: heap[0])
            step = [heapq.heappop(heap)[2] for _ in range(min(width, len(heap)))]
            after = [reader for node in step for reader in readers[node]]
            for reader in after:
                waiting[reader] -= 1
            freed = [reader for reader in dict.fromkeys(after) if not waiting[reader]]
            yield step

    def _step(self, nodes: list[Node]) -> str:
        entries = []
        for first, second, third in map(self._lanes.__getitem__, nodes):
            groups = (*first.nodes, None, None)[:2], (*second.nodes, None, None)[:2], (third,)
            places = [self._places[x] if x else 0 for group in groups for x in group]
            entries.append((*places, first.factor, second.factor))
        return str([(to, *x) for to, x in zip(self._placed(nodes, nodes), entries, strict=True)])

    def _call(self, node: Node) -> str:
        items, sizes = self._items[node], ", ".join(map(str, node.data.sizes))
        given = f"np.moveaxis({self._read(node.args)}, 0, -1)"
        value = f"np.moveaxis(implicit_{node.data.name}({sizes}, {given}), -1, 0)"
        chosen = f"np.array({[item.data for item in items]})"
        return f"w = write(w, {self._placed([node], items)}, {value}[{chosen}])"

    def _read(self, values: Sequence[Scalar]) -> str:
        pairs = [(k, self._places[nodes[0]] if nodes else 0) for k, nodes in map(_signed, values)]
        return f"read(w, {self._table(str(pairs))})"

    def _placed(self, computed: list[Node], results: list[Node]) -> list[int]:
        """Free what `computed` reads for the last time, and then find places for `results`."""
        for operand in (x for node in computed for x in self._reads[node]):
            self._left[operand] -= 1
            if not self._left[operand]:
                self._free.append(self._places[operand])
        for node in results:
            self._count += not self._free
            self._places[node] = self._free.pop() if self._free else self._count - 1
        return [self._places[node] for node in results]

    def _table(self, text: str) -> str:
        name = f"_{self._program.name}_table{len(self._tables)}"
        self._tables.append(f"{name} = {text}\n")
        return name


def _kind(node: Node) -> object:
    return None if node.op in INFIX else (node.op, node.data)


def _signed(value: Scalar) -> Monomial:
    if type(value) is not Node:
        return Monomial(float(value))
    return Monomial(-1.0, value.args) if value.op == "neg" else Monomial(1.0, (value,))


def _nodes(values: Sequence[Scalar]) -> list[Node]:
    return [unsigned(value) for value in values if type(value) is Node]
