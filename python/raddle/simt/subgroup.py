"""The threads that the device runs together. The members of a call are those that control flow brings to it."""

from typing import Any

from raddle import _native
from raddle._dtypes import u64
from raddle._ops import cast
from raddle.simt._arguments import as_flag, constant, for_each_combiner
from raddle.simt._launch import properties

_lanes = _native.Group.subgroup


def group_size() -> int:
    return properties().subgroup_size


def invocation_id() -> Any:
    return _lanes().lane()


def group_id() -> Any:
    """Which of the block's subgroups this is."""
    return _lanes().index()


def barrier() -> None:
    _lanes().barrier()


def memory_barrier() -> None:
    _native.fence(_native.Scope.subgroup)


def elect() -> Any:
    """1 in the lowest member, and 0 in the others."""
    return as_flag(_lanes().elect())


def all_true(cond: Any) -> Any:
    return as_flag(_lanes().all(cond))


def any_true(cond: Any) -> Any:
    return as_flag(_lanes().any(cond))


def all_equal(value: Any) -> Any:
    return as_flag(_lanes().all_equal(value))


def ballot(cond: Any) -> Any:
    """A u64 with a bit for each member whose condition holds."""
    return cast(_lanes().ballot(cond), u64)


def match(value: Any, bits: int = 0) -> Any:
    """A u64 with a bit for each member whose value has the same bits as ours, or only the same lowest `bits`."""
    return cast(_lanes().match(value, constant(bits, "the number of bits")), u64)


def broadcast_first(value: Any) -> Any:
    return _lanes().broadcast_first(value)


def shuffle(value: Any, index: Any) -> Any:
    """The value of the member in that lane, modulo the size."""
    return _lanes().shuffle(value, index)


broadcast = shuffle


def shuffle_up(value: Any, offset: Any) -> Any:
    """From that far below. A lane with none there keeps its own."""
    return _lanes().shuffle_up(value, offset)


def shuffle_down(value: Any, offset: Any) -> Any:
    return _lanes().shuffle_down(value, offset)


def shuffle_xor(value: Any, mask: Any) -> Any:
    return _lanes().shuffle_xor(value, mask)


reduce_add, reduce_mul, reduce_min, reduce_max, reduce_and, reduce_or, reduce_xor = for_each_combiner(
    lambda combiner, value: _lanes().reduce(combiner, value)
)
inclusive_add, inclusive_mul, inclusive_min, inclusive_max, inclusive_and, inclusive_or, inclusive_xor = (
    for_each_combiner(lambda combiner, value: _lanes().inclusive_scan(combiner, value))
)
exclusive_add, exclusive_mul, exclusive_min, exclusive_max, exclusive_and, exclusive_or, exclusive_xor = (
    for_each_combiner(lambda combiner, value: _lanes().exclusive_scan(combiner, value))
)
