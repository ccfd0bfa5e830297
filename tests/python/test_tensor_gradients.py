"""Gradients of tensor expressions, alone and with kernels."""

import math
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tensor_derivatives import check_gradients, values
from tensors import check

import raddle as ti
import raddle.tensor as xp

ANALYTIC = """negative positive square reciprocal sqrt exp expm1 log log1p log2 log10 sin cos tan asin acos atan sinh
    cosh tanh asinh atanh abs sign real imag conj round""".split()
BINARY = (
    "add subtract multiply divide pow floor_divide remainder maximum minimum atan2 copysign hypot logaddexp".split()
)


@pytest.fixture
def double_cpu():
    ti.init(ti.cpu, default_fp=ti.f64)


def check_both(function, *arrays):
    check_gradients(partial(function, xp), partial(function, np), *arrays)


def slopes(function, *arrays):
    """Of the sum, by each argument."""
    return xp.grad(lambda inputs: xp.sum(function(*inputs)))([xp.asarray(array) for array in arrays])


def each_of(names, m, *arguments):
    """A row for each function, which takes its own row of every argument."""
    return m.stack(
        [getattr(m, name)(*(x[row] for x in arguments)) + 0 * arguments[0][row] for row, name in enumerate(names)]
    )


@pytest.mark.heavy
def test_real_functions(double_arch):
    names = [*ANALYTIC, "floor", "ceil", "trunc"]
    check_both(partial(each_of, names), np.tile([0.2, 0.7], (len(names), 1)))
    check_both(partial(each_of, BINARY), *(np.tile(row, (len(BINARY), 1)) for row in ([0.7, 2.6], [1.3, -0.6])))


def test_other_real_functions(double_arch):
    x = np.array([1.5, 3.0])
    for function, expected in [
        (xp.rsqrt, -0.5 * x**-1.5),
        (xp.erf, 2 / math.sqrt(math.pi) * np.exp(-x * x)),
        (xp.acosh, 1 / np.sqrt(x * x - 1)),
        (lambda x: xp.nextafter(x, 9), [1.0, 1.0]),
        (lambda x: xp.astype(x, xp.float32) * 3, [3.0, 3.0]),
    ]:
        check(slopes(function, x)[0], expected, 1e-12)


@pytest.mark.parametrize("name", [*ANALYTIC, "acosh"])
def test_complex_functions(name):
    ti.init(ti.interpreter, default_fp=ti.f64)
    check_both(lambda m, z: getattr(m, name)(z), np.array([0.3 + 0.4j, -0.6 - 0.2j]))


@pytest.mark.heavy
def test_complex_expressions(double_arch):
    a, b = (values(2, 2, seed=seed) + 1j * values(2, 2, seed=seed + 1) for seed in (3, 5))
    check_both(lambda m, a, b, x: (a @ b) * x / b + m.prod(a) + m.cumulative_prod(b, axis=0) + a**b, a, b, values(2))


def test_points_that_are_not_smooth(arch):
    zero, one = np.zeros(1, np.float32), np.ones(1, np.float32)
    for function, expected in [
        (xp.abs, 0),
        (xp.sign, 0),
        (xp.relu, 0),
        (xp.sinh, 1),
        (xp.asinh, 1),
        (xp.sqrt, np.inf),
        (lambda x: xp.clip(x, 0, 1), 1),
        (lambda x: x**0, 0),
        (lambda x: xp.where(x > 0, x * xp.log(x), 2 * x), 2),
    ]:
        assert slopes(function, zero)[0].item() == expected
    assert [slope.item() for slope in slopes(xp.maximum, one, one)] == [1, 0]
    assert [slope.item() for slope in slopes(xp.pow, zero, 2 * one)] == [0, 0]
    assert slopes(xp.max, np.float32([2, 1, 2]))[0].tolist() == [0.5, 0, 0.5]


def assigned(m, x, y):
    x = x * 2
    x[1:, ::2] = x[:-1, 1::2] * y[0, 0]
    x[m.asarray([2, 0]), m.asarray([1, 1])] += y[1, :2]
    x[x > 1] = 0.5
    return x * x


