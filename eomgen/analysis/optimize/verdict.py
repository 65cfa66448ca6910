"""What a solver's outcome is worth: an optimum, one with a warning, or an error with its cure."""

import numpy as np
import sympy as sp

from eomgen.analysis.optimize import ipopt
from eomgen.analysis.optimize.collocation import Collocation
from eomgen.analysis.optimize.given_inputs import GivenInputs
from eomgen.analysis.optimize.mesh_error import mesh_error
from eomgen.analysis.optimize.optimum import Optimum
from eomgen.analysis.optimize.problem import shortened
from eomgen.analysis.optimize.scaled import HELD, Outcome
from eomgen.analysis.optimize.scaling import is_far_larger
from eomgen.codegen.numpy.backend import NUMPY
from eomgen.errors import ModelError, SolverError, warn
from eomgen.graph.switches import switches
from eomgen.runtime.assembly import Assembly
from eomgen.runtime.dynamics import as_compiled
from eomgen.runtime.faults import CONFLICT, conflicts, singular_steps
from eomgen.runtime.inputs import Inputs
from eomgen.runtime.projection import project
from eomgen.simulation.corners import find_corners, has_impulses
from eomgen.simulation.jumps import check_jumps
from eomgen.simulation.options import checked_options
from eomgen.simulation.validity import check_margins

LARGE_ERROR = 0.01

_REASONS = {
    ipopt.INFEASIBLE: "no motion near the guess meets the constraints",
    ipopt.STEP_TOO_SMALL: "its steps became too small",
    ipopt.DIVERGING: "the motion grew without bound",
    ipopt.STOPPED: "the equations became singular",
    ipopt.ITERATION_LIMIT: "that is its limit",
    ipopt.RESTORATION_FAILED: "it could not come back to the constraints",
    ipopt.OVERDETERMINED: "there are more equations than variables",
    ipopt.INVALID_NUMBER: "a derivative was NaN",
}
_CORNERS = sp.Abs, sp.Max, sp.Min, sp.sign, sp.Heaviside, sp.Piecewise
_OUT_OF_REACH = (
    "The inputs may barely move something that the end holds, such as a mode that they do not "
    "excite or that the mesh does not resolve: leave it free, or give more `intervals`"
)


def judged(found: Outcome, mesh: Collocation, given: GivenInputs, tolerance: float) -> Optimum:
    z, status, iterations, scaled, _ = found
    error, excesses = mesh_error(mesh, z, scaled.sizes), scaled.excesses(z)
    best = Optimum(mesh, given, z, iterations, error.size)
    _refuse_impulses(best)
    # What a conserved momentum implies is met only as well as the mesh conserves it.
    drift = 10 * min(error.size, LARGE_ERROR) if mesh.problem.conserves else 0
    is_feasible = excesses.max() <= max(HELD, 100 * tolerance, drift * found.is_solved)
    if not (found.is_solved and is_feasible):
        reason = _REASONS.get(status, "it could not take a step")
        if found.is_solved:
            reason = "the conditions at the ends contradict each other"
        worst = scaled.describe(int(excesses.argmax()), z)
        if is_feasible:
            worst = f"The constraints are met: at worst, {worst[0].lower()}{worst[1:]}"
        fault: str | None = (
            f"No optimum was found: the solver stopped after {iterations} iterations, as {reason}. "
            f"{worst}. {_cure(found, mesh, is_feasible)}. This error's `iterate` is "
            "the last motion."
        )
    else:
        fault = _hidden_fault(best, mesh, tolerance)
    if fault:
        failure = SolverError(fault)
        failure.iterate = best
        raise failure
    given.check_along(best.t, best.y)
    compiled = as_compiled(best.dynamics)
    check_margins(compiled, best.t, best.__getitem__)
    check_jumps(Inputs(compiled, best.controls), (), lambda: (best.t, best.y, best.inputs))
    if status == ipopt.NEARLY_SOLVED:
        cure = "A corner in the model or the cost may be in the way: smooth it"
        warn(
            f"The motion meets its constraints, but is optimal only to {100 * tolerance:g}. "
            f"{cure if _has_corners(mesh) else _OUT_OF_REACH}."
        )
    if error.size > LARGE_ERROR:
        warn(
            f"The mesh is coarse: by t = {error.time:.4g}, {shortened(str(error.what))} is off by "
            f"about {error.size:.1%} of its range. Give more `intervals`, with this result as the "
            "`guess`."
        )
    return best


