"""Rows of numbers in text, as programs and spreadsheets save them: TRC, MOT and CSV share this."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from io import StringIO
from itertools import compress
from typing import NamedTuple

import numpy as np
import webencodings

from eomgen.errors import ArgumentError, FileError, listed, warn
from eomgen.files import PathLike, file_name, replacing
from eomgen.formats.xml import read_bytes
from eomgen.numerics.arrays import Array

_NUMBER = re.compile(r"[-+−]?(\d+([.,]\d+|\.)?|[.,]\d+)([eE][-+−]?\d+)?")
_GAP = re.compile(r"|[-+]?nan(\(ind\))?|#?n/?a|null|none|-?1\.#(ind|qnan)0*", re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_FIRST_CELL = re.compile(r"\s*+[^\t;|]*+\s*+[;|]")
_FILLED = re.compile(r"[^\s,;|\"'\x1a]")
_HUGE = 1e100  # No measurement, and its products would overflow.


class Line(NamedTuple):
    number: int
    text: str

    def cells(self) -> list[str]:
        """Split at the line's own separator: one file often has tabs above and spaces below."""
        text = self.text
        bare = re.sub(r'"[^"]*"', "_", text) if '"' in text else text
        # After a tab, these are part of a name, as in OpenSim's "/bodyset/foot|position".
        first = _FIRST_CELL.match(bare)
        separator = next((mark for mark in ";|" if mark in bare), None) if first else None
        if separator is None and "\t" in bare and ",\t" not in bare and "\t," not in bare:
            separator = "\t"
        elif separator is None and "," in bare:
            words = bare.split()
            if len(words) == 1 or not all(is_number(w) or is_gap(w) for w in words):
                separator = ","  # Otherwise they are decimal commas between spaces.
        if separator is None:
            if '"' not in text and "'" not in text:
                return text.split()
            return ["".join(parts) for parts in re.findall(r"\"([^\"]*)\"|'([^']*)'|(\S+)", text)]
        if '"' not in text:
            return [cell.strip() for cell in text.split(separator)]
        try:
            quoted = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
        except csv.Error:  # A quote that is never closed, in a very long line.
            quoted = text.split(separator)
        return [cell.strip() for cell in quoted]

    def words(self) -> list[str]:
        """Return the cells that are not blank."""
        return [cell for cell in self.cells() if cell]


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_gap(cell: str) -> bool:
    return _GAP.fullmatch(cell) is not None


def is_rate(value: float) -> bool:
    """Tell whether a header's number could be a sampling rate, in Hz."""
    return 1e-9 < value < 1e12


def parse_number(cell: str) -> float:
    """Convert a cell for which `is_number` holds."""
    return float(cell.replace(",", ".").replace("−", "-"))


class TextFile:
    """The lines of a file that are not blank, and errors that point into it."""

    def __init__(self, path: PathLike) -> None:
        self.name = repr(file_name(path))
        text = webencodings.decode(read_bytes(path), "utf-8")[0]
        if "\0" in text[:4]:  # As in most binary files.
            raise self.error(1, "this is not UTF-8 text. Save the file as UTF-8.")
        lines = (line.rstrip("\0") for line in StringIO(text, newline=None).read().split("\n"))
        self.lines = [Line(n, s) for n, s in enumerate(lines, 1) if _FILLED.search(s)]
        if not self.lines:
            raise FileError(f"{self.name} is empty. Export it again.")

    def error(self, line: int | Line, cause: str) -> FileError:
        return FileError(
            f"{self.name}, line {line if isinstance(line, int) else line.number}: {cause}"
        )

    def check_names(self, line: Line, names: Iterable[str]) -> None:
        counts = Counter(names)
        if garbled := [name for name in counts if "\ufffd" in name]:
            warn(f"In {self.name}, {listed(garbled)} lost a character. Save the file as UTF-8.")
        if twice := [name for name, count in counts.items() if count > 1]:
            raise self.error(line, f"{listed(twice)} names two columns. Rename one of them.")

    def check_count(self, rows: int, stated: str, noun: str = "rows") -> None:
        if is_number(stated) and parse_number(stated) != rows:
            warn(f"{self.name} has {rows} {noun}, but says {stated}. Check that it is whole.")

    def below(self, header: Line) -> list[Line]:
        """Return the lines after the header's last, without any copies of the header."""
        end = self.lines.index(header) + 1
        above = {line.text for line in self.lines[:end]}
        return [line for line in self.lines[end:] if line.text not in above]

    def parse_rows(
        self, lines: Sequence[Line], width: int, split: Callable[[Line], list[str]] = Line.cells
    ) -> Array:
        """Convert `lines` to an array of `width` columns, with NaN for the gaps."""
        if not lines:
            raise self.error(self.lines[-1], "no rows of numbers follow. Export the file again.")
        with suppress(ValueError):  # Most files are full rows of plain numbers: read those fast.
            values = np.loadtxt([line.text for line in lines], comments=None, ndmin=2)
            if values.shape == (len(lines), width) and not (np.abs(values) > _HUGE).any():
                return values
        rows = [split(line) for line in lines]
        values = np.empty((len(rows), width))
        commas = []
        for index, (line, row) in enumerate(zip(lines, rows, strict=True)):
            if len(row) < width or any(row[width:]):
                raise self.error(
                    line,
                    f"there are {width} columns, but this row fills {len(row)}. Give each column "
                    "one value, with NaN for a gap, and remove other text.",
                )
            try:
                values[index] = [float(cell or "nan") for cell in row[:width]]
            except ValueError:
                values[index] = [self._cell(line, cell) for cell in row[:width]]
                commas += [(line, cell) for cell in row if "," in cell]
        if commas:
            self._check_commas(commas, rows)
        if (huge := (np.abs(values) > _HUGE).any(axis=1)).any():
            line = lines[int(np.argmax(huge))]
            raise self.error(line, "a value is infinite. Write NaN for a gap.")
        return values

    def _cell(self, line: Line, cell: str) -> float:
        if is_gap(cell):
            return np.nan
        if not is_number(cell):
            raise self.error(
                line,
                f"{cell[:40]!r} is not a number. Write plain numbers, with no units or thousands "
                "separators, and NaN for a gap; remove notes and totals.",
            )
        return parse_number(cell)

    def _check_commas(self, commas: list[tuple[Line, str]], rows: Sequence[list[str]]) -> None:
        """Refuse commas that could as well separate thousands."""
        points = any("." in cell for row in rows for cell in row if is_number(cell))
        if points or all(_GROUPED.fullmatch(cell) for _, cell in commas):
            line, cell = commas[0]
            raise self.error(
                line,
                f"the comma in {cell!r} could mark decimals or thousands. "
                "Use decimal points throughout, and no thousands separators.",
            )

    def times(self, lines: Sequence[Line], stamps: Array, rate: float | None = None) -> Array:
        """Return the times that `stamps` stand for: evenly spaced, if only rounding hides that."""
        if np.isnan(stamps).any():
            line = lines[int(np.argmax(np.isnan(stamps)))]
            raise self.error(line, "the time is missing. Fill it in, or remove the row.")
        time = _uniform_times(stamps, rate)
        if (back := np.flatnonzero(np.diff(time) <= 0)).size:
            before, after = stamps[back[0] : back[0] + 2]
            raise self.error(
                lines[back[0] + 1],
                f"time {after:g} follows {before:g}. Times must increase: sort the rows, "
                "remove repeats, or write the times with more digits.",
            )
        return time