EXPRESSIONS = {
    "broadcast": lambda m, x, y: x[:, None, :] * y + x[0, 0],
    "sums": lambda m, x, y: m.sum(x, axis=0) * m.mean(y) + m.std(x, axis=0) + m.var(y),
    "extremes": lambda m, x, y: m.max(x, axis=1) * m.min(y),
    "products": lambda m, x, y: m.prod(x, axis=0) + m.vecdot(x, y, axis=0),
    "matmul": lambda m, x, y: (x @ y.T) @ y[:, 0] + m.tensordot(x, y, axes=2),
    "batches": lambda m, x, y: m.reshape(x, (2, 2, 3)) @ m.reshape(y, (2, 3, 2)) + m.reshape(x, (2, 2, 3)) @ y[:, :2],
    "gathers": lambda m, x, y: x[m.asarray([2, 0, 2])] * m.sort(y, axis=1),
    "scans": lambda m, x, y: m.cumulative_sum(x, axis=0) + m.cumulative_prod(y, axis=1),
    "joins": lambda m, x, y: m.concat([x, m.roll(y, 1, axis=1), m.tile(x[:1], (2, 1)), m.repeat(m.tril(y), 2, axis=0)]),
    "assignments": assigned,
}


@pytest.mark.heavy
@pytest.mark.parametrize("name", EXPRESSIONS)
def test_each_kind_of_node(double_arch, name):
    check_both(EXPRESSIONS[name], values(3, 4), values(3, 4, seed=3))


def test_products_with_zeros(double_cpu):
    x = np.array([[2, 0, 3, 4, 5], [2, 0, 3, 0, 5.0]])
    check_both(lambda m, x: m.cumulative_prod(x, axis=1) + m.prod(x, axis=1, keepdims=True), x)


def test_long_reductions_and_scans(double_cpu):
    x = values(40_000)
    check(slopes(lambda x: x * x, x)[0], 2 * x, 1e-12)
    check(slopes(xp.cumulative_sum, x)[0], np.arange(40_000.0, 0, -1))
    check(slopes(xp.max, x)[0], (x == x.max()) * 1.0)


def test_only_the_value_that_stays_has_a_gradient(arch):
    places, terms = xp.asarray([1, 1, 0, 1]), np.float32([2, 3, 4, 3])

    def scattered(inputs):
        result = xp.scatter(inputs[0], places, inputs[1])
        return xp.sum(result), result

    (_, result), (base, slope) = xp.value_and_grad(scattered)([xp.ones(3), xp.asarray(terms)])
    assert base.tolist() == [0, 0, 1]
    assert sorted(terms[np.asarray(slope) == 1]) == sorted(result.tolist()[:2])
    assert [x.tolist() for x in slopes(lambda x, y: xp.scatter_add(x, places, y), terms, terms)] == [[1] * 4] * 2


@given(st.data())
def test_chains_of_views(data):
    ti.init(ti.interpreter)
    shape = data.draw(st.lists(st.integers(1, 5), min_size=1, max_size=3))

    def viewed(x):
        for _ in range(4):
            kind = data.draw(st.sampled_from(["slice", "permute", "pad", "broadcast", "flatten", "windows"]))
            if kind == "slice":
                x = x[tuple(data.draw(st.slices(n).filter(lambda s, n=n: range(n)[s])) for n in x.shape)]
            elif kind == "permute":
                x = xp.permute_dims(x, data.draw(st.permutations(range(x.ndim))))
            elif kind == "pad":
                x = xp.pad(x, [(data.draw(st.integers(1 - n, 2)), data.draw(st.integers(0, 1))) for n in x.shape])
            elif kind == "broadcast":
                x = xp.broadcast_to(x, (2, *x.shape))
            elif kind == "flatten":
                x = xp.reshape(x, (-1,))
            elif x.size > 2:
                x = xp.as_strided(x, (x.size - 2, 3), (1, 1))
        weights = np.arange(x.size, dtype=np.float32).reshape(x.shape)
        return xp.sum(x * xp.asarray(weights)), x, weights

    # Each element holds its own number, counted from 1, so the view shows where it went.
    x = xp.reshape(xp.arange(1.0, math.prod(shape) + 1), shape)
    (_, numbers, weights), gradient = xp.value_and_grad(viewed)(x)
    expected = np.bincount(np.asarray(numbers, int).ravel(), weights.ravel(), x.size + 1)[1:]
    check(gradient, expected.reshape(shape).astype(np.float32))


