"""Static optimisation: the least activation that gives a trial's joint moments."""

import math
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, NamedTuple, Unpack

import numpy as np

from eomgen.biomech.data.trial import TrialOptions, shows_trial_options
from eomgen.biomech.kinematics.skeleton import Skeleton
from eomgen.biomech.kinematics.tree import check_tree
from eomgen.biomech.kinetics.inverse_dynamics import (
    Axes,
    JointLoads,
    inverse_dynamics,
    skeleton_and_state,
)
from eomgen.biomech.kinetics.least_effort import least_effort
from eomgen.biomech.muscles.musculature import Musculature
from eomgen.errors import ArgumentError, SolverError, did_you_mean, listed, warn
from eomgen.formats.opensim.external_loads import ExternalLoad
from eomgen.formats.series import TimeSeries
from eomgen.model.loads import Load
from eomgen.model.model import Model
from eomgen.model.symbols import name_of
from eomgen.numerics.arguments import check_flags, number
from eomgen.numerics.arrays import Array, Mask
from eomgen.numerics.labels import by_label

MIN_MOMENT_ARM = 1e-10  # Metres: a moment arm under this is rounding.


class Reserve(NamedTuple):
    """How much a reserve or residual actuator was used over a trial.

    Attributes
    ----------
    strength : float
        The effort that costs as much as a fully active muscle, in N or N m.
    peak, rms : float
        The largest size of its effort, and the root mean square, in N or N m.
    share : float
        `peak` as a fraction of the peak of the coordinate's net moment or force.
    """

    strength: float
    peak: float
    rms: float
    share: float


