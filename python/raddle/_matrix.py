"""Vectors and matrices. In a kernel their constructors give run-time values; in Python they hold a NumPy array."""

import functools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from raddle import _native
from raddle._dtypes import DataType, ScalarType, scalar_of, u64
from raddle._runtime import resolve
from raddle.errors import RaddleArgumentError, RaddleIndexError, RaddleSyntaxError, RaddleTypeError

Method = TypeVar("Method", bound=Callable[..., Any])

_ARITHMETIC = (operator.add, operator.sub, operator.mul, operator.matmul)


def _also_in_kernels(on_host: Method) -> Method:
    """In a kernel the run-time value's method of the same name runs instead, so it may be called unbound too."""

    @functools.wraps(on_host)
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        if _native.is_tracing():
            return getattr(_native.as_expr(self), on_host.__name__)(*args, **kwargs)
        return on_host(self, *args, **kwargs)

    return cast(Method, method)


def on_host(function: Callable[..., Any], *operands: Any) -> Any:
    """Applies a NumPy function to numbers, lists and matrices, and gives a number or a matrix."""
    # NumPy would make floats of a u64 and an i64.
    widens = not any(isinstance(item, Matrix) and item._dtype is u64 for item in operands)
    arrays = ((item._widened if widens else item._entries) if isinstance(item, Matrix) else item for item in operands)
    result = np.asarray(function(*arrays))
    if result.ndim == 0:
        return result.item()
    declared = (item._dtype for item in operands if isinstance(item, Matrix) and item._dtype)
    return Matrix._of(result, next((dtype for dtype in declared if dtype._numpy == result.dtype), None))


def _counting(function: Callable[..., Any]) -> Callable[..., Any]:
    """Booleans are 0 and 1 in arithmetic, where NumPy would take a sum for an `or`."""

    def apply(*operands: Any) -> Any:
        if all(np.asarray(operand).dtype.kind == "b" for operand in operands):
            return function(*(np.asarray(operand, int) for operand in operands))
        return function(*operands)

    return apply


def _operator(function: Callable[[Any, Any], Any], reflected: bool = False) -> Callable[[Any, Any], Any]:
    in_numpy = _counting(function) if function in _ARITHMETIC else function

    def method(self: "Matrix", other: Any) -> Any:
        operands = (other, self) if reflected else (self, other)
        if _native.is_runtime(other):
            return function(*map(_native.as_expr, operands))
        if not isinstance(other, (Matrix, int, float, list, tuple, np.ndarray, np.generic)):
            return NotImplemented
        shapes = [item.get_shape() if isinstance(item, Matrix) else np.shape(item) for item in operands]
        if function is operator.matmul:
            fits = bool(shapes[0]) and shapes[0][-1:] == shapes[1][:1]
        else:
            fits = shapes[0] == shapes[1] or () in shapes
        if not fits:
            raise RaddleTypeError(f"the shapes {shapes[0]} and {shapes[1]} do not match")
        return on_host(in_numpy, *operands)

    return method


def _operators(function: Callable[[Any, Any], Any]) -> tuple[Callable[[Any, Any], Any], Callable[[Any, Any], Any]]:
    return _operator(function), _operator(function, reflected=True)


