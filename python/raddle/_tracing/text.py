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

_PERCENT_FIELD = re.compile(r"%([-+ #0]*\d*(?:\.\d+)?)([a-zA-Z%])")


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
    for literal, name, spec, _ in formatter.parse(template):
        parts.append(literal)
        if name is None:
            continue
        if name[:1] in ("", ".", "["):
            name, automatic = f"{automatic}{name}", automatic + 1
        parts.append(text_of(formatter.get_field(name, args, kwargs)[0], spec or ""))
    return joined(parts).simplified()


def with_percents(template: str, operand: Any) -> Text | str:
    """`template % operand`."""
    values = list(operand) if isinstance(operand, tuple) else [operand]
    tail, *fields = _PERCENT_FIELD.split(template)
    if len(values) != sum(kind != "%" for kind in fields[1::3]):
        raise RaddleTypeError(f"the fields of {template!r} do not match its {len(values)} values")
    parts: list[Any] = [tail]
    for flags, kind, literal in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
        spec = flags.replace("-", "<") + ("" if kind in "sr" else kind)
        parts += ["%" if kind == "%" else text_of(values.pop(0), spec), literal]
    return joined(parts).simplified()


def print_in_kernel(*values: Any, sep: str | None = None, end: str | None = None) -> None:
    _native.print((joined(values, " " if sep is None else sep) + ("\n" if end is None else end)).pieces)
