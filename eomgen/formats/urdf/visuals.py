"""The <visual> elements of a URDF file."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote
from xml.etree.ElementTree import Element

import numpy as np

from eomgen.formats.geometry import Visuals, environment_folders, first_file
from eomgen.formats.urdf.attributes import (
    attribute_number,
    attribute_numbers,
    required_child,
    required_text,
)
from eomgen.formats.xml import fault, located_errors, read_bytes
from eomgen.model import shapes
from eomgen.model.bodies import Body, Frame
from eomgen.model.model import Model

_CURE = "Give the folder that holds them or their package as `geometry` (--geometry)."


def add_visuals(
    model: Model,
    robot: Element,
    bodies: Mapping[str, Body],
    frame: Callable[[Body, Element | None], Frame],
    path: Path,
    folders: list[Path],
) -> None:
    """Add each link's shapes. `frame` reads an <origin>, and `folders` are searched first."""
    visuals = Visuals(model)
    # A material may be defined at the top, or in any link.
    defined = (x for x in robot.iter("material") if x.find("color") is not None)
    materials = {x.get("name"): x for x in reversed([*defined])}
    for link in robot.findall("link"):
        body = bodies[link.attrib["name"]]
        for element in link.findall("visual"):
            with visuals.reading(), located_errors(element):
                place, color = frame(body, element.find("origin")), _color(element, materials)
                for given in required_child(element, "geometry")[:1]:
                    name = f"{body.name}_visual"
                    if given.tag != "mesh":
                        visuals.add(name, _primitive(given, place), color)
                    elif file := first_file(_candidates(given, path, folders)):
                        mesh = shapes.Mesh(place, file, _scale(given))
                        visuals.add(name, mesh, None if _has_colors(file) else color)
                    else:
                        visuals.lack(given.attrib["filename"])
    visuals.report(path, _CURE)


def _primitive(element: Element, frame: Frame) -> shapes.Shape:
    if element.tag == "box":
        required_text(element, "size")
        return shapes.Box(frame, *attribute_numbers(element, "size", (0, 0, 0)))
    if element.tag == "sphere":
        return shapes.Sphere(frame, attribute_number(element, "radius"))
    if element.tag in ("cylinder", "capsule"):
        kind = shapes.Cylinder if element.tag == "cylinder" else shapes.Capsule
        radius, length = (attribute_number(element, key) for key in ("radius", "length"))
        return kind(frame, radius, length, "z")
    raise fault(element, f"<{element.tag}> is no box, sphere, cylinder, capsule or mesh. Use one.")


def _scale(mesh: Element) -> float | tuple[float, ...]:
    if len(mesh.get("scale", "").split()) == 1:
        return attribute_number(mesh, "scale")
    return attribute_numbers(mesh, "scale", (1, 1, 1))


def _color(visual: Element, materials: Mapping[str | None, Element]) -> tuple[float, ...] | None:
    if (material := visual.find("material")) is None:
        return None
    if material.find("color") is None:
        material = materials.get(material.get("name"), material)
    if (color := material.find("color")) is None or "rgba" not in color.attrib:
        return None
    given = attribute_numbers(color, "rgba", (1, 1, 1, 1))
    return tuple(np.clip(given, 0, 1).tolist())  # As RViz shows those that are out of range.


def _has_colors(file: Path) -> bool:
    """Say whether a mesh has materials of its own, which in RViz win over the link's."""
    mark = {".dae": b"<instance_material", ".glb": b'"materials"', ".gltf": b'"materials"'}
    return (found := mark.get(file.suffix.casefold())) is not None and found in read_bytes(file)


def _candidates(mesh: Element, path: Path, folders: list[Path]) -> Iterator[Path]:
    """Yield the places where a mesh may be, the likeliest first."""
    scheme, _, name = required_text(mesh, "filename").strip().replace("\\", "/").rpartition("://")
    above = path.absolute().parents
    if scheme in ("package", "model"):
        package, _, name = name.partition("/")
        roots = [*folders, *above, *environment_folders("ROS_PACKAGE_PATH")]
        roots += environment_folders("AMENT_PREFIX_PATH", "share")
        yield from (root / package / name for root in roots)
        yield from (root / name for root in (*folders, *above))  # Its folder has been renamed.
    elif scheme in ("", "file"):
        name = unquote(name) if scheme else name
        is_drive = name[:1] + name[2:3] == "/:"  # As in file:///C:/robot.
        yield from (root / name[is_drive:] for root in (*folders, *above[:2]))
    yield from (root / name.rpartition("/")[2] for root in folders)
