"""The level below the parallel loop: blocks of threads, shared memory, subgroups and cooperative matrices."""

from raddle.simt import block, grid, subgroup, warp
from raddle.simt._atomics import (
    atomic_add,
    atomic_and,
    atomic_compare_and_swap,
    atomic_exchange,
    atomic_load,
    atomic_max,
    atomic_min,
    atomic_mul,
    atomic_or,
    atomic_store,
    atomic_sub,
    atomic_xor,
    fence,
)
from raddle.simt._copies import commit_copies, copy, copy_async, load, store, wait_for_copies, widening_dot
from raddle.simt._launch import Properties, launch, properties
from raddle.simt._matrices import CooperativeMatrix, MatrixProduct

__all__ = [
    "CooperativeMatrix", "MatrixProduct", "Properties", "atomic_add", "atomic_and", "atomic_compare_and_swap",
    "atomic_exchange", "atomic_load", "atomic_max", "atomic_min", "atomic_mul", "atomic_or", "atomic_store",
    "atomic_sub", "atomic_xor", "block", "commit_copies", "copy", "copy_async", "fence", "grid", "launch", "load",
    "properties", "store", "subgroup", "wait_for_copies", "warp", "widening_dot",
]  # fmt: skip
