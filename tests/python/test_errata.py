"""Code that some driver has compiled wrongly."""

import numpy as np
import pytest

import raddle as ti

X = np.arange(-128, 128, dtype=np.int32)


def mapped(function, dtype):
    @ti.kernel
    def run(x: ti.types.ndarray(), out: ti.types.ndarray()):
        for i in x:
            out[i] = function(x[i])

    out = np.zeros(len(X), dtype)
    run(X, out)
    return out


@pytest.mark.parametrize("dtype", [ti.i32, ti.i64])
def test_the_lowest_bit_of_a_long_integer(compiled_arch, dtype):
    out = ti.field(float, (2, 31))

    @ti.kernel
    def run(begin: dtype, value: float):
        for j, k in ti.ndrange(2, (begin, 31)):
            out[j, k] = min(value, -8.0)

    run(2, -9)
    assert (out.to_numpy() == [0, 0] + [-9] * 29).all()


def test_the_bits_of_a_widened_byte(compiled_arch):
    counts = mapped(lambda x: ti.math.popcnt(ti.u16(ti.u8(x))), np.int32)
    assert counts.tolist() == [(x & 255).bit_count() for x in X.tolist()]


def test_a_widening_product_with_the_sign_bit(compiled_arch):
    assert (mapped(lambda x: ti.i64(x) * ti.i64(2**31), np.int64) == X.astype(np.int64) << 31).all()
    assert (mapped(lambda x: ti.i64(x) << 31, np.int64) == X.astype(np.int64) << 31).all()


def test_a_shifted_negation_in_a_sum(compiled_arch):
    assert (mapped(lambda x: (-x >> 3) + x * x, np.int32) == (-X >> 3) + X * X).all()


def test_a_loop_that_counts_up_to_zero(compiled_arch):
    @ti.func
    def total(x):
        result = 0
        for k in range(-40, 1):
            turns = x & 3
            while turns > 0:
                result, turns = result * 3 + k + 1, turns - 1
        return result

    expected = np.zeros_like(X)
    for k, turn in np.ndindex(41, 3):
        expected = np.where(turn < X & 3, expected * 3 + k - 39, expected)
    assert (mapped(total, np.int32) == expected).all()


def test_the_largest_of_some_negations(compiled_arch):
    @ti.func
    def largest(x):
        result = -100
        for k in range(7, x):
            result = max(result, -k)
        return result

    assert (mapped(largest, np.int32) == np.where(X > 7, -7, -100)).all()


@pytest.mark.parametrize("dtype", [ti.f32, ti.f64])
def test_a_division_by_a_constant_zero(compiled_arch, dtype):
    ti.init(compiled_arch, fast_math=False)
    assert (mapped(lambda x: dtype(x + 200) / dtype(-0.0), float) == -np.inf).all()
    assert np.isnan(mapped(lambda x: dtype(x) % dtype(0), float)).all()
