"""The bones and other shapes that an .osim file attaches to its frames."""

from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from xml.etree.ElementTree import Element

import numpy as np

from eomgen.formats.geometry import Visuals, environment_folders, first_file
from eomgen.formats.opensim.document import OsimDocument
from eomgen.formats.opensim.properties import (
    child,
    element_name,
    flag,
    items,
    kind,
    number_of,
    numbers_of,
    required,
    text_of,
    title,
)
from eomgen.formats.opensim.source import OsimSource
from eomgen.formats.xml import fault, located_errors
from eomgen.model import shapes
from eomgen.model.bodies import Frame
from eomgen.model.coercion import rotation
from eomgen.model.model import Model

BONE = (0.92, 0.88, 0.78)  # For the white that bones have by default, which a white page hides.
_ONES = (1, 1, 1)
_CURE = "Give OpenSim's Geometry folder as `geometry` (--geometry)."


def add_visuals(model: Model, folders: list[Path]) -> None:
    """Add the shapes of the file that a model was just read from. `folders` are searched first."""
    assert isinstance(model.source, OsimSource)
    reader = _Reader(model, model.source, folders)
    for owner in reader.document.paths:
        reader.attached(owner)
        if kind(owner) == "body" and (visible := child(owner, "VisibleObject")) is not None:
            reader.displayed(owner, visible)
    reader.visuals.report(Path(model.source.path), _CURE)


class _Reader:
    def __init__(self, model: Model, source: OsimSource, folders: list[Path]) -> None:
        self.document, self.visuals = OsimDocument.on_bodies(source, model.bodies), Visuals(model)
        above = Path(source.path).absolute().parents
        self._folders = [*folders, *(x / "Geometry" for x in folders), above[0]]
        self._folders += [x / name for x in above[:4] for name in ("Geometry", "geometry")]
        self._folders += environment_folders("OPENSIM_HOME", "Geometry")

    def attached(self, owner: Element) -> None:
        """Read the shapes of a frame in a file of version 4."""
        for element in items(owner, "attached_geometry"):
            with self.visuals.reading(), located_errors(element):
                look = child(element, "Appearance")
                look = Element("Appearance") if look is None else look
                surface = child(look, "SurfaceProperties")
                is_hidden = surface is not None and text_of(surface, "representation") == "0"
                if is_hidden or not flag(look, "visible", True) or kind(element) == "framegeometry":
                    continue
                frame, scale = self.document.frame_of(owner), _factors(element)
                name = element_name(element) or f"{frame.body.name}_visual"
                if kind(element) == "mesh":
                    self._mesh(name, frame, required(element, "mesh_file"), scale, look)
                else:
                    self.visuals.add(name, _primitive(element, frame, scale), _color(look))

    def displayed(self, body: Element, visible: Element) -> None:
        """Read the meshes of a body in an older file."""
        name = f"{element_name(body)}_geom"
        for element in items(visible, "GeometrySet", "objects"):
            with self.visuals.reading(), located_errors(element):
                if "0" not in (text_of(x, "display_preference") for x in (visible, element)):
                    *angles, x, y, z = numbers_of(element, "transform", 6, (0,) * 6)
                    frame = self.document.frame_of(body).at(x, y, z, rotation("xyz", *angles))
                    scale = _factors(visible) * _factors(element)
                    self._mesh(name, frame, required(element, "geometry_file"), scale, element)
        for file in text_of(visible, "geometry_files").split():
            with self.visuals.reading(), located_errors(visible):
                self._mesh(name, self.document.frame_of(body), file, _factors(visible), visible)

    def _mesh(self, name: str, frame: Frame, file: str, scale: np.ndarray, look: Element) -> None:
        if path := first_file(self._candidates(file)):
            self.visuals.add(name, shapes.Mesh(frame, path, scale), _color(look))
        else:
            self.visuals.lack(file)

    def _candidates(self, file: str) -> Iterator[Path]:
        """Bones are often passed on in another format than the model names."""
        given = PureWindowsPath(file)  # It takes either kind of slash.
        for name in (given.as_posix(), *(given.stem + x for x in (".vtp", ".stl", ".obj"))):
            yield from (folder / name for folder in self._folders)


def _factors(element: Element) -> np.ndarray:
    return np.array(numbers_of(element, "scale_factors", 3, _ONES))


def _color(look: Element) -> tuple[float, ...]:
    color = numbers_of(look, "color", 3, _ONES)
    given = *(BONE if color == _ONES else color), number_of(look, "opacity", 1)
    return tuple(np.clip(given, 0, 1).tolist())


def _primitive(element: Element, frame: Frame, scale: np.ndarray) -> shapes.Shape:
    scale = np.abs(scale)
    match kind(element):
        case "brick":
            return shapes.Box(
                frame, *2 * scale * numbers_of(element, "half_lengths", 3, (0.5,) * 3)
            )
        case "sphere" if not np.ptp(scale):
            return shapes.Sphere(frame, scale[0] * number_of(element, "radius", 1))
        case "sphere":
            return shapes.Ellipsoid(frame, *scale * number_of(element, "radius", 1))
        case "ellipsoid":
            return shapes.Ellipsoid(frame, *scale * numbers_of(element, "radii", 3, (0.5, 1, 2)))
        case "cylinder":
            radius = scale[::2].mean() * number_of(element, "radius", 0.5)
            length = 2 * scale[1] * number_of(element, "half_height", 0.5)
            return shapes.Cylinder(frame, radius, length, "y")
        case "torus":
            sizes = (scale.mean() * number_of(element, x) for x in ("ring_radius", "cross_section"))
            return shapes.Torus(frame, next(sizes), next(sizes), "z")
    raise fault(element, f"{title(element)} is not drawn. Use a Mesh in its place.")
