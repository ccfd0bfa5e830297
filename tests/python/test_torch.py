"""Sharing with PyTorch, and copies to and from it. It is too large to be a dependency of the tests."""

import gc

import numpy as np
import pytest

import raddle as ti


def test_a_round_trip(arch):
    torch = pytest.importorskip("torch")
    source = torch.arange(6.0, dtype=torch.float64, requires_grad=True).reshape(2, 3).T
    for x in ti.Vector.field(2, ti.f32, 3), ti.Vector.ndarray(2, ti.f32, 3):
        x.from_torch(source)
        copy = x.to_torch(device="cpu")
        x.fill(0)
        assert (copy.dtype, copy.tolist()) == (torch.float32, [[0, 3], [1, 4], [2, 5]])


def test_from_torch_takes_only_tensors(cpu):
    with pytest.raises(ti.RaddleArgumentError, match="expected a PyTorch tensor, but got ndarray"):
        ti.field(int, 2).from_torch(np.zeros(2))


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(params=["host", "cuda"])
def place(request, torch):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    return "cuda" if request.param == "cuda" else "cpu"


def own_place():
    return "cuda" if ti.cfg.arch == ti.cuda else "cpu"


@ti.kernel
def double(a: ti.types.ndarray()):
    for index in ti.grouped(a):
        a[index] += a[index]


@pytest.mark.parametrize("name", "uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64".split())
def test_tensors_of_any_type_and_strides_are_arguments(arch, torch, place, name):
    whole = torch.arange(24, device=place).reshape(4, 6).to(getattr(torch, name))
    expected = whole.clone()
    expected[1:, ::2] *= 2
    double(whole[1:, ::2].T)
    assert torch.equal(whole, expected)


def test_a_tensor_that_requires_a_gradient_is_an_argument(arch, torch, place):
    tensor = torch.ones(3, device=place, requires_grad=True)
    double(tensor)
    assert tensor.tolist() == [2, 2, 2]


def test_overlapping_tensors_behave_as_written(arch, torch, place):
    @ti.kernel
    def ripple(low: ti.types.ndarray(), high: ti.types.ndarray()):
        ti.loop_config(serialize=True)
        for i in low:
            high[i] = low[i] + 1

    tensor = torch.zeros(5, dtype=torch.int32, device=place)
    ripple(tensor[:-1], tensor[1:])
    assert tensor.tolist() == [0, 1, 2, 3, 4]


def test_lazy_tensors_are_refused(cpu, torch):
    conjugate = torch.ones(2, dtype=torch.complex64).conj()
    with pytest.raises(ti.RaddleArgumentError, match="conjugate"):
        double(conjugate)
    with pytest.raises(ti.RaddleArgumentError, match="resolve_neg"):
        double(conjugate.imag)


@pytest.mark.parametrize("dtype", [ti.u1, ti.i16, ti.bf16, ti.f64, ti.complex64], ids=str)
def test_memory_is_shared_both_ways(sharing_arch, torch, dtype):
    x = ti.field(dtype, (2, 3), order="ji")
    tensor = torch.from_dlpack(x)
    assert (tensor.device.type, tensor.stride()) == (own_place(), (1, 2))
    tensor[1, 2] = 1
    back = ti.from_dlpack(tensor)
    back[0, 1] = 1
    assert back.dtype is dtype
    assert x.to_numpy().tolist() == tensor.tolist() == [[0, 1, 0], [0, 0, 1]]


@pytest.mark.parametrize("dtype", [ti.f32, ti.bf16], ids=str)
def test_copies_of_any_layout(arch, torch, place, dtype):
    x = ti.Vector.field(2, dtype)
    ti.root.dense(ti.ij, 2).dense(ti.ij, 2).place(x)
    source = torch.arange(32, device=place).reshape(2, 4, 4).permute(1, 2, 0)
    x.from_torch(source)
    copy = x.to_torch(place)
    x.from_torch(copy * 0)
    assert (copy.device.type, copy.tolist()) == (place, source.tolist())
    assert copy.dtype == (torch.float32 if dtype is ti.f32 else torch.bfloat16)
    assert x.to_torch(keep_dims=True).shape == (4, 4, 2, 1)


def test_structs_are_dicts_of_tensors(arch, torch, place):
    x = ti.Struct.field({"a": int, "b": ti.math.vec2}, shape=1)
    x.from_torch({"a": torch.tensor([1], device=place), "b": torch.tensor([[2, 3]], device=place)})
    assert {name: tensor.tolist() for name, tensor in x.to_torch(place).items()} == {"a": [1], "b": [[2, 3]]}


@pytest.fixture
def side_stream(torch):
    if not torch.cuda.is_available():
        pytest.skip("no GPU")
    ti.init(ti.cuda, enable_fallback=False)
    return torch.cuda.Stream()


@ti.kernel
def add_slowly(a: ti.types.ndarray(), turns: int):
    for i in a:
        before, noise = a[i], ti.u32(i + 1)
        for _ in range(turns):
            noise = (noise ^ (noise >> 7)) * ti.u32(69069)  # A bijection that keeps 0, so it never gets there.
        a[i] = before + 1 + (noise == 0)


def test_cuda_launches_keep_their_place_in_a_side_stream(torch, side_stream):
    with torch.cuda.stream(side_stream):
        tensor = torch.zeros(256, device="cuda")
        for _ in range(4):
            torch.cuda._sleep(20_000_000)
            tensor += 1
            add_slowly(tensor, 1_000_000)
            tensor *= 2
        assert tensor.tolist() == [60] * 256


def test_cuda_shared_fields_are_ordered_on_request(torch, side_stream):
    x = ti.ndarray(float, 256)
    add_slowly(x, 1_000_000)
    with torch.cuda.stream(side_stream):
        tensor = torch.from_dlpack(x)
        for _ in range(3):
            tensor *= 2
            torch.cuda._sleep(20_000_000)
            tensor += 1
            with ti.ordered_with(side_stream):
                add_slowly(x, 1_000_000)
        assert tensor.tolist() == [22] * 256


def test_cuda_tensors_live_until_the_kernel_ends(torch, side_stream):
    add_slowly(torch.zeros(256, device="cuda"), 1)
    ti.sync()
    gc.collect()
    before = torch.cuda.memory_allocated()
    add_slowly(torch.zeros(256, device="cuda"), 20_000_000)
    assert torch.cuda.memory_allocated() > before
    ti.sync()
    assert torch.cuda.memory_allocated() == before
