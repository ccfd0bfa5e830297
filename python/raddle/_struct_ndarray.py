"""Arrays of structs: our own, and NumPy's structured arrays."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raddle import _native, _runtime
from raddle._compound_types import MatrixType, StructType
from raddle._dtypes import _BY_CODE
from raddle._ndarray import Shape, ndarray_of
from raddle._storage import integers
from raddle._struct_cells import StructStorage
from raddle.errors import RaddleArgumentError


class StructNdarray(StructStorage):
    """`a[i].x` is a member of an element, and `a.x` is an ndarray of that member."""

    def __init__(self, kind: StructType, members: dict[str, Any]) -> None:
        super().__init__(kind, members, is_field=False)

    def __deepcopy__(self, memo: object) -> "StructNdarray":
        return StructNdarray.to_device(self, self._fields()[0].device)

    def to_device(self, device: _native.Device) -> "StructNdarray":
        """A copy on that device."""
        copy = allocate(self._type, self._fields()[0].shape, _runtime.device(device))
        StructNdarray.copy_from(copy, self)
        return copy

    def __repr__(self) -> str:
        return f"<ndarray of {self._type}, shape {self._fields()[0].shape}>"


def allocate(kind: StructType, shape: Shape, device: _native.Device) -> StructNdarray:
    extents, tree = integers(shape, "a shape"), _native.LayoutTree()
    level = tree.dense(tree.root, range(len(extents)), extents)
    for element in kind._leaf_types():
        tree.place(level, element, ())
    array: StructNdarray = kind._assemble(StructNdarray, map(ndarray_of, tree.allocate(device)))
    return array


class BorrowedStructs(_native.StructStorage):
    """A structured array as a launch takes it."""

    def __init__(self, kind: StructType, leaves: tuple[tuple[NDArray[Any], int], ...]) -> None:
        super().__init__(False)
        self._type, self._leaves = kind, leaves


def borrow(structured: Any) -> BorrowedStructs:
    array = np.asarray(structured)
    return BorrowedStructs(_type_of(array.dtype), tuple(_columns(array, array.ndim)))


def _columns(array: NDArray[Any], rank: int) -> Iterator[tuple[NDArray[Any], int]]:
    for name in array.dtype.names or ():
        column = array[name]
        if column.dtype.names:
            yield from _columns(column, rank)
        elif column.flags.aligned:
            yield column, column.ndim - rank
        else:
            raise RaddleArgumentError(f"the member '{name}' is not aligned; make the dtype with align=True")


@functools.cache
def _type_of(dtype: np.dtype[Any]) -> StructType:
    scalars = {scalar._numpy: scalar for scalar in _BY_CODE.values() if str(scalar) != "bf16"}
    members: dict[str, Any] = {}
    for name in dtype.names or ():
        member = dtype[name]
        if member.names:
            members[name] = _type_of(member)
        elif member.base in scalars and member.ndim <= (0 if member.base.kind == "c" else 2):
            members[name] = MatrixType(member.shape, scalars[member.base]) if member.shape else scalars[member.base]
        else:
            raise RaddleArgumentError(f"the member '{name}' must be a scalar, vector, matrix or struct, not {member}")
    return StructType(members)
