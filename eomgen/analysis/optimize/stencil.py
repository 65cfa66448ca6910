"""A function of a few variables with its exact sparse derivatives, to run at many points."""

from collections.abc import Mapping, Sequence, Sized
from itertools import accumulate, pairwise, starmap

import numpy as np

from eomgen.codegen.backend import Backend, Executable
from eomgen.codegen.numpy.backend import NUMPY
from eomgen.codegen.program import Output, Program, hoisted
from eomgen.graph.derivatives import jacobian, pull_back
from eomgen.graph.nodes import Graph, Node, Scalar
from eomgen.graph.passes import Rounding
from eomgen.numerics.arrays import Array, Indices


class Stencil:
    """Named groups of `outputs`, as functions of `x`. The `constants` are not differentiated by.

    `jacobian_at` has each Jacobian entry's output and variable. `hessian_at` has the two
    variables of each entry in one triangle of the Hessian of a weighted sum of the outputs.
    """

    def __init__(
        self,
        graph: Graph,
        name: str,
        outputs: Mapping[str, Sequence[Scalar]],
        x: Sequence[Node],
        constants: Sequence[Node],
        parameters: Sequence[Node],
        backend: Backend,
    ) -> None:
        self.spans = spans_of(outputs)
        values = Rounding().each(value for group in outputs.values() for value in group)
        self.size, weights = len(values), graph.variables(len(values))
        first = Output.sparse(jacobian(values, x), len(x))
        gradient = pull_back(zip(weights, values, strict=True), x)
        second = Output.sparse(jacobian(gradient, x, lower=True), len(x))
        self.jacobian_at, self.hessian_at = (_places(y, len(x)) for y in (first, second))

        def loaded(what: str, entries: Sequence[Scalar], **more: Sequence[Node]) -> Loaded:
            arguments = {"x": x, "constants": constants, **more}
            outputs = {what: Output.vector(entries)}
            fixed, rest = hoisted(Program(f"{name}_{what}", arguments, parameters, outputs))
            executable = backend.load(rest)
            executable.expect_batches()
            return NUMPY.load(fixed) if rest.parameters else None, executable

        self.programs = (
            loaded("values", values),
            loaded("jacobian", first.entries),
            loaded("hessian", second.entries, weights=weights),
        )


Loaded = tuple[Executable | None, Executable]  # What turns parameters into constants, and the rest.


def spans_of(groups: Mapping[str, Sized]) -> dict[str, slice]:
    """Return where each group lies, once they are laid end to end."""
    ends = accumulate(map(len, groups.values()), initial=0)
    return dict(zip(groups, starmap(slice, pairwise(ends)), strict=True))


def _places(matrix: Output, columns: int) -> tuple[Indices, Indices]:
    rows, column = np.divmod(np.array(matrix.pattern, np.intp), max(columns, 1))
    return rows, column


class Block:
    """A stencil at some points. Each row of `places` says where one's x lies among them all."""

    def __init__(
        self, stencil: Stencil, places: Indices, constants: Array, parameters: Array, threads: int
    ) -> None:
        self.stencil, self.places, self.constants = stencil, places, constants
        self._threads = threads
        self._fixed = [f([parameters], (), 1) if f else np.zeros(0) for f, _ in stencil.programs]
        self._settled: dict[int, Array] = {}  # The results that no variable changes.

    def values(self, x: Array, constants: Array | None = None) -> Array:
        return self._run(0, x, constants)

    def jacobian(self, x: Array, constants: Array | None = None) -> Array:
        return self._run(1, x, constants)

    def hessian(self, x: Array, weights: Array) -> Array:
        return self._run(2, x, None, weights)

    def dense_jacobian(self, x: Array, constants: Array | None = None) -> Array:
        """Return (point, output, variable)."""
        found = np.zeros((len(x), self.stencil.size, x.shape[1]))
        found[:, *self.stencil.jacobian_at] = self.jacobian(x, constants)
        return found

    def _run(self, order: int, x: Array, constants: Array | None, *more: Array) -> Array:
        if constants is None and order in self._settled:
            return self._settled[order]
        executable = self.stencil.programs[order][1]
        given = [x, self.constants if constants is None else constants, *more, self._fixed[order]]
        if not executable.program.results:
            return np.zeros((len(x), 0))
        found = executable(given, (len(x),), self._threads)
        if constants is None and executable.program.used <= {"constants"}:
            self._settled[order] = found
        return found