class MuscleForces:
    """The result of static optimisation. A frame with a gap holds NaN.

    Attributes
    ----------
    activations : TimeSeries
        By muscle, from its `min_activation` to 1.
    forces : TimeSeries
        By muscle: the tension in its tendon, in N.
    reserves : TimeSeries
        What the muscles left to the actuators, in N or N m: `reserve_{coordinate}`, or
        `residual_{coordinate}` at a root that no muscle moves.
    net : JointLoads
        The trial's inverse dynamics.
    """

    def __init__(
        self,
        net: JointLoads,
        musculature: Musculature,
        ideal: bool,
        passive: bool,
        reserves: float | Mapping[str, float],
        residuals: float,
    ) -> None:
        self.net, self._musculature = net, musculature
        skeleton, self._time = musculature.skeleton, net.trial.t
        self._q, u, *_ = skeleton_and_state(net)[1]
        self._u, self._ideal = u, ideal
        self._fibers = fibers = musculature.fibers(self._q, u, self._time)
        self._arms = arms = musculature.moment_arms(self._q, self._time)
        spanned = np.asarray((np.abs(arms) > MIN_MOMENT_ARM).any(axis=(0, 2)))
        actuators = _actuators(skeleton, spanned, reserves, residuals)
        rows = [i for i, _ in actuators.values()]
        self._strengths = np.array([strength for _, strength in actuators.values()])

        capacity = fibers.max_force if ideal else fibers.capacity
        passive_force = fibers.passive if passive else np.zeros_like(capacity)
        self._tau = tau = net.generalized_forces.stack()[:, rows]
        arms, held = arms[:, rows], spanned[rows]
        needed = tau - (arms @ passive_force[..., None])[..., 0]
        gains = arms[:, held] * capacity[:, None]
        # A tendon cannot push, though a damped fibre that shortens would have it do so.
        pushing = np.divide(
            -passive_force, capacity, out=np.zeros_like(passive_force), where=capacity > 0
        )
        lowest = np.clip(pushing, musculature.min_activation, 1)
        names = np.array(skeleton.speed_names)[rows][held]
        activations = self._solve(gains, needed[:, held], self._strengths[held], lowest, names)
        forces = np.maximum(activations * capacity + passive_force, 0)
        self.activations, self.forces = self._series(activations, "1"), self._series(forces, "N")

        units = dict(zip(actuators, np.where(skeleton.is_angular[rows], "N*m", "N"), strict=True))
        shortfall = dict(zip(actuators, (tau - (arms @ forces[..., None])[..., 0]).T, strict=True))
        self.reserves = self.forces.with_channels(shortfall, {k: str(x) for k, x in units.items()})

    def _solve(self, gains: Array, tau: Array, slack: Array, lowest: Array, names: Any) -> Array:
        activations, full = np.full_like(lowest, np.nan), np.ones(lowest.shape[1])
        for i in np.flatnonzero(np.isfinite(gains.sum(axis=(1, 2)) + tau.sum(axis=1))):
            found = least_effort(gains[i], tau[i], slack, lowest[i], full)
            if found is None:
                near = least_effort(gains[i], tau[i], np.where(slack, slack, 0.1), lowest[i], full)
                missed = tau[i] - gains[i] @ (lowest[i] if near is None else near)
                shortfall = np.where(slack, 0, np.abs(missed))
                raise SolverError(
                    f"At {self._time[i]:g} s the muscles cannot produce the motion: "
                    f"{str(names[shortfall.argmax()])!r} is left {shortfall.max():.3g} short. "
                    "Give it a reserve above 0, or stronger muscles."
                )
            activations[i] = found
        return activations

    @cached_property
    def reserve_use(self) -> dict[str, Reserve]:
        """By name in `reserves`. A large `share` means that the muscle forces there are too low."""
        use = {}
        for name, strength, tau in zip(self.reserves, self._strengths, self._tau.T, strict=True):
            seen = np.isfinite(self.reserves[name])
            size, net_peak = np.abs(self.reserves[name][seen]), np.abs(tau[seen]).max(initial=0)
            peak, rms = size.max(initial=0), math.sqrt(size @ size / max(len(size), 1))
            fraction = peak / net_peak if net_peak else math.inf if peak else 0
            use[name] = Reserve(float(strength), float(peak), rms, float(fraction))
        return use

    @property
    def lengths(self) -> TimeSeries:
        """The length of each muscle with its tendon, in m."""
        return self._series(self._fibers.path_length, "m")

    @property
    def fiber_lengths(self) -> TimeSeries:
        """The length of each muscle's fibres, with the tendon rigid, in m."""
        return self._series(self._fibers.length, "m")

    @cached_property
    def metabolic_rates(self) -> TimeSeries:
        """The power that each muscle consumes, in W, as in `measure.metabolic_rate`."""
        state = self._q, self._u, self._time, self.activations.stack()
        return self._series(self._musculature.metabolic_rates(*state, self._ideal), "W")

    def moment_arms(self, coordinate: str) -> TimeSeries:
        """Compute each muscle's moment arm about a coordinate: -dL/dq, couplings included.

        Parameters
        ----------
        coordinate : str
            An independent coordinate, or a speed of a joint that has a quaternion.

        Returns
        -------
        TimeSeries
            By muscle: in m about an angle, and without unit along a translation. It is positive
            where tension tends to increase the coordinate.
        """
        skeleton = self._musculature.skeleton
        if (coordinate := name_of(coordinate)) not in (names := skeleton.speed_names):
            raise ArgumentError(f"{coordinate!r} is not free.{did_you_mean(coordinate, names)}")
        i = names.index(coordinate)
        return self._series(self._arms[:, i], "m" if skeleton.is_angular[i] else "1")

    def contact(self, axes: Axes = "ground") -> TimeSeries:
        """Compute the load that each joint itself bears, with the muscles pressing it together.

        `net.reactions` is the sum of this and the muscles' pull across the joint, and is often
        several times smaller. The reserves count as part of the joint.

        Parameters
        ----------
        axes : {"ground", "child", "parent"}, default "ground"
            The body in whose axes the components are written.

        Returns
        -------
        TimeSeries
            The vectors `{joint}_contact_force`, in N, and `{joint}_contact_moment`, in N m about
            the child's joint frame. They act on the child.
        """
        net = self.net.reactions(axes)
        added = self._musculature.joint_reactions(self._q, self._time, self.forces.stack(), axes)
        total = net.with_channels(dict(zip(net, (net.stack() + added).swapaxes(0, 1), strict=True)))
        return total.rename({name: "_contact_".join(name.rsplit("_", 1)) for name in net})

    def _series(self, values: Array, unit: str) -> TimeSeries:
        names = (muscle.name for muscle in self._musculature.muscles)
        return self.net.trial.position.with_channels(dict(zip(names, values.T, strict=True)), unit)


