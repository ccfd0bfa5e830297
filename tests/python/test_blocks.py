"""Blocks of threads: launches, shared arrays, barriers and what blocks work out together."""

import numpy as np
import pytest

import raddle as ti

block = ti.simt.block


def numbers(count, seed=0):
    return np.random.default_rng(seed).integers(-50, 50, count).astype(np.int32)


def by_block(values, size):
    return [values[start : start + size] for start in range(0, len(values), size)]


def test_a_launch_gives_each_thread_its_position(arch):
    seen = ti.Vector.field(4, int, shape=(2, 3, 5, 3, 2, 7))

    @ti.kernel
    def note(layers: int):
        for b, t in ti.simt.launch((layers, 3, 5), (3, 2, 7)):
            seen[b, t] = [block.block_idx(), block.thread_idx(), block.grid_dim(), block.block_dim()]

    note(2)
    blocks, threads = np.meshgrid(np.arange(30), np.arange(42), indexing="ij")
    expected = np.stack([blocks, threads, np.full_like(blocks, 30), np.full_like(blocks, 42)], axis=-1)
    np.testing.assert_array_equal(seen.to_numpy().reshape(30, 42, 4), expected)
    seen.fill(-1)
    note(0)
    assert (seen.to_numpy() == -1).all()


@pytest.mark.parametrize("count", [0, 1, 64, 150])
@pytest.mark.parametrize("size", [64, 24])
def test_a_short_last_block_still_meets_at_its_barriers(arch, count, size):
    @ti.kernel
    def reverse(x: ti.types.ndarray(), n: int):
        ti.loop_config(block_dim=size)
        for i in range(n):
            pad = block.SharedArray((size,), ti.i32)
            t = block.thread_idx()
            pad[t] = x[i]
            block.sync()
            x[i] = pad[min(n - (i - t), size) - 1 - t] + 1000 * (block.global_thread_idx() - i)

    x = numbers(200)
    expected = np.concatenate([*(part[::-1] for part in by_block(x[:count], size)), x[count:]])
    reverse(x, count)
    np.testing.assert_array_equal(x, expected)


