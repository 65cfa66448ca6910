"""SymPy expressions in dot notation, in the order that people write them.

SymPy's own printers sort by name, are slow on long sums, pass names through as markup, and do not
say where a line may break.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

import sympy as sp
from sympy.core.function import AppliedUndef

from eomgen.graph.named import NamedExpression
from eomgen.graph.spline import TableFunction
from eomgen.notation.naming import Level, Naming, split
from eomgen.notation.scripts import GREEK, MAJOR, MINOR, Name, Script

MAX_STACKED = 44  # In characters. A fraction or root that is wider is written along the line.
TYPED, ROUNDED = 8, 5  # In rounding, a number of more digits than a person types gets so few.
_TRIGONOMETRIC = (sp.sin, sp.cos, sp.tan)


class Product(NamedTuple):
    number: sp.Expr
    powers: list[tuple[sp.Expr, sp.Expr]]


class Notation:
    """Writes expressions in one script, with marks wherever a line may break."""

    def __init__(
        self, script: Script, levels: Iterable[tuple[sp.Expr, Level]] = (), rounds: bool = False
    ) -> None:
        self.script, self._rounds = script, rounds
        self.naming = Naming(script, levels)
        self.width = cache(self._width)
        self._rank = cache(self._find_rank)
        self._product = cache(self._split)

    def __call__(self, e: Any) -> str:
        e = sp.sympify(e, strict=True) if not isinstance(e, sp.Basic) else e
        if isinstance(e, sp.MatrixBase):
            return self.script.grid([[self.unbroken(x) for x in row] for row in e.tolist()])
        if isinstance(e, sp.Tuple):
            return self._bracketed(self._list(e.args))
        return self._sum(e, MAJOR)

    def unbroken(self, e: Any) -> str:
        return self(e).replace(MAJOR, "").replace(MINOR, "")

    def _width(self, e: sp.Basic) -> float:
        """Estimate the width in characters, erring on the wide side."""
        if isinstance(e, sp.MatrixBase):
            return sum(max(map(self.width, e.col(j))) + 2 for j in range(e.cols)) + 2.0
        if e.is_Derivative:
            return self.width(e.expr)
        if _is_named(e):
            name = self.naming(e)
            return 1.4 * len(name.stem) + 0.9 * len(",".join(name.indices))
        if isinstance(e, TableFunction):
            return 1.4 * len(e.label) + sum(self.width(x) + 2 for x in e.args[1:])
        if e.is_Number:
            return len(_digits(e, self._rounds)) + 0.5
        around = 2.4 * len(e.args) if e.is_Add else 0.4 * len(e.args) if e.is_Mul else 5
        return sum(map(self.width, e.args)) + (0 if e.is_Pow and e.exp.is_Integer else around)

    def _find_rank(self, e: sp.Basic) -> tuple[tuple[Any, ...], ...]:
        """Return the ranks of the symbols in an expression, highest level first."""
        if _is_named(e) or (e.is_Derivative and _is_named(e.expr)):
            return (self.naming.rank(e),)
        ranks = {rank for arg in e.args for rank in self._rank(arg)}
        if isinstance(e, _TRIGONOMETRIC) and any(rank[0] for rank in ranks):
            ranks = {(Level.SINUSOID, *rank[1:]) for rank in ranks}
        return tuple(sorted(ranks, key=lambda rank: (-rank[0], rank[1:])))

    def _level(self, e: sp.Basic) -> int:
        return int(self._rank(e)[0][0]) if self._rank(e) else -1

    def _terms(self, e: sp.Expr) -> list[sp.Expr]:
        """Put accelerations first, then constants, positions, speeds and loads."""

        def key(term: sp.Expr) -> tuple[Any, ...]:
            level, ranks = self._level(term), self._rank(term)
            leading = [rank for rank in ranks if rank[0] == level]
            return level != Level.ACCELERATION, level, leading[::-1], ranks

        return sorted(sp.Add.make_args(e), key=key)

    def _split(self, term: sp.Expr) -> Product:
        """Split a term, writing sin(b - a) as -sin(a - b) so that angles come as declared."""
        number, powers = sp.S.One, []
        for factor in sp.Mul.make_args(term):
            base, exponent = factor.args if factor.is_Pow else (factor, sp.S.One)
            if factor.is_Number:
                number *= factor
                continue
            if isinstance(base, _TRIGONOMETRIC) and exponent.is_Integer:
                first = min(self._terms(base.args[0]), key=lambda term: -self._level(term))
                if first.as_coeff_Mul()[0].is_negative:
                    number *= -1 if not isinstance(base, sp.cos) and exponent % 2 else 1
                    base = base.func(-base.args[0], evaluate=False)
            elif base.is_Add and exponent.is_Integer:
                if all(self._product(term).number.is_extended_negative for term in base.args):
                    number, base = -number if exponent % 2 else number, -base
            elif abs(exponent) is sp.S.Half and base.is_Pow and base.exp == 2:
                base, exponent = sp.Abs(base.base, evaluate=False), 2 * exponent
            powers.append((base, exponent))
        for size, n in [pair for pair in powers if isinstance(pair[0], sp.Abs)]:
            if n == 1 and (size.args[0], -n) in powers:  # |x| / x, as in a leaning wheel.
                powers.remove((size.args[0], -n))
                powers[powers.index((size, n))] = sp.sign(size.args[0], evaluate=False), n
        powers.sort(key=lambda p: (self._level(p[0]), not _is_named(p[0]), self._rank(p[0])))
        return Product(number, powers)

    def _angle(self, sinusoid: sp.Expr) -> str:
        return self._bracketed(self._sum(sinusoid.args[0], constants_last=True))

    def _sum(self, e: sp.Expr, gap: str = MINOR, constants_last: bool = False) -> str:
        if not isinstance(e, sp.Expr):
            return self._factor(e)
        ordered = sorted(self._terms(e), key=lambda x: constants_last and self._level(x) <= 0)
        script, terms = self.script, [self._product(term) for term in ordered]
        starts_negative = ordered[0].as_coeff_Mul()[0].is_negative
        if starts_negative and self._level(ordered[0]) <= 0 < self._level(e):
            terms.append(terms.pop(0))  # x² + y² - l².
        in_order = len(terms) > 2 or self._level(e) in (Level.ACCELERATION, Level.DIRECTION)
        if gap == MINOR or not in_order:  # r - r0, and not -r0 + r.
            added = (i for i, term in enumerate(terms) if not term.number.is_extended_negative)
            terms.insert(0, terms.pop(next(added, 0)))
        text: list[str] = []
        for number, powers in terms:
            if text:
                text += [gap, script.operator("-" if number.is_extended_negative else "+")]
            elif number.is_extended_negative:
                text.append(script.sign("-"))
            text.append(self._term(abs(number), powers))
        return "".join(text)

    def _term(self, number: sp.Expr, powers: list[tuple[sp.Expr, sp.Expr]]) -> str:
        script = self.script
        above = [(b, n) for b, n in powers if not (n.is_Number and n < 0)]
        below = [(b, -n) for b, n in powers if n.is_Number and n < 0]
        top, bottom = (number, sp.S.One) if not number.is_Rational else number.as_numer_denom()
        if not below and bottom == 1:
            return self._factors(top, above)
        if script.stacks and not below:
            ratio = script.fraction(self._factor(top), self._factor(bottom), small=True)
            return ratio + (script.times + self._factors(sp.S.One, above) if above else "")
        directions = [p for p in above if self._level(p[0]) == Level.DIRECTION]
        above = above[: len(above) - len(directions)]
        after = "".join(script.times + self._power(*p) for p in directions)
        if script.stacks and all(self._fits(b for b, _ in side) for side in (above, below)):
            return script.fraction(self._side(top, above), self._side(bottom, below), False) + after
        divisor = self._factors(bottom, below)
        if len(below) + (bottom != 1) > 1:
            divisor = self._bracketed(divisor)
        return self._factors(top, above) + MINOR * bool(below) + script.sign("/") + divisor + after

    def _fits(self, parts: Iterable[sp.Basic]) -> bool:
        return sum(map(self.width, parts)) <= MAX_STACKED

    def _side(self, number: sp.Expr, powers: list[tuple[sp.Expr, sp.Expr]]) -> str:
        alone = number == 1 and len(powers) == 1 and powers[0][1] == 1
        text = self._sum(powers[0][0]) if alone else self._factors(number, powers)
        return text.replace(MINOR, "")

    def _factors(self, number: sp.Expr, powers: Sequence[tuple[sp.Expr, sp.Expr]]) -> str:
        parts = [self._power(*power) for power in powers]
        if number != 1 or not parts:
            parts.insert(0, self._factor(number))
        times = self.script.times
        if self.script.stacks and any(base.is_Number and n != 0.5 for base, n in powers):
            times = self.script.operator("*")
        solid = [base for base, _ in powers if not base.is_Add]  # A sum can break inside.
        short = len(powers) - len(solid) < 2 and self._fits(solid)
        return (times if short else times + MINOR).join(parts)

    def _power(self, base: sp.Expr, exponent: sp.Expr) -> str:
        script = self.script
        if exponent == 1:
            return self._factor(base)
        if exponent is sp.S.Half and not script.stacks:
            return "sqrt" + self._bracketed(self._sum(base))
        if exponent is sp.S.Half and self._fits([base]):
            return script.root(self.unbroken(base))
        raised = self.unbroken(exponent)
        if exponent.is_Rational and exponent.q > 1:
            raised = script.sign("/").join(script.number(str(n)) for n in (exponent.p, exponent.q))
        is_simple = exponent.is_Integer or exponent.is_Float or exponent.is_Symbol
        if not script.stacks and not is_simple:
            raised = f"({raised})"
        if script.stacks and isinstance(base, _TRIGONOMETRIC) and exponent.is_Integer:
            name = script.power(script.function(type(base).__name__), raised)
            return name + self._angle(base)
        is_atom = _is_named(base) or base.is_Derivative or base.is_NumberSymbol or base.is_Integer
        if is_atom or (base.is_Function and not script.stacks):
            return script.power(self._factor(base), raised)
        inner = self._sum(base)
        left, right = script.brackets(inner)
        return left + inner + script.power(right, raised)

    def _factor(self, e: sp.Basic) -> str:
        script = self.script
        if _is_named(e):
            return script.name(self.naming(e))
        if e.is_Derivative and _is_named(e.expr) and e.derivative_count <= 2:
            return script.name(self.naming(e.expr), int(e.derivative_count))
        if e.is_Float or (e.is_Integer and e >= 0):
            return script.number(_digits(e, self._rounds))
        if e.is_Add or e.is_Mul or e.is_Rational:
            return self._bracketed(self._sum(e))
        if e is sp.pi:
            return script.name(Name(GREEK["pi"] if script.stacks else "pi"))
        if isinstance(e, sp.Indexed) and script.stacks:
            return script.name(Name(e.base.name, tuple(str(i + 1) for i in e.indices), bold=True))
        if isinstance(e, sp.Piecewise):
            return self._cases(e)
        if e.is_Relational:
            return self._sum(e.lhs) + MINOR + script.operator(e.rel_op) + self._sum(e.rhs)
        if isinstance(e, sp.And | sp.Or):
            word = MINOR + script.operator(type(e).__name__.lower())
            return self._bracketed(word.join(map(self._factor, e.args)))
        if isinstance(e, TableFunction):
            table = e.label.rstrip("'")
            name = script.name(split(table) if script.stacks else Name(table))
            primes = "".join(map(script.sign, e.label[len(table) :]))
            gap = MINOR * (len(table) > 12)
            return name + primes + gap + self._bracketed(self._list(e.args[1:]))
        if isinstance(e, _TRIGONOMETRIC):
            return script.function(type(e).__name__) + self._angle(e)
        if isinstance(e, sp.Abs) and script.stacks:
            return script.sign("|") + self._sum(e.args[0]) + script.sign("|")
        if e.is_Function or isinstance(e, sp.Min | sp.Max):
            return script.function(type(e).__name__.lower()) + self._bracketed(self._list(e.args))
        return script.words("inf" if e is sp.oo else str(e))

    def _cases(self, e: sp.Piecewise) -> str:
        script = self.script
        rows = [
            (self._sum(value), script.words("otherwise") if test == sp.true else self._factor(test))
            for value, test in e.args
        ]
        if script.stacks and all(self._fits(pair) for pair in e.args):
            return script.grid([[x.replace(MINOR, "") for x in row] for row in rows], cases=True)
        word, rest = MINOR + script.operator("if"), MINOR + script.operator("else")
        pieces = [word.join(row) for row in rows]
        if e.args[-1].cond == sp.true:
            pieces[-1] = rows[-1][0]
        return self._bracketed(rest.join(pieces))

    def _list(self, items: Iterable[sp.Basic]) -> str:
        return (self.script.operator(",") + MINOR).join(map(self._sum, items))

    def _bracketed(self, inner: str) -> str:
        return inner.join(self.script.brackets(inner))


def _is_named(e: sp.Basic) -> bool:
    return isinstance(e, sp.Symbol | NamedExpression) or (
        isinstance(e, AppliedUndef) and e.args[0].is_Symbol
    )


def _digits(number: sp.Expr, rounds: bool) -> str:
    if not number.is_Float:
        return str(number)
    whole = f"{float(number):.15g}"
    is_long = float(whole) != float(f"{float(number):.{TYPED}g}")
    return f"{float(number):.{ROUNDED}g}" if rounds and is_long else whole
