"""Millard's muscle curves, as tables of cubics."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np

from eomgen.errors import ModelError
from eomgen.graph.lowering import Lowering
from eomgen.graph.nodes import Scalar, divide
from eomgen.graph.spline import PiecewisePolynomial
from eomgen.model import coercion
from eomgen.model.coercion import ScalarLike
from eomgen.model.curves.base import Curves, bounded

_NEWTON_STEPS = 10
_PIECES = 48  # Cubics to each of Millard's corners.


@dataclass(frozen=True)
class MillardCurves(Curves):
    """The muscle curves of Millard, Uchida, Seth and Delp 2013 (J. Biomech. Eng. 135:021005).

    Forces are fractions of the maximum isometric force, lengths of the optimal fibre length, and
    velocities of the maximum. The curves are tabulated, so only `damping` may be a symbol. The
    defaults are OpenSim's.

    Parameters
    ----------
    tendon_strain : float, default 0.049
        The strain at which the tendon's force is 1.
    fiber_strain : float, default 0.7
        The strain beyond the optimal length at which the passive fibre force is 1.
    eccentric_force : float, default 1.4
        The force-velocity curve's value at the maximum lengthening velocity.
    damping : float or Expr, default 0.1
        The fibres' damping force per unit of velocity. An elastic tendon needs it above 0.
    shortest, transition, longest : float, default 0.4441, 0.73, 1.8123
        The lengths at which the active force-length curve starts, passes from its steep to its
        shallow ascending limb, and ends.
    shallow_slope : float, default 0.8616
        The slope of that shallow limb.
    concentric_slope, isometric_slope, eccentric_slope : float, default 0.25, 5, 0.15
        The force-velocity curve's slopes at the velocities -0.9 (shortening), 0 and 0.9.
    concentric_curviness, eccentric_curviness : float, default 0.6, 0.9
        How sharply each side of that curve bends, from 0 to 1.
    slack_strain : float, default 0
        The fibre strain at which passive force starts.
    low_stiffness : float, default 0.2
        The passive curve's slope just beyond its start.
    fiber_stiffness : float, optional
        The passive curve's slope at a force of 1, by default `2 / (fiber_strain - slack_strain)`.
    fiber_curviness : float, default 0.75
        How sharply the passive curve bends, from 0 to 1.
    tendon_stiffness : float, optional
        The slope of the tendon curve's linear region, by default `1.375 / tendon_strain`.
    toe_force : float, default 2/3
        The force at which the tendon's toe region ends.
    tendon_curviness : float, default 0.5
        How sharply the toe region bends, from 0 to 1.
    """

    tendon_strain: float = 0.049
    fiber_strain: float = 0.7
    eccentric_force: float = 1.4
    damping: ScalarLike = 0.1
    shortest: float = 0.4441
    transition: float = 0.73
    longest: float = 1.8123
    shallow_slope: float = 0.8616
    concentric_slope: float = 0.25
    isometric_slope: float = 5
    eccentric_slope: float = 0.15
    concentric_curviness: float = 0.6
    eccentric_curviness: float = 0.9
    slack_strain: float = 0
    low_stiffness: float = 0.2
    fiber_stiffness: float | None = None
    fiber_curviness: float = 0.75
    tendon_stiffness: float | None = None
    toe_force: float = 2 / 3
    tendon_curviness: float = 0.5

    needs_damping = True

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            what = f"The `{name}` of MillardCurves"
            if name == "damping":
                vars(self)[name] = bounded(value, what, 0, math.inf, inclusive=True)
            elif value is not None or name not in ("fiber_stiffness", "tendon_stiffness"):
                if not (number := coercion.scalar(value, what)).is_number:
                    raise ModelError(f"{what} must be a number. ThelenCurves take symbols.")
                vars(self)[name] = float(number)
        _tables(self)  # Reports any fault now.

    def active(self, lower: Lowering, length: Scalar) -> Scalar:
        return self._look_up(lower, "active", length)

    def passive(self, lower: Lowering, length: Scalar) -> Scalar:
        return self._look_up(lower, "passive", length)

    def tendon(self, lower: Lowering, strain: Scalar) -> Scalar:
        return self._look_up(lower, "tendon", strain)

    def velocity(self, lower: Lowering, velocity: Scalar, activation: Scalar) -> Scalar:
        return self._look_up(lower, "velocity", velocity)

    def contraction(
        self, lower: Lowering, force: Scalar, activation: Scalar, active: Scalar
    ) -> Scalar:
        """The curve is steepest at rest, so Newton's steps from there never overshoot."""
        table, damping, v = _tables(self)["velocity"], lower(self.damping), 0
        for _ in range(_NEWTON_STEPS):
            value, slope = (
                lower.graph.apply("spline", v, data=x) for x in (table, table.derivative)
            )
            residual = force - activation * active * value - damping * v
            v = v + divide(residual, activation * active * slope + damping)
        return v

    def _look_up(self, lower: Lowering, curve: str, x: Scalar) -> Scalar:
        return lower.graph.apply("spline", x, data=_tables(self)[curve])


