"""The solids of an animation's page: each body's surfaces, and the rods that change each frame."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from matplotlib.colors import to_rgba
from scipy.linalg import null_space
from scipy.spatial import ConvexHull

from eomgen.display.animation.staging import FORCE, Staging
from eomgen.display.scene.placement import local
from eomgen.display.scene.routes import longest_segment
from eomgen.display.scene.solids import CIRCLE, Piece, box, cylinder
from eomgen.display.scene.surfaces import directions, hull, joined, ring
from eomgen.formats.mesh import Surface
from eomgen.model.bodies import Body, ground
from eomgen.model.joint_types import Revolute
from eomgen.model.loads import Spring
from eomgen.model.visuals import Color
from eomgen.numerics.arrays import Array

COLORS = ("#4f8fcb", "#e8963e", "#62ab5c", "#9a77bd", "#d4625c", "#47aaa4")
BONE, STEEL, DARK = "#ebe1c7", "#8b96a0", "#30363d"
WHITE, MESH = to_rgba("white"), to_rgba("#b9c0c8")
SPOKES, TURNS = 12, 8  # Of a wheel, and of a spring.

_RIM = np.column_stack([CIRCLE[:-1:3], np.zeros(16)])
_ROD = hull(np.vstack([_RIM, _RIM + np.eye(3)[2]]), 0, 1e-3)
UNITS = {  # Of radius 1, from the origin to 1 along z.
    "lines": _ROD,
    "forces": _ROD,
    "arrowheads": hull(np.vstack([_RIM, np.eye(3)[2]]), 0, 1e-3),
    "markers": hull(directions(80), 0, 1e-3),
}


class Rod(NamedTuple):
    start: Array
    end: Array
    radius: float
    color: str


def body_surfaces(staging: Staging, body: Body) -> dict[int, list[Surface]]:
    """Return a body's surfaces, each with a colour, by the slots of the poses that carry them."""
    scene, pad, found = staging.scene, staging.pad, defaultdict[int, list[Surface]](list)
    own = to_rgba(STEEL if body is ground else COLORS[(scene.index[body] - 1) % len(COLORS)])
    if staging.is_anatomy and not scene.visuals[body]:
        own = to_rgba(BONE)  # Other colours would be taken for the muscles'.
    pieces = [x for x in staging.pieces[body] if not x.is_empty]
    if any(x.is_round and x.radius for x in pieces):  # A tyre has spokes, and no other rim.
        pieces = [x._replace(is_translucent=x.is_translucent and not x.is_round) for x in pieces]
    if body.varies and not scene.visuals[body]:  # Its mass centre shows through.
        own = to_rgba(own, 0.55)
    is_machine = not staging.is_anatomy and not body.varies
    for piece in (*pieces, *_fittings(staging, body)):
        found[piece.slot or scene.index[body]] += _surfaces(piece, pad, own, is_machine)
    return {slot: joined(surfaces) for slot, surfaces in found.items()}


def _surfaces(piece: Piece, pad: float, own: Color, has_tubes: bool) -> Iterator[Surface]:
    color = piece.color or own
    if piece.surfaces:
        yield from (x._replace(color=piece.color or x.color or MESH) for x in piece.surfaces)
    elif piece.is_round and piece.radius:
        yield ring(piece.points, piece.radius)._replace(color=color)
    elif piece.is_round:
        yield from _wheel(piece, pad) if len(piece.lines) else ()
    elif has_tubes and piece.radius and (corners := _polygon(piece.points)) is not None:
        for edge in zip(corners, np.roll(corners, 1, axis=0), strict=True):
            yield _solid(Piece(np.array(edge), piece.radius), pad, color)
        yield _solid(Piece(corners), pad, to_rgba(color, 0.25))
    else:
        yield _solid(piece, pad, to_rgba(color, 0.4 if piece.is_translucent else None))
        for arcs in np.split(piece.lines, 3) if piece.is_marked else ():  # A ball's great circles.
            circle = np.vstack([arcs[:, 0], arcs[:1, 0]])
            yield ring(circle, 0.025 * piece.radius)._replace(color=WHITE)


