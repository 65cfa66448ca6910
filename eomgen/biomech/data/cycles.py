"""Measured series cut into gait cycles, each from 0 to 100%, with their mean and spread."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from eomgen.biomech.data.events import GaitEvents, Stride
from eomgen.biomech.data.sides import SIDES, split_side
from eomgen.biomech.data.signals import mean_of_seen, resample
from eomgen.biomech.data.trial import unwrapped
from eomgen.errors import ArgumentError, UnknownNameError, did_you_mean, listed
from eomgen.files import PathLike, replacing, spreadsheet_text
from eomgen.formats.series import SAME_TIME, TimeSeries, in_si
from eomgen.formats.units import ANGULAR
from eomgen.numerics.arguments import check_flags, one_of, positive, whole_number
from eomgen.numerics.arrays import Array, Mask

_PER_KILOGRAM = ("N", "N*m", "W", "J")
_PELVIS = ("pelvis_tilt", "pelvis_list", "pelvis_rotation")


@dataclass(frozen=True, eq=False, repr=False)
class Cycle:
    """One gait cycle of one side.

    Attributes
    ----------
    trial : str
    side : {"left", "right"}
    stride : Stride
        Its `start`, `off` and `end`, in s.
    values : dict of str to ndarray
        By name, without the side. Each has a value for each of `GaitCycles.percent`.
    off_plate : ndarray of bool
        Where this foot bears a load that the plates miss.
    """

    trial: str
    side: str
    stride: Stride
    values: dict[str, Array]
    off_plate: Mask


@dataclass(frozen=True, eq=False, repr=False)
class GaitCycles:
    """The gait cycles of one trial or of several. `plot` draws them.

    A channel is known by its name without the side, as "knee_angle" for "knee_angle_r". One with no
    side, such as "pelvis_tilt", is in the cycles of both.

    Attributes
    ----------
    percent : ndarray
        From 0, a foot's strike, to 100, its next.
    units : dict of str to str
        By name. They are SI, with angles in rad.
    kinetic : frozenset of str
        The names that depend on the ground's load, and are NaN off the plates.
    cycles : tuple of Cycle
    """

    percent: Array
    units: dict[str, str]
    kinetic: frozenset[str]
    cycles: tuple[Cycle, ...]

    def __repr__(self) -> str:
        counts = " and ".join(f"{len(self.of(side))} {side}" for side in SIDES)
        return f"<GaitCycles: {counts}, of {listed(self.units, most=6)}>"

    def of(self, side: str) -> list[Cycle]:
        """List one side's cycles.

        Parameters
        ----------
        side : {"left", "right"}

        Returns
        -------
        list of Cycle
        """
        one_of(side, SIDES, "side")
        return [cycle for cycle in self.cycles if cycle.side == side]

    def curves(self, name: str, side: str) -> Array:
        """Collect the cycles that a channel's mean is taken over.

        Those are the ones that have it throughout or, if none does, all that have any of it.

        Parameters
        ----------
        name : str
        side : {"left", "right"}

        Returns
        -------
        ndarray, shape (cycle, percent)
        """
        if name not in self.units:
            raise UnknownNameError(f"There is no channel {name!r}.{did_you_mean(name, self.units)}")
        rows = [cycle.values[name] for cycle in self.of(side) if name in cycle.values]
        values = np.reshape(rows, (-1, len(self.percent)))
        whole, some = np.isfinite(values).all(axis=1), np.isfinite(values).any(axis=1)
        return values[whole if whole.any() else some]

    def mean(self, name: str, side: str) -> Array:
        """Average a channel's `curves`.

        Parameters
        ----------
        name : str
        side : {"left", "right"}

        Returns
        -------
        ndarray
            At each of `percent`, with NaN where no cycle has a value.
        """
        return mean_of_seen(self.curves(name, side), 0)

    def sd(self, name: str, side: str) -> Array:
        """Compute the sample standard deviation of a channel's `curves`.

        Parameters
        ----------
        name : str
        side : {"left", "right"}

        Returns
        -------
        ndarray
            At each of `percent`, with NaN where fewer than two cycles have a value.
        """
        errors = self.curves(name, side) - self.mean(name, side)
        count = np.isfinite(errors).sum(axis=0)
        variance = np.nansum(errors**2, axis=0) / np.where(count > 1, count - 1, np.nan)
        return np.asarray(np.sqrt(variance))

    def toe_off(self, side: str) -> float:
        """Find the mean fraction of the cycle that a foot stands for.

        Parameters
        ----------
        side : {"left", "right"}

        Returns
        -------
        float
            In percent, or NaN if no toe-off is known.
        """
        strides = (cycle.stride for cycle in self.of(side))
        known = [(x.off - x.start) / (x.end - x.start) for x in strides if np.isfinite(x.off)]
        return 100 * float(np.mean(known)) if known else np.nan

    def to_csv(self, path: PathLike, *, each: bool = False) -> None:
        """Write a table, with angles in degrees, the units in the header and gaps left empty.

        Parameters
        ----------
        path : str or path
        each : bool, default False
            Write a row for each point of each cycle, with its trial, side, number and time. By
            default there is a row for each percent, with `{name}_{side}_mean` and `_sd`.
        """
        check_flags(each=each)
        text = io.StringIO()
        for row in self._each_rows() if each else self._mean_rows():
            csv.writer(text, lineterminator="\n").writerow(
                spreadsheet_text(x) if isinstance(x, str) else "" if np.isnan(x) else f"{x:.10g}"
                for x in row
            )
        with replacing(path) as scratch:
            scratch.write_text(text.getvalue(), encoding="utf-8", newline="\n")

    def _mean_rows(self) -> Iterator[list[str] | Array]:
        columns = {"cycle [%]": self.percent}
        for name, side in ((name, side) for name in self.units for side in SIDES):
            if any(name in cycle.values for cycle in self.of(side)):
                unit, factor = in_degrees(self.units[name])
                columns[_label(f"{name}_{side}_mean", unit)] = factor * self.mean(name, side)
                columns[_label(f"{name}_{side}_sd", unit)] = factor * self.sd(name, side)
        yield list(columns)
        yield from np.column_stack(list(columns.values()))

    def _each_rows(self) -> Iterator[list[str | float]]:
        shown = {name: in_degrees(unit) for name, unit in self.units.items()}
        labels = (_label(name, unit) for name, (unit, _) in shown.items())
        yield ["trial", "side", "number", "cycle [%]", "time [s]", "off_plate", *labels]
        absent = np.nan * self.percent
        for side in SIDES:
            for number, cycle in enumerate(self.of(side), start=1):
                time = np.linspace(cycle.stride.start, cycle.stride.end, len(self.percent))
                values = (k * cycle.values.get(name, absent) for name, (_, k) in shown.items())
                for row in np.column_stack([self.percent, time, cycle.off_plate, *values]):
                    yield [cycle.trial, side, number, *row]


def in_degrees(unit: str) -> tuple[str, float]:
    """Return the unit in which gait is reported, and the factor that converts to it."""
    return (unit.replace("rad", "deg"), 180 / np.pi) if unit in ANGULAR else (unit, 1.0)


def _label(name: str, unit: str) -> str:
    return f"{name} [{unit}]" if unit else name


def gait_cycles(
    events: GaitEvents,
    kinematics: TimeSeries | Iterable[TimeSeries] = (),
    kinetics: TimeSeries | Iterable[TimeSeries] = (),
    *,
    mass: float | None = None,
    points: int = 101,
    trial: str = "",
) -> GaitCycles:
    """Cut series into gait cycles, and stretch each to run from 0 to 100%.

    A channel whose name has a side, as "knee_angle_r" has, is cut at that foot's strikes. OpenSim's
    pelvis_tilt, pelvis_list and pelvis_rotation are taken from the horizontal axis nearest to the
    way that the pelvis faces, so that passes in both directions can be averaged.

    Parameters
    ----------
    events : GaitEvents
    kinematics : TimeSeries or iterable of TimeSeries, optional
        Angles, and whatever else does not depend on the force plates, such as EMG.
    kinetics : TimeSeries or iterable of TimeSeries, optional
        Moments, powers, and muscles' forces or activations. They are NaN while their side's foot
        is off the plates or, if they have no side, while either is.
    mass : float, optional
        The subject's, in kg. Kinetics in N, N m, W or J are divided by it.
    points : int, default 101
        How many each cycle has.
    trial : str, optional
        A name to know these cycles by, once they are pooled.

    Returns
    -------
    GaitCycles
        Of the strides that one of the series covers from end to end.

    Examples
    --------
    >>> time = np.arange(301) / 100
    >>> knee = bm.TimeSeries(time, {"knee_moment_r": 70 * np.sin(np.pi * time) ** 2}, "N*m")
    >>> cycles = bm.gait_cycles(bm.GaitEvents({"right": [0, 1, 2, 3]}), kinetics=knee, mass=70)
    >>> cycles.mean("knee_moment", "right")[[25, 50]], cycles.units
    (array([0.5, 1. ]), {'knee_moment': 'N*m/kg'})
    """
    if not isinstance(events, GaitEvents):
        raise ArgumentError(
            f"`events` must be GaitEvents, not {events!r:.80}. Get them from events_from_motion(), "
            "and check the order of the arguments."
        )
    percent = np.linspace(0, 100, whole_number(points, "`points`", 2, 10_000))
    mass = None if mass is None else positive(mass, "`mass`")
    measured, loaded = _tables(kinematics, "`kinematics`"), _tables(kinetics, "`kinetics`")
    loaded = [_per_kilogram(x, mass) for x in loaded] if mass else loaded
    tables, units = [*measured, *loaded], _units([*measured, *loaded])
    kinetic = frozenset(split_side(name)[0] for table in loaded for name in table)

    cycles = []
    for side in SIDES:
        strides = [
            stride
            for stride in events.strides(side)
            if any(_within(np.array([stride.start, stride.end]), x).all() for x in tables)
        ]
        times = np.reshape([np.linspace(x.start, x.end, points) for x in strides], (-1, points))
        off = {k: _inside(times, spans) for k, spans in events.off_plate.items()}
        values = {}
        for table in tables if strides else ():
            for name, curves in _sampled(table, side, times).items():
                stem, own = split_side(name)
                missed = off[side] if own else off["left"] | off["right"]
                values[stem] = np.where(missed & (stem in kinetic), np.nan, curves)
        for i, stride in enumerate(strides):
            one = _facing_ahead({name: curves[i] for name, curves in values.items()})
            cycles.append(Cycle(str(trial), side, stride, one, off[side][i]))
    if not cycles:
        strikes = ", ".join(f"{len(x)} {side}" for side, x in events.strikes.items())
        raise ArgumentError(
            f"There is no whole gait cycle from {min(x.t[0] for x in tables):g} to "
            f"{max(x.t[-1] for x in tables):g} s. One needs two successive strikes of a foot, and "
            f"the strikes found are {strikes}. Fit a longer span of the trial, which an IK setup's "
            "time range may have cut short. Events from the motion need no plates."
        )
    return GaitCycles(percent, units, kinetic, tuple(cycles))


def _tables(given: Any, what: str) -> list[TimeSeries]:
    several = isinstance(given, Iterable) and not isinstance(given, Mapping | str)
    return [unwrapped(in_si(x, what).as_columns()) for x in (given if several else [given])]


def _per_kilogram(table: TimeSeries, mass: float) -> TimeSeries:
    units = {name: f"{unit}/kg" for name, unit in table.units.items() if unit in _PER_KILOGRAM}
    if bare := [name for name, unit in table.units.items() if not unit]:
        raise ArgumentError(
            f"{listed(bare, most=3)} have no unit, which dividing by the mass needs. Give it, as "
            "in series.with_channels(series, 'N*m'), with '1' for activations."
        )
    divided = {name: table[name] / mass for name in units}
    return table.with_channels({**table, **divided}, table.units | units)


def _units(tables: list[TimeSeries]) -> dict[str, str]:
    """Return the unit of each name without its side, and refuse names that would clash."""
    units: dict[str, str] = {}
    taken: set[tuple[str, str]] = set()
    for name, unit in (pair for table in tables for pair in table.units.items()):
        stem, own = split_side(name)
        keys = {(stem, side) for side in ([own] if own else SIDES)}
        if keys & taken or units.setdefault(stem, unit) != unit:
            raise ArgumentError(
                f"{name!r} and another channel would both be {stem!r}, for one side or in "
                "different units. Rename one."
            )
        taken |= keys
    if not units:
        raise ArgumentError("There is nothing to cut into cycles. Give a motion, or its moments.")
    return units


def _within(times: Array, table: TimeSeries) -> Mask:
    return np.asarray((times >= table.t[0] - SAME_TIME) & (times <= table.t[-1] + SAME_TIME))


def _inside(times: Array, spans: Array) -> Mask:
    """A span that starts where a cycle ends is no part of it, and the other way round."""
    inward = times + 1e-6 * np.where(np.arange(times.shape[1]), -1, 1)
    return np.asarray(
        ((spans[:, 0] < inward[..., None]) & (inward[..., None] < spans[:, 1])).any(2)
    )


def _sampled(table: TimeSeries, side: str, times: Array) -> dict[str, Array]:
    """Return one side's channels, and those of no side, at a grid of times."""
    table = table.select(name for name in table if split_side(name)[1] in (side, None))
    covered = _within(times, table)
    found = {name: np.full_like(times, np.nan) for name in table}
    if covered.any():
        distinct, repeats = np.unique(times[covered], return_inverse=True)
        for name, values in resample(table, distinct).items():
            found[name][covered] = values[repeats]
    return found


