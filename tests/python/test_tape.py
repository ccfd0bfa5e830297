"""Gradients over many launches, and where they are kept."""

import warnings

import numpy as np
import pytest
from derivatives import check, check_hessian, noise, real

import raddle as ti


def oscillator(size=8):
    x, v, loss = real(size), real(size), real()

    @ti.kernel
    def kick(dt: float):
        for i in x:
            v[i] -= dt * ti.sin(2 * x[i] - x[(i + 1) % size])

    @ti.kernel
    def drift(dt: float):
        for i in x:
            x[i] += dt * v[i]

    @ti.kernel
    def measure():
        for i in x:
            loss[None] += x[i] ** 2

    def run(steps):
        v.fill(0.1)
        for _ in range(steps):
            kick(1 / steps)
            drift(1 / steps)
        measure()

    return run, x, loss


@pytest.mark.parametrize("checkpointing", [False, True])
def test_updates_in_place(double_arch, checkpointing):
    run, x, loss = oscillator()
    check(lambda: run(30), x, loss, checkpointing=checkpointing)
    check_hessian(lambda: run(5), x, loss, noise(8))


def test_checkpoints_grow_as_the_square_root_of_the_steps():
    ti.init(ti.cpu, default_fp=ti.f64)
    run, x, loss = oscillator(256)

    def taped(steps, **options):
        x.from_numpy(noise(256))
        with ti.ad.Tape(loss, **options) as tape:
            run(steps)
        return tape.bytes / (256 * 8), x.grad.to_numpy()

    (whole, expected), (long, found) = taped(10_000), taped(10_000, checkpointing=True)
    np.testing.assert_allclose(found, expected, rtol=1e-9)
    assert whole >= 10_000
    assert long < 8 * 10_000**0.5
    assert long < 2.5 * taped(2_500, checkpointing=True)[0]


def test_a_time_axis_costs_no_memory(double_arch):
    x, loss = real((12, 5)), real()

    @ti.kernel
    def step(t: int):
        for i in range(5):
            x[t + 1, i] = ti.sin(x[t, i]) * x[t, (i + 1) % 5] + 0.5
            if t == 10:
                loss[None] += x[t + 1, i] ** 2

    def run():
        for t in range(11):
            step(t)

    check(run, x, loss)
    check_hessian(run, x, loss, noise((12, 5)))
    with ti.ad.Tape(loss) as tape:
        run()
    assert tape.bytes == 0


@pytest.mark.parametrize("checkpointing", [False, True])
def test_fills_copies_and_writes_from_the_host(double_arch, checkpointing):
    x, y, weight, loss = real(6), real(6), ti.field(float, 6), real()

    @ti.kernel
    def mix(extra: ti.types.ndarray()):
        for i in x:
            x[i] = ti.sin(x[i] * weight[i]) + y[i] ** 2 * extra[i]
            loss[None] += x[i]

    def run():
        extra = np.ones(6)
        for step in range(4):
            weight.from_numpy(noise(6, seed=step))
            y.copy_from(x)
            y[step] = 0.25
            extra *= 0.5
            mix(extra)
            y.fill(step)
            mix(extra)

    check(run, x, loss, checkpointing=checkpointing)


def test_vectors_structs_and_layouts(arch):
    body = ti.types.struct(position=ti.math.vec2, mass=float, kind=int)
    bodies, array = body.field(shape=4, needs_grad=True), body.ndarray(4, needs_grad=True)
    late, split, loss = ti.field(float), ti.Vector.field(2, float, 4, layout=ti.Layout.SOA), ti.field(float)
    ti.root.dense(ti.i, 2).dense(ti.i, 2).place(late)
    ti.root.place(loss)
    ti.root.lazy_grad()

    @ti.kernel
    def moment(array: ti.types.ndarray()):
        for i in bodies:
            one = bodies[i]
            loss[None] += one.mass * one.position.dot(split[i]) + late[i] * array[i].mass

    for field, value in (bodies.mass, 2), (bodies.position, 3), (split, 5), (late, 7), (array.mass, 11):
        field.fill(value)
    with ti.ad.Tape(loss):
        moment(array)
    assert (bodies.grad[3].mass, bodies.position.grad[3][1], split.grad[0][0]) == (30, 10, 6)
    assert array.mass.get_type().needs_grad
    assert (late.grad[2], array.grad.mass[1]) == (11, 7)
    ti.ad.clear_all_gradients()
    assert not np.any([late.grad.to_numpy(), bodies.mass.grad.to_numpy(), array.mass.grad.to_numpy()])


