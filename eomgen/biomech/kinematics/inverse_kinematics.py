"""Inverse kinematics, and its converse: where a motion puts the markers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from eomgen.biomech.data.signals import as_3d, resample
from eomgen.biomech.kinematics.coordinate_files import read_coordinates
from eomgen.biomech.kinematics.fitted_motion import checked_weight, fitted_motion
from eomgen.biomech.kinematics.pose_fit import PoseFit
from eomgen.biomech.kinematics.skeleton import Skeleton, match_names
from eomgen.biomech.kinematics.tree import check_tree
from eomgen.errors import ArgumentError, did_you_mean, listed, warn
from eomgen.formats.opensim.setup import IKSetup
from eomgen.formats.series import TimeSeries, in_si
from eomgen.model.markers import Marker
from eomgen.model.model import Model
from eomgen.numerics.arguments import interval, mapping, one_of, texts
from eomgen.numerics.arrays import Array
from eomgen.progress import Progress


@dataclass(frozen=True)
class MarkerFit:
    """The result of inverse kinematics.

    Attributes
    ----------
    motion : TimeSeries
        Every coordinate, the locked and coupled ones too, in rad or m.
    errors : TimeSeries
        Each fitted marker's distance from the model's, in m, and NaN where it is missing.
    """

    motion: TimeSeries
    errors: TimeSeries

    @property
    def summary(self) -> TimeSeries:
        """By frame, unweighted: `total_squared_error`, `marker_error_RMS`, `marker_error_max`."""
        errors = self.errors.stack()
        seen = np.isfinite(errors).sum(axis=1)
        total = np.where(seen, np.nansum(errors**2, axis=1), np.nan)
        columns = {
            "total_squared_error": total,
            "marker_error_RMS": np.sqrt(total / seen),
            "marker_error_max": np.fmax.reduce(errors, axis=1),
        }
        return self.errors.with_channels(
            columns, dict(zip(columns, ("m^2", "m", "m"), strict=True))
        )


def inverse_kinematics(
    model: Model,
    markers: TimeSeries,
    setup: IKSetup | None = None,
    *,
    weights: Mapping[str, float] | None = None,
    t_span: tuple[float, float] | None = None,
    backend: str = "auto",
) -> MarkerFit:
    """Find the coordinates that best fit measured markers.

    Each frame minimises the weighted mean of distance² over its visible markers, plus weight ×
    error² for each coordinate task, within the model's ranges. That is OpenSim's cost.

    Parameters
    ----------
    model : Model
        A tree with Marker parts, usually from `scale_model`.
    markers : TimeSeries
        Positions in m and the ground's axes, with NaN in gaps. Their names match the markers'
        labels in any letter case. Planar points are put in z = 0.
    setup : IKSetup, optional
        Marker weights, coordinate tasks and a time range. Markers that it omits have weight 0.
    weights : mapping of str to float, optional
        By label. They replace the setup's weights or, with no setup, the default of 1.
    t_span : (float, float), optional
        The first and last times to solve, in s. By default the setup's, or else the whole trial.
    backend : str, default "auto"
        As in `compile`.

    Returns
    -------
    MarkerFit

    Warns
    -----
    EomgenWarning
        If the markers do not determine a coordinate. It is NaN in those frames or, if that is all
        of them, stays near its starting value. Also if the fit is poor or does not converge.

    Examples
    --------
    >>> leg = eg.models.load("planar_leg")
    >>> pose = {"hip_tx": 0, "hip_ty": 1, "hip_angle": 0.3, "knee_angle": -0.5, "ankle_angle": 0}
    >>> motion = bm.TimeSeries([0], {name: [value] for name, value in pose.items()})
    >>> markers = bm.marker_positions(leg, motion)
    >>> bm.inverse_kinematics(leg, markers).motion["knee_angle"].round(4)
    array([-0.5])
    """
    skeleton = Skeleton(model, backend)
    if not isinstance(setup, IKSetup | None):
        raise ArgumentError(
            f"`setup` must be an IKSetup, not {setup!r:.80}. Use read_ik_setup(path), or weights=."
        )
    markers = in_si(markers, "The markers")
    t_span = (setup or IKSetup({})).t_span if t_span is None else interval(t_span, "`t_span`")
    markers = markers.between(*t_span)
    chosen, measured = choose_markers(model, markers, setup, weights)
    if unplaced := [m.label for m in chosen if not m.placed]:
        warn(
            f"The model does not say where on their bodies {listed(unplaced)} are, so they are not "
            "used. Place them with a static trial: scale_model, or --static."
        )
    used, fit = pose_problem(skeleton, chosen, measured, setup)
    with Progress("Fitting markers", len(fit.t)) as progress:
        track = fit.track(progress.advance)
    offsets = fit.positions(track.q) - measured.stack(m.label for m in used)
    distances = np.linalg.norm(offsets, axis=2)
    if (typical := np.nanmedian(distances)) > 0.1:
        warn(
            f"The markers lie typically {typical:.2g} m from the model's. "
            "Check their unit, their labels, the laboratory's axes and the model's size."
        )
    errors = dict(zip([m.label for m in used], distances.T, strict=True))
    motion = fitted_motion(skeleton, track, markers, "markers")
    return MarkerFit(motion, markers.with_channels(errors, "m"))


def choose_markers(
    model: Model, markers: TimeSeries, setup: IKSetup | None, weights: Mapping[str, float] | None
) -> tuple[dict[Marker, float], TimeSeries]:
    """Return the weights of the model's markers that the trial has, and those markers by label."""
    own, markers = _by_label(model), in_si(markers, "The markers")
    channels = match_names(own, markers)
    matching = list(channels.values())
    channels = {label: name for label, name in channels.items() if np.isfinite(markers[name]).any()}
    if matching and not channels:
        raise ArgumentError(f"{listed(matching)} are gaps at every time. Choose other times.")
    weight = dict.fromkeys(own, 0.0 if setup else 1.0)
    weights = {} if weights is None else mapping(weights, "`weights`", "{'toe': 10}")
    for given in (setup.marker_weights if setup else {}, weights):
        labels = match_names(given, own)
        for name, value in given.items():
            value = checked_weight("Marker", name, value)
            if name in labels or given is weights:  # A setup may serve other models too.
                weight[one_of(labels.get(name, name), own, "marker")] = value
    chosen = {own[label]: weight[label] for label in channels if weight[label]}
    if not any(marker.placed for marker in chosen):
        raise ArgumentError(
            f"No marker matches. The model places {listed(k for k in own if own[k].placed)}"
            + (f", the weights are for {listed(setup.marker_weights)}" if setup else "")
            + f", and the trial has {listed(markers) or 'none'}. Rename those of one."
        )
    asked = [name for name, value in setup.marker_weights.items() if value] if setup else []
    found = match_names(asked, channels)
    if missing := [name for name in asked if name not in found]:
        warn(f"The setup weights {listed(missing)}, which the model or the trial lacks.")
    measured = markers.with_channels({label: markers[name] for label, name in channels.items()})
    return chosen, as_3d(measured)


