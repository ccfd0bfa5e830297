"""Sharing memory through DLPack, with NumPy and with Raddle itself."""

import gc
import weakref

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import raddle as ti
from raddle import _native


class Foreign:
    """Offers nothing but DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class Unversioned(Foreign):
    def __init__(self, array):
        self.__dlpack__ = lambda stream=None: array.__dlpack__(stream=stream)
        self.__dlpack_device__ = array.__dlpack_device__


@ti.kernel
def count(a: ti.types.ndarray()):
    for i in a:
        a[i] = i + 1


def placed(level, *others):
    x = ti.Vector.field(2, int)
    level.place(*others, x)
    return x


STRIDED = {
    "ndarray": lambda: ti.Vector.ndarray(2, int, (2, 4)),
    "offset": lambda: ti.Vector.field(2, int, (2, 4), offset=(-1, 3)),
    "order": lambda: ti.Vector.field(2, int, (2, 4), order="ji"),
    "soa": lambda: ti.Vector.field(2, int, (2, 4), layout=ti.Layout.SOA),
    "member": lambda: placed(ti.root.dense(ti.ij, (2, 4)), ti.field(ti.u8)),
    "nested": lambda: placed(ti.root.dense(ti.ij, 2).dense(ti.j, 2)),
    "slice": lambda: ti.Vector.ndarray(2, int, (4, 5))[::-2, 1:],
}
CELLS = np.arange(16).reshape(2, 4, 2)


@pytest.mark.parametrize("layout", STRIDED)
def test_numpy_shares_every_strided_layout(cpu, layout):
    x = STRIDED[layout]()
    np.from_dlpack(x)[...] = CELLS
    np.asarray(x, copy=False)[...] *= 2
    np.asarray(x)[...] = 0
    assert np.array_equal(x.to_numpy(), 2 * CELLS)


@pytest.mark.parametrize("layout", STRIDED)
@pytest.mark.parametrize("library", [Foreign, Unversioned])
def test_a_round_trip_shares_memory(sharing_arch, layout, library):
    x = STRIDED[layout]()
    ti.from_dlpack(library(x), ti.math.ivec2).from_numpy(CELLS)
    assert np.array_equal(x.to_numpy(), CELLS)
    assert np.array_equal(np.from_dlpack(x, device="cpu"), CELLS)


@pytest.mark.parametrize("dtype", "u1 i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64 complex64 complex128".split())
def test_every_type_survives(sharing_arch, dtype):
    x = ti.ndarray(getattr(ti, dtype), 3)
    shared = ti.from_dlpack(x)
    shared[1] = 1
    assert (shared.dtype, x.to_numpy().tolist()) == (x.dtype, [0, 1, 0])


def test_an_array_of_the_device_is_an_argument(sharing_arch):
    x = ti.field(int, 3)
    count(Foreign(x))
    assert x.to_numpy().tolist() == [1, 2, 3]


def test_a_copy_shares_nothing(arch):
    x = ti.field(int, 2)
    np.from_dlpack(x, device="cpu", copy=True)[:] = 1
    assert x.to_numpy().tolist() == [0, 0]


def test_an_export_outlives_its_field_and_its_device(cpu):
    x = ti.field(int, 1 << 16)
    x.fill(7)
    array = np.from_dlpack(x)
    x.__dlpack__()
    del x
    ti.init(ti.cpu)
    gc.collect()
    assert array.sum() == 7 << 16


def test_an_import_keeps_its_array_as_long_as_it_lives(cpu):
    array = np.arange(4)
    shared, is_alive = ti.from_dlpack(array[::-1]), weakref.ref(array)
    count(shared)
    assert array.tolist() == [4, 3, 2, 1]
    del array
    assert is_alive() is not None
    del shared
    assert is_alive() is None


def test_read_only_memory_stays_so(cpu):
    array = np.zeros(2, np.int32)
    array.flags.writeable = False
    shared = ti.from_dlpack(array)

    @ti.kernel
    def write_captured():
        shared[0] = 1

    for write in write_captured, lambda: count(shared), lambda: count(Foreign(array)), lambda: shared.fill(1):
        with pytest.raises(ti.RaddleError, match="read-only"):
            write()
    assert not np.from_dlpack(shared).flags.writeable
    with pytest.raises(BufferError, match="only version 1"):
        shared.__dlpack__()


def test_ordering_with_the_default_stream_changes_nothing(arch):
    x = ti.ndarray(int, 2)
    with ti.ordered_with(0):
        count(x)
    assert x.to_numpy().tolist() == [1, 2]


class Elsewhere:
    __dlpack__ = None

    def __dlpack_device__(self):
        return 10, 0


class NoCapsule(Elsewhere):
    def __dlpack__(self, **options):
        return 3

    def __dlpack_device__(self):
        return 1, 0


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: np.from_dlpack(placed(ti.root.dense(ti.ij, 2).dense(ti.ij, 2))), "laid out in blocks"),
        (lambda: np.from_dlpack(ti.Struct.field({"a": int}, shape=2)), "share each member"),
        (lambda: np.from_dlpack(ti.Struct.field({"a": float, "z": ti.complex64}, shape=2).z), "whole number"),
        (lambda: np.asarray(ti.field(ti.bf16, 2), copy=False), "only a copy of bf16"),
        (lambda: np.asarray(ti.Struct.field({"a": int}, shape=2), copy=False), "only a copy of structs"),
        (lambda: ti.field(int, 2).__dlpack__(dl_device=(2, 0)), "cannot share this memory with device"),
        (lambda: ti.from_dlpack([1]), "expected an array with __dlpack__"),
        (lambda: ti.from_dlpack(np.zeros(3), ti.f32), "expected an array of f32"),
        (lambda: ti.from_dlpack(np.zeros(3), ti.math.mat2), "needs 2 axes"),
        (lambda: ti.from_dlpack(np.zeros(3), ti.types.struct(a=int)), "share each member"),
        (lambda: count(Elsewhere()), r"argument 'a' of count.*a CUDA GPU, not device \(10, 0\)"),
        (lambda: count(NoCapsule()), "gave no DLPack capsule"),
        (lambda: ti.ordered_with("main").__enter__(), "expected a PyTorch or CuPy stream"),
    ],
)
def test_mistakes(cpu, mistake, message):
    with pytest.raises(ti.RaddleArgumentError, match=message):
        mistake()


def test_the_gradient_of_part_of_a_shared_array_does_not_serve_the_whole(cpu):
    whole, gradient = ti.from_dlpack(np.zeros(1000, np.float32))._view(), _native.Derivative.gradient
    _native.set_name(whole, "shared")
    _native.add_derivative(whole.slice(10, 5, 0, 1), gradient)
    assert _native.find_derivative(whole.slice(11, 4, 0, 1), gradient) is not None
    assert _native.find_derivative(whole, gradient) is None
    with pytest.raises(ti.RaddleArgumentError, match="give one to the whole array first"):
        _native.add_derivative(whole, gradient)


@pytest.mark.parametrize("host", [ti.interpreter, ti.cpu], ids=str)
def test_a_shared_array_may_give_a_cell_several_subscripts(host):
    ti.init(host, verify_ir=True)
    memory = np.zeros(100, np.int32)
    diagonals = ti.from_dlpack(as_strided(memory, (2, 2), (4, 4)))
    repeated = ti.from_dlpack(as_strided(memory[3:], (1000,), (0,)))
    windows = ti.from_dlpack(as_strided(memory[4:], (90, 2), (4, 4)))

    @ti.kernel
    def count(turns: int):
        ti.loop_config(serialize=True)
        for _ in range(turns):
            diagonals[0, 1] = diagonals[1, 0] + 1
        for i in repeated:
            repeated[i] += 1
        for i, j in windows:
            windows[i, j] += 1

    count(10)
    assert memory[:96].tolist() == [0, 10, 0, 1000, 1] + [2] * 89 + [1, 0]
