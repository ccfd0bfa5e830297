"""Derivatives through the statements of one kernel."""

import numpy as np
import pytest
from derivatives import check, check_hessian, noise, real

import raddle as ti


def test_branches_jumps_and_early_returns(double_arch):
    x, loss = real(37), real()

    @ti.func
    def settle(value, start):
        for k in range(start, 9):
            if value > 1.5:
                return value * k
            value = value * 1.1 + 0.2
        return -value

    @ti.kernel
    def wander():
        for i in x:
            if i % 7 == 3:
                continue
            a, b, turns = x[i], 0.5, 0
            while a < 2:
                turns += 1
                if turns % 3 == 0:
                    continue
                for k in range(i % 5):
                    b = ti.sin(0.5 * b + 0.4 * a * k)
                    if b < -0.5:
                        break
                a += 0.2 + b * b
            loss[None] += a * b + settle(x[i], i % 4)

    check(wander, x, loss)
    check_hessian(wander, x, loss, noise(37))


@pytest.mark.parametrize("turns", [0, 1, 16, 17, 257, 5000])
def test_loops_of_any_length(double_arch, turns):
    x, loss = real(3), real()

    @ti.kernel
    def relax(turns: int):
        for i in x:
            state = x[i]
            for k in range(turns + i):
                state += 0.01 * x[i] * ti.cos(state + 0.01 * k)
            loss[None] += state

    check(lambda: relax(turns), x, loss)


