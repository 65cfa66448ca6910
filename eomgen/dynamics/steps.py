"""Equations of any size, as a sequence of named intermediates."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import sympy as sp
from sympy.printing.str import StrPrinter

from eomgen.dynamics.derivation import Derivation
from eomgen.graph.lifting import named_steps
from eomgen.graph.nodes import Node, Scalar
from eomgen.graph.passes import reachable
from eomgen.model.symbols import name_of, t

MAX_MASS_ENTRIES = 5000


@dataclass(frozen=True, repr=False)
class Steps(Sequence[tuple[sp.Symbol, sp.Expr]]):
    """A sequence of (symbol, expression), each in the model's symbols and earlier steps.

    The matrices are written in those symbols. A model whose mass matrix would dwarf the rest has
    `accelerations`, which is u' itself, in place of `mass_matrix` and `forcing`.
    """

    assignments: tuple[tuple[sp.Symbol, sp.Expr], ...]
    kinematics: sp.ImmutableMatrix
    rates: sp.ImmutableMatrix
    mass_matrix: sp.ImmutableMatrix | None
    forcing: sp.ImmutableMatrix | None
    accelerations: sp.ImmutableMatrix | None
    constraint_jacobian: sp.ImmutableMatrix
    constraint_bias: sp.ImmutableMatrix
    q: tuple[sp.Expr, ...]
    u: tuple[sp.Expr, ...]
    z: tuple[sp.Expr, ...]

    def __len__(self) -> int:
        return len(self.assignments)

    def __getitem__(self, index: Any) -> Any:
        return self.assignments[index]

    def results(self) -> Iterator[tuple[sp.Expr, sp.Expr]]:
        """Yield the final equations, entry by entry. Zeros and M's lower half are left out."""
        for x, rate in zip((*self.q, *self.z), (*self.kinematics, *self.rates), strict=True):
            if rate != x.diff(t):
                yield x.diff(t), rate
        if self.accelerations is not None:
            yield from zip((u.diff(t) for u in self.u), self.accelerations, strict=True)
        matrices = {"M": self.mass_matrix, "f": self.forcing}
        matrices |= {"A": self.constraint_jacobian, "b": self.constraint_bias}
        for name, matrix in matrices.items():
            for (i, j), entry in sorted(matrix.todok().items()) if matrix is not None else ():
                if name != "M" or i <= j:
                    yield sp.Indexed(name, *((i, j) if name in "MA" else (i,))), entry

    def __repr__(self) -> str:
        text = PlainPrinter().doprint
        lines = [f"{name} = [{', '.join(map(text, getattr(self, name)))}]" for name in "quz"]
        if self.constraint_bias.rows:
            lines.append("M u' + A^T lambda = f and A u' + b = 0, where M is symmetric")
        elif self.mass_matrix is not None:
            lines.append("M u' = f, where M is symmetric")
        parts = [[line for line in lines if not line.endswith("[]")]]
        parts += [[f"{text(a)} = {text(b)}" for a, b in rows] for rows in (self, self.results())]
        return "\n\n".join("\n".join(part) for part in parts if part)


class PlainPrinter(StrPrinter):  # type: ignore[misc]
    """Prints q(t) as q, and its derivatives as q' and q''."""

    def _print_Function(self, e: sp.Expr) -> str:
        return str(e.name if e.args == (t,) and hasattr(e, "name") else super()._print_Function(e))

    def _print_Derivative(self, e: sp.Derivative) -> str:
        return str(self._print(e.expr)) + "'" * int(e.derivative_count)

    def _print_Float(self, e: sp.Float) -> str:
        return f"{float(e):.15g}"


def steps(d: Derivation) -> Steps:
    n, constraints = len(d.variables.u), d.constraints
    blocks: dict[str, tuple[int, Sequence[Scalar]]] = {
        "kinematics": (1, d.qdot),
        "rates": (1, d.zdot),
        "constraint_jacobian": (n, [a for row in constraints.matrix for a in row]),
        "constraint_bias": (1, constraints.bias),
    }
    if d.mass_entries > MAX_MASS_ENTRIES and d.has_linear_time_solution:
        blocks["accelerations"] = (1, d.accelerations()[0])
    else:
        blocks["forcing"] = (1, d.forcing)
        blocks["mass_matrix"] = (n, [entry for row in d.mass_matrix for entry in row])
    values = [value for _, block in blocks.values() for value in block]
    names = d.landmarks() | _trigonometric_names(values)
    assignments, results = named_steps(values, names, d.layout.names)

    matrices = dict.fromkeys(("mass_matrix", "forcing", "accelerations"))
    for name, (columns, block) in blocks.items():
        entries, results = results[: len(block)], results[len(block) :]
        matrices[name] = sp.ImmutableMatrix(len(block) // max(columns, 1), columns, entries)
    q, u, z = map(tuple, (d.layout.q, d.layout.u, d.layout.z))
    return Steps(tuple(assignments), **matrices, q=q, u=u, z=z)


def _trigonometric_names(values: Sequence[Scalar]) -> dict[Node, str]:
    return {
        node: f"{node.op[0]}_{name_of(node.args[0].data)}"
        for node in reachable(values)
        if node.op in ("sin", "cos") and getattr(node.args[0], "op", None) == "var"
    }
