"""What `for` loops run over, and how they run."""

import itertools
import math
import operator
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np

from raddle import _native
from raddle._matrix import Matrix
from raddle.errors import RaddleCompilationError, RaddleTypeError

_MAX_TURNS = 1_000_000


def check_turns(count: int) -> None:
    """Refuses at once to unroll a loop that would pass the limit on a kernel's size."""
    if count > _MAX_TURNS:
        raise RaddleCompilationError(
            f"cannot unroll {count:,} turns; the limit is {_MAX_TURNS:,}, so use a run-time loop"
        )


class ndrange:  # noqa: N801
    """Every combination of some ranges, the last fastest. Each is an end, or a pair of a beginning and an end."""

    def __init__(self, *ranges: Any) -> None:
        self._bounds: list[tuple[Any, ...]] = []
        for item in ranges:
            is_pair = isinstance(item, list | tuple | Matrix) or (isinstance(item, _native.Value) and item.get_shape())
            bounds = tuple(item) if is_pair else (0, item)
            if len(bounds) != 2:
                raise RaddleTypeError("each argument of ndrange is an end, or a pair of a beginning and an end")
            if any(isinstance(bound, float | np.floating) for bound in bounds):
                raise RaddleTypeError("the bounds of ndrange must be integers")
            self._bounds.append(bounds)

    def __iter__(self) -> Iterator[tuple[int, ...]]:
        ranges = [range(*map(operator.index, bounds)) for bounds in self._bounds]
        if _native.is_tracing():
            check_turns(math.prod(map(len, ranges)))
        return itertools.product(*ranges)


class grouped:  # noqa: N801
    """Gives the indices of a field, an ndarray or an `ndrange` as one vector."""

    def __init__(self, x: Any) -> None:
        self._indices = x

    def __iter__(self) -> Iterator[Matrix]:
        return (Matrix._of(np.array(index), None) for index in self._indices)


class Domain:
    """Gives a `for` something other than indices, such as a mesh's elements."""

    def _loop(self) -> AbstractContextManager[Any]:
        """Starts a loop and gives its variable. The body is traced inside the context, and ends the loop."""
        raise NotImplementedError


class Launch(Domain):
    """What `simt.launch` gives a `for`."""

    def __init__(self, grid: Any, block: int | list[int]) -> None:
        self._grid, self._block = grid, block

    @contextmanager
    def _loop(self) -> Iterator[list[Any]]:
        """The positions of the block and the thread, each a vector if its extents were a sequence."""
        grid = self._grid if isinstance(self._grid, tuple | list) else [self._grid]
        block, thread = _native.begin_launch(grid, self._block if isinstance(self._block, list) else [self._block])
        yield [block if grid is self._grid else block[0], thread if isinstance(self._block, list) else thread[0]]


class Range:
    """A `range` with a bound that Python's own does not take."""

    def __init__(self, *bounds: Any) -> None:
        if not 1 <= len(bounds) <= 3:
            raise RaddleTypeError(f"range takes 1 to 3 arguments, but got {len(bounds)}")
        self.start, self.stop, self.step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]

    def __iter__(self) -> Iterator[int]:
        return iter(range(self.start, self.stop, self.step))


def loop_config(
    *,
    block_dim: int | None = None,
    serialize: bool = False,
    parallelize: int | None = None,
    block_dim_adaptive: bool = True,
    bit_vectorize: bool = False,
    name: str = "",
    lanes: int | None = None,
    concurrent: bool = False,
) -> None:
    """Sets the next loop's GPU block size or its number of CPU threads and SIMD lanes, or makes it run in order.

    The profiler shows a parallel loop by its `name`. A `concurrent` loop may run beside the loop before it.
    """
    del block_dim_adaptive  # CPU threads always share out work as they go.
    del bit_vectorize  # A loop over one-bit cells always takes a word at once where it can.
    serial = bool(serialize) or parallelize == 1
    _native.configure_loop(serial, block_dim or 0, parallelize or 0, name, lanes or 0, bool(concurrent))
