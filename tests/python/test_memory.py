"""What Raddle holds beside the user's data."""

import tracemalloc

import numpy as np
import pytest

import raddle as ti


@pytest.mark.parametrize("shape", [(3_000_001,), (1, 1500, 2001), (2001, 1500)])
def test_converting_makes_no_second_copy(cpu, shape):
    x = ti.field(ti.f32, shape, offset=(-2,) * len(shape))
    values = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
    tracemalloc.start()
    x.from_numpy(values)
    writing = tracemalloc.get_traced_memory()[1]
    back = x.to_numpy(np.int32)
    reading = tracemalloc.get_traced_memory()[1] - back.nbytes
    tracemalloc.stop()
    assert max(writing, reading) < values.nbytes / 2
    assert back.dtype == np.int32
    assert (back == values).all()


def test_large_conversions_of_vectors_blocks_and_overlapping_arrays(arch):
    n = 1200
    values = np.arange(n * n).reshape(n, n)
    blocked, square, pairs = ti.field(ti.i32), ti.field(ti.i32, (n, n)), ti.Vector.field(2, ti.i32, (n, n // 2))
    ti.root.dense(ti.ij, n // 8).dense(ti.ij, 8).place(blocked)
    for x, given in (blocked, values), (square, values.T), (pairs, values.reshape(n, -1, 2)):
        x.from_numpy(given)
        assert (x.to_numpy(np.float64) == given).all()
    if arch not in ti.gpu:
        square.from_numpy(np.from_dlpack(square).T)
        assert (square.to_numpy() == values).all()


def test_the_workers_copies_of_scatter_targets_are_bounded():
    ti.init(ti.cpu, cpu_max_num_threads=64)
    cells, count = 200_000, 2_000_000
    first, second = ti.field(ti.i32, cells), ti.field(ti.i32, cells)

    @ti.kernel
    def scatter():
        for _ in ti.static(range(3)):
            for i in range(count):
                first[i * 7 % cells] += 1
                ti.atomic_max(second[i * 7 % cells], i % cells)

    data = ti.profiler.allocated_bytes() + 8 * cells
    scatter()
    assert 64 * 4 * cells < ti.profiler.allocated_bytes() < data + (72 << 20)
    assert (first.to_numpy() == 3 * count // cells).all()
    assert (second.to_numpy()[np.arange(cells) * 7 % cells] == np.arange(cells)).all()
