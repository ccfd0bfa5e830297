#!/usr/bin/env python3
"""How near each workload comes to what the machine can do, and on the CPU how much memory it takes beyond its data.

The memory limit is the best rate of a sum and of a copy over as many bytes as the workload must move, so data that fits
in a cache is held to that cache's speed. The arithmetic limit is the rate of independent fused multiply-adds, each
counted as two operations; any other operation, even a division or a sine, counts as one.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from steps import best_seconds, start

import raddle as ti

MOST_EXTRA_MEGABYTES = 150


def mandelbrot_turns(n: int = 256) -> float:
    """Of the mean pixel."""
    c = np.add.outer(np.arange(n) * 3 / n - 2, 1j * (np.arange(n) * 3 / n - 1.5)).ravel()
    z, turns = np.zeros_like(c), 0
    for _ in range(256):
        z, c = z[abs(z) < 2], c[abs(z) < 2]
        z, turns = z * z + c, turns + c.size
    return turns / n**2


def raymarch_turns(n: int = 128) -> float:
    rays = np.stack([*(np.indices((n, n)).reshape(2, -1) / n - 0.5), np.ones(n * n)])
    rays, t, turns = rays / np.linalg.norm(rays, axis=0), np.zeros(n * n), 0
    for _ in range(64):
        p = [[0.2], [0.3], [0]] + t * rays
        d = np.minimum(np.linalg.norm(p % 2 - 1, axis=0) - 0.45, p[1] + 1.5 + 0.1 * np.sin(3 * p[0]) * np.cos(2 * p[2]))
        goes_on = (d >= 1e-3) & (t <= 20)
        rays, t, turns = rays[:, goes_on], (t + d)[goes_on], turns + t.size
    return turns / n**2


def work(large: bool) -> dict[str, tuple[float, float, float]]:
    """For each workload: its items, and for one item the bytes that must move and the operations in its source."""
    bodies = 131072 if large else 4096
    return {
        "triad": (2 ** (27 if large else 24), 12, 2),
        "dot": (2 ** (27 if large else 22), 8, 2),
        "stencil": ((8192 if large else 1024) ** 2, 8, 4),
        "nbody": (bodies, 24, 18 * bodies),
        "mandelbrot": ((8192 if large else 768) ** 2, 4, 9 * mandelbrot_turns()),
        "black_scholes": (2 ** (26 if large else 20), 16, 57),
        "raymarch": ((4096 if large else 384) ** 2, 4, 40 * raymarch_turns()),
        "lattice_boltzmann": ((4096 if large else 512) ** 2, 72, 160),
        # Its operations depend on the method, so only its bytes count.
        "svd3": (2 ** (23 if large else 16), 72, 0),
        "mpm": (2 * (128 if large else 32) ** 3, 180, 1900),
        "histogram": (2 ** (26 if large else 22), 4, 2),
        "spmv": (2 ** (22 if large else 17), 136, 31),
    }


@ti.kernel
def copy(to: ti.types.ndarray(), source: ti.types.ndarray()) -> None:
    for i in to:
        to[i] = source[i]


@ti.kernel
def add_up(total: ti.types.ndarray(), a: ti.types.ndarray(), b: ti.types.ndarray()) -> None:
    for i in a:
        total[0] += a[i] + b[i]


@ti.kernel
def multiply_add(x: ti.types.ndarray(), factor: float, turns: int) -> None:
    for i in x:
        chains = x[i] + ti.Vector(list(range(8)))
        for _ in range(turns):
            for _unrolled in ti.static(range(8)):
                chains = chains * factor + factor
        x[i] = chains.sum()


def bytes_per_second(size: float) -> float:
    a, b, total = ti.ndarray(float, int(size / 8)), ti.ndarray(float, int(size / 8)), ti.ndarray(float, 1)
    b.fill(1.5)
    return size / min(best_seconds(lambda: copy(a, b)), best_seconds(lambda: add_up(total, a, b)))


def operations_per_second(large: bool) -> float:
    x, turns = ti.ndarray(float, 1 << (22 if large else 16)), 64
    return x.shape[0] * turns * 8 * 8 * 2 / best_seconds(lambda: multiply_add(x, 0.5, turns))


def print_extra_megabytes(name: str) -> None:
    """The most that this whole process holds while it compiles and runs the workload, less the workload's fields."""
    step, _ = getattr(start("cpu"), name)(False)
    data = ti.profiler.allocated_bytes()
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak from making the inputs.
    for _ in range(3):
        step()
    peak = int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024
    print(round((peak - data) / 1e6))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--arch", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--memory-of", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.memory_of:
        print_extra_megabytes(args.memory_of)
        return 0

    large, extras = args.arch == "cuda", []
    start(args.arch)
    peak = operations_per_second(large)
    print(f"the arithmetic limit is {peak / 1e9:.4g} Gop/s")
    print(f"{'':20}{'ms':>10}{'GB/s limit':>12}{'of memory':>11}{'of arithmetic':>15}{'' if large else '  extra MB'}")
    for name, (items, size, operations) in work(large).items():
        seconds = best_seconds(getattr(start(args.arch), name)(large)[0])
        start(args.arch)
        rate = bytes_per_second(items * size)
        row = f"{name:20}{seconds * 1e3:10.4g}{rate / 1e9:12.4g}{items * size / rate / seconds:11.0%}"
        row += f"{items * operations / peak / seconds:15.0%}"
        if not large:
            extras.append(int(subprocess.check_output([sys.executable, __file__, "--memory-of", name])))
            row += f"{extras[-1]:10}"
        print(row)
    return int(max(extras, default=0) > MOST_EXTRA_MEGABYTES)


if __name__ == "__main__":
    sys.exit(main())
