"""Showing and tuning what a kernel would run for some arguments. None of these launches it."""

from typing import Any

from raddle import _native
from raddle._kernel import BoundKernel
from raddle.errors import RaddleArgumentError


def ir(kernel: Any, /, *args: Any) -> str:
    """The IR that the kernel is traced to."""
    return str(describe(kernel, args, _native.Action.show_ir))


def assembly(kernel: Any, /, *args: Any) -> str:
    """The assembly or PTX."""
    return str(describe(kernel, args, _native.Action.show_assembly))


def remarks(kernel: Any, /, *args: Any) -> str:
    """How wide each loop runs, and which accesses are gathers or scalar atomics, as `file:line: remark` lines."""
    return str(describe(kernel, args, _native.Action.show_remarks))


def tune(kernel: Any, /, *args: Any) -> bool:
    """Finds each loop's fastest configuration for later launches like this one. False if that was already known."""
    return bool(describe(kernel, args, _native.Action.tune))


def describe(kernel: Any, args: tuple[Any, ...], action: _native.Action) -> Any:
    if isinstance(kernel, BoundKernel):
        kernel, args = kernel.__func__, (kernel.__self__, *args)
    if not isinstance(kernel, _native.Kernel):
        raise RaddleArgumentError(f"expected a kernel, but got {kernel!r}")
    return _native.describe(kernel, args, action)
