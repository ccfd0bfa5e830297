"""On the CPU, a lane that finishes a heavy divergent loop takes another iteration."""

import pytest

import raddle as ti

REFILLED = "a lane that finishes takes another iteration"


@ti.func
def churn(x, rounds: ti.template()):
    for k in ti.static(range(rounds)):
        x = (x * 1103515245 + k) ^ (x // (k + 11))
    return x


@ti.func
def by_while(x):
    steps = 0
    while x & 7 != 0:
        x, steps = churn(x, 8), steps + 1
        if steps == 20:
            break
    return x + steps


@ti.func
def by_for(x):
    for k in range(x & 3, x & 15):
        x = churn(x + k, 12)
        if x & 31 == 0:
            break
    return x


@ti.func
def straight(x):
    return churn(x, 170)


@ti.func
def path(x, inner: ti.template(), counted: ti.template()):
    """Each loop can be left before its inner one, and after it."""
    start, turns = x, 0
    if ti.static(counted):
        for turn in range(x & 1, x & 7):
            before = x ^ turn
            if before & 15 == 0:
                break
            x, turns = inner(before) + before + start, turns + 1
            if x & 7 == 0:
                break
    else:
        while turns < 6 and x & 15 != 0:
            x, turns = inner(x + turns) + x + start, turns + 1
            if x & 7 == 0:
                break
    return x + turns


def run_paths(arch, inner, counted, rows, begin, end):
    ti.init(arch, verify_ir=True, cpu_max_num_threads=2)
    out = ti.field(int, (rows, 600))

    @ti.kernel
    def trace(begin: int, end: int) -> int:
        total = 0
        for i, j in ti.ndrange(rows, (begin, end)):
            result = path(churn(i * 2000 + j, 2), inner, counted)
            out[i, j + 3] += result
            total += result
        return total

    return (trace(begin, end), out.to_numpy().tolist()), ti.remarks(trace, 0, 0) if arch == ti.cpu else ""


@pytest.mark.parametrize("inner", [by_while, by_for, straight])
@pytest.mark.parametrize("counted", [False, True])
@pytest.mark.parametrize(("rows", "begin", "end"), [(1, 5, 9), (2, -3, 520)])
def test_each_iteration_runs_once_to_its_end(inner, counted, rows, begin, end):
    expected, _ = run_paths(ti.interpreter, inner, counted, rows, begin, end)
    found, remarks = run_paths(ti.cpu, inner, counted, rows, begin, end)
    assert found == expected
    assert REFILLED in remarks


def test_a_lane_keeps_its_local_array_between_turns(cpu):
    out = ti.field(int, 3000)

    @ti.kernel
    def walk(lanes: ti.template()):
        ti.loop_config(lanes=lanes)
        for i in range(ti.i64(3000)):
            stack, x, turns = ti.Vector.zero(int, 32), int(i), 0
            while x & 3 != 0 and turns < 9:
                x, turns = by_while(x + 1) + stack[x & 31], turns + 1
                stack[x >> 8 & 31] = x
            out[i] = x

    walk(1)
    expected = out.to_numpy()
    for lanes in (4, 16, 64):
        out.fill(0)
        walk(lanes)
        assert (out.to_numpy() == expected).all()
        assert REFILLED in ti.remarks(walk, lanes)


def test_lanes_that_read_a_table_in_step_stay_in_step(cpu):
    table, out = ti.field(int, 64), ti.field(int, 1000)

    @ti.kernel
    def search():
        for i in out:
            x = i
            for k in range(64):
                x = straight(x + table[k])
                if x & 7 == 0:
                    break
            out[i] = x

    assert REFILLED not in ti.remarks(search)
