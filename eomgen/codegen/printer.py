"""What every language's printer shares: which nodes get a statement, and infix expressions."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from eomgen.codegen.program import Program
from eomgen.graph.nodes import Node, Scalar, unsigned
from eomgen.graph.spline import PiecewisePolynomial

INFIX = {"add": (" + ", 1), "sub": (" - ", 1), "mul": ("*", 2), "div": ("/", 2)}
LINE = 6  # Operations that one statement may hold.


class Printer:
    """`names` holds the text of each leaf. A subclass adds that of each statement it prints."""

    not_finite: Mapping[str, str]  # How to write "nan", "inf" and "-inf".

    def __init__(self, program: Program, names: Mapping[Node, str], kept: Iterable[Node] = ()):
        self.names = dict(names)
        self.tables: dict[PiecewisePolynomial, int] = {}
        roots = [*program.results, *kept]
        uses = Counter(unsigned(a) for n in program.nodes if n.op != "neg" for a in n.args)
        uses.update(unsigned(root) for root in roots * 2)
        self._inlined: dict[Node, int] = {}  # With the operations that each one holds.
        self.statements = []
        for node in program.nodes:
            size = sum(self._inlined.get(a, 0) for a in node.args) + (node.op in INFIX)
            if node.op in ("neg", "item") or (node.op in INFIX and uses[node] < 2 and size < LINE):
                self._inlined[node] = size
            else:
                self.statements.append(node)

    def reads(self, values: Iterable[Scalar]) -> Iterator[Node]:
        """Yield the statements and leaves whose names appear in the text of `values`."""
        for value in values:
            if type(value) is Node:
                yield from self.reads(value.args) if value in self._inlined else (value,)

    def text(self, value: Scalar, binding: int = 0) -> str:
        """Return an operand, in brackets unless it binds at least as tightly as `binding`."""
        if type(value) is not Node:
            return self.number(value) if not value < 0 or not binding else f"({self.number(value)})"
        if value not in self._inlined:
            return self.names[value]
        own = INFIX[value.op][1] if value.op in INFIX else 1 if value.op == "neg" else 3
        return self.formula(value) if own >= binding else f"({self.formula(value)})"

    def formula(self, node: Node) -> str:
        """Return the text that computes a node."""
        if node.op in INFIX:
            sign, binding = INFIX[node.op]
            return self.text(node.args[0], binding) + sign + self.text(node.args[1], binding + 1)
        if node.op == "neg":
            return "-" + self.text(node.args[0], 2)
        if node.op == "item":
            return self.item(node.args[0], node.data)
        if node.op == "spline":
            (x,), period = node.args, node.data.period
            argument = self.function("mod", (x, period)) if period else self.text(x)
            return self.spline(argument, node.data)
        return self.function(node.op, node.args)

    def number(self, value: Scalar) -> str:
        text = repr(float(value))
        return text if math.isfinite(value) else self.not_finite[text]

    def table(self, table: PiecewisePolynomial) -> str:
        """Return the name of a table's data, which the printer defines once."""
        return f"table{self.tables.setdefault(table, len(self.tables))}"

    def function(self, op: str, args: Iterable[Scalar]) -> str:
        return f"{op}({', '.join(map(self.text, args))})"

    def spline(self, argument: str, table: PiecewisePolynomial) -> str:
        return f"spline({argument}, {self.table(table)})"

    def item(self, call: Node, index: int) -> str:
        return f"{self.names[call]}[{index}]"


def rows(table: PiecewisePolynomial) -> list[list[float]]:
    """Return a row for each piece: where it starts, then its coefficients, highest first.

    The first row's start is the first break too, as that piece is measured from there.
    """
    found: list[list[float]] = table.columns.T.tolist()
    return found
