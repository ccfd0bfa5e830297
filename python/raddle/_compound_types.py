"""Vector, matrix and struct types."""

import math
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from raddle import _native
from raddle._dtypes import DataType, ScalarType, is_scalar_type
from raddle._matrix import Matrix
from raddle._runtime import resolve
from raddle._struct import Struct, matching
from raddle.errors import RaddleArgumentError, RaddleTypeError

if TYPE_CHECKING:
    from raddle._field import Field
    from raddle._ndarray import Ndarray
    from raddle._struct_field import StructField


class MatrixType:
    """A vector or matrix type. Calling it makes a value: one scalar is broadcast, and several parts are joined."""

    def __init__(self, shape: tuple[Any, ...], dtype: ScalarType | None) -> None:
        # An ndarray annotation may leave any of these open with None.
        self._shape, self._dtype = shape, dtype
        self.n, self.m = (*shape, 1)[:2]
        self.ndim = len(shape)

    @property
    def dtype(self) -> DataType:
        return resolve(self._dtype)

    @property
    def tensor_type(self) -> "MatrixType":
        return self

    def get_shape(self) -> tuple[Any, ...]:
        return self._shape

    def to_string(self) -> str:
        return repr(self)

    def __call__(self, *parts: Any) -> Any:
        if _native.is_tracing():
            if self.ndim == 1 and len(parts) == 1 and isinstance(parts[0], list | tuple) and len(parts[0]) > 1:
                parts = tuple(parts[0])
            values = [_native.as_expr(part).cast(self.dtype) for part in parts]
            if len(values) == 1 and not values[0].get_shape():
                return _native.coerce(values[0], value_type(self))
            return _native.compose(self._shape, values)
        if len(parts) == 1 and np.ndim(parts[0]) == 0:
            return Matrix(np.full(self._shape, parts[0]), self.dtype)
        entries = [entry for part in parts for entry in self.dtype._unconverted(part).ravel().tolist()]
        if len(entries) != math.prod(self._shape):
            raise RaddleTypeError(f"{self} has {math.prod(self._shape)} components, but got {len(entries)}")
        return Matrix(self.dtype._unconverted(entries).reshape(self._shape), self.dtype)

    def _for_field(self, ndim: int | None) -> "MatrixType":
        """A field may be given a type for each component, all the same, and a column may ask to be a vector."""
        scalars = set(map(resolve, np.ravel(np.array(self._dtype, object))))
        if len(scalars) != 1 or ndim not in (None, self.ndim, 1 if self.m == 1 else 2):
            raise RaddleArgumentError("the components of a field must have one type, and ndim must fit their shape")
        return MatrixType(self._shape[:ndim], scalars.pop())

    def field(self, *args: Any, **kwargs: Any) -> "Field":
        from raddle._creation import field

        result: Field = field(self, *args, **kwargs)
        return result

    def ndarray(self, shape: int | Sequence[int], **kwargs: Any) -> "Ndarray":
        from raddle._creation import make_ndarray

        result: Ndarray = make_ndarray(self, shape, **kwargs)
        return result

    def __repr__(self) -> str:
        arguments = ", ".join(map(str, (*self._shape, self._dtype and self.dtype)))
        return f"{'vector' if self.ndim == 1 else 'matrix'}({arguments})"


