"""Hints to the compiler. None of them can change a result."""

from typing import Any

from raddle import _native
from raddle._cells import Cells
from raddle._mesh_attributes import Reordered
from raddle.errors import RaddleArgumentError


def block_local(*fields: Any) -> None:
    """On a GPU, each block of threads of the next parallel loop keeps its part of these in shared memory."""
    for cells in fields:
        if not isinstance(cells, Cells):
            raise RaddleArgumentError(f"only a field, an array or an attribute can be staged, but got {cells!r}")
        if isinstance(cells, Reordered):
            for member in cells.by_slot._fields():
                cells._elements._captured().stage(member._reference())
        else:
            for member in cells._fields():
                _native.block_local(member._reference())


def mesh_local(*attributes: Any) -> None:
    """The same as `block_local`. In a loop over a mesh, a block takes a patch, and keeps that patch's attributes."""
    block_local(*attributes)


def cache_read_only(*fields: Any) -> None:
    """Has no effect."""


def assume_in_range(val: Any, base: Any, low: int, high: int) -> Any:
    """Gives `val`."""
    return val


def loop_unique(val: Any, covers: Any = None) -> Any:
    """Gives `val`."""
    return val
