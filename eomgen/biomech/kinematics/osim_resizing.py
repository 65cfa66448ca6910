"""Resizing a model that came from an .osim file, by scaling that file and reading it again.

A model keeps no trace of what OpenSim's rules depend on, such as the frame that a point was given
in. This way it is also just what a saved copy will load as.
"""

import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import Element

import sympy as sp

from eomgen.biomech.kinematics.resizing import Resizing, path_lengths, with_rest_lengths
from eomgen.errors import EomgenWarning, FileError, ModelError, listed, warn
from eomgen.formats.opensim.changes import contents_of, with_changes, write_body
from eomgen.formats.opensim.comparing import Comparison, Contents
from eomgen.formats.opensim.document import OsimDocument
from eomgen.formats.opensim.editing import OsimEditor
from eomgen.formats.opensim.joints import read_joints
from eomgen.formats.opensim.osim import read_model
from eomgen.formats.opensim.paths import PathReader
from eomgen.formats.opensim.properties import element_name
from eomgen.formats.opensim.source import OsimSource
from eomgen.formats.opensim.stretching import is_muscle, rest_lengths, stretch
from eomgen.model.bodies import Body, Frame, ground
from eomgen.model.entries import symbols_in
from eomgen.model.model import Model
from eomgen.model.parts import Part
from eomgen.model.rewrite import Rewriter
from eomgen.model.symbols import name_of
from eomgen.numerics.arrays import Array


def resized_with_file(
    model: Model,
    factors: Mapping[str, Array],
    masses: Mapping[str, float],
    inertias: Mapping[str, sp.Matrix],
    fixed: Mapping[str, bool],
) -> Model:
    """Resize a model and its file, in which the `fixed` flags of some markers are noted too."""
    source = model.source
    assert isinstance(source, OsimSource)
    before = with_changes(model, source, fixed, removals=False)
    ours, editor = Contents(model), OsimEditor(before)
    merging = _Merging(factors, masses, inertias)
    for name in (body.name for body in model.bodies if body.name in editor.bodies):
        if masses[name] != 1 or (factors[name] != 1).any():
            write_body(editor, merging(ours.entries["body", name].owner), ours)
    stretch(editor, factors)
    after = editor.result()
    if any((three != 1).any() for three in factors.values()):
        stretches = before.content, after.content
        after = with_path_ratios(after, *stretches, lambda x: source.muscles or not is_muscle(x))
        if not source.muscles:
            after = replace(after, stretches=(*after.stretches, stretches))

    comparison, read = Comparison(ours, contents_of(before)), contents_of(after)
    twins = {
        part: read.entries[key].owner
        for key, (part, _) in ours.entries.items()
        if key[0] in ("part", "marker")
        and isinstance(part, Part)
        and comparison.is_same(key)
        and key in read.entries
        and read.entries[key].owner.name == part.name
        and _parameters(part) == _parameters(comparison.theirs.entries[key].owner)
    }
    scaled = merging.merged(twins, ours, read)
    scaled.source = after
    return with_rest_lengths(scaled, model, keep={part.name for part in twins})


def _parameters(part: Any) -> set[str]:
    return {x.name for x in symbols_in([part]) if x.is_Symbol}


class _Merging(Resizing):
    """Puts some parts' `twins` from the scaled file in their places, and resizes the others."""

    def merged(self, twins: Mapping[Part, Part], ours: Contents, read: Contents) -> Model:
        self._twins, self._transplant = twins, _Transplant(self, set(twins.values()), ours, read)
        return self.model(ours.model)

    def __call__(self, value: Any) -> Any:
        if isinstance(value, Part) and value in self._twins:
            return self._transplant(self._twins[value])
        return super().__call__(value)


class _Transplant(Rewriter):
    """Moves `parts` of a file's model onto ours, whose parameters keep their nominal values."""

    def __init__(self, merging: _Merging, parts: set[Part], ours: Contents, read: Contents) -> None:
        super().__init__()
        self._merging, self._parts, self._ours, self._read = merging, parts, ours, read
        self._bodies = {body.name: body for body in (ground, *ours.model.bodies)}
        self._known = set(map(name_of, ours.model.values))

    def __call__(self, value: Any) -> Any:
        if isinstance(value, Body):
            return self._merging(self._bodies.get(value.name, value))
        if isinstance(value, Part) and value not in self._parts and value.name in self._ours.model:
            return self._merging(self._ours.model[value.name])
        return super().__call__(value)

    def frame(self, old: Frame) -> Frame:
        return Frame(self(old.body), self(old.position), old.rotation)

    def symbol(self, old: sp.Expr) -> sp.Expr:
        if not old.is_Symbol:
            return old
        new = self._read.number(old)
        nominal = self._ours.number(old) if old.name in self._known else 0
        return old if new == nominal else old * (new / nominal) if nominal else sp.Float(new)


def with_path_ratios(
    source: OsimSource, before: bytes, after: bytes, is_wanted: Callable[[Element], bool]
) -> OsimSource:
    """Multiply some forces' rest lengths by how much their paths grew between two contents."""
    editor = OsimEditor(source)
    forces = [(x, tags) for x, tags in rest_lengths(editor.document) if is_wanted(x)]
    if not forces:
        return source
    wanted = {editor.document.paths[force] for force, _ in forces}
    old, new = (_lengths(replace(source, content=x), wanted) for x in (before, after))
    unknown = []
    for force, tags in forces:
        if not old.get(path := editor.document.paths[force]):
            unknown.append(element_name(force))
            continue
        for tag, default in tags.items():
            editor.multiply(force, tag, new[path] / old[path], default)
    if unknown:
        warn(f"The paths of {listed(unknown)} cannot be measured, so their rest lengths stay.")
    return editor.result()


def _lengths(source: OsimSource, wanted: set[str]) -> dict[str, float]:
    """Measure the paths of some of a file's components, whether or not they are supported."""
    source = replace(source, symbolic=False, unsupported="skip")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", EomgenWarning)
        model, document = read_model(source, "kinematics"), OsimDocument(source)
    document.bodies = {body.name: body for body in model.bodies}
    read_joints(document)  # For their coordinates.
    reader, paths = PathReader(document), {}
    for element, name in document.paths.items():
        with suppress(FileError, ModelError):
            if name in wanted:
                paths[name] = reader(element)
    if not paths:
        return {}
    return dict(zip(paths, path_lengths(model, [*paths.values()]).tolist(), strict=True))
