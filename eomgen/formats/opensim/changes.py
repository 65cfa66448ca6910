"""Writing into an .osim file what has been changed in the model that was read from it."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any
from xml.etree.ElementTree import Element
from xml.sax.saxutils import escape

import numpy as np
import sympy as sp

from eomgen.errors import EomgenWarning
from eomgen.formats.opensim.comparing import Comparison, Contents, Key
from eomgen.formats.opensim.editing import OsimEditor
from eomgen.formats.opensim.joints import all_coordinates
from eomgen.formats.opensim.muscles import SIZES
from eomgen.formats.opensim.osim import read_model
from eomgen.formats.opensim.properties import (
    connectee,
    element_name,
    flag,
    items,
    kind,
    numbers_of,
    text_of,
)
from eomgen.formats.opensim.source import OsimSource
from eomgen.formats.reading import unused_name
from eomgen.model.bodies import Body, Frame, ground
from eomgen.model.drivers import Coupling
from eomgen.model.joints import Joint
from eomgen.model.markers import Marker
from eomgen.model.model import Model
from eomgen.model.muscles import Muscle
from eomgen.model.paths import Path

_INERTIA = {"xx": 0, "yy": 4, "zz": 8, "xy": 1, "xz": 2, "yz": 5}
_MUSCLE = {
    **{name: tag for name, (tag, _) in SIZES.items()},
    "max_velocity": "max_contraction_velocity",
    "activation_time": "activation_time_constant",
    "deactivation_time": "deactivation_time_constant",
    "min_activation": "minimum_activation",
}


@lru_cache(maxsize=4)
def contents_of(source: OsimSource) -> Contents:
    """Read a file again. The user has been told what is amiss in it."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", EomgenWarning)
        return Contents(read_model(replace(source, unsupported="skip")))


def with_changes(
    model: Model, source: OsimSource, fixed: Mapping[str, bool] | None = None, removals: bool = True
) -> OsimSource:
    """Return the file with as many of the model's changes as can be written.

    `fixed` says of some markers whether scaling may move them. Without `removals`, forces and
    constraints that the model lacks stay switched on.
    """
    ours = Contents(model)
    editor = OsimEditor(source)
    _Writer(editor, Comparison(ours, contents_of(source))).write(fixed or {}, removals)
    source = editor.result()

    comparison = Comparison(ours, contents_of(source))
    changed = [k for k in comparison.theirs.entries if k[0] == "part" and k in ours.entries]
    if changed := [key for key in changed if not comparison.is_same(key)]:
        editor = OsimEditor(source)
        _write_parameters(editor, ours, contents_of(replace(source, symbolic=True)), changed)
        source = editor.result()
    return source


def write_body(editor: OsimEditor, body: Body, contents: Contents) -> None:
    element, inertia = editor.bodies[body.name], contents.numbers(body.inertia)
    editor.put(element, "mass", contents.number(body.mass))
    editor.put(element, "mass_center", contents.numbers(body.com))
    if editor.document.is_version_3 and not text_of(element, "inertia"):
        for pair, i in _INERTIA.items():
            editor.put(element, f"inertia_{pair}", inertia[i])
    else:
        editor.put(element, "inertia", [inertia[i] for i in _INERTIA.values()])


