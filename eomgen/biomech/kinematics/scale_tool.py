"""The two steps of OpenSim's Scale tool: factors from distances, and a pose to place markers in."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from eomgen.biomech.data.signals import as_3d
from eomgen.biomech.kinematics.coordinate_files import read_coordinates
from eomgen.biomech.kinematics.inverse_kinematics import (
    choose_markers,
    pose_problem,
)
from eomgen.biomech.kinematics.pose_fit import TIGHT_TOLERANCE
from eomgen.biomech.kinematics.resizing import skeleton_of
from eomgen.biomech.kinematics.skeleton import Skeleton, match_names
from eomgen.biomech.kinematics.static_pose import (
    Place,
    averaged,
    facing_anywhere,
    first_poses,
    places,
)
from eomgen.errors import ArgumentError, did_you_mean, listed, warn
from eomgen.formats.lab.text import TextFile
from eomgen.formats.lab.trc import read_trc
from eomgen.formats.opensim.scale_setup import Measurement, ScaleSetup
from eomgen.formats.opensim.setup import CoordinateTask, IKSetup
from eomgen.formats.series import SAME_TIME, TimeSeries, in_si
from eomgen.formats.units import to_si
from eomgen.model.markers import Marker
from eomgen.model.model import Model
from eomgen.numerics.arrays import Array


def measured_factors(
    model: Model, setup: ScaleSetup, static: TimeSeries | None
) -> tuple[dict[str, Array], dict[str, str]]:
    """Return each body's factors, and what last set those of its axes: "" if nothing did."""
    factors = {body.name: np.ones(3) for body in model.bodies}
    origins = {name: [""] * 3 for name in factors}
    if any(isinstance(step, Measurement) for step in setup.steps):
        own, trial = _in_default_pose(model), _trial(static, setup.marker_file, setup.t_span)
    unknown = []
    for step in setup.steps:
        if isinstance(step, Measurement):
            factor, origin = _ratio(step, own, trial), f"measurement {step.name!r}"
            found = {
                b: [factor if x in axes else math.nan for x in "xyz"]
                for b, axes in step.axes.items()
            }
        else:
            found, origin = {body: list(three) for body, three in step.items()}, "manual"
        unknown += [body for body in found if body not in factors and body != "ground"]
        for body in found.keys() & factors.keys():
            for i in np.flatnonzero(np.isfinite(found[body])):
                factors[body][i], origins[body][i] = found[body][i], origin
    # One setup often serves several models, so a body that is absent matters only beside one unset.
    if unknown and (unset := [body for body, three in origins.items() if not any(three)]):
        warn(
            f"The setup scales {listed(dict.fromkeys(unknown))}, which the model lacks, and not "
            f"{listed(unset)}. Check the bodies' names."
        )
    return factors, {b: ", ".join(filter(None, dict.fromkeys(x))) for b, x in origins.items()}


def _in_default_pose(model: Model) -> dict[str, Array]:
    markers = [marker for marker in model.parts_of(Marker) if marker.placed]
    if not markers:
        raise ArgumentError(f"Model {model.name!r} has no markers to measure. Give a marker set.")
    s = Skeleton(skeleton_of(model), "numpy")
    points = s.positions(markers, s.start[None], np.zeros(1))[0]
    return {marker.label: point for marker, point in zip(markers, points, strict=True)}


def _ratio(measurement: Measurement, own: dict[str, Array], trial: TimeSeries) -> float:
    """Return a measurement's factor or, with a warning, NaN."""
    labels = [label for pair in measurement.pairs for label in pair]
    ours, theirs = match_names(labels, own), match_names(labels, trial)
    unused = f"The measurement {measurement.name!r} is not used"
    for what, found, known in (("model", ours, own), ("trial", theirs, trial)):
        if absent := [label for label in labels if label not in found]:
            hint = did_you_mean(absent[0], known)
            warn(f"{unused}: the {what} has no marker {listed(dict.fromkeys(absent))}.{hint}")
            return math.nan
    ratios = []
    for a, b in measurement.pairs:
        distances = np.linalg.norm(trial[theirs[a]] - trial[theirs[b]], axis=1)
        length = np.linalg.norm(own[ours[a]] - own[ours[b]])
        if not length or not (distances > 0).any():
            warn(f"{unused}: {a!r} and {b!r} coincide, or are never seen together in those times.")
            return math.nan
        ratios.append(np.nanmean(distances) / length)
    if not ratios:
        warn(f"{unused}: it has no pair of markers.")
    return float(np.mean(ratios)) if ratios else math.nan


