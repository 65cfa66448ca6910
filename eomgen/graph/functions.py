"""The functions that a node can apply: their values, SymPy forms and derivatives.

A condition is the number 1 or 0. Three functions keep derivatives finite:
- `select(c, a, b)` is a where c holds, else b.
- `guard(c, x)` is x where c holds, else a harmless 1/2. It wraps the argument of a root, logarithm
  or division inside a branch, so that the inactive branch makes no NaN.
- `inverse(x)` is 1/x, and 0 at 0. It gives the length of a zero vector a zero derivative.

`named(x)` is x. Its data is the name that closed forms print for it. Likewise `grid(v, x, y)` is
v, the value of a table at (x, y). It prints and differentiates as that table, which is its data.

`quotient(a, b)` is a division that is never turned into a product with 1/b, which rounds twice.

At a tie, the derivative of `min` or `max` follows the first operand, as suits a clamp. Users' own
have the data `EVEN`, and take the mean of both, so that Max(x, 0) + Min(x, 0) has that of x.
"""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import mpmath
import sympy as sp


@dataclass(frozen=True)
class Elementary:
    """`partials(f, y, *args)` gives each partial derivative; `f` applies a function by name."""

    value: Callable[..., Any]
    symbolic: Callable[..., Any]
    partials: Callable[..., Sequence[Any]] | None = None  # None: constant between jumps.
    parity: int = 0  # 1 if even, -1 if odd.
    precise: Callable[..., Any] | None = None  # On mpmath numbers, where `value` would round.


def _standard(name: str, partials: Callable[..., Sequence[Any]], parity: int = 0) -> Elementary:
    return Elementary(
        getattr(math, name), getattr(sp, name), partials, parity, getattr(mpmath, name)
    )


def _comparison(value: Callable[[Any, Any], bool], relation: Callable[..., Any]) -> Elementary:
    def symbolic(*sides: sp.Expr) -> sp.Expr:
        # SymPy would take a Piecewise out of a condition by solving it, which can take minutes.
        holds = _condition(sp.Tuple(*sides), lambda pair: relation(*pair))
        return sp.Piecewise((1, holds), (0, True))

    return Elementary(lambda a, b: int(value(a, b)), symbolic)


def _condition(flag: sp.Expr, holds: Callable[[Any], Any] = lambda x: sp.Ne(x, 0)) -> Any:
    """Turn arithmetic on comparisons, worth 1 or 0, back into logic."""
    first = next((e for e in sp.preorder_traversal(flag) if isinstance(e, sp.Piecewise)), None)
    if first is None:
        return holds(flag)
    value, test = first.args[0]
    yes = _condition(flag.xreplace({first: value}), holds)
    no = _condition(flag.xreplace({first: sp.Piecewise(*first.args[1:])}), holds)
    if yes == no:
        return yes
    if sp.true in (yes, no):
        return test | no if yes == sp.true else ~test | yes
    return (test & yes) | (~test & no)


def _choice(flag: sp.Expr, a: sp.Expr, b: sp.Expr) -> sp.Expr:
    rest = b.args if isinstance(b, sp.Piecewise) else [(b, True)]
    return sp.Piecewise((a, _condition(flag)), *rest)


def _power_partials(f: Any, y: Any, x: Any, n: Any) -> Sequence[Any]:
    # At x = 0, an exponent below 1 gives 0 and not infinity, as a square root does.
    if isinstance(n, int | float | Fraction):
        by_base = n * f("pow", x, n - 1) if n > 1 else n * y * f("inverse", x)
    else:
        finite = 1 - f("eq", x, 0) * f("lt", n, 1)
        by_base = n * f("pow", f("guard", finite, x), n - 1) * (2 * f("guard", finite, 1) - 1)
    return by_base, y * f("log", f("guard", f("lt", 0, x), x))


def _unless_overflowed(f: Any, x: Any, derivative: Any) -> Any:
    """Past overflow a logistic step is flat, and its derivative must not be 0 times infinity."""
    return f("guard", f("lt", x, 709.78), derivative)


def _bell(f: Any, x: Any) -> Any:
    return 2 * f("exp", -x * x) / f("sqrt", f("pi"))


def _atan2_partials(f: Any, _: Any, y: Any, x: Any) -> Sequence[Any]:
    scale = f("inverse", x * x + y * y)
    return x * scale, -y * scale


HALF = Fraction(1, 2)
EVEN = "even"