class StructType:
    """A struct type. Calling it makes a value from members, by position or by name; those left out are zero."""

    def __init__(self, members: Mapping[str, Any], methods: type = object) -> None:
        if not members:
            raise RaddleTypeError("a struct needs at least one member")
        for name, kind in members.items():
            if not (is_value_type(kind) or isinstance(kind, StructType)):
                raise RaddleTypeError(f"the member '{name}' must be a scalar, vector, matrix or struct, not {kind!r}")
        self.members, self._class = dict(members), methods

    def __call__(self, /, *args: Any, **kwargs: Any) -> Struct:
        if len(args) == 1 and not kwargs and isinstance(args[0], Struct) and args[0]._type is self:
            return self._cast(args[0])
        if len(args) > len(self.members):
            raise RaddleTypeError(f"{self} has {len(self.members)} members, but got {len(args)}")
        given = dict(zip(self.members, args, strict=False))
        for name in kwargs:
            if name in given or name not in self.members:
                raise RaddleTypeError(f"{self} {'got two values for' if name in given else 'has no member'} '{name}'")
        return self._cast(dict.fromkeys(self.members, 0) | given | kwargs)

    def _cast(self, value: Any) -> Struct:
        """A copy of a struct or dict with the same names, converted to this type."""
        pairs = zip(self.members, matching(value, self.members), strict=True)
        return Struct._of({name: self._member(name, item) for name, item in pairs}, self)

    def _member(self, name: str, value: Any) -> Any:
        kind = self.members[name]
        if isinstance(kind, StructType):
            return kind._cast(dict.fromkeys(kind.members, value) if isinstance(value, int | float) else value)
        if isinstance(kind, MatrixType):
            return kind(value)
        dtype = resolve(kind)
        if _native.is_tracing():
            return _native.coerce(dtype(value), value_type(dtype))
        if dtype._numpy.kind == "c" and isinstance(value, int | float | complex | np.generic):
            return complex(value)
        if not isinstance(value, int | float | np.generic):
            raise RaddleTypeError(f"the member '{name}' is {dtype}, but got {value!r}")
        return {"f": float, "b": bool}.get(dtype._numpy.kind, int)(value)

    def cast(self, struct: Any) -> Struct:
        return self._cast(struct)

    def filled_with_scalar(self, value: float) -> Struct:
        return self._cast(dict.fromkeys(self.members, value))

    @property
    def methods(self) -> dict[str, Any]:
        return {name: item for name, item in vars(self._class).items() if callable(item) and name[:2] != "__"}

    def _leaf_types(self) -> Iterator[_native.ValueType]:
        for kind in self.members.values():
            yield from kind._leaf_types() if isinstance(kind, StructType) else [value_type(kind)]

    def _assemble(self, make: Callable[["StructType", dict[str, Any]], Any], leaves: Iterator[Any]) -> Any:
        """Nests something for each of the `_leaf_types` as the members are."""
        members = {
            name: kind._assemble(make, leaves) if isinstance(kind, StructType) else next(leaves)
            for name, kind in self.members.items()
        }
        return make(self, members)

    def _numpy_dtype(self) -> np.dtype[Any]:
        def describe(kind: Any) -> Any:
            if isinstance(kind, StructType):
                return kind._numpy_dtype()
            return (kind.dtype._numpy, kind._shape) if isinstance(kind, MatrixType) else resolve(kind)._numpy

        return np.dtype([(name, describe(kind)) for name, kind in self.members.items()], align=True)

    def field(self, shape: int | Sequence[int] | None = None, **kwargs: Any) -> "StructField":
        from raddle._creation import field

        result: StructField = field(self, shape, **kwargs)
        return result

    def ndarray(self, shape: int | Sequence[int], **kwargs: Any) -> Any:
        from raddle._creation import make_ndarray

        return make_ndarray(self, shape, **kwargs)

    def __deepcopy__(self, memo: object) -> "StructType":
        """Types are compared by identity."""
        return self

    def __reduce__(self) -> tuple[Any, ...] | str:
        """A dataclass goes by its name, which `pickle` checks as it saves."""
        return (unnamed_struct, (self.members, None)) if self._class is object else self._class.__qualname__

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._class, name)

    def __repr__(self) -> str:
        return f"struct({', '.join(self.members)})" if self._class is object else self._class.__name__


_UNNAMED_STRUCTS: weakref.WeakValueDictionary[object, StructType] = weakref.WeakValueDictionary()


def unnamed_struct(members: Mapping[str, Any], methods: Mapping[str, Any] | None) -> StructType:
    """One type for equal descriptions, so that fields of it are twins."""
    made = StructType(members, type("Struct", (), dict(methods)) if methods else object)
    # As written, since `float` follows the default type and `f32` does not.
    spelling = tuple(
        (name, (kind._shape, kind._dtype) if isinstance(kind, MatrixType) else kind) for name, kind in members.items()
    )
    return made if methods else _UNNAMED_STRUCTS.setdefault((spelling, *map(repr, made._leaf_types())), made)


def is_value_type(annotation: object) -> bool:
    return isinstance(annotation, MatrixType) or is_scalar_type(annotation)


def value_type(annotation: object) -> _native.ValueType:
    if isinstance(annotation, MatrixType):
        return _native.ValueType(annotation.dtype, annotation._shape)
    return _native.ValueType(resolve(annotation), ())
