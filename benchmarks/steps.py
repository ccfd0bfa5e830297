"""Timing the workloads on Raddle alone, in this process."""

import importlib
import sys
import time
from collections.abc import Callable
from types import ModuleType

import raddle as ti


def start(arch: str, **options: object) -> ModuleType:
    """Gives the module of workloads, on a fresh device."""
    ti.init(getattr(ti, arch), offline_cache=False, enable_fallback=False, **options)
    sys.modules["taichi"] = ti
    return importlib.import_module("workloads")


def best_seconds(step: Callable[[], object], seconds: float = 0.3, batches: int = 7) -> float:
    """Of the best batch, after a step to compile and one to size the batches."""

    def timed(steps: int) -> float:
        ti.sync()
        began = time.perf_counter()
        for _ in range(steps):
            step()
        ti.sync()
        return (time.perf_counter() - began) / steps

    timed(1)
    sized = timed(1)
    steps = max(1, int(seconds / max(batches, 1) / sized))
    return min([sized, *(timed(steps) for _ in range(batches))])
