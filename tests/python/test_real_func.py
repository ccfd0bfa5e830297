import math

import numpy as np
import pytest

import raddle as ti


@pytest.mark.needs("recursion")
def test_mutual_recursion_in_serial_and_parallel_code(arch):
    out = ti.field(int, 8)

    @ti.real_func
    def ping(n: ti.i32) -> ti.i32:
        if n == 0:
            return 0
        return 10 + pong(n - 1)

    @ti.real_func
    def pong(n: ti.i32) -> ti.i32:
        return 1 + ping(n - 1) if n else 0

    @ti.kernel
    def run(n: int) -> int:
        for i in out:
            out[i] = ping(i)
        return pong(n)

    assert run(7) == 34
    assert out.to_numpy().tolist() == [10 * ((n + 1) // 2) + n // 2 for n in range(8)]


@pytest.mark.needs("recursion")
def test_references_tuples_vectors_and_arrays_pass_through_recursion(arch):
    @ti.real_func
    def total(a: ti.types.ndarray(), low: int, high: int, leaves: ti.ref(int)) -> tuple[float, ti.math.vec2]:
        if high - low == 1:
            leaves += 1
            return a[low], ti.math.vec2(a[low])
        left, first = total(a, low, (low + high) // 2, leaves)
        right, second = total(a, (low + high) // 2, high, leaves)
        return left + right, ti.math.vec2(min(first.x, second.x), max(first.y, second.y))

    @ti.kernel
    def run(a: ti.types.ndarray()) -> ti.math.vec4:
        leaves = 0
        whole, bounds = total(a, 0, a.shape[0], leaves)
        return ti.math.vec4(whole, bounds, leaves)

    assert run(np.arange(3, 14, dtype=np.float32)).to_list() == [88, 3, 13, 11]


def test_its_loops_are_serial(arch):
    @ti.real_func
    def factorial(n: int) -> int:
        product = 1
        for k in range(1, 100):
            if k > n:
                break
            product *= k
        return product

    @ti.kernel
    def run(n: int) -> int:
        return factorial(n)

    assert run(10) == math.factorial(10)


@pytest.mark.needs("recursion")
def test_a_runaway_recursion_is_an_error(arch):
    @ti.real_func
    def depth(n: int) -> int:
        return 1 + depth(n - 1) if n else 0

    @ti.kernel
    def run(n: int) -> int:
        return depth(n)

    with pytest.raises(ti.RaddleAssertionError, match="calls nest more than"):
        run(-1)
    assert run(60) == 60


def test_mistakes(cpu):
    @ti.real_func
    def bump(x: ti.ref(int)):
        return x + 1

    @ti.kernel
    def by_value():
        bump(1)

    @ti.kernel
    def unannotated():
        x = 1
        bump(x)

    with pytest.raises(ti.RaddleTypeError, match="'x' is a reference"):
        by_value()
    with pytest.raises(ti.RaddleSyntaxError, match="must match its '->' annotation"):
        unannotated()


def test_a_reference_that_copying_would_betray_is_refused(cpu):
    cell = ti.field(int, ())

    @ti.real_func
    def count(n: int, a: ti.ref(int), b: ti.ref(int)):
        a += 1
        b += 10
        if n > 1:
            count(n - 1, a, b)

    @ti.kernel
    def run(case: ti.template()) -> ti.math.ivec2:
        v = ti.math.ivec2(0)
        if ti.static(case == "field"):
            count(3, v.x, cell[None])
        elif ti.static(case == "twice"):
            count(3, v.x, v.x)
        elif ti.static(case == "shared"):
            for _ in range(4):
                count(3, v.x, v.y)
        else:
            count(3, v.x, v.y)
        return v

    assert run("distinct").to_list() == [3, 30]
    for case in "field", "twice", "shared":
        with pytest.raises(ti.RaddleTypeError, match="only distinct locals of one iteration"):
            run(case)


@pytest.mark.needs("recursion")
def test_recursive_calls_share_code_only_if_their_constants_agree(arch):
    @ti.real_func
    def difference(a, b, n: int) -> int:
        result = a - b
        if n > 0:
            result = 100 * difference(1, n + 4, 0) + difference(n + 6, 1, 0)
        return result

    @ti.real_func
    def size(unit: ti.template(), n: int) -> int:
        if n > 0:
            return 10 * size(1, 0) + size(1.0, 0)
        return 1 if ti.static(isinstance(unit, int)) else 2

    @ti.kernel
    def run(n: int) -> tuple[int, int]:
        return difference(0, 0, n), size(1, n)

    assert run(1) == (-394, 12)


@pytest.mark.needs("recursion")
def test_recursive_calls_tell_structs_and_references_apart(arch):
    forwards, backwards = ti.types.struct(x=int, y=int), ti.types.struct(y=int, x=int)

    @ti.real_func
    def first(pair, n: int) -> int:
        if n > 0:
            return 100 * first(forwards(x=1, y=2), 0) + first(backwards(x=1, y=2), 0)
        return pair.x

    @ti.real_func
    def read(value: ti.template(), n: int) -> int:
        if n > 0:
            local = n
            return read(2 * n, 0) + read(local, 0)
        return value

    @ti.kernel
    def run(n: int) -> tuple[int, int]:
        return first(forwards(), n), read(0, n)

    assert run(3) == (101, 9)


@pytest.mark.needs("recursion")
def test_a_recursive_call_takes_fresh_tuples_and_methods(arch):
    @ti.data_oriented
    class Scale:
        @ti.func
        def twice(self, x):
            return 2 * x

    scale = Scale()

    @ti.real_func
    def alternate(pair: ti.template(), step: ti.template(), n: int) -> int:
        return 0 if n == 0 else step(pair[0]) + alternate((pair[1], pair[0]), scale.twice, n - 1)

    @ti.kernel
    def run(n: int) -> int:
        return alternate((1, 10), scale.twice, n)

    assert run(3) == 24


@pytest.mark.needs("recursion")
def test_each_call_recurses_in_its_own_bounds_mode(arch):
    x = ti.field(int, 4)
    x.from_numpy(np.arange(1, 5))

    @ti.real_func
    def total(n: int) -> int:
        return 0 if n < 0 else x[n] + total(n - 1)

    @ti.kernel
    def run() -> tuple[int, int]:
        inside = total(3)
        ti.set_bounds("clamped")
        return inside, total(6)

    assert run() == (10, 22)


def test_limits_of_recursion_are_explained_at_the_call(cpu):
    @ti.real_func
    def total(a: ti.types.ndarray(), size: ti.template(), n: int) -> float:
        scratch = ti.Vector.zero(float, size)
        scratch[n] = a[n]
        return 0.0 if n == 0 else total(a, size, n - 1) + scratch[n // 2]

    @ti.kernel
    def run(a: ti.types.ndarray(), size: ti.template(), n: int, is_sliced: ti.template()) -> float:
        return total(a[n:] if ti.static(is_sliced) else a, size, n)

    with pytest.raises(ti.RaddleSyntaxError, match="sees none of its caller's values or slices"):
        run(np.zeros(9, np.float32), 4, 2, True)
    with pytest.raises(ti.RaddleRuntimeError, match=r"(?s)lower max_call_depth.*total\(a, size, n - 1\)"):
        run(np.zeros(9, np.float32), 2000, 2, False)
