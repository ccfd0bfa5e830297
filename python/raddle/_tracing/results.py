"""What a function's `return` statements give."""

import typing
from collections.abc import Iterator
from typing import Any

from raddle import _native
from raddle._compound_types import MatrixType, StructType, is_value_type, value_type
from raddle._matrix import Matrix
from raddle._native import Place, ValueType
from raddle._runtime import resolve
from raddle._struct import Struct, as_runtime, each_leaf, leaves, sequence_like
from raddle.errors import RaddleSyntaxError, RaddleTypeError


def tuple_members(annotation: object) -> tuple[Any, ...] | None:
    """The members of `tuple[a, b]` or `(a, b)`."""
    if isinstance(annotation, tuple | list):
        return tuple(annotation)
    return typing.get_args(annotation) if typing.get_origin(annotation) is tuple else None


def _members(value: Any, count: int) -> Any:
    if not isinstance(value, tuple | list) or len(value) != count:
        raise RaddleTypeError(f"this function returns a tuple of {count} values")
    return value


def is_result_type(annotation: object) -> bool:
    return all(
        is_value_type(item) or isinstance(item, StructType) for item in tuple_members(annotation) or [annotation]
    )


def _parts(annotation: object) -> tuple[Any, ...] | None:
    return tuple(annotation.members.values()) if isinstance(annotation, StructType) else tuple_members(annotation)


def leaf_types(annotation: object) -> list[ValueType]:
    """Tuples and structs are passed as the scalars, vectors and matrices in them."""
    if (parts := tuple_members(annotation)) is not None:
        return [leaf for part in parts for leaf in leaf_types(part)]
    if isinstance(annotation, StructType):
        return list(annotation._leaf_types())
    return [] if annotation is None else [value_type(annotation)]


def flatten(value: Any, annotation: object) -> list[Any]:
    """The part of the value for each of the `leaf_types`."""
    if (parts := _parts(annotation)) is None:
        return [] if annotation is None else [value]
    items = annotation._cast(value) if isinstance(annotation, StructType) else _members(value, len(parts))
    return [leaf for item, part in zip(items, parts, strict=True) for leaf in flatten(item, part)]


def unflatten(items: Iterator[Any], annotation: object) -> Any:
    if (parts := _parts(annotation)) is None:
        return None if annotation is None else next(items)
    values = tuple(unflatten(items, part) for part in parts)
    if isinstance(annotation, StructType):
        return Struct._of(dict(zip(annotation.members, values, strict=True)), annotation)
    return values


def convert(value: Any, annotation: object) -> Any:
    """Gives the value the type that annotates it. Annotations that name no type of the language are ignored."""
    if (members := tuple_members(annotation)) is not None:
        return tuple(map(convert, _members(value, len(members)), members))
    if isinstance(annotation, StructType):
        return annotation._cast(value)
    if not is_value_type(annotation):
        return value
    if isinstance(annotation, MatrixType):
        return _native.coerce(value, value_type(annotation))
    return _native.as_expr(value).cast(resolve(annotation))


def _convert_lone_result(value: Any, annotation: object) -> Any:
    """As in Taichi, a vector or matrix type on a func's result does not convert a run-time value or a matrix."""
    if (members := tuple_members(annotation)) is not None:
        return tuple(map(_convert_lone_result, _members(value, len(members)), members))
    is_exempt = isinstance(annotation, MatrixType) and isinstance(value, _native.Value | Matrix)
    return value if is_exempt else convert(value, annotation)


class Results:
    """Where a function's `return` statements put their values."""

    def __init__(self, annotation: object) -> None:
        self.annotation = annotation
        #: The function's body, which a `return` leaves.
        self.block = _native.begin_block()

    def give(self, value: Any) -> None:
        raise NotImplementedError


class KernelResults(Results):
    def __init__(self, annotation: object, types: list[ValueType]) -> None:
        self._places = [_native.add_result(result) for result in types]
        super().__init__(annotation)

    def give(self, value: Any) -> None:
        if (value is None) != (not self._places):
            raise RaddleSyntaxError(
                "this kernel must return a value" if self._places else "a kernel that returns a value needs '-> type'"
            )
        for place, item in zip(self._places, flatten(value, self.annotation), strict=True):
            place.store(item)


class FuncResults(Results):
    """A lone `return` passes its value on as it is. Those under run-time control flow store theirs in locals, one set
    for each type returned, and the result is chosen among them with the usual promotion."""

    def __init__(self, annotation: object) -> None:
        super().__init__(annotation)
        self._value: Any = None
        #: For each type: whether it was returned, and the locals.
        self._stored: list[tuple[Place, Any]] = []
        self.has_value: bool | None = None

    def give(self, value: Any) -> None:
        if self.has_value not in (None, value is not None):
            raise RaddleSyntaxError("either every return of a func gives a value, or none does")
        self.has_value = value is not None
        if value is None:
            return
        if not self._stored and _native.is_unconditional_in(self.block):
            self._value = _convert_lone_result(value, self.annotation)
            return
        value = _each_part(as_runtime, convert(value, self.annotation))
        for _, places in self._stored[:1]:
            _each(_check_same_shape, places, value)
        entry = next((entry for entry in self._stored if _has_types_of(entry[1], value)), None)
        if entry is None:
            places = _each(lambda item: _native.declare_before(self.block, item.type), value)
            entry = (_native.declare_before(self.block, _native.as_expr(True).type), places)
            self._stored.append(entry)
        entry[0].store(True)
        _each(Place.store, entry[1], value)

    def take(self) -> Any:
        """The result, once the block has ended."""
        if not self._stored:
            return self._value
        result = _each(Place.load, self._stored[0][1])
        for was_returned, places in self._stored[1:]:
            result = _each(lambda new, old, chosen=was_returned: _native.select(chosen, new, old), places, result)
        return result


def _has_types_of(places: Any, value: Any) -> bool:
    return all(leaves(_each(lambda place, item: place.type == item.type, places, value)))


def _check_same_shape(earlier: _native.Value, value: _native.Value | Struct) -> None:
    if isinstance(value, Struct):
        raise RaddleTypeError(f"this returns a struct, but an earlier return gives {earlier.type}")
    if value.get_shape() != earlier.get_shape():
        raise RaddleTypeError(f"this returns {value.type}, but an earlier return gives {earlier.type}")


def _each(function: Any, *trees: Any) -> Any:
    return _each_part(lambda *parts: each_leaf(function, *parts), *trees)


def _each_part(function: Any, first: Any, *others: Any) -> Any:
    """Maps over what is in tuples and lists that are nested alike."""
    trees = (first, *others)
    if not any(isinstance(tree, tuple | list) for tree in trees):
        return function(*trees)
    if not all(isinstance(tree, tuple | list) and len(tree) == len(first) for tree in trees):
        raise RaddleTypeError("every return of a func must give the same number of values")
    return sequence_like(first, (_each_part(function, *parts) for parts in zip(*trees, strict=True)))
