"""Joint loads of one limb from the positions of its joint centres, with no trunk and no angles."""

from collections.abc import Iterable, Mapping
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from eomgen.biomech.data.segments import Segment
from eomgen.biomech.data.signals import as_3d
from eomgen.biomech.data.trial import TrialOptions, prepare_trial, shows_trial_options
from eomgen.biomech.kinetics.units import with_units
from eomgen.errors import ArgumentError, did_you_mean, warn
from eomgen.formats.opensim.external_loads import ExternalLoad, as_loads
from eomgen.formats.series import TimeSeries, in_si
from eomgen.numerics.arguments import finite
from eomgen.numerics.arrays import Array


@shows_trial_options
def limb_dynamics(
    points: TimeSeries,
    segments: Mapping[str, Segment | tuple[Segment, str, str]],
    loads: Iterable[ExternalLoad] = (),
    cutoff: float | None = None,
    *,
    end: str | None = None,
    gravity: ArrayLike = (0, -9.81, 0),
    **options: Unpack[TrialOptions],
) -> TimeSeries:
    """Compute a limb's joint loads from the positions of its joint centres, with no model.

    The Newton-Euler equations are summed from the distal end. Two points do not show a segment's
    spin about their line, so each is taken as slender, with its `inertia_transverse`.

    Parameters
    ----------
    points : TimeSeries
        The joint centres and other end points, in m, in two or three dimensions.
    segments : mapping of str to Segment or (Segment, str, str)
        From each joint's point, proximal to distal, to the segment distal to it. That runs to the
        next joint, unless it is given as (segment, first point, second point).
    loads : ExternalLoad or iterable of ExternalLoad, optional
        In ground axes. The `body` of each is a segment's name.
    cutoff : float, optional
        That of the low-pass filter on both motion and loads, in Hz. By default there is no filter.
    end : str, optional
        The point to which the last segment runs, unless it is given with its own.
    gravity : array_like, shape (3,), default (0, -9.81, 0)
        In m/s².

    Returns
    -------
    TimeSeries
        The vectors `{joint}_force`, in N, and `{joint}_moment`, in N m about the joint, that act on
        the distal segment, in ground axes. Each joint but the first also has `{joint}_power`, in W.

    Other Parameters
    ----------------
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

    Examples
    --------
    >>> level = bm.TimeSeries([0, 1, 2], {"knee": [[0, 0]] * 3, "ankle": [[0.4, 0]] * 3})
    >>> shank = bm.Segment("shank", mass=3, length=0.4, com=0.2, inertia_transverse=0.04)
    >>> bm.limb_dynamics(level, {"knee": shank}, end="ankle")["knee_moment"][:, 2]
    array([5.886, 5.886, 5.886])
    """
    loads, lines = as_loads(loads), _lines(segments, end)
    _check_loads(loads, [segment.name for segment, _, _ in lines.values()])
    if (g := finite(gravity, "`gravity`")).shape != (3,):
        raise ArgumentError(
            f"gravity is {gravity!r}. Give three components, such as (0, -9.81, 0)."
        )
    names = dict.fromkeys(name for joint, (_, *ends) in lines.items() for name in (joint, *ends))
    points = as_3d(in_si(points, "The points").select(names))
    trial = prepare_trial(points, loads, cutoff, **options)
    r, v, a = trial.position, trial.velocity, trial.acceleration

    # The totals below each joint, with moments about the origin.
    force, moment = np.zeros((2, len(trial.t), 3))
    omegas: dict[str, Array] = {}
    channels: dict[str, Array] = {}
    for joint, (segment, first, second) in reversed(lines.items()):
        d, d_dot, d_ddot = (x[second] - x[first] for x in (r, v, a))
        if ((square := _dot(d, d)) == 0).any():
            raise ArgumentError(
                f"{first!r} and {second!r} coincide. Give {segment.name!r} two ends."
            )
        ratios = np.sqrt(square[np.isfinite(square)]) / segment.length
        if ratios.size and (ratio := np.median(ratios)) > 2:
            warn(
                f"{first!r} and {second!r} are {ratio * segment.length:.3g} m apart, but "
                f"{segment.name!r} is {segment.length:.3g} m long. Check the points and their unit."
            )
        omegas[joint] = omega = np.cross(d, d_dot) / square
        alpha = (np.cross(d, d_ddot) - 2 * _dot(d, d_dot) * omega) / square
        fraction = segment.com / segment.length
        own = segment.mass * (a[first] + fraction * d_ddot - g)
        force = force + own
        moment = moment + np.cross(r[first] + fraction * d, own) + _inertia(segment) * alpha
        for load in (load for load in trial.loads if load.body == segment.name):
            force, moment = force - load.force, moment - load.moment
        here = {f"{joint}_force": force, f"{joint}_moment": moment - np.cross(r[joint], force)}
        channels = here | channels
    for above, joint in zip(lines, list(lines)[1:], strict=False):
        power = _dot(channels[f"{joint}_moment"], omegas[joint] - omegas[above])
        channels[f"{joint}_power"] = power[:, 0]
    return with_units(r, channels)


def _lines(
    segments: Mapping[str, Segment | tuple[Segment, str, str]], end: str | None
) -> dict[str, tuple[Segment, str, str]]:
    if not isinstance(segments, Mapping) or not segments:
        raise ArgumentError('Give the segments by joint, such as {"hip": thigh, "knee": shank}.')
    if not isinstance(end, str | None):
        raise ArgumentError(f"`end` must be the name of the last segment's far point, not {end!r}.")
    lines = {}
    for (joint, given), following in zip(segments.items(), [*segments, end][1:], strict=True):
        if not isinstance(given, Segment):
            match given:
                case (Segment() as segment, str() as first, str() as second):
                    lines[joint] = segment, first, second
                case _:
                    raise ArgumentError(
                        f"At {joint!r}, give a Segment, as from de_leva(), or (segment, first, "
                        f"second) with the names of two points, not {given!r:.80}."
                    )
        elif following is None or given.ends.startswith(("HEEL", "VERT")):
            raise ArgumentError(
                f"Say between which points {given.name!r} lies, with (segment, first, second)"
                + (f": its ends are {given.ends}." if following else " or end=.")
            )
        else:
            lines[joint] = given, joint, following
    return lines


def _check_loads(loads: tuple[ExternalLoad, ...], names: list[str]) -> None:
    for load in loads:
        if names.count(load.body) != 1:
            raise ArgumentError(
                f"Load {load.name!r} acts on {load.body!r}, which must name one segment."
                + did_you_mean(load.body, names)
            )
        if {load.axes, load.point_frame} != {"ground"}:
            raise ArgumentError(
                f"Load {load.name!r} is not in ground axes, and joint centres give no others. "
                "Use inverse_dynamics, with a model."
            )


def _inertia(segment: Segment) -> float:
    if segment.inertia_transverse is None:
        raise ArgumentError(f"The table has no inertia for {segment.name!r}. Use de_leva.")
    return segment.inertia_transverse


def _dot(a: Array, b: Array) -> Array:
    return np.asarray((a * b).sum(axis=1, keepdims=True))
