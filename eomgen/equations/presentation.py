"""The equations of motion row by row, as a display or a report shows them."""

from collections.abc import Iterator, Sequence

import sympy as sp

from eomgen.dynamics.constraints.reduction import KaneForm
from eomgen.dynamics.derivation import Derivation
from eomgen.equations.writing import Display
from eomgen.errors import LimitError
from eomgen.graph.closed_form.writer import MAX_TERMS
from eomgen.model.overview import levels
from eomgen.model.symbols import t
from eomgen.notation.displayed import Document
from eomgen.notation.documents import Block, Equation, Paragraph
from eomgen.notation.naming import Label, Level

READABLE_ENTRIES = 500  # Of the mass matrix.


def symbol_levels(d: Derivation) -> list[tuple[sp.Expr, Level]]:
    layout = d.layout
    return [
        *levels(layout.q, layout.u, layout.z),
        *((x, Level.ANGULAR_SPEED) for x in (layout.choice.turning if layout.choice else ())),
        *((x, Level.SPEED) for x in layout.plain.u if x not in layout.u),
        *(
            (x, Level.POSITION)
            for x in (*layout.undefined, *layout.integrated)
            if not x.is_Derivative
        ),
        *((x, Level.CONSTANT) for x in layout.parameters),
        *((x, Level.LOAD if x.has(t) else Level.CONSTANT) for x in layout.definitions),
        *((x, Level.LOAD) for x in (*layout.inputs, *layout.forces, *d.constraints.symbols)),
    ]


def as_document(d: Derivation, blocks: Sequence[Block]) -> Document:
    """Return blocks in a model's notation. The integrals of a beam's shapes are rounded."""
    return Document(blocks, symbol_levels(d), rounds=bool(d.layout.flexible))


def closed_equations(d: Derivation) -> list[Block]:
    """Return the equations in closed form, or raise LimitError if they are too long to read."""
    if d.mass_entries > READABLE_ENTRIES:
        raise LimitError("The mass matrix is too large to read.")
    layout, constraints, display = d.layout, d.constraints, Display(d)
    groups = [d.forcing, d.qdot, d.zdot, constraints.bias, *d.mass_matrix, *constraints.matrix]
    values = [value for group in groups for value in group]
    closed = iter(display(values))
    f, qdot, zdot, bias, *rows = ([next(closed) for _ in group] for group in groups)
    M, A = rows[: len(f)], rows[len(f) :]
    udot = [sp.Derivative(u, t) for u in layout.u]

    blocks: list[Block] = [
        Equation(x.diff(t), rate)
        for x, rate in zip((*layout.q, *layout.z), (*qdot, *zdot), strict=True)
        if rate != x.diff(t)
    ]
    for i, row in enumerate(M):
        left = combination([*row, *(a[i] for a in A)], [*udot, *constraints.symbols])
        blocks.append(Equation(left, f[i]))
    if A:
        blocks += [Paragraph("The constraints on the accelerations are")]
        blocks += _nontrivial([combination(row, udot) for row in A], bias)
    return [*blocks, *display.legend()]


def reduced_equations(d: Derivation, reduced: KaneForm) -> list[Block]:
    """The same, in the independent speeds."""
    layout, display = d.layout, Display(d, MAX_TERMS)  # Much cancels in them.
    # The dependent speeds that are shown: the others are coordinates' rates.
    others = {x for x in (*layout.joint_of, *layout.speeds) if not x.is_Derivative}
    joints = {j: x for j, x in reduced.dependent.items() if layout.u[j] in others}
    groups = [
        reduced.forcing,
        reduced.kinematics,
        reduced.rates,
        joints.values(),
        *reduced.mass_matrix,
    ]
    closed = iter(display([value for group in groups for value in group]))
    f, qdot, zdot, dependent, *M = ([next(closed) for _ in group] for group in groups)
    udot = [sp.Derivative(layout.u[j], t) for j in reduced.independent]
    rates = zip((*layout.q, *layout.z), (*qdot, *zdot), strict=True)
    return [
        *(Equation(x.diff(t), rate) for x, rate in rates if rate != x.diff(t)),
        *(Equation(layout.u[j], x) for j, x in zip(joints, dependent, strict=True)),
        *(Equation(combination(row, udot), force) for row, force in zip(M, f, strict=True)),
        *display.legend(),
    ]


def combination(coefficients: Sequence[sp.Expr], symbols: Sequence[sp.Expr]) -> sp.Expr:
    return sp.Add(*(c * x for c, x in zip(coefficients, symbols, strict=True)))


def bold(stem: str, *indices: str) -> Label:
    """Return the name of a vector or matrix."""
    return Label.of(stem, *indices, bold=True)


def _nontrivial(sides: Sequence[sp.Expr], bias: Sequence[sp.Expr]) -> Iterator[Equation]:
    return (Equation(a, -b) for a, b in zip(sides, bias, strict=True) if a != 0 or b != 0)
