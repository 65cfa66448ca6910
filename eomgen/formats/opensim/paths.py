"""OpenSim's GeometryPath: its points, and the surfaces that it wraps over."""

import math
from itertools import combinations
from typing import Any
from xml.etree.ElementTree import Element

import sympy as sp

from eomgen.errors import did_you_mean
from eomgen.formats.opensim.document import OsimDocument
from eomgen.formats.opensim.functions import expression, function_in
from eomgen.formats.opensim.properties import (
    connectee,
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
from eomgen.formats.xml import fault, located_errors
from eomgen.model.paths import (
    Path,
    PathPoint,
    WrapCylinder,
    WrapEllipsoid,
    WrapSphere,
    WrapSurface,
    WrapTorus,
)

_MARGIN = 1e-5  # By which OpenSim widens a conditional point's range.
# Of two surfaces with one name, OpenSim takes the first in this order, whatever the file's.
# The model's own <components> come before these.
_SEARCHED = {"ground": 1, "bodyset": 2, "jointset": 3, "forceset": 4, "componentset": 5}
_TWO_SURFACES = (
    "One segment may wrap over two surfaces, where OpenSim's path can be millimetres from "
    "the taut one that is used here, in"
)


class PathReader:
    def __init__(self, document: OsimDocument) -> None:
        self._document = document
        self._surfaces: dict[str, tuple[Element, Element]] = {}
        ranks = {x: _SEARCHED.get(path.split("/")[1], 0) for x, path in document.paths.items()}
        for owner in sorted(ranks, key=ranks.__getitem__):
            for surface in items(owner, "WrapObjectSet", "objects"):
                self._surfaces.setdefault(element_name(surface), (surface, owner))

    def __call__(self, owner: Element) -> Path:
        path = next((x for x in owner.iter() if kind(x) == "geometrypath"), None)
        if path is None:
            raise fault(owner, f"{title(owner)} has no GeometryPath. Give it one.")
        points = [self._point(x, owner) for x in items(path, "PathPointSet", "objects")]
        wraps = items(path, "PathWrapSet", "objects")
        found = (self._surface(wrap, element_name(owner), len(points)) for wrap in wraps)
        surfaces = [surface for surface in found if surface]
        spans: list[Any] = [set(range(*surface.between or ())) for surface in surfaces]
        if any(a & b for a, b in combinations(spans, 2)):
            self._document.notes[_TWO_SURFACES].append(element_name(owner))
        return Path(*points, over=surfaces)

    def _point(self, point: Element, force: Element) -> PathPoint:
        document = self._document
        frame = document.point_frame(point, force)
        location = numbers_of(point, "location", 3, (0, 0, 0))
        if kind(point) == "pathpoint":
            return PathPoint(frame.at(*location))
        if kind(point) == "conditionalpathpoint":
            q = document.coordinate(point, connectee(point, "coordinate"))
            low, high = numbers_of(point, "range", 2)
            return PathPoint(frame.at(*location), when=(q >= low - _MARGIN) & (q <= high + _MARGIN))
        if kind(point) != "movingpathpoint":
            raise fault(point, f"{title(point)} is not supported. Make it a PathPoint.")
        offset = []
        for axis, fixed in zip("xyz", location, strict=True):
            function, name = function_in(point, f"{axis}_location"), f"{element_name(point)}_{axis}"
            q = self._driver(point, f"{axis}_coordinate")
            offset.append(fixed if function is None else expression(function, [q], name))
        return PathPoint(frame, offset)

    def _driver(self, point: Element, socket: str) -> sp.Expr:
        """A moving point stops where its coordinate's range ends, even if that is not clamped."""
        if not (name := text_of(point, f"socket_{socket}") or text_of(point, socket)):
            return sp.S.Zero
        q = self._document.coordinate(point, name)
        low, high = self._document.ranges[q]
        stops = [(low, q < low), (high, q > high)]
        return sp.Piecewise(*(x for x in stops if math.isfinite(x[0])), (q, True), evaluate=False)

    def _surface(self, wrap: Element, user: str, count: int) -> WrapSurface | None:
        name = required(wrap, "wrap_object")
        if name not in self._surfaces:
            cause = f"{user!r} wraps over {name!r}, which is not in the model."
            raise fault(wrap, cause + did_you_mean(name, self._surfaces))
        surface, owner = self._surfaces[name]
        if not flag(surface, "active", True):
            return None
        side, shape = text_of(surface, "quadrant").casefold() or "all", kind(surface)
        is_along = shape in ("wrapcylinder", "wraptorus") and side.endswith("z")
        if is_along or shape not in ("wrapcylinder", "wraptorus", "wrapsphere", "wrapellipsoid"):
            what = title(surface) + f", with the quadrant {side!r}," * is_along
            cause = "cannot be wrapped, so lengths and moment arms are those without it in"
            self._document.notes[f"{what} {cause}"].append(user)
            return None
        first, last = map(int, numbers_of(wrap, "range", 2, (-1, -1)))  # From 1; -1 is an end.
        between = max(first, 1) - 1, (count if last < 1 else min(last, count)) - 1
        if between[0] >= between[1] or not number_of(surface, "radius", 1):
            return None
        frame = self._document.offset(
            self._document.frame_of(owner), surface, "translation", "xyz_body_rotation", name
        )
        options: Any = {"side": None if side == "all" else side, "between": between}
        with located_errors(surface):
            if shape == "wrapellipsoid":
                x, y, z = numbers_of(surface, "dimensions", 3, (0.05,) * 3)
                return WrapEllipsoid(frame, x, y, z, **options)
            if shape == "wraptorus":
                tube = number_of(surface, "inner_radius", 0.01)
                ring = number_of(surface, "outer_radius", 0.05)
                return WrapTorus(frame, ring, tube, "z", **options)
            radius = number_of(surface, "radius")
            if shape == "wrapsphere":
                return WrapSphere(frame, radius, **options)
            return WrapCylinder(frame, radius, "z", number_of(surface, "length", 1), **options)
