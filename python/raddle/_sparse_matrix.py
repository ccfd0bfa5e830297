"""Sparse matrices. Kernels build them on the device, and SciPy holds them."""

import operator
import os
import warnings
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from raddle import _native, _runtime
from raddle._creation import make_ndarray
from raddle._dtypes import DataType, ScalarType, f32, f64
from raddle._ndarray import Ndarray
from raddle._storage import Storage
from raddle.errors import RaddleArgumentError, RaddleIndexError, RaddleRuntimeError

#: A larger matrix prints as a list of its entries.
_MOST_PRINTED_CELLS = 10_000


def scipy() -> Any:
    try:
        import scipy.io
        import scipy.sparse.linalg
    except ImportError:
        raise RaddleRuntimeError("sparse matrices need the package scipy") from None
    return scipy


def real_type(dtype: ScalarType) -> DataType:
    if (resolved := _runtime.resolve(dtype)) not in (f32, f64):
        raise RaddleArgumentError(f"a sparse matrix holds f32 or f64, not {resolved}")
    return resolved


def host_vector(vector: object, length: int, dtype: DataType) -> NDArray[Any]:
    if not isinstance(vector, np.ndarray | Storage):
        raise RaddleArgumentError(f"expected a field, an ndarray or a NumPy array, but got {type(vector).__name__}")
    if isinstance(vector, Storage):
        cure = "under a tape, give it its own gradient, or use no_grad"
        _native.refuse_derivative(vector._view(), "a sparse product or solve", cure)
    array = np.asarray(vector, dtype._numpy)
    if array.size != length:
        raise RaddleArgumentError(f"expected a vector of {length} numbers, but got an array of shape {array.shape}")
    return array.ravel()


def answer_to(vector: object, answer: NDArray[Any], dtype: DataType) -> Any:
    """An ndarray gets an ndarray, and anything else a NumPy array."""
    if not isinstance(vector, Ndarray):
        return answer.astype(dtype._numpy, copy=False)
    result = make_ndarray(dtype, len(answer), device=vector.device)
    result.from_numpy(answer)
    return result


def _check_format(storage_format: str) -> None:
    """It cannot change a result."""
    if storage_format not in ("col_major", "row_major"):
        raise RaddleArgumentError(f"storage_format must be 'col_major' or 'row_major', but got {storage_format!r}")


