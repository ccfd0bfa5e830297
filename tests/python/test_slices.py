"""Slices of fields and arrays, in kernels and on the host."""

import itertools

import numpy as np
import pytest

import raddle as ti

pytestmark = pytest.mark.usefixtures("arch")


def counting(x):
    cells = np.arange(np.prod(x.shape)).reshape(x.shape)
    x.from_numpy(cells)
    return x, cells


@ti.func
def digits(a):
    number = 0
    ti.loop_config(serialize=True)
    for i in range(a.shape[0]):
        number = 10 * number + a[i] + 1
    return number


@pytest.mark.parametrize("step", [1, 2, -1, -3])
def test_slice_syntax_is_pythons(step):
    x, cells = counting(ti.ndarray(int, 5))

    @ti.kernel
    def cut(a: ti.types.ndarray(), start: int, stop: int) -> tuple[int, int, int]:
        return digits(a[start:stop:step]), digits(a[start::step]), digits(a[:stop:step])

    for start, stop in itertools.product([-7, -5, -2, 0, 1, 4, 5, 9], repeat=2):
        parts = slice(start, stop, step), slice(start, None, step), slice(None, stop, step)
        assert cut(x, start, stop) == tuple(int("".join(map(str, [0, *cells[part] + 1]))) for part in parts)
        assert x[parts[0]].to_numpy().tolist() == cells[parts[0]].tolist()


def test_rows_columns_and_slices_of_slices():
    x, cells = counting(ti.field(int, (4, 6)))
    total = ti.field(int, 4)

    @ti.kernel
    def run():
        for i in total:
            row = x[i, 1:]
            for j in row.slice(1, 3):
                total[i] += row.slice(1, 3)[j]
        for i, j in x[::2, 4:]:
            x[::2, 4:][i, j] = -1
        x[:, 0].fill(9)

    run()
    assert total.to_numpy().tolist() == cells[:, 2:5].sum(1).tolist()
    cells[::2, 4:], cells[:, 0] = -1, 9
    assert np.array_equal(x.to_numpy(), cells)
    assert x[1:, 2][::-1].to_numpy().tolist() == cells[1:, 2][::-1].tolist()


def test_slices_of_offsets_and_blocks_start_at_zero():
    x = ti.field(int)
    ti.root.dense(ti.ij, 2).dense(ti.ij, 2).place(x, offset=(-2, 10))
    counting(x)

    @ti.kernel
    def corner() -> int:
        return x.slice(11, 2, axis=1)[3, 1]

    assert corner() == 14
    assert counting(ti.field(int, 4, offset=-2))[0].slice(-1, 2).to_numpy().tolist() == [1, 2]
    with pytest.raises(ti.RaddleArgumentError, match="only inside a kernel"):
        x.slice(0, 1)


def test_bounds_apply_to_the_slice_and_to_the_whole():
    x, _ = counting(ti.ndarray(int, 6))

    @ti.kernel
    def clamped(a: ti.types.ndarray(boundary="clamp"), start: int, i: int) -> int:
        return a.slice(start, 3)[i]

    @ti.kernel
    def checked(a: ti.types.ndarray(), start: int, i: int):
        ti.with_bounds("checked", a.slice(start, 3))[i] = -1

    assert [clamped(x, 1, -4), clamped(x, 1, 4), clamped(x, 4, 2)] == [1, 3, 5]
    for start, i, shape in (1, 3, 3), (4, 2, 6):
        checked(x, start, i)
        with pytest.raises(ti.RaddleAssertionError, match=rf"array of shape \[{shape}\]"):
            ti.sync()
    assert x.to_numpy().tolist() == [0, 1, 2, 3, 4, 5]


def test_a_slice_cannot_pass_through_a_recursive_call():
    @ti.real_func
    def length(a: ti.types.ndarray()) -> int:
        return 1 + length(a[1:]) if a.shape[0] > 0 else 0

    @ti.kernel
    def run(a: ti.types.ndarray()) -> int:
        return length(a)

    with pytest.raises(ti.RaddleCompilationError, match="computed in a block that has ended"):
        run(np.zeros(2))


def test_host_slices_are_views():
    x, _ = counting(ti.ndarray(int, 6))

    @ti.kernel
    def ripple(low: ti.types.ndarray(), high: ti.types.ndarray()):
        ti.loop_config(serialize=True)
        for i in low:
            high[i] = low[i] + 10

    x[1:] = x[:-1]
    assert x.to_numpy().tolist() == [0, 0, 1, 2, 3, 4]
    ripple(x[:2], x[1:3])
    x[3::2] = [7, 8]
    x[4:5] = -1
    assert x.to_numpy().tolist() == [0, 10, 20, 7, -1, 8]


@pytest.mark.parametrize(
    ("cut", "message"),
    [
        (lambda x: x.slice(2, 3), r"3 cells from index 2 leave the range \[0, 4\)"),
        (lambda x: x.slice(1, 3, step=-1), "3 cells from index 1 leave"),
        (lambda x: x.slice(0, -1), "length of -1"),
        (lambda x: x.slice(0, 1, step=0), "step of 0"),
        (lambda x: x.slice(0, 1, axis=1), "axis 1 is out of range"),
        (lambda x: x[:, :], "rank 1 cannot take 2 indices"),
        (lambda _: ti.field(int, 2, offset=1)[1:], "takes no slice syntax"),
    ],
)
def test_mistakes_on_the_host(cut, message):
    with pytest.raises(ti.RaddleError, match=message):
        cut(ti.ndarray(int, 4))


@pytest.mark.parametrize(
    ("cut", "message"),
    [
        (lambda x, n: x[::n], "step of a slice must be known"),
        (lambda x, n: x[n::0], "step of 0"),
        (lambda x, n: x.slice(n * 0.5, 1), "made of integers, not f32"),
        (lambda x, n: x.slice(n, 1, axis=1), "axis 1 is out of range"),
    ],
)
def test_mistakes_in_a_kernel(cut, message):
    @ti.kernel
    def run(x: ti.types.ndarray(), n: int):
        cut(x, n)

    with pytest.raises(ti.RaddleCompilationError, match=message):
        run(np.zeros(2), 1)


def test_a_kernel_fills_a_slice_but_does_not_assign_it(cpu):
    @ti.kernel
    def run(x: ti.types.ndarray(), assigns: ti.template()):
        x[1:3].fill(5)
        if ti.static(assigns):
            x[1:3] = 5

    x = np.zeros(4)
    run(x, False)
    assert x.tolist() == [0, 5, 5, 0]
    with pytest.raises(ti.RaddleSyntaxError, match="many cells; use a loop or fill"):
        run(x, True)


@pytest.mark.parametrize("length", [5, 2**31, 2**32 + 1, 2**63 - 1])
def test_a_slice_may_overhang_by_any_length(length):
    x, _ = counting(ti.field(int, 6))

    @ti.kernel
    def third(length: ti.i64) -> int:
        return ti.with_bounds("clamped", x.slice(1, length))[2]

    assert third(length) == 3
