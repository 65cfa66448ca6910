"""`equilibrium`: states of rest and of steady motion, and the inputs that hold them."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import null_space

from eomgen.analysis.linear.jacobians import Jacobians, jacobians
from eomgen.analysis.linear.linearization import checked_smooth
from eomgen.analysis.linear.minimal_coordinates import dependent_entries, independent_names
from eomgen.equations.equations import Equations
from eomgen.errors import ArgumentError, SolverError, listed
from eomgen.model.model import Model
from eomgen.model.values import names_of
from eomgen.numerics.arguments import finite, one_of
from eomgen.numerics.arrays import Array
from eomgen.numerics.gauss_newton import gauss_newton
from eomgen.numerics.pivoting import RANK
from eomgen.runtime.assembly import Assembly
from eomgen.runtime.compiled import CompiledModel
from eomgen.runtime.dynamics import Dynamics, as_compiled
from eomgen.runtime.inputs import Inputs, InputsLike
from eomgen.runtime.start import refuse_replaced, starting_state

TOLERANCE = 1e-10  # Of a rate, as a fraction of what a unit change of the state would do to it.
TRIES, STEPS = 6, 60


class Equilibrium(NamedTuple):
    """It unpacks into the arguments of `linearize`, as in `linearize(dyn, *found)`.

    Attributes
    ----------
    y : ndarray
        The state.
    inputs : ndarray
        All the inputs, which hold it.
    """

    y: Array
    inputs: Array


def equilibrium(
    dyn: Dynamics | Equations | Model,
    values: Mapping[Any, Any] | None = None,
    /,
    *,
    guess: Mapping[Any, Any] | None = None,
    inputs: InputsLike = None,
    unknown: Iterable[Any] = (),
    t: float = 0,
    **named: Any,
) -> Equilibrium:
    """Find a state, stable or not, in which the independent speeds and z stay constant.

    Parameters
    ----------
    dyn : Dynamics, Equations or Model
    values : mapping, optional
        Entries to hold, by name or symbol. The other coordinates move, and the other independent
        speeds are zero.
    guess : mapping, optional
        Starting values, in place of the model's `initial`. Newton's method finds an equilibrium
        near them.
    inputs : optional
        In any form that `Dynamics.rhs` takes.
    unknown : sequence of str, optional
        Inputs and speeds to solve for too.
    t : float, optional
        The time.
    **named
        More entries to hold.

    Returns
    -------
    Equilibrium
        The state `y`, and the `inputs` that hold it.

    Examples
    --------
    >>> dyn = eg.compile(eg.models.load("bar_pendulum"), backend="numpy")
    >>> eg.equilibrium(dyn, guess={"theta": 3}).y.round(4)
    array([3.1416, 0.    ])
    """
    compiled = as_compiled(dyn)
    checked_smooth(compiled.layout)
    y, held, *_, replaced = starting_state(compiled, {} if values is None else values, named, guess)
    refuse_replaced(compiled.layout, replaced)
    laws, time = Inputs(compiled, inputs), finite(t, "`t`")
    if y.ndim > 1 or time.ndim or compiled.batch_shape or laws.batch_shape:
        raise ArgumentError("equilibrium() takes no batch. Call it for each member.")
    names = [name for name, fixed in zip(compiled.state_names, held, strict=True) if fixed]
    search = _Search(compiled, float(time), y, laws, names, _unknowns(compiled, unknown, names))
    random, failures = np.random.default_rng(0), []
    for attempt in range(TRIES):
        # A start such as a level pendulum, or an inactive muscle, has no gradient to follow.
        perturbation = random.normal(0, 0.2 * attempt, len(search.start))
        x = search.start + search.angles * perturbation + search.excitations * abs(perturbation) / 2
        try:
            x = search.descend(search.assembled(x))
        except SolverError:
            if not attempt:
                raise
            continue
        excess, fault = search.worst_residual(x)
        if excess <= TOLERANCE:
            return search.checked_steady(x)
        failures.append((excess, fault))
    holding = f" with {listed(names)} held" if names else ""
    raise SolverError(
        f"No equilibrium was found{holding}: {min(failures)[1]}. Hold fewer entries, name "
        "inputs or speeds in `unknown`, or give a nearer guess=."
    )


def _unknowns(compiled: CompiledModel, given: Any, held: list[str]) -> list[str]:
    names, known = names_of(given), compiled.input_names + compiled.space.speed_names
    for name in names:
        if one_of(name, known, "input or speed") in held:
            raise ArgumentError(f"{name!r} is both held and solved for. Put its value in guess=.")
    return names


class _Search:
    """Newton's method along the constraints. x is the state, then what is added to the inputs."""

    def __init__(
        self,
        compiled: CompiledModel,
        t: float,
        y: Array,
        inputs: Inputs,
        held: list[str],
        free: list[str],
    ) -> None:
        self._compiled, self._t, self._inputs, self._size = compiled, t, inputs, len(y)
        self._assembly, self._space = Assembly(compiled, t), compiled.space
        self._names = names = [*compiled.state_names, *compiled.input_names]
        independent = self._independent_speeds(y, held, free)
        at_zero = {*independent, *compiled.input_names} - {*held, *free}
        self._moving = np.array([x not in at_zero and x not in held for x in names], bool)
        constant = {*independent, *compiled.state_names[compiled.space.first_order]}
        self._steady = [i for i, name in enumerate(compiled.state_names) if name in constant]
        self.start = np.append(y, np.zeros(len(compiled.input_names)))
        self.start[[name in at_zero for name in names]] = 0
        angles = self._space.turning[self._space.coordinates]
        self.angles = self._moving & np.pad(angles, (0, len(names) - len(angles)))
        self.excitations = self._moving & ~np.isin(
            names, compiled.space.coordinate_names + compiled.space.speed_names
        )

    def assembled(self, x: Array) -> Array:
        x, held = x.copy(), ~self._moving[: self._size]
        self._space.complete(x, held)
        if self._compiled.layout.constraint_parts:
            self._assembly.solve(x[: self._size], held)
        return x

    def descend(self, x: Array) -> Array:
        def evaluate(x: Array) -> tuple[Array, Array]:
            J = self._jacobians(x)
            along = self._tangents(x, np.vstack([J.gaps, J.speeds]))
            return self._rates(x)[self._steady], J.rates[self._steady] @ along @ along.T

        def retract(x: Array) -> Array | None:
            try:
                return self.assembled(np.where(self._moving, x, self.start))
            except SolverError:
                return None

        return gauss_newton(evaluate, x, self.angles, retract=retract, rcond=1e-12, steps=STEPS)

    def worst_residual(self, x: Array) -> tuple[float, str]:
        """Return how far from steady the worst entry is, and its description."""
        rates = self._rates(x)[self._steady]
        if not len(rates):
            return 0, ""
        units = np.ones(len(x) + 1)
        units[: self._size] = self._compiled.units
        # Far from the origin, rounding keeps the state from coming any nearer.
        sizes = units + 1e-15 / TOLERANCE * np.abs(np.append(x, self._t))
        scale = np.nan_to_num(np.abs(self._steady_jacobian(x)) @ sizes, posinf=0)
        excess = np.nan_to_num(np.abs(rates) / (scale + 1e-2 * units[self._steady]), nan=np.inf)
        worst = int(excess.argmax())
        name = self._names[self._steady[worst]]
        return excess[worst], f"the rate of {name!r} is left with a residual of {rates[worst]:.3g}"

    def checked_steady(self, x: Array) -> Equilibrium:
        """Refuse a mere instant without acceleration, as when a pendulum swings through."""
        y, rates = x[: self._size], self._rates(x)
        if np.abs(rates).max(initial=0) > 1e-7:
            J = self._steady_jacobian(x)
            change = np.concatenate([rates, 0 * x[self._size :], [1]])
            second, scale = J @ change, np.abs(J).sum(axis=1) * np.abs(change).max()
            if (passing := np.flatnonzero(np.abs(second) > 1e-7 * scale + 1e-9)).size:
                raise SolverError(
                    f"This motion does not stay steady: {self._names[self._steady[passing[0]]]!r} "
                    f"has a second derivative of {second[passing[0]]:.3g}. Hold at zero each speed "
                    "whose coordinate affects the loads or the inertia."
                )
        return Equilibrium(y, self._laws(x)(self._t, y) + 0.0)

    def _independent_speeds(self, y: Array, held: list[str], free: list[str]) -> list[str]:
        """Return the model's own, unless the speeds that were named call for others."""
        compiled = self._compiled
        if not compiled.layout.constraint_parts:
            return compiled.space.speed_names
        posed = y.copy()
        self._assembly.solve(
            posed, np.isin(compiled.state_names, [*{*held} - {*compiled.space.speed_names}])
        )
        named, own = (
            {*names} & {*compiled.space.speed_names}
            for names in (held + free, independent_names(compiled.layout, None))
        )
        _, speeds = dependent_entries(compiled, self._t, posed, (), own if named <= own else named)
        dependent = {compiled.space.tangent_names[i] for i in speeds.dependent}
        return [name for name in compiled.space.speed_names if name not in dependent]

    def _tangents(self, x: Array, constraints: Array) -> Array:
        """Return columns that span the changes of x which the constraints allow."""
        lengths = np.zeros((len(self._space.quaternions), len(x)))
        for row, p in zip(lengths, self._space.quaternions, strict=True):
            row[p.parts] = x[p.parts]
        rows = np.nan_to_num(np.vstack([constraints, lengths, np.zeros(len(x))])[:, self._moving])
        moving = np.eye(len(x))[:, self._moving]
        return moving @ null_space(rows, RANK) if rows.size else moving

    def _laws(self, x: Array) -> Inputs:
        return self._inputs.member(self._compiled, self._inputs.constant + x[self._size :])

    def _rates(self, x: Array) -> Array:
        y = x[: self._size]
        return np.asarray(self._compiled.rhs(self._t, y, self._laws(x)(self._t, y)))

    def _jacobians(self, x: Array) -> Jacobians:
        return jacobians(self._compiled, self._t, x[: self._size], self._laws(x))

    def _steady_jacobian(self, x: Array) -> Array:
        """Return the derivatives by x and then by t of the rates that must vanish."""
        J = self._jacobians(x)
        return np.column_stack([J.rates, J.rates_by_time])[self._steady]
