"""Tensors to and from Python's values and other arrays. Importing this completes the class `Tensor`."""

# ruff: noqa: N807

import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from raddle import _dlpack, _runtime
from raddle._dtypes import DataType, bf16, u64
from raddle._storage import Storage
from raddle.errors import RaddleArgumentError, RaddleBufferError, RaddleTypeError
from raddle.tensor import _core, _learning
from raddle.tensor._core import Tensor
from raddle.tensor._dtypes import NAMED, Device, device_or_default, isdtype, optional, resolve

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")

Function = TypeVar("Function", bound=Callable[..., Any])


def asarray(
    obj: Any, /, *, dtype: DataType | None = None, device: Device | None = None, copy: bool | None = None
) -> Tensor:
    """A field or an ndarray is viewed. Another library's array is copied, unless `copy` is False."""
    if isinstance(obj, Storage):
        obj = _core.view(obj._view())
    elif not isinstance(obj, Tensor):
        if copy is False or (hasattr(obj, "__dlpack__") and not isinstance(obj, np.ndarray)):
            obj, copy = from_dlpack(obj, device=device, copy=copy is not False), False if copy is False else None
        else:
            return _upload(obj, optional(dtype), device_or_default(device))
    if copy is False and (optional(dtype) not in (None, obj.dtype) or device not in (None, obj.device)):
        raise RaddleArgumentError("another type or device needs a copy")
    return astype(obj, dtype or obj.dtype, copy=bool(copy), device=device)


def _upload(values: Any, dtype: DataType | None, device: Device) -> Tensor:
    array = np.asarray(values)
    if array.dtype.name not in NAMED and (dtype is None or array.dtype != object):
        raise RaddleTypeError(f"a tensor cannot hold {array.dtype}")
    items = _items(values)
    kinds = set(map(type, items))
    if Tensor in kinds and any(_learning.is_tracked(item) for item in items if isinstance(item, Tensor)):
        raise RaddleArgumentError("a gradient cannot follow tensors in a list through the host; join them with `stack`")
    if dtype is None and array.dtype.kind in "fc" and kinds <= {bool, int, float, complex}:
        # NumPy makes floats of a list in which some integers need 64 unsigned bits.
        dtype = u64 if kinds and kinds <= {bool, int} else resolve(float if array.dtype.kind == "f" else complex)
    dtype = dtype or NAMED[array.dtype.name]
    # From the values themselves, so that an integer which does not fit is refused.
    stored = dtype._encode(values if isdtype(dtype, "integral") else array)
    return _core.upload(device, dtype, stored.shape, stored)


def _items(values: Any) -> list[Any]:
    """What nested lists and tuples hold."""
    items = [values]
    while any(issubclass(kind, list | tuple) for kind in set(map(type, items))):
        items = [part for item in items for part in (item if isinstance(item, list | tuple) else [item])]
    return items


def astype(x: Tensor, dtype: DataType, /, *, copy: bool = True, device: Device | None = None) -> Tensor:
    moved, dtype = x if device is None else to_device(x, device), resolve(dtype)
    if dtype is not x.dtype:
        return _core.astype(moved, dtype)
    return _core.copy(moved) if copy else moved


def from_dlpack(x: Any, /, *, device: Device | None = None, copy: bool | None = None) -> Tensor:
    """Shares the array's memory if it is on the device, and otherwise copies it from the host."""
    if isinstance(x, Tensor | Storage):
        return asarray(x, device=device, copy=copy)
    if not hasattr(x, "__dlpack__"):
        raise RaddleArgumentError(f"only an array with __dlpack__ can be shared, not {type(x).__name__}")
    target = device_or_default(device)
    is_on_host, kind = x.__dlpack_device__()[0] == _dlpack.CPU, _dlpack.code_of(target)[0]
    if is_on_host and kind != _dlpack.CPU and copy is not False:
        return _upload(np.from_dlpack(x), None, target)
    with target if is_on_host or kind == _dlpack.CUDA else _runtime.device():
        shared = _core.view(_dlpack.share(x, 0))
    return asarray(shared, device=device, copy=copy)


