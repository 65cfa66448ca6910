"""Inverse kinematics from the orientations of inertial sensors."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import scipy

from eomgen.biomech.kinematics.fitted_motion import checked_weight, fitted_motion
from eomgen.biomech.kinematics.imu_placement import (
    IMUPlacement,
    check_placement,
    mountings,
    rotations_of,
)
from eomgen.biomech.kinematics.pose_fit import PoseFit
from eomgen.biomech.kinematics.skeleton import Skeleton, match_names
from eomgen.errors import ArgumentError, listed, warn
from eomgen.formats.series import TimeSeries, check_series
from eomgen.model.bodies import Frame
from eomgen.model.model import Model
from eomgen.numerics.arguments import interval, mapping, one_of
from eomgen.numerics.arrays import Array
from eomgen.progress import Progress


@dataclass(frozen=True)
class OrientationFit:
    """The result of inverse kinematics from inertial sensors.

    Attributes
    ----------
    motion : TimeSeries
        Every coordinate, in rad or m. Translations have their starting values.
    errors : TimeSeries
        The angle between each sensor's measured axes and the model's, in rad, and NaN in gaps.
    """

    motion: TimeSeries
    errors: TimeSeries


def imu_inverse_kinematics(
    model: Model,
    orientations: TimeSeries,
    placement: IMUPlacement,
    *,
    weights: Mapping[str, float] | None = None,
    t_span: tuple[float, float] | None = None,
    backend: str = "auto",
) -> OrientationFit:
    """Find the coordinates that best fit the orientations of inertial sensors.

    Each frame minimises Σ weight × angle² over its sensors, within the model's ranges, as OpenSense
    does. Orientations do not tell translations, so those keep their starting values.

    Parameters
    ----------
    model : Model
        A tree.
    orientations : TimeSeries
        As from `read_orientations`, with NaN in gaps.
    placement : IMUPlacement
        From `place_imus`.
    weights : mapping of str to float, optional
        By the sensor's name. The default is 1, and 0 leaves a sensor out.
    t_span : (float, float), optional
        The first and last times to solve, in s. By default, the whole trial.
    backend : str, default "auto"
        As in `compile`.

    Returns
    -------
    OrientationFit

    Warns
    -----
    EomgenWarning
        Of sensors that are not both placed and measured, of angles that the sensors do not
        determine, and if the fit is poor or does not converge.

    Examples
    --------
    >>> leg = eg.models.load("planar_leg")
    >>> placement = bm.IMUPlacement({f"{body.name}_imu": body for body in leg.bodies})
    >>> pose = {"hip_tx": 0, "hip_ty": 1, "hip_angle": 0.3, "knee_angle": -0.5, "ankle_angle": 0}
    >>> motion = bm.TimeSeries([0], {name: [value] for name, value in pose.items()})
    >>> measured = bm.imu_orientations(leg, motion, placement)
    >>> bm.imu_inverse_kinematics(leg, measured, placement).motion["knee_angle"].round(4)
    array([-0.5])
    """
    skeleton = Skeleton(model, backend)
    check_series(orientations, "The orientations")
    check_placement(placement)
    if t_span is not None:
        orientations = orientations.between(*interval(t_span, "`t_span`"))
    measured, weight = _choose_sensors(orientations, placement, weights)
    bases, axes = mountings(model, (placement.frames[name] for name in measured))
    # The axes that each sensor says its body has.
    target = placement.rotation @ np.stack([*measured.values()], axis=1) @ axes.swapaxes(1, 2)
    seen = np.isfinite(target).all(axis=(2, 3))
    target[~seen] = np.eye(3)

    rough, exact = _problems(skeleton, bases, orientations.t, target, seen * weight / weight.mean())
    with Progress("Fitting sensors", len(target)) as progress:
        first = rough.track(progress.advance)
    track = exact.refine(first.q)
    angles = np.where(seen, np.linalg.norm(exact.positions(track.q), axis=2), np.nan)
    if (worst := np.nanmedian(angles, axis=0)).max() > 0.35:
        warn(
            f"{list(measured)[worst.argmax()]!r} lies typically {np.degrees(worst.max()):.0f}° "
            "from the model's. Check the calibration, the heading and the model's ranges."
        )
    return OrientationFit(
        fitted_motion(skeleton, track, orientations, "sensors"),
        orientations.with_channels(dict(zip(measured, angles.T, strict=True)), "rad"),
    )


def _choose_sensors(
    orientations: TimeSeries, placement: IMUPlacement, weights: Mapping[str, float] | None
) -> tuple[dict[str, Array], Array]:
    """Return the matrices of the sensors to fit, by their placed names, and their weights."""
    read = rotations_of(orientations, "The orientations")
    columns = match_names(placement.frames, read)
    weight = dict.fromkeys([*placement.frames, *read], 1.0)
    given = {} if weights is None else mapping(weights, "`weights`", "{'pelvis_imu': 10}")
    for name, value in given.items():
        value = checked_weight("Sensor", name, value)
        one_of(name, weight, "sensor")
        weight |= {k: value for k in weight if name in (k, columns.get(k))}
    used = [k for k, x in columns.items() if weight[k] and np.isfinite(read[x]).any()]
    if not used:
        raise ArgumentError(
            f"No sensor matches. {listed(placement.frames)} are placed, and the trial has "
            f"{listed(read)}. Rename those of one, and check their weights and gaps."
        )
    if absent := [name for name in placement.frames if name not in used and weight[name]]:
        warn(f"The trial has no orientations of {listed(absent)}.")
    if loose := [name for name in read if name not in columns.values() and weight[name]]:
        warn(f"{listed(loose)} are placed on no body, and are not used. Name each as {{body}}_imu.")
    return {name: read[columns[name]] for name in used}, np.array([weight[name] for name in used])


def _problems(
    skeleton: Skeleton, frames: list[Frame], time: Array, target: Array, weight: Array
) -> tuple[PoseFit, PoseFit]:
    """Return a fit of the tips of the frames' axes, and one of the angles themselves.

    The first treats those tips as markers, and so finds the pose from afar. It agrees with the
    second while the errors are small.
    """
    orient = skeleton.orienter(frames)

    def tips(q: Array, t: Array) -> Array:
        found = orient(q, t)
        axes = found["rotation"].swapaxes(2, 3)[..., None]
        rates = np.cross(found["jacobian"][:, :, None], axes, axis=3)
        return np.concatenate([axes, rates], axis=4).reshape(len(q), 9 * len(frames), -1)

    def turns(q: Array, t: Array) -> Array:
        """The gradient of half a turn's squared angle is its vector times ω's Jacobian, exactly."""
        found = orient(q, t)
        apart = found["rotation"] @ target[np.searchsorted(time, t)].swapaxes(2, 3)
        vectors = scipy.spatial.transform.Rotation.from_matrix(apart.reshape(-1, 3, 3)).as_rotvec()
        rows = [vectors.reshape(len(q), -1, 3, 1), found["jacobian"]]
        return np.concatenate(rows, axis=3).reshape(len(q), 3 * len(frames), -1)

    start = np.tile(skeleton.start[skeleton.plain], (len(time), 1))
    held = np.tile(1e-6 * ~skeleton.is_angular[skeleton.plain_speeds], (len(time), 1))
    points = target.swapaxes(2, 3).reshape(len(time), -1)
    rough = PoseFit(skeleton, tips, time, points, np.repeat(weight, 9, axis=1), start, held)
    weight = np.repeat(weight, 3, axis=1)
    return rough, replace(rough, locate=turns, target=np.zeros_like(weight), weight=weight)
