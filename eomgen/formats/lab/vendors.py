"""The headers of the tables that capture software exports: Motive, Nexus and Cortex."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from eomgen.errors import did_you_mean, listed, warn
from eomgen.formats.lab.text import Line, TextFile, is_number, is_rate, parse_number
from eomgen.numerics.arrays import Array

_COMPONENT = re.compile(r"([A-Za-z]?)([XYZxyz])('*)")  # X, Fx, RX, or X' for a velocity.


class Layout(NamedTuple):
    """Where a table's numbers are, and what its header says of them."""

    header: Line
    labels: list[str]  # With any unit in brackets.
    lines: list[Line]
    rate: float | None = None
    samples: Array | None = None  # The number of each row on the capture's clock, from 0.
    factors: Array | None = None  # From each column's numbers to its unit.
    ragged: bool = False  # Whether a row may end at its last vector, after two counters.


def vendor_layout(file: TextFile, section: str | None) -> Layout | None:
    """Read the header of a program's export, or return None for another table."""
    if sections := _nexus_sections(file):
        return _nexus(file, *sections[_chosen(file, sections, section)])
    if section is not None:
        raise file.error(file.lines[0], "only Nexus's exports have sections. Leave out section=.")
    for line in file.lines[:10]:  # A user may have put notes above.
        title = line.text.lstrip('" ').casefold()
        if re.match(r"format version.*(take name|frame rate|length units)", title):
            return _motive(file, line)
        if title.startswith("[force data]"):
            return _cortex_forces(file)
        if title.startswith("file_type:") and "analog r/c ascii" in title:
            return _cortex_analogs(file)
    return None


def _setting(lines: Sequence[Line], key: str) -> str:
    """Return the word after `key`, in a header of keys and values in turn."""
    pattern = re.compile(rf'\b{key}[\s,;:="|]+([\w.]+)', re.IGNORECASE)
    return next((found[1] for line in lines if (found := pattern.search(line.text))), "")


def _row_named(file: TextFile, name: str) -> int:
    for index, line in enumerate(file.lines):
        if line.cells()[0].casefold() == name.casefold():
            return index
    raise file.error(file.lines[-1], f"no row starts with {name!r}. Export the file again.")


def _rate(file: TextFile, line: Line, text: str) -> float:
    if not (is_number(text) and is_rate(rate := parse_number(text))):
        raise file.error(line, f"the sampling rate is {text[:40]!r}. Make it a number of Hz.")
    return rate


def _spread(line: Line, width: int) -> list[str]:
    """Return a heading for each column: one that spans several is written over the first."""
    cells = (line.cells() + [""] * width)[:width]
    for i in range(1, width):
        cells[i] = cells[i] or cells[i - 1]
    return cells


def _labelled(name: str, unit: str) -> str:
    return f"{name} [{unit}]" if name and unit else name


def _motive(file: TextFile, title: Line) -> Layout:
    """Above each axis are the kind of thing, its name, an ID, perhaps a parent, and a quantity."""
    end = _row_named(file, "Frame")
    header, settings, lines = file.lines[end], [title], file.lines[end + 1 :]
    # Older versions do not label these rows.
    named = next((i for i in range(end) if "Name" in file.lines[i].cells()[:2]), end - 3)
    if not file.lines.index(title) + 1 < named < end - 1:
        raise file.error(header, "the rows of types and names are missing. Export it with them.")
    axes = header.cells()
    kinds, names, quantities = (
        _spread(file.lines[i], len(axes)) for i in (named - 1, named, end - 1)
    )
    length = _setting(settings, "Length Units")
    angle = "" if _setting(settings, "Rotation Type").casefold() in ("", "quaternion") else "deg"
    kinds_of = defaultdict[str, set[str]](set)
    for kind, name, quantity in zip(kinds, names, quantities, strict=True):
        kinds_of[name] |= {kind} if quantity else set()

    labels = []
    for kind, name, quantity, axis in zip(kinds, names, quantities, axes, strict=True):
        quantity = "_".join(quantity.casefold().split())
        # A marker may come twice: as it was seen, and where its rigid body or bone puts it.
        stem = (
            f"{name} ({kind})" if kind.casefold() != "marker" and kinds_of[name] - {kind} else name
        )
        parts = [stem, "" if quantity == "position" else quantity, axis.casefold()]
        unit = {"position": length, "rotation": angle}.get(quantity, "")
        labels.append(_labelled("_".join(filter(None, parts)), unit) if quantity else axis)
    # Empty cells that a spreadsheet added at the end of each row are no columns.
    width = max(len(Line(0, x.text.rstrip(',;\t" ')).cells()) for x in file.lines[named : end + 1])
    file.check_count(len(lines), _setting(settings, "Total Exported Frames"))
    return Layout(header, labels[:width], lines)


