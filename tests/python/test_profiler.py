"""The profiler, and remarks on loops."""

import re

import numpy as np
import pytest

import raddle as ti
from raddle import _native


def test_counts_each_task_by_its_line_and_name(compiled_arch, capsys):
    ti.init(compiled_arch, kernel_profiler=True)
    x = ti.field(float, 1000)

    @ti.kernel
    def body():
        ti.loop_config(name="100% {first}")
        for i in x:
            x[i] += 1
        x[0] = 0

    first = body.__wrapped__.__code__.co_firstlineno + 1
    for _ in range(3):
        body()

    ti.profiler.print_kernel_profiler_info()
    table = capsys.readouterr().out
    assert re.search(rf"% +[\d.]+ +3 .* \w+, loop '100% {{first}}' at test_profiler.py:{first + 2}\n", table)
    assert re.search(rf"% +[\d.]+ +3 .* \w+, serial code at test_profiler.py:{first + 4}\n", table)
    ti.profiler.print_kernel_profiler_info("trace")
    assert re.findall("loop|serial", capsys.readouterr().out) == ["loop", "serial"] * 3
    assert x[1] == 3


def test_twins_that_share_code_are_timed_apart(arch):
    ti.init(arch, kernel_profiler=True)
    x = ti.field(float, 1000)

    @ti.kernel
    def one():
        x.fill(1)

    @ti.kernel
    def two():
        x.fill(1)

    one(), two(), two()
    times = [ti.profiler.query_kernel_profiler_info(name) for name in ("one", "two", "none")]
    assert [each.counter for each in times] == [1, 2, 0]
    assert 0 < times[1].min <= times[1].avg <= times[1].max
    assert ti.profiler.get_kernel_profiler_total_time() == pytest.approx((times[0].avg + 2 * times[1].avg) / 1e3)
    ti.profiler.clear_kernel_profiler_info()
    assert ti.profiler.get_kernel_profiler_total_time() == 0


def test_says_when_it_is_off(cpu):
    with pytest.warns(ti.RaddleWarning, match="kernel_profiler=True"):
        assert ti.profiler.query_kernel_profiler_info("any").counter == 0
    with pytest.raises(ti.RaddleArgumentError, match="'count' or 'trace'"):
        ti.profiler.print_kernel_profiler_info("graph")


def test_memory_and_compiling(compiled_arch, capsys):
    before = ti.profiler.allocated_bytes()
    x = ti.ndarray(ti.f64, 1000)
    assert ti.profiler.allocated_bytes() == before + 8000
    del x
    assert ti.profiler.allocated_bytes() == before

    @ti.kernel
    def answer() -> int:
        return 42

    answer()
    ti.profiler.print_scoped_profiler_info()
    ti.profiler.print_memory_profiler_info()
    assert re.search(r" 1 .* code generation\n.*bytes are allocated", capsys.readouterr().out, re.DOTALL)
    ti.profiler.clear_scoped_profiler_info()
    assert ti.profiler.compile_times().tracing.count == 0


def remarks_by_line(kernel, *args):
    first = kernel.__wrapped__.__code__.co_firstlineno
    found = re.findall(rf"{re.escape(__file__)}:(\d+): (.*)", ti.remarks(kernel, *args))
    return [(int(line) - first, text) for line, text in found]


def test_remarks_name_slow_lines(compiled_arch):
    @ti.kernel
    def mix(a: ti.types.ndarray(), b: ti.types.ndarray(), k: ti.types.ndarray()):
        for i in k:
            value = ti.sin(a[k[i]] + a[k[i] + 9]) + a[i]
            b[i] = ti.atomic_add(a[k[i]], value)
        if k[0] > 0:
            k[1] = 0
        while k[0] > 0:
            k[0] -= k[1]

    found = remarks_by_line(mix, np.zeros(99, np.float32), np.zeros(99, np.float32), np.zeros(9, np.int32))
    if compiled_arch == ti.cpu:
        assert re.fullmatch(r"parallel loop, (4|8|16) lanes wide", found[0][1])
        assert found[1:] == [(3, "gather (x2)"), (4, "scalar atomic"), (7, "serial loop, on one thread")]
    else:
        assert "threads a block" in found[0][1]
        assert found[1:] == [(4, "atomic in device memory"), (7, "serial loop, on one thread")]
    assert found[0][0] == 2


def test_updates_of_one_cell_along_a_short_row_are_one_atomic(cpu):
    rows, totals = ti.field(float, (99, 8)), ti.field(float, 1 << 20)

    @ti.kernel
    def scatter(k: ti.types.ndarray()):
        for i in k:
            target = k[i]
            for column in range(8):
                totals[target] += rows[i, column]

    (ptx,) = _native.describe(scatter, (np.zeros(99, np.int32),), _native.Action.show_ptx)
    assert len(re.findall(r"\b(?:atom|red)\.", ptx)) == 1


@pytest.mark.parametrize(("copies", "stride", "is_shared"), [(1, 1, False), (2, 1, True), (1, 0, True)])
def test_divisions_on_cuda_share_a_reciprocal_where_they_can(cpu, copies, stride, is_shared):
    x, divisors = ti.field(float, (99, 200)), ti.field(float, 200)

    @ti.kernel
    def divide():
        for i in range(99):
            for k in range(100):
                for copy in ti.static(range(copies)):
                    x[i, 2 * k + copy] /= divisors[i + stride * k]

    (ptx,) = _native.describe(divide, (), _native.Action.show_ptx)
    assert ("rcp.approx" in ptx, "div.rn" in ptx) == (is_shared, not is_shared)


@pytest.mark.parametrize("stride", [0, 1])
def test_remarks_name_a_serial_loop_that_keeps_a_cell_in_a_register(compiled_arch, stride):
    x = ti.field(int, 100)

    @ti.kernel
    def scan(count: int):
        ti.loop_config(serialize=True)
        for j in range(1, count):
            x[j * stride] = 3 * x[(j - 1) * stride] + 1

    assert remarks_by_line(scan, 9) == [(3, "serial loop, on one thread")]


def test_remarks_say_why_a_loop_is_scalar(cpu):
    x = ti.field(int, 100)

    @ti.kernel
    def number():
        for i in x:
            x[i] = ti.global_thread_idx()

    assert remarks_by_line(number) == [(2, "parallel loop, 1 lane wide: it asks for its thread's index")]
