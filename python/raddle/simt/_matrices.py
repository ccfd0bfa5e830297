"""Matrices that a subgroup holds between its lanes. Every lane must make each call, with the same arguments."""

from typing import Any

from raddle import _native
from raddle.errors import RaddleTypeError
from raddle.simt._arguments import cells, constant


class CooperativeMatrix:
    """A variable of the kernel: one of the three matrices of a `MatrixProduct`."""

    def __init__(self, matrix: _native.CooperativeMatrix) -> None:
        self._matrix = matrix

    def fill(self, value: Any) -> None:
        self._matrix.fill(value)

    def load(self, array: Any, row: Any = 0, column: Any = 0, transposed: bool = False) -> None:
        """From the cells that start at `array[row, column]`. If `transposed`, its rows are the array's columns."""
        self._matrix.load(cells(array), row, column, bool(transposed))

    def store(self, array: Any, row: Any = 0, column: Any = 0, transposed: bool = False) -> None:
        """The reverse of `load`, for a sum."""
        self._matrix.store(cells(array), row, column, bool(transposed))

    def add_product(self, left: "CooperativeMatrix", right: "CooperativeMatrix") -> None:
        if not all(isinstance(operand, CooperativeMatrix) for operand in (left, right)):
            raise RaddleTypeError("add_product takes two cooperative matrices")
        self._matrix.add_product(left._matrix, right._matrix)


class MatrixProduct:
    """A `rows` by `depth` matrix of f16, bf16, f32 or i8 times a `depth` by `columns` one.

    `left`, `right` and `sum` each declare a matrix of zeros. The sum is of f32, or of i32 for i8.
    """

    def __init__(self, dtype: Any, rows: int, columns: int, depth: int) -> None:
        extents = (constant(extent, "an extent of a product") for extent in (rows, columns, depth))
        self._shape = _native.ProductShape(dtype, *extents)

    def runs_on_matrix_units(self) -> bool:
        """If not, it is ordinary arithmetic."""
        return self._shape.runs_on_matrix_units()

    def left(self) -> CooperativeMatrix:
        return CooperativeMatrix(self._shape.left())

    def right(self) -> CooperativeMatrix:
        return CooperativeMatrix(self._shape.right())

    def sum(self) -> CooperativeMatrix:
        return CooperativeMatrix(self._shape.sum())