Knot = tuple[float, float, float]  # x, y and the slope.


@lru_cache(maxsize=256)
def _tables(c: MillardCurves) -> dict[str, PiecewisePolynomial]:
    tables = {}
    for name, knots in _KNOTS.items():
        try:
            with np.errstate(all="raise"):
                tables[name] = _table(f"{name}_force", *knots(c))
        except ArithmeticError:
            raise ModelError(
                f"The parameters of MillardCurves give no smooth {name} curve. Each slope must lie "
                "beyond the chords next to it, and each curviness between 0 and 1."
            ) from None
    return tables


def _active_knots(c: MillardCurves) -> tuple[list[Knot], list[float]]:
    shoulder = 0.05
    height = 1 - c.shallow_slope * (1 - shoulder - c.transition)
    return [
        (c.shortest, 0, 0),
        ((c.shortest + c.transition) / 2, height / 2, 1.25 * height / (c.transition - c.shortest)),
        ((c.transition + 1 - shoulder) / 2, (height + 1) / 2, c.shallow_slope),
        (1, 1, 0),
        ((1 + shoulder + c.longest) / 2, 0.5, -1 / (c.longest - 1 - 2 * shoulder)),
        (c.longest, 0, 0),
    ], [1] * 5


def _velocity_knots(c: MillardCurves) -> tuple[list[Knot], list[float]]:
    return [
        (-1, 0, 0),
        (-0.9, 0.05 * c.concentric_slope, c.concentric_slope),
        (0, 1, c.isometric_slope),
        (0.9, c.eccentric_force - 0.05 * c.eccentric_slope, c.eccentric_slope),
        (1, c.eccentric_force, 0),
    ], [c.concentric_curviness] * 2 + [c.eccentric_curviness] * 2


def _passive_knots(c: MillardCurves) -> tuple[list[Knot], list[float]]:
    span = c.fiber_strain - c.slack_strain
    stiffness = 2 / span if c.fiber_stiffness is None else c.fiber_stiffness
    start, foot = 1 + c.slack_strain, 0.1 * min(1 / stiffness, span)
    return [
        (start, 0, 0),
        (start + foot, c.low_stiffness * foot / 2, c.low_stiffness),
        (1 + c.fiber_strain, 1, stiffness),
    ], [c.fiber_curviness] * 2


def _tendon_knots(c: MillardCurves) -> tuple[list[Knot], list[float]]:
    stiffness = 1.375 / c.tendon_strain if c.tendon_stiffness is None else c.tendon_stiffness
    end, middle = (c.tendon_strain - (1 - y) / stiffness for y in (c.toe_force, c.toe_force / 2))
    foot = end / 10
    return [
        (0, 0, 0),
        ((foot + middle) / 2, c.toe_force / 4, c.toe_force / 2 / (middle - foot)),
        (end, c.toe_force, stiffness),
    ], [c.tendon_curviness] * 2


_KNOTS: dict[str, Callable[[MillardCurves], tuple[list[Knot], list[float]]]] = {
    "active": _active_knots,
    "velocity": _velocity_knots,
    "passive": _passive_knots,
    "tendon": _tendon_knots,
}


def _table(name: str, knots: Sequence[Knot], curviness: Sequence[float]) -> PiecewisePolynomial:
    """Join knots by quintic Bézier corners, and sample those into cubics. It ends in lines."""
    s = np.linspace(0, 1, _PIECES + 1)[1:, None]
    bases = [
        np.hstack([math.comb(n, k) * s**k * (1 - s) ** (n - k) for k in range(n + 1)])
        for n in (5, 4)
    ]
    rows = [np.array(knots[:1], dtype=float)]
    for (a, b), c in zip(pairwise(knots), curviness, strict=True):
        run = (b[1] - a[1] - b[2] * (b[0] - a[0])) / (a[2] - b[2])  # To where the tangents meet.
        if not (0 < run < b[0] - a[0] and 0 <= c <= 1):
            raise ArithmeticError
        ends = np.array([a[:2], b[:2]])
        inner = ends + (0.1 + 0.8 * c) * (ends[0] + [run, a[2] * run] - ends)
        control = np.array([ends[0], inner[0], inner[0], inner[1], inner[1], ends[1]])
        dx, dy = (bases[1] @ np.diff(control, axis=0)).T
        rows.append(np.column_stack([bases[0] @ control, dy / dx]))
    x, y, slope = np.vstack(rows).T
    h, left, right = np.diff(x), slope[:-1], slope[1:]
    chord = np.diff(y) / h
    cubics = [y[:-1], left, (3 * chord - 2 * left - right) / h, (left + right - 2 * chord) / h**2]
    pieces = [(*knots[0][1:], 0, 0), *np.transpose(cubics), (*knots[-1][1:], 0, 0)]
    return PiecewisePolynomial(
        name, tuple(x.tolist()), tuple(tuple(map(float, piece)) for piece in pieces)
    )
