"""The canonical form rewritten in products of single angles' sines and cosines."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import mul

from eomgen.errors import LimitError
from eomgen.graph.closed_form.polynomial import (
    BITS,
    ROUNDING,
    Atom,
    Expansion,
    Polynomial,
    Terms,
    accumulate,
    field,
    signed_harmonic,
    term,
    unpack,
)
from eomgen.graph.nodes import Graph, Scalar, divide, power
from eomgen.graph.passes import reachable


class Products:
    """Expands harmonics by the addition theorems. No sine appears above its first power."""

    def __init__(self, expansion: Expansion) -> None:
        self.expansion = expansion
        self._multiples: dict[tuple[int, int], tuple[Terms, Terms]] = {}

    def __call__(self, p: Polynomial) -> Polynomial:
        for angle in angles_in(p):
            p = self.split(p, angle)
        return p

    def split(self, p: Polynomial, angle: int) -> Polynomial:
        """Take one angle out of every harmonic, as powers of its own cosine and sine."""
        harmonics: dict[int, Terms] = {}
        for harmonic, terms in p.harmonics.items():
            multiple = field(harmonic >> 1, angle)
            rest, is_sine = (harmonic >> 1) - (multiple << BITS * angle), bool(harmonic & 1)
            cosine, sine = self._multiple(angle, multiple)
            for factors, (other, sign) in (
                (cosine, signed_harmonic(rest, is_sine, 1)),
                (sine, signed_harmonic(rest, not is_sine, 1 if is_sine else -1)),
            ):
                for monomial, factor in factors.items() if sign else ():
                    self.expansion.spend(len(terms) + 3)
                    accumulate(harmonics.setdefault(other, {}), terms, monomial, sign * factor)
        return p.with_harmonics(harmonics)

    def in_differences(self, p: Polynomial) -> Polynomial:
        """Write powers of x - y as such, where that is shorter.

        Multiplied out, they cancel to rounding when x and y are far from the origin.
        """
        expansion = self.expansion
        for i, j in expansion.differences:
            powers = {field(m, i) for terms in p.harmonics.values() for m in terms}
            if max(powers, default=0) < 2 or min(powers) < 0:
                continue
            x, y = (term(1, 1 << BITS * k) for k in (i, j))
            value = expansion.add(expansion.group(expansion.add(x, y, -1)), y)
            written = p
            for _ in range(max(powers)):
                written = expansion.rewrite(
                    written, lambda m, i=i: field(m, i) > 0, 1 << BITS * i, value
                )
            p = min(p, written, key=len)
        return p

    def cancelled(self, p: Polynomial) -> Polynomial:
        """Let a divisor that is one product of sines and cosines cancel against the rest."""
        for root in sorted(p.roots):
            square = self._one_product(root)
            if square is None or all(field(m, root) >= 0 for _, m, _ in p.terms()):
                continue
            for angle in angles_in(self.expansion.atoms[root].args[0]):
                p = self.split(p, angle)
            monomial, factor = square
            harmonics: dict[int, Terms] = {}
            for harmonic, terms in p.harmonics.items():
                for m, c in terms.items():
                    k = field(m, root) // 2  # The root's power 2 k is the square's power k.
                    change = k * (monomial - (2 << BITS * root))
                    accumulate(harmonics.setdefault(harmonic, {}), {m: c}, change, power(factor, k))
            p = p.with_harmonics(harmonics)
            for angle in angles_in(self.expansion.atoms[root].args[0]):
                p = min(p, self._in_sines(p, angle), key=len)
        return p

    def _in_sines(self, p: Polynomial, angle: int) -> Polynomial:
        """Write cos² as 1 - sin², which can then cancel against a sine below the line."""
        cosine, sine = self.unit("cos", angle), self.unit("sin", angle)
        square, position = Polynomial({0: {0: 1, 2 * sine: -1}}), cosine.bit_length() // BITS
        while (
            q := self.expansion.rewrite(p, lambda m: field(m, position) > 1, 2 * cosine, square)
        ) is not p:
            p = q
        return p

    def _one_product(self, root: int) -> tuple[int, Scalar] | None:
        """Return the monomial and number of a root's square, if it is one term with harmonics."""
        square = self.expansion.atoms[root].args[0]
        if not any(square.harmonics) or len(square) > 9 or len(angles_in(square)) > 2:
            return None
        terms = list(self.with_squared_sines(self(square)).terms())
        return terms[0][1:] if len(terms) == 1 else None

    def with_squared_sines(self, p: Polynomial) -> Polynomial:
        """Write 1 - cos² as sin², wherever that saves a term."""
        harmonics = {harmonic: terms.copy() for harmonic, terms in p.harmonics.items()}
        for angle in sorted({angle for angle, multiple in self._multiples if abs(multiple) > 1}):
            cosine, sine = self.unit("cos", angle), self.unit("sin", angle)
            position = cosine.bit_length() // BITS
            for terms in harmonics.values():
                for monomial in [m for m in terms if field(m, position) >= 2]:
                    plain, c = monomial - 2 * cosine, terms.get(monomial)
                    if c and abs(terms.get(plain, 0) + c) <= (type(c) is float) * ROUNDING * abs(c):
                        del terms[monomial], terms[plain]
                        accumulate(terms, {plain: -c}, 2 * sine, 1)
        return replace(p, harmonics=harmonics)

    def unit(self, op: str, angle: int) -> int:
        """Return the monomial for "sin" or "cos" of one of the expansion's angles."""
        monomial, scale = self.expansion.angles[angle]
        atom = Atom(op, (term(scale, monomial),), None)
        return 1 << BITS * self.expansion.atom((op, angle), atom)

    def _multiple(self, angle: int, k: int) -> tuple[Terms, Terms]:
        """Return cos(k a) and sin(k a) by Chebyshev's recurrence."""
        if not k:
            return {0: 1}, {}
        if (angle, k) not in self._multiples:
            step, cosine = 1 if k > 0 else -1, {self.unit("cos", angle): 1}
            pair = [cosine, {self.unit("sin", angle): step}]
            if k != step:
                earlier = self._multiple(angle, k - step), self._multiple(angle, k - 2 * step)
                pair = [
                    _sum_of_products((2, cosine, a), (-1, {0: 1}, b))
                    for a, b in zip(*earlier, strict=True)
                ]
            self._multiples[angle, k] = pair[0], pair[1]
        return self._multiples[angle, k]


def angles_in(p: Polynomial) -> list[int]:
    return sorted({angle for harmonic in p.harmonics for angle, _ in unpack(harmonic >> 1)})


def separable(p: Polynomial) -> list[int]:
    """Return the angles that may be worth splitting off.

    Such an angle b stands alone in its harmonics, or comes as both a + b and a - b.
    """
    present = {harmonic >> 1 for harmonic in p.harmonics}
    alone, joined, mirrored = set[int](), set[int](), set[int]()
    for packed in present:
        for angle, multiple in unpack(packed):
            own = multiple << BITS * angle
            (alone if packed == own else joined).add(angle)
            if packed != own and abs(packed - 2 * own) in present:
                mirrored.add(angle)
    return sorted(mirrored | (alone - joined))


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
    computed = set(reachable(given))
    pairs = zip(values, forms, strict=True)
    return [min(pair, key=lambda value: len(reachable([value], computed))) for pair in pairs]
