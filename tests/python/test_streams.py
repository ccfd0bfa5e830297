"""Streams, events and concurrent loops."""

import gc
import threading

import numpy as np
import pytest

import raddle as ti

SIZE = 1000


def turns_for(arch):
    """Enough to keep a GPU busy for milliseconds, so that a missing wait shows."""
    return 500_000 if arch == ti.cuda else 10


@ti.kernel
def churn(x: ti.types.ndarray(), turns: int):
    for i in x:
        value = x[i]
        for _ in range(turns):
            value = (value ^ (value >> 3)) * 5 + 1
        x[i] = value


@ti.kernel
def add(to: ti.types.ndarray(), source: ti.types.ndarray()):
    for i in to:
        to[i] += source[i]


def churned(start, turns):
    x = ti.ndarray(int, 1)
    x.fill(start)
    churn(x, turns)
    return x[0]


def test_events_order_streams(arch):
    turns = turns_for(arch)
    a, b, c = (ti.ndarray(int, SIZE) for _ in range(3))
    first, second = ti.Stream(), ti.Stream()
    add(c, b), c.copy_from(b)
    expected = churned(3, turns)
    with first:
        a.fill(3)
        churn(a, turns)
        b.copy_from(a)
    second.wait_for(first.record_event())
    with second:
        add(c, b)
    assert (c.to_numpy() == expected).all()


def test_work_outside_streams_is_in_order_with_all(arch):
    turns = turns_for(arch)
    a, b, c = (ti.ndarray(int, SIZE) for _ in range(3))
    first, second = ti.Stream(), ti.Stream()
    add(c, b)
    expected = churned(0, 2 * turns)
    churn(a, turns)
    with first:
        churn(a, turns)
    add(b, a)
    with second:
        add(c, b)
    with first:
        assert (c[::2].to_numpy() == expected).all()


def test_each_stream_has_its_own_frame(arch):
    @ti.kernel
    def add_count(x: ti.types.ndarray()):
        count = 0
        for i in x:
            count += 1 if x[i] >= 0 else 0
        for i in x:
            x[i] += count

    arrays = [ti.ndarray(int, SIZE + number) for number in range(4)]
    streams = [ti.Stream() for _ in arrays]
    for _ in range(20):
        for stream, x in zip(streams, arrays, strict=True):
            with stream:
                add_count(x)
    assert all((x.to_numpy() == 20 * x.shape[0]).all() for x in arrays)


def test_events_tell_and_time_progress(arch):
    x, stream = ti.ndarray(int, SIZE), ti.Stream()
    with stream:
        start = ti.record_event()
        churn(x, turns_for(arch))
    end = stream.record_event()
    assert end.seconds_since(start) > 0
    assert start.is_done()
    assert end.is_done()
    for wait in (ti.sync, stream.sync, lambda: stream.record_event().sync(), lambda: ti.record_event().sync()):
        with stream:
            churn(x, turns_for(arch))
        event = stream.record_event()
        wait()
        assert event.is_done()


def test_results_prints_host_arrays_and_replays_in_a_stream(arch, capsys):
    @ti.kernel
    def first_of(x: ti.types.ndarray()) -> int:
        return x[0]

    @ti.kernel
    def show(x: ti.types.ndarray()):
        print(x[0])

    turns = turns_for(arch)
    x, host = ti.ndarray(int, SIZE), np.zeros(SIZE, np.int32)
    with ti.record() as step, ti.Stream():
        churn(x, turns)
    with ti.Stream():
        step.replay()
        assert first_of(x) == churned(0, turns)
        step.replay()
        add(host, x)
        show(x)
    ti.sync()
    assert capsys.readouterr().out == f"{churned(0, 2 * turns)}\n" == f"{host[-1]}\n"


def test_threads_have_their_own_streams(arch):
    arrays = [ti.ndarray(int, SIZE) for _ in range(4)]

    def work(x):
        with ti.Stream():
            for _ in range(10):
                churn(x, 1)

    threads = [threading.Thread(target=work, args=(x,)) for x in arrays]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert all((x.to_numpy() == churned(0, 10)).all() for x in arrays)


def test_streams_overlap_on_a_gpu(arch):
    if arch != ti.cuda:
        pytest.skip("work on the host ends before its call returns")
    slow, quick, first, second = ti.ndarray(int, 32), ti.ndarray(int, 32), ti.Stream(), ti.Stream()
    churn(slow, 1)
    gc.collect()  # Freeing an array would wait for both streams.
    with first:
        churn(slow, 100_000_000)
    with second:
        churn(quick, 1)
    second.sync()
    assert not first.record_event().is_done()


