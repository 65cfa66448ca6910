"""OpenSim's MOT and STO files, which share one format."""

import re
from collections import Counter
from collections.abc import Collection, Set
from pathlib import Path

import numpy as np

from eomgen.errors import ArgumentError, listed, warn
from eomgen.files import PathLike, file_name
from eomgen.formats.lab.text import Line, TextFile, check_labels, without_copies, write_rows
from eomgen.formats.series import TimeSeries, in_si
from eomgen.formats.units import ANGULAR, to_si
from eomgen.numerics.arguments import check_flags, texts
from eomgen.numerics.arrays import Array

_NOT_ANGLE = re.compile(
    r"force|torque|moment|power|activation|excitation|length|translation|emg|grf|residual|reserve"
    r"|(?<![a-z])(cop[xyz]?|t[xyz]|[fmpv][xyz]|trans[xyz]?)(?![a-z])"
    r"|(?<![a-z])t[123](_[rl])?(_u)?$"
)
_VERTEBRAE = re.compile(r"(?<![a-z])[ctl]\d\d?[_-]?[ctls]\d\d?")  # T2_T3 is no translation.
_ANGLE = re.compile(r"angle|(?<![a-z])rot")
_COMPONENT = re.compile(r"(?<![a-z])[xyz](_u|_[rl])?$")
_STATE = re.compile(r"(?:^|/)([^/|]*+)[/|](value|speed|accel|acceleration)$")
_SPEED = re.compile(r"([/|]speed|_u|_dot|_vel)$")
_ACCELERATION = re.compile(r"[/|]accel(eration)?$")
_UNIT_BY_TITLE = {"speeds": "rad/s", "velocities": "rad/s", "accelerations": "rad/s^2"}
# How many numbers a cell holds, for each DataType.
_SIZES = {"double": 1, "unitvec3": 3, "quaternion": 4, "spatialvec": 6} | {
    f"vec{size}": size for size in range(2, 13)
}

_Settings = dict[str, tuple[str, Line]]


def looks_like_rotation(name: str) -> bool:
    """Tell by OpenSim's naming conventions whether a column holds an angle or its rate."""
    # A state is "/jointset/joint/coordinate/value", and only the coordinate's name tells.
    if state := _STATE.search(name := name.casefold()):
        name = state[1]
    elif name.startswith("/"):
        return False
    name = _VERTEBRAE.sub("spine", name)
    if _NOT_ANGLE.search(name):
        return False
    return bool(_ANGLE.search(name)) or not _COMPONENT.search(name)


def read_mot(
    path: PathLike, *, degrees: bool | None = None, rotations: Collection[str] | None = None
) -> TimeSeries:
    """Read an OpenSim MOT or STO file.

    Parameters
    ----------
    path : str or path
    degrees : bool, optional
        Whether the file's angles are in degrees. It is needed only where the header does not say,
        and must not contradict it.
    rotations : collection of str, optional
        The columns that are angles or their rates. Names that the file lacks are ignored. By
        default they are the columns not named like a translation, a force, a moment or a muscle
        state.

    Returns
    -------
    TimeSeries
        A scalar channel for each column, with angles in radians. `.units` marks those that were
        converted, or named in `rotations`. A table of Vec3 has channels of shape (time, 3), and
        one of quaternions or other vectors has the scalars `{name}_1`, `{name}_2` and so on.
    """
    check_flags(degrees=degrees)
    file = TextFile(path)
    end = next((i for i, line in enumerate(file.lines) if _setting(line)[0] == "endheader"), None)
    if end is None or end + 1 == len(file.lines):
        raise file.error(
            file.lines[-1],
            "found no 'endheader' line with column names after it. "
            "For a plain table, use read_table.",
        )
    settings = {key: (value, line) for line in file.lines[:end] for key, value in [_setting(line)]}
    names_line = file.lines[end + 1]
    lines = file.below(names_line)
    first, *names = names_line.words()
    if first.casefold() != "time":
        raise file.error(names_line, f"the first column is {first!r}. It must be 'time'.")
    names = _distinct(file, names)
    file.check_names(names_line, names)
    size, values = _values(file, settings, lines, len(names))
    file.check_count(len(lines), _word(settings, "nrows") or _word(settings, "datarows"))
    lines, values = without_copies(lines, values)
    if size in (1, 3):
        cells = values[:, 1:].reshape(len(lines), len(names), *[3] * (size == 3))
        columns = dict(zip(names, cells.swapaxes(0, 1), strict=True))
    else:  # As OpenSim flattens them.
        names = [f"{name}_{i + 1}" for name in names for i in range(size)]
        columns = dict(zip(names, values[:, 1:].T, strict=True))

    # A table that came from a TRC file keeps that file's unit.
    length = to_si(_word(settings, "units")) if size == 3 or "nummarkers" in settings else None
    if length:
        columns = {name: x * length[1] for name, x in columns.items()}
    if rotations is None:
        angles = [n for n in names if size == 1 and not length and looks_like_rotation(n)]
    else:
        # A set may have its own way of matching names.
        given = rotations if isinstance(rotations, Set) else texts(rotations, "`rotations`")
        angles = [name for name in names if name in given]
    if degrees is None and _in_si_by_opensim(settings, {name: columns[name] for name in angles}):
        degrees = False
    in_degrees = bool(angles) and _in_degrees(file, settings, degrees, file.lines[end])
    if in_degrees:
        columns |= {n: np.radians(columns[n]) for n in angles if not _is_coupled(n, columns)}
    # In a file of radians the guess is not needed, and may well be wrong: muscles have any name.
    known = angles if in_degrees or rotations is not None else []
    title = _setting(file.lines[0])[0]
    units = length[0] if length else {name: _angular_unit(name, title) for name in known}
    return TimeSeries(file.times(lines, values[:, 0]), columns, units, stamps=values[:, 0])


