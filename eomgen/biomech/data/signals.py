"""Filtering, differentiating and resampling time series. Gaps stay gaps and never spread."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy  # Its submodules are slow to import, and load on first use.
from numpy.typing import ArrayLike

from eomgen.errors import ArgumentError, LimitError, listed
from eomgen.formats.series import SAME_TIME, TimeSeries, check_series
from eomgen.formats.units import per_second
from eomgen.numerics.arguments import check_flags, interval, number, one_of, positive, whole_number
from eomgen.numerics.arrays import Array, Mask

Derivative = Literal["spline", "three-point"]

_MAX_SAMPLES = 10**8
_DEGREES = {"linear": 1, "cubic": 3, "quintic": 5}


def lowpass(
    series: TimeSeries, cutoff: float, order: int = 2, *, corrected: bool = True
) -> TimeSeries:
    """Apply a Butterworth low-pass filter forwards and backwards, so that it has no lag.

    Each stretch between gaps is filtered on its own, with its ends padded by odd reflection.

    Parameters
    ----------
    series : TimeSeries
        Evenly sampled.
    cutoff : float
        In Hz, and below half the sampling rate.
    order : int, default 2
        That of one pass, up to 40. 2 is what papers call a fourth-order zero-lag filter.
    corrected : bool, default True
        Widen the filter so that both passes together have a gain of 1/√2 at `cutoff`. Otherwise the
        gain there is 1/2.

    Returns
    -------
    TimeSeries

    Examples
    --------
    >>> time = np.arange(201) / 100
    >>> slow, fast = np.sin(2 * np.pi * time), np.sin(60 * np.pi * time)
    >>> smooth = bm.lowpass(bm.TimeSeries(time, {"x": slow + fast}), cutoff=6)
    >>> np.allclose(smooth["x"], slow, atol=0.01)
    True
    """
    check_flags(corrected=corrected)
    check_series(series, "The signal")
    rate, cutoff = series.rate, positive(cutoff, "The cutoff")
    if cutoff >= rate / 2 * (1 - 1e-9):
        raise ArgumentError(
            f"The cutoff is {cutoff:g} Hz. It must be below half the sampling rate of {rate:g} Hz."
        )
    if cutoff < 1e-8 * rate:
        raise LimitError(
            f"At {rate:g} Hz, a cutoff of {cutoff:g} Hz is lost in rounding. Raise it."
        )
    if whole_number(order, "The filter's order", least=1) > 40:
        raise LimitError(f"A filter of order {order} is lost in rounding. Use 40 at most.")
    # The gain is 1 / (1 + (w / wc)^(2 order)) in the warped frequency w, so correct there.
    warped = math.tan(math.pi * cutoff / rate)
    if corrected:
        warped /= (math.sqrt(2) - 1) ** (1 / (2 * order))
    # Enough samples for the slowest pole's start-up transient to decay to 1e-9.
    settling = math.ceil(11 * max(warped, 1 / warped) / math.sin(math.pi / (2 * order)))

    def transform(time: Array, values: Array, _: Array) -> Array:
        if len(time) < 3:
            return values
        trend = np.linspace(values[0], values[-1], len(values))  # Passes any zero-lag filter.
        pad = min(settling, 100 * len(values))
        padded = reflect(values - trend, pad)
        smooth = _butterworth(_butterworth(padded, order, warped)[::-1], order, warped)[::-1]
        return np.asarray(smooth[pad:-pad] + trend)

    return series.with_channels(_between_gaps(series, transform))


def _butterworth(x: Array, order: int, w: float) -> Array:
    """Filter columns once, as if each had always had its first value. `w` is the warped cutoff.

    This is `sosfilt` of `butter`, since scipy.signal takes longer to import than a trial to solve.
    """
    sections = [([1 + w, w - 1], [w, w])] * (order % 2)
    for k in reversed(range(order // 2)):  # The most damped first, which keeps rounding small.
        d = 2 * w * math.sin(math.pi * (k + 0.5) / order)
        sections.append(
            ([1 + d + w * w, 2 * (w * w - 1), 1 - d + w * w], [w * w, 2 * w * w, w * w])
        )
    y = x - x[0]
    for a, b in sections:  # Each recurrence, a * output = b * input, is a banded triangular system.
        given = np.array([np.convolve(column, b)[: len(x)] for column in y.T]) / a[0]
        bands = np.tile(np.divide(a, a[0]), (len(x), 1))
        y = scipy.linalg.lapack.dtbtrs(bands.T, given.T, uplo="L", diag="U")[0]
    return np.asarray(y + x[0])


def reflect(values: Array, count: int) -> Array:
    """Extend both ends by odd reflection, which keeps the value and first derivative there."""
    widths = [(count, count)] + [(0, 0)] * (values.ndim - 1)
    return np.pad(values, widths, mode="reflect", reflect_type="odd")


def differentiate(series: TimeSeries, order: int = 1, method: Derivative = "spline") -> TimeSeries:
    """Differentiate each channel by time. This amplifies noise, so filter first.

    Parameters
    ----------
    series : TimeSeries
        Of three samples or more, which need not be evenly spaced.
    order : {1, 2}, default 1
        The first or the second derivative.
    method : {"spline", "three-point"}, default "spline"
        Differentiate an interpolating quintic spline, or take central differences, which are
        one-sided at the ends.

    Returns
    -------
    TimeSeries
        At the same times, with the units divided by s or s². Fewer than three samples between gaps
        give NaN.

    Examples
    --------
    >>> speed = bm.differentiate(bm.TimeSeries([1, 2, 3], {"x": [1, 4, 9]}, "m"))
    >>> speed["x"], speed.units
    (array([2., 4., 6.]), {'x': 'm/s'})
    """
    check_series(series, "The signal")
    one_of(method, ("spline", "three-point"), "method")
    if number(order, "The order of the derivative") not in (1, 2):
        raise ArgumentError(f"The order of the derivative is {order!r}. Give 1 or 2.")
    order = int(order)
    if len(series.t) < 3:
        raise ArgumentError("Derivatives need at least 3 samples. Give a longer record.")

    def transform(time: Array, values: Array, _: Array) -> Array:
        if len(time) < 3:
            return np.full_like(values, np.nan)
        if method == "spline":
            return interpolant(time, values, 5)(time, nu=order)
        if order == 1:
            return np.asarray(np.gradient(values, time, axis=0, edge_order=2))
        rates = np.diff(values, axis=0) / np.diff(time)[:, None]
        inner = 2 * np.diff(rates, axis=0) / (time[2:] - time[:-2])[:, None]
        return np.concatenate([inner[:1], inner, inner[-1:]])

    return series.with_channels(_between_gaps(series, transform), rate_units(series, order))


def rate_units(series: TimeSeries, order: int) -> dict[str, str]:
    """Return the units of a series' derivative of some order."""
    units = series.units
    for _ in range(order):
        units = {name: per_second(unit) for name, unit in units.items()}
    return units


