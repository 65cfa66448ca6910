import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from eomgen.biomech import TimeSeries, fit_joint_axis, fit_joint_center
from eomgen.errors import ArgumentError, EomgenWarning

TIME = np.arange(300) / 60
ABOVE, BELOW = ["a0", "a1", "a2"], ["b0", "b1", "b2", "b3"]
CENTER = np.column_stack([TIME / 5, 1 + np.sin(TIME) / 10, 0 * TIME])
PARENT = Rotation.from_rotvec(np.column_stack([np.sin(TIME), TIME / 3, np.cos(2 * TIME)]) / 3)
AXIS = np.array([2, 1, 2]) / 3
STAR = np.column_stack([np.sin(3 * TIME), np.sin(TIME) / 2, np.cos(5 * TIME)]) / 2
FLEXION = np.outer(np.sin(2 * TIME) ** 2, AXIS)


def movement(rotation_vectors, noise=0.0):
    """Markers on two segments that meet at CENTER, while the upper one tumbles."""
    rng = np.random.default_rng(0)
    child = PARENT * Rotation.from_rotvec(rotation_vectors)
    markers = {}
    for names, turn, y in ((ABOVE, PARENT, 0.15), (BELOW, child, -0.2)):
        for name, offset in zip(names, np.vstack([np.eye(3), -np.ones(3)]), strict=False):
            place = CENTER + turn.apply(0.1 * offset + np.array([0, y, 0]))
            markers[name] = place + rng.normal(0, noise, place.shape)
    return TimeSeries(TIME, markers, "m")


def test_a_centre_is_found_despite_gaps_and_carried_to_another_trial():
    calibration, walk = movement(STAR), movement(FLEXION)
    for markers in (calibration, walk):
        markers["a0"][:20] = markers["b1"][10:50] = markers["b2"][15:18] = np.nan
    hip = fit_joint_center(calibration, ABOVE, BELOW)
    assert hip.error < 1e-12
    expected = CENTER.copy()
    expected[15:18] = np.nan  # Neither cluster has three markers.
    assert_allclose(hip.locate(walk)["center"], expected, atol=1e-12)


def test_a_millimetre_of_noise_moves_the_centre_by_less():
    hip = fit_joint_center(movement(STAR, noise=0.001), ABOVE, BELOW)
    assert 0.001 < hip.error < 0.01
    assert_allclose(hip.locate(movement(STAR))["center"], CENTER, atol=0.001)


@pytest.mark.parametrize("sign", [1, -1])
def test_an_oblique_hinge(sign):
    markers = movement(sign * FLEXION)
    knee = fit_joint_axis(markers, ABOVE, BELOW).locate(markers)
    assert_allclose(knee["axis"], PARENT.apply(sign * AXIS), atol=1e-12)
    middle = (markers.stack(ABOVE).mean(axis=1) + markers.stack(BELOW).mean(axis=1)) / 2
    along = ((middle - CENTER) * knee["axis"]).sum(axis=1, keepdims=True)
    assert_allclose(knee["center"], CENTER + along * knee["axis"], atol=1e-12)


def test_movements_that_cannot_tell_are_refused():
    with pytest.raises(ArgumentError, match="one axis only"):
        fit_joint_center(movement(FLEXION, noise=0.001), ABOVE, BELOW)
    with pytest.raises(ArgumentError, match="hardly moves"):
        fit_joint_axis(movement(0 * FLEXION, noise=0.001), ABOVE, BELOW)
    with pytest.warns(EomgenWarning, match="more than one axis"):
        fit_joint_axis(movement(STAR), ABOVE, BELOW)
    markers = movement(STAR)
    with pytest.raises(ArgumentError, match="three or more"):
        fit_joint_center(markers, ABOVE[:2], BELOW)
    markers["a2"][:] = (markers["a0"] + markers["a1"]) / 2
    with pytest.raises(ArgumentError, match="lie on a line"):
        fit_joint_center(markers, ABOVE, BELOW)
