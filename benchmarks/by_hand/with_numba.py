#!/usr/bin/env python3
"""The other CPU peer: eight of the workloads in Numba, parallel and with fast math, at their CPU sizes."""

import math
import time

import numpy as np
from numba import float32 as f32
from numba import get_num_threads, njit, prange

kernel = njit(parallel=True, fastmath=True, error_model="numpy")


@kernel
def triad(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> None:
    for i in prange(a.size):
        a[i] = b[i] + f32(3) * c[i]


@kernel
def dot(x: np.ndarray, y: np.ndarray) -> float:
    total = f32(0)
    for i in prange(x.size):
        total += x[i] * y[i]
    return total


@kernel
def stencil(u: np.ndarray, v: np.ndarray) -> None:
    for i in prange(1, u.shape[0] - 1):
        above, row, below, out = u[i - 1, 1:], u[i], u[i + 1, 1:], v[i, 1:]
        for j in range(u.shape[1] - 2):
            out[j] = f32(0.25) * (above[j] + below[j] + row[j] + row[j + 2])


@kernel
def nbody(p: np.ndarray, acc: np.ndarray) -> None:
    for i in prange(len(p)):
        ax = ay = az = f32(0)
        for j in range(len(p)):
            dx, dy, dz = p[j, 0] - p[i, 0], p[j, 1] - p[i, 1], p[j, 2] - p[i, 2]
            inv = f32(1) / math.sqrt(dx * dx + dy * dy + dz * dz + f32(1e-3))
            s = inv * inv * inv
            ax, ay, az = ax + dx * s, ay + dy * s, az + dz * s
        acc[i, 0], acc[i, 1], acc[i, 2] = ax, ay, az


@kernel
def mandelbrot(image: np.ndarray) -> None:
    n = len(image)
    for j in prange(n):  # the set is symmetric in j, so the threads get equal work
        for i in range(n):
            cx, cy, x, y, k = f32(i * 3 / n - 2), f32(j * 3 / n - 1.5), f32(0), f32(0), 0
            while k < 256 and x * x + y * y < f32(4):
                x, y, k = x * x - y * y + cx, f32(2) * x * y + cy, k + 1
            image[j, i] = k


@njit(fastmath=True, error_model="numpy", inline="always")
def normal_cdf(d: float) -> float:
    k = f32(1) / (f32(1) + f32(0.2316419) * abs(d))
    poly = f32(0.31938153) + k * (
        f32(-0.356563782) + k * (f32(1.781477937) + k * (f32(-1.821255978) + k * f32(1.330274429)))
    )
    tail = f32(0.39894228) * math.exp(f32(-0.5) * d * d) * k * poly
    return f32(1) - tail if d > 0 else tail


@kernel
def black_scholes(s: np.ndarray, x: np.ndarray, t: np.ndarray, out: np.ndarray) -> None:
    for i in prange(s.size):
        spread = f32(0.3) * math.sqrt(t[i])
        d1 = (math.log(s[i] / x[i]) + f32(0.065) * t[i]) / spread
        out[i] = s[i] * normal_cdf(d1) - x[i] * math.exp(f32(-0.02) * t[i]) * normal_cdf(d1 - spread)


@kernel
def raymarch(depth: np.ndarray) -> None:
    n, half, one, two = len(depth), f32(0.5), f32(1), f32(2)
    for i in prange(n):
        for j in range(n):
            rx, ry, t = f32(i / n - 0.5), f32(j / n - 0.5), f32(0)
            rz = one / math.sqrt(rx * rx + ry * ry + one)
            for _ in range(64):
                x, y, z = f32(0.2) + t * rx * rz, f32(0.3) + t * ry * rz, t * rz
                cx, cy, cz = (
                    x - two * np.floor(x * half) - one,
                    y - two * np.floor(y * half) - one,
                    z - two * np.floor(z * half) - one,
                )
                ground = y + f32(1.5) + f32(0.1) * math.sin(f32(3) * x) * math.cos(two * z)
                d = min(math.sqrt(cx * cx + cy * cy + cz * cz) - f32(0.45), ground)
                if d < f32(1e-3) or t > f32(20):
                    break
                t += d
            depth[i, j] = t


@kernel
def histogram(samples: np.ndarray, parts: np.ndarray) -> None:
    share = samples.size // len(parts)
    for part in prange(len(parts)):
        for s in samples[part * share : (part + 1) * share]:
            parts[part, min(int(s * f32(256)), 255)] += 1


def uniform(*shape: int, low: float = 0.0, high: float = 1.0) -> np.ndarray:
    return np.random.uniform(low, high, shape).astype(np.float32)


options = 1 << 20
for function, arguments in [
    (triad, [uniform(1 << 24) for _ in range(3)]),
    (dot, [uniform(1 << 22), uniform(1 << 22)]),
    (stencil, [uniform(1024, 1024), uniform(1024, 1024)]),
    (nbody, [uniform(4096, 3), uniform(4096, 3)]),
    (mandelbrot, [np.zeros((768, 768), np.int32)]),
    (black_scholes, [uniform(options, low=a, high=b) for a, b in [(5, 30), (1, 100), (0.25, 10), (0, 1)]]),
    (raymarch, [uniform(384, 384)]),
    (histogram, [uniform(1 << 22) * uniform(1 << 22), np.zeros((get_num_threads(), 256), np.int32)]),
]:
    times = []
    for _ in range(12):
        start = time.perf_counter()
        function(*arguments)
        times.append(time.perf_counter() - start)
    print(f"{function.__name__:20}{min(times) * 1e3:10.3f} ms a step{times[0] * 1e3:10.0f} ms first call")
