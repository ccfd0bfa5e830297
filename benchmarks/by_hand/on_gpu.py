#!/usr/bin/env python3
"""What hand-written CUDA reaches on nine of the workloads, at their GPU sizes and layouts. Needs CuPy."""

import time
from pathlib import Path

import cupy as cp

SOURCE = Path(__file__).with_name("kernels.cu").read_text()


def uniform(count: int, low: float = 0.0, high: float = 1.0) -> cp.ndarray:
    return cp.random.uniform(low, high, count, dtype=cp.float32)


RESIDENT = 132 * 8 * 256
CASES = {  # name: size, threads, arrays
    "triad": (1 << 27, 1 << 25, lambda n: [uniform(n), uniform(n), uniform(n)]),
    "dot": (1 << 27, RESIDENT, lambda n: [uniform(n), uniform(n), uniform(1)]),
    "stencil": (8192, 8192**2 // 4, lambda n: [uniform(n * n), uniform(n * n)]),
    "nbody": (131072, 131072, lambda n: [uniform(3 * n), uniform(3 * n)]),
    "mandelbrot": (8192, 8192**2, lambda n: [uniform(n * n)]),
    "black_scholes": (
        1 << 26,
        1 << 24,
        lambda n: [uniform(n, 5, 30), uniform(n, 1, 100), uniform(n, 0.25, 10), uniform(n)],
    ),
    "raymarch": (4096, 4096**2, lambda n: [uniform(n * n)]),
    "lattice_boltzmann": (4096, 4096**2, lambda n: [uniform(n * n * 9, 0.1, 0.12), uniform(n * n * 9)]),
    "histogram": (1 << 26, RESIDENT, lambda n: [uniform(n) * uniform(n), cp.zeros(256, cp.int32)]),
}

if __name__ == "__main__":
    module = cp.RawModule(code=SOURCE, options=("--use_fast_math",))
    for name, (n, threads, make) in CASES.items():
        kernel, arguments, times = module.get_function(name), (cp.int32(n), *make(n)), []
        for _ in range(7):
            cp.cuda.Device().synchronize()
            start = time.perf_counter()
            for _ in range(20):
                kernel((threads // 256,), (256,), arguments)
            cp.cuda.Device().synchronize()
            times.append((time.perf_counter() - start) / 20)
        print(f"{name:20}{min(times) * 1e3:10.3f} ms a step")