class _Writer:
    def __init__(self, editor: OsimEditor, comparison: Comparison) -> None:
        self._editor, self._document, self._comparison = editor, editor.document, comparison
        self._ours, self._theirs = comparison.ours, comparison.theirs

    def write(self, fixed: Mapping[str, bool], removals: bool) -> None:
        ours, theirs, root = self._ours, self._theirs, self._document.root
        if ours.model.name != theirs.model.name:
            self._editor.rename(root, ours.model.name)
        if self._differs(ours.model.gravity, theirs.model.gravity):
            self._editor.put(root, "gravity", ours.numbers(ours.model.gravity))
        for key, (old, _) in theirs.entries.items():
            if key not in ours.entries:
                if removals and key[0] == "part":
                    self._switch_off(old)
            elif key[0] in ("body", "part") and not self._comparison.is_same(key):
                self._change(ours.entries[key].owner, old)
        self._markers(fixed)
        self._coordinates()

    def _differs(self, ours: Any, theirs: Any) -> bool:
        return bool(list(self._comparison.between(ours, theirs)))

    def _element(self, part: Any) -> Element | None:
        """Return the joint, force or constraint that a part was read from."""
        is_joint = isinstance(part, Joint) and not part.closes_loop
        elements = {
            element_name(x): x
            for x in self._document.paths
            if kind(x).endswith("joint") == is_joint
            and not kind(x).endswith(("body", "marker", "frame", "sphere", "halfspace"))
        }
        names = part.name, part.name.removesuffix("_muscle"), part.name.rstrip("_")
        return next((elements[name] for name in names if name in elements), None)

    def _switch_off(self, part: Any) -> None:
        """It stays in the file, as groups, probes and controllers may name it."""
        if (element := self._element(part)) is None or kind(element).endswith("joint"):
            return
        if self._document.is_version_3:
            self._editor.put(element, "isDisabled", True)
        else:
            switch = "isEnforced" if kind(element).endswith("constraint") else "appliesForce"
            self._editor.put(element, switch, False)

    def _change(self, new: Any, old: Any) -> None:
        if isinstance(new, Body):
            write_body(self._editor, new, self._ours)
        elif (element := self._element(old)) is None or type(new) is not type(old):
            return
        elif kind(element).endswith("joint"):
            for ours, theirs in ((new.parent, old.parent), (new.child, old.child)):
                if ours.body.name == theirs.body.name and self._differs(ours, theirs):
                    self._joint_frame(element, ours)
        elif isinstance(getattr(new, "on", None), Path) and isinstance(old.on, Path):
            self._path(element, new.on, old.on)
            for name, tag in _MUSCLE.items() if isinstance(new, Muscle) else ():
                if self._differs(getattr(new, name), getattr(old, name)):
                    self._editor.put(element, tag, self._ours.number(getattr(new, name)))

    def _joint_frame(self, joint: Element, frame: Frame) -> None:
        editor, document = self._editor, self._document
        position = self._ours.numbers(frame.position)
        angles = _angles(np.reshape(self._ours.numbers(frame.rotation), (3, 3)))
        is_parent = document.joint_frames(joint)[0].body.name == frame.body.name
        if document.is_version_3:
            editor.put(joint, "location" + "_in_parent" * is_parent, position)
            editor.put(joint, "orientation" + "_in_parent" * is_parent, angles)
            return
        socket = "parent_frame" if is_parent else "child_frame"
        offset = document.find(connectee(joint, socket), document.paths[joint])
        values: dict[str, Any] = {"translation": position, "orientation": angles}
        values["socket_parent"] = self._path_of(frame.body)
        if offset is not None and document.owners[offset] is joint:
            for tag, value in values.items():
                editor.put(offset, tag, value)
            return
        taken = set(map(element_name, items(joint, "frames")))
        name = unused_name(f"{frame.body.name}_offset", taken)
        editor.add(joint, "frames", "PhysicalOffsetFrame", name, **values)
        editor.put(joint, f"socket_{socket}", escape(name))

    def _path(self, force: Element, new: Path, old: Path) -> None:
        sets = (x for x in force.iter() if kind(x) == "pathpointset")
        points = items(next(sets, force), "objects")
        if not len(points) == len(new.points) == len(old.points):
            return
        for point, ours, theirs in zip(points, new.frames, old.frames, strict=True):
            if kind(point) != "movingpathpoint" and self._differs(ours, theirs):
                self._move(point, self._document.point_frame(point, force), ours)

    def _move(self, point: Element, parent: Frame, place: Frame) -> None:
        position = np.array(self._ours.numbers(place.position))
        if parent.body.name == place.body.name:
            axes, origin = (np.array(x, dtype=float) for x in (parent.rotation, parent.position))
            position = axes.T @ (position - origin.ravel())
        else:
            self._editor.put(point, *self._socket(place.body))
        self._editor.put(point, "location", position)

    def _path_of(self, body: Body) -> str:
        if body is ground:
            return "/" + next(map(element_name, self._document.of_kind("ground")), "ground")
        return escape(self._document.paths[self._editor.bodies[body.name]])

    def _socket(self, body: Body) -> tuple[str, str]:
        if self._document.is_version_3:
            return "body", escape(body.name)
        return "socket_parent_frame", self._path_of(body)

    def _markers(self, fixed: Mapping[str, bool]) -> None:
        editor, document = self._editor, self._document
        elements = {element_name(x): x for x in document.of_kind("marker")}
        for key, (marker, _) in self._ours.entries.items():
            if not isinstance(marker, Marker) or key[0] != "marker" or not marker.placed:
                continue
            body, label = marker.frame.body, marker.label
            if body is not ground and body.name not in editor.bodies:
                continue
            if (element := elements.pop(label, None)) is None:
                values: dict[str, Any] = dict([self._socket(body)])
                values["location"] = self._ours.numbers(marker.frame.position)
                values["fixed"] = fixed.get(label, False)
                editor.add(document.root, "MarkerSet/objects", "Marker", label, **values)
                continue
            if not self._comparison.is_same(key):
                self._move(element, document.point_frame(element), marker.frame)
            if label in fixed and fixed[label] != flag(element, "fixed", False):
                editor.put(element, "fixed", fixed[label])
        for element in elements.values():
            editor.remove(element)

    def _coordinates(self) -> None:
        put, ours, theirs = self._editor.put, self._ours, self._theirs
        before = theirs.start()
        start = {k: before.get(k, 0) if np.isnan(x) else x for k, x in ours.start().items()}
        coupled = {q.name for part in theirs.model.parts_of(Coupling) for q in part.values}
        is_freed = any(key[0] == "lock" and key not in ours.entries for key in theirs.entries)
        for element in all_coordinates(self._document):
            name = element_name(element)
            if is_freed and name in coupled:  # A follower's spare lock would now hold its leader.
                for tag in (x for x in ("locked", "prescribed") if flag(element, x, False)):
                    put(element, tag, False)
            lock, bounds = ("lock", name), ("range", name)
            if self._is_changed(lock):
                put(element, "locked", lock in ours.entries)
                value = ours.entries[lock].content if lock in ours.entries else start.get(name, 0)
                put(element, "default_value", ours.number(value))
            if lock in ours.entries or not (name in before or lock in theirs.entries):
                continue  # It is driven.
            for key, tag in ((name, "default_value"), (f"{name}_dot", "default_speed_value")):
                if start.get(key, 0) != before.get(key, 0):
                    put(element, tag, start.get(key, 0))
            if self._is_changed(bounds) or lock in theirs.entries:
                put(element, "clamped", bounds in ours.entries)
                if bounds in ours.entries:
                    put(element, "range", ours.entries[bounds].content)
        for muscle in theirs.model.parts_of(Muscle):
            state = muscle.activation_state.name
            is_changed = muscle.name in ours.model and start.get(state, 0) != before.get(state, 0)
            if is_changed and (owner := self._element(muscle)) is not None:
                put(owner, "default_activation", start.get(state, 0))

    def _is_changed(self, key: Key) -> bool:
        is_known = key in self._ours.entries or key in self._theirs.entries
        return is_known and not self._comparison.is_same(key)


