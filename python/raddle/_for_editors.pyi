"""How editors and type checkers see the names that Python's typing cannot describe as they are.

A scalar type passes for the Python type whose values it takes. Vectors derive from `Any`, since in a kernel they mix
with scalars and lists.
"""

from collections.abc import Callable, Sequence
from typing import Any, Self, TypeAlias, TypeVar, dataclass_transform, overload

from raddle import _matrix
from raddle._compound_types import MatrixType, StructType
from raddle._dtypes import ScalarType
from raddle._field import MatrixField, ScalarField
from raddle._ndarray import Ndarray
from raddle._struct_field import StructField

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Class = TypeVar("_Class", bound=type)
_Shape: TypeAlias = int | Sequence[int]

u1: TypeAlias = bool
uint1: TypeAlias = bool
i8: TypeAlias = int
u8: TypeAlias = int
int8: TypeAlias = int
uint8: TypeAlias = int
i16: TypeAlias = int
u16: TypeAlias = int
int16: TypeAlias = int
uint16: TypeAlias = int
i32: TypeAlias = int
u32: TypeAlias = int
int32: TypeAlias = int
uint32: TypeAlias = int
i64: TypeAlias = int
u64: TypeAlias = int
int64: TypeAlias = int
uint64: TypeAlias = int
f16: TypeAlias = float
bf16: TypeAlias = float
f32: TypeAlias = float
f64: TypeAlias = float
float16: TypeAlias = float
bfloat16: TypeAlias = float
float32: TypeAlias = float
float64: TypeAlias = float
complex64: TypeAlias = complex
complex128: TypeAlias = complex

def kernel(function: _Function) -> _Function:
    """Makes a function whose outermost `for` loops run in parallel on the device. Its first call compiles it."""

def func(function: _Function) -> _Function:
    """Makes a function that kernels and other funcs can call. It is inlined."""

def pyfunc(function: _Function) -> _Function:
    """Makes a func that Python can call too."""

def real_func(function: _Function) -> _Function:
    """Makes a func that may recurse at run time."""

@dataclass_transform()
def dataclass(cls: _Class) -> _Class:
    """Makes a struct type from a class's annotations. Its funcs are methods, which may change `self`."""

class Matrix(_matrix.Matrix, Any):  # type: ignore[misc]
    @staticmethod
    def field(
        n: int, m: int, dtype: ScalarType, shape: _Shape | None = None, *args: Any, **kwargs: Any
    ) -> MatrixField: ...

class Vector(_matrix.Vector, Any):  # type: ignore[misc]
    @staticmethod
    def field(n: int, dtype: ScalarType, shape: _Shape | None = None, *args: Any, **kwargs: Any) -> MatrixField: ...  # type: ignore[override]

class _MatrixClass(MatrixType, type): ...

class _Sized(_matrix.Matrix, Any, metaclass=_MatrixClass):  # type: ignore[misc]
    def __new__(cls, *parts: Any) -> Self: ...
    @staticmethod
    def field(shape: _Shape | None = None, *args: Any, **kwargs: Any) -> MatrixField: ...  # type: ignore[override]
    @staticmethod
    def ndarray(shape: _Shape, **kwargs: Any) -> Ndarray: ...  # type: ignore[override]

vec2: TypeAlias = _Sized
vec3: TypeAlias = _Sized
vec4: TypeAlias = _Sized
ivec2: TypeAlias = _Sized
ivec3: TypeAlias = _Sized
ivec4: TypeAlias = _Sized
uvec2: TypeAlias = _Sized
uvec3: TypeAlias = _Sized
uvec4: TypeAlias = _Sized
mat2: TypeAlias = _Sized
mat3: TypeAlias = _Sized
mat4: TypeAlias = _Sized

@overload
def field(dtype: MatrixType, shape: _Shape | None = None, *args: Any, **kwargs: Any) -> MatrixField: ...
@overload
def field(dtype: ScalarType, shape: _Shape | None = None, *args: Any, **kwargs: Any) -> ScalarField: ...
@overload
def field(dtype: StructType | type, shape: _Shape | None = None, *args: Any, **kwargs: Any) -> StructField: ...
