"""The range within which a model feels an input."""

import pytest
import sympy as sp
from numpy import inf

import eomgen as eg
from eomgen.analysis.optimize.clamps import clamp_ranges

F = eg.Input("F")
CLAMPED = sp.Min(sp.Max(F, -1), 2)


@pytest.mark.parametrize(
    ("effort", "felt"),
    [
        (3 * CLAMPED, (-1, 2)),
        (sp.Max(F, 0) ** 2, (0, inf)),
        (CLAMPED + sp.Max(sp.Min(F, 5), 0), (-1, 5)),
        (sp.Min(sp.Max(F / 10, -1), 2), (-inf, inf)),
        (CLAMPED + F, (-inf, inf)),
        (CLAMPED + eg.Definition("D", 2 * F), (-inf, inf)),
    ],
)
def test_every_use_counts(effort, felt):
    model = eg.Model("puck")
    slide = eg.Prismatic("x", eg.ground, eg.Body("puck", 1), "x")
    model.add(slide, F, eg.Actuator("push", slide, effort))
    assert clamp_ranges(model) == {"F": felt}
