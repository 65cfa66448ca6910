"""The canonical form rewritten in products of single angles' sines and cosines."""

from collections.abc import Sequence
from functools import reduce
from operator import mul

from eomgen.errors import LimitError
from eomgen.graph.nodes import Graph, Scalar, divide, power
from eomgen.graph.passes import reachable
from eomgen.graph.polynomial import (
    BITS,
    Atom,
    Expansion,
    Polynomial,
    Terms,
    accumulate,
    term,
    unpack,
)


class Products:
    """Expands waves by the addition theorems. No sine appears above its first power."""

    def __init__(self, expansion: Expansion) -> None:
        self.expansion = expansion
        self._waves: dict[int, tuple[Terms, Terms]] = {0: ({0: 1}, {})}

    def __call__(self, p: Polynomial) -> Polynomial:
        total: Terms = {}
        for wave, terms in p.waves.items():
            factors = self._cosine_and_sine(wave >> 1)[wave & 1]
            self.expansion.spend(len(factors) * len(terms))
            for monomial, factor in factors.items():
                accumulate(total, terms, monomial, factor)
        return Polynomial({0: total} if total else {}, p.denominator, p.degree, p.roots)

    def unit(self, op: str, angle: int) -> int:
        """Return the monomial for "sin" or "cos" of one of the expansion's angles."""
        monomial, scale = self.expansion.angles[angle]
        atom = Atom(op, (term(scale, monomial),), None)
        return 1 << BITS * self.expansion.atom((op, angle), atom)

    def _cosine_and_sine(self, angle: int) -> tuple[Terms, Terms]:
        if angle not in self._waves:
            position, multiple = next(unpack(angle))
            cos_a, sin_a = self._multiple(position, multiple)
            cos_b, sin_b = self._cosine_and_sine(angle - (multiple << BITS * position))
            self.expansion.spend(len(cos_b) + len(sin_b))
            self._waves[angle] = (
                _sum_of_products((1, cos_a, cos_b), (-1, sin_a, sin_b)),
                _sum_of_products((1, sin_a, cos_b), (1, cos_a, sin_b)),
            )
        return self._waves[angle]

    def _multiple(self, position: int, multiple: int) -> tuple[Terms, Terms]:
        """Return cos(k a) and sin(k a) by Chebyshev's recurrence."""
        cosine = {self.unit("cos", position): 1}
        sine = {self.unit("sin", position): 1 if multiple > 0 else -1}
        before: Sequence[Terms] = ({0: 1}, {})
        now: Sequence[Terms] = (cosine, sine)
        for _ in range(abs(multiple) - 1):
            pairs = zip(now, before, strict=True)
            before, now = now, [_sum_of_products((2, cosine, a), (-1, {0: 1}, b)) for a, b in pairs]
        return now[0], now[1]


def _sum_of_products(*products: tuple[int, Terms, Terms]) -> Terms:
    total: Terms = {}
    for sign, a, b in products:
        for monomial, coefficient in a.items():
            accumulate(total, b, monomial, sign * coefficient)
    return total


def shortened(graph: Graph, values: Sequence[Scalar], given: Sequence[Scalar]) -> list[Scalar]:
    """Return each value in canonical form, where that needs fewer operations beyond `given`."""
    expansion = Expansion(budget=200_000)
    products = Products(expansion)

    def build(p: Polynomial) -> Scalar:
        return sum(
            c * reduce(mul, (raised(expansion.atoms[i], n) for i, n in unpack(monomial)), 1)
            for _, monomial, c in products(p).terms()
        )

    def raised(atom: Atom, n: int) -> Scalar:
        if atom.op == "root":
            root = graph.apply("sqrt", atom.node) if n % 2 else 1
            value = power(atom.node, abs(n) // 2) * root
            return value if n > 0 else divide(1, value)
        if atom.node is not None:
            return power(atom.node, n)
        inner = build(atom.args[0])
        return power(inner if atom.op == "group" else graph.apply(atom.op, inner), n)

    try:
        forms = [build(p) for p in expansion.each(values)]
    except LimitError:
        return list(values)
    paid = set(reachable(given))
    pairs = zip(values, forms, strict=True)
    return [min(pair, key=lambda value: len(reachable([value], paid))) for pair in pairs]
