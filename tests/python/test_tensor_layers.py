"""Layers and losses, and their gradients, against plain NumPy."""

from functools import partial

import numpy as np
import pytest
from scipy import special
from tensor_derivatives import check_gradients, values
from tensors import check, launches, numbers

import raddle as ti
import raddle.tensor as xp


def normalised(x, axis=-1):
    return (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + 1e-5)


def binary_entropy(p, t):
    return -(t * np.log(p) + (1 - t) * np.log1p(-p))


ACTIVATIONS = [
    (xp.relu, lambda x: np.maximum(x, 0)),
    (partial(xp.leaky_relu, negative_slope=0.1), lambda x: np.maximum(x, 0.1 * x)),
    (partial(xp.elu, alpha=2), lambda x: np.where(x > 0, x, 2 * np.expm1(np.minimum(x, 0)))),
    (xp.gelu, lambda x: x * special.ndtr(x)),
    (partial(xp.gelu, approximate="tanh"), lambda x: x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))),
    (xp.sigmoid, special.expit),
    (xp.silu, lambda x: x * special.expit(x)),
    (xp.softplus, lambda x: np.logaddexp(x, 0)),
]
LABELS = np.array([2, 0, -1])
LAYERS = {
    "softmax": (lambda x, y: xp.softmax(x * y, axis=0), lambda x, y: special.softmax(x * y, 0)),
    "log_softmax": (
        lambda x, y: xp.log_softmax(x) + xp.logsumexp(y, axis=0),
        lambda x, y: special.log_softmax(x, 1) + special.logsumexp(y, 0),
    ),
    "norms": (
        lambda x, y: xp.layer_norm(x, y[0], y[1]) + xp.layer_norm(x, y) + xp.rms_norm(x, y[2]),
        lambda x, y: (
            normalised(x) * y[0] + y[1] + normalised(x, None) * y + x / np.sqrt((x * x).mean(1)[:, None] + 1e-5) * y[2]
        ),
    ),
    "linear": (lambda x, y: xp.linear(x, y, y[:, 0]), lambda x, y: x @ y.T + y[:, 0]),
    "embedding": (lambda x, y: xp.embedding(xp.asarray(LABELS), x) * y, lambda x, y: x[LABELS] * y),
    "distances": (
        lambda x, y: xp.mse_loss(x, y) + xp.l1_loss(x, y, reduction="sum") + xp.huber_loss(x, y, reduction="none"),
        lambda x, y: ((x - y) ** 2).mean() + abs(x - y).sum() + special.huber(1, x - y),
    ),
    "cross_entropy": (
        lambda x, y: xp.cross_entropy(x, xp.asarray(LABELS), reduction="none") + xp.cross_entropy(x, y),
        lambda x, y: -special.log_softmax(x, 1)[range(3), LABELS] - (y * special.log_softmax(x, 1)).sum(1).mean(),
    ),
    "binary_cross_entropy": (
        lambda x, y: xp.binary_cross_entropy(xp.sigmoid(x), y) + xp.binary_cross_entropy_with_logits(y, x),
        lambda x, y: (binary_entropy(special.expit(x), y) + binary_entropy(special.expit(y), x)).mean(),
    ),
}


def test_activations(double_arch):
    check_gradients(
        lambda x: xp.stack([ours(row) for (ours, _), row in zip(ACTIVATIONS, x, strict=True)]),
        lambda x: np.stack([theirs(row) for (_, theirs), row in zip(ACTIVATIONS, x, strict=True)]),
        np.tile([-2.0, -0.3, 0.4, 3.0], (len(ACTIVATIONS), 1)),
    )


@pytest.mark.parametrize("name", LAYERS)
def test_layers(double_arch, name):
    check_gradients(*LAYERS[name], values(3, 4), values(3, 4, seed=3))


def test_large_inputs_do_not_overflow(arch):
    x = np.float32([-1000, 1000])
    for ours, theirs in ACTIVATIONS:
        (_, y), slope = xp.value_and_grad(lambda x, f=ours: (xp.sum(f(x)), f(x)))(xp.asarray(x))
        xp.realise(y, slope)
        check(y, theirs(np.float64(x)).astype(np.float32), 1e-5)
        assert np.isfinite(slope.tolist()).all()
    logits = xp.asarray([[1000, -np.inf, 0.0]])
    assert xp.softmax(logits).tolist() == [[1, 0, 0]]
    assert xp.cross_entropy(logits, xp.asarray([2])).item() == 1000
    assert xp.cross_entropy(logits, xp.asarray([[0, 0, 1.0]])).item() == 1000
    assert xp.logsumexp(xp.asarray([[-np.inf, -np.inf], [np.inf, 0]]), axis=1).tolist() == [-np.inf, np.inf]
    certain = xp.asarray([0.0, 1.0])
    loss, slope = xp.value_and_grad(xp.binary_cross_entropy)(certain, xp.zeros(2))
    assert (loss.item(), slope.tolist()) == (50, [0.5, 0])


