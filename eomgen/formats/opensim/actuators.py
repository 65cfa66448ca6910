"""OpenSim's ideal actuators. Each exerts its optimal force times the input of its own name."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

import sympy as sp

from eomgen.formats.opensim.document import OsimDocument
from eomgen.formats.opensim.forces import coordinate_of
from eomgen.formats.opensim.properties import flag, number_of, numbers_of, positive, title
from eomgen.formats.xml import fault
from eomgen.model import coercion
from eomgen.model.bodies import ground
from eomgen.model.drivers import Rate
from eomgen.model.entries import Addable
from eomgen.model.loads import Actuator, Force, Torque
from eomgen.model.paths import Path
from eomgen.model.symbols import Input, State


def _effort(document: OsimDocument, element: Element, name: str) -> sp.Expr:
    return document.named_number(element, "optimal_force", 1) * Input(name)


def _vector(element: Element, tag: str, usual: tuple[int, ...]) -> sp.ImmutableMatrix:
    return coercion.axis(numbers_of(element, tag, 3, usual), f"The <{tag}> of {title(element)}")


def on_coordinate(document: OsimDocument, element: Element, name: str) -> Iterator[Addable]:
    yield Actuator(name, coordinate_of(document, element), _effort(document, element, name))


def with_activation(document: OsimDocument, element: Element, name: str) -> Iterator[Addable]:
    """The input is an excitation, which the state `{name}_activation` follows."""
    level, lag = State(f"{name}_activation"), positive(element, "activation_time_constant", 0.01)
    effort = document.named_number(element, "optimal_force", 1) * level
    yield Actuator(document.unused(f"{name}_effort"), coordinate_of(document, element), effort)
    yield from (Input(name), Rate(level, (Input(name) - level) / lag))
    document.model.initial[level.name] = number_of(element, "default_activation", 0.5)


def on_path(document: OsimDocument, element: Element, name: str, path: Path) -> Actuator:
    return Actuator(name, path, -_effort(document, element, name))


def torque(document: OsimDocument, element: Element, name: str) -> Iterator[Addable]:
    a, b = document.frame(element, "bodyA"), document.frame(element, "bodyB")
    axes = ground if flag(element, "torque_is_global", True) else a
    axis = _vector(element, "axis", (0, 0, 1))
    yield Torque(name, a, axis * _effort(document, element, name), axes, against=b)


def at_point(document: OsimDocument, element: Element, name: str) -> Iterator[Addable]:
    body, place = document.frame(element, "body"), numbers_of(element, "point", 3, (0, 0, 0))
    axes = ground if flag(element, "force_is_global", False) else body
    force = _vector(element, "direction", (1, 0, 0)) * _effort(document, element, name)
    if flag(element, "point_is_global", False):
        yield Force(name, body, force, axes, point=place)
    else:
        yield Force(name, body.at(*place), force, axes)


def between_points(document: OsimDocument, element: Element, name: str) -> Iterator[Addable]:
    if flag(element, "points_are_global", False):
        raise fault(element, f"{title(element)} has global points. Give them in their bodies.")
    line = Path(*(document.station(element, f"body{x}", f"point{x}") for x in "AB"))
    yield Actuator(name, line, _effort(document, element, name))
