"""Taichi's names that Raddle lacks. Using one says so, and `hasattr` still answers no."""

from typing import Any, NoReturn

from raddle.errors import RaddleUnsupportedError

_NAMES = {
    "CUPTI's metrics are not supported": """profiler.CuptiMetric profiler.collect_kernel_profiler_metrics
        profiler.get_predefined_cupti_metrics profiler.set_kernel_profiler_metrics
        profiler.set_kernel_profiler_toolkit""",
    "GGUI is not supported; GUI opens a window": "ui",
    "it is Taichi's implementation; cfg has the options that init chose": "lang",
    "textures are not supported": "Texture Format types.texture types.rw_texture",
    "compute graphs are not supported": "graph",
    "Taichi's ahead-of-time modules are not supported; deploy saves Raddle's own": "aot DeviceCapability",
}


def missing_name(module: str, name: str) -> NoReturn:
    """What a module's `__getattr__` does."""
    path = f"{module}.{name}".removeprefix("raddle.")
    for reason, names in _NAMES.items():
        if path in names.split():
            raise RaddleUnsupportedError(f"Raddle has no '{path}': {reason}")
    raise AttributeError(f"module '{module}' has no attribute '{name}'")


class _Member:
    def __init__(self, reason: str) -> None:
        self._reason = reason

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        raise RaddleUnsupportedError(f"Raddle has no '{self._name}': {self._reason}")


class MissingMembers:
    """Of fields, ndarrays and levels."""

    to_paddle, from_paddle = (_Member("Paddle is not supported; use to_numpy and from_numpy") for _ in range(2))
