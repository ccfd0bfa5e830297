"""Functions of values. Those of Python values alone are computed by Python, in kernels too."""

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from raddle import _native
from raddle._dtypes import ScalarType
from raddle._matrix import Matrix, on_host
from raddle._runtime import resolve


def _elementwise(opcode: str, numpy_function: Callable[..., Any], name: str = "") -> Callable[..., Any]:
    """The parameters have the names of those of `numpy_function`."""
    code = _native.opcodes[opcode]

    def function(*operands: Any, **named: Any) -> Any:
        if named:
            operands = inspect.signature(numpy_function).bind(*operands, **named).args
        if _native.is_runtime(operands):
            return _native.apply(code, operands)
        with np.errstate(all="ignore"):
            return on_host(numpy_function, *operands)

    function.__name__ = function.__qualname__ = name or opcode
    return function


def _real(x: Any) -> Any:
    """NumPy would compute a function of booleans or bytes in f16."""
    array = np.asarray(x)
    return array.astype(float) if array.dtype.kind in "biu" and array.itemsize < 4 else x


def _truncating_divide(x1: Any, x2: Any) -> Any:
    return (x1 - np.fmod(x1, x2)) // x2 if np.result_type(x1, x2).kind in "iu" else np.divide(x1, x2)


abs = _elementwise("abs", lambda x: np.abs(x))
sqrt = _elementwise("sqrt", lambda x: np.sqrt(_real(x)))
rsqrt = _elementwise("rsqrt", lambda x: 1 / np.sqrt(_real(x)))
exp = _elementwise("exp", lambda x: np.exp(_real(x)))
log = _elementwise("log", lambda x: np.log(_real(x)))
sin = _elementwise("sin", lambda x: np.sin(_real(x)))
cos = _elementwise("cos", lambda x: np.cos(_real(x)))
tan = _elementwise("tan", lambda x: np.tan(_real(x)))
asin = _elementwise("asin", lambda x: np.arcsin(_real(x)))
acos = _elementwise("acos", lambda x: np.arccos(_real(x)))
tanh = _elementwise("tanh", lambda x: np.tanh(_real(x)))
atan = _elementwise("atan", lambda x: np.arctan(_real(x)))
expm1 = _elementwise("expm1", lambda x: np.expm1(_real(x)))
log1p = _elementwise("log1p", lambda x: np.log1p(_real(x)))
erf = _elementwise("erf", lambda x: np.vectorize(math.erf)(x)[()])
fma = _elementwise("fma", lambda a, b, c: a * b + c)
atan2 = _elementwise("atan2", lambda x1, x2: np.arctan2(_real(x1), _real(x2)))
pow = _elementwise("pow", lambda base, exponent: base**exponent)
raw_div = _elementwise("div", _truncating_divide, "raw_div")
raw_mod = _elementwise("rem", lambda x1, x2: np.fmod(x1, x2), "raw_mod")
_minimum = _elementwise("min", np.fmin)
_maximum = _elementwise("max", np.fmax)


def min(first: Any, *others: Any) -> Any:
    return functools.reduce(_minimum, others, first)


def max(first: Any, *others: Any) -> Any:
    return functools.reduce(_maximum, others, first)


def _rounding(name: str, numpy_function: Callable[..., Any]) -> Callable[..., Any]:
    to_whole = _elementwise(name, numpy_function)

    def function(x: Any, dtype: ScalarType | None = None) -> Any:
        if isinstance(x, Matrix) and _native.is_tracing():
            x = _native.as_expr(x)  # Python would round halves to even.
        return to_whole(x) if dtype is None else cast(to_whole(x), dtype)

    function.__name__ = function.__qualname__ = name
    return function


floor = _rounding("floor", np.floor)
ceil = _rounding("ceil", np.ceil)
round = _rounding("round", np.round)
trunc = _rounding("trunc", np.trunc)
rint = _rounding("rint", np.rint)


def cast(obj: Any, dtype: ScalarType) -> Any:
    """Converts each component. Floats truncate towards zero."""
    if _native.is_tracing():
        return _native.as_expr(obj).cast(dtype)
    return Matrix(obj, dtype) if np.ndim(obj) else resolve(dtype)._converted(np.array(obj)).item()


def select(cond: Any, x1: Any, x2: Any) -> Any:
    """For each component, `x1` where `cond` holds and otherwise `x2`. Both are evaluated."""
    if _native.is_runtime((cond, x1, x2)):
        return _native.select(cond, x1, x2)
    return on_host(np.where, cond, x1, x2)


def zero(x: Any) -> _native.Expr:
    """Zero, with the type and shape of `x`."""
    return _native.coerce(0, _native.as_expr(x).type)


def one(x: Any) -> _native.Expr:
    """One in each component, with the type and shape of `x`."""
    return _native.coerce(1, _native.as_expr(x).type)


def random(dtype: ScalarType = float) -> _native.Expr:
    """Uniform in [0, 1), or over every value of an integer type."""
    return _native.random(dtype)


def randn(dt: ScalarType | None = None) -> _native.Expr:
    """Normal, with mean 0 and variance 1."""
    return _native.randn(dt or float)


def svd(A: Any, dt: ScalarType | None = None) -> tuple[_native.Expr, ...]:  # noqa: N803
    """U, S and V with `A = U @ S @ V.transpose()`, for a 2x2 or 3x3 matrix. `docs/maths.md` has the signs."""
    return _native.svd(cast(A, dt or float))


def polar_decompose(A: Any, dt: ScalarType | None = None) -> tuple[_native.Expr, ...]:  # noqa: N803
    """R and a symmetric S with `A = R @ S`, for a 2x2 or 3x3 matrix. R is a rotation, unless a 2x2 A reflects."""
    return _native.polar_decompose(cast(A, dt or float))


def sym_eig(A: Any, dt: ScalarType | None = None) -> tuple[_native.Expr, ...]:  # noqa: N803
    """Eigenvalues, and orthonormal columns of eigenvectors, of a symmetric matrix: falling for 2x2, rising for 3x3."""
    return _native.sym_eig(cast(A, dt or float))


def eig(A: Any, dt: ScalarType | None = None) -> tuple[_native.Expr, ...]:  # noqa: N803
    """Of a 2x2 matrix: a row for each complex eigenvalue, and a column of two complex numbers for each eigenvector."""
    return _native.eig(cast(A, dt or float))


def solve(A: Any, b: Any, dt: ScalarType | None = None) -> _native.Expr:  # noqa: N803
    """The x with `A @ x = b`, for a 2x2 or 3x3 matrix."""
    return _native.solve(cast(A, dt or float), cast(b, dt or float))
