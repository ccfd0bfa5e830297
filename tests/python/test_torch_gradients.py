"""Gradients of PyTorch's tensors, under a tape and under PyTorch's own autograd."""

import pytest

import raddle as ti

torch = pytest.importorskip("torch")
Array = ti.types.ndarray()


def tensor(*shape, seed=0):
    values = torch.rand(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))
    return values.to("cuda" if ti.cfg.arch is ti.cuda else "cpu").requires_grad_()


@pytest.fixture
def torch_arch(sharing_arch):
    if sharing_arch is ti.cuda and not torch.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")


def test_a_tape_fills_the_gradients_of_tensors(arch):
    @ti.kernel
    def measure(x: Array, y: Array, loss: Array):
        for i in x:
            y[i] = x[i] ** 2
        for i in x:
            y[i] *= y[i]
            loss[0] += y[i]

    x = torch.arange(4.0, requires_grad=True)
    y, loss = torch.zeros(4, requires_grad=True), torch.ones(1, requires_grad=True)
    with ti.ad.Tape(loss):
        measure(x, y, loss)
    assert (loss.item(), y.tolist(), x.grad.tolist()) == (98, [0, 1, 16, 81], [0, 4, 32, 108])
    measure.grad(x, y, loss)
    assert x.grad.tolist() == [0, 8, 64, 216]
    with pytest.raises(ti.RaddleArgumentError, match="torch_function"), ti.ad.Tape(loss):
        measure(2 * x, y, loss)


@ti.kernel
def triple(x: Array):
    for i in x:
        x[i] *= 3


def test_a_tape_refuses_to_lose_a_tensor_to_another_device(arch):
    x, loss = tensor(1), ti.field(float, (), needs_grad=True)
    start = x.item()
    with ti.ad.Tape(loss), ti.Device(arch):
        with pytest.raises(ti.RaddleArgumentError, match="launch on another device"):
            triple(x)
        triple(x.detach())
    assert x.item() == 3 * start


def test_a_tape_refuses_to_lose_a_tensor_to_a_saved_kernel(cpu, tmp_path):
    x, loss = tensor(1), ti.field(float, (), needs_grad=True)
    start = x.item()
    builder = ti.deploy.ModuleBuilder("x86-64-v2")
    builder.add(triple, x)
    builder.save(tmp_path / "triple.raddle")
    saved = ti.deploy.Module(tmp_path / "triple.raddle")["triple"]
    with ti.ad.Tape(loss):
        with pytest.raises(ti.RaddleArgumentError, match="cannot differentiate a saved"):
            saved(x)
        ti.ad.no_grad(saved)(x)
    assert x.item() == 3 * start


@pytest.mark.usefixtures("torch_arch")
def test_one_kernel_passes_gradcheck_and_copies_nothing():
    @ti.kernel
    def layer(weights: Array, x: Array, gain: ti.f64, y: Array):
        for i in y:
            for j in x:
                y[i] += weights[i, j] * x[j]
            y[i] = ti.tanh(gain * y[i])

    def steps(*arguments):
        addresses.extend(torch.from_dlpack(arguments[k]).data_ptr() for k in (0, 3))
        layer(*arguments)

    addresses, weights, x = [], tensor(3, 4), tensor(4, seed=1)
    function = ti.ad.torch_function(steps, lambda weights, x, gain: x.new_zeros(len(weights)))
    y = function(weights, x, 0.5)
    assert addresses == [weights.data_ptr(), y.data_ptr()]
    torch.testing.assert_close(y, torch.tanh(0.5 * weights @ x))
    assert torch.autograd.gradcheck(function, (weights, x, 0.5), nondet_tol=1e-12)
    assert torch.autograd.gradcheck(lambda w: function((2 * w).T, w[:3, 0], 0.3).sum(), weights, nondet_tol=1e-12)
    assert torch.autograd.gradcheck(lambda x: function(x.expand(2, 4), x.detach() * 0 + 1, 1.0), x, nondet_tol=1e-12)


@pytest.mark.usefixtures("torch_arch")
def test_many_steps_through_a_field_pass_gradcheck():
    vector = ti.types.vector(2, ti.f64)
    v = vector.field(5, needs_grad=True)

    @ti.kernel
    def step(x: Array, energy: Array):
        for i in x:
            v[i] -= 0.1 * x[i] / x[i].norm()
            x[i] += 0.1 * v[i]
            energy[0] += v[i].norm_sqr() * x[i].x

    def steps(start, x, energy):
        v.fill(0.2)
        x.copy_from(start)
        for _ in range(6):
            step(x, energy)

    function = ti.ad.torch_function(steps, lambda x: (torch.empty_like(x), x.new_zeros(1)), [vector, vector])
    assert torch.autograd.gradcheck(function, tensor(5, 2), nondet_tol=1e-12)
    assert torch.autograd.gradcheck(lambda x: function(function(x)[0]), tensor(5, 2), nondet_tol=1e-12)


@pytest.mark.usefixtures("torch_arch")
def test_an_input_that_has_changed_since_is_an_error():
    @ti.kernel
    def square(x: Array, y: Array):
        for i in x:
            y[i] = x[i] ** 2

    x = 1 * tensor(3)
    y = ti.ad.torch_function(square, torch.empty_like)(x)
    x += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_a_custom_gradient_sees_the_gradients_of_each_backward_pass(cpu):
    @ti.kernel
    def add_double(source: Array, target: Array):
        for i in source:
            target[i] += 2 * source[i]

    @ti.ad.grad_replaced
    def steps(x, y):
        add_double(x, y)

    @ti.ad.grad_for(steps)
    def steps_backward(x, y):
        add_double(y.grad, x.grad)

    x = tensor(2)
    y = ti.ad.torch_function(steps, torch.zeros_like)(x)
    rows = [torch.autograd.grad(y[row], x, retain_graph=True)[0].tolist() for row in range(2)]
    assert rows == [[2, 0], [0, 2]]
