"""Named channels on a time axis: what every reader returns and every filter takes."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from eomgen.errors import ArgumentError, UnknownNameError, did_you_mean, import_extra, listed, warn
from eomgen.formats.units import to_si
from eomgen.numerics.arguments import bare, has_unit, mapping, number, texts
from eomgen.numerics.arrays import Array
from eomgen.numerics.labels import by_label

if TYPE_CHECKING:
    import pandas

SAME_TIME = 1e-9  # Seconds: times closer than this differ by rounding alone.
# Where results and recordings keep a TimeSeries.
_SERIES_ATTRIBUTES = (
    "markers",
    "motion",
    "generalized_forces",
    "activations",
    "position",
    "series",
)


class TimeSeries(Mapping[str, Array]):
    """Named channels sampled at the same times: a mapping from name to array, with NaN in gaps.

    Parameters
    ----------
    t : array_like, shape (time,)
        Strictly increasing times, in s. They need not be evenly spaced.
    channels : mapping of str to array_like
        Each has shape (time,), or (time, 3) for a vector such as a marker, or (time, 2) in a plane.
        The values are copied.
    units : str or mapping of str to str, optional
        One unit for all channels, or units by name. They only label the values here. A channel
        labelled "deg", "mm" or the like is converted to SI when it is analysed or written, and one
        with no unit is taken to be in SI.
    stamps : array_like, shape (time,), optional
        The times as a file rounded them. By default they are `t`.

    Examples
    --------
    >>> series = bm.TimeSeries([0, 0.5, 1], {"knee": [0.1, 0.2, 0.4]}, units="rad")
    >>> series.rate, series.units
    (2.0, {'knee': 'rad'})
    >>> series.between(0.5, 1)["knee"]
    array([0.2, 0.4])
    """

    def __init__(
        self,
        t: ArrayLike,
        channels: Mapping[str, ArrayLike],
        units: str | Mapping[str, str] = "",
        *,
        stamps: ArrayLike | None = None,
    ) -> None:
        self.t = _floats("t", t)
        if self.t.ndim != 1 or not self.t.size or not np.isfinite(self.t).all():
            raise ArgumentError("`t` must be a sequence of one or more finite numbers.")
        if (back := np.flatnonzero(np.diff(self.t) <= 0)).size:
            before, after = self.t[back[0] : back[0] + 2]
            raise ArgumentError(f"Times must increase, but {after:g} follows {before:g}.")
        named = mapping(channels, "`channels`", "{'knee': angles}")
        self._channels = {name: _floats(name, values) for name, values in named.items()}
        count = len(self.t)
        for name, values in self._channels.items():
            if values.shape not in ((count,), (count, 2), (count, 3)):
                raise ArgumentError(
                    f"Channel {name!r} has shape {values.shape}. With {count} times "
                    f"it must be ({count},), ({count}, 2) or ({count}, 3)."
                )
        labels = dict.fromkeys(self, units) if isinstance(units, str) else by_label(units)
        if not isinstance(labels, Mapping) or not all(isinstance(x, str) for x in labels.values()):
            raise ArgumentError(f"`units` must be text, or text by name, not {units!r:.200}.")
        self.units: dict[str, str] = {name: labels.get(name, "") for name in self}
        for name in self:
            attributes = getattr(named[name], "attrs", {})  # As xarray and NetCDF state a unit.
            self.units[name] = self.units[name] or str(attributes.get("units", ""))
            if has_unit(named[name]) and (si := to_si(self.units[name])):  # It is converted now.
                self.units[name] = si[0]
        unlabelled = [name for name in self if name not in labels]
        if unlabelled and (stray := [name for name in labels if name not in self]):
            warn(
                f"`units` names {listed(stray)}, which is no channel, and gives no unit for "
                f"{listed(unlabelled)}. Check the names."
            )
        self.stamps = self.t if stamps is None else _floats("stamps", stamps)
        if self.stamps.shape != self.t.shape:
            raise ArgumentError(f"`stamps` needs one value for each of the {count} times.")

    def __getitem__(self, name: str) -> Array:
        if name not in self:
            raise UnknownNameError(f"There is no channel {name!r}.{did_you_mean(name, self)}")
        return self._channels[name]

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name in self._channels

    def __iter__(self) -> Iterator[str]:
        return iter(self._channels)

    def __len__(self) -> int:
        return len(self._channels)

    # Mapping would compare the arrays with ==, which has no single answer.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        span = f"{self.t[0]:g} to {self.t[-1]:g} s"
        return f"<TimeSeries: {len(self.t)} samples, {span}, of {listed(self, most=6)}>"

    @property
    def rate(self) -> float:
        """The sampling rate, in Hz. It raises ArgumentError unless the times are evenly spaced."""
        steps = np.diff(self.t)
        if not steps.size:
            raise ArgumentError("A single sample has no rate. Give a longer record.")
        if np.ptp(steps) > 1e-4 * steps.mean():
            raise ArgumentError(
                f"The times are not evenly spaced: steps run from {steps.min():g} to "
                f"{steps.max():g} s. Use resample(series, rate=...) first."
            )
        return float(1 / steps.mean())

    def stack(self, names: Iterable[str] | None = None) -> Array:
        """Join channels of one shape into one array.

        Parameters
        ----------
        names : iterable of str, optional
            The channels, in order. By default, all of them.

        Returns
        -------
        ndarray
            Of shape (time, channel), or (time, channel, component) for vectors.
        """
        arrays = [self[name] for name in (self if names is None else texts(names, "`names`"))]
        if len({array.shape for array in arrays}) != 1:
            raise ArgumentError("Name one or more channels of one shape: scalars, or vectors.")
        return np.stack(arrays, axis=1)

    def with_channels(
        self, channels: Mapping[str, ArrayLike], units: str | Mapping[str, str] | None = None
    ) -> "TimeSeries":
        """Make a series of other channels at the same times.

        Parameters
        ----------
        channels : mapping of str to array_like
            They replace all the present channels.
        units : str or mapping of str to str, optional
            By default, a name that this series has keeps its unit.

        Returns
        -------
        TimeSeries
        """
        if units is None:
            named = by_label(channels)
            units = {
                k: x for k, x in self.units.items() if isinstance(named, Mapping) and k in named
            }
        return TimeSeries(self.t, channels, units, stamps=self.stamps)

    def select(self, names: Iterable[str]) -> "TimeSeries":
        """Keep only some channels.

        Parameters
        ----------
        names : str or iterable of str
            The channels, in their new order.

        Returns
        -------
        TimeSeries
        """
        return self.with_channels({name: self[name] for name in texts(names, "The channels")})

    def rename(self, names: Mapping[str, str]) -> "TimeSeries":
        """Rename channels.

        Parameters
        ----------
        names : mapping of str to str
            From old name to new. Other channels keep their names.

        Returns
        -------
        TimeSeries
        """
        names = mapping(names, "`names`", "{'old': 'new'}")
        self.select(names)
        texts(names.values(), "Each new name")
        old = {names.get(name, name): name for name in self}
        if len(old) < len(self):
            raise ArgumentError(f"Renaming to {listed(names.values())} gives two channels a name.")
        return self.with_channels(
            {new: self[name] for new, name in old.items()},
            {new: self.units[name] for new, name in old.items()},
        )

    def between(self, start: float = -np.inf, end: float = np.inf) -> "TimeSeries":
        """Keep the samples in an interval of time.

        Parameters
        ----------
        start, end : float, optional
            In s, and inclusive. A sample is kept if either its `t` or its rounded `stamps` value
            lies between them. By default that end is not cut.

        Returns
        -------
        TimeSeries

        Raises
        ------
        ArgumentError
            If no sample lies in the interval.
        """
        start, end = number(start, "The start"), number(end, "The end")
        keep = (np.maximum(self.t, self.stamps) >= start - SAME_TIME) & (
            np.minimum(self.t, self.stamps) <= end + SAME_TIME
        )
        if not keep.any():
            raise ArgumentError(
                f"No sample lies between {start:g} and {end:g} s: "
                f"the record runs from {self.t[0]:g} to {self.t[-1]:g} s."
            )
        channels = {name: values[keep] for name, values in self.items()}
        return TimeSeries(self.t[keep], channels, self.units, stamps=self.stamps[keep])

    def rotated(self, rotation: ArrayLike) -> "TimeSeries":
        """Express every three-dimensional vector in other axes.

        Parameters
        ----------
        rotation : array_like, shape (3, 3)
            It maps the old axes to the new: each vector v becomes `rotation @ v`.

        Returns
        -------
        TimeSeries
            Scalar and planar channels are unchanged.
        """
        matrix = checked_rotation(rotation)
        return self.with_channels(
            {name: x @ matrix.T if x.shape[1:] == (3,) else x for name, x in self.items()}
        )

    def as_columns(self) -> "TimeSeries":
        """Split each vector `name` into the scalars `name_x`, `name_y` and `name_z`."""
        columns: dict[str, Array] = {}
        units: dict[str, str] = {}
        for name, values in self.items():
            parts = {name: values}
            if values.ndim == 2:
                parts = {f"{name}_{axis}": x for axis, x in zip("xyz", values.T, strict=False)}
            if clash := parts.keys() & columns.keys():
                raise ArgumentError(f"Two columns would be named {listed(clash)}. Rename one.")
            columns |= parts
            units |= dict.fromkeys(parts, self.units[name])
        return self.with_channels(columns, units)

    def as_vectors(self) -> "TimeSeries":
        """Join scalars such as `hip_x`, `hip_y`, `hip_z`, or `Fx`, `Fy`, `Fz`, into vectors.

        Components in different units are converted to SI. They stay apart if that leaves them
        different, as it does millimetres and degrees, or millimetres and no unit.
        """
        groups: dict[str, dict[str, str]] = {}
        for name in self:
            if self[name].ndim == 1 and (match := re.fullmatch(r"(.+?)[_.: ]?([xyzXYZ])", name)):
                groups.setdefault(match[1], {})[match[2].lower()] = name
        vectors: dict[str, tuple[str, Array, str]] = {}
        for stem, names in groups.items():
            if {"x", "y"} <= names.keys() and stem not in self:
                parts = self.select(name for _, name in sorted(names.items()))
                si = in_si(parts, "The series") if len({*parts.units.values()}) > 1 else parts
                stated = {*si.units.values()} - ({""} if si is parts else set())
                if len(stated) <= 1:
                    vectors |= dict.fromkeys(parts, (stem, si.stack(), "".join(stated)))
        channels, units = {}, {}
        for name in self:
            key, values, unit = vectors.get(name) or (name, self[name], self.units[name])
            channels[key], units[key] = values, unit
        return self.with_channels(channels, units)

    def to_pandas(self) -> "pandas.DataFrame":
        """Return a DataFrame indexed by time, with a column for each component."""
        pd = import_extra("pandas", "biomech")
        table: pandas.DataFrame = pd.DataFrame(
            dict(self.as_columns()), index=pd.Index(self.t, name="time")
        )
        return table


def held_series(value: object) -> str | None:
    """Return the attribute in which a result or a recording keeps its main TimeSeries."""
    is_ours = type(value).__module__.startswith(("eomgen.biomech", "eomgen.formats"))
    return next((name for name in _SERIES_ATTRIBUTES if is_ours and name in dir(value)), None)


def check_series(value: object, what: str) -> None:
    """Raise unless `value` is a TimeSeries, and point to any that it holds."""
    if not isinstance(value, TimeSeries):
        advice = "Read a file, or use TimeSeries(t, channels)"
        advice += ", and check the order of the arguments" * isinstance(value, str | os.PathLike)
        advice = f"Pass its .{held}" if (held := held_series(value)) else advice
        raise ArgumentError(f"{what} must be a TimeSeries, not a {type(value).__name__}. {advice}.")


def in_si(series: TimeSeries, what: str) -> TimeSeries:
    """Check a series that physics will use, and convert channels labelled "deg", "mm" and so on."""
    check_series(series, what)
    known = {name: si for name, unit in series.units.items() if (si := to_si(unit))}
    if all(si == (series.units[name], 1) for name, si in known.items()):
        return series
    converted = {name: series[name] * factor for name, (_, factor) in known.items()}
    units = {name: unit for name, (unit, _) in known.items()}
    return series.with_channels({**series, **converted}, series.units | units)


def checked_rotation(rotation: ArrayLike) -> Array:
    """Return `rotation` as an array, refusing a matrix that would stretch or mirror the data."""
    matrix = _floats("rotation", rotation)
    if not (
        matrix.shape == (3, 3)
        and np.allclose(matrix @ matrix.T, np.eye(3), atol=1e-6)
        and np.linalg.det(matrix) > 0
    ):
        raise ArgumentError("A rotation is a 3x3 matrix with orthonormal, right-handed columns.")
    return matrix


def _floats(name: str, values: ArrayLike) -> Array:
    stripped = bare(values, repr(name), gaps=True)
    try:
        dtype = stripped.dtype if hasattr(stripped, "dtype") else np.asarray(stripped).dtype
        if getattr(dtype, "kind", "f") in "cmM":  # NumPy would drop a part, or count ticks.
            raise TypeError(f"it holds {dtype}, so convert it to plain floats")
        return np.array(stripped, dtype=float)
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"{name!r} must be an array of numbers: {error}.") from error