def test_nests_extra_arguments_and_unused_inputs(cpu):
    inputs = {"a": xp.ones(2), "rest": [(xp.full((), 3.0),), xp.ones((2, 0)), xp.ones(1, dtype=xp.float16)]}
    value, gradients = xp.value_and_grad(lambda p, k: xp.sum(p["a"] * p["rest"][0][0]) * k)(inputs, k=2)
    (scale,), empty, unused = gradients["rest"]
    assert (value.item(), gradients["a"].tolist(), scale.item(), empty.shape) == (12, [6, 6], 4, (2, 0))
    check(unused, np.zeros(1, np.float16))


def test_inputs_and_gradients_are_independent(cpu):
    def changing(inputs):
        inputs[0] += inputs[1]
        return xp.sum(inputs[0])

    x = xp.ones(2)
    first, second = xp.grad(changing)([x, x])
    first[0] = 5
    assert (x.tolist(), first.tolist(), second.tolist()) == ([1, 1], [5, 1], [1, 1])


def test_values_that_are_read_or_overwritten_on_the_way(arch):
    field = ti.ndarray(ti.f32, 2)
    field.fill(3)

    def function(x):
        y = xp.exp(x * xp.asarray(field))
        assert y.tolist() == [1, 1]
        field.fill(7)
        return xp.sum(y * xp.asarray(field))

    assert xp.grad(function)(xp.zeros(2)).tolist() == [21, 21]


def test_a_long_chain(cpu):
    def function(x):
        for _ in range(1500):
            x = -x
        return x * 3

    assert xp.grad(function)(xp.ones(())).item() == 3


@pytest.mark.heavy
def test_second_derivatives(double_arch):
    x, direction = values(2, 3), values(2, 3, seed=4)

    def energy(x):
        image = xp.conv1d(x[:, None], x[:1, None], padding=1)
        return xp.sum(xp.sin(x) @ x.T) + xp.sum(image**2) + xp.sum(xp.softmax(x) ** 2) + xp.sum(xp.layer_norm(x) ** 3)

    product = xp.grad(lambda x: xp.sum(xp.grad(energy)(x) * xp.asarray(direction)))(xp.asarray(x))
    above, below = (np.asarray(xp.grad(energy)(xp.asarray(x + step * direction))) for step in (1e-6, -1e-6))
    check(product, (above - below) / 2e-6, 1e-5)


def test_an_inner_gradient_is_only_by_its_own_argument(cpu):
    assert xp.grad(lambda x: x * xp.grad(lambda y: x + y)(x))(xp.ones(())).item() == 1
    assert xp.grad(lambda x: x * xp.grad(lambda y: x * y)(x))(xp.full((), 3.0)).item() == 6


def test_stopped_and_custom_gradients(cpu):
    x = np.float32([1.25, 2.75])
    assert slopes(lambda x: x * xp.stop_gradient(x), x)[0].tolist() == [1.25, 2.75]
    assert slopes(lambda x: xp.custom_gradient(xp.round(x), (x, lambda seed, y: seed * y)), x)[0].tolist() == [1, 3]
    with pytest.raises(ti.RaddleArgumentError, match=r"shape \(1,\), but its input has shape \(2,\)"):
        slopes(lambda x: xp.custom_gradient(x, (x, lambda seed, y: seed[:1])), x)


def scale_kernel():
    @ti.kernel
    def scale(x: ti.types.ndarray(), k: ti.f32, y: ti.types.ndarray()):
        for i in x:
            y[i] = x[i] * x[i] * k

    return scale


@pytest.mark.heavy
def test_kernels_between_tensors(double_arch):
    spare = ti.field(float, 3, needs_grad=True)
    vectors = ti.types.ndarray(ti.types.vector(2, float))

    @ti.kernel
    def measure(points: vectors, order: ti.types.ndarray(), power: int):
        for i in points:
            spare[i] = points[order[i]].norm() ** power

    @ti.kernel
    def gather(lengths: ti.types.ndarray(), total: ti.types.ndarray()):
        for i in lengths:
            lengths[i] += spare[i]
            total[None] += ti.sin(spare[i])

    def steps(points, order, power, lengths, total):
        measure(points, order, power)
        gather(lengths, total)

    layer = xp.kernel_function(steps, lambda p, *_: (p[:, 0], xp.zeros(())), [ti.types.vector(2, float)])

    def ours(x, power):
        lengths, total = layer(xp.tanh(x), xp.asarray([2, 0, 0], dtype=xp.int32), power)
        return lengths * total

    def theirs(x, power):
        lengths = np.linalg.norm(np.tanh(x)[[2, 0, 0]], axis=1) ** power
        return (np.tanh(x)[:, 0] + lengths) * np.sin(lengths).sum()

    x = values(3, 2)
    check(ours(xp.asarray(x), 2), theirs(x, 2), 1e-9)
    check_gradients(lambda x: ours(x, 2) * ours(-x, 3), lambda x: theirs(x, 2) * theirs(-x, 3), x)


