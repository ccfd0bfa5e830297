"""A ring of jelly bounces on the floor: finite elements on a mesh of tetrahedra."""

import argparse
import itertools
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.collections import PolyCollection

import raddle as ti
from raddle.math import mat3, vec3

DT, STEPS = 2.5e-4, 700  # between pictures
GRAVITY, MU, LAMBDA = 9.8, 90.0, 270.0  # The density is 1.


def ring(around: int = 40, across: int = 4) -> ti.Mesh:
    """A bent bar of cubes, each cut into six tetrahedra. It stands on its rim, a little above the floor."""
    shape = (around, across + 1, across + 1)
    firsts = np.indices((around, across, across)).reshape(3, -1, 1)
    paths = [
        np.cumsum([(0, 0, 0), *steps], axis=0).T[:, None] for steps in itertools.permutations(np.eye(3, dtype=int))
    ]
    tetrahedra = np.concatenate([np.ravel_multi_index(firsts + path, shape, mode="wrap") for path in paths])
    turn, depth, out = np.indices(shape).reshape(3, -1)
    angle, radius = 2 * np.pi * turn / around, 0.25 + 0.15 * out / across
    points = np.stack([radius * np.cos(angle), 0.25 * depth / across, 0.8 + radius * np.sin(angle)], axis=1)
    return ti.Mesh(tetrahedra, points)


@ti.func
def spokes(cell: ti.template()) -> mat3:
    return ti.Matrix.cols([cell.verts[k].x - cell.verts[3].x for k in range(3)])


@ti.data_oriented
class Jelly:
    def __init__(self, mesh: ti.Mesh) -> None:
        self.mesh = mesh
        mesh.verts.place({"x": vec3, "velocity": vec3, "force": vec3, "mass": float})
        mesh.cells.place({"inverse_rest": mat3, "volume": float})
        mesh.faces.place({"is_outside": int})
        mesh.verts.x.from_numpy(mesh.get_position_as_numpy())
        self.measure()

    @ti.kernel
    def measure(self) -> None:
        for c in self.mesh.cells:
            c.inverse_rest, c.volume = spokes(c).inverse(), abs(spokes(c).determinant()) / 6
        for v in self.mesh.verts:
            for c in v.cells:
                v.mass += c.volume / 4
        for f in self.mesh.faces:
            f.is_outside = f.cells.size == 1

    @ti.kernel
    def step(self) -> None:
        for c in self.mesh.cells:
            # A neo-Hookean material that recovers from being turned inside out.
            deformation = spokes(c) @ c.inverse_rest
            cofactors = ti.Matrix.cols(
                [deformation[:, (k + 1) % 3].cross(deformation[:, (k + 2) % 3]) for k in range(3)]
            )
            stress = MU * deformation + (LAMBDA * (deformation.determinant() - 1) - MU) * cofactors
            forces = -c.volume * stress @ c.inverse_rest.transpose()
            for k in ti.static(range(3)):
                c.verts[k].force += forces[:, k]
            c.verts[3].force -= forces @ vec3(1)

        for v in self.mesh.verts:
            if v.mass > 0:  # A file may have vertices that no cell uses.
                v.velocity += DT * (v.force / v.mass - vec3(0, 0, GRAVITY))
            if v.x.z < 0:
                v.velocity.z = max(v.velocity.z, 0)
            v.x += DT * v.velocity
            v.force = vec3(0)

    def surface(self) -> np.ndarray:
        triangles = self.mesh.faces.relation(self.mesh.verts)[1].reshape(-1, 3)
        return triangles[self.mesh.faces.is_outside.to_numpy() == 1]


def draw(axes: plt.Axes, points: np.ndarray, triangles: np.ndarray) -> None:
    """From the front, a little above and to the right."""
    view = np.array([[0.94, 0.34, 0], [-0.06, 0.16, 0.98], [0.33, -0.93, 0.17]])
    corners = points[triangles] @ view.T
    corners = corners[np.argsort(corners[..., 2].mean(1))]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    light = np.abs(normals @ [0.3, 0.5, 0.8]) / np.linalg.norm(normals, axis=1)
    colours = np.outer(0.45 + 0.55 * light, [1, 0.45, 0.25])
    axes.axhspan(-0.1, 0.1, color="0.9", zorder=0)
    axes.add_collection(PolyCollection(corners[..., :2], facecolors=colours, edgecolors=0.7 * colours, linewidths=0.3))
    axes.set(xlim=(-0.55, 0.65), ylim=(-0.1, 1.3), aspect="equal")
    axes.set_axis_off()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", choices=["cpu", "cuda", "vulkan"], default="cpu")
    parser.add_argument("--output", type=Path, default=Path("jelly.png"))
    args = parser.parse_args()

    ti.init(arch=getattr(ti, args.arch), enable_fallback=False)
    jelly = Jelly(ring())
    figure, panels = plt.subplots(1, 5, figsize=(10, 2.4), layout="constrained")
    for number, axes in enumerate(panels):
        for _ in range(STEPS if number else 0):
            jelly.step()
        points = jelly.mesh.verts.x.to_numpy()
        print(f"at {number * STEPS * DT:.2f} s its height is {np.ptp(points[:, 2]):.3f}")
        draw(axes, points, jelly.surface())
    figure.savefig(args.output)
    print(f"Wrote {args.output}")


if __name__ == "__main__":
    main()