FUNCTIONS: dict[str, Elementary] = {
    "pi": Elementary(lambda: math.pi, lambda: sp.pi, precise=lambda: +mpmath.pi),
    "sin": _standard("sin", lambda f, y, x: [f("cos", x)], -1),
    "cos": _standard("cos", lambda f, y, x: [-f("sin", x)], 1),
    "tan": _standard("tan", lambda f, y, x: [1 + y * y], -1),
    "asin": _standard("asin", lambda f, y, x: [f("inverse", f("sqrt", 1 - x * x))], -1),
    "acos": _standard("acos", lambda f, y, x: [-f("inverse", f("sqrt", 1 - x * x))]),
    "atan": _standard("atan", lambda f, y, x: [f("div", 1, 1 + x * x)], -1),
    "atan2": _standard("atan2", _atan2_partials),
    "sinh": _standard(
        "sinh", lambda f, y, x: [_unless_overflowed(f, f("abs", x), f("cosh", x))], -1
    ),
    "cosh": _standard(
        "cosh", lambda f, y, x: [_unless_overflowed(f, f("abs", x), f("sinh", x))], 1
    ),
    "tanh": _standard("tanh", lambda f, y, x: [1 - y * y], -1),
    "asinh": _standard("asinh", lambda f, y, x: [f("div", 1, f("sqrt", x * x + 1))], -1),
    "atanh": _standard("atanh", lambda f, y, x: [f("div", 1, 1 - x * x)], -1),
    "acosh": _standard("acosh", lambda f, y, x: [f("inverse", f("sqrt", (x - 1) * (x + 1)))]),
    "exp": _standard("exp", lambda f, y, x: [_unless_overflowed(f, x, y)]),
    "log": _standard("log", lambda f, y, x: [f("div", 1, x)]),
    "sqrt": _standard("sqrt", lambda f, y, x: [HALF * f("inverse", y)]),
    "erf": _standard("erf", lambda f, y, x: [_bell(f, x)], -1),
    "erfc": _standard("erfc", lambda f, y, x: [-_bell(f, x)]),
    "pow": Elementary(math.pow, sp.Pow, _power_partials, precise=mpmath.power),
    "abs": Elementary(abs, sp.Abs, lambda f, y, x: [f("sign", x)], 1),
    "sign": Elementary(lambda x: 1 if x > 0 else -1 if x < 0 else x, sp.sign, parity=-1),
    "floor": Elementary(math.floor, sp.floor, precise=mpmath.floor),
    "mod": Elementary(
        operator.mod, sp.Mod, lambda f, y, a, b: [1, -f("floor", f("div", a - y, b) + HALF)]
    ),
    "quotient": Elementary(
        operator.truediv, operator.truediv, lambda f, y, a, b: [f("div", 1, b), -f("div", y, b)]
    ),
    "min": Elementary(
        lambda a, b: b if b < a or b != b else a,
        sp.Min,
        lambda f, y, a, b: [1 - f("lt", b, a), f("lt", b, a)],
    ),
    "max": Elementary(
        lambda a, b: b if a < b or b != b else a,
        sp.Max,
        lambda f, y, a, b: [1 - f("lt", a, b), f("lt", a, b)],
    ),
    "lt": _comparison(lambda a, b: a < b, sp.Lt),
    "le": _comparison(lambda a, b: a <= b, sp.Le),
    "eq": _comparison(lambda a, b: a == b, sp.Eq),
    "select": Elementary(lambda c, a, b: a if c else b, _choice),
    "guard": Elementary(lambda c, x: x if c else 0.5, lambda c, x: x, lambda f, y, c, x: [0, 1]),
    "named": Elementary(lambda x: x, lambda x: x, lambda f, y, x: [1]),
    "grid": Elementary(lambda value, x, y: value, lambda value, x, y: value),
    "inverse": Elementary(
        lambda x: 1 / x if x else 0, lambda x: 1 / x if x != 0 else x, lambda f, y, x: [-y * y], -1
    ),
}


def fold(op: str, args: Sequence[Any]) -> Any:
    """Return a function of numbers as a number, or None if it has to stay a node."""
    if any(isinstance(arg, float) for arg in args):
        try:
            return FUNCTIONS[op].value(*args)
        except (ValueError, ArithmeticError):
            return None
    exact = FUNCTIONS[op].symbolic(*map(sp.Rational, args))
    return number(exact) if exact.is_Rational else None


def number(value: sp.Expr) -> int | Fraction | float:
    """Return a SymPy number as a Python one, exact if it was."""
    if value.is_Integer:
        return int(value)
    return Fraction(int(value.p), int(value.q)) if value.is_Rational else float(value)
