"""`optimize`: from a model to its best motion."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import sympy as sp

from eomgen.analysis.optimize import ipopt
from eomgen.analysis.optimize.collocation import Collocation
from eomgen.analysis.optimize.conservation import add_conservation
from eomgen.analysis.optimize.functions import functions_of
from eomgen.analysis.optimize.given_inputs import GivenInputs
from eomgen.analysis.optimize.guess import first_guess, named_guess, typical
from eomgen.analysis.optimize.mesh_error import balanced
from eomgen.analysis.optimize.optimum import Optimum
from eomgen.analysis.optimize.problem import (
    FREE,
    Problem,
    checked_cost,
    checked_span,
    independent_constraints,
    refuse_unsuited,
    relations_of,
    unknown_symbols,
)
from eomgen.analysis.optimize.search import search
from eomgen.analysis.optimize.verdict import judged
from eomgen.equations.equations import Equations, derived_model
from eomgen.equations.stages import as_equations
from eomgen.errors import ArgumentError, LimitError
from eomgen.model.model import Model
from eomgen.model.symbols import name_of
from eomgen.model.values import names_of, nominal_values
from eomgen.numerics.arguments import positive, whole_number
from eomgen.runtime.compiled import CompiledModel
from eomgen.runtime.dynamics import Dynamics, as_compiled, compile
from eomgen.runtime.inputs import InputsLike
from eomgen.simulation.trajectory import Trajectory

MAX_VARIABLES = 2_000_000
LOOSEST = 0.1  # Past this tolerance, a guess would pass for an answer.


def optimize(
    dyn: Dynamics | Equations | Model,
    t_span: Any,
    cost: sp.Expr,
    *,
    start: Any = None,
    end: Any = None,
    bounds: Mapping[Any, Any] | None = None,
    subject_to: Iterable[Any] = (),
    unknown: Iterable[Any] = (),
    inputs: InputsLike = None,
    guess: Any = None,
    intervals: int = 50,
    tolerance: float = 1e-6,
) -> Optimum:
    """Find the inputs, and any unknown parameters, that give the motion of least cost.

    It uses Hermite-Simpson collocation and Ipopt, which the extra `optimize` installs. The answer
    is a local optimum: the one that the guess leads to.

    Parameters
    ----------
    dyn : Dynamics, Equations or Model
        A smooth model. A rigid `Limit` is a bound, and rigid contact is refused.
    t_span : (float, float) or (float, (float, float))
        The start and the end, in s. For a free end, give its earliest and latest.
    cost : Expr
        In `measure.integral`, `measure.initial`, `measure.final` and parameters. The least time is
        `measure.final(eomgen.t)`.
    start, end : array_like or mapping, optional
        A state, or the entries that are held. By default the start is the model's, and the end is
        free. `start={}` frees the start.
    bounds : mapping, optional
        `(lower, upper)` by the name of a state entry, an input or an unknown parameter. None is no
        bound. A muscle's excitation is bounded already.
    subject_to : relation or sequence of relations, optional
        Such as `x <= 2` and `sympy.Eq(measure.final(x), measure.initial(x))`. One that varies along
        the motion holds at every time.
    unknown : sequence of str or Symbol, optional
        Parameters to optimise too. They may be the model's, or only those of the cost, the
        constraints or the given inputs, such as a feedback gain.
    inputs : optional
        Those that are given and not optimised, in the forms that `simulate` takes.
    guess : Trajectory, TimeSeries or mapping, optional
        An earlier result, or numbers and `(times, values)` tables by name. What it leaves out runs
        in a straight line from start to end.
    intervals : int, default 50
        Of the mesh, all of one length. The inputs are straight across each.
    tolerance : float, default 1e-6
        The solver's, on the scaled problem.

    Returns
    -------
    Optimum
        A Trajectory with `cost`, `parameters`, `controls`, `iterations` and `error`.

    Raises
    ------
    SolverError
        If no optimum is found. It names the worst constraint, and its `iterate` is the last motion.

    Warns
    -----
    EomgenWarning
        If the mesh's error is over 1%.

    Examples
    --------
    A unit mass goes from rest to rest, 1 m in 1 s, with the least ∫ F² dt:

    >>> model = eg.Model("sled")
    >>> rail = eg.Prismatic("x", eg.ground, eg.Body("sled", mass=1), axis="x")
    >>> model.add(rail, eg.Actuator("F", rail))
    >>> effort = measure.integral(eg.Input("F") ** 2)
    >>> best = eg.optimize(model, (0, 1), effort, end={"x": 1, "x_dot": 0})
    >>> round(best.cost, 4), best["F"][[0, -1]].round(4)
    (12.0, array([ 6., -6.]))
    """
    span, cost = checked_span(t_span), checked_cost(cost)
    intervals = whole_number(intervals, "`intervals`", 1)
    if (tolerance := positive(tolerance, "`tolerance`")) > LOOSEST:
        raise ArgumentError(
            f"`tolerance` is relative, and is at most {LOOSEST}, not {tolerance:g}."
        )
    relations, names = list(relations_of(subject_to)), names_of(() if unknown is None else unknown)
    ipopt.library()
    compiled, placeholders = _compiled(dyn, names)
    if 2 * intervals * (2 * len(compiled.space) + len(compiled.input_names)) > MAX_VARIABLES:
        raise LimitError(f"That mesh has over {MAX_VARIABLES:,} variables. Use fewer `intervals`.")
    given = GivenInputs(compiled, inputs, span, intervals)
    refuse_unsuited(compiled, given.controls)
    stated = sp.Tuple(cost, *(relation.expression for relation in relations), *given.laws.values())
    symbols = unknown_symbols(names, compiled.layout.parameters, stated)
    if start is None and not (given.controls or symbols or span.is_free):
        raise ArgumentError(
            "Nothing is left to optimise: the start is held, and no input is free. Add an "
            "Actuator, name parameters in `unknown`, or free the start with `start={}`."
        )
    problem = Problem(compiled, span, cost, relations, symbols, given.controls)
    problem.hold(start, end)
    problem.bound(bounds)
    add_conservation(problem, given)

    functions = functions_of(problem, given, independent_constraints(compiled))
    mesh = Collocation(problem, functions, intervals, given.constants)
    usual = {name: typical(problem.bounds.get(name, FREE)) for name in placeholders}
    with np.errstate(all="ignore"):
        z = first_guess(mesh, usual | named_guess(guess, problem))
        if isinstance(guess, Trajectory):
            z[mesh.places] = np.nan_to_num(balanced(mesh, z[mesh.places], mesh.point.constants))
        found = search(mesh, z, tolerance, isinstance(guess, Optimum))
        return judged(found, mesh, given, tolerance)


def _compiled(dyn: Any, unknown: list[str]) -> tuple[CompiledModel, list[str]]:
    """Compile a model, though some of its unknown parameters have no value. Return those too."""
    if isinstance(dyn, Dynamics):
        return as_compiled(dyn), []
    layout = derived_model(equations := as_equations(dyn)).layout
    own = set(map(name_of, layout.parameters)) - nominal_values(layout.model).keys()
    missing = [name for name in unknown if name in own]
    return as_compiled(compile(equations, dict.fromkeys(missing, 1))), missing
