"""The functions of the array API, against NumPy's."""

import copy
import pickle

import numpy as np
import pytest
from tensors import check, numbers

import raddle as ti
import raddle.tensor as xp

UNARY = """abs acos acosh asin asinh atan atanh ceil conj cos cosh exp expm1 floor imag isfinite isinf isnan log log1p
    log2 log10 logical_not negative positive real reciprocal round sign signbit sin sinh square sqrt tan tanh trunc"""
BINARY = """add atan2 copysign divide equal floor_divide greater greater_equal hypot less less_equal logaddexp
    logical_and logical_or logical_xor maximum minimum multiply nextafter not_equal pow remainder subtract"""
ORDERED = """ceil floor signbit trunc atan2 copysign floor_divide greater greater_equal hypot less less_equal logaddexp
    maximum minimum nextafter remainder"""
OF_INTEGERS = """abs add bitwise_and bitwise_invert bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor equal
    floor floor_divide greater isnan less_equal maximum minimum multiply negative remainder sign square subtract"""
SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 3.0, 8.0, 1e-3, 0.1, 40.0, -89.0, np.inf, -np.inf, np.nan]


def check_functions(names, a, b, tolerance):
    operands = xp.asarray(a), xp.asarray(b)
    results = {name: getattr(xp, name)(*operands[: getattr(getattr(np, name), "nin", 1)]) for name in names}
    xp.realise(*results.values())
    for name, result in results.items():
        with np.errstate(all="ignore"):
            expected = getattr(np, name)(*(a, b)[: getattr(getattr(np, name), "nin", 1)])
            if name == "floor_divide" and tolerance:
                expected = np.where(np.isinf(a), a / b, expected)  # As the standard says, where NumPy gives NaN.
        actual = np.asarray(result)
        assert actual.dtype == expected.dtype, name
        if tolerance and expected.dtype != bool and name != "nextafter":
            np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=np.finfo(a.dtype).tiny * 16, err_msg=name)
        else:
            np.testing.assert_array_equal(actual, expected, name)


@pytest.fixture
def accurate_arch(arch):
    """Under `fast_math`, a GPU's sine has only an absolute bound on its error."""
    if arch in (ti.cuda, ti.vulkan):
        ti.init(arch, enable_fallback=False, verify_ir=True, fast_math=False)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float16, 2e-3), (np.float32, 1e-5), (np.float64, 1e-13)])
def test_functions_of_reals(accurate_arch, dtype, tolerance):
    a, b = (grid.astype(dtype) for grid in np.meshgrid(SPECIAL, SPECIAL))
    check_functions((UNARY + " " + BINARY).split(), a, b, tolerance)


@pytest.mark.heavy
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.complex64, 2e-5), (np.complex128, 1e-12)])
def test_functions_of_complex_numbers(accurate_arch, dtype, tolerance):
    on_cuts = [
        complex(x, y) for x, y in [(2, 0.0), (2, -0.0), (-2, 0.0), (-2, -0.0), (0.0, 2), (-0.0, 2), (1e-3, 1e-3)]
    ]
    z = np.concatenate([numbers(30) + 1j * numbers(30, seed=1), on_cuts]).astype(dtype)
    check_functions(sorted(set((UNARY + " " + BINARY).split()) - set(ORDERED.split())), z, z[::-1], tolerance)


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32, np.uint64])
def test_functions_of_integers(arch, dtype):
    limits = np.iinfo(dtype)
    values = np.array([0, 1, 2, 7, 8, 33, 64, 100, limits.max, limits.min + 1, max(limits.min, -3)], dtype)
    check_functions(OF_INTEGERS.split(), *np.meshgrid(values, values), 0)


def test_functions_of_bools(arch):
    names = "abs add bitwise_and bitwise_invert bitwise_xor equal less logical_or maximum minimum multiply".split()
    check_functions(names, *np.meshgrid([False, True], [False, True]), 0)


