"""Total derivatives of whatever depends on u' and the multipliers.

The equations are differentiated, not their solution: that is far shorter, and passes through
numeric solves.
"""

from collections.abc import Iterable, Sequence

import sympy as sp

from eomgen.dynamics.derivation import Derivation
from eomgen.dynamics.solver import RightSide
from eomgen.graph.derivatives import Direction
from eomgen.graph.nodes import Node, Scalar
from eomgen.graph.passes import variables


def total_jacobian(
    d: Derivation, values: Sequence[Scalar], by: Sequence[Direction]
) -> list[list[Scalar]]:
    """Return the rows of d values / d by, with the model's own u' and multipliers."""
    unknowns, n = [*d.variables.udot, *d.constraints.multipliers], len(d.variables.u)
    jacobian = d.variables.iterated.jacobian
    rows = jacobian(values, by)
    if by and not variables(values).isdisjoint(unknowns):
        if d.variables.forces:
            raise d.needs_stepping()
        columns = ([-x for x in column] for column in zip(*jacobian(balance(d), by), strict=True))
        solutions = (d.feedback or d.solver).solve_columns(
            [RightSide(column[:n], column[n:]) for column in columns]
        )
        changes = [[*x, *multipliers] for x, multipliers in solutions]
        for row, weights in zip(rows, jacobian(values, unknowns), strict=True):
            used = [(i, weight) for i, weight in enumerate(weights) if weight]
            for j, change in enumerate(changes):
                row[j] += sum(weight * change[i] for i, weight in used)
    entries = d.substitute_accelerations([entry for row in rows for entry in row])
    return [entries[i * len(by) : (i + 1) * len(by)] for i in range(len(rows))]


def lower_solved(d: Derivation, expressions: Iterable[sp.Expr], title: str) -> list[Scalar]:
    """Lower expressions whose u' and multipliers will be solved for, and so follow the state."""

    def total(value: Scalar, variable: Node) -> Scalar:
        if d.variables.forces:
            raise d.needs_stepping()
        return total_jacobian(d, [value], [variable])[0][0]

    d.motion.through_solution = total
    return d.lower(expressions, title)


def balance(d: Derivation) -> list[Scalar]:
    """Return M u' + Aᵀ λ - f, and then A u' + bias. Both vanish."""
    return [*d.unbalanced, *d.motion.rate.each(d.constraints.speeds)]
