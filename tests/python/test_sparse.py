"""Sparse fields: what `test_sparse_model.py` leaves out."""

import re
import resource

import numpy as np
import pytest

import raddle as ti


def blocked(dtype=ti.i32, kind="pointer", blocks=8, side=4, **options):
    x = ti.field(dtype)
    level = getattr(ti.root, kind)(ti.ij, blocks, **options)
    level.dense(ti.ij, side).place(x)
    return x, level


@ti.kernel
def count(cells: ti.template()) -> int:
    total = 0
    for _ in ti.grouped(cells):
        total += 1
    return total


def test_the_host_reads_writes_and_activates(arch):
    x = ti.Vector.field(2, ti.f32)
    level = ti.root.pointer(ti.i, 4)
    level.dense(ti.i, 2).place(x, offset=-2)
    x[1].y = 3
    assert (list(x[1]), list(x[5]), count(x)) == ([0, 3], [0, 0], 2)
    ti.activate(level, 3)
    assert [ti.is_active(level, k) for k in range(4)] == [False, True, False, True]
    x.fill(7)
    assert x.to_numpy()[:, 0].tolist() == [0, 0, 7, 7, 0, 0, 7, 7]
    x.from_numpy(np.arange(16).reshape(8, 2))
    assert x.get_scalar_field(1).to_numpy().tolist() == [0, 0, 5, 7, 0, 0, 13, 15]
    ti.deactivate(level, 1)
    assert (ti.sparse.usage(x), ti.sparse.pool(x).blocks) == (0.25, 1)
    plain, whole = ti.Vector.field(2, ti.f32, 8, offset=5), ti.Vector.field(2, ti.i32, 8)
    plain.copy_from(x)
    assert plain.to_numpy()[:, 0].tolist() == [0, 0, 0, 0, 0, 0, 12, 14]
    for source in (plain, whole):
        ti.deactivate_all_snodes()
        x.copy_from(source)
        assert count(x) == 8


def test_deactivate_all_when_each_level_uses_its_own_axis(arch):
    heat = ti.field(ti.i32)
    ti.root.pointer(ti.i, 6).bitmasked(ti.j, 5).place(heat)
    for cell, value in {(0, 4): 8, (2, 0): 9, (5, 3): 10}.items():
        heat[cell] = value
    assert count(heat) == 3
    ti.deactivate_all_snodes()
    assert count(heat) == 0
    assert not heat.to_numpy().any()


