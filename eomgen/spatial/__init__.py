"""Vectors, poses, motions, forces and inertias, generic in the scalar."""
