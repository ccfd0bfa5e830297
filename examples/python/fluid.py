"""A lattice Boltzmann fluid, split over the ranks of an MPI job: `mpirun -n 4 python fluid.py --arch cuda`.

Taylor and Green's vortices keep their shape and decay at a known rate. Any number of ranks gives the very same cells.
"""

import argparse
import functools
import hashlib
import math
import os
import sys
from typing import Any

import raddle as ti
from raddle.distributed import Domain, Ranks

DIRECTIONS = [(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (-1, -1), (1, -1)]
WEIGHTS = [4 / 9] + [1 / 9] * 4 + [1 / 36] * 4
VISCOSITY, SPEED = 0.05, 0.03

Populations = ti.types.vector(9, ti.f32)
Corner = ti.math.ivec2


@ti.func
def equilibrium(density: float, velocity: ti.math.vec2) -> Populations:
    result = Populations(0)
    for k in ti.static(range(9)):
        along = 3 * velocity.dot(ti.Vector(DIRECTIONS[k]))
        result[k] = WEIGHTS[k] * density * (1 + along + 0.5 * along * along - 1.5 * velocity.norm_sqr())
    return result


@ti.func
def velocity_of(cell: Populations) -> ti.math.vec2:
    momentum = ti.math.vec2(0)
    for k in ti.static(range(1, 9)):
        momentum += cell[k] * ti.Vector(DIRECTIONS[k])
    return momentum / cell.sum()


@ti.kernel
def stir(cells: ti.template(), wavenumber: float) -> None:
    for i, j in cells:
        x, y = wavenumber * i, wavenumber * j
        density = 1 - 0.75 * SPEED**2 * (ti.cos(2 * x) + ti.cos(2 * y))
        cells[i, j] = equilibrium(density, SPEED * ti.math.vec2(-ti.cos(x) * ti.sin(y), ti.sin(x) * ti.cos(y)))


@ti.kernel
def stream_and_collide(old: ti.template(), new: ti.template(), begin: Corner, end: Corner) -> None:
    for i, j in ti.ndrange((begin[0], end[0]), (begin[1], end[1])):
        cell = Populations(0)
        for k in ti.static(range(9)):
            cell[k] = old[i - DIRECTIONS[k][0], j - DIRECTIONS[k][1]][k]
        new[i, j] = cell + (equilibrium(cell.sum(), velocity_of(cell)) - cell) * (1 / (3 * VISCOSITY + 0.5))


@ti.kernel
def measure(cells: ti.template(), energy: ti.template()) -> None:
    for i, j in energy:
        energy[i, j] = 0.5 * velocity_of(cells[i, j]).norm_sqr()


class Fluid:
    def __init__(self, domain: Domain, wavelength: int) -> None:
        self.domain = domain
        self.cells, self._spare = (domain.field(Populations, halo=1, layout=ti.Layout.SOA) for _ in range(2))
        self._energy = domain.field(ti.f32, halo=0)
        stir(self.cells, 2 * math.pi / wavelength)

    def step(self) -> None:
        self.domain.overlap(self.cells, functools.partial(stream_and_collide, self.cells, self._spare))
        self.cells, self._spare = self._spare, self.cells

    def energy(self) -> Any:
        measure(self.cells, self._energy)
        return self.domain.reduce(self._energy)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", default="cpu", choices=["cpu", "cuda", "vulkan"])
    parser.add_argument("--gpus", type=int, default=1, help="how many GPUs each machine's ranks share out")
    parser.add_argument("--size", type=int, default=96)
    parser.add_argument("--steps", type=int, default=400)
    options = parser.parse_args()

    ranks = Ranks()
    # Fast maths may round a cell differently at the end of a row, and the rows end where the blocks do.
    ti.init(
        getattr(ti, options.arch),
        enable_fallback=False,
        fast_math=False,
        gpu=ranks.local_rank % options.gpus if options.gpus > 1 else None,
        cpu_max_num_threads=max(1, len(os.sched_getaffinity(0)) // ranks.local_size),
    )
    domain = Domain(ranks, (options.size, options.size), periodic=True)
    fluid = Fluid(domain, options.size)
    start = fluid.energy()
    for _ in range(options.steps):
        fluid.step()
    left = fluid.energy() / start

    predicted = math.exp(-4 * VISCOSITY * (2 * math.pi / options.size) ** 2 * options.steps)
    if (cells := domain.gather(fluid.cells)) is not None:
        print(f"{domain.blocks} blocks on {ti.cfg.device_name}")
        print(f"{left:.4f} of the energy is left; Taylor and Green say {predicted:.4f}")
        print(f"the cells' SHA-256 is {hashlib.sha256(cells).hexdigest()}")
    return 0 if abs(left - predicted) < 0.01 else 1


if __name__ == "__main__":
    sys.exit(main())
