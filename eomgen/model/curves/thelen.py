"""Thelen's muscle curves, in closed form."""

import math
from dataclasses import dataclass, fields

from eomgen.graph.lowering import Lowering
from eomgen.graph.nodes import Scalar, divide
from eomgen.model.coercion import ScalarLike
from eomgen.model.curves.base import Curves, bounded

_TOE_FORCE, _TOE_SHAPE = 0.33, 3
# The fraction of the strain at which Thelen's toe meets his straight line with equal slope.
_TOE_END = 1 / (1 + (1 - _TOE_FORCE) * -math.expm1(-_TOE_SHAPE) / (_TOE_FORCE * _TOE_SHAPE))


@dataclass(frozen=True)
class ThelenCurves(Curves):
    """The muscle curves of Thelen 2003 (J. Biomech. Eng. 125:70), as OpenSim has them.

    Forces are fractions of the maximum isometric force, and lengths of the optimal fibre length.
    Any parameter may be a symbol.

    Parameters
    ----------
    tendon_strain : float or Expr, default 0.04
        The strain at which the tendon's force is 1.
    fiber_strain : float or Expr, default 0.6
        The strain beyond the optimal length at which the passive fibre force is 1.
    active_shape : float or Expr, default 0.45
        The width of the active force-length curve, `exp(-(l - 1)**2 / active_shape)`.
    passive_shape : float or Expr, default 5
        The exponential shape factor of the passive force-length curve.
    velocity_shape : float or Expr, default 0.25
        Hill's shape factor of the force-velocity curve (OpenSim's Af).
    eccentric_force : float or Expr, default 1.4
        The asymptote of the force-velocity curve in lengthening, above 1.
    linear_from : float or Expr, default 0.95
        The fraction of `eccentric_force` beyond which that curve continues as a straight line.
    """

    tendon_strain: ScalarLike = 0.04
    fiber_strain: ScalarLike = 0.6
    active_shape: ScalarLike = 0.45
    passive_shape: ScalarLike = 5
    velocity_shape: ScalarLike = 0.25
    eccentric_force: ScalarLike = 1.4
    linear_from: ScalarLike = 0.95

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self)):
            low, high = 0.0, math.inf
            if name == "eccentric_force":
                low = 1
            elif name == "linear_from":  # The line must start above the isometric force.
                low, high = 1 / float(top) if (top := self.eccentric_force).is_number else 0, 1
            vars(self)[name] = bounded(vars(self)[name], f"The `{name}` of ThelenCurves", low, high)

    def active(self, lower: Lowering, length: Scalar) -> Scalar:
        return lower.graph.apply(
            "exp", -divide((length - 1) * (length - 1), lower(self.active_shape))
        )

    def passive(self, lower: Lowering, length: Scalar) -> Scalar:
        strain = lower.graph.apply("max", 0, length - 1)
        return _exponential(
            lower, lower(self.passive_shape), divide(strain, lower(self.fiber_strain))
        )

    def tendon(self, lower: Lowering, strain: Scalar) -> Scalar:
        f, x = lower.graph.apply, divide(strain, lower(self.tendon_strain))
        toe = f("min", x, _TOE_END)
        curved = _TOE_FORCE * _exponential(lower, _TOE_SHAPE, f("max", 0, toe) / _TOE_END)
        return curved + (x - toe) * ((1 - _TOE_FORCE) / (1 - _TOE_END))

    def velocity(self, lower: Lowering, velocity: Scalar, activation: Scalar) -> Scalar:
        f, v = lower.graph.apply, divide(velocity, 0.25 + 0.75 * activation)
        top, k, _, end, slope = self._eccentric(lower)
        shortening = f("min", v, 0)
        curved = f("min", v - shortening, end)
        concentric = divide(1 + shortening, 1 - divide(shortening, lower(self.velocity_shape)))
        eccentric = divide((top - 1) * k * curved, 1 + k * curved)
        return f("max", 0, concentric) + eccentric + slope * (v - shortening - curved)

    def contraction(
        self, lower: Lowering, force: Scalar, activation: Scalar, active: Scalar
    ) -> Scalar:
        f, shape = lower.graph.apply, lower(self.velocity_shape)
        top, k, last, _, slope = self._eccentric(lower)
        multiplier = divide(force, activation * f("max", active, 1e-6))
        low = f("min", multiplier, 1)
        pulling, high = f("max", low, 0), f("min", 1 + multiplier - low, last)
        v = divide(pulling - 1, 1 + divide(pulling, shape))
        v += (low - pulling) * (1 + divide(1, shape))
        v += divide(high - 1, k * (top - high)) + divide(1 + multiplier - low - high, slope)
        return (0.25 + 0.75 * activation) * v

    def _eccentric(self, lower: Lowering) -> tuple[Scalar, ...]:
        """Return the asymptote, the steepness, and the force, velocity and slope where it ends."""
        top = lower(self.eccentric_force)
        k = divide(2 + divide(2, lower(self.velocity_shape)), top - 1)
        last = lower(self.linear_from) * top
        left = top - last
        return top, k, last, divide(last - 1, k * left), divide(k * left * left, top - 1)


def _exponential(lower: Lowering, shape: Scalar, x: Scalar) -> Scalar:
    """Rise from 0 at 0 to 1 at 1."""
    return divide(lower.graph.apply("exp", shape * x) - 1, lower.graph.apply("exp", shape) - 1)
