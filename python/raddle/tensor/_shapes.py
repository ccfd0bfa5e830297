"""Views, and joining and repeating."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from raddle.errors import RaddleArgumentError
from raddle.tensor import _core
from raddle.tensor._core import Tensor
from raddle.tensor._creation import Integers, integers


def flat(x: Tensor) -> Tensor:
    return _core.reshape(x, (-1,))


def reshape(x: Tensor, /, shape: Integers, *, copy: bool | None = None) -> Tensor:
    return _core.reshape(_core.copy(x) if copy else x, integers(shape))


def permute_dims(x: Tensor, /, axes: Sequence[int]) -> Tensor:
    return _core.permute_dims(x, axes)


def moveaxis(x: Tensor, source: Integers, destination: Integers, /) -> Tensor:
    return _core.moveaxis(x, integers(source), integers(destination))


def expand_dims(x: Tensor, /, axis: Integers = 0) -> Tensor:
    return _core.expand_dims(x, integers(axis))


def squeeze(x: Tensor, /, axis: Integers) -> Tensor:
    return _core.squeeze(x, integers(axis))


def flip(x: Tensor, /, *, axis: Integers | None = None) -> Tensor:
    return _core.flip(x, None if axis is None else integers(axis))


def broadcast_to(x: Tensor, /, shape: Integers) -> Tensor:
    return _core.broadcast_to(x, integers(shape))


def broadcast_shapes(*shapes: Sequence[int]) -> tuple[int, ...]:
    return tuple(functools.reduce(_core.broadcast_shapes, shapes, ()))


def broadcast_arrays(*arrays: Tensor) -> tuple[Tensor, ...]:
    shape = broadcast_shapes(*(x.shape for x in arrays))
    return tuple(_core.broadcast_to(x, shape) for x in arrays)


def as_strided(x: Tensor, /, shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> Tensor:
    """Strides and the offset count the elements of `x` in row-major order."""
    return _core.as_strided(x, shape, strides, offset)


def pad(x: Tensor, /, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Tensor:
    """As NumPy's with constant padding, but a negative width crops."""
    if mode != "constant":
        raise RaddleArgumentError(f"only constant padding is supported, not {mode!r}")
    if isinstance(pad_width, dict):
        by_axis = {range(x.ndim)[axis]: _pairs(width, 1, "pad_width")[0] for axis, width in pad_width.items()}
        pad_width = [by_axis.get(axis, [0, 0]) for axis in range(x.ndim)]
    widths = _pairs(pad_width, x.ndim, "pad_width")
    if np.ndim(constant_values) == 0:
        return _core.pad(x, widths, constant_values)
    for axis, values in enumerate(_pairs(constant_values, x.ndim, "constant_values")):
        # Widening comes first, so that there is something to crop.
        for side in sorted((0, 1), key=lambda side: -widths[axis][side]):
            one = [[0, 0] for _ in widths]
            one[axis][side] = widths[axis][side]
            x = _core.pad(x, one, values[side])
    return x


def _pairs(given: Any, rank: int, role: str) -> list[list[Any]]:
    try:
        return np.broadcast_to(np.array(given, object), (rank, 2)).tolist()  # type: ignore[no-any-return]
    except ValueError:
        raise RaddleArgumentError(f"{role} must be a number, a pair or {rank} pairs, but is {given!r}") from None


def concat(arrays: Sequence[Tensor], /, *, axis: int | None = 0) -> Tensor:
    return _core.concat([flat(x) for x in arrays], 0) if axis is None else _core.concat(arrays, axis)


def stack(arrays: Sequence[Tensor], /, *, axis: int = 0) -> Tensor:
    return _core.stack(arrays, axis)


def unstack(x: Tensor, /, *, axis: int = 0) -> tuple[Tensor, ...]:
    return tuple(moveaxis(x, axis, 0))


def tile(x: Tensor, repetitions: Integers, /) -> Tensor:
    return _core.tile(x, integers(repetitions))


def repeat(x: Tensor, repeats: int | Tensor, /, *, axis: int | None = None) -> Tensor:
    x, axis = (flat(x), 0) if axis is None else (x, axis)
    return _core.repeat_each(x, repeats, axis) if isinstance(repeats, Tensor) else _core.repeat(x, repeats, axis)


def roll(x: Tensor, /, shift: Integers, *, axis: Integers | None = None) -> Tensor:
    if axis is None:
        return _core.reshape(_core.roll(flat(x), sum(integers(shift)), 0), x.shape)
    x = _core.copy(x)
    for places, along in np.broadcast(shift, axis):
        x = _core.roll(x, places, along)
    return x