def test_halves_are_rounded_once(arch):
    x = numbers((2, 300), np.float16)
    check(xp.layer_norm(xp.asarray(x * 100)), normalised(np.float64(x * 100)).astype(np.float16), 1e-3)
    check(xp.softmax(xp.asarray(x)), special.softmax(np.float64(x), 1).astype(np.float16), 1e-3)


@pytest.mark.parametrize("layer", [xp.softmax, xp.log_softmax, xp.layer_norm, xp.rms_norm])
def test_a_row_function_and_its_gradient_are_a_kernel_each(compiled_arch, layer):
    x, seed = (xp.asarray(numbers((512, 128), seed=seed)) for seed in range(2))
    assert launches(layer(x)) == 1
    assert launches(xp.grad(lambda x: xp.sum(layer(x) * seed))(x)) == 1


def test_dropout(arch):
    (_, y), slope = xp.value_and_grad(lambda x: (xp.sum(y := xp.dropout(x, 0.75)), y))(xp.ones(2000))
    assert set(y.tolist()) == {0, 4}
    assert 0.9 < np.mean(y.tolist()) < 1.1
    assert slope.tolist() == y.tolist() != xp.dropout(xp.ones(2000), 0.75).tolist()
    assert [xp.dropout(xp.ones(1), p).item() for p in (0, 1)] == [1, 0]


def windows(x, size, stride, padding, dilation, fill=0.0):
    """With axes for the batch, the channel, the place of a window and the place within it."""
    size, stride, padding, dilation = (np.broadcast_to(n, x.ndim - 2) for n in (size, stride, padding, dilation))
    padded = np.pad(x, [(0, 0), (0, 0), *zip(padding, padding, strict=True)], constant_values=fill)
    every = np.lib.stride_tricks.sliding_window_view(padded, (size - 1) * dilation + 1, tuple(range(2, x.ndim)))
    return every[(..., *(slice(None, None, step) for step in (*stride, *dilation)))]


def convolved(x, weight, bias, stride=1, padding=0, dilation=1, groups=1):
    patches = np.split(windows(x, weight.shape[2:], stride, padding, dilation), groups, 1)
    axes = [1, *range(2 - x.ndim, 0)]
    parts = [np.tensordot(p, w, (axes, axes)) for p, w in zip(patches, np.split(weight, groups), strict=True)]
    return np.moveaxis(np.concatenate(parts, -1) + bias, -1, 1)


def check_convolution(shape, weight, options):
    arrays = values(*shape), values(*weight, seed=3), values(weight[0])
    check_gradients(partial(xp.conv, **options), partial(convolved, **options), *arrays)


@pytest.mark.parametrize(
    ("shape", "weight", "options"),
    [
        ((2, 2, 5, 4), (3, 2, 3, 3), {"padding": 1}),
        ((2, 4, 6, 5), (2, 2, 3, 2), {"stride": (2, 1), "padding": (1, 0), "dilation": (1, 2), "groups": 2}),
    ],
)
def test_convolution(double_arch, shape, weight, options):
    check_convolution(shape, weight, options)


@pytest.mark.parametrize(
    ("shape", "weight", "options"),
    [
        ((2, 2, 9), (3, 2, 2), {"stride": 3, "padding": 4}),
        ((1, 3, 7), (3, 1, 3), {"groups": 3, "dilation": 2}),
        ((1, 2, 3, 3), (2, 2, 3, 3), {"stride": 5}),
        ((2, 2, 2, 3), (2, 2, 1, 1), {}),
        ((2, 1, 3, 4), (2, 1, 2, 1), {"padding": (3, 1)}),
        ((2, 2, 7, 6), (2, 2, 3, 2), {"stride": (2, 3), "padding": (0, 2)}),
        ((2, 1, 2, 2), (1, 1, 5, 3), {"padding": (2, 2), "dilation": (1, 2)}),
        ((1, 1, 3, 4, 3), (2, 1, 2, 2, 2), {"padding": (0, 1, 0)}),
        pytest.param((0, 2, 4), (3, 2, 2), {}, marks=pytest.mark.filterwarnings("ignore:every gradient is zero")),
    ],
)
def test_other_convolutions(shape, weight, options):
    ti.init(ti.interpreter, default_fp=ti.f64)
    check_convolution(shape, weight, options)


