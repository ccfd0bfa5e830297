"""Atomics and fences with a scope ("subgroup", "block" or "device") and an order.

The order is "relaxed", "acquire", "release" or "acquire_release".
"""

from collections.abc import Callable
from typing import Any

from raddle import _native
from raddle._atomics import atomic_function
from raddle.simt._arguments import choice


def fence(scope: str = "device") -> None:
    """Threads of the scope that see one of our later writes, by an atomic and then a fence, see our earlier ones."""
    _native.fence(choice(_native.Scope, scope))


def _ordered(name: str, opcode: str) -> Callable[..., Any]:
    def act(x: _native.Place, *operands: Any, scope: str = "device", order: str = "relaxed") -> Any:
        # A compare-and-swap is given the expected value first.
        return _native.ordered_atomic(
            x, _native.opcodes[opcode], operands[::-1], choice(_native.Scope, scope), choice(_native.Order, order)
        )

    return atomic_function(name, act)


atomic_add = _ordered("atomic_add", "add")
atomic_sub = _ordered("atomic_sub", "sub")
atomic_mul = _ordered("atomic_mul", "mul")
atomic_min = _ordered("atomic_min", "min")
atomic_max = _ordered("atomic_max", "max")
atomic_and = _ordered("atomic_and", "bit_and")
atomic_or = _ordered("atomic_or", "bit_or")
atomic_xor = _ordered("atomic_xor", "bit_xor")
atomic_exchange = _ordered("atomic_exchange", "replace")
atomic_store = _ordered("atomic_store", "replace")
atomic_load = _ordered("atomic_load", "keep")
atomic_compare_and_swap = _ordered("atomic_compare_and_swap", "replace_if")
