"""OpenSim's MarkerSet files."""

from dataclasses import dataclass
from typing import NamedTuple

from eomgen.errors import ArgumentError, FileError, did_you_mean
from eomgen.files import PathLike, file_name
from eomgen.formats.opensim.document import OsimDocument, modernise
from eomgen.formats.opensim.properties import (
    element_name,
    flag,
    items,
    kind,
    numbers_of,
    section,
    text_of,
    title,
)
from eomgen.formats.opensim.source import OsimSource
from eomgen.formats.reading import unused_name
from eomgen.formats.xml import fault
from eomgen.model.bodies import Frame, ground
from eomgen.model.markers import Marker
from eomgen.model.model import Model


class SetMarker(NamedTuple):
    """A marker of a MarkerSet.

    Attributes
    ----------
    frame : str
        The name of its body, or the path of a frame in an OpenSim model.
    location : (float, float, float)
        In that frame, in m.
    fixed : bool
        Whether scaling leaves it there, and does not move it onto the measured one.
    """

    frame: str
    location: tuple[float, ...]
    fixed: bool


@dataclass(frozen=True)
class MarkerSet:
    """The markers of an OpenSim MarkerSet file, for `scale_model` to put on a model.

    Attributes
    ----------
    path : str
        The file.
    markers : dict of str to SetMarker
        By label.
    """

    path: str
    markers: dict[str, SetMarker]


def read_marker_set(path: PathLike) -> MarkerSet:
    """Read an OpenSim MarkerSet file, of any version.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    MarkerSet
    """
    markers: dict[str, SetMarker] = {}
    modernise(top := section(path, "MarkerSet"))
    for element in items(top, "objects"):
        label = element_name(element)
        if kind(element) != "marker":
            raise fault(element, f"{title(element)} is not a Marker. Remove it.")
        if not label or label in markers:
            raise fault(element, f"the marker's name {label!r} is empty or used twice. Rename it.")
        if not (frame := text_of(element, "socket_parent_frame") or text_of(element, "body")):
            raise fault(element, f"{title(element)} has no <socket_parent_frame>. Name its body.")
        location = numbers_of(element, "location", 3, (0, 0, 0))
        markers[label] = SetMarker(frame, location, flag(element, "fixed", False))
    if not markers:
        raise fault(top, "this MarkerSet has no markers. Give one that has.")
    return MarkerSet(file_name(path), markers)


def with_markers(model: Model, markers: MarkerSet) -> Model:
    """Return the model with a set's markers, which replace its own of the same label."""
    if not isinstance(markers, MarkerSet):
        raise ArgumentError(
            f"`markers` must be a MarkerSet, not {markers!r:.80}. Use read_marker_set(path)."
        )
    frames = {body.name: body.origin for body in (ground, *model.bodies)}
    model = model.copy()
    model.remove(*(m.name for m in model.parts_of(Marker) if m.label in markers.markers))
    for label, (path, location, _) in markers.markers.items():
        body = path.rpartition("/")[2]
        if (frame := frames.get(path) or frames.get(body) or _offset_frame(model, path)) is None:
            raise FileError(
                f"{markers.path!r} puts {label!r} on {path!r}, which is not in the model."
                + did_you_mean(body, frames)
            )
        frames[path] = frame
        model.add(Marker(unused_name(label, model, "_marker"), frame.at(*location), label=label))
    return model


def _offset_frame(model: Model, path: str) -> Frame | None:
    if not isinstance(model.source, OsimSource):
        return None
    document = OsimDocument.on_bodies(model.source, model.bodies)
    element = document.find(path, "/markerset/marker")
    if element is None or kind(element) != "physicaloffsetframe":
        return None
    return document.frame_of(element)


def fixed_markers(source: OsimSource) -> set[str]:
    """Return the labels of the markers that a model's file says are not to be moved."""
    markers = OsimDocument(source).of_kind("marker")
    return {element_name(marker) for marker in markers if flag(marker, "fixed", False)}
