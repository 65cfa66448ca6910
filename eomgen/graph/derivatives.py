"""Exact derivatives: forward along one direction, and backward from many results at once."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from eomgen.errors import ModelError
from eomgen.graph.blocks import pack_blocks, unpack_blocks
from eomgen.graph.functions import EVEN, FUNCTIONS, HALF
from eomgen.graph.nodes import Node, Scalar, divide
from eomgen.graph.passes import Pass, count_operations, reachable

Direction = Node | Mapping[Node, Scalar]  # One variable, or the rates of several.
MAX_COLUMNS = 50


def partials(node: Node) -> Sequence[Scalar]:
    """Return the partial derivative of a node by each of its operands."""
    args, apply = node.args, node.graph.apply
    match node.op:
        case "add":
            return 1, 1
        case "sub":
            return 1, -1
        case "mul":
            return args[1], args[0]
        case "neg":
            return (-1,)
        case "div":
            inverse = divide(1, args[1])
            return inverse, -node * inverse
        case "min" | "max" if node.data == EVEN:
            lead = apply("sign", args[0] - args[1]) * (HALF if node.op == "max" else -HALF)
            return HALF + lead, HALF - lead
        case "spline":
            return (apply("spline", *args, data=node.data.derivative),)
        case "grid":
            return 0, *(node.data.derivative(k).on(node.graph, *args[1:]) for k in (0, 1))
        case "call" | "item":
            raise ModelError("A solved acceleration or force cannot be differentiated here.")
    rule = FUNCTIONS[node.op].partials
    return rule(apply, node, *args) if rule else [0] * len(args)


class Tangent(Pass):
    """Derivatives along one direction, given those of the variables; the rest are held."""

    def constant(self, value: Scalar) -> Scalar:
        return 0

    def visit(self, node: Node, operands: list[Scalar]) -> Scalar:
        if not any(operands):
            return 0
        match node.op:
            case "add":
                return operands[0] + operands[1]
            case "sub":
                return operands[0] - operands[1]
            case "mul":
                (a, b), (da, db) = node.args, operands
                return b * da + a * db if da and db else b * da if da else a * db
            case "select":
                return node.graph.apply("select", node.args[0], *operands[1:])
            case "call":
                kernel = node.data
                given, rates = (unpack_blocks(kernel.arguments, x) for x in (node.args, operands))
                return pack_blocks(kernel.outputs, kernel.tangent(node.graph, given, rates))
            case "item":
                return operands[0][node.data]
        return sum(d * rate for d, rate in zip(partials(node), operands, strict=True))


def jacobian(
    results: Sequence[Scalar], variables: Iterable[Direction], lower: bool = False
) -> list[list[Scalar]]:
    """Return the rows of d results / d variables. With `lower`, all above the diagonal is 0."""
    seeds = [{x: 1} if isinstance(x, Node) else x for x in variables]
    nodes = reachable(results)
    wanted = _columns_below(results, nodes) if lower else {}
    reach: dict[Scalar, int] = defaultdict(int)  # A bit for each column that moves the node.
    for k, seed in enumerate(seeds):
        for variable in seed:
            reach[variable] |= 1 << k
    moved = []
    for node in nodes:
        bits = 0
        for operand in node.args:
            bits |= reach.get(operand, 0) if type(operand) is Node else 0
        if bits:
            reach[node] |= bits
            moved.append((node, bits & wanted.get(node, -1)))
    columns = []
    for k, seed in enumerate(seeds):
        tangent, bit = Tangent(seed), 1 << k
        rates = tangent.known
        for node in [node for node, bits in moved if bits & bit]:
            operands = [rates.get(a, 0) if type(a) is Node else 0 for a in node.args]
            if rate := tangent.visit(node, operands):
                rates[node] = rate
        column = [rates.get(r, 0) if type(r) is Node else 0 for r in results]
        columns.append([0] * k + column[k:] if lower else column)
    return [[column[i] for column in columns] for i in range(len(results))]


def _columns_below(results: Sequence[Scalar], nodes: list[Node]) -> dict[Node, int]:
    """Give each node a bit for every column up to the diagonal of the last row that needs it."""
    wanted = {x: (2 << i) - 1 for i, x in enumerate(results) if type(x) is Node}
    for node in reversed(nodes):
        for operand in node.args:
            if type(operand) is Node:
                wanted[operand] = wanted.get(operand, 0) | wanted[node]
    return wanted


def pull_back(weighted: Iterable[tuple[Scalar, Scalar]], variables: Sequence[Node]) -> list[Scalar]:
    """Return the sum of weight * d result / d variable over (weight, result) pairs.

    The weights are held. One backward sweep serves every variable.
    """
    adjoint: dict[Node, Scalar] = defaultdict(int)
    for weight, result in weighted:
        if type(result) is Node:
            adjoint[result] += weight
    active = set(variables)
    path = []
    for node in reachable(adjoint):
        if any(type(a) is Node and a in active for a in node.args):
            active.add(node)
            path.append(node)
    for node in reversed(path):
        weight = adjoint.pop(node, 0)
        if not weight:
            continue
        if node.op == "select":
            apply, condition = node.graph.apply, node.args[0]
            adjoints = [0, apply("select", condition, weight, 0)]
            adjoints.append(apply("select", condition, 0, weight))
        else:
            adjoints = [
                weight * d if type(a) is Node and a in active else 0
                for a, d in zip(node.args, partials(node), strict=True)
            ]
        for operand, part in zip(node.args, adjoints, strict=True):
            if part and type(operand) is Node:
                adjoint[operand] += part
    return [adjoint.get(variable, 0) for variable in variables]


def gradient(result: Scalar, variables: Sequence[Node]) -> list[Scalar]:
    return pull_back([(1, result)], variables)


def shorter_jacobian(results: Sequence[Scalar], variables: Sequence[Node]) -> list[list[Scalar]]:
    """Return `jacobian`, by rows or by columns. Along a chain the latter cost its square."""
    if not results:
        return []
    rows = [gradient(result, variables) for result in results]
    if sum(map(any, zip(*rows, strict=True))) > MAX_COLUMNS:
        return rows
    columns = jacobian(results, variables)
    return min(columns, rows, key=lambda J: count_operations([*results, *chain(*J)]))