def _by_label(model: Model) -> dict[str, Marker]:
    check_tree(model)
    own: dict[str, Marker] = {}
    for marker in model.parts_of(Marker):
        if own.setdefault(marker.label, marker) is not marker:
            raise ArgumentError(f"Two markers are labelled {marker.label!r}. Remove or rename one.")
    if not own:
        raise ArgumentError(f"Model {model.name!r} has no markers. Add a Marker for each.")
    return own


def pose_problem(
    skeleton: Skeleton, chosen: Mapping[Marker, float], measured: TimeSeries, setup: IKSetup | None
) -> tuple[list[Marker], PoseFit]:
    """Return the chosen markers that are placed, and the problem of fitting them."""
    used = [marker for marker in chosen if marker.placed]
    weights = np.array([chosen[marker] for marker in used])
    target, time = measured.stack(marker.label for marker in used), measured.t
    seen = np.isfinite(target).all(axis=2, keepdims=True)
    weight = np.repeat(seen * weights[:, None] / weights.mean(), 3, axis=2)
    task_target, task_weight = _coordinate_tasks(skeleton, setup, measured)
    # Simbody divides the markers' term by the weight of those seen, and not the coordinates' terms.
    total = weight[..., 0].sum(axis=1, keepdims=True)
    task_weight *= np.where(total > 0, total, 1)
    target, weight = (x.reshape(len(time), -1) for x in (np.where(seen, target, 0), weight))
    locate = skeleton.locator(used)
    return used, PoseFit(skeleton, locate, time, target, weight, task_target, task_weight)


