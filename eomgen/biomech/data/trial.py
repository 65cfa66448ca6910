"""Bring motion and measured loads onto one time axis, filtered alike, for inverse dynamics."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from inspect import signature
from typing import Any, Literal, TypedDict, TypeVar

import numpy as np
import scipy

from eomgen.biomech.data.signals import (
    Derivative,
    differentiate,
    lowpass,
    rate_units,
    reflect,
    resample,
    split_channels,
)
from eomgen.errors import ArgumentError, listed, warn
from eomgen.formats.opensim.external_loads import ExternalLoad, as_loads
from eomgen.formats.series import SAME_TIME, TimeSeries, in_si
from eomgen.numerics.arguments import check_flags, interval, one_of, positive, whole_number
from eomgen.numerics.arrays import Array


@dataclass(frozen=True)
class Trial:
    """A motion, its derivatives and the measured loads, all at the same times.

    Attributes
    ----------
    position, velocity, acceleration : TimeSeries
        The filtered motion and its first two derivatives, in SI units, under the same names.
    loads : tuple of ExternalLoad
    """

    position: TimeSeries
    velocity: TimeSeries
    acceleration: TimeSeries
    loads: tuple[ExternalLoad, ...]

    @property
    def t(self) -> Array:
        """The times, in s."""
        return self.position.t


def prepare_trial(
    motion: TimeSeries,
    loads: Iterable[ExternalLoad] = (),
    cutoff: float | None = None,
    *,
    force_cutoff: float | Literal["same"] | None = "same",
    filter: Literal["butterworth", "opensim"] = "butterworth",
    order: int = 2,
    corrected: bool = True,
    derivative: Derivative = "spline",
    t_span: tuple[float, float] | None = None,
) -> Trial:
    """Filter and differentiate a motion, and sample the measured loads at the same times.

    An angle in rad is first unwrapped. Each load's force and moment are filtered, never its centre
    of pressure.

    Parameters
    ----------
    motion : TimeSeries
        Coordinates or points.
    loads : ExternalLoad or iterable of ExternalLoad, optional
        On the motion's clock, at any rate.
    cutoff : float, optional
        That of the low-pass filter on both motion and loads, in Hz. By default there is no filter.
    force_cutoff : float, "same" or None, default "same"
        Another cutoff for the loads, in Hz, or None for no filter. One that differs warns.
    filter : {"butterworth", "opensim"}, default "butterworth"
        "opensim" follows OpenSim's inverse dynamics tool, which leaves the loads unfiltered and may
        move the times. It allows no gaps, and sets `force_cutoff` and the next three itself.
    order : int, default 2
        That of each of the filter's two passes.
    corrected : bool, default True
        Make the gain of both passes together 1/√2 at the cutoff, rather than 1/2.
    derivative : {"spline", "three-point"}, default "spline"
        The `method` of `differentiate`.
    t_span : (float, float), optional
        The first and last times to keep, in s, after filtering. By default, all that the motion and
        every load cover.

    Returns
    -------
    Trial

    Examples
    --------
    >>> time = np.arange(101) / 100
    >>> trial = bm.prepare_trial(bm.TimeSeries(time, {"x": time**2}), cutoff=6, t_span=(0.5, 0.52))
    >>> trial.t, trial.acceleration["x"].round(2)
    (array([0.5 , 0.51, 0.52]), array([2., 2., 2.]))
    """
    check_flags(corrected=corrected)
    one_of(filter, ("butterworth", "opensim"), "filter")
    motion = in_si(motion, "The motion")
    if not motion:
        raise ArgumentError("The motion has no channels. Give its coordinates or points.")
    loads, opensim = as_loads(loads), filter == "opensim"
    cutoff = None if cutoff is None else positive(cutoff, "The cutoff")
    if force_cutoff is not None and not (isinstance(force_cutoff, str) and force_cutoff == "same"):
        force_cutoff = positive(force_cutoff, "`force_cutoff`, unless it is 'same' or None,")
    whole_number(order, "The filter's order", least=1)
    t_span = None if t_span is None else interval(t_span, "`t_span`")
    if opensim and (force_cutoff, order, corrected, derivative) != ("same", 2, True, "spline"):
        raise ArgumentError(
            'filter="opensim" sets force_cutoff, order, corrected and derivative itself. '
            "Leave them out."
        )
    start, end = _common_span(motion if t_span is None else motion.between(*t_span), loads)
    motion = unwrapped(motion)
    _check_angles(motion.between(start, end))
    if opensim:
        return _as_opensim(motion, loads, cutoff, start, end)

    load_cutoff = cutoff if force_cutoff == "same" else force_cutoff
    if loads and load_cutoff != cutoff:
        warn(
            f"Motion has {_described(cutoff)} and force has {_described(load_cutoff)}. What one "
            "keeps and the other drops, such as an impact, shows up as joint loads that are not "
            "there. Give both the same cutoff."
        )
    if cutoff is None and load_cutoff is None and (order != 2 or not corrected):
        warn("With no cutoff nothing is filtered, whatever the filter's order. Give a cutoff.")
    if cutoff is not None:
        motion = lowpass(motion, cutoff, order, corrected=corrected)
    # Cropping comes last, so that the filter's end effects stay outside where they can.
    derivatives = (differentiate(motion, n, derivative) for n in (1, 2))
    position, velocity, acceleration = (s.between(start, end) for s in (motion, *derivatives))
    sampled = (_resampled_load(load, position.t, load_cutoff, order, corrected) for load in loads)
    return Trial(position, velocity, acceleration, tuple(sampled))


class TrialOptions(TypedDict, total=False):
    """The keywords of `prepare_trial`, which every analysis of a trial passes on."""

    force_cutoff: float | Literal["same"] | None
    filter: Literal["butterworth", "opensim"]
    order: int
    corrected: bool
    derivative: Derivative
    t_span: tuple[float, float] | None


Analysis = TypeVar("Analysis", bound=Callable[..., Any])


def shows_trial_options(analysis: Analysis) -> Analysis:
    """Spell out `**options` for help(), with the defaults that `prepare_trial` gives them."""
    whole, options = signature(analysis), signature(prepare_trial).parameters
    own = [p for p in whole.parameters.values() if p.kind is not p.VAR_KEYWORD]
    shown = [*own, *(options[name] for name in TrialOptions.__annotations__)]
    vars(analysis)["__signature__"] = whole.replace(parameters=shown)
    return analysis


def _described(cutoff: float | None) -> str:
    return "no filter" if cutoff is None else f"a cutoff of {cutoff:g} Hz"


def unwrapped(motion: TimeSeries) -> TimeSeries:
    """Undo the angles' jumps between π and -π, which would be filtered into violent motion."""
    channels = {name: values.copy() for name, values in motion.items()}
    for name, values in channels.items():
        if motion.units[name] == "rad" and values.ndim == 1:
            seen = np.isfinite(values)
            values[seen] = np.unwrap(values[seen])
    return motion.with_channels(channels)


