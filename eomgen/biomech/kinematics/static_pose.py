"""The subject's pose in the trial that scales a model, and where its markers then lie."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from eomgen.biomech.data.signals import mean_of_seen
from eomgen.biomech.kinematics.pose_fit import LOOSE_TOLERANCE, PoseFit, spread_of
from eomgen.biomech.kinematics.resizing import skeleton_of
from eomgen.biomech.kinematics.skeleton import Skeleton
from eomgen.biomech.kinematics.tree import lineage, roots
from eomgen.formats.series import TimeSeries
from eomgen.model.bodies import ground
from eomgen.model.markers import Marker, Range
from eomgen.model.model import Model
from eomgen.numerics.arrays import Array

_MAX_FRAMES = 20  # However long the trial.
_SWAY = 0.03  # Markers that stay within this fraction of their spread are standing still.


def facing_anywhere(model: Model) -> Model:
    """Return a model's skeleton without its root's ranges, as a subject may stand any way round."""
    bare = skeleton_of(model)
    root = [q for joints in roots(bare) for joint in joints for q in joint.coordinates]
    bare.remove(*(x.name for x in bare.parts_of(Range) if x.on in root))
    return bare


def averaged(measured: TimeSeries) -> TimeSeries:
    """Return one frame, at the first time, with each marker at its mean where it is seen."""
    return TimeSeries(measured.t[:1], {k: [mean_of_seen(x, 0)] for k, x in measured.items()}, "m")


def few_frames(measured: TimeSeries, labels: list[str]) -> TimeSeries:
    """Average a still trial. Of another, keep some of the frames in which most markers are seen."""
    points, mean = measured.stack(labels), averaged(measured)
    centers = mean.stack(labels)[0]
    if np.nanmax(np.linalg.norm(points - centers, axis=2)) < _SWAY * spread_of(centers):
        return mean
    count = np.isfinite(points).all(axis=2).sum(axis=1)
    full = np.flatnonzero(count == count.max())
    keep = full[np.unique(np.linspace(0, len(full) - 1, _MAX_FRAMES).astype(int))]
    return TimeSeries(measured.t[keep], {name: x[keep] for name, x in measured.items()}, "m")


def first_poses(fit: PoseFit, markers: Sequence[Marker]) -> Array:
    """Fit the poses roughly: from the root outward or, if that is far worse, all at once.

    Arms that are raised in the trial can otherwise fold the wrong way, and twist the trunk.
    """
    s, frames = fit.skeleton, np.arange(len(fit.t))
    depths = [len(lineage(s.model, marker.frame.body)) for marker in markers]
    spread = spread_of(fit.target[0][fit.weight[0] > 0].reshape(-1, 3))
    stiffness = spread**2 * (s.is_angular & ~s.at_root)[s.plain_speeds]
    q = replace(fit, task_weight=fit.task_weight + 10 * stiffness).track().q
    for depth in sorted(set(depths)):
        reached = fit.weight * np.repeat(np.less_equal(depths, depth), 3)
        partial = replace(fit, weight=reached, task_weight=fit.task_weight + 0.01 * stiffness)
        q = partial.solve(q, frames, LOOSE_TOLERANCE).q
    outward, direct = (fit.solve(x, frames, LOOSE_TOLERANCE) for x in (q, fit.track().q))
    return direct.q if direct.cost.sum() < 0.7 * outward.cost.sum() else q


class Place(NamedTuple):
    position: Array  # A marker's mean, in its frame's `base`.
    distance: float  # From the model's marker.


def places(skeleton: Skeleton, q: Array, measured: TimeSeries) -> dict[str, Place]:
    """Say by label where each measured marker lies in its body, in these poses."""
    markers = [
        marker
        for marker in skeleton.model.parts_of(Marker)
        if marker.label in measured and marker.frame.body is not ground
    ]
    if not markers:
        return {}
    poses = skeleton.poses([marker.frame.base for marker in markers], q, measured.t)
    own = skeleton.positions(markers, q, measured.t)
    found = {}
    for i, marker in enumerate(markers):
        if (seen := np.isfinite(measured[marker.label]).all(axis=1)).any():
            R, point = poses["rotation"][seen, i], measured[marker.label][seen]
            position, shift = (
                np.einsum("fji,fj->i", R, point - x) / len(R)
                for x in (poses["origin"][seen, i], own[seen, i])
            )
            found[marker.label] = Place(position, float(np.linalg.norm(shift)))
    return found
