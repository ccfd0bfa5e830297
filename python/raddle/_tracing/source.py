"""A decorated function's text, syntax tree and annotations."""

import ast
import contextlib
import inspect
import linecache
import sys
from collections.abc import Callable
from types import CodeType, FrameType, FunctionType
from typing import Any

from raddle._cached import cached
from raddle._excerpts import excerpt
from raddle._frames import file_of
from raddle._native import parse
from raddle.errors import RaddleSyntaxError


class Source:
    """Takes at once what may change or vanish, and parses it only when it is first compiled."""

    def __init__(self, function: Callable[..., Any]) -> None:
        plain = inspect.unwrap(function)
        if not isinstance(plain, FunctionType) or plain.__name__ == "<lambda>":
            raise RaddleSyntaxError(f"only a function made by def can be compiled, but got {function!r}")
        self.function = plain
        self.name = plain.__name__
        self.file = file_of(plain.__code__)
        linecache.checkcache(plain.__code__.co_filename)
        self._lines = linecache.getlines(plain.__code__.co_filename, plain.__globals__)
        self._annotations = dict(plain.__annotations__)
        texts = [text for text in self._annotations.values() if isinstance(text, str)]
        self._annotation_scope = enclosing_locals(plain.__code__, texts) if texts else {}
        #: What to add to a node's line number to get the file's.
        self.line_offset = plain.__code__.co_firstlineno - 2

    @cached
    def definition(self) -> ast.FunctionDef:
        first = self.line_offset + 1
        if first >= len(self._lines):
            raise RaddleSyntaxError(f"the source of {self.name}() is not available; define it in a file or a notebook")
        last_with_code = max(line or 0 for _, _, line in self.function.__code__.co_lines())
        try:
            node = _parse_statement(self._lines, first, last_with_code)
        except (SyntaxError, IndexError):
            node = ast.Pass()
        definition = node.body[0] if isinstance(node, ast.If) else node
        if getattr(definition, "name", None) != self.function.__code__.co_name:
            raise RaddleSyntaxError(f"{self.file} has changed since Python read {self.name}() from it; run it again")
        if not isinstance(definition, ast.FunctionDef):
            raise RaddleSyntaxError(f"{self.name}() must be made by a plain def\n{self.describe()}")
        return definition

    @cached
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function)

    @cached
    def annotations(self) -> dict[str, Any]:
        return {name: self._resolve(annotation) for name, annotation in self._annotations.items()}

    def _resolve(self, annotation: object) -> object:
        if not isinstance(annotation, str):
            return annotation
        if annotation in self.function.__qualname__.split(".")[:-1]:
            return None  # A method's own class, which may be local, and is no type of the language.
        try:
            return eval(annotation, self.function.__globals__, self._annotation_scope)
        except (NameError, AttributeError) as error:
            raise RaddleSyntaxError(f"cannot read the annotation {annotation}: {error}\n{self.describe()}") from None

    @cached
    def cells(self) -> dict[str, Any]:
        return dict(zip(self.function.__code__.co_freevars, self.function.__closure__ or (), strict=True))

    def describe(self, node: ast.expr | ast.stmt | None = None) -> str:
        """The file, the line and its text, with the node underlined; with no node, the line of the `def`."""
        if node is None:
            number = self.line_offset + 2
            while number < len(self._lines) and not self._lines[number - 1].lstrip().startswith(("def", "async")):
                number += 1
        else:
            number = node.lineno + self.line_offset
        return excerpt(self.file, number, self.name, self._lines, node)


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip(" \t"))


def _parse_statement(lines: list[str], first: int, least_end: int) -> ast.stmt:
    """It ends before the first line that is indented no further and in no bracket or string. To try parsing there is
    many times faster than to tokenise in Python, as `inspect` would."""
    margin = _indentation(lines[first])
    # An `if` in front makes indented text parse, and leaves its columns as they are.
    head = "if 1:\n" if margin else "\n"
    for end in range(max(least_end, first + 1), len(lines)):
        if _indentation(lines[end]) <= margin and lines[end].lstrip()[:1] not in ("", "#"):
            with contextlib.suppress(SyntaxError):
                return parse(head + "".join(lines[first:end])).body[0]
    return parse(head + "".join(lines[first:])).body[0]


def enclosing_locals(code: CodeType, annotations: list[str]) -> dict[str, Any]:
    """The locals that postponed annotations name. No closure holds them, but their scopes are still running."""
    wanted = {name for text in annotations for name in compile(text, "<annotation>", "eval").co_names}
    found: dict[str, Any] = {}
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if any(constant is code for constant in frame.f_code.co_consts):
            code = frame.f_code
            if frame.f_locals is not frame.f_globals:
                found = {name: value for name, value in frame.f_locals.items() if name in wanted} | found
        frame = frame.f_back
    return found
