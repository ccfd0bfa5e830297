"""New tensors."""

import operator
from collections.abc import Sequence
from typing import Any

from raddle._dtypes import DataType
from raddle.errors import RaddleArgumentError
from raddle.tensor import _core
from raddle.tensor._core import Tensor
from raddle.tensor._dtypes import Device, Number, device_or_default, optional, resolve

Integers = int | Sequence[int]


def integers(given: Integers) -> Sequence[int]:
    """A shape or some axes, of which there may be just one."""
    items: Any = given if isinstance(given, tuple | list) else (given,)
    return tuple(map(operator.index, items))


def full(shape: Integers, fill_value: Number, *, dtype: DataType | None = None, device: Device | None = None) -> Tensor:
    return _core.full(device_or_default(device), integers(shape), fill_value, optional(dtype))


def zeros(shape: Integers, *, dtype: DataType | None = None, device: Device | None = None) -> Tensor:
    return full(shape, 0.0, dtype=dtype, device=device)


def ones(shape: Integers, *, dtype: DataType | None = None, device: Device | None = None) -> Tensor:
    return full(shape, 1.0, dtype=dtype, device=device)


def full_like(
    x: Tensor, /, fill_value: Number, *, dtype: DataType | None = None, device: Device | None = None
) -> Tensor:
    return full(x.shape, fill_value, dtype=dtype or x.dtype, device=device or x.device)


def zeros_like(x: Tensor, /, *, dtype: DataType | None = None, device: Device | None = None) -> Tensor:
    return full_like(x, 0, dtype=dtype, device=device)


def ones_like(x: Tensor, /, *, dtype: DataType | None = None, device: Device | None = None) -> Tensor:
    return full_like(x, 1, dtype=dtype, device=device)


empty, empty_like = zeros, zeros_like


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: DataType | None = None,
    device: Device | None = None,
) -> Tensor:
    start, stop = (0, start) if stop is None else (start, stop)
    return _core.arange(device_or_default(device), start, stop, step, optional(dtype))


def linspace(
    start: complex,
    stop: complex,
    /,
    num: int,
    *,
    dtype: DataType | None = None,
    device: Device | None = None,
    endpoint: bool = True,
) -> Tensor:
    return _core.linspace(device_or_default(device), start, stop, num, endpoint, optional(dtype))


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: DataType | None = None,
    device: Device | None = None,
) -> Tensor:
    return _core.eye(device_or_default(device), n_rows, n_rows if n_cols is None else n_cols, k, resolve(dtype))


def tril(x: Tensor, /, *, k: int = 0) -> Tensor:
    return _core.tril(x, k)


def triu(x: Tensor, /, *, k: int = 0) -> Tensor:
    return _core.triu(x, k)


def meshgrid(*arrays: Tensor, indexing: str = "xy") -> tuple[Tensor, ...]:
    if indexing not in ("xy", "ij"):
        raise RaddleArgumentError(f"indexing must be 'xy' or 'ij', but is {indexing!r}")
    places = list(range(len(arrays)))
    if indexing == "xy":
        places[:2] = places[1::-1]
    shape = [arrays[place].size for place in places]
    lines = (
        _core.reshape(x, [x.size] + [1] * (len(arrays) - 1 - place)) for x, place in zip(arrays, places, strict=True)
    )
    return tuple(_core.copy(_core.broadcast_to(line, shape)) for line in lines)


def rand(shape: Integers, *, dtype: DataType | None = None, device: Device | None = None) -> Tensor:
    """Uniform in [0, 1)."""
    return _core.rand(device_or_default(device), integers(shape), resolve(dtype))


def randn(shape: Integers, *, dtype: DataType | None = None, device: Device | None = None) -> Tensor:
    """Normal, with mean 0 and variance 1."""
    return _core.randn(device_or_default(device), integers(shape), resolve(dtype))


def randint(
    low: int, high: int, shape: Integers, *, dtype: DataType | None = None, device: Device | None = None
) -> Tensor:
    """From `low` up to but not including `high`."""
    return _core.randint(device_or_default(device), integers(shape), low, high, resolve(dtype, int))
