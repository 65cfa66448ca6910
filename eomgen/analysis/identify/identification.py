"""`identify`: the parameters that best explain some measurements."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import optimize, stats

from eomgen.analysis.identify.fit import Fit
from eomgen.analysis.identify.likelihood import Likelihood, Spectrum
from eomgen.analysis.identify.measurements import MeasuredForces, MeasuredMotion
from eomgen.equations.equations import Equations
from eomgen.errors import ArgumentError, SolverError, listed, warn
from eomgen.model.model import Model
from eomgen.model.symbols import name_of
from eomgen.numerics.arrays import Array, Mask
from eomgen.numerics.labels import by_label, is_named
from eomgen.runtime.dynamics import Dynamics, as_compiled, compile
from eomgen.runtime.parameters import evaluated

EVALUATIONS = 300  # Of the model, in one search.
REWEIGHTINGS = 20
INERTIA_SLACK = 1e-6  # A rod and a plate lie on the edge of what is possible.
NOISE_FLOOR = 1e-7  # Noise below this fraction of the signal is the integrator's own.


def identify(
    dyn: Dynamics | Equations | Model,
    trials: MeasuredMotion | MeasuredForces | Sequence[MeasuredMotion | MeasuredForces],
    parameters: Iterable[Any] | Mapping[Any, float] = (),
    *,
    bounds: Mapping[Any, tuple[float | None, float | None]] | None = None,
    method: str | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    dt: float | None = None,
    max_step: float | None = None,
) -> Fit:
    """Fit parameters to one trial or several, by least squares with exact derivatives.

    The search is local. A warning names any unknowns that the data cannot separate.

    Parameters
    ----------
    dyn : Dynamics, Equations or Model
    trials : MeasuredMotion, MeasuredForces or a sequence of them
        The measurements. One set of parameters is fitted to them all.
    parameters : sequence or mapping, optional
        The names or symbols to fit, which start from their present values, or a mapping from them
        to initial guesses. By default only the trials' `unknown` initial states are fitted.
    bounds : mapping, optional
        (lower, upper) by name. A bound that is None or left out keeps its default: zero below a
        mass, a moment of inertia or a positive symbol, zero above a negative symbol, and otherwise
        infinite.
    method : str, optional
        The integrator for a `MeasuredMotion`, as in `simulate`. The default is "dopri", or "rk4"
        given `dt`.
    rtol, atol : float, optional
        An adaptive method's tolerances, by default 1e-9 and 1e-11.
    dt : float, optional
        The step of "rk4", in s.
    max_step : float, optional
        An adaptive method's longest step in s, by default a hundredth of the trial.

    Returns
    -------
    Fit
        The estimates, as `fit[name]`, with their standard errors and confidence intervals.

    Raises
    ------
    SolverError
        If the model cannot be run at the initial guess, or the search does not converge.

    Examples
    --------
    Recover an eye's stiffness from the way that it returns to rest.

    >>> eye, t = eg.compile(eg.models.load("eye"), {"K": 0.008}), np.linspace(0, 0.1, 51)
    >>> angle = eg.simulate(eye, (0, 0.1), [0.2, 0], t_eval=t)["theta"]
    >>> angle = angle + np.random.default_rng(0).normal(0, 2e-4, 51)
    >>> fit = eg.identify(eye, eg.MeasuredMotion(t, {"theta": angle}, y0=[0.2, 0]), {"K": 0.005})
    >>> round(fit["K"], 4)
    0.008
    """
    if is_named(parameters):
        parameters = by_label(parameters)
    if not isinstance(dyn, Dynamics):
        dyn = compile(dyn, parameters if isinstance(parameters, Mapping) else None)
    options = {"method": method, "rtol": rtol, "atol": atol, "dt": dt, "max_step": max_step}
    problem = Likelihood(as_compiled(dyn), trials, parameters, bounds, options)
    if not problem.simulates and (unused := [k for k, x in options.items() if x is not None]):
        warn(f"Only a MeasuredMotion is simulated, so this fit does not use {listed(unused)}.")
    x, measured = problem.start, problem.data * problem.weight
    r = _first_residuals(problem)
    if not measured.any() and not problem.simulates:
        _check_scale(problem, r)

    # Each group's noise level is fitted in turn with the unknowns. The last place is for the known.
    counts = np.bincount(problem.group[problem.group >= 0], minlength=len(problem.groups))
    signal = np.sqrt(np.maximum(_sums(problem, measured**2), _sums(problem, r**2)) / counts)
    signal = np.where(signal > 0, signal, signal.max(initial=0) or 1)
    noise, dof = signal, counts.astype(float)
    for _ in range(REWEIGHTINGS):
        scale = 1 / np.append(noise, 1)[problem.group]
        x, r, J, at_bounds = _search(problem, x, scale)
        leverage = Spectrum.of(J * scale[:, None], _norm(measured * scale)).leverage
        dof = _sums(problem, 1 - leverage)
        for k in np.flatnonzero(dof < 0.5):
            raise ArgumentError(
                f"The {counts[k]} samples of {problem.groups[k]!r} are too few to estimate their "
                "noise as well. Give more, or give its size as `sigma`."
            )
        found = np.maximum(np.sqrt(_sums(problem, r**2) / dof), NOISE_FLOOR * signal)
        changes, noise = np.append(found / noise, 1)[problem.group], found
        if changes.max() < 1.01 * changes.min():
            break

    scale = 1 / np.append(noise, 1)[problem.group]
    spectrum = Spectrum.of(J * scale[:, None], _norm(measured * scale))
    fit = Fit(problem, x, spectrum, noise, dof.min(initial=np.inf), at_bounds)
    noisy = _norm(r * scale) > 10 * NOISE_FLOOR * _norm(measured * scale)
    for message in (
        *_unidentifiable(fit),
        *_impossible_inertias(problem, x),
        *(_not_at_optimum(problem, x, r * scale, J * scale[:, None], spectrum) if noisy else ()),
        *(_non_white_residuals(problem, fit, r) if noisy else ()),
        *(_inconsistent_derivatives(problem, x, r, J, scale, rtol) if problem.simulates else ()),
    ):
        warn(message)
    return fit


def _first_residuals(problem: Likelihood) -> Array:
    tables, failures = problem.tables(problem.start[None])
    r: Array = (problem.counted(tables)[0] - problem.data) * problem.weight
    if failures or not np.isfinite(r).all():
        why = failures.get(0, "What it predicts is not finite.")
        raise SolverError(f"The model cannot be run at the first guess. {why}")
    return r


def _check_scale(problem: Likelihood, r: Array) -> None:
    change = problem.jacobian(problem.start) @ (problem.start / problem.sizes)
    if _norm(change - r) <= 1e-9 * _norm(r):
        raise ArgumentError(
            f"Every measured force is zero, so {listed(problem.names)} are not separable: any "
            "multiple of them fits as well. Hold one at a known value, and fit the others."
        )


def _search(problem: Likelihood, start: Array, scale: Array) -> tuple[Array, Array, Array, Mask]:
    """Return the best unknowns, their residuals and Jacobian, and a mark on each at a bound."""
    count, signal = len(start), _norm(problem.data * problem.weight * scale)

    def unknowns(z: Array) -> Array:  # All start at 1, so that the first step may be as large.
        return np.clip(start + (z - 1) * problem.sizes, problem.lower, problem.upper)

    def residuals(z: Array) -> Array:
        return np.append(problem.residuals(unknowns(z)[None])[0] * scale, np.zeros(count))

    def jacobian(z: Array) -> Array:
        J = problem.jacobian(unknowns(z)) * scale[:, None]
        spectrum = Spectrum.of(J, signal)
        return np.vstack([J, _null_space_damping(spectrum)])

    lower, upper = (1 + (end - start) / problem.sizes for end in (problem.lower, problem.upper))
    limits: dict[str, Any] = {"ftol": 1e-10, "xtol": 1e-10, "gtol": 1e-15, "max_nfev": EVALUATIONS}
    with np.errstate(all="ignore"):
        found: Any = optimize.least_squares(
            residuals, np.ones(count), jacobian, (lower, upper), **limits
        )
    x = unknowns(found.x)
    if not found.success:
        reached = ", ".join(f"{k} = {v:.4g}" for k, v in zip(problem.names, x, strict=True))
        raise SolverError(
            f"The fit did not converge in {EVALUATIONS} runs of the model, and stopped at "
            f"{reached}. Start nearer, set bounds, or fit fewer parameters or a shorter interval "
            "first."
        )
    r, J = found.fun[:-count], found.jac[:-count]
    free = found.x - np.linalg.lstsq(found.jac, found.fun)[0]  # Where it would go next.
    near = np.minimum(found.x - lower, upper - found.x) < 1e-6
    return x, r / scale, J / scale[:, None], near & ((free < lower - 1e-7) | (free > upper + 1e-7))


def _null_space_damping(spectrum: Spectrum) -> Array:
    """Return rows that keep a step out of the null space, unless a bound requires it."""
    return 1e-3 * spectrum.null_projector * spectrum.norms


def _not_at_optimum(
    problem: Likelihood, x: Array, r: Array, J: Array, spectrum: Spectrum
) -> Iterator[str]:
    """Say if a step within the bounds would lower the cost by more than noise does."""
    A = np.vstack([J, _null_space_damping(spectrum)]) / spectrum.norms
    b = np.append(-r, np.zeros(len(x)))
    room = (np.array([problem.lower, problem.upper]) - x) / problem.sizes * spectrum.norms
    step = optimize.lsq_linear(A, b, (room[0], room[1]), method="bvls")
    if r @ r - 2 * step.cost > max(1, r @ r / len(r)):
        yield (
            "The fit stopped short of the best values, perhaps because the model cannot be run "
            "beyond these. Set bounds that keep it valid, or start nearer."
        )


def _unidentifiable(fit: Fit) -> Iterator[str]:
    if unused := [names[0] for names in fit.inseparable if len(names) == 1]:
        yield f"The data say nothing of {listed(unused)}. Fit without those, or add another trial."
    for names in (names for names in fit.inseparable if len(names) > 1):
        yield (
            f"The data cannot separate {listed(names)}: only combinations of them are known. "
            "Hold one at a known value, or add a trial with a known force."
        )
    if fit.at_bounds:
        yield (
            f"The fit is held by the bounds of {listed(fit.at_bounds)}, so the intervals are only "
            "rough. Widen the bounds, or fix those values."
        )


def _impossible_inertias(problem: Likelihood, x: Array) -> Iterator[str]:
    """Say which fitted inertia tensors no distribution of mass can have."""
    compiled = problem.at(x)
    fitted = problem.seeds(compiled, np.eye(len(x)))
    moved = {name for name, seed in fitted.items() if np.any(seed)}
    for body in compiled.layout.parent_joint:
        names = sorted(moved & set(map(name_of, body.inertia.free_symbols)))
        if not names or body.varies:
            continue
        tensor = [evaluated(entry, compiled.values, body.title) for entry in body.inertia]
        small, middle, large = np.linalg.eigvalsh(np.reshape(tensor, (3, 3)))
        # A planar model leaves at zero the moments that it has no use for.
        is_whole = all(moment != 0 for moment in body.inertia.diagonal())
        if small < -INERTIA_SLACK * large:
            fault = "one is negative"
        elif is_whole and small + middle < (1 - INERTIA_SLACK) * large:
            fault = "one exceeds the sum of the others"
        else:
            continue
        yield (
            f"The fitted inertia of {body.title} is impossible: of its principal moments, "
            f"{small:.4g}, {middle:.4g} and {large:.4g}, {fault}. Set bounds on {listed(names)}, "
            "or add a trial that turns the body about other axes."
        )


def _non_white_residuals(problem: Likelihood, fit: Fit, r: Array) -> Iterator[str]:
    """Say where the residuals are not the white noise that the intervals assume."""
    known = r[problem.group < 0]
    if len(known) and known @ known > max(2 * len(known), stats.chi2.isf(1e-6, len(known))):
        yield (
            f"The residuals are {np.sqrt(known @ known / len(known)):.3g} times `sigma`, so the "
            "intervals are too narrow. Check the model and the first guess, or leave out `sigma`."
        )
    correlated = []
    for trial, residuals in zip(problem.trials, fit.residuals, strict=True):
        for name, channel in trial.channels.items():
            e = np.nan_to_num(residuals[name] * channel.scale)
            chance = max(0.5, 5 / np.sqrt(np.count_nonzero(channel.scale) or 1))  # A correlation.
            floor = (10 * NOISE_FLOOR * _norm(np.nan_to_num(channel.values * channel.scale))) ** 2
            if (e[1:] * e[:-1]).sum() > chance * (e**2).sum() > floor > 0:
                correlated.append(name)
    if correlated:
        yield (
            f"The residuals of {listed(dict.fromkeys(correlated))} are correlated from sample to "
            "sample, so the intervals are too narrow. The data may be filtered, the model may lack "
            "something, or the first guess may be too far off: look at plot(fit)."
        )


def _inconsistent_derivatives(
    problem: Likelihood, x: Array, r: Array, J: Array, scale: Array, rtol: float | None
) -> Iterator[str]:
    """Try a small step: the variational equations ignore the shift in a discontinuity's time."""
    J, signal = J * scale[:, None], _norm((problem.data * problem.weight + r) * scale)
    reach = signal / np.maximum(np.linalg.norm(J, axis=0), signal or 1)
    inwards = np.where(problem.upper - x > x - problem.lower, 1, -1)
    step = max(1e-4, 100 * (rtol or 0)) * reach * inwards
    rows = problem.residuals(np.vstack([x, x + np.diag(step * problem.sizes)]))
    errors = np.linalg.norm((rows[1:] - rows[0]) * scale - (J * step).T, axis=1)
    allowed = 0.05 * np.linalg.norm(J * step, axis=0) + 100 * (rtol or 1e-9) * signal
    if wrong := [name for name, e, a in zip(problem.names, errors, allowed, strict=True) if e > a]:
        yield (
            f"The motion does not change with {listed(wrong)} as its derivatives say, so the fit "
            "may be off. If a load jumps, as sign() and Heaviside() do, smooth it with tanh()."
        )


def _sums(problem: Likelihood, values: Array) -> Array:
    """Return the sum over each group of samples."""
    return np.bincount(problem.group + 1, values, len(problem.groups) + 1)[1:].astype(float)


def _norm(vector: Array) -> float:
    return float(np.linalg.norm(vector))
