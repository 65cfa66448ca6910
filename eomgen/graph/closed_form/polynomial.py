"""A canonical form, the Poisson series: a sum of monomials, each times a harmonic.

A harmonic is the sine or cosine of a sum of whole multiples of angles. The form is cheap to
multiply, cancels sin² + cos² and yields cos(a - b) by itself. Any other subexpression is an opaque
atom. Exponents, and multiples of angles, are packed side by side in one integer, so that
multiplying monomials is adding integers.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import combinations
from typing import Any

from eomgen.errors import LimitError
from eomgen.graph.nodes import Node, Scalar, divide
from eomgen.graph.passes import Pass

BITS = 16
MAX_DEGREE = (1 << BITS - 1) - 1
MAX_MULTIPLE = 12  # sin(50 t) is its own angle, not a polynomial of degree 50 in sin t and cos t.
ROUNDING = 2e-14  # Floats that cancel to this fraction of their size leave nothing.
FAR = 1000
SHORT_SUM = 12  # Terms.
MAX_WHOLE = 4  # Terms of a sum of parameters that may be kept whole.
VISIT = 20  # What a node costs, in operations on terms, before any term is touched.

Terms = dict[int, Any]  # Monomial to coefficient.


def unpack(packed: int) -> Iterator[tuple[int, int]]:
    """Yield the (position, value) of each field that is not zero."""
    while packed:
        position = ((packed & -packed).bit_length() - 1) // BITS
        value = field(packed, position)
        yield position, value
        packed -= value << (position * BITS)


def field(packed: int, position: int) -> int:
    if position:  # Rounding undoes the borrow that a negative field below has made.
        packed = (packed + (1 << (position * BITS - 1))) >> (position * BITS)
    return ((packed + MAX_DEGREE) & ((1 << BITS) - 1)) - MAX_DEGREE


def accumulate(into: Terms, terms: Terms, monomial: int, factor: Any) -> None:
    """Add `factor` times `monomial` times `terms`, dropping what cancels."""
    get = into.get
    for key, coefficient in terms.items():
        key += monomial
        addend = coefficient * factor
        total = get(key, 0) + addend
        if total and (type(total) is not float or abs(total) > ROUNDING * abs(addend)):
            into[key] = total
        else:
            into.pop(key, None)


@dataclass(frozen=True, eq=False)
class Polynomial:
    """`harmonics[2 * angle + is_sine]` holds that harmonic's terms, all over one `denominator`.

    A shared denominator keeps exact coefficients as integers, many times quicker than Fractions.
    """

    harmonics: dict[int, Terms]
    denominator: int = 1
    degree: int = 0  # A bound on every packed field.
    roots: frozenset[int] = frozenset()  # The square-root atoms that may appear.

    def __len__(self) -> int:
        return sum(map(len, self.harmonics.values()))

    def terms(self) -> Iterator[tuple[int, int, Scalar]]:
        """Yield each term's harmonic, monomial and coefficient."""
        for harmonic, terms in self.harmonics.items():
            for monomial, coefficient in terms.items():
                yield harmonic, monomial, divide(coefficient, self.denominator)

    def with_harmonics(self, harmonics: dict[int, Terms]) -> Polynomial:
        """Return the same with other terms, leaving out the harmonics that have none."""
        return replace(self, harmonics={k: terms for k, terms in harmonics.items() if terms})

    def key(self) -> Hashable:
        """Return a value that equal polynomials share, whatever their last digits."""
        return frozenset(
            (harmonic, monomial, float(f"{c:.13g}") if type(c) is float else c)
            for harmonic, monomial, c in self.terms()
        )


@dataclass(frozen=True)
class Atom:
    """A variable, or a function of polynomials. `node` computes it; for a root, its square."""

    op: str
    args: tuple[Polynomial, ...]
    node: Scalar


