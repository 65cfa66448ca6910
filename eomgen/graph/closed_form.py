"""Closed forms in SymPy, read off the canonical form."""

from collections.abc import Sequence
from functools import cache

import sympy as sp

from eomgen.graph.lifting import lift_number, lift_operation
from eomgen.graph.nodes import Node, Scalar
from eomgen.graph.polynomial import Expansion, Polynomial, unpack

BUDGET = 20_000_000


def closed_forms(values: Sequence[Scalar], outer: Sequence[Node]) -> list[sp.Expr]:
    """Return each value as an expression, collected first by the variables in `outer`."""
    expansion = Expansion(BUDGET)

    @cache
    def atom(position: int) -> sp.Expr:
        op, args, node = vars(expansion.atoms[position]).values()
        operands = [expression(p) for p in args]
        if op in ("root", "group"):
            return sp.sqrt(operands[0]) if op == "root" else operands[0]
        return node.data if op == "var" else lift_operation(op, node.data, operands)

    def monomial(packed: int) -> sp.Expr:
        return sp.Mul(*(atom(i) ** n for i, n in unpack(packed)))

    @cache
    def wave(packed: int) -> sp.Expr:
        parts = [(n, *expansion.angles[i]) for i, n in unpack(packed >> 1)]
        angle = sp.Add(*(n * lift_number(scale) * monomial(m) for n, m, scale in parts))
        return sp.sin(angle) if packed & 1 else sp.cos(angle)

    def expression(p: Polynomial) -> sp.Expr:
        return sp.Add(*(lift_number(c) * monomial(m) * wave(w) for w, m, c in p.terms()))

    return [expression(p) for p in expansion.each(values)]
