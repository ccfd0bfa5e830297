"""What fields and arrays of structs share: they are a field or an array for each member, all of one shape."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raddle import _native
from raddle._cells import Cells
from raddle._compound_types import StructType
from raddle._frames import hides_frames
from raddle._runtime import Device
from raddle._slices import has_slice
from raddle._storage import Storage
from raddle._struct import HasMembers, Struct, matching
from raddle.errors import RaddleArgumentError, RaddleBufferError


class StructCells(HasMembers, Cells):
    """`x[i].a` is a member of an element, and `x.a` is that member of all of them."""

    _members: dict[str, Any]

    def __init__(self, kind: StructType, members: dict[str, Any]) -> None:
        self._type, self._members = kind, members

    def _map(self, function: Callable[[Any], Any]) -> "StructCells":
        from raddle._struct_ndarray import StructNdarray

        members = {name: function(member) for name, member in self._members.items()}
        return (StructCells if _native.is_tracing() else StructNdarray)(self._type, members)

    def _fields(self) -> list[Any]:
        """The members that are not structs, however deeply they are nested."""
        return [field for member in self._members.values() for field in member._fields()]

    @property
    def _is_real(self) -> bool:
        return any(field._is_real for field in self._fields())

    def _add_derivative(self, kind: _native.Derivative) -> None:
        for field in self._fields():
            if field._is_real:
                field._add_derivative(kind)

    def _derivative(self, kind: _native.Derivative) -> Any:
        """It has only the members that hold floats."""
        name = "grad" if kind is _native.Derivative.gradient else "dual"
        found = {
            key: member._derivative(kind) if isinstance(member, StructCells) else getattr(member, name)
            for key, member in self._members.items()
            if member._is_real
        }
        if not found or any(member is None for member in found.values()):
            return None
        kinds = {
            key: member._type if isinstance(member, StructCells) else member.element_type
            for key, member in found.items()
        }
        return type(self)(StructType(kinds), found)

    def _begin_for(self) -> list[_native.Expr]:
        return self._first._begin_for()

    @property
    def _first(self) -> Cells:
        first: Cells = self._fields()[0]
        return first

    def _paired(self, value: Any) -> Iterator[tuple[Any, Any]]:
        """Each of `_fields` with its part of a struct, dict or array. The names are checked before any is given."""
        if isinstance(value, np.ndarray | np.void) and value.dtype.names:
            value = {name: value[name] for name in value.dtype.names}
        pairs: list[tuple[Any, Any]] = []
        for member, part in zip(self._members.values(), matching(value, self._members), strict=True):
            pairs += member._paired(part) if isinstance(member, StructCells) else [(member, part)]
        return iter(pairs)

    @property
    def dtype(self) -> StructType:  # type: ignore[override]
        return self._type

    element_type = dtype

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(self._fields()[0].shape)

    @hides_frames
    def __getitem__(self, index: Any) -> Any:
        if has_slice(index):
            return self._map(lambda member: member[index])
        members = {name: member[index] for name, member in self._members.items()} if _native.is_tracing() else None
        return StructElement(self, index) if members is None else Struct._of(members, self._type)

    @hides_frames
    def __setitem__(self, index: Any, value: Any) -> None:
        if has_slice(index):
            (StructCells.copy_from if isinstance(value, StructCells) else StructCells.fill)(self[index], value)
            return
        for field, part in self._paired(self._type._cast(value)):
            field[index] = part

    @hides_frames
    def slice(self, start: Any, length: Any, axis: int = 0, step: int = 1) -> "StructCells":
        return self._map(lambda member: type(member).slice(member, start, length, axis, step))

    @hides_frames
    def fill(self, val: Any) -> None:
        """Sets every cell to a struct, or every member to a scalar."""
        is_whole = isinstance(val, Struct | Mapping)
        for field, part in self._paired(self._type._cast(val)) if is_whole else ((f, val) for f in self._fields()):
            field.fill(part)

    @hides_frames
    def to_numpy(self) -> dict[str, Any]:
        """A copy of each member."""
        return {name: type(member).to_numpy(member) for name, member in self._members.items()}

    @hides_frames
    def from_numpy(self, array_dict: Mapping[str, Any] | NDArray[Any]) -> None:
        """Copies in an array for each member, or a structured array."""
        for field, array in self._paired(array_dict):
            field.from_numpy(array)

    @hides_frames
    def to_torch(self, device: Any = None) -> dict[str, Any]:
        return {name: type(member).to_torch(member, device) for name, member in self._members.items()}

    @hides_frames
    def from_torch(self, array_dict: Mapping[str, Any]) -> None:
        for field, tensor in self._paired(array_dict):
            field.from_torch(tensor)

    @hides_frames
    def copy_from(self, other: "StructCells") -> None:
        if not isinstance(other, StructCells):
            raise RaddleArgumentError("copy_from needs a field of structs with the same members")
        for member, source in zip(self._members.values(), matching(other._members, self._members), strict=True):
            type(member).copy_from(member, source)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        """A copy, as a structured array."""
        if copy is False:
            raise RaddleBufferError("NumPy can have only a copy of structs; share each member")
        array = np.zeros(self._fields()[0].shape, self._type._numpy_dtype())
        for field, part in self._paired(array):
            part[...] = Storage.to_numpy(field)
        return array if dtype is None else array.astype(dtype)

    def __dlpack__(self, **options: Any) -> Any:
        raise RaddleBufferError("DLPack cannot describe structs; share each member")

    __dlpack_device__ = __dlpack__


class StructStorage(_native.StructStorage, StructCells):
    """Structs that a launch can take."""

    def __init__(self, kind: StructType, members: dict[str, Any], is_field: bool) -> None:
        _native.StructStorage.__init__(self, is_field)
        StructCells.__init__(self, kind, members)
        self._leaves = tuple((field, 0) for field in self._fields())

    @property
    def device(self) -> Device:
        device: Device = self._fields()[0].device
        return device


class _LiveMembers(Mapping[str, Any]):
    def __init__(self, fields: dict[str, Any], index: Any) -> None:
        self.fields, self.index = fields, index

    def __getitem__(self, name: str) -> Any:
        return self.fields[name][self.index]

    def __contains__(self, name: object) -> bool:
        return name in self.fields

    def __iter__(self) -> Iterator[str]:
        return iter(self.fields)

    def __len__(self) -> int:
        return len(self.fields)

    def __repr__(self) -> str:
        return repr(dict(self))


class StructElement(Struct):
    """A live view of one struct in a field or an ndarray."""

    def __init__(self, field: StructCells, index: Any) -> None:
        index = tuple(index) if hasattr(index, "__len__") else index
        vars(self).update(_members=_LiveMembers(field._members, index), _type=field._type)

    @hides_frames
    def __setitem__(self, name: str, value: Any) -> None:
        self._check_has(name)
        live: _LiveMembers = vars(self)["_members"]
        live.fields[name][live.index] = value

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is a value, down to its members, which here are live views too."""
        assert self._type is not None
        return self._type._cast(self).__reduce__()
