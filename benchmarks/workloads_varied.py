"""More kinds of kernel, written the same way as `workloads.py`, to check that speed is not particular to those."""

import numpy as np
import taichi as ti
from workloads import Workload, filled, uniform
from workloads_rows import centroid, elimination, jacobi_rows, neighbour_lists, orbits, tone_map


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


def robertson(gpu: bool) -> Workload:
    """Stiff chemistry by implicit Euler steps, with as many Newton steps as each needs."""
    n = 1 << (20 if gpu else 12)
    rate = filled(ti.field(ti.f64, n), uniform(n, low=0.02, high=0.06).astype(np.float64))
    end = ti.Vector.field(3, ti.f64, n)

    @ti.kernel
    def step():
        for i in rate:
            a, b, c = rate[i], ti.f64(3e7), ti.f64(1e4)
            y = ti.Vector([1, 0, 0], ti.f64)
            h = ti.f64(1e-4)
            for _ in range(20):
                z = y
                for _newton in range(10):
                    slow, fast = a * z[0] - c * z[1] * z[2], b * z[1] ** 2
                    slope = ti.Vector([-slow, slow - fast, fast])
                    jacobian = ti.Matrix(
                        [[-a, c * z[2], c * z[1]], [a, -c * z[2] - 2 * b * z[1], -c * z[1]], [0, 2 * b * z[1], 0]]
                    )
                    change = (ti.Matrix.identity(ti.f64, 3) - h * jacobian).inverse() @ (z - y - h * slope)
                    z -= change
                    if change.norm() < 1e-10:
                        break
                y = z
                h *= 1.6
            end[i] = y

    return step, end.to_numpy


def tridiagonal(gpu: bool) -> Workload:
    """A batch of systems, each solved by one thread along its own row."""
    n, m = 1 << (17 if gpu else 11), 128
    lower, upper, right = (filled(ti.field(ti.f64, (n, m)), uniform(n, m, seed=k).astype(np.float64)) for k in range(3))
    factor, x = ti.field(ti.f64, (n, m)), ti.field(ti.f64, (n, m))

    @ti.kernel
    def step():
        for i in range(n):
            factor[i, 0] = upper[i, 0] / 4
            x[i, 0] = right[i, 0] / 4
            for k in range(1, m):
                pivot = 4 - lower[i, k] * factor[i, k - 1]
                factor[i, k] = upper[i, k] / pivot
                x[i, k] = (right[i, k] - lower[i, k] * x[i, k - 1]) / pivot
            for back in range(1, m):
                k = m - 1 - back
                x[i, k] -= factor[i, k] * x[i, k + 1]

    return step, x.to_numpy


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


def ray_boxes(gpu: bool) -> Workload:
    n, count = 1 << (23 if gpu else 16), 48
    boxes = ti.Struct.field({"low": ti.math.vec3, "high": ti.math.vec3}, shape=count)
    corners = uniform(count, 3, low=-4, high=4)
    boxes.from_numpy({"low": corners, "high": corners + uniform(count, 3, low=0.5, high=2, seed=1)})
    rays = ti.Struct.field({"origin": ti.math.vec3, "direction": ti.math.vec3}, shape=n)
    rays.from_numpy({"origin": uniform(n, 3, low=-1, seed=2), "direction": uniform(n, 3, low=-1, seed=3)})
    distance = ti.field(ti.f32, n)

    @ti.kernel
    def step():
        for i in rays:
            ray, nearest = rays[i], 20.0
            for k in range(count):
                a = (boxes[k].low - ray.origin) / ray.direction
                b = (boxes[k].high - ray.origin) / ray.direction
                enters, leaves = ti.min(a, b).max(), ti.max(a, b).min()
                if 0 < enters < leaves and enters < nearest:
                    nearest = enters
            distance[i] = nearest

    return step, distance.to_numpy


def voxel_walk(gpu: bool) -> Workload:
    """Each ray goes from cell to cell, until it meets a solid one or leaves the grid."""
    n, side = 2048 if gpu else 256, 128
    solid = filled(ti.field(ti.u8, (side, side, side)), (uniform(side, side, side) < 0.01).astype(np.uint8))
    depth = ti.field(ti.f32, (n, n))

    @ti.kernel
    def step():
        for i, j in depth:
            origin = ti.Vector([side / 2 + 0.3, side / 2 + 0.6, 0.5])
            ray = ti.Vector([(i + 0.5) / n - 0.5, (j + 0.5) / n - 0.5, 1.0]).normalized()
            cell, sign = origin.cast(ti.i32), ti.select(ray > 0, 1, -1)
            span = ti.abs(1 / ray)
            crossing = (cell + ti.max(sign, 0) - origin) / ray
            t = 0.0
            while cell.min() >= 0 and cell.max() < side and solid[cell] == 0:
                t = crossing.min()
                if t == crossing.x:
                    cell.x += sign.x
                    crossing.x += span.x
                elif t == crossing.y:
                    cell.y += sign.y
                    crossing.y += span.y
                else:
                    cell.z += sign.z
                    crossing.z += span.z
            depth[i, j] = t

    return step, depth.to_numpy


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


ray_cast.chaotic = ray_boxes.chaotic = voxel_walk.chaotic = True

THROUGHPUT = [
    wrapped_life,
    clamped_blur,
    heat3d_f64,
    advect,
    nearest_centre,
    nearest_row,
    pendulums,
    lorenz96,
    robertson,
    tridiagonal,
    springs,
    row_sums,
    matrix_product,
    transpose,
    array_histogram,
    compact,
    collatz,
    ray_cast,
    ray_boxes,
    voxel_walk,
    solver_update,
    copy,
    orbits,
    centroid,
    tone_map,
    elimination,
    jacobi_rows,
    neighbour_lists,
]
