"""Telling the user's frames from ours, so that errors and warnings point at the user's lines."""

import functools
import sys
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any, TypeVar, cast

from raddle.errors import RaddleError

Function = TypeVar("Function", bound=Callable[..., Any])


def _is_ours(frame: FrameType) -> bool:
    name: str = frame.f_globals.get("__name__", "")
    return name.startswith("raddle.")


def _nearest_of_user() -> tuple[FrameType, int]:
    """With its level, counting the function that called our caller as 1."""
    frame, level = sys._getframe(1), 0
    while _is_ours(frame) and frame.f_back is not None:
        frame, level = frame.f_back, level + 1
    return frame, level


def level_of_user() -> int:
    """The `stacklevel` at which the caller's warning names the nearest line outside Raddle."""
    return _nearest_of_user()[1]


def file_of(code: CodeType) -> str:
    """Its name as C++ can take it, even if that is not UTF-8."""
    return code.co_filename.encode(errors="backslashreplace").decode()


def line_of_user() -> tuple[str, int]:
    """The file and the number of that line."""
    frame, _ = _nearest_of_user()
    return file_of(frame.f_code), frame.f_lineno


def hides_frames(function: Function) -> Function:
    """Our own errors leave the function without the frames that they came through inside Raddle."""

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        try:
            return function(*arguments, **keywords)
        except RaddleError as error:
            while error.__traceback__ is not None and _is_ours(error.__traceback__.tb_frame):
                error.__traceback__ = error.__traceback__.tb_next
            raise  # Unlike `raise error`, this does not add our frame again.

    return cast(Function, call)
