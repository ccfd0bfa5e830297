"""Gathers, scatters, sorts, searches and sets."""

from typing import NamedTuple

from raddle.errors import RaddleArgumentError
from raddle.tensor import _core
from raddle.tensor._core import Tensor
from raddle.tensor._creation import full
from raddle.tensor._dtypes import Number, result_type
from raddle.tensor._reductions import only_axis


def clip(x: Tensor, /, min: Tensor | float | None = None, max: Tensor | float | None = None) -> Tensor:
    return _core.clip(x, min, max)


def take(x: Tensor, indices: Tensor, /, *, axis: int | None = None) -> Tensor:
    return _core.take(x, indices, only_axis(x, axis))


def take_along_axis(x: Tensor, indices: Tensor, /, *, axis: int = -1) -> Tensor:
    return _core.take_along_axis(x, indices, axis)


gather = take_along_axis


def scatter(x: Tensor, indices: Tensor, values: Tensor | Number, /, *, axis: int = -1) -> Tensor:
    """A copy of `x` with the values where `gather` would read. Of two for one place, either may stay."""
    return _core.scatter(x, indices, values, axis)


def scatter_add(x: Tensor, indices: Tensor, values: Tensor | Number, /, *, axis: int = -1) -> Tensor:
    """A copy of `x` with each value added where `gather` would read."""
    return _core.scatter_add(x, indices, values, axis)


def sort(x: Tensor, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Tensor:
    return _core.sort(x, axis, descending)


def argsort(x: Tensor, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Tensor:
    return _core.argsort(x, axis, descending)


def searchsorted(x1: Tensor, x2: Tensor | float, /, *, side: str = "left", sorter: Tensor | None = None) -> Tensor:
    if side not in ("left", "right"):
        raise RaddleArgumentError(f"side must be 'left' or 'right', but is {side!r}")
    return _core.searchsorted(x1 if sorter is None else take(x1, sorter), x2, side == "right")


def nonzero(x: Tensor, /) -> tuple[Tensor, ...]:
    return tuple(_core.nonzero(x))


def isin(x1: Tensor | Number, x2: Tensor | Number, /, *, invert: bool = False) -> Tensor:
    dtype = result_type(x1, x2)
    device = next((x.device for x in (x1, x2) if isinstance(x, Tensor)), None)
    found = _core.isin(*(x if isinstance(x, Tensor) else full((), x, dtype=dtype, device=device) for x in (x1, x2)))
    return ~found if invert else found


class UniqueAll(NamedTuple):
    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueCounts(NamedTuple):
    values: Tensor
    counts: Tensor


class UniqueInverse(NamedTuple):
    values: Tensor
    inverse_indices: Tensor


def unique_all(x: Tensor, /) -> UniqueAll:
    return UniqueAll(*_core.unique_all(x))


def unique_counts(x: Tensor, /) -> UniqueCounts:
    found = unique_all(x)
    return UniqueCounts(found.values, found.counts)


def unique_inverse(x: Tensor, /) -> UniqueInverse:
    found = unique_all(x)
    return UniqueInverse(found.values, found.inverse_indices)


def unique_values(x: Tensor, /) -> Tensor:
    return unique_all(x).values
