"""A function on the graph, and the rewrites that prepare it for numbers."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise, starmap
from typing import Any

import numpy as np

from eomgen.graph.nodes import Node, Scalar, divide, unsigned
from eomgen.graph.passes import Rounding, Substitution, reachable
from eomgen.numerics.arrays import Array, Indices


@dataclass(frozen=True)
class Output:
    """One of a program's results: a scalar or an array, row by row.

    With a sparsity `pattern`, only the `entries` at those flat positions are computed and stored.
    """

    entries: Sequence[Scalar]
    shape: tuple[int, ...]
    pattern: tuple[int, ...] | None = None

    @staticmethod
    def scalar(value: Scalar) -> Output:
        return Output([value], ())

    @staticmethod
    def vector(values: Iterable[Scalar]) -> Output:
        entries = list(values)
        return Output(entries, (len(entries),))

    @staticmethod
    def matrix(rows: Sequence[Sequence[Scalar]], columns: int) -> Output:
        return Output([x for row in rows for x in row], (len(rows), columns))

    @staticmethod
    def sparse(rows: Sequence[Sequence[Scalar]], columns: int) -> Output:
        """Leave out a matrix's structural zeros."""
        stored = {i: x for i, x in enumerate(Output.matrix(rows, columns).entries) if x}
        return Output(list(stored.values()), (len(rows), columns), tuple(stored))

    def dense(self, values: Array, xp: Any) -> Array:
        """Give this shape to the values of the `entries`, in the array module `xp`."""
        batch = values.shape[:-1]
        if self.pattern is not None:  # JAX cannot assign to an array, but it can gather.
            values = xp.concatenate([values, np.zeros((*batch, 1))], axis=-1)[..., self._sources]
        return values.reshape(batch + self.shape)

    @cached_property
    def _sources(self) -> Indices:
        sources = np.full(math.prod(self.shape), len(self.entries))
        sources[list(self.pattern or ())] = np.arange(len(self.entries))
        return sources


@dataclass(frozen=True)
class Program:
    """Named `outputs`, from named vectors or scalars and from the parameters."""

    name: str
    arguments: Mapping[str, Node | Sequence[Node]]
    parameters: Sequence[Node]
    outputs: Mapping[str, Output]

    @cached_property
    def results(self) -> list[Scalar]:
        """Every output's entries, in order, as back ends compute them."""
        return [x for output in self.outputs.values() for x in output.entries]

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The shape in which `results` are returned: a lone dense output's, or else flat."""
        first, *others = self.outputs.values()
        return first.shape if not others and first.pattern is None else (len(self.results),)

    @cached_property
    def spans(self) -> dict[str, slice]:
        """Where each output lies among the `results`."""
        ends = accumulate((len(x.entries) for x in self.outputs.values()), initial=0)
        return dict(zip(self.outputs, starmap(slice, pairwise(ends)), strict=True))

    def with_results(self, results: Sequence[Scalar]) -> Program:
        outputs = {k: replace(x, entries=results[self.spans[k]]) for k, x in self.outputs.items()}
        return replace(self, outputs=outputs)

    def unpack(self, values: Array, xp: Any = np) -> dict[str, Array]:
        """Return each output by name, given values laid out in `shape` after any batch."""
        batch = values.shape[: values.ndim - len(self.shape)]
        flat = values.reshape(*batch, len(self.results))
        return {k: x.dense(flat[..., self.spans[k]], xp) for k, x in self.outputs.items()}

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
        kernels = sum(node.data.effort for node in self.nodes if node.op == "call")
        return self.operations + kernels + len(self.leaves) + len(self.results)


def numeric(program: Program) -> Program:
    """Round the exact constants, and divide only once by each divisor."""
    results = Rounding().each(program.results)
    nodes = reachable(results)
    fixed = _fixed(nodes, program.parameters)
    divisors = Counter(node.args[1] for node in nodes if node.op == "div")
    shared = {x for x, count in divisors.items() if count > 1 or x in fixed}
    return program.with_results(_Reciprocals(shared).each(results) if shared else results)


def hoisted(program: Program) -> tuple[Program, Program]:
    """Split off what depends only on parameters. Its results are the rest's parameters."""
    fixed = _fixed(program.nodes, program.parameters)
    read = [*program.results, *(a for n in program.nodes if n not in fixed for a in n.args)]
    constants = list(dict.fromkeys(unsigned(x) for x in read if type(x) is Node and x in fixed))
    first = Program("constants", {}, program.parameters, {"constants": Output.vector(constants)})
    return first, replace(program, parameters=constants)


def unsplit(program: Program) -> tuple[Program, Program]:
    """The same pair with nothing split off, for a back end that differentiates the whole."""
    own = program.parameters
    return Program("constants", {}, own, {"constants": Output.vector(own)}), program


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
