"""What fields and ndarrays share: memory on a device, which Python can read and write too."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raddle import _dlpack, _native, _runtime
from raddle._cells import Cells
from raddle._dtypes import DataType
from raddle._frames import hides_frames
from raddle._matrix import Matrix, Vector
from raddle._slabs import download, slabs
from raddle._slices import has_slice, part_of_view
from raddle.errors import RaddleArgumentError, RaddleBufferError, RaddleRuntimeError


def integers(values: Any, what: str) -> tuple[int, ...]:
    """One integer or several, as a tuple."""
    try:
        if isinstance(values, Sequence | Matrix) or np.ndim(values):
            return tuple(map(operator.index, values))
        return (operator.index(values),)
    except TypeError:
        raise RaddleArgumentError(f"{what} must be made of integers, but got {values!r}") from None


class Storage(_native.Storage, Cells):
    """The base of `Field` and `Ndarray`."""

    shape: tuple[int, ...]
    _is_named = False

    def __init__(self, element: _native.ValueType, is_field: bool) -> None:
        super().__init__(is_field)
        self._element = element
        _runtime.own(self)

    @property
    def device(self) -> _runtime.Device:
        return _runtime.Device._of(self._view().device)

    def _attach(self, view: _native.View) -> None:
        super()._attach(view)
        self._device_handle = _runtime.handle_of(view.device)

    def _discard(self) -> None:
        self._detach()
        self._device_handle = None

    def _allocate(self) -> None:
        """Called when the cells are needed and there are none."""
        raise RaddleRuntimeError(f"this {type(self).__name__} was discarded by a later init() or reset(), or destroyed")

    def _reference(self) -> _native.ArrayRef:
        _runtime.check_capture(self._view().device)
        return _native.capture(self)

    def _set_name(self, name: str) -> None:
        """For warnings."""
        self._is_named = True
        _native.set_name(self._view(), getattr(self, "name", "") or name)

    def _read(self, subscript: tuple[int, ...]) -> NDArray[Any]:
        return self.dtype._decode(np.frombuffer(self._view().read(subscript), self.dtype._stored)).reshape(
            self.element_shape
        )

    def _pack(self, value: Any) -> bytes:
        dtype = self.dtype
        cell = dtype._unconverted(value)
        if cell.dtype.kind not in "biufc" or cell.shape not in ((), self.element_shape):
            raise RaddleArgumentError(f"cannot store {value!r} in an element of type {self._element}")
        return dtype._encode(np.full(self.element_shape, cell)).tobytes()

    @hides_frames
    def __getitem__(self, index: Any) -> Any:
        if _native.is_tracing():
            return super().__getitem__(index)
        if has_slice(index):
            return _ndarray_of(part_of_view(self._view(), index))
        subscript = host_subscript(index)
        if self.element_shape and self._holds(subscript):
            return Element(self, subscript)
        return self._read(subscript).item()

    def _holds(self, subscript: tuple[int, ...]) -> bool:
        view = self._view()
        axes = list(zip(view.origins, view.extents, strict=True))
        return len(axes) == len(subscript) and all(
            0 <= index - origin < extent for index, (origin, extent) in zip(subscript, axes, strict=True)
        )

    @hides_frames
    def __setitem__(self, index: Any, value: Any) -> None:
        if has_slice(index):
            part = self[index]
            if isinstance(value, Storage):
                part.copy_from(value)
            elif np.ndim(value) > len(self.element_shape):
                part.from_numpy(value)
            else:
                part.fill(value)
        elif _native.is_tracing():
            self._reference().at(index).store(value)
        else:
            self._view().write(host_subscript(index), self._pack(value))

    @hides_frames
    def slice(self, start: Any, length: Any, axis: int = 0, step: int = 1) -> Any:
        if _native.is_tracing():
            return super().slice(start, length, axis, step)
        return _ndarray_of(self._view().slice(*integers((start, length, axis, step), "a slice")))

    @hides_frames
    def fill(self, val: Any) -> None:
        """Sets every cell to a scalar, vector or matrix."""
        if _native.is_tracing():
            super().fill(val)
        else:
            self._view().fill(self._pack(val))

    @hides_frames
    def to_numpy(self, dtype: Any = None) -> NDArray[Any]:
        """A copy, with the element's axes last."""
        if dtype is None:
            return download(self._view(), self.dtype)
        array = np.empty(self.shape + self.element_shape, dtype._numpy if isinstance(dtype, DataType) else dtype)
        for view, part in slabs(self, array):
            part[...] = download(view, self.dtype)
        return array

    @hides_frames
    def from_numpy(self, arr: Any) -> None:
        """Copies an array in, converting its type."""
        if not isinstance(arr, np.ndarray):
            arr = self.dtype._decode(self.dtype._encode(arr))
        for view, part in slabs(self, np.asarray(arr).reshape(self._shape_for(arr.shape))):
            view.copy_from(self.dtype._encode(part))

    def _shape_for(self, given: tuple[int, ...]) -> tuple[int, ...]:
        """The shape with the element's axes, if an array of the given shape can be copied in."""
        wanted = self.shape + self.element_shape
        # A column may come with or without its last axis.
        if given not in (wanted, (*wanted, 1), wanted[:-1]) or math.prod(given) != math.prod(wanted):
            raise RaddleArgumentError(f"expected an array of shape {wanted}, but got {given}")
        return wanted

    @hides_frames
    def to_torch(self, device: Any = None) -> Any:
        """A copy as a PyTorch tensor, by default on the CPU."""
        from raddle._torch import to_torch

        return to_torch(self, device)

    @hides_frames
    def from_torch(self, arr: Any) -> None:
        """Copies a PyTorch tensor in, converting its type."""
        from raddle._torch import from_torch

        from_torch(self, arr)

    @hides_frames
    def copy_from(self, other: "Storage") -> None:
        """Copies the cells of another field or ndarray of the same shape, on any device, converting their type."""
        from raddle._transfer import copy

        if not isinstance(other, Storage) or (self.shape, self.element_shape) != (other.shape, other.element_shape):
            raise RaddleArgumentError("copy_from needs a field or ndarray with the same shape and element shape")
        if self._element == other._element:
            self._view().assign(other._view())
        else:
            copy(self, other if other.device == self.device else other._copy(self.device))

    def _copy(self, device: _native.Device | None = None) -> "Storage":
        copy = _ndarray_of(_native.View.allocate(device or self.device, self._element, self.shape, ()))
        copy.copy_from(self)
        return copy

    def __dlpack_device__(self) -> tuple[int, int]:
        return _dlpack.code_of(self.device)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if dl_device is None or tuple(dl_device) == self.__dlpack_device__():
            return _dlpack.lend((self._copy() if copy else self)._view(), stream, max_version, bool(copy))
        if copy is False or dl_device[0] != _dlpack.CPU or str(self.dtype) == "bf16":
            raise RaddleBufferError(f"cannot share this memory with device {dl_device}; use to_numpy or to_torch")
        return Storage.to_numpy(self).__dlpack__(max_version=max_version)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is not False:
            return self.to_numpy(dtype)
        if self.__dlpack_device__()[0] != _dlpack.CPU or str(self.dtype) == "bf16":
            raise RaddleBufferError("NumPy can have only a copy of bf16 cells, or of those on a GPU")
        return np.asarray(np.from_dlpack(self), dtype, copy=False)

    def __str__(self) -> str:
        return str(self.to_numpy())