def _check_angles(motion: TimeSeries) -> None:
    angles = (name for name, unit in motion.units.items() if unit == "rad")
    steps = {name: np.abs(np.diff(motion[name], axis=0)) for name in angles}
    if jumping := [name for name, step in steps.items() if (step > 1).any()]:
        warn(
            f"Between two samples, {listed(jumping, most=3)} turn by over a radian, so the "
            "accelerations mean little. Check that degrees were not read as radians, and that no "
            "markers are swapped."
        )


def _common_span(motion: TimeSeries, loads: tuple[ExternalLoad, ...]) -> tuple[float, float]:
    time = motion.t
    covered = np.ones(len(time), dtype=bool)
    for load in loads:
        first, last = load.t[[0, -1]]
        slack = np.ptp(load.t) / max(len(load.t) - 1, 1) + SAME_TIME  # One sample.
        covered &= (time >= first - slack) & (time <= last + slack)
        if covered.sum() < min(2, len(time)):
            raise ArgumentError(
                f"The motion runs from {time[0]:g} to {time[-1]:g} s and load {load.name!r} from "
                f"{first:g} to {last:g} s, so not all of them overlap. Check that they are from "
                "one trial, on one clock."
            )
    start, end = time[covered][[0, -1]]
    if not covered.all():
        warn(
            f"The motion runs from {time[0]:g} to {time[-1]:g} s, but the loads cover only "
            f"{start:g} to {end:g} s, so the rest is left out. Give a time range to choose."
        )
    return float(start), float(end)


