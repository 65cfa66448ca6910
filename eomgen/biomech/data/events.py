"""Gait events: when each foot strikes the ground and leaves it, by forces, markers or labels."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from eomgen.biomech.data.feet import FootContact
from eomgen.biomech.data.sides import SIDES, side_of
from eomgen.biomech.data.signals import as_3d, lowpass, resample, runs
from eomgen.errors import ArgumentError, listed
from eomgen.formats.opensim.external_loads import UNLOADED, ExternalLoad, as_loads
from eomgen.formats.series import SAME_TIME, TimeSeries, in_si
from eomgen.numerics.arguments import check_flags, finite, mapping, one_of, positive, texts
from eomgen.numerics.arrays import Array

Loads = Iterable[ExternalLoad] | Mapping[str, ExternalLoad | Iterable[ExternalLoad]]

_SAME_EVENT = 0.1  # Seconds by which markers and plates may disagree, or twice that in running ...
_RUNNING = 0.35  # ... where a contact is shorter than this, and the foot reaches far in the air.
_LONGEST_SWING = 1.0  # Seconds. A longer one hides a step that was missed.
_SHORTEST_STANCE = 0.05  # Seconds. A shorter contact, or a shorter break in one, is noise.
_WINDOW = 0.25  # Seconds on each side of a foot's furthest reach ...
_RETREAT = 0.02  # ... in which it draws back by at least this, in m.
_LABELS = {
    "strikes": r"(foot|heel)(strike|contact)|initialcontact|hs|fs|ic|on",
    "offs": r"(foot|toe)off|to|fo|off",
}


class Stride(NamedTuple):
    """One gait cycle.

    Attributes
    ----------
    start, end : float
        The times of a foot's strike and of its next, in s.
    off : float
        When it leaves the ground between them, or NaN if that is unknown.
    """

    start: float
    off: float
    end: float


@dataclass(frozen=True, eq=False)
class GaitEvents:
    """When each foot strikes the ground and leaves it.

    Parameters
    ----------
    strikes : mapping of str to array_like
        The times in s, for "left", "right" or both.
    offs : mapping of str to array_like, optional
        Those of toe-off.
    off_plate : mapping of str to sequence of (float, float), optional
        The spans in which that foot bears a load that the plates miss, in whole or in part.

    Examples
    --------
    >>> bm.GaitEvents({"right": [0.2, 1.3]}, {"right": [0.9]}).strides("right")
    [Stride(start=0.2, off=0.9, end=1.3)]
    """

    strikes: Mapping[str, Any]
    offs: Mapping[str, Any] = field(default_factory=dict)
    off_plate: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for key in ("strikes", "offs", "off_plate"):
            given = _by_side(getattr(self, key), f"`{key}`", "{'right': ...}")
            times = {side: finite(given.get(side, []), f"`{key}`") for side in SIDES}
            if key != "off_plate":
                vars(self)[key] = {side: np.unique(x) for side, x in times.items()}
            elif any(x.size and x.shape[1:] != (2,) for x in times.values()):
                raise ArgumentError("`off_plate` needs a list of (start, end) for each side.")
            else:
                vars(self)[key] = {side: x.reshape(-1, 2) for side, x in times.items()}

    def strides(self, side: str) -> list[Stride]:
        """List a foot's whole cycles, from each strike to the next.

        Two strikes are not a cycle if one between them was missed: that is, if they hold two
        toe-offs, two of the other foot's strikes or a swing of over 1 s, or lie over 1.6 times
        as far apart as is usual in the trial.

        Parameters
        ----------
        side : {"left", "right"}

        Returns
        -------
        list of Stride
        """
        other = SIDES[1 - SIDES.index(one_of(side, SIDES, "side"))]
        durations = np.sort(np.concatenate([np.diff(x) for x in self.strikes.values()]))
        found = []
        for start, end in pairwise(self.strikes[side].tolist()):
            offs, steps = (
                x[(start < x) & (x < end)] for x in (self.offs[side], self.strikes[other])
            )
            off = float(offs[0]) if offs.size else np.nan
            is_long = end - start > 1.6 * durations[(len(durations) - 1) // 2]
            if not (is_long or len(offs) > 1 or len(steps) > 1 or end - off > _LONGEST_SWING):
                found.append(Stride(start, off, end))
        return found

    def with_plates(
        self,
        loads: Loads,
        contacts: Iterable[FootContact] = (),
        *,
        threshold: float = UNLOADED,
        move: bool = True,
    ) -> "GaitEvents":
        """Find which of these stances the force plates measured, and take their timing.

        A stance is on the plates if the foot's load begins and ends within 0.1 s of it, or 0.2 s in
        running. Any other goes into `off_plate`.

        Parameters
        ----------
        loads : iterable of ExternalLoad, or mapping
            As in `events_from_forces`.
        contacts : iterable of FootContact, optional
            From `foot_contacts`. A stance that has one with a `doubt` is off the plates too.
        threshold : float, default 20
            The vertical force above which a foot is on the ground, in N.
        move : bool, default True
            Move the events of stances on the plates to the plates' times. The other events move by
            the median of those shifts, so that a stride's two ends are timed alike.

        Returns
        -------
        GaitEvents
        """
        check_flags(move=move)
        sides, contacts = _loads_by_side(loads), list(contacts)
        forces = vertical_forces(sides)
        if not all(isinstance(contact, FootContact) for contact in contacts):
            raise ArgumentError("`contacts` must be the list that foot_contacts() returns.")
        first, last = min(x.t[0] for x in forces.values()), max(x.t[-1] for x in forces.values())
        doubted = [(_foot_side(c.foot, sides), c) for c in contacts if c.doubt]
        stances, timed, missed = {}, {}, {}
        for side in SIDES:
            measured = _contacts(forces[side], threshold) if side in forces else np.empty((0, 2))
            for c in (c for own, c in doubted if own == side):
                measured = measured[(measured[:, 1] < c.start) | (measured[:, 0] > c.end)]
            stances[side] = own = np.reshape(list(self._stances(side)), (-1, 2))
            timed[side], missed[side] = np.full_like(own, np.nan), np.ones(len(own), dtype=bool)
            for i, stance in enumerate(own):
                if (contact := _covering(measured, stance, first, last)) is not None:
                    timed[side][i] = np.where(np.isfinite(contact), contact, np.nan)
                    missed[side][i] = False

        shifts = np.vstack([timed[side] - stances[side] for side in SIDES])
        usual = [np.median(x[np.isfinite(x)]) if np.isfinite(x).any() else 0 for x in shifts.T]
        if move:
            stances = {
                side: np.where(np.isnan(timed[side]), x + usual, timed[side])
                for side, x in stances.items()
            }
        spans = {side: _bounded(x, first, last)[missed[side]] for side, x in stances.items()}
        return _from_stances(stances, spans)

    def _stances(self, side: str) -> Iterator[tuple[float, float]]:
        """Pair each strike with its toe-off. An end that is not known is infinite."""
        offs, strikes = self.offs[side].tolist(), self.strikes[side].tolist()
        start = -np.inf
        for time, is_strike in sorted([*((x, False) for x in offs), *((x, True) for x in strikes)]):
            if not is_strike:
                yield start, time
            elif start > -np.inf:
                yield start, np.inf
            start = time if is_strike else -np.inf
        if start > -np.inf:
            yield start, np.inf


def _covering(contacts: Array, stance: Array, first: float, last: float) -> Array | None:
    """Return the contact that begins and ends with a stance, as far as their ends are known."""
    known = np.isfinite(stance)
    for contact in contacts:
        apart = np.clip(contact, first, last)[known] - np.clip(stance[known], first, last)
        allowed = _SAME_EVENT * (2 if contact[1] - contact[0] < _RUNNING else 1)
        if (np.abs(apart) < allowed).all() and first < stance[1] and stance[0] < last:
            return np.asarray(contact)
    return None


def _bounded(stances: Array, first: float, last: float) -> Array:
    """Let a stance with an unknown end reach to its neighbour, or to the end of the record."""
    ends = stances.flatten()
    known = ends[np.isfinite(ends)]
    before = np.maximum.accumulate(np.where(np.isfinite(ends), ends, known.min(initial=first)))
    after = np.minimum.accumulate(np.where(np.isfinite(ends), ends, known.max(initial=last))[::-1])
    return np.column_stack([before[::2], after[::-1][1::2]])


def _by_side(given: Any, what: str, example: str) -> Mapping[str, Any]:
    sides = mapping(given, what, example)
    for side in sides:
        one_of(side, SIDES, "side")
    return sides


def events_from_forces(loads: Loads, threshold: float = UNLOADED) -> GaitEvents:
    """Find gait events where the vertical ground reaction crosses a threshold.

    A cycle needs two strikes of one foot, and so a treadmill or three plates. With fewer, find the
    events from markers, and call their `with_plates`.

    Parameters
    ----------
    loads : iterable of ExternalLoad, or mapping
        The ground reactions, in the ground's axes. The name of each one's body, such as "calcn_r",
        or else its own, tells its side. A mapping gives the loads of "left" and "right".
    threshold : float, default 20
        In N. A contact that never bears a quarter of the foot's greatest load is left out.

    Returns
    -------
    GaitEvents

    Examples
    --------
    >>> force = np.outer([0, 0, 400, 400, 0], [0, 1, 0])
    >>> load = bm.ExternalLoad("ground", "calcn_r", np.arange(5) / 10, force, point=(0, 0, 0))
    >>> events = bm.events_from_forces([load])
    >>> events.strikes["right"], events.offs["right"]
    (array([0.105]), array([0.395]))
    """
    contacts = {side: _contacts(x, threshold) for side, x in vertical_forces(loads).items()}
    return _from_stances(contacts, {})


def _from_stances(stances: Mapping[str, Array], off_plate: Mapping[str, Array]) -> GaitEvents:
    """Each side has rows of (strike, off), in which an end that is not known is infinite."""
    strikes, offs = ({k: x[np.isfinite(x[:, i]), i] for k, x in stances.items()} for i in (0, 1))
    return GaitEvents(strikes, offs, off_plate)


def _foot_side(foot: str, sides: Mapping[str, list[ExternalLoad]]) -> str:
    loaded = (side for side, own in sides.items() if any(load.body == foot for load in own))
    if (side := next(loaded, side_of(foot))) is None:
        raise ArgumentError(
            f"A contact is of {foot!r}, which bears no load and names no side. Give "
            "foot_contacts() the feet by their bodies' names, or as 'left' and 'right'."
        )
    return side


def _loads_by_side(loads: Loads) -> dict[str, list[ExternalLoad]]:
    sides: dict[str, list[ExternalLoad]] = {}
    if isinstance(loads, Mapping):
        sides = {k: [*as_loads(x)] for k, x in _by_side(loads, "`loads`", "{'left': load}").items()}
    else:
        for load in as_loads(loads):
            if (side := side_of(load.body) or side_of(load.name)) is None:
                raise ArgumentError(
                    f"Neither {load.body!r} nor {load.name!r} names a side. Give the loads as "
                    "{'left': ..., 'right': ...}."
                )
            sides.setdefault(side, []).append(load)
    if not any(sides.values()):
        raise ArgumentError("There are no loads. Give the ground's reaction on each foot.")
    return {side: own for side, own in sides.items() if own}


def vertical_forces(loads: Loads) -> dict[str, TimeSeries]:
    """Sum each side's forces along the axis on which they push most."""
    forces = {}
    for side, own in _loads_by_side(loads).items():
        time = np.empty(0)
        for t in (load.t for load in reversed(own)):  # Each may have a record of its own.
            before, after = time < t[0] - SAME_TIME, time > t[-1] + SAME_TIME
            time = np.concatenate([time[before], t, time[after]])
        total = sum(_force_at(time, load) for load in own)
        impulse = np.nansum(total, axis=0)
        axis = np.abs(impulse).argmax()
        forces[side] = TimeSeries(time, {"up": np.asarray(total)[:, axis] * np.sign(impulse[axis])})
    return forces


