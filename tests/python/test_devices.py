"""Several devices in one process. `arch` is the other one, and `init` has chosen the CPU."""

import copy
import threading

import numpy as np
import pytest

import raddle as ti
from raddle import tensor as xp


@pytest.fixture
def other(arch):
    ti.init(ti.cpu, verify_ir=True)
    return ti.Device(arch, verify_ir=True)


@ti.kernel
def count(a: ti.types.ndarray()):
    for i in a:
        a[i] = i


@ti.kernel
def add(a: ti.template(), b: ti.types.ndarray()):
    for i in a:
        a[i] += b[i]


def test_everything_can_be_made_on_a_chosen_device(arch, other):
    pair = ti.types.struct(a=ti.i32, b=ti.math.vec2)
    makers = [
        lambda **where: ti.field(ti.f32, 3, **where),
        lambda **where: ti.field(ti.f32, 3, needs_grad=True, **where).grad,
        lambda **where: ti.Vector.field(2, ti.f32, 3, layout=ti.Layout.SOA, **where),
        lambda **where: ti.Struct.field({"a": ti.i32}, shape=3, **where),
        lambda **where: pair.field(3, **where),
        lambda **where: pair.ndarray(3, **where),
        lambda **where: copy.deepcopy(pair.ndarray(3, **where)),
        lambda **where: ti.ndarray(ti.i32, 3, **where)[1:],
        lambda **where: ti.Matrix.ndarray(2, 2, ti.f32, 3, **where),
        lambda **where: xp.zeros(3, **where),
    ]
    cpu = ti.Device.current()
    assert (cpu.arch, other.arch) == (ti.cpu, arch)
    for make in makers:
        assert make().device == cpu != other
        assert make(device=other).device == other
        with other:
            assert make().device == other == ti.Device.current()
            assert make(device=cpu).device == cpu


def test_a_tree_has_the_device_that_it_was_started_on(other):
    x, y = ti.field(ti.i32), ti.field(ti.i32)
    with other:
        level = ti.root.dense(ti.i, 4)
    level.place(x)
    ti.FieldsBuilder(device=other).dense(ti.i, 4).place(y)
    assert x.device == y.device == other


def test_a_mesh_keeps_its_attributes_on_its_own_device(other):
    with other:
        mesh = ti.Mesh([[0, 1, 2], [1, 2, 3]])
    mesh.verts.place({"degree": int})

    @ti.kernel
    def measure():
        for v in mesh.verts:
            v.degree = v.verts.size

    measure()
    assert mesh.verts.degree.by_slot.device == other
    assert mesh.verts.degree.to_numpy().tolist() == [2, 3, 3, 2]


def test_a_kernel_runs_where_the_field_that_it_must_not_activate_is(other):
    x = ti.field(int)
    with other:
        ti.root.bitmasked(ti.i, 2).place(x)
    x[0] = 1

    @ti.kernel
    def write():
        ti.no_activate(x)
        for i in range(2):
            x[i] = 5

    write()
    assert x.to_numpy().tolist() == [5, 0]


def test_a_kernel_runs_where_its_sparse_matrix_builder_is(other):
    if other.arch is ti.vulkan:
        pytest.skip("a builder needs optional features")
    with other:
        builder = ti.linalg.SparseMatrixBuilder(2, max_num_triplets=1)

    @ti.kernel
    def assemble():
        builder[0, 1] += 5

    assemble()
    assert builder.build()[0, 1] == 5


def test_a_kernel_runs_where_its_arguments_are(other):
    for device in (other, ti.Device.current(), other):
        x, a = ti.field(ti.i32, 4, device=device), ti.ndarray(ti.i32, 4, device=device)
        count(a)
        add(x, a)
        add(x, np.full(4, 10, np.int32))
        add(x, xp.full(4, 100, dtype=xp.int32, device=device))
        assert x.to_numpy().tolist() == [110, 111, 112, 113]
        assert ti.algorithms.reduce(x) == 446


def test_a_kernel_runs_where_its_fields_are(other):
    dense, sparse = ti.field(ti.i32, 4, device=other), ti.field(ti.i32)
    with other:
        level = ti.root.pointer(ti.i, 4)
    level.place(sparse)
    sparse[2] = 5

    @ti.kernel
    def move(extra: ti.types.ndarray()):
        for i in sparse:
            dense[i] = sparse[i] + extra[i]

    @ti.kernel
    def is_active(i: int) -> int:
        return ti.is_active(level, i)

    move(np.arange(4, dtype=np.int32))
    assert dense.to_numpy().tolist() == [0, 0, 7, 0]
    assert [is_active(1), is_active(2)] == [0, 1]


