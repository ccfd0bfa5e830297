"""Types and operators on scalars."""

import math
import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import raddle as ti

pytestmark = pytest.mark.usefixtures("arch")


def type_of(function, *dtypes):
    """The name of the type that the function gives for operands of these types."""
    seen = []

    @ti.kernel
    def probe():
        seen.append(repr(function(*[ti.cast(1, dtype) for dtype in dtypes]).type))

    probe()
    return seen[0]


@pytest.mark.parametrize(
    ("function", "operands", "expected"),
    [
        (lambda a, b: a + b, (ti.i64, ti.f16), "f16"),
        (lambda a, b: a + b, (ti.i16, ti.u8), "i16"),
        (lambda a, b: a * b, (ti.i32, ti.u32), "u32"),
        (lambda a: a + 1, (ti.u8,), "i32"),
        (lambda a: a * 2.0, (ti.f16,), "f32"),
        (lambda a: np.float64(2) * a, (ti.f32,), "f32"),
        (lambda a, b: a << b, (ti.u8, ti.i64), "u8"),
        (lambda a: a**2, (ti.i16,), "i16"),
        (lambda a, b: a / b, (ti.i64, ti.i64), "f32"),
        (lambda a, b: a < b, (ti.f32, ti.i32), "u1"),
        (ti.sqrt, (ti.i32,), "f32"),
        (ti.floor, (ti.f64,), "f64"),
        (lambda a: ti.round(a, ti.i16), (ti.f32,), "i16"),
    ],
)
def test_promotion(function, operands, expected):
    assert type_of(function, *operands) == expected


def test_literals_and_python_types_follow_the_defaults(arch):
    ti.init(arch, default_fp=ti.f64, default_ip=ti.i64)

    @ti.kernel
    def compute(x: float, n: int) -> tuple[float, int, ti.math.vec2]:
        return x * 0.1, n * 3_000_000_000, ti.math.vec2(0.1)

    real, integer, vector = compute(1, 2)
    assert (real, integer, vector.x) == (0.1, 6_000_000_000, 0.1)
    assert (ti.field(float, 1).dtype, ti.field(int, 1).dtype) == (ti.f64, ti.i64)


def test_a_typed_literal_skips_the_default_type():
    @ti.kernel
    def compute() -> tuple[ti.u32, ti.u64, ti.f64, ti.f64]:
        return ti.u32(0xFFFFFFFF), ti.u64(2**64 - 1), ti.f64(0.1), 0.1

    assert compute() == (2**32 - 1, 2**64 - 1, 0.1, float(np.float32(0.1)))


def wrap(value):
    return (value + 2**31) % 2**32 - 2**31


def test_integer_arithmetic_is_pythons_but_wraps():
    @ti.kernel
    def compute(a: int, b: int) -> tuple[int, int, int, int, int, int, int, int, int, int]:
        return a + b, a - b, a * b, a // b, a % b, a << b, a >> b, a & b | ~a ^ b, -a, abs(a)

    integers = st.integers(-(2**31), 2**31 - 1) | st.sampled_from([0, 1, -1, -(2**31), 32])

    @given(integers, integers)
    def check(a, b):
        quotient, remainder = divmod(a, b) if b else (0, 0)
        exact = a + b, a - b, a * b, quotient, remainder, a << b % 32, a >> b % 32, a & b | ~a ^ b, -a, abs(a)
        assert compute(a, b) == tuple(map(wrap, exact))

    check()


def test_division_forms():
    @ti.kernel
    def compute(a: int, b: int, x: float) -> tuple[float, int, int, float, float, int]:
        return a / b, ti.raw_div(a, b), ti.raw_mod(a, b), x // 2, x % 2, ti.bit_shr(a, 28)

    assert compute(-7, 2, -3.5) == (-3.5, -3, -1, -2, 0.5, 15)
    assert (ti.raw_div(-7, 2), ti.raw_mod(-7, 2)) == (-3, -1)


@pytest.mark.parametrize(
    ("x", "expected"),
    [(2.5, (2, 2, 3, 3)), (-2.5, (-2, -3, -2, -3)), (0.49999997, (0, 0, 1, 0)), (1e10, (2**31 - 1, 1e10, 1e10, 1e10))],
)
def test_rounding(x, expected):
    @ti.kernel
    def compute(x: float) -> tuple[int, float, float, float]:
        return int(x), ti.floor(x), ti.ceil(x), ti.round(x)

    assert compute(x) == expected


def test_nan_behaves_under_fast_math():
    @ti.kernel
    def compute(x: float) -> tuple[int, int, int, float, float, int]:
        return int(x), x < 1 or x >= 1 or x == x, x != x, ti.min(x, 1), ti.max(2, x), ti.math.isnan(x)

    assert compute(math.nan) == (0, 0, 1, 1, 2, 1)


def test_comparisons_chain_and_count_as_numbers():
    @ti.kernel
    def compute(x: int) -> tuple[bool, int, int]:
        return 0 <= x < 3, (x > 1) * 5 + 1, not x

    assert [compute(x) for x in (0, 2, 3)] == [(True, 1, 1), (True, 6, 0), (False, 6, 0)]


def test_and_and_or_give_an_operand():
    @ti.kernel
    def compute(a: int, b: int) -> tuple[int, int, int]:
        return a or b, a and b, a and b or 9  # noqa: RUF021

    assert (compute(3, 7), compute(0, 7)) == ((3, 7, 7), (7, 0, 9))


