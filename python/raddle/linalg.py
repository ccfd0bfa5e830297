"""Sparse matrices, and solvers of linear systems."""

from raddle._matrix_free import LinearOperator, MatrixFreeBICGSTAB, MatrixFreeCG
from raddle._sparse_matrix import SparseMatrix, SparseMatrixBuilder
from raddle._sparse_solvers import SparseCG, SparseSolver

__all__ = [
    "LinearOperator",
    "MatrixFreeBICGSTAB",
    "MatrixFreeCG",
    "SparseCG",
    "SparseMatrix",
    "SparseMatrixBuilder",
    "SparseSolver",
]
