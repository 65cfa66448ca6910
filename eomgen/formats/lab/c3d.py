"""What a C3D file means: markers, computed points, analog channels, plates and events."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from eomgen.errors import FileError, listed, warn
from eomgen.files import PathLike
from eomgen.formats.lab.c3d_plates import PlateReading, read_plates
from eomgen.formats.lab.c3d_storage import C3DFile, as_written
from eomgen.formats.series import TimeSeries
from eomgen.formats.units import to_si
from eomgen.numerics.arrays import Array

# Points that are not positions: the parameter that lists them, and their usual unit.
_COMPUTED = {
    "ANGLE": "deg",
    "FORCE": "N",
    "MOMENT": "Nmm",
    "POWER": "W",
    "SCALAR": "",
    "REACTION": "",
}
_UNSEEN = 9999999  # Each coordinate of a hidden marker, from some versions of Cortex.


class C3DContents(NamedTuple):
    markers: TimeSeries
    computed: TimeSeries
    analogs: TimeSeries
    plates: list[PlateReading]
    events: dict[str, list[float]]


def read_contents(path: PathLike, units: str | None = None) -> C3DContents:
    """Read a C3D file into SI units. `units` replaces the file's own unit of length."""
    file = C3DFile(path)
    time, points, analog_time, analogs = file.frames()
    stated = units or file.text("POINT:UNITS")
    unit, length = to_si(stated) or ("", 0.0)
    if unit != "m" and (units or points.size or file.count("FORCE_PLATFORM:USED")):
        raise FileError(
            f"The unit of length for {file.name} is {stated!r}. Pass units='mm' or 'm'."
        )

    count = analogs.shape[1]
    labels = _distinct(_padded(file.texts("ANALOG:LABELS"), count), "analog")
    scales = [_analog_unit(x) for x in _padded(file.texts("ANALOG:UNITS"), count)]
    return C3DContents(
        *_points(file, time, points, length),
        TimeSeries(
            analog_time,
            {label: analogs[:, i] * scales[i][1] for i, label in enumerate(labels)},
            {label: scales[i][0] for i, label in enumerate(labels)},
        ),
        read_plates(file, analogs, scales, length),
        _events(file),
    )


def _analog_unit(unit: str) -> tuple[str, float]:
    # A sensor's pounds are a force.
    return to_si("lbf" if unit.casefold() in ("lb", "lbs") else unit) or (unit, 1.0)


def _padded(texts: list[str], count: int) -> list[str]:
    return (texts + [""] * count)[:count]


def _distinct(labels: list[str], kind: str) -> list[str]:
    """Give every channel a name of its own."""
    given, names, copies = set(labels), dict[str, None](), Counter[str]()
    for i, label in enumerate(labels):
        name = label or f"{kind}{i + 1}"
        while name in names or (name != label and name in given):
            copies[label] += 1
            name = f"{label or kind}_{copies[label] + 1}"
        names[name] = None
    return list(names)


def _points(
    file: C3DFile, time: Array, points: Array, length: float
) -> tuple[TimeSeries, TimeSeries]:
    """Separate the markers from the angles, forces and so on that are stored among them."""
    kinds: dict[str, tuple[str, float]] = {}
    for group, default in _COMPUTED.items():
        unit = file.text(f"POINT:{group}_UNITS") or default
        kinds |= dict.fromkeys(file.texts(f"POINT:{group}S"), to_si(unit) or (unit, 1.0))
    kinds.pop("", None)
    labels = _padded(file.texts("POINT:LABELS"), points.shape[1])
    # With one subject, "Subject:LASI" is plain "LASI", as models name it.
    subjects = {label.rpartition(":")[0] for label in labels} - {""}
    short = [label.rpartition(":")[2] for label in labels] if len(subjects) == 1 else labels
    names = _distinct(short, "point")
    if renamed := [new for new, old in zip(names, short, strict=True) if old and new != old]:
        warn(f"{file.name} repeats some labels. The later ones are named {listed(renamed)}.")

    markers, computed, units, zeroed = {}, {}, {}, []
    for name, label, brief, values in zip(names, labels, short, points.swapaxes(0, 1), strict=True):
        if kind := kinds.get(label) or kinds.get(brief):
            computed[name], units[name] = values * kind[1], kind[0]
            continue
        zero, unseen = ((values == x).all(axis=1, keepdims=True) for x in (0, _UNSEEN))
        markers[name] = np.where(zero | unseen, np.nan, values * length)
        zeroed += [name] * bool(zero.any())
    if zeroed:
        warn(f"In {file.name}, {listed(zeroed)} lie at (0, 0, 0). Those frames are read as gaps.")
    return TimeSeries(time, markers, "m"), TimeSeries(time, computed, units)


def _events(file: C3DFile) -> dict[str, list[float]]:
    """Gather the events of the EVENT group and of the header, which may repeat them."""
    group = "EVENT" if file.texts("EVENT:LABELS") else "EVENTS"
    labels, stored = file.texts(f"{group}:LABELS"), file.numbers(f"{group}:TIMES")
    if stored.size % 2 or stored.size == len(labels):  # Seconds alone, with no minutes.
        stored = np.column_stack([0 * stored, stored])
    times = [60 * minutes + as_written(seconds) for minutes, seconds in stored.reshape(-1, 2)]
    if file.numbers(f"{group}:USED").size:  # The arrays may be longer, and hold deleted events.
        labels = labels[: file.count(f"{group}:USED")]
    contexts, subjects = (
        _padded(file.texts(f"{group}:{x}"), len(labels)) for x in ("CONTEXTS", "SUBJECTS")
    )
    names = [f"{context} {label}".strip() for context, label in zip(contexts, labels, strict=True)]
    if len(set(subjects) - {""}) > 1:
        names = [f"{who}:{x}" if who else x for who, x in zip(subjects, names, strict=True)]

    found = [*zip(names, times + [math.nan] * len(names), strict=False), *file.header_events()]
    if timeless := [name for name, time in found if not math.isfinite(time)]:
        warn(f"In {file.name}, the event {listed(timeless)} has no time, and is left out.")
    events: dict[str, set[float]] = {}
    for name, time in found:
        if math.isfinite(time):
            events.setdefault(name, set()).add(float(time))
    return {name: sorted(times) for name, times in events.items()}
