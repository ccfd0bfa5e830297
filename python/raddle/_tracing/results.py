"""What a function's `return` statements give."""

import typing
from typing import Any

from raddle import _native
from raddle._native import Place, ValueType
from raddle._runtime import resolve
from raddle.errors import RaddleSyntaxError, RaddleTypeError
from raddle.types import MatrixType, is_value_type, value_type


def tuple_members(annotation: object) -> tuple[Any, ...] | None:
    """The members of `tuple[a, b]` or `(a, b)`."""
    if isinstance(annotation, tuple | list):
        return tuple(annotation)
    return typing.get_args(annotation) if typing.get_origin(annotation) is tuple else None


def _members(value: Any, count: int) -> Any:
    if not isinstance(value, tuple | list) or len(value) != count:
        raise RaddleTypeError(f"this function returns a tuple of {count} values")
    return value


def convert(value: Any, annotation: object) -> Any:
    """Gives the value the type that annotates it. Annotations that name no type of the language are ignored."""
    if (members := tuple_members(annotation)) is not None:
        return tuple(map(convert, _members(value, len(members)), members))
    if not is_value_type(annotation):
        return value
    if isinstance(annotation, MatrixType):
        return _native.coerce(value, value_type(annotation))
    return _native.as_expr(value).cast(resolve(annotation))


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
        is_tuple = tuple_members(self.annotation) is not None
        values = _members(value, len(self._places)) if is_tuple else [value]
        for place, item in zip(self._places, values, strict=False):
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
        value = convert(value, self.annotation)
        if not self._stored and _native.is_unconditional_in(self.block):
            self._value = value
            return
        value = _each(_native.as_expr, value)
        types = _each(lambda item: item.type, value)
        entry = next((entry for entry in self._stored if _each(lambda place: place.type, entry[1]) == types), None)
        if entry is None:
            if self._stored:
                _each(_check_same_shape, value, self._stored[0][1])
            places = _each(lambda item: _native.declare_before(self.block, item), types)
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


def _check_same_shape(value: _native.Value, earlier: _native.Value) -> None:
    if value.get_shape() != earlier.get_shape():
        raise RaddleTypeError(f"this returns {value.type}, but an earlier return gives {earlier.type}")


def _each(function: Any, first: Any, *others: Any) -> Any:
    """Maps over the leaves of tuples and lists that are nested alike."""
    trees = (first, *others)
    if not any(isinstance(tree, tuple | list) for tree in trees):
        return function(*trees)
    if not all(isinstance(tree, tuple | list) and len(tree) == len(first) for tree in trees):
        raise RaddleTypeError("every return of a func must give the same number of values")
    return type(first)(_each(function, *leaves) for leaves in zip(*trees, strict=True))
