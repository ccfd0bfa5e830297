"""Kernels that work along rows: short ones as NumPy lays out points and pixels, ragged ones, and those of a matrix.
`workloads_varied.py` lists them."""

import numpy as np
import taichi as ti
from workloads import Workload, filled, uniform

Array = ti.types.ndarray()


def array_of(values: np.ndarray) -> ti.Ndarray:
    return filled(ti.ndarray(ti.f32 if values.dtype.kind == "f" else ti.i32, values.shape), values)


def orbits(gpu: bool) -> Workload:
    n = 1 << (24 if gpu else 18)
    x, v = array_of(uniform(n, 3, low=-1)), array_of(uniform(n, 3, low=-1, seed=1))

    @ti.kernel
    def step(x: Array, v: Array):
        for i in range(x.shape[0]):
            place = ti.Vector([x[i, 0], x[i, 1], x[i, 2]])
            pull = -place / (place.norm() ** 3 + 1)
            for k in ti.static(range(3)):
                v[i, k] += 1e-3 * pull[k]
                x[i, k] += 1e-3 * v[i, k]

    return lambda: step(x, v), x.to_numpy


def centroid(gpu: bool) -> Workload:
    n = 1 << (24 if gpu else 18)
    # Integers, since a long f32 sum depends on its order.
    cells, total = array_of((uniform(n, 3) * 100).astype(np.int32)), ti.ndarray(ti.i32, 3)

    @ti.kernel
    def step(cells: Array, total: Array):
        for k in total:
            total[k] = 0
        for i, k in cells:
            total[k] += cells[i, k]

    return lambda: step(cells, total), total.to_numpy


def tone_map(gpu: bool) -> Workload:
    n = 4096 if gpu else 512
    light, shown = array_of(uniform(n, n, 3, high=8)), ti.ndarray(ti.f32, (n, n, 3))

    @ti.kernel
    def step(light: Array, shown: Array, gamma: ti.f32):
        for cell in ti.grouped(light):
            shown[cell] = (light[cell] / (1 + light[cell])) ** (1 / gamma)

    return lambda: step(light, shown, 2.2), shown.to_numpy


def elimination(gpu: bool) -> Workload:
    """One step of Gaussian elimination, in place."""
    n = 4096 if gpu else 1500
    a = filled(ti.field(ti.f32, (n, n)), uniform(n, n) + n * np.eye(n, dtype=np.float32))

    @ti.kernel
    def step(k: ti.i32):
        for i in range(k + 1, n):
            factor = a[i, k] / a[k, k]
            for j in range(k + 1, n):
                a[i, j] -= factor * a[k, j]

    return lambda: step(0), a.to_numpy


def jacobi_rows(gpu: bool) -> Workload:
    """Rows of a sparse matrix whose lengths follow a power law, less their diagonals."""
    n, random = 1 << (21 if gpu else 17), np.random.default_rng(0)
    ends = np.cumsum(np.minimum(random.pareto(1.1, n) + 1, 5000).astype(np.int32))
    starts, columns = array_of(np.append(0, ends).astype(np.int32)), array_of(random.integers(0, n, ends[-1], np.int32))
    x, y = array_of(uniform(n)), ti.ndarray(ti.f32, n)

    @ti.kernel
    def step(starts: Array, columns: Array, x: Array, y: Array):
        for i in y:
            total = 0.0
            for k in range(starts[i], starts[i + 1]):
                if columns[k] != i:
                    total += x[columns[k]]
            y[i] = total

    return lambda: step(starts, columns, x, y), y.to_numpy


def neighbour_lists(gpu: bool) -> Workload:
    """The pressure force of smoothed particles, each with 20 to 44 neighbours."""
    n, random = 1 << (21 if gpu else 15), np.random.default_rng(0)
    nearby = (np.arange(n, dtype=np.int32)[:, None] + random.integers(-300, 300, (n, 60), np.int32)) % n
    neighbours = filled(ti.field(ti.i32, (n, 60)), nearby)
    counts = filled(ti.field(ti.i32, n), random.integers(20, 45, n, np.int32))
    x, density = filled(ti.Vector.field(3, ti.f32, n), uniform(n, 3)), filled(ti.field(ti.f32, n), 1 + uniform(n))
    force = ti.Vector.field(3, ti.f32, n)

    @ti.kernel
    def step():
        for i in x:
            total = ti.Vector([0.0, 0.0, 0.0])
            for k in range(counts[i]):
                j = neighbours[i, k]
                apart = x[i] - x[j]
                distance = apart.norm() + 1e-3
                total += apart / distance * (1 - distance) ** 2 * (1 / density[i] + 1 / density[j])
            force[i] = total

    return step, force.to_numpy
