import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tensors import check, launches, numbers

import raddle as ti
import raddle.tensor as xp

#: Each leaves the last two axes in place, but puts them elsewhere in memory.
LAYOUTS = [
    lambda x: xp.asarray(x),
    lambda x: xp.asarray(x.swapaxes(-1, -2).copy()).mT,
    lambda x: xp.flip(xp.asarray(x[..., ::-1].copy()), axis=-1),
    lambda x: xp.asarray(np.repeat(x, 2, axis=-2))[..., 1::2, :],
]


def small_integers(shape, dtype, seed=0):
    return np.random.default_rng(seed).integers(-3, 4, shape).astype(dtype)


@settings(max_examples=8)
@given(
    st.lists(st.sampled_from([1, 2, 13, 32, 70]), min_size=3, max_size=3),
    st.lists(st.sampled_from([(), (1,), (3,)]), min_size=2, max_size=2),
    st.lists(st.sampled_from(LAYOUTS), min_size=2, max_size=2),
    st.sampled_from([np.float32, np.float16, np.int32]),
)
def test_products_of_any_views_match_numpy(compiled_arch, extents, batches, layouts, dtype):
    rows, depth, columns = extents
    a, b = small_integers((*batches[0], rows, depth), dtype), small_integers((*batches[1], depth, columns), dtype, 1)
    check(layouts[0](a) @ layouts[1](b), a @ b)


def test_an_epilogue_and_padding_join_the_product(compiled_arch):
    a, b, bias = numbers((2, 35, 38)), numbers((40, 50), seed=1), numbers(50, seed=2)
    widths = (0, 1), (0, 0), (1, 1)
    result = xp.maximum(xp.pad(xp.asarray(a), widths) @ xp.asarray(b) + xp.asarray(bias), 0).mT
    assert launches(result) == 1
    check(result, np.maximum(np.pad(a, widths) @ b + bias, 0).swapaxes(1, 2), 1e-4)


def test_an_operand_that_is_padded_by_batch_is_not_shared(compiled_arch):
    a, b = small_integers((1, 20, 20), np.float32), small_integers((3, 20, 20), np.float32, 1)
    widths = (1, 1), (0, 0), (0, 0)
    check(xp.pad(xp.asarray(a), widths) @ xp.asarray(b), np.pad(a, widths) @ b)


def test_an_infinity_stays_in_its_own_row_and_column(compiled_arch):
    a, b = np.ones((33, 19), np.float32), np.ones((19, 35), np.float32)
    a[-1, -1] = b[-1, -1] = np.inf
    expected = np.full((33, 35), 19, np.float32)
    expected[-1, :] = expected[:, -1] = np.inf
    check(xp.asarray(a) @ xp.asarray(b), expected)


def test_a_deep_product_of_few_elements(compiled_arch):
    a, b = small_integers((3, 20_001), np.float32), small_integers((20_001, 5), np.float32, 1)
    check(xp.asarray(a) @ xp.asarray(b) + 1, a @ b + 1)


@pytest.mark.parametrize("dtype", [np.bool, np.uint8])
def test_narrow_sums_behave_as_their_type_does(compiled_arch, dtype):
    a = (small_integers((24, 256), np.int32) > 0).astype(dtype) | np.eye(24, 1, dtype=dtype)
    check(xp.asarray(a) @ xp.asarray(a).T, a @ a.T)


def test_the_tuned_tiling_is_kept_on_disk(tmp_path):
    a = small_integers((40, 40), np.float32)
    trials = []
    for _ in range(2):
        ti.init(ti.cpu, autotune=True, kernel_profiler=True, offline_cache_file_path=str(tmp_path))
        check(xp.asarray(a) @ xp.asarray(a), a @ a)
        trials.append(ti.profiler.query_kernel_profiler_info("product_trial").counter)
    assert trials[0] > 0
    assert trials[1] == 0