def test_what_has_no_derivative(cpu):
    x, scale, shared = xp.ones(2), scale_kernel(), xp.asarray(ti.ndarray(ti.f32, 2))
    layer = xp.kernel_function(scale, lambda x, k: xp.zeros_like(x))
    for function, message in [
        (lambda x: x, r"one real float, not a tensor of f32 with shape \(2,\)"),
        (lambda x: xp.argmax(x), "one real float, not a tensor of i64"),
        (lambda x: scale(x * 2, 1, shared), "use `kernel_function`"),
        (lambda x: np.from_dlpack(x), "another library"),
        (lambda x: shared.__setitem__(..., x), "memory that kernels share"),
        (lambda x: xp.sum(xp.grad(lambda y: xp.sum(layer(y, 2)))(x)), "second derivative"),
    ]:
        with pytest.raises(ti.RaddleArgumentError, match=message):
            xp.grad(function)(x)
    for function in (lambda _: xp.sum(x), lambda x: xp.mean(x > 0), lambda x: xp.sum(x[x < 0])):
        with pytest.warns(ti.RaddleWarning, match="every gradient is zero"):
            assert xp.grad(function)(x).tolist() == [0, 0]
    with pytest.raises(ti.RaddleTypeError, match="only floats have a gradient"):
        xp.grad(xp.sum)(xp.arange(2))
    with pytest.raises(ti.RaddleTypeError, match="but got float"):
        xp.grad(xp.sum)(1.0)
    assert xp.grad(lambda x: xp.sum(layer(x, 2)))(x).tolist() == [4, 4]


def test_a_tensor_that_escapes_is_ordinary_afterwards(cpu):
    kept, result = [], xp.zeros(2)

    def failing(x):
        kept.append(x + 1)
        raise KeyError

    with pytest.raises(KeyError):
        xp.grad(failing)(xp.ones(2))
    scale_kernel()(kept[0], 2, result)
    assert result.tolist() == [8, 8]


@pytest.mark.parametrize(
    "detour",
    [
        lambda x: x.to_device(ti.Device(ti.cpu)).to_device(x.device),
        lambda x: xp.asarray([[0.0], [x[0]]])[1],
        lambda x: xp.full(1, x[0]),
        lambda x: xp.pad(xp.ones(0), (0, 1), constant_values=x[0]),
    ],
)
def test_a_gradient_is_not_lost_on_a_detour_through_the_host(cpu, detour):
    x = xp.asarray([3.0])
    with pytest.raises(ti.RaddleArgumentError, match="a gradient cannot follow"):
        xp.grad(lambda x: xp.sum(detour(x) * x))(x)
    assert xp.grad(lambda x: xp.sum(detour(xp.stop_gradient(x)) * x))(x).tolist() == [3]


@pytest.mark.parametrize("dtype", [xp.bfloat16, xp.float16])
def test_sixteen_bit_scatters_keep_growing(arch, dtype):
    count = 4096
    zeros, ones = xp.zeros(count, dtype=xp.int64), xp.ones(count, dtype=dtype)
    assert xp.scatter_add(ones, zeros, ones)[:2].tolist() == [count, 1]
    for function in (
        lambda x: xp.embedding(zeros, x[:, None]),
        lambda x: xp.repeat(x[:2], xp.asarray([count, 1])),
    ):
        assert xp.grad(lambda x, f=function: xp.sum(f(x)))(ones)[0].item() == count
    windows = xp.grad(lambda x: xp.sum(xp.as_strided(x, (320, 320), (1, 1))))(ones)
    assert windows[319].item() == 320
