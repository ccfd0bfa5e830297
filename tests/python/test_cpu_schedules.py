"""Loops that the CPU runs in an order, or on a layout, of its own choosing."""

import numpy as np
import pytest
from arrays import small_integers

import raddle as ti


def numbered(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (15, 33), (16, 16), (70, 50), (301, 203)])
def test_a_transposition_visits_each_cell_once(arch, rows, columns):
    @ti.kernel
    def transpose(a: ti.types.ndarray(), b: ti.types.ndarray()):
        for layer, i, j in ti.ndrange(2, (3, a.shape[1]), a.shape[2]):
            b[layer, j, i] += a[layer, i, j]

    a, b = numbered(2, rows + 3, columns), np.ones((2, columns, rows + 3), np.float32)
    transpose(a, b)
    a[:, :3] = 0
    np.testing.assert_array_equal(b, 1 + a.transpose(0, 2, 1))


@pytest.mark.parametrize("components", [2, 3, 4, 9, 16])
def test_vectors_that_stay_interleaved(arch, components):
    x, v, before, turned = (ti.Vector.field(components, ti.f32, 101) for _ in range(4))

    @ti.kernel
    def advance(dt: ti.f32):
        for i in x:
            old = x[i]
            x[i] = ti.min(old + dt * v[i], 500)
            turned[i] = [old[(k + 1) % components] for k in range(components)]
            if i % 3 != 0:
                before[i] = old

    start = numbered(101, components)
    x.from_numpy(start)
    v.from_numpy(start[::-1].copy())
    advance(0.5)
    np.testing.assert_array_equal(x.to_numpy(), np.minimum(start + 0.5 * start[::-1], 500))
    np.testing.assert_array_equal(turned.to_numpy(), np.roll(start, -1, axis=1))
    np.testing.assert_array_equal(before.to_numpy(), np.where(np.arange(101)[:, None] % 3 != 0, start, 0))


@pytest.mark.parametrize("lanes", [2, 4, 8, 16, 32])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_min_and_max_prefer_a_number_to_nan_at_any_width(arch, lanes, dtype):
    @ti.kernel
    def extremes(a: ti.types.ndarray(), b: ti.types.ndarray(), out: ti.types.ndarray()):
        ti.loop_config(lanes=lanes)
        for i in a:
            out[0, i] = ti.min(a[i], b[i])
            out[1, i] = ti.max(a[i], b[i])

    values = np.array([np.nan, -np.inf, -2, -1, 0, 1, 2, np.inf], dtype)
    a, b, out = np.repeat(values, 8), np.tile(values, 8), np.zeros((2, 64), dtype)
    extremes(a, b, out)
    np.testing.assert_array_equal(out, [np.fmin(a, b), np.fmax(a, b)])


@pytest.mark.parametrize("seed", range(12))
def test_updates_of_neighbours(cpu, seed):
    """They are gathered, by a loop that is wider than the user's."""
    dice = np.random.default_rng(seed)
    rank, pad = 1 + seed % 3, 2
    size = dice.choice([0, 1, 3, 20, 37], rank, p=[0.05, 0.15, 0.2, 0.3, 0.3]).tolist()
    shifts = dice.integers(-pad, pad + 1, (3, rank)).tolist()
    start = dice.integers(-9, 9, (2, *(n + 2 * pad for n in size), 2), np.int32)
    in_array = seed % 2 == 0
    cells = (ti.Vector.ndarray if in_array else ti.Vector.field)(2, int, start.shape[:-1])
    cells.from_numpy(start)

    @ti.kernel
    def spread(cells: ti.types.ndarray() if in_array else ti.template(), t: int):
        for position in ti.grouped(ti.ndrange(*[(pad, pad + n) for n in size])):
            amount = cells[t + 1, position]
            cells[t + 1, position] = 0
            for k in ti.static(range(3)):
                if amount.x > k - 4:
                    cells[t, position + shifts[k]][k % 2] += amount.y * (k + 1)

    def window(shift):
        return tuple(slice(pad + s, pad + s + n) for s, n in zip(shift, size, strict=True))

    expected, amounts = start.copy(), start[1][window([0] * rank)]
    expected[1][window([0] * rank)] = 0
    for k, shift in enumerate(shifts):
        expected[0][window(shift)][..., k % 2] += (amounts[..., 0] > k - 4) * amounts[..., 1] * (k + 1)
    spread(cells, 0)
    np.testing.assert_array_equal(cells.to_numpy(), expected)


