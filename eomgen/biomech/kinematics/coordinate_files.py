"""Reading a motion, of which only its model can tell the angles from the rest."""

import os
from pathlib import Path

import numpy as np

from eomgen.biomech.kinematics.skeleton import coordinate_name
from eomgen.biomech.kinematics.tree import check_model
from eomgen.errors import FileError, listed
from eomgen.files import PathLike, file_name
from eomgen.formats.lab.mot import read_mot
from eomgen.formats.lab.table import read_table
from eomgen.formats.series import TimeSeries
from eomgen.model.angles import angle_names
from eomgen.model.model import Model
from eomgen.numerics.arguments import check_flags


def read_coordinates(path: PathLike, model: Model, *, degrees: bool | None = None) -> TimeSeries:
    """Read a motion from a file, using a model to tell which columns are angles.

    Parameters
    ----------
    path : str or path
        A .mot or .sto file, or else a table such as CSV.
    model : Model
    degrees : bool, optional
        Whether the angles are in degrees. It is needed only where the file does not say.

    Returns
    -------
    TimeSeries
        All the file's columns, with the model's angles in radians.

    Examples
    --------
    >>> np.savetxt("knee.csv", [[0, -90], [1, 0]], delimiter=",", header="time,knee_angle")
    >>> motion = bm.read_coordinates("knee.csv", eg.models.load("planar_leg"), degrees=True)
    >>> motion["knee_angle"].round(4)
    array([-1.5708,  0.    ])
    """
    check_flags(degrees=degrees)
    check_model(model)
    angles = _CoordinateNames(angle_names(model))
    if Path(file_name(path)).suffix.casefold() in (".mot", ".sto"):
        return read_mot(path, degrees=degrees, rotations=angles)
    table = read_table(path)
    bare = [name for name, unit in table.units.items() if name in angles and not unit]
    if bare and degrees is None:
        raise FileError(
            f"{os.fspath(path)!r} does not give the unit of {listed(bare, most=3)}. Add [deg] or "
            "[rad] to each name, or pass degrees=True or False (--degrees or --radians)."
        )
    converted = {name: np.radians(table[name]) for name in bare if degrees}
    return table.with_channels({**table, **converted}, table.units | dict.fromkeys(bare, "rad"))


class _CoordinateNames(frozenset[str]):
    """Holds each of its names in any letter case, and as the path of an OpenSim state."""

    def __contains__(self, name: object) -> bool:
        return coordinate_name(str(name)).casefold() in map(str.casefold, self)
