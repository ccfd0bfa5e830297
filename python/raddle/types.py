"""Types for annotations, fields and ndarrays."""

import math
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from raddle import _native, _runtime
from raddle import _quant as quant
from raddle._dtypes import (
    DataType,
    ScalarType,
    bf16,
    complex64,
    complex128,
    f16,
    f32,
    f64,
    i8,
    i16,
    i32,
    i64,
    is_scalar_type,
    u1,
    u8,
    u16,
    u32,
    u64,
)
from raddle._field import Field, add_derivatives, lay_out, unplaced_field
from raddle._frames import hides_frames
from raddle._matrix import Matrix
from raddle._ndarray import Ndarray, ndarray_of
from raddle._quantised import QuantisedType, is_quantised, unplaced_quantised
from raddle._runtime import resolve
from raddle._storage import ArrayArgument, Cells, integers
from raddle._struct import Struct, matching
from raddle._struct_cells import StructCells
from raddle._struct_field import StructField
from raddle._unsupported import missing_name
from raddle.errors import RaddleArgumentError, RaddleTypeError

# fmt: off
__all__ = [
    "argpack", "bf16", "bfloat16", "complex64", "complex128", "f16", "f32", "f64", "float16", "float32", "float64",
    "i8", "i16", "i32", "i64", "int8", "int16", "int32", "int64", "is_complex", "is_integral", "is_real", "is_signed",
    "is_tensor", "matrix", "ndarray", "quant", "sparse_matrix_builder", "struct", "template", "u1", "u8", "u16", "u32",
    "u64", "uint1", "uint8", "uint16", "uint32", "uint64", "vector",
]
# fmt: on

float16, bfloat16, float32, float64 = f16, bf16, f32, f64
int8, int16, int32, int64 = i8, i16, i32, i64
uint1, uint8, uint16, uint32, uint64 = u1, u8, u16, u32, u64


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

    @property
    def tensor_type(self) -> "MatrixType":
        return self

    def get_shape(self) -> tuple[Any, ...]:
        return self._shape

    def to_string(self) -> str:
        return repr(self)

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

    def _for_field(self, ndim: int | None) -> "MatrixType":
        """A field may be given a type for each component, all the same, and a column may ask to be a vector."""
        scalars = set(map(resolve, np.ravel(np.array(self._dtype, object))))
        if len(scalars) != 1 or ndim not in (None, self.ndim, 1 if self.m == 1 else 2):
            raise RaddleArgumentError("the components of a field must have one type, and ndim must fit their shape")
        return MatrixType(self._shape[:ndim], scalars.pop())

    def field(self, *args: Any, **kwargs: Any) -> Field:
        result: Field = field(self, *args, **kwargs)
        return result

    def ndarray(self, shape: int | Sequence[int], **kwargs: Any) -> Ndarray:
        result: Ndarray = make_ndarray(self, shape, **kwargs)
        return result

    def __repr__(self) -> str:
        arguments = ", ".join(map(str, (*self._shape, self._dtype and self.dtype)))
        return f"{'vector' if self.ndim == 1 else 'matrix'}({arguments})"


def vector(n: int | None = None, dtype: ScalarType | None = None) -> MatrixType:
    return MatrixType((n,), dtype)


def matrix(n: int | None = None, m: int | None = None, dtype: ScalarType | None = None) -> MatrixType:
    return MatrixType((n, m), dtype)


