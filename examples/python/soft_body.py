"""A soft body learns to crawl, by gradient descent through a material point simulation.

The simulation is written as it would be with no gradient in mind: it updates its fields in place, and has no time axis.
"""

import argparse
import math
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import raddle as ti
from raddle.math import ivec2, mat2, vec2, vec3

CELLS = 40  # in a unit of length
GRID = (64, 16)
FLOOR = 3  # cells
BODY = (24, 8)  # particles, two to a cell
MUSCLES = 6  # upright, side by side
DT, STEPS = 2e-3, 600
GRAVITY, GRIP = 4.0, 20.0
STIFFNESS, VISCOSITY, STRENGTH, PACE = 10.0, 0.03, 8.0, 6 * math.pi


@ti.func
def neighbourhood(point: vec2) -> tuple:
    """The first of the 3x3 nodes around a point, the point's offset from it in cells, and the nodes' weights."""
    first = ivec2(point * CELLS - 0.5)
    offset = point * CELLS - first
    return first, offset, [0.5 * (1.5 - offset) ** 2, 0.75 - (offset - 1) ** 2, 0.5 * (offset - 0.5) ** 2]


@ti.data_oriented
class Crawler:
    def __init__(self) -> None:
        self.position, self.velocity = (vec2.field(BODY, needs_grad=True) for _ in range(2))
        self.velocity_gradient, self.deformation = (mat2.field(BODY, needs_grad=True) for _ in range(2))
        self.nodes = vec3.field(GRID, needs_grad=True)  # momentum and mass, then velocity
        self.gait = vec2.field(MUSCLES, needs_grad=True)  # how much of a cosine and of a sine each muscle follows
        self.gait.from_numpy(np.array([[math.cos(muscle), math.sin(muscle)] for muscle in range(MUSCLES)]) / 2)
        self.trend = vec2.field(MUSCLES)
        self.loss = ti.field(float, (), needs_grad=True)

    @ti.kernel
    def start(self) -> None:
        for p in ti.grouped(self.position):
            self.position[p] = (vec2(12, FLOOR) + 0.5 * p) / CELLS
            self.velocity[p], self.velocity_gradient[p], self.deformation[p] = vec2(0), mat2(0), ti.math.eye(2)

    @ti.kernel
    def step(self, time: float) -> None:
        self.nodes.fill(0)

        for p in ti.grouped(self.position):
            self.deformation[p] += DT * self.velocity_gradient[p] @ self.deformation[p]
            deformation = self.deformation[p]
            rotation, volume = ti.polar_decompose(deformation)[0], deformation.determinant()
            stress = 2 * (deformation - rotation) @ deformation.transpose() + volume * (volume - 1) * ti.math.eye(2)
            effort = ti.tanh(self.gait[p.x * MUSCLES // BODY[0]].dot(ti.math.vdir(PACE * time)))
            stress = STIFFNESS * stress + STRENGTH * effort * deformation[:, 1].outer_product(deformation[:, 1])
            stress += VISCOSITY * (self.velocity_gradient[p] + self.velocity_gradient[p].transpose())

            first, offset, weights = neighbourhood(self.position[p])
            affine = self.velocity_gradient[p] / CELLS - 4 * DT * CELLS * stress
            for i, j in ti.static(ti.ndrange(3, 3)):
                velocity = self.velocity[p] + affine @ (vec2(i, j) - offset)
                self.nodes[first + ivec2(i, j)] += weights[i].x * weights[j].y * vec3(velocity, 1)

        for node in ti.grouped(self.nodes):
            velocity = self.nodes[node].xy / (self.nodes[node].z + 1e-6) - vec2(0, DT * GRAVITY)
            if node.y < FLOOR and velocity.y < 0:
                # Friction grows with the load. A floor that simply sticks would give the loss cliffs, not slopes.
                velocity = vec2(velocity.x * ti.exp(GRIP * velocity.y), 0)
            self.nodes[node].xy = velocity

        for p in ti.grouped(self.position):
            first, offset, weights = neighbourhood(self.position[p])
            velocity, gradient = vec2(0), mat2(0)
            for i, j in ti.static(ti.ndrange(3, 3)):
                share = weights[i].x * weights[j].y * self.nodes[first + ivec2(i, j)].xy
                velocity += share
                gradient += 4 * CELLS * share.outer_product(vec2(i, j) - offset)
            self.velocity[p], self.velocity_gradient[p] = velocity, gradient
            self.position[p] = ti.math.clamp(self.position[p] + DT * velocity, 1 / CELLS, (vec2(GRID) - 2) / CELLS)

    @ti.kernel
    def measure(self) -> None:
        for p in ti.grouped(self.position):
            self.loss[None] -= self.position[p].x / math.prod(BODY)

    @ti.kernel
    def descend(self) -> None:
        square = 0.0
        for muscle in self.gait:
            square += self.gait.grad[muscle].norm_sqr()
        for muscle in self.gait:
            self.trend[muscle] = 0.8 * self.trend[muscle] - 0.04 * self.gait.grad[muscle] / ti.sqrt(square)
            self.gait[muscle] += self.trend[muscle]

    def learn(self) -> float:
        """Crawls once and improves the gait. Returns the loss: how far to the right it ended, negated."""
        with ti.ad.Tape(self.loss, checkpointing=True):
            self.start()
            for step in range(STEPS):
                self.step(step * DT)
            self.measure()
        self.descend()
        return self.loss[None]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", choices=["cpu", "cuda", "vulkan"], default="cpu")
    parser.add_argument("--lessons", type=int, default=25)
    parser.add_argument("--output", type=Path, default=Path("soft_body.png"))
    args = parser.parse_args()
    if args.lessons < 1:
        parser.error("--lessons must be at least 1")

    ti.init(arch=getattr(ti, args.arch), enable_fallback=False)
    crawler = Crawler()
    figure, (curve, scene) = plt.subplots(2, height_ratios=[3, 1], layout="constrained")
    losses = []
    for lesson in range(args.lessons):
        losses.append(crawler.learn())
        print(f"lesson {lesson}: loss {losses[-1]:.4f}")
        if lesson in (0, args.lessons - 1):
            scene.scatter(*np.moveaxis(crawler.position.to_numpy(), -1, 0), s=4, label=f"after {lesson} lessons")
    curve.plot(losses)
    curve.set(xlabel="lesson", ylabel="loss")
    scene.set(xlim=(0, GRID[0] / CELLS), ylim=(0, GRID[1] / CELLS), aspect="equal")
    scene.legend(ncols=2)
    figure.savefig(args.output)
    print(f"Wrote {args.output}")


if __name__ == "__main__":
    main()
