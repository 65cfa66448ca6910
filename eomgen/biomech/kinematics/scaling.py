"""Fitting a model's size, and its markers' places, to one subject."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from eomgen.biomech.kinematics.anatomy import mirrored
from eomgen.biomech.kinematics.inverse_kinematics import choose_markers
from eomgen.biomech.kinematics.osim_resizing import resized_with_file
from eomgen.biomech.kinematics.resizing import Resizing, cylinder_inertias, with_rest_lengths
from eomgen.biomech.kinematics.scale_tool import measured_factors, placed_markers
from eomgen.biomech.kinematics.size_fit import SizeFit, fit_sizes
from eomgen.biomech.kinematics.skeleton import match_names, nominal_value
from eomgen.biomech.kinematics.static_pose import Place, places
from eomgen.biomech.kinematics.tree import check_model
from eomgen.errors import ArgumentError, listed, warn
from eomgen.formats.opensim.marker_set import (
    MarkerSet,
    fixed_markers,
    read_marker_set,
    with_markers,
)
from eomgen.formats.opensim.scale_setup import ScaleSetup
from eomgen.formats.opensim.setup import IKSetup
from eomgen.formats.opensim.source import OsimSource
from eomgen.formats.series import TimeSeries
from eomgen.model.beams import check_rigid
from eomgen.model.markers import Marker
from eomgen.model.model import Model
from eomgen.numerics.arguments import check_flags, mapping, number, numbers, one_of, texts
from eomgen.numerics.arrays import Array

# Past these, a factor is more likely a fault in the markers than the subject's build.
_MAX_FROM_MEDIAN = 1.3
_MAX_BETWEEN_SIDES = 1.1
_OVERALL = 1 / 3, 2
_STRAY = 0.15  # How far a landmark may lie from the model's, as a fraction of the markers' spread.
_MAX_SCATTER = 0.06  # The same, for all of them, along each axis.
_CHECK = "Check their labels, their unit, and the model's markers."


@dataclass(frozen=True)
class Scaling:
    """A model scaled to a subject. Printing it shows the factors, and where each came from.

    Attributes
    ----------
    model : Model
    factors : dict of str to ndarray
        By body: its three scale factors, along its own axes.
    moved : dict of str to float
        By label: how far a marker's mean measured position in its body lies from where scaling
        alone put it, in m. For a landmark, a large distance means that it is misplaced or
        mislabelled.
    origins : dict of str to str
        By body: what set its factors, in words.
    uncertainty : dict of str to float
        By body: the standard deviation of a factor that was fitted to the markers.
    landmarks : tuple of str
        The labels of the markers whose places had a say in that fit.
    """

    model: Model
    factors: dict[str, Array]
    moved: dict[str, float]
    origins: dict[str, str] = field(default_factory=dict)
    uncertainty: dict[str, float] = field(default_factory=dict)
    landmarks: tuple[str, ...] = ()

    def __str__(self) -> str:
        rows = [("Body", "Factor", "From")]
        for body, three in self.factors.items():
            text = " ".join(f"{x:.3f}" for x in (three if np.ptp(three) else three[:1]))
            text += f" ± {self.uncertainty[body]:.3f}" if body in self.uncertainty else ""
            rows.append((body, text, self.origins.get(body, "")))
        first, second = (max(len(row[i]) for row in rows) for i in (0, 1))
        lines = [f"{a:{first}}  {b:{second}}  {c}".rstrip() for a, b, c in rows]
        labels = [x for x in self.moved if x in self.landmarks or not self.landmarks]
        if labels:
            rms = math.sqrt(np.mean([self.moved[label] ** 2 for label in labels]))
            worst = max(labels, key=self.moved.__getitem__)
            lines.append(
                f"{len(labels)} {'landmarks' if self.landmarks else 'markers'} lay "
                f"{1000 * rms:.0f} mm RMS from the scaled model's, and at most "
                f"{1000 * self.moved[worst]:.0f} mm ({worst})."
            )
        if others := [label for label in self.moved if label not in labels]:
            lines.append(f"No say in size: {', '.join(others)}.")
        return "\n".join(lines)


def scale_model(
    model: Model,
    static: TimeSeries | None = None,
    mass: float | None = None,
    *,
    factors: Mapping[str, float | Sequence[float]] | None = None,
    setup: ScaleSetup | IKSetup | None = None,
    weights: Mapping[str, float] | None = None,
    move_markers: bool = True,
    backend: str = "auto",
    markers: MarkerSet | None = None,
    landmarks: Iterable[str] | None = None,
) -> Scaling:
    """Scale each body to fit a subject's markers, then move the model's markers onto them.

    Given a ScaleSetup, it does what OpenSim's Scale tool does. Otherwise one factor for each body
    is fitted to the bony landmarks, together with the pose, so a moving trial serves too. A
    muscle's fibres and tendon grow as its path does in the starting pose.

    Parameters
    ----------
    model : Model
        It is not changed.
    static : TimeSeries, optional
        The markers of a static trial, in m. By default they are read from the files that a
        ScaleSetup names. With neither, only `factors`, `mass` and `markers` apply.
    mass : float, optional
        The whole model's new mass, in kg, distributed as before unless a ScaleSetup says otherwise.
        By default it is that setup's, or else the masses stay.
    factors : mapping of str to float or (float, float, float), optional
        Fixed factors for some bodies: one, or three along the body's axes.
    setup : ScaleSetup or IKSetup, optional
        From `read_scale_setup`. An IKSetup only gives the fit its weights and coordinate tasks.
    weights : mapping of str to float, optional
        As in `inverse_kinematics`. A marker of weight 0 is not fitted, but is still moved.
    move_markers : bool, default True
        If False, only the markers that were not yet placed are moved.
    backend : str, default "auto"
        As in `compile`.
    markers : MarkerSet, optional
        From `read_marker_set`, to put on the model first. By default, that of a ScaleSetup.
    landmarks : iterable of str, optional
        The labels of the markers that are on bony points, and so have a say in size. By default,
        all that are placed but those along the shaft of a long bone: wands and clusters.

    Returns
    -------
    Scaling

    Warns
    -----
    EomgenWarning
        Of implausible factors, and of landmarks that lie far from the model's.

    Examples
    --------
    >>> leg = eg.models.load("planar_leg")
    >>> pose = {"hip_tx": 0, "hip_ty": 1, "hip_angle": 0.3, "knee_angle": -0.5, "ankle_angle": 0}
    >>> motion = bm.TimeSeries([0], {name: [value] for name, value in pose.items()})
    >>> larger = bm.scale_model(leg, factors={"thigh": 1.1, "shank": 1.1, "foot": 1.1}).model
    >>> bm.scale_model(leg, bm.marker_positions(larger, motion)).factors["thigh"].round(2)
    array([1.1, 1.1, 1.1])
    """
    check_flags(move_markers=move_markers)
    check_model(model)
    given = {} if factors is None else _checked(model, factors)
    if not isinstance(setup, ScaleSetup | IKSetup | None):
        raise ArgumentError(
            f"`setup` must be a ScaleSetup or an IKSetup, not {setup!r:.80}. "
            "Use read_scale_setup(path) or read_ik_setup(path)."
        )
    tool = setup if isinstance(setup, ScaleSetup) else None
    mass = tool.mass if tool and mass is None else mass
    if mass is not None:
        _check_mass(model, mass := number(mass, "`mass`"))
    if markers is None and tool and tool.marker_set_file:
        markers = read_marker_set(tool.marker_set_file)
    model = model if markers is None else with_markers(model, markers)
    subject = _Subject(model, mass, markers, move_markers)

    if isinstance(setup, ScaleSetup):
        if landmarks is not None:
            raise ArgumentError("A ScaleSetup has its own measurements. Leave out `landmarks`.")
        return _by_setup(subject, setup, static, given, weights, backend)
    if static is None:
        if not (setup is None and weights is None and landmarks is None):
            warn(
                "`setup`, `weights` and `landmarks` are for a `static` trial, and without one are "
                "not used."
            )
        every = {body.name: given.get(body.name, np.ones(3)) for body in model.bodies}
        origins = {body: "given" if body in given else "not scaled" for body in every}
        return Scaling(subject.resized(every), every, {}, origins)

    chosen, measured = choose_markers(model, static, setup, weights)
    labels = None if landmarks is None else _labels(model, landmarks)
    return _by_fit(
        subject, fit_sizes(model, chosen, measured, given, labels, setup, backend), given
    )


@dataclass(frozen=True)
class _Subject:
    """The generic model, and what is asked of it whichever way the factors are found."""

    model: Model
    mass: float | None
    markers: MarkerSet | None
    move_markers: bool

    def resized(self, factors: Mapping[str, Array], setup: ScaleSetup | None = None) -> Model:
        model, by_volume = self.model, setup and not setup.preserve_mass_distribution
        masses = {name: float(three.prod()) if by_volume else 1 for name, three in factors.items()}
        if self.mass is not None:
            total = sum(nominal_value(model, b.mass) * masses[b.name] for b in model.bodies)
            masses = {name: ratio * self.mass / total for name, ratio in masses.items()}
        inertias = cylinder_inertias(model, factors, always=setup is not None)
        if isinstance(model.source, OsimSource):
            with suppress(ArgumentError):  # Parameters with no value, or many, fit in no file.
                return resized_with_file(model, factors, masses, inertias, self._flags)
        scaled = Resizing(factors, masses, inertias).model(model)
        scaled.source = None
        return with_rest_lengths(scaled, model)

    @property
    def _flags(self) -> dict[str, bool]:
        return {label: x.fixed for label, x in self.markers.markers.items()} if self.markers else {}

    def place(self, scaled: Model, found: Mapping[str, Place]) -> dict[str, float]:
        """Move the scaled model's markers, and return how far from its own each was."""
        fixed = {label for label, is_fixed in self._flags.items() if is_fixed}
        fixed |= fixed_markers(scaled.source) if isinstance(scaled.source, OsimSource) else set()
        seen = [marker for marker in scaled.parts_of(Marker) if marker.label in found]
        moving = [m for m in seen if not m.placed or (self.move_markers and m.label not in fixed)]
        scaled.remove(*(marker.name for marker in moving))
        for marker in moving:
            frame = marker.frame.base.at(*found[marker.label].position)
            scaled.add(replace(marker, frame=frame, placed=True))
        return {marker.label: found[marker.label].distance for marker in seen if marker.placed}


