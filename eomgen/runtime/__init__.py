"""Compiled equations, and simulation."""
