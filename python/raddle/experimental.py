"""Where Taichi once had `real_func`."""

from raddle._real_func import real_func

__all__ = ["real_func"]
