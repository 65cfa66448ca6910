"""What the fits to markers and to sensors have in common: their weights and their result."""

import math
from typing import Any, Literal

import numpy as np

from eomgen.biomech.kinematics.pose_fit import Track
from eomgen.biomech.kinematics.skeleton import Skeleton
from eomgen.errors import ArgumentError, listed, warn
from eomgen.formats.series import TimeSeries
from eomgen.model.markers import Range
from eomgen.numerics.arguments import number
from eomgen.numerics.arrays import Array

Kind = Literal["markers", "sensors"]

_CAUSES = {
    "markers": "swapped or mislabelled markers there",
    "sensors": "a sensor that slipped or is mislabelled",
}


def checked_weight(kind: str, name: str, value: Any) -> float:
    if not 0 <= (weight := number(value, f"The weight of {name!r}")) < math.inf:
        raise ArgumentError(f"{kind} {name!r} has weight {value}. Make it 0 or more.")
    return weight


def fitted_motion(skeleton: Skeleton, track: Track, measured: TimeSeries, kind: Kind) -> TimeSeries:
    """Return every coordinate at the `measured` times, and warn of whatever makes them doubtful."""
    time, failed = measured.t, ~track.converged
    if failed.any():
        warn(
            f"The fit did not converge in {failed.sum()} frames, the first at "
            f"{time[failed][0]:g} s. Look for {_CAUSES[kind]}."
        )
    _warn_of_root_ranges(skeleton, track.q)
    columns = skeleton.columns(_determined(skeleton, track, time, kind), time)
    _warn_of_coupled_ranges(skeleton, columns)
    return measured.with_channels(columns, skeleton.units)


def _warn_of_root_ranges(skeleton: Skeleton, q: Array) -> None:
    """A free root's range says nothing of anatomy, and when it binds, every joint bends to suit."""
    root = skeleton.coordinates_moved_by(skeleton.at_root)
    at_end = (q <= skeleton.lower) | (q >= skeleton.upper)
    if root.sum() >= 3 and (held := at_end & root & (skeleton.lower < skeleton.upper)).any():
        warn(
            f"In {held.any(axis=1).sum()} of {len(q)} frames the model's range holds back "
            f"{listed(np.array(skeleton.names)[held.any(axis=0)])}, so the other angles may be "
            "wrong. Turn the trial to face x (--forward), or widen that range."
        )


def _warn_of_coupled_ranges(skeleton: Skeleton, columns: dict[str, Array]) -> None:
    driven = columns.keys() - {*skeleton.names, *skeleton.locked}
    for limit in (x for x in skeleton.model.parts_of(Range) if x.on.name in driven):
        values = columns[limit.on.name]
        if (outside := (values < limit.lower - 1e-3) | (values > limit.upper + 1e-3)).any():
            warn(
                f"In {outside.sum()} of {len(values)} frames {limit.on.name!r} is outside its "
                "range, which binds only a free coordinate. Give a range to what it follows."
            )


def _determined(skeleton: Skeleton, track: Track, time: Array, kind: Kind) -> Array:
    """Return q, with NaN for what the markers or sensors fail to determine in only some frames."""
    unknown = skeleton.coordinates_moved_by(track.undetermined)
    never = unknown.all(axis=0)
    if never.any():
        warn(
            f"No frame's {kind} determine {listed(np.array(skeleton.names)[never])}, which stay "
            f"near their starting values. Add {kind}, or lock them."
        )
    unknown &= ~never
    if (frames := unknown.any(axis=1)).any():
        warn(
            f"In {frames.sum()} of {len(time)} frames, between {time[frames][0]:g} and "
            f"{time[frames][-1]:g} s, too few {kind} are seen to determine "
            f"{listed(np.array(skeleton.names)[unknown.any(axis=0)], most=6)}, which are NaN "
            f"there. Fill the {kind}' gaps, or give a time range."
        )
    return np.where(unknown, np.nan, track.q)