class StructType:
    """A struct type. Calling it makes a value from members, by position or by name; those left out are zero."""

    def __init__(self, members: Mapping[str, Any], methods: type = object) -> None:
        if not members:
            raise RaddleTypeError("a struct needs at least one member")
        for name, kind in members.items():
            if not (is_value_type(kind) or isinstance(kind, StructType)):
                raise RaddleTypeError(f"the member '{name}' must be a scalar, vector, matrix or struct, not {kind!r}")
        self.members, self._class = dict(members), methods

    def __call__(self, /, *args: Any, **kwargs: Any) -> Struct:
        if len(args) == 1 and not kwargs and isinstance(args[0], Struct) and args[0]._type is self:
            return self._cast(args[0])
        if len(args) > len(self.members):
            raise RaddleTypeError(f"{self} has {len(self.members)} members, but got {len(args)}")
        given = dict(zip(self.members, args, strict=False))
        for name in kwargs:
            if name in given or name not in self.members:
                raise RaddleTypeError(f"{self} {'got two values for' if name in given else 'has no member'} '{name}'")
        return self._cast(dict.fromkeys(self.members, 0) | given | kwargs)

    def _cast(self, value: Any) -> Struct:
        """A copy of a struct or dict with the same names, converted to this type."""
        pairs = zip(self.members, matching(value, self.members), strict=True)
        return Struct._of({name: self._member(name, item) for name, item in pairs}, self)

    def _member(self, name: str, value: Any) -> Any:
        kind = self.members[name]
        if isinstance(kind, StructType):
            return kind._cast(dict.fromkeys(kind.members, value) if isinstance(value, int | float) else value)
        if isinstance(kind, MatrixType):
            return kind(value)
        dtype = resolve(kind)
        if _native.is_tracing():
            return _native.coerce(dtype(value), value_type(dtype))
        if dtype._numpy.kind == "c" and isinstance(value, int | float | complex | np.generic):
            return complex(value)
        if not isinstance(value, int | float | np.generic):
            raise RaddleTypeError(f"the member '{name}' is {dtype}, but got {value!r}")
        return {"f": float, "b": bool}.get(dtype._numpy.kind, int)(value)

    def cast(self, struct: Any) -> Struct:
        return self._cast(struct)

    def filled_with_scalar(self, value: float) -> Struct:
        return self._cast(dict.fromkeys(self.members, value))

    @property
    def methods(self) -> dict[str, Any]:
        return {name: item for name, item in vars(self._class).items() if callable(item) and name[:2] != "__"}

    def _leaf_types(self) -> Iterator[_native.ValueType]:
        for kind in self.members.values():
            yield from kind._leaf_types() if isinstance(kind, StructType) else [value_type(kind)]

    def _assemble(self, make: Callable[["StructType", dict[str, Any]], Any], leaves: Iterator[Any]) -> Any:
        """Nests something for each of the `_leaf_types` as the members are."""
        members = {
            name: kind._assemble(make, leaves) if isinstance(kind, StructType) else next(leaves)
            for name, kind in self.members.items()
        }
        return make(self, members)

    def _numpy_dtype(self) -> np.dtype[Any]:
        def describe(kind: Any) -> Any:
            if isinstance(kind, StructType):
                return kind._numpy_dtype()
            return (kind.dtype._numpy, kind._shape) if isinstance(kind, MatrixType) else resolve(kind)._numpy

        return np.dtype([(name, describe(kind)) for name, kind in self.members.items()], align=True)

    def _adopt(self, cells: StructCells) -> StructCells:
        """The cells as this type, whose members they must have, in any order."""
        if cells._type is self:
            return cells
        if cells._members.keys() != self.members.keys():
            raise RaddleArgumentError(f"expected an array of {self}, but got one of {cells._type}")
        members = {}
        for name, kind in self.members.items():
            try:
                members[name] = ndarray(kind)._accept(cells._members[name])
            except RaddleArgumentError as error:
                raise RaddleArgumentError(f"member '{name}': {error}") from None
        return StructCells(self, members)

    def ndarray(self, shape: int | Sequence[int], **kwargs: Any) -> Any:
        return make_ndarray(self, shape, **kwargs)

    def _unplaced_field(self) -> StructField:
        return StructField(self, {name: field(kind) for name, kind in self.members.items()})

    def field(self, shape: int | Sequence[int] | None = None, **kwargs: Any) -> StructField:
        result: StructField = field(self, shape, **kwargs)
        return result

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._class, name)

    def __repr__(self) -> str:
        return f"struct({', '.join(self.members)})" if self._class is object else self._class.__name__


def struct(**members: Any) -> StructType:
    return StructType(members)


_UNNAMED_STRUCTS: weakref.WeakValueDictionary[object, StructType] = weakref.WeakValueDictionary()


def unnamed_struct(members: Mapping[str, Any], methods: Mapping[str, Any] | None) -> StructType:
    """One type for equal descriptions, so that fields of it are twins."""
    made = StructType(members, type("Struct", (), dict(methods)) if methods else object)
    spelling = tuple((name, repr(kind) if is_value_type(kind) else kind) for name, kind in members.items())
    return made if methods else _UNNAMED_STRUCTS.setdefault((spelling, *map(repr, made._leaf_types())), made)


def unplaced_structs(members: Mapping[str, Any], methods: Mapping[str, Any] | None) -> StructField:
    """A member may be quantised. In the struct that an element gives, it has its compute type."""
    kinds = {name: _computed(kind) for name, kind in members.items()}
    return StructField(unnamed_struct(kinds, methods), {name: field(kind) for name, kind in members.items()})


