"""Steps one of Taichi's examples from a state that NumPy chose: stepped_example.py MODULE ARCH OUTPUT EXAMPLE.

Both modules then compute the same thing, so their fields can be compared cell by cell. The examples that only react to
the mouse get a push.
"""

import importlib.util
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np

module, arch, output, name = sys.argv[1:]
del sys.argv[1:]
examples = Path(importlib.util.find_spec("taichi").origin).parent / "examples/simulation"
ti = sys.modules["taichi"] = importlib.import_module(module)
init = ti.init
ti.init = lambda **_: init(arch=getattr(ti, arch), enable_fallback=False, offline_cache=False)
generator = np.random.default_rng(0)


def scatter(field, low, high):
    field.from_numpy(generator.uniform(low, high, field.to_numpy().shape).astype(field.to_numpy().dtype))


def mpm99(s):
    s.initialize()
    scatter(s.x, 0.03, 0.4)
    scatter(s.v, -1, 1)
    for _ in range(20):
        s.substep()
    return s.x, s.v, s.C, s.F, s.Jp, s.grid_m


def mpm3d(s):
    s.init()
    scatter(s.F_x, 0.1, 0.5)
    scatter(s.F_v, -1, 1)
    for _ in range(10):
        s.substep()
    return s.F_x, s.F_v, s.F_C, s.F_J, s.F_grid_m


def fractal(s):
    s.paint(1.0)
    return (s.pixels,)


def nbody(s):
    scatter(s.pos, 0, 1)
    s.compute_force()
    s.update()
    return s.pos, s.vel, s.force


def stable_fluid(s):
    for _ in range(2):
        s.step(np.array([0.6, 0.8, 200, 300, 1, 0.5, 0.2, 0], np.float32))
    return s.velocities_pair.cur, s.dyes_pair.cur, s.pressures_pair.cur


def pbf2d(s):
    s.init_particles()
    scatter(s.velocities, -2, 2)
    s.move_board()
    s.run_pbf()
    return s.positions, s.velocities, s.particle_num_neighbors, s.grid_num_particles, s.board_states


def waterwave(s):
    s.reset()
    s.create_wave(3, 100, 300)
    for _ in range(20):
        s.update()
    s.visualize_wave()
    return s.height, s.velocity, s.pixels


def game_of_life(s):
    scatter(s.alive, 0, 1.5)
    for _ in range(20):
        s.run()
    return s.alive, s.count


def physarum(s):
    # On a slope that rises both ways no agent has to toss a coin, unless it heads almost straight down.
    s.grid.from_numpy(np.indices(s.grid.shape)[1].astype(np.float32))
    scatter(s.position, 50, 450)
    scatter(s.heading, -2, 2)
    s.step(0)
    return s.grid, s.position, s.heading


script = SimpleNamespace(**runpy.run_path(str(examples / f"{name}.py")))
np.savez(output, *[field.to_numpy() for field in globals()[name](script)])
