"""From SymPy to the graph."""

import math
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cached_property, partial, reduce
from itertools import permutations

import sympy as sp
from sympy.core.function import AppliedUndef

from eomgen.errors import ModelError, refusing_deep
from eomgen.graph.functions import EVEN, FUNCTIONS, HALF, number
from eomgen.graph.named import NamedExpression
from eomgen.graph.nodes import Graph, Scalar, divide, power
from eomgen.graph.spline import TableFunction
from eomgen.graph.tabulation import as_tables

_DIRECT = {f.symbolic: op for op, f in FUNCTIONS.items() if isinstance(f.symbolic, type)}
# These can give NaN or overflow.
_PARTIAL = {"log", "asin", "acos", "acosh", "atanh", "exp", "sinh", "cosh"}

# Functions that others express. Every symbol is real.
_REWRITES: dict[type, Callable[..., sp.Expr]] = {
    sp.re: lambda x: x,
    sp.im: lambda x: sp.S.Zero,
    sp.conjugate: lambda x: x,
    sp.UnevaluatedExpr: lambda x: x,
    sp.sec: lambda x: 1 / sp.cos(x),
    sp.csc: lambda x: 1 / sp.sin(x),
    sp.cot: lambda x: sp.cos(x) / sp.sin(x),
    sp.sech: lambda x: 1 / sp.cosh(x),
    sp.csch: lambda x: 1 / sp.sinh(x),
    sp.coth: lambda x: 1 / sp.tanh(x),
    sp.acot: lambda x: sp.atan(1 / x),
    sp.ceiling: lambda x: -sp.floor(-x),
    sp.frac: lambda x: x - sp.floor(x),
    # Near zero, the derivatives of the ratio would cancel. The series is good to 1e-21.
    sp.sinc: lambda x: sp.Piecewise(
        (sum((-x * x) ** k / sp.factorial(2 * k + 1) for k in range(6)), 10 * sp.Abs(x) < 1),
        (sp.sin(x) / x, True),
    ),
    sp.Heaviside: lambda x, at_zero: sp.Piecewise((0, x < 0), (1, x > 0), (at_zero, True)),
    sp.ITE: lambda c, a, b: (c & a) | (~c & b),
}


_STEPS = {"floor", "sign"}
_WAVES = {(sp.asin, sp.sin), (sp.acos, sp.cos), (sp.atan, sp.tan)}
_SHIFTED_WAVES = {(sp.asin, sp.cos), (sp.acos, sp.sin), (sp.atan, sp.cot)}
_MODERATE = 1e30  # A number further from 1 than this, beside an exponential, is part of it.