def resample(
    series: TimeSeries,
    t: ArrayLike | None = None,
    *,
    rate: float | None = None,
    method: Literal["linear", "cubic", "quintic"] = "cubic",
) -> TimeSeries:
    """Interpolate a series at other times.

    Nothing is filtered: before lowering the rate, remove what lies above half the new one.

    Parameters
    ----------
    series : TimeSeries
    t : array_like, optional
        The new times, in s: strictly increasing, and within the record.
    rate : float, optional
        In place of `t`: a sampling rate in Hz, from the first sample on.
    method : {"linear", "cubic", "quintic"}, default "cubic"
        The degree of the interpolating spline.

    Returns
    -------
    TimeSeries
        With NaN at the times that lie in a gap.

    Examples
    --------
    >>> bm.resample(bm.TimeSeries([0, 1], {"x": [2, 4]}), rate=4)["x"]
    array([2. , 2.5, 3. , 3.5, 4. ])
    """
    check_series(series, "The signal")
    one_of(method, _DEGREES, "method")
    first, last = series.t[[0, -1]]
    if (t is None) == (rate is None):
        raise ArgumentError("Give either the new times or rate=, and not both.")
    if rate is not None:
        rate = positive(rate, "`rate`")
        if (last - first) * rate > _MAX_SAMPLES:
            raise LimitError(f"rate={rate:g} gives over {_MAX_SAMPLES:g} samples. Lower it.")
        t = first + np.arange(int((last - first + SAME_TIME) * rate) + 1) / rate
    assert t is not None
    new = TimeSeries(t, {}).t
    if new[0] < first - SAME_TIME or new[-1] > last + SAME_TIME:
        raise ArgumentError(
            f"The times from {new[0]:g} to {new[-1]:g} s reach outside the record, "
            f"which runs from {first:g} to {last:g} s. Ask for times within it."
        )

    def transform(time: Array, values: Array, wanted: Array) -> Array:
        return values if len(time) == 1 else interpolant(time, values, _DEGREES[method])(wanted)

    return TimeSeries(new, _between_gaps(series, transform, new), series.units)