def _nexus_sections(file: TextFile) -> dict[str, tuple[list[Line], list[Line]]]:
    """Return each section's header and rows. It has a title, a rate, names, axes and units."""
    lines = file.lines
    starts = [
        i - 3
        for i, line in enumerate(lines)
        if i >= 3
        and re.match(r'(?i)[\s"]*frame\W+sub frame', line.text)
        and len(lines[i - 2].words()) == 1
    ]
    sections: dict[str, tuple[list[Line], list[Line]]] = {}
    for start, end in pairwise([*starts, len(lines)]):
        if (title := " ".join(lines[start].words())) in sections:
            raise file.error(lines[start], f"a second section is named {title!r}. Rename it.")
        header, rows = lines[start : start + 4], lines[start + 4 : end]
        if rows and not is_number(rows[0].words()[0]):  # With no units, their row is blank.
            header.append(rows.pop(0))
        # Events and the like, which are no time series, may follow after a blank line.
        titles = (
            i
            for i, (above, row) in enumerate(pairwise([header[-1], *rows]))
            if row.number > above.number + 1 and re.fullmatch(r'"?[A-Za-z ]++\W*', row.text)
        )
        sections[title] = header, rows[: next(titles, None)]
    return sections


def _chosen(
    file: TextFile, sections: dict[str, tuple[list[Line], list[Line]]], section: str | None
) -> str:
    if section is None:
        section = "Trajectories" if "Trajectories" in sections else next(iter(sections))
        if others := [title for title in sections if title != section]:
            warn(f"Of {file.name}, {section!r} is read. For {listed(others)}, pass section=.")
    elif not isinstance(section, str) or section not in sections:
        cause = f"there is no section {section!r}.{did_you_mean(section, sections)}"
        raise file.error(file.lines[0], cause)
    return section


def _nexus(file: TextFile, header: list[Line], lines: list[Line]) -> Layout:
    rate = _rate(file, header[1], header[1].words()[0])
    axes = header[3].cells()
    while not axes[-1]:
        axes.pop()
    groups = _spread(header[2], len(axes))
    units = (header[4].cells() if header[4:] else []) + [""] * len(axes)
    # One device's channels, such as Fx to Mz, need no more than their own names.
    grouped = "X" in map(str.upper, axes) or max(Counter(axes).values()) > 1
    parts = [_COMPONENT.fullmatch(axis) for axis in axes]
    letters = defaultdict[str, set[str]](set)
    for group, part in zip(groups, parts, strict=True):
        letters[group] |= {part[1]} if part else set()

    labels = []
    for group, axis, part, unit in zip(groups, axes, parts, units, strict=False):
        name = f"{group}_{axis}" if grouped and group and axis else axis
        if grouped and group and part:
            letter = f"_{part[1]}" if len(letters[group]) > 1 and part[1] else ""
            name = f"{group}{letter}{part[3]}_{part[2].lower()}"
        labels.append(_labelled(name, unit))

    counters = file.parse_rows(lines, 2, lambda line: line.cells()[:2])
    frame, subframe = np.nan_to_num(counters, nan=0).T
    samples = np.where(
        np.isnan(counters[:, 0]), np.nan, (frame - 1) * (subframe.max() + 1) + subframe
    )
    return Layout(header[3], labels, lines, rate, samples, ragged=True)


def _cortex_forces(file: TextFile) -> Layout:
    """A .forces file. It does not state the unit of the centres of pressure and free moments."""
    end = _row_named(file, "#Sample")
    header, settings, lines = file.lines[end], file.lines[:end], file.lines[end + 1 :]
    names = [name.removeprefix("#") for name in header.words()]
    labels = [
        _labelled(name, "N" if re.fullmatch(r"(?i)F[XYZ]\d*", name) else "") for name in names
    ]
    file.check_count(len(lines), _setting(settings, "NumberOfSamples"))
    samples = file.parse_rows(lines, 1, lambda line: line.cells()[:1])[:, 0] - 1
    return Layout(
        header, labels, lines, _rate(file, header, _setting(settings, "SampleRate")), samples
    )


def _cortex_analogs(file: TextFile) -> Layout:
    """An .anc file: the times, and a converter's counts over a range that is given in mV."""
    start, end = _row_named(file, "Name"), _row_named(file, "Range")
    header, settings, lines = file.lines[start], file.lines[:start], file.lines[end + 1 :]
    names, bits = header.words()[1:], _setting(settings, "BitDepth")
    if not re.fullmatch(r"\d\d?", bits) or _setting(settings, "Polarity").casefold() != "bipolar":
        warn(f"{file.name} gives no BitDepth of a bipolar converter, so it is read as counts.")
        return Layout(header, ["time", *names], lines)
    [ranges] = file.parse_rows([file.lines[end]], len(names), lambda line: line.words()[1:])
    labels = ["time", *(_labelled(name, "mV") for name in names)]
    return Layout(header, labels, lines, factors=np.append(1, 2 * ranges / 2 ** int(bits)))
