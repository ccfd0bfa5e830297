"""Grids of blocks, and what a device offers them."""

import dataclasses
from typing import Any

from raddle import _native, _runtime
from raddle._dtypes import _BY_CODE, DataType
from raddle._loops import Launch
from raddle.simt._arguments import constant


def launch(grid: Any, block: Any) -> Launch:
    """`for block, thread in launch(grid, block):` is a parallel loop over each thread of each block.

    Each argument is a number, or a tuple or vector of up to three, last fastest, which makes its position a vector.
    """
    grid, block = (tuple(sizes) if getattr(sizes, "n", None) else sizes for sizes in (grid, block))
    sizes = block if isinstance(block, tuple | list) else [block]
    threads = [constant(size, "the size of a block") for size in sizes]
    return Launch(grid, threads if sizes is block else threads[0])


@dataclasses.dataclass(frozen=True)
class Properties:
    """Plain Python values, so `ti.static` can choose by them."""

    subgroup_size: int
    max_block_size: int
    shared_bytes: int
    #: Multiprocessors or CPU threads; 0 if the device does not say.
    processors: int
    #: The rows, columns and depth of the hardware's product, by the type of its inputs.
    matrix_units: dict[DataType, tuple[int, int, int]]
    features: frozenset[str]


def properties() -> Properties:
    """Of the current device, which in a kernel is the kernel's."""
    device = _runtime.device()
    limits, units = device.capabilities()
    features = frozenset(feature.name for feature in _native.Feature if device.has(feature))
    return Properties(*limits, {_BY_CODE[code]: shape for code, shape in units}, features)
