"""Reductions, scans, compaction and sorts."""

import numpy as np
import pytest

import raddle as ti
from raddle.algorithms import PrefixSumExecutor, compact, parallel_sort, reduce, scan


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


@pytest.mark.parametrize(
    ("op", "dtype", "combine", "start"),
    [
        ("add", ti.f32, np.add, 0),
        ("mul", ti.u8, np.multiply, 1),
        ("min", ti.f64, np.minimum, np.inf),
        ("max", ti.i32, np.maximum, -(2**31)),
        ("xor", ti.i64, np.bitwise_xor, 0),
    ],
)
def test_reductions_and_scans_with_any_combiner(arch, op, dtype, combine, start):
    for length in 0, 1, 1000, 9001:
        numbers = (np.random.default_rng(length).integers(-99, 99, length) | 1).astype(dtype._numpy)
        running = combine.accumulate(np.r_[np.array([start], numbers.dtype), numbers], dtype=numbers.dtype)
        cells, before = ndarray_of(dtype, numbers), ti.ndarray(dtype, length)
        assert reduce(cells, op) == running[-1]
        scan(cells, op, exclusive=True, out=before)
        scan(cells, op)
        np.testing.assert_array_equal(before.to_numpy(), running[:-1])
        np.testing.assert_array_equal(cells.to_numpy(), running[1:])


def test_a_reduction_of_vectors_gives_a_vector(arch):
    points, numbers = ti.Vector.field(3, float, 500), np.random.default_rng(0).random((500, 3), np.float32)
    points.from_numpy(numbers)
    np.testing.assert_array_equal(reduce(points, "max").to_numpy(), numbers.max(axis=0))


def test_a_reduction_of_vectors_keeps_their_type(cpu):
    cells = ti.Vector.ndarray(2, ti.u64, 1)
    cells.from_numpy(np.array([[2**63 + 1, 1]], np.uint64))
    total = reduce(cells).to_numpy()
    assert (total.dtype, total.tolist()) == (np.uint64, [2**63 + 1, 1])


def check_compaction(length, room):
    generator = np.random.default_rng(length)
    numbers, flags = generator.random((length, 2), np.float32), generator.integers(0, 3, length, np.uint8)
    cells, out = ndarray_of(ti.math.vec2, numbers), ti.ndarray(ti.math.vec2, room)
    assert compact(cells, ndarray_of(ti.u8, flags), out) == np.count_nonzero(flags)
    kept = numbers[flags != 0][:room]
    np.testing.assert_array_equal(out.to_numpy(), np.pad(kept, ((0, room - len(kept)), (0, 0))))


def test_a_compaction_keeps_order_and_stops_when_full(arch):
    for length, room in (0, 3), (1, 1), (700, 700), (9001, 100):
        check_compaction(length, room)


def test_what_cannot_be_combined_or_written_is_refused(cpu):
    floats, integers = ti.field(float, 8), ti.field(int, 8)
    for message, attempt in {
        "op must be one of add, mul": lambda: reduce(floats, "sum"),
        "cannot reduce or scan f32 with `bit_or`": lambda: scan(floats, "or"),
        "a sum needs numbers, not u1": lambda: reduce(ti.field(ti.u1, 8)),
        "a scan of f32 cannot write i32": lambda: scan(floats, out=integers),
        "a scan of 8 cells writes as many, not 4": lambda: scan(floats, out=ti.field(float, 4)),
        "that a scan reads and writes must not overlap": lambda: scan(floats[:6], out=floats[2:]),
        "that a compaction reads and writes must not overlap": lambda: compact(floats, integers, floats),
        "a compaction of 8 cells needs a scalar flag for each": lambda: compact(floats, integers[:3], floats),
    }.items():
        with pytest.raises(ti.RaddleArgumentError, match=message):
            attempt()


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
    check_sort(ti.i32, numbers * 2_000_003 - 2**29)
    check_compaction(len(numbers), len(numbers))
    cells = ndarray_of(ti.i32, numbers)
    assert reduce(cells) == numbers.sum()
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


@pytest.mark.parametrize("layout", [ti.Layout.AOS, ti.Layout.SOA])
def test_the_arrays_of_a_sort_overlap_only_cell_for_cell(layout, cpu):
    pairs = ti.Vector.field(2, int, 3, layout=layout)
    pairs.from_numpy(np.array([[1, 9], [2, 7], [3, 8]]))
    parallel_sort(pairs.get_scalar_field(1), pairs)
    assert pairs.to_numpy().tolist() == [[2, 7], [3, 8], [1, 9]]

    cells = ndarray_of(ti.i32, np.array([5, 0, 3, 1, 4, 2]))
    parallel_sort(cells[::2], cells[1::2])
    assert cells.to_numpy().tolist() == [3, 1, 4, 2, 5, 0]
    parallel_sort(cells, cells)
    for values in cells[2:], cells[3::-1]:
        with pytest.raises(ti.RaddleArgumentError, match="the arrays of a sort must not overlap"):
            parallel_sort(cells[:4], values)
    assert cells.to_numpy().tolist() == [0, 1, 2, 3, 4, 5]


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
        (lambda: parallel_sort(np.zeros(3)), "expected a field or a ti.ndarray"),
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
