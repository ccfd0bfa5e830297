"""What a trace takes from Python. Taichi traces a kernel again for each field, and then sees what has changed since,
so a new field shares the trace of its twin only if none of this has."""

import weakref
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from raddle import _native
from raddle._matrix import Matrix
from raddle._struct import Struct
from raddle._tracing.arguments import PACK_CLASSES

#: Those of the trace under way, if other fields may share it.
current_reads: ContextVar["Reads | None"] = ContextVar("current_reads", default=None)

#: Comparing a longer container would cost more than tracing again.
_MOST_ITEMS = 4096
#: Their functions depend only on their arguments, and their objects are compared whole or never change.
_KNOWN_PACKAGES = {"raddle", "builtins", "math", "numpy", "operator", "_operator"}
_FINDS_OTHER_VALUES = {id(function) for function in (getattr, hasattr, vars, globals, eval, next)}


class _NotComparableError(Exception):
    pass


def _is_known(module: str | None) -> bool:
    return module is None or module.partition(".")[0] in _KNOWN_PACKAGES


def _reference(item: Any) -> Callable[[], Any]:
    """Weak if it can be, so that a trace keeps no object of the user's alive."""
    try:
        return weakref.ref(item)
    except TypeError:
        return lambda: item


def _outer_value(function: FunctionType, name: str) -> Any:
    if name not in function.__code__.co_freevars:
        return function.__globals__[name]
    return (function.__closure__ or ())[function.__code__.co_freevars.index(name)].cell_contents


def _fingerprint(value: Any, named: list[object]) -> object:
    """Equal for values that a trace cannot tell apart. The objects whose addresses are in it are added to `named`."""
    if value is None or isinstance(value, int | float | complex | str | bytes | range | np.generic):
        return type(value), repr(value)
    if isinstance(value, np.ndarray) and value.size <= _MOST_ITEMS and not value.dtype.hasobject:
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, Matrix):
        return value._dtype, _fingerprint(value._entries, named)
    if isinstance(value, Struct):
        return _fingerprint([value._type, dict(value._members)], named)
    if isinstance(value, MethodType):
        return _fingerprint([value.__func__, value.__self__], named)
    if isinstance(value, list | tuple | dict | set) and len(value) <= _MOST_ITEMS:
        items = value.items() if isinstance(value, dict) else value
        return type(value), [_fingerprint(item, named) for item in items]
    kind = type(value)
    is_container = hasattr(kind, "__getitem__") or hasattr(kind, "__iter__")
    if _native.is_runtime(value) or (is_container and not kind.__module__.startswith("raddle")):
        raise _NotComparableError
    named.append(value)
    return id(value)


class Reads:
    """The globals, variables of closures and attributes that one trace read."""

    def __init__(self) -> None:
        self._values: dict[tuple[int, str], tuple[Callable[[Any, str], Any], Any, Any]] = {}
        self._sources: list[tuple[Callable[[Any, str], Any], Callable[[], Any], str, object]] = []
        self._templates: object = None
        self._named: list[Callable[[], Any]] = []
        self._is_complete = True

    def note_name(self, function: FunctionType, name: str, value: Any) -> None:
        self._values[id(function), name] = _outer_value, function, value

    def note_attribute(self, owner: Any, name: str, value: Any) -> None:
        kind = type(owner)
        module = owner.__name__ if kind is ModuleType else owner.__module__ if kind is type else kind.__module__
        if not _is_known(module) and kind not in PACK_CLASSES:
            self._values[id(owner), "." + name] = getattr, owner, value

    def note_call(self, callee: Any) -> None:
        if id(callee) in _FINDS_OTHER_VALUES or not _is_known(getattr(callee, "__module__", None)):
            self._is_complete = False

    def finish(self, templates: Iterable[Any]) -> None:
        """Keeps fingerprints in place of the values."""
        values, self._values = self._values, {}
        named: list[object] = []
        try:
            self._templates = _fingerprint(_containers(templates), named)
            for (_, name), (read, owner, value) in values.items():
                self._sources.append((read, _reference(owner), name.removeprefix("."), _fingerprint(value, named)))
        except (_NotComparableError, RecursionError):
            self._is_complete = False
        self._named = [_reference(item) for item in named]

    def are_unchanged(self, templates: Iterable[Any]) -> bool:
        """Whether tracing again would surely read the same."""
        if not self._is_complete or any(item() is None for item in self._named):
            return False
        try:
            return self._templates == _fingerprint(_containers(templates), []) and all(
                _fingerprint(read(owner(), name), []) == earlier for read, owner, name, earlier in self._sources
            )
        except Exception:  # The new trace will report it, with its line.
            return False


def _containers(templates: Iterable[Any]) -> list[Any]:
    """A template of these kinds counts by identity, whatever it holds by now."""
    return [item for item in templates if isinstance(item, list | dict | set | np.ndarray | Matrix | Struct)]
