"""Attributes of a mesh that are stored in the order of its patches."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from raddle import _native
from raddle._cells import Cells
from raddle.errors import RaddleArgumentError

if TYPE_CHECKING:
    from raddle._mesh_elements import Elements


class Reordered(Cells):
    """A field that is indexed by id, or by an element. `by_slot` is the ordinary field underneath."""

    def __init__(self, by_slot: Any, elements: "Elements") -> None:
        self.by_slot, self._elements = by_slot, elements

    @property
    def _element(self) -> _native.ValueType:  # type: ignore[override]
        element: _native.ValueType = self.by_slot._element
        return element

    @property
    def dtype(self) -> Any:
        return self.by_slot.dtype

    @property
    def shape(self) -> tuple[int]:
        return (self._elements.size,)

    def _reference(self) -> _native.ArrayRef:
        raise RaddleArgumentError(
            "a reordered attribute is no plain array; use its by_slot, or place it without reorder"
        )

    def _bounds(self) -> list[tuple[Any, Any]]:
        return [(0, self._elements.size)]

    def _derivative(self, kind: _native.Derivative) -> "Reordered | None":
        cells = self.by_slot.grad if kind is _native.Derivative.gradient else self.by_slot.dual
        return None if cells is None else Reordered(cells, self._elements)

    def __getattr__(self, name: str) -> "Reordered":
        """A member, if it holds structs."""
        members = getattr(vars(self).get("by_slot"), "_members", {})
        if name not in members:
            raise AttributeError(f"this attribute of a mesh has no member '{name}'")
        return Reordered(members[name], self._elements)

    def __getitem__(self, index: Any) -> Any:
        return self.by_slot[self._elements._slot_of(index)]

    def __setitem__(self, index: Any, value: Any) -> None:
        self.by_slot[self._elements._slot_of(index)] = value

    def fill(self, val: Any) -> None:
        self.by_slot.fill(val)

    def to_numpy(self, *args: Any, **kwargs: Any) -> Any:
        return _rows(self.by_slot.to_numpy(*args, **kwargs), self._elements.slots)

    def from_numpy(self, arr: Any) -> None:
        self.by_slot.from_numpy(_rows(arr, self._elements.ids))

    def to_torch(self, *args: Any, **kwargs: Any) -> Any:
        return _rows(self.by_slot.to_torch(*args, **kwargs), self._elements.slots)

    def from_torch(self, arr: Any) -> None:
        self.by_slot.from_torch(_rows(arr, self._elements.ids))

    def copy_from(self, other: Any) -> None:
        """It stays on the device if the other is a reordered attribute of the same elements."""
        if isinstance(other, Reordered) and other._elements is self._elements:
            self.by_slot.copy_from(other.by_slot)
        else:
            self.from_numpy(other.to_numpy())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            self._reference()
        return np.asarray(self.by_slot, dtype)[self._elements.slots]

    def __repr__(self) -> str:
        return f"<attribute of a mesh's {self._elements._kind.name}: {self.by_slot!r}>"


def _rows(values: Any, order: NDArray[np.int32]) -> Any:
    """Of an array or a tensor, or of each in a dict."""
    if isinstance(values, Mapping):
        return {name: _rows(member, order) for name, member in values.items()}
    array = values if hasattr(values, "shape") else np.asarray(values)
    if tuple(array.shape[:1]) != order.shape:
        raise RaddleArgumentError(f"expected {len(order)} rows, but got an array of shape {tuple(array.shape)}")
    return array[order]
