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
    number_of,
    numbers_of,
    positive,
    required,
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
    involved = {q.name: own[q.name] for q in (follower, *leaders)}
    if all(flag(x, "locked", False) for x in involved.values()):  # The follower's lock is spare.
        locks = {k: np.array(number_of(x, "default_value", 0), float) for k, x in involved.items()}
        if abs(evaluate(value, locks, title(element)) - locks[follower.name]) > 1e-6:
            document.notes["The coupler is used, and not the lock, in"].append(follower.name)
    elif any(flag(own[follower.name], tag, False) for tag in ("locked", "prescribed")):
        yield Constraint(name, value - follower)  # The follower holds its leaders in turn.
        return
    yield Coupling(name, follower, value)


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
