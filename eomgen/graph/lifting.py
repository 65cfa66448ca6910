"""From the graph back to SymPy, operation for operation."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import sympy as sp

from eomgen.graph.functions import FUNCTIONS
from eomgen.graph.named import NamedExpression
from eomgen.graph.nodes import Node, Scalar, unsigned
from eomgen.graph.passes import ARITHMETIC, Pass, reachable

LINE = 12  # Operations that a step may hold before it is split.


def lift_number(value: Scalar) -> sp.Expr:
    return sp.Float(value) if isinstance(value, float) else sp.Rational(value)


def lift_operation(op: str, data: Any, operands: Sequence[sp.Expr]) -> sp.Expr:
    if op == "named":
        return NamedExpression(data, *operands)
    if op == "spline":
        return data.of(*operands)
    if op == "grid":
        return data.of(*operands[1:])
    return (ARITHMETIC.get(op) or FUNCTIONS[op].symbolic)(*operands)


class Lifting(Pass):
    """Expressions with nothing simplified. A variable's label is its symbol."""

    def constant(self, value: Scalar) -> sp.Expr:
        return lift_number(value)

    def visit(self, node: Node, operands: list[sp.Expr]) -> sp.Expr:
        return node.data if node.op == "var" else lift_operation(node.op, node.data, operands)


def named_steps(
    results: Sequence[Scalar], names: Mapping[Node, str], taken: set[str]
) -> tuple[list[tuple[sp.Symbol, sp.Expr]], list[sp.Expr]]:
    """Return assignments, in order, and the results written in what they assign.

    A node is a step if `names` names it, if it is used more than once, or if it has grown long.
    No step takes a name in `taken`.
    """
    nodes = reachable(results)
    if expansions := {x.args[0] for x in nodes if x.op == "grid"}:  # A grid prints by its name.
        nodes = reachable(results, expansions)
    operands = (a for node in nodes if node.op != "neg" for a in node.args)
    uses = Counter(map(unsigned, [*results, *operands]))
    signed = {unsigned(node): (node.op == "neg", name) for node, name in names.items()}

    lifting, steps, taken, count = Lifting(), [], set(taken), 0
    length: dict[Scalar, int] = {}
    for node in nodes:
        value = lifting(node)
        size = sum(length.get(a, 0) for a in node.args) + (node.op not in ("var", "neg"))
        plain = node.op in ("var", "neg", "pi", "lt", "le", "eq", "guard") or value.is_number
        if not plain and (node in signed or uses[node] > 1 or size >= LINE):
            negate, name = signed.get(node, (False, None))
            while name is None or name in taken:
                count += 1
                name = f"x_{count}"
            taken.add(name)
            symbol = sp.Symbol(name, real=True)
            steps.append((symbol, -value if negate else value))
            lifting.known[node], size = -symbol if negate else symbol, 0
        length[node] = size
    return steps, lifting.each(results)
