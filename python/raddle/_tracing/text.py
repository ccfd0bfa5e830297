"""Strings with run-time values in them, for `print` and `assert`."""

import re
import string
from collections.abc import Iterable
from typing import Any

import numpy as np

from raddle import _native
from raddle._matrix import Matrix
from raddle._struct import Struct
from raddle.errors import RaddleTypeError

_PERCENT_FIELD = re.compile(r"%([-+ #0]*)(\d*(?:\.\d+)?)([a-zA-Z%])")


class Text:
    """Pieces of literal text, each perhaps followed by a value and its format."""

    def __init__(self, pieces: Iterable[tuple[str, Any, str]]) -> None:
        self.pieces = list(pieces)

    def __add__(self, other: "Text | str") -> "Text":
        return joined([self, other])

    def __radd__(self, other: str) -> "Text":
        return joined([other, self])

    def simplified(self) -> "Text | str":
        """A plain string, if nothing in it waits for run time."""
        is_plain = all(value is None for _, value, _ in self.pieces)
        return "".join(text for text, _, _ in self.pieces) if is_plain else self


def text_of(value: Any, spec: str = "") -> Text:
    if isinstance(value, Text):
        return value
    if isinstance(value, _native.Value | Matrix | float | complex | np.inexact | bool):
        return Text([("", _native.as_expr(value), re.sub("[iu]$", "d", spec))])
    if isinstance(value, Struct):
        return "{" + joined([f"'{name}': " + text_of(item, spec) for name, item in value._members.items()], ", ") + "}"
    if isinstance(value, list | tuple):
        return "[" + joined([text_of(item, spec) for item in value], ", ") + "]"
    return Text([(format(value, spec), None, "")])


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
    _native.print((joined(values, " " if sep is None else sep) + ("\n" if end is None else end)).pieces)