@pytest.mark.parametrize("kind", ["pointer", "hash"])
def test_a_crowd_takes_one_block_for_each_cell(compiled_arch, kind):
    x, level = blocked(kind=kind, capacity=64)

    @ti.kernel
    def scatter():
        for k in range(1 << 18):
            x[k % 32, k // 32 % 32] += 1

    for _ in range(20):
        level.deactivate_all()
        scatter()
        assert (x.to_numpy() == 256).all()


@pytest.mark.parametrize("kind", ["pointer", "hash"])
def test_a_stalled_claim_is_taken_over(kind):
    """With far more threads than cores, some are stopped while they hold one."""
    ti.init(ti.cpu, without=["forward_progress"], cpu_max_num_threads=32)
    x, level = blocked(kind=kind, blocks=256, side=1, capacity=1 << 17)

    @ti.kernel
    def scatter():
        for _ in range(32 * 1024):
            for k in range(8):
                x[ti.random(int) & 255, k * 32 + (ti.random(int) & 31)] += 1

    @ti.kernel
    def total() -> int:
        result = 0
        for cell in ti.grouped(x):
            result += x[cell]
        return result

    for _ in range(20):
        level.deactivate_all()
        scatter()
        assert total() == 8 * 32 * 1024


def test_a_level_of_one_cell_is_visited_only_if_it_is_active(arch):
    for axes in (ti.i, []):
        x = ti.field(ti.i32)
        ti.root.pointer(axes, 1).place(x)
        assert count(x) == 0
        ti.activate(x, [0] * len(axes))
        assert count(x) == 1


def test_a_loop_skips_the_blocks_that_it_activates(arch):
    x, _ = blocked()
    x[0, 0] = 1

    @ti.kernel
    def spread():
        for i, j in x:
            x[i + 4, j] = x[i, j] + 1

    spread()
    assert (count(x), x[4, 0], x[5, 0]) == (32, 2, 1)


def test_an_iteration_sees_what_it_has_activated_and_deactivated(arch):
    x, level = blocked(side=1)
    y, _ = blocked(side=1)
    seen = ti.Vector.field(4, ti.i32, (8, 8))
    x[2, 2] = 5

    @ti.kernel
    def change():
        for i, j in x:
            for turn in range(2):
                seen[i, j][turn] = x[i, j] + y[i + 1, j]
                ti.deactivate(level, [i, j])
                y[i + 1, j] = 20
            seen[i, j].z = x[i, j]
            x[i, j] += 1
            seen[i, j].w = x[i, j]

    change()
    assert (list(seen[2, 2]), x[2, 2], ti.sparse.pool(x).blocks) == ([5, 20, 0, 1], 1, 1)


@pytest.mark.parametrize("side", [3, 4, 8])
def test_a_stencil_reads_across_blocks_and_trees(compiled_arch, side):
    u, v = ti.field(ti.f32), ti.field(ti.f32)
    ti.root.pointer(ti.ijk, 3).dense(ti.ijk, side).place(u)
    ti.root.hash(ti.ijk, 3).dense(ti.ijk, side).place(v)
    rng = np.random.default_rng(side)
    mask = np.kron(rng.random((3, 3, 3)) < 0.6, np.ones((side,) * 3))
    values = (rng.integers(1, 9, mask.shape) * mask).astype(np.float32)
    shifts = [(0, 0, 1), (0, -1, 0), (1, 1, -1), (-side, 0, side + 1)]

    @ti.kernel
    def run(values: ti.types.ndarray()):
        for cell in ti.grouped(values):
            if values[cell] != 0:
                u[cell] = values[cell]
        for cell in ti.grouped(u):
            for shift in ti.static(shifts):
                v[cell] += u[cell + shift]

    run(values)
    padded = np.pad(values, 2 * side)
    inner = (slice(2 * side, -2 * side),) * 3
    expected = sum(np.roll(padded, np.negative(shift), (0, 1, 2))[inner] for shift in shifts)
    np.testing.assert_array_equal(v.to_numpy(), expected * mask)


@pytest.mark.parametrize(("kind", "side"), [("pointer", 1), ("pointer", 2), ("hash", 3)])
def test_particles_scatter_and_gather_up_to_the_edges(arch, kind, side):
    x = ti.field(ti.i32)
    getattr(ti.root, kind)(ti.ij, 12 // side).dense(ti.ij, side).place(x, offset=(-4, 0))
    points = np.random.default_rng(side).integers(-3, 14, (40, 2), np.int32)
    sums = np.zeros(40, np.int32)

    @ti.kernel
    def run(points: ti.types.ndarray(ti.math.ivec2), sums: ti.types.ndarray()):
        for p in points:
            for i, j in ti.static(ti.ndrange(3, 3)):
                x[points[p] + [i - 4, j]] += 1 + i + 3 * j
        for p in points:
            for i, j in ti.static(ti.ndrange(3, 3)):
                sums[p] += x[points[p] + [i - 4, j]] * (1 + i + 3 * j)

    run(points, sums)
    weights, padded = np.arange(1, 10).reshape(3, 3).T, np.zeros((20, 20), int)
    for i, j in points + 3:
        padded[i : i + 3, j : j + 3] += weights
    np.testing.assert_array_equal(x.to_numpy(), padded[3:15, 3:15])
    padded = np.pad(padded[3:15, 3:15], (3, 5))
    assert sums.tolist() == [(padded[i : i + 3, j : j + 3] * weights).sum() for i, j in points + 3]


def test_loops_and_scatters_are_vectorised(cpu):
    x, _ = blocked(ti.f32, side=8)
    y, _ = blocked(ti.f32, side=8)

    @ti.kernel
    def blur():
        for i, j in x:
            y[i, j] += x[i - 1, j] + x[i, j + 1]

    remarks = ti.remarks(blur)
    assert int(re.search(r"(\d+) lanes? wide", remarks)[1]) > 1
    assert not re.search("gather|scatter|atomic", remarks)


def test_a_serial_loop_visits_active_cells_in_order(arch):
    x = ti.field(ti.i32)
    ti.root.pointer(ti.i, 4).bitmasked(ti.i, 4).place(x, offset=-8)
    for k in (5, -7, 2, 6):
        x[k] = 1

    @ti.kernel
    def digits() -> int:
        number = 0
        ti.loop_config(serialize=True)
        for k in x:
            if k == 6:
                break
            number = number * 100 + k + 10
        return number

    assert digits() == 31215


def test_a_hash_level_covers_a_huge_range(arch):
    x = ti.field(ti.i32)
    level = ti.root.hash(ti.ijk, 1 << 28, capacity=300)
    level.dense(ti.ijk, 2).place(x, offset=(-(1 << 28),) * 3)
    points = np.random.default_rng(0).integers(-(1 << 28), 1 << 28, (300, 3), np.int32)

    @ti.kernel
    def add(points: ti.types.ndarray(ti.math.ivec3)):
        for k in points:
            x[points[k]] += k + 1

    @ti.kernel
    def drop_odd() -> ti.i64:
        total = ti.i64(0)
        for cell in ti.grouped(x):
            total += ti.i64(x[cell]) * cell.x
            if x[cell] % 2:
                ti.deactivate(level, (cell + (1 << 28)) // 2)
        return total

    add(points)
    assert drop_odd() == int(points[:, 0].astype(np.int64) @ np.arange(1, 301))
    assert ([x[tuple(point)] for point in points[:4]], ti.sparse.pool(x).blocks) == ([0, 2, 0, 4], 150)
    add(points)
    assert ([x[tuple(point)] for point in points[:4]], count(level)) == ([1, 4, 3, 8], 300)


def test_lists_of_structs_with_offsets(arch):
    hit = ti.types.struct(depth=ti.f32, colour=ti.math.ivec2)
    hits = hit.field()
    level = ti.root.pointer(ti.i, 3).dynamic(ti.j, 50, chunk_size=4)
    level.place(hits, offset=(-1, 10))

    @ti.kernel
    def shoot():
        for k in range(60):
            hits[k % 2 - 1].append(hit(k, [k, -k]))
        ti.append(level, 2, hit(0.5, [1, 2]))

    shoot()
    assert hits[1].append(hit(1.5, [3, 4])) == 11
    assert [hits[-1].length(), ti.length(level, 1), hits[1].length(), count(hits)] == [30, 30, 2, 62]
    cells = hits.to_numpy()
    assert sorted(cells["depth"][1, :30]) == list(range(1, 60, 2))
    assert (cells["colour"][:2, :, 1] == -cells["depth"][:2]).all()
    assert list(hits[1, 11].colour) == [3, 4]
    hits[0].deactivate()
    assert (count(hits), hits[0, 10].depth) == (32, 0)


def test_a_light_loop_of_appends_runs_on_one_thread_without_atomics():
    ti.init(ti.cpu, cpu_max_num_threads=2)
    x = ti.field(ti.i32)
    ti.root.dense(ti.i, 64).dynamic(ti.j, 512).place(x)

    @ti.kernel
    def deal():
        for k in range(64 * 500):
            x[k * 7 % 64].append(k)

    deal()
    assert "on one thread" in ti.remarks(deal)
    assert np.sort(x.to_numpy()[:, :500], axis=None).tolist() == list(range(64 * 500))


def test_append_warns_if_it_loses_precision(cpu):
    x = ti.field(ti.i32)
    ti.root.dynamic(ti.i, 8).place(x)

    @ti.kernel
    def add(value: float):
        x.append(value)

    with pytest.warns(ti.RaddleWarning, match="f32 into i32"):
        add(2.5)
    assert (x.length(), x[0]) == (1, 2)


def test_no_activate_drops_writes_to_inactive_cells(arch):
    x, y = ti.field(ti.i32), ti.field(ti.i32)
    ti.root.pointer(ti.i, 2).bitmasked(ti.i, 2).place(x)
    ti.root.bitmasked(ti.i, 4).place(y)
    x[1] = 1

    @ti.kernel
    def add():
        ti.no_activate(x)
        for k in range(4):
            x[k] += 2
            if k % 2:
                y[k] = 5

    add()
    assert (x.to_numpy().tolist(), count(x), count(y)) == ([0, 3, 0, 0], 1, 2)


def test_components_and_members_may_be_placed_apart(arch):
    velocity, mass, plain = ti.Vector.field(2, ti.f32), ti.field(ti.f32), ti.field(ti.i32)
    top = ti.root.dense(ti.i, 2)
    top.place(plain)
    level = top.pointer(ti.i, 2)
    for field in (mass, velocity.get_scalar_field(0), velocity.get_scalar_field(1)):
        level.dense(ti.i, 2).place(field)

    @ti.kernel
    def push(axis: int):
        velocity[5][axis] += 3
        for k in mass:
            mass[k] = velocity[k].y
            plain[ti.rescale_index(mass, plain, [k])] += 1

    push(1)
    top.deactivate_all()
    push(1)
    assert velocity.to_numpy()[5].tolist() == [0, 3]
    assert (mass.to_numpy().tolist(), plain.to_numpy().tolist()) == ([0, 0, 0, 0, 0, 3, 0, 0], [0, 4])


def test_grid_usage_and_addresses(arch):
    grid = ti.sparse.grid({"pos": ti.math.vec2, "mass": ti.f32}, shape=(10, 10))
    grid[0, 3].mass = 1
    x, _ = blocked()

    @ti.kernel
    def gap() -> ti.u64:
        return ti.get_addr(x, [1, 0]) - ti.get_addr(x, [0, 1])

    assert (ti.sparse.usage(grid), gap()) == (0.01, 12)


@pytest.mark.parametrize("kind", ["pointer", "hash"])
def test_freed_blocks_are_reused(compiled_arch, kind):
    x = ti.field(ti.i32)
    top = getattr(ti.root, kind)(ti.i, 1 << 14, capacity=8)
    top.pointer(ti.i, 2, capacity=16).dense(ti.i, 16).place(x)
    stale = ti.field(ti.i32, ())

    @ti.kernel
    def move(turn: int):
        for k in top:
            if k != 0:
                ti.deactivate(top, k)
        for k in range(7 * 32):
            stale[None] += ti.atomic_add(x[32 * (turn + 1) + k], 1)

    x[0] = 9
    for turn in range(10_000 if compiled_arch is not ti.vulkan else 300):
        move(turn)
    assert (stale[None], x[0], ti.sparse.pool(top).blocks, ti.sparse.pool(x).blocks) == (0, 9, 8, 15)


@pytest.mark.parametrize("kind", ["pointer", "hash"])
def test_a_full_pool_raises_and_corrupts_nothing(arch, kind):
    x = ti.field(ti.i32)
    top = getattr(ti.root, kind)(ti.i, 100, capacity=3)
    top.pointer(ti.i, 2).dense(ti.i, 2).place(x)
    x[0] = 7

    @ti.kernel
    def flood():
        for k in range(1, 400):
            x[k] = k

    flood()
    with pytest.raises(ti.RaddleRuntimeError, match=rf"(?s)the {kind} level of shape \(100\).*capacity.*x\[k\] = k"):
        ti.sync()
    values, capacity = x.to_numpy(), ti.sparse.pool(top).capacity
    assert values[0] == 7
    assert all(value in (0, k) for k, value in enumerate(values) if k)
    assert count(top) <= capacity
    assert count(x) == np.count_nonzero(values)
    top.deactivate_all()
    x[399] = 1
    assert x.to_numpy().sum() == 1


@pytest.mark.parametrize("capacity", [0, 6], ids=["whole", "in chunks"])
def test_a_full_list_raises_and_keeps_what_fitted(arch, capacity):
    x = ti.field(ti.i32)
    ti.root.dense(ti.i, 2).dynamic(ti.j, 5, chunk_size=2, capacity=capacity).place(x)

    @ti.kernel
    def flood():
        for k in range(40):
            x[0].append(k + 1)

    flood()
    with pytest.raises(ti.RaddleRuntimeError, match=r"(?s)a list is full.* 5.*x\[0\]\.append"):
        ti.sync()
    assert (x[0].length(), count(x), np.count_nonzero(x.to_numpy(), axis=1).tolist()) == (5, 5, [5, 0])


def test_memory_follows_the_active_blocks(cpu):
    def resident():
        with open("/proc/self/statm", encoding="ascii") as file:
            return int(file.read().split()[1]) * resource.getpagesize()

    x = ti.field(ti.f32)
    ti.root.pointer(ti.ijk, 64).pointer(ti.ijk, 8).dense(ti.ijk, 8).place(x)

    @ti.kernel
    def draw_sheet(side: int):
        for i, j in ti.ndrange(side, side):
            for k in ti.static(range(2)):
                x[8 * i + 7 * k, 8 * j + 7 * k, 2 * (i + j) // 8 * 8 + 7 * k] = 1

    draw_sheet(0)
    before = resident()
    draw_sheet(366)
    blocks, _, block_bytes = ti.sparse.pool(x)
    assert blocks == 366**2 == pytest.approx(512**3 / 1000, rel=0.01)
    assert 8**3 * 4 <= block_bytes
    assert resident() - before <= 1.3 * blocks * 8**3 * 4


def test_checked_bounds_report_a_stray_index(arch):
    x, _ = blocked()

    @ti.kernel
    def stray():
        ti.with_bounds("checked", x)[32, 0] = 1

    stray()
    with pytest.raises(ti.RaddleError, match=r"\[32, 0\] is out of range"):
        ti.sync()


def test_a_recursive_function_activates_and_deactivates(cpu):
    x = ti.field(ti.i32)
    level = ti.root.pointer(ti.i, 8)
    level.place(x)

    @ti.real_func
    def descend(k: int):
        if k > 0:
            descend(k - 1)
        x[k] = 1
        if k % 2:
            ti.deactivate(level, k - 1)

    @ti.kernel
    def run() -> int:
        descend(6)
        total = 0
        for k in x:
            total += k
        return total

    assert run() == 1 + 3 + 5 + 6


def test_a_recording_replays_activation(arch):
    x, level = blocked()
    total = ti.field(ti.i32, ())

    @ti.kernel
    def step():
        x[total[None] % 32, 0] += 1
        for cell in ti.grouped(x):
            total[None] += x[cell] * 5

    with ti.record() as recording:
        level.deactivate_all()
        step()
    for _ in range(3):
        recording.replay()
    assert (total[None], count(level)) == (15, 1)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda x, level: ti.root.dense(ti.i, 2).dynamic(ti.i, 4), "needs an axis of its own"),
        (lambda x, level: ti.root.dynamic(ti.ij, 4), "has one axis"),
        (lambda x, level: ti.root.hash(ti.i, 4, capacity=-1), "a capacity of -1"),
        (lambda x, level: blocked(blocks=1 << 16)[0][0, 0], "add a pointer level, or use a hash level"),
        (lambda x, level: blocked(kind="hash", blocks=1 << 30)[0][0, 0], r"fewer than 2\^31 cells"),
        (lambda x, level: blocked(capacity=1 << 30)[0][0, 0], "lower its capacity"),
        (lambda x, level: ti.deactivate(x, [0, 0]), "a cell of a dense level cannot be deactivated"),
        (lambda x, level: ti.length(level, [0, 0]), "only a dynamic level has lists"),
        (lambda x, level: x.append(1), "only a dynamic level has lists"),
        (lambda x, level: ti.is_active(ti.field(int, 2), 0), "is not sparse"),
        (lambda x, level: ti.is_active(level, [8, 0]), r"outside the range \[0, 8\)"),
        (lambda x, level: ti.activate(ti.root.pointer(ti.i, 2), 0), "no field is placed"),
        (lambda x, level: x[32, 0], "outside the range"),
        (lambda x, level: x[1:], "cannot be sliced"),
        (lambda x, level: x.__dlpack__(), "copy it"),
        (lambda x, level: ti.algorithms.parallel_sort(x), "sparse|one axis"),
    ],
)
def test_misuse_is_refused(cpu, misuse, message):
    with pytest.raises((ti.RaddleError, BufferError), match=message):
        misuse(*blocked())


def test_misuse_in_a_kernel_is_located(cpu):
    x, level = blocked(kind="hash", blocks=1 << 20)

    @ti.kernel
    def nested():
        for _ in range(2):
            for i, j in x:
                x[i, j] = 1

    @ti.kernel
    def wipe():
        for _ in range(2):
            level.deactivate_all()

    with pytest.raises(ti.RaddleError, match=r"(?s)make it parallel.*for i, j in x"):
        nested()
    with pytest.raises(ti.RaddleError, match=r"(?s)cannot stand in another loop.*deactivate_all"):
        wipe()


def test_the_host_sets_the_active_cells_of_each_component_that_is_placed_apart(arch):
    x, blocks = ti.Vector.field(2, int), ti.root.pointer(ti.i, 1)
    for number in range(2):
        blocks.bitmasked(ti.i, 3).place(x.get_scalar_field(number))
    x.get_scalar_field(0)[0] = x.get_scalar_field(1)[2] = 7
    x.fill([1, 2])
    assert x.to_numpy().tolist() == [[1, 0], [0, 0], [0, 2]]
    x.from_numpy(np.arange(10, 16, dtype=np.int32).reshape(3, 2))
    assert x.to_numpy().tolist() == [[10, 0], [0, 0], [0, 15]]


def test_the_host_reads_a_vector_of_one_and_then_its_component(cpu):
    x = ti.Vector.field(1, int)
    ti.root.pointer(ti.i, 2).place(x.get_scalar_field(0))
    x[1] = [3]
    assert x.to_numpy().tolist() == [[0], [3]]
    assert x.get_scalar_field(0).to_numpy().tolist() == [0, 3]
