"""Fields of structs."""

from typing import Any

from raddle._compound_types import StructType
from raddle._layout import SNode
from raddle._lists import Lists
from raddle._struct_cells import StructStorage


class StructField(Lists, StructStorage):
    """`f[i].a` is a member of an element, and `f.a` is the field of that member."""

    name = ""

    def __init__(self, kind: StructType, members: dict[str, Any]) -> None:
        super().__init__(kind, members, is_field=True)

    @property
    def snode(self) -> SNode:
        node: SNode = self._fields()[0].snode
        return node

    def _appended(self, val: Any) -> list[tuple[Any, Any]]:
        return list(self._paired(self._type._cast(val)))

    def parent(self, n: int = 1) -> SNode | None:
        node: SNode | None = self._fields()[0].parent(n)
        return node

    @property
    def field_dict(self) -> dict[str, Any]:
        return dict(self._members)

    def get_member_field(self, key: str) -> Any:
        return self._members[key]

    def __repr__(self) -> str:
        return f"<field of {self._type}>"
