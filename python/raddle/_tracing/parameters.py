"""For each kind of annotation on a kernel's parameter: how a launch takes it, and what the kernel's body gets."""

import dataclasses
import typing
from typing import Any

import numpy as np

from raddle import _native
from raddle._annotations import is_template, ndarray, sparse_matrix_builder
from raddle._argpack import ArgPack, ArgPackType
from raddle._cells import ArrayArgument, ArrayParameter, Cells
from raddle._compound_types import StructType, is_value_type, value_type
from raddle._field import Field
from raddle._storage import Storage
from raddle._struct_cells import StructCells
from raddle._struct_field import StructField
from raddle._struct_ndarray import borrow
from raddle._tracing.arguments import PACK_CLASSES, FieldArgument, StructFieldArgument
from raddle._tracing.builder import BuilderArgument
from raddle._tracing.reads import current_reads
from raddle._tracing.results import leaf_types, unflatten
from raddle.errors import RaddleArgumentError, RaddleSyntaxError


def _pack_members(annotation: Any) -> dict[str, Any] | None:
    if isinstance(annotation, ArgPackType):
        return annotation.members
    if not (isinstance(annotation, type) and dataclasses.is_dataclass(annotation)):
        return None
    if annotation not in PACK_CLASSES:
        hints = typing.get_type_hints(annotation)
        PACK_CLASSES[annotation] = {member.name: hints[member.name] for member in dataclasses.fields(annotation)}
    return PACK_CLASSES[annotation]


def _is_passed_as_itself(annotation: object) -> bool:
    return is_template(annotation) or (isinstance(annotation, type) and issubclass(annotation, Field | StructField))


def plan_parameter(name: str, annotation: Any) -> _native.Parameter:
    if isinstance(annotation, ndarray):
        return _native.Parameter.array(annotation._element_rank)
    if _is_passed_as_itself(annotation):
        return _native.Parameter.template()
    if is_value_type(annotation):
        return _native.Parameter.value(value_type(annotation))
    is_struct = isinstance(annotation, StructType)
    members = annotation.members if is_struct else _pack_members(annotation)
    if members is None:
        raise RaddleSyntaxError(f"'{name}' must be annotated with a type, template() or types.ndarray()")
    parts = [plan_parameter(f"{name}.{member}", kind) for member, kind in members.items()]
    return (_native.Parameter.struct if is_struct else _native.Parameter.pack)(list(members), parts)


def receive(annotation: Any, argument: Any, shares_fields: bool) -> Any:
    """Adds parameters to the kernel being traced, in the order in which a launch passes them."""
    if isinstance(annotation, sparse_matrix_builder):
        triplets = _native.array_parameter(argument, 0)
        annotation._check(triplets.element, triplets.rank)
        return BuilderArgument(triplets)
    if isinstance(annotation, ndarray):
        return _receive_array(annotation, argument)
    if _is_passed_as_itself(annotation):
        if shares_fields and isinstance(argument, StructField):
            return argument._type._assemble(StructFieldArgument, map(FieldArgument, argument._fields()))
        return FieldArgument(argument) if shares_fields and isinstance(argument, Field) else argument
    kinds = _pack_members(annotation)
    if kinds is None:
        return unflatten(map(_native.value_parameter, leaf_types(annotation)), annotation)
    members = {}
    for name, kind in kinds.items():
        try:
            members[name] = receive(kind, getattr(argument, name), shares_fields)
        except RaddleArgumentError as error:
            raise RaddleArgumentError(f"member '{name}': {error}") from None
    pack = ArgPack(annotation, members) if isinstance(annotation, ArgPackType) else _dataclass_of(annotation, members)
    if reads := current_reads.get():
        reads.note_stand_in(pack)
    return pack


def _dataclass_of(kind: type, members: dict[str, Any]) -> object:
    pack: object = object.__new__(kind)
    for name, member in members.items():
        object.__setattr__(pack, name, member)
    return pack


def _receive_array(annotation: ndarray, argument: Any) -> Cells:
    def parameter(array: Any, element_rank: int) -> ArrayArgument:
        reference = _native.array_parameter(array, element_rank)
        return ArrayParameter(reference.with_bounds(_native.Bounds.clamped) if annotation._is_clamped else reference)

    if isinstance(argument, np.ndarray | np.void) and argument.dtype.names:
        argument = borrow(argument)
    if not isinstance(argument, _native.StructStorage):
        array = parameter(argument, annotation._element_rank)
        annotation._check(array._element, array._reference().rank, is_foreign=not isinstance(argument, Storage))
        return array
    structs: Any = argument
    return annotation._accept(structs._type._assemble(StructCells, (parameter(*leaf) for leaf in structs._leaves)))
