"""What a kernel's body sees of its field arguments."""

import weakref
from typing import Any, NoReturn

from raddle import _native
from raddle._argpack import ArgPack
from raddle._cells import ArrayArgument
from raddle._field import Field
from raddle._struct_cells import StructCells

#: The standard dataclasses that kernels take, with the annotation of each member.
PACK_CLASSES: weakref.WeakKeyDictionary[type, dict[str, Any]] = weakref.WeakKeyDictionary()


class FieldIdentityNeeded(BaseException):
    """The kernel tells one field from its twins, so it must be traced again for the field itself."""


class FieldArgument(ArrayArgument):
    """Stands for every field of one element type and layout, and objects to any use that could tell them apart."""

    def __init__(self, example: Field) -> None:
        if example._view().is_virtual:
            raise FieldIdentityNeeded
        super().__init__(_native.field_parameter(example._view()))
        self._shape = example.shape

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def ndim(self) -> int:
        return len(self.element_shape)

    def _object(self, *args: object, **kwargs: object) -> NoReturn:
        raise FieldIdentityNeeded

    __getattr__ = __eq__ = __ne__ = __hash__ = _derivative = _object


class StructFieldArgument(StructCells):
    """The same, for a field of structs."""

    def _object(self, *args: object, **kwargs: object) -> NoReturn:
        raise FieldIdentityNeeded

    __getattr__ = __eq__ = __ne__ = __hash__ = _derivative = _object


def reveals_field(value: object) -> bool:
    """Whether Python code that is given the value would see a stand-in."""
    if type(value) is list or type(value) is tuple:
        return any(map(reveals_field, value))
    if type(value) is dict:
        return any(map(reveals_field, value.values()))
    if type(value) is ArgPack or type(value) in PACK_CLASSES:
        names = vars(value) if type(value) is ArgPack else PACK_CLASSES[type(value)]
        return any(reveals_field(getattr(value, name)) for name in names)
    return type(value) is FieldArgument or type(value) is StructFieldArgument
