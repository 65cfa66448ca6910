"""Every trial's residuals as one vector, and what their Jacobian can tell apart."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from eomgen.analysis.identify.measurements import Measured, MeasuredForces, MeasuredMotion
from eomgen.analysis.identify.predictions import ForcePrediction, MotionPrediction, Prediction
from eomgen.analysis.identify.sensitivity import value_derivatives
from eomgen.errors import ArgumentError, ModelError, SolverError
from eomgen.model.symbols import name_of
from eomgen.model.values import checked_by_name, names_of
from eomgen.numerics.arguments import numbers
from eomgen.numerics.arrays import Array
from eomgen.runtime.compiled import CompiledModel

RANK = 1e-7  # Of the largest singular value, with unit columns: above the integrator's error.
NO_EFFECT = 1e-12  # A change of the predictions below this fraction of their size is rounding.
INVOLVED = 1e-4  # The least component in the null space that makes an unknown inseparable.


class Likelihood:
    """The unknowns are the `parameters`, and then each trial's unknown initial states.

    Each sample that counts has its `data`, the `weight` that multiplies its residual, and its place
    in `groups`, whose noise levels are to be found, or -1 where the weight already holds that.
    """

    def __init__(
        self,
        compiled: CompiledModel,
        trials: Any,
        parameters: Any,
        bounds: Any,
        options: dict[str, Any],
    ) -> None:
        self.trials: list[Measured] = list(trials) if isinstance(trials, Sequence) else [trials]
        if not self.trials or not all(isinstance(trial, Measured) for trial in self.trials):
            raise ArgumentError("`trials` must be a MeasuredMotion, a MeasuredForces or a list.")
        self.parameters = list(dict.fromkeys(names_of(parameters)))
        compiled = compiled.with_values(
            parameters if isinstance(parameters, Mapping) else _current(compiled, self.parameters)
        )
        if compiled.batch_shape:
            raise ArgumentError("Some parameters have arrays as values. Give each one number.")
        self.compiled = compiled
        self.predictions = [_prediction(compiled, trial, options) for trial in self.trials]
        self.simulates = any(isinstance(trial, MeasuredMotion) for trial in self.trials)

        self.names, self._places = list(self.parameters), []
        start = [float(compiled.values[name]) for name in self.parameters]
        for k, prediction in enumerate(self.predictions):
            self._places.append(slice(len(start), len(start) + len(prediction.starts)))
            suffix = f"[{k}]" if len(self.trials) > 1 else ""
            self.names += [f"{name}(0){suffix}" for name in prediction.starts]
            start += prediction.starts.values()
        if not start:
            raise ArgumentError("There is nothing to fit. Name some parameters.")
        self.lower, self.upper = self._bounds(bounds)
        self.start = np.array(start, float)
        fitted = slice(len(self.parameters), None)  # A measured start is only a guess.
        self.start[fitted] = np.clip(self.start, self.lower, self.upper)[fitted]
        for i in np.flatnonzero((self.start < self.lower) | (self.start > self.upper)):
            raise ArgumentError(
                f"{self.names[i]!r} starts at {self.start[i]:g}, outside its bounds "
                f"({self.lower[i]:g}, {self.upper[i]:g}). Give a first guess within them."
            )
        self.sizes = np.where(self.start, np.abs(self.start), 1.0)
        self.sizes[fitted] = np.maximum(self.sizes[fitted], 1)

        channels = [c for trial in self.trials for c in trial.channels.values()]
        groups = (c.group for c in channels if c.group is not None and c.scale.any())
        self.groups = list(dict.fromkeys(groups))
        self._masks = [self._table(trial, lambda c: c.scale) > 0 for trial in self.trials]
        self.data, self.weight = self._vector(lambda c: c.values), self._vector(lambda c: c.scale)
        place = {group: i for i, group in enumerate(self.groups)}
        places = self._vector(lambda c: np.full(c.scale.shape, place.get(c.group, -1)))
        self.group = places.astype(int)

    def at(self, x: Array) -> CompiledModel:
        return self.compiled.with_values(dict(zip(self.parameters, x.T, strict=False)))

    def starts(self, x: Array) -> list[Array]:
        return [x[..., place] for place in self._places]

    def tables(self, x: Array) -> tuple[list[Array], dict[int, str]]:
        """Return each trial's (member, sample, entry) for rows of unknowns, and any failures."""
        compiled, tables, failures = self.at(x), [], dict[int, str]()
        for prediction, starts in zip(self.predictions, self.starts(x), strict=True):
            table, failed = prediction.values(compiled, starts)
            tables.append(np.broadcast_to(table, (len(x), *table.shape[1:])))
            failures |= failed
        return tables, failures

    def counted(self, tables: Sequence[Array]) -> Array:
        """Return the samples that count, along a last axis."""
        pairs = zip(tables, self._masks, strict=True)
        return np.concatenate([table[..., mask] for table, mask in pairs], axis=-1)

    def residuals(self, x: Array) -> Array:
        """Return weighted residuals for rows of unknowns: NaN where the model cannot be run."""
        try:
            with np.errstate(all="ignore"):
                return (self.counted(self.tables(x)[0]) - self.data) * self.weight
        except (ModelError, SolverError):
            if len(x) == 1:
                return np.full((1, len(self.data)), np.nan)
            return np.vstack([self.residuals(half) for half in np.array_split(x, 2)])

    def seeds(self, compiled: CompiledModel, directions: Array) -> dict[str, Array]:
        """Return the tangents of the fitted parameters, and of those whose values follow them."""
        seeds = dict(zip(self.parameters, directions, strict=False))
        following = {k: v for k, v in compiled.given.items() if getattr(v, "free_symbols", ())}
        count = directions.shape[1]
        return seeds | {
            k: value_derivatives(v, compiled, seeds, count) for k, v in following.items()
        }

    def jacobian(self, x: Array) -> Array:
        """Return the residuals' derivatives by the unknowns, each in units of its size."""
        compiled, directions = self.at(x), np.diag(self.sizes)
        seeds = self.seeds(compiled, directions)
        seeds = {name: seeds[name] for name in compiled.parameter_names if name in seeds}
        tables = []
        trials = zip(self.predictions, self._places, self._masks, strict=True)
        for prediction, place, mask in trials:
            # Other trials' starts change nothing here.
            used = np.r_[: len(self.parameters), place]
            table = np.zeros((len(x), *mask.shape))
            if len(used):
                mine = {name: seed[used] for name, seed in seeds.items()}
                found = prediction.sensitivities(
                    compiled, x[place], mine, directions[place][:, used]
                )
                table[used] = np.moveaxis(found, -1, 0)
            tables.append(table)
        J: Array = (self.counted(tables) * self.weight).T
        for i in np.flatnonzero(~np.isfinite(J).all(axis=0)):
            raise SolverError(
                f"The derivative by {self.names[i]!r} is not finite at {x[i]:g}. Start from "
                "another value, or set bounds."
            )
        return J

    def _bounds(self, bounds: Any) -> Array:
        """Return the lower and upper bounds. Inertias and signed symbols keep their signs."""
        given = checked_by_name({} if bounds is None else bounds, self.names, "fitted unknown")
        layout = self.compiled.layout
        inertias = {x for body in layout.parent_joint for x in body.sizes.values()}
        inertias |= {getattr(joint, "armature", 0) for joint in layout.tree}
        signs = {name_of(x): (-np.inf, 0.0) for x in layout.parameters if x.is_nonpositive}
        positive = (x for x in layout.parameters if x.is_nonnegative or x in inertias)
        signs |= {name_of(x): (0.0, np.inf) for x in positive}
        ends = np.array([signs.get(name, (-np.inf, np.inf)) for name in self.names], float)
        for name, pair in given.items():
            row, what = ends[self.names.index(name)], f"The bounds of {name!r}"
            if paired := np.shape(np.asarray(pair, object)) == (2,):
                chosen = [old if new is None else new for old, new in zip(row, pair, strict=True)]
                row[:] = numbers(chosen, what)
            if not paired or not row[0] < row[1]:
                raise ArgumentError(f"{what} must be (lower, upper), in order, not {pair!r}.")
        return ends.T

    def _vector(self, part: Any) -> Array:
        return self.counted([self._table(trial, part) for trial in self.trials])

    @staticmethod
    def _table(trial: Measured, part: Any) -> Array:
        return np.hstack([part(c).reshape(len(c.values), -1) for c in trial.channels.values()])


