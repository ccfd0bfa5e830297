"""Drops of water and jelly collide in open space, by the material point method on a grid of 2^60 cells.

The grid is a hash level of 8x8 blocks. Each step empties it, and the particles activate the blocks that they touch,
which the picture outlines.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm import trange

import raddle as ti
from raddle.math import ivec2, mat2, mix, vec2, vec3

CELLS = 128  # in a unit of length
BLOCK = 8
REACH = 1 << 29  # cells, each way from the origin
DT = 2e-4
STEPS_PER_FRAME = 30
PICTURE = (640, 400)
PIXELS_PER_CELL = 2
#: Each has a centre, a radius and a velocity, and is jelly or not.
DROPS = [
    (-0.7 + 0.05j, 0.2, 2.0, False),
    (0.6 - 0.05j, 0.13, -3.0, True),
    (0.1 + 0.6j, 0.11, -0.3 - 1.5j, False),
]


@ti.func
def neighbourhood(point: vec2) -> tuple:
    """The first of the 3x3 nodes around a point, the point's offset from it in cells, and the nodes' weights."""
    first = ti.floor(point * CELLS - 0.5, int)
    offset = point * CELLS - first
    return first, offset, [0.5 * (1.5 - offset) ** 2, 0.75 - (offset - 1) ** 2, 0.5 * (offset - 0.5) ** 2]


@ti.data_oriented
class Space:
    def __init__(self) -> None:
        lattice = (np.indices((4 * CELLS, 4 * CELLS)).reshape(2, -1).T + 0.5) / (2 * CELLS) - 1
        inside = [abs(lattice @ [1, 1j] - centre) < radius for centre, radius, _, _ in DROPS]
        drop = np.concatenate([np.full(mask.sum(), number) for number, mask in enumerate(inside)])
        self.position, self.velocity = vec2.field(len(drop)), vec2.field(len(drop))
        self.is_jelly = ti.field(bool, len(drop))
        self.position.from_numpy(np.concatenate([lattice[mask] for mask in inside]))
        self.velocity.from_numpy(np.array([(speed.real, speed.imag) for _, _, speed, _ in DROPS])[drop])
        self.is_jelly.from_numpy(np.array([is_jelly for *_, is_jelly in DROPS])[drop])
        self.velocity_gradient, self.deformation = mat2.field(len(drop)), mat2.field(len(drop))
        self.deformation.fill(np.eye(2))

        self.nodes = vec3.field()  # momentum and mass, then velocity
        self.blocks = ti.root.hash(ti.ij, 2 * REACH // BLOCK, capacity=2048)
        self.blocks.dense(ti.ij, BLOCK).place(self.nodes, offset=(-REACH, -REACH))
        self.pixels = ti.Vector.field(3, ti.u8, PICTURE[::-1])

    @ti.func
    def stress(self, p: int) -> mat2:
        """Advances the particle's deformation, and gives its Kirchhoff stress over its density."""
        identity = ti.Matrix.identity(float, 2)
        deformation = (identity + DT * self.velocity_gradient[p]) @ self.deformation[p]
        volume, shear = deformation.determinant(), mat2(0)
        if self.is_jelly[p]:
            shear = deformation @ deformation.transpose() - identity
        else:
            volume = min(volume, 1.005)
            deformation = identity * ti.sqrt(volume)
        self.deformation[p] = deformation
        return 60 * shear + 200 * volume * (volume - 1) * identity

    @ti.kernel
    def step(self) -> None:
        self.blocks.deactivate_all()

        for p in self.position:
            first, offset, weights = neighbourhood(self.position[p])
            affine = self.velocity_gradient[p] / CELLS - 4 * DT * CELLS * self.stress(p)
            for i, j in ti.static(ti.ndrange(3, 3)):
                velocity = self.velocity[p] + affine @ (vec2(i, j) - offset)
                self.nodes[first + ivec2(i, j)] += weights[i].x * weights[j].y * vec3(velocity, 1)

        for node in ti.grouped(self.nodes):
            if self.nodes[node].z > 0:
                self.nodes[node].xy = self.nodes[node].xy / self.nodes[node].z

        for p in self.position:
            first, offset, weights = neighbourhood(self.position[p])
            velocity, gradient = vec2(0), mat2(0)
            for i, j in ti.static(ti.ndrange(3, 3)):
                share = weights[i].x * weights[j].y * self.nodes[first + ivec2(i, j)].xy
                velocity += share
                gradient += 4 * CELLS * share.outer_product(vec2(i, j) - offset)
            self.velocity[p], self.velocity_gradient[p] = velocity, gradient
            self.position[p] += DT * velocity

    @ti.func
    def plot(self, pixel: ivec2, colour: vec3) -> None:
        x, y = pixel + ivec2(PICTURE) // 2
        if 0 <= x < PICTURE[0] and 0 <= y < PICTURE[1]:
            self.pixels[PICTURE[1] - 1 - y, x] = ti.cast(colour * 255, ti.u8)

    @ti.kernel
    def draw(self) -> None:
        self.pixels.fill(ti.cast(ti.Vector([16, 20, 36]), ti.u8))
        for node in ti.grouped(self.nodes):
            for corner in ti.static(ti.grouped(ti.ndrange(PIXELS_PER_CELL, PIXELS_PER_CELL))):
                pixel = node * PIXELS_PER_CELL + corner
                is_edge = any(pixel % (BLOCK * PIXELS_PER_CELL) == 0)
                self.plot(pixel, vec3(0.06, 0.08, 0.14) if is_edge else vec3(0.16, 0.2, 0.3))
        for p in self.position:
            water = mix(vec3(0.1, 0.5, 0.95), vec3(0.7, 0.95, 1), min(self.velocity[p].norm() / 5, 1))
            colour = vec3(1, 0.35, 0.4) if self.is_jelly[p] else water
            self.plot(ti.floor(self.position[p] * CELLS * PIXELS_PER_CELL, int), colour)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", choices=["cpu", "cuda", "vulkan"], help="default: a GPU if there is one")
    parser.add_argument("--frames", type=int, default=120)
    parser.add_argument("--output", type=Path, default=Path("sparse_mpm.gif"))
    args = parser.parse_args()
    if args.frames < 1:
        parser.error("--frames must be at least 1")

    warnings.filterwarnings("ignore", "no cuda or vulkan device")
    ti.init(arch=getattr(ti, args.arch or "gpu"), enable_fallback=args.arch is None)
    space = Space()
    print(f"{space.position.shape[0]:,} particles on {ti.cfg.device_name}")
    space.step()

    frames, stepping = [], 0.0
    for _ in trange(args.frames, unit="frame"):
        began = time.perf_counter()
        for _ in range(STEPS_PER_FRAME):
            space.step()
        ti.sync()
        stepping += time.perf_counter() - began
        space.draw()
        frames.append(Image.fromarray(space.pixels.to_numpy()))
    blocks, _, block_bytes = ti.sparse.pool(space.nodes)
    print(f"{args.frames * STEPS_PER_FRAME / stepping:,.0f} steps a second")
    print(f"{blocks:,} blocks are active, in {blocks * block_bytes / 1000:,.0f} kB")
    frames[0].save(args.output, save_all=True, append_images=frames[1:], duration=30, loop=0)
    print(f"Wrote {args.output}")


if __name__ == "__main__":
    main()