def fill_gaps(series: TimeSeries, longest: float = 0.1) -> TimeSeries:
    """Fill the short gaps that have data on both sides, by a cubic spline.

    Parameters
    ----------
    series : TimeSeries
    longest : float, default 0.1
        The longest gap to fill, in s. 10 missing samples at 100 Hz count as 0.1 s.

    Returns
    -------
    TimeSeries
        Longer gaps, and those at either end, stay NaN.

    Examples
    --------
    >>> series = bm.TimeSeries(np.arange(5) / 100, {"x": [1, 4, np.nan, 16, np.nan]})
    >>> bm.fill_gaps(series)["x"]
    array([ 1.,  4.,  9., 16., nan])
    """
    check_series(series, "The signal")
    if (longest := number(longest, "`longest`")) < 0:
        raise ArgumentError(f"longest is {longest}. Give the longest gap to fill, in seconds.")
    time, channels = series.t, {}
    for name, values in series.items():
        channels[name] = filled = values.copy()
        valid = _is_valid(values)
        short = np.zeros_like(valid)
        for start, stop in runs(~valid):
            inner = start > 0 and stop < len(time)
            short[start:stop] = inner and time[stop] - time[start] <= longest + SAME_TIME
        for start, stop in runs(valid | short):  # No spline reaches across a long gap.
            known, wanted = (start + np.flatnonzero(mask[start:stop]) for mask in (valid, short))
            if wanted.size:
                filled[wanted] = interpolant(time[known], values[known], 3)(time[wanted])
    return series.with_channels(channels)


@dataclass(frozen=True, eq=False)
class ResidualAnalysis:
    """The noise in each channel, and the cutoff that suits it.

    Attributes
    ----------
    frequencies : ndarray
        The cutoffs that were tried, in Hz.
    residuals : dict of str to ndarray
        By channel: the RMS difference between the raw and filtered values, at each frequency.
    noise : dict of str to float
        By channel: the estimated RMS noise, in the channel's unit.
    cutoffs : dict of str to float
        By channel: the frequency at which the residual equals the noise, in Hz.
    """

    frequencies: Array
    residuals: dict[str, Array]
    noise: dict[str, float]
    cutoffs: dict[str, float]

    @property
    def cutoff(self) -> float:
        """The median of the channels' cutoffs, in Hz, to filter them all alike."""
        return float(np.nanmedian(list(self.cutoffs.values())))


def residual_analysis(
    series: TimeSeries, order: int = 2, *, noise_band: tuple[float, float] | None = None
) -> ResidualAnalysis:
    """Choose cutoffs by Winter's method (Biomechanics and Motor Control of Human Movement, ch. 3).

    Over `noise_band` the filter removes only noise, and the residual falls along a line. That
    line's value at 0 Hz is the noise, and the cutoff is where the residual equals it.

    Parameters
    ----------
    series : TimeSeries
        Unfiltered, and evenly sampled.
    order : int, default 2
        That of the filter, as in `lowpass`.
    noise_band : (float, float), optional
        Frequencies that lie above the signal's, in Hz. By default 0.15 to 0.3 of the sampling rate.

    Returns
    -------
    ResidualAnalysis
        A channel that is empty or constant gets NaN.

    Examples
    --------
    >>> time = np.arange(1001) / 100
    >>> noisy = np.sin(2 * np.pi * time) + np.random.default_rng(0).normal(0, 0.01, time.size)
    >>> found = bm.residual_analysis(bm.TimeSeries(time, {"x": noisy}))
    >>> round(found.noise["x"], 2), round(found.cutoff)
    (0.01, 3)
    """
    check_series(series, "The signal")
    rate = series.rate
    low, high = (
        (0.15 * rate, 0.3 * rate) if noise_band is None else interval(noise_band, "`noise_band`")
    )
    if not 0 < low < high < rate / 2:
        raise ArgumentError(f"noise_band must rise from above 0 to below {rate / 2:g} Hz.")
    below = np.geomspace(min(0.5, low / 10), low, 40, endpoint=False)
    frequencies = np.concatenate([below, np.linspace(low, high, 10)])
    names = [name for name, x in series.items() if np.any(np.fmax.reduce(x) > np.fmin.reduce(x))]
    if not names:
        raise ArgumentError("Every channel is empty or constant. Give a series that varies.")
    residuals = {name: np.full(len(frequencies), np.nan) for name in series}
    for i, frequency in enumerate(frequencies):
        smooth = lowpass(series, frequency, order)
        for name in names:
            residuals[name][i] = np.sqrt(np.nanmean((series[name] - smooth[name]) ** 2))

    noise, cutoffs = dict.fromkeys(series, math.nan), dict.fromkeys(series, math.nan)
    for name in names:
        noise[name] = float(np.polyfit(frequencies[-10:], residuals[name][-10:], 1)[1])
        falling = np.minimum.accumulate(residuals[name])
        cutoffs[name] = float(np.interp(-noise[name], -falling, frequencies))
    return ResidualAnalysis(frequencies, residuals, noise, cutoffs)


