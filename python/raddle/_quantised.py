"""Fields of quantised types, and the words that they are packed into."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from raddle import _native
from raddle._cells import Cells
from raddle._dtypes import DataType
from raddle._field import Field, MatrixField, ScalarField, unplaced_field
from raddle._layout import Axis, SNode, fields_to_place
from raddle._storage import integers
from raddle.errors import RaddleArgumentError


class QuantisedType:
    """What `types.quant` makes. Only a field can have one; its cells are read and written as the `compute` type."""

    def __init__(self, native: _native.Quantised, compute: DataType, name: str) -> None:
        self._native, self.compute, self._name = native, compute, name

    def __repr__(self) -> str:
        return self._name


def is_quantised(dtype: object) -> bool:
    """Whether it is a quantised type, or nested lists of them."""
    return any(isinstance(part, QuantisedType) for part in np.ravel(np.array(dtype, object)))


def unplaced_quantised(dtype: Any, shape: tuple[int, ...]) -> Field:
    """`dtype` is one type, or one for each component."""
    types, size = list(np.ravel(np.array(dtype, object))), math.prod(shape)
    types *= size if len(types) == 1 else 1
    if len(types) != size or not all(isinstance(part, QuantisedType) for part in types):
        raise RaddleArgumentError(f"expected one quantised type, or one for each of {size} components")
    if len({part.compute for part in types}) > 1:
        raise RaddleArgumentError("the components of a field must be computed in one type")
    field = unplaced_field(_native.ValueType(types[0].compute, shape))
    for part, kind in zip(field._split() if isinstance(field, MatrixField) else [field], types, strict=True):
        part._quantised = kind._native
    return field


def _to_pack(items: Any) -> list[tuple[Field, _native.Quantised]]:
    fields = fields_to_place(items)
    for field in fields:
        if not isinstance(field, Field) or field._quantised is None or field._node is not None:
            raise RaddleArgumentError(f"only a quantised field that is not yet placed can be packed, but got {field!r}")
    return [(field, field._quantised) for field in fields]


class BitpackedFields(Cells):
    """Quantised fields that share a word of 8, 16, 32 or 64 bits. Place them in this, then this in a level."""

    def __init__(self, max_num_bits: int) -> None:
        self._packing = _native.Packing(*integers(max_num_bits, "a number of bits"))
        self._words = ScalarField(self._packing.word)
        self._words._unpack = functools.partial(_native.packed_members, packing=self._packing)

    def _fields(self) -> list[Any]:
        return [self._words]

    def place(self, *args: Any, shared_exponent: bool = False) -> None:
        """With `shared_exponent`, these floats have one exponent between them: that of the largest."""
        if self._words._node is not None:
            raise RaddleArgumentError("this BitpackedFields is already placed in a level, so it takes no more fields")
        fields = _to_pack(args)
        if shared_exponent:
            self._packing.add_sharing_exponent([kind for _, kind in fields])
        for field, kind in fields:
            if not shared_exponent:
                self._packing.add(kind)
            self._words._packed.append(field)


class QuantArray(SNode):
    """The tree sees a level of one cell, which holds the word."""

    def __init__(self, parent: SNode, axes: Sequence[Axis], dimensions: int | Sequence[int], bits: int) -> None:
        self._packing = _native.Packing(*integers(bits, "a number of bits"))
        self._word_level = level = parent.dense(axes, 1)
        super().__init__(parent, level._tree, level._level)
        extents = integers(dimensions, "a shape")
        extents *= len(axes) if len(extents) == 1 else 1
        if len(extents) != len(axes):
            raise RaddleArgumentError(f"{len(axes)} axes cannot take {len(extents)} extents")
        by_axis = {axis._number: extent for axis, extent in zip(axes, extents, strict=True)}
        self._cells = [by_axis.get(number, 1) for number in sorted(level._axes)]
        self.shape = tuple(words * cells for words, cells in zip(level.shape, self._cells, strict=True))
        self._is_taken = False

    def _add(self, *args: Any) -> SNode:
        raise RaddleArgumentError("a quant_array has no levels under it")

    def _begin_for(self) -> list[_native.Expr]:
        raise RaddleArgumentError("loop over the field in a quant_array, or over the level above it")

    def _sparse(self) -> _native.SparseLevel:
        raise RaddleArgumentError("the cells of a quant_array are active together; ask the level above it")

    def deactivate_all(self) -> None:
        """Nothing under it is sparse."""

    def place(self, *fields: Cells | Sequence[Cells], offset: int | Sequence[int] | None = None) -> SNode:
        packed, origins = _to_pack(fields), () if offset is None else integers(offset, "an offset")
        if len(packed) != 1 or self._is_taken:
            raise RaddleArgumentError("a quant_array holds one field of scalars")
        (field, kind), cells = packed[0], self._cells
        words = ScalarField(self._packing.word)
        words._packed, words._unpack = [field], lambda view: [_native.packed_array(view, kind, cells, origins)]
        self._word_level.place(words)
        field._node, self._is_taken = _Placed(self, origins), True
        field._offset = origins
        return self


class _Placed(QuantArray):
    """The node of the field in a quant_array."""

    def __init__(self, array: QuantArray, origins: tuple[int, ...]) -> None:
        vars(self).update(vars(array), _parent=array, _offset=origins, _is_taken=True)
