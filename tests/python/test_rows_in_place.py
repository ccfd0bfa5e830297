"""Loops that read one row of an array while they write another, or the same one further along."""

import numpy as np
import pytest
from arrays import small_integers

import raddle as ti

Array = ti.types.ndarray()


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.int64])
@pytest.mark.parametrize("step", [1, 3])
def test_turns_keep_their_order_at_any_run_time_distance(arch, dtype, step):
    @ti.kernel
    def mix(a: Array, to: int, first: int, second: int) -> ti.i64:
        total = ti.i64(0)
        ti.loop_config(serialize=True)
        for k in range(70):
            a[to + step * k] = ti.cast(a[first + step * k] + a[second + step * k] + 1, a.dtype)
            total += a[first + step * k]
        return total

    for distance in [0, 1, 2, 3, 4, 7, 8, 15, 16, 17, 21, 24, 45, 47, 48, 49]:
        for first, second in (100 - distance, 200), (0, 100 + distance):
            a = small_integers(420, dtype=dtype)
            expected, total = a.copy(), 0
            for k in range(0, 70 * step, step):
                with np.errstate(over="ignore"):
                    expected[100 + k] = expected[first + k] + expected[second + k] + 1
                total += int(expected[first + k])
            assert (mix(a, 100, first, second) - total) % 2**64 == 0
            np.testing.assert_array_equal(a, expected)


@pytest.mark.parametrize("length", [3, 4, 8, 15, 16, 17, 40])
def test_each_row_is_made_from_the_last(arch, length):
    table = ti.field(int, 400)

    @ti.kernel
    def fill():
        ti.loop_config(serialize=True)
        for k in range(length + 1, 400):
            table[k] += (table[k - length] + table[k - length - 1]) % 1000

    expected = small_integers(400)
    table.from_numpy(expected)
    fill()
    for k in range(length + 1, 400):
        expected[k] += (expected[k - length] + expected[k - length - 1]) % 1000
    np.testing.assert_array_equal(table.to_numpy(), expected)


@ti.kernel
def eliminate(a: Array, k: int):
    for i in range(k + 1, a.shape[0]):
        factor = a[i, k]
        for j in range(k + 1, a.shape[1]):
            a[i, j] -= factor * a[k, j]


@pytest.mark.parametrize("size", [5, 53])
def test_elimination(arch, size):
    a = small_integers(size, size)
    expected = a.copy()
    for k in range(size):
        eliminate(a, k)
        expected[k + 1 :, k + 1 :] -= np.outer(expected[k + 1 :, k], expected[k, k + 1 :])
    np.testing.assert_array_equal(a, expected)


def test_elimination_runs_along_its_rows_with_no_atomics(cpu):
    remarks = ti.remarks(eliminate, small_integers(50, 50), 0)
    assert "turns run on" in remarks
    assert "atomic" not in remarks


@pytest.mark.parametrize("dtype", [ti.u8, ti.f32])
def test_one_colour_of_a_grid_is_updated_from_the_other(arch, dtype):
    grid = ti.field(dtype, (40, 45))

    @ti.kernel
    def relax():
        for i, j in ti.ndrange((1, 39), (1, 44)):
            if (i + j) % 2 == 0:
                grid[i, j] += grid[i - 1, j] + grid[i + 1, j] + grid[i, j - 1] + grid[i, j + 1]

    start = small_integers(40, 45)
    grid.from_numpy(start)
    relax()
    around = np.pad(start[:-2, 1:-1] + start[2:, 1:-1] + start[1:-1, :-2] + start[1:-1, 2:], 1)
    np.testing.assert_array_equal(grid.to_numpy(), start + around * (np.indices(start.shape).sum(0) % 2 == 0))


def test_a_triangular_solve_has_rows_shorter_and_longer_than_a_gang(arch):
    @ti.kernel
    def solve(lower: Array, x: Array):
        for system in range(x.shape[0]):
            for i in range(x.shape[1]):
                rest = x[system, i]
                for j in range(i):
                    rest -= lower[i, j] * x[system, j]
                x[system, i] = rest % 1000

    lower, x = small_integers(40, 40), small_integers(3, 40)
    expected = x.copy()
    solve(lower, x)
    for i in range(40):
        expected[:, i] = (expected[:, i] - expected[:, :i] @ lower[i, :i]) % 1000
    np.testing.assert_array_equal(x, expected)


def test_lanes_go_to_chains_of_indices_and_not_to_light_ragged_rows(cpu):
    @ti.kernel
    def find_roots(parents: Array, roots: Array):
        for i in roots:
            node = i
            while parents[node] != node:
                node = parents[node]
            roots[i] = node

    @ti.kernel
    def sum_others(starts: Array, columns: Array, x: Array, sums: Array):
        for i in sums:
            total = 0
            for k in range(starts[i], starts[i + 1]):
                if columns[k] != i:
                    total += x[columns[k]]
            sums[i] = total

    arrays = [small_integers(9) for _ in range(4)]
    assert "lanes wide" in ti.remarks(find_roots, *arrays[:2])
    assert "1 lane wide" in ti.remarks(sum_others, *arrays)
