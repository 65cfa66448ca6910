"""Sensors' orientations as quaternions, and OpenSense's STO files of them."""

from collections.abc import Mapping

import numpy as np

from eomgen.errors import ArgumentError, FileError, listed
from eomgen.files import PathLike, file_name
from eomgen.formats.lab.mot import read_mot
from eomgen.formats.lab.text import check_labels, write_rows
from eomgen.formats.series import TimeSeries, check_series
from eomgen.numerics.arrays import Array

_PARTS = "wxyz"


def as_columns(quaternions: Mapping[str, Array]) -> dict[str, Array]:
    """Name each one's four parts. Signs are made continuous, so that they can be filtered."""
    columns: dict[str, Array] = {}
    for name, given in quaternions.items():
        q, seen = given.copy(), np.flatnonzero(np.isfinite(given).all(axis=1))
        flips = np.cumsum((given[seen[1:]] * given[seen[:-1]]).sum(axis=1) < 0) % 2
        q[seen[1:]] *= 1 - 2 * flips[:, None]
        columns |= {f"{name}_{part}": x for part, x in zip(_PARTS, q.T, strict=True)}
    return columns


def quaternions_of(series: TimeSeries, what: str) -> dict[str, Array]:
    """Return each sensor's unit quaternions, scalar first, with NaN in gaps."""
    check_series(series, what)
    found = {}
    for name in (column[:-2] for column in series if column.endswith("_w")):
        q = series.stack(f"{name}_{part}" for part in _PARTS)
        if q.ndim != 2:
            raise ArgumentError(f"{what} must have one number a row for each part of {name!r}.")
        length = np.linalg.norm(q, axis=1, keepdims=True)
        if (wrong := (np.abs(length - 1) > 0.1) & (length > 0)).any():
            raise ArgumentError(
                f"The quaternion of {name!r} at {series.t[wrong.argmax()]:g} s has length "
                f"{length[wrong][0]:.3g}. Give unit quaternions, with NaN in gaps."
            )
        found[name] = q / np.where(length > 0, length, np.nan)  # Some loggers write gaps as zeros.
    if not found:
        raise ArgumentError(
            f"{what} must have four channels for each sensor, such as pelvis_imu_w, _x, _y and _z, "
            f"and has {listed(series, most=4) or 'none'}. Read them with read_orientations(path)."
        )
    return found


def read_orientations(path: PathLike) -> TimeSeries:
    """Read the orientations of inertial sensors from an STO file, as OpenSense writes it.

    Parameters
    ----------
    path : str or path
        Each cell is a quaternion, "w,x,y,z", that turns the sensor's axes into the world's.

    Returns
    -------
    TimeSeries
        Four channels for each sensor, `{name}_w`, `_x`, `_y` and `_z`. Their sign is continuous in
        time, so `lowpass`, `resample` and `fill_gaps` apply.
    """
    table = read_mot(path, rotations=())
    names = [column[:-2] for column in table if column.endswith("_1")]
    if not names or list(table) != [f"{name}_{i}" for name in names for i in "1234"]:
        raise FileError(
            f"{file_name(path)!r} does not hold a quaternion for each sensor. Give a file whose "
            "header says DataType=Quaternion."
        )
    quaternions = {name: table.stack(f"{name}_{i}" for i in "1234") for name in names}
    return table.with_channels(as_columns(quaternions), "1")


def write_orientations(orientations: TimeSeries, path: PathLike) -> None:
    """Write the orientations of inertial sensors as an STO file that OpenSense reads.

    Parameters
    ----------
    orientations : TimeSeries
        As `read_orientations` returns them.
    path : str or path

    Examples
    --------
    >>> parts = {"foot_imu_w": [0.8], "foot_imu_x": [0], "foot_imu_y": [0.6], "foot_imu_z": [0]}
    >>> bm.write_orientations(bm.TimeSeries([0], parts), "foot.sto")
    >>> bm.read_orientations("foot.sto").stack()
    array([[0.8, 0. , 0.6, 0. ]])
    """
    found, time = quaternions_of(orientations, "The orientations"), orientations.t
    check_labels(found)
    rate = (len(time) - 1) / (np.ptp(time) or 1)
    lines = [f"DataRate={rate:f}", "DataType=Quaternion", "version=3", "endheader"]
    lines.append("\t".join(["time", *found]))
    for t, row in zip(time.tolist(), np.stack([*found.values()], axis=1).tolist(), strict=True):
        lines.append("\t".join([repr(t), *(",".join(map(repr, q)) for q in row)]))
    write_rows(file_name(path), lines, np.empty((0, 0)), "", "")
