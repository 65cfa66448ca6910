"""Which coordinates are angles: files hold those in degrees, and their efforts are moments."""

import sympy as sp

from eomgen.model.model import Model


def angle_names(model: Model) -> set[str]:
    """Return the coordinates that turn a joint radian for radian, which is OpenSim's rule."""
    found = set()
    for joint in model.joints:
        pose = joint.pose(*joint.coordinates)
        waves = sp.Tuple(*pose.rotation.entries, *pose.position).atoms(sp.sin, sp.cos)
        for argument in {wave.args[0] for wave in waves}:
            slopes = {q.name: argument.diff(q) for q in joint.coordinates if argument.has(q)}
            found |= {name for name, k in slopes.items() if k.is_number and float(abs(k)) == 1}
    return found
