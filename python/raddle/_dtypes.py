"""Scalar types."""

from typing import Any, TypeAlias

import numpy as np

from raddle import _native
from raddle.errors import RaddleSyntaxError


class DataType:
    """A scalar type. In a kernel, calling one types a literal or casts a value."""

    def __init__(self, name: str, numpy: type) -> None:
        self._name = name
        self._code = _native.scalar_codes[name]
        self._numpy: np.dtype[Any] = np.dtype(numpy)

    def __call__(self, value: Any) -> _native.Expr:
        if not _native.is_tracing():
            raise RaddleSyntaxError(f"{self} can be called only inside a kernel")
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, int) and self._numpy.kind == "f":
            value = float(value)
        if isinstance(value, int | float):
            return _native.typed_literal(value, self)
        return _native.as_expr(value).cast(self)

    def __repr__(self) -> str:
        return self._name

    def __reduce__(self) -> str:
        """Types are compared by identity, so a copy must be the original."""
        return self._name


#: `int` and `float` stand for the default types.
ScalarType: TypeAlias = DataType | type[int] | type[float]

u1 = DataType("u1", np.bool_)
i8 = DataType("i8", np.int8)
i16 = DataType("i16", np.int16)
i32 = DataType("i32", np.int32)
i64 = DataType("i64", np.int64)
u8 = DataType("u8", np.uint8)
u16 = DataType("u16", np.uint16)
u32 = DataType("u32", np.uint32)
u64 = DataType("u64", np.uint64)
f16 = DataType("f16", np.float16)
f32 = DataType("f32", np.float32)
f64 = DataType("f64", np.float64)

_BY_CODE = {dtype._code: dtype for dtype in (u1, i8, i16, i32, i64, u8, u16, u32, u64, f16, f32, f64)}


def scalar_of(value_type: _native.ValueType) -> DataType:
    return _BY_CODE[value_type.code]


def is_scalar_type(thing: object) -> bool:
    return isinstance(thing, DataType) or thing is int or thing is float or thing is bool
