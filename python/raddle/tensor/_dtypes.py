"""Types, and what the array API lets a program ask about them."""

import builtins
from typing import Any, NamedTuple

import numpy as np

from raddle import _dtypes, _native, _runtime
from raddle._dtypes import DataType
from raddle.errors import RaddleArgumentError, RaddleTypeError
from raddle.tensor import _core
from raddle.tensor._core import Tensor

Device = _native.Device
Number = builtins.bool | int | float | complex

NAMED = {
    "bool": _dtypes.u1,
    "int8": _dtypes.i8,
    "int16": _dtypes.i16,
    "int32": _dtypes.i32,
    "int64": _dtypes.i64,
    "uint8": _dtypes.u8,
    "uint16": _dtypes.u16,
    "uint32": _dtypes.u32,
    "uint64": _dtypes.u64,
    "float16": _dtypes.f16,
    "bfloat16": _dtypes.bf16,
    "float32": _dtypes.f32,
    "float64": _dtypes.f64,
    "complex64": _dtypes.complex64,
    "complex128": _dtypes.complex128,
}

# NumPy's letters for them.
_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}


def resolve(dtype: object, default: object = float) -> DataType:
    """`float` and `complex` stand for the default types, and `int` for int64."""
    dtype = default if dtype is None else dtype
    return _dtypes.i64 if dtype is int else _runtime.resolve(dtype)


def optional(dtype: object) -> DataType | None:
    return None if dtype is None else resolve(dtype)


def device_or_default(device: Device | None) -> Device:
    if device is not None and not isinstance(device, Device):
        raise RaddleArgumentError(f"expected a ti.Device or None, but got {device!r}; `init` chooses the arch")
    return device or _runtime.device()


def _dtype_of(thing: object) -> DataType:
    return thing.dtype if isinstance(thing, Tensor) else resolve(thing, default=thing)


def isdtype(dtype: DataType, kind: DataType | str | tuple[DataType | str, ...]) -> bool:
    if isinstance(kind, tuple):
        return any(isdtype(dtype, one) for one in kind)
    if isinstance(kind, DataType):
        return dtype is kind
    if kind not in _KINDS:
        raise RaddleArgumentError(f"there is no kind {kind!r}; there are {', '.join(map(repr, _KINDS))}")
    return resolve(dtype)._numpy.kind in _KINDS[kind]


def result_type(*arrays_and_dtypes: Tensor | DataType | Number) -> DataType:
    numbers = [thing for thing in arrays_and_dtypes if isinstance(thing, Number)]
    dtypes = [_dtype_of(thing) for thing in arrays_and_dtypes if not isinstance(thing, Number)]
    if not dtypes:
        raise RaddleArgumentError("result_type needs a tensor or a type among its arguments")
    result = dtypes[0]
    for dtype in dtypes[1:]:
        result = _core.promote(result, dtype)
    for number in numbers:
        result = _core.promote_with_number(result, number, resolve(float))
    return result


def can_cast(from_: DataType | Tensor, to: DataType, /) -> bool:
    """Whether the standard's promotion takes the one type to the other."""
    source = _dtype_of(from_)
    families = ("bool", "integral", ("real floating", "complex floating"))
    if not any(isdtype(source, family) and isdtype(to, family) for family in families):
        return False
    try:
        return _core.promote(source, to) is to
    except RaddleTypeError:
        return False


class FloatInfo(NamedTuple):
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DataType


class IntegerInfo(NamedTuple):
    bits: int
    max: int
    min: int
    dtype: DataType


def finfo(type: DataType | Tensor, /) -> FloatInfo:
    dtype = _dtype_of(type)
    if dtype is _dtypes.bf16:
        greatest = (2 - 2.0**-7) * 2.0**127
        return FloatInfo(16, 2.0**-7, greatest, -greatest, 2.0**-126, dtype)
    info = np.finfo(dtype._numpy)
    limits = float(info.eps), float(info.max), float(info.min), float(info.smallest_normal)
    return FloatInfo(info.bits, *limits, NAMED[info.dtype.name])


def iinfo(type: DataType | Tensor, /) -> IntegerInfo:
    dtype = _dtype_of(type)
    info = np.iinfo(dtype._numpy)
    return IntegerInfo(info.bits, info.max, info.min, dtype)


class Info:
    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 64}

    def default_device(self) -> _runtime.Device:
        return _runtime.Device.current()

    def devices(self) -> tuple[_runtime.Device, ...]:
        return (self.default_device(),)

    def default_dtypes(self, *, device: Device | None = None) -> dict[str, DataType]:
        device_or_default(device)
        return {
            "real floating": resolve(float),
            "complex floating": resolve(complex),
            "integral": _dtypes.i64,
            "indexing": _dtypes.i64,
        }

    def dtypes(self, *, device: Device | None = None, kind: str | tuple[str, ...] | None = None) -> dict[str, DataType]:
        """Those of the standard that the device has."""
        has_doubles = device_or_default(device).has(_native.Feature.float64)
        absent = ("float16", "bfloat16", *(() if has_doubles else ("float64", "complex128")))
        return {
            name: dtype for name, dtype in NAMED.items() if name not in absent and (not kind or isdtype(dtype, kind))
        }
