"""Reductions, scans, compaction and sorts of a whole field or ndarray that has one axis, on its device."""

from typing import Any

from raddle import _native
from raddle._cells import Cells
from raddle._matrix import from_components
from raddle._storage import Storage
from raddle.errors import RaddleArgumentError

__all__ = ["PrefixSumExecutor", "compact", "parallel_sort", "reduce", "scan"]

_COMBINERS = {
    "add": "add",
    "mul": "mul",
    "min": "min",
    "max": "max",
    "and": "bit_and",
    "or": "bit_or",
    "xor": "bit_xor",
}


def _view(cells: object) -> _native.View:
    if not isinstance(cells, Storage):
        raise RaddleArgumentError(f"expected a field or a ti.ndarray, but got {type(cells).__name__}")
    return cells._view()


def _combiner(op: str) -> int:
    if op not in _COMBINERS:
        raise RaddleArgumentError(f"op must be one of {', '.join(_COMBINERS)}, but is {op!r}")
    return _native.opcodes[_COMBINERS[op]]


def reduce(cells: Storage, op: str = "add") -> Any:
    """All the cells combined, by "add", "mul", "min", "max", "and", "or" or "xor"."""
    components = _native.reduce_cells(_view(cells), _combiner(op))
    return from_components(cells._element, iter(components))


def scan(cells: Storage, op: str = "add", exclusive: bool = False, out: Storage | None = None) -> None:
    """Sets each cell, or that of `out`, to the combination of those up to it; or before it, if `exclusive`."""
    _native.scan(_view(cells if out is None else out), _view(cells), _combiner(op), bool(exclusive))


def compact(cells: Storage, flags: Storage, out: Storage) -> int:
    """Copies the cells whose flags are not zero to the start of `out`, as far as they fit, and counts those flags."""
    return _native.compact(_view(out), _view(cells), _view(flags))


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
