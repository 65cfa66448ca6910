"""The frames of an .osim file that inertial sensors may be named after."""

from collections.abc import Iterable

from eomgen.formats.opensim.document import OsimDocument
from eomgen.formats.opensim.properties import element_name
from eomgen.formats.opensim.source import OsimSource
from eomgen.model.bodies import Frame
from eomgen.model.model import Model


def sensor_frames(model: Model, names: Iterable[str]) -> dict[str, Frame]:
    """Return the offset frames and IMUs with these names, in the file that a model came from."""
    if not isinstance(model.source, OsimSource):
        return {}
    document, frames = OsimDocument.on_bodies(model.source, model.bodies), {}
    wanted = {name.casefold(): name for name in names}
    for element in document.of_kind("imu"):
        if name := wanted.get(element_name(element).casefold()):
            frames[name] = document.frame(element, "frame")
    for element in document.of_kind("physicaloffsetframe"):
        if name := wanted.get(element_name(element).casefold()):
            frames[name] = document.frame_of(element)
    return frames
