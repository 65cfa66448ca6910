"""Typical sizes of the variables and rows, so that no answer depends on the units.

Positions and speeds take theirs from the guess. Controls, multipliers and first-order states have
the sizes at which they matter in the equations. A row's is that of its largest term.
"""

from typing import Any

import numpy as np

from eomgen.analysis.optimize.collocation import Collocation
from eomgen.numerics.arrays import Array


def variable_sizes(mesh: Collocation, z: Array) -> Array:
    space, local = mesh.problem.compiled.space, mesh.functions.local
    spans = mesh.point.stencil.spans
    x, duration, own = z[mesh.places], np.ptp(mesh.times(z)), space.first_order
    widths = (mesh.upper - mesh.lower)[mesh.places[1]]
    widths[widths == 0] = np.inf
    guessed = np.abs(x).max(axis=0)
    sizes = np.where(guessed > 0, guessed, np.minimum(widths, 1))  # Wide bounds tell nothing.
    is_fraction = widths[own] <= 1  # Such as an activation, which may well be guessed at its least.
    sizes[own] = np.maximum(sizes[own], np.where(is_fraction, widths[own] / 3, 0))
    sizes[: space.speeds.stop] = _motion_sizes(mesh, z)
    sizes[local["udot"]] = np.maximum(sizes[space.speeds] / duration, guessed[local["udot"]])

    # Just beside the guess, since many derivatives vanish on it.
    some = np.linspace(0, len(x) - 1, 7).astype(int)
    near = nudged(mesh, z, _spread(mesh, sizes), 1e-3)[mesh.places[some]]
    constants = mesh.point.constants[some]
    J = _finite(np.abs(mesh.point.dense_jacobian(near, constants))).mean(axis=0)
    near[:, len(space) : mesh.width] = x[some, len(space) : mesh.width]  # Of no known size yet.
    values = _finite(np.abs(mesh.point.values(near, constants))).mean(axis=0)
    rates, balance = np.arange(len(J))[spans["rates"]], spans["balance"]

    driven = np.diagonal(J[rates[own], own])
    change = np.maximum(np.ptp(x[:, own], axis=0), values[rates[own]] / (1 + driven))
    sizes[own] = np.where(
        (change > 1e-2 * sizes[own]) & ~is_fraction,
        np.minimum(change, widths[own]),
        sizes[own],
    )

    needed = np.zeros(len(J))  # How far a control must move each output to matter.
    needed[rates] = sizes[: len(space)]
    needed[rates[own]] *= 1 + driven
    needed[balance] = J[balance, local["udot"]] @ sizes[local["udot"]] + values[balance]
    for group in ("controls", "multipliers", "slack"):
        effect = (J[needed > 0, local[group]] / needed[needed > 0, None]).max(axis=0, initial=0)
        found = np.divide(1, effect, out=sizes[local[group]].copy(), where=effect > 0)
        sizes[local[group]] = np.maximum(
            np.minimum(found, widths[local[group]]), guessed[local[group]]
        )
    every = _spread(mesh, sizes)
    if len(tracked := mesh.tracked):  # At the guess they may be nothing.
        mesh.track(beside := nudged(mesh, z, every, 0.1))
        found = np.maximum(np.abs(z[tracked]), _finite(np.abs(beside[tracked])))
        every[tracked] = np.where(found > 0, found, 1)
    return every


def _motion_sizes(mesh: Collocation, z: Array) -> Array:
    """Return those of q and u. All that slides shares one size, and so does all that turns."""
    compiled, duration = mesh.problem.compiled, np.ptp(mesh.times(z))
    space, y = compiled.space, z[mesh.columns("y")]
    speeds = duration * np.abs(y[:, space.speeds]).max(axis=0)
    sizes = np.append(np.ptp(y[:, space.coordinates], axis=0), speeds)
    turning = space.turning[: len(sizes)]
    for group in (turning, ~turning):
        usual, moved = (x[group].max(initial=0) for x in (compiled.scales[: len(sizes)], sizes))
        # A motion that is lost in its coordinates' rounding is no measure of the errors.
        far = np.abs(y[:, space.coordinates][:, group[space.coordinates]]).max(initial=0)
        sizes[group] = moved if moved > max(1e-13 * usual, 1e-10 * far) else max(moved, usual)
    sizes[space.speeds] /= duration
    return sizes


def is_far_smaller(mesh: Collocation, z: Array, sizes: Array) -> bool:
    """Say whether every state moves far less than its size, and some do move."""
    y = mesh.columns("y")
    return bool(0 < (np.ptp(z[y], axis=0) / sizes[y[0]]).max(initial=0) < 1e-3)


def is_far_larger(mesh: Collocation, z: Array, sizes: Array) -> bool:
    """Say whether a speed, a control or a shared variable has far outgrown its size."""
    speeds = mesh.columns("y")[:, mesh.problem.compiled.space.speeds]
    own = np.r_[speeds.ravel(), mesh.columns("controls").ravel(), mesh.shared]
    return bool((np.abs(z[own]) > 1e3 * sizes[own]).any())


def row_sizes(jacobian: Any, sizes: Array) -> Array:
    scaled = abs(jacobian) * sizes
    scaled.data = _finite(scaled.data)
    found = np.asarray(scaled.max(axis=1).toarray())
    return np.where(found > 0, found, 1)


def cost_size(mesh: Collocation, z: Array, sizes: Array) -> float:
    """Return how much the cost changes as the motion does, for each point."""
    weights, (terms, columns) = mesh.combination[[0]].toarray()[0], mesh.derivative_places
    each = np.where(
        weights[terms], weights[terms] * mesh.derivatives(nudged(mesh, z, sizes, 0.1)), 0
    )
    gradient = _finite(np.abs(weights[: mesh.size] + np.bincount(columns, each, mesh.size)))
    return float(gradient @ (sizes * (mesh.lower < mesh.upper)) / len(mesh.places)) or 1


def nudged(mesh: Collocation, z: Array, sizes: Array, fraction: float) -> Array:
    """Return a point in no special place near z, and within the bounds."""
    random, lower, upper = np.random.default_rng(0), mesh.lower, mesh.upper
    step = fraction * np.minimum(sizes, upper - lower) * random.uniform(0.5, 1, len(z))
    step *= random.choice([-1, 1], len(z))
    outside = (z + step <= lower) | (z + step >= upper)
    return np.asarray(np.clip(z + np.where(outside, -step, step), lower, upper))


def perturbed(mesh: Collocation, z: Array, sizes: Array, fraction: float) -> Array:
    """Return a motion that is smoothly off z, and so has none of its symmetries."""
    waves = np.sin(np.pi * np.outer(mesh.fractions, [1, 2])) + np.array([0.3, 0])
    shifts = waves @ np.random.default_rng(0).uniform(-1, 1, (2, mesh.width))
    step = np.append(shifts, np.zeros(len(mesh.shared)))
    step *= np.minimum(sizes, mesh.upper - mesh.lower)
    return np.asarray(np.clip(z + fraction * step, mesh.lower, mesh.upper))


def _spread(mesh: Collocation, sizes: Array) -> Array:
    every = np.empty(mesh.size)
    every[mesh.places] = sizes
    return every


def _finite(values: Array) -> Array:
    return np.nan_to_num(values, nan=0, posinf=0)
