"""Residual reduction: small changes to a model and its motion that fit them to the loads."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Unpack

import numpy as np
import scipy
import sympy as sp

from eomgen.biomech.data.signals import differentiate
from eomgen.biomech.data.trial import TrialOptions, shows_trial_options
from eomgen.biomech.kinematics.skeleton import Skeleton, nominal_value
from eomgen.biomech.kinematics.tree import check_tree, lineage, roots
from eomgen.biomech.kinetics.inverse_dynamics import (
    JointLoads,
    inverse_dynamics,
    skeleton_and_state,
)
from eomgen.biomech.kinetics.least_effort import least_effort
from eomgen.codegen.program import Output
from eomgen.dynamics.derivation import Derivation
from eomgen.errors import ArgumentError, LimitError, did_you_mean
from eomgen.formats.opensim.external_loads import ExternalLoad
from eomgen.formats.series import TimeSeries
from eomgen.graph.derivatives import gradient
from eomgen.model.beams import check_rigid
from eomgen.model.bodies import Body
from eomgen.model.joints import Joint
from eomgen.model.model import Model
from eomgen.model.rewrite import Rewriter
from eomgen.model.values import names_of
from eomgen.numerics.arguments import number, positive
from eomgen.numerics.arrays import Array

MAX_UNKNOWNS = 2000  # The work grows with the cube of their number.
_REGULARIZATION = 0.3  # The relative residual that costs as much as one kind's largest changes.
_ITERATIONS = 12


class Residuals(NamedTuple):
    """The size of the residual load at the root: the RMS of each magnitude over the trial.

    Attributes
    ----------
    force : float
        In N.
    moment : float
        In N m.
    """

    force: float
    moment: float


@dataclass(frozen=True)
class Reduction:
    """An adjusted trial. Pass on its `model`, `motion` and `loads` with no further filter.

    Attributes
    ----------
    model : Model
        With the adjusted masses, inertias and mass centres.
    motion : TimeSeries
        The filtered and adjusted coordinates.
    loads : tuple of ExternalLoad
        Filtered, and sampled at the motion's times.
    before, after : Residuals
    mass_changes : dict of str to float
        By body, in kg.
    com_changes : dict of str to ndarray
        By body: the shift of its mass centre, in m and its own axes.
    motion_changes : TimeSeries
        What was added to each coordinate, in rad or m.
    """

    model: Model
    motion: TimeSeries
    loads: tuple[ExternalLoad, ...]
    before: Residuals
    after: Residuals
    mass_changes: dict[str, float]
    com_changes: dict[str, Array]
    motion_changes: TimeSeries

    def __repr__(self) -> str:
        lines = [f"{'RMS residual':16}{'before':>9}{'after':>9}"]
        for name, a, b in zip(("force (N)", "moment (N·m)"), self.before, self.after, strict=True):
            lines.append(f"{name:16}{a:9.2f}{b:9.2f}")
        lines.append(f"The total mass changes by {sum(self.mass_changes.values()):+.2f} kg.")
        for name, shift in self.com_changes.items():
            lines.append(f"The mass centre of {name} moves {1e3 * np.linalg.norm(shift):.1f} mm.")
        for unit, scale, shown in (("rad", 180 / np.pi, "°"), ("m", 1e3, " mm")):
            peaks = {
                k: abs(x).max()
                for k, x in self.motion_changes.items()
                if self.motion_changes.units[k] == unit
            }
            if peaks:
                name = max(peaks, key=peaks.__getitem__)
                lines.append(f"{name} changes most of its kind: {scale * peaks[name]:.2f}{shown}.")
        return "\n".join(lines)


@shows_trial_options
def reduce_residuals(
    model: Model,
    motion: TimeSeries,
    loads: Iterable[ExternalLoad] = (),
    cutoff: float | None = None,
    *,
    angle_limit: float = math.radians(2),
    position_limit: float = 0.02,
    mass_limit: float = 0.1,
    com_limit: float = 0.05,
    com_of: Iterable[str] | None = None,
    spacing: float = 0.08,
    backend: str = "auto",
    **options: Unpack[TrialOptions],
) -> Reduction:
    """Adjust masses, mass centres and a motion a little, to shrink the residuals at a free root.

    It minimises the squared residual force and moment, each relative to its size before, plus a
    small cost on the changes. A limit of 0 leaves that kind of change out.

    Parameters
    ----------
    model : Model
        A tree whose root is free to translate. It is not changed.
    motion : TimeSeries
        The coordinates by name, in rad or m. One that is absent stays at its starting value, with a
        warning.
    loads : ExternalLoad or iterable of ExternalLoad, optional
        The measured loads, such as ground reactions, on the motion's clock.
    cutoff : float, optional
        That of the low-pass filter on both motion and loads, in Hz. By default there is no filter.
    angle_limit : float, default 2° in radians
        The largest change in any angle. Locked coordinates and quaternions do not change.
    position_limit : float, default 0.02
        The largest change in the root's position, in m. Each of its n translations, and any other
        translation, may change by 1/√n of this.
    mass_limit : float, default 0.1
        The largest change in a body's mass, as a fraction below 1. Its inertia follows.
    com_limit : float, default 0.05
        The largest shift of a mass centre, in m. Each axis gets 1/√3 of this.
    com_of : str or iterable of str, optional
        The bodies whose mass centres may shift. By default, the heaviest.
    spacing : float, default 0.08
        The time between the knots of the spline that is added to the motion, in s.
    backend : str, default "auto"
        As in `compile`.

    Returns
    -------
    Reduction

    Other Parameters
    ----------------
    force_cutoff : float, "same" or None, default "same"
        Another cutoff for the loads, in Hz, or None for no filter. One that differs warns.
    filter : {"butterworth", "opensim"}, default "butterworth"
        "opensim" follows OpenSim's inverse dynamics tool, which leaves the loads unfiltered and may
        move the times. It allows no gaps, and sets `force_cutoff` and the next three itself.
    order : int, default 2
        That of each of the filter's two passes.
    corrected : bool, default True
        Make the gain of both passes together 1/√2 at the cutoff, rather than 1/2.
    derivative : {"spline", "three-point"}, default "spline"
        The `method` of `differentiate`.
    t_span : (float, float), optional
        The first and last times to keep, in s, after filtering. By default, all that the motion and
        every load cover.

    Raises
    ------
    LimitError
        If the splines need over 2,000 coefficients.

    Examples
    --------
    >>> model = eg.Model("standing", gravity=(0, -9.81, 0))
    >>> model.add(eg.Prismatic("height", eg.ground, eg.Body("box", mass=10), "y"))
    >>> time = np.linspace(0, 1, 21)
    >>> floor = bm.ExternalLoad("floor", "box", time, force=(0, 101, 0), point=(0, 0, 0))
    >>> fit = bm.reduce_residuals(model, bm.TimeSeries(time, {"height": 0 * time}), [floor])
    >>> round(fit.before.force, 1), round(fit.after.force, 1), round(fit.mass_changes["box"], 1)
    (2.9, 0.0, 0.3)
    """
    angle_limit = _limit(angle_limit, "angle_limit")
    position_limit = _limit(position_limit, "position_limit")
    mass_limit, com_limit = _limit(mass_limit, "mass_limit", 1), _limit(com_limit, "com_limit")
    spacing = positive(spacing, "`spacing`")
    check_tree(model)
    check_rigid(model.bodies, "Reducing residuals", "Make it a Body of constant mass.")
    trial = inverse_dynamics(model, motion, loads, cutoff, backend=backend, **options).trial
    # The answer is judged as it will be used: differentiated afresh, with no filter.
    before = inverse_dynamics(model, trial.position, trial.loads, backend=backend)
    subject = _subject(skeleton_and_state(before)[0])
    if np.isnan(before.generalized_forces.stack()).any():
        raise ArgumentError("The trial has gaps. Fill them, or give a `t_span` without any.")
    massive = [x.child.body for x in subject.joints if nominal_value(model, x.child.body.mass) > 0]
    shifted = _shifted_bodies(model, massive, com_of)
    parameters = {_mass_change(body): mass_limit for body in massive}
    parameters |= {
        _shift(body, axis): com_limit / math.sqrt(3) for body in shifted for axis in "xyz"
    }
    adjustable = _with_symbols(model.name, model.gravity, model.parts, (*massive,), (*shifted,))
    adjustable = adjustable.copy()
    adjustable.values = model.values | dict.fromkeys(parameters, 0.0)
    adjustable.initial = model.initial
    net = inverse_dynamics(adjustable, trial.position, trial.loads, backend=backend)
    problem = _Problem(net, subject, parameters, angle_limit, position_limit, spacing)
    found, changes = problem.split(problem.solve())

    values = dict(zip(parameters, found.tolist(), strict=True))
    bodies = {b: _adjusted(b, b in shifted, values.__getitem__) for b in massive}
    fitted = Rewriter(bodies).model(model)
    position = trial.position.with_channels(
        dict(zip(trial.position, (trial.position.stack() + changes).T, strict=True))
    )
    after = inverse_dynamics(fitted, position, trial.loads, backend=backend)
    return Reduction(
        fitted,
        position,
        trial.loads,
        _rms(before, subject),
        _rms(after, subject),
        {b.name: nominal_value(model, new.mass - b.mass) for b, new in bodies.items()},
        {b.name: np.array([values[_shift(b, axis)] for axis in "xyz"]) for b in shifted},
        position.with_channels(dict(zip(position, changes.T, strict=True))),
    )


def _limit(value: Any, name: str, below: float = math.inf) -> float:
    if not 0 <= (limit := number(value, f"`{name}`")) < below:
        top = f", below {below:g}" * (below < math.inf)
        raise ArgumentError(f"`{name}` is {value!r}. Give a number from 0 up{top}.")
    return limit


class _Subject(NamedTuple):
    """What moves freely, as against whatever else stands on the ground, such as a treadmill."""

    roots: list[list[Joint]]
    joints: list[Joint]  # Those too, and all beyond them.


def _subject(s: Skeleton) -> _Subject:
    slides = {s.names[i] for i in s.plain} - s.angles - s.locked.keys()
    free = [x for x in roots(s.model) if any(q.name in slides for j in x for q in j.coordinates)]
    if not free:
        raise ArgumentError(
            f"The root of {s.model.name!r} is not free to move, so the ground bears its loads and "
            "there are no residuals to reduce."
        )
    firsts = {root[0].child.body for root in free}
    joints = [x for x in s.model.joints if lineage(s.model, x.child.body)[-1] in firsts]
    return _Subject(free, joints)


class _Problem:
    """Gauss-Newton on unknowns scaled to ±1: the parameters, then each coordinate's spline.

    A B-spline stays within the bounds of its coefficients, so the limits hold at every time.
    """

    def __init__(
        self,
        net: JointLoads,
        subject: _Subject,
        parameters: dict[sp.Symbol, float],
        angle: float,
        distance: float,
        step: float,
    ) -> None:
        """`parameters` maps each mass and mass-centre change to its limit."""
        s, self._state = skeleton_and_state(net)
        self._parameters, self._skeleton = parameters, s
        own = s.speeds_of(subject.joints)
        self._rows = np.flatnonzero(s.at_root & own)
        free = own[s.plain_speeds] & [s.names[i] not in s.locked for i in s.plain]
        self._q, self._u = s.plain[free], s.plain_speeds[free]
        slides = np.sum(~s.is_angular[self._rows])
        self._limits = np.where(s.is_angular[self._u], angle, distance / math.sqrt(slides))
        time = net.trial.t
        pieces = max(1, min(round(np.ptp(time) / step), len(time) // 2))
        if (pieces + 5) * len(self._q) > MAX_UNKNOWNS:
            raise LimitError(
                f"This needs {(pieces + 5) * len(self._q):,} unknowns, and the limit is "
                f"{MAX_UNKNOWNS:,}. Give a shorter `t_span`, or a wider `spacing`."
            )
        knots = time[0] + np.ptp(time) / pieces * np.arange(-5, pieces + 6)
        shapes = scipy.interpolate.BSpline(knots, np.eye(pieces + 5), 5)(time)
        series = TimeSeries(time, {str(k): x for k, x in enumerate(shapes.T)})
        self._basis = np.array([shapes, *(differentiate(series, n).stack() for n in (1, 2))])

    def split(self, x: Array, order: int = 0) -> tuple[Array, Array]:
        """Return the parameters, and a derivative of the change in q."""
        parameters, splines = np.split(x, [len(self._parameters)])
        change = np.zeros((len(self._basis[0]), len(self._skeleton.names)))
        change[:, self._q] = self._basis[order] @ splines.reshape(len(self._q), -1).T * self._limits
        return parameters * list(self._parameters.values()), change

    def solve(self) -> Array:
        counts = [len(self._parameters), len(self._q) * self._basis.shape[-1]]
        weights = np.repeat(_REGULARIZATION / np.sqrt(np.maximum(counts, 1)), counts)
        x = np.zeros(len(weights))
        residual, J = self._linearised(x)
        is_angular = self._skeleton.is_angular[self._rows]
        norms = [float(np.linalg.norm(residual[:, kind])) for kind in (is_angular, ~is_angular)]
        scale = np.maximum(np.where(is_angular, *norms), 1e-2 * max(*norms, 1e-6))
        slack = np.tile(scale, len(residual))

        def cost(x: Array, residual: Array) -> float:
            return float(np.sum((residual / scale) ** 2) + np.sum((weights * x) ** 2))

        for _ in range(_ITERATIONS):
            optimum = least_effort(J / weights, J @ x - residual.ravel(), slack, -weights, weights)
            step, old = (x if optimum is None else optimum / weights) - x, cost(x, residual)
            for fraction in (1, 0.5, 0.1, 0):
                residual, J = self._linearised(x + fraction * step)
                if cost(x + fraction * step, residual) <= old:
                    break
            x = np.clip(x + fraction * step, -1, 1)
            if cost(x, residual) >= (1 - 1e-4) * old:
                break
        return x

    def _linearised(self, x: Array) -> tuple[Array, Array]:
        """Return the root's generalised forces by frame, and their Jacobian by the unknowns."""
        values = dict(zip(self._parameters, self.split(x)[0], strict=True))
        run = self._skeleton.with_values(values).routine("roots", "q u udot t inputs", self._build)
        q, u, udot, time, inputs = (x.copy() for x in self._state)
        q += self.split(x)[1]
        u[:, self._u] += self.split(x, 1)[1][:, self._q]
        udot[:, self._u] += self.split(x, 2)[1][:, self._q]
        found = run.outputs(q, u, udot, time, inputs)
        residual = found["residual"]
        by_parameter = found["by_parameter"] * list(self._parameters.values())
        by_spline = np.einsum("trnc,ntk->trck", found["by_motion"] * self._limits, self._basis)
        J = np.concatenate([by_parameter, by_spline.reshape(*residual.shape, -1)], axis=-1)
        return residual, J.reshape(-1, len(x))

    def _build(self, d: Derivation) -> dict[str, Output]:
        v, count = d.variables, len(self._parameters)
        unknowns = [v.of[symbol] for symbol in self._parameters] + [v.q[i] for i in self._q]
        unknowns += [level[j] for level in (v.u, v.udot) for j in self._u]
        residuals = [d.residual[i] for i in self._rows]
        rows = [gradient(x, unknowns) for x in residuals]
        by_motion = [x for row in rows for x in row[count:]]
        return {
            "residual": Output.vector(residuals),
            "by_parameter": Output.matrix([row[:count] for row in rows], count),
            "by_motion": Output(by_motion, (len(rows), 3, len(self._q))),  # By q, u and u'.
        }


