"""Shapes fixed in bodies, for `Contact`."""

from eomgen.model.shapes import Box, Capsule, Plane, Point, Sphere

__all__ = ["Box", "Capsule", "Plane", "Point", "Sphere"]
