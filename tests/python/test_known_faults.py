"""Faults that users of other kernel compilers have met, each with its right value from plain Python or NumPy."""

import numpy as np
import pytest

import raddle as ti

pytestmark = pytest.mark.usefixtures("arch")


def test_unsigned_remainder_of_values_above_the_sign_bit():
    tops = [2**31, 2**31 + 12345, 4_000_000_007, 2**32 - 1, 17, 3_123_456_789]
    bottoms = [1000, 65536, 97, 10, 2**31 + 3, 3_000_000_000]
    top, bottom, quotient, remainder = (ti.field(ti.u32, shape=len(tops)) for _ in range(4))
    top.from_numpy(np.array(tops, dtype=np.uint32))
    bottom.from_numpy(np.array(bottoms, dtype=np.uint32))

    @ti.kernel
    def divide():
        for i in top:
            quotient[i] = top[i] // bottom[i]
            remainder[i] = top[i] % bottom[i]

    divide()
    assert remainder.to_numpy().tolist() == [a % b for a, b in zip(tops, bottoms, strict=True)]
    assert quotient.to_numpy().tolist() == [a // b for a, b in zip(tops, bottoms, strict=True)]


def test_serial_loop_with_both_continue_and_break_still_advances():

    @ti.kernel
    def gather(budget: ti.i32) -> ti.i32:
        total = 0
        turns = 0
        ti.loop_config(serialize=True)
        for k in range(40):
            turns += 1
            if turns > 1000:  # a stuck counter fails the test rather than hanging it
                total = -1
                break
            if k % 3 != 1:
                continue
            total += k
            if total > budget:
                break
        return total

    def reference(budget):
        total = 0
        for k in range(1, 40, 3):
            total += k
            if total > budget:
                break
        return total

    for budget in (0, 30, 10_000):
        assert gather(budget) == reference(budget)


def test_read_through_runtime_index_sees_store_made_in_the_same_loop():
    rows, cols, rounds = 4, 6, 3
    grid = ti.field(ti.i32, shape=(rows, cols))
    seen = ti.field(ti.i32, shape=(cols, rounds, 2))

    def reference(g, out):
        for c in range(cols):
            for r in range(rounds):
                g[1, c] = g[1, c] + 10 + c
                for probe in range(2):
                    row = 3
                    if probe == 1:
                        row = 1
                    out[c, r, probe] = g[row, c]

    @ti.kernel
    def walk():
        ti.loop_config(serialize=True)
        for c in range(cols):
            for r in range(rounds):
                grid[1, c] = grid[1, c] + 10 + c
                for probe in range(2):
                    row = 3
                    if probe == 1:
                        row = 1
                    seen[c, r, probe] = grid[row, c]

    want_grid = np.arange(rows * cols, dtype=np.int32).reshape(rows, cols)
    want_seen = np.zeros((cols, rounds, 2), dtype=np.int32)
    grid.from_numpy(want_grid)
    walk()
    reference(want_grid, want_seen)
    np.testing.assert_array_equal(grid.to_numpy(), want_grid)
    np.testing.assert_array_equal(seen.to_numpy(), want_seen)


def test_component_stores_survive_a_whole_vector_copy_and_a_later_store():
    live = ti.Vector.field(3, ti.f32, shape=2)
    saved = ti.Vector.field(3, ti.f32, shape=2)

    @ti.kernel
    def edit():
        live[0][0] = 11.0
        live[0][1] = 12.0
        live[0][2] = 13.0
        live[1][0] = 21.0
        live[1][2] = 23.0
        saved[0] = live[0]
        saved[1] = live[1]
        live[0][2] = -6.0

    edit()
    want_saved = np.array([[11, 12, 13], [21, 0, 23]], dtype=np.float32)
    want_live = want_saved.copy()
    want_live[0, 2] = -6
    np.testing.assert_array_equal(saved.to_numpy(), want_saved)
    np.testing.assert_array_equal(live.to_numpy(), want_live)


def test_max_reduction_over_only_negative_floats():
    data = -np.random.default_rng(3).uniform(2.0, 90.0, 5003).astype(np.float32)
    depth = ti.field(ti.f32, shape=data.size)
    peak = ti.field(ti.f32, shape=())
    depth.from_numpy(data)
    peak[None] = -1e9

    @ti.kernel
    def into_field():
        for i in depth:
            ti.atomic_max(peak[None], depth[i])

    @ti.kernel
    def into_local() -> ti.f32:
        best = -1e9
        for i in depth:
            ti.atomic_max(best, depth[i])
        return best

    into_field()
    assert peak[None] == data.max()
    assert into_local() == data.max()


def test_gradient_through_a_long_inner_loop_with_carried_state():
    n, steps = 4, 300
    start = np.linspace(0.2, 1.1, n).astype(np.float32)
    rate = ti.field(ti.f32, shape=n, needs_grad=True)
    loss = ti.field(ti.f32, shape=(), needs_grad=True)
    rate.from_numpy(start)

    @ti.kernel
    def relax():
        for i in rate:
            state = 0.0
            for _ in range(steps):
                state = 0.99 * state + 0.01 * rate[i] * ti.cos(state)
            loss[None] += state

    with ti.ad.Tape(loss=loss):
        relax()

    r = start.astype(np.float64)
    state, slope = np.zeros(n), np.zeros(n)
    for _ in range(steps):
        slope = 0.99 * slope + 0.01 * (np.cos(state) - r * np.sin(state) * slope)
        state = 0.99 * state + 0.01 * r * np.cos(state)
    np.testing.assert_allclose(loss[None], state.sum(), rtol=1e-3)
    np.testing.assert_allclose(rate.grad.to_numpy(), slope, rtol=1e-3)


def test_writes_reach_a_column_major_numpy_argument():

    @ti.kernel
    def stamp(a: ti.types.ndarray(dtype=ti.i32, ndim=2)):
        for r, c in a:
            a[r, c] = 2 * a[r, c] + 100 * r + c

    base = np.arange(15, dtype=np.int32).reshape(3, 5)
    view = base.T
    r, c = np.indices(view.shape)
    want = 2 * view + 100 * r + c
    stamp(view)
    np.testing.assert_array_equal(view, want)
    np.testing.assert_array_equal(base, want.T)


def test_negative_float_base_to_a_runtime_integer_power():

    @ti.kernel
    def raised(base: ti.f32, power: ti.i32) -> ti.f32:
        return base**power

    for base in (-0.5, -3.0):
        for power in (0, 1, 2, 5, -3):
            np.testing.assert_allclose(raised(base, power), base**power, rtol=1e-5)


def test_sym_eig_of_diagonal_2x2_gives_finite_orthonormal_vectors():
    inputs = np.array([np.diag(d) for d in ([7, 3], [3, 7], [-4, 0.5], [6, 6])], dtype=np.float32)
    mats = ti.Matrix.field(2, 2, ti.f32, shape=len(inputs))
    values = ti.Vector.field(2, ti.f32, shape=len(inputs))
    vectors = ti.Matrix.field(2, 2, ti.f32, shape=len(inputs))
    mats.from_numpy(inputs)

    @ti.kernel
    def solve():
        for i in mats:
            w, q = ti.sym_eig(mats[i], ti.f32)
            values[i] = w
            vectors[i] = q

    solve()
    for a, w, q in zip(inputs, values.to_numpy(), vectors.to_numpy(), strict=True):
        np.testing.assert_allclose(np.sort(w), np.linalg.eigvalsh(a), atol=1e-4)
        np.testing.assert_allclose(q.T @ q, np.eye(2), atol=1e-4)
        np.testing.assert_allclose(q @ np.diag(w) @ q.T, a, atol=1e-4)
