"""Tensors that share memory with fields, kernels and other libraries."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from tensors import check, numbers

import raddle as ti
import raddle.tensor as xp


@ti.kernel
def double(x: ti.types.ndarray()):
    for cell in ti.grouped(x):
        x[cell] *= 2


@ti.kernel
def total(x: ti.types.ndarray()) -> ti.f32:
    result = 0.0
    for cell in ti.grouped(x):
        result += x[cell]
    return result


def in_blocks():
    field = ti.field(ti.f32)
    ti.root.dense(ti.ij, (2, 3)).dense(ti.ij, (2, 2)).place(field)
    return field


STORAGES = {
    "ndarray": lambda: ti.ndarray(ti.f32, (4, 6)),
    "columns": lambda: ti.field(ti.f32, (4, 6), order="ji", offset=(-2, 5)),
    "vectors": lambda: ti.Vector.field(6, ti.f32, 4, layout=ti.Layout.SOA),
    "matrix": lambda: ti.Matrix.field(4, 6, ti.f32, ()),
    "member": lambda: ti.Struct.field({"n": ti.i8, "x": ti.f32}, shape=(4, 6)).x,
    "blocks": in_blocks,
}


@pytest.mark.parametrize("kind", STORAGES)
def test_a_tensor_views_a_field(arch, kind):
    storage, values = STORAGES[kind](), numbers((4, 6))
    x = xp.asarray(storage)
    storage.from_numpy(values)
    check(x + 1, values + 1)
    x[1:, ::2] = x[:-1, 1::2]
    values[1:, ::2] = values[:-1, 1::2]
    np.testing.assert_array_equal(storage.to_numpy(), values)


@pytest.mark.parametrize("write", ["kernel", "fill", "cell", "from_numpy", "copy_from", "replay", "tensor", "stream"])
def test_a_write_first_realises_what_reads_the_cells(arch, write):
    cells, other = ti.ndarray(ti.f32, 3), ti.ndarray(ti.f32, 3)
    cells.fill(1)
    with ti.record() as recording:
        double(cells)
    x = xp.asarray(cells)
    reader, holder, bystander = xp.sum(xp.asarray(cells) * 5), xp.zeros(3), xp.ones(3) + 1
    holder[...] = x
    if write == "stream":
        with ti.Stream():
            double(cells)
    else:
        {
            "kernel": lambda: double(cells),
            "fill": lambda: cells.fill(2),
            "cell": lambda: cells.__setitem__(0, 2),
            "from_numpy": lambda: cells.from_numpy(np.full(3, 2)),
            "copy_from": lambda: cells.copy_from(other),
            "replay": recording.replay,
            "tensor": lambda: x.__imul__(2),
        }[write]()
    assert reader.is_realised
    assert not bystander.is_realised
    assert (reader.item(), holder.tolist(), x[0].item()) == (15, [1, 1, 1], 0 if write == "copy_from" else 2)


def test_a_kernel_that_only_reads_realises_only_its_argument(arch):
    x = xp.arange(4, dtype=xp.float32)
    later = x + 1
    assert total(x) == 6
    assert not later.is_realised


def test_a_kernel_writes_through_a_view(arch):
    x = xp.reshape(xp.arange(6.0), (2, 3))
    twin, pending = xp.asarray(x, copy=True), x + 1
    double(x.T[::-2])
    assert (x.tolist(), twin[1].tolist(), pending[1].tolist()) == ([[0, 1, 4], [6, 4, 10]], [3, 4, 5], [4, 5, 6])


def test_a_kernel_takes_the_last_axis_as_a_vector(arch):
    @ti.kernel
    def swap(points: ti.types.ndarray(dtype=ti.math.vec2)):
        for i in points:
            points[i] = points[i].yx

    x = xp.asarray([[1.0, 2.0], [3.0, 4.0]])
    before = x * 1
    swap(x)
    assert (x.tolist(), before.tolist()) == ([[2, 1], [4, 3]], [[1, 2], [3, 4]])


@pytest.mark.parametrize("view", [lambda x: xp.pad(x, 1), lambda x: xp.broadcast_to(x / 2, (2, 3))])
def test_a_kernel_can_only_read_a_view_whose_elements_are_not_all_its_own(cpu, view):
    x = view(xp.ones(3))
    assert total(x) == 3
    with pytest.raises(ti.RaddleRuntimeError, match="read-only"):
        double(x)


def test_sharing_with_numpy(cpu):
    values = np.arange(6.0)
    copied, shared = xp.asarray(values), xp.from_dlpack(values[::-2])
    shared += 10
    assert (copied[1].item(), values[1]) == (1, 11)

    x = xp.ones(3) * 2
    pending, lent = x + 1, np.from_dlpack(x)
    twin = xp.asarray(x, copy=True)
    lent[0] = 7
    x[1] = 8
    assert (x.tolist(), pending.tolist(), twin.tolist()) == ([7, 8, 2], [3, 3, 3], [2, 2, 2])
    del x
    ti.reset()
    gc.collect()
    assert lent.tolist() == [7, 8, 2]


def test_read_only_memory_stays_so(cpu):
    values = np.ones(3)
    values.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        xp.asarray(values, copy=False)[0] = 2


def test_a_sparse_field_is_refused(cpu):
    field = ti.field(ti.f32)
    ti.root.pointer(ti.i, 4).place(field)
    with pytest.raises(ValueError, match="a sparse field cannot be viewed as a tensor"):
        xp.asarray(field)


def test_a_recording_takes_tensors_as_they_are_when_it_is_made(arch):
    x = xp.ones(2) + 1
    with ti.record() as recording:
        double(x)
        with pytest.raises(ti.RaddleRuntimeError, match="a recording cannot assign to a tensor that shares memory"):
            x[0] = 1
        with pytest.raises(ti.RaddleRuntimeError, match="a recording cannot compute a tensor from memory"):
            double(x * 2)
    assert x.tolist() == [2, 2]
    recording.replay()
    assert x.tolist() == [4, 4]


def test_a_tensor_outlives_its_device(arch):
    old = xp.arange(3) + 1
    ti.init(ti.cpu)
    new = xp.arange(3)
    with pytest.raises(ValueError, match="different devices"):
        old + new
    assert (old.to_device(new.device) + new).tolist() == [1, 3, 5]


def test_threads(cpu):
    def work(seed):
        x = xp.full(1000, float(seed))
        for _ in range(30):
            before = xp.sum(x)
            double(x)
            x -= before / 1000
        return x[-1].item()

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(work, range(6))) == list(range(6))


@ti.kernel
def add_up(x: ti.types.ndarray(), loss: ti.template()):
    for i in x:
        loss[None] += x[i]


def test_a_derivative_is_not_silently_lost_in_a_tensor(arch):
    x, loss = ti.ndarray(float, 2, needs_grad=True), ti.field(float, (), needs_grad=True)
    x.fill(3)
    cells = xp.asarray(x)
    earlier = cells * 2
    for lost in (
        lambda: cells * 2,
        lambda: xp.asarray(cells[::-1], copy=True),
        lambda: xp.grad(lambda y: xp.sum(y * y))(cells),
    ):
        with pytest.raises(ti.RaddleArgumentError, match="cannot differentiate a tensor"), ti.ad.Tape(loss):
            add_up(lost(), loss)
    with ti.ad.Tape(loss):
        ti.ad.no_grad(add_up)(of_another_tape := cells * 0, loss)
        with pytest.raises(ti.RaddleArgumentError, match="cannot differentiate a tensor"):
            add_up(of_another_tape + 1, loss)
    with ti.ad.Tape(loss):
        add_up(of_another_tape, loss)
        assert xp.sum(cells).item() == 6
        for kept in cells[1:], earlier, xp.stop_gradient(cells * 2), xp.where(cells > 0, 1.0, 0.0):
            add_up(kept, loss)
    assert (loss[None], x.grad.to_numpy().tolist()) == (29, [0, 1])


def test_a_replaced_gradient_sees_what_its_tensors_read(arch):
    x, loss = ti.ndarray(float, 1, needs_grad=True), ti.field(float, (), needs_grad=True)
    x.fill(3)

    @ti.ad.grad_replaced
    def square():
        loss[None] = xp.sum(xp.asarray(x) ** 2).item()

    @ti.ad.grad_for(square)
    def square_backwards():
        x.grad[0] += 2 * x[0] * loss.grad[None]

    with ti.ad.Tape(loss):
        square()
        double(x)
    assert x.grad[0] == 6