def test_run_time_indices_and_local_arrays(double_arch):
    x, loss = real(20), real()

    @ti.kernel
    def shuffle():
        for i in x:
            m = ti.Matrix([[x[i], 1], [2, x[(i + 1) % 20]]])
            m[i % 2, i // 2 % 2] *= m[1 - i % 2, 1]
            row = ti.Vector.zero(float, 40)
            for k in range(60):
                row[(k * 7 + i) % 40] += ti.sin(row[k * 3 % 40] + x[k % 20])
            loss[None] += m.determinant() + row[i] * row[i + 20]

    check(shuffle, x, loss)
    check_hessian(shuffle, x, loss, noise(20))


def test_serial_code_among_parallel_loops(double_arch):
    x, y, loss = real(21), real(21), real()

    @ti.kernel
    def normalise() -> float:
        total, scale = 0.0, x[0] * x[1]
        for i in x:
            total += x[i] ** 2 * scale
        for _ in range(1):
            for k in range(1, 21):
                y[k] = ti.sin(y[k - 1] + x[k])
        while scale < 3:
            scale += ti.exp(x[2]) / (1 + total**2)
        for i in x:
            y[i] *= x[i] * scale / total
        total = total * y[3]
        for i in y:
            loss[None] += y[i] * total
        return total

    check(normalise, x, loss, others=[y])
    check_hessian(normalise, x, loss, noise(21))


def test_atomics(double_arch):
    x, bins, least, greatest, own, loss = real(50), real(4), real(3), real(), real(50), real()
    own.fill(0.3)

    @ti.kernel
    def scatter():
        for i in x:
            bins[int(x[i] * 2 + 2)] -= x[i] ** 2
            ti.atomic_min(least[i % 3], x[i] * 3)
            ti.atomic_max(greatest[None], ti.sin(x[i]))
            old = ti.atomic_max(own[i], x[i])
            loss[None] += ti.atomic_mul(own[i], x[i]) * old
        for i in x:
            loss[None] += bins[i % 4] * least[i % 3] * greatest[None] * own[i]

    check(scatter, x, loss, others=[bins, least, greatest, own])


def test_a_compaction_keeps_the_places_that_it_drew(double_arch):
    x, kept, count, loss = real(300), real(300), ti.field(int, ()), real()

    @ti.kernel
    def compact():
        for i in x:
            if x[i] > 0:
                kept[ti.atomic_add(count[None], 1)] = x[i] ** 2
        for i in range(count[None]):
            loss[None] += kept[i] ** 2

    x.from_numpy(start := noise(300))
    with ti.ad.Tape(loss):
        compact()
    np.testing.assert_allclose(x.grad.to_numpy(), 4 * np.maximum(start, 0) ** 3)


def test_random_numbers_are_drawn_again(arch):
    x, draws, loss = real(40, ti.f32), ti.field(float, 40), real((), ti.f32)

    @ti.kernel
    def jitter():
        for i in x:
            while (ti.random() < 0.7) and i > 0:
                draw = ti.randn()
                draws[i] += draw
                loss[None] += draw * x[i]

    for checkpointing in False, True:
        draws.fill(0)
        with ti.ad.Tape(loss, checkpointing=checkpointing):
            jitter()
            jitter()
        assert np.count_nonzero(draws.to_numpy()) > 20
        np.testing.assert_allclose(x.grad.to_numpy(), draws.to_numpy(), atol=1e-5)


@pytest.mark.parametrize("size", [1, 5, 40])
def test_stencils(double_arch, size):
    u, loss = ti.Vector.field(2, float, (4, size + 3, size + 2), needs_grad=True, needs_dual=True), real()

    @ti.kernel
    def step(t: int):
        for i, j in ti.ndrange((1, size + 1), (1, size + 1)):
            u[t, i, j] = u[t - 1, i + 2, j] * u[t - 1, i - 1, j].yx + u[t - 2, i, j + 1]
            if i > j:
                u[t, i, j] += ti.sin(u[t - 1, i, j - 1])

    @ti.kernel
    def measure():
        for i, j in ti.ndrange(size + 2, size + 1):
            loss[None] += (u[3, i + 1, j] - u[3, i, j]).dot(u[3, i, j + 1])

    check(lambda: (step(2), step(3), measure()), u, loss)


def test_arguments_that_overlap(double_arch):
    x, loss = ti.ndarray(float, 9, needs_grad=True, needs_dual=True), real()

    @ti.kernel
    def combine(a: ti.types.ndarray(), b: ti.types.ndarray()):
        for i in a:
            a[i] = ti.sin(b[i])
            loss[None] += a[i] * b[i]

    check(lambda: combine(x, x), x, loss)


def test_stop_grad(arch):
    x, y, loss = real(2, ti.f32), real(2, ti.f32), real((), ti.f32)
    x.fill(3)
    y.fill(5)

    @ti.kernel
    def product():
        for i in x:
            ti.stop_grad(y)
            loss[None] += x[i] * y[i] + x[i] * ti.stop_grad(x[i])
        for i in x:
            loss[None] += y[i]

    with ti.ad.Tape(loss):
        product()
    assert (loss[None], x.grad[0], y.grad[0]) == (58, 8, 1)


def test_a_bare_adjoint_adds_to_the_inputs_and_leaves_the_values(arch):
    @ti.data_oriented
    class Squares:
        def __init__(self):
            self.x, self.y = real(3, ti.f32), real(3, ti.f32)

        @ti.kernel
        def square(self, factor: float):
            for i in self.x:
                self.y[i] = factor * self.x[i] ** 2

        @ti.kernel
        def in_place(self):
            for i in self.x:
                self.x[i] *= self.x[i]

    squares = Squares()
    squares.x.fill(3)
    squares.x.grad.fill(1)
    squares.y.grad.fill(2)
    squares.square.grad(factor=0.5)
    assert (squares.x.grad[0], squares.y.grad[0], squares.y[0]) == (7, 0, 0)
    squares.in_place.grad()
    assert (squares.x.grad[0], squares.x[0]) == (42, 3)


def test_a_bare_adjoint_takes_sums_as_it_finds_them(arch):
    x, total, loss = real(2, ti.f32), real((), ti.f32), real((), ti.f32)

    @ti.kernel
    def cube():
        for i in x:
            total[None] += x[i]
        again = 0.0
        for _ in x:
            again += 1.5 * total[None]
        loss[None] += again**3

    x.fill(1)
    cube()
    loss.grad[None] = 1
    cube.grad()
    assert (total[None], loss[None], x.grad[0]) == (2, 216, 3 * 3 * 6**2)


def bits(x, loss):
    @ti.kernel
    def kernel():
        for i in x:
            loss[None] += ti.bit_cast(ti.bit_cast(x[i], ti.i32) + 1, ti.f32)  # refused

    return kernel


def prefix(x, loss):
    @ti.kernel
    def kernel():
        for i in x:
            x[i] = ti.atomic_add(loss[None], x[i])  # refused

    return kernel


def product(x, loss):
    @ti.kernel
    def kernel():
        for i in x:
            ti.atomic_mul(loss[None], x[i])  # refused

    return kernel


def recursion(x, loss):
    @ti.real_func
    def power(x: float, n: int) -> float:
        if n == 0:
            return 1.0
        return x * power(x, n - 1)  # refused

    @ti.kernel
    def kernel():
        for i in x:
            loss[None] += power(x[i], i)  # refused

    return kernel


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (bits, "bits of another"),
        (prefix, "depends on their order"),
        (product, "atomic `mul`"),
        (recursion, "recursive"),
    ],
)
def test_what_has_no_derivative_is_a_located_error(cpu, make, message):
    x, loss = real(4, ti.f32), real((), ti.f32)
    for mode in ti.ad.Tape(loss), ti.ad.FwdMode(loss, x, [1, 0, 0, 0]):
        with pytest.raises(ti.RaddleError, match=message) as raised, mode:
            make(x, loss)()
        assert "# refused" in str(raised.value)
    make(x, loss)()


