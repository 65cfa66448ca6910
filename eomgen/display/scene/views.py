"""Where a mechanism is seen from. Every view is orthographic, so lengths can be read off it."""

import math
from collections.abc import Iterable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from eomgen.errors import ArgumentError
from eomgen.numerics.arrays import Array

AZIMUTH, ELEVATION = -55, 22  # In degrees.
FLAT = 1e-7  # A fraction of a size, below which something lies in a plane.
END_ON = 0.05  # A unit vector that looks shorter than this is seen end on.


class View(NamedTuple):
    """The rows of `axes` are the picture's right, its up, and the direction to the viewer."""

    axes: Array

    def __call__(self, points: Array) -> Array:
        return points @ self.axes[:2].T

    @property
    def toward(self) -> Array:
        return np.asarray(self.axes[2])

    @property
    def is_flat(self) -> bool:
        return bool(np.abs(self.toward).max() > 1 - FLAT)

    def is_end_on(self, direction: Array) -> bool:
        return bool(np.linalg.norm(self(direction)) < END_ON)

    def sense(self, direction: Array) -> int:
        """Return 1 if a direction comes out of the picture, and otherwise -1."""
        return 1 if direction @ self.toward > 0 else -1


def chosen_view(view: Any, up: Array | None, normal: int | None) -> View:
    """Return the view asked for or, by default, that along the axis `normal` if there is one."""
    eye = np.eye(3)
    if view is None and normal is not None:
        top = eye[1 if normal == 2 else 2] if up is None else up
        return _facing(1 - eye[normal] - np.abs(top), top)
    if isinstance(view, str) and len(set(view)) == len(view) == 2 and set(view) < set("xyz"):
        return _facing(*(eye["xyz".index(letter)] for letter in view))
    is_default = view is None or (isinstance(view, str) and view == "3d")
    angles = (AZIMUTH, ELEVATION) if is_default else view
    is_pair = isinstance(angles, tuple | list) and len(angles) == 2
    if not is_pair or not all(isinstance(x, Real) and math.isfinite(x) for x in angles):
        raise ArgumentError(
            f'`view` must be two axes such as "xy", "3d", or (azimuth, elevation), not {view!r}.'
        )
    top = eye[2] if up is None else up
    first = eye[1 if top[0] else 0]
    azimuth, elevation = np.radians(angles)
    level = np.cos(azimuth) * first + np.sin(azimuth) * np.cross(top, first)
    return _facing(np.cross(top, level), np.cos(elevation) * top - np.sin(elevation) * level)


def _facing(right: Array, top: Array) -> View:
    return View(np.array([right, top, np.cross(right, top)]))


def nearest_axis(direction: Array) -> Array:
    i = np.abs(direction).argmax()
    return np.asarray(np.sign(direction[i]) * np.eye(3)[i])


def thin_axes(points: Array, ratio: float) -> list[int]:
    """Return the axes, z first, along which some points are spread at most `ratio` of the most."""
    spread = np.ptp(points, axis=0)
    return [i for i in (2, 1, 0) if spread[i] <= ratio * spread.max()]


def normal_axis(
    rotations: Array, points: Array, up: Array | None, allowed: Iterable[int]
) -> int | None:
    """Return the level axis that all turning is about, and that no point moves along.

    `rotations` is (sample, body, 3, 3) and `points` is (sample, point, 3). Given a choice, it is
    the axis along which the points are least spread.
    """
    turns, size = rotations @ rotations[0].mT, np.ptp(points, axis=(0, 1)).max()
    found = [
        i
        for i in allowed
        if (up is None or not up[i])
        and np.abs(turns[..., i] - np.eye(3)[i]).max() <= FLAT
        and np.ptp(points[..., i], axis=0).max() <= FLAT * size
    ]
    return min(found, key=lambda i: np.ptp(points[..., i]), default=None)