def _force_at(time: Array, load: ExternalLoad) -> Array:
    """Beyond its record a force is zero, but for a gap to mark a stance that the record cuts."""
    force = np.column_stack([np.interp(time, load.t, x) for x in load.force.T])
    margin = np.diff(load.t).max(initial=0) + SAME_TIME
    first, last = np.searchsorted(time, [load.t[0] - margin, load.t[-1] + margin])
    for beyond in (force[:first][::-1], force[last:]):
        is_cut = np.linalg.norm(beyond[:1]) > UNLOADED
        beyond[:] = 0
        beyond[:1] = np.nan if is_cut else 0
    return force


def _contacts(series: TimeSeries, threshold: float) -> Array:
    """Return rows of (strike, off). An end that a gap or the record cuts off is infinite."""
    time, force, threshold = series.t, series["up"], positive(threshold, "The threshold")
    loaded = force > threshold
    for start, stop in runs(~loaded):
        if start > 0 and stop < len(time) and time[stop] - time[start] < _SHORTEST_STANCE / 2:
            loaded[start:stop] = True

    def crossing(outside: int, inside: int) -> float:
        if not 0 <= outside < len(time) or np.isnan(force[outside]):
            return np.inf * (outside - inside)
        return float(np.interp(threshold, force[[outside, inside]], time[[outside, inside]]))

    least, found = max(2 * threshold, np.nanmax(force, initial=0) / 4), []
    for start, stop in runs(loaded):
        strike, off = crossing(start - 1, start), crossing(stop, stop - 1)
        is_cut = np.isinf(off - strike)
        if off - strike > _SHORTEST_STANCE and (is_cut or np.nanmax(force[start:stop]) >= least):
            found.append((strike, off))
    return np.reshape(found, (-1, 2))


