"""What a schematic says of each part of a model, and what it leaves out of a large one."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import sympy as sp
from scipy.linalg import null_space
from sympy.core.function import AppliedUndef

from eomgen.display.diagrams import glyphs, strokes
from eomgen.display.diagrams.annotations import FINEST, Annotations, note, pointer
from eomgen.display.diagrams.components import components
from eomgen.display.diagrams.coordinates import Slide, Spin, Turn
from eomgen.display.diagrams.dimensions import Dimension, Length, dimensions, sufficient
from eomgen.display.diagrams.free_bodies import Arrow, FreeBodies
from eomgen.display.diagrams.mechanism import CENTER, PIN, Mechanism
from eomgen.display.diagrams.sketch import HEAD, Option, Sketch, half_size, triad
from eomgen.display.diagrams.strokes import BLUE, GREEN, INK, RED, Stroke, perpendicular, unit
from eomgen.display.figures import literal
from eomgen.display.scene.labels import named
from eomgen.display.scene.scene import Scene
from eomgen.display.scene.views import View
from eomgen.model.beams import Beam
from eomgen.model.bodies import Body
from eomgen.model.constraints import ConstraintPart
from eomgen.model.contact import Contact, Limit
from eomgen.model.joints import Joint
from eomgen.model.loads import Actuator, Damper, Load, Potential, Spring
from eomgen.model.rolling import NoSlip
from eomgen.model.shapes import Plane
from eomgen.model.speeds import Speed
from eomgen.model.symbols import t
from eomgen.numerics.arrays import Array

MAX_PLANAR, MAX_SPATIAL = 16, 12  # Coordinates that can each have their arc or arrow.
ROOM = 16  # In inches, for all labels in a row. Loads, then lengths, then masses get what is left.
MAX_CALLOUTS = 44


def is_crowded(scene: Scene, view: View) -> bool:
    """Say whether there are too many coordinates to show, so that joints are only named."""
    count = sum(len(joint.speeds) for joint in scene.layout.tree)
    return count > (MAX_PLANAR if view.is_flat else MAX_SPATIAL)


class Labelling:
    def __init__(self, mechanism: Mechanism, free: FreeBodies) -> None:
        self._mechanism, self._forms, self._free = mechanism, mechanism.forms, free
        self._scene, self._view = scene, view = mechanism.scene, mechanism.view
        self._typeset, self._ways = scene.typeset, Annotations(view, mechanism.scale)
        if is_crowded(scene, view):
            self.sketch = Sketch(mechanism.strokes)
            self._name_joints()
        else:
            self._label_parts()
        self._add_key()

    def _name_joints(self) -> None:
        """Point to each joint with its coordinates' names or, if those are too many, its own."""
        m, free = self._mechanism, set(self._scene.layout.q)
        names = {j: [q.name for q in j.coordinates if q in free] for j in self._forms.joints}
        names = {j: [j.name] if j.quaternion is not None else x for j, x in names.items() if x}
        if not 0 < sum(map(len, names.values())) <= MAX_CALLOUTS:
            joints = list(names or self._forms.joints)
            every = 1 if len(joints) <= MAX_CALLOUTS else math.ceil(2 * len(joints) / MAX_CALLOUTS)
            names = {joint: [joint.name] for joint in joints[::every]}
        notes = [(list(map(named, x)), m.spot(j.child)) for j, x in names.items()]
        self.sketch.add_callouts(notes, BLUE)

    def _label_parts(self) -> None:
        m, scene, forms = self._mechanism, self._scene, self._forms
        coordinates = [(joint, x) for joint in scene.layout.tree for x in forms.coordinates[joint]]
        loads = [
            x for x in scene.model.parts_of(Load) if not isinstance(x, Contact | Limit | Potential)
        ]
        sizes = dimensions(scene, forms.poses, forms.bodies)
        sizes += [x.radius for x in forms.rockers.values()]
        sizes = sufficient(filter(self._is_legible, sizes))
        bodies = [x for x in self._forms.bodies if x.mass != 0 or any(x.inertia)]
        groups: list[tuple[list[Any], list[str]]] = [
            (loads, [self._load_label(x) for x in loads]),
            (sizes, [self._typeset(x.symbol) for x in sizes]),
            (bodies, [self._inertia(x) for x in bodies]),
        ]
        room = ROOM - _width([self._typeset(x.symbol) for _, x in coordinates])
        for group, labels in groups:
            if _width(labels) > room:
                group.clear()
            else:
                room -= _width(labels)

        self.sketch = Sketch([*m.strokes, *self._marks(bodies, loads)])
        for load in (x for x in loads if x in m.elements):
            self._element(load)
        # What has the least choice of place goes first.
        for joint, x in (pair for pair in coordinates if not isinstance(pair[1], Slide)):
            self._coordinate(joint, x)
        for beam in (x for x in scene.layout.flexible if x in forms.bodies):
            self._deflections(beam)
        self._speeds()
        for load in (x for x in loads if x not in m.elements):
            self._load(load)
        for body in bodies:
            self.sketch.add_best(self._inertia(body), INK, self._about(body, m.spot(body.center)))
        for joint, x in (pair for pair in coordinates if isinstance(pair[1], Slide)):
            self._coordinate(joint, x)
        for size in sorted(sizes, key=_size):
            self._dimension(size)
        self._loops()
        for part in scene.model.parts:
            self._constraint(part)
        self.sketch.label()

    def _marks(self, bodies: list[Body], loads: list[Load]) -> Iterator[Stroke]:
        """Yield the signs that have only one place to go: torsion springs and mass centres."""
        m = self._mechanism
        for point, axis in (x for load in loads for x in self._torsion(load)):
            yield glyphs.spiral(m.at(point), self._view(null_space(axis[None]).T))
        pins = [x.points.mean(axis=0) for joint in self._forms.joints for x in m.pin(joint)]
        for body in (x for x in bodies if self._scene.has_mass(x) and not isinstance(x, Beam)):
            center = m.spot(body.center)
            if all(np.linalg.norm(center - x) > PIN + CENTER for x in pins):
                yield from strokes.mass_center(center, CENTER)

    def _torsion(self, load: Load) -> Iterator[tuple[Array, Array]]:
        """Yield the place and the axis of a spring that twists in one place, as a spiral does."""
        if isinstance(load, Spring) and load not in self._mechanism.elements:
            arrows = [x for _, x in self._arrows(load)]
            if len(arrows) == 1 and arrows[0].is_moment:
                yield arrows[0].point, arrows[0].direction

    def _about(self, body: Body, point: Array) -> Iterator[Option]:
        """Yield places for a body's label: beside its mass centre, or just outside its outline."""
        for x in note(point, CENTER):
            yield x
            if (clear := self._mechanism.clearance(body, point, x.direction)) > CENTER:
                far = clear > 0.3 and len(self._forms.bodies) > 1  # It could be another's.
                penalty = x.penalty + 25 * clear + 40 * far
                yield x._replace(anchor=point + clear * x.direction, penalty=penalty)

    # Coordinates and dimensions

    def _coordinate(self, joint: Joint, x: Turn | Slide | Spin) -> None:
        ways, body = self._ways, joint.child.body
        if isinstance(x, Spin):
            self._speed(self._typeset(x.symbol), body, x.center, x.axis, True)
            return
        if isinstance(x, Turn):
            x = x._replace(center=self._forms.as_drawn(x.center, body))
            for point, up in self._scene.floors if len(joint.coordinates) > 3 else ():
                if abs(up @ x.axis) > 0.999:  # A heading is clearest on the floor.
                    x = x._replace(center=x.center - up * ((x.center - point) @ up))
            options, value = list(ways.angle(x, BLUE)), x.angle
            if not options:
                options, value = list(ways.sense(x.center, x.axis, BLUE)), 1
        elif self._view.is_end_on(x.direction):
            return
        else:
            options = list(ways.slide(x, BLUE, len(joint.coordinates) > 2))
            value = x.value if ways.is_visible(x.line) else 1
        label = self._coordinate_label(x.symbol, 1 if value > 0 else -1)
        self.sketch.add_best(label, BLUE, options)

    def _deflections(self, beam: Beam) -> None:
        """Show how far the tip is from the straight beam, by the coordinates that take it there."""
        pose = self._forms.pose(beam)
        tip = self._forms.place(beam.at(beam.length))
        for axis in beam.stiffnesses:
            along, amounts = pose[:, "xyz".index(axis)], beam.amounts(axis)
            if not self._view.is_end_on(along):
                value = float((tip - pose[:, 3]) @ along)
                slide = Slide(amounts[0], np.linspace(tip - value * along, tip, 13), along, value)
                sign = -1 if value < 0 and self._ways.is_visible(slide.line) else 1
                shown = amounts if len(amounts) < 3 else [amounts[0], amounts[-1]]
                labels = [self._typeset(sign * x) for x in shown]
                label = (", " if len(amounts) < 3 else ", …, ").join(labels)
                self.sketch.add_best(label, BLUE, self._ways.slide(slide, BLUE, False))

    def _coordinate_label(self, q: sp.Expr, sign: int) -> str:
        """Add its prescribed motion or its Speed. An arrow ends at the body, so it may show -q."""
        layout, typeset = self._scene.layout, self._typeset
        if (motion := layout.driven.get(q)) is not None and typeset.is_brief(motion):
            return typeset(sp.Eq(sign * q, sign * motion, evaluate=False))
        shown = [sign * x.u for x in layout.speeds.values() if x.expression == q.diff(t)]
        given = q.diff(t) if q.diff(t) in layout.integrated else q
        if given in layout.integrated and typeset.is_brief(layout.integrated[given]):
            shown.append(sp.Eq(given.diff(t), layout.integrated[given], evaluate=False))
        return typeset(sign * q, *shown)

    def _speeds(self) -> None:
        """Draw each Speed that is a velocity or a spin along a line, with one arrow to a line."""
        layout, lines = self._scene.layout, defaultdict(list)
        rates = {q.diff(t) for joint in layout.tree for q in joint.coordinates}
        for speed in (x for x in layout.speeds.values() if x.expression not in rates):
            if len(found := self._arrows(speed)) == 1:
                ((body, x),) = found
                lines[body, *x.point.round(9), *x.direction.round(9)].append((speed.u, x))
        for (body, *_), group in lines.items():
            speeds, arrows = zip(*group, strict=True)
            is_angular = any(x.is_moment for x in arrows)
            self._speed(
                self._typeset(*speeds), body, arrows[0].point, arrows[0].direction, is_angular
            )

    def _speed(
        self, label: str, body: Body, point: Array, direction: Array, is_angular: bool
    ) -> None:
        ways, along = self._ways, self._view(direction)
        if not self._view.is_end_on(direction):
            clear = max(self._mechanism.clearance(body, ways.at(point), unit(along)), 0.3)
            self.sketch.add_best(
                label, BLUE, ways.speed(point, direction, BLUE, clear, 1 + is_angular)
            )
        elif is_angular:
            self.sketch.add_best(label, BLUE, ways.sense(point, direction, BLUE))

    def _is_legible(self, x: Dimension) -> bool:
        if isinstance(x, Length):
            # In space, an offset's components are more clutter than help.
            is_clutter = x.is_component and not self._view.is_flat
            if is_clutter or not self._ways.is_visible(np.array([x.start, x.end]), FINEST):
                return False
        return self._typeset.is_brief(x.symbol)

    def _dimension(self, x: Dimension) -> None:
        symbol = x.symbol
        if isinstance(x, Turn):
            x = x._replace(center=self._forms.as_drawn(x.center))
            options, symbol = self._ways.angle(x, INK, True), symbol if x.angle > 0 else -symbol
        else:
            options = self._ways.length(x) if isinstance(x, Length) else self._ways.radius(x)
        self.sketch.add_best(self._typeset(symbol), INK, options)

    def _inertia(self, body: Body) -> str:
        """Return the mass and the moments that have symbols of their own, or else the name."""
        moments = list(body.inertia.diagonal())
        if self._view.is_flat:
            turned = self._forms.poses[self._scene.index[body], :, :3]
            moments = [moments[np.abs(self._view.toward @ turned).argmax()]]
        moments = list(dict.fromkeys(x for x in moments if x.is_Symbol))
        if len(moments) > 1 and len(self._forms.bodies) > 1:
            moments = []
        if isinstance(body, Beam):
            moments = [*dict.fromkeys(filter(self._typeset.is_brief, body.stiffnesses.values()))]
        shown = [body.mass] * self._typeset.is_brief(body.mass) + moments
        return self._typeset(*shown) if shown else literal(body.name)

    # Loads

    def _arrows(self, part: Load | ConstraintPart | Speed) -> list[tuple[Body, Arrow]]:
        """Return a part's arrows. Of an action and its reaction at one point, the first."""
        found: list[tuple[Body, Arrow]] = []
        for body, x in self._free.arrows_of(part):
            if not any(
                x.is_moment == y.is_moment
                and np.allclose([x.point, x.direction], [y.point, -y.direction])
                for _, y in found
            ):
                found.append((body, x))
        return found

    def _load_label(self, load: Load, as_effort: bool = False) -> str:
        """Return the symbol that gives a load its size, or else its name."""
        size = sp.S.Zero
        if isinstance(load, Spring):
            size = load.stiffness * (load.stretch if as_effort else 1)
        elif isinstance(load, Damper):
            size = -next(load.actions()).value if as_effort else load.coefficient
        elif isinstance(load, Actuator):
            size = load.effort
        return self._size_label(size) if self._typeset.is_brief(size) else named(load.name)

    def _size_label(self, size: sp.Expr) -> str:
        return named(size.name) if isinstance(size, AppliedUndef) else self._typeset(size)

    def _element(self, load: Load) -> None:
        middle, side = self._mechanism.elements[load]
        label = self._load_label(load)
        if isinstance(load, Spring) and load.stiffness.is_Symbol and load.rest.is_Symbol:
            label = self._typeset(load.stiffness, load.rest)
        if isinstance(load, Spring | Damper):
            options = [Option([], middle + 0.06 * way, way) for way in (side, -side)]
            self.sketch.add_best(label, INK, options)
        else:  # Muscles lie close together, and each needs a leader.
            self.sketch.add_best(label, RED, pointer(middle, 0))

    def _load(self, load: Load) -> None:
        if spiral := next(self._torsion(load), None):
            self.sketch.add_best(
                self._load_label(load), INK, pointer(self._ways.at(spiral[0]), 0.17)
            )
            return
        labelled = [(self._size_label(symbol), part) for symbol, part in components(load)]
        for label, part in labelled or [(self._load_label(load, True), load)]:
            for body, x in self._arrows(part)[:4]:
                self._arrow(label, RED, body, x)

    def _arrow(self, label: str, color: str, body: Body, x: Arrow) -> None:
        x = x._replace(point=self._forms.as_drawn(x.point, body))
        point, along = self._ways.at(x.point), unit(self._view(x.direction))
        if x.is_moment:
            self.sketch.add_best(label, color, self._ways.sense(x.point, x.direction, color, True))
        elif self._view.is_end_on(x.direction):
            self.sketch.add_end_on(label, color, point, self._view.sense(x.direction))
        else:
            clear = max(self._mechanism.clearance(body, point, way) for way in (along, -along))
            options = self._ways.force(x.point, x.direction, color, max(0.04, min(clear, 0.4)))
            self.sketch.add_best(label, color, options)

    # Constraints

    def _loops(self) -> None:
        """Name the joints that close loops. Those in one place share a label."""
        m, names = self._mechanism, defaultdict(list)
        for joint in self._scene.layout.loops:
            names[tuple(m.spot(joint.child).round(3))].append(joint.name)
        for point, found in names.items():
            self.sketch.add_best(named(", ".join(found)), GREEN, pointer(np.array(point), PIN))

    def _constraint(self, part: Any) -> None:
        m, label = self._mechanism, named(part.name)
        if isinstance(part, NoSlip):
            self._touch(label, m.at(self._free.values(part.touch.point)))
        elif isinstance(part, Contact):
            point, normal = self._free.nearest(part)
            if self._typeset.is_brief(part.friction):
                label = self._typeset(part.friction)
            for plane in (x for x in (part.a, part.b) if isinstance(x, Plane)):
                point = point - normal * ((point - self._forms.place(plane.frame)) @ normal)
            self.sketch.add_best(label, GREEN, pointer(m.at(point), 0))
        elif isinstance(part, ConstraintPart):
            for _, x in self._arrows(part)[:1]:
                self.sketch.add_best(label, GREEN, pointer(m.at(x.point), PIN))

    def _touch(self, label: str, point: Array) -> None:
        dot = strokes.circle(point, 0.025, GREEN, GREEN)
        self.sketch.add_best(
            label, GREEN, (x._replace(strokes=[*x.strokes, dot]) for x in pointer(point, 0))
        )

    # The key

    def _add_key(self) -> None:
        """Put the ground's axes and gravity to the left."""
        key, down = triad(self._view), unit(self._scene.gravity)
        low, high = self.sketch.bounds()
        if self._scene.gravity.any():
            parts = [x for x in self._scene.model.gravity if x != 0]
            size = -parts[0] if parts[0].could_extract_minus_sign() else parts[0]
            label = self._typeset(size) if len(parts) == 1 and size.is_Symbol else "$g$"
            middle = np.array([0, max(high[1] - low[1] - 0.5, key.bounds()[1, 1] + 0.45)])
            fall = Sketch()
            if self._view.is_end_on(down):
                fall.add_end_on(label, INK, middle, self._view.sense(down))
            else:
                pull = self._view(down)
                arrow = strokes.arrow(middle + np.outer((-0.22, 0.22), unit(pull)), INK, HEAD)
                fall.add_best(label, INK, [Option(arrow, middle, perpendicular(pull))])
            fall.label()
            key.include(fall, np.zeros(2))
        corners = key.bounds()
        self.sketch.include(key, np.array([low[0] - 0.15 - corners[1, 0], low[1] - corners[0, 1]]))


def _width(labels: list[str]) -> float:
    """Return the room that labels take, each with its mark."""
    return sum(2 * half_size(x)[0] + 0.2 for x in labels)


def _size(x: Dimension) -> float:
    """Short lengths are drawn first, and so nearest, which keeps extension lines from crossing."""
    return float(np.linalg.norm(x.end - x.start)) if isinstance(x, Length) else 0
