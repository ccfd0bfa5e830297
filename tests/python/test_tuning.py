"""Tuning, and the hints that it chooses."""

import ctypes

import numpy as np
import pytest

import raddle as ti


@ti.kernel
def scale(x: ti.types.ndarray()):
    for i in x:
        x[i] = x[i] * 2 + 1


def test_tuning_leaves_no_trace(arch, capsys):
    def run(how):
        ti.init(arch, random_seed=3, offline_cache=False, cpu_max_num_threads=2, autotune=how == "automatically")
        cursor, cells = ti.field(int, ()), ti.Struct.field({"drawn": ti.u32, "kept": ti.u8}, shape=300)
        host = np.arange(901, dtype=np.int16)

        @ti.kernel
        def step(odd: ti.types.ndarray(), even: ti.types.ndarray()) -> int:
            print("cursor", cursor[None])
            for i in cells:
                cells[i].drawn += ti.random(ti.u32)
                odd[i] += even[i]
                cursor[None] += 1
            return cursor[None]

        arguments = host[1::2], host[::-2]
        if how == "by hand":
            assert ti.tune(step, *arguments) == (arch != ti.interpreter)
        results = [step(*arguments) for _ in range(2)]
        assert ("tuned: " in ti.remarks(step, *arguments)) == (how != "never" and arch != ti.interpreter)
        return results, cells.drawn.to_numpy().tolist(), host.tolist(), capsys.readouterr().out

    assert run("never") == run("by hand") == run("automatically")


def test_a_choice_is_kept_on_disk_for_each_class_of_size(compiled_arch, tmp_path):
    def start():
        ti.init(compiled_arch, offline_cache_file_path=tmp_path, cpu_max_num_threads=2)
        return ti.ndarray(int, 5000)

    x = start()
    assert ti.tune(scale, x)
    assert not ti.tune(scale, ti.ndarray(int, 6000))
    chosen = ti.remarks(scale, x)
    assert "tuned: " in chosen

    x = start()
    assert "tuned" not in ti.remarks(scale, x)
    assert not ti.tune(scale, x)
    assert ti.remarks(scale, x) == chosen
    scale(x)
    assert (x.to_numpy() == 1).all()
    for size in (0, 100):
        other = ti.ndarray(int, size)
        assert "tuned" not in ti.remarks(scale, other)
        assert ti.tune(scale, other)


def test_the_users_own_hints_stand(compiled_arch):
    x = ti.field(float, 4096)

    @ti.kernel
    def run():
        ti.loop_config(block_dim=96, lanes=2, parallelize=3)
        for i in x:
            x[i] += 1

    ti.tune(run)
    remarks = ti.remarks(run)
    assert "tuned: no change" in remarks
    assert ("96 threads a block" if compiled_arch in ti.gpu else "2 lanes wide") in remarks


def test_external_code_is_not_rehearsed(cpu):
    calls = []

    @ti.external(address=ctypes.CFUNCTYPE(None, ctypes.c_int)(calls.append))
    def note(i: ti.i32): ...

    @ti.kernel
    def run():
        for i in range(3):
            note(i)

    assert not ti.tune(run)
    assert not calls
    assert "not tuned: the kernel calls external code that is not pure" in ti.remarks(run)


@pytest.mark.parametrize("lanes", [1, 2, 4, 16, 32, 64])
def test_every_width_gives_the_same_answer(compiled_arch, lanes):
    size = 333
    points, counts, total = ti.Vector.field(3, int, size), ti.field(ti.u8, 7), ti.field(ti.i64, ())

    @ti.kernel
    def run():
        ti.loop_config(lanes=lanes)
        for i in points:
            steps, n = 0, i
            while n > 0:
                steps, n = steps + 1, n // 2
            points[i] = [i, steps, -i]
            if i % 3 == 0:
                counts[i % 7] += ti.u8(1)
                total[None] += steps

    run()
    assert points.to_numpy().tolist() == [[i, i.bit_length(), -i] for i in range(size)]
    assert (counts.to_numpy() == np.bincount(np.arange(0, size, 3) % 7)).all()
    assert total[None] == sum(i.bit_length() for i in range(0, size, 3))
    if compiled_arch == ti.cpu:
        assert (f"{lanes} lanes wide" if lanes > 1 else "1 lane wide: as asked") in ti.remarks(run)


@pytest.mark.parametrize("lanes", [-1, 3, 128])
def test_other_widths_are_refused(cpu, lanes):
    @ti.kernel
    def run():
        ti.loop_config(lanes=lanes)
        for _ in range(3):
            pass

    with pytest.raises(ti.RaddleError, match=f"a loop has 1, 2, 4, 8, 16, 32 or 64 lanes, not {lanes}"):
        run()
