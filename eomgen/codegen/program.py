"""A function on the graph, and the rewrites that prepare it for numbers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from eomgen.graph.nodes import Node, Scalar, divide
from eomgen.graph.passes import Rounding, Substitution, reachable


@dataclass(frozen=True)
class Program:
    """`results`, laid out in `shape`, from named vectors or scalars and from the parameters."""

    name: str
    arguments: Mapping[str, Node | Sequence[Node]]
    parameters: Sequence[Node]
    results: Sequence[Scalar]
    shape: tuple[int, ...]

    @cached_property
    def vectors(self) -> dict[str, Sequence[Node]]:
        """The arguments, with each scalar as a vector of one."""
        return {k: [x] if isinstance(x, Node) else x for k, x in self.arguments.items()}

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {k: () if isinstance(x, Node) else (len(x),) for k, x in self.arguments.items()}

    @cached_property
    def leaves(self) -> list[Node]:
        """Every argument's entries, then the parameters."""
        return [x for vector in (*self.vectors.values(), self.parameters) for x in vector]

    @cached_property
    def nodes(self) -> list[Node]:
        """What there is to compute, operands first."""
        return reachable(self.results, set(self.leaves))

    @cached_property
    def used(self) -> set[str]:
        """The arguments that the results depend on."""
        read = {*self.results, *(a for node in self.nodes for a in node.args)}
        return {name for name, vector in self.vectors.items() if not read.isdisjoint(vector)}

    @cached_property
    def operations(self) -> int:
        """Arithmetic and function calls. A change of sign is free, and a kernel counts once."""
        return sum(node.op not in ("neg", "item") for node in self.nodes)

    @cached_property
    def effort(self) -> int:
        """A rough cost of one call, in operations, by which work is shared out."""
        kernels = sum(4 * node.data.scratch for node in self.nodes if node.op == "call")
        return self.operations + kernels + len(self.leaves) + len(self.results)


def numeric(program: Program) -> Program:
    """Round the exact constants, and divide only once by each divisor."""
    results = Rounding().each(program.results)
    nodes = reachable(results)
    fixed = _fixed(nodes, program.parameters)
    divisors = Counter(node.args[1] for node in nodes if node.op == "div")
    shared = {x for x, count in divisors.items() if count > 1 or x in fixed}
    return replace(program, results=_Reciprocals(shared).each(results) if shared else results)


def hoisted(program: Program) -> tuple[Program, Program]:
    """Split off what depends only on parameters. Its results are the rest's parameters."""
    fixed = _fixed(program.nodes, program.parameters)
    read = [*program.results, *(a for n in program.nodes if n not in fixed for a in n.args)]
    unsigned = (x.args[0] if x.op == "neg" else x for x in read if type(x) is Node and x in fixed)
    constants = list(dict.fromkeys(unsigned))
    first = Program("constants", {}, program.parameters, constants, (len(constants),))
    return first, replace(program, parameters=constants)


def unsplit(program: Program) -> tuple[Program, Program]:
    """The same pair with nothing split off, for a back end that differentiates the whole."""
    own = program.parameters
    return Program("constants", {}, own, own, (len(own),)), program


def _fixed(nodes: Sequence[Node], parameters: Sequence[Node]) -> set[Node]:
    fixed = set(parameters)
    for node in nodes if fixed else ():
        if node.op != "var" and all(type(a) is not Node or a in fixed for a in node.args):
            fixed.add(node)
    return fixed


class _Reciprocals(Substitution):
    def __init__(self, divisors: set[Node]) -> None:
        super().__init__()
        self._divisors = divisors

    def visit(self, node: Node, operands: list[Scalar]) -> Scalar:
        if node.op == "div" and node.args[1] in self._divisors:
            return operands[0] * divide(1, operands[1])
        return super().visit(node, operands)
