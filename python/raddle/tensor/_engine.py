"""When tensors are computed, and what that costs."""

from typing import NamedTuple

from raddle import _runtime
from raddle.tensor import _core
from raddle.tensor._core import Tensor


class Statistics(NamedTuple):
    launches: int
    #: Graphs that were new, and had to be planned and traced.
    schedules: int
    #: Buffers that were not reused.
    allocations: int
    #: Now kept for reuse.
    spare_bytes: int


def realise(*tensors: Tensor) -> None:
    """Computes the tensors together, so that they share work. It does not wait for a GPU."""
    _core.realise(tensors)


def statistics() -> Statistics:
    """What tensors have cost since `init`."""
    return Statistics(*_core.statistics(_runtime.device()))


def release_memory() -> None:
    """Frees the buffers that are kept for reuse."""
    _core.release_memory(_runtime.device())