class Lowering:
    """Turns expressions into nodes. `leaf` gives the node of a symbol, or of anything foreign."""

    def __init__(
        self,
        graph: Graph,
        leaf: Callable[[sp.Expr], Scalar],
        active: Scalar = 1,
        decides: bool = False,
    ) -> None:
        self.graph = graph
        self.leaf = leaf
        self.active = active  # The condition under which this branch's value is used.
        self.decides = decides  # Whether a step follows, so that the last digit matters.
        self._done: dict[sp.Basic, Scalar] = {}

    def __call__(self, expression: sp.Basic) -> Scalar:
        if not isinstance(expression, sp.Basic):
            return expression
        if expression.is_Rational:
            if abs(expression.p) >> 1023 >= expression.q:
                raise _too_large(expression)
            return number(expression)
        if expression not in self._done:
            try:
                self._done[expression] = self._lower(expression)
            except ZeroDivisionError:
                raise ModelError(f"{expression} divides by zero.") from None
            except RecursionError:
                with refusing_deep():
                    raise
        return self._done[expression]

    def each(self, expressions: Iterable[sp.Basic]) -> list[Scalar]:
        return [self(expression) for expression in expressions]

    def _lower(self, e: sp.Basic) -> Scalar:
        apply, kind = self.graph.apply, type(e)
        if e is sp.pi:
            return apply("pi")
        if e is sp.true or e is sp.false:
            return int(bool(e))
        if e.is_Atom and e.is_number:
            if not e.is_real:
                raise ModelError(f"{e} is not a finite real number. Use one that is.")
            if math.isinf(value := float(e)):
                raise _too_large(e)
            return value
        if e.is_Add:
            return sum(self.each(e.args))
        if e.is_Mul:
            try:
                return self.product(e.args)
            except ModelError:
                if any(self._vanishes(factor) for factor in e.args):
                    return 0
                raise
        if e.is_Pow:
            return self._power(*e.args)
        if kind in _REWRITES:
            return self(_REWRITES[kind](*e.args))
        if kind is sp.Piecewise:
            return self._piecewise(e)
        if isinstance(e, NamedExpression):
            return self.graph.node("named", (self(e.expression),), e.name)
        if isinstance(e, TableFunction):
            return e.args[0].value.on(self.graph, *self.each(e.args[1:]))
        if kind in (sp.Min, sp.Max):
            return reduce(partial(apply, _DIRECT[kind], data=EVEN), self.each(e.args))
        if kind in _DIRECT:
            op = _DIRECT[kind]
            if (kind, type(e.args[0])) in _WAVES:
                return self._wave(op, self(e.args[0].args[0]))
            if (kind, type(e.args[0])) in _SHIFTED_WAVES:
                return self._wave(op, apply("pi") * HALF - self(e.args[0].args[0]))
            if op in _PARTIAL:
                return apply(op, self._guarded(e.args[0]))
            if op == "mod":
                return apply(op, self._deciding(e.args[0]), self._guarded(e.args[1]))
            return apply(op, *(self._deciding if op in _STEPS else self).each(e.args))
        if e.is_Relational or kind in (sp.And, sp.Or, sp.Not):
            return self._condition(e)
        if e.is_Function and not isinstance(e, AppliedUndef):
            if e.is_number and e.is_real:
                return float(e)
            if (written_out := e.doit(deep=False)) != e:  # As SymPy's muscle curves can be.
                return self(written_out)
            raise ModelError(
                f"The function {kind.__name__} is not supported. Write it with arithmetic, "
                "elementary functions, Abs, sign, Min, Max, Heaviside or Piecewise."
            )
        return self.leaf(e)

    def _vanishes(self, factor: sp.Expr) -> bool:
        """What multiplies a zero needs no value."""
        with suppress(ModelError):
            return bool(self(factor) == 0)
        return False

    def _guarded(self, expression: sp.Expr) -> Scalar:
        return self.graph.apply("guard", self.active, self(expression))

    def _branch(self, condition: Scalar) -> "Lowering":
        return Lowering(self.graph, self.leaf, self.active * condition, self.decides)

    @cached_property
    def _deciding(self) -> "Lowering":
        return self if self.decides else Lowering(self.graph, self.leaf, self.active, True)

    def _wave(self, op: str, x: Scalar) -> Scalar:
        """Write a triangle or sawtooth wave in straight pieces, whose corners can be found."""
        apply = self.graph.apply
        period = apply("pi") * (2 if op == "acos" else 1)
        count = apply("floor", divide(x, period) + HALF)
        rest = x - period * count
        if op == "asin":
            return rest * (1 - 2 * apply("mod", count, 2))
        return apply("abs", rest) if op == "acos" else rest

    def product(self, factors: Sequence[sp.Expr]) -> Scalar:
        for i, factor in enumerate(factors if factors[1:] else ()):
            if isinstance(factor, sp.Heaviside):  # Heaviside(x) * x**1.5 is meant as a branch.
                step = self(factor)
                return step * self._branch(step).product([*factors[:i], *factors[i + 1 :]])
        coefficient, factors = _coefficient(factors)
        above, below = 1, 1
        if self.decides and coefficient.is_Rational and coefficient.q < 2**53:
            above, below, coefficient = self(sp.Integer(coefficient.p)), coefficient.q, sp.S.One
        for factor in factors:
            if factor.is_Pow and factor.exp.is_Integer and factor.exp < 0:
                below = below * power(self._guarded(factor.base), -int(factor.exp))
            else:
                above = above * self(factor)
        if self.decides and below != 1:
            return self.graph.apply("quotient", self(coefficient) * above, below)
        value, scale = divide(above, below), self(coefficient)
        if abs(float(scale)) < sys.float_info.min and not coefficient.is_zero:
            root = float(sp.sqrt(abs(coefficient).evalf(20)))  # A double can hold this.
            return self.graph.apply("quotient", value * root, (1 if coefficient > 0 else -1) / root)
        return scale * value

    def _power(self, base: sp.Expr, exponent: sp.Expr) -> Scalar:
        n = self(exponent)
        if isinstance(n, int | float | Fraction) and 2 * n == int(2 * n):
            whole, half = divmod(abs(int(2 * n)), 2)
            if half and (root := _rectified(base)) is not None:
                return self._power(root, sp.Integer(int(2 * n)))
            x = self(base) if n > 0 and not half else self._guarded(base)
            value = power(x, whole) * (self.graph.apply("sqrt", x) if half else 1)
            return value if n > 0 else divide(1, value)
        return self.graph.apply("pow", self._guarded(base), n)

    def _piecewise(self, e: sp.Piecewise) -> Scalar:
        if (spline := as_tables(e)) is not None:
            return self(spline)
        branches, remaining = [], 1
        for value, test in e.args:
            condition = self._branch(remaining)(test)
            branches.append((condition, self._branch(remaining * condition)(value)))
            remaining = remaining * (1 - condition)
        if e.args[-1].cond is not sp.true and sp.Or(*(c for _, c in e.args)).simplify() != sp.true:
            raise ModelError(f"{e} leaves some cases open. End it with a piece (value, True).")
        result = branches.pop()[1]
        for condition, value in reversed(branches):
            result = self.graph.apply("select", condition, value, result)
        return result

    def _condition(self, e: sp.Basic) -> Scalar:
        apply, args = self.graph.apply, self._deciding.each(e.args)
        if isinstance(e, sp.And):
            return reduce(lambda a, b: a * b, args)
        if isinstance(e, sp.Or):
            return reduce(lambda a, b: apply("max", a, b), args)
        if isinstance(e, sp.Not):
            return 1 - args[0]
        if e.rel_op in ("==", "!="):
            return apply("eq", *args) if e.rel_op == "==" else 1 - apply("eq", *args)
        if e.rel_op.startswith(">"):
            args.reverse()
        return apply("le" if e.rel_op.endswith("=") else "lt", *args)


