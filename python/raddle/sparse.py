"""Sparse grids, and how much of a sparse level is in use."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from raddle._activation import Node, level_of
from raddle._layout import axes, root
from raddle._storage import integers
from raddle._struct import Struct

__all__ = ["Pool", "grid", "pool", "usage"]


class Pool(NamedTuple):
    """The blocks of a pointer, hash or dynamic level."""

    blocks: int
    capacity: int
    block_bytes: int


def grid(field_dict: Mapping[str, Any], shape: Sequence[int]) -> Any:
    """A field of structs with these members, in a bitmasked level."""
    extents, cells = integers(shape, "a shape"), Struct.field(field_dict)
    root.bitmasked(axes(*range(len(extents))), extents).place(cells)
    return cells


def usage(x: Node) -> float:
    """The share of the cells that are active, from 0 to 1."""
    level = level_of(x)
    return level._sparse().active_cells() / math.prod(level.shape)


def pool(x: Node) -> Pool:
    """How many blocks are in use in the nearest pointer, hash or dynamic level at or above this field or level."""
    return Pool(*level_of(x)._sparse().pool())
