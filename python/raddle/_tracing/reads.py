"""What a trace takes from Python. Taichi traces a kernel again for each field, and then sees what has changed since,
so a new field shares the trace of its twin only if none of this has. Any doubt costs only another trace."""

import weakref
from collections.abc import Callable
from contextvars import ContextVar
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from raddle._argpack import ArgPack
from raddle._cells import Cells
from raddle._matrix import Matrix
from raddle._native import Value
from raddle._storage import Element, Storage
from raddle._struct import Struct

#: Those of the trace under way, if other fields may share it.
current_reads: ContextVar["Reads | None"] = ContextVar("current_reads", default=None)

#: Comparing more values would cost more than tracing again.
_MOST_VALUES = 10_000
#: Their functions depend only on their arguments, and their objects are compared whole or never change.
_KNOWN_PACKAGES = {"raddle", "builtins", "math", "numpy", "operator", "_operator"}
_FINDS_OTHER_VALUES = {id(function) for function in (getattr, hasattr, vars, globals, eval, next)}
_SCALARS = (int, float, complex, str, bytes, range, np.generic, type(None))
_COMPARED_WHOLE = (*_SCALARS, list, tuple, dict, set, SimpleNamespace)


class _NotComparableError(Exception):
    pass


def _is_known(module: str) -> bool:
    return module.partition(".")[0] in _KNOWN_PACKAGES and not module.startswith("numpy.random")


def _module_of(owner: object) -> str:
    if isinstance(owner, ModuleType):
        return owner.__name__
    return (owner if isinstance(owner, type) else type(owner)).__module__


def _outer_value(function: FunctionType, name: str) -> Any:
    if name not in function.__code__.co_freevars:
        return function.__globals__[name]
    return (function.__closure__ or ())[function.__code__.co_freevars.index(name)].cell_contents


class _Fingerprints:
    """Makes objects that are equal for values that a trace cannot tell apart. They keep nothing of the user's alive."""

    def __init__(self) -> None:
        self._budget = _MOST_VALUES
        #: For each object whose address is in a fingerprint, a function that gives None once it has died.
        self.references: list[Callable[[], Any]] = []

    def __call__(self, value: Any) -> object:
        self._budget -= value.size if isinstance(value, np.ndarray) else 1
        if self._budget < 0 or isinstance(value, Value | Element):
            raise _NotComparableError
        if isinstance(value, _SCALARS):
            return type(value), repr(value)
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return value.dtype, value.shape, value.tobytes()
        if isinstance(value, Matrix):
            return value._dtype, self(value._entries)
        if isinstance(value, Struct):
            return self([value._type, value._members])
        if isinstance(value, MethodType):
            return self([value.__func__, value.__self__])
        if isinstance(value, SimpleNamespace):
            return self([vars(value)])
        if isinstance(value, list | tuple | dict | set):
            return type(value), list(map(self, value.items() if isinstance(value, dict) else value))
        return self._identify(value)

    def _identify(self, value: object) -> int:
        has_items = not isinstance(value, type) and (hasattr(value, "__getitem__") or hasattr(value, "__iter__"))
        if has_items and not isinstance(value, Cells):
            raise _NotComparableError
        try:
            self.references.append(weakref.ref(value))
        except TypeError:
            if not _is_known(type(value).__module__):
                raise _NotComparableError from None
            self.references.append(lambda: value)
        return id(value)


class _Read(NamedTuple):
    get: Callable[[Any, str], Any]
    owner: weakref.ref[Any]
    name: str
    fingerprint: object


class Reads:
    """The templates, globals, variables of closures and attributes that one trace read."""

    def __init__(self, templates: list[Any]) -> None:
        self._fingerprint = _Fingerprints()
        self._reads: dict[tuple[object, int, str], _Read] = {}
        self._stand_ins: set[int] = set()
        self._is_complete = True
        try:
            self._templates = self._fingerprint(templates)
        except (_NotComparableError, RecursionError):
            self._is_complete = False

    def note_stand_in(self, pack: object) -> None:
        """Its members come from the launch's arguments."""
        self._stand_ins.add(id(pack))

    def note_function(self, function: FunctionType) -> None:
        for name in "__defaults__", "__kwdefaults__":
            if defaults := getattr(function, name):
                self._note(getattr, function, name, defaults)

    def note_name(self, function: FunctionType, name: str, value: Any) -> None:
        self._note(_outer_value, function, name, value)

    def note_attribute(self, owner: Any, name: str, value: Any) -> None:
        if id(owner) in self._stand_ins:
            return
        if type(owner) is super:
            self._is_complete &= isinstance(value, MethodType)
        elif isinstance(owner, Storage | ArgPack):
            if name in vars(owner):
                self._note(getattr, owner, name, value)
        elif not _is_known(_module_of(owner)) and not isinstance(owner, _COMPARED_WHOLE):
            self._note(getattr, owner, name, value)

    def note_call(self, callee: Any) -> None:
        module = getattr(callee, "__module__", None) or type(getattr(callee, "__self__", callee)).__module__
        self._is_complete &= _is_known(module) and id(callee) not in _FINDS_OTHER_VALUES

    def _note(self, get: Callable[[Any, str], Any], owner: object, name: str, value: Any) -> None:
        key = get, id(owner), name
        if not self._is_complete or key in self._reads:
            return
        try:
            self._reads[key] = _Read(get, weakref.ref(owner), name, self._fingerprint(value))
        except (_NotComparableError, RecursionError, TypeError):
            self._is_complete = False

    def are_unchanged(self, templates: list[Any]) -> bool:
        """Whether tracing again would surely read the same."""
        if not self._is_complete or any(reference() is None for reference in self._fingerprint.references):
            return False
        fingerprint = _Fingerprints()
        try:
            return fingerprint(templates) == self._templates and all(
                fingerprint(read.get(read.owner(), read.name)) == read.fingerprint for read in self._reads.values()
            )
        except Exception:  # The new trace will report it, with its line.
            return False
