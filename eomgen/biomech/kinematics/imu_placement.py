"""How inertial sensors sit on a model's bodies, and what they would read in a motion."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy

from eomgen.biomech.data.directions import AXES
from eomgen.biomech.kinematics.axes import to_model_axes, upward
from eomgen.biomech.kinematics.skeleton import (
    Skeleton,
    match_names,
    measured_columns,
    nominal_value,
)
from eomgen.biomech.kinematics.tree import check_tree, roots
from eomgen.errors import ArgumentError, did_you_mean, listed, warn
from eomgen.formats.opensim.orientations import as_columns, quaternions_of
from eomgen.formats.opensim.sensors import sensor_frames
from eomgen.formats.series import TimeSeries, checked_rotation
from eomgen.model.bodies import Body, Frame
from eomgen.model.model import Model
from eomgen.numerics.arguments import mapping, number, one_of, texts
from eomgen.numerics.arrays import Array
from eomgen.runtime.start import with_quaternions


@dataclass(frozen=True, eq=False)
class IMUPlacement:
    """How inertial sensors sit on a model. `place_imus` finds this from a calibration.

    Parameters
    ----------
    frames : mapping of str to Frame or Body
        By the sensor's name: a frame with its axes. Where on the body it is does not matter.
    rotation : array_like of shape (3, 3), or scipy Rotation, optional
        It turns the sensors' world axes into the model's ground axes. By default they are the same.
    """

    frames: Mapping[str, Any]
    rotation: Any = field(default_factory=lambda: np.eye(3))

    def __post_init__(self) -> None:
        given = mapping(self.frames, "`frames`", "{'foot_imu': foot}")
        frames = {name: x.origin if isinstance(x, Body) else x for name, x in given.items()}
        if not frames or not all(isinstance(x, Frame) for x in frames.values()):
            raise ArgumentError(
                "`frames` needs a body, or a frame from body.at(), for each sensor."
            )
        vars(self).update(frames=frames, rotation=_matrix(self.rotation))


def _matrix(rotation: Any) -> Array:
    return checked_rotation(rotation.as_matrix() if hasattr(rotation, "as_matrix") else rotation)


def mountings(model: Model, frames: Iterable[Frame]) -> tuple[list[Frame], Array]:
    """Return each frame's `base`, and its axes there. Bodies go by name: scaling makes new ones."""
    own, frames = {body.name: body for body in model.bodies}, list(frames)
    for name in (frame.body.name for frame in frames if frame.body.name not in own):
        raise ArgumentError(f"A sensor is on {name!r}, which is not a body of this model.")
    axes = [nominal_value(model, x) for frame in frames for x in frame.rotation]
    bases = [replace(frame.base, body=own[frame.body.name]) for frame in frames]
    return bases, np.reshape(axes, (-1, 3, 3))


def rotations_of(orientations: TimeSeries, what: str) -> dict[str, Array]:
    """Return each sensor's matrices, with NaN in gaps."""
    found = {}
    for name, q in quaternions_of(orientations, what).items():
        found[name], seen = np.full((len(q), 3, 3), np.nan), np.isfinite(q).all(axis=1)
        if seen.any():
            turns = scipy.spatial.transform.Rotation.from_quat(np.roll(q[seen], -1, axis=1))
            found[name][seen] = turns.as_matrix()
    return found


