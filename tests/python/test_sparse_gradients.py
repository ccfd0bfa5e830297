"""Derivatives through sparse and quantised fields."""

import numpy as np
import pytest
from derivatives import check, check_hessian, noise, real

import raddle as ti

pytestmark = pytest.mark.filterwarnings("error::raddle.RaddleWarning")

LEVELS = {
    "pointer": lambda: ti.root.pointer(ti.i, 8).dense(ti.i, 4),
    "bitmasked": lambda: ti.root.dense(ti.i, 8).bitmasked(ti.i, 4),
    "hash": lambda: ti.root.hash(ti.i, 1 << 28, capacity=16).bitmasked(ti.i, 4),
    "dynamic": lambda: ti.root.dense(ti.j, 1).dynamic(ti.i, 32, 4, capacity=16),
}


@pytest.fixture
def doubles():
    ti.init(ti.cpu, default_fp=ti.f64, verify_ir=True)


def blocked(*active):
    x = real(None)
    blocks = ti.root.pointer(ti.i, 4)
    blocks.dense(ti.i, 2).place(x)
    for cell in active:
        x[cell] = cell
    return x, blocks


def squares_into(x, loss):
    @ti.kernel
    def measure():
        for i in x:
            loss[None] += x[i] ** 2

    return measure


def particles_on_a_grid(kind, is_fused=False):
    """Each step empties the grid, scatters to it, updates it in place and gathers, over ever other cells."""
    x, loss = real(3), real()
    mass, speed = ti.field(float), ti.Vector.field(2, float)
    leaves = LEVELS[kind]()
    leaves.place(mass, speed, offset=(-4, 0)[: len(leaves.shape)])
    ti.root.lazy_grad()
    ti.root.lazy_dual()
    rest = (0,) * (len(leaves.shape) - 1)

    @ti.func
    def advance(t):
        for p in x:
            for k in ti.static(range(2)):
                mass[(3 * t + p + k - 4, *rest)] += 2 + ti.sin(x[p] + k)
                speed[(3 * t + p + k - 4, *rest)] += [x[p] ** 2, x[p] * k]
        for cell in ti.grouped(mass):
            speed[cell] = ti.sin(speed[cell] / (1 + mass[cell]))
            speed[cell] *= 0.9
            loss[None] += 0.1 * x[0]
        for p in x:
            x[p] += speed[(3 * t + p - 4, *rest)].dot(speed[(3 * t + p - 2, *rest)] + 1)
            loss[None] += x[p] ** 2

    @ti.kernel
    def step(t: int):
        if ti.static(is_fused):
            leaves.parent().deactivate_all()
        advance(t)

    def run():
        for t in range(3):
            if not is_fused:
                ti.deactivate_all_snodes()
            step(t)

    return run, x, loss


@pytest.mark.heavy
def test_a_grid_that_is_emptied_between_steps(double_arch):
    check(*particles_on_a_grid("pointer"))


@pytest.mark.parametrize(
    ("kind", "is_fused", "checkpointing"), [("bitmasked", True, False), ("hash", True, True), ("dynamic", False, True)]
)
def test_each_kind_of_level(doubles, kind, is_fused, checkpointing):
    check(*particles_on_a_grid(kind, is_fused), checkpointing=checkpointing, validation=not checkpointing)


@pytest.mark.parametrize("checkpointing", [False, True])
def test_a_field_that_spreads_and_is_pruned(doubles, checkpointing):
    (heat, blocks), (flow, _), x, loss = blocked(), blocked(), real(2), real()
    measure = squares_into(heat, loss)

    @ti.kernel
    def start():
        heat[0], heat[1] = x[0], x[1]

    @ti.kernel
    def spread(t: int):
        for i in heat:
            flow[i + 1] = heat[i] * ti.cos(heat[i - 1])
        for i in flow:
            heat[i] += flow[i] ** 2 + 0.1
        for block in blocks:
            if block == t - 1:
                ti.deactivate(blocks, block)

    def run():
        ti.deactivate_all_snodes()
        start()
        for t in range(3):
            spread(t)
            measure()

    check(run, x, loss, checkpointing=checkpointing)
    active = [ti.is_active(blocks, block) for block in range(4)]
    run()
    assert active == [ti.is_active(blocks, block) for block in range(4)] == [True, False, True, True]
    if not checkpointing:
        check_hessian(run, x, loss, noise(2))


