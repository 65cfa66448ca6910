"""What every derivation yields, and what follows from that however it was derived."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import product
from typing import Any

import sympy as sp

from eomgen.dynamics.constraints.rows import Constraints
from eomgen.dynamics.constraints.schur import SchurSolver
from eomgen.dynamics.constraints.solve import DenseSolver
from eomgen.dynamics.elimination import Elimination
from eomgen.dynamics.solved_loads import FeedbackSolver
from eomgen.dynamics.solver import AddedInertia, Factored, RightSide, Solution, Solver
from eomgen.errors import LimitError, ModelError, listed, refusing_deep
from eomgen.graph.dependence import Pruning, is_affine, vanishes, without_idle
from eomgen.graph.derivatives import jacobian, pull_back
from eomgen.graph.nodes import Node, Scalar
from eomgen.graph.passes import Substitution, count_operations, variables
from eomgen.kinematics.joint_map import JointMap
from eomgen.kinematics.motion import Motion
from eomgen.kinematics.variables import Role
from eomgen.model.bodies import Body
from eomgen.model.drivers import Prescribed
from eomgen.model.layout import with_beams
from eomgen.model.loads import Effort, Load, Push
from eomgen.model.parts import mentions
from eomgen.model.printing import Assumption

MAX_ELIMINATION_DEPTH = 30  # Past this, straight-line elimination loses to the alternatives.
MAX_MASS_ENTRIES = 50_000  # Above the diagonal, structural zeros aside: a chain of about 315.


class Derivation:
    """The equations q' = `qdot`, M u' = `forcing` and z' = `zdot` of one model, as nodes.

    A subclass supplies `motion`, `_residual`, `_applied` and `_mass_matrix`. Each result is built
    on first use.
    """

    motion: Motion
    is_definite = False  # Whether M is known to be, at the parameters' values that will be used.

    def __init__(self, joint_map: JointMap) -> None:
        self.joint_map = joint_map
        self.geometry = geometry = joint_map.geometry
        self.layout = geometry.layout
        self.variables = geometry.variables
        self.graph = geometry.graph
        self.qdot = joint_map.qdot
        self._lock = threading.RLock()

    def for_speed(self) -> Derivation:
        """Aim, before anything is built, at the fewest operations and not at a readable form."""
        return self

    def _residual(self) -> list[Scalar]:
        raise NotImplementedError

    def _applied(self) -> list[Scalar]:
        """Return the generalised forces of the loads, less those of inertia at u' = 0."""
        raise NotImplementedError

    def _mass_matrix(self) -> list[list[Scalar]]:
        raise NotImplementedError

    @cached_property
    def residual(self) -> list[Scalar]:
        """M u' - forcing: the generalised forces that must be added to produce u'."""
        return self._pruned(self._residual())

    @cached_property
    def applied(self) -> list[Scalar]:
        """The right side for the bodies' own inertia. Only the `solved_loads` put u' or λ in it."""
        return self._pruned(self._applied())

    @cached_property
    def body_mass_matrix(self) -> list[list[Scalar]]:
        if self.mass_entries > MAX_MASS_ENTRIES:
            raise LimitError(
                f"The mass matrix of {self.layout.model.name!r} has {self.mass_entries:,} distinct "
                f"entries, and the limit is {MAX_MASS_ENTRIES:,}. Forward and inverse dynamics by "
                "Newton-Euler do without it, unless there are couplings or constraints, and a link "
                "with no inertia about its own joint."
            )
        return self._mass_matrix()

    @cached_property
    def mass_matrix(self) -> list[list[Scalar]]:
        """The bodies' own, and that of the loads where those are u' times a mass."""
        if self._added_mass is None:
            return self.body_mass_matrix
        rows = zip(self.body_mass_matrix, self._added_mass, strict=True)
        return [[a + b for a, b in zip(*pair, strict=True)] for pair in rows]

    @cached_property
    def forcing(self) -> list[Scalar]:
        if self._added_mass is None:
            return self.applied
        return self.variables.zero_udot.each(self.applied)

    @cached_property
    def _added_mass(self) -> list[list[Scalar]] | None:
        v = self.variables
        if not self.solved_loads or not is_affine(self.applied, v.udot):
            return None
        rows = jacobian([-x for x in self.applied], v.udot)
        is_mass = not v.roles(x for row in rows for x in row) & (Role.SOLVED | Role.SPEED)
        return rows if is_mass else None

    @cached_property
    def is_symmetric(self) -> bool:
        """Whether the `mass_matrix` is. Friction that follows an acceleration may spoil that."""
        M = self._added_mass or []
        return all(vanishes(M[i][j] - M[j][i] for i in range(len(M)) for j in range(i)))

    def _pruned(self, values: list[Scalar]) -> list[Scalar]:
        """Take out the unknowns that are there only by the way in which a value was built."""
        v, whole = self.variables, self.variables.iterated.standing_for
        if self.layout.integrated:
            values = without_idle(values, v.having(Role.UNDEFINED))
        for unknowns in (v.udot, self.constraints.multipliers) if self.solved_loads else ():
            values = without_idle(Pruning(unknowns, whole).each(values), unknowns)
        return values

    @cached_property
    def zdot(self) -> list[Scalar]:
        """The first-order states' rates, which may hold u'."""
        return self.motion.rate.each(self.variables.z)

    @property
    def positions(self) -> list[Node]:
        """Time and all else that poses follow: q, and what is prescribed by its rate."""
        given = (x for x in self.layout.integrated if not x.is_Derivative)
        return [self.variables.t, *self.variables.q, *self.motion.lower.each(given)]

    @property
    def moving(self) -> list[Node]:
        """The `positions`, and the states that move a mass centre through its body."""
        centers = variables(self.motion.lower.each(x for b in self.layout.changing for x in b.com))
        return [*dict.fromkeys([*self.positions, *(z for z in self.variables.z if z in centers)])]

    @property
    def state_rates(self) -> list[Scalar]:
        """The rate of y = [q, u, z], in u'."""
        return [*self.qdot, *self.variables.udot, *self.zdot]

    @property
    def spin_rates(self) -> list[Scalar]:
        """The same, with (0, ω) in place of each quaternion's rate."""
        return self.layout.space.with_spins(self.state_rates, self.motion.lower)

    @cached_property
    def constraints(self) -> Constraints:
        return Constraints(self.motion)

    @cached_property
    def depths(self) -> dict[int, int]:
        """For each speed, from the root outward: how many speeds lie on its way to the ground."""
        index = {u: i for i, u in enumerate(self.layout.plain.u)}  # Chosen ones take their places.
        below: dict[Body, int] = {}
        depths = {}
        for joint in self.layout.tree:
            depth = below.get(joint.parent.body, 0)
            for u in (u for x in with_beams([joint]) for u in x.speeds):
                if u in index:
                    depths[index[u]] = depth = depth + 1
            below[joint.child.body] = depth
        return depths

    @property
    def mass_entries(self) -> int:
        return sum(self.depths.values())

    @property
    def is_shallow(self) -> bool:
        return max(self.depths.values(), default=0) <= MAX_ELIMINATION_DEPTH

    @property
    def has_linear_time_solution(self) -> bool:
        return False

    def check(self) -> None:
        """Raise now for whatever is wrong with the loads, constraints or rates."""
        _ = self.constraints, self.actions
        for driver in self.layout.model.parts_of(Prescribed):
            self._check_prescribed(driver)
        for part in list[Any]([*self.layout.model.parts_of(Assumption), *self.layout.definitions]):
            held = part.margins if isinstance(part, Assumption) else [part]
            try:
                self.motion.lower.each(held)
            except ModelError as error:
                raise ModelError(f"{type(part).__name__} {part.name!r}: {error}") from None
        for state in self.variables.z:
            try:
                self.motion.rate(state)
            except ModelError as error:
                raise ModelError(f"Rate {state.data.name!r}: {error}") from None

    def _check_prescribed(self, part: Prescribed) -> None:
        roles, rate = self.variables.roles, self.motion.rate
        try:
            speeds = rate.each(self.motion.lower(q) for q in part.rates if not q.is_Derivative)
            if roles(speeds) & Role.SPEED:
                raise ModelError("its speed holds another. Use a Constraint, or order=2.")
            if roles(rate.each(speeds)) & Role.SOLVED:
                raise ModelError("its acceleration holds another, or a force. Use a Constraint.")
        except ModelError as error:
            raise ModelError(f"{part.title}: {error}") from None

    @cached_property
    def solved_loads(self) -> list[Load]:
        """The loads that depend on u' or on the multipliers."""
        _, roles = self.actions, self.variables.roles
        unknown = Role.ACCELERATION | Role.MULTIPLIER
        return [x for x in self.layout.loads if roles(self._values_of(x.actions())) & unknown]

    def refuse_solved_loads(self, what: str, cure: str) -> None:
        if self.solved_loads:
            raise ModelError(
                f"{what} cannot take {listed(x.name for x in self.solved_loads)}, which depends on "
                f"an acceleration or a reaction. {cure}"
            )

    @cached_property
    def actions(self) -> list[Push | Effort]:
        """Every load's actions, each checked."""
        actions, faults = [], []
        for load in self.layout.loads:
            for action in load.actions():
                try:
                    self._check(action, is_rigid=bool(load.forces))
                except ModelError as error:
                    faults.append(f"{load.title}: {error}")
                actions.append(action)
        if faults:
            raise ModelError("\n".join(dict.fromkeys(faults)))
        return actions

    def laws_of(self, load: Load) -> list[Scalar]:
        """Return the forces and efforts of one load."""
        parts = (
            [*a.force, *a.couple] if isinstance(a, Push) else [a.value] for a in load.actions()
        )
        return self.motion.lower.each(x for part in parts for x in part)

    @cached_property
    def laws(self) -> list[Scalar]:
        """What users write besides `kinematics`: loads, their lines, rates and changing masses."""
        lower = self.motion.lower.each
        along = lower(a.along for a in self.actions if isinstance(a, Effort))
        loads = (x for load in self.layout.loads for x in self.laws_of(load))
        return [*loads, *along, *self.zdot, *self.changing_masses]

    @property
    def changing_masses(self) -> list[Scalar]:
        """The mass, mass centre and inertia of each body in which one of them changes."""
        bodies = self.layout.changing
        return self.motion.lower.each(x for b in bodies for x in (b.mass, *b.com, *b.inertia))

    @cached_property
    def kinematics(self) -> list[Scalar]:
        """The joints' poses, the prescribed speeds and the constraints."""
        driven = self.motion.rate.each(self.positions[len(self.variables.q) + 1 :])
        c = self.constraints
        return [*self.joint_map.configuration, *driven, *c.gaps, *c.speeds]

    @cached_property
    def varies_in_time(self) -> bool:
        return bool(self.variables.roles([*self.kinematics, *self.laws]) & Role.TIME)

    def _values_of(self, actions: Iterable[Push | Effort]) -> list[Scalar]:
        held = (x for action in actions for k, x in vars(action).items() if k != "energy")
        entries = (x.flat() if x.is_Matrix else [x] for x in held if isinstance(x, sp.Basic))
        return self.motion.lower.each(x for row in entries for x in row)

    def _check(self, action: Push | Effort, is_rigid: bool) -> None:
        roles = self.variables.roles
        along = [self.motion.lower(action.along)] if isinstance(action, Effort) else []
        if roles(along) & (Role.SPEED | Role.SOLVED):
            raise ModelError(
                "its energy, or what it is on, depends on a speed, an acceleration or a reaction. "
                "Write that in positions, or use a Force or a Damper."
            )
        if roles(self._values_of([action])) & Role.CONTACT and not is_rigid:
            raise ModelError("it depends on the force of a rigid contact. Give that a stiffness.")

    @refusing_deep()
    def lower(self, expressions: Iterable[sp.Expr], title: str = "The expression") -> list[Scalar]:
        """Return users' expressions as nodes, which may hold u' and the multipliers."""
        expressions = list(expressions)
        layout, known = self.layout, self.constraints.symbols
        held = (x for e in expressions for x in mentions(e))
        if faults := list(dict.fromkeys(layout.unknown_references(title, held, known))):
            raise ModelError("\n".join(faults))
        with self._lock:  # A measure that another thread has begun would seem to need itself.
            return self.motion.lower.each(expressions)

    @cached_property
    def unbalanced(self) -> list[Scalar]:
        """M u' + Aᵀ λ - f."""
        c = self.constraints
        forces = pull_back(zip(c.multipliers, c.speeds, strict=True), self.variables.u)
        return [a + b for a, b in zip(self.residual, forces, strict=True)]

    def accelerations(self, tau: Sequence[Scalar] | None = None) -> Solution:
        """Return u' and the multipliers, with the generalised forces `tau` added to the loads."""
        side = RightSide(tau or [0] * len(self.variables.u), [-b for b in self.constraints.bias])
        if self.feedback:
            return self.feedback.solution(side, self.without(self.solved_loads).forcing)
        f = [a + b for a, b in zip(self._right_side, side.f, strict=True)]
        solvers = self._solvers() if self.constraints else [self.solver]
        solutions = [solver.solve(side._replace(f=f))[0] for solver in solvers]
        return (
            min(solutions, key=lambda x: count_operations(x.x)) if solutions[1:] else solutions[0]
        )

    def without(self, loads: Sequence[Load]) -> Derivation:
        """Return a derivation on the same graph, which leaves out some loads."""
        other = type(self)(self.joint_map)
        other.motion, other.constraints, other.solved_loads = self.motion, self.constraints, []
        other.actions = [a for x in self.layout.loads if x not in loads for a in x.actions()]
        return other

    @cached_property
    def feedback(self) -> FeedbackSolver | None:
        """What solves the equations if the `solver` leaves unknowns on their right side."""
        if not self.solved_loads:
            return None
        unknowns = [*self.variables.udot, *self.constraints.multipliers]
        if variables(self._right_side).isdisjoint(unknowns):
            return None
        return FeedbackSolver(self.solver, unknowns, self._right_side, self.variables.iterated)

    @property
    def _right_side(self) -> list[Scalar]:
        return self.forcing if self.is_symmetric else self.applied

    @property
    def _symmetric_mass(self) -> list[list[Scalar]]:
        return self.mass_matrix if self.is_symmetric else self.body_mass_matrix

    @cached_property
    def solver(self) -> Solver:
        """What solves with M, or with the bodies' own if that is not symmetric, and with A."""
        return self.solver_with(())

    def solver_with(self, added: Sequence[AddedInertia]) -> Solver:
        """Return what solves with some inertia added to M."""
        return self._solvers(added)[0]

    def _solvers(self, added: Sequence[AddedInertia] = ()) -> list[Solver]:
        c = self.constraints
        if (c and not self.is_definite) or not (found := self.factorizations(added)):
            return [DenseSolver(self.graph, self._mass_with(added), c)]
        return [SchurSolver(mass, c) if c else mass for mass in found]

    def factorizations(self, added: Sequence[AddedInertia] = ()) -> list[Factored]:
        """Return the ways of factoring M that suit. The first costs least for each side."""
        if not self.is_shallow:
            return []
        return [Elimination(self._mass_with(added), list(self.depths)[::-1], self.variables.u)]

    def _mass_with(self, added: Sequence[AddedInertia]) -> list[list[Scalar]]:
        M = [list(row) for row in self._symmetric_mass]
        for _, row, size in added:
            used = [(i, g) for i, g in enumerate(row) if g]
            for (i, a), (j, b) in product(used, used):
                M[i][j] += size * (a * b)
        return M

    @cached_property
    def elimination(self) -> Elimination:
        return Elimination(self._symmetric_mass, list(self.depths)[::-1], self.variables.u)

    def substitute_accelerations(self, values: Sequence[Scalar]) -> list[Scalar]:
        """Put the model's own u' and multipliers into `values`."""
        if not self.variables.roles(values) & (Role.ACCELERATION | Role.MULTIPLIER):
            return list(values)
        return self._solution.each(values)

    @cached_property
    def _solution(self) -> Substitution:
        udot, multipliers = self.accelerations()
        unknowns = [*self.variables.udot, *self.constraints.multipliers]
        return Substitution(dict(zip(unknowns, [*udot, *multipliers], strict=True)))

    def needs_stepping(self) -> ModelError:
        rigid = listed(load.name for load in self.layout.loads if load.forces)
        return ModelError(
            f"This depends on the rigid forces of {rigid}, which only time stepping finds. Use "
            "simulate(..., dt=) and read the trajectory; or make each smooth, with a `stiffness` "
            "or `slip_speed`; or remove it."
        )

    def step_names(self) -> dict[Node, str]:
        """Name the nodes of `forcing` that have a physical meaning."""
        return {}

    def inertia_scales(self) -> list[Scalar]:
        """Return, for each speed, a size against which its inertia counts as nothing."""
        raise NotImplementedError
