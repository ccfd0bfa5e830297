"""Kernels so long that they are compiled in parts."""

import shutil
import subprocess

import numpy as np
import pytest

import raddle as ti
from raddle import _native

N = 37


def has_parts(kernel, *arguments):
    """Vulkan's drivers inline everything, so there a task stays whole."""
    return ti.cfg.arch == ti.vulkan or "part1" in ti.assembly(kernel, *arguments)


def test_values_and_local_arrays_cross_the_parts_of_a_long_loop(compiled_arch):
    x, y = ti.field(ti.i32, N), ti.field(ti.i64, N)
    length = 500 if compiled_arch == ti.cuda else 180

    def step(i, start, n):
        kept = [start ^ k for k in range(40)]
        table, wide, is_odd = [0] * 20, 0, start % 2 == 1
        for turn in range(n):
            for k in range(length):
                table[(i + k) % 20] ^= start
                if start & 4:
                    start = (start * 5 + kept[k % 40] + table[k % 20]) & 0xFFFF
                else:
                    start += 3 if is_odd else k
                wide += start << 20
            if (turn + i) % 3 == 2:
                break
        return wide + sum(kept)

    @ti.kernel
    def run(n: int):
        for i in x:
            start = x[i]
            kept = [start ^ k for k in range(40)]
            table, wide, is_odd = ti.Vector.zero(int, 20), ti.i64(0), start % 2 == 1
            for turn in range(n):
                for k in ti.static(range(length)):
                    table[(i + k) % 20] ^= start
                    if start & 4:
                        start = (start * 5 + kept[k % 40] + table[k % 20]) & 0xFFFF
                    else:
                        start += 3 if is_odd else k
                    wide += ti.i64(start) << 20
                if (turn + i) % 3 == 2:
                    break
            y[i] = wide + sum(kept)

    x.from_numpy(np.arange(N, dtype=np.int32) * 7)
    assert has_parts(run, 3)
    run(3)
    assert y.to_numpy().tolist() == [step(i, 7 * i, 3) for i in range(N)]


def test_a_long_chain_of_early_exits(compiled_arch):
    x = ti.field(ti.i32, N)
    length = 70 if "llvmpipe" in ti.cfg.device_name else 100

    @ti.pyfunc
    def search(v):
        for k in ti.static(range(length)):
            for j in ti.static(range(12)):
                v = (v * 3 + j) & 0xFFFF
            if v % 97 == k:
                return v + k
        return -v

    @ti.kernel
    def run() -> int:
        for i in x:
            x[i] = search(i)
        return search(x[5])

    assert run() == search(search(5))
    assert x.to_numpy().tolist() == [search(i) for i in range(N)]


@ti.kernel
def long_histogram(x: ti.types.ndarray(ti.i32, 1), bins: ti.template(), length: ti.template()) -> int:
    total = 0
    ti.loop_config(block_dim=1024)
    for i in range(N):
        v = 0
        for k in ti.static(range(length)):
            v = v * 3 + x[i + k] & 0xFF
            if ti.static(k % 100 == 0):
                bins[v % 16] += 1
        total += v
    return total


def test_reductions_and_scatters_in_parts(compiled_arch):
    length = 2000 if compiled_arch == ti.cuda else 900
    x, bins = np.arange(N + length, dtype=np.int32) ** 2, ti.field(int, 16)
    v, expected = np.zeros(N, int), np.zeros(16, int)
    for k in range(length):
        v = v * 3 + x[k : k + N] & 0xFF
        expected += np.bincount(v % 16, minlength=16) * (k % 100 == 0)
    assert has_parts(long_histogram, x, bins, length)
    assert long_histogram(x, bins, length) == v.sum()
    assert (bins.to_numpy() == expected).all()


@pytest.mark.skipif(not shutil.which("ptxas"), reason="no ptxas")
def test_the_ptx_of_parts_assembles(cpu):
    tasks = _native.describe(long_histogram, (np.zeros(N, np.int32), ti.field(int, 16), 2000), _native.Action.show_ptx)
    ptx = max(tasks, key=len)
    assert "part1" in ptx
    subprocess.run(["ptxas", "-c", "-O0", "-arch=sm_90", "-o", "/dev/null", "-"], input=ptx.encode(), check=True)


@pytest.mark.parametrize(("kind", "is_cut"), [("chain", False), ("branches", True), ("stores", True), ("live", True)])
def test_a_gpu_task_is_cut_early_only_if_it_would_be_slow_to_assemble(cpu, kind, is_cut):
    x = ti.field(ti.f32, 1000)

    @ti.kernel
    def run(start: int):
        v = x[start]
        values = [v + k for k in range(900)]
        for k in ti.static(range(300)):
            v = v * values[k] + values[k + 300] * values[k + 600] if ti.static(kind == "live") else v * v + k
            if ti.static(kind == "stores"):
                x[k], x[k + 300] = v, v
            if ti.static(kind == "branches"):
                if v > 0:
                    x[k] = v
        x[0] = v

    (ptx,) = _native.describe(run, (0,), _native.Action.show_ptx)
    assert ("part1" in ptx) == is_cut


def test_arrays_declared_in_unrolled_code_take_turns_with_one_storage(arch):
    x = ti.field(ti.i32, N)

    @ti.pyfunc
    def look_up(v):
        lasting = ti.Vector([j * v for j in range(17)])
        for k in ti.static(range(12)):
            first = ti.Vector([v + j for j in range(17)])
            for turn in range(v % 3 + 1):
                second = ti.Vector([first[(v + turn) % 17] ^ j for j in range(17)])
                first[turn] += second[(v + k) % 17]
            v = (first[v % 17] + lasting[(v + k) % 17]) & 0xFFF
        return v

    @ti.kernel
    def run() -> int:
        for i in x:
            x[i] = look_up(i)
        return look_up(x[5])

    assert run() == look_up(look_up(5))
    assert x.to_numpy().tolist() == [look_up(i) for i in range(N)]


def test_a_scalar_that_grows_from_loop_to_loop(arch):
    x = ti.field(ti.i32, (12, 4))

    @ti.kernel
    def run(seed: int):
        v = seed
        for row in ti.static(range(12)):
            for k in ti.static(range(10)):
                v = (v * 3 + k) & 0xFFF
            for i in range(4):
                x[row, i] = v + i

    run(1)
    v, expected = 1, []
    for _ in range(12):
        for k in range(10):
            v = (v * 3 + k) & 0xFFF
        expected.append([v + i for i in range(4)])
    assert x.to_numpy().tolist() == expected