def test_a_kernel_can_descend_a_gradient(arch):
    x, y, loss = real(3, ti.f32), ti.ndarray(float, 3, needs_grad=True), real((), ti.f32)

    @ti.kernel
    def measure(y: ti.types.ndarray(needs_grad=True)):
        for i in x:
            loss[None] += (x[i] - i) ** 2 + (y[i] + i) ** 2

    @ti.kernel
    def descend(x: ti.template(), y: ti.types.ndarray()):
        for i in x:
            x[i] -= 0.5 * x.grad[i]
            y[i] -= 0.5 * y.grad[i]

    with ti.ad.Tape(loss):
        measure(y)
    descend(x, y)
    assert (x.to_numpy().tolist(), y.to_numpy().tolist()) == ([0, 1, 2], [0, -1, -2])


def square_into(x, y):
    @ti.kernel
    def square():
        for i in x:
            y[i] = x[i] ** 2

    return square


def sum_into(y, loss):
    @ti.kernel
    def total():
        for i in y:
            loss[None] += y[i]

    return total


def test_gradients_can_be_kept_or_seeded_by_hand(cpu):
    x, y, loss = real(2, ti.f32), real(2, ti.f32), real((), ti.f32)
    square, total = square_into(x, y), sum_into(y, loss)
    x.fill(3)
    for clear in True, False:
        with ti.ad.Tape(loss, clear_gradients=clear):
            square()
            total()
    assert (x.grad[0], loss[None]) == (12, 18)
    with ti.ad.Tape():
        square()
        y.grad[1] = 2
    assert x.grad.to_numpy().tolist() == [0, 12]


@pytest.mark.parametrize("checkpointing", [False, True])
def test_gradients_of_ones_own(arch, checkpointing):
    x, y, loss = real(2, ti.f32), real(2, ti.f32), real((), ti.f32)
    square, total = square_into(x, y), sum_into(y, loss)

    @ti.ad.grad_replaced
    def forward(repeats):
        square()
        return repeats

    @ti.ad.grad_for(forward)
    def backward(repeats):
        for _ in range(repeats):
            y.grad.fill(1)
            square.grad()

    x.fill(3)
    with ti.ad.Tape(loss, checkpointing=checkpointing):
        assert forward(5) == 5
        total()
        ti.ad.no_grad(sum_into(x, loss))()
        ti.ad.no_grad(square_into(x, x))()
    assert (loss[None], x[0], x.grad[0]) == (24, 9, 30)


def test_forward_mode_gives_a_column_of_the_jacobian(arch):
    x, y = real(2, ti.f32), real(2, ti.f32)
    x.from_numpy(np.array([2, 3]))
    for seed, expected in ([1, 0], [4, 0]), ([0, 2], [0, 12]):
        with ti.ad.FwdMode(loss=y, param=x, seed=seed):
            square_into(x, y)()
        assert y.dual.to_numpy().tolist() == expected


def test_a_field_with_no_gradient_in_the_way_gets_a_warning(cpu):
    x, pressure, picture, loss = (
        real(2, ti.f32),
        ti.field(float, 2, name="pressure"),
        ti.field(float, 2),
        real((), ti.f32),
    )

    def run(mode, written, read):
        with mode:
            square_into(x, written)()
            sum_into(read, loss)()

    with warnings.catch_warnings(action="error"):
        run(ti.ad.Tape(loss), picture, pressure)
    with pytest.warns(ti.RaddleWarning, match="stops at the field 'pressure'"):
        run(ti.ad.Tape(loss), pressure, pressure)
    with pytest.warns(ti.RaddleWarning, match="field 'y' .* no dual"):
        run(ti.ad.FwdMode(loss, x, [1, 1]), picture, picture)


@pytest.mark.parametrize("kind", ["gradient", "dual"])
def test_so_does_a_chain_of_them(cpu, kind):
    x, loss = real(2, ti.f32), real((), ti.f32)
    first, second, third = (ti.field(float, 2, name=name) for name in ("first", "second", "third"))

    def run():
        with ti.ad.Tape(loss) if kind == "gradient" else ti.ad.FwdMode(loss, x, [1, 1]):
            square_into(x, first)()
            second.copy_from(first)
            square_into(second, third)()
            sum_into(third, loss)()

    with pytest.warns(ti.RaddleWarning, match=f"'third' .* no {kind}"):
        run()


