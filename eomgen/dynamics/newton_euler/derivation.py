"""The Newton-Euler derivation: a balance of forces and moments on every body."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property

from eomgen.dynamics.constraints.reactions import constraint_reaction
from eomgen.dynamics.derivation import Derivation
from eomgen.dynamics.newton_euler import articulated, realign, recursions
from eomgen.dynamics.newton_euler.sections import Acting, section_reaction
from eomgen.dynamics.newton_euler.tree import Link, Tree
from eomgen.dynamics.solved_loads import exact, iterated
from eomgen.dynamics.solver import AddedInertia, Factored, Solution
from eomgen.graph.derivatives import pull_back
from eomgen.graph.fixed_point import Iterated
from eomgen.graph.nodes import Node, Scalar
from eomgen.graph.passes import count_operations
from eomgen.kinematics.joint_map import JointMap
from eomgen.kinematics.measures import BodyMotion, in_ground
from eomgen.kinematics.variables import Role
from eomgen.kinematics.virtual_work import EquivalentLoads, ScalarEffort, equivalent_loads
from eomgen.model.bodies import Body, Frame
from eomgen.model.joints import Joint
from eomgen.model.loads import Effort, Push
from eomgen.model.parts import Part
from eomgen.model.quantities import Measure
from eomgen.spatial.algebra import Pose, SpatialForce, Twist
from eomgen.spatial.vectors import Vector


class RecursiveMotion(BodyMotion):
    """Poses and velocities, passed from each link to its children."""

    is_realigned = False

    @cached_property
    def tree(self) -> Tree:
        tree = Tree(self.joint_map, self.rate, merge=True)
        if self.is_realigned:
            realign.align_frames(tree)
            realign.regroup_inertias(tree)
        return tree

    @cached_property
    def _poses(self) -> dict[Link, Pose]:
        return recursions.poses(self.tree)

    @cached_property
    def _velocities(self) -> dict[Link, Twist]:
        return recursions.velocities(self.tree)

    def pose(self, frame: Frame) -> Pose:
        link, place = self.tree.place(frame)
        return self._poses[link] * place

    def twist(self, frame: Frame) -> Twist:
        link, place = self.tree.place(frame)
        v = Pose(position=place.position).twist_to_child(self._velocities[link])
        v += self.tree.drift(frame)
        R = self._poses[link].rotation
        return Twist(R @ v.angular, R @ v.linear)

    def spin(self, frame: Frame) -> Vector:
        link, place = self.tree.place(frame)
        return place.rotation.T @ (self._velocities[link].angular + self.tree.drift(frame).angular)


class NewtonEuler(Derivation):
    motion: RecursiveMotion

    def __init__(self, joint_map: JointMap) -> None:
        super().__init__(joint_map)
        self.motion = RecursiveMotion(joint_map, self.reaction)
        if sensed := [x for x in self.layout.sensed if x not in self.variables.of]:
            self._resolve(sensed)

    def _resolve(self, sensed: Sequence[Measure]) -> None:
        """Write the reactions that loads hold, and that depend on those loads, in u' and λ."""
        unknowns = self.graph.variables(len(sensed))
        self.variables.of |= dict(zip(sensed, unknowns, strict=True))
        motion = NewtonEuler(self.joint_map).motion
        values = [list(motion.components(x.reading.quantity))[x.reading.index or 0] for x in sensed]
        if (found := exact(unknowns, values)) is None:
            found = iterated(unknowns, values)
            self.variables.iterated = Iterated(unknowns, values, found)
        self.variables.of |= dict(zip(sensed, found, strict=True))

    def for_speed(self) -> Derivation:
        self.motion.is_realigned = True
        return self

    def _residual(self) -> list[Scalar]:
        tree, loads = self.motion.tree, self._loads
        found = recursions.inverse_dynamics(tree, self.motion.rate, self._external(tree, loads))
        return [needed - given for needed, given in zip(found.tau, loads.direct, strict=True)]

    def _applied(self) -> list[Scalar]:
        pairs = zip(self._bias.tau, self._loads.direct, strict=True)
        return [given - needed for needed, given in pairs]

    def _mass_matrix(self) -> list[list[Scalar]]:
        return recursions.mass_matrix(self.motion.tree)

    @property
    def has_linear_time_solution(self) -> bool:
        if self.constraints or self.solved_loads or self._holds_undefined:
            return False
        return articulated.is_triangular(self.motion.tree)

    @property
    def _holds_undefined(self) -> bool:
        """Whether the recursions hold an input's rate, which only `residual` is rid of."""
        prescribed, rate = self.positions[len(self.variables.q) + 1 :], self.motion.rate
        return bool(self.variables.roles(rate.each(rate.each(prescribed))) & Role.UNDEFINED)

    def factorizations(self, added: Sequence[AddedInertia] = ()) -> list[Factored]:
        found, tree = super().factorizations(added), self.motion.tree
        joints = {f.speed for b in tree.links for f in b.freedoms}
        if self.solved_loads or self._holds_undefined or any(x.speed not in joints for x in added):
            return found
        if articulated.is_triangular(tree):
            return [*found, articulated.ArticulatedBodies(tree, added)]
        if self.is_definite and not found and articulated.is_triangular(tree, with_couplings=True):
            return [articulated.CoupledBodies(articulated.ArticulatedBodies(tree, added))]
        return found

    def accelerations(self, tau: Sequence[Scalar] | None = None) -> Solution:
        """Solve by articulated bodies and by elimination, and keep the shorter."""
        if not self.has_linear_time_solution:
            return super().accelerations(tau)
        udot = self.articulated_accelerations(tau or [0] * len(self.variables.u))
        if self.is_shallow:
            udot = min(udot, super().accelerations(tau).x, key=count_operations)
        return Solution(udot, [])

    def articulated_accelerations(self, tau: Sequence[Scalar]) -> list[Scalar]:
        efforts = [a + b for a, b in zip(tau, self._loads.direct, strict=True)]
        for b in self.motion.tree.links:
            for _, speed, G, _, armature in (x for x in b.freedoms if x.armature):
                for i, g in G.items():
                    efforts[i] -= g * (armature * self._rate_at_zero_udot(speed))
        bodies = self.articulated_bodies
        return bodies.backward(bodies.scaled(bodies.forward(efforts, self._bias.net)))

    @cached_property
    def articulated_bodies(self) -> articulated.ArticulatedBodies:
        return articulated.ArticulatedBodies(self.motion.tree)

    def reaction(self, part: Part | Frame) -> SpatialForce:
        """Return a part's or a cross-section's reaction in ground axes, in u' and λ."""
        if isinstance(part, Frame):
            return section_reaction(self.motion, part, self._on_beam(part.body))
        if isinstance(part, Joint) and not part.closes_loop:
            tree, wrenches = self._free_bodies
            axes = Pose(self.motion.pose(part.child).rotation)
            return axes.wrench_to_parent(wrenches[tree.place(part.child)[0]])
        return constraint_reaction(self.constraints, part)

    def step_names(self) -> dict[Node, str]:
        names: dict[Node, str] = {}
        for b in self.motion.tree.links:
            m, f = self._bias.motion[b], self._bias.transmitted[b]
            vectors = {"omega": m.omega, "alpha": m.alpha, "a": m.a, "F": f.force, "T": f.moment}
            for stem, vector in vectors.items():
                for axis, value in zip("xyz", vector, strict=True):
                    if type(value) is Node:
                        names.setdefault(value, f"{stem}_{b.name}_{axis}")
        return names

    def inertia_scales(self) -> list[Scalar]:
        scales: list[Scalar] = [0] * len(self.variables.u)
        bodies = Tree(self.joint_map, self.motion.rate, merge=True)  # With their true inertias.
        for b, I in recursions.composite_inertias(bodies).items():
            trace = I.tensor.x.x + I.tensor.y.y + I.tensor.z.z
            for S, _, row, _, armature in b.freedoms:
                size = S.angular.dot(S.angular) * trace + S.linear.dot(S.linear) * I.mass + armature
                for i, g in row.items():
                    scales[i] += g * g * size
            for i in b.partials:
                scales[i] += recursions.bending_mass(b, i, i)
        return scales

    def _rate_at_zero_udot(self, value: Scalar) -> Scalar:
        return self.variables.zero_udot(self.motion.rate(value))

    @cached_property
    def _bias(self) -> recursions.Balance:
        """Inverse dynamics at u' = 0."""
        tree = self.motion.tree
        external = self._external(tree, self._loads)
        return recursions.inverse_dynamics(tree, self._rate_at_zero_udot, external)

    @cached_property
    def _loads(self) -> EquivalentLoads:
        """The efforts as wrenches, and what those and the pushes do to the beams' coordinates."""
        found, tree, power = equivalent_loads(self.motion, self._efforts()), self.motion.tree, []
        for on, point, wrench in self._acting(found, lambda frame: frame.section is not None):
            R = self.motion.pose(on.body.origin).rotation * tree.place(on.body.origin)[1].rotation.T
            drift, lever = tree.drift(on), Pose(position=point - self.motion.point(on))
            twist = lever.twist_to_child(Twist(R @ drift.angular, R @ drift.linear))
            power += list(zip(wrench, twist, strict=True))
        bending = pull_back(power, self.variables.u)
        return found._replace(direct=[a + b for a, b in zip(found.direct, bending, strict=True)])

    def _acting(
        self, efforts: EquivalentLoads, chosen: Callable[[Frame], bool]
    ) -> Iterator[Acting]:
        """Yield the pushes and some `efforts`, on the frames that are `chosen`."""
        motion = self.motion
        for frame in filter(chosen, efforts.wrenches):
            yield frame, motion.point(frame), efforts.wrenches[frame]
        for action in self.actions:
            if isinstance(action, Push) and chosen(action.on):
                yield action.on, motion.point(action.point), in_ground(motion, action)

    def _on_beam(self, beam: Body) -> Iterator[Acting]:
        """Yield all that acts on a beam but its weight, and the joint that holds it."""
        yield from self._acting(self._with_constraints, lambda frame: frame.body is beam)
        for joint in (x for x in self.layout.tree if x.parent.body is beam):
            yield joint.parent, self.motion.point(joint.child), self.reaction(joint) * -1

    @cached_property
    def _with_constraints(self) -> EquivalentLoads:
        efforts = [*self._efforts(), *self.constraints.efforts(self.constraints.multipliers)]
        return equivalent_loads(self.motion, efforts)

    def _efforts(self) -> Iterable[ScalarEffort]:
        lower = self.motion.lower
        return [
            ScalarEffort(lower(a.value), a.along) for a in self.actions if isinstance(a, Effort)
        ]

    @cached_property
    def _free_bodies(self) -> tuple[Tree, dict[Link, SpatialForce]]:
        """Every body apart, welds included, under the loads and the constraint forces."""
        tree = Tree(self.joint_map, self.motion.rate, merge=False)
        external = self._external(tree, self._with_constraints)
        return tree, recursions.inverse_dynamics(tree, self.motion.rate, external).transmitted

    def _external(self, tree: Tree, efforts: EquivalentLoads) -> dict[Link, SpatialForce]:
        """Return the wrench on each link of every push and of some `efforts`."""
        applied: dict[Link, SpatialForce] = defaultdict(SpatialForce)
        for frame, wrench in efforts.wrenches.items():
            link, place = tree.place(frame)
            back = place.rotation * self.motion.pose(frame).rotation.T
            applied[link] += Pose(back, place.position).wrench_to_parent(wrench)
        for action in self.actions:
            if isinstance(action, Push):
                applied[tree.place(action.on)[0]] += self._pushed(tree, action)
        return applied

    def _pushed(self, tree: Tree, push: Push) -> SpatialForce:
        """Return a push in its link's frame, going by way of the ground only where it must."""
        motion = self.motion
        link, place = tree.place(push.on)

        def seen(frame: Frame) -> Pose:
            other, pose = tree.place(frame)
            return (
                pose if other is link else place * motion.pose(push.on).seeing(motion.pose(frame))
            )

        if isinstance(push.point, Frame):
            lever = seen(push.point).position
        else:
            lever = place @ motion.pose(push.on).to_child(motion.point(push.point))
        wrench = SpatialForce(motion.vector(push.couple), motion.vector(push.force))
        return Pose(seen(push.axes).rotation, lever).wrench_to_parent(wrench)
