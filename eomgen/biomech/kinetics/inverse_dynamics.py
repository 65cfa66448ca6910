"""Inverse dynamics of a whole trial, under measured loads."""

from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache, partial
from typing import Any, Literal, NamedTuple, Unpack

import numpy as np
import sympy as sp

from eomgen import measure
from eomgen.biomech.data.trial import Trial, TrialOptions, prepare_trial, shows_trial_options
from eomgen.biomech.kinematics.skeleton import Skeleton, joint_wrenches
from eomgen.biomech.kinematics.tree import check_tree, unlocked_joints
from eomgen.biomech.kinetics.measured_loads import load_bodies, load_parts
from eomgen.biomech.kinetics.units import with_units
from eomgen.errors import ArgumentError, listed, warn
from eomgen.formats.opensim.external_loads import ExternalLoad, as_loads
from eomgen.formats.series import TimeSeries
from eomgen.model.bodies import Body, ground
from eomgen.model.contact import Contact
from eomgen.model.loads import Load
from eomgen.model.model import Model
from eomgen.model.muscles import Muscle
from eomgen.model.parts import Part, mentions
from eomgen.model.rewrite import without_speeds
from eomgen.model.symbols import Input, State
from eomgen.numerics.arguments import one_of
from eomgen.numerics.arrays import Array

Axes = Literal["ground", "child", "parent"]


class TrialState(NamedTuple):
    """What a skeleton's functions take, with a row for each frame."""

    q: Array
    u: Array
    udot: Array
    t: Array
    inputs: Array


def skeleton_and_state(loads: "JointLoads") -> tuple[Skeleton, TrialState]:
    return loads._skeleton, loads._state  # noqa: SLF001  The one way in.


class JointLoads:
    """The result of inverse dynamics. Each quantity is computed when first asked for.

    Attributes
    ----------
    trial : Trial
        The filtered motion, its derivatives and the loads, at the times of the results.
    """

    def __init__(self, skeleton: Skeleton, trial: Trial) -> None:
        self.trial = trial
        self._skeleton = skeleton

    @cached_property
    def generalized_forces(self) -> TimeSeries:
        """`{coordinate}_moment` for each angle, in N m; `{coordinate}_force` for the rest, in N."""
        s = self._skeleton
        tau = self._run("tau", lambda d: d.residual)
        names = [
            f"{name}_{'moment' if is_angular else 'force'}"
            for name, is_angular in zip(s.speed_names, s.is_angular, strict=True)
        ]
        return self._series(dict(zip(names, tau.T, strict=True)))

    def reactions(self, axes: Axes = "ground") -> TimeSeries:
        """Compute the net load of each joint's parent on its child.

        It includes the muscles' pull across the joint, so it is not the bone-on-bone load, which
        `MuscleForces.contact` gives.

        Parameters
        ----------
        axes : {"ground", "child", "parent"}, default "ground"
            The body in whose axes the components are written.

        Returns
        -------
        TimeSeries
            The vectors `{joint}_force`, in N, and `{joint}_moment`, in N m about the child's joint
            frame.
        """
        one_of(axes, ("ground", "child", "parent"), "choice of axes")
        joints = self._skeleton.model.joints
        build = partial(joint_wrenches, axes)
        vectors = self._run(f"reactions in {axes}", build).reshape(len(self.trial.t), -1, 3)
        names = [f"{joint.name}_{kind}" for joint in joints for kind in ("force", "moment")]
        return self._series(dict(zip(names, vectors.swapaxes(0, 1), strict=True)))

    @cached_property
    def power(self) -> TimeSeries:
        """`{joint}_power`, in W: positive while the joint generates energy."""
        joints = [joint for joint in self._skeleton.model.joints if joint.coordinates]
        power = self._run("power", lambda d: d.lower(map(measure.power, joints)))
        return self._series({f"{j.name}_power": x for j, x in zip(joints, power.T, strict=True)})

    @cached_property
    def residuals(self) -> TimeSeries:
        """The `reactions` of the joints on the ground. A free body's are pure error."""
        roots = [joint.name for joint in self._skeleton.model.joints if joint.parent.body is ground]
        return self.reactions().select(f"{j}_{kind}" for j in roots for kind in ("force", "moment"))

    @cached_property
    def _state(self) -> TrialState:
        s, trial = self._skeleton, self.trial
        q, *rates = (x.stack() for x in (trial.position, trial.velocity, trial.acceleration))
        measured = [x for load in trial.loads for x in (load.force, load.point, load.torque)]
        own = np.zeros((len(q), s.input_count - 3 * len(measured)))
        return TrialState(q, *s.speeds(q, *rates), trial.t, np.hstack([own, *measured]))

    def _run(self, name: str, build: Any) -> Array:
        return self._skeleton.routine(name, "q u udot t inputs", build)(*self._state)

    def _series(self, channels: dict[str, Array]) -> TimeSeries:
        return with_units(self.trial.position, channels)


