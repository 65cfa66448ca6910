"""Fixed steps one at a time, for control loops that own the clock."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from eomgen.codegen.numpy.backend import NUMPY
from eomgen.codegen.program import Output, Program
from eomgen.codegen.programs import program
from eomgen.dynamics import corners, rigid_contact
from eomgen.dynamics.constraints.projection import projected
from eomgen.dynamics.derivation import Derivation
from eomgen.dynamics.derivatives import total_jacobian
from eomgen.errors import ModelError, SolverError, listed
from eomgen.graph.derivatives import jacobian
from eomgen.model.contact import Contact
from eomgen.model.symbols import name_of
from eomgen.numerics.arguments import check_flags, finite, one_of, positive, whole_number
from eomgen.numerics.arrays import Array
from eomgen.runtime import chosen_speeds, steps
from eomgen.runtime.compiled import CompiledModel
from eomgen.runtime.faults import conflicts, singular_steps
from eomgen.runtime.inputs import Inputs, InputsLike, is_plain
from eomgen.runtime.projection import project
from eomgen.runtime.routine import Build, Routine

STAGES = (0, 0.5, 0.5, 1), (1 / 6, 1 / 3, 1 / 3, 1 / 6)  # RK4's times and weights.
PROJECTIONS = 3  # Whose derivatives are multiplied. Further ones change nothing.
CHECKED_STEPS = 16  # How often the constraints are tested for a conflict, which lasts.


class Step(NamedTuple):
    """One step that was taken: from `y` at `t`, under `inputs`, to `end`."""

    t: Array
    y: Array
    inputs: Array
    end: Array
    forces: Array  # Of rigid contact, point by point.


class Stepper:
    """The result of `Dynamics.stepper`. Call it as `step(t, y, inputs=None, count=1)`.

    Attributes
    ----------
    dt : float
        The step, in s.
    method : str
        "rk4" or "contact".
    history : list or None
        With `record=True`, the steps so far, for `Trajectory.from_stepper`. Clear it before a new
        run.
    """

    def __init__(
        self, compiled: CompiledModel, dt: Any, method: str | None, record: bool = False
    ) -> None:
        check_flags(record=record)
        layout, d = compiled.layout, compiled.derived.shared
        self.dt = float(positive(dt, "`dt`"))
        method = ("contact" if layout.forces else "rk4") if method is None else method
        self.method = one_of(method, ("rk4", "contact"), "fixed-step method")
        if layout.forces and method == "rk4":
            raise d.needs_stepping()
        if method == "contact":
            cure = "Give each contact, limit and dry friction a stiffness or a slip_speed."
            d.refuse_solved_loads("The contact step", cure if layout.forces else 'Use "rk4".')
        if d.varies_in_time and corners.in_time(d, d.kinematics):
            raise ModelError(
                "A motion or a constraint has corners in time, whose impulses a stepper would "
                "miss. Use simulate(), which stops at each, or round them off."
            )
        if layout.input_rates:
            speeds = listed(map(name_of, layout.input_rates))
            raise ModelError(
                f"A stepper holds its inputs, so the speed {speeds} would jump at each step. "
                "Prescribe the acceleration instead, with order=2."
            )
        compiled.check_inertia()
        self.compiled, self._size = compiled, len(compiled.space)
        self._backend = NUMPY if compiled.backend.traces else None  # A failure must be seen.
        self._guess = self._forces = np.zeros(len(layout.forces))
        self._is_free = not layout.constraint_parts and not compiled.singularities
        self._count = 0
        self.history: list[Step] | None = [] if record else None
        self._step = self._recorded if record else self._advance

    def __repr__(self) -> str:
        return f"<Stepper of {self.compiled.equations.name!r}: {self.method}, dt = {self.dt:g}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Stepper, (self.compiled, self.dt, self.method, self.history is not None)

    def __call__(self, t: Any, y: Any, inputs: InputsLike = None, count: int = 1) -> Array:
        """Return the state after some steps.

        Parameters
        ----------
        t : array_like
            The time at the start.
        y : array_like
            The state. Leading axes are a batch.
        inputs : optional
            In any form that `Dynamics.rhs` takes. They are read at the start of each step, and
            held through it.
        count : int, default 1
            The number of steps.

        Returns
        -------
        ndarray
            The state at `t + count * dt`, on its constraints and with unit quaternions.
        """
        if type(count) is int and count == 1 and (inputs is None or type(inputs) is np.ndarray):
            return self._step(t, y, inputs)  # type: ignore[no-any-return]
        laws = None if is_plain(inputs) else Inputs.of(self.compiled, inputs)
        t = finite(t, "`t`")[()]
        for k in range(whole_number(count, "`count`", 1)):
            now = t + k * self.dt
            y = self._step(now, y, laws(now, y) if laws else inputs)
        return np.asarray(y)

    @property
    def forces(self) -> dict[str, Array]:
        """Each rigid contact's force on `b`, or stop's or friction's effort, over the last step."""
        found, start = {}, 0
        for load in (x for x in self.compiled.layout.loads if x.forces):
            own = self._forces[..., start : (start := start + len(load.forces))]
            if isinstance(load, Contact):
                found[load.name] = own.reshape(*own.shape[:-1], -1, 3).sum(axis=-2)
            else:
                found[load.name] = own[..., 0].copy()[()]
        return found

    def jacobian(self, t: Any, y: Any, inputs: InputsLike = None) -> tuple[Array, Array]:
        """Return the exact derivatives of one step, for a model with no rigid contact.

        Parameters
        ----------
        t, y, inputs
            As for a step. Feedback through the inputs counts in A.

        Returns
        -------
        A, B : ndarray
            If `Dynamics.advance` moves y by dx, and the inputs change by dv, the next state's
            `Dynamics.difference` is A dx + B dv. Leading axes are a batch.

        Examples
        --------
        >>> model = eg.Model("puck")
        >>> slide = eg.Prismatic("x", eg.ground, eg.Body("puck", 1), axis="x")
        >>> model.add(slide, eg.Actuator("F", slide))
        >>> A, B = eg.compile(model, backend="numpy").stepper(0.5).jacobian(0, [0, 0])
        >>> A.round(9).tolist(), B.round(9).tolist()
        ([[1.0, 0.5], [0.0, 1.0]], [[0.125], [0.5]])
        """
        compiled, space, n = self.compiled, self.compiled.space, self._size
        if compiled.layout.forces:
            raise ModelError(
                "A step through rigid contact, limits or dry friction has no derivative. Give "
                "each a stiffness, or a slip speed."
            )
        t, y = finite(t, "`t`"), compiled.join(*space.split(finite(y, "`y`")))
        laws = Inputs.of(compiled, inputs)
        given = laws(t, y)
        if self.method == "rk4":
            end, J = self._runge_kutta(t, y, given)
        else:
            found = self._routine(_contact_jacobian).outputs(t, y, given, self.dt)
            end, J = found["y"], found["jacobian"]
        for _ in range(PROJECTIONS if compiled.layout.constraint_parts else 0):
            found = self._routine(_projection_jacobian).outputs(t + self.dt, end)
            end, J = found["y"], found["jacobian"] @ J
        if not np.isfinite(J).all():
            raise SolverError(self._failure(steps.DIVERGED, np.ravel(t)[0]))
        J = space.to_tangents(end) @ J
        A, B = J[..., :n], J[..., n:]
        if laws.follow_state:
            A = A + B @ laws.gains(t, y)
        return A @ space.from_tangents(y), B.copy()

    def _runge_kutta(self, t: Array, y: Array, inputs: Array) -> tuple[Array, Array]:
        """Return the next state, and its derivative by y and the inputs."""
        n, h, linear = self._size, self.dt, self._routine(_rates_and_jacobian)
        start = np.eye(n, n + inputs.shape[-1])
        end, J, rate, by_start = y, start, 0 * y, 0 * start
        for node, weight in zip(*STAGES, strict=True):
            found = linear.outputs(t + node * h, y + node * h * rate, inputs)
            rate, local = found["rates"], found["jacobian"]
            by_start = local[..., :n] @ (start + node * h * by_start)
            by_start[..., n:] += local[..., n:]
            end, J = end + weight * h * rate, J + weight * h * by_start
        return end, J

    def _recorded(self, t: Any, y: Any, inputs: Any) -> Any:
        """Keep copies, as the loop may change its arrays in place."""
        end, compiled = self._advance(t, y, inputs), self.compiled
        start, held = compiled.join(*compiled.space.split(y)), Inputs(compiled, inputs).constant
        assert self.history is not None
        self.history.append(Step(*map(np.array, (t, start, held, end, self._forces))))
        return end

    def _advance(self, t: Any, y: Any, inputs: Any) -> Any:
        guess = self._guess
        if guess is not self._forces and np.shape(y)[:-1] == self._forces.shape[:-1]:
            guess = self._forces  # Those of the same batch.
        found = self._quick(t, y, inputs, guess, self.dt)
        if self._is_free and found.ndim == 1 and not found[-1]:
            self._guess = self._forces = found[self._size : -1]
            return found[: self._size]
        end, failures = found[..., : self._size], found[..., -1]
        if self.compiled.layout.constraint_parts and not failures.any():
            end = project(self.compiled, np.add(t, self.dt), end)
            failures = steps.DIVERGED * np.isnan(end).any(axis=-1)
        if failures.any():
            k, times = int(np.flatnonzero(failures)[0]), np.broadcast_to(t, failures.shape)
            raise _failed(k, failures.shape, self._failure(failures.flat[k], times.flat[k]))
        if not self._is_free and (faults := self._hidden_faults(t, y, end)):
            raise _failed(k := min(faults), failures.shape, faults[k])
        self._forces = found[..., self._size : -1]
        self._guess = self._forces if found.ndim == 1 else self._guess
        return end

    def _hidden_faults(self, t: Any, y: Any, end: Array) -> dict[int, str]:
        compiled, found = self.compiled, dict[int, str]()
        is_due = compiled.layout.constraint_parts and self._count % CHECKED_STEPS == 0
        if is_due or (compiled.singularities and self._crosses(t, y, end)):
            times = np.add.outer([0, self.dt], np.broadcast_to(t, end.shape[:-1]))
            states = np.stack(np.broadcast_arrays(compiled.join(*compiled.space.split(y)), end))
            found = singular_steps(compiled, times, states, compiled.aside)
            if is_due:
                found |= conflicts(compiled, times[1:], states[1:], compiled.aside)
        self._count += not found
        return found

    def _crosses(self, t: Any, y: Any, end: Array) -> bool:
        """Look for a singularity, at a tenth of the cost of saying where it is."""
        regularity = self._regularity
        return bool((regularity(t, y) * regularity(np.add(t, self.dt), end) < 0).any())

    @cached_property
    def _regularity(self) -> Any:
        return self.compiled.routine(chosen_speeds.regularity, backend=self.compiled.aside).quick

    def _failure(self, code: float, time: float) -> str:
        if code == rigid_contact.UNSTABLE:
            return steps.too_stiff(Inputs(self.compiled, None), time)
        if code == rigid_contact.UNCONVERGED:
            return steps.unconverged(time)
        stiff = ' Stiff dampers and servos are stable with method="contact".'
        return self.compiled.unsolved(f"have no unique solution at t = {time:.9g}") or (
            f"The step from t = {time:.9g} is not finite. Take a shorter dt, and check the state, "
            f"the inputs and the loads there.{stiff * (self.method == 'rk4')}"
        )

    @cached_property
    def _quick(self) -> Any:
        if self.method == "rk4":
            return self._routine(steps.runge_kutta).quick
        return steps.contact_routine(Inputs(self.compiled, None), self._backend).quick

    def _routine(self, build: Build) -> Routine:
        return self.compiled.routine(build, backend=self._backend)


def _failed(member: int, batch: tuple[int, ...], fault: str) -> SolverError:
    index = list(map(int, np.unravel_index(member, batch)))
    return SolverError(f"In member {index}: {fault}" if batch else fault)


def _rates_and_jacobian(d: Derivation) -> Program:
    by = [*d.variables.y, *d.variables.inputs]
    J = Output.matrix(total_jacobian(d, d.state_rates, by), len(by))
    rates = d.substitute_accelerations(d.state_rates)
    return program(d, "stage", "t y inputs", {"rates": rates, "jacobian": J})


def _contact_jacobian(d: Derivation) -> Program:
    h, given = d.graph.variable(), d.graph.variables(len(d.variables.inputs))
    y, by = rigid_contact.step(d, h, given).y, [*d.variables.y, *given]
    outputs = {"y": Output.vector(y), "jacobian": Output.matrix(jacobian(y, by), len(by))}
    return program(d, "step_jacobian", "t y inputs h", outputs, h=h, inputs=given)


def _projection_jacobian(d: Derivation) -> Program:
    y, _ = projected(d.constraints, d.solver)
    J = Output.matrix(jacobian(y, d.variables.y), len(y))
    return program(d, "projection_jacobian", "t y", {"y": y, "jacobian": J})
