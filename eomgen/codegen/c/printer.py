"""The C printer. One body serves doubles and, through c/real.h, vectors of them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from eomgen.codegen.printer import Printer, rows
from eomgen.codegen.program import Program
from eomgen.graph.nodes import Node, Scalar, unsigned
from eomgen.graph.passes import reachable
from eomgen.graph.spline import PiecewisePolynomial

CHUNK = 700  # Statements in one function. Compilers take more than linear time on longer ones.
UNIT = 2  # Such functions in one run of the compiler. The runs share the processors.
# The functions of c/functions.h.
OWN = {"sign", "min", "max", "lt", "le", "eq", "select", "guard", "inverse", "mod", "quotient"}


class Statement(NamedTuple):
    text: str
    reads: Sequence[Node] = ()
    defines: Node | None = None


class CPrinter(Printer):
    """Prints standard C99 that fills `out`, and keeps what it must in the array `w`."""

    not_finite: Mapping[str, str] = {"nan": "NAN", "inf": "INFINITY", "-inf": "-INFINITY"}
    real = stored = "double"  # The types of values, and of tables.
    zero = "0.0"

    def __init__(self, program: Program, names: Mapping[Node, str], kept: Iterable[Node] = ()):
        super().__init__(program, names, kept)
        self.program = program
        self.work = 0  # The length of `w`.
        self.helpers: set[str] = set()
        self._results: dict[Node, int] = {}  # Where each kernel leaves its results.
        self._stores: dict[Scalar, list[int]] = defaultdict(list)
        for i, result in enumerate(program.results):
            self._stores[unsigned(result) if type(result) is Node else None].append(i)

    def body(self, parameters: Mapping[str, str]) -> tuple[list[str], list[str]]:
        """Return the definitions that the body needs, and the body.

        `parameters` gives the type of each name that the body uses.
        """
        lines = list(self._lines())
        chunks = [lines[i : i + CHUNK] for i in range(0, len(lines), CHUNK)] or [[]]
        bodies = list(self._joined(chunks))
        definitions = list(map(self._define_table, self.tables))
        if len(bodies) == 1:
            return definitions, bodies[0]
        signature = ", ".join(kind + name for name, kind in parameters.items())
        unused = " ".join(f"(void){name};" for name in parameters)
        names = [f"{self.program.name}_part{k}" for k in range(len(bodies))]
        for name, text in zip(names, bodies, strict=True):
            definitions.append(self.part(f"{name}({signature})", [unused, *text]))
        return definitions, [f"{name}({', '.join(parameters)});" for name in names]

    def part(self, head: str, body: Iterable[str]) -> str:
        return define(f"static void {head}", body)

    def table(self, table: PiecewisePolynomial) -> str:
        return f"{self.program.name}_{super().table(table)}"

    def rows(self, table: PiecewisePolynomial) -> list[list[float]]:
        return rows(table)

    def _define_table(self, table: PiecewisePolynomial) -> str:
        text = "".join(f"    {', '.join(map(self.number, row))},\n" for row in self.rows(table))
        return f"static const {self.stored} {self.table(table)}[] = {{\n{text}}};"

    def operand(self, value: Scalar) -> str:
        """Return a value that stands alone, where nothing widens a number to `real`."""
        return self.text(value)

    def function(self, op: str, args: Iterable[Scalar]) -> str:
        if op in OWN:
            self.helpers.add(op)
        return f"{function_name(op)}({', '.join(map(self.operand, args))})"

    def spline(self, argument: str, table: PiecewisePolynomial) -> str:
        self.helpers.add("spline")
        size = f"{len(table.pieces)}, {len(table.columns)}"
        return f"eg_spline({argument}, {self.table(table)}, {size})"

    def item(self, call: Node, index: int) -> str:
        return f"w[{self._results[call] + index}]"

    def kernel(self, kernel: Any, given: int, start: int) -> str:
        """Return a call whose `given` arguments, results and scratch follow from `start` in `w`."""
        places = (start, start + given, start + given + kernel.results)
        operands = [*map(str, kernel.sizes), *(f"w + {place}" for place in places)]
        return f"eg_{kernel.name}({', '.join(operands)});"

    def reserve(self, count: int) -> int:
        self.work += count
        return self.work - count

    def computed(self) -> Iterator[Statement]:
        for node in self.statements:
            yield from self.statement(node)

    def statement(self, node: Node) -> Iterator[Statement]:
        if node.op == "call":
            given = len(node.args)
            start = self.reserve(given + node.data.results + node.data.scratch)
            self._results[node] = start + given
            self.helpers.add(node.data.name)
            yield from self._fill(
                "w", dict(enumerate(node.args, start)), range(start, start + given)
            )
            yield Statement(self.kernel(node.data, given, start))
            return
        name = self.names[node] = f"v{len(self.names)}"
        text = f"const {self.real} {name} = {self.formula(node)};"
        yield Statement(text, list(self.reads(node.args)), node)
        # A result is stored at once, which frees its register.
        yield from self._fill(
            "out", {i: self.program.results[i] for i in self._stores.pop(node, ())}
        )

    def _lines(self) -> Iterator[Statement]:
        results = self.program.results
        constants = {i: results[i] for i in self._stores.pop(None, ())}
        yield from self._fill("out", constants, range(len(results)))
        yield from self.computed()
        yield from self._fill("out", {i: results[i] for row in self._stores.values() for i in row})

    def _fill(
        self, array: str, values: Mapping[int, Scalar], span: range = range(0)
    ) -> Iterator[Statement]:
        """Store values. Where many are zero, one loop clears the whole `span` first."""
        if span and sum(not value for value in values.values()) > 64:
            yield Statement(
                f"for (int i = {span.start}; i < {span.stop}; ++i) {array}[i] = {self.zero};"
            )
            values = {i: value for i, value in values.items() if value}
        for i, value in values.items():
            yield Statement(f"{array}[{i}] = {self.operand(value)};", list(self.reads([value])))

    def _joined(self, chunks: list[list[Statement]]) -> Iterator[list[str]]:
        """Pass values from chunk to chunk through `w`, reusing each place once it is free."""
        last = {node: k for k, chunk in enumerate(chunks) for line in chunk for node in line.reads}
        places: dict[Node, int] = {}
        free: list[int] = []
        for k, chunk in enumerate(chunks):
            text, present = [], set()
            for line in chunk:
                for node in line.reads:
                    if node in places and node not in present:
                        present.add(node)
                        text.append(f"const {self.real} {self.names[node]} = w[{places[node]}];")
                text.append(line.text)
                if line.defines and last.get(line.defines, k) > k:
                    present.add(line.defines)
                    places[line.defines] = free.pop() if free else self.reserve(1)
                    text.append(f"w[{places[line.defines]}] = {self.names[line.defines]};")
            free += [places.pop(node) for node in list(places) if last[node] == k]
            yield text


class NativePrinter(CPrinter):
    """Prints a `Run` of real.h, for our own compiler flags. With -DUNIT=k it is one of `units`."""

    real = "real"
    zero = "REAL(0.0)"

    def __init__(self, program: Program) -> None:
        late: set[Node] = set()
        self._waves: dict[Node, list[Node]] = defaultdict(list)  # By their angle.
        for node in program.nodes:
            if not late.isdisjoint(node.args) or node.op == "call":
                late.add(node)
            elif node.op in ("sin", "cos"):
                late.add(node)
                self._waves[node.args[0]].append(node)
        names = {node: f"x[{i}]" for i, node in enumerate(program.leaves)}
        super().__init__(program, names, kept=self._waves)
        self._parts = 0
        self._structures: dict[tuple[int, ...], str] = {}

    @property
    def units(self) -> int:
        return max(1, -(-self._parts // UNIT))

    def part(self, head: str, body: Iterable[str]) -> str:
        self._parts += 1
        text = define(f"__attribute__((noinline)) void {head}", body)
        return f"void {head};\n{_in_unit(self.units - 1, text)}"

    def source(self) -> str:
        parameters = {
            "x": "const real *restrict ",
            "out": "real *restrict ",
            "w": "real *restrict ",
        }
        definitions, body = self.body(parameters)
        kernels = (node.data for node in self.statements if node.op == "call")
        signature = ", ".join(kind + name for name, kind in parameters.items())
        tables = [
            f"static const int32_t {name}[] = {{{', '.join(map(str, numbers))}}};"
            for numbers, name in self._structures.items()
        ]
        entry = define(f"EXPORT void run({signature}, Code *code)", body)
        entry += f"EXPORT const int64_t work = {self.work};\n"
        return "\n".join([includes(kernels), *tables, *definitions, _in_unit(0, entry)])

    def operand(self, value: Scalar) -> str:
        return self.text(value) if type(value) is Node else f"REAL({self.number(value)})"

    def kernel(self, kernel: Any, given: int, start: int) -> str:
        sizes = [given, kernel.results, *kernel.sizes]
        if kernel.structure is not None:
            name = f"structure{len(self._structures)}"
            sizes.append(self._structures.setdefault(kernel.structure, name))
        self.reserve(given + kernel.results)  # For one lane's own copy.
        return kernel_call(kernel, f"w + {start}", sizes)

    def computed(self) -> Iterator[Statement]:
        """Take the sines and cosines first, four angles at a time."""
        angles = list(self._waves)
        early = set(reachable(angles))
        for node in self.statements:
            if node in early:
                yield from self.statement(node)
        for i in range(0, len(angles), 4):
            four, start = angles[i : i + 4], self.reserve(8)
            operands = ", ".join(map(self.operand, [*four, 0, 0, 0][:4]))
            yield Statement(
                f"eg_sincos({len(four)}, {operands}, w + {start});", list(self.reads(four))
            )
            for k, angle in enumerate(four):
                for wave in self._waves[angle]:
                    self.names[wave] = f"w[{start + k + 4 * (wave.op == 'cos')}]"
        for node in self.statements:
            if node not in self.names and node not in early:
                yield from self.statement(node)


def define(head: str, body: Iterable[str]) -> str:
    return "\n".join([head, "{", *(f"    {line}" for line in body), "}", ""])


def function_name(op: str) -> str:
    return f"eg_{op}" if op in OWN else "fabs" if op == "abs" else op


def kernel_call(kernel: Any, place: str, sizes: Iterable[object]) -> str:
    """`sizes` starts with the numbers of its arguments and of its results."""
    call = f"KERNEL(eg_{kernel.name}, {place}, {', '.join(map(str, sizes))});"
    return f"if (anywhere(*({place}))) {call}" if kernel.is_gated else call


def includes(kernels: Iterable[Any]) -> str:
    names = dict.fromkeys(name for kernel in kernels for name in (*kernel.needs, kernel.name))
    return "".join(f'#include "{name}.h"\n' for name in (*names, "elementary"))


def _in_unit(unit: int, text: str) -> str:
    return f"#if !defined(UNIT) || UNIT == {unit}\n{text}#endif"
