"""Python's built-in functions, as they behave in a kernel."""

import builtins
import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from raddle import _native, _ops
from raddle._loops import Range
from raddle._matrix import Matrix
from raddle._runtime import resolve
from raddle._tracing.text import print_in_kernel


def _is_for_kernel(value: object) -> bool:
    return _native.is_runtime(value) or isinstance(value, Matrix)


def _conversion(kind: type) -> Callable[..., Any]:
    def convert(*args: Any) -> Any:
        if len(args) == 1 and _is_for_kernel(args[0]):
            return _native.as_expr(args[0]).cast(resolve(kind))
        return kind(*args)

    return convert


def _complex(real: Any = 0, imag: Any = None) -> Any:
    if not _native.is_runtime((real, imag)):
        return complex(real) if imag is None else complex(real, imag)
    return _native.as_expr(real).cast(complex) if imag is None else _native.make_complex(real, imag)


def _extreme(builtin: Callable[..., Any], ours: Callable[..., Any]) -> Callable[..., Any]:
    def extreme(*args: Any, **kwargs: Any) -> Any:
        operands = args[0] if len(args) == 1 and isinstance(args[0], list | tuple) else args
        if not kwargs and any(map(_is_for_kernel, operands)):
            return ours(*operands)
        result = builtin(*args, **kwargs)
        # A local that it declares must not take its type from whichever operand won.
        is_mixed = isinstance(result, int) and not kwargs and any(isinstance(item, float) for item in operands)
        return float(result) if is_mixed else result

    return extreme


def _reduction(name: str) -> Callable[[Any], Any]:
    def reduce(values: Any) -> Any:
        if _is_for_kernel(values):
            return getattr(_native.as_expr(values), name)()
        return getattr(builtins, name)(values)

    return reduce


def _sum(values: Any, start: Any = 0) -> Any:
    items = list(values)
    if _native.is_runtime(items) and isinstance(start, int) and start == 0:
        # Adding the literal would widen the sum's type.
        return functools.reduce(operator.add, items)
    return sum(items, start)


def _range(*bounds: Any) -> range | Range:
    return range(*bounds) if all(isinstance(bound, int | np.integer) for bound in bounds) else Range(*bounds)


def _round(value: Any, *digits: Any) -> Any:
    return _ops.round(value) if _is_for_kernel(value) and not digits else round(value, *digits)


#: By the `id` of the built-in, since not everything that is called can be hashed.
REPLACEMENTS: dict[int, Callable[..., Any]] = {
    id(int): _conversion(int),
    id(float): _conversion(float),
    id(complex): _complex,
    id(bool): _conversion(bool),
    id(min): _extreme(min, _ops.min),
    id(max): _extreme(max, _ops.max),
    id(all): _reduction("all"),
    id(any): _reduction("any"),
    id(sum): _sum,
    id(range): _range,
    id(round): _round,
    id(print): print_in_kernel,
}
