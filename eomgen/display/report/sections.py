"""The sections of a report, but for the balances and Kane's method."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import sympy as sp

from eomgen.display.report.formulas import (
    Formula,
    Item,
    Worksheet,
    matrix_formula,
    scalar_formula,
    unit_vectors,
    vector_formula,
)
from eomgen.dynamics.constraints.reduction import KaneForm
from eomgen.equations.equations import derived_model
from eomgen.equations.presentation import bold, closed_equations, combination
from eomgen.errors import LimitError, listed
from eomgen.kinematics import measures
from eomgen.kinematics.momentum import MovingMass
from eomgen.model.beams import Beam
from eomgen.model.bodies import ground
from eomgen.model.contact import Contact
from eomgen.model.joint_types import Revolute
from eomgen.model.layout import Layout
from eomgen.model.loads import Load
from eomgen.model.overview import joined, overview
from eomgen.model.parts import Part, mentions
from eomgen.model.symbols import name_of, t
from eomgen.model.values import nominal_numbers
from eomgen.notation.documents import Block, Equation, Heading, Inline, Paragraph, Table
from eomgen.notation.naming import Label

_BEAM_SIZES = {
    "length": ["length"],
    "bending stiffness": ["stiffness_y", "stiffness_z"],
    "damping ratio": ["damping"],
}
METHODS = {"newton-euler": "the Newton-Euler method", "lagrange": "Lagrange's method"}


def declarations(sheet: Worksheet) -> Iterator[Block]:
    layout, model = sheet.layout, sheet.layout.model
    yield Heading("Model")
    yield Paragraph(
        "Units are SI and radians, and axes are right-handed. Mass centres and central inertias "
        "(xx, yy, zz) are in body axes. A joint's two frames coincide when it is at zero."
        + " Long numbers, such as the integrals of a beam's shapes, are rounded."
        * bool(layout.flexible)
    )
    yield from overview(model)
    yield Heading("Symbols")
    rows = [
        *((x, _coordinate(layout, x)) for x in layout.q),
        *((x, _speed(layout, x)) for x in layout.u),
        *((x, "first-order state") for x in layout.z),
        *((x, "input") for x in layout.inputs),
        *((x, _unknown(load)) for load in layout.loads for x in load.forces),
        *_parameters(layout).items(),
    ]
    constraints = sheet.derivation.constraints
    rows += [
        (x, f"multiplier of {equation.part.name}")
        for x, equation in zip(constraints.symbols, constraints.rows, strict=True)
    ]
    values = {name_of(key): value for key, value in (model.values | model.initial).items()}
    values = nominal_numbers(model) | values  # Those include the parts of a Rotation.
    columns = {"Symbol": 4, "Name": 5, "Meaning": 7}
    if values:
        columns["Nominal or initial value"] = 4
    cells = [[x, name_of(x), meaning, _number(values, name_of(x))] for x, meaning in rows]
    yield Table(columns, [row[: len(columns)] for row in cells])


def _coordinate(layout: Layout, q: sp.Expr) -> str:
    owner = layout.joint_of[q]
    if isinstance(owner, Beam):
        label = q.name.rpartition("_")[2]
        return f"deflection of {owner.name} along {label[0]}, in shape {label[1:]}"
    return f"coordinate of {owner.name}{_datum(layout, q)}"


def _speed(layout: Layout, u: sp.Expr) -> str:
    if u in layout.joint_of:
        return f"speed of {layout.joint_of[u].name}"
    return "declared speed" if u in layout.speeds else "rate at which a constraint is broken: zero"


def _unknown(load: Load) -> str:
    what = (
        f"force on {load.b.frame.body.name}, in ground axes,"
        if isinstance(load, Contact)
        else "effort"
    )
    return f"{what} of {load.name}: an unknown that time stepping finds"


def _datum(layout: Layout, q: sp.Expr) -> str:
    joint = layout.joint_of[q]
    if not (isinstance(joint, Revolute) and joint.absolute):
        return ""
    return f", measured from {'the ground' if joint.absolute is True else joint.datum.body.name}"


def _parameters(layout: Layout) -> dict[sp.Expr, str]:
    model, users = layout.model, defaultdict(list)
    for item in (*model.bodies, *model.parts_of(Part)):
        for symbol in set().union(*(getattr(x, "free_symbols", ()) for x in mentions(item))):
            users[symbol].append(item.name)
    meanings = {x: f"parameter of {listed(users[x], most=4)}" for x in layout.parameters}
    for x in layout.parameters:
        if bodies := [body.name for body in model.bodies if body.mass == x]:
            meanings[x] = f"mass of {listed(bodies, most=4)}"
        for what, sizes in _BEAM_SIZES.items():
            if beams := [b.name for b in layout.beams if x in map(b.sizes.get, sizes)]:
                meanings[x] = f"{what} of {listed(beams, most=4)}"
    return meanings | dict.fromkeys(model.gravity.free_symbols, "parameter of gravity")


def _number(values: Mapping[str, Any], name: str) -> Inline:
    value = values.get(name)
    if isinstance(value, float | np.floating):
        return f"{value:.10g}"
    return "" if value is None else value if isinstance(value, sp.Expr) else str(value)


def kinematics(sheet: Worksheet, axes: str) -> Iterator[Item]:
    motion, origin = sheet.derivation.motion, ground.origin
    basis, whose = unit_vectors(axes), "each body's own" if axes == "body" else "the ground's"
    names = [bold(stem) for stem in "Rωrva"]
    yield Heading("Kinematics")
    yield Paragraph(
        [
            *("The columns of ", names[0], " are a body's axes, written in the ground's; "),
            "where it comes entry by entry, zeros are left out. ",
            *(names[1], " is its angular velocity, and ", *joined(names[2:])),
            " are the position, velocity and acceleration of its mass centre. ",
            "Where that moves through the body, the last two are those of the body's point there. "
            * bool(sheet.layout.changing),
            "A beam's axes are those of its root. " * bool(sheet.layout.flexible),
            "All are seen from the ground. ",
            *(*joined(basis), f" are unit vectors along {whose} x, y and z."),
        ]
    )
    for body in sheet.layout.model.bodies:
        yield Heading(body.name, 2)
        yield matrix_formula(names[0], motion.pose(body.center).rotation)
        view = body.origin if axes == "body" else origin
        moving, back = MovingMass(motion, body), motion.pose(view).rotation.T
        vectors = (
            measures.angular_velocity(motion, body.center, view, origin),
            measures.position(motion, body.center, view, origin),
            back @ moving.velocity,
            back @ moving.velocity.map(motion.rate),
        )
        for name, vector in zip(names[1:], vectors, strict=True):
            yield vector_formula(name, motion.geometry.thawed(vector), basis)


def energies(sheet: Worksheet) -> Iterator[Item]:
    motion = sheet.derivation.motion
    yield Heading("Energies")
    yield Paragraph(
        "The Lagrangian is the kinetic less the potential energy. The energy of gravity is zero "
        "at the ground's origin."
    )
    yield scalar_formula(Label.of("E", "kin"), *measures.kinetic_energy(motion, None))
    yield scalar_formula(Label.of("E", "pot"), *measures.potential_energy(motion, None))


def constraints(sheet: Worksheet) -> Iterator[Item]:
    found = sheet.derivation.constraints
    if not found:
        return
    yield Heading("Constraints")
    yield Paragraph("Each expression below equals zero. A row that reads 0 holds by itself.")
    owner = None
    for i, equation in enumerate(found.rows, 1):
        if equation.part is not owner:
            owner = equation.part
            yield Heading(owner.name, 2)
        value = equation.speed if equation.position is None else equation.position
        yield scalar_formula(Label.of("C", str(i)), value)
    if sheet.layout.u:
        yield Heading("Jacobian", 2)
        yield Paragraph(
            [
                *("Row i of ", bold("A"), " is the derivative of constraint i, or of its rate "),
                *("if it holds no speed, by the speeds ", sp.Tuple(*sheet.layout.u), ". "),
                "Entries that are not listed are zero. Each equation of motion has a column of it, "
                "times the multipliers, on its left side.",
            ]
        )
        yield matrix_formula(bold("A"), found.matrix)


def equations(sheet: Worksheet) -> Iterator[Block]:
    eom = sheet.eom
    yield Heading("Equations of motion")
    if not eom.u and not eom.z:
        yield Paragraph("The model has no coordinates, so the balances above are all there is.")
        return
    try:
        blocks = closed_equations(derived_model(eom).shared)
        yield Paragraph(f"By {METHODS[eom.method]}, with one row for each speed in turn:")
    except LimitError:
        blocks = eom.steps.blocks()
        sheet.reserved_names |= {symbol.name for symbol, _ in eom.steps}
        yield Paragraph(f"By {METHODS[eom.method]}. Closed forms are too long, so these are steps.")
    yield from blocks


def reduced_equations(sheet: Worksheet, reduced: KaneForm) -> Iterator[Item]:
    u = sheet.layout.u
    free = [u[i] for i in reduced.independent]
    udot = [sp.Derivative(speed, t) for speed in free]
    yield Heading("Reduced equations")
    yield Paragraph(["The independent speeds are ", sp.Tuple(*free), "."])
    yield from (scalar_formula(u[i], value) for i, value in reduced.dependent.items())
    yield Paragraph("With the multipliers eliminated, the equations of motion are")
    for row, force in zip(reduced.mass_matrix, reduced.forcing, strict=True):
        yield Formula([*row, force], lambda e: Equation(combination(e[:-1], udot), e[-1]))
