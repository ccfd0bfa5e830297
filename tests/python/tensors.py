"""What the tests of tensors share."""

import numpy as np

import raddle.tensor as xp


def numbers(shape, dtype=np.float32, seed=0):
    return (np.random.default_rng(seed).standard_normal(shape) * 3).astype(dtype)


def check(tensor, expected, tolerance=0.0):
    """The same shape, type and values."""
    actual, expected = np.asarray(tensor), np.asarray(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if tolerance:
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)
    else:
        np.testing.assert_array_equal(actual, expected)


def launches(*tensors):
    before = xp.statistics().launches
    xp.realise(*tensors)
    return xp.statistics().launches - before
