"""Controllers that make a forward simulation follow a motion."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from eomgen.biomech.kinematics.reference import MotionLike, Reference
from eomgen.biomech.kinetics.least_effort import least_effort
from eomgen.biomech.muscles.musculature import muscles_of
from eomgen.codegen.program import Program
from eomgen.codegen.programs import program
from eomgen.dynamics.derivation import Derivation
from eomgen.equations.equations import Equations
from eomgen.errors import ArgumentError, ModelError, SolverError, did_you_mean, listed
from eomgen.graph.derivatives import Tangent
from eomgen.graph.passes import variables
from eomgen.kinematics.muscles import Contraction
from eomgen.kinematics.variables import Role
from eomgen.model.model import Model
from eomgen.model.muscles import Muscle
from eomgen.model.symbols import name_of
from eomgen.numerics.arguments import number, positive
from eomgen.numerics.arrays import Array
from eomgen.numerics.labels import by_label
from eomgen.runtime.dynamics import Dynamics, as_compiled, as_dynamics
from eomgen.runtime.inputs import Inputs, Sampled, over_time

ModelLike = Dynamics | Equations | Model

_EXCITATIONS = np.array([0, 0.03, 0.07, 0.12, 0.2, 0.3, 0.45, 0.6, 0.8, 1])  # Those tried ahead.
_ITERATIONS = 50  # Of computed torque, where the accelerations are not linear in the inputs.
_STEPS = 10  # Over the horizon.
_SLACK = 1e-4  # An error of this fraction of the largest effort costs as much as full activation.


class Controller(Sampled):
    """A function of (t, y) that gives all of a model's inputs."""

    def __init__(
        self, dyn: ModelLike, motion: MotionLike, frequency: float, inputs: Mapping[Any, Any] | None
    ) -> None:
        self._dyn = dyn = as_dynamics(dyn)
        self._compiled = compiled = as_compiled(dyn)
        if dyn.batch_shape:
            raise ArgumentError("A controller needs one model, and this has arrays as values.")
        if not isinstance(inputs := over_time(inputs), Mapping | None):
            raise ArgumentError(
                f"`inputs` must map the names of some inputs to values: {inputs!r}."
            )
        self._reference, self._given = Reference(dyn, motion, frequency), Inputs(compiled, inputs)
        given = set(map(name_of, inputs or ()))
        self._idle = {dyn.input_names[i] for i in _idle_inputs(compiled.derived.shared)} - given
        self._free = [i for i, name in enumerate(dyn.input_names) if name not in given | self._idle]
        self._rows = self._reference.u - compiled.space.speeds.start
        if not self._free:
            raise ArgumentError("The model has no input left to control. Add an Actuator.")

    def start(self, t: float = 0) -> Array:
        """Find the state on the motion. What the motion omits starts as the model says.

        Parameters
        ----------
        t : float, default 0
            The time, in s.

        Returns
        -------
        ndarray
            The state y, to simulate from.
        """
        return self._reference.state(number(t, "`t`"))

    def check_period(self, period: float) -> None:
        # Held for T, the error's map has the eigenvalue -1 at w T = 1.
        if period * (w := self._reference.frequency) >= 1:
            raise ArgumentError(
                f"Sampled every {period:g} s, a controller with a `frequency` of {w:g} rad/s is "
                f"unstable. Keep `control_period` well under {1 / w:g} s, or lower the `frequency`."
            )

    def _one_state(self, t: Any, y: Any) -> tuple[float, Array]:
        state = np.concatenate(self._compiled.space.split(y), axis=-1)
        if state.ndim > 1:
            raise ArgumentError("A controller takes one state at a time. Call it for each.")
        return number(t, "`t`"), state

    def _check_linear(self, columns: Iterable[int]) -> None:
        d, names = self._compiled.derived.shared, self._dyn.input_names
        for i in columns:
            gains = Tangent({d.variables.inputs[i]: 1}).each(d.residual)
            if d.variables.roles(gains) & Role.INPUT or not any(gains):
                raise ModelError(
                    f"The input {names[i]!r} does not move the bodies in proportion to itself. "
                    "Give its value in `inputs=`, or for muscles use computed_muscle_control."
                )

    def _response(
        self, t: float, y: Array, inputs: Array, columns: list[int], tau: Array
    ) -> tuple[Array, Array]:
        """Return the tracked u', and its change for a unit of some inputs and each row of `tau`."""
        q, u, z = self._compiled.space.split(y)
        added = np.zeros((1 + len(columns) + len(tau), len(inputs)))
        added[1 + np.arange(len(columns)), columns] = 1
        tau = np.vstack([np.zeros((1 + len(columns), len(u))), tau])
        udot = self._dyn.forward_dynamics(q, u, tau, t=t, z=z, inputs=inputs + added)[:, self._rows]
        if not np.isfinite(udot).all():
            raise SolverError(
                f"At {t:g} s the accelerations are not finite. Lower the `frequency`."
            )
        return udot[0], (udot[1:] - udot[0]).T


