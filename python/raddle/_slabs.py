"""Converting a large array on the CPU a slab at a time, so that no second copy of it is ever made."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from raddle import _dlpack, _native
from raddle._dtypes import DataType
from raddle.errors import RaddleBufferError

_SCALARS_IN_A_SLAB = 1 << 20


def slabs(cells: Any, host: NDArray[Any]) -> list[tuple[_native.View, NDArray[Any]]]:
    """Matching parts of a field or ndarray and of an array with its shape and its element's axes."""
    view = cells._view()
    if host.size <= _SCALARS_IN_A_SLAB or not cells.shape or not _can_cut(cells, host):
        return [(view, host)]
    axis = int(np.argmax(np.minimum(cells.shape, host.size // _SCALARS_IN_A_SLAB)))
    extent, origin = cells.shape[axis], view.origins[axis]
    step = max(1, extent * _SCALARS_IN_A_SLAB // host.size)
    parts = np.split(host, range(step, extent, step), axis)
    return [(view.slice(origin + k * step, part.shape[axis], axis, 1), part) for k, part in enumerate(parts)]


def _can_cut(cells: Any, host: NDArray[Any]) -> bool:
    """Layouts in blocks have no slices, and an array that overlaps the cells must be read before any is written."""
    if cells.__dlpack_device__()[0] != _dlpack.CPU or str(cells.dtype) == "bf16" or host.dtype.kind not in "biufc":
        return False
    try:
        return not np.may_share_memory(np.from_dlpack(cells), host)
    except RaddleBufferError:
        return False


def download(view: _native.View, dtype: DataType) -> NDArray[Any]:
    array = np.empty((*view.extents, *view.element.shape), dtype._stored)
    view.copy_to(array)
    return dtype._decode(array)
