"""The force plates of a C3D file: from each type's analog channels to a force and a moment.

Types 1 to 4 follow the guide at c3d.org, and 5 to 7 the manual of Visual3D.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from eomgen.errors import warn
from eomgen.formats.lab.c3d_storage import C3DFile
from eomgen.numerics.arrays import Array

_WRENCH = ("N", "N", "N", "N*m", "N*m", "N*m")
_QUADRANTS = np.array([[1, 1, 0], [-1, 1, 0], [-1, -1, 0], [1, -1, 0]])  # Of corners and sensors.


class _Type(NamedTuple):
    channels: int
    calibrated: bool  # Whether a matrix turns the channels into the outputs.
    outputs: Sequence[str]  # Their SI units.


_TYPES = {
    1: _Type(6, False, ("N", "N", "N", "m", "m", "N*m")),  # With the centre of pressure.
    2: _Type(6, False, _WRENCH),
    3: _Type(8, False, ("N",) * 8),  # Kistler's: the shear forces of four sensors are paired.
    4: _Type(6, True, _WRENCH),
    5: _Type(8, True, _WRENCH),
    6: _Type(12, True, ("N",) * 12),  # The whole force on each of four sensors.
    7: _Type(8, True, ("N",) * 8),
}


class PlateReading(NamedTuple):
    """The load on the subject in the laboratory's axes, about the centre of the surface."""

    name: str
    force: Array
    moment: Array
    normal: Array
    corners: Array  # (4, 3).


class _UnreadablePlateError(Exception):
    """Its text completes "The plate is left out: ..."."""


def read_plates(
    file: C3DFile, analogs: Array, units: Sequence[tuple[str, float]], length: float
) -> list[PlateReading]:
    """Read the plates that can be read. `units` and `length` convert channels and points to SI."""
    used, types = file.count("FORCE_PLATFORM:USED"), file.numbers("FORCE_PLATFORM:TYPE")
    if np.nan_to_num(file.numbers("FORCE_PLATFORM:FPCOPPOLY")).any():
        warn(f"{file.name} has Kistler's correction of the centre of pressure. It is not applied.")
    if used > len(types):
        warn(f"In {file.name}, plate{len(types) + 1} and up lack a type, and are left out.")
    plates = []
    for index, kind in enumerate(types[:used].tolist()):
        try:
            plates.append(_plate(file, index, kind, analogs, units, length))
        except _UnreadablePlateError as cause:
            warn(
                f"In {file.name}, plate{index + 1} is left out: {cause}. "
                "Set it up in the capture software, and export the trial again."
            )
    return plates


def _plate(
    file: C3DFile,
    index: int,
    kind: int,
    analogs: Array,
    units: Sequence[tuple[str, float]],
    length: float,
) -> PlateReading:
    if kind not in _TYPES:
        raise _UnreadablePlateError(f"it is of type {kind:g}, and types 1 to 7 are read")
    corners = _entries(file, "CORNERS", index, 12).reshape(4, 3) * length
    axes = _axes(corners)
    outputs = _outputs(file, index, _TYPES[kind], analogs, units, length)
    if kind == 1:
        force, (x, y, free), zero = outputs[:, :3], outputs[:, 3:].T, np.zeros(len(outputs))
        moment = np.cross(np.column_stack([x, y, zero]), force)
        moment[:, 2] += free
    else:
        origin = _entries(file, "ORIGIN", index, 3) * length
        if kind in (3, 6, 7):
            force, moment = _summed(outputs, np.abs(origin) * _QUADRANTS)
            surface = np.array([0, 0, -abs(origin[2])])
        else:
            force, moment = outputs[:, :3], outputs[:, 3:]
            # The surface is above the sensor, and z is down. Some programs store the opposite.
            surface = -origin if origin[2] > 0 else origin
        moment = moment - np.cross(surface, force)
    return PlateReading(f"plate{index + 1}", force @ axes, moment @ axes, -axes[2], corners)


def _entries(file: C3DFile, name: str, index: int, size: int) -> Array:
    """Return one plate's part of a parameter that has `size` numbers for each."""
    values = file.numbers(f"FORCE_PLATFORM:{name}")[index * size : (index + 1) * size]
    if len(values) < size or not np.isfinite(values).all():
        raise _UnreadablePlateError(f"FORCE_PLATFORM:{name} lacks its entries")
    return values


def _axes(corners: Array) -> Array:
    """Return the plate's own axes as rows."""
    x = corners[0] - corners[1]
    z = np.cross(x, corners[0] - corners[3])
    if not np.linalg.norm(z) > 0:
        raise _UnreadablePlateError("its corners enclose no area")
    axes = np.array([x, np.cross(z, x), z])
    return np.asarray(axes / np.linalg.norm(axes, axis=1, keepdims=True))


def _outputs(
    file: C3DFile,
    index: int,
    kind: _Type,
    analogs: Array,
    units: Sequence[tuple[str, float]],
    length: float,
) -> Array:
    """Return what a plate of this type measures, in SI units."""
    table = file.array("FORCE_PLATFORM:CHANNEL")
    each = len(table) if table.ndim > 1 else table.size // file.count("FORCE_PLATFORM:USED")
    wired = _entries(file, "CHANNEL", index, each)[: kind.channels]
    if len(wired) < kind.channels or wired.min() < 1 or wired.max() > analogs.shape[1]:
        raise _UnreadablePlateError(f"the file lacks some of its {kind.channels} analog channels")
    channels = wired.astype(int) - 1
    outputs = analogs[:, channels]
    if kind.calibrated:
        outputs = outputs @ _calibration(file, index, len(kind.outputs), kind.channels).T
    # Channels often state no unit, or volts: then it is newtons and the points' unit.
    factors = [1.0 if unit == "N" else length for unit in kind.outputs]
    if len(kind.outputs) == kind.channels:
        for i, (unit, factor) in enumerate(units[channel] for channel in channels):
            factors[i] = factor if unit == kind.outputs[i] else factors[i]
    return np.asarray(outputs * factors)


def _calibration(file: C3DFile, index: int, rows: int, columns: int) -> Array:
    shape = file.array("FORCE_PLATFORM:CAL_MATRIX").shape
    shape = shape[:2] if len(shape) > 1 else (rows, columns)  # Room for the file's largest type.
    stored = _entries(file, "CAL_MATRIX", index, shape[0] * shape[1])
    matrix = stored.reshape(shape, order="F")[:rows, :columns]
    if matrix.shape != (rows, columns) or not matrix.any(axis=0).all():
        raise _UnreadablePlateError(f"its calibration matrix does not fill {rows} by {columns}")
    return matrix


def _summed(outputs: Array, sensors: Array) -> tuple[Array, Array]:
    """Return the force and moment of four sensors at these positions."""
    if outputs.shape[1] == 8:  # A pair's shear acts along the line through both.
        x12, x34, y14, y23, z1, z2, z3, z4 = outputs.T
        zero = np.zeros_like(z1)
        outputs = np.column_stack([x12, y14, z1, zero, y23, z2, x34, zero, z3, zero, zero, z4])
    forces = outputs.reshape(-1, 4, 3)
    return forces.sum(axis=1), np.cross(sensors, forces).sum(axis=1)
