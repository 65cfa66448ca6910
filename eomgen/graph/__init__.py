"""Shared scalar nodes, their derivatives, and the way to and from SymPy. Knows no mechanics."""
