"""Patterns that a driver compiles wrongly if it recognises them. Random kernels found each."""

import numpy as np
import pytest

import raddle as ti


@pytest.fixture
def exact(arch):
    ti.init(arch, fast_math=False, verify_ir=True)


@pytest.mark.parametrize("dtype", [ti.u8, ti.i8, ti.u16, ti.i16])
def test_a_narrow_maximum_that_is_compared_with_its_bound(exact, dtype):
    is_least = ti.field(ti.f32, 12, offset=-3)

    @ti.kernel
    def compare(first: int):
        ti.loop_config(parallelize=1)
        for i in range(first, 9):
            one = ti.cast(1, dtype)
            is_least[i] = 5.0 if ti.max(ti.cast(i, dtype) | one, one) == one else -1.0

    compare(-3)
    odd = np.arange(-3, 9).astype(ti.field(dtype, ()).to_numpy().dtype) | 1
    np.testing.assert_array_equal(is_least.to_numpy(), np.where(odd <= 1, 5, -1))


def test_a_negated_flag_is_a_negative_zero(exact):
    flags, counts, signs = ti.field(ti.u1, 8), ti.field(int, 8), ti.field(ti.f32, 8)

    @ti.kernel
    def negate():
        for i in flags:
            negated = -ti.cast(flags[i], ti.f32)
            counts[i] = int(negated * 8)
            signs[i] = ti.cast(negated, ti.bf16) * ti.cast(0, ti.bf16)

    flags[3] = True
    negate()
    assert counts.to_numpy().tolist() == [0, 0, 0, -8, 0, 0, 0, 0]
    assert np.signbit(signs.to_numpy()).all()


def test_a_complement_plus_one_wraps_before_it_is_widened(exact):
    narrow, wide = ti.field(ti.i8, 3), ti.field(int, 3)

    @ti.kernel
    def negate(x: ti.i8, shift: int):
        for i in narrow:
            narrow[i] = ~x + ti.i8(1)
            wide[i] = ti.i32(narrow[i]) << shift

    for x, negated in (-128, -128), (-5, 5), (127, -127):
        negate(x, 2)
        assert wide.to_numpy().tolist() == [4 * negated] * 3


@pytest.mark.parametrize("channel", range(3))
def test_sixty_four_bytes_are_spread_over_one_channel(exact, channel):
    """With AVX-512's VBMI, LLVM 22 could loop for ever over the last, short gang."""
    grey, pixels = ti.field(ti.u8, 137), ti.Vector.field(3, ti.u8, 137)

    @ti.kernel
    def paint():
        ti.loop_config(lanes=64)
        for i in grey:
            pixels[i][channel] = grey[i] ^ ti.u8(1)

    grey.from_numpy(levels := np.arange(137, dtype=np.uint8))
    paint()
    np.testing.assert_array_equal(pixels.to_numpy(), np.outer(levels ^ 1, np.arange(3) == channel))