def _ndarray_of(view: _native.View) -> Storage:
    from raddle._ndarray import ndarray_of

    return ndarray_of(view)


def host_subscript(index: Any) -> tuple[int, ...]:
    if index is None:
        return ()
    if isinstance(index, tuple):
        return tuple(part for item in index for part in host_subscript(item))
    return (index,) if isinstance(index, int) else integers(index, "a subscript")


class Element(Matrix):
    """A live view of one vector or matrix in a field or ndarray."""

    __slots__ = ("_storage", "_subscript")
    _storage: Storage
    _subscript: tuple[int, ...]

    def __new__(cls, storage: Storage, subscript: tuple[int, ...]) -> "Element":
        element = object.__new__(VectorElement if len(storage.element_shape) == 1 else Element)
        element._storage, element._subscript, element._dtype = storage, subscript, storage.dtype
        return element

    @property
    def _entries(self) -> NDArray[Any]:
        return self._storage._read(self._subscript)

    @property
    def _widened(self) -> NDArray[Any]:
        """In 64 bits, as in Taichi, so that a sum of two pixels does not wrap."""
        entries = self._entries
        if entries.dtype.kind not in "iuf" or entries.itemsize == 8:
            return entries
        return entries.astype(np.float64 if entries.dtype.kind == "f" else np.int64)

    def get_shape(self) -> tuple[int, ...]:
        return self._storage.element_shape

    @hides_frames
    def __setitem__(self, index: Any, value: Any) -> None:
        view, shape = self._storage._view(), self.get_shape()
        if view.is_virtual:
            entries = Matrix._of(self.to_numpy(), self._dtype)
            entries[index] = value
            self._storage[self._subscript] = entries
            return
        # The other components are left alone, or a tape would take them for constants.
        entries, is_named = (Matrix._of(np.zeros(shape, self._storage.dtype._numpy), self._dtype) for _ in range(2))
        entries[index], is_named[index] = value, 1
        cell = self._storage._pack(entries)
        size = len(cell) // math.prod(shape)
        for number in np.flatnonzero(is_named.to_numpy()).tolist():
            view.component(number).write(self._subscript, cell[number * size : (number + 1) * size])


class VectorElement(Element, Vector):
    __slots__ = ()
