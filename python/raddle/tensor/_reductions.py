"""Reductions, scans and products."""

from collections.abc import Sequence

from raddle._dtypes import DataType
from raddle.errors import RaddleArgumentError
from raddle.tensor import _core
from raddle.tensor._core import Tensor
from raddle.tensor._creation import Integers, integers
from raddle.tensor._dtypes import optional

Axes = Integers | None


def _axes(axis: Axes) -> Sequence[int] | None:
    return None if axis is None else integers(axis)


def only_axis(x: Tensor, axis: int | None) -> int:
    if axis is None and x.ndim != 1:
        raise RaddleArgumentError(f"shape {x.shape} has other than one axis, so the axis must be named")
    return axis or 0


def sum(x: Tensor, /, *, axis: Axes = None, dtype: DataType | None = None, keepdims: bool = False) -> Tensor:
    return _core.sum(x, _axes(axis), keepdims, optional(dtype))


def prod(x: Tensor, /, *, axis: Axes = None, dtype: DataType | None = None, keepdims: bool = False) -> Tensor:
    return _core.prod(x, _axes(axis), keepdims, optional(dtype))


def max(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    return _core.max(x, _axes(axis), keepdims)


def min(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    return _core.min(x, _axes(axis), keepdims)


def any(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    return _core.any(x, _axes(axis), keepdims)


def all(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    return _core.all(x, _axes(axis), keepdims)


def count_nonzero(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    return _core.count_nonzero(x, _axes(axis), keepdims)


def mean(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    return _core.mean(x, _axes(axis), keepdims)


def argmax(x: Tensor, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    return _core.argmax(x, _axes(axis), keepdims)


def argmin(x: Tensor, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    return _core.argmin(x, _axes(axis), keepdims)


def var(x: Tensor, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False) -> Tensor:
    return _core.variance(x, _axes(axis), keepdims, correction)


def std(x: Tensor, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False) -> Tensor:
    return _core.standard_deviation(x, _axes(axis), keepdims, correction)


def cumulative_sum(
    x: Tensor, /, *, axis: int | None = None, dtype: DataType | None = None, include_initial: bool = False
) -> Tensor:
    return _core.cumulative_sum(x, only_axis(x, axis), include_initial, optional(dtype))


def cumulative_prod(
    x: Tensor, /, *, axis: int | None = None, dtype: DataType | None = None, include_initial: bool = False
) -> Tensor:
    return _core.cumulative_prod(x, only_axis(x, axis), include_initial, optional(dtype))


def diff(
    x: Tensor, /, *, axis: int = -1, n: int = 1, prepend: Tensor | None = None, append: Tensor | None = None
) -> Tensor:
    parts = [part for part in (prepend, x, append) if part is not None]
    return _core.diff(_core.concat(parts, axis) if len(parts) > 1 else x, axis, n)


def tensordot(x1: Tensor, x2: Tensor, /, *, axes: int | tuple[Integers, Integers] = 2) -> Tensor:
    if isinstance(axes, tuple | list):
        return _core.tensordot(x1, x2, integers(axes[0]), integers(axes[1]))
    if not 0 <= axes <= x1.ndim:
        raise RaddleArgumentError(f"cannot contract {axes} axes of shapes {x1.shape} and {x2.shape}")
    return _core.tensordot(x1, x2, range(-axes, 0), range(axes))


def vecdot(x1: Tensor, x2: Tensor, /, *, axis: int = -1) -> Tensor:
    return _core.vecdot(x1, x2, axis)
