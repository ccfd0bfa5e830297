"""Meshes of triangles or tetrahedra."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raddle import _native, _runtime
from raddle._mesh_elements import Elements
from raddle._storage import integers
from raddle.errors import RaddleArgumentError, RaddleRuntimeError


class Mesh:
    """`elements` has a row of 3 or 4 vertices for each triangle or tetrahedron.

    `vertices` is their positions or their number. Without it, the highest vertex in use is the last.
    """

    def __init__(self, elements: Any, vertices: Any = None) -> None:
        try:
            corners = np.asarray(elements)
        except ValueError:
            raise RaddleArgumentError("each element of a mesh has 3 vertices, or each has 4") from None
        if corners.ndim != 2 or corners.dtype.kind not in "iu":
            raise RaddleArgumentError(
                f"a mesh needs a row of integers for each element, but got {corners.dtype} of shape {corners.shape}"
            )
        self._positions = np.array(vertices) if np.ndim(vertices) else None
        if self._positions is not None:
            vertices = len(self._positions)
        count = None if vertices is None else integers(vertices, "a number of vertices")[0]
        self._device: _native.Device | None = _runtime.device()
        self._vertices: _native.Elements | None = _native.mesh_vertices(
            self._device, np.ascontiguousarray(corners, np.int64), count
        )
        self._elements = {kind: Elements(self, kind) for kind in _native.ElementKind}
        _runtime.own(self)

    @staticmethod
    def load(filename: str | os.PathLike[str]) -> "Mesh":
        """The tetrahedra in any file that meshio reads, or its triangles if it has none."""
        import meshio

        try:
            contents = meshio.read(filename)
        except (Exception, SystemExit) as error:  # Its parsers fail in many ways, and it exits if all decline.
            raise RaddleArgumentError(f"cannot read a mesh from '{filename}'") from error
        dimension = max((block.dim for block in contents.cells), default=0)
        blocks = [block for block in contents.cells if block.dim == dimension]
        if (kinds := {block.type for block in blocks}) not in ({"triangle"}, {"tetra"}):
            found = ", ".join(sorted(kinds)) or "no elements"
            raise RaddleArgumentError(f"a mesh is all triangles or all tetrahedra, but '{filename}' has {found}")
        return Mesh(np.concatenate([block.data for block in blocks]), contents.points)

    @property
    def verts(self) -> Elements:
        return self._of_kind(_native.ElementKind.verts)

    @property
    def edges(self) -> Elements:
        return self._of_kind(_native.ElementKind.edges)

    @property
    def faces(self) -> Elements:
        return self._of_kind(_native.ElementKind.faces)

    @property
    def cells(self) -> Elements:
        return self._of_kind(_native.ElementKind.cells)

    def get_position_as_numpy(self) -> NDArray[Any]:
        """The positions that it was made or loaded with."""
        if self._positions is None:
            raise RaddleRuntimeError("this mesh was made without positions")
        return self._positions.copy()

    def _of_kind(self, kind: _native.ElementKind) -> Elements:
        self._native_elements(kind)  # It rejects the cells of triangles.
        return self._elements[kind]

    def _native_elements(self, kind: _native.ElementKind) -> _native.Elements:
        if self._vertices is None:
            raise RaddleRuntimeError("this mesh was discarded by a later init() or reset()")
        return self._vertices.sibling(kind)

    def _discard(self) -> None:
        self._vertices = self._device = None


MeshInstance = Mesh
