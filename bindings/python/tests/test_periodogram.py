import numpy as np
import pytest

import rustnufft

RANDOM = np.random.default_rng(0)
TIMES = [2_460_000 + RANDOM.uniform(0, span, count) for span, count in [(30, 40), (3, 5), (200, 90)]]
VALUES = [np.sin(5 * t) + RANDOM.normal(size=len(t)) for t in TIMES]
ERRORS = [RANDOM.uniform(0.5, 1, len(t)) for t in TIMES]


def explained(t, y, dy, frequencies):
    """The chi-squared that a sinusoid takes off that of the mean, and the latter."""

    def misfit(*columns):
        return np.linalg.lstsq(np.stack([t**0, *columns], 1) / dy[:, None], y / dy)[1][0]

    phases = 2 * np.pi * np.outer(frequencies, t - t.min())
    return misfit() - np.array([misfit(np.cos(row), np.sin(row)) for row in phases]), misfit()


def test_each_curve_has_its_own_frequencies(device):
    tops = [2, 9, 0.5]
    frequencies, powers = rustnufft.lomb_scargle(TIMES, VALUES, ERRORS, 1e-9, maximum_frequency=tops, device=device)
    highest, heights = rustnufft.lomb_scargle(TIMES, VALUES, ERRORS, peaks=60, maximum_frequency=tops, device=device)
    for curve, (frequency, power) in enumerate(zip(frequencies, powers, strict=True)):
        step = 0.2 / np.ptp(TIMES[curve])
        np.testing.assert_allclose(frequency, np.arange(step / 2, tops[curve] + step / 2, step))
        exact = np.divide(*explained(TIMES[curve], VALUES[curve], ERRORS[curve], frequency))
        assert np.linalg.norm(power - exact) <= 1e-9 * np.linalg.norm(exact)
        assert (highest[curve, 0], heights[curve, 0]) == (frequency[exact.argmax()], pytest.approx(exact.max()))
    assert highest.shape == (3, 60) and np.isnan(heights[1, -1])


def test_one_curve_and_curves_that_share_their_times(place):
    t, y, given = TIMES[0] - 2_460_000, VALUES[0], {"grid": (0.3, 0.01, 50), "normalization": "psd"}
    frequency, power = rustnufft.lomb_scargle(t, place.put(y), 2, **given)
    np.testing.assert_allclose(power, explained(t, y, np.full(40, 2.0), frequency)[0] / 2, 1e-4)
    np.testing.assert_allclose(rustnufft.lomb_scargle(list(t), np.stack([y, 2 * y]), 2, **given)[1], [power, 4 * power])


def test_a_bad_curve_is_named():
    with pytest.raises(ValueError, match="light curve 1 .* value 2 is NaN"):
        rustnufft.lomb_scargle(TIMES, [VALUES[0], [1, 2, np.nan, 4, 5], VALUES[2]])
    with pytest.raises(ValueError, match="light curve 2 .* 90 times, but 5 errors"):
        rustnufft.lomb_scargle(TIMES, VALUES, [*ERRORS[:2], ERRORS[1]])
    with pytest.raises(ValueError, match="given for 2 curves, but there are 3"):
        rustnufft.lomb_scargle(TIMES, VALUES, maximum_frequency=[1, 2])
    with pytest.raises(ValueError, match="invalid normalization"):
        rustnufft.lomb_scargle(TIMES, VALUES, normalization="PSD")
    assert rustnufft.lomb_scargle([], [], peaks=2)[0].shape == (0, 2)