def _shifted_bodies(
    model: Model, massive: Sequence[Body], names: Iterable[str] | None
) -> list[Body]:
    if names is None:
        return sorted(massive, key=lambda body: nominal_value(model, body.mass))[-1:]
    bodies = {body.name: body for body in massive}
    for name in (names := list(dict.fromkeys(names_of(names)))):
        if name not in bodies:
            raise ArgumentError(f"{name!r} is no body with a mass.{did_you_mean(name, bodies)}")
    return [bodies[name] for name in names]


def _mass_change(body: Body) -> sp.Symbol:
    return sp.Symbol(f"mass change of {body.name}")


def _shift(body: Body, axis: str) -> sp.Symbol:
    return sp.Symbol(f"shift of {body.name} in {axis}")


def _adjusted(body: Body, moves: bool, value: Any) -> Body:
    """Change a body's density, and with it its inertia, and move its mass centre."""
    mass_ratio = 1 + value(_mass_change(body))
    com = body.com + sp.Matrix([value(_shift(body, axis)) if moves else 0 for axis in "xyz"])
    return Body(body.name, body.mass * mass_ratio, com, body.inertia * mass_ratio)


@lru_cache(maxsize=4)  # The same parts again find the same compiled code.
def _with_symbols(name: str, gravity: Any, parts: Any, massive: Any, shifted: Any) -> Model:
    model = Model(name, gravity)
    model.add(*parts)
    bodies = {b: _adjusted(b, b in shifted, lambda symbol: symbol) for b in massive}
    return Rewriter(bodies).model(model)


def _rms(net: JointLoads, subject: _Subject) -> Residuals:
    reactions, names = net.reactions(), [root[-1].name for root in subject.roots]
    each = (reactions.stack(f"{name}_{kind}" for name in names) for kind in Residuals._fields)
    return Residuals(*(math.sqrt((x**2).sum() / len(x)) for x in each))
