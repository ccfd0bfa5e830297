"""Fields of structs: a field for each member, all of one shape."""

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from raddle import _native
from raddle._field import Field, SNode
from raddle._storage import Cells
from raddle._struct import HasMembers, Struct, matching
from raddle.errors import RaddleArgumentError

if TYPE_CHECKING:
    from raddle.types import StructType


class StructField(HasMembers, Cells):
    """`f[i].a` is a member of an element, and `f.a` is the field of that member."""

    _members: dict[str, Any]

    def __init__(self, kind: "StructType", members: dict[str, Any]) -> None:
        self._type, self._members = kind, members

    def _map(self, function: Callable[[Any], Any]) -> "StructField":
        return StructField(self._type, {name: function(member) for name, member in self._members.items()})

    def _fields(self) -> list[Any]:
        return [field for member in self._members.values() for field in member._fields()]

    def _bounds(self) -> list[tuple[Any, Any]]:
        return self._first._bounds()

    @property
    def _first(self) -> Field:
        first: Field = self._fields()[0]
        return first

    def _paired(self, value: Any) -> Iterator[tuple[Any, Any]]:
        """Each field with its part of a struct or dict. The names are checked before any is given."""
        pairs: list[tuple[Any, Any]] = []
        for member, part in zip(self._members.values(), matching(value, self._members), strict=True):
            pairs += member._paired(part) if isinstance(member, StructField) else [(member, part)]
        return iter(pairs)

    @property
    def dtype(self) -> "StructType":  # type: ignore[override]
        return self._type

    @property
    def shape(self) -> tuple[int, ...]:
        return self._first.shape

    @property
    def snode(self) -> SNode:
        return self._first.snode

    def parent(self, n: int = 1) -> SNode | None:
        return self._first.parent(n)

    @property
    def field_dict(self) -> dict[str, Any]:
        return dict(self._members)

    def get_member_field(self, key: str) -> Any:
        return self._members[key]

    def __getitem__(self, index: Any) -> Struct:
        members = {name: member[index] for name, member in self._members.items()} if _native.is_tracing() else None
        return StructElement(self, index) if members is None else Struct._of(members, self._type)

    def __setitem__(self, index: Any, value: Any) -> None:
        for field, part in self._paired(self._type._cast(value)):
            field[index] = part

    def fill(self, val: Any) -> None:
        """Sets every cell to a struct, or every member to a scalar."""
        is_whole = isinstance(val, Struct | Mapping)
        for field, part in self._paired(self._type._cast(val)) if is_whole else ((f, val) for f in self._fields()):
            field.fill(part)

    def to_numpy(self) -> dict[str, Any]:
        """A copy of each member."""
        return {name: type(member).to_numpy(member) for name, member in self._members.items()}

    def from_numpy(self, array_dict: Mapping[str, Any]) -> None:
        """Copies in an array for each member."""
        for field, array in self._paired(array_dict):
            field.from_numpy(array)

    def copy_from(self, other: "StructField") -> None:
        if not isinstance(other, StructField):
            raise RaddleArgumentError("copy_from needs a field of structs with the same members")
        for member, source in zip(self._members.values(), matching(other._members, self._members), strict=True):
            type(member).copy_from(member, source)

    def __repr__(self) -> str:
        return f"<field of {self._type}>"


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
    """A live view of one struct in a field."""

    def __init__(self, field: StructField, index: Any) -> None:
        index = tuple(index) if hasattr(index, "__len__") else index
        vars(self).update(_members=_LiveMembers(field._members, index), _type=field._type)

    def __setitem__(self, name: str, value: Any) -> None:
        self._check_has(name)
        live: _LiveMembers = vars(self)["_members"]
        live.fields[name][live.index] = value
