"""Recording launches, fills and copies, and replaying them."""

import gc
import threading

import numpy as np
import pytest

import raddle as ti


@ti.kernel
def affine(x: ti.types.ndarray(), scale: int, shift: int):
    for i in x:
        x[i] = x[i] * scale + shift


def test_a_replay_repeats_the_calls_in_order(arch):
    x = ti.ndarray(int, 5000)
    with ti.record() as step:
        affine(x, 1, 3)
        affine(x, 2, 0)
    assert not x.to_numpy().any()
    step.replay()
    affine(x, 1, 1)
    step.replay()
    assert (x.to_numpy() == 20).all()


def test_a_field_varies_what_is_frozen(arch):
    amount, total = ti.field(int, ()), ti.field(int, ())

    @ti.kernel
    def add():
        total[None] += amount[None]

    with ti.record() as step:
        add()
    for value in (1, 10, 100):
        amount[None] = value
        step.replay()
    assert total[None] == 111


def test_fills_and_copies_of_every_kind(arch):
    def run(recorded):
        flat, other, cell = ti.ndarray(int, 64), ti.ndarray(int, 64), ti.field(int, ())
        vectors, turned = ti.Vector.field(3, float, (4, 5)), ti.Vector.field(3, float, (4, 5), order="ji")
        narrow, reals = ti.field(ti.u8, 7), ti.ndarray(float, 64)

        def calls():
            flat[32:].fill(7)
            other.copy_from(flat)
            flat[1:].copy_from(flat[:-1])
            other[::3].fill(-1)
            affine(flat, 2, 1)
            cell.fill(5)
            vectors.fill([1, 2, 3])
            turned.copy_from(vectors)
            vectors.fill(0)
            narrow.fill(9)
            reals.copy_from(other)

        everything = (flat, other, cell, vectors, turned, narrow, reals)
        if recorded:
            with ti.record() as step:
                calls()
            assert not any(item.to_numpy().any() for item in everything)
        flat.from_numpy(np.arange(64, dtype=np.int32))
        for _ in range(2):
            step.replay() if recorded else calls()
        return [item.to_numpy().tolist() for item in everything]

    assert run(True) == run(False)


def test_random_numbers_are_those_of_separate_launches(arch):
    @ti.kernel
    def draw(x: ti.types.ndarray(), row: int):
        x[row, 0] = x[row, 0] * 3 + ti.random(ti.u32)
        for i in range(1, 40):
            x[row, i] = x[row, i] * 3 + ti.random(ti.u32)

    def run(recorded):
        ti.init(arch, random_seed=5)
        x, y = ti.ndarray(ti.u32, (3, 40)), ti.ndarray(int, 1)

        def calls():
            draw(x, 0)
            affine(y, 1, 1)
            draw(x, 1)

        with ti.record() as step:
            calls()
        for _ in range(4):
            step.replay() if recorded else calls()
        draw(x, 2)
        return x.to_numpy().tolist()

    assert run(True) == run(False)


@pytest.mark.parametrize("recorded", ["kernel", "adjoint", "both"])
def test_an_adjoint_draws_the_random_numbers_of_the_last_launch_or_replay(arch, recorded):
    x, y = ti.field(float, 40, needs_grad=True), ti.field(float, 40, needs_grad=True)

    @ti.kernel
    def scale():
        for i in x:
            y[i] = x[i] * ti.random()

    with ti.record() as forward:
        scale()
    with ti.record() as backward:
        scale.grad()
    with ti.record() as both:
        forward.replay()
        scale.grad()
    steps = {"kernel": (forward.replay, scale.grad), "adjoint": (scale, backward.replay), "both": (both.replay,)}
    x.fill(1)
    for _ in range(2):
        x.grad.fill(0)
        y.grad.fill(1)
        for step in steps[recorded]:
            step()
        assert y.to_numpy().any()
        assert (x.grad.to_numpy() == y.to_numpy()).all()


def test_a_copy_of_a_sparse_field_forgets_cells_that_are_no_longer_active(arch):
    sparse, dense, blocks = ti.field(int), ti.field(int, 4), ti.root.pointer(ti.i, 4)
    blocks.place(sparse)
    with ti.record() as step:
        dense.copy_from(sparse)
    sparse[1] = 5
    step.replay()
    blocks.deactivate_all()
    sparse[2] = 6
    step.replay()
    assert dense.to_numpy().tolist() == [0, 0, 6, 0]


def test_values_pass_between_the_loops_of_each_launch(arch):
    x = ti.field(int, 300)

    @ti.kernel
    def add_total():
        total = 1
        for i in x:
            total += x[i]
        for i in x:
            x[i] += total

    @ti.kernel
    def use_a_larger_frame():
        table = ti.Vector.zero(int, 2000)
        for i in range(2000):
            table[i] += i
        for i in x:
            x[i] += table[i] - i

    with ti.record() as step:
        add_total()
        add_total()
    use_a_larger_frame()
    step.replay()
    assert (x.to_numpy() == 302).all()


