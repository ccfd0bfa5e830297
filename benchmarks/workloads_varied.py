"""More kinds of kernel, written the same way as `workloads.py`, to check that speed is not particular to those."""

import numpy as np
import taichi as ti
from workloads import Workload, filled, uniform


def wrapped_life(gpu: bool) -> Workload:
    n = 8000 if gpu else 1000
    cells = filled(ti.field(ti.u8, (n, n)), (uniform(n, n) < 0.3).astype(np.uint8))
    after = ti.field(ti.u8, (n, n))

    @ti.kernel
    def step():
        for i, j in cells:
            around = -ti.i32(cells[i, j])
            for a, b in ti.static(ti.ndrange((-1, 2), (-1, 2))):
                around += cells[(i + a) % n, (j + b) % n]
            after[i, j] = ti.u8(around == 3 or (around == 2 and cells[i, j] == 1))

    return step, after.to_numpy


def clamped_blur(gpu: bool) -> Workload:
    n = 4096 if gpu else 512
    image = filled(ti.Vector.field(3, ti.f32, (n, n)), uniform(n, n, 3))
    blurred = ti.Vector.field(3, ti.f32, (n, n))

    @ti.kernel
    def step():
        for i, j in image:
            total = ti.Vector([0.0, 0.0, 0.0])
            for a, b in ti.ndrange((-2, 3), (-2, 3)):
                total += image[ti.math.clamp(i + a, 0, n - 1), ti.math.clamp(j + b, 0, n - 1)]
            blurred[i, j] = total / 25

    return step, blurred.to_numpy


def heat3d_f64(gpu: bool) -> Workload:
    n = 400 if gpu else 100
    u = filled(ti.ndarray(ti.f64, (n, n, n)), uniform(n, n, n).astype(np.float64))
    v = ti.ndarray(ti.f64, (n, n, n))
    grid = ti.types.ndarray(ti.f64, 3)

    @ti.kernel
    def step(a: grid, b: grid):
        for i, j, k in ti.ndrange((1, a.shape[0] - 1), (1, a.shape[1] - 1), (1, a.shape[2] - 1)):
            around = a[i - 1, j, k] + a[i + 1, j, k] + a[i, j - 1, k] + a[i, j + 1, k] + a[i, j, k - 1] + a[i, j, k + 1]
            b[i, j, k] = a[i, j, k] + 0.1 * (around - 6 * a[i, j, k])

    return lambda: step(u, v), v.to_numpy


def advect(gpu: bool) -> Workload:
    n = 4096 if gpu else 512
    velocity = filled(ti.Vector.field(2, ti.f32, (n, n)), 6 * uniform(n, n, 2) - 3)
    dye = filled(ti.Vector.field(3, ti.f32, (n, n)), uniform(n, n, 3, seed=1))
    moved = ti.Vector.field(3, ti.f32, (n, n))

    @ti.func
    def bilinear(field: ti.template(), p: ti.math.vec2):
        p = ti.min(ti.max(p, 0.0), n - 1.01)
        c = int(p)
        f = p - c
        low = ti.math.mix(field[c], field[c.x + 1, c.y], f.x)
        return ti.math.mix(low, ti.math.mix(field[c.x, c.y + 1], field[c + 1], f.x), f.y)

    @ti.kernel
    def step():
        for cell in ti.grouped(dye):
            moved[cell] = bilinear(dye, cell - bilinear(velocity, cell - 0.5 * velocity[cell]))

    return step, moved.to_numpy


def nearest_centre(gpu: bool) -> Workload:
    n, centres = 1 << (23 if gpu else 17), 64
    points = filled(ti.Vector.field(3, ti.f32, n), uniform(n, 3))
    means = filled(ti.Vector.field(3, ti.f32, centres), uniform(centres, 3, seed=1))
    sums = ti.Vector.field(3, ti.f32, centres)

    @ti.kernel
    def step():
        for c in sums:
            sums[c] = [0, 0, 0]
        for i in points:
            best, least = 0, 1e9
            for c in range(centres):
                d = (points[i] - means[c]).norm_sqr()
                if d < least:
                    best, least = c, d
            sums[best] += points[i]

    return step, sums.to_numpy