@pytest.fixture
def one_negative(arch):
    """Fields for which `x * sqrt(y)` is NaN in the second cell."""
    x, y, loss = ti.field(float, 2, needs_grad=True), ti.field(float, 2), ti.field(float, (), needs_grad=True)
    x.fill(1)
    y.from_numpy(np.array([4, -4], np.float32))
    return x, y, loss


@pytest.mark.parametrize("route", ["result", "carried", "array"])
def test_a_nan_that_is_not_chosen_stays_out_of_the_gradient_through_loops(one_negative, route):
    x, y, loss = one_negative

    @ti.kernel
    def compute(turns: int):
        for i in x:
            total = 0.0
            terms = ti.Vector.zero(float, 40)
            for k in range(turns):
                if ti.static(route == "carried"):
                    loss[None] += ti.select(y[i] > 0, total, 0.0)
                total += x[i] * ti.sqrt(y[i])
                terms[k] = total
            if ti.static(route != "carried"):
                loss[None] += ti.select(y[i] > 0, terms[turns - 1] if ti.static(route == "array") else total, 0.0)

    with ti.ad.Tape(loss):
        compute(3)
    assert x.grad.to_numpy().tolist() == [6, 0]


@pytest.mark.parametrize(
    "route", ["branch", "variable", "continue", "break", "no turns", "overwritten", "last", "array"]
)
def test_a_nan_whose_uses_are_skipped_stays_out_of_the_gradient(one_negative, route):
    x, y, loss = one_negative

    @ti.kernel
    def compute(turns: int):
        for i in x:
            term = x[i] * ti.sqrt(y[i])
            if ti.static(route == "branch"):
                if y[i] > 0:
                    loss[None] += term
            elif ti.static(route == "variable"):
                if y[i] < 0:
                    term = 0.0
                loss[None] += term
            elif ti.static(route == "continue"):
                if y[i] < 0:
                    continue
                loss[None] += term
            elif ti.static(route == "break"):
                for _ in range(turns):
                    inner = x[i] * ti.sqrt(y[i])
                    if y[i] < 0:
                        break
                    loss[None] += inner / turns
            elif ti.static(route == "no turns"):
                for _ in range(int(y[i])):
                    loss[None] += term / 4
            elif ti.static(route == "overwritten"):
                for k in range(turns):
                    term = x[i] * ti.sqrt(y[i] + 2 * k * (y[i] < 0))
                loss[None] += term
            elif ti.static(route == "last"):
                spare = x[i]
                for k in range(turns):
                    loss[None] += spare * (y[i] > 0) * (k == 2)
                    spare = x[i] * ti.sqrt(y[i] + 4 * (k < 2) * (y[i] < 0))
            else:
                terms = ti.Vector.zero(float, 40)
                terms[turns + (y[i] < 0)] = term
                loss[None] += terms[turns]

    with ti.ad.Tape(loss):
        compute(3)
    assert x.grad.to_numpy().tolist() == pytest.approx([2, 0])


def test_stop_grad_refuses_an_array_of_another_kernel(cpu):
    leaked = []

    @ti.kernel
    def leak(a: ti.types.ndarray()):
        ti.static(leaked.append(a))

    @ti.kernel
    def stop():
        ti.stop_grad(leaked[0])

    leak(ti.ndarray(float, 2))
    with pytest.raises(ti.RaddleSyntaxError, match="a parameter of another kernel"):
        stop()