def test_a_full_tape_says_how_much_it_needed():
    ti.init(ti.cpu, default_fp=ti.f64)
    run, x, loss = oscillator(1024)
    with (
        pytest.raises(ti.RaddleError, match=r"needs \d+ bytes .* limit is 500000"),
        ti.ad.Tape(loss, max_bytes=500_000),
    ):
        run(100)
    check(lambda: run(100), x, loss, checkpointing=True, max_bytes=600_000)


def test_validation_finds_a_race(arch):
    x, loss = real(9, ti.f32), real((), ti.f32)

    @ti.kernel
    def shift(step: int):
        for i in range(8):
            x[i] = 2 * x[i + step] + 1  # races

    with ti.ad.Tape(loss, validation=True):
        shift(0)
    assert x[0] == 1
    with (
        pytest.raises(ti.RaddleAssertionError, match=r"(?s)iterations race") as raised,
        ti.ad.Tape(loss, validation=True),
    ):
        shift(1)
    assert "# races" in str(raised.value)


def test_iterations_may_store_only_one_value_in_a_cell(double_arch):
    x, loss = real(4), real()

    @ti.kernel
    def assign(stride: int):
        for i in x:
            loss[None] = x[i * stride] ** 3

    check(lambda: assign(0), x, loss, validation=True)
    check_hessian(lambda: assign(0), x, loss, noise(4))
    with pytest.raises(ti.RaddleAssertionError, match="iterations race"), ti.ad.Tape(loss, validation=True):
        assign(1)


def test_a_gradient_check_finds_a_wrong_gradient(double_arch):
    run, x, loss = oscillator()
    check(lambda: run(3), x, loss, grad_check=[x])
    with pytest.raises(ti.RaddleAssertionError, match="finite differences give"), ti.ad.Tape(loss, grad_check=[x]):
        ti.ad.no_grad(sum_into(x, loss))()


def test_a_kernel_prints_once(arch, capfd):
    x, loss = real(1, ti.f32), real((), ti.f32)

    @ti.kernel
    def report(turns: int):
        for i in x:
            print("hello")
            while x[i] < turns:
                x[i] = x[i] * 0.99 + 1 + 0.001 * ti.sin(x[i])
            loss[None] += x[i]

    with ti.ad.Tape(loss, checkpointing=True):
        report(5)
    ti.sync()
    assert capfd.readouterr().out.count("hello") == 1


def enter(*managers):
    with managers[0]:
        if managers[1:]:
            enter(*managers[1:])


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: enter(ti.ad.Tape(ti.field(float, ()))), "the loss has no gradient; .* needs_grad=True"),
        (lambda: ti.ad.Tape(real(), grad_check=True), "what grad_check lists must be a field"),
        (lambda: enter(ti.ad.FwdMode(real(), ti.field(float, ()))), "the parameter has no dual; .* needs_dual=True"),
        (lambda: enter(ti.ad.Tape(real(2))), "single scalar"),
        (lambda: enter(ti.ad.Tape(3.0)), "must be a field or an ndarray"),
        (lambda: enter(ti.ad.Tape(real()), ti.ad.Tape(real())), "already recording"),
        (lambda: enter(ti.ad.Tape(real(), max_bytes=-1)), "cannot be negative"),
        (lambda: enter(ti.ad.FwdMode(real(), real(2))), "needs a seed"),
        (lambda: enter(ti.ad.FwdMode(real(), real(2), [1, 2, 3])), "has 2 scalars, but 3"),
        (lambda: enter(ti.ad.FwdMode(ti.field(float, ()), real())), "has no dual"),
        (lambda: ti.field(float, 2).grad.to_numpy(), "needs_grad=True"),
        (lambda: ti.root.dense(ti.i, 2).grad, "no gradient of its own"),
        (lambda: ti.ad.grad_for(lambda: None), "marked grad_replaced"),
    ],
)
def test_misuse(cpu, misuse, message):
    with pytest.raises(ti.RaddleError, match=message):
        misuse()
    enter(ti.ad.Tape(real()))
