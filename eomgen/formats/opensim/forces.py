"""OpenSim's passive forces, other than contact. Each reader yields the parts of one element."""

import math
from collections.abc import Iterator
from xml.etree.ElementTree import Element

import sympy as sp

from eomgen.formats.opensim.document import OsimDocument
from eomgen.formats.opensim.formulas import formula
from eomgen.formats.opensim.functions import curve_of, expression, function_in
from eomgen.formats.opensim.properties import (
    connectee,
    element_name,
    kind,
    number_of,
    numbers_of,
    positive,
    text_of,
)
from eomgen.model.angles import angle_names
from eomgen.model.loads import Actuator, Damper, Load, Spring, extent
from eomgen.model.passive import Bushing, ElasticBand, Ligament, SoftLimit, ToeLigament, deflections
from eomgen.model.paths import Path
from eomgen.model.symbols import t

_LIGAMENT_CURVE = (
    (-5, 0.998, 0.999, 1, 1.1, 1.2, 1.3, 1.4, 1.5, 1.6, 1.601, 1.602, 5),
    (0, 0, 0, 0, 0.035, 0.12, 0.26, 0.55, 1.17, 2, 2, 2, 2),
)
_DEFLECTIONS = [f"{move}_{axis}" for move in ("theta", "delta") for axis in "xyz"]
# The properties that hold each kind of bushing's elastic law.
_LAWS = {
    "bushingforce": ["rotational_stiffness", "translational_stiffness"],
    "expressionbasedbushingforce": [f"{x}{axis}_expression" for x in "MF" for axis in "xyz"],
    "functionbasedbushingforce": [
        f"{x}_{axis}_{move}_{axis}_function"
        for x, move in (("m", "theta"), ("f", "delta"))
        for axis in "xyz"
    ],
}


def coordinate_of(document: OsimDocument, element: Element) -> sp.Expr:
    return document.coordinate(element, connectee(element, "coordinate"))


def coordinate_limit(document: OsimDocument, element: Element, name: str) -> Iterator[Load]:
    """On an angle, the file has it all in degrees: N m/degree, and so on."""
    q, number = coordinate_of(document, element), document.named_number
    unit = math.pi / 180 if q.name in angle_names(document.model) else 1
    yield SoftLimit(
        name,
        q,
        lower=number_of(element, "lower_limit", 0) * unit,
        upper=number_of(element, "upper_limit", 0) * unit,
        lower_stiffness=number(element, "lower_stiffness", 1) / unit,
        upper_stiffness=number(element, "upper_stiffness", 1) / unit,
        damping=number(element, "damping", 0.001) / unit,
        transition=positive(element, "transition", 0.1) * unit,
    )


def coordinate_spring(document: OsimDocument, element: Element, name: str) -> Iterator[Load]:
    q, number = coordinate_of(document, element), document.named_number
    yield Spring(name, q, number(element, "stiffness", 0), number(element, "rest_length", 0))
    if viscosity := number(element, "viscosity", 0):
        yield Damper(document.unused(f"{name}_damper"), q, viscosity)


def coordinate_formula(document: OsimDocument, element: Element, name: str) -> Iterator[Load]:
    q = coordinate_of(document, element)
    yield Actuator(name, q, formula(element, "expression", {"q": q, "qdot": q.diff(t)}))


def point_spring(document: OsimDocument, element: Element, name: str) -> Iterator[Load]:
    number, line = document.named_number, _line(document, element)
    yield Spring(name, line, number(element, "stiffness", 1), number(element, "rest_length", 0))


def point_formula(document: OsimDocument, element: Element, name: str) -> Iterator[Load]:
    d = extent(line := _line(document, element))
    yield Actuator(name, line, -formula(element, "expression", {"d": d, "ddot": d.diff(t)}))


def _line(document: OsimDocument, element: Element) -> Path:
    return Path(*(document.station(element, f"body{i}", f"point{i}") for i in (1, 2)))


def tether(document: OsimDocument, element: Element, name: str, path: Path) -> Load:
    """Read a PathSpring, or either kind of ligament."""
    number = document.named_number
    if kind(element) == "pathspring":
        sizes = (number(element, tag) for tag in ("resting_length", "stiffness", "dissipation"))
        return ElasticBand(name, path, *sizes)
    if kind(element) == "ligament":
        rest, strength = positive(element, "resting_length"), number(element, "pcsa_force", 0)
        curve = curve_of(element, "force_length_curve", _LIGAMENT_CURVE)
        return Ligament(name, path, rest, strength, curve)
    return ToeLigament(
        name,
        path,
        positive(element, "slack_length"),
        number(element, "linear_stiffness", 1),
        positive(element, "transition_strain", 0.06),
        number(element, "damping_coefficient", 0.003),
    )


def bushing(document: OsimDocument, element: Element, name: str) -> Iterator[Load]:
    """Each kind has its own form of elastic law, and OpenSim passes over the other kinds'."""
    a, b = document.linked(element)

    def six(what: str) -> tuple[sp.Expr, ...]:
        tags = f"rotational_{what}", f"translational_{what}"
        threes = (
            (f"{element_name(element)}_{x}", numbers_of(element, x, 3, (0, 0, 0))) for x in tags
        )
        return tuple(sp.sympify(x) for three in threes for x in document.parameters.vector(*three))

    moves, own = dict(zip(_DEFLECTIONS, deflections(a, b), strict=True)), _LAWS[kind(element)]
    for tag in (tag for tags in _LAWS.values() for tag in tags if tag not in own):
        if text_of(element, tag) or function_in(element, tag) is not None:
            document.notes[f"As in OpenSim, <{tag}> is ignored in {element.tag}"].append(name)
    if kind(element) == "bushingforce":
        yield Bushing(name, a, b, six("stiffness"), six("damping"))
        return
    laws = []
    for tag, (move, x) in zip(own, moves.items(), strict=True):
        if kind(element) == "expressionbasedbushingforce":
            laws.append(formula(element, tag, moves))
        else:
            function = function_in(element, tag)
            laws.append(0 if function is None else expression(function, [x], f"{name}_{move}"))
    yield Bushing(name, a, b, (0,) * 6, six("damping"), tuple(laws))
