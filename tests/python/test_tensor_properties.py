"""Random programs, on tensors and on NumPy's arrays."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from tensors import check

import raddle as ti
import raddle.tensor as xp


def shapes(extents, least, most):
    return st.lists(st.sampled_from(extents), max_size=4).filter(lambda shape: least <= math.prod(shape) < most)


SMALL = shapes([1, 2, 2, 3, 3, 4, 4, 5, 6, 6, 0, 33], 0, 2500)
# These are reduced by teams and in pieces, and moved in tiles and runs.
LARGE = shapes([2, 3, 8, 24, 33, 64, 130, 260, 600, 2100], 2000, 700_000)


def whole_numbers(shape, seed=0):
    """Sums of these are exact in any order."""
    return np.array(np.random.default_rng(seed).integers(-9, 10, shape), np.float32)


def numpy_pad(x, widths, value):
    padded = np.pad(x, np.maximum(widths, 0), constant_values=value) if x.ndim else x
    return padded[
        *(slice(max(-a, 0), max(n + min(b, 0), 0)) for n, (a, b) in zip(padded.shape, widths, strict=True)), ...
    ]


def factors(draw, count):
    shape = []
    while count > 1 and len(shape) < 3:
        shape.append(draw(st.sampled_from([k for k in range(1, count + 1) if count % k == 0])))
        count //= shape[-1]
    return (*shape, count)


def view(draw, a, kinds=("reshape", "permute", "slice", "flip", "pad", "expand")):
    """A function of a namespace and an array."""
    kind = draw(st.sampled_from(kinds))
    if kind == "reshape":
        shape = factors(draw, a.size)
        return lambda space, x: space.reshape(x, shape)
    if kind == "permute":
        axes = draw(st.permutations(range(a.ndim)))
        return lambda space, x: space.permute_dims(x, axes)
    if kind == "slice":
        key = draw(arrays.basic_indices(a.shape, allow_newaxis=True, max_dims=5))
        return lambda space, x: x[key]
    if kind == "flip":
        axes = draw(arrays.valid_tuple_axes(a.ndim))
        return lambda space, x: space.flip(x, axis=axes)
    if kind == "expand":
        shape = (draw(st.integers(1, 2)), *(draw(st.integers(1, 3)) if n == 1 else n for n in a.shape))
        return lambda space, x: space.broadcast_to(x, shape)
    widths = [draw(st.tuples(*[st.integers(-2, 2)] * 2).filter(lambda w, n=n: n + sum(w) >= 0)) for n in a.shape]
    value = draw(st.sampled_from([0.0, 7.0, -np.inf, np.nan]))
    return lambda space, x: (
        numpy_pad(x, widths, value) if space is np else xp.pad(x, widths or 0, constant_values=value)
    )


def computation(draw, a):
    kind = draw(st.sampled_from(["broadcast", "mirror", "reduce", "centre", "product", "take"]))
    if kind == "broadcast":
        other = whole_numbers([draw(st.sampled_from([n, 1] if n != 1 else [1, 3])) for n in a.shape], 1)
        return lambda space, x: space.maximum(x, space.asarray(other)) - 1
    if kind in ("reduce", "centre"):
        axes = draw(arrays.valid_tuple_axes(a.ndim))
        name = draw(st.sampled_from(["sum", "max", "min"])) if a.size else "sum"
        if kind == "centre":
            return lambda space, x: x - getattr(space, name)(x, axis=axes, keepdims=True)
        return lambda space, x: getattr(space, name)(x, axis=axes)
    if kind == "product" and a.ndim:
        other = whole_numbers((a.shape[-1], draw(st.integers(1, 4))), 2) % 2 + 1
        return lambda space, x: x @ space.asarray(other)
    if kind == "take" and a.ndim and a.size:
        axis = draw(st.integers(0, a.ndim - 1))
        indices = np.array(draw(st.lists(st.integers(-a.shape[axis], a.shape[axis] - 1), min_size=1, max_size=4)))
        return lambda space, x: space.take(x, space.asarray(indices), axis=axis)
    return lambda space, x: x + space.flip(x)


def chains(data, sizes):
    a = whole_numbers(data.draw(sizes))
    if a.size and data.draw(st.booleans()):
        a.flat[0], a.flat[-1] = np.inf, np.nan
    x = xp.asarray(a)
    held, first_size = [], a.size
    for _ in range(data.draw(st.integers(1, 7))):
        step = (view if data.draw(st.booleans()) else computation)(data.draw, a)
        with np.errstate(invalid="ignore"):
            a, x = np.asarray(step(np, a)), step(xp, x)
        if data.draw(st.integers(0, 3)) == 0:
            held.append((x, a))
        if a.size > 2 * first_size + 5000 or np.abs(a[np.isfinite(a)]).sum() > 2**22:
            break
    if data.draw(st.booleans()):
        xp.realise(x, *(tensor for tensor, _ in held))
    for tensor, expected in [(x, a), *held]:
        check(tensor, expected)


def assignments(data, sizes):
    a = whole_numbers(data.draw(sizes))
    if data.draw(st.booleans()) and a.size:
        cells = ti.ndarray(ti.f32, a.shape)
        cells.from_numpy(a)
        x = xp.asarray(cells)
    else:
        x = xp.asarray(a) + 0
    earlier, earlier_values = x * 2, a * 2
    for _ in range(data.draw(st.integers(1, 3))):
        # Each element's number shows where a store through the views must land.
        target, places = x, np.arange(a.size, dtype=np.float32).reshape(a.shape)
        for _ in range(data.draw(st.integers(0, 3))):
            step = view(data.draw, places, ("reshape", "permute", "slice", "flip"))
            target, places = step(xp, target), np.asarray(step(np, places))
        if data.draw(st.booleans()):
            target, places = xp.pad(target, 1), numpy_pad(places, [(1, 1)] * places.ndim, -1)
        if places.size <= a.size and data.draw(st.booleans()):
            start = data.draw(st.integers(0, a.size - places.size))
            values = a.flatten()[start : start + places.size].reshape(places.shape)
            target[...] = xp.reshape(xp.reshape(x, -1)[start : start + places.size], places.shape)
        else:
            values = np.append(a, 0)[places.astype(int)] + 3
            target += 3
        a.flat[places[places >= 0].astype(int)] = values[places >= 0]
    check(x, a)
    check(earlier, earlier_values)


@pytest.mark.parametrize("program", [chains, assignments])
def test_random_programs(arch, program):
    given(st.data(), st.just(SMALL))(program)()


@pytest.mark.sweep
@pytest.mark.parametrize(("sizes", "count"), [(SMALL, 200), (LARGE, 60)], ids=["small", "large"])
@pytest.mark.parametrize("program", [chains, assignments])
def test_many_random_programs(compiled_arch, program, sizes, count):
    settings(max_examples=count)(given(st.data(), st.just(sizes))(program))()