def events_from_markers(
    markers: TimeSeries, feet: Mapping[str, Sequence[str]], pelvis: str | Sequence[str]
) -> GaitEvents:
    """Find gait events from how far each foot reaches, overground or on a treadmill.

    A foot strikes when its heel is furthest ahead of the pelvis, and leaves when its toe is
    furthest behind: the coordinate-based method of Zeni, Richards and Higginson (2008), Gait &
    Posture 27:710. Ahead is where the feet point, so the subject may face any way, and turn.

    Parameters
    ----------
    markers : TimeSeries
        Positions in m, in axes of which one is vertical, with NaN in gaps.
    feet : mapping of str to (str, str)
        The labels of the heel and the toe, for "left", "right" or both.
    pelvis : str or sequence of str
        The label of the sacrum, or of several markers to average.

    Returns
    -------
    GaitEvents
        Without those that lie in a gap, or within 0.03 s of one or of the record's ends.

    Examples
    --------
    >>> time = np.arange(201) / 100
    >>> heel = np.outer(0.3 * np.cos(2 * np.pi * (time - 0.25)), [1, 0, 0])
    >>> points = {"RHEE": heel, "RTOE": heel + [0.2, 0, 0], "SACR": 0 * heel + [0, 1, 0]}
    >>> markers = bm.TimeSeries(time, points)
    >>> events = bm.events_from_markers(markers, {"right": ["RHEE", "RTOE"]}, "SACR")
    >>> events.strikes["right"].round(3), events.offs["right"].round(3)
    (array([0.25, 1.25]), array([0.75, 1.75]))
    """
    given = _by_side(feet, "`feet`", "{'right': ['RHEE', 'RTOE']}")
    labels = {side: texts(own, f"The markers of {side!r}") for side, own in given.items()}
    center = texts(pelvis, "`pelvis`")
    if not labels or not center or any(len(own) != 2 for own in labels.values()):
        raise ArgumentError("Name a heel and a toe for each foot, and a marker on the pelvis.")
    every = [name for own in labels.values() for name in own]
    markers = as_3d(in_si(markers, "The markers").select([*every, *center]))
    if len(markers.t) < 5:
        raise ArgumentError("Gait events need a record of several steps. Give a longer one.")
    markers = resample(markers, rate=(len(markers.t) - 1) / np.ptp(markers.t), method="linear")
    markers = lowpass(markers, min(7, markers.rate / 3))
    reach = markers.stack(every) - markers.stack(center).mean(axis=1, keepdims=True)
    if not np.isfinite(reach).any():
        raise ArgumentError(f"The feet are never seen with {listed(center)}. Choose other markers.")

    along = np.nansum(reach[:, 1::2] - reach[:, ::2], axis=1)
    along[:, np.abs(np.nanmean(reach, axis=(0, 1))).argmax()] = 0  # The pelvis is above the feet.
    half = round(0.6 * markers.rate)  # Over a stride, the feet's own turning averages out.
    padded = np.cumsum(np.pad(along, [(half + 1, half), (0, 0)]), axis=0)
    ahead = padded[2 * half + 1 :] - padded[: -2 * half - 1]
    ahead /= np.maximum(np.linalg.norm(ahead, axis=1, keepdims=True), 1e-12)
    distances = np.einsum("fmi,fi->mf", reach, ahead)
    return GaitEvents(
        {side: _peaks(markers.t, x) for side, x in zip(labels, distances[::2], strict=True)},
        {side: _peaks(markers.t, -x) for side, x in zip(labels, distances[1::2], strict=True)},
    )


