"""Point clouds and meshes as PLY files."""

import os
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raddle.errors import RaddleArgumentError, RaddleWarning

_TYPES = {
    "char": "i1",
    "uchar": "u1",
    "short": "<i2",
    "ushort": "<u2",
    "int": "<i4",
    "uint": "<u4",
    "float": "<f4",
    "double": "<f8",
}
_CORNERS = {"tri": 3, "quad": 4}


class _Table:
    """The vertices or the faces: a row for each, and a column for each property."""

    def __init__(self, name: str, rows: int) -> None:
        self.name, self.rows = name, rows
        self.properties: dict[str, tuple[str, NDArray[Any]]] = {}

    def add(self, key: str, data_type: str, data: Any) -> None:
        if data_type not in _TYPES:  # Not an error, because Taichi's own example does it.
            message = f"the channel '{key}' is left out: its type {data_type!r} is not one of {', '.join(_TYPES)}"
            warnings.warn(message, RaddleWarning, stacklevel=3)
            return
        if key.split() != [key]:
            raise RaddleArgumentError(f"a channel's name must be one word, but got {key!r}")
        values = np.asarray(data).astype(_TYPES[data_type])
        width = values.size // self.rows if self.rows else 1
        if not width or values.size != width * self.rows:
            raise RaddleArgumentError(
                f"the channel '{key}' has {values.size} values, but the {self.name} count is {self.rows}"
            )
        for number, column in enumerate(values.reshape(self.rows, width).T, 1):
            self.properties[key if width == 1 else f"{key}_{number}"] = data_type, column

    def declarations(self) -> list[str]:
        return [f"property {data_type} {key}" for key, (data_type, _) in self.properties.items()]

    def columns(self) -> list[NDArray[Any]]:
        return [column for _, column in self.properties.values()]


class PLYWriter:
    """Collects channels, then exports them. One with several values a row becomes `key_1`, `key_2` and so on."""

    def __init__(
        self, num_vertices: int, num_faces: int = 0, face_type: str = "tri", comment: str = "created by PLYWriter"
    ) -> None:
        if face_type not in _CORNERS:
            raise RaddleArgumentError(f"face_type must be 'tri' or 'quad', but got {face_type!r}")
        if num_vertices < 0 or num_faces < 0:
            raise RaddleArgumentError("the numbers of vertices and faces cannot be negative")
        self.num_vertices, self.num_faces, self.face_type, self.comment = num_vertices, num_faces, face_type, comment
        self._vertices, self._faces = _Table("vertex", num_vertices), _Table("face", num_faces)
        self._indices: NDArray[np.int32] | None = None

    def add_vertex_channel(self, key: str, data_type: str, data: Any) -> None:
        self._vertices.add(key, data_type, data)

    def _add_vertex_floats(self, **channels: Any) -> None:
        for key, data in channels.items():
            self._vertices.add(key, "float", data)

    def add_vertex_pos(self, x: Any, y: Any, z: Any) -> None:
        self._add_vertex_floats(x=x, y=y, z=z)

    def add_vertex_normal(self, nx: Any, ny: Any, nz: Any) -> None:
        self._add_vertex_floats(nx=nx, ny=ny, nz=nz)

    def add_vertex_vel(self, vx: Any, vy: Any, vz: Any) -> None:
        self._add_vertex_floats(vx=vx, vy=vy, vz=vz)

    def add_vertex_color(self, r: Any, g: Any, b: Any) -> None:
        self._add_vertex_floats(red=r, green=g, blue=b)

    def add_vertex_alpha(self, alpha: Any) -> None:
        self._add_vertex_floats(Alpha=alpha)

    def add_vertex_rgba(self, r: Any, g: Any, b: Any, a: Any) -> None:
        self._add_vertex_floats(red=r, green=g, blue=b, Alpha=a)

    def add_vertex_id(self) -> None:
        self._vertices.add("id", "int", np.arange(self.num_vertices))

    def add_vertex_piece(self, piece: Any) -> None:
        self._vertices.add("piece", "int", piece)

    def add_faces(self, indices: Any) -> None:
        array, corners = np.asarray(indices).astype("<i4"), _CORNERS[self.face_type]
        if array.size != self.num_faces * corners:
            raise RaddleArgumentError(f"expected {self.num_faces * corners} vertex indices, but got {array.size}")
        self._indices = array.reshape(self.num_faces, corners)

    def add_face_channel(self, key: str, data_type: str, data: Any) -> None:
        self._faces.add(key, data_type, data)

    def add_face_id(self) -> None:
        self._faces.add("id", "int", np.arange(self.num_faces))

    def add_face_piece(self, piece: Any) -> None:
        self._faces.add("piece", "int", piece)

    def export(self, path: str | os.PathLike[str]) -> None:
        self._write(path, "binary_little_endian")

    def export_ascii(self, path: str | os.PathLike[str]) -> None:
        self._write(path, "ascii")

    def export_frame(self, series_num: int, path: str | os.PathLike[str]) -> None:
        """Frame 7 of "a.ply" is "a_000007.ply"."""
        self.export(_frame_path(series_num, path))

    def export_frame_ascii(self, series_num: int, path: str | os.PathLike[str]) -> None:
        self.export_ascii(_frame_path(series_num, path))

    def _face_columns(self) -> list[NDArray[Any]]:
        if self._indices is None:
            raise RaddleArgumentError("the faces have no vertices; call add_faces")
        if self._indices.min() < 0 or self._indices.max() >= self.num_vertices:
            raise RaddleArgumentError(f"a face names a vertex outside 0 to {self.num_vertices - 1}")
        return [np.full(self.num_faces, _CORNERS[self.face_type], np.uint8), *self._indices.T, *self._faces.columns()]

    def _write(self, path: str | os.PathLike[str], encoding: str) -> None:
        if not self._vertices.properties.keys() >= {"x", "y", "z"}:
            raise RaddleArgumentError("the vertices have no positions; call add_vertex_pos")
        header = ["ply", f"format {encoding} 1.0", *(f"comment {line}" for line in self.comment.splitlines())]
        header += [f"element vertex {self.num_vertices}", *self._vertices.declarations()]
        tables = [self._vertices.columns()]
        if self.num_faces:
            header += [f"element face {self.num_faces}", "property list uchar int vertex_indices"]
            header += self._faces.declarations()
            tables.append(self._face_columns())
        with open(path, "wb") as file:
            file.write("\n".join([*header, "end_header\n"]).encode())
            for columns in tables:
                rows = np.rec.fromarrays(columns)
                if encoding == "ascii":
                    np.savetxt(file, rows, "%s")
                else:
                    rows.tofile(file)


def _frame_path(number: int, path: str | os.PathLike[str]) -> str:
    return f"{os.fspath(path).removesuffix('.ply')}_{number:06d}.ply"
