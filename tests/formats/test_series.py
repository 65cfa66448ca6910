import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from eomgen.biomech import TimeSeries
from eomgen.errors import ArgumentError, UnknownNameError


@pytest.fixture
def series():
    channels = {"knee": [0, 1, 2], "toe": [[1, 0, 0], [0, 2, 0], [np.nan] * 3]}
    return TimeSeries([0, 0.1, 0.2], channels, {"knee": "rad", "toe": "m"})


def test_a_series_is_a_mapping_of_channels(series):
    assert list(series) == ["knee", "toe"]
    assert series.rate == pytest.approx(10)
    assert series.stack(["toe", "toe"]).shape == (3, 2, 3)
    assert series.rename({"toe": "TOE"}).units == {"knee": "rad", "TOE": "m"}
    assert list(series.select("toe")) == ["toe"]
    with pytest.raises(UnknownNameError, match="Did you mean 'knee'"):
        series["Knee"]


def test_between_includes_its_ends_as_the_file_rounded_them():
    time = np.arange(5) / 60
    series = TimeSeries(time, {"x": range(5)}, stamps=time.round(3))
    assert_array_equal(series.between(0.017, 0.033)["x"], [1, 2])


def test_vectors_split_and_join(series):
    columns = series.as_columns()
    assert columns.units == {"knee": "rad", "toe_x": "m", "toe_y": "m", "toe_z": "m"}
    assert_array_equal(columns.as_vectors()["toe"], series["toe"])
    shuffled = TimeSeries([0], {"Fz": [3], "Fx": [1], "Fy": [2], "index": [4]}).as_vectors()
    assert list(shuffled) == ["F", "index"]
    assert_array_equal(shuffled["F"], [[1, 2, 3]])
    assert series.to_pandas().loc[0.1, "toe_y"] == 2


def test_rotation_turns_vectors_only(series):
    turned = series.rotated([[0, -1, 0], [1, 0, 0], [0, 0, 1]])
    assert_allclose(turned["toe"][:2], [[0, 1, 0], [-2, 0, 0]])
    assert_array_equal(turned["knee"], series["knee"])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda s: TimeSeries([0, 1, 1], {}), "1 follows 1"),
        (lambda s: TimeSeries([], {}), "one or more"),
        (lambda s: TimeSeries([0, 1], {"x": [1, 2, 3]}), "'x' has shape"),
        (lambda s: TimeSeries([0], {"x": ["a"]}), "array of numbers"),
        (lambda s: TimeSeries([0, 1, 3], {}).rate, "not evenly spaced"),
        (lambda s: s.stack(), "one shape"),
        (lambda s: s.between(1, 2), "runs from 0 to 0.2"),
        (lambda s: s.rename({"toe": "knee"}), "two channels"),
        (lambda s: s.rename({"knee": "toe_x"}).as_columns(), "'toe_x'"),
        (lambda s: s.rotated(np.diag([1, 1, -1])), "right-handed"),
    ],
)
def test_bad_input_is_named(series, call, cause):
    with pytest.raises(ArgumentError, match=cause):
        call(series)


def test_components_in_different_units_are_converted_as_they_are_joined():
    toe = TimeSeries([0], {"toe_x": [15], "toe_y": [2]}, {"toe_x": "mm", "toe_y": "cm"})
    joined = toe.as_vectors()
    assert joined.units == {"toe": "m"}
    assert joined["toe"][0] == pytest.approx([0.015, 0.02])


@pytest.mark.parametrize(
    ("units", "joined"), [(("m", ""), True), (("mm", ""), False), (("m", "deg"), False)]
)
def test_components_of_unlike_units_stay_apart(units, joined):
    names = "toe_x", "toe_y"
    series = TimeSeries([0], {name: [1] for name in names}, dict(zip(names, units, strict=True)))
    assert series.as_vectors().units == ({"toe": "m"} if joined else series.units)
    assert (series.as_vectors().stack() == 1).all()
