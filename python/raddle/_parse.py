"""Parsing from any thread. Python 3.11's `ast.parse` raises `SystemError` if two threads are in it at once."""

import ast
import os
import threading

_lock = threading.RLock()


def _free_lock() -> None:
    global _lock
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_free_lock)


def parse(source: str) -> ast.Module:
    with _lock:
        return ast.parse(source)
