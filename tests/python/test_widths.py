"""bf16, and what must work at every width: bit counts and atomics."""

import numpy as np
import pytest

import raddle as ti

pytestmark = pytest.mark.usefixtures("arch")

INTEGERS = [ti.i8, ti.i16, ti.i32, ti.i64, ti.u8, ti.u16, ti.u32, ti.u64]
FLOATS = [ti.f16, ti.bf16, ti.f32, ti.f64]


def test_bf16_rounds_to_nearest_even_and_keeps_nan():
    singles = [0x3F808000, 0x3F818000, 0x3F808001, 0xBF807FFF, 0x7F7FFFFF, 0x7F800000, 0x00018000, 0x80000000]
    wanted = [0x3F80, 0x3F82, 0x3F81, 0xBF80, 0x7F80, 0x7F80, 0x0002, 0x8000]
    values = np.array([*singles, 0x7FC00001, 0xFFFFFFFF] * 4, np.uint32).view(np.float32)
    by_kernel, by_host, bits = ti.field(ti.bf16, 40), ti.ndarray(ti.bf16, 40), ti.field(ti.u16, 40)

    @ti.kernel
    def narrow(source: ti.types.ndarray()):
        for i in source:
            by_kernel[i] = ti.cast(source[i], ti.bf16)
            bits[i] = ti.bit_cast(by_kernel[i], ti.u16)

    narrow(values)
    by_host.from_numpy(values)
    assert bits.to_numpy()[:8].tolist() == wanted
    for array in by_kernel.to_numpy(), by_host.to_numpy():
        assert array.dtype == np.float32
        assert (array[:8].view(np.uint32) >> 16).tolist() == wanted
        assert np.isnan(array[8:10]).all()


def test_bf16_arithmetic_arguments_and_cells(capsys):
    pair = ti.types.vector(2, ti.bf16)
    cells, single = ti.field(pair, 3), ti.field(ti.bf16, ())

    @ti.kernel
    def compute(a: ti.bf16, b: ti.bf16, h: ti.f16) -> tuple[ti.bf16, pair, ti.f32]:
        print(b / ti.bf16(3), ti.sqrt(a))
        cells[1] += b
        return (a + b) - a, cells[1] * cells[2], a + h + ti.f32(ti.f16(ti.bf16(h + h + h)))

    cells.fill(1e30)
    cells[1], cells[2].y, single[None] = [1, 2], 0.5, 257
    lost, product, mixed = compute(256, 1, 1 + 2**-10)
    assert (lost, product.y, mixed, single[None]) == (0, 1.5, 260 + 2**-10, 256)
    assert product.x == pytest.approx(2e30, rel=2**-8)
    assert capsys.readouterr().out == "0.333984 16.000000\n"


def test_bf16_random_numbers_take_every_step_below_one():
    cells = ti.field(ti.bf16, 5000)

    @ti.kernel
    def draw():
        for i in cells:
            cells[i] = ti.random(ti.bf16)

    draw()
    assert (np.unique(cells.to_numpy()) * 256).tolist() == list(range(256))


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_bit_counts_use_the_true_width(dtype):
    width = int(str(dtype)[1:])
    patterns = [
        0,
        2**width - 1,
        *(1 << k for k in range(width)),
        *(0x9E3779B97F4A7C15 * k % 2**width for k in range(20)),
    ]
    unsigned = np.dtype(f"u{width // 8}")
    values = np.array(patterns, unsigned).view(f"{str(dtype)[0]}{width // 8}")
    results = np.zeros((len(values), 5), values.dtype)

    @ti.kernel
    def count(x: ti.types.ndarray(), out: ti.types.ndarray(ti.types.vector(5, dtype))):
        for i in x:
            out[i] = [f(x[i]) for f in (ti.math.popcnt, ti.math.clz, ti.math.ctz, ti.math.ffs, ti.math.reverse)]

    count(values, results)
    for pattern, row in zip(patterns, results.view(unsigned).tolist(), strict=True):
        first = (pattern & -pattern).bit_length()
        reversed_ = int(f"{pattern:0{width}b}"[::-1], 2)
        assert row == [
            pattern.bit_count(),
            width - pattern.bit_length(),
            first - 1 if first else width,
            first,
            reversed_,
        ]


