"""Reaching outside the language: addresses, and code that Raddle did not trace."""

import ctypes
import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from raddle import _native
from raddle._dtypes import u64
from raddle._layout import SNode
from raddle._struct import leaves
from raddle._tracing.results import convert, flatten, is_result_type, leaf_types, unflatten
from raddle._tracing.source import Source
from raddle.errors import RaddleArgumentError, RaddleSyntaxError, RaddleTypeError

Declaration = TypeVar("Declaration", bound=Callable[..., Any])


def get_addr(f: Any, indices: Any) -> Any:
    """Where a cell of a field or an ndarray lies in the device's memory, as a u64. For a struct, its first member."""
    _require_kernel("get_addr")
    if isinstance(f, SNode):  # A field's own level stands for it.
        f = next((field for field in f._tree.fields.values() if field._node is f), f)
    return _native.address_of(leaves(f[indices])[0])


def external(
    *,
    address: Any = None,
    llvm: str | bytes | os.PathLike[str] | None = None,
    assembly: str | None = None,
    intrinsic: str | None = None,
    name: str | None = None,
    constraints: str = "",
    pure: bool = False,
) -> Callable[[Declaration], Declaration]:
    """Declares foreign code by an annotated function with an empty body. A u64 stands for a pointer.

    `address` is an integer or a ctypes function. `llvm` is a module's text, its bitcode or a `Path` to either, and
    `name` the function in it, by default the declaration's own. `pure` promises that the code touches no array.
    """
    if sum(code is not None for code in (address, llvm, assembly, intrinsic)) != 1:
        raise RaddleArgumentError("external() takes exactly one of address, llvm, assembly and intrinsic")

    def declare(function: Declaration) -> Declaration:
        kinds, hidden = _native.ExternalKind, []
        if address is not None:
            pointer = ctypes.cast(address, ctypes.c_void_p).value
            if not pointer:
                raise RaddleArgumentError("the address of an external function cannot be null")
            code, hidden = _native.External(kinds.address, "", b"", pure), [pointer]
        elif llvm is not None:
            module = (
                llvm.encode() if isinstance(llvm, str) else llvm if isinstance(llvm, bytes) else Path(llvm).read_bytes()
            )
            code = _native.External(kinds.llvm, name or function.__name__, module, pure)
        elif assembly is not None:
            code = _native.External(kinds.assembly, constraints, assembly.encode(), pure)
        else:
            code = _native.External(kinds.intrinsic, intrinsic or "", b"", pure)
        return cast("Declaration", _External(function, code, hidden, address))

    return declare


class _External:
    def __init__(self, function: Callable[..., Any], code: _native.External, hidden: list[int], owner: object) -> None:
        self._source, self._code, self._hidden = Source(function), code, hidden
        self._owner = owner  # A ctypes callback is freed with its object.
        functools.update_wrapper(self, function)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        source = self._source
        _require_kernel(source.name)
        try:
            bound = source.signature.bind(*args, **kwargs)
        except TypeError as error:
            raise RaddleSyntaxError(f"{source.name}(): {error}") from None
        bound.apply_defaults()
        arguments = [u64(pointer) for pointer in self._hidden]
        for parameter, value in bound.arguments.items():
            annotation = source.annotations.get(parameter)
            if annotation is None or not is_result_type(annotation):
                raise RaddleTypeError(f"'{parameter}' of {source.name}() must be annotated with a value's type")
            arguments += flatten(convert(value, annotation), annotation)
        returned = source.annotations.get("return")
        if returned is not None and not is_result_type(returned):
            raise RaddleTypeError(f"{source.name}() must return a value's type, a tuple of them or None")
        results = self._code.call(arguments, leaf_types(returned))
        return None if returned is None else unflatten(iter(results), returned)


def _require_kernel(name: str) -> None:
    if not _native.is_tracing():
        raise RaddleSyntaxError(f"{name}() can be called only inside a kernel")
