"""Scalar types."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from raddle import _native
from raddle.errors import RaddleArgumentError, RaddleSyntaxError


class DataType:
    """A scalar type. In a kernel, calling one types a literal or casts a value."""

    def __init__(self, name: str, numpy: type) -> None:
        self._name = name
        self._code = _native.scalar_codes[name]
        #: What stands for it in NumPy, and what has its bytes.
        self._numpy: np.dtype[Any] = np.dtype(numpy)
        self._stored: np.dtype[Any] = self._numpy

    def _unconverted(self, values: Any) -> NDArray[Any]:
        """An array to convert to this type. NumPy makes floats of a list in which only some integers need a u64."""
        array = np.asarray(values)
        if self is u64 and array.dtype.kind == "f":
            items = np.asarray(values, object)
            if all(isinstance(item, int | np.integer) for item in items.flat):
                return np.array([int(item) % 2**64 for item in items.flat], np.uint64).reshape(array.shape)
        return array

    def _encode(self, values: Any) -> NDArray[Any]:
        """Converts to a row-major array of `_stored`."""
        if self._numpy.kind != "c" and np.iscomplexobj(values):
            raise RaddleArgumentError(f"cannot store complex numbers as {self}; take their real parts or their abs")
        return np.asarray(values, self._numpy, order="C")

    def _decode(self, stored: NDArray[Any]) -> NDArray[Any]:
        return stored

    def _converted(self, values: Any) -> NDArray[Any]:
        """A copy in NumPy, of the values that this type would hold."""
        return self._decode(self._encode(values)).copy()

    def to_string(self) -> str:
        return self._name

    def __call__(self, value: Any) -> _native.Expr:
        if not _native.is_tracing():
            raise RaddleSyntaxError(f"{self} can be called only inside a kernel")
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, int) and self._numpy.kind == "f":
            value = float(value)
        if isinstance(value, int | float | complex):
            return _native.typed_literal(value, self)
        return _native.as_expr(value).cast(self)

    def __repr__(self) -> str:
        return self._name

    def __reduce__(self) -> str:
        """Types are compared by identity, so a copy must be the original."""
        return self._name


class _BFloat16(DataType):
    """NumPy has no such type, so its values are f32 there."""

    def __init__(self) -> None:
        super().__init__("bf16", np.float32)
        self._stored = np.dtype(np.uint16)

    def _encode(self, values: Any) -> NDArray[Any]:
        singles = super()._encode(values)
        stored = np.empty(singles.shape, self._stored)
        _native.round_to_bf16(singles, stored)
        return stored

    def _decode(self, stored: NDArray[Any]) -> NDArray[Any]:
        words = stored.astype(np.uint32)
        words <<= 16
        return words.view(np.float32)


#: `int`, `float` and `complex` stand for the default types.
ScalarType: TypeAlias = DataType | type[int] | type[float] | type[complex]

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
bf16: DataType = _BFloat16()
f32 = DataType("f32", np.float32)
f64 = DataType("f64", np.float64)
complex64 = DataType("complex64", np.complex64)
complex128 = DataType("complex128", np.complex128)

_ALL = (u1, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64, complex64, complex128)
_BY_CODE = {dtype._code: dtype for dtype in _ALL}


def scalar_of(value_type: _native.ValueType) -> DataType:
    return _BY_CODE[value_type.code]


def is_scalar_type(thing: object) -> bool:
    return isinstance(thing, DataType) or any(thing is builtin for builtin in (int, float, bool, complex))