@pytest.mark.heavy
@pytest.mark.parametrize("options", [{"padding": 1, "groups": 2}, {"stride": 2}])
def test_convolutions_that_are_tiled(compiled_arch, options):
    """A convolution is linear in each argument, so a gradient times a direction is the convolution of that."""
    shapes = (5, 6, 15, 7), (10, 6 // options.get("groups", 1), 3, 3)
    (x, weight), (other_x, other_weight) = ([numbers(shape, seed=seed) for shape in shapes] for seed in range(2))
    reference = partial(convolved, bias=0, **options)
    seed = numbers(reference(x, weight).shape, seed=2)

    def weighted(inputs):
        y = xp.conv2d(*inputs, **options)
        return xp.sum(y * xp.asarray(seed)), y

    (_, y), (by_x, by_weight) = xp.value_and_grad(weighted)([xp.asarray(x), xp.asarray(weight)])
    xp.realise(y, by_x, by_weight)
    check(y, reference(x, weight), 1e-3)
    assert np.vdot(by_x, other_x) == pytest.approx(np.vdot(reference(other_x, weight), seed), rel=1e-3)
    assert np.vdot(by_weight, other_weight) == pytest.approx(np.vdot(reference(x, other_weight), seed), rel=1e-3)


@pytest.mark.parametrize(("size", "stride", "padding", "dilation"), [(2, 2, 0, 1), ((3, 2), (2, 1), 1, (1, 2))])
def test_pooling(double_arch, size, stride, padding, dilation):
    options = size, stride, padding, dilation
    check_gradients(
        lambda x: xp.max_pool2d(x, *options) * xp.avg_pool2d(x, *options),
        lambda x: windows(x, *options, -np.inf).max((-1, -2)) * windows(x, *options).mean((-1, -2)),
        values(2, 1, 4, 5),
    )


def test_padding_never_wins_among_integers(cpu):
    assert xp.max_pool1d(xp.asarray([[[-5, -7]]], dtype=xp.int8), 2, padding=1).tolist() == [[[-5, -7]]]


def test_mistakes_name_the_shapes(cpu):
    image, weight, rows = xp.ones((1, 2, 4, 4)), xp.ones((3, 2, 3, 3)), xp.ones((4, 3))
    for mistake, message in [
        (lambda: xp.conv2d(image, weight[:, :1]), r"shape \(1, 2, 4, 4\) with a weight of shape \(3, 1, 3, 3\)"),
        (lambda: xp.conv2d(image, weight, groups=2), "in 2 groups"),
        (lambda: xp.conv2d(image, weight, xp.ones(2)), r"bias of shape \(2,\)"),
        (lambda: xp.conv2d(image, weight, dilation=2), r"window of \(3, 3\) does not fit in shape \(1, 2, 4, 4\)"),
        (lambda: xp.conv2d(image, weight, stride=0), "stride .* must be from 1"),
        (lambda: xp.conv1d(image, weight), "`conv1d` takes"),
        (lambda: xp.max_pool2d(image, (2, 2, 2)), "does not suit 2 axes"),
        (lambda: xp.max_pool(rows, 2), "needs axes for the batch"),
        (lambda: xp.linear(rows, rows.T), r"\(3, 4\) is not \(outputs, inputs\) for shape \(4, 3\)"),
        (lambda: xp.layer_norm(rows, xp.ones(4)), r"\(4,\) does not match the last axes of shape \(4, 3\)"),
        (lambda: xp.mse_loss(rows[:, :1], rows[:, 0]), r"\(4,\) does not match a prediction of shape \(4, 1\)"),
        (lambda: xp.cross_entropy(rows, xp.arange(3)), r"\(3,\) does not match a prediction of shape \(4, 3\)"),
        (lambda: xp.mse_loss(rows, rows, reduction="total"), "reduction must be"),
        (lambda: xp.dropout(rows, 1.5), "not a probability"),
    ]:
        with pytest.raises(ti.RaddleArgumentError, match=message):
            mistake()
    with pytest.raises(IndexError, match="index 3 is out of range"):
        xp.cross_entropy(xp.rand((4, 3)), xp.arange(4)).item()


@pytest.mark.parametrize("label", [2, -3])
def test_a_gradient_alone_checks_its_labels(arch, label):
    gradient = xp.grad(lambda logits: xp.cross_entropy(logits, xp.asarray([label])))
    with pytest.raises(IndexError, match="test_tensor_layers"):
        gradient(xp.zeros((1, 2))).tolist()