def _idle_inputs(d: Derivation) -> set[int]:
    """Find the inputs that change no rate, such as an actuator's on a locked coordinate."""
    acting = variables([*d.residual, *d.motion.rate.each(d.variables.z)])
    return {i for i, x in enumerate(d.variables.inputs) if x not in acting}


class ComputedTorque(Controller):
    """The controller that `computed_torque` returns. Pass it to `simulate` as the inputs."""

    def __init__(
        self, dyn: ModelLike, motion: MotionLike, frequency: float, inputs: Mapping[Any, Any] | None
    ) -> None:
        super().__init__(dyn, motion, frequency, inputs)
        # A load that follows the reactions may make u' nonlinear in the inputs.
        self._is_linear = not self._compiled.derived.shared.solved_loads
        self._check_linear(self._free)
        self._no_forces = np.zeros((0, len(self._dyn.speed_names)))

    def __call__(self, t: float, y: Array) -> Array:
        """Compute the inputs that give the desired accelerations.

        Parameters
        ----------
        t : float
            The time, in s, within the motion's span.
        y : array_like
            One state, in the order of the model's `state_names`.

        Returns
        -------
        ndarray
            Every input, in the order of the model's `input_names`.
        """
        t, y = self._one_state(t, y)
        inputs, free = np.array(self._given(t, y)), self._free
        desired = self._reference.desired_acceleration(t, y)
        for _ in range(1 if self._is_linear else _ITERATIONS):
            udot, gains = self._response(t, y, inputs, free, self._no_forces)
            needed = desired - udot + gains @ inputs[free]
            inputs[free] = np.linalg.lstsq(gains, needed, rcond=1e-10)[0]
            shortfall = np.abs(needed - gains @ inputs[free] if self._is_linear else desired - udot)
            if shortfall.max() <= 1e-6 * (1 + np.abs(needed).max()):
                return inputs
        name = self._dyn.state_names[self._reference.u[shortfall.argmax()]]
        raise SolverError(
            f"At {t:g} s the inputs cannot steer {name!r} along with the rest. Add an Actuator, or "
            "leave a coordinate out of the motion."
        )


