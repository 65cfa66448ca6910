"""Kinematics, Newton-Euler, articulated bodies and Lagrange, on the graph. Yields Equations."""
