"""Imports and uses the named libraries in that order, and then has each compile again with all the others loaded."""

import ctypes
import importlib
import sys

import numpy as np


def with_kernel(ti, arch, factor):
    ti.init(arch, enable_fallback=False, offline_cache=False)

    @ti.kernel
    def scale(x: ti.types.ndarray()):
        for i in x:
            x[i] *= factor

    x = np.arange(100, dtype=np.float32)
    scale(x)
    return x.sum()


def raddle(factor):
    ti = importlib.import_module("raddle")
    if vulkan_is_loaded:
        assert with_kernel(ti, ti.vulkan, factor) == 4950 * factor
    return with_kernel(ti, ti.cpu, factor)


def taichi(factor):
    ti = importlib.import_module("taichi")
    return with_kernel(ti, ti.cpu, factor)


def numba(factor):
    return importlib.import_module("numba").njit(lambda n: n * (n - 1) // 2 * factor)(100)


def torch(factor):
    return (importlib.import_module("torch").arange(100.0) * factor).sum().item()


def load_vulkan_drivers():
    """As another library would. Lavapipe brings its own LLVM."""
    vulkan = ctypes.CDLL("libvulkan.so.1", ctypes.RTLD_GLOBAL)
    description, instance, count = (ctypes.c_uint64 * 8)(1), ctypes.c_void_p(), ctypes.c_uint32()
    assert vulkan.vkCreateInstance(description, None, ctypes.byref(instance)) == 0
    assert vulkan.vkEnumeratePhysicalDevices(instance, ctypes.byref(count), None) == 0
    assert count.value > 0


vulkan_is_loaded = False
for factor in 2, 3:
    for name in sys.argv[1:]:
        if name == "lavapipe":
            load_vulkan_drivers()
            vulkan_is_loaded = True
        else:
            assert globals()[name](factor) == 4950 * factor, name
print("agreed")
