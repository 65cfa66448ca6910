"""Inputs that a model clamps. Past a clamp, nothing would tell the solver which way to go."""

import math
from collections.abc import Iterator

import sympy as sp

from eomgen.model.model import Model
from eomgen.model.parts import mentions
from eomgen.model.symbols import Input


def clamp_ranges(model: Model) -> dict[str, tuple[float, float]]:
    """Return, by name, the range of each input beyond which it changes nothing more."""
    ranges: dict[str, tuple[float, float]] = {}
    declarations = [x for x in (*model.parts, *model.bodies) if not isinstance(x, Input)]
    expressions = (x for each in declarations for x in mentions(each) if isinstance(x, sp.Basic))
    for name, lower, upper in (use for x in expressions for use in _uses(x)):
        before = ranges.get(name, (lower, upper))
        ranges[name] = min(before[0], lower), max(before[1], upper)
    return ranges


def _uses(
    e: sp.Basic, lower: float = -math.inf, upper: float = math.inf
) -> Iterator[tuple[str, float, float]]:
    """Yield each use of an input, with the numbers of the Min and Max right around it."""
    if isinstance(e, Input):
        yield e.name, lower, upper
    elif isinstance(e, sp.Min | sp.Max):
        ends = [float(x) for x in e.args if x.is_Number]
        if isinstance(e, sp.Min):
            upper = max(lower, min([upper, *ends]))
        else:
            lower = min(upper, max([lower, *ends]))
        yield from (use for x in e.args for use in _uses(x, lower, upper))
    elif e.has(Input):
        yield from (use for x in e.args for use in _uses(x))