class ComputedMuscleControl(Controller):
    """The controller that `computed_muscle_control` returns. Pass it to `simulate` as inputs."""

    def __init__(
        self,
        dyn: ModelLike,
        motion: MotionLike,
        frequency: float,
        inputs: Mapping[Any, Any] | None,
        horizon: float,
        strengths: Mapping[Any, float],
    ) -> None:
        super().__init__(dyn, motion, frequency, inputs)
        dyn, self._horizon = self._dyn, positive(horizon, "`horizon`")
        free = {dyn.input_names[i]: i for i in self._free}
        self._muscles = [
            m for m in muscles_of(self._compiled.layout.model) if m.inputs and m.name in free
        ]
        self._excited = [free.pop(muscle.name) for muscle in self._muscles]
        if not self._muscles:
            raise ArgumentError("No muscle has its input left to control. Use computed_torque.")
        self._others = list(free.values())
        self._check_linear(self._others)
        if not isinstance(strengths := by_label(strengths), Mapping):
            raise ArgumentError(f"`strengths` must map inputs' names to numbers: {strengths!r}.")
        sizes = {name_of(key): positive(x, f"`strengths[{key}]`") for key, x in strengths.items()}
        if unknown := [name for name in sizes if name not in {*free, *self._idle}]:
            hint = did_you_mean(unknown[0], free)
            raise ArgumentError(f"`strengths` names {listed(unknown)}, no actuator's input.{hint}")
        self._strengths = np.array([sizes.get(name, 1.0) for name in free])
        every = self._compiled.layout.model.parts_of(Muscle)
        self._states = [dyn.state_names.index(s.name) for m in every for s in m.rates]
        key = "muscle control", *self._muscles
        self._rates = self._compiled.routine(self._rates_program, (*key, "rates"))
        self._outputs = self._compiled.routine(self._outputs_program, (*key, "outputs"))

    def __call__(self, t: float, y: Array) -> Array:
        """Compute the excitations, and the reserves' efforts, to hold over the next `horizon`.

        Parameters
        ----------
        t : float
            The time, in s, within the motion's span.
        y : array_like
            One state, in the order of the model's `state_names`.

        Returns
        -------
        ndarray
            Every input, in the order of the model's `input_names`.
        """
        return self._excitations(*self._one_state(t, y), self._horizon)

    def start(self, t: float = 0) -> Array:
        """Find the state on the motion, with the muscles already exerting the forces it needs.

        Parameters
        ----------
        t : float, default 0
            The time, in s.

        Returns
        -------
        ndarray
            The state y, to simulate from.
        """
        y = super().start(t)
        for _ in range(30):
            held = self._excitations(t, y, 0)
            y = self._integrate_muscles(t, y, np.zeros(len(y)), held[None], 0)[0]
        return y

    def check_period(self, period: float) -> None:
        super().check_period(period)
        if period > self._horizon * (1 + 1e-9):
            raise ArgumentError(
                f"Each excitation is chosen for a `horizon` of {self._horizon:g} s, and would "
                f"overshoot if held for {period:g} s. Make `control_period` and `horizon` equal."
            )

    def _excitations(self, t: float, y: Array, ahead: float) -> Array:
        """Choose the forces at the horizon's end, and return the excitations that lead there."""
        q, later, split = self._compiled.space.coordinates, t + ahead, len(self._others)
        inputs = np.array(self._given(t, y))
        desired = self._reference.desired_acceleration(t, y, ahead)
        drift = np.zeros(len(y))
        drift[q] = self._dyn.rhs(t, y, inputs)[q]
        drift[self._reference.u] = desired
        tried = np.tile(inputs, (len(_EXCITATIONS), 1))
        tried[:, self._excited] = _EXCITATIONS[:, None]
        ends = self._integrate_muscles(t, y, drift, tried, ahead)
        found = self._outputs.outputs(later, ends, tried)
        force, activation = found["force"], found["activation"]

        # From zero to full excitation, force is close to linear in activation.
        reach = activation[-1] - activation[0]
        capacity = np.divide(force[-1] - force[0], reach, out=0 * reach, where=reach > 0)
        gains, needed = self._balance(later, ends[0], desired)
        gains *= np.append(self._strengths, capacity)
        needed += gains[:, split:] @ activation[0]
        unbounded = np.full(split, np.inf)
        lower, upper = np.append(-unbounded, activation[0]), np.append(unbounded, activation[-1])
        slack = np.full(len(needed), _SLACK * np.abs(gains).max() or 1)
        if (efforts := least_effort(gains, needed, slack, lower, upper)) is None:
            raise SolverError(f"At {t:g} s no excitations were found. Give smaller `strengths`.")

        inputs[self._others] = efforts[:split] * self._strengths
        targets = force[0] + capacity * (efforts[split:] - activation[0])
        # The small ramp keeps a slack muscle's excitation low, and the table increasing.
        tables = np.maximum.accumulate(force, axis=0) + 1e-9 * _EXCITATIONS[:, None]
        for i, target, table in zip(self._excited, targets, tables.T, strict=True):
            inputs[i] = np.interp(target, table, _EXCITATIONS)
        return inputs

    def _balance(self, t: float, y: Array, desired: Array) -> tuple[Array, Array]:
        """Return the effect of a unit of each other input and muscle force, and what is needed.

        Both are generalised forces: in accelerations, a toe would outweigh all the rest.
        """
        inputs, count = np.array(self._given(t, y)), len(self._dyn.speed_names)
        udot, response = self._response(t, y, inputs, self._others, np.eye(count))
        by_input, by_force = np.split(response, [len(self._others)], axis=1)
        inertia = np.linalg.pinv(by_force[:, self._rows], 1e-10)
        gains = np.hstack([by_input, by_force @ self._moment_arms(t, y, inputs)])
        return inertia @ gains, inertia @ (desired - udot)

    def _integrate_muscles(
        self, t: float, y: Array, drift: Array, inputs: Array, span: float
    ) -> Array:
        """Run the muscles' states over the horizon, as the bodies `drift` for `span`.

        A relaxed tendon is stiff, so each step is the exact one for the linearised equation.
        """
        y, h = np.tile(y, (len(inputs), 1)), self._horizon / _STEPS
        for k in range(_STEPS):
            y += drift * (span / _STEPS)
            found = self._rates.outputs(t + (k + 1) * span / _STEPS, y, inputs)
            decay = np.maximum(-found["diagonal"], 1e-6)
            y[:, self._states] -= found["rates"] * np.expm1(-decay * h) / decay
        return y

    def _moment_arms(self, t: float, y: Array, inputs: Array) -> Array:
        count = len(self._dyn.speed_names)
        moving = np.tile(y, (count + 1, 1))
        moving[:, self._compiled.space.speeds] = np.eye(count + 1, count)
        rates = self._outputs.outputs(t, moving, inputs)["lengthening"]
        return np.asarray(rates[-1] - rates[:-1])

    def _rates_program(self, d: Derivation) -> Program:
        """The rate of each of the muscles' states, and its derivative by that state."""
        states = [d.variables.y[i] for i in self._states]
        rates = d.motion.rate.each(states)
        diagonal = [Tangent({z: 1})(rate) for z, rate in zip(states, rates, strict=True)]
        return program(d, "muscle_rates", "t y inputs", {"rates": rates, "diagonal": diagonal})

    def _outputs_program(self, d: Derivation) -> Program:
        each = [Contraction(d.motion, muscle) for muscle in self._muscles]
        outputs = {
            "force": [c.force for c in each],
            "activation": [c.activation for c in each],
            "lengthening": [d.motion.rate(c.length) for c in each],
        }
        return program(d, "muscle_outputs", "t y inputs", outputs)