@shows_trial_options
def static_optimization(
    model: Model,
    motion: TimeSeries,
    loads: Iterable[ExternalLoad] = (),
    cutoff: float | None = None,
    *,
    reserves: float | Mapping[str, float] = 1,
    residuals: float = 100,
    ideal: bool = False,
    passive: bool = False,
    backend: str = "auto",
    **options: Unpack[TrialOptions],
) -> MuscleForces:
    """Distribute each frame's joint moments among the muscles, by least squared activations.

    A muscle's force is its activation times its fully active force at that length and velocity,
    with a rigid tendon. Each free coordinate also has an actuator whose effort, over its strength,
    counts as one more activation.

    Parameters
    ----------
    model : Model
        A tree with Muscle parts.
    motion : TimeSeries
        The coordinates by name, in rad or m. One that is absent stays at its starting value, with a
        warning.
    loads : ExternalLoad or iterable of ExternalLoad, optional
        The measured loads, such as ground reactions, on the motion's clock.
    cutoff : float, optional
        That of the low-pass filter on both motion and loads, in Hz. By default there is no filter.
    reserves : float or mapping of str to float, default 1
        The actuators' strength, in N m or N: for all, or by coordinate. 0 leaves an actuator out.
    residuals : float, default 100
        The same, for a root's coordinates that no muscle moves, unless `reserves` names them.
    ideal : bool, default False
        Take the force as activation times `max_force`, with no force-length-velocity curves.
    passive : bool, default False
        Add the fibres' passive force and damping. It cannot be combined with `ideal`.
    backend : str, default "auto"
        As in `compile`.

    Returns
    -------
    MuscleForces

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

    Raises
    ------
    SolverError
        If the muscles cannot supply the moment on a coordinate that has no actuator.

    Examples
    --------
    >>> forearm = eg.Body("forearm", mass=1.5, com=(0.15, 0, 0), inertia=0.012)
    >>> arm = eg.Model("arm", gravity=(0, -9.81, 0))
    >>> path = eg.Path(eg.ground.at(0.05, 0.28), forearm.at(0.05))
    >>> biceps = eg.Muscle("biceps", path, max_force=600, optimal_length=0.12, slack_length=0.16)
    >>> arm.add(eg.Revolute("elbow", eg.ground, forearm, "z"), biceps)
    >>> level = bm.TimeSeries([0, 1, 2], {"elbow": [0, 0, 0]})
    >>> bm.static_optimization(arm, level, reserves=0).forces["biceps"]
    array([44.145, 44.145, 44.145])
    """
    check_flags(ideal=ideal, passive=passive)
    check_tree(model)
    if ideal and passive:
        raise ArgumentError("An ideal muscle has no passive force. Choose `ideal` or `passive`.")
    musculature, bones = Musculature(model, backend), model.copy()
    bones.remove(*(muscle.name for muscle in musculature.muscles))
    if devices := [load.name for load in bones.parts_of(Load) if load.inputs]:
        warn(
            "Static optimisation shares the moments among muscles and reserves alone, so it "
            f"leaves out {listed(devices)}. Give a device's known force as a load."
        )
    net = inverse_dynamics(bones, motion, loads, cutoff, backend=backend, **options)
    return MuscleForces(net, musculature, ideal, passive, reserves, residuals)


def _actuators(
    skeleton: Skeleton, spanned: Mask, reserves: Any, residuals: float
) -> dict[str, tuple[int, float]]:
    """Return each actuator's row and strength. A locked coordinate needs none."""
    free = {name: i for i, name in enumerate(skeleton.speed_names) if name not in skeleton.locked}
    reserves = by_label(reserves)
    named, default = (reserves, 1) if isinstance(reserves, Mapping) else ({}, reserves)
    given = {name_of(key): _strength(value) for key, value in named.items()}
    default, residuals = _strength(default), _strength(residuals)
    if unknown := [name for name in given if name not in free]:
        hint = did_you_mean(unknown[0], free)
        raise ArgumentError(f"`reserves` names {listed(unknown)}, no free coordinate.{hint}")
    actuators = {}
    for name, i in free.items():
        is_residual = skeleton.at_root[i] and not spanned[i]
        kind, strength = ("residual", residuals) if is_residual else ("reserve", default)
        actuators[f"{kind}_{name}"] = i, given.get(name, strength)
    return actuators


def _strength(value: Any) -> float:
    if not 0 <= (strength := number(value, "An actuator's strength")) < math.inf:
        raise ArgumentError(f"An actuator's strength is {value!r}. Give a number from 0 up.")
    return strength
