"""How far a collocated motion is from obeying its problem between the points."""

from typing import NamedTuple

import numpy as np

from eomgen.analysis.optimize.collocation import Collocation
from eomgen.analysis.optimize.scaling import nudged
from eomgen.model.whole_motion import Integral
from eomgen.numerics.arrays import Array

LEAST_RANGE = 0.01  # Of a state's typical size. One that barely moves is judged against this.


class MeshError(NamedTuple):
    size: float  # As a fraction of the range of what is off.
    time: float
    what: object  # To be printed, which for a long measure is slow.


def balanced(mesh: Collocation, x: Array, constants: Array) -> Array:
    """Return points with the accelerations and multipliers that their states and controls give."""
    solved, rows, x = _solved(mesh), mesh.point.stencil.spans["balance"], x.copy()
    is_linear = not mesh.problem.compiled.derived.shared.solved_loads
    for _ in range(0 if solved.start == solved.stop else 1 if is_linear else 3):
        J = np.nan_to_num(mesh.point.dense_jacobian(x, constants)[:, rows, solved])
        x[:, solved] -= _solve(J, mesh.point.values(x, constants)[:, rows, None])[..., 0]
    return x


def _solved(mesh: Collocation) -> slice:
    return slice(mesh.functions.local["udot"].start, mesh.functions.local["multipliers"].stop)


def _solve(A: Array, B: Array) -> Array:
    try:
        return np.linalg.solve(A, B).astype(float, copy=False)
    except np.linalg.LinAlgError:
        return np.asarray(np.linalg.pinv(np.nan_to_num(A, posinf=0, neginf=0)) @ B)


def mesh_error(mesh: Collocation, z: Array, sizes: Array) -> MeshError:
    """Return the largest error, from the problem's functions at the quarters of each interval."""
    x, functions = z[mesh.places], mesh.functions
    x[:, functions.local["slack"]] = 0
    constants = (mesh.point.constants[:-1] + mesh.point.constants[1:]) / 2
    values = mesh.point.values(x)
    quarters = balanced(mesh, _quarters(mesh, x, values), constants)
    between = mesh.point.values(quarters, constants)
    J = np.nan_to_num(mesh.point.dense_jacobian(quarters, constants))
    ranges = np.maximum(np.ptp(x, axis=0), LEAST_RANGE * sizes[mesh.places[0]])
    beside = mesh.point.values(nudged(mesh, z, sizes, LEAST_RANGE)[mesh.places])
    errors = np.hstack(
        [
            _of_states(mesh, x, values, between, J) / ranges[functions.local["y"]],
            _of_integrals(mesh, values, between, beside),
            _of_relations(mesh, between, np.abs(J).max(axis=0) * ranges),
        ]
    )
    if not errors.size:
        return MeshError(0, 0, "")
    names = [
        *map(repr, mesh.problem.compiled.state_names),
        *(x for x in functions.measures if isinstance(x, Integral)),
        *(x.title[0].lower() + x.title[1:] for x in functions.path_relations),
    ]
    errors = np.nan_to_num(errors, nan=np.inf, posinf=np.inf)
    point, i = np.unravel_index(errors.argmax(), errors.shape)
    return MeshError(float(errors[point, i]), mesh.times(z)[point + 1], names[i])


def _quarters(mesh: Collocation, x: Array, values: Array) -> Array:
    """Return the points half way between the mesh's, with the states on its cubics."""
    own, quarters = mesh.functions.local["y"], (x[:-1] + x[1:]) / 2
    y, f = x[:, own], values[:, mesh.point.stencil.spans["rates"]] / mesh.intervals
    ya, yb, fa, fb = y[:-1:2], y[2::2], f[:-1:2], f[2::2]
    quarters[::2, own] = (54 * ya + 10 * yb + 9 * fa - 3 * fb) / 64
    quarters[1::2, own] = (10 * ya + 54 * yb + 3 * fa - 9 * fb) / 64
    return quarters


def _of_states(mesh: Collocation, x: Array, values: Array, between: Array, J: Array) -> Array:
    """Return how far each is from the integral of its true rate, by the end of each half interval.

    Simpson's rule over each half gives the defect on a mesh of twice the intervals. One Newton step
    turns that into a change of state, which for a stiff one is far smaller.
    """
    own, spans, h = mesh.functions.local["y"], mesh.point.stencil.spans, 1 / mesh.intervals
    span, rows, solved = spans["rates"], spans["balance"], _solved(mesh)
    f = values[:, span]
    defects = np.diff(x[:, own], axis=0) - h / 12 * (f[:-1] + 4 * between[:, span] + f[1:])
    A = h / 2 * (J[:, span, own] - J[:, span, solved] @ _solve(J[:, rows, solved], J[:, rows, own]))
    errors = _solve(np.eye(A.shape[-1]) - A / 2 + A @ A / 12, defects[..., None])[..., 0]
    return np.asarray(np.abs(errors.cumsum(axis=0)))


def _of_integrals(mesh: Collocation, values: Array, between: Array, beside: Array) -> Array:
    """Compare Simpson's rule on each interval with that on its halves.

    One that is nearly nothing is judged against its value for a motion `beside` this one.
    """
    g, fine, near = (
        x[:, mesh.point.stencil.spans["integrands"]] for x in (values, between, beside)
    )
    changes = (4 * (fine[::2] + fine[1::2]) - g[:-1:2] - 6 * g[1::2] - g[2::2]) / 12
    sizes = np.fmax.reduce([np.abs(x).mean(axis=0) for x in (g, fine, near)]) * mesh.intervals
    errors = np.abs(changes.cumsum(axis=0)) / np.where(sizes > 0, sizes, 1)
    return np.repeat(errors, 2, axis=0)


def _of_relations(mesh: Collocation, between: Array, effects: Array) -> Array:
    """Return by how much each is missed. `effects` are derivatives times the variables' ranges."""
    span, functions = mesh.point.stencil.spans["path"], mesh.functions
    is_equation = [x.is_equation for x in functions.path_relations]
    missed = np.where(is_equation, np.abs(between[:, span]), np.maximum(between[:, span], 0))
    sizes = effects[span].max(axis=1, initial=0)
    return np.asarray(missed / np.where(sizes > 0, sizes, 1))
