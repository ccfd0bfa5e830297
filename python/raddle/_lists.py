"""The lists of a dynamic level, and the fields that are placed in one."""

from typing import Any

from raddle import _native
from raddle._cells import Cells
from raddle._frames import hides_frames
from raddle._slices import has_slice
from raddle._storage import host_subscript
from raddle.errors import RaddleArgumentError


def spread(index: Any) -> tuple[Any, ...]:
    """The indices in a subscript, with its vectors spread out."""
    if isinstance(index, tuple | list):
        return tuple(part for item in index for part in spread(item))
    if isinstance(index, _native.Value):
        return tuple(index) if index.get_shape() else (index,)
    return host_subscript(index)


def append(level: _native.SparseLevel, indices: Any, pairs: list[tuple[Any, Any]]) -> Any:
    """`pairs` has each field with its new value."""
    views = [field._view() for field, _ in pairs]
    if _native.is_tracing():
        return level.append(indices, views, [value for _, value in pairs])
    return level.host_append(spread(indices), views, [field._pack(value) for field, value in pairs])


def length(level: _native.SparseLevel, indices: Any) -> Any:
    return level.length(indices) if _native.is_tracing() else level.host_length(spread(indices))


def deactivate(level: _native.SparseLevel, indices: Any) -> None:
    level.deactivate(indices) if _native.is_tracing() else level.host_deactivate(spread(indices))


class List:
    """What a field of a dynamic level gives for a subscript that leaves out that level's axis."""

    def __init__(self, field: "Lists", index: Any) -> None:
        node = field._fields()[0].snode
        self._field, self._level, self._indices = field, node._sparse(), index
        axis = self._level.list_axis()
        self._origin = node._offset[axis] if node._offset else 0
        if len(spread(index)) != len(node.shape) - 1:
            raise RaddleArgumentError(f"this field has many lists; choose one with {len(node.shape) - 1} indices")
        if any(origins := node._offset[:axis] + node._offset[axis + 1 :]):
            self._indices = tuple(part - origin for part, origin in zip(spread(index), origins, strict=True))

    def append(self, val: Any) -> Any:
        """Adds a cell at the end, and gives its index."""
        return append(self._level, self._indices, self._field._appended(val)) + self._origin

    def length(self) -> Any:
        return length(self._level, self._indices)

    def deactivate(self) -> None:
        """Empties the list."""
        deactivate(self._level, self._indices)


class Lists(Cells):
    """The methods of a field that is one list, and the subscripts that name one of its many."""

    def _appended(self, val: Any) -> list[tuple[Any, Any]]:
        """Each of `_fields`, with its part of the value."""
        return [(self, val)]

    @hides_frames
    def __getitem__(self, index: Any) -> Any:
        node = self._fields()[0]._node
        is_listed = node is not None and node._is_sparse and node._level in node._tree.listed
        if is_listed and not has_slice(index) and len(spread(index)) == len(node.shape) - 1:
            return List(self, index)
        return super().__getitem__(index)

    def append(self, val: Any) -> Any:
        return List(self, ()).append(val)

    def length(self) -> Any:
        return List(self, ()).length()

    def deactivate(self) -> None:
        List(self, ()).deactivate()
