"""A model's geometry in numbers, with a form for each body: its visuals, or else a guess."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp
from scipy.linalg import null_space
from scipy.spatial.distance import pdist
from sympy.core.function import AppliedUndef

from eomgen.display.scene.guesses import Mass, guessed
from eomgen.display.scene.placement import SEGMENTS, Placement, extremes, local, placed, segments
from eomgen.display.scene.solids import Piece, ball, box, cylinder, disc, ellipsoid, mesh, torus
from eomgen.display.scene.surfaces import surfaces_of
from eomgen.display.scene.views import nearest_axis
from eomgen.errors import BackendError, FileError, warn
from eomgen.model import joint_types as kinds
from eomgen.model import shapes
from eomgen.model.beams import Beam
from eomgen.model.bodies import Body, Frame, ground
from eomgen.model.contact import Contact
from eomgen.model.loads import Damper, Force, Load, Spring
from eomgen.model.paths import Path, WrapCylinder, WrapEllipsoid, WrapSurface, WrapTorus
from eomgen.model.quantities import Measure
from eomgen.model.rolling import NoSlip
from eomgen.model.shapes import Plane, Shape
from eomgen.model.symbols import name_of
from eomgen.model.visuals import Visual
from eomgen.numerics.arrays import Array
from eomgen.runtime.dynamics import Dynamics

SLIDES = kinds.Prismatic, kinds.Cylindrical, kinds.Screw
PINS = kinds.Revolute, kinds.Universal, kinds.Gimbal, kinds.Ball
MAX_WRAPPED = 10  # Paths whose surfaces are drawn. Those of more would hide the bodies.


class Scene(Placement):
    """`anchors` has the frames that a body's guessed form must reach."""

    def __init__(self, dynamics: Dynamics, y: Array | None = None, t: float = 0.0) -> None:
        super().__init__(dynamics, y, t)
        self.paths = [
            (load, x)
            for load in self.model.parts_of(Load)
            for x in vars(load).values()
            if isinstance(x, Path)
        ]
        passive = [*self.model.parts_of(Spring), *self.model.parts_of(Damper)]
        self.lines = self.paths + [(x, path) for x in passive for path in self._straight(x.on)]
        self._pairs = [(x.a, x.b) for x in self.model.parts if isinstance(x, Contact | NoSlip)]
        self.shapes: list[Shape] = list(dict.fromkeys(x for pair in self._pairs for x in pair))
        declared = [x.frame for x in self.shapes]
        self.visuals: dict[Body, list[Visual]] = defaultdict(list)
        self._meshes: dict[Shape, Piece] = {}
        self._read_visuals()
        self.shapes += [x for b in self.bodies if not self.is_shaped(b) for x in _uniform_ball(b)]

        # Each body's own joint comes first.
        frames = [joint.child for joint in self.model.joints if not joint.closes_loop]
        frames += [x for joint in self.model.joints for x in (joint.parent, joint.child)]
        frames += declared
        frames += [x for _, path in self.paths for x in path.frames]
        frames += [load.on for load in self.model.parts_of(Force) if load.point is None]
        frames += [beam.at(beam.length) for beam in self.layout.beams]
        self.anchors: dict[Body, list[Frame]] = defaultdict(list)
        for frame in dict.fromkeys(frames):
            self.anchors[frame.body].append(frame)

    def _read_visuals(self) -> None:
        faults = []
        for visual in self.model.parts_of(Visual):
            try:
                if isinstance(visual.shape, shapes.Mesh):
                    self._meshes[visual.shape] = self._mesh(visual.shape)
                self.visuals[visual.shape.frame.body].append(visual)
            except (FileError, BackendError) as error:
                faults.append(str(error))
        if faults := list(dict.fromkeys(faults)):
            more = f" The same goes for {len(faults) - 1} more." * (len(faults) > 1)
            warn(f"A plain link is drawn in the place of a mesh. {faults[0]}{more}")

    def _mesh(self, shape: shapes.Mesh) -> Piece:
        linear = self.numbers(shape.frame.rotation * shape.stretch).reshape(3, 3)
        origin, order = self.numbers(shape.frame.position), -1 if np.linalg.det(linear) < 0 else 1
        return mesh(
            [
                x._replace(vertices=origin + x.vertices @ linear.T, faces=x.faces[:, ::order])
                for x in surfaces_of(shape.path)
            ]
        )

    def _straight(self, on: Any) -> Iterator[Path]:
        """Yield the line whose length is a slide, or the difference of two along one axis."""
        if isinstance(on, SLIDES):
            yield Path(on.parent, on.child)
        elif isinstance(on, Measure) and on.reading.quantity.kind == "distance":
            yield Path(*on.reading.quantity.args)
        elif isinstance(on, sp.Expr):
            q = sorted(on.atoms(AppliedUndef), key=name_of)
            joints = [self.layout.joint_of.get(x) for x in q]
            slides = [x for x in joints if isinstance(x, kinds.Prismatic)]
            if len(slides) < len(q) or on.has(Measure) or {abs(on.diff(x)) for x in q} != {1}:
                return
            if len(q) == 1:
                yield Path(slides[0].parent, slides[0].child)
            elif len(q) == 2 and sum(on.diff(x) for x in q) == 0:
                first, second = ((x.parent.body, x.parent.rotation * x.axis) for x in slides)
                if first == second:
                    yield Path(slides[0].child, slides[1].child)

    def size(self, poses: Array, bodies: Sequence[Body] = ()) -> float:
        """Return the extent of some bodies, by default all, or 1 if each is only a point."""
        clouds = [
            extremes(placed(poses[self.index[body]], x.points), x.radius)
            for body in bodies or self.bodies[1:]
            for x in self.pieces(body, poses, 0)
        ]
        has_extent = any(np.ptp(x, axis=0).max() > 1e-12 for x in clouds)
        return float(np.ptp(np.vstack(clouds), axis=0).max()) if has_extent else 1.0

    def key_points(self, poses: Array) -> Array:
        """Return (..., point, 3): where the bodies' joints, attachments and mass centres are."""
        frames = [x for body in self.bodies[1:] for x in (*self.anchors[body], body.center)]
        return np.stack([self.place(frame, poses) for frame in frames], axis=-2)

    @property
    def floors(self) -> list[tuple[Array, Array]]:
        """A point and the normal of each plane in the ground."""
        shown = dict.fromkeys([*self.shapes, *(x.shape for x in self.visuals[ground])])
        planes = [x for x in shown if isinstance(x, Plane) and x.frame.body is ground]
        return [(self.numbers(x.frame.position), self.direction(x.frame, x.normal)) for x in planes]

    @property
    def up(self) -> Array | None:
        """The ground axis that is nearest to upright, if anything says which that is."""
        hints = [-self.gravity, *(normal for _, normal in self.floors)]
        return next((nearest_axis(x) for x in hints if x.any()), None)

    def is_shaped(self, body: Body) -> bool:
        """Say whether the model gives a body a shape, so that none need be made up."""
        return bool(self.visuals[body]) or any(x.frame.body is body for x in self.shapes)

    def pieces(
        self,
        body: Body,
        poses: Array,
        pad: float,
        reach: Sequence[Array] = (),
        moved: Mapping[Frame, Array] = {},
    ) -> list[Piece]:
        """Return a body's pieces at one state, in its own axes. See `carried`."""
        return self.bent(body, self.carried(body, poses, pad, reach, moved), poses)

    def bent(self, body: Body, pieces: Iterable[Piece], poses: Array) -> list[Piece]:
        """Move each piece to where its slot's pose puts it in the body, at one state."""
        k = self.index[body]
        return [x if x.slot in (None, k) else x.between(poses[x.slot], poses[k]) for x in pieces]

    def carried(
        self,
        body: Body,
        poses: Array,
        pad: float,
        reach: Sequence[Array] = (),
        moved: Mapping[Frame, Array] = {},
    ) -> list[Piece]:
        """Return a body's pieces, hindmost first. Bars are `pad` in radius, and `reach` points.

        Visuals and other declared shapes are drawn to size. Otherwise the joints and the inertia
        suggest a form. Some anchors may be drawn `moved` to other points of the body.
        """
        visible = self._visible(body, poses, pad)
        own = [x for x in self.shapes if x.frame.body is body and not visible]
        solids = visible or [piece for x in own for piece in self._solids(x, poses, pad)]
        if isinstance(body, Beam):
            return [*self._beam(body, 0.7 * pad, bool(visible)), *solids]
        if body is ground or visible:
            return solids
        points = np.array(
            [*(moved.get(x, self.numbers(x.position)) for x in self.anchors[body]), *reach]
        )
        if not own and self.is_hidden(body, poses):
            return [Piece(points[:1])]
        inertia = self.numbers(body.inertia).reshape(3, 3)
        held = Mass(self.numbers([body.mass])[0], self.numbers(body.com), inertia)
        room, carrier = self._rooms[body], self.layout.parent_joint[body]
        if body.varies:  # It must hold its mass centre wherever that goes.
            track = self.place(body.center, poses) - poses[..., self.index[body], :, 3]
            track = (track[..., None, :] @ poses[..., self.index[body], :, :3]).reshape(-1, 3)
            track = track[[*track.argmin(axis=0), *track.argmax(axis=0)]]
            beyond = [held.com + (held.com - points[0]) / 2] * bool(inertia.any())
            points = np.vstack([points, track, *beyond])
        found = guessed(points, held, carrier, solids, min(pad, room / 4), room)
        if body.varies and not inertia.any() and len(found) > len(solids) + 1:  # A point mass.
            found[-1] = found[-1]._replace(slot=self.slot(body.center))
        return found

    def _beam(self, beam: Beam, pad: float, is_dressed: bool) -> Iterator[Piece]:
        """Yield its segments, and a rigid arm to whatever is attached off its axis."""
        half = np.outer((-0.5, 0.5), self.numbers([beam.length, 0, 0]) / SEGMENTS)
        lines = [(x, self.numbers(x.position) + half) for x in segments(beam)]
        for frame in (x for x in self.anchors[beam] if x.position != x.base.position):
            ends = [self.numbers(x.position) for x in (frame.base, frame)]
            lines += [(frame, np.array(ends))] * (not is_dressed)
        yield from (Piece(x, pad, slot=self.slot(frame), is_segment=True) for frame, x in lines)

    def _solids(self, shape: Shape, poses: Array, pad: float) -> list[Piece]:
        return [x._replace(slot=self.slot(shape.frame)) for x in self._solid(shape, poses, pad)]

    def _visible(self, body: Body, poses: Array, pad: float) -> list[Piece]:
        found = []
        for visual in self.visuals[body]:
            for piece in self._solids(visual.shape, poses, pad):
                is_wheel = isinstance(visual.shape, shapes.Disc)
                found.append((piece if is_wheel else piece.unmarked())._replace(color=visual.color))
        return found

    def is_hidden(self, body: Body, poses: Array) -> bool:
        """Say whether it is only a frame, or a part inside another, among bodies with visuals."""
        has_visuals = any(self.visuals[x] for x in self.bodies[1:])
        if body is ground or isinstance(body, Beam) or not has_visuals:
            return False
        if not self.has_mass(body):  # It is a link only if it turns, and has a length.
            is_fixed = isinstance(self.layout.parent_joint[body], kinds.Weld | kinds.Prismatic)
            return is_fixed or not self._lengths[body]
        host = body
        while not self.visuals[host] and isinstance(self.layout.parent_joint.get(host), kinds.Weld):
            host = self.layout.parent_joint[host].parent.body
        if not (around := self._visible(host, poses, 0)):
            return False
        now = poses.reshape(-1, *poses.shape[-3:])[0]
        center = local(now[self.index[host]], self.place(body.center, now))
        bounds = np.vstack([extremes(x.points, x.radius) for x in around])
        slack = 0.1 * np.ptp(bounds, axis=0).max()
        return bool((np.abs(center - center.clip(bounds.min(0), bounds.max(0))) <= slack).all())

    @cached_property
    def _lengths(self) -> dict[Body, float]:
        """Of each link: across its anchors, or to as far beyond its mass centre as its joint is."""
        found = {}
        for body in self.bodies[1:]:
            points = np.array([self.numbers(x.position) for x in self.anchors[body]])
            if self.has_mass(body):
                points = np.vstack([points, 2 * self.numbers(body.com) - points[0]])
            found[body] = float(pdist(points).max(initial=0))
        return found

    @cached_property
    def _rooms(self) -> dict[Body, float]:
        """The longest of each link and those beside it. One with no length is looked past.

        A foot or a sensor, whose inertia in a file is often a placeholder, gets room by its mass.
        """
        rooms = dict(self._lengths)
        pairs = [(x.parent.body, x.child.body) for x in self.layout.tree]
        pairs = [pair for pair in pairs if ground not in pair]
        for a, b in (*((b, a) for a, b in reversed(pairs)), *pairs):
            rooms[b] = max(rooms[b], self._lengths[a] or rooms[a])
        hosts: dict[Body, float] = defaultdict(float)  # The heaviest mass that each is welded to.
        for joint in (x for x in self.layout.tree if isinstance(x, kinds.Weld)):
            parent, body = joint.parent.body, joint.child.body
            theirs, own = self.numbers([parent.mass, body.mass])
            hosts[body] = max(hosts[parent], theirs)
            if hosts[body] > 0 < own:
                fraction = min(1, (own / hosts[body]) ** (1 / 3) / 2)
                rooms[body] = max(self._lengths[body], fraction * rooms[body])
        joined = {body for pair in pairs for body in pair}
        return {body: room if room and body in joined else np.inf for body, room in rooms.items()}

    def wrap_surfaces(self, body: Body) -> Iterator[Piece]:
        """Yield the surfaces on a body that paths wrap round. A cylinder is shown by one slice."""
        if len(self.paths) > MAX_WRAPPED:
            return
        surfaces = dict.fromkeys(x for _, path in self.paths for x in path.over)
        for surface in (x for x in surfaces if x.frame.body is body):
            yield from (x._replace(slot=self.slot(surface.frame)) for x in self._wrapped(surface))

    def _wrapped(self, surface: WrapSurface) -> Iterator[Piece]:
        center = self.numbers(surface.frame.position)
        sizes = self.numbers([getattr(surface, name) for name in surface.sizes])
        if isinstance(surface, WrapCylinder):
            yield disc(center, sizes[0], self.direction(surface.frame, surface.axis))
        elif isinstance(surface, WrapTorus):
            axle = self.direction(surface.frame, surface.axis)
            yield from torus(center, sizes[0], sizes[1], axle)
        elif isinstance(surface, WrapEllipsoid):
            axes = self.numbers(surface.frame.rotation).reshape(3, 3)
            yield ellipsoid(center, sizes, axes)._replace(is_translucent=True)
        else:
            yield Piece(center[None], sizes[0], is_translucent=True)

    def _solid(self, shape: Shape, poses: Array, pad: float) -> Iterator[Piece]:
        center, sizes = self.numbers(shape.frame.position), self.numbers(shape.sizes)
        axes = self.numbers(shape.frame.rotation).reshape(3, 3)
        axis = axes @ self.numbers(getattr(shape, "axis", (0, 0, 1)))
        is_hollow = shapes.is_hollow(shape)  # What rolls inside must show.
        match shape:
            case shapes.Mesh():
                yield self._meshes[shape]
            case shapes.Sphere() if sizes[0] > 2 * pad:
                yield ball(center, sizes[0])._replace(is_translucent=is_hollow)
            case shapes.Box():
                yield box(center, self.numbers([shape.x, shape.y, shape.z]), axes)
            case shapes.Solid():
                corners = np.array([self.numbers(x.position) for x in shape.corners])
                yield Piece(corners, self.numbers([shape.radius])[0] or pad)
            case shapes.Ellipsoid():
                yield ellipsoid(center, sizes, axes)
            case shapes.Disc():
                yield disc(center, sizes[0], axis)
            case shapes.Torus():
                yield from torus(center, sizes[0], sizes[1], axis)
            case shapes.Cylinder():
                yield cylinder(center, sizes[0], sizes[1], axis)._replace(is_translucent=is_hollow)
            case Plane() if shape.frame.body is not ground:
                yield self._plate(shape, poses, pad)

    def _plate(self, plane: Plane, poses: Array, pad: float) -> Piece:
        """A plane has no edges, so it is drawn as far as whatever touches it goes."""
        normal, reach = self.direction(plane.frame, plane.normal), 15 * pad
        axes = np.column_stack([null_space(normal[None]), normal])
        along = poses[..., self.slot(plane.frame), :, :3] @ axes[:, :2]
        for other in (x for pair in self._pairs if plane in pair for x in pair if x != plane):
            offset = self.place(other.frame, poses) - self.place(plane.frame, poses)
            margin = 2 * self.numbers(other.sizes).max(initial=0)
            reach = max(reach, 1.15 * np.abs(offset[..., None, :] @ along).max() + margin)
        center = self.numbers(plane.frame.position) - pad * normal
        return box(center, 2 * np.array([reach, reach, pad]), axes)._replace(is_translucent=True)


def _uniform_ball(body: Body) -> Iterator[Shape]:
    """Yield the solid or hollow ball that a body's inertia is written as, in a radius's symbol."""
    moment = body.inertia[0]
    if body.mass != 0 and body.inertia == moment * sp.eye(3):
        factor, square = (moment / body.mass).as_coeff_Mul()
        radius, exponent = square.as_base_exp()
        if factor in (sp.Rational(2, 5), sp.Rational(2, 3)) and exponent == 2 and radius.is_Symbol:
            yield shapes.Sphere(body.center, radius)
