"""Large local vectors and matrices."""

import numpy as np
import pytest

import raddle as ti

N = 300


def test_whole_operations_become_loops(compiled_arch):
    rows, out = ti.Vector.field(4096, float, 8), ti.field(float, 8)

    @ti.func
    def doubled(a):
        a *= 2
        return a

    @ti.kernel
    def compute(k: int):
        for i in out:
            a = ti.Vector([0.0] * 4096)
            m = ti.Matrix.identity(float, 24)
            a.fill(i)
            a[k] = 5
            b = a
            b += doubled(a) + rows[i]
            rows[i] = b
            out[i] = b.sum() + a.dot(a) + (a + 1)[k] + m[i, k]

    rows.fill(1)
    compute(3)
    a = np.repeat(np.arange(8.0), 4096).reshape(8, -1)
    a[:, 3] = 5
    np.testing.assert_array_equal(rows.to_numpy(), 3 * a + 1)
    np.testing.assert_array_equal(out.to_numpy(), (3 * a + 1 + a * a).sum(1) + 6 + np.eye(8)[3])
    assert ti.assembly(compute, 3).count("\n") < 4096


def test_products_transposes_and_atomics_become_loops(arch):
    n = 40
    cells, total = ti.Matrix.field(n, n, int, 2), ti.Matrix.field(n, n, int, ())

    @ti.kernel
    def compute():
        for i in cells:
            m = cells[i]
            column = m @ m[0, :]
            m[:20, 20:] = (m @ m.transpose())[20:, :20]
            total[None] += m + column.outer_product(column)

    given = np.random.default_rng(0).integers(-9, 9, (2, n, n))
    cells.from_numpy(given)
    compute()
    wanted = given.copy()
    wanted[:, :20, 20:] = (given @ given.transpose(0, 2, 1))[:, 20:, :20]
    np.testing.assert_array_equal(total.to_numpy(), wanted.sum(0) + sum(np.outer(m @ m[0], m @ m[0]) for m in given))
    assert arch == ti.interpreter or ti.assembly(compute).count("\n") < 4 * n * n


@ti.func
def swapped(a, b, k):
    a, b = b, a
    return a - 2 * b


@ti.func
def reversed_in_place(a, b, k):
    a = a[::-1]
    return a


@ti.func
def shifted_in_place(a, b, k):
    a[1:] = a[:-1]
    return a


@ti.func
def divided_by_its_own(a, b, k):
    a = a // a[k]
    return a


@ti.func
def read_before_a_write(a, b, k):
    return a + ti.atomic_add(a, b) + a


@ti.func
def mostly_zero(a, b, k):
    a = [a[j - 1] if ti.static(j % 100 == 1) else 0 for j in range(N)]
    return a + (b > 2 * N).sum()


A, B = np.arange(1, N + 1), np.arange(N) * 3


@pytest.mark.parametrize(
    ("function", "wanted"),
    [
        (swapped, B - 2 * A),
        (reversed_in_place, A[::-1]),
        (shifted_in_place, np.r_[1, A[:-1]]),
        (divided_by_its_own, A // 3),
        (read_before_a_write, 3 * A + B),
        (mostly_zero, (A - 1) * (A % 100 == 2) + (B > 2 * N).sum()),
    ],
    ids=lambda item: getattr(item, "__name__", ""),
)
def test_a_loop_reads_what_the_statement_would(function, wanted, arch):
    cells = ti.Vector.field(N, int, 3)

    @ti.kernel
    def compute(k: int):
        cells[2] = function(cells[0], cells[1], k)

    cells.from_numpy(np.stack([A, B, A]))
    compute(2)
    np.testing.assert_array_equal(cells.to_numpy()[2], wanted)


def test_shared_cells_are_not_read_again_after_a_barrier(arch):
    sums = ti.field(int, 64)

    @ti.kernel
    def run():
        for _, thread in ti.simt.launch(1, 64):
            shared = ti.simt.block.SharedArray((1,), ti.types.vector(300, int))
            if thread == 0:
                shared[0] = 1
            ti.simt.block.sync()
            sums[thread] = (shared[0] + ti.simt.block.sync_count_nonzero(0)).sum()
            if thread == 0:
                shared[0] = 2

    run()
    assert (sums.to_numpy() == 300).all()


def test_arguments_that_overlap(arch):
    rows = ti.types.ndarray(ti.types.vector(N, int))

    @ti.kernel
    def copy(to: rows, source: rows):
        to[0] = source[0]

    memory = np.arange(N + 1, dtype=np.int32)
    copy(memory[None, 1:], memory[None, :-1])
    assert memory.tolist() == [0, *range(N)]


def test_a_table_and_checked_cells(arch):
    ti.init(arch, enable_fallback=False, verify_ir=True, check_out_of_bound=True)
    cells, squares = ti.Vector.field(N, int, 2), ti.Vector((A * A).tolist())

    @ti.kernel
    def compute(i: int, j: int):
        cells[j] = cells[i] + squares[i]
        cells[0] += ti.atomic_add(cells[j], 1)

    cells[0] = A
    compute(0, 1)
    np.testing.assert_array_equal(cells.to_numpy(), [2 * A + 1, A + 2])
    with pytest.raises(ti.RaddleAssertionError, match="out of range"):
        _ = compute(2, 1), ti.sync()
    np.testing.assert_array_equal(cells.to_numpy(), [2 * A + 10, np.full(N, 10)])


@pytest.mark.parametrize("shape", [(200_000_000,), (1025, 1024), (65536, 65536)])
def test_a_local_past_the_limit_is_refused(cpu, shape):
    @ti.kernel
    def compute():
        ti.Matrix.zero(float, *shape)

    with pytest.raises(ti.RaddleTypeError, match="at most 1048576 components"):
        compute()


@pytest.mark.parametrize("is_product", [False, True])
def test_a_matrix_past_the_limit_is_refused_before_its_entries_are_made(cpu, is_product):
    @ti.kernel
    def compute():
        if ti.static(is_product):
            v = ti.Vector.zero(float, 20_000)
            v.outer_product(v)
        else:
            ti.Matrix.identity(float, 2**31 - 1)

    with pytest.raises(ti.RaddleTypeError, match="at most 1048576 components"):
        compute()


def test_locals_that_do_not_fit_are_shown(cpu):
    @ti.kernel
    def compute(out: ti.types.ndarray()):
        for i in out:
            table = ti.Vector.zero(ti.f64, 530_000)
            table[i] = 1
            out[i] = table[i // 2]

    with pytest.raises(ti.RaddleRuntimeError, match=r"(?s)need more than 4194304 bytes.*table = ti.Vector.zero"):
        compute(np.zeros(9))


@pytest.mark.parametrize("in_blocks", [False, True])
def test_many_threads_each_keep_large_arrays(compiled_arch, in_blocks):
    """More than a Vulkan device is asked to run at once."""
    out = ti.ndarray(int, 3000)

    @ti.kernel
    def compute(out: ti.types.ndarray(), k: int):
        ti.loop_config(block_dim=32)
        for i in range(3000):
            words, narrow = ti.Vector.zero(int, 12000), ti.Vector.zero(ti.u8, 9001)
            words[i], narrow[k + i] = i, ti.u8(i)
            if ti.static(in_blocks):
                ti.simt.block.sync()
            out[i] = words[i + k - 7] + words[i + 1] + narrow[i + 7]

    compute(out, 7)
    np.testing.assert_array_equal(out.to_numpy(), np.arange(3000) + np.arange(3000) % 256)
