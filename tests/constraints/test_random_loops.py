"""Random trees, each closed by a random joint."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from numpy.testing import assert_allclose

import eomgen as eg
from eomgen import measure
from eomgen.testing import closed_loops, trees


def assert_both_derivations_agree_and_keep_energy(model, stop):
    dyn, other = (
        eg.compile(eg.derive(model, method), backend="numpy")
        for method in ("newton-euler", "lagrange")
    )
    y = dyn.state(model.initial)
    assume(y[len(dyn.coordinate_names) :].any())  # Those at rest may start at a singular position.
    run = eg.simulate(dyn, (0, stop), y, max_step=stop, outputs={"E": measure.energy()})
    assert np.ptp(run["E"]) < 1e-6
    rates = dyn.rhs(run.t, run.y)
    assert_allclose(other.rhs(run.t, run.y), rates, atol=1e-9 * np.abs(rates).max())


@settings(max_examples=2)
@given(closed_loops(trees(1, 0, driven=False)))
def test_both_derivations_agree_and_keep_energy(model):
    assert_both_derivations_agree_and_keep_energy(model, 0.02)


@pytest.mark.slow
@given(closed_loops(trees(2, 0, driven=False)))
def test_many_more_do_and_for_longer(model):
    assert_both_derivations_agree_and_keep_energy(model, 0.5)