def _setting(line: Line) -> tuple[str, str]:
    """Split "inDegrees=yes", or SIMM's "datarows 121", whatever a spreadsheet put around it."""
    text = " ".join(re.split(r'[\s=,;|"]+', line.text.casefold())).strip()
    if old := re.fullmatch(r"angles are in (degrees|radians)\.?", text):
        return "angles in degrees", "yes" if old[1] == "degrees" else "no"
    key, _, value = text.partition(" ")
    return key, value


def _word(settings: _Settings, key: str) -> str:
    return settings[key][0] if key in settings else ""


def _distinct(file: TextFile, names: list[str]) -> list[str]:
    """Number repeated names as OpenSim does: older files give every plate's columns the same."""
    copies, distinct = Counter[str](), []
    for name in names:
        distinct.append(f"{copies[name]}_{name}" if copies[name] else name)
        copies[name] += 1
    if renamed := [new for new, old in zip(distinct, names, strict=True) if new != old]:
        warn(f"{file.name} repeats some names. The later ones are named {listed(renamed)}.")
    return distinct


def _values(
    file: TextFile, settings: _Settings, lines: list[Line], count: int
) -> tuple[int, Array]:
    """Return how many numbers a cell holds, and the rows: a time, and then `count` cells."""
    kind, kind_line = settings.get("datatype", ("double", file.lines[0]))
    if kind not in _SIZES:
        raise file.error(kind_line, f"DataType is {kind!r}. Flatten the table to plain numbers.")
    if (size := _SIZES[kind]) == 1:
        return size, file.parse_rows(lines, 1 + count)

    def split(line: Line) -> list[str]:
        return re.findall(r'[^\s,;~\[\]"]+', line.text)

    if lines and len(split(lines[0])) != 1 + size * count:
        cause = f"DataType is {kind!r}, but line {lines[0].number} lacks {size} numbers a column."
        raise file.error(kind_line, f"{cause} Correct one of them.")
    return size, file.parse_rows(lines, 1 + size * count, split)


def _in_si_by_opensim(settings: _Settings, angles: dict[str, Array]) -> bool:
    """OpenSim's reporters and tables state no unit, and use radians. A user's script may not."""
    return (
        "opensimversion" in settings
        and "indegrees" not in settings
        and not any((np.abs(x) > 2 * np.pi).any() for name, x in angles.items() if "/" not in name)
    )


def _is_coupled(name: str, columns: dict[str, Array]) -> bool:
    """OpenSim leaves in radians a coordinate that only follows another, as a patella's does."""
    leader = columns.get(name.removesuffix("_beta")) if name.endswith("_beta") else None
    return leader is not None and np.allclose(columns[name], np.radians(leader), 1e-2, 1e-3)


def _angular_unit(name: str, title: str) -> str:
    if _ACCELERATION.search(name):
        return "rad/s^2"
    return "rad/s" if _SPEED.search(name) else _UNIT_BY_TITLE.get(title, "rad")


def _in_degrees(file: TextFile, settings: _Settings, degrees: bool | None, end: Line) -> bool:
    # Some versions of OpenSim wrote "Angles are in degrees." whatever inDegrees said.
    if not (found := settings.get("indegrees") or settings.get("angles in degrees")):
        if degrees is None:
            raise file.error(
                end,
                "the header does not say whether angles are in degrees. Add a line "
                "'inDegrees=yes' or 'inDegrees=no' above this one, or pass degrees=True or False "
                "(to a command, --degrees or --radians).",
            )
        return degrees
    word, line = found
    if word not in ("yes", "y", "true", "no", "n", "false"):
        raise file.error(line, f"inDegrees is {word!r}. Make it 'yes' or 'no'.")
    stated = word in ("yes", "y", "true")
    if degrees is not None and degrees != stated:
        raise file.error(line, f"inDegrees is {word!r}, but degrees={degrees}. Correct one.")
    return stated


def write_mot(series: TimeSeries, path: PathLike, *, degrees: bool = False) -> None:
    """Write an OpenSim MOT or STO file.

    Parameters
    ----------
    series : TimeSeries
        It is converted to SI, and each vector becomes the columns `{name}_x` to `_z`.
    path : str or path
    degrees : bool, default False
        Write angles in degrees: the channels in rad, rad/s or rad/s^2, and those with no unit that
        `read_mot` would take for angles.

    Examples
    --------
    >>> bm.write_mot(bm.TimeSeries([0], {"knee": [np.pi / 2]}, "rad"), "knee.mot", degrees=True)
    >>> np.loadtxt("knee.mot", skiprows=8)
    array([ 0., 90.])
    >>> bm.read_mot("knee.mot")["knee"].round(4)
    array([1.5708])
    """
    check_flags(degrees=degrees)
    table, path = in_si(series, "What is written").as_columns(), file_name(path)
    check_labels(table)
    if any(name.casefold() == "time" for name in table):
        raise ArgumentError("A channel named 'time' would repeat the time column. Rename it.")
    columns = [
        np.degrees(table[name])
        if degrees and (unit in ANGULAR if unit else looks_like_rotation(name))
        else table[name]
        for name, unit in table.units.items()
    ]
    header = [
        "_".join(Path(path).name.replace("=", "_").split()),
        "DataType=double",
        "version=3",  # OpenSim stops reading a version 1 file at its first NaN, without a word.
        f"nRows={len(table.t)}",
        f"nColumns={len(table) + 1}",
        f"inDegrees={'yes' if degrees else 'no'}",
        "endheader",
        "\t".join(["time", *table]),
    ]
    write_rows(path, header, np.column_stack([table.t, *columns]), "\t", "NaN")