def test_logarithms_are_exact_at_powers_of_their_base(arch):
    check(xp.log2(xp.asarray([2.0**n for n in range(-60, 60)])), np.arange(-60, 60, dtype=np.float32))
    check(xp.log10(xp.asarray([10.0**n for n in range(30)])), np.arange(30, dtype=np.float32))


def test_conversions(arch):
    values = np.array([0, 1, 2.75, 100], np.float32)
    for first in [np.bool, np.uint8, np.int64, np.float16, np.float64, np.complex64]:
        x = xp.astype(xp.asarray(values), getattr(xp, first.__name__))
        check(x, values.astype(first))
        check(xp.astype(x, xp.complex128), values.astype(first).astype(np.complex128))
        check(xp.astype(x, xp.bool), values != 0)
    brief = xp.asarray([1.0, 1.00390625, 300.0], dtype=xp.bfloat16)
    assert (brief * 2).dtype is xp.bfloat16
    assert (brief * 2).tolist() == [2, 2, 600]
    assert xp.sum(xp.ones(1024, dtype=xp.bfloat16)).item() == 1024


def test_promotion(cpu):
    dtypes = xp.__array_namespace_info__().dtypes
    for kind in ["integral", ("real floating", "complex floating")]:
        for first, a in dtypes(kind=kind).items():
            for second, b in dtypes(kind=kind).items():
                expected = np.result_type(first, second).name
                if kind == "integral" and expected == "float64":
                    with pytest.raises(TypeError, match="no type holds both"):
                        xp.result_type(a, b)
                else:
                    assert (xp.zeros(1, dtype=a) + xp.zeros(1, dtype=b)).dtype is getattr(xp, expected)
                assert xp.can_cast(a, b) == (expected == second)
    half, byte = xp.ones(1, dtype=xp.float16), xp.ones(1, dtype=xp.uint8)
    results = [half * 2.0, np.float64(2) * half, half * byte, half * 1j, byte + 1, byte / 2, byte * 0.5, (byte > 0) + 1]
    assert [str(x.dtype) for x in results] == "f16 f16 f16 complex64 u8 f32 f32 i64".split()
    assert xp.result_type(xp.float64, 1j, half) is xp.complex128
    assert [xp.asarray(x).dtype for x in (True, [1], [1.0], 1j, np.ones(1))] == [
        ti.u1,
        ti.i64,
        ti.f32,
        ti.complex64,
        ti.f64,
    ]
    assert (xp.finfo(xp.complex64).eps, xp.iinfo(xp.uint8).max) == (2.0**-23, 255)


