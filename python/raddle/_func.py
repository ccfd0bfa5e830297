"""Functions that kernels call."""

import functools
import inspect
from collections.abc import Callable
from types import MethodType
from typing import Any

from raddle import _native
from raddle._annotations import is_template, ndarray, ref
from raddle._bounds import clamped
from raddle._cached import cached
from raddle._cells import ArrayArgument
from raddle._compound_types import MatrixType
from raddle._matrix import Matrix
from raddle._storage import Storage
from raddle._struct_cells import StructCells
from raddle._tracing.expressions import Inlinable, read
from raddle._tracing.results import FuncResults, convert
from raddle._tracing.source import Source
from raddle._tracing.statements import Executor, declare
from raddle.errors import RaddleSyntaxError


class Func(Inlinable):
    """Traced anew at each call, so it is generic over its arguments' types."""

    def __init__(self, function: Callable[..., Any], runs_in_python: bool) -> None:
        functools.update_wrapper(self, function)
        self._source = Source(function)
        self._runs_in_python = runs_in_python
        #: Whether the first parameter is a reference, as in a struct's method.
        self.changes_self = False

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> str:
        """By name, as a function is."""
        return self._source.function.__qualname__

    @cached
    def _references(self) -> frozenset[int | str]:
        annotations = self._source.annotations
        parameters = enumerate(self._source.signature.parameters)
        return frozenset(
            key
            for position, name in parameters
            if _is_reference(annotations.get(name)) or (self.changes_self and position == 0)
            for key in (position, name)
        )

    @cached
    def _plain_names(self) -> list[str] | None:
        """The parameters, if giving one argument for each by position needs no more thought."""
        parameters = self._source.signature.parameters
        is_plain = all(item.kind is inspect.Parameter.POSITIONAL_OR_KEYWORD for item in parameters.values())
        return list(parameters) if is_plain else None

    def takes_reference(self, position_or_name: int | str) -> bool:
        return position_or_name in self._references

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        source = self._source
        if not _native.is_tracing():
            if self._runs_in_python:
                return source.function(*args, **kwargs)
            raise RaddleSyntaxError(f"{source.name}() is a func, so only a kernel can call it\n{source.describe()}")
        names = {name: self._receive(name, value) for name, value in self._bind(args, kwargs).items()}
        _native.enter_call()
        results = FuncResults(source.annotations.get("return"))
        if not Executor(source, names, results).run() and results.has_value:
            raise RaddleSyntaxError(f"{source.name}() can reach its end without returning a value")
        _native.leave_call()
        return results.take()

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        if not kwargs and self._plain_names is not None and len(args) == len(self._plain_names):
            return dict(zip(self._plain_names, args, strict=True))
        try:
            bound = self._source.signature.bind(*args, **kwargs)
        except TypeError as error:
            raise RaddleSyntaxError(f"{self._source.name}(): {error}") from None
        bound.apply_defaults()
        return bound.arguments

    def _receive(self, name: str, value: Any) -> Any:
        if name in self._references:
            return value
        annotation = self._source.annotations.get(name)
        if isinstance(annotation, ndarray) and isinstance(value, ArrayArgument | Storage | StructCells):
            array = annotation._accept(value)
            return clamped(array) if annotation._is_clamped else array
        return declare(convert(value, annotation) if self._converts(value, annotation) else read(value))

    def _converts(self, value: Any, annotation: object) -> bool:
        """As in Taichi, a vector or matrix of the right shape keeps the type of its components."""
        if isinstance(annotation, MatrixType) and isinstance(value, _native.Value | Matrix):
            return value.get_shape() != annotation._shape
        return annotation is not None


def _is_reference(annotation: object) -> bool:
    return is_template(annotation) or isinstance(annotation, ref)


def func(function: Callable[..., Any]) -> Any:
    """Makes a function that kernels and other funcs can call. It is inlined."""
    return Func(function, runs_in_python=False)


def pyfunc(function: Callable[..., Any]) -> Any:
    """Makes a func that Python can call too."""
    return Func(function, runs_in_python=True)
