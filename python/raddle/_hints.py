"""Taichi's hints to its compiler. None of them can change a result, and Raddle accepts them without acting on them."""

from typing import Any


def block_local(*fields: Any) -> None:
    """Has no effect."""


def mesh_local(*attributes: Any) -> None:
    """Has no effect."""


def cache_read_only(*fields: Any) -> None:
    """Has no effect."""


def assume_in_range(val: Any, base: Any, low: int, high: int) -> Any:
    """Gives `val`."""
    return val


def loop_unique(val: Any, covers: Any = None) -> Any:
    """Gives `val`."""
    return val