def test_a_loop_over_a_grid_is_cut_into_blocks_in_order(arch):
    @ti.kernel
    def number(x: ti.types.ndarray()):
        ti.loop_config(block_dim=32)
        for i, j in ti.ndrange((1, x.shape[0]), (2, x.shape[1])):
            x[i, j] = block.block_idx() * 100 + block.thread_idx()

    x = np.zeros((8, 13), np.int32)
    number(x)
    order = np.arange(77).reshape(7, 11)
    np.testing.assert_array_equal(x[1:, 2:], order // 32 * 100 + order % 32)


def test_a_tiled_sum_keeps_variables_and_local_arrays_across_barriers(arch):
    n, size = 96, 32

    @ti.kernel
    def interact(x: ti.types.ndarray(), out: ti.types.ndarray(), tiles: int):
        ti.loop_config(block_dim=size)
        for i in range(n):
            pad = block.SharedArray(size, ti.math.ivec2)
            a, b = x[i], 1
            counts = ti.Vector.zero(int, 20)
            for tile in range(tiles):
                pad[i % size] = [x[tile * size + i % size], tile]
                block.sync()
                for j in range(size):
                    counts[(pad[j].x + i) % 20] += pad[j].y + 1
                a, b = b, a + pad[(i + 1) % size].x
                block.sync()
            out[i, 0], out[i, 1], out[i, 2] = a, b, counts[i % 20]

    x, out = numbers(n), np.zeros((n, 3), np.int32)
    interact(x, out, 3)
    for i in range(n):
        a, b = x[i], 1
        for tile in range(3):
            a, b = b, a + x[tile * size + (i + 1) % size]
        assert list(out[i]) == [a, b, sum(j // size + 1 for j in range(n) if x[j] % 20 == 0)]


def test_a_tree_reduction_loops_over_its_barriers(arch):
    @ti.kernel
    def total(x: ti.types.ndarray()) -> int:
        result = 0
        ti.loop_config(block_dim=64)
        for i in x:
            pad, t, stride = block.SharedArray(64, int), i % 64, 32
            pad[t] = x[i]
            while stride > 0:
                block.sync()
                if t < stride and i + stride < x.shape[0]:
                    pad[t] += pad[t + stride]
                stride //= 2
            if t == 0:
                result += pad[0]
        return result

    x = numbers(300)
    assert total(x) == x.sum()


def test_barriers_under_conditions_that_only_the_data_settles(arch):
    @ti.kernel
    def rotate(x: ti.types.ndarray(), turns: ti.types.ndarray()):
        for b, t in ti.simt.launch(3, 40):
            pad = block.SharedArray(40, int)
            value, done = x[b, t], 0
            if turns[b, t] > 0:
                for _ in range(turns[b, t]):
                    pad[t] = value
                    block.sync()
                    value = pad[(t + 1) % 40]
                    block.sync()
                    done += 1
                    if done == turns[b, t] // 2 + 2:
                        break
            else:
                block.sync()
                value = -value
            x[b, t] = value

    x = numbers(120).reshape(3, 40)
    expected = [np.roll(x[0], -3), -x[1], np.roll(x[2], -7)]
    rotate(x, np.repeat(np.array([[3], [0], [10]], np.int32), 40, axis=1))
    np.testing.assert_array_equal(x, expected)


@pytest.mark.parametrize("count", [200, 256])
def test_votes_reductions_and_scans_of_a_block(arch, count):
    out = ti.Vector.field(8, int, shape=count)

    @ti.kernel
    def collect(x: ti.types.ndarray()):
        for i in range(count):
            v = x[i]
            votes = block.sync_count_nonzero(v > 0), block.sync_all_nonzero(v > -50), block.sync_any_nonzero(v == 49)
            both = block.reduce_max(ti.Vector([v, -v]))
            out[i] = [*votes, both.x, both.y, block.reduce_add(v), block.inclusive_add(v), block.exclusive_xor(v)]

    x = numbers(count)
    x[:128] = np.clip(x[:128], -49, 48)
    x[130:132] = -50, 49
    collect(x)
    for part, got in zip(by_block(x, 128), by_block(out.to_numpy(), 128), strict=True):
        same = [(part > 0).sum(), (part > -50).all(), (part == 49).any(), part.max(), -part.min(), part.sum()]
        np.testing.assert_array_equal(got[:, :6], np.tile(same, (len(part), 1)))
        np.testing.assert_array_equal(got[:, 6], np.cumsum(part))
        np.testing.assert_array_equal(got[:, 7], np.bitwise_xor.accumulate(part) ^ part)


def test_a_block_reduces_over_the_threads_that_come(arch):
    @ti.kernel
    def smallest(x: ti.types.ndarray(), n: int):
        for b, t in ti.simt.launch(2, 128):
            if b * 128 + t < n:
                x[b * 128 + t] = block.reduce_min(x[b * 128 + t])

    x = np.random.default_rng(1).uniform(5, 9, 140).astype(np.float32)
    expected = np.concatenate([np.full(len(part), part.min()) for part in by_block(x, 128)])
    smallest(x, len(x))
    np.testing.assert_array_equal(x, expected)


def test_atomics_on_shared_memory(arch):
    @ti.kernel
    def histogram(x: ti.types.ndarray(), counts: ti.types.ndarray(), peaks: ti.types.ndarray()):
        for b, t in ti.simt.launch(4, 64):
            bins, peak = block.SharedArray(16, int), block.SharedArray(1, float)
            if t < 16:
                bins[t], peak[0] = 0, -100.0
            block.sync()
            bins[x[b * 64 + t] % 16] += 1
            ti.simt.atomic_max(peak[0], x[b * 64 + t], scope="block")
            block.sync()
            if t < 16:
                counts[t] += bins[t]
                peaks[b] = peak[0]

    x, counts, peaks = numbers(256), np.zeros(16, np.int32), np.zeros(4, np.float32)
    histogram(x, counts, peaks)
    np.testing.assert_array_equal(counts, np.bincount(x % 16, minlength=16))
    np.testing.assert_array_equal(peaks, x.reshape(4, 64).max(axis=1))


def test_the_last_block_sees_what_the_others_released(arch):
    blocks = 50
    partial, finished, total = ti.field(int, shape=blocks), ti.field(int, shape=()), ti.field(int, shape=())

    @ti.kernel
    def add(x: ti.types.ndarray()):
        for b, t in ti.simt.launch(blocks, 32):
            ours = block.reduce_add(x[b * 32 + t])
            if t == 0:
                partial[b] = ours
                if ti.simt.atomic_add(finished[None], 1, order="acquire_release") == blocks - 1:
                    for k in range(blocks):
                        total[None] += partial[k]
                    ti.simt.grid.memfence()
                    seen = ti.simt.atomic_load(finished[None], order="acquire")
                    if ti.simt.atomic_compare_and_swap(finished[None], seen, -1) == blocks:
                        ti.simt.atomic_store(partial[0], 7, order="release")

    x = numbers(blocks * 32)
    add(x)
    assert (total[None], finished[None], partial[0]) == (x.sum(), -1, 7)


def test_a_block_may_have_all_the_shared_memory(arch):
    words = ti.simt.properties().shared_bytes // 4

    @ti.kernel
    def fill(out: ti.types.ndarray()):
        for _, t in ti.simt.launch(1, 32):
            first, second = block.SharedArray(words // 2, int), block.SharedArray(words // 2, int)
            first[words // 2 - 1 - t], second[words // 2 - 1 - t] = t, 100 * t
            block.sync()
            out[t] = first[words // 2 - 32 + t] + second[words // 2 - 32 + t]

    out = np.zeros(32, np.int32)
    fill(out)
    np.testing.assert_array_equal(out, 101 * np.arange(32)[::-1])


def test_random_numbers_do_not_depend_on_blocks(arch):
    def draws(uses_blocks):
        ti.init(arch, random_seed=3)

        @ti.kernel
        def draw(x: ti.types.ndarray()):
            for i in x:
                x[i] = ti.random()
                if ti.static(uses_blocks):
                    block.sync()
                x[i] += ti.random()

        x = np.zeros(200, np.float32)
        draw(x)
        return x

    np.testing.assert_array_equal(draws(True), draws(False))


def test_a_stray_subscript_of_a_shared_array_is_reported(arch):
    ti.init(arch, debug=True)

    @ti.kernel
    def stray(n: int):
        for _, t in ti.simt.launch(1, 32):
            pad, k = block.SharedArray(32, int), 0
            while k < n:
                pad[t + k] = 1
                block.sync()
                k += 1

    stray(1)
    with pytest.raises(ti.RaddleAssertionError, match=r"index \[32\] is out of range"):
        stray(2)
