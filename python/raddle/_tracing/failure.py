"""Turning whatever goes wrong while tracing into one error that shows the user's lines."""

import ast
import os

import numpy as np

from raddle._excerpts import chain
from raddle._tracing.source import Source
from raddle.errors import RaddleCompilationError, RaddleError, RaddleIndexError, RaddleNameError, RaddleTypeError

_HIDDEN_FOLDERS = (os.path.dirname(os.path.dirname(__file__)) + os.sep, os.path.dirname(np.__file__) + os.sep)
_KINDS = ((NameError, RaddleNameError), (TypeError, RaddleTypeError), (IndexError, RaddleIndexError))


class TracingError(Exception):
    """An exception on its way out of the tracer, gathering a location in each function that it leaves."""

    def __init__(self, cause: Exception) -> None:
        self.cause = cause
        self.sites: list[tuple[Source, ast.expr | ast.stmt]] = []
        self.last_frame: object = None

    def _python_frames(self) -> list[str]:
        """Where a plain Python function failed, if the kernel called one. Innermost first."""
        import traceback

        frames = reversed(traceback.extract_tb(self.cause.__traceback__))
        return [
            f'  File "{frame.filename}", line {frame.lineno}, in {frame.name}\n    {frame.line}'
            for frame in frames
            if not frame.filename.startswith(_HIDDEN_FOLDERS)
        ]

    def for_user(self) -> RaddleError:
        kind: type[RaddleError]
        if isinstance(self.cause, RaddleError):
            kind, message = type(self.cause), str(self.cause)
        elif isinstance(self.cause, RecursionError):
            kind = RaddleCompilationError
            message = "this is nested too deeply to compile within Python's recursion limit; split it up with locals"
            if len({source for source, _ in self.sites}) < len(self.sites):
                message = (
                    "funcs are inlined, so their recursion must end while compiling, within Python's recursion limit"
                )
            elif self._python_frames():
                message = "a Python function that the kernel calls recurses too deeply"
        else:
            kind = next((ours for theirs, ours in _KINDS if isinstance(self.cause, theirs)), RaddleCompilationError)
            message = f"{type(self.cause).__name__}: {self.cause}"
        places = self._python_frames() + [source.describe(node) for source, node in self.sites]
        return kind(message + chain(places))


def locate(error: Exception, frame: object, source: Source, node: ast.expr | ast.stmt) -> TracingError:
    """Only the innermost node of each frame is recorded."""
    failure = error if isinstance(error, TracingError) else TracingError(error)
    if failure.last_frame is not frame:
        failure.last_frame = frame
        failure.sites.append((source, node))
    return failure.with_traceback(None)
