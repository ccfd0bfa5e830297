"""Scans and sorts of a whole field or ndarray, on its device."""

from raddle import _native
from raddle._storage import Cells, Storage
from raddle.errors import RaddleArgumentError

__all__ = ["PrefixSumExecutor", "parallel_sort"]


def _view(cells: object) -> _native.View:
    if not isinstance(cells, Storage):
        raise RaddleArgumentError(f"expected a field or an ndarray, but got {type(cells).__name__}")
    return cells._view()


class PrefixSumExecutor:
    """Replaces each of the first `length` cells by the sum of itself and those before it."""

    def __init__(self, length: int) -> None:
        self._length = length

    def run(self, input_arr: Storage) -> None:
        _native.prefix_sum(_view(input_arr), self._length)


def parallel_sort(keys: Storage, values: Cells | None = None) -> None:
    """Puts the keys in rising order, with NaN last, and moves the values alike. Equal keys keep their order."""
    members = [] if values is None else values._fields() if isinstance(values, Cells) else [values]
    _native.parallel_sort(_view(keys), list(map(_view, members)))
