"""Inner loops over an iteration's own cells, which the compiler may copy, unroll, keep in registers or run on lanes."""

import numpy as np
import pytest
from arrays import small_integers

import raddle as ti

POINTS = 531


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.int64])
@pytest.mark.parametrize("known", [True, False])
def test_nearest_centres_for_rows_of_any_length(compiled_arch, dtype, known):
    @ti.kernel
    def search(
        points: ti.types.ndarray(), centres: ti.types.ndarray(), nearest: ti.types.ndarray(), end: ti.template()
    ):
        for i in nearest:
            least = 1 << 30
            for centre in range(centres.shape[0]):
                distance = 0
                for axis in range(1, end if ti.static(end) else points.shape[1]):
                    distance += (int(points[i, axis]) - int(centres[centre, axis])) ** 2
                if distance < least:
                    least, nearest[i] = distance, centre

    for length in [2, 33, 65, 66] if known else [1, 2, 33, 34, 65, 66, 129, 130]:
        points, centres = small_integers(POINTS, length, dtype=dtype), small_integers(7, length, dtype=dtype)
        nearest = np.full(POINTS, -1, np.int32)
        search(points, centres, nearest, length if known else 0)
        distances = ((points[:, None, 1:].astype(int) - centres[:, 1:]) ** 2).sum(2)
        assert nearest.tolist() == distances.argmin(1).tolist()


def test_a_row_is_read_afresh_after_each_write(arch):
    @ti.kernel
    def mix(rows: ti.types.ndarray(), same: ti.types.ndarray(), totals: ti.types.ndarray()):
        for i in totals:
            for again in range(2):
                same[i, again] += 1
                for turn in range(5):
                    for k in range(6):
                        totals[i] += turn * rows[i, k]
            for turn in range(5):
                for k in range(6):
                    totals[i] += rows[i, k]
                same[i, turn] += 1

    rows, totals = small_integers(POINTS, 6), np.zeros(POINTS, np.int32)
    sums = rows.sum(1)
    mix(rows, rows, totals)
    assert totals.tolist() == (10 * (2 * sums + 3) + 5 * (sums + 2) + 10).tolist()


def test_a_row_that_no_turn_reads_need_not_exist(arch):
    @ti.kernel
    def repeat(
        rows: ti.types.ndarray(), picks: ti.types.ndarray(), turns: ti.types.ndarray(), sums: ti.types.ndarray()
    ):
        for i in sums:
            pick, total = picks[i], 0
            for turn in range(turns[i]):
                for k in range(-2, 3):
                    total += (turn + k) * rows[pick, k + 2]
            sums[i] = total

    rows, turns, sums = small_integers(10, 5), small_integers(POINTS) // 3, np.zeros(POINTS, np.int32)
    picks = np.arange(POINTS, dtype=np.int32) % 10
    repeat(rows, np.where(turns > 0, picks, 1 << 27), turns, sums)
    weights = np.array([sum((turn + np.arange(-2, 3) for turn in range(count)), np.zeros(5)) for count in turns])
    assert sums.tolist() == (weights * rows[picks]).sum(1).tolist()


def test_rows_of_vectors_beside_a_scatter_and_a_sum(arch):
    points, weights = ti.Vector.field(3, int, (POINTS, 4)), ti.field(int, (9, 4))
    counts = ti.field(int, 5)
    points.from_numpy(small_integers(POINTS, 4, 3))
    weights.from_numpy(small_integers(9, 4))

    @ti.kernel
    def tally(length: int) -> int:
        everything = 0
        for i in range(POINTS):
            best = 0
            for j in range(9):
                score = 0
                for k in range(length):
                    score += weights[j, k] * (points[i, k].x + 2 * points[i, k].y - points[i, k].z)
                best = max(best, score)
            counts[best % 5] += 1
            everything += best
        return everything

    best = np.maximum((points.to_numpy() @ [1, 2, -1])[:, :3] @ weights.to_numpy()[:, :3].T, 0).max(1)
    assert tally(3) == best.sum()
    assert counts.to_numpy().tolist() == np.bincount(best % 5, minlength=5).tolist()