def _trial(static: TimeSeries | None, file: Path | None, span: tuple[float, float]) -> TimeSeries:
    """Return the fewest frames that enclose a span, or the nearest frame if it is outside them."""
    if static is None and file is None:
        raise ArgumentError("The setup names no <marker_file>. Give the static trial as well.")
    trial = in_si(read_trc(file or "") if static is None else static, "The markers")
    if span[0] > trial.t[-1] + SAME_TIME or (span[1] < trial.t[0] - SAME_TIME and span != (-1, -1)):
        warn(
            f"The setup's time range, {span[0]:g} to {span[1]:g} s, lies outside the trial, "
            f"{trial.t[0]:g} to {trial.t[-1]:g} s. As in OpenSim, only the nearest frame is used."
        )
    first = max(int(np.searchsorted(trial.stamps, span[0] + SAME_TIME)) - 1, 0)
    frames = slice(first, max(first, int(np.searchsorted(trial.stamps, span[1] - SAME_TIME))) + 1)
    vectors = {name: x[frames] for name, x in trial.items() if x.ndim > 1}
    return as_3d(TimeSeries(trial.t[frames], vectors, "m"))


def placed_markers(
    model: Model,
    setup: ScaleSetup,
    static: TimeSeries | None,
    weights: Mapping[str, float] | None,
    backend: str,
) -> tuple[dict[str, Place], list[str]]:
    """Fit one pose to the mean markers. Return their places, and the labels not in the trial."""
    assert setup.placer is not None
    trial = _trial(static, setup.placer.marker_file, setup.placer.t_span)
    _warn_of_movement(trial, setup.max_marker_movement, setup.placer.marker_file)
    labels = [marker.label for marker in model.parts_of(Marker)]
    present = match_names(labels, trial)
    tasks = _fixed_targets(model, setup.placer, trial.t[0])
    # With no marker task at all, OpenSim tracks every marker.
    tasks = replace(tasks, marker_weights=tasks.marker_weights or dict.fromkeys(present, 1.0))
    chosen, measured = choose_markers(model, averaged(trial), tasks, weights)
    skeleton = Skeleton(facing_anywhere(model), backend)
    used, fit = pose_problem(skeleton, chosen, measured, tasks)
    q = fit.solve(first_poses(fit, used), np.zeros(1, np.intp), TIGHT_TOLERANCE, 1000).q
    if unseen := [label for label in present if label not in measured]:
        warn(f"{listed(unseen)} are gaps throughout the setup's time range, and are not moved.")
    return places(skeleton, q, measured), [label for label in labels if label not in present]


def _fixed_targets(model: Model, placer: IKSetup, time: float) -> IKSetup:
    """Look up the targets that are in the coordinate file, which may have only one row."""
    tasks = dict(placer.coordinate_tasks)
    wanted = [name for name, task in tasks.items() if task.weight and task.target == "file"]
    if not wanted or placer.coordinate_file is None:
        return placer
    table = read_coordinates(placer.coordinate_file, model)
    columns = match_names(wanted, table)
    for name in wanted:
        target = float(np.interp(time, table.t, table[columns.get(name, name)]))
        tasks[name] = CoordinateTask(tasks[name].weight, target)
    return replace(placer, coordinate_tasks=tasks)


def _warn_of_movement(trial: TimeSeries, most: float, file: Path | None) -> None:
    """`most` is in the unit of the setup's TRC file or, where that is not at hand, in mm."""
    if most == math.inf:
        return
    header = []
    if file and file.suffix.casefold() == ".trc" and file.is_file():
        header = TextFile(file).lines[1:3]
    units = filter(None, (to_si(word) for line in header for word in line.words()))
    most *= next((factor for unit, factor in units if unit == "m"), 0.001)
    ranges = {k: np.fmax.reduce(x) - np.fmin.reduce(x) for k, x in trial.items()}
    if moving := [label for label, extent in ranges.items() if extent.max() > most]:
        warn(
            f"{listed(moving)} move by more than the setup's <max_marker_movement>, "
            f"{1000 * most:g} mm. Choose a time range in which the subject is still."
        )
