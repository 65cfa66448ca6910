"""Features in pairs, on random models. The trees bring couplings, absolute angles and states.

`EOMGEN_TEST_DRAWS` sets how many models are drawn for each pair.
"""

import os
import tempfile
from itertools import combinations

import numpy as np
import pytest
from exported import imported
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import eomgen as eg
from eomgen import testing

FEATURES = {
    "beam": testing.with_beam,
    "changing mass": testing.with_changing_mass,
    "table": testing.with_table,
    "attachment": testing.with_attachment,
    "solved load": testing.with_solved_load,
    "loop": lambda model: testing.closed_loops(st.just(model)),
    "speeds": testing.with_speeds,
}
DRAWS = int(os.environ.get("EOMGEN_TEST_DRAWS", 1))


def assert_exports_agree(model):
    dyn = eg.compile(model, backend="numpy")
    y, inputs = dyn.state(), np.linspace(1, -2, len(dyn.input_names))
    batch = y + np.outer([0, 1e-2, -2e-2], np.cos(np.arange(len(y))))
    with tempfile.TemporaryDirectory() as folder:
        exported = imported(eg.generate(model, folder, "numpy", functions=["rhs"])[0])
    expected = np.array([dyn.rhs(0.3, row, inputs) for row in batch])
    tolerance = 1e-7 * np.abs(expected).max(initial=1)
    assert_allclose(exported.rhs(0.3, batch, inputs), expected, atol=tolerance)
    assert_allclose(eg.compile(model).rhs(0.3, batch, inputs), expected, atol=tolerance)


@pytest.mark.slow
@pytest.mark.parametrize(("first", "second"), list(combinations(FEATURES, 2)))
@settings(max_examples=DRAWS, phases=[Phase.generate])
@given(st.data(), st.booleans())
def test_a_pair_is_verified_exported_and_printed(first, second, data, is_past_the_simplest):
    assume(is_past_the_simplest)  # The first draw is all zeros.
    model = data.draw(testing.trees(2, 1).flatmap(FEATURES[first]).flatmap(FEATURES[second]))
    result = eg.verify(model, states=1, backend="numpy")
    assert result.ok, str(result)
    assert_exports_agree(model)
    assert "The equations are" in str(eg.derive(model).steps)
