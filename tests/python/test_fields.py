"""Fields and ndarrays, as Python sees them."""

import numpy as np
import pytest

import raddle as ti

pytestmark = pytest.mark.usefixtures("arch")


def test_fields_start_at_zero_and_describe_themselves():
    cells = ti.Matrix.field(2, 3, ti.i16, shape=[4, 5])
    assert (cells.shape, cells.n, cells.m, cells.dtype) == ((4, 5), 2, 3, ti.i16)
    np.testing.assert_array_equal(cells.to_numpy(), np.zeros((4, 5, 2, 3), np.int16), strict=True)
    assert isinstance(cells, ti.MatrixField)
    assert ti.Vector.field(2, int, 3).to_numpy(keep_dims=True).shape == (3, 2, 1)
    assert ti.ndarray(ti.math.vec3, 2).element_shape == (3,)
    kinds = [type(ti.ndarray(element, 2)) for element in (float, ti.math.vec2, ti.math.mat2)]
    assert kinds == [ti.ScalarNdarray, ti.VectorNdarray, ti.MatrixNdarray]


@pytest.mark.parametrize("make", [ti.field, ti.ndarray])
def test_one_element_at_a_time(make):
    cells, single = make(ti.i32, (2, 3)), make(ti.f32, ())
    cells[1, 2] = 7.9
    cells[ti.Vector([0, 1])] += 2
    single[None] = 1.5
    assert (cells[np.int8(1), 2], cells[0, 1], single[None], single.to_numpy().shape) == (7, 2, 1.5, ())
    for index in (2, 0), (-1, 0), 1:
        with pytest.raises(ti.RaddleError):
            cells[index]


@pytest.mark.parametrize("make", [ti.Vector.field, ti.Vector.ndarray])
def test_a_vector_element_is_a_live_view(make):
    cells = make(3, float, 2)
    element = cells[1]
    cells[1][0] = 1
    cells[1].y += 2
    cells[0] = cells[1] * 2 + [0, 0, 1]
    element.z = 9
    assert (element.to_list(), cells.to_numpy().tolist()) == ([1, 2, 9], [[2, 4, 1], [1, 2, 9]])


def test_an_offset_shifts_the_indices():
    cells = ti.field(int, 4, offset=-2)

    @ti.kernel
    def compute():
        for i in cells:
            cells[i] = 10 * i

    compute()
    assert (cells[-2], cells[1], cells.to_numpy().tolist()) == (-20, 10, [-20, -10, 0, 10])


def test_numpy_transfers_copy_and_convert():
    cells, source = ti.Vector.field(2, ti.i32, 3), np.arange(6.0).reshape(2, 3).T + 0.5
    cells.from_numpy(source)
    copy = cells.to_numpy()
    cells.fill(0)
    np.testing.assert_array_equal(copy, source.astype(np.int32), strict=True)
    assert cells.to_numpy(dtype=np.float16).dtype == np.float16


def test_fill_in_python_and_in_a_kernel():
    cells = ti.Vector.field(2, float, (3, 11))

    @ti.kernel
    def compute(x: float):
        cells.fill(x)

    cells.fill([1, 2])
    assert cells.to_numpy().sum(axis=(0, 1)).tolist() == [33, 66]
    compute(4)
    assert (cells.to_numpy() == 4).all()


def test_copy_from_crosses_types_offsets_and_kinds():
    values = np.arange(6).reshape(2, 3)
    source, array, target = ti.field(float, (2, 3), offset=(5, -1)), ti.ndarray(ti.i64, (2, 3)), ti.field(int, (2, 3))
    source.from_numpy(values)
    array.copy_from(source)
    target.copy_from(array)
    np.testing.assert_array_equal(target.to_numpy(), values)
    one, other = ti.field(int, ()), ti.field(int, ())
    one[None] = 3
    other.copy_from(one)
    assert other[None] == 3


LAYOUTS = {
    "side by side": lambda a, b: ti.root.dense(ti.ij, (4, 6)).place(a, b),
    "apart": lambda a, b: [ti.root.dense(ti.ij, (4, 6)).place(field) for field in (a, b)],
    "column-major": lambda a, b: ti.root.dense(ti.j, 6).dense(ti.i, 4).place(a).place(b),
    "blocked": lambda a, b: ti.root.dense(ti.ij, 2).dense(ti.ij, (2, 3)).place(a, b),
    "shared blocks": lambda a, b: [
        blocks.dense(ti.ij, (4, 3)).place(field) for blocks in [ti.root.dense(ti.j, 2)] for field in (a, b)
    ],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_never_changes_indexing(layout):
    a, b = ti.field(ti.u8), ti.Vector.field(2, ti.f64)
    LAYOUTS[layout](a, b)
    values = np.arange(24).reshape(4, 6)
    a.from_numpy(values)

    @ti.kernel
    def compute():
        for i, j in a:
            b[i, j] = [a[i, j], a[3 - i, (j + 1) % 6]]

    compute()
    assert (a.shape, b.shape, b[1, 4].x) == ((4, 6), (4, 6), 10)
    np.testing.assert_array_equal(b.to_numpy(), np.dstack([values, np.roll(values[::-1], -1, axis=1)]))
    b.fill(1)
    np.testing.assert_array_equal(a.to_numpy(), values)


def test_levels_of_different_rank_and_order():
    count, members, single = ti.field(int), ti.field(int), ti.field(int)
    level = ti.root.dense(ti.i, 3)
    level.place(count, offset=1)
    level.dense(ti.j, 2).place(members)
    ti.root.place(single)
    transposed = ti.field(int, (3, 2), order="ji")
    members.from_numpy(np.arange(6).reshape(3, 2))
    transposed.copy_from(members)
    count[3] = 9
    assert (count.shape, single.shape, members.parent().parent(), count.parent(2)) == ((3,), (), level, ti.root)
    assert (count.to_numpy().tolist(), transposed.to_numpy().tolist()) == ([0, 0, 9], [[0, 1], [2, 3], [4, 5]])


def test_init_discards_fields_and_recompiles_kernels(arch):
    scale = 1

    @ti.kernel
    def read(cells: ti.template()) -> int:
        return cells[0] + scale

    old = ti.field(int, 1)
    assert read(old) == 1
    ti.init(arch)
    scale = 2
    assert read(ti.field(int, 1)) == 2
    for use in old.to_numpy, lambda: read(old):
        with pytest.raises(ti.RaddleRuntimeError, match="discarded by a later init"):
            use()


@pytest.mark.needs("int64")
def test_a_list_keeps_every_bit_of_its_u64s():
    words, kind = [2**63 + 1, 1], ti.types.vector(2, ti.u64)
    cells = kind.field(3)
    cells.fill(words)
    cells[1], cells[2] = words, kind(*words)
    assert cells.to_numpy().tolist() == [words] * 3