class SparseMatrix:
    """An n by m matrix of zeros, or a copy of `sm`, a SciPy matrix. `*` works per entry, and `@` is the product."""

    __array_ufunc__ = None  # A NumPy scalar then leaves `2.0 * matrix` to this class.

    def __init__(
        self,
        n: int | None = None,
        m: int | None = None,
        sm: Any = None,
        dtype: ScalarType | None = None,
        storage_format: str = "col_major",
    ) -> None:
        _check_format(storage_format)
        if dtype is None:
            dtype = f64 if getattr(sm, "dtype", None) == np.float64 else f32
        self.dtype = real_type(dtype)
        shape = (n, n if m is None else m)
        if sm is None and not all(isinstance(extent, int | np.integer) and extent >= 0 for extent in shape):
            raise RaddleArgumentError(f"a sparse matrix needs its numbers of rows and columns, but got {shape}")
        self._rows = scipy().sparse.csr_array(shape if sm is None else sm, dtype=self.dtype._numpy, copy=True)
        self.n: int = self._rows.shape[0]
        self.m: int = self._rows.shape[1]

    @property
    def shape(self) -> tuple[int, int]:
        return self.n, self.m

    def to_scipy(self) -> Any:
        """A copy, as a `csr_array`."""
        return self._rows.copy()

    def _like(self, rows: Any) -> "SparseMatrix":
        return SparseMatrix(sm=rows, dtype=self.dtype)

    def _same_shape(self, other: object) -> Any:
        if not isinstance(other, SparseMatrix) or other.shape != self.shape:
            got = f"one of shape {other.shape}" if isinstance(other, SparseMatrix) else type(other).__name__
            raise RaddleArgumentError(f"expected a sparse matrix of shape {self.shape}, but got {got}")
        return other._rows

    def __add__(self, other: "SparseMatrix") -> "SparseMatrix":
        return self._like(self._rows + self._same_shape(other))

    def __sub__(self, other: "SparseMatrix") -> "SparseMatrix":
        return self._like(self._rows - self._same_shape(other))

    def __iadd__(self, other: "SparseMatrix") -> Self:
        self._rows = (self + other)._rows
        return self

    def __isub__(self, other: "SparseMatrix") -> Self:
        self._rows = (self - other)._rows
        return self

    def __mul__(self, other: "float | SparseMatrix") -> "SparseMatrix":
        return self._like(self._rows * (other if isinstance(other, Real) else self._same_shape(other)))

    def __rmul__(self, other: float) -> "SparseMatrix":
        return self * other

    def __matmul__(self, other: Any) -> Any:
        if not isinstance(other, SparseMatrix):
            return answer_to(other, self._rows @ host_vector(other, self.m, self.dtype), self.dtype)
        if other.n != self.m:
            raise RaddleArgumentError(f"cannot multiply sparse matrices of shapes {self.shape} and {other.shape}")
        return self._like(self._rows @ other._rows)

    def transpose(self) -> "SparseMatrix":
        return self._like(self._rows.T)

    def _position(self, indices: tuple[int, int]) -> tuple[int, int]:
        row, column = map(operator.index, indices)
        if not (0 <= row < self.n and 0 <= column < self.m):
            raise RaddleIndexError(f"a sparse matrix of shape {self.shape} has no entry [{row}, {column}]")
        return row, column

    def __getitem__(self, indices: tuple[int, int]) -> float:
        return float(self._rows[self._position(indices)])

    def __setitem__(self, indices: tuple[int, int], value: float) -> None:
        with warnings.catch_warnings(action="ignore", category=scipy().sparse.SparseEfficiencyWarning):
            self._rows[self._position(indices)] = value

    def build_from_ndarray(self, ndarray: Ndarray) -> None:
        """Replaces the entries with the sum of triplets: row, column, value, row, column, value..."""
        numbers = np.asarray(ndarray).ravel()
        if numbers.size % 3:
            raise RaddleArgumentError(f"triplets need a multiple of 3 numbers, but got {numbers.size}")
        rows, columns, values = numbers.reshape(-1, 3).T
        if not ((rows >= 0) & (rows < self.n) & (columns >= 0) & (columns < self.m)).all():
            raise RaddleIndexError(f"a triplet lies outside a sparse matrix of shape {self.shape}")
        positions = rows.astype(np.intp), columns.astype(np.intp)
        self._rows = scipy().sparse.csr_array((values, positions), self.shape, self.dtype._numpy)

    def mmwrite(self, filename: str | os.PathLike[str]) -> None:
        """Saves it in the Matrix Market format."""
        with open(filename, "wb") as file:
            scipy().io.mmwrite(file, self._rows, symmetry="general")

    def __repr__(self) -> str:
        if self.n * self.m > _MOST_PRINTED_CELLS:
            return str(self._rows)
        cells = [[f"{value:g}" for value in row] for row in self._rows.toarray()]
        width = max((len(cell) for row in cells for cell in row), default=0)
        return "\n".join(f"[{', '.join(cell.rjust(width) for cell in row)}]" for row in cells)


class SparseMatrixBuilder(_native.Storage):
    """Collects the terms that kernels add with `builder[i, j] += value`. Each takes one of `max_num_triplets`."""

    def __init__(
        self,
        num_rows: int,
        num_cols: int | None = None,
        max_num_triplets: int = 0,
        dtype: ScalarType = f32,
        storage_format: str = "col_major",
    ) -> None:
        super().__init__(False)
        _check_format(storage_format)
        self.num_rows, self.num_cols = num_rows, num_rows if num_cols is None else num_cols
        self.dtype = real_type(dtype)
        self._capacity = max_num_triplets
        self._builder: _native.SparseMatrixBuilder | None = _native.SparseMatrixBuilder(
            _runtime.device(), *map(operator.index, (self.num_rows, self.num_cols, max_num_triplets))
        )
        self._attach(self._builder.storage())
        _runtime.own(self)

    def _discard(self) -> None:
        self._builder = None
        self._detach()

    def _allocate(self) -> _native.SparseMatrixBuilder:
        if self._builder is None:
            raise RaddleRuntimeError("this SparseMatrixBuilder was discarded by a later init() or reset()")
        return self._builder

    def __getitem__(self, index: Any) -> Any:
        _runtime.check_capture(self._view().device)
        return _native.SparseEntry(_native.capture(self), index)

    def print_triplets(self) -> None:
        triplets = self._allocate().triplets()
        print(f"n={self.num_rows}, m={self.num_cols}, num_triplets={len(triplets)} (max={self._capacity})")
        for row, column, value in triplets:
            print(f"[{row}, {column}] = {value:g}")

    def build(self, dtype: ScalarType | None = None, _format: str = "CSR") -> SparseMatrix:
        """Sums the terms, and empties the builder. The matrix has the builder's type, whatever `dtype` says."""
        del dtype
        rows = scipy().sparse.csr_array(self._allocate().assemble(), (self.num_rows, self.num_cols))
        return SparseMatrix(sm=rows, dtype=self.dtype)
