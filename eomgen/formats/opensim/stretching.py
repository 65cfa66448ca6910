"""Scaling the geometry in an .osim file, each kind of object by OpenSim's rule for it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from eomgen.errors import FileError, listed, warn
from eomgen.formats.opensim.document import OsimDocument
from eomgen.formats.opensim.editing import OsimEditor
from eomgen.formats.opensim.functions import function_in
from eomgen.formats.opensim.joints import BUILT_IN, coordinates_of
from eomgen.formats.opensim.muscles import SIZES
from eomgen.formats.opensim.properties import (
    child,
    element_name,
    flag,
    is_enabled,
    items,
    kind,
    numbers_of,
    text_of,
    title,
)
from eomgen.model.bodies import Frame
from eomgen.model.coercion import rotation
from eomgen.numerics.arrays import Array

_ORIGIN, _ONES = (0, 0, 0), (1, 1, 1)
_REST_LENGTHS = {
    "pathspring": {"resting_length": 0.0},
    "ligament": {"resting_length": 0.0},
    "expressionbasedpathforce": {"resting_length": 0.0},
    "blankevoort1991ligament": {"slack_length": 0.0},
}
_MUSCLE_LENGTHS = dict([SIZES["optimal_length"], SIZES["slack_length"]])
# Points that OpenSim does not move: each property, and the sockets that may name its frame.
_UNSCALED = {
    "location": ("frame", "body_name"),
    "point": ("body",),
    "point_on_line": ("line_body",),
    "point_on_follower": ("follower_body",),
    **{f"point{i}": (f"body{i}",) for i in "12AB"},
    **{f"location_body_{i}": (f"body_{i}",) for i in "12"},
}


def rest_lengths(document: OsimDocument) -> Iterator[tuple[Element, dict[str, float]]]:
    """Yield each force whose lengths follow its path's, with their tags and defaults."""
    for element in document.paths:
        if kind(element) in _REST_LENGTHS:
            yield element, _REST_LENGTHS[kind(element)]
        elif is_muscle(element):
            yield element, _MUSCLE_LENGTHS


def is_muscle(element: Element) -> bool:
    return kind(element).endswith(("muscle", "muscle_deprecated"))


def stretch(editor: OsimEditor, factors: Mapping[str, Array]) -> None:
    """Stretch all that lies on the bodies. Their inertias, and `rest_lengths`, stay as they are."""
    stretching, left = _Stretching(editor, factors), []
    for element in editor.document.paths:
        try:
            stretching.component(element)
        except FileError as error:  # It is in a part that the model was read without.
            warn(f"{error} So {title(element)} is not scaled.")
        if is_enabled(element) and stretching.stays_put(element):
            left.append(element_name(element))
    if left:
        warn(
            f"As in OpenSim, the points of {listed(left)} do not move with the scaled bodies. "
            "Check that they are still where they should be."
        )


