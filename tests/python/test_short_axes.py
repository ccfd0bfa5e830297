"""Arrays whose last axes are short, as NumPy's points and pixels are. A large one is compiled for those extents."""

import numpy as np
import pytest

import raddle as ti

Array = ti.types.ndarray()
ROWS = 301


def numbered(*shape, dtype=np.int32):
    return (np.arange(np.prod(shape)) % 101).astype(dtype).reshape(shape)


@ti.kernel
def add_indices(a: Array, b: Array):
    for cell in ti.grouped(a):
        b[cell] += ti.cast(a[cell] + cell.sum(), b.dtype)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.int64])
def test_each_cell_is_visited_once_as_shapes_come_and_go(arch, dtype):
    for shape in (ROWS, 3), (ROWS, 1), (ROWS, 8), (5, 3), (ROWS, 0), (ROWS, 3), (ROWS, 2, 3), (17, 19, 4), (ROWS, 3, 9):
        a, b = numbered(*shape, dtype=dtype), np.ones(shape, dtype)
        add_indices(a, b)
        np.testing.assert_array_equal(b, (1 + a + np.indices(shape).sum(0)).astype(dtype))


def test_rows_of_other_lengths_and_strides(arch):
    wide = numbered(ROWS, 7)
    for a in wide[:, :3], wide[::-1, 5::-2], np.asfortranarray(wide[:, :3]), np.broadcast_to(wide[0, :3], (ROWS, 3)):
        b = np.zeros((ROWS, 5), np.int32)
        add_indices(a, b)
        np.testing.assert_array_equal(b, np.pad(a + np.indices(a.shape).sum(0), [(0, 0), (0, 2)]))


def test_rows_of_vectors(arch):
    @ti.kernel
    def centres(corners: ti.types.ndarray(ti.math.ivec2), sums: ti.types.ndarray(ti.math.ivec2)):
        for i, k in corners:
            sums[i] += corners[i, k] * corners.shape[1]

    for length in 3, 4:
        corners, sums = numbered(ROWS, length, 2), np.zeros((ROWS, 2), np.int32)
        centres(corners, sums)
        np.testing.assert_array_equal(sums, corners.sum(1) * length)


def test_a_loop_may_skip_cells_and_count_the_rest(arch):
    @ti.kernel
    def halve_even(a: Array) -> int:
        count = 0
        for i, k in ti.ndrange(a.shape[0], (1, a.shape[1])):
            if a[i, k] % 2:
                continue
            a[i, k] //= 2
            count += 1
        return count

    a = numbered(ROWS, 4)
    is_chosen = (a % 2 == 0) & (np.arange(4) > 0)
    expected = np.where(is_chosen, a // 2, a)
    assert halve_even(a) == is_chosen.sum()
    np.testing.assert_array_equal(a, expected)


def test_subscripts_are_clamped_to_the_row(arch):
    @ti.kernel
    def shift(a: ti.types.ndarray(boundary="clamp"), b: Array):
        for i, k in b:
            b[i, k] = a[i - 1, k + 1]

    a, b = numbered(ROWS, 3), np.zeros((ROWS, 3), np.int32)
    shift(a, b)
    np.testing.assert_array_equal(b, np.pad(a, [(1, 0), (0, 1)], "edge")[:-1, 1:])


def test_a_subscript_past_the_row_is_caught(arch):
    @ti.kernel
    def overrun(a: Array):
        for i, k in a:
            a[i, k + 1] = 1

    with ti.Device(arch, debug=True), pytest.raises(ti.RaddleError, match="out of"):
        overrun(numbered(ROWS, 3))


def test_random_numbers_do_not_depend_on_the_number_of_rows(arch):
    @ti.kernel
    def draw(a: Array):
        for i, k in a:
            a[i, k] = ti.random(int)

    few, many = np.zeros((5, 3), np.int32), np.zeros((ROWS, 3), np.int32)
    for a in few, many:
        with ti.Device(arch):
            draw(a)
    np.testing.assert_array_equal(few, many[:5])


def test_gradients(arch):
    loss = ti.field(float, (), needs_grad=True)

    @ti.kernel
    def energy(x: Array):
        for i, k in x:
            loss[None] += x[i, k] * x[i, (k + 1) % x.shape[1]]

    for length in 3, 5:
        x, values = ti.ndarray(float, (ROWS, length), needs_grad=True), numbered(ROWS, length, dtype=np.float32)
        x.from_numpy(values)
        with ti.ad.Tape(loss):
            energy(x)
        np.testing.assert_array_equal(x.grad.to_numpy(), np.roll(values, 1, 1) + np.roll(values, -1, 1))


def test_points_are_loaded_together_on_every_lane(cpu):
    points = numbered(ROWS, 3, dtype=np.float32)
    remarks = ti.remarks(add_indices, points, points.copy())
    assert "gather" not in remarks
    assert "1 lane" not in remarks
    assert ti.assembly(add_indices, points, points.copy()) != ti.assembly(add_indices, points[:5], points[5:10])