def test_the_gradient_by_a_sparse_field(doubles):
    (x, _), loss = blocked(2, 7), real()
    measure = squares_into(x, loss)
    with ti.ad.Tape(loss, grad_check=x):
        x[3] = 5
        assert x[7] == 7
        measure()
        ti.ad.no_grad(x.__setitem__)(2, 1)
        measure()
    assert x.grad.to_numpy().tolist() == [0, 0, 4, 20, 0, 0, 0, 28]
    with ti.ad.FwdMode(loss, x, np.ones(8)):
        x[3] = 2
        measure()
    assert loss.dual[None] == 2 * (1 + 2 + 7)
    assert ti.ad.hessian_times(measure, loss, x, np.arange(8)).tolist() == [0, 0, 4, 6, 0, 0, 12, 14]


def test_each_active_cell_draws_its_own_random_numbers_again(doubles):
    (x, _), loss = blocked(2, 7), real()

    @ti.kernel
    def shake():
        for i in x:
            x[i] = x[i] ** 2 * ti.random()
            loss[None] += x[i]

    with ti.ad.Tape(loss):
        shake()
    assert [x.grad[2], x.grad[7]] == pytest.approx([x[2], x[7] * 2 / 7])


def test_copies_carry_derivatives(doubles):
    (y, _), x, z, loss = blocked(), real(8), real(8), real()
    measure = squares_into(z, loss)
    check(lambda: (y.copy_from(x), z.copy_from(y), y.fill(1), measure(), z.copy_from(y), measure()), x, loss)


def test_backward_steps_by_hand(doubles):
    x, y = ti.field(float), ti.field(float)
    blocks = ti.root.pointer(ti.i, 4)
    blocks.dense(ti.i, 2).place(x, y, x.grad, y.grad)

    @ti.kernel
    def cube():
        for i in x:
            y[i] = x[i] ** 3

    @ti.kernel
    def square():
        for i in x:
            x[i] = x[i] ** 2

    x[2], x[6] = 2, 3
    cube()
    y.grad.fill(1)
    cube.grad()
    assert x.grad.to_numpy().tolist() == [0, 0, 12, 0, 0, 0, 27, 0]
    square.grad()
    assert (x[2], x.grad[2], x.grad[6]) == (2, 48, 162)
    ti.deactivate(blocks, 1)
    assert (x.grad[2], x.grad[6]) == (0, 162)
    ti.ad.clear_all_gradients()
    assert (x[6], x.grad[6]) == (3, 0)


