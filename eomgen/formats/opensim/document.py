"""An OpenSim model file as components, frames and coordinates, alike in every file version."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import reduce
from pathlib import Path
from xml.etree.ElementTree import Element

import sympy as sp

from eomgen.errors import did_you_mean
from eomgen.formats.opensim.properties import (
    child,
    connectee,
    element_name,
    items,
    kind,
    number_of,
    numbers_of,
    text_of,
    title,
)
from eomgen.formats.opensim.source import OsimSource
from eomgen.formats.parameters import Parameters
from eomgen.formats.reading import unused_name
from eomgen.formats.xml import fault, parse_xml
from eomgen.model.bodies import Body, Frame, ground
from eomgen.model.coercion import rotation
from eomgen.model.model import Model

OLDEST = 20303  # OpenSim 2.4.
_SETS = (
    *("bodyset", "jointset", "constraintset", "forceset", "markerset", "controllerset"),
    *("componentset", "frameset", "contactgeometryset"),
)
_OLD_SOCKET = re.compile(r"(?:socket|connector)_(\w+)_connectee_name")
_OLD_TAGS = {f"{axis}attachment": f"{axis}_location" for axis in "xyz"}  # Of a moving point.


class OsimDocument:
    """A file, and the `model` that is being built from it. Its readers fill in the dictionaries."""

    def __init__(self, source: OsimSource) -> None:
        top = parse_xml(source.content, source.path)
        root = child(top, "Model")
        if root is None:
            raise fault(top, f"this holds <{next(iter(top), top).tag}>. Give an OpenSim model.")
        version = top.get("Version", "").strip()
        if not version.isdecimal() or int(version) < OLDEST:
            raise fault(
                top,
                f"the file's version is {version!r}, and {OLDEST} onward are read. "
                "Open it in OpenSim 4 and save it again.",
            )
        self.root, self.is_version_3 = root, int(version) < 30500
        modernise(root)
        _apply_defaults(root)
        self.model = Model(element_name(root) or Path(source.path).stem)
        self.model.source = source
        self.parameters = Parameters(source.symbolic)
        self.notes: dict[str, list[str]] = defaultdict(list)  # Warnings, with the parts affected.
        self.bodies: dict[str, Body] = {}
        self.coordinates: dict[str, sp.Expr] = {}
        self.ranges: dict[sp.Expr, tuple[float, ...]] = {}  # Of each coordinate, clamped or not.
        self.paths: dict[Element, str] = {}  # Of every component, in the file's order.
        self.owners: dict[Element, Element] = {}
        self._index(root, "/")
        self._by_path = {path: element for element, path in self.paths.items()}

    @classmethod
    def on_bodies(cls, source: OsimSource, bodies: Iterable[Body]) -> "OsimDocument":
        """Open a file again, for frames that lie on these bodies and hold no parameters."""
        document = cls(replace(source, symbolic=False))
        document.bodies = {body.name: body for body in bodies}
        return document

    def _index(self, owner: Element, path: str) -> None:
        """Walk the components: those in sets, in `components` and `frames`, and an old joint."""
        for holder in owner:
            tag, prefix = kind(holder), path
            if tag in _SETS:
                if holder.get("file", "").strip():
                    raise fault(holder, f"<{holder.tag}> is in another file. Paste it in here.")
                members, prefix = items(holder, "objects"), f"{path}{element_name(holder) or tag}/"
            elif tag in ("components", "frames", "joint"):
                members = list(holder)
            else:
                members = [holder] if tag == "ground" else []
            for member in members:
                self.paths[member], self.owners[member] = prefix + element_name(member), owner
                if prefix.count("/") > 50:
                    raise fault(member, "components are nested over 50 deep. Flatten them.")
                self._index(member, f"{self.paths[member]}/")

    def of_kind(self, ending: str) -> list[Element]:
        """Return the components whose class ends in this word, given in lower case."""
        return [element for element in self.paths if kind(element).endswith(ending)]

    def frame(self, element: Element, *sockets: str, path: str | None = None) -> Frame:
        """Return the frame that a socket names. Its name may differ between file versions.

        `path` is where relative names start, for an element that is not among `paths`.
        """
        offsets: list[Element] = []
        while True:
            text = connectee(element, *sockets)
            found = self.find(text, self.paths.get(element, path or "/"))
            name = text.rpartition("/")[2] if found is None else element_name(found)
            if found is None or kind(found) in ("body", "ground"):
                break
            if kind(found) != "physicaloffsetframe" or found in offsets:
                raise fault(
                    element,
                    f"{title(element)} is attached to {title(found)}, which leads to no body. "
                    "Attach it to a body or a PhysicalOffsetFrame on one.",
                )
            offsets.append(found)
            element, sockets = found, ("parent",)
        bodies = {"ground": ground, **self.bodies}
        if name not in bodies and (found is None or kind(found) != "ground"):
            cause = f"{title(element)} is attached to {text!r}, which is not in the model."
            raise fault(element, cause + did_you_mean(name, bodies))
        frame = bodies.get(name, ground).origin
        return reduce(self._offset_frame, reversed(offsets), frame)

    def frame_of(self, element: Element) -> Frame:
        """Return the frame that a body, the ground or a PhysicalOffsetFrame is."""
        if kind(element) in ("body", "ground"):
            return self.bodies.get(element_name(element), ground).origin
        return self._offset_frame(self.frame(element, "parent"), element)

    def _offset_frame(self, parent: Frame, element: Element) -> Frame:
        stem = f"{element_name(self.owners[element])}_{element_name(element)}"
        return self.offset(parent, element, "translation", "orientation", stem)

    def joint_frames(self, joint: Element) -> tuple[Frame, Frame]:
        """Return the frames that a joint names. In an old file, its child is the body it is in."""
        parent, owner = self.frame(joint, "parent_frame", "parent_body"), self.owners[joint]
        if kind(owner) == "body" and not text_of(joint, "socket_child_frame"):
            return parent, self.frame_of(owner)
        return parent, self.frame(joint, "child_frame", "child_body")

    def point_frame(self, point: Element, force: Element | None = None) -> Frame:
        """Return the frame in which a marker, or a point of a force's path, has its location."""
        start = None if force is None else f"{self.paths[force]}/path/point"
        return self.frame(point, "parent_frame", "body", "reference_frame", path=start)

    def find(self, text: str, start: str) -> Element | None:
        """Return the component at a path, which may be relative to `start`."""
        return self._by_path.get(posixpath.normpath(posixpath.join(start, text)))

    def offset(
        self, frame: Frame, element: Element, shift: str, turn: str, stem: str, rounded: bool = True
    ) -> Frame:
        """Move a frame by two properties: a position, and turns about the new x, y and z."""
        position, angles = (numbers_of(element, x, 3, (0, 0, 0)) for x in (shift, turn))
        if rounded:
            position, angles = self.rounded_as_opensim(position), self.rounded_as_opensim(angles)
        axes = rotation("xyz", *angles) if any(angles) else None
        x, y, z = self.parameters.vector(stem, position)
        return frame.at(x, y, z, axes)

    def station(self, element: Element, socket: str, location: str) -> Frame:
        """Return the point that a socket and a position in its frame give."""
        return self.frame(element, socket).at(*numbers_of(element, location, 3, (0, 0, 0)))

    def linked(self, element: Element) -> tuple[Frame, Frame]:
        """Return the two frames of a bushing or a weld. An old file gives bodies and offsets."""
        a, b = (
            self.offset(
                self.frame(element, f"frame{i}", f"body_{i}"),
                element,
                f"location_body_{i}",
                f"orientation_body_{i}",
                f"{element_name(element)}_frame{i}",
            )
            for i in (1, 2)
        )
        return a, b

    def rounded_as_opensim(self, values: tuple[float, ...]) -> tuple[float, ...]:
        """Round an old file's offsets or inertias to the six digits that OpenSim 4 keeps."""
        return tuple(
            float(f"{x:.6g}") if self.is_version_3 and type(x) is float else x for x in values
        )

    def coordinate(self, element: Element, name: str) -> sp.Expr:
        """Return the coordinate with this name, or at this path, which `element` refers to."""
        name = name.rpartition("/")[2]
        if name not in self.coordinates:
            cause = f"{title(element)} refers to {name!r}, which is not a coordinate."
            raise fault(element, cause + did_you_mean(name, self.coordinates))
        return self.coordinates[name]

    def named_number(
        self, element: Element, tag: str, default: float | None = None, owner: Element | None = None
    ) -> sp.Expr:
        """Return a property, which in a symbolic model is the parameter `{owner}_{tag}`."""
        name = element_name(element if owner is None else owner)
        return sp.sympify(self.parameters.scalar(f"{name}_{tag}", number_of(element, tag, default)))

    def unused(self, name: str, suffix: str = "_") -> str:
        """Return a name for a part. OpenSim lets things of different kinds share one."""
        return unused_name(name, self.model, suffix)

    def input_name(self, name: str, suffix: str) -> str:
        """Return a name for a part that has an input, which no coordinate's may equal."""
        while name in self.coordinates:
            name = self.unused(name + suffix)
        return name


def modernise(root: Element) -> None:
    """Give properties their present tags. Versions 30500 to 30516 spelt sockets in three ways."""
    for element in root.iter():
        if match := _OLD_SOCKET.fullmatch(kind(element)):
            element.tag = f"socket_{match[1]}"
        elif kind(element) in _OLD_TAGS:
            element.tag = _OLD_TAGS[kind(element)]
        elif kind(element) != "connectors":
            for connector in items(element, "connectors"):
                connector.tag = f"socket_{element_name(connector)}"
                connector.text = text_of(connector, "connectee_name")
                element.append(connector)


def _apply_defaults(root: Element) -> None:
    """Give each object the properties that it lacks from the default object of its class."""
    defaults = {kind(element): element for element in items(root, "defaults")}
    for part in root if defaults else ():
        for element in list(part.iter()) if kind(part) != "defaults" else ():
            if kind(element) in defaults and ("name" in element.attrib or len(element)):
                own = set(map(kind, element))
                element.extend([x for x in defaults[kind(element)] if kind(x) not in own])
