"""OpenSim's constraints between bodies, and its couplers between coordinates."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np
import sympy as sp

from eomgen import measure
from eomgen.formats.opensim.document import OsimDocument
from eomgen.formats.opensim.functions import expression, function_in
from eomgen.formats.opensim.joints import all_coordinates
from eomgen.formats.opensim.properties import (
    element_name,
    flag,
    is_enabled,
    number_of,
    numbers_of,
    positive,
    required,
    text_of,
    title,
)
from eomgen.formats.xml import fault
from eomgen.model import coercion
from eomgen.model.bodies import Frame
from eomgen.model.constraints import Constraint
from eomgen.model.drivers import Coupling
from eomgen.model.joint_types import Weld
from eomgen.model.parts import Part
from eomgen.model.values import evaluate


def coupler(document: OsimDocument, element: Element, name: str) -> Iterator[Part]:
    follower = document.coordinate(element, required(element, "dependent_coordinate_name"))
    names = required(element, "independent_coordinate_names").split()
    function = function_in(element, "coupled_coordinates_function")
    if function is None:
        raise fault(element, f"{title(element)} has no function. Add one.")
    leaders = [document.coordinate(element, n) for n in names]
    value = expression(function, leaders, name) * number_of(element, "scale_factor", 1)
    own = {element_name(x): x for x in all_coordinates(document)}
    if _is_driven(own[follower.name]):
        if not {q.name for q in leaders} <= _determined(document):
            yield Constraint(name, value - follower)  # The follower holds its leaders in turn.
            return
        involved = {q.name: own[q.name] for q in (follower, *leaders)}
        at = {k: np.array(number_of(x, "default_value", 0), float) for k, x in involved.items()}
        are_locked = all(flag(x, "locked", False) for x in involved.values())
        if not are_locked or abs(evaluate(value, at, title(element)) - at[follower.name]) > 1e-6:
            what = "lock" if flag(own[follower.name], "locked", False) else "prescribed motion"
            document.notes[f"The coupler is used, and not the {what}, in"].append(follower.name)
    yield Coupling(name, follower, value)


def _is_driven(coordinate: Element) -> bool:
    return flag(coordinate, "locked", False) or flag(coordinate, "prescribed", False)


def _determined(document: OsimDocument) -> set[str]:
    """Return the coordinates that are locked or prescribed, or follow only such as are."""
    found = {element_name(x) for x in all_coordinates(document) if _is_driven(x)}
    tags = "dependent_coordinate_name", "independent_coordinate_names"
    couplers = [
        [{path.rpartition("/")[2] for path in text_of(element, tag).split()} for tag in tags]
        for element in filter(is_enabled, document.of_kind("coordinatecouplerconstraint"))
    ]
    # A chain of them may be listed in any order.
    while new := {
        q for follower, leaders in couplers if leaders <= found for q in follower - found
    }:
        found |= new
    return found


def point(document: OsimDocument, element: Element, name: str) -> Iterator[Part]:
    a, b = _points(document, element)
    yield Constraint(name, measure.position(b, a, relative_to=a))


def constant_distance(document: OsimDocument, element: Element, name: str) -> Iterator[Part]:
    length = positive(element, "constant_distance")
    yield Constraint(name, measure.distance(*_points(document, element)) - length)


def _points(document: OsimDocument, element: Element) -> tuple[Frame, Frame]:
    a, b = (document.station(element, f"body_{i}", f"location_body_{i}") for i in (1, 2))
    return a, b


def point_on_line(document: OsimDocument, element: Element, name: str) -> Iterator[Part]:
    line = document.station(element, "line_body", "point_on_line")
    follower = document.station(element, "follower_body", "point_on_follower")
    given = numbers_of(element, "line_direction_vec", 3)
    along = coercion.axis(given, f"The <line_direction_vec> of {title(element)}")
    first = along.cross(sp.eye(3)[:, int(np.abs(given).argmin())]).normalized()
    offset = measure.position(follower, line, relative_to=line)
    yield Constraint(name, [offset.dot(across) for across in (first, along.cross(first))])


def weld(document: OsimDocument, element: Element, name: str) -> Iterator[Part]:
    yield Weld(name, *document.linked(element), closes_loop=True)