def _by_setup(
    subject: _Subject,
    setup: ScaleSetup,
    static: TimeSeries | None,
    given: Mapping[str, Array],
    weights: Mapping[str, float] | None,
    backend: str,
) -> Scaling:
    factors, origins = measured_factors(subject.model, setup, static)
    factors, origins = factors | dict(given), origins | dict.fromkeys(given, "given")
    _warn_of_implausible(factors, [body for body in origins if "measurement" in origins[body]])
    scaled, moved = subject.resized(factors, setup), {}
    scaled.name = setup.name or scaled.name
    if setup.placer:
        found, absent = placed_markers(scaled, setup, static, weights, backend)
        scaled.remove(*(m.name for m in scaled.parts_of(Marker) if m.label in absent))
        moved = subject.place(scaled, found)
        if (typical := np.median([*moved.values()] or 0)) > 0.1:
            warn(f"The markers lie typically {typical:.2g} m from the scaled model's. {_CHECK}")
    elif weights is not None:
        warn("`weights` are for placing the markers, which the setup does not do.")
    return Scaling(scaled, factors, moved, {b: x or "not scaled" for b, x in origins.items()})


def _by_fit(subject: _Subject, fit: SizeFit, given: Mapping[str, Array]) -> Scaling:
    found = {name: np.full(3, size) for name, size in fit.factors.items()} | dict(given)
    factors = {body.name: found[body.name] for body in subject.model.bodies}
    _warn_of_implausible(factors, fit.uncertainty)
    scaled = subject.resized(factors)
    moved = subject.place(scaled, places(fit.skeleton, fit.q, fit.frames))
    strays = [x for x in fit.landmarks if moved.get(x, 0) > _STRAY * fit.spread]
    if fit.scatter > _MAX_SCATTER * fit.spread:
        warn(f"The landmarks fit the model badly, so the factors cannot be trusted. {_CHECK}")
    elif strays:
        warn(
            f"{listed(strays)} lie up to {1000 * max(moved[x] for x in strays):.0f} mm from the "
            "scaled model's landmarks, and had little say in size. Check their labels."
        )
    origins = dict.fromkeys(factors, "its neighbours") | dict.fromkeys(given, "given")
    origins |= dict.fromkeys(fit.uncertainty, "the fit")
    uncertainty = {body: x * fit.factors[body] for body, x in fit.uncertainty.items()}
    return Scaling(scaled, factors, moved, origins, uncertainty, tuple(fit.landmarks))


