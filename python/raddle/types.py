"""Types for annotations, fields and ndarrays."""

from typing import TYPE_CHECKING, Any

from raddle import _quant as quant
from raddle._annotations import ndarray, sparse_matrix_builder, template
from raddle._annotations import ref as ref
from raddle._argpack import ArgPackType
from raddle._compound_types import MatrixType as MatrixType
from raddle._compound_types import StructType as StructType
from raddle._dtypes import (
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
    u1,
    u8,
    u16,
    u32,
    u64,
)
from raddle._runtime import resolve
from raddle._unsupported import missing_name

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


def vector(n: int | None = None, dtype: ScalarType | None = None) -> MatrixType:
    return MatrixType((n,), dtype)


def matrix(n: int | None = None, m: int | None = None, dtype: ScalarType | None = None) -> MatrixType:
    return MatrixType((n, m), dtype)


def struct(**members: Any) -> StructType:
    return StructType(members)


def argpack(**members: Any) -> Any:
    """The type of a pack of values, arrays and other packs, which a kernel takes as one argument."""
    return ArgPackType(members)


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