def _peaks(time: Array, x: Array) -> list[float]:
    """Time the maxima between samples. One near a gap or an end need not fall as far there."""
    step, found = time[1] - time[0], []
    width, margin = max(round(_WINDOW / step), 1), max(round(0.03 / step), 1)
    for start, stop in runs(np.isfinite(x)):
        for i in range(start + margin, stop - margin):
            if not x[i - 1] < x[i] >= x[i + 1]:
                continue
            sides = x[max(i - width, start) : i], x[i + 1 : min(i + 1 + width, stop)]
            falls = (x[i] - s.min() >= _RETREAT * (len(s) / width) ** 2 for s in sides)
            if all(s.max() <= x[i] for s in sides) and all(falls):
                shift = (x[i + 1] - x[i - 1]) / (2 * (2 * x[i] - x[i - 1] - x[i + 1]))
                found.append(float(time[i] + shift * step))
    return found


def events_from_labels(events: Mapping[str, Sequence[float]]) -> GaitEvents:
    """Pick the gait events out of those that a laboratory labelled, as in a C3D file.

    Parameters
    ----------
    events : mapping of str to sequence of float
        Times by label, such as `read_c3d(path).events`. A label holds a side and an event, as in
        "Left Foot Strike", "Right Toe Off", "RHS" or "LTO". Other labels are passed over.

    Returns
    -------
    GaitEvents

    Examples
    --------
    >>> bm.events_from_labels({"Left Foot Strike": [0.5, 1.6], "LTO": [1.2]}).strides("left")
    [Stride(start=0.5, off=1.2, end=1.6)]
    """
    found: dict[str, dict[str, list[float]]] = {"strikes": {}, "offs": {}}
    for label, times in mapping(events, "`events`", "{'RHS': [0.5, 1.6]}").items():
        letters = re.sub(r"[\W_]|general", "", label.casefold())
        for kind, words in _LABELS.items():
            for side in SIDES:
                own = f"({side}|{side[0]})"
                if re.fullmatch(f"{own}{{1,2}}({words})|({words}){own}", letters):
                    found[kind].setdefault(side, []).extend(np.ravel(finite(times, repr(label))))
    return GaitEvents(**found)
