"""Convex solids as a picture needs them: points whose hull is the outline, and lines on it."""

from __future__ import annotations

from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import nnls

from eomgen.display.scene.surfaces import coarse, directions, subdivided
from eomgen.formats.mesh import Surface
from eomgen.model.visuals import Color
from eomgen.numerics.arrays import Array

TURN = np.linspace(0, 2 * np.pi, 49)
CIRCLE = np.stack([np.cos(TURN), np.sin(TURN)], axis=-1)
SQUARE = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)])
CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))
NO_LINES = np.zeros((0, 2, 3))
CHORDS = np.stack([CIRCLE[:-1], CIRCLE[1:]], axis=1)
RINGS = np.vstack([CHORDS @ np.array(pair) for pair in combinations(np.eye(3), 2)])


class Piece(NamedTuple):
    """All within `radius` of the hull of `points`, in body axes, with `lines` drawn on it.

    A line shows when one of its two `normals` faces the viewer. A mesh has `surfaces`, which are
    drawn in the hull's place.
    """

    points: Array
    radius: float = 0
    lines: Array = NO_LINES
    normals: Array = NO_LINES
    is_translucent: bool = False  # A wheel lets what is behind it show.
    is_marked: bool = False  # Its lines are no edges, and only show how it turns.
    is_round: bool = False  # Its points are a circle: a wheel's rim, or with a radius a tyre.
    is_segment: bool = False  # It shares one outline with the segments beside it.
    slot: int | None = None  # The pose that carries it, if that may not be its body's.
    color: Color | None = None
    surfaces: tuple[Surface, ...] = ()

    @property
    def is_empty(self) -> bool:
        return not self.radius and not np.ptp(self.points, axis=0).any()

    @property
    def is_plate(self) -> bool:
        """Whether it is more than a bar."""
        offsets = self.points - self.points[0]
        return bool(np.linalg.matrix_rank(offsets, 1e-6 * np.abs(offsets).max()) > 1)

    def distance(self, point: Array) -> float:
        """Return how far outside it a point is."""
        offsets = self.points - point
        scale = np.abs(offsets).max() or 1
        # The nearest point of the hull is a weighted mean of the points.
        weights, _ = nnls(np.vstack([offsets.T / scale, np.ones(len(offsets))]), np.eye(4)[3])
        return max(float(np.linalg.norm(weights @ offsets) / weights.sum()) - self.radius, 0)

    def unmarked(self) -> Piece:
        plain = self._replace(lines=NO_LINES, normals=NO_LINES, is_marked=False)
        return plain if self.is_marked else self

    def between(self, own: Array, other: Array) -> Piece:
        """Return it in the axes of another (3, 4) pose than its own."""
        turn, shift = own[:, :3].T @ other[:, :3], (own[:, 3] - other[:, 3]) @ other[:, :3]
        return self._replace(
            points=self.points @ turn + shift,
            lines=self.lines @ turn + shift,
            normals=self.normals @ turn,
            surfaces=tuple(x._replace(vertices=x.vertices @ turn + shift) for x in self.surfaces),
            slot=None,
        )

    def in_facets(self, pad: float) -> Piece:
        """Return it with triangles that suit a flat picture whose bars are `pad` in radius."""
        longest = max(3 * pad, np.ptp(self.points, axis=0).max() / 60)  # A landscape is wide.
        found = (subdivided(coarse(x, pad / 2.5), longest) for x in self.surfaces if pad)
        return self._replace(surfaces=tuple(found))


def mesh(surfaces: list[Surface]) -> Piece:
    """Its points are the farthest vertices in many directions."""
    vertices = np.vstack([x.vertices for x in surfaces])
    farthest = np.unique([(vertices @ x).argmax() for x in directions(60)])
    return Piece(vertices[farthest], surfaces=tuple(surfaces))


def ball(center: Array, radius: float) -> Piece:
    """Three great circles show how it turns."""
    return Piece(center[None], radius, center + radius * RINGS, RINGS, is_marked=True)


def ellipsoid(center: Array, semi_axes: Array, axes: Array) -> Piece:
    """Its principal sections show its depth."""
    meridian = CIRCLE[:25]
    sphere = np.array([[z, *(r * x)] for z, r in meridian for x in CIRCLE[:-1]])
    points, lines = (center + x * semi_axes @ axes.T for x in (sphere, RINGS))
    adjugate = np.roll(semi_axes, 1) * np.roll(semi_axes, 2)
    return Piece(points, 0, lines, RINGS * adjugate @ axes.T)


def disc(center: Array, radius: float, axle: Array) -> Piece:
    rim = center + radius * CIRCLE @ null_space(axle[None]).T
    spokes = np.array([[center, end] for end in rim[:-1:16]])
    faces = np.tile([axle, -axle], (len(spokes), 1, 1))
    return Piece(rim, 0, spokes, faces, is_translucent=True, is_marked=True, is_round=True)


def torus(center: Array, radius: float, tube: float, axle: Array) -> list[Piece]:
    """Return its hull, and a disc for its hole."""
    circle = center + radius * CIRCLE @ null_space(axle[None]).T
    tyre = Piece(circle, tube, is_translucent=True, is_round=True)
    return [tyre, disc(center, max(radius - tube, 0), axle)]


def cylinder(center: Array, radius: float, length: float, axis: Array) -> Piece:
    wall = CHORDS @ null_space(axis[None]).T
    ends = (axis, -axis)
    rims = np.vstack([center + radius * wall + length / 2 * x for x in ends])
    faces = [[normal, x] for x in ends for normal in wall.mean(axis=1)]
    return Piece(rims[:, 0], 0, rims, np.array(faces))


def box(center: Array, edges: Array, axes: Array) -> Piece:
    pairs = np.array([(a, b) for a, b in combinations(CORNERS, 2) if (a != b).sum() == 1])
    faces = np.array([np.diag(a + b)[a == b] for a, b in pairs])
    return Piece(
        center + CORNERS * edges @ axes.T, 0, center + pairs * edges @ axes.T, faces @ axes.T
    )