def test_a_recording_keeps_its_arrays_and_code(arch):
    result = ti.ndarray(int, 100_000)

    def make():
        spare, captured = ti.ndarray(int, 100_000), ti.field(int, 100_000)

        @ti.kernel
        def count(x: ti.types.ndarray()):
            for i in x:
                captured[i] += 1
                x[i] += captured[i]

        with ti.record() as step:
            count(spare)
            result.copy_from(spare)
        return step

    step = make()
    gc.collect()
    decoy = ti.ndarray(int, 100_000)
    decoy.fill(99)
    step.replay()
    step.replay()
    assert (result.to_numpy() == 3).all()


@pytest.mark.parametrize("options", [{}, {"debug": True}, {"kernel_profiler": True}], ids=str)
def test_prints_and_checks_arrive(arch, options, capsys):
    ti.init(arch, check_out_of_bound=True, **options)
    x, where = ti.field(int, 4), ti.field(int, ())

    @ti.kernel
    def report(label: int):
        print(label, x[where[None]])

    with ti.record() as step:
        x.fill(6)
        report(1)
        report(2)
    step.replay()
    step.replay()
    ti.sync()
    assert capsys.readouterr().out == "1 6\n2 6\n" * 2
    if "kernel_profiler" in options:
        assert ti.profiler.query_kernel_profiler_info("report").counter == 4
    where[None] = 4
    with pytest.raises(ti.RaddleError, match="test_recording"):
        step.replay(), ti.sync()
    assert x[0] == 6


def test_recordings_nest_and_may_be_empty(arch):
    x = ti.ndarray(int, 3)
    with ti.record() as nothing:
        pass
    with ti.record() as outer:
        with ti.record() as inner:
            affine(x, 2, 1)
        for recording in (inner, nothing, inner):
            recording.replay()
    del inner
    nothing.replay()
    outer.replay()
    assert x[0] == 3


def test_library_routines_can_be_recorded(compiled_arch):
    x, y = ti.field(int, 5000), ti.field(int, 5000)
    with ti.record() as step:
        ti.algorithms.parallel_sort(x)
        ti.algorithms.PrefixSumExecutor(5000).run(y)
    for seed in range(2):
        values = np.random.default_rng(seed).integers(0, 1000, 5000, dtype=np.int32)
        x.from_numpy(values)
        y.from_numpy(values)
        step.replay()
        assert (x.to_numpy() == np.sort(values)).all()
        assert (y.to_numpy() == np.cumsum(values)).all()


def test_other_threads_are_not_recorded(arch):
    x = ti.ndarray(int, 3)
    with ti.record() as step:
        thread = threading.Thread(target=affine, args=(x, 1, 5))
        thread.start()
        thread.join()
    step.replay()
    assert x[0] == 5


def test_what_cannot_be_recorded_is_refused_and_spoils_nothing(arch):
    x, stream, event = ti.ndarray(int, 3), ti.Stream(), ti.record_event()

    @ti.kernel
    def answer() -> int:
        return 42

    refusals = [
        (answer, "hold a kernel that returns a value"),
        (lambda: affine(np.zeros(3, np.int32), 1, 1), "keep an array of the host's"),
        (lambda: x[0], "read an array from the host"),
        (x.to_numpy, "read an array from the host"),
        (lambda: x.__setitem__(0, 1), "write an array from the host"),
        (lambda: x.from_numpy(np.ones(3, np.int32)), "write an array from the host"),
        (ti.record_event, "hold events"),
        (lambda: stream.wait_for(event), "hold events"),
        (ti.ordered_with(0).__enter__, "keep order with another library's stream"),
        (lambda: ti.tune(affine, x, 1, 1), "tune a kernel"),
    ]
    with ti.record() as step:
        for action, message in refusals:
            with pytest.raises(ti.RaddleRuntimeError, match=f"a recording cannot {message}"):
                action()
            affine(x, 1, 1)
    step.replay()
    assert (x[0], answer()) == (len(refusals), 42)


def test_only_a_finished_recording_replays(cpu):
    def refuses(recording, message):
        with pytest.raises(ti.RaddleRuntimeError, match=message):
            recording.replay()

    x = ti.ndarray(int, 3)
    refuses(ti.record(), "has not begun")
    with pytest.raises(ZeroDivisionError), ti.record() as abandoned:
        affine(x, 1, 1 // 0)
    refuses(abandoned, "was abandoned")
    affine(x, 1, 1)
    assert x[0] == 1

    with ti.record() as step:
        refuses(step, "has not ended")
    with pytest.raises(ti.RaddleRuntimeError, match="made once"), step:
        pass

    @ti.kernel
    def replays():
        step.replay()

    with pytest.raises(ti.RaddleSyntaxError, match="a kernel cannot replay a recording"):
        replays()
    ti.init(cpu)
    refuses(step, "was discarded")
