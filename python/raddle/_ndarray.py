"""Arrays whose shape is a run-time value in kernels."""

from collections.abc import Sequence
from typing import Any, Self, cast

from raddle import _native, _runtime
from raddle._dtypes import ScalarType
from raddle._layout import Layout
from raddle._storage import Storage, integers

Shape = int | Sequence[int]


class Ndarray(Storage):
    """A strided array. One compile of a kernel serves every size."""

    layout = Layout.AOS

    def __init__(self, element: _native.ValueType, shape: Shape) -> None:
        self._adopt(_native.View.allocate(_runtime.device(), element, integers(shape, "a shape"), ()))

    def _adopt(self, view: _native.View) -> None:
        Storage.__init__(self, view.element, is_field=False)
        self.shape = tuple(view.extents)
        self._attach(view)

    def _add_derivative(self, kind: _native.Derivative) -> None:
        _native.add_derivative(self._view(), kind)

    @property
    def _has_gradient(self) -> bool:
        return _native.find_derivative(self._view(), _native.Derivative.gradient) is not None

    def _derivative(self, kind: _native.Derivative) -> "Ndarray | None":
        view = _native.find_derivative(self._view(), kind)
        return None if view is None else ndarray_of(view)

    def to_device(self, device: _native.Device) -> Self:
        """A copy on that device."""
        return cast(Self, self._copy(_runtime.device(device)))

    def __deepcopy__(self, memo: object) -> Storage:
        return self._copy()

    def __repr__(self) -> str:
        return f"<ndarray of {self._element}, shape {self.shape}>"


class ScalarNdarray(Ndarray):
    """An ndarray of scalars."""

    def __init__(self, dtype: ScalarType, arr_shape: Shape) -> None:
        super().__init__(_native.ValueType(_runtime.resolve(dtype), ()), arr_shape)


class VectorNdarray(Ndarray):
    """An ndarray of vectors."""

    def __init__(self, n: int, dtype: ScalarType, shape: Shape) -> None:
        super().__init__(_native.ValueType(_runtime.resolve(dtype), (n,)), shape)


class MatrixNdarray(Ndarray):
    """An ndarray of matrices."""

    def __init__(self, n: int, m: int, dtype: ScalarType, shape: Shape) -> None:
        super().__init__(_native.ValueType(_runtime.resolve(dtype), (n, m)), shape)


def ndarray_of(view: _native.View) -> Ndarray:
    kind: Any = (ScalarNdarray, VectorNdarray, MatrixNdarray)[len(view.element.shape)]
    array: Ndarray = kind.__new__(kind)
    array._adopt(view)
    return array