def test_a_kernel_with_no_data_runs_on_the_current_device(arch):
    @ti.kernel
    def draw() -> ti.u32:
        return ti.random(ti.u32)

    ti.init(ti.cpu, random_seed=1)
    twin, stranger = ti.Device(arch, random_seed=1), ti.Device(arch, random_seed=2)
    first = draw()
    with twin:
        assert draw() == first
    with stranger:
        assert draw() != first


def test_the_current_device_is_a_threads_own(other):
    seen = []
    with other:
        thread = threading.Thread(target=lambda: seen.append(ti.Device.current()))
        thread.start()
        thread.join()
    assert seen == [ti.Device.current()] != [other]


def test_copies_between_devices(other):
    cells = np.arange(24, dtype=np.float32).reshape(4, 3, 2)
    here = ti.Vector.ndarray(2, ti.f32, (4, 3))
    here.from_numpy(cells)
    there = here.to_device(other)
    assert there.device == other
    integers = ti.Vector.field(2, ti.i32, (4, 3), offset=(-1, 5), order="ji")
    integers.copy_from(there)
    assert np.array_equal(integers.to_numpy(), cells)
    here[::2] = there[3:0:-2]
    assert np.array_equal(here.to_numpy(), cells[[3, 1, 1, 3]])

    sparse = ti.Vector.field(2, ti.f32)
    with other:
        ti.root.bitmasked(ti.ij, (4, 3)).place(sparse)
    sparse.copy_from(here)
    integers.copy_from(sparse)
    assert np.array_equal(integers.to_numpy(), cells[[3, 1, 1, 3]])


def test_mixing_devices_in_a_launch_is_an_error(other):
    x, a = ti.field(ti.i32, 4), ti.ndarray(ti.i32, 4, device=other)
    y = ti.field(ti.i32, 4, device=other)
    for stranger in (a, xp.zeros(4, dtype=xp.int32, device=other)):
        with pytest.raises(ti.RaddleArgumentError, match=r"(?s)argument 'b' of add.*on a different device.*def add"):
            add(x, stranger)

    @ti.kernel
    def both():
        x[0] = 1
        y[0] = 1

    @ti.kernel
    def read(b: ti.types.ndarray(), host: ti.types.ndarray()):
        b[0] = x[1] + host[0]

    with pytest.raises(ti.RaddleArgumentError, match=r"(?s)a different device.*x\[0\] = 1"):
        both()
    with pytest.raises(ti.RaddleArgumentError, match=r"(?s)a different device.*b\[0\] = x\[1\]"):
        read(a, np.ones(1, np.int32))
    count(a)
    add(y, a)
    assert (x.to_numpy().tolist(), y.to_numpy().tolist()) == ([0] * 4, [0, 1, 2, 3])


def test_a_copy_between_devices_cannot_be_recorded_or_differentiated(other):
    x, y = ti.field(float, (), needs_grad=True), ti.field(float, (), needs_grad=True, device=other)
    with pytest.raises(ti.RaddleRuntimeError, match="cannot copy between devices"), ti.record():
        y.copy_from(x)
    with pytest.raises(ti.RaddleArgumentError, match="derivative cannot follow"), ti.ad.Tape(y):
        y.copy_from(x)


def test_a_second_derivative_follows_the_device_of_its_loss(other):
    x, loss = (ti.field(float, (), needs_grad=True, device=other) for _ in range(2))

    @ti.kernel
    def square():
        loss[None] += x[None] ** 2

    def body():
        square()
        ti.ad.no_grad(square)()

    x[None] = 3
    assert ti.ad.hessian_times(body, loss, x, [1]) == 2


def test_a_kernel_function_follows_the_device_of_its_tensors(other):
    @ti.kernel
    def accumulate(x: ti.types.ndarray(), out: ti.types.ndarray()):
        out[0] += x[0]

    def steps(x, out):
        accumulate(x, out)
        ti.ad.no_grad(accumulate)(x, out)

    doubled = xp.kernel_function(steps, xp.zeros_like)
    assert xp.grad(doubled)(xp.ones(1, device=other)).tolist() == [1]