class Matrix:
    """A small matrix, from a list of rows; or a vector, from a list of numbers."""

    __slots__ = ("__weakref__", "_array", "_dtype")
    _array: NDArray[Any]
    #: None if no type was given, and then a kernel takes the entries as literals.
    _dtype: DataType | None
    # Makes NumPy's scalars defer to the reflected operators.
    __array_priority__ = 1000

    def __new__(cls, arr: Any, dt: ScalarType | None = None) -> Any:
        if _native.is_tracing():
            value = _native.as_expr(list(arr) if isinstance(arr, range) else arr)
            if not value.get_shape():
                raise RaddleTypeError("a vector or matrix is made from a list")
            return value if dt is None else value.cast(dt)
        dtype = None if dt is None else resolve(dt)
        try:
            entries = dtype._converted(arr) if dtype else np.array(arr)
        except ValueError:  # Ragged rows, or text.
            entries = np.array(None)
        if entries.ndim not in (1, 2) or entries.dtype.kind not in "biuf":
            raise RaddleTypeError("a vector is made from a list of numbers, and a matrix from a list of rows")
        return Matrix._of(entries, dtype)

    @staticmethod
    def _of(entries: NDArray[Any], dtype: DataType | None) -> "Matrix":
        matrix: Matrix = object.__new__(Vector if entries.ndim == 1 else Matrix)
        matrix._array, matrix._dtype = entries, dtype
        return matrix

    @property
    def _entries(self) -> NDArray[Any]:
        return self._array

    @property
    def _widened(self) -> NDArray[Any]:
        """The entries, in the type that arithmetic outside kernels has."""
        return self._entries

    def _as_expr(self) -> _native.Expr:
        entries = self._entries
        if self._dtype is None:
            return _native.as_expr(entries)
        return _native.compose(entries.shape, [self._dtype(entry) for entry in entries.flat])

    @staticmethod
    def zero(dt: ScalarType, n: int, m: int | None = None) -> Any:
        return _filled(0, dt, (n,) if m is None else (n, m))

    @staticmethod
    def one(dt: ScalarType, n: int, m: int | None = None) -> Any:
        return _filled(1, dt, (n,) if m is None else (n, m))

    @staticmethod
    def identity(dt: ScalarType, n: int) -> Any:
        return _native.identity(n, dt) if _native.is_tracing() else Matrix(np.eye(n), dt)

    @staticmethod
    def unit(n: int, i: Any, dt: ScalarType | None = None) -> Any:
        if not _native.is_runtime(i) and not 0 <= i < n:
            raise RaddleIndexError(f"index {i} is out of range for a length of {n}")
        return Matrix([i == k for k in range(n)], dt or int)

    @staticmethod
    def diag(dim: int, val: Any) -> Any:
        zero = _native.coerce(0, val.type) if isinstance(val, _native.Value) else 0
        return Matrix([[val if row == column else zero for column in range(dim)] for row in range(dim)])

    @staticmethod
    def rows(rows: Sequence[Any]) -> Any:
        return Matrix(list(rows))

    @staticmethod
    def cols(cols: Sequence[Any]) -> Any:
        return Matrix(list(cols)).transpose()

    @staticmethod
    def field(n: int, m: int, dtype: ScalarType, *args: Any, **kwargs: Any) -> Any:
        return _type_of((n, m), dtype).field(*args, **kwargs)

    @staticmethod
    def ndarray(n: int, m: int, dtype: ScalarType, shape: int | Sequence[int], **kwargs: Any) -> Any:
        return _type_of((n, m), dtype).ndarray(shape, **kwargs)

    @property
    def n(self) -> int:
        return len(self)

    @property
    def m(self) -> int:
        return (*self.get_shape(), 1)[1]

    @property
    def ndim(self) -> int:
        return len(self.get_shape())

    def get_shape(self) -> tuple[int, ...]:
        return self._entries.shape

    @property
    def entries(self) -> NDArray[Any]:
        return self._entries

    def to_numpy(self) -> NDArray[Any]:
        return self._entries.copy()

    def to_list(self) -> Any:
        return self._entries.tolist()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._entries, dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return Matrix._of, (self.to_numpy(), self._dtype)

    def __len__(self) -> int:
        return self.get_shape()[0]

    def __iter__(self) -> Iterator[Any]:
        yield from self.to_list()

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return str(self._entries)

    def __getitem__(self, index: Any) -> Any:
        if _native.is_runtime(index):
            return self._as_expr()[index]
        index = _subscript(index)
        if self.m > 1 and len(index) == 1:
            # A row would be a copy, and a write to it would be lost.
            raise RaddleIndexError("a matrix takes 2 indices: write m[i, j], or m[i, :] for a copy of a row")
        if self.ndim == 2 and len(index) == 1:
            index = (*index, 0)
        return on_host(lambda entries: entries[index].copy(), self)

    def __setitem__(self, index: Any, value: Any) -> None:
        self._array[_subscript(index)] = value

    def _swizzle(self, name: str) -> int | tuple[list[int]]:
        numbers = _native.swizzle_numbers(name)
        if not numbers or self.m != 1 or max(numbers) >= self.n:
            raise AttributeError(f"this {type(self).__name__} has no attribute '{name}'")
        return numbers[0] if len(numbers) == 1 else (numbers,)

    def __getattr__(self, name: str) -> Any:
        return self[self._swizzle(name)]

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            object.__setattr__(self, name, value)
        else:
            index = self._swizzle(name)
            if np.shape(value) not in ((), (len(name),)):
                raise RaddleArgumentError(f"'{name}' names {len(name)} components, but got {value!r}")
            self[index] = value

    __add__, __radd__ = _operators(operator.add)
    __sub__, __rsub__ = _operators(operator.sub)
    __mul__, __rmul__ = _operators(operator.mul)
    __truediv__, __rtruediv__ = _operators(operator.truediv)
    __floordiv__, __rfloordiv__ = _operators(operator.floordiv)
    __mod__, __rmod__ = _operators(operator.mod)
    __pow__, __rpow__ = _operators(operator.pow)
    __matmul__, __rmatmul__ = _operators(operator.matmul)
    __and__, __rand__ = _operators(operator.and_)
    __or__, __ror__ = _operators(operator.or_)
    __xor__, __rxor__ = _operators(operator.xor)
    __lshift__, __rlshift__ = _operators(operator.lshift)
    __rshift__, __rrshift__ = _operators(operator.rshift)
    __lt__, __gt__ = _operators(operator.lt)
    __le__, __ge__ = _operators(operator.le)
    __eq__ = _operator(operator.eq)
    __ne__ = _operator(operator.ne)
    __hash__ = object.__hash__

    def __neg__(self) -> Any:
        return on_host(_counting(operator.neg), self)

    def __pos__(self) -> Any:
        return on_host(_counting(operator.pos), self)

    def __invert__(self) -> Any:
        return on_host(operator.invert, self)

    def __abs__(self) -> Any:
        return on_host(abs, self)

    def fill(self, val: Any) -> None:
        if isinstance(self, _native.Place):  # Called unbound, in a kernel.
            self.store(val)
        elif _native.is_tracing():
            raise RaddleSyntaxError("only a local or an element can be filled, not a value fixed while compiling")
        else:
            self[:] = val

    @_also_in_kernels
    def cast(self, dtype: ScalarType) -> Any:
        return Matrix(self._entries, dtype)

    @_also_in_kernels
    def transpose(self) -> Any:
        if self.ndim == 1:
            raise RaddleTypeError("a vector has no transpose; for `a @ b.transpose()`, use `a.outer_product(b)`")
        return on_host(lambda entries: entries.T.copy(), self)

    @_also_in_kernels
    def trace(self) -> Any:
        return on_host(np.trace, self)

    @_also_in_kernels
    def determinant(self) -> Any:
        return on_host(np.linalg.det, self)

    @_also_in_kernels
    def inverse(self) -> Any:
        return on_host(np.linalg.inv, self)

    @_also_in_kernels
    def dot(self, other: Any) -> Any:
        return on_host(_counting(np.dot), self, other)

    @_also_in_kernels
    def cross(self, other: Any) -> Any:
        return self[0] * other[1] - self[1] * other[0] if self.n == 2 else on_host(_counting(np.cross), self, other)

    @_also_in_kernels
    def outer_product(self, other: Any) -> Any:
        return on_host(np.outer, self, other)

    @_also_in_kernels
    def norm_sqr(self) -> Any:
        return (self * self).sum()

    @_also_in_kernels
    def norm(self, eps: float = 0) -> Any:
        return on_host(np.sqrt, self.norm_sqr() + eps)

    @_also_in_kernels
    def norm_inv(self, eps: float = 0) -> Any:
        return on_host(np.reciprocal, self.norm(eps))

    @_also_in_kernels
    def normalized(self, eps: float = 0) -> Any:
        return self / (self.norm() + eps)

    @_also_in_kernels
    def sum(self) -> Any:
        return on_host(np.sum, self)

    @_also_in_kernels
    def min(self) -> Any:
        return on_host(np.min, self)

    @_also_in_kernels
    def max(self) -> Any:
        return on_host(np.max, self)

    @_also_in_kernels
    def all(self) -> Any:
        return on_host(np.all, self)

    @_also_in_kernels
    def any(self) -> Any:
        return on_host(np.any, self)