def test_a_skipped_operand_does_not_run():
    calls = ti.field(int, ())

    @ti.func
    def counted(weight):
        calls[None] += weight
        return 1

    @ti.kernel
    def compute(flag: int) -> int:
        calls[None] = 0
        a = flag and counted(1)
        b = flag or counted(10)
        c = counted(100) if flag else counted(1000)
        d = 0 < flag < counted(10_000)
        e = 1 if True else counted(100_000)
        return calls[None]

    assert (compute(1), compute(0)) == (10_101, 1010)


def test_a_conditional_on_a_python_value_promotes_a_run_time_operand():
    flag = True

    @ti.kernel
    def compute(x: float) -> float:
        a = 1 if flag else x
        a += 0.5
        return a

    assert compute(0) == 1.5


def test_built_in_functions():
    @ti.kernel
    def compute(a: int, x: float) -> tuple[float, float, int, float, float, int]:
        return min(a, x, 9), max([a, x]), pow(a, 3), float(a) / 2, sum([a, x]), all([a, x]) + any([0, a - a]) * 2

    assert compute(3, 4.5) == (3, 4.5, 27, 1.5, 7.5, 1)


@pytest.mark.parametrize("dtype", [ti.f32, ti.f64], ids=str)
def test_maths_functions(dtype):
    ours = [ti.sqrt, ti.rsqrt, ti.exp, ti.log, ti.sin, ti.cos, ti.tan, ti.asin, ti.acos, ti.tanh]
    theirs = [np.sqrt, lambda x: x**-0.5, np.exp, np.log, np.sin, np.cos, np.tan, np.arcsin, np.arccos, np.tanh]
    ours += [lambda x: ti.atan2(x, -0.5), lambda x: x**1.5]
    theirs += [lambda x: np.arctan2(x, -0.5), lambda x: x**1.5]
    inputs, outputs = ti.field(dtype, 37), ti.Vector.field(len(ours), dtype, 37)
    inputs.from_numpy(np.linspace(0.05, 0.95, 37))

    @ti.kernel
    def compute():
        for i in inputs:
            outputs[i] = [function(inputs[i]) for function in ours]

    compute()
    expected = np.transpose([function(inputs.to_numpy(np.float64)) for function in theirs])
    np.testing.assert_allclose(outputs.to_numpy(), expected, rtol=2e-5 if dtype is ti.f32 else 1e-13)
    assert [function(0.5) for function in ours] == pytest.approx([function(0.5) for function in theirs])


def test_bits():
    @ti.kernel
    def compute(x: float, small: ti.i8) -> tuple[ti.u32, int, int, float, int]:
        fraction, exponent = ti.frexp(x)
        return ti.bit_cast(x, ti.u32), ti.math.popcnt(small), ti.math.clz(small + small), fraction, exponent

    assert compute(12, -1) == (0x41400000, 8, 0, 0.75, 4)


def test_functions_that_taichi_lacks(arch):
    @ti.kernel
    def run(tiny: float, x: float) -> ti.types.vector(7, float):
        fused = ti.fma(1 + x, 1 - x, -1)
        return [ti.log1p(tiny), ti.expm1(tiny), ti.math.erf(tiny), ti.atan(tiny), fused, ti.trunc(x - 2), ti.rint(2.5)]

    expected = [1e-8, 1e-8, 1.128379e-8, 1e-8, -(2.0**-28), -1, 2]
    np.testing.assert_allclose(run(1e-8, 2.0**-14).to_numpy(), expected, rtol=1e-6)


@pytest.mark.parametrize("divisor", [0.1, -0.3])
def test_a_float_remainder_never_has_the_wrong_sign(arch, divisor):
    @ti.kernel
    def wrap(a: ti.types.ndarray(), b: float):
        for i in a:
            a[i] %= b

    b = np.float32(divisor)
    a = (np.arange(-500, 500) * divisor).astype(np.float32)
    expected = a - np.floor(a / b) * b
    wrap(a, b)
    np.testing.assert_array_equal(a, np.where(expected * b < 0, 0, expected))


def test_constant_operands_keep_the_rules_of_run_time_ones(arch):
    @ti.kernel
    def run(x: float, low: float) -> tuple[float, float]:
        larger = max(1, 0.5)
        larger *= x
        return larger, low**0.5

    assert run(2.5, -np.inf) == (2.5, np.inf)


@pytest.mark.parametrize(("real", "dtype"), [(np.float32, ti.f32), (np.float64, ti.f64)])
@pytest.mark.parametrize("limit", [1e-10, 0.1, 1, 2, 3e17])
def test_a_root_compares_with_a_constant_as_its_rounded_value_does(real, dtype, limit):
    square = real(limit) ** 2
    squares = np.array([*(square + np.arange(-8, 9) * np.spacing(square) / 2), 0, -0.0, -1, np.inf, np.nan], real)

    @ti.kernel
    def compare(x: ti.types.ndarray(), holds: ti.types.ndarray(), test: ti.template()):
        for i in x:
            holds[i] = test(ti.sqrt(x[i]), dtype(limit))

    for comparison in operator.lt, operator.le, operator.gt, operator.ge:
        found = np.zeros(len(squares), np.int32)
        compare(squares, found, comparison)
        with np.errstate(invalid="ignore"):
            np.testing.assert_array_equal(found, comparison(np.sqrt(squares), real(limit)))
