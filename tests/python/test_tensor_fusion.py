"""How many kernels tensors take, and what is reused."""

import numpy as np
import pytest
from tensors import check, launches, numbers

import raddle as ti
import raddle.tensor as xp


def gelu(np, x):
    return 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x**3)))


def softmax(np, x, axis=-1):
    e = np.exp(x - np.max(x, axis=axis, keepdims=True))
    return e / np.sum(e, axis=axis, keepdims=True)


def layer_norm(np, x):
    centred = x - np.mean(x, axis=-1, keepdims=True)
    return centred / np.sqrt(np.var(x, axis=-1, keepdims=True) + 1e-5) * x[0] + x[1]


def column_softmax(np, x):
    return softmax(np, x, 0)


def stencil(np, x):
    padded = np.pad(x, 1)
    return padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:] - 4 * x


def views(np, x):
    return np.flip(np.reshape(x.T * 2, (-1, x.shape[1])), axis=0)[::2] + x[0]


def row_norms(np, x):
    return np.sqrt(np.sum(x * x, axis=1)) + np.astype(np.argmax(x, axis=1), np.float32)


def layer(np, x):
    return np.maximum(x @ x.T + x[:, 0], 0).T


@pytest.mark.parametrize("shape", [(5, 7), (66, 100), (3, 1100)])
@pytest.mark.parametrize("function", [gelu, softmax, layer_norm, column_softmax, stencil, views, layer])
def test_it_is_one_kernel(compiled_arch, function, shape):
    x = numbers(shape)
    result = function(xp, xp.asarray(x))
    assert launches(result) == 1
    check(result, function(np, x), 1e-3 if function is layer else 2e-5)


@pytest.mark.parametrize("function", [softmax, layer_norm, row_norms])
def test_long_rows_are_one_kernel(compiled_arch, function):
    x = numbers((130, 9000 if function is softmax else 4096))
    result = function(xp, xp.asarray(x))
    assert launches(result) == 1
    check(result, function(np, x), 2e-5)


def test_views_move_no_data(cpu):
    x = xp.asarray(numbers((4, 6)))
    view = xp.pad(xp.broadcast_to(xp.flip(xp.reshape(x.T, (3, 8)))[1:, ::2], (2, 2, 4)), 1)
    assert launches(view) == 0


def test_results_that_share_work_share_a_kernel(arch):
    values = numbers(50)
    speed = xp.exp(xp.asarray(values))
    place = speed * 2 + 1
    assert launches(place, speed) == 1
    check(place - speed, np.exp(values) + 1, 1e-5)


def test_a_costly_operand_is_not_computed_for_each_element_that_it_is_broadcast_to(cpu):
    x = xp.asarray(numbers(400))
    assert launches(xp.sin(x)[:, None] * x) == 2
    assert launches((x + 1)[:, None] * x) == 1


def test_a_stencil_of_stencils_does_not_grow_exponentially(cpu):
    expected = numbers((20, 20))
    x = xp.asarray(expected)
    for _ in range(30):
        x, expected = x + 0.1 * stencil(xp, x), expected + 0.1 * stencil(np, expected)
    assert launches(x) <= 30
    check(x, expected, 1e-4)


def test_a_loop_reuses_its_schedules_and_buffers(arch):
    data = numbers((400, 6))
    table, weights, expected = xp.asarray(data), xp.zeros(6), np.zeros(6, np.float32)
    for step in range(40):
        batch = slice(8 * step, 8 * step + 8)
        weights -= xp.mean(table[batch] * weights + table[batch], axis=0) / (step + 9)
        expected -= np.mean(data[batch] * expected + data[batch], axis=0) / (step + 9)
        assert float(xp.sum(weights)) == pytest.approx(expected.sum(), abs=1e-5)
        if step == 7:
            warm = xp.statistics()
    assert xp.statistics()[1:3] == warm[1:3]


def test_a_slice_of_a_pending_tensor_moves_without_compiling(cpu):
    data = numbers((30, 5))
    x = xp.asarray(data)
    for row in range(30):
        check((x + x[0])[row] * 2, (data + data[0])[row] * 2)
    assert xp.statistics().schedules == 2


def test_a_long_chain_is_cut_into_kernels_of_a_few_kinds(compiled_arch):
    x = xp.zeros(3, dtype=xp.int32)
    for step in range(100_000 if compiled_arch is ti.cpu else 5_000):
        x = x + step % 7
    assert x.tolist() == [sum(k % 7 for k in range(step + 1))] * 3
    assert xp.statistics().launches > step / 200
    assert xp.statistics().schedules <= 3
    assert xp.statistics().allocations <= 4


def test_a_long_chain_of_views_does_not_overflow_the_stack(cpu):
    expected = np.arange(6).reshape(2, 3)
    x = xp.asarray(expected)
    for _ in range(300):
        x, expected = xp.pad(xp.pad(x, 1), -1), expected
    check(x, expected)


def test_assignments_to_elements_happen_in_place(cpu):
    x = xp.zeros(1000, dtype=xp.int32)
    for i in range(1, 300):
        x[i] += x[i - 1] + 1
    check(x[:300], np.arange(300, dtype=np.int32))
    assert xp.statistics().schedules < 10
    assert xp.statistics().allocations < 10


def test_spare_buffers_are_bounded_and_can_be_released(cpu):
    for size in range(40):
        xp.asarray(np.zeros(2_000_000 + size, np.float32))
    assert 0 < xp.statistics().spare_bytes < 100e6
    xp.release_memory()
    assert xp.statistics().spare_bytes == 0


@pytest.mark.heavy
def test_a_sum_of_a_hundred_million_floats_is_accurate(compiled_arch):
    tenths = xp.full(10**8, 0.1)
    assert float(xp.sum(tenths)) == pytest.approx(1e7, rel=5e-6)
    np.testing.assert_allclose(xp.mean(xp.reshape(tenths, (-1, 16)), axis=0), 0.1, rtol=1e-5)


@pytest.mark.parametrize(
    ("shape", "axis"), [((70_001,), 0), ((3, 40_000), 1), ((1031, 300), 0), ((9, 70, 600), (0, 2))]
)
def test_long_reductions(compiled_arch, shape, axis):
    x = numbers(shape, np.int32)
    check(xp.sum(xp.asarray(x), axis=axis), x.sum(axis))
    x = x.astype(np.float32)
    x.flat[-1] = np.nan
    check(xp.max(xp.asarray(x), axis=axis), x.max(axis))


@pytest.mark.parametrize("dtype", [np.int8, np.float32, np.complex64])
def test_large_transpositions(compiled_arch, dtype):
    x, y = numbers((70, 3, 45), dtype), numbers((45, 3, 70), dtype, seed=1)
    check(xp.permute_dims(xp.asarray(x), (2, 1, 0)) + xp.asarray(y), x.T + y)


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.float64])
def test_large_broadcasts(compiled_arch, dtype):
    values = np.abs(numbers((1030, 264), np.int8)).astype(dtype)
    x = xp.asarray(values)
    check(x[1:, 3:-5] * x[0, 8:] + x[:-1, :1], values[1:, 3:-5] * values[0, 8:] + values[:-1, :1])


def test_a_chain_takes_its_side_branches_into_its_kernels(cpu):
    x, row = xp.zeros((2, 3)), xp.asarray([1.0, 2.0, 3.0])
    for _ in range(200):
        x = row * 2 + x
    assert launches(x) < 10
    assert x.tolist() == [[400, 800, 1200]] * 2
