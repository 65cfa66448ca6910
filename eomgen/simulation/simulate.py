"""`simulate`."""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from eomgen.equations.equations import Equations
from eomgen.errors import ArgumentError, SolverError
from eomgen.model.model import Model
from eomgen.numerics.arguments import common_batch, finite, named_outputs, sized, whole_or_named
from eomgen.numerics.arrays import Array
from eomgen.numerics.labels import is_foreign
from eomgen.progress import Progress
from eomgen.runtime.assembly import Assembly
from eomgen.runtime.compiled import CompiledModel
from eomgen.runtime.dynamics import Dynamics, as_compiled, as_dynamics
from eomgen.runtime.function import StateFunction
from eomgen.runtime.inputs import Inputs, InputsLike, over_time
from eomgen.runtime.projection import project
from eomgen.simulation import contact, native_loop
from eomgen.simulation.corners import check_start
from eomgen.simulation.ensemble import Ensemble
from eomgen.simulation.events import Event
from eomgen.simulation.jumps import check_jumps
from eomgen.simulation.options import FIXED, Options, checked_options
from eomgen.simulation.python_loop import PythonLoop
from eomgen.simulation.runs import Runs, time_first
from eomgen.simulation.trajectory import Trajectory
from eomgen.simulation.validity import check_margins, hidden_failures, with_suspects


def simulate(
    dyn: Dynamics | Equations | Model,
    t_span: ArrayLike,
    y0: ArrayLike | Mapping[Any, Any] | None = None,
    inputs: InputsLike = None,
    *,
    method: str | None = None,
    t_eval: ArrayLike | None = None,
    rtol: float | None = None,
    atol: ArrayLike | None = None,
    dt: float | None = None,
    max_step: float | None = None,
    outputs: Mapping[str, Any] | None = None,
    events: Event | Sequence[Event] | None = None,
    control_period: float | None = None,
    executor: Executor | None = None,
) -> Trajectory:
    """Integrate a model's motion. States are projected onto their constraints.

    A batch of `y0`, parameters or inputs is an ensemble, whose members share their output times.

    Parameters
    ----------
    dyn : Dynamics, Equations or Model
    t_span : (float, float)
        The start and the stop. Smooth models also run backwards.
    y0 : array_like or mapping, optional
        The starting state. A mapping, or nothing, goes through `Dynamics.state`.
    inputs : optional
        In any form that `Dynamics.rhs` takes.
    method : str, optional
        One of SciPy's ("DOP853", "RK45", "RK23", "Radau", "BDF", "LSODA"), or "dopri", "rk4" or
        "contact", which run inside compiled code. The default is "contact" where there is rigid
        contact, "rk4" given `dt`, "dopri" for an ensemble, and otherwise "DOP853".
    t_eval : array_like, optional
        The times to keep. By default every step is kept, or 201 times of an adaptive ensemble.
    rtol, atol : float, optional
        An adaptive method's tolerances, by default 1e-9 and 1e-11, or less for a motion that is
        very small. `atol` may have one for each state.
    dt : float, optional
        The step of "rk4" and "contact".
    max_step : float, optional
        An adaptive method's longest step, by default a hundredth of the span.
    outputs : mapping, optional
        Expressions by name, to evaluate along the motion.
    events : Event or sequence of Event, optional
        Zero crossings to find. Each is recorded, and may end the run or reset the state.
    control_period : float, optional
        Sample the functions and expressions in `inputs` this often, and hold their values.
    executor : concurrent.futures.Executor, optional
        Runs an ensemble's members in other processes or on a cluster.

    Returns
    -------
    Trajectory

    Raises
    ------
    SolverError
        If a single run fails. A member of an ensemble that fails is marked in `ok` instead.

    Examples
    --------
    A unit mass on a unit spring follows cos(t).

    >>> model = eg.Model("oscillator")
    >>> slide = eg.Prismatic("x", eg.ground, eg.Body("mass", 1), axis="x")
    >>> model.add(slide, eg.Spring("k", slide, 1))
    >>> dyn = eg.compile(model, backend="numpy")
    >>> eg.simulate(dyn, (0, np.pi), {"x": 1}, t_eval=[0, np.pi / 3, np.pi])["x"].round(6)
    array([ 1. ,  0.5, -1. ])
    """
    dynamics = as_dynamics(dyn)
    compiled = as_compiled(dynamics)
    y0 = whole_or_named(y0, compiled.state_names, "`y0`")
    if y0 is None or isinstance(y0, Mapping):
        y0 = dynamics.state(y0, t=finite(t_span, "`t_span`").ravel()[:1].sum())
    y = sized(finite(y0, "`y0`"), len(compiled.state_names), "`y0`", compiled.state_names)
    laws = Inputs(
        compiled, inputs if is_foreign(inputs, compiled.input_names) else over_time(inputs)
    )
    shapes = {"y0": y.shape[:-1], "inputs": laws.batch_shape}
    batch = common_batch(shapes | {"parameters": compiled.batch_shape})
    if not (count := math.prod(batch)):
        raise ArgumentError("The ensemble has no members. Give at least one state.")
    sizes = {"rtol": rtol, "atol": atol, "dt": dt, "max_step": max_step}
    options = checked_options(
        compiled,
        count if batch else None,
        t_span,
        events,
        method=method,
        t_eval=t_eval,
        control_period=control_period,
        **sizes,
    )
    laws.check_tables(*sorted((options.start, options.stop)))
    laws.check_period(options.control_period)
    functions = _outputs(compiled, outputs)
    y = _start(compiled, options.start, y + np.zeros((*batch, 1)))

    check_start(compiled, options, y)
    with Progress(f"Simulating {compiled.equations.name}", count * options.span) as progress:
        if batch:
            runs = _ensemble(laws, options, y, executor, progress)
        else:
            runs = _single(laws, options, y, progress)
    states = runs.y.reshape(*batch, *runs.y.shape[1:])
    times, by_time = time_first(runs.t, states[..., : y.shape[-1]])
    if compiled.layout.needs_projection and (options.method not in FIXED or t_eval is not None):
        by_time[:] = project(compiled, times, by_time)
    runs.failures[:] = [fault and with_suspects(compiled, fault) for fault in runs.failures]
    for k, fault in hidden_failures(compiled, times, by_time).items():
        if not batch:
            raise SolverError(fault)
        runs.failures[k] = runs.failures[k] or fault
        states[np.unravel_index(k, batch)][1:] = np.nan
    trajectory = Trajectory(dynamics, laws, runs._replace(y=states), functions)
    _check_path(trajectory, laws, options, y)
    check_margins(compiled, trajectory.t, trajectory.__getitem__)
    return trajectory


