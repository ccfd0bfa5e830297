"""Prefix sums and sorts."""

import numpy as np
import pytest

import raddle as ti
from raddle.algorithms import PrefixSumExecutor, parallel_sort


def ndarray_of(dtype, array):
    cells = ti.ndarray(dtype, len(array))
    cells.from_numpy(array)
    return cells


def test_a_prefix_sum_is_right_at_every_length(arch):
    generator = np.random.default_rng(0)
    for length in [*range(131), 4095, 4096, 4097]:
        numbers = generator.integers(-(2**31), 2**31, length, np.int32)
        cells = ndarray_of(ti.i32, numbers)
        PrefixSumExecutor(length).run(cells)
        np.testing.assert_array_equal(cells.to_numpy(), numbers.cumsum(dtype=np.int32))


def test_a_prefix_sum_takes_the_start_of_any_field(arch):
    pairs, beside = ti.Vector.field(2, ti.f64), ti.field(ti.u8)
    ti.root.dense(ti.i, 25).dense(ti.i, 8).place(pairs, beside, offset=-40)
    expected = np.arange(400.0).reshape(200, 2)
    pairs.from_numpy(expected)
    PrefixSumExecutor(150).run(pairs)
    expected[:150] = expected[:150].cumsum(axis=0)
    np.testing.assert_array_equal(pairs.to_numpy(), expected)
    assert not beside.to_numpy().any()


def check_sort(dtype, numbers):
    keys, values = ndarray_of(dtype, numbers), ndarray_of(ti.i32, np.arange(len(numbers)))
    parallel_sort(keys, values)
    order = np.argsort(numbers, kind="stable")
    np.testing.assert_array_equal(values.to_numpy(), order)
    np.testing.assert_array_equal(keys.to_numpy(), numbers[order])


def test_a_sort_is_stable_at_every_length(arch):
    generator = np.random.default_rng(0)
    for length in [*range(70), 127, 128, 129, 300]:
        check_sort(ti.i32, generator.integers(-10, 10, length))


@pytest.mark.parametrize("dtype", [ti.u1, ti.i8, ti.u64, ti.f16, ti.f32, ti.f64], ids=str)
def test_a_sort_takes_any_keys(dtype, arch):
    numbers = np.random.default_rng(0).integers(-3, 4, 100).astype(dtype._numpy)
    if ti.types.is_real(dtype):
        numbers[:6] = np.nan, np.inf, -0.0, -np.nan, -np.inf, 0.0
    check_sort(dtype, numbers)


def test_long_inputs(compiled_arch):
    numbers = np.random.default_rng(0).integers(0, 1000, 300_001)
    check_sort(ti.i32, numbers)
    cells = ndarray_of(ti.i32, numbers)
    PrefixSumExecutor(len(numbers)).run(cells)
    np.testing.assert_array_equal(cells.to_numpy(), numbers.cumsum())


def test_every_access_is_in_range(arch):
    ti.init(arch, ti.f64, ti.i64, debug=True)
    for length in 2, 5, 64, 65, 97:
        numbers = np.arange(length)[::-1]
        check_sort(ti.i16, numbers)
        cells = ndarray_of(ti.u8, numbers)
        PrefixSumExecutor(length).run(cells)
        np.testing.assert_array_equal(cells.to_numpy(), numbers.cumsum().astype(np.uint8))


def test_a_slice_is_sorted_and_summed_in_place(arch):
    cells = ndarray_of(ti.f32, np.arange(7))
    parallel_sort(cells[::-2])
    PrefixSumExecutor(3).run(cells[1::2])
    assert cells.to_numpy().tolist() == [6, 1, 4, 4, 2, 9, 0]


def test_a_sort_moves_structs_and_takes_offsets(arch):
    keys = ti.field(float, 5, offset=-2)
    values = ti.Struct.field({"id": int, "at": ti.math.vec2}, shape=5)
    keys.from_numpy(np.array([3, 1, 4, 0, 2]))
    values.from_numpy({"id": np.arange(5), "at": np.arange(10).reshape(5, 2)})
    parallel_sort(keys, values)
    assert values.id.to_numpy().tolist() == [3, 1, 4, 0, 2]
    assert values[0].at.to_list() == [6, 7]
    parallel_sort(values.id)
    assert values.id.to_numpy().tolist() == keys.to_numpy().tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: PrefixSumExecutor(4).run(ti.field(int, 3)), "cannot sum the first 4 of 3 cells"),
        (lambda: PrefixSumExecutor(4).run(ti.field(int, (2, 2))), "must have one axis, not 2"),
        (lambda: PrefixSumExecutor(4).run(ti.field(ti.u1, 4)), "needs numbers, not u1"),
        (lambda: parallel_sort(np.zeros(3)), "expected a field or an ndarray"),
        (lambda: parallel_sort(ti.Vector.field(2, int, 3)), "must be scalars, not vector"),
        (lambda: parallel_sort(ti.field(int, 3), ti.field(int, 4)), "of 3 keys needs as many values, not 4"),
    ],
)
def test_mistakes(mistake, message, cpu):
    with pytest.raises(ti.RaddleArgumentError, match=message):
        mistake()


def test_a_kernel_cannot_sort(cpu):
    keys = ti.field(int, 3)

    @ti.kernel
    def sort():
        parallel_sort(keys)

    with pytest.raises(ti.RaddleSyntaxError, match=r"(?s)a kernel cannot call it.*parallel_sort\(keys\)"):
        sort()
