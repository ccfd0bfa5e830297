"""Grids of scalars as VTK files."""

import os
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from raddle._storage import Storage
from raddle.errors import RaddleArgumentError


def write_vtk(scalar_field: Any, filename: str | os.PathLike[str]) -> None:
    """Saves a field or array with two or three axes as `filename` + ".vtr", a grid with a unit cube for each cell."""
    from pyevtk.hl import gridToVTK

    cells = np.asarray(scalar_field)
    if cells.ndim not in (2, 3) or (isinstance(scalar_field, Storage) and scalar_field.element_shape):
        raise RaddleArgumentError(f"expected scalars on two or three axes, but got an array of shape {cells.shape}")
    if cells.dtype in (np.bool_, np.float16):  # VTK has neither.
        cells = cells.astype(np.float32)
    cells = np.asfortranarray(np.atleast_3d(cells))
    name = escape(Path(filename).name)
    gridToVTK(os.fspath(filename), *(np.arange(extent + 1) for extent in cells.shape), cellData={name: cells})