# Each is given a namespace, floats of shape (3, 4, 5), and small integers of the same shape.
PROGRAMS = {
    "operators": lambda np, x, n: [
        -x,
        +x,
        abs(x),
        2 - x,
        3 / x,
        x // 2,
        5 % x,
        ~n,
        1 << n,
        n >> 1,
        6 & n,
        n ^ 3,
        n | 8,
    ],
    "powers": lambda np, x, n: [abs(x) ** k for k in (0, 1, 2, 3, 4, 5, 0.5, -0.5, -1, 2.5)] + [n**2, 2**n, n**n, x**5],
    "creation": lambda np, x, n: [
        np.arange(3, 20, 4),
        np.arange(5, 0),
        np.arange(1, -1, -0.25, dtype=np.float32),
        np.linspace(0, 1, 7, dtype=np.float32),
        np.linspace(1j, 2, 4, endpoint=False, dtype=np.complex64),
        np.linspace(2, 3, 1, dtype=np.float32),
        np.eye(3, 4, k=1, dtype=np.int8),
        np.full((2, 0), True),
        np.full((), 2**64 - 1, dtype=np.uint64),
        np.ones_like(n),
        np.tril(x, k=1),
        np.triu(n, k=-1),
        *np.meshgrid(x[0, 0], x[0, :, 0], x[:, 0, 0]),
        *np.meshgrid(x[0, 0], x[0, :, 0], indexing="ij"),
    ],
    "shapes": lambda np, x, n: [
        np.moveaxis(x, (0, 1), (-1, 0)),
        np.squeeze(np.expand_dims(x, axis=(0, -2)), axis=0),
        x.mT,
        *np.broadcast_arrays(x[:1], n[:, :1]),
        *np.unstack(x, axis=1),
        np.pad(x, ((1, 0), (0, 0), (2, 3)), constant_values=np.inf),
        np.pad(x[0], (1, 2), constant_values=((1, 2), (3, 4))),
        np.pad(n, {-1: (1, 2)}),
    ],
    "joins": lambda np, x, n: [
        np.concat([x, x[:, :0], x[:, 1:] * 2], axis=1),
        np.concat([n, n[0]], axis=None),
        np.stack([x, -x], axis=-1),
        np.tile(x[0], (2, 1, 3)),
        np.repeat(x, 2, axis=1),
        np.repeat(x[0], n[0, 0], axis=1),
        np.repeat(x[0], 3),
        np.roll(x, (1, -7), axis=(0, 2)),
        np.roll(x, 7),
    ],
    "reductions": lambda np, x, n: [
        np.prod(x, axis=0),
        np.prod(x * 1j, axis=-1),
        np.sum(np.astype(n, np.uint8) * 60),
        np.sum(n, axis=(), dtype=np.int8),
        np.mean(x, axis=(0, 2), keepdims=True),
        np.std(x, axis=1, correction=1),
        np.var(x * (1 + 2j)),
        np.min(-abs(x) * np.inf),
        np.max(-abs(x) * np.inf),
        np.argmax(n, axis=1),
        np.argmin(n),
        np.argmax(np.where(n == 2, np.nan, x), axis=-1, keepdims=True),
        np.any(n > 3, axis=0),
        np.all(n, axis=-1),
        np.all(n[:0]),
        np.prod(x[:, :0], axis=1),
        np.count_nonzero(n, axis=2),
    ],
    "scans": lambda np, x, n: [
        np.cumulative_sum(x, axis=1),
        np.cumulative_prod(n, axis=-1, include_initial=True),
        np.cumulative_sum(np.reshape(np.arange(2600) % 3 == 0, (1300, 2)), axis=0),
        np.cumulative_sum(x[0, 0, :0], include_initial=True),
        np.diff(x, n=2, axis=1, prepend=x[:, :1], append=x),
    ],
    "products": lambda np, x, n: [
        x @ x.mT,
        x[0, 0] @ x.mT,
        x @ x[0, 0],
        x[0, 0] @ x[0, 1],
        n[:, None] @ n.mT,
        (x * 1j) @ x[0].T,
        x[..., :0] @ x[0, :0],
        np.tensordot(x, x, axes=((0, 2), (0, 2))),
        np.tensordot(x[0], x[0, 0], axes=0),
        np.tensordot(x, x[0]),
        np.vecdot(x * 1j, x[0]),
    ],
    "subscripts": lambda np, x, n: [
        x[x > 0],
        x[:, n[0] > 1],
        x[True],
        x[n[0, 0] % 3],
        x[n[0] % 3, :, n[1] - 5],
        x[1:, 0, n[0]],
        x[0, :, None, n[0, 0]],
        x[..., n[0, 0, 0]],
        x[n[0, 0, :0]],
        np.take_along_axis(x, n[:1, :, :2], axis=2),
        np.where(n > 1, x, 0),
        np.clip(x, -1, x[0]),
        np.clip(np.astype(n, np.int8), min=2, max=1000),
    ],
    "sorts": lambda np, x, n: [
        np.sort(np.where(n == 0, np.nan, x), axis=1),
        np.argsort(np.astype(n, np.float32) * x * 0, axis=-1, stable=True),
        np.searchsorted(np.sort(n[0, 0]), n, side="right"),
        np.searchsorted(x[0, 0], x, sorter=np.argsort(x[0, 0])),
        np.isin(n, n[0, 0, :2]),
        *np.nonzero(n),
        *np.unique_all(n),
        *np.unique_counts(x[:0]),
    ],
}


