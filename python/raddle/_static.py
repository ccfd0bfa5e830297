"""Evaluation while compiling."""

from typing import Any

from raddle import _native
from raddle.errors import RaddleCompilationError, RaddleTypeError


def static(x: Any, *others: Any) -> Any:
    """Marks an `if` as decided, a `for` as unrolled or an assignment as an alias, all while compiling."""
    if any(isinstance(item, _native.Value) for item in (x, *others)):
        raise RaddleTypeError("static() needs a value that is known while compiling, but got a run-time value")
    return [x, *others] if others else x


def static_assert(cond: Any, msg: str | None = None) -> None:
    """Fails the compile unless the condition holds."""
    if not static(cond):
        raise RaddleCompilationError("static assertion failed" + (f": {msg}" if msg else ""))


def static_print(*args: Any, **kwargs: Any) -> None:
    """Prints while compiling."""
    print(*args, **kwargs)
