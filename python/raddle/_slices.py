"""Python's slice syntax on fields and arrays."""

import operator
from typing import Any

from raddle import _native
from raddle.errors import RaddleIndexError, RaddleTypeError


def has_slice(index: Any) -> bool:
    return type(index) is slice or (type(index) is tuple and any(type(item) is slice for item in index))


def _by_axis(index: Any, rank: int, has_origins: bool) -> list[tuple[int, Any]]:
    """The last axis first, so that dropping one renumbers none of those to come."""
    items = index if type(index) is tuple else (index,)
    if len(items) > rank:
        raise RaddleIndexError(f"an array of rank {rank} cannot take {len(items)} indices")
    if has_origins:
        raise RaddleIndexError("a field with an offset takes no slice syntax; use slice(start, length)")
    return list(enumerate(items))[::-1]


def constant_step(step: Any) -> int:
    if _native.is_runtime(step):
        raise RaddleTypeError("the step of a slice must be known while compiling")
    return 1 if step is None else operator.index(step)


def part_of_array(array: _native.ArrayRef, index: Any) -> _native.ArrayRef:
    for axis, item in _by_axis(index, array.rank, array.has_origins):
        array = array.clip(item, axis, constant_step(item.step)) if type(item) is slice else array.select(item, axis)
    return array


def part_of_view(view: _native.View, index: Any) -> _native.View:
    for axis, item in _by_axis(index, len(view.extents), any(view.origins)):
        if type(item) is slice:
            cells = range(view.extents[axis])[item]
            view = view.slice(cells.start if cells else 0, len(cells), axis, cells.step)
        else:
            view = view.select(operator.index(item), axis)
    return view