def place_imus(
    model: Model,
    calibration: TimeSeries | Iterable[str],
    *,
    up: str | None = None,
    rotation: Any = None,
    heading: tuple[str, str] | None = None,
    pose: Mapping[str, float] | TimeSeries | None = None,
    bodies: Mapping[str, str] | None = None,
) -> IMUPlacement:
    """Find how inertial sensors sit on a model's bodies, from their readings in a known pose.

    As in OpenSense, the sensor "femur_r_imu" is on the body "femur_r", unless the model's .osim
    file has a frame of that name.

    Parameters
    ----------
    model : Model
    calibration : TimeSeries, or iterable of str
        Orientations, as from `read_orientations`, of which the first frame that has every sensor is
        used. Or only the sensors' names, to take the frames that the .osim file has for them.
    up : {"x", "y", "z", "-x", "-y", "-z"}, optional
        The axis of the sensors' world that points up: "z" for most makes.
    rotation : array_like of shape (3, 3), or scipy Rotation, optional
        In place of `up`: the whole turn from the sensors' world axes into the model's.
    heading : (str, str), optional
        A sensor, and the axis of it that points forward in the calibration, as in
        ("pelvis_imu", "-z"). The world is turned about the vertical to suit.
    pose : mapping of str to float, or TimeSeries, optional
        The coordinates in the calibration, in rad or m, or a motion whose first frame has them.
        The others have their starting values.
    bodies : mapping of str to str, optional
        The bodies of sensors that are named otherwise.

    Returns
    -------
    IMUPlacement

    Examples
    --------
    >>> lying = {"foot_imu_w": [1], "foot_imu_x": [0], "foot_imu_y": [0], "foot_imu_z": [0]}
    >>> leg, still = eg.models.load("planar_leg"), bm.TimeSeries([0], lying)
    >>> placed = bm.place_imus(leg, still, up="z", heading=("foot_imu", "x"))
    >>> placed.frames["foot_imu"].body.name, placed.rotation @ [0, 0, 1]
    ('foot', array([0., 1., 0.]))
    """
    check_tree(model)
    if (up is None) == (rotation is None):
        raise ArgumentError(
            "Say how the sensors' world lies: give either `up`, which is 'z' for most makes, or "
            "`rotation`."
        )
    world = _matrix(rotation) if up is None else to_model_axes(model, one_of(up, AXES, "axis"))
    if not isinstance(calibration, TimeSeries):
        if heading is not None or pose is not None or bodies is not None:
            raise ArgumentError("`heading`, `pose` and `bodies` need a calibration's orientations.")
        return IMUPlacement(_from_file(model, texts(calibration, "`calibration`")), world)

    measured = rotations_of(calibration, "The calibration")
    on = _bodies(model, list(measured), bodies)
    whole = np.isfinite([measured[name] for name in on]).all(axis=(0, 2, 3))
    if not whole.any():
        raise ArgumentError(f"No frame of the calibration has all of {listed(on)}. Fill its gaps.")
    read = {name: world @ x[whole.argmax()] for name, x in measured.items()}
    skeleton = Skeleton(model, "numpy")
    root = next(roots(model))[-1].child.body
    q = _posed(skeleton, pose)[None]
    origins = [body.origin for body in (*on.values(), root)]
    *posed, facing = skeleton.poses(origins, q, calibration.t[:1])["rotation"][0]

    turn = np.eye(3)
    if heading is not None:
        turn = _heading(read, heading, facing[:, 0], AXES[upward(model)])
    elif up is not None:
        warn(
            "With no `heading`, the subject is taken to face the x axis of the sensors' world in "
            "the calibration. If they did not, flexion and adduction come out mixed."
        )
    frames = {
        name: body.at(rotation=R.T @ turn @ read[name])
        for (name, body), R in zip(on.items(), posed, strict=True)
    }
    return IMUPlacement(frames, turn @ world)


def _from_file(model: Model, names: list[str]) -> dict[str, Frame]:
    own = {body.name: body.origin for body in model.bodies}
    frames = {k: own[x] for k, x in match_names(names, own).items()} | sensor_frames(model, names)
    if not frames:
        raise ArgumentError(
            f"The model has no frame for any of {listed(names)}. Give a calibration: the sensors' "
            "orientations in a known pose."
        )
    return {name: frames[name] for name in names if name in frames}