def test_a_while_that_only_updates_memory_keeps_its_lanes(cpu):
    out = ti.field(int, 100)

    @ti.kernel
    def count_halvings():
        for i in out:
            left = i
            while left > 0:
                out[i] = out[i] + 1
                left //= 2

    count_halvings()
    assert out.to_numpy().tolist() == [i.bit_length() for i in range(100)]
    assert "lanes wide" in ti.remarks(count_halvings)


def test_updates_of_neighbours_in_a_row_that_is_named_in_two_ways(arch):
    cells, terms = ti.field(int, (8, 65)), ti.field(int, 2)

    @ti.kernel
    def spread():
        a, b = terms[0], terms[1]
        row, same_row = (a + 1) + b, (b + 1) + a
        for i in range(64):
            cells[row, i] += 1
            cells[same_row, i + 1] += 10

    terms[0], terms[1] = 1, 2
    spread()
    assert cells.to_numpy()[4].tolist() == [1, *[11] * 63, 10]


@pytest.mark.parametrize("room", [0, 1, 2, 3])
def test_updates_of_neighbours_by_a_loop_that_ends_near_the_largest_index(arch, room):
    cells = ti.field(int, 66)

    @ti.kernel
    def spread(first: int):
        for i in range(first, first + 64):
            cells[i - first] += 1
            cells[i - first + 2] += 10

    spread(2**31 - 1 - room - 64)
    assert cells.to_numpy().tolist() == [1, 1, *[11] * 62, 10, 10]


@pytest.mark.parametrize(("dtype", "gap"), [(ti.u32, -37), (ti.u64, -37), (ti.i32, 2**31 - 37), (ti.i64, 2**63 - 37)])
def test_min_and_max_of_indices_of_which_one_wraps_within_a_gang(arch, dtype, gap):
    least, most = ti.field(dtype, 64), ti.field(dtype, 64)

    @ti.kernel
    def extremes(gap: ti.i64):
        for i in least:
            index = ti.cast(i, dtype)
            other = index + ti.cast(gap, dtype)
            least[i], most[i] = ti.min(index, other), ti.max(index, other)

    extremes(gap)
    indices = np.arange(64, dtype=least.to_numpy().dtype)
    others = indices + np.int64(gap).astype(indices.dtype)
    np.testing.assert_array_equal(least.to_numpy(), np.minimum(indices, others))
    np.testing.assert_array_equal(most.to_numpy(), np.maximum(indices, others))


def test_a_load_follows_a_store_that_waits_for_its_neighbour(arch):
    """The two subscripts become one value only once their branches are flattened."""
    x, seen = ti.Vector.field(3, int, 128), ti.field(int, 64)

    @ti.func
    def place(i, skip):
        j = i
        if skip > 0:
            j = i + skip
        return j

    @ti.kernel
    def interleave(skip: int):
        for i in seen:
            j = place(i, skip)
            x[j].y = i + 1
            first = x[j].x
            x[j].z = 7
            seen[i] = first + x[place(i, skip)].y

    interleave(3)
    assert seen.to_numpy().tolist() == list(range(1, 65))


def test_a_subscript_wraps_before_it_becomes_a_64_bit_offset(cpu):
    @ti.kernel
    def fetch(x: ti.types.ndarray(), now: int, start: int) -> int:
        return x[now - start]

    x = np.zeros(2**30 + 8, np.uint8)  # Only one page is ever touched.
    x[5] = 9
    assert fetch(x, -(2**31) + 2, 2**31 - 3) == 9