@shows_trial_options
def inverse_dynamics(
    model: Model,
    motion: TimeSeries,
    loads: Iterable[ExternalLoad] = (),
    cutoff: float | None = None,
    *,
    backend: str = "auto",
    **options: Unpack[TrialOptions],
) -> JointLoads:
    """Compute the joint loads that produce a motion under measured loads.

    The model's springs and dampers act, as does any load that follows a law of its own. Its inputs
    are zero and its muscles slack, as the result is what they must supply. Rigid contacts, limits
    and friction are left out, with a warning.

    Parameters
    ----------
    model : Model
        A tree: couplings are allowed, and closed loops and other constraints are not.
    motion : TimeSeries
        The coordinates by name, in rad or m. One that is absent stays at its starting value, with a
        warning.
    loads : ExternalLoad or iterable of ExternalLoad, optional
        The measured loads, such as ground reactions, on the motion's clock.
    cutoff : float, optional
        That of the low-pass filter on both motion and loads, in Hz. By default there is no filter.
    backend : str, default "auto"
        As in `compile`.

    Returns
    -------
    JointLoads
        With NaN in the results that depend on a gap.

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
    >>> forearm = eg.Body("forearm", mass=2, com=(0.15, 0, 0), inertia=0.012)
    >>> arm = eg.Model("arm", gravity=(0, -9.81, 0))
    >>> arm.add(eg.Revolute("elbow", eg.ground, forearm, "z"))
    >>> level = bm.TimeSeries([0, 1, 2], {"elbow": [0, 0, 0]})
    >>> bm.inverse_dynamics(arm, level).generalized_forces["elbow_moment"]
    array([2.943, 2.943, 2.943])
    """
    loads = as_loads(loads)
    check_tree(model)
    model = without_speeds(model)  # The results are by the joints' own.
    passive, bodies = list(_passive_parts(model)), load_bodies(model, loads)
    _warn_of_double_contact(passive, [on for on, *_ in bodies])
    skeleton = Skeleton(
        model, backend, (*unlocked_joints(model), *passive, *_measured_parts(bodies))
    )
    return JointLoads(
        skeleton, prepare_trial(skeleton.coordinates(motion), loads, cutoff, **options)
    )


def _passive_parts(model: Model) -> Iterator[Part | Input]:
    """Yield the passive loads: springs, dampers and compliant contact. Then yield the inputs."""
    inputs, rigid = dict.fromkeys(model.parts_of(Input)), []
    for part in model.parts_of(Load):
        if isinstance(part, Muscle) or part.inputs:
            inputs |= dict.fromkeys(part.inputs)
        elif part.forces:
            rigid.append(part)
        elif unknown := _unmeasured(part):
            raise ArgumentError(
                f"{part.title} depends on {unknown}, which no trial has. Remove it."
            )
        else:
            yield part
    if rigid:
        warn(
            f"Motion does not tell the force of a rigid contact, limit or friction, so inverse "
            f"dynamics leaves out {listed(rigid)}. Give each as a measured load, and remove it."
        )
    yield from inputs


def _warn_of_double_contact(parts: list[Part | Input], loaded: list[Body]) -> None:
    pairs = {x: {x.a.frame.body, x.b.frame.body} for x in parts if isinstance(x, Contact)}
    if twice := [
        x for x, pair in pairs.items() if ground in pair and (pair - {ground}) & {*loaded}
    ]:
        warn(
            f"The model's contacts {listed(twice, most=4)} act on bodies that have measured loads "
            "too, so the ground may count twice. Remove them, or the loads."
        )


def _unmeasured(load: Load) -> str | None:
    for x in mentions(load):
        if isinstance(x, Muscle):
            return f"the state of {x.title}"
        if isinstance(x, sp.Basic) and x.atoms(State):
            return "a State"
    return None


@lru_cache(maxsize=8)  # The same parts again find the same compiled code.
def _measured_parts(bodies: tuple[tuple[Body, ...], ...]) -> tuple[Part | Input, ...]:
    """Return a force and a torque for each load, with nine inputs for what was measured."""
    parts: list[Part | Input] = []
    for i, own in enumerate(bodies):
        inputs = [Input(f"measured load {i} [{k}]") for k in range(9)]
        parts += inputs + load_parts(f"measured load {i}", own, *sp.Matrix(3, 3, inputs).tolist())
    return tuple(parts)
