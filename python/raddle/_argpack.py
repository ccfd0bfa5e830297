"""Argument packs: values and arrays that are passed to a kernel as one."""

import operator
from collections.abc import Iterator, Mapping
from typing import Any

from raddle import _native
from raddle._annotations import is_template, ndarray
from raddle._compound_types import MatrixType, StructType, is_value_type
from raddle._runtime import resolve
from raddle._struct import Struct
from raddle.errors import RaddleArgumentError


class ArgPackType:
    """Calling it makes a pack from members, by position or by name. Values that are left out are zero."""

    def __init__(self, members: Mapping[str, Any]) -> None:
        for name, kind in members.items():
            if not (is_value_type(kind) or is_template(kind) or isinstance(kind, StructType | ndarray | ArgPackType)):
                raise RaddleArgumentError(f"the member '{name}' needs a type that a kernel can take, not {kind!r}")
        self.members = dict(members)

    def __call__(self, /, *args: Any, **kwargs: Any) -> "ArgPack":
        given = dict(zip(self.members, args, strict=False))
        if len(args) > len(self.members) or not kwargs.keys() <= self.members.keys() - given.keys():
            raise RaddleArgumentError(f"{self} takes each of its members at most once, and nothing else")
        given |= kwargs
        return ArgPack(self, {name: self._member(name, given.get(name)) for name in self.members})

    def cast(self, pack: "ArgPack | Mapping[str, Any]") -> "ArgPack":
        return self(**(vars(pack) if isinstance(pack, ArgPack) else pack))

    def _member(self, name: str, value: Any) -> Any:
        kind = self.members[name]
        if isinstance(kind, ndarray) or is_template(kind):
            if value is None:
                raise RaddleArgumentError(f"the member '{name}' of {self} must be given")
            return value
        if isinstance(kind, ArgPackType | StructType):
            if not isinstance(value, Mapping | Struct | ArgPack | None):
                raise RaddleArgumentError(f"the member '{name}' is {kind}, but got {value!r}")
            return kind() if value is None else type(kind).cast(kind, value)  # type: ignore[arg-type]
        value = 0 if value is None else value
        if isinstance(kind, MatrixType):
            return kind(value)
        dtype = resolve(kind)
        if _native.is_tracing():
            return dtype(value)
        converters: dict[str, Any] = {"f": float, "c": complex, "b": bool}
        try:
            return converters.get(dtype._numpy.kind, operator.index)(value)
        except (TypeError, ValueError):
            raise RaddleArgumentError(f"the member '{name}' is {dtype}, but got {value!r}") from None

    def __repr__(self) -> str:
        return f"argpack({', '.join(self.members)})"


class ArgPack:
    """Its members are its attributes, so a launch reads them with no Python code, and they hide its methods."""

    __slots__ = ("__dict__", "__weakref__", "_type")
    _type: ArgPackType

    def __init__(self, kind: ArgPackType, members: dict[str, Any]) -> None:
        object.__setattr__(self, "_type", kind)
        vars(self).update(members)

    def __getattr__(self, name: str) -> Any:
        if name not in ("keys", "items"):
            raise AttributeError(f"this pack has no member '{name}'")
        return list(vars(self)) if name == "keys" else vars(self).items()

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def __setitem__(self, name: str, value: Any) -> None:
        if name not in vars(self):
            raise RaddleArgumentError(f"this pack has no member {name!r}")
        vars(self)[name] = self._type._member(name, value)

    __setattr__ = __setitem__

    def __len__(self) -> int:
        return len(vars(self))

    def __iter__(self) -> Iterator[Any]:
        return iter(vars(self).values())

    def __reduce__(self) -> tuple[Any, ...]:
        return ArgPack, (self._type, dict(vars(self)))

    def to_dict(self) -> dict[str, Any]:
        return {name: _plain(item) for name, item in vars(self).items()}

    def __repr__(self) -> str:
        return repr(vars(self))


def _plain(item: Any) -> Any:
    kind = type(item)
    return kind.to_dict(item) if isinstance(item, ArgPack | Struct) else item