@pytest.mark.parametrize("length", [2, 8, 9])
def test_steps_taken_in_place(arch, length):
    @ti.kernel
    def advance(y: ti.types.ndarray(), steps: ti.types.ndarray()):
        for i in steps:
            for step in range(steps[i]):
                for k in range(length):
                    y[i, k] += y[i, (k + 1) % length] + step
                if y[i, 0] > 100:
                    y[i, 1] = 0
                    break

    y, steps = small_integers(70, length), small_integers(70)
    expected = y.copy()
    for row, count in zip(expected, steps, strict=True):
        for step in range(count):
            for k in range(length):
                row[k] += row[(k + 1) % length] + step
            if row[0] > 100:
                row[1] = 0
                break
    advance(y, steps)
    assert y.tolist() == expected.tolist()


def test_a_cell_that_no_turn_stores_need_not_exist(arch):
    @ti.kernel
    def double(cells: ti.types.ndarray(), picks: ti.types.ndarray(), turns: ti.types.ndarray()):
        for i in picks:
            pick = picks[i]
            for _ in range(turns[i]):
                cells[pick] = 2 * cells[pick]

    cells, turns = np.ones(70, np.int32), small_integers(70) // 3
    double(cells, np.where(turns > 0, np.arange(70, dtype=np.int32), 1 << 27), turns)
    assert cells.tolist() == (1 << turns).tolist()


def test_two_names_for_a_cell_that_a_loop_updates(arch):
    @ti.kernel
    def grow(a: ti.types.ndarray(), b: ti.types.ndarray(), other: int):
        for i in range(a.shape[0]):
            for _ in range(3):
                a[i, 0] = a[i, 0] + b[i, 0]
            for _ in range(3):
                a[i, 0] = a[i, 0] + a[i, other]

    a = np.ones((70, 2), np.int32)
    grow(a, a, 0)
    assert a.tolist() == [[64, 1]] * 70


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.int64])
@pytest.mark.parametrize("behind", [-1, 0, 1, 5])
def test_stores_along_a_row_keep_their_order(arch, dtype, behind):
    @ti.kernel
    def sweep(rows: ti.types.ndarray(), others: ti.types.ndarray(), ends: ti.types.ndarray()) -> int:
        total = 0
        for i in ends:
            for j in range(5, ends[i]):
                rows[i, j] = rows[i, j - behind] + others[i, j + 1]
            in_row = 0
            for j in range(ends[i]):
                if others[i, j] > 0:
                    others[i, j] = rows[i, j]
                    in_row += j
            total += in_row
        return total

    ends = np.array([0, 5, 6, 16, 20, 21, 22, 37, 69], np.int32)
    rows, others = small_integers(9, 70, dtype=dtype), small_integers(9, 70, dtype=dtype) % 2
    expected = rows.copy()
    for i, end in enumerate(ends):
        for j in range(5, end):
            expected[i, j] = expected[i, j - behind] + others[i, j + 1]
    is_replaced = (others > 0) & (np.arange(70) < ends[:, None])
    replaced = np.where(is_replaced, expected, others)
    assert sweep(rows, others, ends) == (is_replaced * np.arange(70)).sum()
    assert (rows.tolist(), others.tolist()) == (expected.tolist(), replaced.tolist())


def test_a_while_that_ends_on_the_iterations_own_cells(arch):
    @ti.kernel
    def sort_rows(rows: ti.types.ndarray()):
        for i in range(rows.shape[0]):
            for j in range(1, rows.shape[1]):
                k = j
                while k > 0 and rows[i, k - 1] > rows[i, k]:
                    rows[i, k - 1], rows[i, k] = rows[i, k], rows[i, k - 1]
                    k -= 1

    rows = small_integers(70, 9)
    expected = np.sort(rows)
    sort_rows(rows)
    assert rows.tolist() == expected.tolist()


