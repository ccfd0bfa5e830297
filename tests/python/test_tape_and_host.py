"""Gradients of programs in which the host reads and writes between the launches."""

import warnings

import numpy as np
import pytest
from derivatives import check, check_hessian, noise, real

import raddle as ti

pytestmark = pytest.mark.filterwarnings("error::raddle.RaddleWarning")


@pytest.fixture(autouse=True)
def _doubles():
    ti.init(ti.cpu, default_fp=ti.f64)


def squares_into(x, loss):
    @ti.kernel
    def measure():
        for i in ti.grouped(x):
            loss[None] += x[i] ** 2

    return measure


def square_on_the_host(x, y):
    @ti.ad.grad_replaced
    def square():
        y.from_numpy(x.to_numpy() ** 2)

    @ti.ad.grad_for(square)
    def _():
        x.grad[0] += 2 * x[0] * y.grad[0]
        y.grad[0] = 0

    return square


@pytest.mark.parametrize("checkpointing", [False, True])
def test_a_replaced_gradient_finds_what_the_host_read(checkpointing):
    x, y, loss = real(1), real(1), real()
    square = square_on_the_host(x, y)

    @ti.kernel
    def step():
        x[0] = y[0]
        loss[None] = x[0]

    x[0] = 1.5
    with ti.ad.Tape(loss, checkpointing=checkpointing):
        for _ in range(3):
            square()
            step()
    assert (x[0], x.grad[0]) == (1.5**8, 8 * 1.5**7)


@pytest.mark.parametrize("checkpointing", [False, True])
def test_a_replaced_gradient_cannot_read_what_the_tape_did_not_keep(checkpointing):
    scale, loss = ti.field(float, ()), real()
    nothing = ti.ad.grad_replaced(lambda: None)
    ti.ad.grad_for(nothing)(lambda: scale[None])
    with ti.ad.Tape(loss, checkpointing=checkpointing):
        scale.fill(1)
        nothing()
    with pytest.raises(ti.RaddleError, match="step did not use"), ti.ad.Tape(loss, checkpointing=checkpointing):
        nothing(), scale.fill(2)


def test_what_cannot_follow_a_replaced_step_through_the_host_says_so():
    x, y, loss = real(1), real(1), real()
    square = square_on_the_host(x, y)
    with pytest.raises(ti.RaddleError, match="through the host"), ti.ad.FwdMode(y, x):
        square()
    with pytest.raises(ti.RaddleError, match="through the host"):
        ti.ad.hessian_times(square, loss, x, [1])
    with pytest.raises(ti.RaddleError, match="cannot repeat"), ti.ad.Tape(loss, grad_check=x):
        square()

    measure = ti.ad.grad_replaced(squares_into(x, loss))
    ti.ad.grad_for(measure)(lambda: x.grad.fill(2 * x[0]))
    with pytest.raises(ti.RaddleError, match="through the host"):
        ti.ad.hessian_times(measure, loss, x, [1])


@pytest.mark.parametrize(
    "overwrite", [lambda z: z.fill(1), lambda z: z.from_numpy(np.ones(1)), lambda z: z.__setitem__(0, 1)]
)
def test_a_write_leaves_no_dual_for_the_hessian(overwrite):
    x, z, loss = real(1), real(1), real()

    @ti.kernel
    def measure():
        loss[None] += x[0] ** 2 * z[0] ** 2

    x[0] = 1
    assert ti.ad.hessian_times(lambda: (z.copy_from(x), overwrite(z), measure()), loss, x, [1]) == 2


def test_a_write_to_a_component_leaves_the_others():
    x, loss = ti.Matrix.field(2, 2, float, 2, needs_grad=True, needs_dual=True), real()

    @ti.kernel
    def step():
        for i in x:
            x[i] = ti.sin(x[i] @ x[i])
            loss[None] += x[i].sum()

    def run():
        step()
        x[0][0, 1] = 3
        x[1][1, :] = [0.5, 0.25]
        step()

    check(run, x, loss)
    check_hessian(run, x, loss, noise((2, 2, 2)))


def test_a_late_input_has_its_gradient_or_a_warning():
    a, now, loss = real(3), ti.field(int, ()), real()

    @ti.kernel
    def step(t: int, is_direct: ti.template()):
        loss[None] += a[t if ti.static(is_direct) else now[None]] ** 2

    def run(is_direct):
        for t in range(3):
            now[None], a[t] = t, 1
            step(t, is_direct)

    with ti.ad.Tape(loss, grad_check=[a]):
        run(True)
    assert a.grad.to_numpy().tolist() == [2, 2, 2]
    assert ti.ad.hessian_times(lambda: run(True), loss, a, [1, 2, 3]).tolist() == [2, 4, 6]
    with pytest.warns(ti.RaddleWarning, match="'a' that a kernel may have read"), ti.ad.Tape(loss):
        run(False)


def test_arithmetic_on_the_host_gets_a_warning_at_its_line():
    x, loss = real(3), real()
    measure = squares_into(x, loss)
    with warnings.catch_warnings(record=True, action="always") as caught, ti.ad.Tape(loss):
        x[0] += 1
        measure()
        assert loss[None] == 1
        measure()
        loss[None] = 0
        assert not caught
        measure()
        loss[None] /= 3
    assert [("reads and then overwrites" in str(one.message), one.filename) for one in caught] == [(True, __file__)]


def test_a_fill_stops_a_gradient_even_under_no_grad():
    x, total, loss = real(), real(), real()

    @ti.kernel
    def step():
        total[None] += x[None]
        loss[None] += total[None]

    with ti.ad.Tape(loss):
        for _ in range(3):
            ti.ad.no_grad(total.fill)(0)
            step()
    assert x.grad[None] == 3


def test_libraries_refuse_a_derivative():
    x, b, loss = real(2), real(2), real()
    builder = ti.linalg.SparseMatrixBuilder(2, 2, dtype=ti.f64)
    identity = ti.linalg.LinearOperator(lambda vector, product: product.copy_from(vector))
    for call in (
        lambda: ti.algorithms.parallel_sort(x),
        lambda: ti.algorithms.scan(x),
        lambda: ti.linalg.MatrixFreeCG(identity, b, x),
        lambda: builder.build() @ x,
    ):
        for mode in ti.ad.Tape(loss), ti.ad.FwdMode(loss, x, [1, 1]):
            with pytest.raises(ti.RaddleError, match=r"cannot differentiate a (sort|scan|solve|sparse)"), mode:
                call()
    x.from_numpy(np.array([2, 1]))
    with ti.ad.Tape(loss):
        ti.ad.no_grad(ti.algorithms.parallel_sort)(x)
    assert x[0] == 1


def test_a_constant_that_the_tape_puts_back_gets_no_warning():
    x, scale, loss = real(), ti.field(float, 2), real()

    @ti.kernel
    def measure():
        loss[None] += scale[0] * x[None] ** 2

    product = ti.ad.hessian_times(lambda: [(scale.fill(k), measure()) for k in (1, 2)], loss, x, [1])
    assert product == 6