def _resampled_load(
    load: ExternalLoad, time: Array, cutoff: float | None, order: int, corrected: bool
) -> ExternalLoad:
    """Filter and resample force and moment, in which the equations of motion are linear.

    A centre of pressure is a quotient, and jumps at each contact: filtering it adds false moments.
    """
    one_frame = load.axes == load.point_frame
    series = load.series
    if one_frame:
        series = series.with_channels({**series, "torque": load.moment})
    wrench = series.select(["force", "torque"])
    if cutoff is not None and np.ptp(wrench.stack(), axis=0).any():
        try:
            smooth = lowpass(wrench, cutoff, order, corrected=corrected)
        except ArgumentError as error:
            raise ArgumentError(f"Load {load.name!r} cannot be filtered. {error}") from None
        series = series.with_channels({**series, **smooth})
    # Times within a sample of the record's ends take the end values.
    inside, repeats = np.unique(np.clip(time, *load.t[[0, -1]]), return_inverse=True)
    force, point, torque = (x[repeats] for x in resample(series, inside, method="linear").values())
    if one_frame:
        torque = torque - np.cross(point, force)
    return load.with_series(TimeSeries(time, {"force": force, "point": point, "torque": torque}))


def _as_opensim(
    motion: TimeSeries,
    loads: tuple[ExternalLoad, ...],
    cutoff: float | None,
    start: float,
    end: float,
) -> Trial:
    """OpenSim uses the rounded times as written, so this works from `stamps` throughout."""
    records = {f"channel {name}": values for name, values in motion.items()}
    records |= {f"load {load.name}": load.series.stack() for load in loads}
    if with_gaps := [name for name, values in records.items() if np.isnan(values).any()]:
        raise ArgumentError(f"OpenSim's filter allows no gaps. Fill those in {listed(with_gaps)}.")
    start, end = np.interp([start, end], motion.t, motion.stamps)
    names = list(motion)
    if cutoff is not None:
        half = len(motion.t) // 2
        time = reflect(motion.stamps, half)
        spline = _natural_spline(time, reflect(np.column_stack(list(motion.values())), half), 5)
        step = np.diff(time).min()
        if np.ptp(time) / step > 100 * len(time):
            raise ArgumentError(
                f"OpenSim's filter resamples at the smallest step, here {step:g} s, which is far "
                "below the others. Use resample(motion, rate=...) first."
            )
        time = time[0] + step * np.arange(int(np.ptp(time) / step + 1e-6) + 1)
        even = TimeSeries(time, split_channels(motion, names, spline(time)), motion.units)
        motion = lowpass(even, cutoff, 3, corrected=False)

    # Each end of the range falls back to the sample at or before it.
    first, last = np.searchsorted(motion.stamps, np.add([start, end], SAME_TIME)) - 1
    time = motion.stamps[first : last + 1]
    spline = _natural_spline(motion.stamps, np.column_stack(list(motion.values())), 5)
    position, velocity, acceleration = (
        TimeSeries(time, split_channels(motion, names, spline(time, nu=n)), rate_units(motion, n))
        for n in range(3)
    )
    sampled = []
    for load in loads:
        inside = np.clip(time, *load.series.stamps[[0, -1]])
        vectors = _natural_spline(load.series.stamps, load.series.stack(), 3)(inside).swapaxes(0, 1)
        values = dict(zip(load.series, vectors, strict=True))
        sampled.append(load.with_series(TimeSeries(time, values)))
    return Trial(position, velocity, acceleration, tuple(sampled))


def _natural_spline(time: Array, values: Array, degree: int) -> "scipy.interpolate.BSpline":
    """Interpolate by a natural spline, which OpenSim's GCVSpline is when it does not smooth."""
    if len(time) <= degree or not (np.diff(time) > 0).all():
        raise ArgumentError(
            f"OpenSim's filter needs at least {degree + 1} samples, with times written to enough "
            "digits to differ. Give such a record, or use the default filter."
        )
    free: Any = [(n, np.zeros(values.shape[1:])) for n in range((degree + 1) // 2, degree)]
    return scipy.interpolate.make_interp_spline(time, values, k=degree, bc_type=(free, free))
