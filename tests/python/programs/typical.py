"""A typical program, which must both run and pass a type checker. Each `type: ignore` marks an error it must find."""

from typing import TYPE_CHECKING, assert_type

import numpy as np

import raddle as ti
import raddle.math as tm

ti.init(arch=ti.cpu, default_fp=ti.f32, random_seed=1, device_memory_GB=0.5)
n = 8
heat = ti.field(ti.f32, shape=(n, n))
position = ti.Vector.field(2, dtype=float, shape=n)
stress = ti.Matrix.field(2, 2, ti.f64, shape=n)
total = ti.field(int, shape=())
samples = ti.ndarray(tm.vec3, shape=n)


@ti.dataclass
class Ball:
    centre: tm.vec2
    radius: ti.f32

    @ti.func
    def holds(self, point: tm.vec2) -> bool:
        return tm.distance(point, self.centre) < self.radius


balls = ti.field(Ball, shape=n)


@ti.func
def pull(p: tm.vec2, strength: ti.f32 = 1.0) -> tm.vec2:
    return -strength * p / (p.norm_sqr() + 0.01)


@ti.kernel
def step(dt: ti.f32, turns: ti.i32) -> ti.f32:
    fastest = 0.0
    for i in position:
        force = pull(tm.vec2(position[i].x, ti.random())) + ti.Vector([0.0, -9.8])
        force.y *= ti.cast(turns, ti.f32) + ti.f32(0.5)
        position[i] += dt * tm.clamp(force, -1, 1)
        stress[i] = ti.Matrix.identity(ti.f64, 2) @ force.outer_product(force).transpose()
        ti.atomic_max(fastest, ti.sqrt(force.dot(force)))
        if Ball(centre=tm.vec2(0), radius=2).holds(force.normalized()) and force[0] > 0:
            total[None] += 1
    for i, j in heat:
        heat[i, j] = tm.sin(i * tm.pi) ** 2 + ti.max(j, 1)
    for i, j in ti.ndrange(n, (1, n)):
        for k in ti.static(range(2)):
            heat[i, j] -= k
    for cell in ti.grouped(heat):
        heat[cell] *= 0.5
    fastest = tm.mix(fastest, ti.random(), 0.5) + pull(ti.Vector([1.0, 2.0])).x
    return fastest


@ti.kernel
def copy(source: ti.template(), target: ti.types.ndarray()) -> None:  # type: ignore[valid-type]
    for i in range(target.shape[0]):
        target[i] = source[i, 0]


@ti.data_oriented
class Counter:
    def __init__(self) -> None:
        self.count = ti.field(ti.u32, shape=())

    @ti.kernel
    def add(self, amount: ti.u32) -> ti.u32:
        self.count[None] += amount
        return self.count[None]


assert_type(step(1e-3, turns=2) + Counter().add(3), float)
assert_type(heat, ti.ScalarField)
assert_type(position, ti.MatrixField)
assert_type(tm.vec3.field(shape=n), ti.MatrixField)
assert_type(ti.field(tm.mat2, shape=n), ti.MatrixField)
assert_type(balls, ti.StructField)
copy(heat, np.zeros(n, np.float32))
gui = ti.GUI("Heat", res=(n, n), show_gui=False)
while gui.running and gui.frame < 2:
    if gui.get_event(ti.GUI.PRESS) and gui.event.key == ti.GUI.ESCAPE:
        break
    gui.set_image(heat)
    gui.circles(position.to_numpy(), radius=2, color=0xFF8800)
    gui.show()

if TYPE_CHECKING:
    step(1e-3)  # type: ignore[call-arg]
    step(1e-3, 0.5)  # type: ignore[arg-type]
    heat.to_numpi()  # type: ignore[attr-defined]
    ti.sqirt(2)  # type: ignore[attr-defined]
    tm.clamp(1, 2)  # type: ignore[call-arg]
    gui.circle((0, 0), colour=1)  # type: ignore[call-arg]
