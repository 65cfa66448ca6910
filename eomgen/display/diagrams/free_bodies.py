"""All that acts on each body at one state: where, which way, and what it is called."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from scipy.linalg import null_space, orth

from eomgen.display.diagrams.components import components
from eomgen.display.scene.labels import named, subscripted
from eomgen.display.scene.placement import position_entries
from eomgen.display.scene.scene import Scene
from eomgen.display.scene.views import FLAT, View, normal_axis
from eomgen.graph.derivatives import Tangent
from eomgen.graph.nodes import Scalar
from eomgen.kinematics import measures
from eomgen.kinematics.variables import Role
from eomgen.kinematics.virtual_work import ScalarEffort, equivalent_loads
from eomgen.model.bodies import Body, Frame, ground
from eomgen.model.coercion import ORIGIN
from eomgen.model.constraints import ConstraintPart
from eomgen.model.contact import Contact
from eomgen.model.drivers import Driver, Prescribed
from eomgen.model.joint_types import Revolute
from eomgen.model.joints import Joint, OneAxisJoint
from eomgen.model.loads import Actuator, Effort, Load, Push
from eomgen.model.parts import Part
from eomgen.model.paths import PathPoint
from eomgen.model.printing import Definition
from eomgen.model.quantities import Measure
from eomgen.model.rolling import NoSlip
from eomgen.model.speeds import Speed
from eomgen.numerics.arrays import Array
from eomgen.spatial.vectors import Vector


class Arrow(NamedTuple):
    """A force at a point, or a moment. Vectors are in the ground, and `direction` is a unit one."""

    label: str  # Ready for Matplotlib.
    kind: str  # "weight", "load", "reaction", "contact" or "speed".
    point: Array
    direction: Array
    is_moment: bool = False


class FreeBodies:
    """Unknown reactions and efforts point in their positive sense, whatever their values."""

    def __init__(self, scene: Scene, y: Array, loads: Iterable[Load] | None = None) -> None:
        self.scene, self.d, self.motion = scene, scene.derivation, scene.derivation.motion
        self.layout = self.d.layout
        self.poses = scene.poses(0.0, y)
        self._now = scene.evaluation(y)
        # Drag at rest, or a force that starts from nothing, shows its line only at another state.
        self._perturbed = y + np.random.default_rng(0).uniform(0.2, 0.6, (2, len(y)))
        other, positions = self._perturbed[0].copy(), [*position_entries(self.layout)]
        other[positions] = y[positions]
        self._elsewhere = scene.evaluation(other, 0.37)
        self._size = float(np.ptp(scene.key_points(self.poses), axis=0).max()) or 1.0
        self.arrows: dict[Body, list[Arrow]] = defaultdict(list)
        self._in_order: list[tuple[Body, Arrow]] = []
        for body in scene.bodies[1:]:
            if scene.has_mass(body):
                point = scene.place(body.center, self.poses)
                self._add(body, Arrow(self._weight(body), "weight", point, scene.gravity))
        for load in scene.model.parts_of(Load) if loads is None else loads:
            if not isinstance(load, Contact):
                self._load(load)

    def arrows_of(self, part: Load | ConstraintPart | Speed) -> list[tuple[Body, Arrow]]:
        """Return the arrows of a load, a constraint or a speed, each before its opposite."""
        kept, self.arrows, self._in_order = self.arrows, defaultdict(list), []
        if isinstance(part, Load):
            self._load(part)
        elif isinstance(part, Speed):  # It is the power of a unit load along them.
            self._effort(part.name, "speed", ScalarEffort(1, part.expression, True))
        else:
            self._constraint(part)
        self.arrows = kept
        return self._in_order.copy()

    def add_reactions(self, view: View, tips: Container[Body]) -> None:
        """A planar model seen square on gets components. Otherwise each reaction is one vector."""
        n = self.normal
        self._view, self._is_planar = view, n is not None and abs(view.toward[n]) > 1 - FLAT
        self._kept = np.ones(6)
        if n is not None and self._is_planar:
            self._kept = np.array([*np.eye(3)[n], *1 - np.eye(3)[n]])
        for part in self.scene.model.parts:
            if isinstance(part, Joint):
                if part.child.body not in tips:
                    self._joint(part)
            elif isinstance(part, NoSlip):
                bodies = part.b.frame.body, part.a.frame.body
                self._reaction(part, bodies, self.values(part.touch.point), np.eye(6)[3:])
            elif isinstance(part, Contact):
                self._contact(part)
            elif isinstance(part, Driver):
                self._driver(part)
            elif part in self.layout.constraint_parts:
                self._constraint(part)

    def values(self, expressions: Iterable[sp.Expr]) -> Array:
        return self._values(self.motion.lower.each(expressions))

    def _values(self, nodes: Iterable[Scalar]) -> Array:
        return np.nan_to_num(self._now.each(nodes), posinf=0, neginf=0)

    def _add(self, body: Body, arrow: Arrow) -> None:
        if body is not ground and (length := np.linalg.norm(arrow.direction)):
            arrow = arrow._replace(direction=arrow.direction / length)
            if not any(_repeats(arrow, other) for other in self.arrows[body]):
                self.arrows[body].append(arrow)
                self._in_order.append((body, arrow))

    def _pair(self, bodies: Sequence[Body], arrow: Arrow) -> None:
        self._add(bodies[0], arrow)
        self._add(bodies[1], arrow._replace(direction=-arrow.direction))

    def _wrench(self, label: str, kind: str, body: Body, point: Array, wrench: Array) -> None:
        parts = wrench[:3] / self._size, wrench[3:]
        for part, is_moment in zip(parts, (True, False), strict=True):
            if np.abs(part).max() > FLAT * np.abs(parts).max():
                self._add(body, Arrow(label, kind, point, part, is_moment))

    def _weight(self, body: Body) -> str:
        pulls = [x if x.is_Symbol else -x for x in self.scene.model.gravity if x != 0]
        if len(pulls) == 1 and body.mass.is_Symbol and pulls[0].is_Symbol:
            labels = named(body.mass.name), named(pulls[0].name)
            if all(x.startswith("$") for x in labels):
                return rf"{labels[0][:-1]}\,{labels[1][1:]}"
        return subscripted("W", body.name)

    def _load(self, load: Load) -> None:
        """A Definition labels the load that it is the size of."""
        if (found := components(load)) and all(isinstance(x, Definition) for x, _ in found):
            for symbol, component in found:
                self._actions(self.scene.typeset(symbol), component)
        elif isinstance(load, Actuator) and isinstance(load.effort.as_coeff_Mul()[1], Definition):
            self._actions(self.scene.typeset(load.effort), load)
        else:
            self._actions(named(load.name), load)

    def _actions(self, label: str, load: Load) -> None:
        on = getattr(load, "on", None)
        sense = 1 if isinstance(load, Actuator) or (load.forces and on is not None) else -1
        for action in load.actions():
            if isinstance(action, Push):
                nodes = list(measures.in_ground(self.motion, action))
                wrench = self._values(nodes)
                wrench = wrench if wrench.any() else np.nan_to_num(self._elsewhere.each(nodes))
                point = self.motion.point(action.point)
                if self.d.variables.roles(point) & Role.INPUT:  # It could be anywhere.
                    point = self.motion.point(action.on)
                self._wrench(label, "load", action.on.body, self._values(point), wrench)
            elif isinstance(on, OneAxisJoint) and not on.closes_loop:
                self._along(label, "load", on, 0, sense)
            elif isinstance(action, Effort):
                self._effort(
                    label, "load", ScalarEffort(sense, action.along), getattr(on, "points", ())
                )

    def _effort(
        self, label: str, kind: str, effort: ScalarEffort, points: Iterable[PathPoint] = ()
    ) -> None:
        """Add an effort's wrench on each frame. Some `points` of a path lie off their frames."""
        found = equivalent_loads(self.motion, [effort])
        offsets = {x.frame: x.offset for x in points}
        for frame, nodes in found.wrenches.items():
            offset = self.motion.vector(offsets.get(frame, ORIGIN))
            point = self._values(self.motion.pose(frame) @ offset)
            self._wrench(label, kind, frame.body, point, self._moved(nodes, frame, point))
        direct = zip(self.layout.u, found.direct, strict=True)
        for speed, node in (*direct, *self._on_prescribed(effort)):
            if value := self._values([node])[0] or np.nan_to_num(self._elsewhere(node)):
                self._on_speed(label, kind, speed, np.sign(value))

    def _on_prescribed(self, effort: ScalarEffort) -> Iterator[tuple[sp.Expr, Scalar]]:
        """Yield an effort's force on each prescribed coordinate, which virtual work leaves out."""
        e = effort.expression
        fixed = {x: sp.Dummy() for x in e.atoms(Measure)}  # Their frames have had their wrenches.
        for q in (q for x in self.scene.model.parts_of(Prescribed) for q in _driven(x)):
            partial = e.xreplace(fixed).diff(q.diff() if effort.is_speed else q)
            partial = partial.xreplace({dummy: x for x, dummy in fixed.items()})
            yield q.diff(), effort.effort * self.motion.lower(partial)

    def _moved(self, nodes: Iterable[Scalar], frame: Frame, point: Array) -> Array:
        """Return a wrench about a frame's origin as one about a point."""
        wrench, lever = self._values(nodes), self.scene.place(frame, self.poses) - point
        return np.append(wrench[:3] + np.cross(lever, wrench[3:]), wrench[3:])

    def _on_speed(self, label: str, kind: str, speed: sp.Expr, sense: Any) -> None:
        if not isinstance(joint := self.layout.joint_of[speed], Joint):
            return  # It acts within a beam.
        datum = joint.datum if isinstance(joint, Revolute) and joint.absolute else None
        self._along(label, kind, joint, joint.speeds.index(speed), sense, datum)

    def _along(
        self, label: str, kind: str, joint: Joint, i: int, sense: Any, datum: Frame | None = None
    ) -> None:
        """Add the wrench that works on one of a joint's speeds, and on none of its others."""
        wrench = sense * np.linalg.pinv(self._motion_subspace(joint))[:, i]
        turns = bool(np.abs(wrench[:3]).max() > FLAT * np.abs(wrench).max())
        point = self.scene.place(joint.child, self.poses)
        arrow = Arrow(label, kind, point, wrench[:3] if turns else wrench[3:], turns)
        self._pair((joint.child.body, ground if datum else joint.parent.body), arrow)
        if datum:  # An absolute angle's opposite is on the body that it is measured from.
            point = self.scene.place(datum, self.poses)
            self._add(datum.body, arrow._replace(point=point, direction=-arrow.direction))

    def _motion_subspace(self, joint: Joint) -> Array:
        """Return a row for each speed: the child frame's twist on the parent, in ground axes."""
        geometry, rows = self.d.geometry, []
        template = geometry.template(joint)
        filling = template.at(self.d.joint_map.coordinates[joint])
        axes, pose = self.motion.pose(joint.parent).rotation, template.pose
        for speed in template.u:
            rate = Tangent(
                dict(zip(template.q, Tangent({speed: 1}).each(template.rates), strict=True))
            )
            W = (pose.map(rate).rotation * pose.rotation.T).entries
            twist = Vector(W[7], W[2], W[3]), pose.position.map(rate)
            rows.append(self._values(x for part in twist for x in axes @ part.map(filling)))
        return np.reshape(rows, (-1, 6))

    def _rows(self, part: Part) -> list[ScalarEffort]:
        equations = [e for e in self.d.constraints.rows if e.part is part]
        return [ScalarEffort(1, e.source, e.source_is_speed) for e in equations]

    def _constraint(self, part: Part) -> None:
        rows = self._rows(part)
        for i, row in enumerate(rows):
            label = subscripted("R", part.name, *[str(i + 1)] * (len(rows) > 1))
            self._effort(label, "reaction", row)

    def _joint(self, joint: Joint) -> None:
        point = self.scene.place(joint.child, self.poses)
        if joint.closes_loop:
            body = joint.parent.body if joint.child.body is ground else joint.child.body
            wrenches = np.array([self._about(row, body, point) for row in self._rows(joint)])
        else:
            allowed = np.vstack([self._motion_subspace(joint), np.diag(1 - self._kept)])
            wrenches = null_space(allowed, FLAT).T
        self._reaction(joint, (joint.child.body, joint.parent.body), point, wrenches)

    def _about(self, effort: ScalarEffort, body: Body, point: Array) -> Array:
        total = np.zeros(6)
        for frame, nodes in equivalent_loads(self.motion, [effort]).wrenches.items():
            if frame.body is body:
                total += self._moved(nodes, frame, point)
        return total

    def _reaction(self, part: Part, bodies: Sequence[Body], point: Array, span: Array) -> None:
        """Add the force and moment of a reaction that may be any sum of the rows of `span`."""
        span = span.reshape(-1, 6) * self._kept
        span = span * (np.abs(span) > FLAT * np.abs(span).max(initial=0))
        right, up, _ = self._view.axes
        kind = "reaction" if isinstance(part, Joint) else "contact"
        parts = ("F", span[:, 3:], 0.4 * right), ("M", span[:, :3], -0.8 * right)
        for letter, rows, lean in parts:
            basis = orth(rows.T, FLAT).T if rows.any() else rows[:0]
            if len(basis) == 1:
                positive = basis[0] * np.sign(basis[0, np.abs(basis[0]).argmax()])
                found = [(subscripted(letter.replace("F", "N"), part.name), positive)]
            elif self._is_planar and len(basis):
                axes = np.flatnonzero(self._kept[3:])
                found = [(subscripted(letter, part.name, "xyz"[i]), np.eye(3)[i]) for i in axes]
            else:
                some = (lean + 0.5 * up) @ basis.T @ basis
                found = [(subscripted(letter, part.name, bold=True), some)]
            for label, direction in found:
                self._pair(bodies, Arrow(label, kind, point, direction, letter == "M"))

    def nearest(self, contact: Contact) -> tuple[Array, Array]:
        """Return the middle of the nearest corners, and the normal there."""
        gaps = self.values([x.gap for x in contact.touches])
        nearest = list(compress(contact.touches, gaps <= gaps.min() + 1e-3 * np.ptp(gaps) + 1e-12))
        normal = np.mean([self.values(x.normal) for x in nearest], axis=0)
        return np.mean([self.values(x.point) for x in nearest], axis=0), normal

    def _contact(self, contact: Contact) -> None:
        point, normal = self.nearest(contact)
        bodies = contact.b.frame.body, contact.a.frame.body
        self._pair(bodies, Arrow(subscripted("N", contact.name), "contact", point, normal))
        if contact.friction != 0:
            label = subscripted("f", contact.name, bold=not self._is_planar)
            self._pair(bodies, Arrow(label, "contact", point, np.cross(normal, self._view.toward)))

    def _driver(self, driver: Driver) -> None:
        """Add what drives a joint, and what a coupling takes from the coordinates it follows."""
        for q in _driven(driver):
            self._on_speed(subscripted("Q", driver.name), "reaction", q.diff(), 1)
        for value in driver.values.values():
            self._effort(subscripted("Q'", driver.name), "reaction", ScalarEffort(-1, value))

    @cached_property
    def samples(self) -> Array:
        """The bodies' poses at this state and at others, which show how they can move."""
        poses = np.vstack([self.poses[None], self.scene.poses([0.37, 0.81], self._perturbed)])
        return np.asarray(poses[np.isfinite(poses).all(axis=(1, 2, 3))])

    @cached_property
    def normal(self) -> int | None:
        """The axis across the plane that holds every point and load, at any state."""
        poses, points = self.samples, self.scene.key_points(self.samples)
        arrows = [x for xs in self.arrows.values() for x in xs if x.kind in ("weight", "load")]
        allowed = [
            i
            for i in (2, 1, 0)
            if np.ptp(points[..., i]) <= FLAT * self._size
            and all(abs(abs(x.direction[i]) - x.is_moment) <= FLAT for x in arrows)
        ]
        return normal_axis(poses[..., :3], points, self.scene.up, allowed)


def _driven(driver: Driver) -> list[sp.Expr]:
    return [q for q in (*driver.values, *driver.rates) if not q.is_Derivative]


def _repeats(a: Arrow, b: Arrow) -> bool:
    same = (a.label, a.is_moment) == (b.label, b.is_moment)
    return same and np.allclose([a.point, a.direction], [b.point, b.direction])