def _refuse_impulses(best: Optimum) -> None:
    """The mesh has no place for a jump in the state, such as `simulate` applies at a corner."""
    compiled, span = as_compiled(best.dynamics), best.t[[0, -1]]
    if not has_impulses(compiled):
        return
    step = {"dt": np.ptp(span), "atol": None}
    options = checked_options(compiled, None, span, None, method=None, t_eval=None, **step)
    (pairs,), impulse = find_corners(Inputs(compiled, None), options)
    if impulse is None:
        return
    before, after = pairs[pairs[:, 1] < span[1] - options.blur].T
    y = best.y[np.searchsorted(best.t, before)]
    sizes = 1e-6 * (np.ptp(best.y, axis=0) + compiled.units)
    # Those states are of other times, so even with no corner they would move onto the constraints.
    changes = impulse(after, y, before) - impulse(before, y, before)
    if (jumps := np.argwhere(abs(changes) > sizes)).size:
        corner, entry = jumps[0]
        raise ModelError(
            f"A motion or a constraint has a corner at t = {before[corner]:.6g}, where "
            f"{compiled.state_names[entry]!r} jumps, and optimize() needs a smooth model. Round "
            "the corner off, or keep its time out of `t_span`."
        )


def _hidden_fault(best: Optimum, mesh: Collocation, tolerance: float) -> str | None:
    """The solver sees no singularity, nor a constraint that was redundant in the model's start."""
    compiled, seen = as_compiled(best.dynamics), mesh.functions.local["multipliers"]
    if found := singular_steps(compiled, best.t, best.y, NUMPY):
        return found[0]
    if seen.stop - seen.start == len(compiled.derived.shared.constraints.rows):
        return None
    t, y = best.t[::2], best.y[::2]  # The constraints hold at the nodes.
    near = project(compiled, t, y)
    is_near = abs(near - y) <= max(1e-3, 100 * tolerance) * (np.ptp(y, axis=0) + compiled.units)
    for i in np.flatnonzero(~is_near.all(axis=1)):
        if fault := Assembly(compiled, t[i]).fault(y[i], CONFLICT):
            return (
                f"At t = {t[i]:.6g}, {fault}. Constraints that are redundant must stay so at every "
                "time, and whatever the unknowns: write lengths that must be equal with one symbol."
            )
    return conflicts(compiled, t, near, NUMPY).get(0)


def _cure(found: Outcome, mesh: Collocation, is_feasible: bool) -> str:
    if mesh.problem.breaks_conservation:
        return "That end breaks the conservation of momentum: hold less of it, or add a force"
    if found.status == ipopt.OVERDETERMINED:
        return "Leave out the constraints that others imply, or give more `intervals`"
    has_grown = found.status == ipopt.ITERATION_LIMIT and is_far_larger(
        mesh, found.z, found.scaled.sizes
    )
    if has_grown or found.status == ipopt.DIVERGING:
        return "The cost may have no least value: bound the inputs, the unknowns and the end"
    if not is_feasible:
        loops = ". A loop cannot pass through a singular pose, such as a flat parallelogram"
        cure = "Loosen the bounds or constraints, or give a nearer `guess`"
        cure += f". {_OUT_OF_REACH}" * bool(mesh.problem.compiled.layout.flexible)
        may_fold = mesh.functions.titles and found.status != ipopt.INFEASIBLE
        return cure + loops * bool(may_fold)
    if corners := sorted(mesh.problem.cost.atoms(*_CORNERS), key=str):
        return (
            f"The cost has a corner in {shortened(str(corners[0]))}. Smooth it, or add an Input in "
            "its place that `subject_to` keeps above each of its branches"
        )
    if not _has_corners(mesh):
        return f"{_OUT_OF_REACH}. Or loosen the `tolerance`"
    return "Smooth any corner in the model, or loosen the `tolerance`"


def _has_corners(mesh: Collocation) -> bool:
    problem = mesh.problem
    d, stated = problem.compiled.derived.shared, (x.expression for x in problem.relations)
    return bool(sp.Tuple(problem.cost, *stated).has(*_CORNERS) or switches(d.laws + d.kinematics))
