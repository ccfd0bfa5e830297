"""Types for annotations, fields and ndarrays."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from raddle import _native
from raddle._dtypes import DataType, ScalarType, is_scalar_type
from raddle._field import Field, make_field
from raddle._matrix import Matrix
from raddle._runtime import resolve
from raddle._storage import Ndarray
from raddle.errors import RaddleArgumentError, RaddleTypeError

__all__ = ["is_integral", "is_real", "is_signed", "matrix", "ndarray", "template", "vector"]


class MatrixType:
    """A vector or matrix type. Calling it makes a value: one scalar is broadcast, and several parts are joined."""

    def __init__(self, shape: tuple[Any, ...], dtype: ScalarType | None) -> None:
        # An ndarray annotation may leave any of these open with None.
        self._shape, self._dtype = shape, dtype
        self.n, self.m = (*shape, 1)[:2]
        self.ndim = len(shape)

    @property
    def dtype(self) -> DataType:
        return resolve(self._dtype)

    def __call__(self, *parts: Any) -> Any:
        if _native.is_tracing():
            values = [_native.as_expr(part).cast(self.dtype) for part in parts]
            if len(values) == 1 and not values[0].get_shape():
                return _native.coerce(values[0], value_type(self))
            return _native.compose(self._shape, values)
        if len(parts) == 1 and np.ndim(parts[0]) == 0:
            return Matrix(np.full(self._shape, parts[0]), self.dtype)
        entries = [entry for part in parts for entry in np.ravel(part).tolist()]
        if len(entries) != math.prod(self._shape):
            raise RaddleTypeError(f"{self} has {math.prod(self._shape)} components, but got {len(entries)}")
        return Matrix(np.reshape(entries, self._shape), self.dtype)

    def field(self, *args: Any, **kwargs: Any) -> Field:
        return field(self, *args, **kwargs)

    def ndarray(self, shape: int | Sequence[int]) -> Ndarray:
        return make_ndarray(self, shape)

    def __repr__(self) -> str:
        arguments = ", ".join(map(str, (*self._shape, self._dtype and self.dtype)))
        return f"{'vector' if self.ndim == 1 else 'matrix'}({arguments})"


def vector(n: int | None = None, dtype: ScalarType | None = None) -> MatrixType:
    return MatrixType((n,), dtype)


def matrix(n: int | None = None, m: int | None = None, dtype: ScalarType | None = None) -> MatrixType:
    return MatrixType((n, m), dtype)


class template:  # noqa: N801
    """Annotates an argument that is passed as itself: a field, a Python object, or a func's argument by reference."""


class ref:  # noqa: N801
    """Annotates an argument of a `real_func` that is passed by reference."""

    def __init__(self, dtype: ScalarType | MatrixType) -> None:
        self.dtype = dtype


class ndarray:  # noqa: N801
    """Annotates an argument that takes an ndarray or a NumPy array. What is left as None may be anything."""

    def __init__(
        self,
        dtype: ScalarType | MatrixType | None = None,
        ndim: int | None = None,
        *,
        needs_grad: bool | None = None,
        boundary: str = "unsafe",
    ) -> None:
        if needs_grad:
            raise RaddleArgumentError("gradients are not supported yet")
        if boundary not in ("unsafe", "clamp"):
            raise RaddleArgumentError(f"boundary must be 'unsafe' or 'clamp', but got {boundary!r}")
        self._is_clamped = boundary == "clamp"
        self.dtype, self.ndim = dtype, ndim
        self._element_rank = dtype.ndim if isinstance(dtype, MatrixType) else 0

    def _check(self, element: _native.ValueType, rank: int) -> None:
        if self.ndim is not None and rank != self.ndim:
            raise RaddleArgumentError(f"expected an array with ndim={self.ndim}, but got ndim={rank}")
        if self.dtype is None:
            return
        is_matrix = isinstance(self.dtype, MatrixType)
        scalar, shape = (
            (self.dtype._dtype, self.dtype._shape) if isinstance(self.dtype, MatrixType) else (self.dtype, ())
        )
        if (
            (scalar is not None and resolve(scalar)._code != element.code)
            or len(shape) != len(element.shape)
            or any(wanted not in (None, actual) for wanted, actual in zip(shape, element.shape, strict=True))
        ):
            expected = self.dtype if is_matrix else resolve(scalar)
            raise RaddleArgumentError(f"expected an array of {expected}, but got one of {element}")


def is_template(annotation: object) -> bool:
    return annotation is template or isinstance(annotation, template)


def is_value_type(annotation: object) -> bool:
    return isinstance(annotation, MatrixType) or is_scalar_type(annotation)


def value_type(annotation: object) -> _native.ValueType:
    if isinstance(annotation, MatrixType):
        return _native.ValueType(annotation.dtype, annotation._shape)
    return _native.ValueType(resolve(annotation), ())


def field(dtype: ScalarType | MatrixType, *args: Any, **kwargs: Any) -> Field:
    """A zeroed field: `field(dtype, shape=None, order=None, name="", offset=None)`. With no shape, place it later."""
    return make_field(value_type(dtype), *args, **kwargs)


def make_ndarray(dtype: ScalarType | MatrixType, shape: int | Sequence[int]) -> Ndarray:
    """A zeroed ndarray."""
    return Ndarray(value_type(dtype), shape)


def is_real(dtype: ScalarType) -> bool:
    return resolve(dtype)._numpy.kind == "f"


def is_integral(dtype: ScalarType) -> bool:
    return not is_real(dtype)


def is_signed(dtype: ScalarType) -> bool:
    return resolve(dtype)._numpy.kind in "if"
