"""Annotations for the parameters that are not passed by value."""

from collections.abc import Sequence

from raddle import _native
from raddle._cells import Cells
from raddle._compound_types import MatrixType, StructType
from raddle._dtypes import (
    ScalarType,
    is_scalar_type,
    u64,
)
from raddle._runtime import resolve
from raddle._struct_cells import StructCells
from raddle.errors import RaddleArgumentError


class template:  # noqa: N801
    """Annotates an argument that is passed as itself: a field, a Python object, or a func's argument by reference."""


class ref:  # noqa: N801
    """Annotates an argument of a `real_func` that is passed by reference."""

    def __init__(self, dtype: ScalarType | MatrixType | StructType) -> None:
        self.dtype = dtype


class ndarray:  # noqa: N801
    """Annotates an argument that takes an ndarray or a NumPy array. What is left as None may be anything."""

    def __init__(
        self,
        dtype: ScalarType | MatrixType | StructType | None = None,
        ndim: int | None = None,
        element_dim: int | None = None,
        element_shape: Sequence[int] | None = None,
        *,
        needs_grad: bool | None = None,
        boundary: str = "unsafe",
    ) -> None:
        if boundary not in ("unsafe", "clamp"):
            raise RaddleArgumentError(f"boundary must be 'unsafe' or 'clamp', but got {boundary!r}")
        if element_dim or element_shape:
            shape = tuple(element_shape or (None,) * (element_dim or 0))
            if len(shape) not in (1, 2) or element_dim not in (None, len(shape)) or not _is_open_scalar(dtype):
                raise RaddleArgumentError("element_dim and element_shape must agree on 1 or 2 axes, of a scalar dtype")
            dtype = MatrixType(shape, dtype)  # type: ignore[arg-type]
        self._holds_structs = isinstance(dtype, StructType)
        self._is_clamped = boundary == "clamp"
        self.dtype, self.ndim = dtype, ndim
        self._element_rank = dtype.ndim if isinstance(dtype, MatrixType) else 0

    def _accept(self, array: Cells) -> Cells:
        if not isinstance(array, StructCells):
            self._check(array._element, array._reference().rank)
            return array
        self._check_rank(array._first._reference().rank)
        if self.dtype is None:
            return array
        if not isinstance(self.dtype, StructType):
            expected = self.dtype if isinstance(self.dtype, MatrixType) else resolve(self.dtype)
            raise RaddleArgumentError(f"expected an array of {expected}, but got one of {array._type}")
        return _as_type(array, self.dtype)

    def _check_rank(self, rank: int) -> None:
        if self.ndim is not None and rank != self.ndim:
            raise RaddleArgumentError(f"expected an array with ndim={self.ndim}, but got ndim={rank}")

    def _check(self, element: _native.ValueType, rank: int, is_foreign: bool = False) -> None:
        """As in Taichi, another library's array of vectors or matrices may hold any scalars."""
        self._check_rank(rank)
        if self.dtype is None:
            return
        if isinstance(self.dtype, StructType):
            raise RaddleArgumentError(f"expected an array of {self.dtype}, but got one of {element}")
        is_matrix = isinstance(self.dtype, MatrixType)
        scalar, shape = (
            (self.dtype._dtype, self.dtype._shape) if isinstance(self.dtype, MatrixType) else (self.dtype, ())
        )
        if (
            (scalar is not None and not (is_matrix and is_foreign) and resolve(scalar)._code != element.code)
            or len(shape) != len(element.shape)
            or any(wanted not in (None, actual) for wanted, actual in zip(shape, element.shape, strict=True))
        ):
            expected = self.dtype if is_matrix else resolve(scalar)
            raise RaddleArgumentError(f"expected an array of {expected}, but got one of {element}")


class sparse_matrix_builder(ndarray):  # noqa: N801
    """Annotates an argument that takes a `linalg.SparseMatrixBuilder`."""

    def _check(self, element: _native.ValueType, rank: int, is_foreign: bool = False) -> None:
        if (element.code, element.shape, rank) != (u64._code, (3,), 1):
            raise RaddleArgumentError(f"expected a SparseMatrixBuilder, but got an array of {element}")


def _as_type(cells: StructCells, wanted: StructType) -> StructCells:
    """They must have its members, in any order."""
    if cells._type is wanted:
        return cells
    if cells._members.keys() != wanted.members.keys():
        raise RaddleArgumentError(f"expected an array of {wanted}, but got one of {cells._type}")
    members = {}
    for name, kind in wanted.members.items():
        try:
            members[name] = ndarray(kind)._accept(cells._members[name])
        except RaddleArgumentError as error:
            raise RaddleArgumentError(f"member '{name}': {error}") from None
    return StructCells(wanted, members)


def _is_open_scalar(dtype: object) -> bool:
    return dtype is None or is_scalar_type(dtype)


def is_template(annotation: object) -> bool:
    return annotation is template or isinstance(annotation, template)