def _polygon(points: Array) -> Array | None:
    """Return the corners in order, if some points lie in a plane and not on a line."""
    _, spreads, axes = np.linalg.svd(points - points[0])
    if (spreads > 1e-6 * spreads[0]).sum() != 2:
        return None
    return np.asarray(points[ConvexHull((points - points[0]) @ axes[:2].T).vertices])


def _solid(piece: Piece, pad: float, color: Color) -> Surface:
    return hull(piece.points, piece.radius, pad / 20)._replace(color=color)


def _wheel(disc: Piece, pad: float) -> Iterator[Surface]:
    """Yield a rim, whose outside is the disc's, and spokes."""
    center = disc.points[:-1].mean(axis=0)
    radius = float(np.linalg.norm(disc.points[0] - center))
    tube = min(0.8 * pad, 0.08 * radius)
    rim = center + (disc.points - center) * (1 - tube / (radius or 1))
    if disc.is_translucent:
        yield ring(rim, tube)._replace(color=disc.color or to_rgba(DARK))
    for k, end in enumerate(rim[: -1 : len(rim) // SPOKES]):
        spoke = Piece(np.array([center, end]), tube / (4 if k else 2))
        yield _solid(spoke, pad, to_rgba(STEEL if k else DARK))


def _fittings(staging: Staging, body: Body) -> Iterator[Piece]:
    """Yield the pins of a body's joints, and the ground's supports."""
    scene, pad = staging.scene, staging.pad
    for joint in (x for x in staging.pins if x.child.body is body and not staging.is_anatomy):
        slot = scene.slot(joint.child)
        center = local(staging.poses[0, slot], staging.places[joint.child][0])
        pin = Piece(center[None], 1.4 * pad)
        if isinstance(joint, Revolute):
            pin = cylinder(center, 1.25 * pad, 2.8 * pad, scene.direction(joint.child, joint.axis))
        yield pin._replace(color=to_rgba(DARK), slot=slot)
    for frame in staging.supports if body is ground else ():
        yield box(scene.numbers(frame.position), np.full(3, 2.6 * pad), np.eye(3))


def rods(staging: Staging, i: int) -> dict[str, list[Rod]]:
    """Return the copies of each of the `UNITS` in one frame."""
    pad, found = staging.pad, {name: list[Rod]() for name in UNITS}
    found["lines"] += [Rod(a, b, 0.35 * pad, STEEL) for a, b in staging.rails(i)]
    for load, route in zip(staging.lines, staging.routes[i], strict=True):
        if isinstance(load, Spring) and len(route):
            route = _coiled(route, 1.5 * pad)
        color = staging.line_color(load, i)
        found["lines"] += [Rod(a, b, 0.24 * pad, color) for a, b in pairwise(route)]
    for color, points in staging.markers.items():
        seen = points[i][np.isfinite(points[i]).all(axis=1)]
        found["markers"] += [Rod(x, x, 0.5 * pad, color) for x in seen]
    for body, radii in staging.mass_radii.items():
        center = staging.scene.place(body.center, staging.poses[i])
        found["markers"].append(Rod(center, center, radii[i], DARK))
    for tail, tip in staging.arrows[i]:
        if (length := float(np.linalg.norm(tip - tail))) > pad / 2:
            head = min(3.5 * pad, 0.6 * length)
            neck = tip + (tail - tip) * head / length
            found["forces"].append(Rod(tail, neck, head / 8, FORCE))
            found["arrowheads"].append(Rod(neck, tip, head / 3, FORCE))
    return found


def _coiled(route: Array, radius: float) -> Array:
    """Wind a helix round the longest segment."""
    k = longest_segment(route)
    along, span = np.linspace(0.12, 0.88, 10 * TURNS + 1), route[k + 1] - route[k]
    angles, across = np.linspace(0, 2 * np.pi * TURNS, len(along)), null_space(span[None]).T[:2]
    helix = (
        np.outer(along, span) + radius * np.column_stack([np.cos(angles), np.sin(angles)]) @ across
    )
    ends = route[k] + np.outer(along[[0, -1]], span)
    return np.vstack([route[: k + 1], ends[0], route[k] + helix, ends[1], route[k + 1 :]])
