"""Telling floats that are only rounding errors from those that are small."""

from eomgen.graph.closed_form.polynomial import BITS, Expansion, Polynomial, unpack
from eomgen.graph.nodes import Node

NOISE = 2e-15

Sizes = dict[int, float]  # By group of like terms: a monomial without its sines and cosines.


class DenoisedExpansion(Expansion):
    """Drops each float that is within rounding of the like terms that went into it.

    Those may have cancelled long before, so each value keeps the sizes that set its error.
    """

    def __init__(self, budget: int, max_terms: float) -> None:
        super().__init__(budget, max_terms)
        self._like_terms: dict[int, int] = {}
        self._sizes: dict[Polynomial, tuple[Sizes, Sizes]] = {}

    def visit(self, node: Node, operands: list[Polynomial]) -> Polynomial:
        p = super().visit(node, operands)
        if node.op not in ("add", "sub", "neg", "mul") or not _has_floats(p):
            return p
        known = [self._sizes.get(x) or (self._largest(x),) * 2 for x in operands]
        if node.op == "mul":
            (a, past_a), (b, past_b) = known
            pairs = [(i + j, max(past_a[i] * b[j], a[i] * past_b[j])) for i in a for j in b]
        else:
            pairs = [pair for _, past in known for pair in past.items()]
        now = self._largest(p)
        past = now.copy()
        for group, size in pairs:
            if size > past.get(group, size):
                past[group] = size
        p = self._without(p, past)
        self._sizes[p] = now, past
        return p

    def denoised(self, p: Polynomial) -> Polynomial:
        """Drop the noise that rewriting a value has left."""
        return self._without(p, self._largest(p)) if _has_floats(p) else p

    def _largest(self, p: Polynomial) -> Sizes:
        self.spend(len(p))
        like_terms, sizes = self._like_terms, Sizes()
        for terms in p.harmonics.values():
            for m, c in terms.items():
                if m not in like_terms:
                    held = (x for x in unpack(m) if self.atoms[x[0]].op not in ("sin", "cos"))
                    like_terms[m] = sum(n << BITS * position for position, n in held)
                sizes[like_terms[m]] = max(sizes.get(like_terms[m], 0), abs(c) / p.denominator)
        return sizes

    def _without(self, p: Polynomial, sizes: Sizes) -> Polynomial:
        like_terms, least = self._like_terms, NOISE * p.denominator
        harmonics = {
            harmonic: {
                m: c
                for m, c in terms.items()
                if type(c) is not float or abs(c) > least * sizes[like_terms[m]]
            }
            for harmonic, terms in p.harmonics.items()
        }
        return p.with_harmonics(harmonics)


def _has_floats(p: Polynomial) -> bool:
    return any(float in map(type, terms.values()) for terms in p.harmonics.values())
