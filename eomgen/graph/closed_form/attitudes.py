"""Quaternions taken at unit length, and written as the entries of their rotation matrices."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from eomgen.graph.closed_form.polynomial import (
    BITS,
    Expansion,
    Polynomial,
    Terms,
    accumulate,
    field,
    term,
)
from eomgen.graph.nodes import Node


class Attitude(NamedTuple):
    quaternion: Sequence[Node]  # (w, x, y, z)
    entries: Sequence[Node]  # A variable for each entry of its matrix, row by row.


class UnitQuaternion:
    def __init__(self, expansion: Expansion, attitude: Attitude) -> None:
        self._expansion, self._attitude = expansion, attitude
        self._units = _, x, y, z = [_monomial(expansion(part)) for part in attitude.quaternion]
        self._norm = {0: {2 * m: 1 for m in self._units}}
        self._w_squared = Polynomial({0: {0: 1, 2 * x: -1, 2 * y: -1, 2 * z: -1}}, degree=2)

    def at_unit_length(self, p: Polynomial) -> Polynomial:
        """Drop each power of the length, and leave w at no higher power than the first."""
        expansion, w = self._expansion, self._units[0]
        for root in (i for i in p.roots if expansion.atoms[i].args[0].harmonics == self._norm):
            harmonics: dict[int, Terms] = {}
            for harmonic, terms in p.harmonics.items():
                for m, c in terms.items():
                    power = field(m, root) << BITS * root
                    accumulate(harmonics.setdefault(harmonic, {}), {m: c}, -power, 1)
            p = replace(p.with_harmonics(harmonics), roots=p.roots - {root})
        position, before = w.bit_length() // BITS, None
        while before is not p:
            before = p
            p = expansion.rewrite(p, lambda m: field(m, position) >= 2, 2 * w, self._w_squared)
        return p

    def in_entries(self, p: Polynomial) -> Polynomial:
        """Write a quadratic form, which is linear in the entries, as that. Leave any other."""
        expansion, positions = self._expansion, [m.bit_length() // BITS for m in self._units]

        def own(monomial: int) -> int:
            return sum(field(monomial, i) << BITS * i for i in positions)

        held = {own(m) for _, m, _ in p.terms()} - {0}
        if not held or not held <= (products := self._products()).keys():
            return p
        for product in held:
            p = expansion.rewrite(p, lambda m, x=product: own(m) == x, product, products[product])
        return p

    def _products(self) -> dict[int, Polynomial]:
        """Return each product of two parts, but for w², in the entries (Shepperd 1978)."""
        expansion, (w, *v) = self._expansion, self._units
        R = [expansion.each(self._attitude.entries[3 * i :][:3]) for i in range(3)]
        fourfold = {}
        for i in range(3):
            j, k = (i + 1) % 3, (i + 2) % 3
            others = expansion.add(R[j][j], R[k][k])
            fourfold[2 * v[i]] = expansion.add(term(1), expansion.add(R[i][i], others, -1))
            fourfold[v[j] + v[k]] = expansion.add(R[k][j], R[j][k])
            fourfold[w + v[i]] = expansion.add(R[k][j], R[j][k], -1)
        return {m: expansion.multiply(term(Fraction(1, 4)), p) for m, p in fourfold.items()}


def _monomial(p: Polynomial) -> int:
    return next(p.terms())[1]
