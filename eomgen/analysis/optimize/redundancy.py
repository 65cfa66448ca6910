"""Conditions at the ends that others imply. A solver needs its equations independent.

They are common: a held state meets the model's own constraints, and a loop that is periodic in some
coordinates is so in the rest. A conserved momentum ties the end to the start. Those that are left
out are checked afterwards.
"""

import numpy as np

from eomgen.analysis.optimize.collocation import Collocation
from eomgen.analysis.optimize.conservation import CONSERVED
from eomgen.analysis.optimize.scaling import nudged
from eomgen.numerics.arrays import Array, Indices, Mask
from eomgen.numerics.gauss_newton import gauss_newton
from eomgen.numerics.gram_schmidt import independent

RANK = 1e-7
CONSISTENT = 1e-4


def implied_rows(mesh: Collocation, z: Array, sizes: Array, units: Array) -> Indices:
    """`sizes` and `units` are those of the variables and of the rows."""
    rows = np.flatnonzero(mesh.rows.at_end)
    if not len(rows):
        return rows
    columns = np.unique(mesh.places[[0, -1]])
    columns = columns[(mesh.lower < mesh.upper)[columns]]
    is_equation, z = mesh.rows.is_equation[rows], nudged(mesh, z, sizes, 0.01)

    def evaluate(x: Array, which: Mask = is_equation) -> tuple[Array, Array]:
        z[columns] = x * sizes[columns]
        own = rows[which]
        J = mesh.jacobian(z)[own][:, columns].toarray() * sizes[columns]
        return mesh.values(z)[own] / units[own], J / units[own, None]

    # One condition may imply another only where both hold.
    x = z[columns] / sizes[columns]
    is_law = mesh.rows.title[rows] == CONSERVED
    if mesh.problem.compiled.layout.needs_projection or is_law.any():
        x = gauss_newton(evaluate, x, np.zeros(len(x), bool), rcond=RANK, steps=12)
    if is_law.any() and np.abs(evaluate(x)[0]).max() > CONSISTENT:
        is_equation &= ~is_law  # The solver may yet find a force that sampling did not meet.
        mesh.problem.breaks_conservation = True
        x = gauss_newton(evaluate, x, np.zeros(len(x), bool), rcond=RANK, steps=12)
    J = evaluate(x, np.ones(len(rows), bool))[1]
    implied = is_law | (~is_equation & ~J.any(axis=1))
    order = np.flatnonzero(is_equation & np.isfinite(J).all(axis=1))[::-1]  # The model's first.
    implied[order[np.isin(order, independent(J, order, RANK), invert=True)]] = True
    return np.compress(implied, rows)