def nearest_row(gpu: bool) -> Workload:
    n, centres, length = 1 << (21 if gpu else 15), 32, 16
    points = filled(ti.field(ti.f32, (n, length)), uniform(n, length))
    means = filled(ti.field(ti.f32, (centres, length)), uniform(centres, length, seed=1))
    distances = ti.field(ti.f32, n)

    @ti.kernel
    def step():
        for i in distances:
            least = 1e9
            for c in range(centres):
                d = 0.0
                for axis in range(length):
                    d += (points[i, axis] - means[c, axis]) ** 2
                least = ti.min(least, d)
            distances[i] = least

    return step, distances.to_numpy


def pendulums(gpu: bool) -> Workload:
    n = 1 << (21 if gpu else 13)
    start = filled(ti.Vector.field(2, ti.f64, n), uniform(n, 2).astype(np.float64))
    end = ti.Vector.field(2, ti.f64, n)

    @ti.func
    def slope(s: ti.types.vector(2, ti.f64)):
        return ti.Vector([s[1], -ti.sin(s[0]) - 0.1 * s[1]])

    @ti.kernel
    def step():
        for i in start:
            s = start[i]
            for _ in range(40):
                k1 = slope(s)
                k2 = slope(s + 0.025 * k1)
                k3 = slope(s + 0.025 * k2)
                s += 0.05 / 6 * (k1 + 2 * k2 + 2 * k3 + slope(s + 0.05 * k3))
            end[i] = s

    return step, end.to_numpy


def lorenz96(gpu: bool) -> Workload:
    """Integrates in place, with plain loops over the equations."""
    n, m = 1 << (21 if gpu else 14), 6
    start = filled(ti.field(ti.f64, (n, m)), uniform(n, m).astype(np.float64))
    y, slope = ti.field(ti.f64, (n, m)), ti.field(ti.f64, (n, m))

    @ti.kernel
    def step():
        for i in range(n):
            for k in range(m):
                y[i, k] = start[i, k]
            for _ in range(20):
                for k in range(m):
                    slope[i, k] = (y[i, (k + 1) % m] - y[i, (k - 2) % m]) * y[i, (k - 1) % m] - y[i, k] + 8
                for k in range(m):
                    y[i, k] += 0.01 * slope[i, k]

    return step, y.to_numpy


def springs(gpu: bool) -> Workload:
    n = 1 << (22 if gpu else 16)
    first = np.repeat(np.arange(n), 6)
    second = (first + np.random.default_rng(0).integers(1, 300, 6 * n)) % n
    edges = filled(ti.Vector.field(2, ti.i32, 6 * n), np.stack([first, second], 1).astype(np.int32))
    x = filled(ti.Vector.field(3, ti.f32, n), uniform(n, 3))
    force = ti.Vector.field(3, ti.f32, n)

    @ti.kernel
    def step():
        for v in force:
            force[v] = [0, 0, 0]
        for e in edges:
            a, b = edges[e]
            d = x[b] - x[a]
            pull = (d.norm() - 0.1) * d.normalized(1e-6)
            force[a] += pull
            force[b] -= pull

    return step, force.to_numpy


def row_sums(gpu: bool) -> Workload:
    n = 8192 if gpu else 1500
    matrix = filled(ti.field(ti.f32, (n, n)), uniform(n, n))
    x = filled(ti.field(ti.f32, n), uniform(n, seed=1))
    y = ti.field(ti.f32, n)

    @ti.kernel
    def step():
        for i in y:
            y[i] = 0
            for j in range(n):
                y[i] += matrix[i, j] * x[j]

    return step, y.to_numpy


def matrix_product(gpu: bool) -> Workload:
    n = 2048 if gpu else 300
    a = filled(ti.field(ti.f32, (n, n)), uniform(n, n))
    b = filled(ti.field(ti.f32, (n, n)), uniform(n, n, seed=1))
    c = ti.field(ti.f32, (n, n))

    @ti.kernel
    def step():
        for i, j in c:
            c[i, j] = 0
            for k in range(n):
                c[i, j] += a[i, k] * b[k, j]

    return step, c.to_numpy


def transpose(gpu: bool) -> Workload:
    n = 8000 if gpu else 1500
    a = filled(ti.field(ti.f32, (n, n)), uniform(n, n))
    b = ti.field(ti.f32, (n, n))

    @ti.kernel
    def step():
        for i, j in a:
            b[j, i] = a[i, j]

    return step, b.to_numpy


