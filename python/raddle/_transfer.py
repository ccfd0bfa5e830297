"""Copying between fields and ndarrays of different types, without leaving the device."""

from typing import Any

from raddle._annotations import ndarray, template
from raddle._field import Field
from raddle._kernel import kernel
from raddle._loops import grouped, ndrange
from raddle._static import static
from raddle._storage import Storage


def _copier(target_kind: object, source_kind: object) -> Any:
    def copy_cells(target: Any, source: Any, shift: Any) -> None:
        if static(len(shift) == 0):
            target[None] = target.dtype(source[None])
        else:
            for index in grouped(ndrange(*target._bounds())):
                target[index] = target.dtype(source[index + shift])

    copy_cells.__annotations__ = {"target": target_kind, "source": source_kind, "shift": template()}
    return kernel(copy_cells)


_KINDS = {True: template(), False: ndarray()}
_COPIERS = {(to, of): _copier(_KINDS[to], _KINDS[of]) for to in _KINDS for of in _KINDS}


def _origins(storage: Storage) -> tuple[int, ...]:
    return storage._offset if isinstance(storage, Field) and storage._offset else (0,) * len(storage.shape)


def copy(target: Storage, source: Storage) -> None:
    shift = tuple(start - origin for start, origin in zip(_origins(source), _origins(target), strict=True))
    _COPIERS[isinstance(target, Field), isinstance(source, Field)](target, source, shift)
