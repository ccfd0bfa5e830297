#!/usr/bin/env python3
"""What hand-written SIMD reaches on eight of the workloads: kernels.ispc on two threads. Needs `ispc` and `cc`."""

import ctypes
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

TARGET = sys.argv[1] if len(sys.argv) > 1 else "avx2-i32x16"


def uniform(count: int, low: float = 0.0, high: float = 1.0) -> np.ndarray:
    return np.random.default_rng(count).uniform(low, high, count).astype(np.float32)


def repeat(kernel: Callable[..., None], *arguments: object) -> None:
    for _ in range(10):
        kernel(*arguments)


CASES = {
    "triad": (1 << 24, lambda n: [uniform(n), uniform(n), uniform(n)]),
    "dot": (1 << 22, lambda n: [uniform(n), uniform(n), uniform(2)]),
    "stencil": (1024, lambda n: [uniform(n * n), uniform(n * n)]),
    "nbody": (4096, lambda n: [uniform(3 * n), uniform(3 * n)]),
    "mandelbrot": (768, lambda n: [uniform(n * n)]),
    "black_scholes": (
        1 << 20,
        lambda n: [uniform(n, 5, 30), uniform(n + 1, 1, 100), uniform(n + 2, 0.25, 10), uniform(n)],
    ),
    "raymarch": (384, lambda n: [uniform(n * n)]),
    "histogram": (1 << 22, lambda n: [uniform(n) * uniform(n + 1)[:n], uniform(512)]),
}

with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as pool:
    source = Path(__file__).with_name("kernels.ispc")
    subprocess.run(["ispc", "-O3", "--pic", "--woff", f"--target={TARGET}", source, "-o", f"{folder}/k.o"], check=True)
    subprocess.run(["cc", "-shared", f"{folder}/k.o", "-o", f"{folder}/k.so"], check=True)
    library = ctypes.CDLL(f"{folder}/k.so")
    for name, (n, make) in CASES.items():
        arrays, kernel = make(n), getattr(library, name)
        pointers = [ctypes.c_void_p(a.ctypes.data) for a in arrays]
        middle = int(n * 0.58) if name == "mandelbrot" else n // 2  # equal work, not equal rows

        times = []
        for _ in range(7):
            start = time.perf_counter()
            other = pool.submit(repeat, kernel, middle, n, n, *pointers)
            repeat(kernel, 0, middle, n, *pointers)
            other.result()
            times.append((time.perf_counter() - start) / 10)
        print(f"{name:20}{min(times) * 1e3:10.3f} ms a step")
