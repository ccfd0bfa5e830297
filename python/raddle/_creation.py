"""Making a field or an ndarray of any type."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from raddle import _dlpack, _native, _runtime
from raddle._annotations import ndarray
from raddle._cells import Cells
from raddle._compound_types import MatrixType, StructType, unnamed_struct, value_type
from raddle._dtypes import (
    ScalarType,
)
from raddle._field import add_derivatives, unplaced_field
from raddle._frames import hides_frames
from raddle._layout import lay_out
from raddle._ndarray import Ndarray, ndarray_of
from raddle._quantised import QuantisedType, is_quantised, unplaced_quantised
from raddle._storage import integers
from raddle._struct_field import StructField
from raddle._struct_ndarray import allocate
from raddle.errors import RaddleArgumentError


@hides_frames
def field(dtype: ScalarType | QuantisedType | MatrixType | StructType, *args: Any, **kwargs: Any) -> Any:
    """A zeroed field: `field(dtype, shape=None, order=None, name="", offset=None)`. With no shape, place it later."""
    scalars, shape = (dtype._dtype, dtype._shape) if isinstance(dtype, MatrixType) else (dtype, ())
    cells: Cells
    if isinstance(dtype, StructType):
        cells = StructField(dtype, {name: field(kind) for name, kind in dtype.members.items()})
    elif is_quantised(scalars):
        cells = unplaced_quantised(scalars, shape)
    else:
        ndim = kwargs.pop("ndim", None) if shape else None
        cells = unplaced_field(value_type(dtype._for_field(ndim) if isinstance(dtype, MatrixType) else dtype))
    lay_out(cells, *args, **kwargs)
    return cells


def unplaced_structs(members: Mapping[str, Any], methods: Mapping[str, Any] | None) -> StructField:
    """A member may be quantised. In the struct that an element gives, it has its compute type."""
    kinds = {name: _computed(kind) for name, kind in members.items()}
    return StructField(unnamed_struct(kinds, methods), {name: field(kind) for name, kind in members.items()})


def _computed(kind: Any) -> Any:
    if isinstance(kind, MatrixType) and is_quantised(kind._dtype):
        return MatrixType(kind._shape, _computed(np.ravel(np.array(kind._dtype, object))[0]))
    return kind.compute if isinstance(kind, QuantisedType) else kind


@hides_frames
def make_ndarray(
    dtype: ScalarType | MatrixType | StructType,
    shape: int | Sequence[int],
    needs_grad: bool = False,
    needs_dual: bool = False,
    *,
    device: _native.Device | None = None,
) -> Any:
    """A zeroed ndarray."""
    array: Cells
    device = _runtime.device(device)
    if isinstance(dtype, StructType):
        array = allocate(dtype, shape, device)
    else:
        array = ndarray_of(_native.View.allocate(device, value_type(dtype), integers(shape, "a shape"), ()))
    add_derivatives(array, needs_grad, needs_dual)
    return array


def from_dlpack(x: Any, /, dtype: Any = None) -> Ndarray:
    """An ndarray that shares the memory of another library's array. With a vector or matrix `dtype`, the last axes
    are the element."""
    wanted = ndarray(dtype)
    view = _dlpack.share(x, wanted._element_rank)
    if wanted._holds_structs:
        raise RaddleArgumentError("DLPack cannot describe structs; share each member")
    wanted._check(view.element, len(view.extents))
    return ndarray_of(view)
