import numpy as np
import pytest
import scipy.signal
from numpy.testing import assert_allclose, assert_array_equal

from eomgen import biomech as bm
from eomgen.errors import ArgumentError, LimitError


def sampled(function, rate=100, seconds=10):
    time = np.arange(rate * seconds + 1) / rate
    return bm.TimeSeries(time, {"x": function(time)}, "m")


def sine(frequency):
    return lambda time: np.sin(2 * np.pi * frequency * time)


@pytest.mark.parametrize("order", [1, 2, 3, 4, 9])
@pytest.mark.parametrize("cutoff", [6, 40])
@pytest.mark.parametrize(("corrected", "gain"), [(True, 0.5**0.5), (False, 0.5)])
def test_gain_at_the_cutoff_with_no_lag(order, cutoff, corrected, gain):
    series = sampled(sine(cutoff))
    smooth = bm.lowpass(series, cutoff, order, corrected=corrected)
    assert_allclose(smooth["x"], gain * series["x"], atol=1e-8)
    assert_array_equal(smooth.t, series.t)


@pytest.mark.parametrize("order", [1, 2, 3, 8, 40])
@pytest.mark.parametrize("cutoff", [0.01, 0.5, 6, 49])
def test_the_filter_is_scipys(order, cutoff):
    x = np.random.default_rng(0).normal(size=(60, 3)).cumsum(axis=0)
    x -= np.linspace(x[0], x[-1], len(x))
    padded = np.pad(x, [(6000, 6000), (0, 0)], "reflect", reflect_type="odd")
    sections = scipy.signal.butter(order, cutoff, fs=100, output="sos")
    expected = scipy.signal.sosfiltfilt(sections, padded, axis=0, padlen=0)[6000:-6000]
    smooth = bm.lowpass(
        bm.TimeSeries(np.arange(60) / 100, {"x": x}), cutoff, order, corrected=False
    )
    assert_allclose(smooth["x"], expected, rtol=0, atol=1e-8)


def test_a_line_passes_whole_however_short_and_gaps_stay_put():
    series = sampled(lambda t: np.column_stack([3 + 2 * t, -t, 0 * t]), seconds=1)
    series["x"][[0, 5, 7, 40, 41, 98]] = np.nan
    series = series.with_channels({**series, "whole": series.t, "none": series.t * np.nan})
    smooth = bm.lowpass(series, 2)
    for name in series:
        assert_allclose(smooth[name], series[name], atol=1e-12)


@pytest.mark.parametrize(("method", "power"), [("three-point", 2), ("spline", 5)])
def test_derivatives_of_polynomials_are_exact_on_uneven_times(method, power):
    time = np.cumsum(np.random.default_rng(0).uniform(0.05, 0.1, 30))
    series = bm.TimeSeries(time, {"x": time**power}, "m")
    series["x"][[10, 12]] = np.nan
    seen = np.where(np.isin(np.arange(30), [10, 11, 12]), np.nan, 1)
    velocity, acceleration = (bm.differentiate(series, n, method) for n in (1, 2))
    assert_allclose(velocity["x"], seen * power * time ** (power - 1), atol=1e-9)
    assert_allclose(acceleration["x"], seen * power * (power - 1) * time ** (power - 2), atol=1e-9)
    assert (velocity.units["x"], acceleration.units["x"]) == ("m/s", "m/s^2")


@pytest.mark.parametrize(("rate", "torque"), [(100, 24.5), (200, 4 * 24.5)])
def test_noise_in_inverse_dynamics(rate, torque):
    """White noise σ in an angle becomes √6 I σ / dt² in the torque."""
    noise = sampled(lambda t: np.random.default_rng(0).normal(0, 0.005, t.size), rate, 1000)
    alpha = bm.differentiate(noise, 2, "three-point")["x"]
    assert 0.2 * alpha.std() == pytest.approx(torque, rel=0.01)


def test_resampling_keeps_gaps():
    series = sampled(lambda t: t**3, rate=10, seconds=2)
    series["x"][10] = np.nan
    fine = bm.resample(series, rate=20)
    expected = (np.arange(41) / 20) ** 3
    expected[19:22] = np.nan
    assert_allclose(fine["x"], expected, atol=1e-12)
    assert_allclose(bm.resample(series, [0.05], method="linear")["x"], [0.0005])
    assert_allclose(bm.resample(series, series.t)["x"], series["x"], atol=1e-12)


def test_only_short_inner_gaps_are_filled():
    series = sampled(lambda t: np.column_stack([t**3, t, -t]), seconds=1)
    expected = series["x"].copy()
    for gap in (slice(0, 2), slice(50, 61), slice(100, None)):
        series["x"][gap] = expected[gap] = np.nan
    series["x"][20:30] = np.nan
    assert_allclose(bm.fill_gaps(series, 0.1)["x"], expected, atol=1e-12)
    assert np.isnan(series["x"][20]).all()


def test_residual_analysis_finds_the_noise_and_a_good_cutoff():
    true = sampled(lambda t: 0.1 * sine(1)(t) + 0.02 * sine(3)(t), seconds=30)
    noise = np.random.default_rng(0).normal(0, 0.002, len(true.t))
    noisy = true.with_channels({"x": true["x"] + noise, "lost": noise * np.nan})
    analysis = bm.residual_analysis(noisy)
    assert analysis.noise["x"] == pytest.approx(0.002, rel=0.1)
    assert np.isnan(analysis.cutoffs["lost"])

    def error(cutoff):
        return np.std(bm.lowpass(noisy, cutoff)["x"] - true["x"])

    assert error(analysis.cutoff) < 1.3 * min(map(error, range(1, 40)))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda s: bm.lowpass(s, 50), "half the sampling rate of 100"),
        (lambda s: bm.lowpass(s, -1), "one positive number"),
        (lambda s: bm.lowpass(s, "6"), "must be a real number"),
        (lambda s: bm.lowpass(s, 6, 1.5), "whole number"),
        (lambda s: bm.lowpass(s, 6, 1000), "40 at most"),
        (lambda s: bm.lowpass(bm.resample(s, [0, 1, 3]), 0.1), "resample"),
        (lambda s: bm.differentiate(s, 3), "1 or 2"),
        (lambda s: bm.differentiate(s, 1, "3-point"), "Did you mean 'three-point'"),
        (lambda s: bm.resample(s, [5, 11]), "outside the record"),
        (lambda s: bm.resample(s), "either"),
        (lambda s: bm.resample(s, rate=1e12), "Lower it"),
        (lambda s: bm.residual_analysis(s, noise_band=(20, 60)), "below 50 Hz"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises((ArgumentError, LimitError), match=cause):
        call(sampled(sine(1)))


def test_the_order_of_a_derivative_may_be_a_float():
    parabola = bm.TimeSeries([1, 2, 3], {"x": [1, 4, 9]})
    assert bm.differentiate(parabola, 2.0)["x"] == pytest.approx(2)
