"""Atomic operations on a local or a cell."""

from collections.abc import Callable
from typing import Any

from raddle import _native
from raddle._matrix import Matrix
from raddle.errors import RaddleSyntaxError

#: The `id` of each function whose first argument is passed as a place rather than read.
TAKES_PLACE: set[int] = {id(Matrix.fill)}


def atomic_function(name: str, act: Callable[..., Any]) -> Callable[..., Any]:
    def function(x: Any, *operands: Any, **named: Any) -> Any:
        """Acts on each component of `x` atomically, and returns the old value."""
        if not _native.is_tracing():
            raise RaddleSyntaxError(f"{name} can be used only inside a kernel")
        if not isinstance(x, _native.Place):
            raise RaddleSyntaxError(f"the target of {name} must be a local or an element of a field or ndarray")
        return act(x, *operands, **named)

    function.__name__ = function.__qualname__ = name
    TAKES_PLACE.add(id(function))
    return function


def _combining(opcode: str) -> Callable[[_native.Place, Any], _native.Expr]:
    return lambda x, y: x.atomic(_native.opcodes[opcode], y)


atomic_add = atomic_function("atomic_add", _combining("add"))
atomic_sub = atomic_function("atomic_sub", _combining("sub"))
atomic_mul = atomic_function("atomic_mul", _combining("mul"))
atomic_min = atomic_function("atomic_min", _combining("min"))
atomic_max = atomic_function("atomic_max", _combining("max"))
atomic_and = atomic_function("atomic_and", _combining("bit_and"))
atomic_or = atomic_function("atomic_or", _combining("bit_or"))
atomic_xor = atomic_function("atomic_xor", _combining("bit_xor"))
atomic_exchange = atomic_function("atomic_exchange", _combining("replace"))
atomic_store = atomic_function("atomic_store", _combining("replace"))
atomic_load = atomic_function("atomic_load", _native.Place.atomic_load)
atomic_compare_and_swap = atomic_function("atomic_compare_and_swap", _native.Place.compare_and_swap)
