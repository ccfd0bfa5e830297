"""What a kernel's body sees of its array and field arguments."""

from typing import Any, NoReturn

from raddle import _native
from raddle._field import Field
from raddle._storage import Cells


class ArrayArgument(Cells):
    """An ndarray or NumPy array, whose shape is known only at run time."""

    def __init__(self, reference: _native.ArrayRef) -> None:
        self._array, self._element = reference, reference.element

    def _reference(self) -> _native.ArrayRef:
        return self._array

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(self._array.extent(axis) for axis in range(self._array.rank))


class FieldIdentityNeeded(BaseException):
    """The kernel tells one field from its twins, so it must be traced again for the field itself."""


class FieldArgument(ArrayArgument):
    """Stands for every field of one element type and layout, and objects to any use that could tell them apart."""

    def __init__(self, example: Field) -> None:
        super().__init__(_native.field_parameter(example._view()))
        self._shape = example.shape

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    def _object(self, *args: object) -> NoReturn:
        raise FieldIdentityNeeded

    __getattr__ = __eq__ = __ne__ = __hash__ = _object


def reveals_field(value: object) -> bool:
    """Whether Python code that is given the value would see a stand-in."""
    if type(value) is list or type(value) is tuple:
        return any(map(reveals_field, value))
    if type(value) is dict:
        return any(map(reveals_field, value.values()))
    return type(value) is FieldArgument
