"""Vectors in memory, copies and cooperative matrices."""

import numpy as np
import pytest

import raddle as ti

simt, block = ti.simt, ti.simt.block


def small(*shape, dtype=np.float32, seed=0):
    """Exact in every type that a matrix unit takes."""
    return np.random.default_rng(seed).integers(-8, 8, shape).astype(dtype)


@pytest.mark.parametrize("length", [2, 4, 8, 16])
def test_vectors_are_loaded_and_stored(arch, length):
    @ti.kernel
    def normalise(x: ti.types.ndarray(), lengths: ti.types.ndarray()):
        for i, j in ti.ndrange(x.shape[0], x.shape[1] // length):
            v = simt.load(x, (i, j * length), length)
            lengths[i, j] = v.norm() + v.dot(v)
            simt.store(x, (i, j * length), v.normalized())

    x, lengths = small(5, 48) + 0.5, np.zeros((5, 48 // length), np.float32)
    vectors = x.reshape(5, -1, length).copy()
    normalise(x, lengths)
    norms = np.linalg.norm(vectors, axis=2)
    np.testing.assert_allclose(lengths, norms + norms**2, rtol=1e-5)
    np.testing.assert_allclose(x.reshape(vectors.shape), vectors / norms[..., None], rtol=1e-5)


def test_a_vector_runs_on_past_the_range_of_its_index(arch):
    @ti.kernel
    def load(x: ti.types.ndarray(), i: ti.u8) -> ti.math.ivec4:
        return simt.load(x, i, 4)

    assert load(np.arange(300, dtype=np.int32), 254).to_list() == [254, 255, 256, 257]


@pytest.mark.parametrize(
    "types", [(np.int8, np.int8), (np.uint8, np.uint8), (np.uint8, np.int8), (np.int32, np.uint16)]
)
def test_a_widening_dot_loses_nothing(arch, types):
    @ti.kernel
    def dot(a: ti.types.ndarray(), b: ti.types.ndarray(), out: ti.types.ndarray()):
        for i in out:
            out[i] = simt.widening_dot(simt.load(a, 4 * i, 4), simt.load(b, 4 * i, 4))

    a, b = (np.random.default_rng(3).integers(np.iinfo(t).min, np.iinfo(t).max, 40).astype(t) for t in types)
    out = np.zeros(10, np.int64)
    dot(a, b, out)
    np.testing.assert_array_equal(out, (a.astype(np.int64) * b).reshape(10, 4).sum(axis=1))


@pytest.mark.parametrize("copy", [simt.copy, simt.copy_async])
@pytest.mark.parametrize(("dtype", "columns"), [(np.float16, 24), (np.float32, 7), (np.uint8, 32)])
def test_a_block_copies_a_window_there_and_back(arch, copy, dtype, columns):
    @ti.kernel
    def move(x: ti.types.ndarray(), y: ti.types.ndarray(), left: int):
        for b, _ in simt.launch(2, 48):
            pad = block.SharedArray((2, 11, columns), x.dtype)
            copy(pad[b, :, :], x.slice(11 * b, 11).slice(left, columns, axis=1))
            simt.commit_copies()
            simt.wait_for_copies()
            block.sync()
            simt.copy(y[11 * b :, :], pad[b, :, :])

    x = np.abs(small(22, 64, dtype=dtype))
    for left in 0, 3, 16:
        y = np.zeros((20, columns + 1), dtype)
        move(x, y, left)
        np.testing.assert_array_equal(y, np.pad(x[:20, left : left + columns], ((0, 0), (0, 1))))


def test_a_subgroup_or_a_thread_copies_alone(arch):
    size = simt.properties().subgroup_size
    x, by_subgroup, by_thread = (ti.Vector.field(3, float, shape=(2 * size, 50)) for _ in range(3))
    x.from_numpy(small(2 * size, 50, 3))

    @ti.kernel
    def move():
        for _, t in simt.launch(1, 2 * size):
            simt.copy(by_subgroup[t // size, :], x[t // size, :], by="subgroup")
            simt.copy(by_thread[t, :], x[t, :], by="thread")

    move()
    np.testing.assert_array_equal(by_subgroup.to_numpy()[:2], x.to_numpy()[:2])
    np.testing.assert_array_equal(by_thread.to_numpy(), x.to_numpy())


INPUTS = [(ti.f16, 16), (ti.bf16, 32), (ti.f32, 8), (ti.i8, 32)]


@pytest.mark.parametrize(("dtype", "depth"), INPUTS)
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.heavy
def test_a_product_of_matrices_in_shared_memory(arch, dtype, depth, transposed):
    rows, columns, size = 32, 48, simt.properties().subgroup_size
    kind, total = (np.int8, ti.i32) if dtype == ti.i8 else (np.float32, ti.f32)
    turn = np.transpose if transposed else np.asarray
    a, b, c = small(rows, 2 * depth, dtype=kind), small(2 * depth, columns, dtype=kind, seed=1), small(rows, columns)

    @ti.func
    def staged(array: ti.template(), shape: ti.template(), dtype: ti.template()):
        pad = block.SharedArray(shape, dtype)
        for k in range(block.thread_idx(), shape[0] * shape[1], size):
            pad[k // shape[1], k % shape[1]] = ti.cast(array[k // shape[1], k % shape[1]], dtype)
        return pad

    shapes = [turn(matrix).shape for matrix in (a, b, c)]

    @ti.kernel
    def multiply(a: ti.types.ndarray(), b: ti.types.ndarray(), c: ti.types.ndarray()):
        for _, _t in simt.launch(1, size):
            pad_a, pad_b = staged(a, shapes[0], dtype), staged(b, shapes[1], dtype)
            pad_c = staged(c, shapes[2], total)
            block.sync()
            product = simt.MatrixProduct(dtype, rows, columns, depth)
            left, right, sums = product.left(), product.right(), product.sum()
            sums.load(pad_c, transposed=transposed)
            for k in range(2):
                along, across = (k * depth, 0), (0, k * depth)
                left.load(pad_a, *(along if ti.static(transposed) else across), transposed)
                right.load(pad_b, *(across if ti.static(transposed) else along), transposed)
                sums.add_product(left, right)
            sums.store(pad_c, transposed=transposed)
            simt.copy(c, pad_c)

    out = turn(c).copy()
    multiply(turn(a).copy(), turn(b).copy(), out)
    np.testing.assert_array_equal(turn(out), a.astype(np.float32) @ b.astype(np.float32) + c)


@pytest.mark.parametrize(("dtype", "depth"), INPUTS)
def test_a_product_of_matrices_anywhere(arch, dtype, depth):
    size = simt.properties().subgroup_size

    @ti.kernel
    def multiply(a: ti.types.ndarray(), c: ti.types.ndarray(), shift: int):
        for _, t in simt.launch(1, 2 * size):
            product = simt.MatrixProduct(dtype, 16, 16, depth)
            left, right, sums = product.left(), product.right(), product.sum()
            pad = block.SharedArray((32, 64), dtype)
            if t < size:
                for k in range(t, 32 * 64, size):
                    pad[k // 64, k % 64] = ti.cast(a[k // 64, k % 64], dtype)
            block.sync()
            sums.fill(3)
            left.load(pad, t // size * 16, shift)
            right.load(a, 0, 5)
            sums.add_product(left, right)
            right.fill(1)
            sums.add_product(left, right)
            sums.store(c, t // size * 16, 1)

    a = small(32, 64)
    for shift in 0, 3:
        c = np.zeros((32, 17), np.float16)
        multiply(a, c, shift)
        np.testing.assert_array_equal(c[:, 1:], a[:, shift : shift + depth] @ (a[:depth, 5:21] + 1) + 3)
