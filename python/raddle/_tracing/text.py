"""Strings with run-time values in them, for `print` and `assert`."""

import re
import string
from collections.abc import Iterable
from typing import Any

import numpy as np

from raddle import _native
from raddle._matrix import Matrix
from raddle._struct import Struct, members_of
from raddle.errors import RaddleTypeError

_PERCENT_FIELD = re.compile(r"%([-+ #0]*)(\d*(?:\.\d+)?)([a-zA-Z%])")


class Text:
    """Pieces of literal text, each perhaps followed by a value and its format."""

    def __init__(self, pieces: Iterable[tuple[str, Any, str]]) -> None:
        self.pieces = list(pieces)

    def __add__(self, other: "Text | str") -> "Text | str":
        return joined([self, other]).simplified()

    def __radd__(self, other: str) -> "Text | str":
        return joined([other, self]).simplified()

    def __str__(self) -> str:
        return "".join(text + ("" if value is None else _formatted(value, spec)) for text, value, spec in self.pieces)

    def simplified(self) -> "Text | str":
        """A string, if nothing in it waits for run time."""
        values = [value for _, value, _ in self.pieces if value is not None]
        if _native.is_runtime(values):
            return self
        return _KnownText(self.pieces) if values else str(self)


class _KnownText(Text, str):  # type: ignore[misc]
    """Python's own string to whatever reads it while compiling. Printed, its numbers look as a kernel's do."""

    def __new__(cls, pieces: list[tuple[str, Any, str]]) -> "_KnownText":
        return str.__new__(cls, str(Text(pieces)))


def _formatted(value: Any, spec: str) -> str:
    if isinstance(value, Matrix) and spec:
        return np.array2string(value.to_numpy(), formatter={"all": lambda entry: format(entry, spec)})
    return str(value) if isinstance(value, _native.Value) else format(value, spec)


def text_of(value: Any, spec: str = "") -> Text:
    if isinstance(value, Text) and not spec:
        return value
    if type(value) is Text:
        raise RaddleTypeError("text that holds run-time values takes no format; format each value instead")
    if isinstance(value, _native.Value | Matrix | float | complex | np.inexact | bool):
        return Text([("", value, re.sub("[iu]$", "d", spec))])
    if isinstance(value, Struct) or (isinstance(value, dict) and _holds_runtime(value)):
        entries = [joined([f"{name!r}: ", text_of(item, spec)]) for name, item in members_of(value).items()]
        return joined(["{", joined(entries, ", "), "}"])
    if isinstance(value, list | tuple):
        return joined(["[", joined([text_of(item, spec) for item in value], ", "), "]"])
    return Text([(format(value, spec), None, "")])


def _holds_runtime(value: Any) -> bool:
    if isinstance(value, dict | Struct):
        value = list(members_of(value).values())
    return any(map(_holds_runtime, value)) if isinstance(value, list | tuple) else _native.is_runtime(value)


def joined(values: Iterable[Any], separator: str = "") -> Text:
    pieces: list[tuple[str, Any, str]] = []
    for number, value in enumerate(values):
        pieces += [(separator if number else "", None, ""), *text_of(value).pieces]
    return Text(pieces)


def with_braces(template: str, /, *args: Any, **kwargs: Any) -> Text | str:
    """`template.format(*args, **kwargs)`."""
    formatter, parts, automatic = string.Formatter(), list[Any](), 0
    for literal, name, spec, conversion in formatter.parse(template):
        parts.append(literal)
        if name is None:
            continue
        if name[:1] in ("", ".", "["):
            name, automatic = f"{automatic}{name}", automatic + 1
        value = formatter.get_field(name, args, kwargs)[0]
        parts.append(text_of(repr(value) if isinstance(value, str) and conversion == "r" else value, spec or ""))
    return joined(parts).simplified()


def with_percents(template: str, operand: Any) -> Text | str:
    """`template % operand`."""
    values = list(operand) if isinstance(operand, tuple) else [operand]
    tail, *fields = _PERCENT_FIELD.split(template)
    if len(values) != sum(kind != "%" for kind in fields[2::4]):
        raise RaddleTypeError(f"the fields of {template!r} do not match its {len(values)} values")
    parts: list[Any] = [tail]
    for flags, size, kind, literal in zip(*(fields[start::4] for start in range(4)), strict=True):
        parts += ["%" if kind == "%" else _percent_field(values.pop(0), flags, size, kind), literal]
    return joined(parts).simplified()


def _percent_field(value: Any, flags: str, size: str, kind: str) -> Text | str:
    if isinstance(value, str | int | np.integer) and not isinstance(value, bool):
        return f"%{flags}{size}{kind}" % value
    # Unlike `%`, a format takes its flags in one order.
    ordered = "".join(flag for flag in "-+ #0" if flag in flags).replace("-", "<")
    return text_of(value, ordered + size + ("" if kind in "sr" else kind))


def print_in_kernel(*values: Any, sep: str | None = None, end: str | None = None) -> None:
    _native.print(joined([joined(values, " " if sep is None else sep), "\n" if end is None else end]).pieces)
