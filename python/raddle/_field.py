"""Fields. `_layout.py` gives them their shapes and their memory."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from raddle import _native, _runtime
from raddle._cells import Cells
from raddle._frames import hides_frames
from raddle._lists import Lists
from raddle._storage import Storage
from raddle.errors import RaddleArgumentError, RaddleRuntimeError

if TYPE_CHECKING:
    from raddle._layout import SNode


class Field(Lists, Storage):
    """An array whose shape and layout are constants in the kernels that use it."""

    def __init__(self, element: _native.ValueType, name: str = "") -> None:
        super().__init__(element, is_field=True)
        self.name = name
        self._node: SNode | None = None
        self._offset: tuple[int, ...] = ()
        self._is_discarded = self._is_attached = self._is_derivative = False
        self._derivatives: set[_native.Derivative] = set()
        #: Of a derivative, until it is first used.
        self._source: tuple[Field, _native.Derivative] | None = None
        #: If it must be packed into the words of another field.
        self._quantised: _native.Quantised | None = None
        #: Until it is allocated, the fields that are packed into it, and what makes their views from ours.
        self._packed: list[Field] = []
        self._unpack: Callable[[_native.View], list[_native.View]] | None = None

    @property
    def snode(self) -> "SNode":
        """The place of this field in its tree."""
        if self._source:
            return self._source[0].snode
        if self._node is None:
            raise RaddleRuntimeError("this field has no shape; give it one, or place it with root.dense(...).place()")
        return self._node

    @property
    def shape(self) -> tuple[int, ...]:  # type: ignore[override]
        return self.snode.shape

    def parent(self, n: int = 1) -> "SNode | None":
        return self.snode.parent(n)

    @property
    def _is_packed(self) -> bool:
        if self._is_attached:
            return self._view().is_virtual and not self._view().is_sparse
        return self._quantised is not None

    def _begin_for(self) -> list[_native.Expr]:
        _runtime.check_capture(self._view().device)
        return _native.begin_for_virtual(self._view()) if self._view().is_virtual else super()._begin_for()

    def _discard(self) -> None:
        self._is_discarded = True
        super()._discard()

    def _allocate(self) -> None:
        if self._is_discarded:
            super()._allocate()
        if self._source is None:
            self.snode._tree.allocate()
            return
        original, kind = self._source
        view = _native.find_derivative(original._view(), kind)
        if view is None:
            need = "grad" if kind is _native.Derivative.gradient else "dual"
            raise RaddleRuntimeError(f"this field has no {kind.name}; use needs_{need}=True, or root.lazy_{need}()")
        self._attach(view)
        self._node, self._offset, self._source = original._node, original._offset, None
        self.snode._tree.fields[id(self)] = self

    def _attach(self, view: _native.View) -> None:
        super()._attach(view)
        self._is_attached = True
        for kind in self._derivatives:
            _native.add_derivative(view, kind)

    def _add_derivative(self, kind: _native.Derivative) -> None:
        if not self._is_real:
            raise RaddleArgumentError(f"only floats can have a {kind.name}, not {self._element}")
        self._derivatives.add(kind)
        if self._is_attached:
            _native.add_derivative(self._view(), kind)

    def _derivative(self, kind: _native.Derivative) -> "Field | None":
        """It may be placed, to say that it is wanted, but it is always laid out as this field is."""
        if not self._is_real:
            return None
        field = unplaced_field(self._element)
        field._source, field._is_derivative = (self, kind), True
        if self._is_attached and _native.find_derivative(self._view(), kind):
            field._allocate()
        return field

    def __repr__(self) -> str:
        return f"<field of {self._element}, {f'shape {self.shape}' if self._node else 'not placed'}>"


class ScalarField(Field):
    """A field of scalars."""


class MatrixField(Field):
    """A field of vectors or matrices."""

    def __init__(self, element: _native.ValueType, name: str = "") -> None:
        super().__init__(element, name)
        self.ndim = len(element.shape)
        #: While it waits to be allocated, if its components are placed one by one.
        self._components: list[Component] = []
        #: By number. A kernel knows a field that it has been given before by its identity.
        self._scalar_fields: dict[int, ScalarField] = {}

    @property
    def snode(self) -> "SNode":
        return self._components[0].snode if self._components else super().snode

    @hides_frames
    def to_numpy(self, dtype: Any = None, *, keep_dims: bool = False) -> NDArray[Any]:
        """A copy, with the element's axes last. A single column has no axis unless `keep_dims` is set."""
        if isinstance(dtype, bool):  # Taichi has `keep_dims` first.
            dtype, keep_dims = None, dtype
        return super().to_numpy(dtype).reshape(self._copied_shape(keep_dims))

    @hides_frames
    def to_torch(self, device: Any = None, keep_dims: bool = False) -> Any:
        return super().to_torch(device).reshape(self._copied_shape(keep_dims))

    def _copied_shape(self, keep_dims: bool) -> tuple[int, ...]:
        return self.shape + ((self.n, self.m) if keep_dims or self.m != 1 else (self.n,))

    def get_scalar_field(self, *indices: int) -> ScalarField:
        """One component of every element, sharing this field's memory. Each can be placed on its own."""
        row, column = (*indices, 0, 0)[:2]
        if not (len(self.element_shape) <= len(indices) <= 2 and 0 <= row < self.n and 0 <= column < self.m):
            raise RaddleArgumentError(f"{self._element} has no component {indices}")
        number = row * self.m + column
        if not self._source and self._node is None:
            return self._split()[number]
        if number not in self._scalar_fields:
            self._scalar_fields[number] = self._make_scalar_field(number)
        return self._scalar_fields[number]

    def _make_scalar_field(self, number: int) -> ScalarField:
        if self._source:
            whole: Any = self._source[0]
            part: ScalarField = whole.get_scalar_field(*divmod(number, self.m))._derivative(self._source[1])
            return part
        component = ScalarField(_native.ValueType(self.dtype, ()))
        component._attach(self._view().component(number))
        component._node, component._offset = self._node, self._offset
        self.snode._tree.fields[id(component)] = component
        return component

    def _split(self) -> "list[Component]":
        if not self._components:
            self._components = [Component(self) for _ in range(math.prod(self.element_shape))]
        return self._components

    def _attach_whole(self, view: _native.View) -> None:
        self._attach(view)
        self._node, self._offset = self._components[0]._node, self._components[0]._offset
        for number, component in enumerate(self._components):
            component._attach(view.component(number))
            component._whole = None
            component.snode._tree.fields[id(self)] = self
        self._components = []


class Component(ScalarField):
    """Of a field of vectors or matrices, and placed on its own."""

    def __init__(self, whole: MatrixField) -> None:
        super().__init__(_native.ValueType(whole.dtype, ()))
        #: Until they are allocated.
        self._whole: MatrixField | None = whole

    def _add_derivative(self, kind: _native.Derivative) -> None:
        if self._whole is None:
            super()._add_derivative(kind)
        else:
            self._whole._add_derivative(kind)


def unplaced_field(element: _native.ValueType) -> Field:
    return (MatrixField if element.shape else ScalarField)(element)


def add_derivatives(cells: Cells, needs_grad: bool, needs_dual: bool) -> None:
    if needs_grad:
        cells._add_derivative(_native.Derivative.gradient)
    if needs_dual:
        cells._add_derivative(_native.Derivative.dual)
