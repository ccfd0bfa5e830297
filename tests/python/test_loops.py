"""Loops, jumps and atomics."""

import numpy as np
import pytest

import raddle as ti

pytestmark = pytest.mark.usefixtures("arch")


def test_top_level_statements_run_in_order_and_share_locals():
    cells = ti.field(int, 1003)

    @ti.kernel
    def compute(scale: int) -> int:
        factor = scale + 1
        for i in cells:
            cells[i] = i * factor
        total = 0
        for i in cells:
            total += cells[1002 - i]
        half = total // 2
        for i in cells:
            cells[i] = half
        return total

    assert compute(1) == 1002 * 1003
    assert set(cells.to_numpy()) == {1002 * 1003 // 2}


def test_a_loop_under_run_time_control_flow_is_serial():
    @ti.kernel
    def compute(n: int) -> tuple[int, int, int]:
        a, b, c = 0, 0, 0
        for _ in range(1):
            for i in range(n):
                a = a * 2 + i
        if True:
            for i in range(n):
                b = b * 2 + i
        ti.loop_config(serialize=True)
        for i, j in ti.ndrange(n, n):
            if i == 1:
                break
            c = c * 2 + j
        return a, b, c

    assert compute(20) == (2**20 - 21,) * 3


def test_unrolled_loops_static_ifs_and_funcs_leave_a_loop_parallel():
    @ti.func
    def search():
        for _ in range(4):
            break

    @ti.kernel
    def compute():
        ti.loop_config(serialize=True)
        search()
        for _k in ti.static(range(1)):
            if ti.static(True):
                search()

    with pytest.raises(ti.RaddleSyntaxError, match="out of a parallel loop"):
        compute()


def test_continue_in_a_parallel_loop():
    cells = ti.field(int, 70)

    @ti.kernel
    def compute():
        ti.loop_config(block_dim=32, parallelize=2)
        for i in cells:
            if i % 3:
                continue
            cells[i] = 1

    compute()
    assert cells.to_numpy().tolist() == [i % 3 == 0 for i in range(70)]


@pytest.mark.parametrize("bounds", [(2, 9, 1), (9, 2, 1), (0, 100, 7), (50, -3, -4), (5, 5, -1), (1, 9, -1)])
def test_range_with_a_step(bounds):
    @ti.kernel
    def compute(begin: int, end: int, step: int) -> tuple[int, int]:
        parallel, serial = 0, 0
        for i in range(begin, end, step):
            parallel += i * i
        for _ in range(1):
            for i in range(*bounds):
                serial += i * i
        return parallel, serial

    assert compute(*bounds) == (sum(i * i for i in range(*bounds)),) * 2


def test_range_bounds_become_integers():
    @ti.kernel
    def compute(x: float) -> tuple[int, ti.i64]:
        count, last = 0, ti.i64(0)
        for _ in range(1.5, x):
            count += 1
        for i in range(2**33, 2**33 + 3):
            ti.atomic_max(last, i)
        return count, last

    assert compute(4.9) == (3, 2**33 + 2)


def test_ndrange_and_grouped():
    cells = ti.field(int, (2, 5, 7))

    @ti.kernel
    def compute(n: int):
        for i, j in ti.ndrange(n, (2, 6)):
            j += 1
            cells[0, i, j] = 10 * i + j
        for index in ti.grouped(ti.ndrange((1, n), 7)):
            cells[1, index] = index.sum()

    compute(4)
    expected = np.zeros((2, 5, 7))
    i, j = np.indices((5, 7))
    expected[0, :4, 3:], expected[1, 1:4] = (10 * i + j)[:4, 3:], (i + j)[1:4]
    np.testing.assert_array_equal(cells.to_numpy(), expected)


def test_loops_over_fields_levels_and_arrays():
    shifted, single = ti.field(int, (2, 3), offset=(-1, 10)), ti.field(int, ())

    @ti.kernel
    def compute(array: ti.types.ndarray()) -> tuple[int, int]:
        on_field, on_level = 0, 0
        for i, j in shifted:
            on_field += i * j
        for index in ti.grouped(shifted.snode):
            on_level += index.y
        for index in ti.grouped(single):
            single[index] += 5
        for i, j in array:
            array[i, j] = 10 * i + j
        return on_field, on_level

    array = np.zeros((2, 2), np.int32)
    assert (compute(array), single[None], array.tolist()) == ((-33, 66), 5, [[0, 1], [10, 11]])


def jumps(x, unroll):
    total = 0
    for i in unroll(range(6)):
        if (x >> i) & 1:
            continue
        if i == 4:
            break
        for j in unroll(range(3)):
            if x % 5 == i + j:
                break
            total += 1
        if total > x % 11:
            break
        total += 10
    k = x
    while True:
        k //= 2
        if k % 3 == 1:
            continue
        if k == 0:
            break
        total += 100
    return total


@pytest.mark.parametrize("unroll", [ti.static, lambda items: items], ids=["unrolled", "run-time"])
def test_break_and_continue_match_python(unroll):
    out, traced = ti.field(int, 130), ti.func(jumps)

    @ti.kernel
    def compute():
        for x in out:
            out[x] = traced(x, unroll)

    compute()
    assert out.to_numpy().tolist() == [jumps(x, unroll) for x in range(130)]


def test_a_static_break_after_a_run_time_continue_is_conditional():
    @ti.kernel
    def first_set_bit(x: int) -> int:
        found = -1
        for i in ti.static(range(4)):
            if not (x >> i) & 1:
                continue
            found = i
            break
        return found

    assert [first_set_bit(x) for x in (0, 1, 6, 8)] == [-1, 0, 1, 3]


@pytest.mark.parametrize("dtype", [ti.i32, ti.u8, ti.i64], ids=str)
def test_augmented_assignment_is_atomic(dtype):
    cells = ti.field(dtype, 5)
    cells[2] = 127

    @ti.kernel
    def compute():
        for i in range(1001):
            cells[0] += 1.9
            cells[1] -= 1
            cells[2] &= ~(1 << i % 3)
            cells[3] |= 1 << i % 7
            cells[4] ^= i % 2 + 2

    compute()
    result = cells.to_numpy()
    np.testing.assert_array_equal(result, np.array([1001, -1001, 120, 127, 2]).astype(result.dtype))


def test_atomics_give_the_old_value():
    order, counter = ti.field(int, 500), ti.field(int, ())

    @ti.kernel
    def compute() -> tuple[int, int, float, ti.math.ivec2]:
        low, product, bounds = 0, 1.0, ti.Vector([0, 0])
        for i in order:
            order[ti.atomic_add(counter[None], 1)] = i
            ti.atomic_min(low, -i)
            ti.atomic_max(bounds, [i, 7])
            if i % 100 == 0:
                ti.atomic_mul(product, 2)
        old = ti.atomic_sub(low, 1)
        return old, low, product, bounds

    *scalars, bounds = compute()
    assert (scalars, bounds.to_list()) == ([-499, -500, 32], [499, 7])
    assert sorted(order.to_numpy()) == list(range(500))


def test_exchanges_make_a_lock(arch):
    lock, total = ti.field(int, ()), ti.field(int, ())

    @ti.kernel
    def add_up() -> tuple[int, int]:
        for i in range(500):
            done = False
            while not done:
                if ti.atomic_load(lock[None]) == 0 and ti.atomic_compare_and_swap(lock[None], 0, 1) == 0:
                    total[None] = total[None] + i
                    ti.atomic_store(lock[None], 0)
                    done = True
        return ti.atomic_exchange(total[None], ti.math.reverse(ti.i8(1))), ti.math.ctz(ti.u16(0))

    assert add_up() == (sum(range(500)), 16)
    assert total[None] == -128
