"""Sparse workloads for compare.py --workloads."""

from collections.abc import Callable

import numpy as np
import taichi as ti

Workload = tuple[Callable[[], object], Callable[[], np.ndarray]]


def shell_stencil(gpu: bool) -> Workload:
    """A 7-point stencil on a thin spherical shell in a large grid."""
    n = 1024 if gpu else 192
    u, v = ti.field(ti.f32), ti.field(ti.f32)
    ti.root.pointer(ti.ijk, n // 32).pointer(ti.ijk, 4).dense(ti.ijk, 8).place(u, v)
    total = ti.field(ti.f64, ())

    @ti.kernel
    def seed():
        for cell in ti.grouped(ti.ndrange(n, n, n)):
            if abs((cell - n / 2).norm() - 0.35 * n) < 3:
                u[cell] = cell.x % 7 + cell.y % 3

    @ti.kernel
    def step():
        for i, j, k in u:
            around = u[i - 1, j, k] + u[i + 1, j, k] + u[i, j - 1, k] + u[i, j + 1, k] + u[i, j, k - 1] + u[i, j, k + 1]
            v[i, j, k] = around - 6 * u[i, j, k]

    @ti.kernel
    def measure():
        for cell in ti.grouped(v):
            total[None] += abs(v[cell])

    seed()
    return step, lambda: (measure(), total.to_numpy())[1]


def rebuild_grid(gpu: bool) -> Workload:
    """Empty a sparse grid and scatter particles into it again, as each step of sparse MPM does."""
    count, n = (1 << 22, 4096) if gpu else (1 << 17, 1024)
    x = ti.Vector.field(2, ti.f32, count)
    x.from_numpy(np.random.default_rng(0).normal(0.5, 0.05, (count, 2)).clip(0.01, 0.99).astype(np.float32))
    mass = ti.field(ti.f32)
    top = ti.root.pointer(ti.ij, n // 64)
    top.pointer(ti.ij, 8).dense(ti.ij, 8).place(mass)

    @ti.kernel
    def scatter():
        for p in x:
            for offset in ti.static(ti.grouped(ti.ndrange(2, 2))):
                mass[int(x[p] * n) + offset] += 0.25

    return lambda: (top.deactivate_all(), scatter()), mass.to_numpy


def bin_particles(gpu: bool) -> Workload:
    """Append particle numbers to per-cell lists."""
    count, n = (1 << 22, 256) if gpu else (1 << 17, 64)
    x = ti.Vector.field(2, ti.f32, count)
    x.from_numpy(np.random.default_rng(0).uniform(0, 0.999, (count, 2)).astype(np.float32))
    members, sizes = ti.field(ti.i32), ti.field(ti.i32, (n, n))
    lists = ti.root.dense(ti.ij, n).dynamic(ti.k, 256, chunk_size=32)
    lists.place(members)

    @ti.kernel
    def fill():
        for p in x:
            cell = int(x[p] * n)
            members[cell.x, cell.y].append(p)
        for i, j in sizes:
            sizes[i, j] = members[i, j].length()

    return lambda: (lists.deactivate_all(), fill()), sizes.to_numpy


THROUGHPUT = [shell_stencil, rebuild_grid, bin_particles]
LATENCY = []
