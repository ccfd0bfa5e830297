"""Locals, their types and their scopes."""

import collections

import pytest

import raddle as ti

pytestmark = pytest.mark.usefixtures("arch")

shadowed = 5


def test_the_first_assignment_fixes_the_type():
    @ti.kernel
    def compute() -> tuple[float, ti.f64, float]:
        a = 1
        a = 2.9
        b: ti.f64 = 1
        b /= 3
        v = ti.Vector([1, 2])
        v = 7.5
        return a, b, v[1]

    assert compute() == (2, pytest.approx(1 / 3, rel=1e-15), 7)


def test_assigning_to_a_global_name_declares_a_local():
    @ti.kernel
    def compute() -> int:
        before = shadowed
        shadowed = 1
        return before * 10 + shadowed

    assert (compute(), shadowed) == (51, 5)


def test_a_name_may_be_declared_again_after_its_block():
    @ti.kernel
    def compute(flag: int) -> float:
        total = 0.0
        if flag:
            a = 1
            total += a
        if ti.static(True):
            a = ti.Vector([2, 2])
            total += a.sum()
        a = 0.5
        return total + a

    assert (compute(1), compute(0)) == (5.5, 4.5)


def test_assignment_copies_vectors():
    cells = ti.Vector.field(2, int, ())

    @ti.kernel
    def compute() -> tuple[int, int, int]:
        a = ti.Vector([1, 2])
        b = a
        b[0] = 9
        cells[None] = a
        c = cells[None]
        cells[None][1] = 8
        return a[0], b[0], c[1]

    assert compute() == (1, 9, 2)


def test_tuple_assignment_reads_the_whole_right_side_first():
    cells = ti.field(int, 2)

    @ti.kernel
    def compute(x: int) -> tuple[int, int, int, int]:
        a, b = x, x + 1
        a, b = b, a
        cells[0], cells[1] = a, b
        cells[0], cells[1] = cells[1], cells[0]
        v = ti.Vector([a, b])
        v.x, v.y = v.y, v.x
        i, j = v
        return a, b, cells[0] * 10 + cells[1], i * 10 + j

    assert compute(1) == (2, 1, 12, 12)


def test_a_vector_spreads_in_a_call():
    @ti.func
    def digits(a, b, c):
        return 100 * a + 10 * b + c

    @ti.kernel
    def compute(v: ti.math.ivec2) -> int:
        return digits(*v, 3)

    assert compute([1, 2]) == 123


def test_an_operand_is_read_before_the_next_one_runs():
    counter = ti.field(int, ())

    @ti.func
    def bump():
        counter[None] += 1
        return 10

    @ti.kernel
    def compute() -> tuple[int, int, int]:
        a = counter[None] + bump()
        b = ti.max(counter[None], bump() - 10)
        c = ti.Vector([counter[None], bump()]).x
        return a, b, c

    assert compute() == (10, 1, 2)


def test_chained_and_inline_assignment():
    @ti.kernel
    def compute(x: int) -> int:
        a = b = x
        b += 1
        return (c := a * 10) + b + c

    assert compute(2) == 43


def test_a_named_tuple_is_read_before_it_is_assigned():
    pair = collections.namedtuple("Pair", "left right")

    @ti.kernel
    def swap(a: int) -> tuple[int, int]:
        p = pair(a, 2)
        p[1], p[0] = p
        return p.left, p.right

    assert swap(1) == (2, 1)


def test_a_kernel_cannot_fill_a_python_vector():
    outer = ti.Vector([1, 2])

    @ti.kernel
    def clear(a: int):
        if a > 0:
            outer.fill(5)

    with pytest.raises(ti.RaddleSyntaxError, match="fixed while compiling"):
        clear(0)
    assert outer.to_list() == [1, 2]
