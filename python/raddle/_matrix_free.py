"""Solving on the device, with a kernel in place of a matrix."""

from collections.abc import Callable
from typing import Any

from raddle import _native
from raddle._compound_types import MatrixType
from raddle._creation import field, make_ndarray
from raddle._field import Field
from raddle._storage import Storage
from raddle.errors import RaddleArgumentError


class LinearOperator:
    """Wraps a kernel, or any function, that takes x and stores A x in its second argument."""

    def __init__(self, matvec_kernel: Callable[[Any, Any], object]) -> None:
        self._matvec = matvec_kernel

    def matvec(self, x: Any, Ax: Any) -> None:  # noqa: N803
        if x.shape != Ax.shape:
            raise RaddleArgumentError(f"x has shape {x.shape}, but Ax has shape {Ax.shape}")
        self._matvec(x, Ax)


def _zeros_like(x: Storage) -> Any:
    element = MatrixType(x.element_shape, x.dtype) if x.element_shape else x.dtype
    if isinstance(x, Field):
        return field(element, x.shape, offset=x._offset or None, device=x.device)
    return make_ndarray(element, x.shape, device=x.device)


def _print_progress(iteration: int, residual: float) -> None:
    print(f">>> Iter = {iteration:4}, Residual = {residual:e}")


def _solve(
    solver: _native.Solver, operator: LinearOperator, b: Storage, x: Storage, tol: float, maxiter: int, quiet: bool
) -> bool:
    if not isinstance(operator, LinearOperator):
        raise RaddleArgumentError(f"expected a LinearOperator, but got {type(operator).__name__}")
    if not (isinstance(b, Storage) and isinstance(x, Storage)):
        raise RaddleArgumentError("b and x must be fields or ndarrays")
    report = None if quiet else _print_progress
    return _native.solve_iteratively(solver, operator.matvec, b, x, tol, maxiter, report, lambda: _zeros_like(x))


def MatrixFreeCG(  # noqa: N802
    A: LinearOperator,  # noqa: N803
    b: Storage,
    x: Storage,
    tol: float = 1e-6,
    maxiter: int = 5000,
    quiet: bool = True,
) -> bool:
    """Improves x until the norm of b - A x is within `tol`, and says if it is. A is symmetric and positive definite."""
    return _solve(_native.Solver.conjugate_gradient, A, b, x, tol, maxiter, quiet)


def MatrixFreeBICGSTAB(  # noqa: N802
    A: LinearOperator,  # noqa: N803
    b: Storage,
    x: Storage,
    tol: float = 1e-6,
    maxiter: int = 5000,
    quiet: bool = True,
) -> bool:
    """Improves x until the norm of b - A x is within `tol`, and says if it is. A need not be symmetric."""
    return _solve(_native.Solver.bicgstab, A, b, x, tol, maxiter, quiet)