@pytest.mark.parametrize("dtype", INTEGERS + FLOATS, ids=str)
def test_every_atomic_on_scalars_and_matrices(dtype):
    """Neighbouring cells are contended at once, which a narrow atomic made of a wide one must survive."""
    n, has_bits = 60, dtype in INTEGERS
    scalars, matrices, seen = ti.field(dtype, 11), ti.Matrix.field(2, 2, dtype, 11), ti.field(dtype, n)

    @ti.func
    def hammer(x: ti.template(), i):
        ti.atomic_add(x[0], dtype(1))
        ti.atomic_sub(x[1], dtype(1))
        ti.atomic_mul(x[2], dtype(2 if i % 20 == 0 else 1))
        ti.atomic_min(x[3], dtype(i + 3))
        ti.atomic_max(x[4], dtype(i + 3))
        ti.atomic_store(x[5], dtype(9))
        ti.atomic_compare_and_swap(x[6], ti.atomic_load(x[7]), dtype(11))
        if ti.static(has_bits):
            ti.atomic_and(x[8], dtype(~(1 << i % 3) & 127))
            ti.atomic_or(x[9], dtype(1 << i % 5))
            ti.atomic_xor(x[10], dtype(i + 1))

    @ti.kernel
    def run() -> tuple[dtype, dtype]:
        last, local = dtype(0), dtype(2)
        for i in range(n):
            hammer(scalars, i)
            hammer(matrices, i)
            seen[i] = ti.atomic_exchange(last, dtype(i + 1))
        return last, ti.atomic_mul(local, dtype(3)) + ti.atomic_compare_and_swap(local, 6, 1) + local

    start = np.array([1, 100, 3, 50, 50, 0, 5, 5, 127, 64, 0])
    wanted = [61, 40, 24, 3, 62, 9, 11, 5, *([120, 95, 60] if has_bits else start[8:])]
    scalars.from_numpy(start)
    matrices.from_numpy(np.repeat(start, 4).reshape(11, 2, 2))
    last, local = run()
    assert scalars.to_numpy().tolist() == wanted
    assert matrices.to_numpy().ravel().tolist() == np.repeat(wanted, 4).tolist()
    assert (sorted([last, *seen.to_numpy()]), local) == (list(range(n + 1)), 9)


@pytest.mark.parametrize("lanes", [2, 4, 16, 64])
@pytest.mark.parametrize("narrow", [ti.u8, ti.i16, ti.bf16, ti.i32], ids=str)
def test_a_narrowing_store_by_one_last_lane_spares_its_neighbours(narrow, lanes):
    wide, cells = ti.field(ti.i64 if narrow == ti.i32 else ti.i32, 130), ti.field(narrow, (2, 130))
    wide.from_numpy(np.arange(130))
    cells.fill(99)
    # The second count leaves one lane in a part of a gang that takes several registers.
    counts = lanes + 1, lanes + lanes // 2 + 1

    @ti.kernel
    def narrowed():
        ti.loop_config(lanes=lanes)
        for i in range(counts[0]):
            cells[0, i] = ti.cast(wide[i] + i, narrow)
        ti.loop_config(lanes=lanes)
        for i in range(counts[1]):
            cells[1, i] = ti.cast(wide[i] + i, narrow)

    narrowed()
    assert cells.to_numpy().tolist() == [[2 * i if i < count else 99 for i in range(130)] for count in counts]


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32, np.int64])
@pytest.mark.parametrize("takes_abs", [True, False])
def test_abs_and_negation_of_the_least_integer_stay_negative(dtype, takes_abs):
    @ti.kernel
    def rectify(x: ti.types.ndarray(), wide: ti.types.ndarray()):
        for i in x:
            size = abs(x[i]) if ti.static(takes_abs) else -x[i]
            wide[i] = size
            x[i] = ti.max(size, x[i] - x[i])

    least = np.iinfo(dtype).min
    x, wide = np.array([least, -3], dtype), np.zeros(2, np.int64)
    rectify(x, wide)
    assert (x.tolist(), wide.tolist()) == ([0, 3], [least, 3])