class Spectrum(NamedTuple):
    """A Jacobian, split by its singular values into its row space and its null space."""

    norms: Array  # Of its columns.
    root: Array  # The covariance within the row space is root rootᵀ.
    null_projector: Array  # The projector onto the null space, with unit columns.
    leverage: Array  # How far each sample's own noise moves its prediction.

    @staticmethod
    def of(J: Array, signal: float) -> Spectrum:
        norms = np.linalg.norm(J, axis=0)
        nonzero = norms > NO_EFFECT * max(signal, norms.max())
        norms = np.where(nonzero, norms, norms.max() if nonzero.any() else 1)
        U, s, Vt = np.linalg.svd(J / norms * nonzero, full_matrices=False)
        kept = s > RANK * s[0]
        V = Vt[kept].T
        null_projector = np.eye(len(norms)) - V @ V.T
        leverage = (U[:, kept] ** 2).sum(axis=1)
        return Spectrum(norms, V / s[kept] / norms[:, None], null_projector, leverage)

    def determines(self, gradient: Array) -> bool:
        unit = gradient / self.norms
        return bool(np.linalg.norm(self.null_projector @ unit) <= INVOLVED * np.linalg.norm(unit))

    def inseparable(self) -> list[list[int]]:
        """Return the sets of unknowns that can change together, and leave the predictions alone."""
        components = np.sqrt(np.abs(np.diag(self.null_projector)))
        hidden = np.flatnonzero(components > INVOLVED)
        sizes = components[hidden]
        coupling = np.abs(self.null_projector[np.ix_(hidden, hidden)]) / np.outer(sizes, sizes)
        count, labels = connected_components(coupling > INVOLVED) if len(hidden) else (0, hidden)
        return [hidden[labels == k].tolist() for k in range(count)]


def _current(compiled: CompiledModel, names: list[str]) -> dict[str, Any]:
    """Return values as numbers, which then follow no others. An unknown name is refused later."""
    return {name: compiled.values.get(name, 0) for name in names}


def _prediction(compiled: CompiledModel, trial: Measured, options: dict[str, Any]) -> Prediction:
    if isinstance(trial, MeasuredMotion):
        return MotionPrediction(compiled, trial, options)
    assert isinstance(trial, MeasuredForces)
    return ForcePrediction(compiled, trial)