@pytest.mark.parametrize("first", [2**53, 2**60, -(2**63)])
def test_a_short_loop_far_from_zero(arch, first):
    y = ti.field(int, (2, 6))

    @ti.kernel
    def mark():
        for i in range(2):
            for j in range(ti.i64(first), ti.i64(first + 3)):
                y[i, j - ti.i64(first)] = 1

    mark()
    assert y.to_numpy().tolist() == [[1, 1, 1, 0, 0, 0]] * 2


def test_a_while_that_waits_for_an_activation_keeps_to_one_lane(cpu):
    blocks = ti.root.pointer(ti.i, 64)
    blocks.dense(ti.i, 1).place(ti.field(int))

    @ti.kernel
    def relay():
        for i in range(64):
            while i > 0 and not ti.is_active(blocks, [i - 1]):
                pass
            ti.activate(blocks, [i])

    assert "a `while` ends on what other iterations may write" in ti.remarks(relay)


@pytest.mark.parametrize("seed", range(12))
def test_a_turn_sees_what_earlier_turns_stored(compiled_arch, seed):
    random = np.random.default_rng(seed)
    step = int(random.choice([1, -1, 2]))
    # Each is the lag and the component of a store, then those of its load, and when it is made.
    choices = [0] * 7 + [1], [0, 1], [1, 1, 1, 0, 2], [0, 1], ["always"] * 9 + ["if even", "after a break"]
    statements = [[options[random.integers(len(options))] for options in choices] for _ in range(3)]

    @ti.pyfunc
    def sweep(x: ti.template(), i, turns):
        for turn in range(turns):
            j = 20 + step * turn
            for lag, to, load_lag, source, when in ti.static(statements):
                if when == "after a break" and x[i, j, 0] % 7 == 0:
                    return
                if when != "if even" or x[i, j, 1] % 2 == 0:
                    x[i, j - step * lag, to] = (3 * x[i, j - step * load_lag, source] + x[i, j, to] + turn) % 101

    @ti.kernel
    def sweep_rows(x: ti.types.ndarray()):
        for i in range(x.shape[0]):
            sweep(x, i, i % 9)

    x = small_integers(67, 40, 2)
    expected = x.copy()
    for i in range(len(x)):
        sweep(expected, i, i % 9)
    sweep_rows(x)
    assert x.tolist() == expected.tolist()


@pytest.mark.parametrize("dtype", [np.int32, np.bool_])
def test_a_cell_that_a_search_may_store_keeps_its_bits_if_it_does_not(arch, dtype):
    @ti.kernel
    def search(found: ti.types.ndarray(), count: int):
        for i in found:
            for k in range(count):
                if found[i] != 0 and k == i + 6:
                    found[i] = False

    bits = np.array([2, 0, 255, 1], f"u{np.dtype(dtype).itemsize}")
    search(bits.view(dtype), 8)
    assert bits.tolist() == [0, 0, 255, 1]


def test_a_while_works_on_the_members_of_its_own_cell(compiled_arch):
    walkers = ti.Struct.field({"value": int, "counts": ti.math.ivec2, "peak": int}, shape=POINTS)
    last_odd = ti.field(int, ())

    @ti.kernel
    def walk():
        for i in walkers:
            walkers[i].value = i
            while walkers[i].value > 1:
                if walkers[i].value % 2 == 0:
                    walkers[i].value //= 2
                    walkers[i].counts.x += 1
                    continue
                walkers[i].value = 3 * walkers[i].value + 1
                walkers[i].counts.y += 1
                if i == 7:
                    last_odd[None] = walkers[i].value
                if walkers[i].value > 500:
                    walkers[i].peak += walkers[i].value
                    break

    def expected(value):
        counts = [0, 0]
        while value > 1:
            counts[value % 2] += 1
            is_odd, value = value % 2, 3 * value + 1 if value % 2 else value // 2
            if is_odd and value > 500:
                return value, counts, value - 1
        return value, counts, -1

    walkers.peak.fill(-1)
    walk()
    found = walkers.to_numpy()
    members = [found[name].tolist() for name in ("value", "counts", "peak")]
    assert list(zip(*members, strict=True)) == [expected(i) for i in range(POINTS)]
    assert last_odd[None] == 16
