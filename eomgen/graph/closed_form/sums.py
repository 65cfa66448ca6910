"""Finding again the sums that multiplying out has taken apart."""

from collections import defaultdict

from eomgen.graph.closed_form.polynomial import (
    BITS,
    Expansion,
    Polynomial,
    Terms,
    accumulate,
    field,
    unpack,
)
from eomgen.graph.nodes import divide


def with_whole_sums(expansion: Expansion, p: Polynomial) -> Polynomial:
    """Write (a + b)² as such, for each sum of parameters that was met on the way."""
    for total in sorted(expansion.sums.values(), key=len, reverse=True):
        first = next(unpack(next(iter(total.harmonics[0]))))[0]
        powers = {field(m, first) for terms in p.harmonics.values() for m in terms}
        if len(powers) > 2:
            ((_, unit, _),) = expansion.group(total).terms()
            found = _divided(expansion, p, total, unit)
            position = unit.bit_length() // BITS
            if any(field(m, position) > 1 for terms in found.harmonics.values() for m in terms):
                p = found
    return p


def with_divisors_cancelled(expansion: Expansion, p: Polynomial) -> Polynomial:
    """Cancel each divisor that is a sum against the multiples of it above the line."""
    for root in sorted(p.roots):
        divisor = expansion.atoms[root].args[0]
        if list(divisor.harmonics) == [0] and len(divisor) > 1:
            p = _divided(expansion, p, divisor, 2 << BITS * root, root)
    return p


def _divided(
    expansion: Expansion, p: Polynomial, divisor: Polynomial, unit: int, root: int | None = None
) -> Polynomial:
    """Put the monomial `unit` for each factor `divisor`: of a `root`, only to cancel one."""
    by = {m: c for _, m, c in divisor.terms()}
    own = {i for m in by for i, _ in unpack(m)}
    expansion.spend(len(p) * len(own))
    harmonics: dict[int, Terms] = {}
    for harmonic, terms in p.harmonics.items():
        groups: dict[int, Terms] = defaultdict(dict)
        for m, c in terms.items():
            inside = sum(field(m, i) << BITS * i for i in own)
            groups[m - inside][inside] = c
        for rest, group in groups.items():
            while root is None or field(rest, root) < -1:
                quotient = _quotient(group, by)
                if quotient is None or len(quotient) >= len(group):
                    break
                group, rest = quotient, rest + unit
            accumulate(harmonics.setdefault(harmonic, {}), group, rest, 1)
    return p.with_harmonics(harmonics)


def _quotient(terms: Terms, divisor: Terms) -> Terms | None:
    """Divide by leading terms. Return None unless nothing is left over, and soon."""
    rest, found, lead = dict(terms), Terms(), max(divisor)
    while rest and len(found) < len(terms):
        top = max(rest)
        found[top - lead] = ratio = divide(rest[top], divisor[lead])
        accumulate(rest, divisor, top - lead, -ratio)
    if rest:
        return None
    return {m: int(c) if type(c) is not float and c == int(c) else c for m, c in found.items()}