def term(coefficient: Scalar, monomial: int = 0, harmonic: int = 0) -> Polynomial:
    if not coefficient:
        return Polynomial({})
    degree = max((abs(n) for _, n in [*unpack(monomial), *unpack(harmonic >> 1)]), default=0)
    if isinstance(coefficient, float) and not (
        coefficient.is_integer() and abs(coefficient) < 1e15
    ):
        return Polynomial({harmonic: {monomial: coefficient}}, 1, degree)
    exact = Fraction(coefficient)
    return Polynomial({harmonic: {monomial: exact.numerator}}, exact.denominator, degree)


class Expansion(Pass):
    """The canonical form of nodes.

    It raises LimitError after `budget` operations on terms, or at a sum of over `max_terms`.
    """

    def __init__(self, budget: int, max_terms: float = math.inf) -> None:
        super().__init__()
        self.budget = budget
        self.max_terms = max_terms
        self.atoms: list[Atom] = []
        self.angles: list[tuple[int, Scalar]] = []  # Each is a monomial times a number.
        self.differences: dict[tuple[int, int], None] = {}  # Of the atoms of two variables.
        self.sums: dict[Hashable, Polynomial] = {}  # Of a few parameters, such as two lengths.
        self._positions: dict[Hashable, int] = {}

    def constant(self, value: Scalar) -> Polynomial:
        return term(value)

    def visit(self, node: Node, operands: list[Polynomial]) -> Polynomial:
        self.spend(VISIT)
        p = self._expand(node, operands)
        if len(p) > self.max_terms:
            raise LimitError("The expression is too large to expand.")
        return p

    def _expand(self, node: Node, operands: list[Polynomial]) -> Polynomial:
        match node.op:
            case "add" | "sub":
                p = self.add(operands[0], operands[1], 1 if node.op == "add" else -1)
                self._note_sum(p)
                return p
            case "neg":
                return self.add(term(0), operands[0], -1)
            case "mul":
                if all(map(self._is_far, operands)):
                    operands = [self.group(p) for p in operands]
                return self.multiply(*operands)
            case "div" | "quotient":
                return self.multiply(operands[0], self._inverse(operands[1], node.args[1]))
            case "inverse":
                return self._inverse(operands[0], node.args[0]) if operands[0] else term(0)
            case "sqrt":
                return self._root(operands[0], node.args[0], 1)
            case "sin" | "cos":
                return self._harmonic(operands[0], node.op == "sin")
            case "guard":
                return operands[1]
        key = node if node.op == "var" else (node.op, node.data, *(p.key() for p in operands))
        return term(1, 1 << BITS * self.atom(key, Atom(node.op, tuple(operands), node)))

    def group(self, p: Polynomial) -> Polynomial:
        """Return a sum as one atom, which is never multiplied out."""
        return term(1, 1 << BITS * self.atom(p.key(), Atom("group", (p,), None)))

    def _linear(self, p: Polynomial) -> dict[int, Any]:
        """Return the coefficient of each variable that stands alone in a short sum."""
        terms = p.harmonics.get(0, {}) if len(p) <= SHORT_SUM else {}
        alone = ((m.bit_length() // BITS, m, c) for m, c in terms.items())
        return {i: c for i, m, c in alone if m == 1 << BITS * i and self.atoms[i].op == "var"}

    def _note_sum(self, p: Polynomial) -> None:
        linear = self._linear(p)
        if 1 < len(linear) == len(p) <= MAX_WHOLE and all(map(self._is_parameter, linear)):
            first, sizes = linear[min(linear)], [abs(c) for *_, c in p.terms()]
            if 1 not in sizes:
                p = self.multiply(p, term(divide(1, min(sizes))))
            self.sums.setdefault(frozenset((i, divide(c, first)) for i, c in linear.items()), p)
        for (i, a), (j, b) in combinations(sorted(linear.items()), 2):
            if a == -b:
                self.differences[i, j] = None

    def _is_parameter(self, position: int) -> bool:
        return bool(getattr(self.atoms[position].node.data, "is_Symbol", False))

    def _is_far(self, p: Polynomial) -> bool:
        """Say whether a variable is measured from so far off that its powers would cancel."""
        constant = abs(p.harmonics.get(0, {}).get(0, 0))
        return bool(constant) and any(constant > FAR * abs(c) for c in self._linear(p).values())

    def atom(self, key: Hashable, atom: Atom) -> int:
        """Return the position of an atom's exponent."""
        if key not in self._positions:
            self._positions[key] = len(self.atoms)
            self.atoms.append(atom)
        return self._positions[key]

    def spend(self, work: int, degree: int = 0) -> None:
        self.budget -= work * (1 + len(self.atoms) // 200)  # Wider integers add more slowly.
        if self.budget < 0 or degree > MAX_DEGREE:
            raise LimitError("The expression is too large to expand.")

    def add(self, a: Polynomial, b: Polynomial, sign: int = 1) -> Polynomial:
        self.spend(len(a) // 8 + len(b))
        common = math.lcm(a.denominator, b.denominator)
        scale = common // a.denominator
        harmonics = {
            harmonic: terms.copy() if scale == 1 else {m: c * scale for m, c in terms.items()}
            for harmonic, terms in a.harmonics.items()
        }
        for harmonic, terms in b.harmonics.items():
            accumulate(
                harmonics.setdefault(harmonic, {}), terms, 0, sign * (common // b.denominator)
            )
        harmonics = {harmonic: terms for harmonic, terms in harmonics.items() if terms}
        return Polynomial(harmonics, common, max(a.degree, b.degree), a.roots | b.roots)

    def multiply(self, a: Polynomial, b: Polynomial) -> Polynomial:
        if len(a) > len(b):
            a, b = b, a
        self.spend(
            2 * len(a) * len(b) + 4 * len(a.harmonics) * len(b.harmonics), a.degree + b.degree
        )
        harmonics: dict[int, Terms] = {}
        for harmonic_a, terms_a in a.harmonics.items():
            for harmonic_b, terms_b in b.harmonics.items():
                for harmonic, twice in _harmonic_product(harmonic_a, harmonic_b):
                    into = harmonics.setdefault(harmonic, {})
                    for monomial, coefficient in terms_a.items():
                        accumulate(into, terms_b, monomial, twice * coefficient)
        harmonics, denominator = _lowest_terms(harmonics, 2 * a.denominator * b.denominator)
        product = Polynomial(harmonics, denominator, a.degree + b.degree, a.roots | b.roots)
        for root in sorted(product.roots):
            product = self._reduce(product, root)
        return product

    def _inverse(self, p: Polynomial, node: Scalar) -> Polynomial:
        if len(p) != 1 or 0 not in p.harmonics:
            return self._root(p, node, -2)
        ((_, monomial, coefficient),) = p.terms()
        inverse = term(divide(1, coefficient), -monomial)
        return self.multiply(Polynomial({0: {0: 1}}, roots=p.roots), inverse)

    def _root(self, p: Polynomial, node: Scalar, exponent: int) -> Polynomial:
        """Return a power of the square root of `p`. A reciprocal is its power -2."""
        if exponent > 0 and all(harmonic == monomial == 0 for harmonic, monomial, _ in p.terms()):
            value = sum(c for _, _, c in p.terms())
            if value >= 0 and (type(value) is float or value in (0, 1)):
                return term(math.sqrt(value))
        position = self.atom(("root", p.key()), Atom("root", (p,), node))
        monomial = exponent << BITS * position
        return Polynomial({0: {monomial: 1}}, 1, 2, frozenset([position]))

    def _reduce(self, p: Polynomial, root: int) -> Polynomial:
        """Apply r² = P to the terms that hold the root r of P."""
        square, unit = self.atoms[root].args[0], 1 << BITS * root
        p = self.rewrite(p, lambda m: field(m, root) >= 2, 2 * unit, square)
        monomials = square.harmonics.get(0, {})
        if len(square) == len(monomials) == 1:  # 1/r = r/P where P is one term, such as 2.
            inverse = self._inverse(square, None)
            floor = 0 if 0 in monomials else -1
            return self.rewrite(p, lambda m: field(m, root) < floor, -2 * unit, inverse)
        if len(square) == len(monomials) == 4 and all(map(_is_square, square.terms())):
            # With P = w² + x² + y² + z², w²/P = 1 - (x² + y² + z²)/P cancels a quaternion's norm.
            first, *others = sorted(monomials)
            ((position, _),) = unpack(first)
            rest = Polynomial({0: {0: 1} | {m - 2 * unit: -1 for m in others}}, 1, 2, p.roots)
            return self.rewrite(
                p,
                lambda m: field(m, root) <= -2 and field(m, position) >= 2,
                first - 2 * unit,
                rest,
            )
        return p

    def rewrite(self, p: Polynomial, holds: Any, monomial: int, value: Polynomial) -> Polynomial:
        """Put `value` for `monomial` in each term for which `holds` is true."""
        self.spend(len(p))
        kept: dict[int, Terms] = {}
        moved: dict[int, Terms] = {}
        for harmonic, terms in p.harmonics.items():
            for m, c in terms.items():
                if holds(m):
                    moved.setdefault(harmonic, {})[m - monomial] = c
                else:
                    kept.setdefault(harmonic, {})[m] = c
        if not moved:
            return p
        rest = self.multiply(Polynomial(moved, p.denominator, p.degree, p.roots), value)
        return self.add(Polynomial(kept, p.denominator, p.degree, p.roots), rest)

    def _harmonic(self, argument: Polynomial, is_sine: bool) -> Polynomial:
        angle, quarters = 0, 0
        for harmonic, monomial, c in argument.terms():
            if harmonic:  # A sine inside a sine.
                inner = term(1, monomial, harmonic)
                monomial = 1 << BITS * self.atom(inner.key(), Atom("group", (inner,), None))
            names = [(self.atoms[i].op, n) for i, n in unpack(monomial)]
            if names == [("pi", 1)] and 2 * c == int(2 * c):
                quarters += int(2 * c)
                continue
            multiple = int(c) if c == int(c) and abs(c) <= MAX_MULTIPLE else 1 if c > 0 else -1
            base = (monomial, 1 if multiple == c else abs(c))
            if base not in self.angles:
                self.angles.append(base)
            angle += multiple << BITS * self.angles.index(base)
        quarters += not is_sine  # cos x = sin(x + π/2)
        sign, is_sine = (-1 if quarters % 4 >= 2 else 1), quarters % 2 == 0
        harmonic, sign = signed_harmonic(angle, is_sine, sign)
        return term(sign, 0, harmonic)


def _is_square(entry: tuple[int, int, Scalar]) -> bool:
    _, monomial, coefficient = entry
    return coefficient == 1 and [n for _, n in unpack(monomial)] == [2]


def signed_harmonic(angle: int, is_sine: bool, factor: int) -> tuple[int, int]:
    if is_sine and angle <= 0:
        factor = -factor if angle else 0
    return 2 * abs(angle) + is_sine, factor


def _harmonic_product(a: int, b: int) -> list[tuple[int, int]]:
    """Return twice the product of two harmonics, as (harmonic, factor) pairs."""
    if not a or not b:
        return [(a or b, 2)]
    x, sine_x, y, sine_y = a >> 1, a & 1, b >> 1, b & 1
    is_sine = sine_x != sine_y
    pairs = (
        signed_harmonic(x + y, is_sine, -1 if sine_x and sine_y else 1),
        signed_harmonic(x - y, is_sine, -1 if sine_y and not sine_x else 1),
    )
    return [pair for pair in pairs if pair[1]]


def _lowest_terms(harmonics: dict[int, Terms], denominator: int) -> tuple[dict[int, Terms], int]:
    whole = (c for terms in harmonics.values() for c in terms.values() if type(c) is int)
    divisor = math.gcd(denominator, *whole)
    return {
        harmonic: {m: c // divisor if type(c) is int else c / divisor for m, c in terms.items()}
        for harmonic, terms in harmonics.items()
        if terms
    }, denominator // divisor
