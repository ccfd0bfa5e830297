"""Functions with fixed types, which may recurse."""

import threading
from collections.abc import Callable
from typing import Any

from raddle import _native
from raddle._func import Func
from raddle._tracing.results import convert, tuple_members
from raddle.errors import RaddleSyntaxError, RaddleTypeError
from raddle.types import is_value_type, ref, value_type


class RealFunc(Func):
    """Inlined like any func, which keeps it on SIMD lanes, until it reaches itself again. That call is a real one."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function, runs_in_python=False)
        self._threads_inside: set[int] = set()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if not _native.is_tracing():
            return super().__call__(*args, **kwargs)
        returned = self._source.annotations.get("return")
        members = tuple_members(returned)
        result_types = [value_type(result) for result in members or (() if returned is None else (returned,))]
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
        return tuple(results) if members is not None else results[0] if results else None

    def _check_reference(self, name: str, value: Any) -> None:
        annotation = self._source.annotations.get(name)
        if not isinstance(annotation, ref):
            return
        wanted = value_type(annotation.dtype)
        if not isinstance(value, _native.Place) or value.type != wanted:
            raise RaddleTypeError(f"'{name}' is a reference, so it needs a local or an element of type {wanted}")

    def _inline(self, arguments: dict[str, Any], result_types: list[_native.ValueType]) -> list[_native.Expr]:
        results = [_native.declare(_native.coerce(0, result)) for result in result_types]
        _native.begin_if(True)  # Its loops are serial, wherever it is called.
        returned = super().__call__(**arguments)
        if (returned is None) != (not results):
            raise RaddleSyntaxError(f"the result of {self._source.name}() must match its '->' annotation")
        for place, value in zip(results, returned if isinstance(returned, tuple) else [returned], strict=False):
            place.store(value)
        _native.end_if()
        return [place.load() for place in results]

    def _call(self, arguments: dict[str, Any], result_types: list[_native.ValueType]) -> list[_native.Expr]:
        """Values are passed, references are copied in and out, and anything else is part of the callee's identity."""
        annotations = self._source.annotations
        references = [name for name in arguments if isinstance(annotations.get(name), ref)]
        passed = {
            name: convert(value, annotations[name]) if is_value_type(annotations.get(name)) else value
            for name, value in arguments.items()
            if isinstance(value, _native.Value) or is_value_type(annotations.get(name))
        }
        fixed = [value for name, value in arguments.items() if name not in passed]
        identity = (self, *(value if isinstance(value, int | float | str) else _ById(value) for value in fixed))

        def body(parameters: list[_native.Expr]) -> list[_native.Expr]:
            local = dict(zip(passed, map(_native.declare, parameters), strict=True))
            return self._inline(arguments | local, result_types) + [local[name].load() for name in references]

        all_types = result_types + [arguments[name].type for name in references]
        results = _native.call(identity, list(passed.values()), all_types, body)
        for name, value in zip(references, results[len(result_types) :], strict=True):
            arguments[name].store(value)
        return results[: len(result_types)]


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