def test_a_replaced_gradient_may_build_the_grid_again(doubles):
    (grid, blocks), x, loss = blocked(), real(4), real()

    @ti.kernel
    def scatter(t: int):
        grid[t // 2] += x[t] ** 2

    @ti.kernel
    def gather(t: int):
        for i in grid:
            x[t + 1] += ti.sin(grid[i])
            loss[None] += grid[i]

    @ti.ad.grad_replaced
    def step(t):
        blocks.deactivate_all()
        scatter(t)
        gather(t)

    @ti.ad.grad_for(step)
    def _(t):
        blocks.deactivate_all()
        scatter(t)
        gather.grad(t)
        scatter.grad(t)

    check(lambda: [step(t) for t in range(3)], x, loss)


def test_lists(doubles):
    x, items, loss = real(6), real(None), real()
    ti.root.dense(ti.i, 2).dynamic(ti.j, 8).place(items)

    @ti.kernel
    def sort():
        for i in range(2):
            items[i].deactivate()
        for p in x:
            items[p % 2].append(x[p] ** 2)

    @ti.kernel
    def measure():
        for i in range(2):
            for j in range(items[i].length()):
                loss[None] += ti.sin(items[i, j] + i)

    check(lambda: (sort(), measure(), sort(), measure()), x, loss)
    with pytest.raises(ti.RaddleError, match=r"(?s)only a tape can differentiate `append`.*p % 2"):
        sort.grad()


def test_a_sparse_field_with_no_gradient(doubles):
    x, mask, loss = real(8), ti.field(float), real()
    ti.root.bitmasked(ti.i, 8).place(mask)

    @ti.kernel
    def measure():
        for i in mask:
            loss[None] += mask[i] * x[i] ** 2

    @ti.kernel
    def leak():
        mask[0] = x[0]

    def run():
        for cell in (1, 5):
            ti.deactivate_all_snodes()
            mask[cell] = cell
            measure()

    assert np.flatnonzero(check(run, x, loss)).tolist() == [1, 5]
    check_hessian(run, x, loss, noise(8))
    with pytest.warns(ti.RaddleWarning, match="stops at the field 'mask'"), ti.ad.Tape(loss):
        leak(), measure()


def test_what_is_refused(doubles):
    (x, _), loss = blocked(0), real()

    @ti.kernel
    def frozen():
        ti.no_activate(x)
        x[5] = loss[None]

    @ti.kernel
    def lowest():
        for i in x:
            ti.atomic_min(x[7], loss[None] * i)

    @ti.kernel
    def races():
        for i in x:
            x[i] = x[1 - i] ** 2

    @ti.kernel
    def peek():
        loss[None] *= x.grad[0]

    for kernel, message in {frozen: "no_activate", lowest: "loop visits", races: "race", peek: "copy it first"}.items():
        with pytest.raises(ti.RaddleError, match=rf"(?s){message}.*x[.\[]"), ti.ad.Tape(loss, validation=True):
            kernel()


def packed(*fields, level=None):
    word = ti.BitpackedFields(max_num_bits=32)
    word.place(*fields)
    (level or ti.root.dense(ti.i, 4)).place(word)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_quantised_fields_with_no_gradient(doubles, is_sparse):
    x, loss = real(4), real()
    count, weight = ti.field(ti.types.quant.int(3)), ti.field(ti.types.quant.fixed(8, max_value=8))
    packed(count, weight, level=ti.root.bitmasked(ti.i, 4) if is_sparse else None)

    @ti.kernel
    def step():
        for i in x:
            count[i] += 3
            weight[i] = weight[i] + 0.3
            x[i] = ti.sin(x[i] * count[i]) * weight[i]
            loss[None] += x[i]

    @ti.kernel
    def leak():
        weight[0] = x[0]

    check(lambda: (count.fill(0), weight.fill(0), step(), step()), x, loss)
    with pytest.warns(ti.RaddleWarning, match="stops at the field 'weight'"), ti.ad.Tape(loss):
        leak(), step()


def test_a_derivative_passes_straight_through_rounding(arch):
    x, loss = real(4, ti.f32), real((), ti.f32)
    halves = ti.Vector.field(2, ti.types.quant.fixed(16, scale=0.5), needs_grad=True, needs_dual=True)
    packed(halves)

    @ti.kernel
    def step():
        for i in x:
            halves[i] = [x[i], 3 * x[i]]
            loss[None] += halves[i].norm_sqr()

    @ti.kernel
    def measure():
        for i in halves:
            loss[None] += halves[i].norm_sqr()

    x.from_numpy(np.array([1.1, 0.4, -2, 0]))
    with ti.ad.Tape(loss):
        step()
        measure()
        halves.fill(0)
    slopes = [4 * (first + 3 * second) for first, second in [(1, 3.5), (0.5, 1), (-2, -6), (0, 0)]]
    assert (x.grad.to_numpy().tolist(), halves[0][1]) == (slopes, 0)
    with ti.ad.FwdMode(loss, x, [1, 0, 0, 0]):
        step()
        measure()
    assert (loss.dual[None], halves.dual[0][1]) == (slopes[0], 3)
    with pytest.raises(ti.RaddleError, match="which is quantised"):
        ti.ad.hessian_times(step, loss, x, np.ones(4))


def test_sparse_words_have_no_gradient(cpu):
    lazy, eager = (ti.field(ti.types.quant.fixed(8), needs_grad=wanted) for wanted in (False, True))
    packed(lazy, level=ti.root.pointer(ti.i, 4))
    ti.root.lazy_grad()
    assert lazy[0] == 0
    packed(eager, level=ti.root.pointer(ti.i, 4))
    with pytest.raises(ti.RaddleError, match="under a sparse level cannot have a gradient"):
        eager[0] = 1
