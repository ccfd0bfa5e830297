"""Functions with fixed types, which may recurse."""

import threading
from collections.abc import Callable
from types import MethodType
from typing import Any

import numpy as np

from raddle import _native
from raddle._annotations import ref
from raddle._compound_types import StructType, is_value_type
from raddle._func import Func
from raddle._struct import Struct, as_runtime, each_leaf, is_assignable, leaves
from raddle._tracing.results import convert, flatten, leaf_types, unflatten
from raddle.errors import RaddleSyntaxError, RaddleTypeError


class RealFunc(Func):
    """Inlined like any func, which keeps it on SIMD lanes, until it reaches itself again. That call is a real one."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function, runs_in_python=False)
        self._threads_inside: set[int] = set()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if not _native.is_tracing():
            return super().__call__(*args, **kwargs)
        returned = self._source.annotations.get("return")
        result_types = leaf_types(returned)
        arguments = self._bind(args, kwargs)
        for name, value in arguments.items():
            self._check_reference(name, value)

        thread = threading.get_ident()
        if thread in self._threads_inside:
            results = self._call(arguments, result_types)
        else:
            self._threads_inside.add(thread)
            try:
                results = self._inline(arguments, result_types)
            finally:
                self._threads_inside.remove(thread)
        return unflatten(iter(results), returned)

    def _converts(self, value: Any, annotation: object) -> bool:
        return annotation is not None

    def _check_reference(self, name: str, value: Any) -> None:
        annotation = self._source.annotations.get(name)
        if not isinstance(annotation, ref):
            return
        types = leaf_types(annotation.dtype)
        if [leaf.type if isinstance(leaf, _native.Place) else None for leaf in leaves(value)] != types:
            wanted = annotation.dtype if isinstance(annotation.dtype, StructType) else types[0]
            raise RaddleTypeError(f"'{name}' is a reference, so it needs a local or an element of type {wanted}")

    def _inline(self, arguments: dict[str, Any], result_types: list[_native.ValueType]) -> list[_native.Expr]:
        results = [_native.declare(_native.coerce(0, result)) for result in result_types]
        _native.begin_if(True)  # Its loops are serial, wherever it is called.
        returned = super().__call__(**arguments)
        if (returned is None) != (not results):
            raise RaddleSyntaxError(f"the result of {self._source.name}() must match its '->' annotation")
        for place, value in zip(results, flatten(returned, self._source.annotations.get("return")), strict=True):
            place.store(value)
        _native.end_if()
        return [place.load() for place in results]

    def _call(self, arguments: dict[str, Any], result_types: list[_native.ValueType]) -> list[_native.Expr]:
        """Values are passed, references are copied in and out, and anything else is part of the callee's identity."""
        annotations = self._source.annotations
        passed = {
            name: as_runtime(convert(value, annotations.get(name)))
            for name, value in arguments.items()
            if isinstance(value, _native.Value | Struct)
            or is_value_type(annotations.get(name))
            or isinstance(annotations.get(name), StructType)
        }
        references = [name for name in passed if self.takes_reference(name) and is_assignable(arguments[name])]
        roles = (_outline(passed[name]) if name in passed else _identity(value) for name, value in arguments.items())
        identity = (self, tuple(references), *roles)

        def body(parameters: list[_native.Expr]) -> list[_native.Expr]:
            rest = iter(parameters)
            local = {name: each_leaf(lambda _: _native.declare(next(rest)), value) for name, value in passed.items()}
            results = self._inline(arguments | local, result_types)
            return results + [place.load() for place in leaves([local[name] for name in references])]

        places = leaves([arguments[name] for name in references])
        _native.check_references(places)
        all_types = result_types + [place.type for place in places]
        results = _native.call(identity, leaves(list(passed.values())), all_types, body)
        for place, value in zip(places, results[len(result_types) :], strict=True):
            place.store(value)
        return results[: len(result_types)]


def _outline(value: object) -> object:
    """What the types of a passed value's leaves do not say: a struct's methods, and the order of its members."""
    if not isinstance(value, Struct):
        return None
    return value._type, *((name, _outline(member)) for name, member in value._members.items())


def _identity(value: object) -> object:
    """Equal for arguments that the callee cannot tell apart, even if each call makes them afresh."""
    if isinstance(value, int | float | complex | str | np.generic):
        return type(value), repr(value)
    if isinstance(value, tuple | list):
        return type(value), *map(_identity, value)
    if isinstance(value, MethodType):
        return value.__func__, _ById(value.__self__)
    return _ById(value)


class _ById:
    def __init__(self, value: object) -> None:
        self._value = value

    def __hash__(self) -> int:
        return id(self._value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ById) and other._value is self._value


def real_func(function: Callable[..., Any]) -> Any:
    """Makes a func that may recurse at run time, and whose loops are serial. Its result needs an annotation."""
    return RealFunc(function)
