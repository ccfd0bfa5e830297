"""Arrays whose arithmetic is exact in any type."""

import numpy as np


def small_integers(*shape, dtype=np.int32):
    return np.random.default_rng(shape).integers(0, 10, shape).astype(dtype)
