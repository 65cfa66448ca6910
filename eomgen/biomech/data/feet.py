"""Which foot is on which force plate, and the ground's load on each foot."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from eomgen.biomech.data.plates import ForcePlate
from eomgen.biomech.data.signals import mean_of_seen, resample, runs
from eomgen.errors import ArgumentError, listed, warn
from eomgen.formats.opensim.external_loads import ExternalLoad
from eomgen.formats.series import SAME_TIME, TimeSeries, in_si
from eomgen.numerics.arguments import mapping, texts
from eomgen.numerics.arrays import Array
from eomgen.numerics.labels import by_label

Feet = Mapping[str, str | Sequence[str]]

_REACH = 0.35  # Metres from the centroid of a foot's markers to any point of its sole.
_EDGE = 0.04  # Metres by which a marker may overhang a plate that the sole does not.
_LOW = 0.1  # Metres: a foot that stands has a marker this near the ground ...
_STILL = 0.3  # ... and moves slower than this, in m/s.


@dataclass(frozen=True)
class FootContact:
    """One contact of a foot with a force plate.

    Attributes
    ----------
    plate, foot : str
        Their names.
    start, end : float
        The first and last times at which the plate is loaded, in s.
    doubt : str or None
        Why the load may not be this foot's alone, or all of it. None if nothing suggests so.
    """

    plate: str
    foot: str
    start: float
    end: float
    doubt: str | None = None


def foot_contacts(
    plates: Iterable[ForcePlate], markers: TimeSeries, feet: Feet
) -> list[FootContact]:
    """Find when each foot is on a force plate.

    A contact goes to the foot nearest its centre of pressure. An interval in which the force stays
    under twice the plate's threshold is noise, and no contact. Contacts that lie outside the
    markers' record are left out.

    Parameters
    ----------
    plates : iterable of ForcePlate
        With different names.
    markers : TimeSeries
        Positions of shape (time, 3), in m, in the plates' axes and on their clock.
    feet : mapping of str to str or sequence of str
        From each foot's name to the labels of its markers. Heel and toe serve best.

    Returns
    -------
    list of FootContact
        In the order in which they start.

    Raises
    ------
    ArgumentError
        If no foot is within 0.35 m of a contact's centre of pressure.

    Examples
    --------
    >>> time, force = [0, 1, 2, 3], np.outer([0, 700, 700, 0], [0, 0, 1])
    >>> plate = bm.ForcePlate.from_sensor(time, force, 0 * force)
    >>> heels = bm.TimeSeries(time, {"RHEE": [[0, 0, 0.05]] * 4, "LHEE": [[0.6, 0, 0.05]] * 4})
    >>> bm.foot_contacts([plate], heels, {"right": "RHEE", "left": "LHEE"})
    [FootContact(plate='plate', foot='right', start=1.0, end=2.0, doubt=None)]
    """
    plates, feet = _as_plates(plates), mapping(feet, "`feet`", "{'calcn_r': ['heel', 'toe']}")
    if not plates or not feet or len({plate.name for plate in plates}) < len(plates):
        raise ArgumentError("Give one or more feet, and plates that each have their own name.")
    names = {foot: texts(own, f"The markers of {foot!r}") for foot, own in feet.items()}
    markers = in_si(markers, "The markers").select(name for own in names.values() for name in own)
    if any(values.shape[1:] != (3,) for values in markers.values()):
        raise ArgumentError("The feet's markers must each have shape (time, 3).")
    contacts = []
    for plate in plates:
        normal_force = np.abs(plate.force @ plate.normal)
        cop = plate.center_of_pressure
        for start, stop in runs(plate.loaded):
            if (peak := normal_force[start:stop].max()) < 2 * plate.threshold:
                continue
            # The centre of pressure is trustworthy only while the force is large.
            reliable = start + np.flatnonzero(normal_force[start:stop] >= peak / 4)
            time = plate.t[reliable]
            reliable = reliable[(time >= markers.t[0]) & (time <= markers.t[-1])]
            span = float(plate.t[start]), float(plate.t[stop - 1])
            if reliable.size:
                seen = resample(markers, plate.t[reliable], method="linear")
                points = {foot: seen.stack(own) for foot, own in names.items()}
                foot, doubt = _nearest_foot(plate, plates, seen.t, cop[reliable], points, span)
                contacts.append(FootContact(plate.name, foot, *span, doubt))
            elif span[1] < markers.t[0] or span[0] > markers.t[-1]:
                _check_overlap(plate, markers)
            else:
                warn(
                    f"The markers cover too little of the contact on {plate.name!r} from "
                    f"{span[0]:g} to {span[1]:g} s to tell the foot, so it is left out."
                )
    return sorted(contacts, key=lambda contact: contact.start)


def _as_plates(given: Any) -> list[ForcePlate]:
    plates = list(given) if np.iterable(given) else [given]
    if not all(isinstance(plate, ForcePlate) for plate in plates):
        raise ArgumentError(
            f"`plates` must be ForcePlates, not {given!r:.80}. Get them from read_c3d(path).plates "
            "or ForcePlate.from_sensor()."
        )
    return plates


def _check_overlap(plate: ForcePlate, markers: TimeSeries) -> None:
    if plate.t[-1] < markers.t[0] or plate.t[0] > markers.t[-1]:
        raise ArgumentError(
            f"The markers run from {markers.t[0]:g} to {markers.t[-1]:g} s and "
            f"{plate.name!r} from {plate.t[0]:g} to {plate.t[-1]:g} s: they do not overlap. "
            "Check that they are from one trial, on one clock."
        )


def _nearest_foot(
    plate: ForcePlate,
    plates: list[ForcePlate],
    time: Array,
    cop: Array,
    feet: dict[str, Array],
    span: tuple[float, float],
) -> tuple[str, str | None]:
    """Choose among `feet`, each of shape (time, marker, 3), and give any reason for doubt."""
    distances = {foot: np.linalg.norm(mean_of_seen(p, 1) - cop, axis=1) for foot, p in feet.items()}
    median = {f: np.nanmedian(d) for f, d in distances.items() if np.isfinite(d).any()}
    nearest = min(median, key=median.__getitem__, default=None)
    if nearest is None or median[nearest] > _REACH:
        raise ArgumentError(
            f"None of {listed(feet)} is seen within {_REACH} m of the centre of pressure of "
            f"{plate.name!r} from {span[0]:g} to {span[1]:g} s. Check the feet's markers, units "
            "and axes, or apply the plate yourself with plate.load_on(body)."
        )
    if len(median) < len(feet) and median[nearest] > _REACH / 2:
        return nearest, f"the load may belong to {listed(feet.keys() - median)}, which is not seen"
    for foot, points in feet.items():
        if foot == nearest or len(time) < 2:
            continue
        low = (points - plate.center) @ plate.normal < _LOW
        still = np.linalg.norm(np.gradient(points, time, axis=0), axis=2) < _STILL
        stands = (low & still & (plate.overhang(points) < -_EDGE)).any(axis=1)
        if (stands | (distances[foot] < distances[nearest])).mean() > 0.1:
            return nearest, f"{foot!r} seems to be on the plate too"
    beyond = np.min([other.overhang(feet[nearest]) for other in plates], axis=0) > _EDGE
    if beyond.any(axis=1).mean() > 0.5:
        return nearest, "the foot seems to be partly off the plate"
    return nearest, None


def ground_reactions(
    plates: Iterable[ForcePlate], markers: TimeSeries, feet: Feet
) -> list[ExternalLoad]:
    """Turn the readings of force plates into the ground's load on each foot.

    The contacts are those of `foot_contacts`. A foot's load is zero while it is on no plate, even
    if it stands on the floor.

    Parameters
    ----------
    plates : iterable of ForcePlate
        With different names, and all sampled at the same times.
    markers : TimeSeries
        Positions of shape (time, 3), in m, in the plates' axes and on their clock.
    feet : mapping of str to str or sequence of str
        From the name of each foot's body to the labels of its markers. Heel and toe serve best.

    Returns
    -------
    list of ExternalLoad
        One for each foot, named after it and summed over the plates, at the plates' times.

    Warns
    -----
    EomgenWarning
        If two feet seem to be on one plate, a foot seems partly off it, or there is no contact.

    Examples
    --------
    >>> time, force = [0, 1, 2, 3], np.outer([0, 700, 700, 0], [0, 0, 1])
    >>> plate = bm.ForcePlate.from_sensor(time, force, 0 * force)
    >>> heels = bm.TimeSeries(time, {"RHEE": [[0, 0, 0.05]] * 4, "LHEE": [[0.6, 0, 0.05]] * 4})
    >>> right, left = bm.ground_reactions([plate], heels, {"calcn_r": "RHEE", "calcn_l": "LHEE"})
    >>> right.body, right.force[:, 2]
    ('calcn_r', array([  0., 700., 700.,   0.]))
    """
    plates = _as_plates(plates)
    contacts = foot_contacts(plates, markers, feet)
    time, normal = plates[0].t, plates[0].normal
    if any(not np.array_equal(plate.t, time) for plate in plates):
        raise ArgumentError("The plates are sampled at different times. Resample them alike.")
    if not contacts:
        warn("No plate is loaded while the markers are recorded, so the feet's loads are zero.")
    for c in contacts:
        if c.doubt:
            warn(
                f"The load on {c.plate!r} from {c.start:g} to {c.end:g} s goes to {c.foot!r}, but "
                f"{c.doubt}. Joint loads in that time may be wrong."
            )

    measured = {plate.name: plate.load_on("") for plate in plates}
    unknown = np.any([np.isnan(plate.force).any(axis=1) for plate in plates], axis=0)
    loads = []
    for foot in by_label(feet):
        force, moment, point = np.zeros((3, len(time), 3))
        normal_force = np.zeros((len(time), 1))
        for contact in (contact for contact in contacts if contact.foot == foot):
            load = measured[contact.plate]
            on = slice(*np.searchsorted(time, [contact.start - SAME_TIME, contact.end + SAME_TIME]))
            weight = np.abs(load.force[on] @ normal)[:, None]
            force[on] += load.force[on]
            moment[on] += load.torque[on] + np.cross(load.point[on], load.force[on])
            point[on] += weight * load.point[on]
            normal_force[on] += weight
        touching = normal_force[:, 0] > 0
        if touching.any():
            # Interpolate the point between contacts: a jump would upset programs that spline it.
            known = point[touching] / normal_force[touching]
            point = np.column_stack([np.interp(time, time[touching], x) for x in known.T])
        force[unknown] = np.nan
        loads.append(ExternalLoad(foot, foot, time, force, point, moment - np.cross(point, force)))
    return loads
