"""Water, jelly and snow around a turning paddle, by the moving least squares material point method.

Both the simulation and the picture are kernels. The method is from Hu et al., SIGGRAPH 2018.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm import trange

import raddle as ti
from raddle.math import ivec2, mat2, mix, smoothstep, vec2, vec3, vec4

WATER, JELLY, SNOW = range(3)
CELLS = 96  # in a unit of length, which is the tank's height
GRID = (144, 96)
WALL = 3  # cells
PIXELS_PER_CELL = 5
DT = 2e-4
STEPS_PER_FRAME = 50
GRAVITY = 9.8
PADDLE_CENTRE, PADDLE_LENGTH, PADDLE_WIDTH, PADDLE_SPEED = (0.82, 0.25), 0.16, 0.016, -5.0


def scene() -> dict[str, np.ndarray]:
    """Four particles in each cell that a body covers, in the grid's order."""
    lattice = np.indices((2 * GRID[0], 2 * GRID[1])).reshape(2, -1).T
    points = (lattice + np.random.default_rng(0).uniform(0.3, 0.7, lattice.shape)) / (2 * CELLS)
    z = points @ [1, 1j]
    ring, star, margin = z - (0.68 + 0.78j), z - (1.0 + 0.66j), WALL / CELLS
    bodies = [  # where, material, velocity, colour
        ((z.real > margin) & (z.real < 0.46) & (z.imag > margin) & (z.imag < 0.72), WATER, (0, 0), (0.04, 0.42, 0.85)),
        (abs(abs(ring) - 0.085) < 0.03, JELLY, (0.2, 0), (1.0, 0.25, 0.38)),
        (abs(star) < 0.085 + 0.035 * np.cos(5 * np.angle(star)), JELLY, (0, 1), (1.0, 0.72, 0.12)),
        (abs(z - (1.27 + 0.8j)) < 0.1, SNOW, (1.5, -1), (0.93, 0.95, 1.0)),
    ]
    body = np.select([where for where, *_ in bodies], range(len(bodies)), -1)
    material, velocity, colour = (np.array(column)[body[body >= 0]] for column in list(zip(*bodies, strict=True))[1:])
    return {"position": points[body >= 0], "material": material, "velocity": velocity, "colour": colour}


@ti.func
def paddle_distance(point: vec2, time: float) -> float:
    """Signed, to a cross with round ends."""
    local = abs(ti.math.rotation2d(-PADDLE_SPEED * time) @ (point - PADDLE_CENTRE))
    return vec2(max(local.max() - PADDLE_LENGTH, 0), local.min()).norm() - PADDLE_WIDTH


@ti.func
def neighbourhood(point: vec2) -> tuple:
    """The first of the 3x3 nodes around a point, the point's offset from it in cells, and the nodes' weights."""
    first = ivec2(point * CELLS - 0.5)
    offset = point * CELLS - first
    return first, offset, [0.5 * (1.5 - offset) ** 2, 0.75 - (offset - 1) ** 2, 0.5 * (offset - 0.5) ** 2]


