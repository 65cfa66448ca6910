"""From a guess to an optimum: which settings the solver is given, and what is tried if it fails."""

from collections.abc import Iterator
from typing import Any

from eomgen.analysis.optimize import scaling
from eomgen.analysis.optimize.collocation import Collocation
from eomgen.analysis.optimize.guess import in_motion
from eomgen.analysis.optimize.ipopt import DIVERGING
from eomgen.analysis.optimize.scaled import Outcome, Scaled
from eomgen.numerics.arrays import Array

MAX_ITERATIONS = 3000
DEGENERATE = 1e5
RESCALINGS = 3
WIDE = 32  # Variables at a point, past which nested dissection orders the factors far better.
_AMF, _METIS = 2, 5
_USUAL: dict[str, Any] = {
    "print_level": 0,
    "sb": "yes",
    "option_file_name": "",
    "max_iter": MAX_ITERATIONS,
    "bound_relax_factor": 0.0,  # Past a bound the model may be flat, or undefined.
    "mu_strategy": "adaptive",
    "nlp_scaling_method": "none",  # It is scaled already, and so is its matrix.
    "mumps_permuting_scaling": 0,
    "mumps_scaling": 0,
    "min_refinement_steps": 0,  # A step is still refined if its residual is large.
}
_NEAR = {
    "bound_push": 1e-5,
    "bound_frac": 1e-5,
    "mu_max": 1e-3,
    "bound_mult_init_method": "mu-based",
    "mu_init": 1e-5,
}
_FALLING = {"mu_strategy": "monotone"}
# A high barrier would throw a guess that lies on its bounds, as muscles do, into their middle.
_ON_BOUNDS = {"mu_max": 0.1}
# Elsewhere a falling barrier's steps are cheaper and steadier. With multipliers that are slow to
# leave zero, the first steps are nearly Gauss-Newton's, which tend to pass over shallow optima.
_OFF_BOUNDS = _FALLING | {"alpha_for_y": "bound-mult"}
_AGAIN = {"max_iter": 500, "mumps_pivot_order": _METIS, "mumps_scaling": 77}


def search(mesh: Collocation, guess: Array, tolerance: float, is_near: bool) -> Outcome:
    """Return the first outcome that is solved, or else the least infeasible.

    `is_near` says that the guess is the answer to a like problem.
    """
    options = _USUAL | {"tol": tolerance, "constr_viol_tol": tolerance}
    options |= {"acceptable_tol": 100 * tolerance, "acceptable_constr_viol_tol": 10 * tolerance}
    options["mumps_pivot_order"] = _METIS if mesh.width > WIDE else _AMF
    outcomes = []
    for scaled, z, own in _attempts(mesh, guess, is_near):
        outcomes.append(found := scaled.solve(z, options | own))
        if found.is_solved:
            break
    else:
        found = min(outcomes, key=lambda x: outcomes[0].scaled.excesses(x.z).max())

    # Where equations nearly repeat each other, vast multipliers stall it, or pass any motion.
    if max(x.degeneracy for x in ([found] if found.is_solved else outcomes)) > DEGENERATE:
        own = options | _AGAIN | {"perturb_always_cd": "yes", "max_iter": 100}
        z = found.z if found.is_solved else found.scaled.guess
        outcomes.append(again := found.scaled.solve(z, own))
        found = again if again.is_solved else found

    # A motion that outgrows its scales may be solved only to the tolerance, and have no optimum.
    for k in range(RESCALINGS + 1):
        if not (found.is_solved and scaling.is_far_larger(mesh, found.z, found.scaled.sizes)):
            break
        outcomes.append(again := Scaled(mesh, found.z).solve(found.z, options | _NEAR | _AGAIN))
        found = again if again.is_solved and k < RESCALINGS else found._replace(status=DIVERGING)

    # A motion far smaller than its scales would be lost in the tolerance.
    if found.is_solved and scaling.is_far_smaller(mesh, found.z, found.scaled.sizes):
        outcomes.append(again := Scaled(mesh, found.z).solve(found.z, options | _NEAR | _AGAIN))
        found = again if again.is_solved else found
    return found._replace(iterations=sum(x.iterations for x in outcomes))


def _attempts(
    mesh: Collocation, guess: Array, is_near: bool
) -> Iterator[tuple[Scaled, Array, dict[str, Any]]]:
    """A guess is perturbed, as a symmetric one may lead to a saddle, or have no way forward."""
    scaled = Scaled(mesh, guess)
    if is_near:
        yield scaled, scaled.guess, _NEAR
    first, second = (_ON_BOUNDS, _FALLING) if scaled.is_on_bounds else (_OFF_BOUNDS, {})
    yield scaled, scaling.perturbed(mesh, scaled.guess, scaled.sizes, 1e-3), first
    scaled = Scaled(mesh, in_motion(mesh, scaled.guess))
    for size, own in ((0.01, second), (-0.1, {"mu_max": 0.01})):
        yield scaled, scaling.perturbed(mesh, scaled.guess, scaled.sizes, size), _AGAIN | own