class _Stretching:
    def __init__(self, editor: OsimEditor, factors: Mapping[str, Array]) -> None:
        self._editor, self._document, self._factors = editor, editor.document, factors

    def _of(self, frame: Frame) -> Array:
        """Return the factors of the body under a frame. Their axes are not turned."""
        return self._factors.get(frame.body.name, np.ones(3))

    def component(self, element: Element) -> None:
        document, multiply, name = self._document, self._editor.multiply, kind(element)
        if name == "body":
            self._attached(element, self._of(document.frame_of(element)))
        elif name == "physicaloffsetframe":
            factors = self._of(document.frame(element, "parent"))
            multiply(element, "translation", factors, _ORIGIN)
            self._attached(element, factors)
        elif name in ("marker", "station"):
            multiply(element, "location", self._of(document.point_frame(element)), _ORIGIN)
        elif name.endswith("joint"):
            self._joint(element)
        elif name == "coordinatecouplerconstraint":
            self._coupler(element)
        elif _is_linked(element):  # OpenSim turns an old file's offsets into frames.
            for i in (i for i in "12" if text_of(element, f"location_body_{i}")):
                factors = self._of(document.frame(element, f"body_{i}"))
                multiply(element, f"location_body_{i}", factors, _ORIGIN)
        else:
            for path in (x for x in _own(element) if kind(x).endswith("geometrypath")):
                for point in (x for x in path.iter() if kind(x).endswith("pathpoint")):
                    self._path_point(point, element)

    def stays_put(self, element: Element) -> bool:
        if _is_linked(element) or kind(element).endswith(("marker", "station", "joint")):
            return False
        for tag in (tag for tag in _UNSCALED if text_of(element, tag)):
            with suppress(FileError):
                point = np.array(numbers_of(element, tag, 3))
                factors = self._of(self._document.frame(element, *_UNSCALED[tag]))
                if (point * factors != point).any():
                    return True
        return False

    def _attached(self, frame: Element, factors: Array) -> None:
        multiply = self._editor.multiply
        for geometry in items(frame, "attached_geometry"):
            multiply(geometry, "scale_factors", factors, _ONES)
        if (visible := child(frame, "VisibleObject")) is not None:
            multiply(visible, "scale_factors", factors, _ONES)
            for geometry in items(visible, "GeometrySet", "objects"):
                multiply(geometry, "transform", [*_ONES, *factors], _ORIGIN * 2)
        for surface in items(frame, "WrapObjectSet", "objects"):
            multiply(surface, "translation", factors, _ORIGIN)
            angles = numbers_of(surface, "xyz_body_rotation", 3, _ORIGIN)
            axes = np.array(rotation("xyz", *angles), dtype=float)
            along = np.linalg.norm(factors[:, None] * axes, axis=0) if np.ptp(factors) else factors
            across = along[:2].mean()
            sizes: dict[str, list[tuple[str, Any, Any]]] = {
                "wrapsphere": [("radius", factors.mean(), 0.05)],
                "wrapcylinder": [("radius", across, 1), ("length", along[2], 1)],
                "wraptorus": [("inner_radius", across, 0.01), ("outer_radius", across, 0.05)],
                "wrapellipsoid": [("dimensions", along, (0.05,) * 3)],
            }
            for tag, factor, default in sizes.get(kind(surface), []):
                multiply(surface, tag, factor, default)

    def _travel(self, joint: Element) -> Array:
        """Return the factors of the body in which a joint's motion is written."""
        return self._of(self._document.joint_frames(joint)[flag(joint, "reverse", False)])

    def _joint(self, joint: Element) -> None:
        parent, own = map(self._of, self._document.joint_frames(joint))
        sides = {"location_in_parent": parent, "location": own, "location_in_child": own}
        for tag, factors in sides.items():
            self._editor.multiply(joint, tag, factors, _ORIGIN)
        self._editor.multiply(joint, "radii_x_y_z", self._travel(joint), _ORIGIN)
        for axis, function in _translations(joint):
            if not _is_slide(function):
                self._editor.multiply_function(function, _along(axis, self._travel(joint)))

    def _coupler(self, coupler: Element) -> None:
        """A coupled slide is a length. OpenSim refuses it on a body with unequal factors."""
        name = text_of(coupler, "dependent_coordinate_name").rpartition("/")[2]
        for joint in self._document.of_kind("joint"):
            turns, slides = BUILT_IN.get(kind(joint), ("", ""))
            own = [element_name(x) for x in coordinates_of(joint)]
            factors = [
                self._travel(joint)["xyz".index(axis)]
                for q, axis in zip(own[len(turns) :], slides, strict=False)
                if q == name
            ]
            factors += [
                _along(axis, self._travel(joint))
                for axis, function in _translations(joint)
                if text_of(axis, "coordinates") == name and _is_slide(function)
            ]
            if factors:
                self._editor.multiply(coupler, "scale_factor", factors[0], 1)

    def _path_point(self, point: Element, force: Element) -> None:
        if not len(station := next((x for x in point if kind(x) == "station"), point)):
            return
        factors = self._of(self._document.point_frame(station, force))
        self._editor.multiply(station, "location", factors, _ORIGIN)
        for axis, factor in zip("xyz", factors, strict=True):
            if (function := function_in(point, f"{axis}_location")) is not None:
                self._editor.multiply_function(function, factor)


def _own(component: Element) -> Iterator[Element]:
    """Yield a component's properties, and the objects that those hold."""
    for holder in (x for x in component if kind(x) != "components"):
        yield from (holder, *holder)


def _is_linked(element: Element) -> bool:
    return kind(element).endswith(("bushingforce", "weldconstraint"))


def _translations(joint: Element) -> Iterator[tuple[Element, Element]]:
    for axis in items(joint, "SpatialTransform"):
        function = function_in(axis)
        if element_name(axis).casefold().startswith("translation") and function is not None:
            yield axis, function


def _is_slide(function: Element) -> bool:
    """Say whether a translation is its coordinate, which stays in metres."""
    is_linear = kind(function) == "linearfunction"
    return is_linear and numbers_of(function, "coefficients", None, (1, 0)) == (1, 0)


def _along(axis: Element, factors: Array) -> float:
    """OpenSim weighs by |cosines|, which stretches an oblique axis even at factors of 1."""
    squares = np.square(numbers_of(axis, "axis", 3))
    return float(squares @ factors / squares.sum()) if np.ptp(factors) else float(factors[0])