class Vector(Matrix):
    """A small vector, from a list of numbers."""

    __slots__ = ()

    @staticmethod
    def field(n: int, dtype: ScalarType, *args: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        return _type_of((n,), dtype).field(*args, **kwargs)

    @staticmethod
    def ndarray(n: int, dtype: ScalarType, shape: int | Sequence[int], **kwargs: Any) -> Any:  # type: ignore[override]
        return _type_of((n,), dtype).ndarray(shape, **kwargs)


def from_components(kind: _native.ValueType, components: Iterator[Any]) -> Any:
    """A number, a vector or a matrix, from as many of the components as it has. A complex number has two."""
    dtype, shape = scalar_of(kind), kind.shape
    if shape:
        return Matrix._of(np.fromiter(components, dtype._numpy, math.prod(shape)).reshape(shape), dtype)
    return complex(next(components), next(components)) if dtype._numpy.kind == "c" else next(components)


def _type_of(shape: tuple[int, ...], dtype: ScalarType) -> Any:
    from raddle._compound_types import MatrixType

    return MatrixType(shape, dtype)


def _subscript(index: Any) -> tuple[Any, ...]:
    """A list or a vector counts as several indices."""
    return tuple(index) if isinstance(index, tuple | list | Matrix) else (index,)


def _filled(value: int, dtype: ScalarType, shape: tuple[int, ...]) -> Any:
    if _native.is_tracing():
        return _native.coerce(value, _native.ValueType(dtype, shape))
    return Matrix(np.full(shape, value), dtype)