def _method(function: Function) -> Function:
    setattr(Tensor, function.__name__, function)
    return function


@_method
def to_numpy(self: Tensor, /) -> NDArray[Any]:
    stored = np.empty(self.shape, self.dtype._stored)
    self._copy_to(stored)
    return self.dtype._decode(stored)


@_method
def tolist(self: Tensor, /) -> Any:
    return to_numpy(self).tolist()


@_method
def to_device(self: Tensor, device: Device, /, *, stream: None = None) -> Tensor:
    if stream is not None:
        raise RaddleArgumentError("a tensor moves between devices through the host, and takes no stream")
    target = device_or_default(device)
    return self if target == self.device else _core.to_device(self, target)


@_method
def __array__(self: Tensor, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
    if copy is not False:
        return np.asarray(to_numpy(self), dtype)
    if _dlpack.code_of(self.device)[0] != _dlpack.CPU or self.dtype is bf16:
        raise RaddleBufferError("NumPy can have only a copy of a tensor of bf16, or of one on a GPU")
    return np.asarray(np.from_dlpack(self), dtype, copy=False)


@_method
def __dlpack_device__(self: Tensor, /) -> tuple[int, int]:
    return _dlpack.code_of(self.device)


@_method
def __dlpack__(
    self: Tensor,
    /,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    own = __dlpack_device__(self)
    if dl_device is None or tuple(dl_device) == own:
        return _dlpack.lend((_core.copy(self) if copy else self)._lend(), stream, max_version, bool(copy))
    if copy is False or dl_device[0] != _dlpack.CPU or self.dtype is bf16:
        raise RaddleBufferError(f"cannot share this memory with device {dl_device}; use to_numpy")
    return to_numpy(self).__dlpack__(max_version=max_version)


@_method
def __array_namespace__(self: Tensor, /, *, api_version: str | None = None) -> ModuleType:
    if api_version is not None and api_version not in API_VERSIONS:
        raise RaddleArgumentError(f"version {api_version!r} of the array API is not one of {', '.join(API_VERSIONS)}")
    return sys.modules["raddle.tensor"]


@_method
def __bool__(self: Tensor, /) -> bool:
    return bool(self.item())


@_method
def __int__(self: Tensor, /) -> int:
    return int(self.item())


@_method
def __float__(self: Tensor, /) -> float:
    return float(self.item())


@_method
def __complex__(self: Tensor, /) -> complex:
    return complex(self.item())


@_method
def __index__(self: Tensor, /) -> int:
    if self.ndim > 0 or not isdtype(self.dtype, "integral"):
        raise RaddleTypeError(f"a tensor of {self.dtype} with shape {self.shape} is not an integer")
    return int(self.item())


@_method
def __len__(self: Tensor, /) -> int:
    if self.ndim == 0:
        raise RaddleTypeError("a tensor with no axes has no length")
    return self.shape[0]


@_method
def __iter__(self: Tensor, /) -> Iterator[Tensor]:
    return (self[index] for index in range(len(self)))


@_method
def __repr__(self: Tensor, /) -> str:
    return f"tensor({np.array2string(to_numpy(self), separator=', ', prefix='tensor(')}, dtype={self.dtype})"


@_method
def __format__(self: Tensor, specification: str, /) -> str:
    return format(self.item(), specification) if specification else repr(self)


@_method
def __copy__(self: Tensor, /) -> Tensor:
    return _core.copy(self)


@_method
def __deepcopy__(self: Tensor, memo: object, /) -> Tensor:
    return _core.copy(self)


@_method
def __reduce__(self: Tensor, /) -> tuple[Any, ...]:
    return _restore, (to_numpy(self), self.dtype)


def _restore(values: NDArray[Any], dtype: DataType) -> Tensor:
    return _upload(values, dtype, _runtime.device())


setattr(Tensor, "device", property(lambda self: _runtime.Device._of(self._device)))  # noqa: B010
Tensor.__array_priority__ = 100  # NumPy's operators then leave `np.float32(2) * x` to us.
Tensor.__module__ = "raddle.tensor"
