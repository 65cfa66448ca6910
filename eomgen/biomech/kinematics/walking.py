"""A model's feet, and the gait events of its motion."""

from collections.abc import Iterable, Mapping

import numpy as np

from eomgen.biomech.data.directions import basis
from eomgen.biomech.data.events import GaitEvents, events_from_markers
from eomgen.biomech.data.sides import split_side
from eomgen.biomech.kinematics.axes import upward
from eomgen.biomech.kinematics.skeleton import Skeleton, nominal_value
from eomgen.biomech.kinematics.tree import lineage
from eomgen.errors import ArgumentError, listed
from eomgen.formats.series import TimeSeries
from eomgen.model.bodies import Body, Frame
from eomgen.model.markers import Marker
from eomgen.model.model import Model
from eomgen.numerics.arguments import mapping, one_of, texts

Feet = Iterable[str] | Mapping[str, str] | None


def foot_bodies(model: Model, names: Iterable[str] | None) -> list[Body]:
    """Return the bodies with these names or, by default, those that are named as feet are."""
    bodies = {body.name: body for body in model.bodies}
    usual = [name for name in bodies if "calcn" in name.lower() or "foot" in name.lower()]
    if not (names := usual if names is None else texts(names, "`feet`")):
        raise ArgumentError(f"Say with `feet` (--feet) which of {listed(bodies)} are the feet.")
    return [bodies[one_of(name, bodies, "body")] for name in names]


def feet_by_side(model: Model, feet: Feet) -> dict[str, Body]:
    """Of a side's bodies, such as hindfoot and forefoot, the one nearest the root counts."""
    if isinstance(feet, Mapping):
        named = mapping(feet, "`feet`", "{'right': 'foot'}")
        return dict(zip(named, foot_bodies(model, named.values()), strict=True))
    bodies = foot_bodies(model, feet)
    bodies = [x for x in bodies if not any(y in bodies for y in lineage(model, x)[1:])]
    sides = {split_side(body.name)[1] or "right": body for body in bodies}
    if len(sides) < len(bodies):
        raise ArgumentError(
            f"The names {listed(x.name for x in bodies)} do not tell a left foot and a right. End "
            "them in _l and _r, or give `feet` as {'left': ..., 'right': ...}."
        )
    return sides


def events_from_motion(model: Model, motion: TimeSeries, feet: Feet = None) -> GaitEvents:
    """Find gait events from a model's motion, as `events_from_markers` does from markers.

    Heel and toe are a foot's rearmost and foremost points in the starting pose, facing x: of its
    markers, joints and mass centre. They are measured from the origin of the body that joins the
    legs, so the motion need not say where that is, as one from IMUs does not.

    Parameters
    ----------
    model : Model
    motion : TimeSeries
        The coordinates by name, in rad or m.
    feet : sequence of str, or mapping of str to str, optional
        The feet's bodies, whose names tell their sides, or those of "left" and "right". By default,
        those with "calcn" or "foot" in their names. A lone foot of no side counts as the right.

    Returns
    -------
    GaitEvents

    Examples
    --------
    >>> time = np.arange(201) / 100
    >>> swing = {"hip_angle": 0.4 * np.cos(2 * np.pi * (time - 0.25))}
    >>> still = dict.fromkeys(["hip_tx", "hip_ty", "knee_angle", "ankle_angle"], 0 * time)
    >>> motion = bm.TimeSeries(time, swing | still)
    >>> bm.events_from_motion(eg.models.load("planar_leg"), motion).strikes["right"].round(3)
    array([0.25, 1.25])
    """
    skeleton = Skeleton(model, "numpy")
    sides = feet_by_side(model, feet)
    chains = [lineage(model, body) for body in sides.values()]
    shared = [body for body in chains[0] if all(body in chain for chain in chains)]
    if not shared:
        raise ArgumentError("No body joins the feet. Give a model with a pelvis, or one foot.")
    frames = {"pelvis": shared[0 if len(chains) > 1 else -1].origin}
    for side, body in sides.items():
        frames[f"{side} heel"], frames[f"{side} toe"] = _ends(skeleton, body)

    q = skeleton.coordinates(motion).stack()
    points = skeleton.poses(list(frames.values()), q, motion.t)["origin"]
    markers = motion.with_channels(dict(zip(frames, points.swapaxes(0, 1), strict=True)), "m")
    return events_from_markers(markers, {k: (f"{k} heel", f"{k} toe") for k in sides}, "pelvis")


def _ends(skeleton: Skeleton, foot: Body) -> tuple[Frame, Frame]:
    """Return the rearmost and the foremost of a foot's known points."""
    model = skeleton.model
    frames = [m.frame for m in model.parts_of(Marker) if m.placed]
    frames += [frame for joint in model.joints for frame in (joint.parent, joint.child)]
    frames = [foot.center, *(frame for frame in frames if frame.body is foot)]
    rotation = skeleton.poses([foot.origin], skeleton.start[None], np.zeros(1))["rotation"][0, 0]
    local = np.array([[nominal_value(model, x) for x in frame.position] for frame in frames])
    ahead = local @ rotation.T @ basis(upward(model))[0]
    if np.ptp(ahead) < 1e-6:
        raise ArgumentError(
            f"{foot.name!r} has no length along x in the starting pose, so its heel and toe are "
            "unknown. Add a Marker at each."
        )
    return frames[ahead.argmin()], frames[ahead.argmax()]
