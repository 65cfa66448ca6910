"""TRC files: marker positions, as Motion Analysis and OpenSim write them."""

import re
from pathlib import Path

import numpy as np

from eomgen.errors import ArgumentError, listed, warn
from eomgen.files import PathLike, file_name
from eomgen.formats.lab.text import (
    Line,
    TextFile,
    check_labels,
    is_number,
    is_rate,
    parse_number,
    without_copies,
    write_rows,
)
from eomgen.formats.series import TimeSeries, in_si
from eomgen.formats.units import to_si
from eomgen.numerics.arrays import Array

_JUMP = 0.1  # Metres: no marker goes this far in a frame to land exactly on the origin.


def read_trc(path: PathLike) -> TimeSeries:
    """Read marker positions from a TRC file.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    TimeSeries
        A (time, 3) channel for each marker, in m and in the file's axes, with NaN in gaps.
        Markers with no name are left out.

    Warns
    -----
    EomgenWarning
        If a marker jumps to exactly (0, 0, 0), which is read as a gap, or the header's number of
        frames or rate does not fit the data.
    """
    file = TextFile(path)
    settings_line, settings = _settings(file)
    unit = to_si(settings.get("units", ""))
    if unit is None or unit[0] != "m":
        found = settings.get("units", "")
        raise file.error(settings_line, f"Units is {found!r}. Make it mm, cm or m.")
    rate, count = (
        parse_number(settings[key]) if is_number(settings.get(key, "")) else 0
        for key in ("datarate", "nummarkers")
    )
    rate = rate if is_rate(rate) else 0

    names_line = next(iter(file.below(settings_line)), settings_line)
    cells = Line(names_line.number, re.sub(r"(?i)frame\s+#", "Frame#", names_line.text)).cells()
    words = [cell for cell in cells if cell]
    if len(words) < 3 or not words[1].casefold().startswith("time"):
        raise file.error(names_line, "expected 'Frame#', 'Time' and the markers' names here.")
    names = words[2:]
    file.check_names(names_line, names)
    lines = [x for x in file.below(names_line) if not re.match(r'(?i)[\s,;|"]*x\d*\b', x.text)]

    # Where each name stands over its own columns, those with none can be told and passed over.
    aligned = count >= len(names) and names == [cell for cell in cells[2::3] if cell]
    places = [i for i, cell in enumerate(cells[2::3]) if cell] if aligned else range(len(names))
    if places[-1] >= count > 0:  # NumMarkers leaves no room for them: it is only padding.
        aligned, places = False, range(len(names))
    width = 2 + 3 * (places[-1] + 1)

    def split(line: Line) -> list[str]:
        row = line.cells()
        if (aligned or count == len(names)) and ("\t" in line.text or len(row) > width):
            while len(row) % 3 != 2 and not row[-1]:
                row.pop()
            # Some programs end a row at its last seen marker. Between spaces, that is ambiguous.
            if len(row) % 3 == 2 and not any(row[2 + 3 * int(min(count, len(row))) :]):
                return (row + [""] * width)[:width]
        return row if len(row) >= width else line.cells()

    values = file.parse_rows(lines, width, split)
    file.check_count(len(lines), settings.get("numframes", ""), "frames")
    lines, values = without_copies(lines, values[:, 1:])
    stamps = values[:, 0]

    time = file.times(lines, stamps, rate)
    if rate and len(time) > 2 and abs(np.median(np.diff(time)) * rate - 1) > 0.1:
        warn(f"The times in {file.name} do not fit its DataRate of {rate:g}. The times are used.")
    positions = values[:, 1:].reshape(len(lines), -1, 3)[:, places] * unit[1]
    positions[np.isnan(positions).any(axis=2)] = np.nan
    markers = dict(zip(names, positions.swapaxes(0, 1), strict=True))
    # Capture systems write millimetres. In a simulation, a marker may well rest at the origin.
    if zeroed := [name for name, x in markers.items() if _blank_zeros(x, captured=unit[1] != 1)]:
        warn(f"In {file.name}, {listed(zeroed)} jump to (0, 0, 0). Those frames are read as gaps.")
    return TimeSeries(time, markers, "m", stamps=stamps)


def _settings(file: TextFile) -> tuple[Line, dict[str, str]]:
    for keys, values in zip(file.lines, file.lines[1:], strict=False):
        if "datarate" in keys.text.casefold():
            names, cells = keys.cells(), values.cells()
            if len(values.words()) >= len(keys.words()):  # Either may be lined up by extra tabs.
                names, cells = keys.words(), values.words()
            return values, dict(zip(map(str.casefold, names), cells, strict=False))
    raise file.error(file.lines[0], "no line of 'DataRate' and 'Units' follows. Is it a TRC file?")


def _blank_zeros(marker: Array, captured: bool) -> bool:
    """Turn into gaps the zeros that some programs write for a marker that is unseen or not worn."""
    seen = marker[~np.isnan(marker[:, 0])]
    zero = (seen == 0).all(axis=1)
    jumps = np.linalg.norm(np.diff(seen, axis=0), axis=1) > _JUMP
    found = bool(
        (jumps & (zero[1:] != zero[:-1])).any() or (captured and zero.any() and zero.all())
    )
    if found:
        marker[(marker == 0).all(axis=1)] = np.nan
    return found


def write_trc(markers: TimeSeries, path: PathLike) -> None:
    """Write marker positions to a TRC file, in metres.

    Parameters
    ----------
    markers : TimeSeries
        Only channels of shape (time, 3). Gaps are written as NaN.
    path : str or path
    """
    markers, path = in_si(markers, "The markers"), file_name(path)
    if not markers or any(values.shape[1:] != (3,) for values in markers.values()):
        raise ArgumentError("A TRC file holds only (time, 3) channels. Select the markers first.")
    check_labels(markers)
    time = markers.t
    frames = len(time)
    rate = f"{(frames - 1) / np.ptp(time) if frames > 1 else 1:.10g}"
    header = [
        f"PathFileType\t4\t(X/Y/Z)\t{'_'.join(Path(path).name.split())}",
        "DataRate\tCameraRate\tNumFrames\tNumMarkers\tUnits\t"
        "OrigDataRate\tOrigDataStartFrame\tOrigNumFrames",
        f"{rate}\t{rate}\t{frames}\t{len(markers)}\tm\t{rate}\t1\t{frames}",
        "Frame#\tTime\t" + "".join(f"{name}\t\t\t" for name in markers),
        "\t\t" + "\t".join(f"{axis}{i + 1}" for i in range(len(markers)) for axis in "XYZ"),
        "",
    ]
    values = np.column_stack([np.arange(frames) + 1, time, *markers.values()])
    write_rows(path, header, values, "\t", "NaN")