def _single(inputs: Inputs, options: Options, y: Array, progress: Progress) -> Runs:
    if native_loop.is_sampled_natively(inputs, options):
        runs = native_loop.SampledLoop(inputs, options, y).run(progress.advance)
    elif native_loop.is_native(inputs, options):
        runs = native_loop.NativeLoop(inputs, options, y[None], vector=False).run(progress.advance)
    else:
        run = PythonLoop(inputs, options, progress.advance).run(y)
        held = None if run.held is None else run.held[None]
        runs = Runs(run.t, run.y[None], held, [run.events], [run.failure])
    if failure := runs.failures[0]:
        inputs.compiled.check_inertia_at(options.start, y)
        raise SolverError(with_suspects(inputs.compiled, failure))
    return runs


def _ensemble(
    inputs: Inputs, options: Options, y: Array, executor: Any, progress: Progress
) -> Runs:
    if options.t_eval is None:
        options = replace(options, t_eval=options.grid(options.dt))
    ensemble = Ensemble(inputs, options, y.shape[:-1])
    rows = y.reshape(math.prod(y.shape[:-1]), y.shape[-1])
    if executor is None:
        return ensemble.run(rows, advance=progress.advance)
    return ensemble.distribute(rows, executor, progress.advance)


def _start(compiled: CompiledModel, t: float, y: Array) -> Array:
    """Mend what rounding has done to a starting state, and refuse anything more."""
    compiled.check_speeds_at(t, y)
    if compiled.layout.needs_projection:
        projected, batch = project(compiled, t, y), y.shape[:-1]
        suspect = ~(np.abs(projected - y) < 1e-9 * compiled.units).all(axis=-1)
        for k in np.flatnonzero(suspect):
            row = y.reshape(-1, y.shape[-1])[k]
            if fault := Assembly(compiled.members(batch, k), t).refusal(row):
                raise ArgumentError(f"In `y0`{f'[{k}]' if batch else ''}, {fault}")
        y = projected
    contact.check_start(compiled, t, y)
    return np.array(y)


def _check_path(trajectory: Trajectory, inputs: Inputs, options: Options, start: Array) -> None:
    def from_start() -> tuple[Array, Array, Array]:
        given = trajectory.inputs
        y = np.concatenate([start[..., None, :], trajectory.y], axis=-2)
        return np.append(options.start, trajectory.t), y, np.insert(given, 0, given[..., 0, :], -2)

    check_jumps(inputs, options.events, from_start)


def _outputs(
    compiled: CompiledModel, outputs: Mapping[str, Any] | None
) -> dict[str, StateFunction]:
    outputs = named_outputs(outputs)
    for name in outputs:
        if name in ("t", *compiled.state_names, *compiled.input_names):
            raise ArgumentError(f"The output {name!r} has the name of a state or input. Rename it.")
    return {name: StateFunction(compiled, expression) for name, expression in outputs.items()}