def _rectified(radicand: sp.Expr) -> sp.Expr | None:
    """Write a root such as sqrt(1 - cos x) with Abs. Its corners would be lost to rounding."""
    for a, b in permutations(radicand.args) if radicand.is_Add and len(radicand.args) == 2 else ():
        sign, wave = (b / a).as_coeff_Mul()
        wave, n = wave.as_base_exp()
        if isinstance(wave, sp.sin | sp.cos) and (float(sign), n) in ((1, 1), (-1, 1), (-1, 2)):
            x = wave.args[0] if isinstance(wave, sp.cos) else wave.args[0] - sp.pi / 2
            half = sp.cos(x / 2) if sign > 0 else sp.sin(x / 2)
            return sp.sqrt(a) * sp.Abs(sp.sin(x) if n == 2 else sp.sqrt(2) * half, evaluate=False)
    return None


def _coefficient(factors: Sequence[sp.Expr]) -> tuple[sp.Expr, list[sp.Expr]]:
    """Return a product's number, and its other factors.

    SymPy splits exp(200.0 * (t - 5)) into 5e-435 * exp(200.0 * t), and no double holds either part.
    """
    numbers = [x for x in factors if x.is_Number]
    coefficient = numbers[0] if len(numbers) == 1 else sp.Mul(*numbers)
    exponents = [x.exp for x in factors if isinstance(x, sp.exp)]
    if exponents and coefficient and not 1 / _MODERATE < abs(coefficient) < _MODERATE:
        exponents.append(sp.log(abs(coefficient).evalf(20)))
        coefficient = sp.sign(coefficient)
    others = [x for x in factors if not x.is_Number and not isinstance(x, sp.exp)]
    if len(exponents) < 2:
        return coefficient, [x for x in factors if not x.is_Number]
    return coefficient, [*others, sp.exp(sp.Add(*exponents), evaluate=False)]


def _too_large(number: sp.Expr) -> ModelError:
    return ModelError(f"{sp.Float(number, 3)} is too large a number. Rescale it.")
