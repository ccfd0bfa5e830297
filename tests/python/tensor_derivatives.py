"""Gradients of tensors against finite differences of the same function in NumPy."""

import numpy as np
from tensors import check

import raddle.tensor as xp


def values(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape)


def differences(function, arrays, which, step=1e-6):
    """By each real part, plus i times that by each imaginary part."""
    gradient = np.zeros_like(arrays[which])
    for index in np.ndindex(gradient.shape):
        for direction in (1, 1j) if np.iscomplexobj(gradient) else (1,):
            for sign in (1, -1):
                moved = [array.copy() for array in arrays]
                moved[which][index] += sign * step * direction
                gradient[index] += direction * sign * function(*moved) / (2 * step)
    return gradient


def check_gradients(ours, theirs, *arrays, tolerance=1e-6):
    """Compares the value, and the gradient of a random weighting of it by every argument."""
    expected = np.asarray(theirs(*(array.copy() for array in arrays)))
    weights = values(*expected.shape, seed=1)
    if np.iscomplexobj(expected):
        weights = weights + 1j * values(*expected.shape, seed=2)

    def weighted(inputs):
        result = ours(*inputs)
        return xp.sum(xp.real(result * xp.asarray(weights))), result

    (_, result), gradients = xp.value_and_grad(weighted)([xp.asarray(array) for array in arrays])
    xp.realise(result, *gradients)
    check(result, expected, tolerance)
    for which, gradient in enumerate(gradients):
        check(gradient, differences(lambda *x: np.sum(np.real(theirs(*x) * weights)), arrays, which), tolerance)