def _warn_of_implausible(factors: Mapping[str, Array], measured: Collection[str]) -> None:
    if not measured:
        return
    median, faults = float(np.median([factors[body] for body in measured])), []
    if not _OVERALL[0] < median < _OVERALL[1]:
        faults.append(f"the subject is {median:.3g} times the model's size")
    for body in measured:
        furthest = factors[body][np.abs(np.log(factors[body] / median)).argmax()]
        if not 1 / _MAX_FROM_MEDIAN < furthest / median < _MAX_FROM_MEDIAN:
            faults.append(f"{body!r} has {furthest:.2f}, where the median is {median:.2f}")
    for a, b in mirrored(measured):
        if np.abs(np.log(factors[a] / factors[b])).max() > math.log(_MAX_BETWEEN_SIDES):
            faults.append(f"{a!r} has {factors[a].mean():.2f} and {b!r} {factors[b].mean():.2f}")
    if faults:
        warn(f"These scale factors are implausible: {'; '.join(faults)}. Check the markers.")


def _labels(model: Model, landmarks: Iterable[str]) -> list[str]:
    own = [marker.label for marker in model.parts_of(Marker)]
    found = match_names(names := texts(landmarks, "`landmarks`"), own)
    return [one_of(found.get(name, name), own, "marker") for name in names]


def _checked(model: Model, factors: Mapping[str, Any]) -> dict[str, Array]:
    names, found = [body.name for body in model.bodies], {}
    for name, given in mapping(factors, "`factors`", "{'femur': 1.1}").items():
        value = numbers(given, f"The factor of {name!r}")
        if value.shape not in ((), (3,)) or not all(0 < x < math.inf for x in value.flat):
            raise ArgumentError(f"The factor of {name!r} is {value}. Give one or three, above 0.")
        found[one_of(name, names, "body")] = np.full(3, value)
    return found


def _check_mass(model: Model, mass: float) -> None:
    check_rigid((x for x in model.bodies if x.varies), "Scaling the mass", "Leave out `mass`.")
    total = sum(nominal_value(model, body.mass) for body in model.bodies)
    if not (0 < mass < math.inf and total > 0):
        raise ArgumentError(f"mass is {mass}, and the model's {total:g}. Both must be above 0 kg.")
    if mass > 3 * total:
        warn(
            f"The model weighs {total:.3g} kg, and is scaled to {mass:g} kg. If it is only part of "
            "a body, give the mass of that part."
        )
