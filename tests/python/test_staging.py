"""`block_local` and `mesh_local` stage arrays on a GPU, and change no result anywhere."""

import numpy as np
import pytest

import raddle as ti

pytestmark = pytest.mark.filterwarnings("error::raddle.RaddleWarning")
RANDOM = np.random.default_rng


def is_staged(kernel, *arguments):
    return "blocks of" in ti.remarks(kernel, *arguments)


def launch(kernel, *arguments):
    assert is_staged(kernel, *arguments) == (ti.cfg.arch in (ti.cuda, ti.vulkan))
    kernel(*arguments)


LEVELS = {
    "dense": lambda: ti.root.dense(ti.ij, (36, 40)),
    "pointer": lambda: ti.root.pointer(ti.ij, (6, 8)).dense(ti.ij, (6, 5)),
    "bitmasked": lambda: ti.root.hash(ti.ij, (9, 5)).bitmasked(ti.ij, (4, 8)),
}


@pytest.mark.parametrize("level", LEVELS)
def test_a_stencil_reads_and_updates_within_its_halo_and_far_beyond(arch, level):
    x, y = ti.field(int), ti.Vector.field(2, int)
    LEVELS[level]().place(x, offset=(-6, 10))
    LEVELS[level]().place(y, offset=(-6, 10))
    cells = RANDOM(0).integers(-3, 9, (36, 40), np.int32) * (RANDOM(1).random((36, 40)) < 0.4)
    cells[:2] = cells[-2:] = cells[:, :2] = cells[:, -2:] = cells[12:24, 10:30] = 0

    @ti.kernel
    def load(values: ti.types.ndarray()):
        for i, j in values:
            if values[i, j]:
                x[i - 6, j + 10] = values[i, j]

    @ti.kernel
    def spread():
        ti.block_local(x, y.get_scalar_field(0))
        for i, j in x:
            if x[i, j]:
                far = ti.Vector([i * 7 % 36 - 6, j * 3 % 40 + 10])
                for d in range(-1, 2):
                    y[i + d, j - 2] += [x[i - d, j + 2], x[far]]
                y[far].y += x[i, j]

    load(cells)
    launch(spread)
    expected = np.zeros((36, 40, 2), int)
    for i, j in np.argwhere(cells):
        far = (i - 6) * 7 % 36, (j + 10) * 3 % 40
        for d in range(-1, 2):
            expected[i + d, j - 2] += cells[i - d, j + 2], cells[far]
        expected[far][1] += cells[i, j]
    np.testing.assert_array_equal(y.to_numpy(), expected)


