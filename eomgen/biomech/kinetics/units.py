"""The units of joint loads, which their names tell."""

from collections.abc import Mapping

from eomgen.formats.series import TimeSeries
from eomgen.numerics.arrays import Array

_UNITS = {"force": "N", "moment": "N*m", "power": "W"}


def with_units(series: TimeSeries, channels: Mapping[str, Array]) -> TimeSeries:
    """Return channels such as "knee_moment" at the times of a series."""
    return series.with_channels(channels, {x: _UNITS[x.rpartition("_")[2]] for x in channels})