def _facing_ahead(values: dict[str, Array]) -> dict[str, Array]:
    """OpenSim tilts the pelvis about the laboratory's z, then lists it, then turns it about y."""
    if not values.keys() >= set(_PELVIS):
        return values
    angles = np.column_stack([values[name] for name in _PELVIS])
    seen = np.isfinite(angles).all(axis=1)
    if (np.abs(angles[seen, 2]) < np.pi / 4).all():
        return values
    turns = scipy.spatial.transform.Rotation
    pelvis = turns.from_euler("ZXY", angles[seen])
    x, _, z = pelvis.apply([1, 0, 0]).mean(axis=0)
    heading = np.round(np.arctan2(-z, x) / (np.pi / 2)) * np.pi / 2
    angles[seen] = (turns.from_euler("y", -heading) * pelvis).as_euler("ZXY")
    angles[~seen] = np.nan
    return values | dict(zip(_PELVIS, angles.T, strict=True))


def pool_cycles(trials: Iterable[GaitCycles]) -> GaitCycles:
    """Put the cycles of several trials together. Each cycle counts alike in the mean.

    Parameters
    ----------
    trials : iterable of GaitCycles
        With as many points, and with the same unit for each name that they share.

    Returns
    -------
    GaitCycles

    Examples
    --------
    >>> stride = bm.GaitEvents({"left": [0, 1]})
    >>> knees = (bm.TimeSeries([0, 1], {"knee_l": [x, x]}) for x in (1, 2, 3))
    >>> pooled = bm.pool_cycles(bm.gait_cycles(stride, knee, points=2) for knee in knees)
    >>> pooled.mean("knee", "left"), pooled.sd("knee", "left")
    (array([2., 2.]), array([1., 1.]))
    """
    found = list(trials) if isinstance(trials, Iterable) else [trials]
    if not found or not all(isinstance(x, GaitCycles) for x in found):
        raise ArgumentError("pool_cycles() needs a list of the results of gait_cycles().")
    if len({len(x.percent) for x in found}) > 1:
        raise ArgumentError("The trials' cycles differ in `points`. Give each the same.")
    units: dict[str, str] = {}
    for name, unit in (pair for x in found for pair in x.units.items()):
        if units.setdefault(name, unit) != unit:
            raise ArgumentError(
                f"{name!r} is in {units[name]!r} in one trial and {unit!r} in another. "
                "Give `mass` to all or to none."
            )
    kinetic = frozenset(name for x in found for name in x.kinetic)
    return GaitCycles(found[0].percent, units, kinetic, tuple(c for x in found for c in x.cycles))
