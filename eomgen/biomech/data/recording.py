"""All that a C3D file holds of one trial."""

from dataclasses import dataclass, replace

import numpy as np

from eomgen.biomech.data.directions import AXES, basis
from eomgen.biomech.data.plates import ForcePlate
from eomgen.errors import ArgumentError, warn
from eomgen.files import PathLike, file_name
from eomgen.formats.lab.c3d import read_contents
from eomgen.formats.lab.c3d_plates import PlateReading
from eomgen.formats.series import TimeSeries
from eomgen.numerics.arguments import one_of
from eomgen.numerics.arrays import Array


@dataclass(frozen=True)
class Recording:
    """The contents of a C3D file.

    Attributes
    ----------
    markers : TimeSeries
        Positions of shape (time, 3), in m, with NaN in gaps.
    plates : tuple of ForcePlate
    analogs : TimeSeries
        The analog channels, at their own rate.
    computed : TimeSeries
        The angles, moments and so on that other software stored among the markers.
    events : dict of str to list of float
        The times of each named event, in s.
    """

    markers: TimeSeries
    plates: tuple[ForcePlate, ...]
    analogs: TimeSeries
    computed: TimeSeries
    events: dict[str, list[float]]

    def y_up(self, *, up: str, forward: str) -> "Recording":
        """Rotate the markers and plates to OpenSim's axes: x forward, y up and z to the right.

        Parameters
        ----------
        up, forward : {"x", "y", "z", "-x", "-y", "-z"}
            The laboratory's axes that point up, and the way that the subject faces.

        Returns
        -------
        Recording
            Its `analogs` and `computed` are unchanged.
        """
        for axis in (up, forward):
            one_of(axis, AXES, "axis")
        if up[-1] == forward[-1]:
            raise ArgumentError(f"up={up!r} and forward={forward!r} are parallel. Change one.")
        rotation = basis(up, forward)
        plates = tuple(plate.rotated(rotation) for plate in self.plates)
        return replace(self, markers=self.markers.rotated(rotation), plates=plates)


def read_c3d(path: PathLike, *, units: str | None = None) -> Recording:
    """Read the markers, force plates, analog channels and events of a C3D file.

    Plates of types 1 to 7 are read, and the number formats of Intel, DEC and MIPS processors.

    Parameters
    ----------
    path : str or path
    units : str, optional
        The file's unit of length, such as "mm", where it states none or the wrong one.

    Returns
    -------
    Recording
        With markers and plates in SI units and the laboratory's axes.

    Raises
    ------
    FileError
        If the file is cut short, or its frames cannot be found.

    Warns
    -----
    EomgenWarning
        If a plate cannot be read and is left out, pulls the subject down, or has its centre of
        pressure off it; or if a marker lies at exactly (0, 0, 0), which is read as a gap.
    """
    file = repr(file_name(path))
    with np.errstate(all="ignore"):  # Any four bytes are a float, and some of them overflow.
        contents = read_contents(path, units)
        plates = tuple(_plate(file, reading, contents.analogs.t) for reading in contents.plates)
    return Recording(contents.markers, plates, contents.analogs, contents.computed, contents.events)


def _plate(file: str, reading: PlateReading, time: Array) -> ForcePlate:
    name, force, moment, normal, corners = reading
    plate = ForcePlate(name, time, force, moment, corners.mean(axis=0), normal, corners)
    normal_force = plate.force @ plate.normal
    reliable = np.abs(normal_force) > 5 * plate.threshold
    if reliable.any() and np.median(normal_force[reliable]) < 0:
        warn(f"In {file}, {plate.name} pulls the subject down. Check its signs, zero and corners.")
    elif reliable.any() and np.median(plate.overhang(plate.center_of_pressure[reliable])) > 0:
        warn(
            f"In {file}, the centre of pressure of {plate.name} lies off the plate. "
            "Check its zero, its corners and the unit of its moments."
        )
    return plate
