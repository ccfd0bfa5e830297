"""Twelve kernels as a Taichi user writes them: no hints, no tuning.

Each workload takes `gpu` (pick a size that fills a GPU) and returns `(step, result)`.
`step()` launches the timed work; `result()` returns a NumPy array that two
implementations must agree on. compare.py runs them.
"""

from collections.abc import Callable

import numpy as np
import taichi as ti

Workload = tuple[Callable[[], object], Callable[[], np.ndarray]]


def uniform(*shape: int, low: float = 0.0, high: float = 1.0, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).uniform(low, high, shape).astype(np.float32)


def filled(field: ti.Field | ti.Ndarray, values: np.ndarray) -> ti.Field | ti.Ndarray:
    field.from_numpy(values)
    return field


def triad(gpu: bool) -> Workload:
    n = 1 << (27 if gpu else 24)
    a = ti.field(ti.f32, n)
    b = filled(ti.field(ti.f32, n), uniform(n))
    c = filled(ti.field(ti.f32, n), uniform(n, seed=1))

    @ti.kernel
    def step(s: ti.f32):
        for i in a:
            a[i] = b[i] + s * c[i]

    return lambda: step(3.0), a.to_numpy


def dot(gpu: bool) -> Workload:
    n = 1 << (27 if gpu else 22)
    x = filled(ti.field(ti.f32, n), uniform(n))
    y = filled(ti.field(ti.f32, n), uniform(n, seed=1))
    total = ti.field(ti.f32, ())

    @ti.kernel
    def step():
        total[None] = 0.0
        for i in x:
            total[None] += x[i] * y[i]

    return step, total.to_numpy


def stencil(gpu: bool) -> Workload:
    n = 8192 if gpu else 1024
    u = filled(ti.field(ti.f32, (n, n)), uniform(n, n))
    v = ti.field(ti.f32, (n, n))

    @ti.kernel
    def step():
        for i, j in ti.ndrange((1, n - 1), (1, n - 1)):
            v[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])

    return step, v.to_numpy


def nbody(gpu: bool) -> Workload:
    n = 131072 if gpu else 4096
    pos = filled(ti.Vector.field(3, ti.f32, n), uniform(n, 3))
    acc = ti.Vector.field(3, ti.f32, n)

    @ti.kernel
    def step():
        for i in pos:
            a = ti.Vector([0.0, 0.0, 0.0])
            for j in range(n):
                d = pos[j] - pos[i]
                inv = ti.rsqrt(d.norm_sqr() + 1e-3)
                a += d * (inv * inv * inv)
            acc[i] = a

    return step, acc.to_numpy


def mandelbrot(gpu: bool) -> Workload:
    n = 8192 if gpu else 768
    image = ti.field(ti.i32, (n, n))

    @ti.kernel
    def step():
        for i, j in image:
            c = ti.Vector([i * (3.0 / n) - 2.0, j * (3.0 / n) - 1.5])
            z = ti.Vector([0.0, 0.0])
            k = 0
            while k < 256 and z.norm_sqr() < 4.0:
                z = ti.Vector([z.x * z.x - z.y * z.y, 2.0 * z.x * z.y]) + c
                k += 1
            image[i, j] = k

    return step, image.to_numpy


def black_scholes(gpu: bool) -> Workload:
    n = 1 << (26 if gpu else 20)
    spot = filled(ti.ndarray(ti.f32, n), uniform(n, low=5, high=30))
    strike = filled(ti.ndarray(ti.f32, n), uniform(n, low=1, high=100, seed=1))
    years = filled(ti.ndarray(ti.f32, n), uniform(n, low=0.25, high=10, seed=2))
    call = ti.ndarray(ti.f32, n)
    array = ti.types.ndarray(ti.f32, 1)

    @ti.func
    def normal_cdf(d: ti.f32) -> ti.f32:
        k = 1.0 / (1.0 + 0.2316419 * ti.abs(d))
        poly = k * (0.31938153 + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429))))
        tail = 0.39894228 * ti.exp(-0.5 * d * d) * poly
        return 1.0 - tail if d > 0 else tail

    @ti.kernel
    def step(s: array, x: array, t: array, out: array, rate: ti.f32, vol: ti.f32):
        for i in s:
            spread = vol * ti.sqrt(t[i])
            d1 = (ti.log(s[i] / x[i]) + (rate + 0.5 * vol * vol) * t[i]) / spread
            out[i] = s[i] * normal_cdf(d1) - x[i] * ti.exp(-rate * t[i]) * normal_cdf(d1 - spread)

    return lambda: step(spot, strike, years, call, 0.02, 0.3), call.to_numpy