def array_histogram(gpu: bool) -> Workload:
    n = 1 << (26 if gpu else 22)
    pixels = filled(ti.ndarray(ti.u8, n), (256 * uniform(n) * uniform(n, seed=1)).astype(np.uint8))
    counts = ti.ndarray(ti.i32, 256)

    @ti.kernel
    def step(image: ti.types.ndarray(), bins: ti.types.ndarray()):
        for b in bins:
            bins[b] = 0
        for i in image:
            bins[ti.i32(image[i])] += 1

    return lambda: step(pixels, counts), counts.to_numpy


def compact(gpu: bool) -> Workload:
    n = 1 << (25 if gpu else 20)
    values = filled(ti.field(ti.f32, n), uniform(n))
    kept = ti.field(ti.i32, n)
    count = ti.field(ti.i32, ())

    @ti.kernel
    def step():
        count[None] = 0
        for i in values:
            if values[i] < 0.3:
                kept[ti.atomic_add(count[None], 1)] = i

    return step, lambda: np.sort(kept.to_numpy())


def collatz(gpu: bool) -> Workload:
    n = 1 << (23 if gpu else 16)
    lengths = ti.field(ti.i32, n)

    @ti.kernel
    def step():
        for i in lengths:
            x, length = ti.i64(i + 1), 0
            while x != 1:
                x = x // 2 if x % 2 == 0 else 3 * x + 1
                length += 1
            lengths[i] = length

    return step, lengths.to_numpy


def ray_cast(gpu: bool) -> Workload:
    n, count = 4096 if gpu else 384, 24
    spheres = ti.Struct.field({"centre": ti.math.vec3, "radius": float, "colour": ti.math.vec3}, shape=count)
    centres = uniform(count, 3, low=-2, high=2) + np.float32([0, 0, 6])
    spheres.from_numpy({"centre": centres, "radius": uniform(count, low=0.3, high=0.8), "colour": uniform(count, 3)})
    image = ti.Vector.field(3, ti.f32, (n, n))

    @ti.func
    def nearest_hit(origin: ti.math.vec3, ray: ti.math.vec3):
        hit, nearest = -1, 1e9
        for k in range(count):
            to_centre = spheres[k].centre - origin
            along = to_centre.dot(ray)
            inside = spheres[k].radius ** 2 - to_centre.norm_sqr() + along**2
            if inside > 0:
                t = along - ti.sqrt(inside)
                if 1e-3 < t < nearest:
                    hit, nearest = k, t
        return hit, nearest

    @ti.kernel
    def step():
        for i, j in image:
            origin, colour = ti.math.vec3(0), ti.math.vec3(0)
            ray = ti.Vector([i / n - 0.5, j / n - 0.5, 1.0]).normalized()
            for bounce in range(3):
                hit, t = nearest_hit(origin, ray)
                if hit < 0:
                    break
                sphere = spheres[hit]
                origin += t * ray
                ray = ti.math.reflect(ray, (origin - sphere.centre) / sphere.radius)
                colour += sphere.colour / (bounce + 1)
            image[i, j] = colour

    return step, image.to_numpy


def solver_update(gpu: bool) -> Workload:
    """The vector operations of one step of conjugate gradients, each as a loop of its own."""
    n = 1 << (25 if gpu else 21)
    x, r, p, q = (filled(ti.field(ti.f32, n), uniform(n, seed=k)) for k in range(4))
    residual = ti.field(ti.f32, ())

    @ti.kernel
    def step(alpha: ti.f32):
        for i in x:
            x[i] += alpha * p[i]
        for i in r:
            r[i] -= alpha * q[i]
        residual[None] = 0
        for i in r:
            residual[None] += r[i] * r[i]
        for i in p:
            p[i] = r[i] + 0.5 * p[i]

    return lambda: step(1e-4), lambda: np.append(p.to_numpy(), residual[None] / n)


def copy(gpu: bool) -> Workload:
    n = 8192 if gpu else 2048
    a = filled(ti.Vector.field(3, ti.f32, (n, n)), uniform(n, n, 3))
    b = ti.Vector.field(3, ti.f32, (n, n))

    @ti.kernel
    def step():
        for cell in ti.grouped(a):
            b[cell] = a[cell]

    return step, b.to_numpy


ray_cast.chaotic = True

THROUGHPUT = [
    wrapped_life,
    clamped_blur,
    heat3d_f64,
    advect,
    nearest_centre,
    nearest_row,
    pendulums,
    lorenz96,
    springs,
    row_sums,
    matrix_product,
    transpose,
    array_histogram,
    compact,
    collatz,
    ray_cast,
    solver_update,
    copy,
]
