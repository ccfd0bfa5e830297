"""Solving with a `SparseMatrix`, through SciPy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from raddle._dtypes import ScalarType, f32
from raddle._sparse_matrix import SparseMatrix, answer_to, host_vector, real_type, scipy
from raddle.errors import RaddleArgumentError, RaddleRuntimeError

#: For each type of solver, how small a pivot on the diagonal may be, against the rest of its column.
_PIVOT_THRESHOLDS = {"LLT": 0.0, "LDLT": 0.01, "LU": 1.0}
_ORDERINGS = {"AMD": "MMD_AT_PLUS_A", "COLAMD": "COLAMD"}


def _square(matrix: object) -> SparseMatrix:
    if not isinstance(matrix, SparseMatrix):
        raise RaddleArgumentError(f"expected a SparseMatrix, but got {type(matrix).__name__}")
    if matrix.n != matrix.m:
        raise RaddleArgumentError(f"a solver needs a square matrix, but got one of shape {matrix.shape}")
    return matrix


class SparseSolver:
    """A direct solver. "LLT" and "LDLT" take the matrix to be symmetric, and read only its lower triangle."""

    def __init__(self, dtype: ScalarType = f32, solver_type: str = "LLT", ordering: str = "AMD") -> None:
        if solver_type not in _PIVOT_THRESHOLDS or ordering not in _ORDERINGS:
            raise RaddleArgumentError(
                f"solver_type must be LLT, LDLT or LU, and ordering AMD or COLAMD, but got {solver_type} and {ordering}"
            )
        self.dtype, self.solver_type, self.ordering = real_type(dtype), solver_type, ordering
        self.matrix: SparseMatrix | None = None
        self._factors: Any = None

    def analyze_pattern(self, sparse_matrix: SparseMatrix) -> None:
        """Only checks the matrix, since SciPy orders it while it factorises."""
        _square(sparse_matrix)

    def factorize(self, sparse_matrix: SparseMatrix) -> None:
        self.matrix, sparse = _square(sparse_matrix), scipy().sparse
        rows, is_symmetric = sparse_matrix._rows, self.solver_type != "LU"
        if is_symmetric:
            rows = sparse.tril(rows) + sparse.tril(rows, -1).T
        self._precision = max(self.dtype, sparse_matrix.dtype, key=lambda dtype: dtype._numpy.itemsize)
        try:
            self._factors = sparse.linalg.splu(
                sparse.csc_array(rows, dtype=self._precision._numpy),
                _ORDERINGS[self.ordering],
                _PIVOT_THRESHOLDS[self.solver_type],
                options={"SymmetricMode": is_symmetric},
            )
        except RuntimeError:
            self._factors = None

    def compute(self, sparse_matrix: SparseMatrix) -> None:
        self.factorize(sparse_matrix)

    def info(self) -> bool:
        """Whether the matrix was factorised, and for "LLT" found to be positive definite."""
        factors = self._factors
        if factors is None or self.solver_type != "LLT":
            return factors is not None
        return bool((factors.perm_r == factors.perm_c).all() and (factors.U.diagonal() > 0).all())

    def solve(self, b: Any) -> Any:
        """The x for which `matrix @ x` is b: an ndarray if b is one, and otherwise a NumPy array."""
        if self.matrix is None:
            raise RaddleRuntimeError("call compute() or factorize() before solve()")
        if self._factors is None:
            raise RaddleRuntimeError("the matrix is singular")
        return answer_to(b, self._factors.solve(host_vector(b, self.matrix.n, self._precision)), self.matrix.dtype)


class SparseCG:
    """Conjugate gradients, preconditioned by the diagonal. As in Taichi, `atol` is relative to the norm of b."""

    def __init__(self, A: SparseMatrix, b: Any, x0: Any = None, max_iter: int = 50, atol: float = 1e-6) -> None:  # noqa: N803
        self.dtype = _square(A).dtype
        self._matrix, self._max_iterations, self._tolerance = A, max_iter, atol
        self._b = host_vector(b, A.n, A.dtype).copy()
        self._guess = np.zeros_like(self._b) if x0 is None else host_vector(x0, A.n, A.dtype).copy()

    def solve(self) -> tuple[NDArray[Any], bool]:
        """x, and whether it is within the tolerance."""
        sparse, rows = scipy().sparse, self._matrix._rows
        diagonal = rows.diagonal()
        preconditioner = sparse.diags_array(1 / np.where(diagonal == 0, 1, diagonal))
        # Near 1, so that no norm overflows or comes to zero.
        _, exponent = np.frexp(np.abs(self._b).max(initial=0))
        b, guess = np.ldexp(self._b, -exponent), np.ldexp(self._guess, -exponent)
        x, status = sparse.linalg.cg(
            rows, b, guess, rtol=self._tolerance, maxiter=self._max_iterations, M=preconditioner
        )
        # SciPy does not test the last iterate, and calls no iterations at all a success.
        stopped_early = status == 0 and self._max_iterations > 0
        is_close = stopped_early or bool(np.linalg.norm(b - rows @ x) <= self._tolerance * np.linalg.norm(b))
        return np.ldexp(x, exponent), is_close
