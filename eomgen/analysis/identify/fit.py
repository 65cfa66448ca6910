"""The result of `identify`."""

from __future__ import annotations

from typing import Any

import numpy as np
import sympy as sp
from scipy import stats

from eomgen.analysis.identify.likelihood import Likelihood, Spectrum
from eomgen.analysis.identify.measurements import Measured
from eomgen.analysis.identify.predictions import MotionPrediction
from eomgen.analysis.identify.sensitivity import value_derivatives
from eomgen.analysis.uncertainty.bands import tails
from eomgen.errors import UnknownNameError, did_you_mean, listed
from eomgen.model.symbols import name_of
from eomgen.notation.displayed import Displayed, Document
from eomgen.notation.documents import Block, Heading, Paragraph, Table
from eomgen.numerics.arrays import Array, Mask
from eomgen.runtime.dynamics import Dynamics
from eomgen.runtime.parameters import evaluated


class Fit(Displayed):
    """The result of `identify`. Print it for a table of the estimates.

    `fit[key]` is the estimate of an unknown, or of any expression in the parameters.

    Attributes
    ----------
    names : list of str
        The unknowns: the parameters, then any entries of the initial state, as `theta(0)` or, with
        several trials, `theta(0)[1]`.
    values : dict
        The fitted parameters by name.
    dynamics : Dynamics
        The model with those values.
    sigma : dict
        The standard deviation of each noise that was estimated, by the name of its channel. Trials
        with `weights` have one between them, "weighted".
    inseparable : list of tuple of str
        The sets of unknowns that the data cannot tell apart.
    at_bounds : list of str
        The unknowns whose bounds are active.
    trials : list
        The trials, as given.
    y0 : list
        Each trial's initial state, or None for a `MeasuredForces`.
    predicted, residuals : list of dict
        For each trial, by name, the model's values, and the measured ones less those.
    """

    def __init__(
        self,
        problem: Likelihood,
        x: Array,
        spectrum: Spectrum,
        noise: Array,
        dof: float,
        at_bounds: Mask,
    ) -> None:
        self._problem, self._x, self._spectrum, self._dof = problem, x, spectrum, dof
        self.names, self.trials, self._compiled = problem.names[:], problem.trials[:], problem.at(x)
        self.dynamics = Dynamics(self._compiled)
        self.values = dict(zip(problem.parameters, x.tolist(), strict=False))
        self.sigma = dict(zip(problem.groups, noise.tolist(), strict=True))
        self.inseparable = [tuple(self.names[i] for i in group) for group in spectrum.inseparable()]
        self.at_bounds = [self.names[i] for i in np.flatnonzero(at_bounds)]
        self.y0 = [
            each.start(self._compiled, starts) if isinstance(each, MotionPrediction) else None
            for each, starts in zip(problem.predictions, problem.starts(x), strict=True)
        ]
        self.predicted = list(map(_by_channel, self.trials, problem.tables(x[None])[0]))
        self.residuals = [
            {name: channel.values - predicted[name] for name, channel in trial.channels.items()}
            for trial, predicted in zip(self.trials, self.predicted, strict=True)
        ]

    def __repr__(self) -> str:
        return f"<Fit of {listed(self.names, most=6)} to {len(self._problem.data)} samples>"

    def __getitem__(self, key: Any) -> float:
        return self._linearised(key)[0]

    __iter__ = None  # Otherwise Python would iterate by calling fit[0].

    def std(self, key: Any) -> float:
        """Return an estimate's standard error, from the model linearised at the fit.

        Parameters
        ----------
        key : str or Expr
            One of `names`, or an expression in the parameters.

        Returns
        -------
        float
            In the units of `key`. It is infinite for what the data do not determine.
        """
        gradient = self._linearised(key)[1]
        identifiable = self._spectrum.determines(gradient)
        return float(np.linalg.norm(gradient @ self._spectrum.root)) if identifiable else np.inf

    def interval(self, key: Any, level: float = 0.95) -> tuple[float, float]:
        """Return an estimate's confidence interval, by Student's t where the noise was estimated.

        Parameters
        ----------
        key : str or Expr
            One of `names`, or an expression in the parameters.
        level : float, default 0.95
            The confidence level, between 0 and 1.

        Returns
        -------
        lower, upper : float
            They are not clipped to the fit's bounds.
        """
        ends = self[key] + self.std(key) * stats.t.ppf(tails(level), self._dof)
        return float(ends[0]), float(ends[1])

    @property
    def covariance(self) -> Array:
        """The covariance matrix, in the order of `names`, with NaN for inseparable unknowns."""
        root = self._spectrum.root * self._problem.sizes[:, None]
        root[[self.names.index(name) for group in self.inseparable for name in group]] = np.nan
        return np.asarray(root @ root.T)

    @property
    def correlation(self) -> Array:
        """The `covariance` matrix, scaled to a unit diagonal."""
        sizes = np.sqrt(np.diag(self.covariance))
        return np.asarray(self.covariance / np.outer(sizes, sizes))

    def _linearised(self, key: Any) -> tuple[float, Array]:
        """Return a value, and its gradient by the unknowns in units of their sizes."""
        directions = np.diag(self._problem.sizes)
        if name_of(key) in self.names:
            i = self.names.index(name_of(key))
            return float(self._x[i]), directions[i]
        seeds = self._problem.seeds(self._compiled, directions)
        if isinstance(key, str) and key in seeds:
            key = sp.Symbol(key)
        if not isinstance(key, sp.Expr) or seeds.keys().isdisjoint(map(name_of, key.free_symbols)):
            raise UnknownNameError(f"{key!r} was not fitted.{did_you_mean(key, self.names)}")
        value = evaluated(key, self._compiled.values, f"{key}")
        return float(value), value_derivatives(key, self._compiled, seeds, len(directions))

    def _document(self) -> Document:
        rows = []
        for name in self.names:
            lower, upper = self.interval(name)
            note = " (at a bound)" * (name in self.at_bounds)
            known = [f"{self.std(name):.2g}", f"{lower:.6g} to {upper:.6g}{note}"]
            cells = known if np.isfinite(lower) else ["", "not separable"]
            rows.append([name, f"{self[name]:.6g}", *cells])
        blocks: list[Block] = [
            Heading(
                f"Fit of {self.dynamics.equations.name} to {len(self._problem.data)} samples", 2
            ),
            Table({"Unknown": 2, "Value": 2, "Std. error": 2, "95% interval": 4}, rows),
        ]
        if self.sigma:
            levels = ", ".join(f"{name} {size:.3g}" for name, size in self.sigma.items())
            blocks.append(Paragraph(f"Estimated noise: {levels}."))
        sets = (", ".join(names) for names in self.inseparable if len(names) > 1)
        blocks += [Paragraph(f"Known only in combination: {names}.") for names in sets]
        return Document(blocks, ())


def optimum(fit: Fit) -> tuple[Likelihood, Array, Spectrum]:
    """Return a fit's problem, its best unknowns, and the spectrum of the Jacobian there."""
    return fit._problem, fit._x, fit._spectrum  # noqa: SLF001  The one way in.


def _by_channel(trial: Measured, table: Array) -> dict[str, Array]:
    shapes = {name: channel.values.shape for name, channel in trial.channels.items()}
    ends = np.cumsum([channel.values[0].size for channel in trial.channels.values()])
    parts = zip(shapes.items(), np.split(table[0], ends[:-1], axis=1), strict=True)
    return {name: part.reshape(shape).copy() for (name, shape), part in parts}
