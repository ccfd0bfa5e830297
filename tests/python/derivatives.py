"""Checks reverse mode, forward mode and finite differences against each other."""

import numpy as np

import raddle as ti


def real(shape=(), dtype=ti.f64):
    return ti.field(dtype, shape, needs_grad=True, needs_dual=True)


def noise(shape, low=-1.0, high=1.0, seed=0):
    return np.random.default_rng(seed).uniform(low, high, shape)


def check(steps, x, loss, start=None, others=(), tolerance=1e-6, **options):
    """Of `loss` by `x`. Every run starts from the values that `others` have now. Returns the gradient."""
    start = noise(x.to_numpy().shape) if start is None else np.asarray(start, float)
    direction = noise(start.shape, seed=1)
    saved = [field.to_numpy() for field in others]

    def reset(values):
        for field, contents in zip((x, *others), (values, *saved), strict=True):
            field.from_numpy(contents)
        loss.fill(0)

    def value_at(step):
        reset(start + step * direction)
        steps()
        return loss[None]

    slope = (value_at(1e-6) - value_at(-1e-6)) / 2e-6
    value, results = value_at(0), [field.to_numpy() for field in (x, *others)]
    reset(start)
    with ti.ad.FwdMode(loss, x, direction):
        steps()
    forward = loss.dual[None]
    reset(start)
    with ti.ad.Tape(loss, **options):
        steps()
    gradient = x.grad.to_numpy()
    for field, result in zip((loss, x, *others), (value, *results), strict=True):
        np.testing.assert_allclose(field.to_numpy(), result, rtol=1e-10, atol=1e-12)
    assert abs(slope) > 1e-4
    np.testing.assert_allclose([forward, (gradient * direction).sum()], slope, rtol=tolerance)
    return gradient


def check_hessian(steps, x, loss, start, tolerance=1e-5):
    direction = noise(start.shape, seed=2)

    def gradient_at(step):
        x.from_numpy(start + step * direction)
        with ti.ad.Tape(loss):
            steps()
        return x.grad.to_numpy()

    expected = (gradient_at(1e-5) - gradient_at(-1e-5)) / 2e-5
    x.from_numpy(start)
    found = ti.ad.hessian_times(steps, loss, x, direction)
    assert np.abs(expected).max() > 1e-4
    np.testing.assert_allclose(found, expected, atol=tolerance * np.abs(expected).max())
