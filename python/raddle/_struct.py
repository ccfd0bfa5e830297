"""Struct values. In a kernel the members are run-time values or places; in Python they are numbers and matrices."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from raddle import _native
from raddle._matrix import Matrix
from raddle.errors import RaddleSyntaxError, RaddleTypeError

if TYPE_CHECKING:
    from raddle._compound_types import StructType


class HasMembers:
    """A member hides any attribute of the same name, so that a struct may have an `items` or an `m`."""

    _members: Mapping[str, Any]

    def __getattribute__(self, name: str) -> Any:
        members = object.__getattribute__(self, "__dict__").get("_members", ())
        return members[name] if name in members else object.__getattribute__(self, name)

    @property
    def keys(self) -> list[str]:
        return list(self._members)


class Struct(HasMembers):
    """A value with named members, from a dict or from keywords."""

    _members: dict[str, Any]
    #: None if no type was given, and then a kernel takes the numbers as literals.
    _type: "StructType | None"

    def __init__(self, entries: Mapping[str, Any] | None = None, /, **members: Any) -> None:
        if not isinstance(entries, Mapping | None):
            raise RaddleSyntaxError(f"a struct is made from a dict or from keywords, but got {entries!r}")
        members = {**(entries or {}), **members}
        if not members:
            raise RaddleTypeError("a struct needs at least one member")
        vars(self).update(_members={name: _untyped(item) for name, item in members.items()}, _type=None)

    @staticmethod
    def _of(members: dict[str, Any], kind: "StructType | None") -> "Struct":
        struct = object.__new__(Struct)
        vars(struct).update(_members=members, _type=kind)
        return struct

    @staticmethod
    def field(
        members: Mapping[str, Any],
        methods: Mapping[str, Any] | None = None,
        shape: Any = None,
        name: str = "",
        offset: Any = None,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        from raddle._creation import unplaced_structs
        from raddle._layout import lay_out

        cells = unplaced_structs(members, methods)
        lay_out(cells, shape, kwargs.pop("order", None), name, offset, *args, **kwargs)
        return cells

    @staticmethod
    def ndarray(members: Mapping[str, Any], shape: Any, methods: Mapping[str, Any] | None = None, **kwargs: Any) -> Any:
        from raddle._compound_types import unnamed_struct
        from raddle._creation import make_ndarray

        return make_ndarray(unnamed_struct(members, methods), shape, **kwargs)

    def _map(self, function: Callable[[Any], Any]) -> "Struct":
        return Struct._of({name: function(item) for name, item in self._members.items()}, self._type)

    @property
    def entries(self) -> dict[str, Any]:
        return dict(self._members)

    @property
    def methods(self) -> dict[str, Any]:
        return self._type.methods if self._type else {}

    @property
    def items(self) -> Iterable[tuple[str, Any]]:
        return self._members.items()

    def to_dict(self) -> dict[str, Any]:
        """The members as plain numbers, lists and dicts."""
        return {name: _plain(item) for name, item in self._members.items()}

    def __getattr__(self, name: str) -> Any:
        kind = vars(self).get("_type")
        if name.startswith("__") or kind is None or not hasattr(kind._class, name):
            raise AttributeError(f"this struct has no member '{name}'")
        attribute = inspect.getattr_static(kind._class, name)
        return attribute.__get__(self, kind._class) if hasattr(attribute, "__get__") else attribute

    def __getitem__(self, name: str) -> Any:
        self._check_has(name)
        return self._members[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self._check_has(name)
        self._members[name] = self._type._member(name, value) if self._type else _untyped(value)

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value

    def _check_has(self, name: str) -> None:
        if not isinstance(name, str) or name not in self._members:
            raise RaddleTypeError(f"this struct has no member {name!r}")

    def __len__(self) -> int:
        return len(self._members)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._members.values())

    def __eq__(self, other: object) -> bool:
        raise RaddleTypeError("structs cannot be compared; compare their members")

    __hash__ = object.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        return Struct._of, (dict(self._members), self._type)

    def __repr__(self) -> str:
        return repr(self._members)


def _untyped(value: Any) -> Any:
    if isinstance(value, Mapping | Struct):
        return value._type(value) if isinstance(value, Struct) and value._type else Struct(members_of(value))
    if _native.is_tracing():
        return _native.as_expr(value)
    if isinstance(value, Matrix):
        return Matrix._of(value.to_numpy(), value._dtype)
    return Matrix(value) if isinstance(value, list | tuple) else value


def _plain(value: Any) -> Any:
    if isinstance(value, Struct):
        return Struct.to_dict(value)
    return value.to_list() if isinstance(value, Matrix) else value


def members_of(value: "Mapping[str, Any] | Struct") -> Mapping[str, Any]:
    return value._members if isinstance(value, Struct) else value


def matching(value: Any, names: Iterable[str]) -> list[Any]:
    """The members of a struct or dict that must have just these names, in their order."""
    names = list(names)
    members = members_of(value) if isinstance(value, Mapping | Struct) else None
    if members is None or members.keys() != set(names):
        got = type(value).__name__ if members is None else f"one with {', '.join(map(str, members))}"
        raise RaddleTypeError(f"expected a struct with the members {', '.join(names)}, but got {got}")
    return [members[name] for name in names]


def as_runtime(value: Any) -> Any:
    """A run-time value, or a struct of them."""
    return _untyped(value) if isinstance(value, Struct) else _native.as_expr(value)


def each_leaf(function: Callable[..., Any], first: Any, *others: Any) -> Any:
    """Maps over the scalars, vectors and matrices of structs that are nested alike."""
    if not isinstance(first, Struct):
        return function(first, *others)
    names = list(first._members)
    rows = zip(names, first, *(matching(other, names) for other in others), strict=True)
    return Struct._of({name: each_leaf(function, *row) for name, *row in rows}, first._type)


def sequence_like(model: Any, items: Iterable[Any]) -> Any:
    """A list, tuple or named tuple, as the model is."""
    return getattr(model, "_make", type(model))(items)


def leaves(value: Any) -> list[Any]:
    """The scalars, vectors and matrices in nested structs, tuples and lists."""
    return [leaf for item in value for leaf in leaves(item)] if isinstance(value, Struct | tuple | list) else [value]


def is_assignable(value: Any) -> bool:
    """Whether it is a place, or a struct of them."""
    return all(map(is_assignable, value)) if isinstance(value, Struct) else isinstance(value, _native.Place)
