"""Ctrl-C."""

import contextlib
import os
import signal
import threading
import time

import numpy as np
import pytest

import raddle as ti
from raddle import tensor as xp


@pytest.fixture(autouse=True)
def pythons_own_handler():
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    time.sleep(0.02)  # A change of handler is noticed within a tick of the clock.
    yield
    signal.signal(signal.SIGINT, usual)


@contextlib.contextmanager
def ctrl_c_when(condition, then=lambda: None):
    def press():
        while not condition():
            time.sleep(0.001)
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(0.05)
        then()

    (thread := threading.Thread(target=press, daemon=True)).start()
    yield
    thread.join()


def long_kernel(x):
    @ti.kernel
    def churn(turns: ti.template()):
        for i in x:
            a = x[i] + 1
            for k in ti.static(range(turns)):
                a = ti.sin(a) + k
            x[i] = a

    return churn


def test_it_stops_a_compile(compiled_arch):
    x = ti.field(float, 64)
    churn = long_kernel(x)
    with ctrl_c_when(lambda: ti.profiler.compile_times().tracing.count), pytest.raises(KeyboardInterrupt):
        churn(5000)
    assert not x.to_numpy().any()
    churn(0)
    assert (x.to_numpy() == 1).all()


def test_it_stops_a_trace(cpu):
    presses = [signal.SIGINT]

    def press_once():
        return signal.raise_signal(presses.pop()) if presses else None

    @ti.real_func
    def double(n: int) -> int:
        if n > 0:
            press_once()
        return 2 * n

    @ti.kernel
    def run(n: int) -> int:
        return double(n)

    with pytest.raises(KeyboardInterrupt):
        run(1)
    assert run(2) == 4


def test_it_stops_llvm_and_nothing_is_cached(tmp_path):
    ti.init(ti.cpu, offline_cache_file_path=tmp_path)
    churn = long_kernel(ti.field(float, 64))
    with ctrl_c_when(lambda: ti.profiler.compile_times().passes.count), pytest.raises(KeyboardInterrupt):
        churn(1500)
    assert ti.profiler.compile_times().code_generation.count == 0
    assert not list(tmp_path.iterdir())


class Gate:
    """A kernel that waits to be let through, and counts its launches."""

    def __init__(self):
        self.cells = cells = ti.field(int, 2)
        self.host = np.from_dlpack(cells)

        @ti.kernel
        def go():
            cells[0] += 1
            while ti.atomic_load(cells[1]) == 0:
                pass

        self.go = go

    def ctrl_c(self):
        return ctrl_c_when(lambda: self.host[0], then=lambda: self.host.put(1, 1))

    def recording(self):
        with ti.record() as recording:
            for _ in range(10):
                self.go()
        return recording


def test_it_stops_a_replay_after_the_launch_that_is_running(cpu):
    gate = Gate()
    recording = gate.recording()
    with gate.ctrl_c(), pytest.raises(KeyboardInterrupt):
        recording.replay()
    assert gate.host[0] == 1
    recording.replay()
    assert gate.host[0] == 11


def test_a_handler_of_the_users_runs_when_the_call_ends(cpu):
    gate, seen = Gate(), []
    recording = gate.recording()
    signal.signal(signal.SIGINT, lambda *_: seen.append(int(gate.host[0])))
    with gate.ctrl_c():
        recording.replay()
    assert seen == [10]


def test_other_threads_go_on(cpu):
    gate = Gate()
    thread = threading.Thread(target=gate.recording().replay)

    def start_and_sleep():
        thread.start()
        time.sleep(60)

    with gate.ctrl_c(), pytest.raises(KeyboardInterrupt):
        start_and_sleep()
    thread.join()
    assert gate.host[0] == 10


def test_it_stops_a_loop_of_launches(arch):
    count = ti.field(int, ())

    @ti.kernel
    def step():
        count[None] += 1

    def run():
        nonlocal turns
        while True:
            step()
            turns += 1

    turns = 0
    with ctrl_c_when(lambda: turns > 100), pytest.raises(KeyboardInterrupt):
        run()
    before = count[None]
    step()
    assert turns < count[None] == before + 1 <= turns + 2


def test_it_stops_tensors_and_they_keep_their_values(compiled_arch):
    y, expected = xp.ones(3), np.ones(3)
    for _ in range(12):  # Each has another shape, so each is a compile.
        y = xp.sort(xp.concat([y, xp.sum(y, keepdims=True)]))
        expected = np.append(expected, expected.sum())
    with ctrl_c_when(lambda: ti.profiler.compile_times().passes.count), pytest.raises(KeyboardInterrupt):
        xp.realise(y)
    assert not y.is_realised
    assert (np.asarray(y) == expected).all()
