"""Each body's Newton-Euler balance with its reactions as unknowns, and then their values."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

import sympy as sp

from eomgen.display.report.formulas import Formula, Item, Worksheet, scalar_formula
from eomgen.errors import LimitError
from eomgen.kinematics import measures
from eomgen.kinematics.momentum import MovingMass
from eomgen.kinematics.virtual_work import ScalarEffort, equivalent_loads
from eomgen.model.bodies import Body
from eomgen.model.joints import Joint
from eomgen.model.loads import Effort, LineLoad, Push
from eomgen.model.parts import Part
from eomgen.model.rolling import NoSlip
from eomgen.notation.documents import Equation, Heading, Paragraph
from eomgen.notation.naming import Label
from eomgen.spatial.algebra import Pose, SpatialForce
from eomgen.spatial.vectors import IDENTITY, ZERO, Matrix, Vector


def balances(sheet: Worksheet) -> Iterator[Item]:
    layout, motion = sheet.layout, sheet.derivation.motion
    yield Heading("Newton-Euler balances")
    yield Paragraph(
        [
            "For each body, mass times the acceleration of the mass centre equals the forces, "
            "along the ground's x, y and z. The rate of angular momentum equals the moments about "
            "the mass centre, along the body's x, y and z. Rows that read 0 = 0 are left out. ",
            *(Label.of("F", "j", "x"), " and ", Label.of("M", "j", "x")),
            " are components of the reaction at the joint j, defined below.",
            " These are a whole beam's balances: its bending has equations besides."
            * bool(layout.flexible),
        ]
    )
    loads = _BodyLoads(sheet)
    for body in layout.model.bodies:
        R, total = motion.pose(body.center).rotation, loads.totals[body]
        needed = MovingMass(motion, body).needed
        rates = motion.geometry.thawed([*needed.force, *needed.moment])
        yield Heading(body.name, 2)
        yield Paragraph(f"On it: {', '.join(loads.sources[body]) or 'nothing'}.")
        for pair in zip(rates, [*total.force, *(R.T @ total.moment)], strict=True):
            yield Formula(pair, lambda sides: Equation(*sides))

    yield Heading("Reactions")
    yield Paragraph(
        "Components that are not listed are zero. A joint's reaction includes the loads and "
        "constraints on that joint's coordinates, but not the loads on a path. It holds the "
        "accelerations, which the equations of motion give."
    )
    for part, components in loads.reactions.items():
        yield Heading(part.name, 2)
        axes = "the axes of that frame" if part in loads.in_joint_axes else "ground axes"
        yield Paragraph(_convention(part, axes))
        yield from components


def _convention(part: Part, axes: str) -> str:
    if isinstance(part, Joint):
        parent, child = part.parent.body.name, part.child.body.name
        return (
            f"The force F and moment M that {parent} exerts on {child}, about the origin of the "
            f"joint's frame on {child}, in {axes}. The opposite acts on {parent}."
        )
    if isinstance(part, NoSlip):
        a, b = part.a.frame.body.name, part.b.frame.body.name
        a = "the ground" if a == "ground" else a
        return f"The force F that {a} exerts on {b} where they touch, in {axes}."
    return (
        "The force F and moment M that the constraint exerts on the last of the bodies that it "
        f"acts on, about the frame that it names there, or else about that body's joint, in {axes}."
    )


class _BodyLoads:
    """All that acts on each body, in ground axes and about its mass centre."""

    def __init__(self, sheet: Worksheet) -> None:
        self.sheet, self.motion = sheet, sheet.derivation.motion
        self.totals: dict[Body, SpatialForce] = defaultdict(SpatialForce)
        self.sources: dict[Body, dict[str, None]] = defaultdict(dict)
        self.reactions: dict[Part, list[Formula]] = {}
        self.in_joint_axes = self._shorter_in_joint_axes()
        layout, geometry = sheet.layout, self.motion.geometry
        constraints = sheet.derivation.constraints
        for body in layout.model.bodies:
            weight = SpatialForce(ZERO, geometry.gravity * geometry.inertia(body).mass)
            self._add("its weight", body, self.motion.point(body.center), weight)
        for joint in layout.model.joints:
            wrench, point = self._reaction(joint), self.motion.point(joint.child)
            self._add(f"the reaction at {joint.name}", joint.child.body, point, wrench)
            self._add(
                f"the opposite of that at {joint.name}", joint.parent.body, point, wrench * -1
            )
        for part in layout.constraint_parts:
            if not isinstance(part, Joint):
                self._reaction(part)
                self._spread(part.name, constraints.efforts(constraints.multipliers, part))
        in_loops = {x for joint in layout.loops for x in (joint, *joint.coordinates)}
        for load in layout.loads:
            if not (isinstance(load, LineLoad) and load.on in in_loops):
                for action in load.actions():
                    self._act(load.name, action)

    def _shorter_in_joint_axes(self) -> dict[Part, Matrix]:
        """Return the rotation of each joint whose reaction reads better in its own axes."""
        found: dict[Part, Matrix] = {}
        with suppress(LimitError):  # Then the whole section is written in steps.
            for joint in self.sheet.layout.model.joints:
                R, wrench = self.motion.pose(joint.child).rotation, self.motion.reaction(joint)
                forms = [*wrench], [*(R.T @ wrench.moment), *(R.T @ wrench.force)]
                in_ground, own = (sp.count_ops(self.sheet.display.draft(x)) for x in forms)
                found |= {joint: R} if own < in_ground else {}
        return found

    def _reaction(self, part: Part) -> SpatialForce:
        """Note a reaction's components, and return it with a symbol for each."""
        actual, named = self.motion.reaction(part), {}
        self.reactions[part], R = [], self.in_joint_axes.get(part, IDENTITY)
        for stem, vector in (("F", actual.force), ("M", actual.moment)):
            symbols = []
            for axis, value in zip("xyz", R.T @ vector, strict=True):
                name = Label.of(stem, part.name, axis)
                symbols.append(self.sheet.unknown(name) if value else 0)
                self.reactions[part] += [scalar_formula(name, value)] if value else []
            named[stem] = R @ Vector(*symbols)
        return SpatialForce(named["M"], named["F"])

    def _act(self, name: str, action: Push | Effort) -> None:
        if isinstance(action, Effort):
            self._spread(name, [ScalarEffort(self.motion.lower(action.value), action.along)])
        else:
            wrench = measures.in_ground(self.motion, action)
            self._add(name, action.on.body, self.motion.point(action.point), wrench)

    def _spread(self, name: str, efforts: list[ScalarEffort]) -> None:
        """Add what acts on frames. What acts on a joint's coordinates is in its reaction."""
        for frame, wrench in equivalent_loads(self.motion, efforts).wrenches.items():
            self._add(name, frame.body, self.motion.point(frame), wrench)

    def _add(self, source: str, body: Body, point: Vector, wrench: SpatialForce) -> None:
        if any(wrench):
            lever = Pose(position=point - self.motion.point(body.center))
            self.totals[body] += lever.wrench_to_parent(wrench)
            self.sources[body][source] = None
