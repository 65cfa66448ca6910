"""OpenSim's constraints between bodies, and its couplers between coordinates."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np
import sympy as sp

from eomgen import measure
from eomgen.formats.opensim.document import OsimDocument
from eomgen.formats.opensim.functions import expression, function_in
from eomgen.formats.opensim.properties import (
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


def coupler(document: OsimDocument, element: Element, name: str) -> Iterator[Part]:
    follower = document.coordinate(element, required(element, "dependent_coordinate_name"))
    names = required(element, "independent_coordinate_names").split()
    function = function_in(element, "coupled_coordinates_function")
    if function is None:
        raise fault(element, f"{title(element)} has no function. Add one.")
    value = expression(function, [document.coordinate(element, n) for n in names], name)
    yield Coupling(name, follower, value * number_of(element, "scale_factor", 1))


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