def computed_torque(
    dyn: ModelLike,
    motion: MotionLike,
    *,
    frequency: float = 20,
    inputs: Mapping[Any, Any] | None = None,
) -> ComputedTorque:
    """Make a controller under which the model's coordinates follow a motion.

    Each error obeys e'' + 2 w e' + w² e = 0. Redundant inputs get the least sum of squares, and too
    few make the controller raise SolverError.

    Parameters
    ----------
    dyn : Dynamics, Equations or Model
        The controller's model, which may differ from the one simulated.
    motion : TimeSeries or mapping
        Samples with no gaps, which are splined without filtering, or a mapping from coordinates to
        expressions in t. Coordinates that it leaves out move freely.
    frequency : float, default 20
        The natural frequency w of the tracking error, in rad/s. A `control_period` must be under
        1/w.
    inputs : mapping, optional
        The inputs that are not to be controlled, by name, as for `simulate`.

    Returns
    -------
    ComputedTorque
        An input function of (t, y). Its `start(t)` is a state on the motion.

    Examples
    --------
    >>> forearm = eg.Body("forearm", mass=1.5, com=(0.15, 0, 0), inertia=0.012)
    >>> arm = eg.Model("arm", gravity=(0, -9.81, 0))
    >>> elbow = eg.Revolute("elbow", eg.ground, forearm, "z")
    >>> arm.add(elbow, eg.Actuator("motor", elbow))
    >>> control = bm.computed_torque(arm, {"elbow": 0.5 * sp.sin(sp.pi * eg.t / 2)})
    >>> run = eg.simulate(arm, (0, 1), control.start(), control, control_period=0.01)
    >>> run["elbow"][-1:].round(2)
    array([0.5])
    """
    return ComputedTorque(dyn, motion, frequency, inputs)


def computed_muscle_control(
    dyn: ModelLike,
    motion: MotionLike,
    *,
    frequency: float = 20,
    horizon: float = 0.01,
    strengths: Mapping[Any, float] | None = None,
    inputs: Mapping[Any, Any] | None = None,
) -> ComputedMuscleControl:
    """Make a controller that excites the muscles to follow a motion (Thelen et al. 2003).

    It aims for the accelerations of `computed_torque` a time `horizon` ahead, with the least sum of
    squared activations that the muscles can reach by then. Muscles that are too weak or too slow
    raise no error: they saturate, and the motion falls behind.

    Parameters
    ----------
    dyn : Dynamics, Equations or Model
        The controller's model, which may differ from the one simulated.
    motion : TimeSeries or mapping
        Samples with no gaps, which are splined without filtering, or a mapping from coordinates to
        expressions in t. Coordinates that it leaves out move freely.
    frequency : float, default 20
        The natural frequency w of the tracking error, in rad/s. A `control_period` must be under
        1/w.
    horizon : float, default 0.01
        How far to look ahead, in s. Simulate with this, or less, as the `control_period`.
    strengths : mapping of str to float, optional
        Inputs other than muscles are reserves, whose effort over this strength counts as one more
        activation. By input, and 1 unless given.
    inputs : mapping, optional
        The inputs that are not to be controlled, by name, as for `simulate`.

    Returns
    -------
    ComputedMuscleControl
        An input function of (t, y). Its `start(t)` is a state on the motion.

    Examples
    --------
    >>> forearm = eg.Body("forearm", mass=1.5, com=(0.15, 0, 0), inertia=0.012)
    >>> arm = eg.Model("arm", gravity=(0, -9.81, 0))
    >>> path = eg.Path(eg.ground.at(0.05, 0.28), forearm.at(0.05))
    >>> biceps = eg.Muscle("biceps", path, max_force=600, optimal_length=0.12, slack_length=0.16)
    >>> arm.add(eg.Revolute("elbow", eg.ground, forearm, "z"), biceps)
    >>> control = bm.computed_muscle_control(arm, {"elbow": 0.5 * sp.sin(sp.pi * eg.t / 2)})
    >>> run = eg.simulate(arm, (0, 1), control.start(), control, control_period=0.01)
    >>> run["elbow"][-1:].round(2)
    array([0.5])
    """
    strengths = {} if strengths is None else strengths
    return ComputedMuscleControl(dyn, motion, frequency, inputs, horizon, strengths)
