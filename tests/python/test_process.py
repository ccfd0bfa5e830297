"""Threads, forks and small stacks."""

import os
import signal
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import raddle as ti
from raddle import tensor as xp

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def holds_in_a_child(check):
    if not (child := os.fork()):
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(30)
            os._exit(not check())
        finally:
            os._exit(2)
    return os.waitpid(child, 0)[1] == 0


def test_a_fork_while_another_thread_runs_a_kernel_that_prints(cpu, capfd):
    @ti.kernel
    def wait(flags: ti.types.ndarray(), name: int):
        print("from", name)
        ti.atomic_store(flags[0], 1)
        while ti.atomic_load(flags[1]) == 0:
            pass

    def in_child():
        wait(np.ones(2, np.int32), 2)
        return sys.stdout.flush() is None

    flags = np.zeros(2, np.int32)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(wait, flags, 1)
        while not flags[0] and not waiting.done():
            pass
        succeeded = holds_in_a_child(in_child)
        flags[1] = 1
    assert succeeded
    assert capfd.readouterr().out == "from 2\nfrom 1\n"


def test_forks_while_another_thread_compiles():
    ti.init(ti.cpu, offline_cache=False, kernel_profiler=True)

    @ti.kernel
    def triple(n: ti.template()) -> int:
        return 3 * n

    latest, stop = [0], threading.Event()

    def compile_until_stopped():
        while not stop.is_set():
            latest[0] += 1
            assert triple(latest[0]) == 3 * latest[0]

    with ThreadPoolExecutor(1) as pool:
        compiling = pool.submit(compile_until_stopped)
        results = [holds_in_a_child(lambda: triple(latest[0]) + triple(-1) == 3 * latest[0] - 3) for _ in range(10)]
        stop.set()
    compiling.result()
    assert all(results)


def descend(size):
    """Builds graphs, compiles, differentiates and reads."""
    x = xp.ones(size)
    for _ in range(5):
        x = x - 0.25 * xp.grad(lambda v: xp.sum(v * v))(x)
    return float(xp.sum(x)) == size / 32


def test_tensors_from_many_threads(arch):
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(descend, [3, 4, 5] * 4))


def test_python_runs_while_tensors_compile(cpu):
    y = xp.sum(xp.sin(xp.arange(100.0)))
    with ThreadPoolExecutor(1) as pool:
        reading, midway = pool.submit(float, y), False
        while not reading.done():
            times = ti.profiler.compile_times()
            midway |= times.tracing.count > times.loading.count
            time.sleep(0)
    assert midway


def test_forks_while_other_threads_use_tensors(cpu):
    stop = threading.Event()

    def descend_until_stopped(size):
        while not stop.is_set():
            assert descend(size)

    with ThreadPoolExecutor(2) as pool:
        busy = [pool.submit(descend_until_stopped, size) for size in (8, 1 << 18)]
        results = [holds_in_a_child(lambda: descend(8)) for _ in range(8)]
        stop.set()
    assert all(results)
    assert [future.result() for future in busy] == [None, None]


def test_a_fork_while_the_tensors_engine_frees_a_python_object(cpu):
    freeing = threading.Event()

    def free_slowly():
        freeing.set()
        time.sleep(0.05)

    def sum_and_drop():
        array = np.ones(8, np.float32)
        weakref.finalize(array, free_slowly)
        total = xp.sum(xp.from_dlpack(array))
        del array
        return float(total)

    with ThreadPoolExecutor(1) as pool:
        summing = pool.submit(sum_and_drop)
        assert freeing.wait(60)
        assert holds_in_a_child(lambda: descend(8))
    assert summing.result() == 8


def test_a_forked_child_is_refused_the_gpu_and_can_move_to_the_cpu(compiled_arch, capfd):
    if compiled_arch is ti.cpu:
        pytest.skip("only a GPU is lost")
    x = ti.field(int, 4)

    @ti.kernel
    def step():
        print("step")
        x[0] += 1

    def in_child():
        for use in step, x.to_numpy, lambda: ti.ndarray(int, 4), lambda: ti.init(compiled_arch, enable_fallback=False):
            with pytest.raises(ti.RaddleRuntimeError, match=r"was forked after .* spawn it instead"):
                use()
        ti.init(ti.cpu)
        return descend(4)

    step()
    assert holds_in_a_child(in_child)
    step()
    assert x[0] == 2
    assert capfd.readouterr().out == "step\n" * 2


def test_exiting_while_daemon_threads_work(tmp_path):
    (script := tmp_path / "script.py").write_text("""
import threading
import raddle as ti
from raddle import tensor as xp

x, y, ready = ti.field(int, 1 << 16), xp.ones(1 << 16), threading.Barrier(3)

@ti.kernel
def step():
    for i in x:
        x[i] += 1

def repeat(work):
    work()
    ready.wait()
    while True:
        work()

for work in step, lambda: float(xp.sum(xp.ones(1 << 16) + 1)):
    threading.Thread(target=repeat, args=[work], daemon=True).start()
ready.wait()
""")
    subprocess.run([sys.executable, script], check=True, timeout=60)


def on_a_small_stack(function, *args):
    usual = threading.stack_size(96 << 10)
    try:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(function, *args).result()
    finally:
        threading.stack_size(usual)


@pytest.mark.parametrize("on", [ti.cpu, ti.interpreter])
def test_recursion_from_a_thread_with_a_small_stack(on):
    ti.init(on)

    @ti.real_func
    def depth(n: int) -> int:
        if n == 0:
            return 0
        row = ti.Vector.zero(int, 100)
        row[n % 100] = 1
        return depth(n - 1) + row[n * 101 % 100]

    @ti.kernel
    def run(n: int) -> int:
        return depth(n)

    assert on_a_small_stack(run, 900) == 900
    with pytest.raises(ti.RaddleError, match="max_call_depth"):
        on_a_small_stack(run, 100_000)


def test_endless_inlining_on_a_small_stack_is_refused(cpu):
    @ti.func
    def endless(n):
        return endless(n + 1)

    @ti.kernel
    def run(n: int) -> int:
        return endless(n)

    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(10**6)
    try:
        with pytest.raises(ti.RaddleCompilationError, match=r"(?s)this thread's stack.*return endless\(n \+ 1\)"):
            on_a_small_stack(run, 1)
    finally:
        sys.setrecursionlimit(usual)


def test_a_large_local_array_from_a_thread_with_a_small_stack(cpu):
    @ti.kernel
    def run(n: int) -> int:
        total = 0
        for i in range(1):
            row = ti.Vector.zero(int, 60_000)
            row[n + i] = 7
            total += row[2 * n]
        return total

    assert on_a_small_stack(run, 0) == 7


def test_workers_have_room_to_recurse_whatever_the_limit_on_stacks(tmp_path):
    (script := tmp_path / "script.py").write_text("""
import raddle as ti

ti.init(ti.cpu, cpu_max_num_threads=2)
x = ti.field(int, 1 << 12)

@ti.real_func
def depth(n: int) -> int:
    if n == 0:
        return 0
    row = ti.Vector.zero(int, 500)
    row[n % 500] = 1
    return depth(n - 1) + row[n * 501 % 500]

@ti.kernel
def run():
    ti.loop_config(block_dim=16)
    for i in x:
        x[i] = depth(900)

run()
assert (x.to_numpy() == 900).all()
""")
    subprocess.run(["sh", "-c", 'ulimit -s 1024 && exec "$@"', "sh", sys.executable, script], check=True, timeout=60)