def test_a_reversed_range_is_empty_though_the_difference_of_its_bounds_wraps(arch):
    ones, turns = ti.field(int, 64), ti.field(int, 2)

    @ti.kernel
    def count(begin: ti.i64, end: ti.i64):
        for _ in range(1):
            total = 0
            for i in range(begin, end):
                total += ones[i - begin]
            turns[0] = total
        ti.loop_config(block_dim=32)
        for _ in range(begin, end):
            ti.simt.block.sync()
            turns[1] += 1

    ones.fill(1)
    count(2**63 - 1, -(2**63))
    assert turns.to_numpy().tolist() == [0, 0]
    count(2**63 - 41, 2**63 - 1)
    assert turns.to_numpy().tolist() == [40, 40]


@pytest.mark.parametrize("lanes", [2, 8, 64])
def test_a_scatter_keeps_the_signs_of_each_lanes_offset_and_value(arch, lanes):
    keys, values = np.random.default_rng(0).integers(-200, 200, (2, 1 << 14), np.int32)
    sums = ti.field(int, 400, offset=-200)

    @ti.kernel
    def scatter(keys: ti.types.ndarray(), values: ti.types.ndarray()):
        ti.loop_config(lanes=lanes)
        for i in keys:
            sums[keys[i]] += values[i]

    scatter(keys, values)
    assert sums.to_numpy().tolist() == np.bincount(keys + 200, values).tolist()


@pytest.mark.parametrize("lanes", [2, 8, 64])
@pytest.mark.parametrize("shape", [(1, 1), (1, 255), (1, 256), (1, 257), (70, 333), (1, 100_003)])
def test_a_histogram_of_floats_loses_no_update(arch, lanes, shape):
    samples = np.random.default_rng(0).integers(-800, 800, shape).astype(np.float32) / 4
    counts, sums, rows, most = (ti.field(int, 400, offset=-200) for _ in range(4))

    @ti.kernel
    def tally(samples: ti.types.ndarray(), step: int):
        ti.loop_config(lanes=lanes)
        for i, j in samples:
            counts[ti.floor(samples[i, j], int)] += step
        ti.loop_config(lanes=lanes)
        for i, j in samples:
            for turn in range(step):
                sums[ti.floor(samples[i, j], int)] += j * turn
        ti.loop_config(lanes=lanes)
        for i, j in samples:
            rows[ti.floor(samples[i, j], int)] += i
            if j % 3 == 0:
                ti.atomic_max(most[ti.floor(samples[i, j], int)], j)

    tally(samples, 3)
    bins, (i, j) = np.floor(samples).astype(int).ravel() + 200, np.indices(shape).reshape(2, -1)
    for field, weights in (counts, 3 + 0 * i), (sums, 3 * j), (rows, i):
        assert field.to_numpy().tolist() == np.bincount(bins, weights, 400).tolist()
    expected = np.zeros(400)
    np.maximum.at(expected, bins, j * (j % 3 == 0))
    assert most.to_numpy().tolist() == expected.tolist()


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.int64])
@pytest.mark.parametrize("columns", [5, 60, 5000])
def test_lanes_walk_the_rows_of_a_table_to_its_very_end(arch, dtype, columns):
    @ti.kernel
    def hash_rows(table: ti.types.ndarray(), counts: ti.types.ndarray(), hashes: ti.types.ndarray()):
        for i in hashes:
            total = 0
            for k in range(1, counts[i]):
                total = (3 * total + int(table[i, k])) % 1009
            hashes[i] = total

    table, hashes = small_integers(77, columns, dtype=dtype), np.zeros(77, np.int32)
    counts = np.minimum(small_integers(77) * 9, columns)
    hash_rows(table, counts, hashes)
    expected = np.zeros(77, np.int64)
    for k in range(1, counts.max()):
        expected = np.where(k < counts, (3 * expected + table[:, k]) % 1009, expected)
    np.testing.assert_array_equal(hashes, expected)
