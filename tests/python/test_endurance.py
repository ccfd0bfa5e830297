"""Long runs, huge sizes, and running out of memory."""

import ctypes
import gc
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import raddle as ti
from raddle import tensor as xp

#: The tests below take this share of their full count.
shares = pytest.mark.parametrize("share", [0.02, pytest.param(1, marks=pytest.mark.sweep)])


def footprint():
    """Resident bytes, mappings, threads and open files."""
    ti.sync()
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    me = Path("/proc/self")
    resident = 4096 * int((me / "statm").read_text().split()[1])
    return np.array(
        [
            resident,
            (me / "maps").read_text().count("\n"),
            *(len(list((me / name).iterdir())) for name in ("task", "fd")),
        ]
    )


def assert_flat(work, count, queue_bytes=0):
    for _ in range(int(count / 4)):
        work()
    before = footprint()
    for _ in range(int(count)):
        work()
    growth = footprint() - before
    assert (growth <= [(4 << 20) + queue_bytes, 16, 0, 0]).all(), growth


@ti.kernel
def increment(x: ti.template(), amount: int):
    for i in x:
        assert amount > 0
        x[i] += amount


@shares
def test_a_million_launches(compiled_arch, share):
    x = ti.field(int, 8)
    queue_bytes = 10 << 20 if compiled_arch == ti.vulkan else 0  # The host may be 16,384 launches ahead, or none.
    assert_flat(lambda: increment(x, 1), 1_000_000 * share, queue_bytes)
    assert x[7] == 1_250_000 * share


@shares
def test_ten_thousand_fields(compiled_arch, share):
    def use_once():
        x = ti.field(int, 50_000)
        increment(x, 2)
        assert x[49_999] == 2

    assert_flat(use_once, 10_000 * share)
    assert ti.profiler.allocated_bytes() < 1 << 20


@shares
def test_a_thousand_rounds_of_init(arch, share):
    def start_again():
        ti.init(arch, debug=True)
        x = ti.field(int, 1000)
        increment(x, 3)
        assert x[999] == 3
        assert int(xp.sum(xp.arange(5))) == 10

    assert_flat(start_again, 1000 * share)


@pytest.mark.sweep
def test_three_billion_cells(compiled_arch):
    n = 3_000_000_000

    @ti.kernel
    def number(x: ti.template()):
        for i in x:
            x[i] = ti.u8(i % 251)

    @ti.kernel
    def total(x: ti.template()) -> ti.i64:
        result = ti.i64(0)
        for i in x:
            result += x[i]
        return result

    try:
        x = ti.field(ti.u8, n)
    except ti.RaddleRuntimeError as error:
        if "this Vulkan driver allocates at most" in str(error):
            pytest.skip(str(error))
        raise
    number(x)
    assert [x[i] for i in (2**31 - 1, 2**31, n - 1)] == [i % 251 for i in (2**31 - 1, 2**31, n - 1)]
    assert total(x) == n // 251 * sum(range(251)) + sum(range(n % 251))


@pytest.mark.sweep
def test_ten_billion_turns(compiled_arch):
    @ti.kernel
    def flat(n: ti.i64) -> ti.i64:
        result = ti.i64(0)
        for i in range(n):
            result += i >> 20
        return result

    @ti.kernel
    def square(n: int) -> ti.i64:
        result = ti.i64(0)
        for i, j in ti.ndrange(n, n):
            result += i + j
        return result

    whole, rest = divmod(10**10, 2**20)
    assert flat(10**10) == sum(range(whole)) * 2**20 + whole * rest
    assert square(10**5) == 2 * 10**5 * sum(range(10**5))


def test_work_goes_on_after_too_large_a_request(arch):
    for allocate in (
        lambda: ti.field(int, (1 << 23, 1 << 23)).fill(1),
        lambda: ti.ndarray(int, (1 << 23, 1 << 23)),
        lambda: xp.realise(xp.arange(1 << 46) + 1),
    ):
        with pytest.raises(ti.RaddleRuntimeError, match="out of memory"):
            allocate()
        x = ti.field(int, 4)
        increment(x, 1)
        assert x[3] + int(xp.sum(xp.arange(5))) == 11


def test_work_goes_on_after_memory_is_filled(tmp_path):
    (script := tmp_path / "script.py").write_text("""
import pathlib, resource
import raddle as ti
ti.init(offline_cache=False)

@ti.kernel
def total(turns: ti.template()) -> int:
    result = 0
    for i in range(1_000_000):
        for k in ti.static(range(turns)):
            result += (i + k) % 2
    return result

assert total(1) == 500_000
limit = 4096 * int(pathlib.Path("/proc/self/statm").read_text().split()[0]) + (256 << 20)
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
hoard = []
for size in 16 << 20, 1 << 20:
    try:
        while True:
            hoard.append(ti.ndarray(ti.u8, size))
    except ti.RaddleRuntimeError as error:
        assert "out of memory" in str(error)
assert total(1) == 500_000
try:
    assert total(300) == 150_000_000
except (MemoryError, ti.RaddleError) as error:
    assert "memory" in repr(error).lower()
hoard.clear()
assert total(300) == 150_000_000
""")
    subprocess.run([sys.executable, script], check=True, timeout=120)