def _coordinate_tasks(
    skeleton: Skeleton, setup: IKSetup | None, measured: TimeSeries
) -> tuple[Array, Array]:
    """Return each plain coordinate's target and weight, by frame."""
    names = [skeleton.names[i] for i in skeleton.plain]
    task_target = np.tile(skeleton.start[skeleton.plain], (len(measured.t), 1))
    task_weight = np.zeros_like(task_target)
    tasks = setup.coordinate_tasks if setup else {}
    own = match_names(tasks, skeleton.units)
    for name, (weight, target) in tasks.items():
        if not weight or own.get(name) in skeleton.locked:
            continue
        if own.get(name) not in names:
            raise ArgumentError(
                f"The setup has a task for {name!r}, which is not a free coordinate of the model."
                + did_you_mean(name, names)
            )
        i = names.index(own[name])
        task_weight[:, i] = weight
        if setup and target == "file":
            task_target[:, i] = _target_from_file(skeleton, setup, name, measured)
        elif target != "default":
            task_target[:, i] = target
    return np.nan_to_num(task_target), np.where(np.isnan(task_target), 0, task_weight)


def _target_from_file(skeleton: Skeleton, setup: IKSetup, name: str, measured: TimeSeries) -> Array:
    if setup.coordinate_file is None:
        raise ArgumentError(f"The task for {name!r} is from_file. Name a <coordinate_file>.")
    table = read_coordinates(setup.coordinate_file, skeleton.model)
    column = match_names([name], table).get(name, name)
    return resample(table.select(column), measured.t, method="linear")[column]


def marker_positions(
    model: Model, motion: TimeSeries, names: Iterable[str] | None = None, *, backend: str = "auto"
) -> TimeSeries:
    """Compute where a motion puts the model's markers.

    Parameters
    ----------
    model : Model
        A tree with Marker parts.
    motion : TimeSeries
        The coordinates by name, in rad or m. One that is absent stays at its starting value, with a
        warning.
    names : str or iterable of str, optional
        The markers' labels. By default, all that are placed.
    backend : str, default "auto"
        As in `compile`.

    Returns
    -------
    TimeSeries
        By label, positions of shape (time, 3), in m and the ground's axes.

    Examples
    --------
    >>> leg = eg.models.load("planar_leg")
    >>> pose = {"hip_tx": 0, "hip_ty": 1, "hip_angle": 0.3, "knee_angle": -0.5, "ankle_angle": 0}
    >>> motion = bm.TimeSeries([0], {name: [value] for name, value in pose.items()})
    >>> bm.marker_positions(leg, motion)["knee"].round(3)
    array([[0.126, 0.593, 0.   ]])
    """
    own = {label: marker for label, marker in _by_label(model).items() if marker.placed}
    labels = list(own) if names is None else texts(names, "`names`")
    for label in (label for label in labels if label not in own):
        raise ArgumentError(f"The model places no marker {label!r}.{did_you_mean(label, own)}")
    skeleton = Skeleton(model, backend)
    q = skeleton.coordinates(motion).stack()
    points = skeleton.positions([own[label] for label in labels], q, motion.t)
    return motion.with_channels(dict(zip(labels, points.swapaxes(0, 1), strict=True)), "m")