def test_particles_in_lists_scatter_round_their_blocks_and_activate_even_by_zero(arch):
    count, side = 900, 64
    x, particles = ti.Vector.field(2, float, count), ti.field(int)
    mass, nothing = ti.field(float), ti.field(int)
    ti.root.pointer(ti.ij, side // 8).dynamic(ti.k, 300, chunk_size=64).place(particles)
    ti.root.pointer(ti.ij, side // 8).dense(ti.ij, 8).place(mass)
    ti.root.bitmasked(ti.ij, side).place(nothing)
    x.from_numpy(points := RANDOM(2).normal(30, 5, (count, 2)).astype(np.float32))

    @ti.kernel
    def scatter():
        for p in x:  # One in ten is listed far from where it is.
            block = int(x[p]) // 8 + 2 * (p % 10 == 0)
            particles[block.x, block.y].append(p)
        ti.block_local(mass, nothing)
        for i, j, k in particles:
            corner = int(x[particles[i, j, k]] - 0.5)
            nothing[corner] += 0
            for offset in ti.static(ti.grouped(ti.ndrange(2, 3))):
                mass[corner + offset] += 0.25

    launch(scatter)
    corners, expected = (points - 0.5).astype(int), np.zeros((side, side))
    for offset in np.ndindex(2, 3):
        np.add.at(expected, tuple((corners + offset).T), 0.25)
    np.testing.assert_array_equal(mass.to_numpy(), expected)
    assert ti.sparse.usage(nothing) * side**2 == len(np.unique(corners, axis=0))


def test_arrays_may_have_any_size_and_may_overlap(arch):
    @ti.kernel
    def run(x: ti.types.ndarray(), scratch: ti.types.ndarray(), peaks: ti.types.ndarray()):
        ti.set_bounds("checked")
        ti.block_local(x, peaks)
        ti.loop_config(block_dim=100)
        for i in range(1, x.shape[0]):
            scratch[i] = i
            ti.atomic_max(peaks[i - 1], x[i])
            ti.atomic_max(peaks[i], x[i])

    for size in 0, 1, 333:
        x, scratch, peaks = (ti.ndarray(int, size) for _ in range(3))
        x.from_numpy(values := RANDOM(3).integers(1, 99, size, np.int32) * (np.arange(size) > 0))
        launch(run, x, scratch, peaks)
        np.testing.assert_array_equal(peaks.to_numpy(), np.maximum(values, np.roll(values, -1)))
    peaks.fill(0)
    assert not is_staged(run, x, x, peaks)
    run(x, x, peaks)
    assert peaks.to_numpy().tolist() == [*range(1, 333), 332]


def test_scatters_to_the_vertices_of_a_large_mesh_are_staged_without_asking(arch):
    side = 260
    ids = RANDOM(6).permutation(side * side).reshape(side, side)
    triangles = np.stack([ids[:-1, :-1], ids[1:, :-1], ids[1:, 1:]], 2).reshape(-1, 3)
    mesh, total = ti.Mesh(triangles, side * side), ti.field(int, ())
    mesh.verts.place({"around": ti.math.ivec2})

    @ti.kernel
    def spread(also_sums: ti.template()):
        for f in mesh.faces:
            for v in f.verts:
                v.around += [1, f.id]
            if ti.static(also_sums):
                total[None] += 1

    launch(spread, False)
    assert not is_staged(spread, True)
    expected = [np.bincount(triangles.ravel(), ids, side * side) for ids in (None, np.arange(triangles.size) // 3)]
    np.testing.assert_array_equal(mesh.verts.around.to_numpy().T, expected)


def test_a_mesh_is_staged_by_patches_and_keeps_its_gradients(arch):
    side = 30
    ids = RANDOM(4).permutation(side * side).reshape(side, side)
    triangles = np.stack([ids[:-1, :-1], ids[1:, :-1], ids[1:, 1:]], 2).reshape(-1, 3)
    mesh, loss = ti.Mesh(triangles, side * side), ti.field(float, (), needs_grad=True)
    mesh.verts.place({"x": ti.math.vec2, "around": float}, needs_grad=True)
    mesh.verts.x.from_numpy(x := RANDOM(5).integers(0, 9, (side * side, 2)).astype(np.float32))

    @ti.kernel
    def spread():
        ti.mesh_local(mesh.verts.x, mesh.verts.around)
        for f in mesh.faces:
            for v in f.verts:
                v.around += f.verts[0].x.norm_sqr()
        for v in mesh.verts:
            loss[None] += v.around

    launch(spread)
    expected = np.bincount(triangles.ravel(), np.repeat((x[triangles[:, 0]] ** 2).sum(1), 3), side * side)
    np.testing.assert_array_equal(mesh.verts.around.to_numpy(), expected)
    with ti.ad.Tape(loss):
        spread()
    firsts = np.bincount(triangles[:, 0], minlength=side * side)
    np.testing.assert_array_equal(mesh.verts.x.grad.to_numpy(), 6 * x * firsts[:, None])


def test_a_staged_sparse_field_keeps_its_gradients(arch):
    x, y = ti.field(float, needs_grad=True), ti.field(float, needs_grad=True)
    loss = ti.field(float, (), needs_grad=True)
    ti.root.pointer(ti.i, 8).dense(ti.i, 32).place(x, x.grad)
    ti.root.pointer(ti.i, 8).dense(ti.i, 32).place(y, y.grad)
    x[63] = 3

    @ti.kernel
    def run():
        ti.block_local(x, y)
        for i in x:
            y[i + 1] += x[i] ** 2
        for i in y:
            loss[None] += i * y[i]

    launch(run)
    with ti.ad.Tape(loss):
        run()
    assert (y[64], x.grad[63]) == (18, 64 * 6)


@pytest.mark.parametrize(
    ("use", "reason"),
    [
        (lambda x, i: ti.atomic_add(x[i], x[i] + 1), "only read it, or only update it"),
        (lambda x, i: ti.atomic_add(x[i], ti.is_active(x, i)), "only read it, or only update it"),
        (lambda x, i: [ti.atomic_add(x[i], 1), ti.atomic_add(x[i + 9000], 0)], "too little shared memory"),
        (lambda x, i: [ti.atomic_add(x[i], 1), ti.simt.block.sync()], "its own use of blocks"),
    ],
)
def test_a_warning_says_why_a_field_is_not_staged(vulkan, use, reason):
    x = ti.field(int)
    ti.root.pointer(ti.i, 1000).dense(ti.i, 32).place(x)
    x[40] = 0

    @ti.kernel
    def run():
        ti.block_local(x)
        for i in range(32, 64):
            use(x, i)

    with pytest.warns(ti.RaddleWarning, match=reason):
        run()
    assert x.to_numpy().sum() == 32