def _bodies(model: Model, names: list[str], given: Mapping[str, str] | None) -> dict[str, Body]:
    own = {body.name: body for body in model.bodies}
    stems = {name[:-4] if name.casefold().endswith("_imu") else name: name for name in names}
    on = {stems[stem]: own[body] for stem, body in match_names(stems, own).items()}
    on |= {name: frame.body for name, frame in sensor_frames(model, names).items()}
    for name, body in mapping({} if given is None else given, "`bodies`", "{'S1': 'foot'}").items():
        on[one_of(name, names, "sensor")] = own[one_of(getattr(body, "name", body), own, "body")]
    if not on:
        raise ArgumentError(
            f"None of the sensors {listed(names)} is named after one of the bodies {listed(own)}. "
            "Rename each as {body}_imu, or give `bodies`."
        )
    return {name: on[name] for name in names if name in on}


def _posed(skeleton: Skeleton, pose: Mapping[str, float] | TimeSeries | None) -> Array:
    values: Mapping[str, Any] = {}
    if isinstance(pose, TimeSeries):
        values = {
            k: x[0] for k, x in measured_columns(pose, skeleton.names, skeleton.angles).items()
        }
    elif pose is not None:
        values = with_quaternions(skeleton.space, mapping(pose, "`pose`", "{'knee_angle': -1.57}"))
    q = skeleton.start.copy()
    for name, value in values.items():
        if name not in skeleton.names:
            hint = did_you_mean(name, skeleton.names)
            raise ArgumentError(f"The pose names {name!r}, which is not a free coordinate.{hint}")
        q[skeleton.names.index(name)] = number(value, f"{name!r} in the pose")
    return q


def _heading(read: Mapping[str, Array], heading: Any, forward: Array, up: Array) -> Array:
    """Return the turn about the vertical that gives a sensor's axis the bearing of `forward`."""
    if len(pair := texts(heading, "`heading`")) != 2:
        raise ArgumentError("`heading` must be a sensor and its axis, as in ('pelvis_imu', 'z').")
    name, axis = one_of(pair[0], read, "sensor"), one_of(pair[1].lower(), AXES, "axis")
    a, b = (x - (x @ up) * up for x in (read[name] @ AXES[axis], forward))
    if not np.linalg.norm(a) > 0.5:
        raise ArgumentError(
            f"The {axis} axis of {name!r} is nearly vertical in the calibration, so it tells no "
            "heading. Choose the axis that points forward, and check which way is up."
        )
    if np.linalg.norm(b) < 0.5:
        raise ArgumentError("The root's x axis is nearly vertical in this pose. Give `rotation`.")
    angle = np.arctan2(np.cross(a, b) @ up, a @ b)
    return np.asarray(scipy.spatial.transform.Rotation.from_rotvec(angle * up).as_matrix())


def check_placement(placement: object) -> None:
    if not isinstance(placement, IMUPlacement):
        raise ArgumentError(
            f"`placement` must be an IMUPlacement, not {placement!r:.80}. Get it from place_imus()."
        )


def imu_orientations(model: Model, motion: TimeSeries, placement: IMUPlacement) -> TimeSeries:
    """Compute the orientations that inertial sensors would report in a motion.

    Parameters
    ----------
    model : Model
    motion : TimeSeries
        The coordinates by name, in rad or m. One that is absent stays at its starting value, with a
        warning.
    placement : IMUPlacement

    Returns
    -------
    TimeSeries
        As from `read_orientations`, in the sensors' world axes.
    """
    check_placement(placement)
    skeleton = Skeleton(model, "numpy")
    bases, axes = mountings(model, placement.frames.values())
    q = skeleton.coordinates(motion).stack()
    matrices = placement.rotation.T @ skeleton.poses(bases, q, motion.t)["rotation"] @ axes
    found, seen = np.full((*matrices.shape[:2], 4), np.nan), np.isfinite(matrices).all(axis=(2, 3))
    if seen.any():
        turns = scipy.spatial.transform.Rotation.from_matrix(matrices[seen])
        found[seen] = np.roll(turns.as_quat(canonical=True), 1, axis=1)
    quaternions = dict(zip(placement.frames, found.swapaxes(0, 1), strict=True))
    return motion.with_channels(as_columns(quaternions), "1")
