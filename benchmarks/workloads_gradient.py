"""Forward and backward pass together, for compare.py --workloads."""

from collections.abc import Callable

import numpy as np
import taichi as ti

Workload = tuple[Callable[[], object], Callable[[], np.ndarray]]


def parameter(field: ti.Field, seed: int = 0) -> ti.Field:
    field.from_numpy(np.random.default_rng(seed).uniform(0, 1, field.to_numpy().shape).astype(np.float32))
    return field


def taped(loss: ti.Field, forward: Callable[[], object]) -> Callable[[], None]:
    def step() -> None:
        with ti.ad.Tape(loss):
            forward()

    return step


def elastic_energy(gpu: bool) -> Workload:
    n = 2048 if gpu else 256
    x = parameter(ti.Vector.field(2, ti.f32, (n, n), needs_grad=True))
    loss = ti.field(ti.f32, (), needs_grad=True)

    @ti.kernel
    def energy():
        for i, j in ti.ndrange(n - 1, n - 1):
            f = ti.Matrix.identity(ti.f32, 2) + 0.2 * ti.Matrix.cols([x[i + 1, j] - x[i, j], x[i, j + 1] - x[i, j]])
            log_volume = ti.log(f.determinant())
            loss[None] += 0.5 * ((f.transpose() @ f).trace() - 2) - log_volume + 2 * log_volume**2

    return taped(loss, energy), x.grad.to_numpy


def wave_in_time(gpu: bool) -> Workload:
    n, steps = (1024 if gpu else 128), 64
    height = ti.field(ti.f32, (steps, n, n), needs_grad=True)
    speed = parameter(ti.field(ti.f32, (n, n), needs_grad=True), seed=1)
    loss = ti.field(ti.f32, (), needs_grad=True)
    parameter(height)

    @ti.kernel
    def advance(t: ti.i32):
        for i, j in ti.ndrange((1, n - 1), (1, n - 1)):
            around = (
                height[t - 1, i - 1, j] + height[t - 1, i + 1, j] + height[t - 1, i, j - 1] + height[t - 1, i, j + 1]
            )
            height[t, i, j] = (
                2 * height[t - 1, i, j] - height[t - 2, i, j] + 0.2 * speed[i, j] * (around - 4 * height[t - 1, i, j])
            )

    @ti.kernel
    def measure():
        for i, j in speed:
            loss[None] += height[steps - 1, i, j] ** 2

    return taped(loss, lambda: ([advance(t) for t in range(2, steps)], measure())), speed.grad.to_numpy


def inner_loop(gpu: bool) -> Workload:
    n = 1 << (22 if gpu else 15)
    length = parameter(ti.field(ti.f32, n, needs_grad=True))
    loss = ti.field(ti.f32, (), needs_grad=True)

    @ti.kernel
    def swing():
        for i in length:
            angle, rate = 0.5, 0.0
            for _ in range(24):
                rate -= 0.05 * ti.sin(angle) / (0.5 + length[i])
                angle += 0.05 * rate
            loss[None] += angle * angle

    return taped(loss, swing), length.grad.to_numpy


THROUGHPUT = [elastic_energy, wave_in_time, inner_loop]
LATENCY = []
