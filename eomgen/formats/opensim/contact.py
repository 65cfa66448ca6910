"""OpenSim's compliant contact between spheres and half-spaces."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any
from xml.etree.ElementTree import Element

import sympy as sp

from eomgen.errors import did_you_mean
from eomgen.formats.opensim.document import OsimDocument
from eomgen.formats.opensim.properties import (
    connectee,
    element_name,
    kind,
    number_of,
    positive,
    text_of,
    title,
)
from eomgen.formats.xml import fault
from eomgen.model.loads import Load
from eomgen.model.shapes import Plane, Sphere
from eomgen.model.sphere_contact import SmoothContact, Smoothing, StribeckContact

_FRICTIONS = "static_friction", "dynamic_friction", "viscous_friction"


def hunt_crossley(document: OsimDocument, element: Element, name: str) -> Iterator[Load]:
    """Every two of its shapes meet, unless they are on one body or are both half-spaces."""
    materials = {
        shape: material
        for material in element.iter()
        if kind(material).endswith("contactparameters")
        for shape in text_of(material, "geometry").split()
    }
    shapes = {x: _shape(document, element, x) for x in materials}
    planes_first = sorted(shapes, key=lambda x: isinstance(shapes[x], Sphere))
    pairs = [
        (a, b)
        for a, b in combinations(planes_first, 2)
        if isinstance(shapes[b], Sphere) and shapes[a].frame.body is not shapes[b].frame.body
    ]
    for a, b in pairs:
        if len({_material(materials[x]) for x in (a, b)}) > 1:
            cause = f"{title(element)} gives {a!r} and {b!r} different materials."
            raise fault(element, f"{cause} Give both the same parameters.")
        own = name if len(pairs) == 1 else document.unused(f"{name}_{a}_{b}")
        law = _law(document, element, materials[a], 0)
        yield StribeckContact(own, shapes[a], shapes[b], **law)


def smooth_sphere(document: OsimDocument, element: Element, name: str) -> Iterator[Load]:
    plane, sphere = (
        _shape(document, element, connectee(element, x)) for x in ("half_space", "sphere")
    )
    if not isinstance(plane, Plane) or not isinstance(sphere, Sphere):
        raise fault(element, f"{title(element)} needs a ContactSphere and a ContactHalfSpace.")
    smoothing = Smoothing(
        positive(element, "constant_contact_force", 1e-5),
        positive(element, "hertz_smoothing", 300),
        positive(element, "hunt_crossley_smoothing", 50),
    )
    law = _law(document, element, element, 1)
    yield SmoothContact(name, plane, sphere, **law, smoothing=smoothing)


def _material(element: Element) -> tuple[float, ...]:
    return tuple(number_of(element, tag, 0) for tag in ("stiffness", "dissipation", *_FRICTIONS))


def _law(document: OsimDocument, force: Element, material: Element, usual: float) -> dict[str, Any]:
    def number(tag: str, default: float = 0) -> sp.Expr:
        return document.named_number(material, tag, default, force)

    static, dynamic, viscous = map(number, _FRICTIONS)
    return {
        "modulus": number("stiffness", usual),
        "dissipation": number("dissipation"),
        "friction": dynamic,
        "static_friction": static,
        "viscous_friction": viscous,
        "slip_speed": positive(force, "transition_velocity", 0.01),
    }


def _shape(document: OsimDocument, force: Element, path: str) -> Plane | Sphere:
    known = {element_name(x): x for x in document.paths if kind(x).startswith("contact")}
    name, starts = path.rpartition("/")[2], (document.paths[force], "/", "/contactgeometryset")
    # Shapes in different components may share a name. An old file gives no more than the name.
    found = [*(document.find(path, start) for start in starts), known.get(name)]
    element = next((x for x in found if x is not None and kind(x).startswith("contact")), None)
    if element is None:
        cause = f"{title(force)} refers to {name!r}, which is no contact geometry."
        raise fault(force, cause + did_you_mean(name, known))
    if kind(element) not in ("contactsphere", "contacthalfspace"):
        cause = f"{title(force)} acts on {title(element)}, which is not supported."
        raise fault(force, f"{cause} Use spheres and half-spaces.")
    frame = document.frame(element, "frame", "body_name")
    frame = document.offset(frame, element, "location", "orientation", name, rounded=False)
    if kind(element) == "contacthalfspace":
        return Plane(frame, "-x")
    return Sphere(frame, positive(element, "radius"))