def _angles(R: Any) -> list[float]:
    """Return the turns about x, the new y and the new z that give a rotation, at any attitude."""
    x = np.arctan2(-R[1, 2], R[2, 2])
    c, s = np.cos(x), np.sin(x)
    row = c * R[1] + s * R[2]
    return [x, np.arctan2(R[0, 2], c * R[2, 2] - s * R[1, 2]), np.arctan2(row[0], row[1])]


def _write_parameters(
    editor: OsimEditor, ours: Contents, symbolic: Contents, changed: list[Key]
) -> None:
    """Write other changed numbers. Read with symbols, the file tells which property each is."""
    comparison, ratios = Comparison(ours, symbolic), {}
    for value, theirs in (x for key in changed for x in comparison.differences(key) if x):
        if isinstance(symbol := sp.sympify(theirs).as_coeff_Mul()[1], sp.Symbol):
            ratios[symbol.name] = value / symbolic.number(theirs)
    for element, tag, stem in _properties(editor):
        if stem in ratios and len(text_of(element, tag).split()) == 1:
            editor.put(element, tag, ratios[stem] * numbers_of(element, tag, 1)[0])
        elif any(f"{stem}_{axis}" in ratios for axis in "xyz"):
            factors = [ratios.get(f"{stem}_{axis}", 1) for axis in "xyz"]
            editor.multiply(element, tag, factors, (0, 0, 0))


def _properties(editor: OsimEditor) -> Iterator[tuple[Element, str, str]]:
    """Yield the properties that may be parameters, each with the name that it would have."""
    document = editor.document
    for element, owner in document.owners.items():
        name = element_name(element)
        if kind(element) == "physicaloffsetframe":
            yield element, "translation", f"{element_name(owner)}_{name}"
        elif kind(element).startswith("contact"):
            yield element, "location", name
        elif not kind(element).endswith(("body", "joint", "marker")):
            materials = (x for x in element.iter() if kind(x).endswith("contactparameters"))
            for holder in (element, *materials):
                yield from ((holder, x.tag, f"{name}_{x.tag}") for x in holder)
            yield from ((element, f"location_body_{i}", f"{name}_frame{i}") for i in (1, 2))
        for surface in items(element, "WrapObjectSet", "objects"):
            yield surface, "translation", element_name(surface)
