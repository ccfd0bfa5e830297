"""What a kernel's body sees of a sparse matrix builder."""

from typing import Any

from raddle import _native


class BuilderArgument:
    def __init__(self, storage: _native.ArrayRef) -> None:
        self._storage = storage

    def __getitem__(self, index: Any) -> _native.SparseEntry:
        return _native.SparseEntry(self._storage, index)
