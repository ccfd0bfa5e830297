"""Sharing with CuPy, on a machine that has it."""

import pytest

import raddle as ti

cupy = pytest.importorskip("cupy")


@ti.kernel
def add_slowly(a: ti.types.ndarray(), turns: int):
    for i in a:
        before, noise = a[i], ti.u32(i + 1)
        for _ in range(turns):
            noise = (noise ^ (noise >> 7)) * ti.u32(69069)  # A bijection that keeps 0, so it never gets there.
        a[i] = before + i + (noise == 0)


def test_cuda_arrays_of_any_strides_are_arguments(arch):
    array = cupy.zeros(6, cupy.float32)
    add_slowly(array[::-2], 0)
    assert array.tolist() == [0, 2, 0, 1, 0, 0]


def test_cuda_launches_keep_their_place_in_a_side_stream():
    ti.init(ti.cuda, enable_fallback=False)
    with cupy.cuda.Stream(non_blocking=True):
        array = cupy.zeros(2, cupy.float32)
        for _ in range(3):
            array += 1
            add_slowly(array, 1_000_000)
            array *= 2
        assert array.tolist() == [14, 28]


def test_cuda_arrays_of_an_unknown_library_are_waited_for():
    class Foreign:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    ti.init(ti.cuda, enable_fallback=False)
    with cupy.cuda.Stream(non_blocking=True):
        array = cupy.ones(2, cupy.float32)
        add_slowly(Foreign(array), 1_000_000)
        assert array.tolist() == [1, 2]


def test_cuda_memory_is_shared_both_ways():
    ti.init(ti.cuda, enable_fallback=False)
    x = ti.Vector.field(2, ti.i32, 2, layout=ti.Layout.SOA)
    array = cupy.from_dlpack(x)
    array[0, 1] = 5
    ti.from_dlpack(array, ti.math.ivec2)[1] = [6, 7]
    assert x.to_numpy().tolist() == array.tolist() == [[0, 5], [6, 7]]


def test_cuda_memory_is_not_shared_with_the_cpu(cpu):
    with pytest.raises(BufferError, match="on the GPU and Raddle is on the CPU"):
        ti.from_dlpack(cupy.zeros(2))
