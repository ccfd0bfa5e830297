#!/usr/bin/env python3
"""Times a finite-element force loop over shuffled tetrahedra, on a mesh and on plain index arrays.

Fails unless the mesh is 1.5 times as fast.
"""

import argparse
import itertools
import statistics
import sys
import time
from collections.abc import Callable

import numpy as np

import raddle as ti
from raddle.math import ivec4, mat3, vec3

ROUNDS, BATCH = 15, 20
MU, LAMBDA = 1.0, 2.0


def shuffled_cube(side: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Six tetrahedra for each of side^3 cubes, and their vertices, both in a random order."""
    shape = (side + 1,) * 3
    firsts = np.indices((side,) * 3).reshape(3, -1, 1)
    paths = [
        np.cumsum([(0, 0, 0), *steps], axis=0).T[:, None] for steps in itertools.permutations(np.eye(3, dtype=int))
    ]
    tetrahedra = np.concatenate([np.ravel_multi_index(firsts + path, shape) for path in paths])
    points = np.indices(shape, np.float32).reshape(3, -1).T
    order = random.permutation(len(points))
    return random.permutation(np.argsort(order)[tetrahedra]).astype(np.int32), points[order]


@ti.func
def corner_forces(x: ti.template(), inverse_rest: mat3, volume: float) -> list:
    """Of a St Venant-Kirchhoff material."""
    deformation = ti.Matrix.cols([x[k] - x[3] for k in range(3)]) @ inverse_rest
    strain = (deformation.transpose() @ deformation - ti.math.eye(3)) / 2
    stress = deformation @ (2 * MU * strain + LAMBDA * strain.trace() * ti.math.eye(3))
    forces = -volume * stress @ inverse_rest.transpose()
    return [forces[:, 0], forces[:, 1], forces[:, 2], -forces[:, 0] - forces[:, 1] - forces[:, 2]]


def seconds(work: Callable[[], None]) -> float:
    """Of one call in a batch, so that the wait for a GPU is not most of it."""
    ti.sync()
    start = time.perf_counter()
    for _ in range(BATCH):
        work()
    ti.sync()
    return (time.perf_counter() - start) / BATCH


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", choices=["cpu", "cuda", "vulkan"], default="cpu")
    parser.add_argument("--side", type=int, default=56, help="cubes along each axis")
    args = parser.parse_args()
    ti.init(getattr(ti, args.arch), enable_fallback=False)
    random = np.random.default_rng(0)
    tetrahedra, points = shuffled_cube(args.side, random)
    rest = (points[tetrahedra[:, :3]] - points[tetrahedra[:, 3:]]).transpose(0, 2, 1)
    contents = points + random.normal(0, 0.05, points.shape), np.linalg.inv(rest), np.abs(np.linalg.det(rest)) / 6

    corners = ivec4.field(len(tetrahedra))
    x, force = vec3.field(len(points)), vec3.field(len(points))
    inverse_rest, volume = mat3.field(len(tetrahedra)), ti.field(float, len(tetrahedra))
    for field, array in zip((corners, x, inverse_rest, volume), (tetrahedra, *contents), strict=True):
        field.from_numpy(array)

    mesh = ti.Mesh(tetrahedra, points)
    mesh.verts.place({"x": vec3, "force": vec3})
    mesh.cells.place({"inverse_rest": mat3, "volume": float})
    for field, array in zip((mesh.verts.x, mesh.cells.inverse_rest, mesh.cells.volume), contents, strict=True):
        field.from_numpy(array)

    @ti.kernel
    def on_arrays() -> None:
        force.fill(0)
        for c in corners:
            verts = corners[c]
            forces = corner_forces([x[v] for v in verts], inverse_rest[c], volume[c])
            for k in ti.static(range(4)):
                force[verts[k]] += forces[k]

    @ti.kernel
    def on_mesh() -> None:
        mesh.verts.force.fill(0)
        for c in mesh.cells:
            verts = list(c.verts)
            forces = corner_forces([v.x for v in verts], c.inverse_rest, c.volume)
            for k in ti.static(range(4)):
                verts[k].force += forces[k]

    rounds = [(seconds(on_arrays), seconds(on_mesh)) for _ in range(ROUNDS)]
    if not force.to_numpy().any() or not np.allclose(mesh.verts.force.to_numpy(), force.to_numpy(), atol=1e-4):
        sys.exit("the forces differ")
    plain, patched = map(statistics.median, zip(*rounds, strict=True))
    print(f"{ti.cfg.device_name}: {len(tetrahedra):,} tetrahedra take")
    print(f"{plain * 1e3:.3f} ms on arrays and {patched * 1e3:.3f} ms on a mesh: {plain / patched:.2f} times as fast")
    if plain / patched < 1.5:
        sys.exit("that is short of 1.5")


if __name__ == "__main__":
    main()