def test_a_tape_follows_the_device_of_its_loss(other):
    x, loss = (ti.field(float, (), needs_grad=True, device=other) for _ in range(2))

    @ti.kernel
    def square():
        loss[None] += x[None] ** 2

    @ti.ad.grad_replaced
    def replaced():
        square()

    @ti.ad.grad_for(replaced)
    def backward():
        x.grad[None] += 100

    x[None] = 3
    with ti.ad.Tape(loss):
        square()
        replaced()
    assert x.grad[None] == 106
    assert ti.Device.current() != other
    ti.ad.clear_all_gradients()
    assert x.grad[None] == 0


@pytest.mark.parametrize("make", [ti.field, ti.ndarray])
def test_gradients_are_cleared_on_a_device_that_has_no_name(arch, make):
    x = make(float, 1, needs_grad=True, device=ti.Device(arch))
    x.grad[0] = 1
    ti.ad.clear_all_gradients()
    assert x.grad[0] == 0


def test_sync_waits_for_every_device(other, capfd):
    @ti.kernel
    def greet():
        print("hello")

    with other:
        greet()
    ti.sync()
    assert capfd.readouterr().out == "hello\n"


def test_dlpack_names_the_arrays_own_device(arch, other):
    kinds = {ti.cuda: 2, ti.vulkan: 7}
    assert ti.ndarray(ti.i32, 2, device=other).__dlpack_device__() == (kinds.get(arch, 1), 0)
    here = ti.ndarray(ti.i32, 2)
    with other:
        np.from_dlpack(here)[1] = 3
    assert here[1] == 3


def test_init_discards_the_cells_of_every_device_but_not_the_device(other):
    a = ti.ndarray(ti.i32, 2, device=other)
    ti.init(ti.cpu)
    with pytest.raises(ti.RaddleRuntimeError, match="discarded"):
        count(a)
    count(a := ti.ndarray(ti.i32, 2, device=other))
    assert a[1] == 1
    ti.init(ti.cpu, default_fp=ti.f64)
    with pytest.raises(ti.RaddleRuntimeError, match="changed the default types"):
        count(ti.ndarray(ti.i32, 2, device=other))


def test_a_cuda_gpu_is_chosen_by_number(arch):
    if arch is not ti.cuda:
        pytest.skip("this is about CUDA")
    count(a := ti.ndarray(ti.i32, 2, device=ti.Device(ti.cuda, gpu=0)))
    assert a[1] == 1
    with pytest.raises(ti.RaddleRuntimeError, match="no CUDA GPU number 99"):
        ti.Device(ti.cuda, gpu=99)
    with pytest.raises(ti.RaddleArgumentError, match="chosen by its number"):
        ti.Device(ti.cuda, gpu="first")


def test_mistakes(cpu):
    with pytest.raises(ti.RaddleArgumentError, match=r"expected a device such as Device\(cuda\)"):
        ti.field(ti.i32, 2, device=ti.cpu)
    with pytest.raises(ti.RaddleArgumentError, match=r"Device\(\) has no option 'default_fp'"):
        ti.Device(ti.cpu, default_fp=ti.f64)
    with pytest.raises(ti.RaddleRuntimeError, match="no metal device"):
        ti.Device(ti.metal)
    with pytest.raises(ti.RaddleError, match="gets the device of its tree"):
        ti.field(ti.i32, device=ti.Device.current())


def test_tensors_keep_to_their_device(other, arch):
    x = xp.arange(3, device=other)
    assert x.device.arch == arch
    assert xp.isin(x, 1).tolist() == [False, True, False]
    xp.realise(x[x + 1])
    with pytest.raises(IndexError, match="index 3 is out of range"):
        ti.sync()


def test_a_tensor_shares_memory_on_the_device_that_is_asked_for(cpu):
    device, array = ti.Device(ti.cpu), np.zeros(2)
    for x in (xp.from_dlpack(array, device=device), xp.asarray(array, device=device, copy=False)):
        assert x.device == device
        x += 1
    assert array.tolist() == [2, 2]


def test_options_are_checked_by_name():
    for options in ({"cpu_max_num_threads": "4"}, {"random_seed": 2**64}, {"offline_cache_max_size_of_files": 1.5}):
        with pytest.raises(ti.RaddleArgumentError, match=f"{min(options)} must be an integer"):
            ti.Device(ti.cpu, **options)
    with pytest.raises(ti.RaddleArgumentError, match="but got 'cpu'"):
        ti.Device("cpu")
    draws = [xp.rand(4, device=ti.Device(ti.cpu, random_seed=seed)).tolist() for seed in (-1, 2**64 - 1, 1)]
    assert draws[0] == draws[1] != draws[2]