def _computed(kind: Any) -> Any:
    if isinstance(kind, MatrixType) and is_quantised(kind._dtype):
        return MatrixType(kind._shape, _computed(np.ravel(np.array(kind._dtype, object))[0]))
    return kind.compute if isinstance(kind, QuantisedType) else kind


def argpack(**members: Any) -> Any:
    """The type of a pack of values, arrays and other packs, which a kernel takes as one argument."""
    from raddle._argpack import ArgPackType

    return ArgPackType(members)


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

    def _accept(self, array: ArrayArgument | StructCells) -> ArrayArgument | StructCells:
        if not isinstance(array, StructCells):
            self._check(array._element, array._array.rank)
            return array
        self._check_rank(array._first._reference().rank)
        if self.dtype is None:
            return array
        if not isinstance(self.dtype, StructType):
            expected = self.dtype if isinstance(self.dtype, MatrixType) else resolve(self.dtype)
            raise RaddleArgumentError(f"expected an array of {expected}, but got one of {array._type}")
        return self.dtype._adopt(array)

    def _check_rank(self, rank: int) -> None:
        if self.ndim is not None and rank != self.ndim:
            raise RaddleArgumentError(f"expected an array with ndim={self.ndim}, but got ndim={rank}")

    def _check(self, element: _native.ValueType, rank: int) -> None:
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
            (scalar is not None and resolve(scalar)._code != element.code)
            or len(shape) != len(element.shape)
            or any(wanted not in (None, actual) for wanted, actual in zip(shape, element.shape, strict=True))
        ):
            expected = self.dtype if is_matrix else resolve(scalar)
            raise RaddleArgumentError(f"expected an array of {expected}, but got one of {element}")


class sparse_matrix_builder(ndarray):  # noqa: N801
    """Annotates an argument that takes a `linalg.SparseMatrixBuilder`."""

    def _check(self, element: _native.ValueType, rank: int) -> None:
        if (element.code, element.shape, rank) != (u64._code, (3,), 1):
            raise RaddleArgumentError(f"expected a SparseMatrixBuilder, but got an array of {element}")


def _is_open_scalar(dtype: object) -> bool:
    return dtype is None or is_scalar_type(dtype)


def is_template(annotation: object) -> bool:
    return annotation is template or isinstance(annotation, template)


def is_value_type(annotation: object) -> bool:
    return isinstance(annotation, MatrixType) or is_scalar_type(annotation)


def value_type(annotation: object) -> _native.ValueType:
    if isinstance(annotation, MatrixType):
        return _native.ValueType(annotation.dtype, annotation._shape)
    return _native.ValueType(resolve(annotation), ())


@hides_frames
def field(dtype: ScalarType | QuantisedType | MatrixType | StructType, *args: Any, **kwargs: Any) -> Any:
    """A zeroed field: `field(dtype, shape=None, order=None, name="", offset=None)`. With no shape, place it later."""
    scalars, shape = (dtype._dtype, dtype._shape) if isinstance(dtype, MatrixType) else (dtype, ())
    cells: Cells
    if isinstance(dtype, StructType):
        cells = dtype._unplaced_field()
    elif is_quantised(scalars):
        cells = unplaced_quantised(scalars, shape)
    else:
        ndim = kwargs.pop("ndim", None) if shape else None
        cells = unplaced_field(value_type(dtype._for_field(ndim) if isinstance(dtype, MatrixType) else dtype))
    lay_out(cells, *args, **kwargs)
    return cells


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
    from raddle._struct_ndarray import allocate

    array: Cells
    device = _runtime.device(device)
    if isinstance(dtype, StructType):
        array = allocate(dtype, shape, device)
    else:
        array = ndarray_of(_native.View.allocate(device, value_type(dtype), integers(shape, "a shape"), ()))
    add_derivatives(array, needs_grad, needs_dual)
    return array


def is_real(dtype: ScalarType) -> bool:
    return resolve(dtype)._numpy.kind == "f"


def is_integral(dtype: ScalarType) -> bool:
    return resolve(dtype)._numpy.kind in "biu"


def is_complex(dtype: ScalarType) -> bool:
    return resolve(dtype)._numpy.kind == "c"


def is_tensor(dtype: object) -> bool:
    """Whether it is a vector or matrix type."""
    return isinstance(dtype, MatrixType)


def is_signed(dtype: ScalarType) -> bool:
    return resolve(dtype)._numpy.kind in "ifc"


if not TYPE_CHECKING:  # It would hide misspelt names.

    def __getattr__(name: str) -> object:
        missing_name(__name__, name)
