"""Struct types written as classes."""

import inspect
import sys

from raddle._compound_types import StructType
from raddle._func import Func
from raddle._tracing.source import enclosing_locals
from raddle.errors import RaddleSyntaxError


def dataclass(cls: type) -> StructType:
    """Makes a struct type from a class's annotations. Its funcs are methods, which may change `self`."""
    caller, texts = sys._getframe(1), [text for text in inspect.get_annotations(cls).values() if isinstance(text, str)]
    scope = {**enclosing_locals(caller.f_code, texts), **caller.f_locals, **vars(cls)} if texts else None
    members = inspect.get_annotations(cls, locals=scope, eval_str=True)
    for name in members:
        if name in vars(cls):
            raise RaddleSyntaxError(f"'{cls.__name__}.{name}' cannot have a default; members start at zero")
    for base in cls.__mro__:
        for attribute in vars(base).values():
            if isinstance(attribute, Func):
                attribute.changes_self = True
    kind = StructType(members, cls)
    kind.__module__ = cls.__module__
    return kind
