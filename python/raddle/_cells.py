"""Arrays as a kernel sees them."""

from types import SimpleNamespace
from typing import Any

from raddle import _native
from raddle._cached import cached
from raddle._compound_types import MatrixType
from raddle._dtypes import DataType, scalar_of
from raddle._slices import constant_step, has_slice, part_of_array
from raddle._unsupported import MissingMembers
from raddle.errors import RaddleArgumentError, RaddleUnsupportedError


class Cells(MissingMembers):
    """Anything that a kernel can subscript and loop over."""

    _element: _native.ValueType
    _is_clamped = False

    def _reference(self) -> _native.ArrayRef:
        """These cells in the kernel being traced."""
        raise NotImplementedError

    def _bounds(self) -> list[tuple[Any, Any]]:
        """The range of each index that a loop visits."""
        array = self._reference()
        return [(array.origin(axis), array.origin(axis) + array.extent(axis)) for axis in range(array.rank)]

    def _begin_for(self) -> list[_native.Expr]:
        """Starts a loop over these cells, and gives its indices."""
        return _native.begin_for(self._bounds())

    def _fields(self) -> list[Any]:
        """What placing these cells places."""
        return [self]

    @property
    def dtype(self) -> DataType:
        return scalar_of(self._element)

    @property
    def element_shape(self) -> tuple[int, ...]:
        return self._element.shape

    @property
    def n(self) -> int:
        return self._element_extent(0)

    @property
    def m(self) -> int:
        return self._element_extent(1)

    @property
    def element_type(self) -> Any:
        return MatrixType(self._element.shape, self.dtype) if self._element.shape else self.dtype

    @cached
    def grad(self) -> Any:
        """The derivative of the loss by each cell."""
        return self._derivative(_native.Derivative.gradient)

    @cached
    def dual(self) -> Any:
        """The derivative of each cell along the seed."""
        return self._derivative(_native.Derivative.dual)

    def _derivative(self, kind: _native.Derivative) -> Any:
        raise RaddleUnsupportedError(f"this has no {kind.name} of its own; ask the whole field or array")

    def _add_derivative(self, kind: _native.Derivative) -> None:
        raise NotImplementedError

    @property
    def _is_real(self) -> bool:
        return self.dtype._numpy.kind in "fc"

    def get_type(self) -> SimpleNamespace:
        return SimpleNamespace(
            element_type=self.element_type, shape=getattr(self, "shape", None), needs_grad=self._has_gradient
        )

    @property
    def _has_gradient(self) -> bool:
        return False

    def _element_extent(self, axis: int) -> int:
        if not self.element_shape:
            raise AttributeError("only vectors and matrices have n and m")
        return (*self.element_shape, 1)[axis]

    def __getitem__(self, index: Any) -> Any:
        array = self._reference()
        return ArrayArgument(part_of_array(array, index)) if has_slice(index) else array.at(index)

    def slice(self, start: Any, length: Any, axis: int = 0, step: int = 1) -> Any:
        """`length` cells along the axis from the index `start`, sharing this memory. Its indices start at 0."""
        return ArrayArgument(self._reference().slice(start, length, axis, constant_step(step)))

    def __iter__(self) -> Any:
        raise RaddleArgumentError("only a kernel's for loop can visit a field or ndarray; in Python use to_numpy()")

    def fill(self, val: Any) -> None:
        array = self._reference()
        value = _native.as_expr(val)
        if array.rank:
            array.at(self._begin_for()).store(value)
            _native.end_loop()
        else:
            array.at(None).store(value)


class _CallableShape(tuple[int, ...]):
    """Taichi's `element_shape` is an attribute of an ndarray, but a method of an array argument."""

    def __call__(self) -> tuple[int, ...]:
        return tuple(self)


class ArrayArgument(Cells):
    """Cells that only a kernel has: an array argument, whose shape is known only at run time, or a slice."""

    def __init__(self, reference: _native.ArrayRef) -> None:
        self._array, self._element = reference, reference.element

    def _reference(self) -> _native.ArrayRef:
        return self._array

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(self._array.extent(axis) for axis in range(self._array.rank))

    @property
    def element_shape(self) -> tuple[int, ...]:
        return _CallableShape(self._element.shape)


class ArrayParameter(ArrayArgument):
    """The whole of an array argument."""

    def _derivative(self, kind: _native.Derivative) -> Any:
        if kind is not _native.Derivative.gradient:
            raise RaddleArgumentError("an array's dual must be an argument of its own")
        return ArrayArgument(_native.gradient_parameter(self._array))
