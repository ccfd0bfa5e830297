"""Where time and memory go. Timing kernels needs `init(kernel_profiler=True)`."""

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING

from raddle import _native, _runtime
from raddle._unsupported import missing_name
from raddle.errors import RaddleArgumentError, RaddleWarning


@dataclass(frozen=True)
class KernelTimes:
    """How often a kernel was launched, and how many milliseconds a launch took."""

    counter: int = 0
    min: float = 0
    max: float = 0
    avg: float = 0


def print_kernel_profiler_info(mode: str = "count") -> None:
    """Prints a row for each parallel loop and each serial stretch, or with "trace" a row for each run of one."""
    if mode not in ("count", "trace"):
        raise RaddleArgumentError(f"the mode must be 'count' or 'trace', not {mode!r}")
    if _is_on():
        print(_profiler().table() if mode == "count" else _profiler().timeline(), end="")


def query_kernel_profiler_info(name: str) -> KernelTimes:
    if not _is_on():
        return KernelTimes()
    timing = _profiler().kernel(name)
    return KernelTimes(timing.count, timing.min * 1e3, timing.max * 1e3, timing.mean * 1e3)


def get_kernel_profiler_total_time() -> float:
    """In seconds."""
    return _profiler().total_seconds() if _is_on() else 0.0


def clear_kernel_profiler_info() -> None:
    _profiler().clear()


def compile_times() -> _native.CompileTimes:
    """The count and the seconds of each step of compiling, since `init`."""
    return _profiler().compile_times()


def print_scoped_profiler_info() -> None:
    """Prints `compile_times`."""
    print(_profiler().compile_table(), end="")


def clear_scoped_profiler_info() -> None:
    _profiler().clear_compile_times()


def allocated_bytes() -> int:
    """What the device holds for fields, ndarrays and its own scratch."""
    return _profiler().allocated_bytes()


def print_memory_profiler_info() -> None:
    print(f"{allocated_bytes():,} bytes are allocated on {_runtime.device().name()}")


def _profiler() -> _native.Profiler:
    return _native.Profiler(_runtime.device())


def _is_on() -> bool:
    if not (is_on := _runtime.device()._options.profile):
        warnings.warn("kernels are timed only after init(kernel_profiler=True)", RaddleWarning, stacklevel=3)
    return is_on


if not TYPE_CHECKING:  # It would hide misspelt names.

    def __getattr__(name: str) -> object:
        missing_name(__name__, name)