@pytest.mark.parametrize("name", [pytest.param(k, marks=[pytest.mark.heavy] * (k == "sorts")) for k in PROGRAMS])
def test_programs(arch, name):
    x, n = numbers((3, 4, 5)), np.random.default_rng(0).integers(0, 5, (3, 4, 5))
    results = PROGRAMS[name](xp, xp.asarray(x), xp.asarray(n))
    for result, expected in zip(results, PROGRAMS[name](np, x, n), strict=True):
        check(result, expected, 2e-5 if np.asarray(expected).dtype.kind in "fc" else 0)


def test_a_descending_sort_is_stable(arch):
    x = xp.asarray([[1, 3, 1, 3], [2, 2, 0, 5]])
    assert xp.argsort(x, descending=True).tolist() == [[1, 3, 0, 2], [3, 0, 1, 2]]
    assert xp.sort(x, axis=0, descending=True).tolist() == [[2, 3, 1, 5], [1, 2, 0, 3]]


def test_assignments(arch):
    def program(np, x):
        row, before = x[1], np.asarray(x, copy=True)
        x[x > 2] = 0
        x[:, 1:] = x[:, :-1]
        x[np.asarray([2, 0]), 1] = np.asarray([[5.0, 6.0]], dtype=np.float32)
        x[x < 0] = -x[x < 0]
        row *= 2
        x.T[::2] += x[:, 0]
        x @= before.T @ before
        return [x, row, before]

    x = np.round(numbers((3, 4)))
    for result, expected in zip(program(xp, xp.asarray(x)), program(np, x), strict=True):
        check(result, expected)


def test_gathers_and_scatters(arch):
    x, indices = xp.zeros((2, 3)), xp.asarray([[2, 2], [0, -1]])
    values = xp.asarray([[1.0, 1.0], [3.0, 4.0]])
    assert xp.scatter(x, indices, values).tolist() == [[0, 0, 1], [3, 0, 4]]
    assert xp.gather(xp.scatter_add(x, indices, values), indices).tolist() == [[2, 2], [3, 4]]
    assert xp.scatter_add(xp.zeros(3, dtype=int), xp.arange(3000) % 2, 1).tolist() == [1500, 1500, 0]
    assert not xp.any(x)


def test_windows(arch):
    windows = xp.as_strided(xp.arange(6) * 2, (3, 3), (1, 1), offset=1)
    assert xp.sum(windows, axis=1).tolist() == [12, 18, 24]


def test_random_tensors(arch):
    def draws():
        return xp.rand(4000), xp.randn(4000), xp.randint(-2, 3, 4000, dtype=xp.int8), xp.rand(4000)

    uniform, normal, whole, other = map(np.asarray, draws())
    assert 0 <= uniform.min() < uniform.max() < 1
    assert [uniform.mean(), normal.mean(), normal.std()] == pytest.approx([0.5, 0, 1], abs=0.05)
    assert abs(np.corrcoef(uniform, other)[0, 1]) < 0.05
    assert set(whole) == {-2, -1, 0, 1, 2}
    ti.init(ti.cpu)
    check(draws()[3][::-7], other[::-7])


