"""What was measured in one trial: a motion, or the forces along one."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from eomgen.analysis.uncertainty.draws import check_noise_unit, sizes_for
from eomgen.errors import ArgumentError, did_you_mean
from eomgen.formats.series import TimeSeries, in_si
from eomgen.formats.units import to_si
from eomgen.model.symbols import name_of
from eomgen.model.values import names_of
from eomgen.numerics.arguments import finite, numbers, ordered
from eomgen.numerics.arrays import Array, Mask
from eomgen.numerics.labels import by_label, is_named, row_index
from eomgen.runtime.inputs import InputsLike, over_time

WEIGHTED = "weighted"


class Channel(NamedTuple):
    values: Array  # Times along the first axis.
    scale: Array  # What multiplies each residual: zero for a sample that is left out.
    group: str | None  # Channels of one group share a noise level, which is None if it is known.


class Measured:
    def __init__(
        self, known: Mask, measured: Any, inputs: InputsLike, outputs: Any, sigma: Any, weights: Any
    ) -> None:
        """`known` marks the samples at which the model can be compared with them."""
        self.inputs, self.outputs = inputs, _named({} if outputs is None else outputs, "outputs")
        self.t: Array | None = None
        _check_units(measured)
        measured = _named(measured, "measured")
        data = {k: _samples(x, len(known), repr(k)) for k, x in measured.items()}
        if sigma is not None and weights is not None:
            raise ArgumentError("Give `sigma`, the noise's known size, or `weights`, not both.")
        sigmas, precisions = _each(sigma, data, "sigma"), _each(weights, data, "weights")
        for name in sigmas:
            size = _named(sigma, "sigma")[name] if is_named(sigma) else sigma
            check_noise_unit(name, measured[name], size)
        self.channels: dict[str, Channel] = {}
        for name, values in data.items():
            if name in sigmas and not sigmas[name].all():
                raise ArgumentError(f"`sigma` for {name!r} must be more than zero.")
            scale = 1 / sigmas[name] if name in sigmas else np.sqrt(precisions.get(name, 1.0))
            group = None if name in sigmas else name if weights is None else WEIGHTED
            counts = (~np.isnan(values).T & known).T
            self.channels[name] = Channel(values, scale * counts, group)
        if not any(channel.scale.any() for channel in self.channels.values()):
            raise ArgumentError("This trial has no samples that count. Leave it out.")


class MeasuredMotion(Measured):
    """A sampled motion, which `identify` matches by simulating from its first time.

    Parameters
    ----------
    t : array_like, shape (n,)
        Two or more increasing times, in s.
    measured : mapping or TimeSeries
        Samples by the name of a state entry or of one of `outputs`, with time along the first axis
        and in the model's units. NaN marks a missing sample.
    inputs : optional
        In any form that `Dynamics.rhs` takes. Feedback must be an expression, not a function.
    y0 : array_like or mapping, optional
        The state at `t[0]`, as in `simulate`. By default it is the model's initial one.
    unknown : sequence of str or True, optional
        The entries of that state to fit too, or True for all that are independent. Each starts
        from `y0` or else from its first measured sample.
    outputs : mapping, optional
        Expressions of measures by name, for what was measured besides state entries.
    sigma : float or mapping, optional
        The noise's known standard deviation: one number, or by name a number or an array. Where it
        is not given, each name's noise level is estimated.
    weights : float or mapping, optional
        In place of `sigma`, inverse variances up to one factor, which is estimated. A name that is
        left out has the weight 1, and a weight of 0 drops a sample.

    Examples
    --------
    An angle with a missing sample, of a motion whose initial speed is to be fitted:

    >>> angle = {"theta": [0.2, np.nan, 0.1]}
    >>> eg.MeasuredMotion([0, 0.1, 0.2], angle, y0={"theta": 0.2}, unknown=["theta_dot"]).unknown
    ['theta_dot']
    """

    t: Array

    def __init__(
        self,
        t: ArrayLike,
        measured: Mapping[Any, ArrayLike],
        inputs: InputsLike = None,
        *,
        y0: ArrayLike | Mapping[Any, Any] | None = None,
        unknown: bool | Iterable[Any] = (),
        outputs: Mapping[str, Any] | None = None,
        sigma: Any = None,
        weights: Any = None,
    ) -> None:
        times = finite(t, "`t`").copy()
        if times.ndim != 1 or len(times) < 2 or (np.diff(times) <= 0).any():
            raise ArgumentError("`t` must be two or more times that increase.")
        super().__init__(
            np.ones(len(times), bool), measured, over_time(inputs), outputs, sigma, weights
        )
        self.t, self.y0 = times, y0
        unknown = () if unknown is None or unknown is False else unknown
        # None stands for all, which only the model can name.
        self.unknown = None if unknown is True else list(dict.fromkeys(names_of(unknown)))


class MeasuredForces(Measured):
    """Forces measured along a known motion, which `identify` matches by inverse dynamics.

    The motion is taken as exact. A sample whose motion holds NaN is left out.

    Parameters
    ----------
    q, u, udot : array_like, shape (n, ...)
        The coordinates, speeds and accelerations, with a row for each sample.
    measured : mapping or TimeSeries
        Samples by name, with NaN for any that is missing. The name of a coordinate or speed means
        its generalised force in N or N m, on top of the model's own loads. Any other name is one
        of `outputs`.
    inputs : optional
        In any form that `Dynamics.rhs` takes.
    t : array_like, shape (n,), optional
        The times in s, if the forces or the inputs depend on them.
    z : array_like, shape (n, ...), optional
        The first-order states, if the forces depend on them.
    outputs : mapping, optional
        Expressions of measures by name, such as a force plate's reading.
    sigma, weights : float or mapping, optional
        The noise's known standard deviation, or relative inverse variances, as in `MeasuredMotion`.
        By default each name's noise level is estimated.

    Examples
    --------
    A force of 3 N gives a block 2 m/s², and 6 N gives it 4 m/s².

    >>> model = eg.Model("block")
    >>> model.add(eg.Prismatic("x", eg.ground, eg.Body("block", sp.Symbol("m")), axis="x"))
    >>> trial = eg.MeasuredForces([0, 0], [0, 0], [2, 4], {"x": [3, 6]}, sigma=0.1)
    >>> fit = eg.identify(model, trial, {"m": 1})
    >>> round(fit["m"], 3), round(fit.std("m"), 3)
    (1.5, 0.022)
    """

    def __init__(
        self,
        q: ArrayLike,
        u: ArrayLike,
        udot: ArrayLike,
        measured: Mapping[Any, ArrayLike],
        inputs: InputsLike = None,
        *,
        t: ArrayLike | None = None,
        z: ArrayLike | None = None,
        outputs: Mapping[str, Any] | None = None,
        sigma: Any = None,
        weights: Any = None,
    ) -> None:
        given = {"q": q, "u": u, "udot": udot} | ({} if z is None else {"z": z})
        self.labels: dict[str, list[str]] = {}  # Only the model can put these in order.
        for key, value in given.items():
            is_column = getattr(value, "ndim", 0) == 1 and row_index(value) is not None
            if not is_column and isinstance(table := by_label(value), Mapping):
                table = _named(in_si(table, key) if isinstance(table, TimeSeries) else table, key)
                self.labels[key] = list(table)
                given[key] = ordered(table, list(table), f"`{key}`", gaps=True)
        count = len(np.atleast_1d(numbers(given["q"], "`q`", gaps=True)))
        rows = {k: _samples(x, count, f"`{k}`") for k, x in given.items()}
        self.motion = {k: x[:, None] if x.ndim == 1 else x for k, x in rows.items()}
        if any(x.ndim > 2 for x in rows.values()):
            raise ArgumentError(
                "The motion must have a row for each sample. Pass a list of trials."
            )
        known = np.asarray(np.isfinite(np.hstack(list(self.motion.values()))).all(axis=1))
        super().__init__(known, measured, inputs, outputs, sigma, weights)
        self.t = None if t is None else finite(_samples(t, count, "`t`"), "`t`")


def _named(given: Any, what: str) -> dict[str, Any]:
    if not isinstance(given := by_label(given), Mapping):
        raise ArgumentError(f"`{what}` must be a mapping by name, not {given!r:.200}.")
    named = {name_of(key): value for key, value in given.items()}
    if len(named) < len(given):
        raise ArgumentError(f"`{what}` has one name twice. Give each once.")
    return named


def _check_units(measured: Any) -> None:
    """Converting would be a guess: `sigma` and `outputs` may be in the data's units, or in SI."""
    for name, unit in measured.units.items() if isinstance(measured, TimeSeries) else ():
        if (si := to_si(unit)) and si[1] != 1:
            raise ArgumentError(
                f"{name!r} is in {unit}, and the model works in {si[0]}. Convert it or, if "
                "`outputs` gives it in that unit, pass dict(series)."
            )


def _samples(value: Any, count: int, what: str) -> Array:
    array = numbers(value, f"The samples of {what}", gaps=True).copy()
    if array.shape[:1] != (count,):
        raise ArgumentError(
            f"{what} has the shape {array.shape}. Give it {count} samples, along its first axis."
        )
    if np.isinf(array).any():
        raise ArgumentError(f"{what} holds an infinity. Mark a missing sample with NaN.")
    return array


def _each(given: Any, data: dict[str, Array], what: str) -> dict[str, Array]:
    if given is None:
        return {}
    sizes = _named(given, what) if is_named(given) else dict.fromkeys(data, given)
    found = {}
    for name, size in sizes.items():
        if name not in data:
            raise ArgumentError(
                f"`{what}` names {name!r}, which was not measured.{did_you_mean(name, data)}"
            )
        found[name] = sizes_for(data[name].shape, size, f"`{what}` for {name!r}")
    return found
