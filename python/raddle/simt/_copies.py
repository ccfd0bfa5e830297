"""Vectors in memory, and copies between device and shared memory."""

from typing import Any

from raddle import _native
from raddle.simt._arguments import cells, choice, constant


def load(array: Any, index: Any, length: int) -> Any:
    """`length` consecutive cells of an array of scalars, along its last axis from `index`, as a vector."""
    return _native.load_vector(cells(array), index, constant(length, "the length of a vector"))


def store(array: Any, index: Any, vector: Any) -> None:
    """The reverse of `load`."""
    _native.store_vector(cells(array), index, vector)


def widening_dot(a: Any, b: Any) -> Any:
    """The dot product of vectors of integers, signed, unsigned or one of each, summed in 32 or 64 bits."""
    return _native.widening_dot(a, b)


def copy(target: Any, source: Any, by: str = "block") -> None:
    """Copies the cells that both arrays have. The threads of the "block" or "subgroup" share the work, or one "thread"
    does it all. Others see the result after a barrier."""
    _native.copy_cells(cells(target), cells(source), choice(_native.Copiers, by))


def copy_async(target: Any, source: Any, by: str = "block") -> None:
    """As `copy`, but a copy from device to shared memory may go on in the background, until `wait_for_copies`."""
    _native.copy_cells_async(cells(target), cells(source), choice(_native.Copiers, by))


def commit_copies() -> None:
    """Makes a group of the copies that this thread has begun since the last."""
    _native.commit_copies()


def wait_for_copies(groups_left: int = 0) -> None:
    """Waits for this thread's part in all of its groups but the latest `groups_left`."""
    _native.wait_for_copies(constant(groups_left, "the number of groups"))
