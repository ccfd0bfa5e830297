"""The threads of a block: consecutive iterations of a parallel loop, `block_dim` of them or else 128."""

from typing import Any

from raddle import _native
from raddle._cells import ArrayArgument
from raddle._compound_types import is_value_type, value_type
from raddle.errors import RaddleTypeError
from raddle.simt._arguments import as_flag, constant, for_each_combiner


class SharedArray(ArrayArgument):
    """One array of scalars, vectors or matrices for each block. What it holds at first is undefined."""

    def __init__(self, shape: Any, dtype: Any) -> None:
        extents = shape if isinstance(shape, tuple | list) else [shape]
        self._shape = tuple(constant(extent, "the extent of a shared array") for extent in extents)
        if not is_value_type(dtype):
            raise RaddleTypeError(f"a shared array holds scalars, vectors or matrices, not {dtype}")
        super().__init__(_native.shared_array(value_type(dtype), self._shape))

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape


def thread_idx() -> Any:
    return _native.thread_index()


def block_idx() -> Any:
    return _native.block_index()


def block_dim() -> int:
    return _native.block_size()


def grid_dim() -> Any:
    return _native.block_count()


def global_thread_idx() -> Any:
    return block_idx() * block_dim() + thread_idx()


def mem_sync() -> None:
    """A fence for the block."""
    _native.fence(_native.Scope.block)


def sync() -> None:
    """Waits for the block's threads, and lets each see what the others have written. So does everything below."""
    _native.block_barrier()


def sync_all_nonzero(predicate: Any) -> Any:
    return as_flag(_native.block_all(predicate))


def sync_any_nonzero(predicate: Any) -> Any:
    return as_flag(_native.block_any(predicate))


def sync_count_nonzero(predicate: Any) -> Any:
    return _native.block_count_if(predicate)


reduce_add, reduce_mul, reduce_min, reduce_max, reduce_and, reduce_or, reduce_xor = for_each_combiner(
    _native.block_reduce
)
inclusive_add, inclusive_mul, inclusive_min, inclusive_max, inclusive_and, inclusive_or, inclusive_xor = (
    for_each_combiner(lambda combiner, value: _native.block_scan(combiner, value)[0])
)
exclusive_add, exclusive_mul, exclusive_min, exclusive_max, exclusive_and, exclusive_or, exclusive_xor = (
    for_each_combiner(lambda combiner, value: _native.block_scan(combiner, value)[1])
)
