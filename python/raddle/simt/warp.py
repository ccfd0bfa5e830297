"""32 consecutive threads, on any device. A mask has a bit for each lane that takes part; as in Taichi, it is an i32."""

from collections.abc import Callable
from typing import Any

from raddle import _native
from raddle._dtypes import DataType, f32, i32
from raddle._ops import cast, select
from raddle.simt._arguments import as_flag

_lanes = _native.Group.warp


def active_mask() -> Any:
    return cast(_lanes().members(), i32)


def ballot(predicate: Any) -> Any:
    return cast(_lanes().ballot(predicate), i32)


def all_nonzero(mask: Any, predicate: Any) -> Any:
    return as_flag(_lanes().among(mask).all(predicate))


def any_nonzero(mask: Any, predicate: Any) -> Any:
    return as_flag(_lanes().among(mask).any(predicate))


def unique(mask: Any, predicate: Any) -> Any:
    """1 if the predicate holds in every lane or in none."""
    return as_flag(_lanes().among(mask).all_equal(predicate != 0))


def match_any(mask: Any, value: Any) -> Any:
    """The lanes that have our value."""
    return cast(_lanes().among(mask).match(value, 0), i32)


def match_all(mask: Any, val: Any) -> Any:
    """The lanes if all have the same value, and otherwise 0."""
    lanes = _lanes().among(mask)
    return select(lanes.all_equal(val), cast(lanes.members(), i32), 0)


def sync(mask: Any) -> None:
    _lanes().among(mask).barrier()


def _typed(shuffle: Callable[[_native.Group, Any, Any], Any], dtype: DataType) -> Callable[[Any, Any, Any], Any]:
    return lambda mask, val, offset: shuffle(_lanes().among(mask), cast(val, dtype), offset)


shfl_sync_i32, shfl_sync_f32 = _typed(_native.Group.shuffle, i32), _typed(_native.Group.shuffle, f32)
shfl_up_i32, shfl_up_f32 = _typed(_native.Group.shuffle_up, i32), _typed(_native.Group.shuffle_up, f32)
shfl_down_i32, shfl_down_f32 = _typed(_native.Group.shuffle_down, i32), _typed(_native.Group.shuffle_down, f32)
shfl_xor_i32 = _typed(_native.Group.shuffle_xor, i32)