def raymarch(gpu: bool) -> Workload:
    n = 4096 if gpu else 384
    depth = ti.field(ti.f32, (n, n))

    @ti.func
    def distance(p: ti.math.vec3) -> ti.f32:
        cell = p - 2.0 * ti.floor(p * 0.5) - 1.0
        return ti.min(cell.norm() - 0.45, p.y + 1.5 + 0.1 * ti.sin(3.0 * p.x) * ti.cos(2.0 * p.z))

    @ti.kernel
    def step():
        for i, j in depth:
            ray = ti.Vector([i / n - 0.5, j / n - 0.5, 1.0]).normalized()
            t = 0.0
            for _ in range(64):
                d = distance(ti.Vector([0.2, 0.3, 0.0]) + t * ray)
                if d < 1e-3 or t > 20.0:
                    break
                t += d
            depth[i, j] = t

    return step, depth.to_numpy


def lattice_boltzmann(gpu: bool) -> Workload:
    n = 4096 if gpu else 512
    moves = [(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (-1, -1), (1, -1)]
    weights = [4 / 9] + [1 / 9] * 4 + [1 / 36] * 4
    f = filled(ti.Vector.field(9, ti.f32, (n, n)), uniform(n, n, 9, low=0.1, high=0.12))
    g = ti.Vector.field(9, ti.f32, (n, n))

    @ti.kernel
    def step():
        for i, j in ti.ndrange((1, n - 1), (1, n - 1)):
            cell = ti.Vector.zero(ti.f32, 9)
            u = ti.Vector([0.0, 0.0])
            for k in ti.static(range(9)):
                cell[k] = f[i - moves[k][0], j - moves[k][1]][k]
                u += ti.Vector(moves[k]) * cell[k]
            rho = cell.sum()
            u /= rho
            for k in ti.static(range(9)):
                eu = u.dot(ti.Vector(moves[k]))
                equilibrium = weights[k] * rho * (1.0 + 3.0 * eu + 4.5 * eu * eu - 1.5 * u.norm_sqr())
                g[i, j][k] = cell[k] + 1.2 * (equilibrium - cell[k])

    return step, g.to_numpy


def svd3(gpu: bool) -> Workload:
    n = 1 << (23 if gpu else 16)
    m = filled(ti.Matrix.field(3, 3, ti.f32, n), uniform(n, 3, 3, low=-0.3, high=0.3) + np.eye(3, dtype=np.float32))
    rotation = ti.Matrix.field(3, 3, ti.f32, n)

    @ti.kernel
    def step():
        for i in m:
            u, _, v = ti.svd(m[i])
            rotation[i] = u @ v.transpose()

    return step, rotation.to_numpy


def mpm(gpu: bool) -> Workload:
    cells = 128 if gpu else 32
    n = cells**3 * 2
    dx, dt = 1.0 / cells, 1e-4
    start = uniform(n, 3, low=0.2, high=0.8)
    start = start[np.lexsort((start * cells).astype(int).T[::-1])]  # seeded cell by cell, as simulations are
    x = filled(ti.Vector.field(3, ti.f32, n), start)
    v = filled(ti.Vector.field(3, ti.f32, n), uniform(n, 3, low=-0.1, high=0.1, seed=1))
    affine = ti.Matrix.field(3, 3, ti.f32, n)
    momentum = ti.Vector.field(3, ti.f32, (cells,) * 3)
    mass = ti.field(ti.f32, (cells,) * 3)

    @ti.func
    def spline(p: ti.i32) -> tuple[ti.math.ivec3, ti.math.vec3, ti.math.vec3, ti.math.vec3, ti.math.vec3]:
        base = int(x[p] * cells - 0.5)
        f = x[p] * cells - base
        return base, f, 0.5 * (1.5 - f) ** 2, 0.75 - (f - 1) ** 2, 0.5 * (f - 0.5) ** 2

    @ti.kernel
    def step():
        for cell in ti.grouped(mass):
            momentum[cell] = ti.Vector.zero(ti.f32, 3)
            mass[cell] = 0.0
        for p in x:
            base, f, w0, w1, w2 = spline(p)
            w = [w0, w1, w2]
            for o in ti.static(ti.grouped(ti.ndrange(3, 3, 3))):
                weight = w[o[0]][0] * w[o[1]][1] * w[o[2]][2]
                momentum[base + o] += weight * (v[p] + affine[p] @ ((o - f) * dx))
                mass[base + o] += weight
        for cell in ti.grouped(mass):
            if mass[cell] > 0:
                momentum[cell] /= mass[cell]
        for p in x:
            base, f, w0, w1, w2 = spline(p)
            w = [w0, w1, w2]
            new_v = ti.Vector.zero(ti.f32, 3)
            new_affine = ti.Matrix.zero(ti.f32, 3, 3)
            for o in ti.static(ti.grouped(ti.ndrange(3, 3, 3))):
                weight = w[o[0]][0] * w[o[1]][1] * w[o[2]][2]
                new_v += weight * momentum[base + o]
                new_affine += 4.0 * cells * weight * momentum[base + o].outer_product(o - f)
            v[p] = new_v
            affine[p] = new_affine
            x[p] += dt * new_v

    return step, lambda: np.concatenate(
        [v.to_numpy().ravel(), affine.to_numpy().ravel() * dx, mass.to_numpy().ravel() / 100]
    )


def histogram(gpu: bool) -> Workload:
    n = 1 << (26 if gpu else 22)
    samples = filled(ti.field(ti.f32, n), uniform(n) * uniform(n, seed=1))
    bins = ti.field(ti.i32, 256)

    @ti.kernel
    def step():
        for b in bins:
            bins[b] = 0
        for i in samples:
            bins[ti.min(int(samples[i] * 256), 255)] += 1

    return step, bins.to_numpy


def spmv(gpu: bool) -> Workload:
    n = 1 << (22 if gpu else 17)
    rng = np.random.default_rng(0)
    lengths = rng.integers(4, 28, n)
    ends = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    count = int(ends[-1])
    near = (np.repeat(np.arange(n), lengths) + rng.integers(-500, 500, count)) % n
    row_start = filled(ti.field(ti.i32, n + 1), ends)
    column = filled(ti.field(ti.i32, count), near.astype(np.int32))
    value = filled(ti.field(ti.f32, count), uniform(count))
    x = filled(ti.field(ti.f32, n), uniform(n, seed=1))
    y = ti.field(ti.f32, n)

    @ti.kernel
    def step():
        for i in y:
            total = 0.0
            for k in range(row_start[i], row_start[i + 1]):
                total += value[k] * x[column[k]]
            y[i] = total

    return step, y.to_numpy


def launch(gpu: bool) -> Workload:
    """Not throughput: the cost of calling a tiny kernel with four arrays and a scalar, 1,000 times."""
    arrays = [filled(ti.ndarray(ti.f32, 32), uniform(32, seed=k)) for k in range(4)]
    array = ti.types.ndarray(ti.f32, 1)

    @ti.kernel
    def tiny(a: array, b: array, c: array, d: array, s: ti.f32):
        for i in a:
            a[i] = b[i] + s * c[i] * d[i]

    def step() -> None:
        a, b, c, d = arrays
        for _ in range(1000):
            tiny(a, b, c, d, 2.0)

    return step, arrays[0].to_numpy


mandelbrot.chaotic = raymarch.chaotic = True

THROUGHPUT = [
    triad,
    dot,
    stencil,
    nbody,
    mandelbrot,
    black_scholes,
    raymarch,
    lattice_boltzmann,
    svd3,
    mpm,
    histogram,
    spmv,
]
LATENCY = [launch]