def test_mistakes_with_streams(cpu):
    stream, event = ti.Stream(), ti.record_event()
    with pytest.raises(ti.RaddleArgumentError, match="expected an event, but got <"):
        stream.wait_for(stream)
    with pytest.raises(ti.RaddleArgumentError, match="made by record_event"):
        ti.Event(stream)
    ti.init(cpu)
    with pytest.raises(ti.RaddleRuntimeError, match="discarded"), stream:
        pass
    for use in (ti.Stream().wait_for, ti.record_event().seconds_since):
        with pytest.raises(ti.RaddleArgumentError, match="the event belongs to a different device"):
            use(event)


@ti.kernel
def two_copies(a: ti.types.ndarray(), b: ti.types.ndarray(), c: ti.types.ndarray(), d: ti.types.ndarray()):
    for i in a:
        a[i] = b[i] + 1
    ti.loop_config(concurrent=True)
    for i in c:
        c[i] = d[d.shape[0] - 1 - i] * 2


@pytest.mark.parametrize(
    ("names", "overlaps"), [("abcd", True), ("abcb", True), ("abca", False), ("abbd", False), ("abad", False)]
)
def test_loops_overlap_only_if_independent(arch, names, overlaps):
    size = 200_000 if arch != ti.interpreter else 50
    expected = {name: np.arange(size, dtype=np.int32) * ord(name) for name in names}
    arrays = {name: ti.ndarray(int, size) for name in expected}
    for name, values in expected.items():
        arrays[name].from_numpy(values)
    two_copies(*map(arrays.get, names))
    expected[names[0]] = expected[names[1]] + 1
    expected[names[2]] = expected[names[3]][::-1] * 2
    assert all((arrays[name].to_numpy() == values).all() for name, values in expected.items())
    if arch != ti.interpreter:
        remarks = ti.remarks(two_copies, *map(arrays.get, names))
        assert (": concurrent with" in remarks, ": not concurrent" in remarks) == (overlaps, not overlaps)


def test_a_loop_is_compared_with_its_whole_group_and_with_locals(compiled_arch):
    a, b, c, d = (ti.field(int, SIZE) for _ in range(4))

    @ti.kernel
    def run():
        total = 0
        for i in a:
            a[i] = i
        ti.loop_config(concurrent=True)
        for i in b:
            b[i] = 1
        ti.loop_config(concurrent=True)
        for i in c:
            c[i] = a[SIZE - 1 - i]
            total += 1
        ti.loop_config(concurrent=True)
        for i in d:
            d[i] = total

    run()
    assert (c[0], d[0]) == (SIZE - 1, SIZE)
    assert ti.remarks(run).count("not concurrent") == 2


@pytest.mark.parametrize("way", ["launch", "stream", "replay"])
def test_many_concurrent_loops_of_every_size(compiled_arch, way):
    ti.init(compiled_arch, cpu_max_num_threads=4, verify_ir=True)
    sizes = [1, 3, 17, 100, 1000, 5000, 40_000, 100_001, 2, 64]
    fields, sums = [ti.field(int, size) for size in sizes], [ti.field(int, ()) for _ in sizes]
    total = ti.field(int, ())

    @ti.kernel
    def run():
        for k in ti.static(range(len(sizes))):
            ti.loop_config(concurrent=True, parallelize=2 * (k % 2))
            for i in fields[k]:
                fields[k][i] += 1
                sums[k][None] += 1
        for k in ti.static(range(len(sizes))):
            total[None] += sums[k][None]

    with ti.record() as step:
        run()
    stream = ti.Stream()
    for _ in range(20):
        if way == "stream":
            with stream:
                run()
        else:
            run() if way == "launch" else step.replay()
    assert all((field.to_numpy() == 20).all() for field in fields)
    assert total[None] == sum(sizes) * sum(range(21))
    assert ti.remarks(run).count(f"concurrent with what comes before (x{len(sizes) - 1})") == 1


def test_a_serial_loop_cannot_be_concurrent(cpu):
    @ti.kernel
    def run():
        ti.loop_config(serialize=True, concurrent=True)
        for _ in range(3):
            pass

    with pytest.raises(ti.RaddleError, match="a serial loop cannot be concurrent"):
        run()