@pytest.mark.parametrize(
    ("low", "high"), [(0, 3 * 2**61), (-(2**63), 2**62), (-(2**63), 2**63 - 1), (-5, 2**32 - 4), (7, 10**15)]
)
def test_random_integers_fill_a_wide_range_evenly(arch, low, high):
    rises = [number - low for number in xp.randint(low, high, 12_000, dtype=xp.int64).tolist()]
    assert 0 <= min(rises) < max(rises) < high - low
    for thirds in [rise * 3 // (high - low) for rise in rises], [rise % 3 for rise in rises]:
        assert np.bincount(thirds) / len(rises) == pytest.approx([1 / 3] * 3, abs=0.02)


def test_python_protocols(cpu):
    x = xp.asarray([[1.5, 2], [3, 4]])
    assert x.__array_namespace__(api_version="2024.12") is xp
    assert (float(x[0, 0]), int(x[0, 0]), complex(x[1, 1]), bool(x[0, 1])) == (1.5, 1, 4, True)
    assert "abc"[xp.argmax(x[0])] == "b"
    assert [row.tolist() for row in x] == x.tolist()
    assert f"{x[0]} {x[0, 0]:.2f}" == "tensor([1.5, 2. ], dtype=f32) 1.50"
    assert x != "x"
    twins = copy.copy(x), copy.deepcopy(x), pickle.loads(pickle.dumps(x))
    x += 1
    assert [twin[0, 0].item() for twin in twins] == [1.5] * 3
    assert x.to_device(x.device) is x


@pytest.mark.parametrize(
    ("code", "kind", "message"),
    [
        ("x + x.T", ValueError, "shapes (2, 3) and (3, 2) cannot be broadcast together"),
        ("n.T", ValueError, "`T` needs two axes, not shape (3,)"),
        ("x @ x", ValueError, "cannot multiply shapes (2, 3) and (2, 3)"),
        ("xp.reshape(x, (4, -1))", ValueError, "cannot reshape (2, 3) to (4, -1)"),
        ("xp.broadcast_to(x, (3, 3))", ValueError, "cannot broadcast shape (2, 3) to (3, 3)"),
        ("xp.concat([x, x.T])", ValueError, "cannot join shapes (2, 3) and (3, 2)"),
        ("x[0] = x", ValueError, "cannot assign shape (2, 3) to shape (3,)"),
        ("x[0] += x", ValueError, "cannot update shape (3,) in place with a result of shape (2, 3)"),
        ("n += 0.5", TypeError, "cannot update i64 in place with a result of f32"),
        ("xp.broadcast_to(x, (2, 2, 3))[...] = 1", ValueError, "cannot assign to a tensor that was broadcast"),
        ("xp.sum(x, axis=2)", IndexError, "axis 2 is out of range for shape (2, 3)"),
        ("xp.sum(x, axis=(1, -1))", ValueError, "axis 1 of shape (2, 3) is named twice"),
        ("xp.max(x[:0])", ValueError, "`max` needs elements, but the shape is (0, 3)"),
        ("x[0, 3]", IndexError, "index 3 is out of range for an axis of length 3, in shape (2, 3)"),
        ("x[0, 0, 0]", IndexError, "3 indices are too many for shape (2, 3)"),
        ("x[x.T > 0]", IndexError, "a mask of shape (3, 2) does not fit shape (2, 3)"),
        ("x[x]", IndexError, "indices must be integers, not f32"),
        ("x[[0]]", IndexError, "subscripts are integers, slices, None, ... and tensors, not list"),
        ("xp.gather(x, n)", ValueError, "indices of shape (3,) do not fit shape (2, 3) along axis 1"),
        ("xp.pad(x, -2)", ValueError, "cannot crop 4 elements from axis 0 of shape (2, 3)"),
        ("xp.as_strided(x, (3,), (3,))", ValueError, "reaches outside shape (2, 3)"),
        ("x & x", TypeError, "`bitwise_and` takes integers or bools, not f32"),
        ("x * 1j < 0", TypeError, "`less` takes real numbers, not complex64"),
        ("xp.astype(x * 1j, xp.float32)", TypeError, "cannot convert complex64 to f32"),
        ("xp.astype(n, xp.uint8) + 300", ValueError, "300 does not fit in u8"),
        ("n ** -1", ValueError, "an integer cannot be raised to a negative power"),
        ("x + np.ones(3)", TypeError, "but got ndarray; convert it with asarray"),
        ("xp.exp([1])", TypeError, "expected a tensor, but got list; convert it with asarray"),
        ("xp.concat([x, np.ones(3)])", TypeError, "but got ndarray; convert it with asarray"),
        ("xp.take(n, [0])", TypeError, "expected a tensor, but got list"),
        ("xp.matmul(x, 2)", TypeError, "expected a tensor, but got int"),
        ("xp.relu(np.ones(3))", TypeError, "but got ndarray; convert it with asarray"),
        ("xp.asarray(['a'])", TypeError, "a tensor cannot hold <U1"),
        ("bool(x)", ValueError, "not a tensor of f32 with shape (2, 3)"),
        ("xp.zeros((2, -1))", ValueError, "shape (2, -1) has a negative extent"),
        ("xp.zeros((2**40, 2**40))", ValueError, "has more than 2^52 elements"),
        ("xp.arange(0, 1, 0)", ValueError, "cannot count from 0 to 1 in steps of 0"),
    ],
)
def test_a_mistake_raises_at_once(cpu, code, kind, message):
    with pytest.raises(kind) as raised:
        exec(code, {"xp": xp, "np": np, "x": xp.ones((2, 3)), "n": xp.arange(3)})
    assert isinstance(raised.value, ti.errors.RaddleError)
    assert message in str(raised.value)
    assert xp.statistics().launches == 0


def test_an_index_out_of_range_raises_at_the_next_read_and_names_its_line(arch):
    x, good, bad = xp.arange(3), xp.asarray([1, 2]), xp.asarray([1, 7])

    def fused(first, second):
        one = x[first]
        return one + xp.take(x, second)

    for compute, line in [
        (lambda: fused(bad, good), "one = x[first]"),
        (lambda: fused(good, bad), "return one + xp.take(x, second)"),
        (lambda: x[bad], "x[bad]"),
        (lambda: x[bad,], "x[bad,]"),  # The same graph as the last.
        (lambda: xp.ones(3)[bad], "xp.ones(3)[bad]"),
        (lambda: xp.broadcast_to(x[:1], (3,))[bad], "xp.broadcast_to"),
        (lambda: xp.cross_entropy(xp.ones((2, 3)), bad), "xp.cross_entropy"),
    ]:
        with pytest.raises(IndexError, match="index 7 is out of range for an axis of length 3") as raised:
            compute().tolist()
        _, place, text = str(raised.value).splitlines()[:3]
        assert __file__ in place
        assert line in text
    assert x[x].tolist() == [0, 1, 2]


def test_integers_do_not_wrap_or_round_on_the_way_in(cpu):
    assert xp.asarray([2**63 + 1, 1]).tolist() == [2**63 + 1, 1]
    with pytest.raises(OverflowError):
        xp.asarray([2**63, -1])
    assert xp.asarray([1, np.float64(0.1)]).tolist() == [1, 0.1]
    small = xp.asarray([1, 200], dtype=xp.uint8)
    assert xp.clip(small, min=xp.asarray([300, -5])).tolist() == [255, 200]
    assert xp.clip(small, max=xp.asarray([300, -5])).tolist() == [1, 0]


def test_a_tensor_that_is_too_large_leaves_the_rest_usable(cpu):
    x = xp.arange(4)
    with pytest.raises(ti.RaddleRuntimeError):
        xp.realise(x + 1, xp.zeros(2**50))
    assert (x + 1).tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(("real", "wide"), [(xp.float32, xp.complex64), (xp.float64, xp.complex128)])
def test_the_default_types_follow_init(real, wide):
    ti.init(ti.cpu, default_fp=real)
    defaults = xp.__array_namespace_info__().default_dtypes()
    made = xp.zeros(1), xp.asarray(1j), xp.arange(1), xp.argmax(xp.ones(2))
    assert list(defaults) == ["real floating", "complex floating", "integral", "indexing"]
    assert list(defaults.values()) == [x.dtype for x in made] == [real, wide, xp.int64, xp.int64]
