"""Funcs and classes."""

import collections

import pytest

import raddle as ti

pytestmark = pytest.mark.usefixtures("arch")


def test_a_func_is_generic_and_works_on_copies():
    @ti.func
    def halve(x):
        x /= 2
        return x

    @ti.kernel
    def compute() -> tuple[float, float, float, float]:
        n, v = 5, ti.Vector([5.0, 1.0])
        return halve(n), halve(v).x, n, v.x

    assert compute() == (2, 2.5, 5, 5)


def test_only_a_real_func_converts_a_vector():
    def first(v: ti.math.ivec2) -> ti.math.ivec2:
        return v

    inlined, real = ti.func(first), ti.real_func(first)

    @ti.func
    def mislabelled(x) -> ti.math.vec3:
        return x

    @ti.kernel
    def compute(x: float) -> tuple[float, float, float]:
        v = ti.math.vec3([ti.Vector([x, x]), 1]).xy
        return inlined(v).x, real(v).x, mislabelled(x)

    assert compute(2.5) == (2.5, 2, 2.5)


def test_annotations_cast():
    @ti.func
    def convert(whole: int, v: ti.math.vec2) -> tuple[float, ti.u8]:
        v /= 2
        return whole, v.x * 3

    @ti.kernel
    def compute(x: float) -> tuple[float, float]:
        a, b = convert(x, [1, 2])
        a /= 4
        return a, b

    assert compute(2.9) == (0.5, 1)


def test_defaults_and_keywords():
    @ti.func
    def digits(a, b=2, *, c=3):
        return 100 * a + 10 * b + c

    @ti.kernel
    def compute(x: int) -> tuple[int, int, int]:
        return digits(x), digits(c=x, a=7), digits(x, **{"b": 9})  # noqa: PIE804

    assert compute(1) == (123, 721, 193)


def test_a_template_argument_is_a_reference():
    cells = ti.Vector.field(2, int, 2)

    @ti.func
    def bump(amount, target: ti.template()):
        target += amount

    @ti.kernel
    def compute() -> int:
        local, i = 1, 0
        bump(1, local)
        bump(2, cells[i])
        bump(3, target=cells[1].y)
        return local

    assert (compute(), cells.to_numpy().tolist()) == (2, [[2, 2], [0, 3]])


def test_fields_and_arrays_pass_through_funcs():
    @ti.func
    def last(cells):
        return cells[cells.shape[0] - 1]

    @ti.func
    def first(array: ti.types.ndarray(int, 1)):
        return array[0]

    @ti.kernel
    def compute(cells: ti.template(), array: ti.types.ndarray()) -> int:
        return 100 * last(cells) + 10 * last(array) + first(array)

    cells, array = ti.field(int, 3), ti.ndarray(int, 2)
    cells[2], array[1], array[0] = 1, 2, 3
    assert compute(cells, array) == 123


def test_recursion_that_ends_while_compiling():
    @ti.func
    def power(x, n: ti.template()):
        if ti.static(n == 0):
            return 1
        return x * power(x, n - 1)

    @ti.kernel
    def compute(x: int) -> int:
        return power(x, 5)

    assert compute(3) == 243


def classify(n):
    if n < 2:
        return 0, -1
    for divisor in range(2, n):
        if n % divisor == 0:
            return n / 2, divisor
    for bound in ti.static([10, 20]):
        if n < bound:
            return 0.25, bound
    while True:
        n -= 7
        if n < 0:
            return n, 0


def test_return_under_run_time_control_flow_promotes_its_types():
    out, traced = ti.Vector.field(2, float, 50), ti.func(classify)

    @ti.kernel
    def compute():
        for n in out:
            out[n] = traced(n)

    compute()
    assert out.to_numpy().tolist() == [list(classify(n)) for n in range(50)]


def test_a_bare_return_skips_the_rest():
    out = ti.field(int, 9)

    @ti.func
    def mark(i):
        if i % 2:
            return
        out[i] = 1

    @ti.kernel
    def compute(skip: int) -> int:
        for i in out:
            mark(i)
        if skip:
            return -1
        out[1] = 5
        return 1

    assert (compute(1), out.to_numpy().tolist()) == (-1, [1, 0] * 4 + [1])
    assert (compute(0), out[1]) == (1, 5)


def test_a_pyfunc_runs_in_both_scopes():
    @ti.pyfunc
    def hypotenuse(a, b):
        return ti.Vector([a, b]).norm()

    @ti.kernel
    def compute(a: float) -> float:
        return hypotenuse(a, 4)

    assert (compute(3), hypotenuse(3, 4)) == pytest.approx((5, 5))


@ti.data_oriented
class Scaler:
    def __init__(self, factor):
        self.factor = factor
        self.cells = ti.field(int, 3)

    @ti.func
    def scale(self, x):
        return x * self.factor

    @property
    @ti.func
    def head(self):
        return self.cells[0]

    @staticmethod
    @ti.func
    def offset():
        return 1

    @ti.kernel
    def run(self, x: int):
        for i in self.cells:
            self.cells[i] = self.scale(x + i) + self.offset()

    @property
    @ti.kernel
    def total(self) -> int:
        return self.head + self.cells[1] + self.cells[2]

    @staticmethod
    @ti.kernel
    def square(x: int) -> int:
        return x * x

    @classmethod
    @ti.kernel
    def name_length(cls) -> int:
        return len(cls.__name__)


class Negator(Scaler):
    @ti.func
    def scale(self, x):
        return -super().scale(x)


def test_each_instance_compiles_apart_with_its_attributes_frozen():
    double, triple = Scaler(2), Scaler(3)
    double.run(1)
    double.factor = 100
    run = double.run
    run(x=2)
    Scaler.run(triple, 1)
    assert (double.cells.to_numpy().tolist(), triple.cells.to_numpy().tolist()) == ([5, 7, 9], [4, 7, 10])


def test_inheritance_properties_and_static_methods():
    negator = Negator(2)
    negator.run(1)
    assert (negator.total, negator.square(4), Scaler.square(3)) == (-9, 16, 9)
    assert (Scaler.name_length(), negator.name_length()) == (6, 7)


def test_a_list_of_objects_is_walked_statically():
    scalers = [Scaler(2), Negator(30)]

    @ti.kernel
    def compute(x: int) -> int:
        total = 0
        for scaler in ti.static(scalers):
            total += scaler.scale(x)
        return total

    assert compute(1) == -28


def test_a_func_returns_named_tuples_from_branches():
    hit = collections.namedtuple("Hit", "found distance")

    @ti.func
    def trace(x):
        if x > 0:
            return hit(1, x * 0.5)
        return hit(0, -1.0)

    @ti.kernel
    def compute(x: int) -> float:
        return trace(x).distance

    assert (compute(3), compute(0)) == (1.5, -1)


def test_a_keyword_cannot_be_given_twice():
    more = {"a": 2}

    @ti.func
    def same(a):
        return a

    @ti.kernel
    def before() -> int:
        return same(a=1, **more)

    @ti.kernel
    def after() -> int:
        return same(**more, a=1)

    for compute in before, after:
        with pytest.raises(ti.RaddleTypeError, match="two values for the keyword 'a'"):
            compute()