@ti.data_oriented
class Tank:
    def __init__(self) -> None:
        particles = scene()
        count = len(particles["position"])
        self.position, self.velocity = vec2.field(count), vec2.field(count)
        self.material, self.colour = ti.field(int, count), vec3.field(count)
        for name, values in particles.items():
            getattr(self, name).from_numpy(values)
        self.velocity_gradient, self.deformation = mat2.field(count), mat2.field(count)
        self.deformation.fill(np.eye(2))
        self.compaction = ti.field(float, count)
        self.nodes = vec3.field(GRID)  # momentum and mass, then velocity

        size = (GRID[0] * PIXELS_PER_CELL, GRID[1] * PIXELS_PER_CELL)
        self.paint = vec4.field(size)  # weighted colour, and weight
        self.pixels = ti.Vector.field(3, ti.u8, size[::-1])

    @ti.func
    def stress(self, p: int) -> mat2:
        """Advances the particle's deformation, and gives its Kirchhoff stress over its density."""
        identity = ti.Matrix.identity(float, 2)
        deformation = (identity + DT * self.velocity_gradient[p]) @ self.deformation[p]
        stress = mat2(0)
        if self.material[p] == WATER:
            volume = min(deformation.determinant(), 1.01)
            deformation = identity * ti.sqrt(volume)
            stress = 400 * volume * (volume - 1) * identity
        else:
            u, stretch, v = ti.svd(deformation)
            stiffness = 120.0
            if self.material[p] == SNOW:
                # Snow yields beyond a small stretch, and hardens as it packs.
                elastic = ti.math.clamp(vec2(stretch[0, 0], stretch[1, 1]), 0.975, 1.006)
                self.compaction[p] += ti.log(elastic.x * elastic.y / stretch.determinant())
                deformation = u @ mat2(elastic.x, 0, 0, elastic.y) @ v.transpose()
                stiffness = 150 * ti.exp(ti.math.clamp(10 * self.compaction[p], -3, 0.8))
            volume = deformation.determinant()
            shear = 2 * (deformation - u @ v.transpose()) @ deformation.transpose()
            stress = stiffness * (shear + volume * (volume - 1) * identity)
        self.deformation[p] = deformation
        return stress

    @ti.kernel
    def step(self, time: float) -> None:
        self.nodes.fill(0)

        for p in self.position:
            first, offset, weights = neighbourhood(self.position[p])
            mass = 0.45 if self.material[p] == JELLY else 1.0
            affine = self.velocity_gradient[p] / CELLS - 4 * DT * CELLS * self.stress(p)
            for i, j in ti.static(ti.ndrange(3, 3)):
                velocity = self.velocity[p] + affine @ (vec2(i, j) - offset)
                self.nodes[first + ivec2(i, j)] += mass * weights[i].x * weights[j].y * vec3(velocity, 1)

        for node in ti.grouped(self.nodes):
            if self.nodes[node].z > 0:
                velocity = self.nodes[node].xy / self.nodes[node].z - vec2(0, DT * GRAVITY)
                if paddle_distance(node / CELLS, time) < 0:
                    arm = node / CELLS - PADDLE_CENTRE
                    velocity = PADDLE_SPEED * vec2(-arm.y, arm.x)
                leaving = (node < WALL) & (velocity < 0) | (node > ivec2(GRID) - WALL) & (velocity > 0)
                self.nodes[node].xy = ti.select(leaving, 0, velocity)

        for p in self.position:
            first, offset, weights = neighbourhood(self.position[p])
            velocity, gradient = vec2(0), mat2(0)
            for i, j in ti.static(ti.ndrange(3, 3)):
                share = weights[i].x * weights[j].y * self.nodes[first + ivec2(i, j)].xy
                velocity += share
                gradient += 4 * CELLS * share.outer_product(vec2(i, j) - offset)
            self.velocity[p], self.velocity_gradient[p] = velocity, gradient
            self.position[p] = ti.math.clamp(self.position[p] + DT * velocity, 2 / CELLS, (vec2(GRID) - 2) / CELLS)

    @ti.func
    def thickness(self, pixel: ivec2) -> float:
        """Rises quickly inside a body and then levels off, like the side of a drop."""
        return smoothstep(0.4, 3.2, self.paint[ti.math.clamp(pixel, 0, ivec2(self.paint.shape) - 1)].w)

    @ti.kernel
    def draw(self, time: float) -> None:
        scale = CELLS * PIXELS_PER_CELL
        self.paint.fill(0)

        for p in self.position:
            colour, centre = self.colour[p], self.position[p] * scale
            if self.material[p] == WATER:
                colour = mix(colour, vec3(0.6, 0.95, 1), smoothstep(0, 4, self.velocity[p].norm()))
            for pixel in ti.grouped(ti.ndrange(*[(int(x) - 7, int(x) + 8) for x in centre])):
                self.paint[pixel] += max(1 - (pixel + 0.5 - centre).norm_sqr() / 56, 0) ** 3 * vec4(colour, 1)

        for x, y in self.paint:
            pixel, point = ivec2(x, y), vec2(x, y) / scale
            colour = vec3(0.08, 0.1, 0.18) * (1.25 if any(pixel % 40 == 0) else 1.0)
            colour *= 1 - 0.45 * self.thickness(pixel + ivec2(-5, 7))

            slope = [self.thickness(pixel - way) - self.thickness(pixel + way) for way in (ivec2(1, 0), ivec2(0, 1))]
            light = vec3(slope, 0.6).normalized().dot(vec3(-0.45, 0.65, 0.6))
            body = self.paint[pixel].rgb / (self.paint[pixel].w + 1e-6) * (0.6 + 0.6 * light)
            colour = mix(colour, body + 0.5 * max(light, 0) ** 12, smoothstep(0.5, 0.9, self.paint[pixel].w))

            depth = -paddle_distance(point, time) * scale
            colour = mix(colour, mix(vec3(0.4, 0.44, 0.55), vec3(0.8, 0.83, 0.9), depth / 8), smoothstep(-1, 1, depth))
            self.pixels[self.paint.shape[1] - 1 - y, x] = ti.cast(ti.math.clamp(colour, 0, 1) * 255, ti.u8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", choices=["cpu", "cuda", "vulkan"], help="default: a GPU if there is one")
    parser.add_argument("--frames", type=int, default=240)
    parser.add_argument("--output", type=Path, default=Path("mpm.gif"))
    args = parser.parse_args()
    if args.frames < 1:
        parser.error("--frames must be at least 1")

    warnings.filterwarnings("ignore", "no cuda or vulkan device")
    ti.init(arch=getattr(ti, args.arch or "gpu"), enable_fallback=args.arch is None)
    tank = Tank()
    print(f"{tank.position.shape[0]:,} particles on {ti.cfg.device_name}")
    began = time.perf_counter()
    tank.step(0)
    tank.draw(0)
    ti.sync()
    print(f"Compiled in {time.perf_counter() - began:.2f} s")

    frames, stepping = [], 0.0
    for frame in trange(args.frames, unit="frame"):
        began = time.perf_counter()
        for step in range(frame * STEPS_PER_FRAME, (frame + 1) * STEPS_PER_FRAME):
            tank.step(step * DT)
        ti.sync()
        stepping += time.perf_counter() - began
        tank.draw(step * DT)
        frames.append(Image.fromarray(tank.pixels.to_numpy()))
    print(f"{args.frames * STEPS_PER_FRAME / stepping:,.0f} steps a second")

    # One palette for all the frames, so that colours do not flicker.
    palette = frames[len(frames) // 6].quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=4)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(args.output, save_all=True, append_images=rest, duration=30, loop=0, optimize=False)
    print(f"Wrote {args.output}")


if __name__ == "__main__":
    main()