def interpolant(time: Array, values: Array, degree: int) -> "scipy.interpolate.BSpline":
    """Interpolate by a spline, of a lower degree if there are too few samples for this one."""
    return scipy.interpolate.make_interp_spline(time, values, k=min(degree, len(time) - 1))


def runs(mask: Mask) -> list[tuple[int, int]]:
    """Return (start, stop) of each stretch where `mask` holds."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def mean_of_seen(values: Array, axis: int) -> Array:
    """Average over an axis, leaving out gaps. Unlike `np.nanmean`, it is silent if all are gaps."""
    count = np.isfinite(values).sum(axis=axis)
    return np.asarray(np.nansum(values, axis=axis) / np.where(count, count, np.nan))


def _is_valid(values: Array) -> Mask:
    return np.asarray(np.isfinite(values.reshape(len(values), -1)).all(axis=1))


def _between_gaps(
    series: TimeSeries, transform: Callable[[Array, Array, Array], Array], t: Array | None = None
) -> dict[str, Array]:
    """Apply `transform(time, columns, wanted)` to each unbroken stretch of each channel.

    `wanted` are the times of its result: those of `t` within the stretch, or by default its own.
    """
    channels: dict[str, Array] = {}
    new = series.t if t is None else t
    for names, block in _blocks(series):
        result = np.full((len(new), block.shape[1]), np.nan)
        for start, stop in runs(_is_valid(block)):
            time, rows = series.t[start:stop], slice(start, stop)
            if t is not None:
                rows = slice(*np.searchsorted(t, [time[0] - SAME_TIME, time[-1] + SAME_TIME]))
            result[rows] = transform(time, block[start:stop], new[rows])
        channels |= split_channels(series, names, result)
    return {name: channels[name] for name in series}


def _blocks(series: TimeSeries) -> Iterator[tuple[list[str], Array]]:
    """Put channels that have the same gaps side by side, so that one call serves them all."""
    groups: dict[bytes, list[str]] = {}
    for name, values in series.items():
        groups.setdefault(_is_valid(values).tobytes(), []).append(name)
    for names in groups.values():
        yield names, np.column_stack([series[name] for name in names])


def split_channels(series: TimeSeries, names: list[str], block: Array) -> dict[str, Array]:
    """Cut columns that stand side by side back into the channels `names`."""
    channels, column = {}, 0
    for name in names:
        shape = series[name].shape[1:]
        width = math.prod(shape)
        channels[name] = block[:, column : column + width].reshape(-1, *shape)
        column += width
    return channels


def as_3d(points: TimeSeries) -> TimeSeries:
    """Put planar points in the plane z = 0."""
    if flat := [name for name, x in points.items() if x.ndim == 1]:
        raise ArgumentError(
            f"{flat[0]!r} is a single column, not a point. Join the columns with as_vectors()."
        )
    padded = {k: np.pad(x, [(0, 0), (0, 1)]) for k, x in points.items() if x.shape[1] == 2}
    if 0 < len(padded) < len(points):
        raise ArgumentError(f"There is no z for {listed(padded)}, as for the rest. Add the column.")
    return points.with_channels(padded) if padded else points
