"""Which coordinates are angles: files hold those in degrees, and their efforts are moments."""

from functools import lru_cache

import sympy as sp

from eomgen.model.joints import Joint
from eomgen.model.model import Model


def angle_names(model: Model) -> set[str]:
    """Return the coordinates that turn a joint radian for radian, which is OpenSim's rule."""
    return {name for joint in model.joints for name in _angles(joint)}


@lru_cache(maxsize=256)
def _angles(joint: Joint) -> tuple[str, ...]:
    pose = joint.pose(*joint.coordinates)
    waves = sp.Tuple(*pose.entries).atoms(sp.sin, sp.cos)
    turns = {wave.args[0] for wave in waves}
    slopes = [(q, turn.diff(q)) for turn in turns for q in joint.coordinates if turn.has(q)]
    return tuple(q.name for q, slope in slopes if slope.is_number and float(abs(slope)) == 1)
