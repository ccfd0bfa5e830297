"""What Python computes while a kernel compiles."""

import math

import numpy as np
import pytest

import raddle as other_name
import raddle as ti
from raddle.math import clamp, vec2

pytestmark = pytest.mark.usefixtures("arch")


def test_python_values_are_frozen_at_the_first_call():
    settings = {"scale": np.float32(2)}

    @ti.kernel
    def scaled(x: float) -> float:
        return x * settings["scale"]

    settings["scale"] = 3
    assert scaled(1) == 3
    settings["scale"] = 4
    assert scaled(2) == 6


def test_a_kernel_is_traced_once_for_each_template_value_and_array_type():
    traces = []

    @ti.kernel
    def count(k: ti.template(), a: ti.types.ndarray(), x: int):
        traces.append(k)

    for k, array in [
        (1, np.zeros(2)),
        (1, np.zeros(9)),
        (2, np.zeros(2)),
        (1, np.zeros((2, 2))),
        (1, np.zeros(2, "i")),
    ]:
        count(k, array, len(traces))
    assert traces == [1, 2, 1, 1]


def test_python_computes_in_doubles_and_unbounded_integers():
    @ti.kernel
    def compute() -> tuple[int, float, float]:
        return 2**70 // 2**68, (1 + 1e-12 - 1) * 1e12, math.sqrt(4) + len([1, 2, 3]) + sum([1, 2])

    assert compute() == (4, pytest.approx(1, rel=1e-3), 8)


def test_functions_of_python_values_stay_python_values():
    @ti.kernel
    def compute() -> int:
        return [10, 20, 30, 40, 50][ti.max(1, 2) + int(ti.sqrt(4.0))]

    assert compute() == 50


def test_raddle_is_found_under_any_name():
    unroll = ti.static

    @other_name.kernel
    def compute(x: float) -> float:
        total = 0.0
        for weight in unroll([1, 2]):
            total += weight * clamp(vec2(x, -x), 0, 1).sum()
        return total

    assert compute(5) == 3


def test_containers_hold_copies_of_run_time_values():
    @ti.kernel
    def compute(x: int) -> tuple[int, int, int, int]:
        y = x
        items = [y, y + 1]
        table = {"a": y, "b": 2 * y}
        y = 100
        items[1] += 10
        table["b"] = 7
        return items[0], items[1], table["a"] + table["b"], y

    assert compute(3) == (3, 14, 10, 100)


def test_a_list_mixes_with_a_vector():
    cells = ti.Vector.field(2, float, 1)

    @ti.kernel
    def compute(x: float):
        cells[0] = [x, 2]
        cells[0] = [10, 20] * (cells[0] + [1, 0])

    compute(3)
    assert cells[0].to_list() == [40, 40]


def test_comprehensions_unroll_nest_and_filter():
    @ti.kernel
    def compute(x: int) -> tuple[ti.types.vector(3, int), int]:
        pairs = [x * i + j for i in range(3) for j in ti.static(range(3)) if j < i]
        squares = {i: x * i * i for i in range(4)}
        return ti.Vector(pairs), squares[3]

    pairs, square = compute(10)
    assert (pairs.to_list(), square) == ([10, 20, 21], 90)


def test_the_dead_branch_of_a_static_if_is_not_compiled():
    @ti.kernel
    def compute(mode: ti.template()) -> int:
        if ti.static(mode in ("one", "uno")):
            return 1
        elif ti.static(mode == "two"):
            return 2 if ti.static(mode) else no_such_name
        else:
            return no_such_name

    assert (compute("uno"), compute("two")) == (1, 2)


def test_static_loops_unroll_over_any_iterable():
    weights = [[1, 2], [3, 4]]

    @ti.kernel
    def compute(x: int) -> tuple[int, int, int]:
        a, b, c = 0, 0, 0
        for number, (left, right) in ti.static(enumerate(zip(weights[0], weights[1], strict=True))):
            a += x * (number + left * right)
        for i, j in ti.static(ti.ndrange(2, (1, 2))):
            b += x * weights[i][j]
        for index in ti.static(ti.grouped(ti.ndrange(2, 2))):
            c += weights[index[0]][index.y] * (index * x).sum()
        return a, b, c

    assert compute(10) == (120, 60, 130)


def test_a_static_assignment_makes_aliases():
    first, second = ti.field(int, 2), ti.field(int, 2)

    @ti.kernel
    def compute():
        a, b = ti.static(first, second)
        n = ti.static(a.shape[0])
        for i in ti.static(range(n)):
            a[i] = i + 1
            b[i] = 2 * a[i]

    compute()
    assert second.to_numpy().tolist() == [2, 4]


def test_a_static_break_ends_the_unrolling():
    values = [1, 2, 4]

    @ti.kernel
    def compute() -> int:
        total = 0
        for i in ti.static(range(10)):
            if ti.static(i == 1):
                continue
            if ti.static(i == 3):
                break
            total += values[i]
        return total

    assert compute() == 5


def test_a_python_helper_may_work_on_run_time_values():
    def twice_the_length(v):
        return 2 * v.norm() + v.x

    @ti.kernel
    def compute(v: vec2) -> float:
        return twice_the_length(v)

    assert compute([3, 4]) == pytest.approx(13)


def test_python_scope_matrices_are_constants():
    plain, precise = ti.Vector([1, 2, 3]), ti.Vector([0.1, 0.2], ti.f64)

    @ti.kernel
    def compute(i: int) -> tuple[int, float, ti.f64]:
        return (plain * 2)[i], plain.cast(float).norm_sqr(), precise[i]

    assert compute(1) == (4, 14, 0.2)


def test_static_print_and_assert_run_while_compiling(capsys):
    @ti.kernel
    def compute(n: ti.template()):
        ti.static_assert(n > 0, "n must be positive")
        ti.static_print("compiling", n)

    compute(1)
    compute(1)
    assert capsys.readouterr().out == "compiling 1\n"
    with pytest.raises(ti.RaddleCompilationError, match="n must be positive"):
        compute(0)
