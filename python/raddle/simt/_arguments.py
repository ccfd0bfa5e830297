"""What the functions of this package take."""

import enum
from collections.abc import Callable
from typing import Any, TypeVar

from raddle import _native
from raddle._cells import Cells
from raddle._dtypes import i32
from raddle._ops import cast
from raddle.errors import RaddleArgumentError, RaddleTypeError

Choice = TypeVar("Choice", bound=enum.Enum)
Combining = Callable[[Any], Any]


def choice(kind: type[Choice], name: str) -> Choice:
    if name not in kind.__members__:
        raise RaddleArgumentError(f"expected {' or '.join(map(repr, kind.__members__))}, but got {name!r}")
    return kind[name]


def cells(array: object) -> _native.ArrayRef:
    if not isinstance(array, Cells):
        raise RaddleTypeError(f"expected a field, an ndarray or a shared array, but got {type(array).__name__}")
    return array._reference()


def constant(number: Any, what: str) -> int:
    if _native.is_runtime(number) or not hasattr(number, "__index__"):
        raise RaddleTypeError(f"{what} must be an integer that is known while compiling")
    if abs(number) >= 2**31:
        raise RaddleArgumentError(f"{what} cannot be {number}")
    return int(number)


def as_flag(truth: Any) -> Any:
    """Taichi's votes give 0 or 1."""
    return cast(truth, i32)


def for_each_combiner(apply: Callable[[int, Any], Any]) -> list[Combining]:
    """Functions of one value that combine with add, mul, min, max, and, or and xor."""

    def with_opcode(name: str) -> Combining:
        return lambda value: apply(_native.opcodes[name], value)

    return [with_opcode(name) for name in ("add", "mul", "min", "max", "bit_and", "bit_or", "bit_xor")]
