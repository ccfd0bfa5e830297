"""Loops that read an iteration's own row many times over. The CPU keeps a copy of a short one."""

import numpy as np
import pytest

import raddle as ti

POINTS = 531


def small_integers(*shape, dtype=np.int32):
    return np.random.default_rng(shape).integers(0, 10, shape).astype(dtype)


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
