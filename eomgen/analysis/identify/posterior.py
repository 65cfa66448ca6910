"""Samples of a fit's unknowns from their posterior, by emcee on the batched likelihood."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from eomgen.analysis.identify.fit import Fit, optimum
from eomgen.analysis.uncertainty.bands import Bands, tails
from eomgen.analysis.uncertainty.draws import is_distribution
from eomgen.errors import ArgumentError, LimitError, SolverError, import_extra, listed, warn
from eomgen.model.values import by_name
from eomgen.numerics.arguments import whole_number
from eomgen.numerics.arrays import Array
from eomgen.progress import Progress
from eomgen.simulation.options import MAX_VALUES

MIN_LENGTH = 50  # Of a chain, in autocorrelation times. In a shorter one their estimate is unsure.


class Posterior(Bands):
    """The result of `sample_posterior`: each unknown's samples, as `posterior[name]`.

    It has the statistics of the result of `monte_carlo`, such as `mean` and `interval`.

    Attributes
    ----------
    names : list of str
        The unknowns, as in the fit.
    samples : ndarray, shape (sample, unknown)
        Every walker's steps after the burn-in.
    chain : ndarray, shape (step, walker, unknown)
        All the steps, with the burn-in.
    autocorrelation : dict
        Each unknown's integrated autocorrelation time, in steps.
    effective_samples : int
        The number of samples over the longest of those times.
    acceptance : float
        The fraction of proposals that were accepted.
    """

    def __init__(
        self, names: list[str], chain: Array, burn: int, times: Array, acceptance: float
    ) -> None:
        self.chain, self.samples = chain, chain[burn:].reshape(-1, len(names))
        super().__init__(dict(zip(names, self.samples.T, strict=True)), {}, {})
        self.autocorrelation = dict(zip(names, times.tolist(), strict=True))
        self.effective_samples = int(len(self.samples) / max(times.max(), 1))
        self.acceptance = acceptance

    def __repr__(self) -> str:
        count = f"{len(self.samples)} samples, worth {self.effective_samples} independent ones"
        return f"<Posterior of {listed(self.names, most=6)}: {count}>"


def sample_posterior(
    fit: Fit,
    priors: Mapping[Any, Any] | None = None,
    *,
    walkers: int | None = None,
    steps: int = 2000,
    burn: int | None = None,
    seed: int = 0,
) -> Posterior:
    """Sample the posterior of a fit's unknowns, by Markov chain Monte Carlo with emcee.

    The noise is normal and independent. A level that the fit estimated is integrated out, under
    Jeffreys's prior. It needs `pip install "eomgen[posterior]"`.

    Parameters
    ----------
    fit : Fit
        The result of `identify`. Its bounds hold here too.
    priors : mapping, optional
        Continuous distributions of scipy.stats, by name. The other unknowns have flat priors.
    walkers : int, optional
        The size of emcee's ensemble: at least 2 n + 2 for n unknowns, by default max(32, 4 n).
    steps : int, default 2000
        The steps of each walker, with the burn-in.
    burn : int, optional
        How many of the first steps to discard, by default a quarter.
    seed : int, default 0
        The same seed gives the same chain.

    Returns
    -------
    Posterior

    Examples
    --------
    The data say that a mass is 1.5 ± 0.05 kg, and the prior says 1.7 ± 0.05 kg.

    >>> from scipy.stats import norm
    >>> model = eg.Model("block")
    >>> model.add(eg.Prismatic("x", eg.ground, eg.Body("block", sp.Symbol("m")), axis="x"))
    >>> fit = eg.identify(model, eg.MeasuredForces([0], [0], [2], {"x": [3]}, sigma=0.1), {"m": 1})
    >>> posterior = eg.sample_posterior(fit, {"m": norm(1.7, 0.05)}, steps=600)
    >>> print(posterior.mean("m").round(1))
    1.6
    """
    emcee = import_extra("emcee", "posterior")
    if not isinstance(fit, Fit):
        raise ArgumentError(f"This needs what identify() returns, not {fit!r:.200}.")
    count, steps = len(fit.names), whole_number(steps, "`steps`", 10)
    walkers = (
        max(32, 4 * count) if walkers is None else whole_number(walkers, "`walkers`", 2 * count + 2)
    )
    burn = steps // 4 if burn is None else whole_number(burn, "`burn`", 0)
    if burn > steps - 2:
        raise ArgumentError(f"A `burn` of {burn} leaves too few of the {steps} steps. Take more.")
    if steps * walkers * count > MAX_VALUES:
        raise LimitError(f"The chain would hold over {MAX_VALUES:,} numbers. Take fewer steps.")
    density = _Density(fit, {} if priors is None else priors)

    # Differential evolution mixes several times as fast as the default, the stretch move.
    moves = [(emcee.moves.DEMove(), 0.8), (emcee.moves.StretchMove(), 0.2)]
    sampler = emcee.EnsembleSampler(walkers, count, density, moves=moves, vectorize=True)
    random = np.random.RandomState(np.random.MT19937(whole_number(seed, "`seed`", 0)))
    state = emcee.State(density.initial_walkers(walkers, random), random_state=random.get_state())
    with Progress("Sampling", steps) as progress:
        for _ in sampler.sample(state, iterations=steps, skip_initial_state_check=True):
            progress.advance(1)
    with np.errstate(all="ignore"):  # A walker that never moves has no autocorrelation.
        times = np.nan_to_num(sampler.get_autocorr_time(discard=burn, tol=0), nan=steps)
    if steps - burn < MIN_LENGTH * times.max():
        warn(
            f"The chain keeps {steps - burn} steps, under {MIN_LENGTH} times its autocorrelation "
            f"time of {times.max():.0f}, so it may not have converged. Take more `steps`."
        )
    if density.failures:
        warn(
            f"The model could not be run at {density.failures} proposed points, which count as "
            "impossible. Set bounds or priors that say so."
        )
    acceptance = float(sampler.acceptance_fraction.mean())
    return Posterior(fit.names, sampler.get_chain(), burn, times, acceptance)


class _Density:
    """The logarithm of the posterior, up to a constant, for rows of unknowns."""

    def __init__(self, fit: Fit, priors: Mapping[Any, Any]) -> None:
        self._fit, self.failures = fit, 0
        self._problem, self._peak, self._spectrum = optimum(fit)
        named, faults = by_name(priors, fit.names, "fitted unknown")
        faults += [
            f"The prior of {name!r} must be a continuous distribution, such as norm(mean, sd)."
            for name, prior in named.items()
            if not is_distribution(prior)
            or not hasattr(prior, "logpdf")
            or hasattr(prior, "freeze")
        ]
        if faults:
            raise ArgumentError("\n".join(faults))
        self._priors = {fit.names.index(name): prior for name, prior in named.items()}

    def __call__(self, x: Array) -> Array:
        problem = self._problem
        total = np.where(((problem.lower < x) & (x < problem.upper)).all(axis=1), 0, -np.inf)
        for i, prior in self._priors.items():
            total += prior.logpdf(x[:, i])
        if (possible := np.isfinite(total)).any():
            with np.errstate(all="ignore"):
                squares = problem.residuals(x[possible]) ** 2
                found = -squares[:, problem.group < 0].sum(axis=1) / 2
                for k in range(len(problem.groups)):
                    mine = problem.group == k
                    found -= mine.sum() / 2 * np.log(squares[:, mine].sum(axis=1) + 1e-300)
            self.failures += int(np.isnan(found).sum())
            total[possible] += np.where(np.isnan(found), -np.inf, found)
        return total

    def initial_walkers(self, walkers: int, random: np.random.RandomState) -> Array:
        """Return possible points about the peak, with the priors and the data taken as normal."""
        fit, problem, spectrum = self._fit, self._problem, self._spectrum
        unit = problem.sizes / spectrum.norms  # In which the data's precision is well scaled.
        rows = [*np.linalg.pinv(spectrum.root * spectrum.norms[:, None])]
        targets, eye = [0.0] * len(rows), np.eye(len(unit))
        ranges = dict(enumerate(zip(problem.lower, problem.upper, strict=True)))
        for i, prior in self._priors.items():
            ranges[i] = tuple(_quantiles(prior, tails(0.68)))
        limited = [i for i, ends in ranges.items() if np.isfinite(ends).all()]
        for i in limited:
            half = (ranges[i][1] - ranges[i][0]) / 2
            rows.append(eye[i] * unit[i] / half)
            targets.append((ranges[i][0] + half - self._peak[i]) / half)
        known = np.vstack([eye - spectrum.null_projector, eye[limited]])
        if np.linalg.matrix_rank(known, 1e-6) < len(eye):
            hidden = listed(name for names in fit.inseparable for name in names)
            raise ArgumentError(
                f"The data cannot separate {hidden}, so they have no posterior without more "
                "knowledge. Give priors for them."
            )
        root = np.linalg.pinv(np.array(rows))
        mean = self._peak + root @ targets * unit
        x, missing = np.empty((walkers, len(eye))), np.ones(walkers, bool)
        for attempt in range(100):
            spread = random.standard_normal((missing.sum(), len(rows))) @ root.T * unit
            x[missing] = mean + spread
            for i, prior in self._priors.items() if attempt >= 50 else ():  # It may end short.
                x[missing, i] = _quantiles(prior, random.rand(missing.sum()))
            missing[missing] = ~np.isfinite(self(x[missing]))
            if not missing.any():
                self.failures = 0
                return x
        raise SolverError(
            "No point near the fit is possible under these priors and bounds. Widen them."
        )


def _quantiles(prior: Any, probabilities: Array) -> Any:
    """SciPy's older distributions and its newer ones name this differently."""
    return (prior.ppf if hasattr(prior, "ppf") else prior.icdf)(probabilities)