def without_copies(lines: Sequence[Line], values: Array) -> tuple[list[Line], Array]:
    """Drop each row that repeats the one before, with its time in the first column.

    OpenSim's tools may write a row twice, or take a step too short to show in the time's digits.
    """
    same = np.isclose(values[1:], values[:-1], rtol=1e-6, atol=1e-7, equal_nan=True).all(axis=1)
    keep = np.append(True, ~(same & (values[1:, 0] == values[:-1, 0])))
    return list(compress(lines, keep)), values[keep]


def _uniform_times(stamps: Array, stated_rate: float | None) -> Array:
    """Return even times at the roundest rate that fits, or `stamps` where none does."""
    count = len(stamps)
    if count < 3 or stamps[-1] - stamps[0] < 1e-12 or np.abs(stamps).max() > 1e12:
        return stamps
    index = np.arange(count)
    step = (stamps[-1] - stamps[0]) / (count - 1)
    digits = (d for d in range(2, 10) if np.abs(stamps - stamps.round(d)).max() < 1e-11)
    resolution = 10.0 ** -next(digits, 10)
    tolerance = max(resolution / 2, step / 100) * (1 + 1e-6)

    rates = [stated_rate] if stated_rate else []
    # Where a step is hardly longer than the last digit, a dropped frame looks like rounding.
    if np.diff(stamps).min() > 1.5 * resolution or (count >= 20 and step > 1.25 * resolution):
        if np.ptp(np.diff(stamps)) < 1e-9 * step:
            return stamps
        fitted = 1 / np.polyfit(index, stamps, 1)[0]
        rates += [round(fitted, d) for d in (-1, 0, 1, 2)]
        rates += [1 / max(round(1 / fitted, 4), 1e-4), fitted]
    for rate in rates:
        if rate > 0 and np.ptp(offsets := stamps - index / rate) <= 2 * tolerance:
            # The clock most likely started at zero, or else at the first stamp.
            allowed = min(tolerance, max(resolution, np.ptp(offsets)))
            for start in (round(stamps[0] * rate) / rate, stamps[0]):
                if np.abs(offsets - start).max() <= allowed:
                    return np.asarray(start + index / rate)
            return np.asarray((offsets.min() + offsets.max()) / 2 + index / rate)
    return stamps


def write_rows(
    path: PathLike, header: Iterable[str], values: Array, separator: str, gap: str
) -> None:
    """Write header lines, then numbers with the digits that read back exactly."""
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(line + "\n" for line in header)
        for row in values:
            cells = (repr(x).removesuffix(".0") for x in row.tolist())
            file.write(separator.join(cells).replace("nan", gap) + "\n")


def check_labels(names: Iterable[str]) -> None:
    """Refuse names that a tab-separated header cannot hold."""
    if bad := [name for name in names if not name.strip() or re.search(r'[\t\r\n"]', name)]:
        raise ArgumentError(
            f"OpenSim's files cannot hold the names {listed(bad)}. "
            "Rename them without tabs, line breaks or quotes."
        )
