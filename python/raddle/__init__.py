"""Parallel kernels for SIMD CPUs, CUDA and Vulkan, in Python. `import raddle as ti` runs Taichi programs."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from raddle import types
from raddle._activation import (
    activate,
    append,
    deactivate,
    deactivate_all_snodes,
    is_active,
    length,
    no_activate,
    rescale_index,
)
from raddle._annotations import ref, sparse_matrix_builder, template
from raddle._argpack import ArgPack
from raddle._atomics import (
    atomic_add,
    atomic_and,
    atomic_compare_and_swap,
    atomic_exchange,
    atomic_load,
    atomic_max,
    atomic_min,
    atomic_mul,
    atomic_or,
    atomic_store,
    atomic_sub,
    atomic_xor,
)
from raddle._bounds import set_bounds, with_bounds
from raddle._capabilities import extension
from raddle._capabilities import lib as _lib  # noqa: F401
from raddle._creation import from_dlpack
from raddle._creation import make_ndarray as ndarray
from raddle._describe import assembly, ir, remarks, tune
from raddle._dlpack import ordered_with
from raddle._external import external, get_addr
from raddle._field import Field, MatrixField, ScalarField
from raddle._fields_builder import FieldsBuilder
from raddle._hints import assume_in_range, block_local, cache_read_only, loop_unique, mesh_local
from raddle._kernel import data_oriented
from raddle._layout import Layout, SNode, axes, root
from raddle._logging import CRITICAL, DEBUG, ERROR, INFO, TRACE, WARN, is_logging_effective, set_logging_level
from raddle._loops import grouped, loop_config, ndrange
from raddle._native import bit_cast, bit_shr, frexp, global_thread_idx
from raddle._ndarray import MatrixNdarray, Ndarray, ScalarNdarray, VectorNdarray
from raddle._ops import (
    abs,
    acos,
    asin,
    atan,
    atan2,
    cast,
    ceil,
    cos,
    eig,
    erf,
    exp,
    expm1,
    floor,
    fma,
    log,
    log1p,
    max,
    min,
    one,
    polar_decompose,
    pow,
    randn,
    random,
    raw_div,
    raw_mod,
    rint,
    round,
    rsqrt,
    select,
    sin,
    solve,
    sqrt,
    svd,
    sym_eig,
    tan,
    tanh,
    trunc,
    zero,
)
from raddle._options import Arch
from raddle._quantised import BitpackedFields
from raddle._recording import Recording, record
from raddle._runtime import Device, cfg, init, reset, sync
from raddle._static import static, static_assert, static_print
from raddle._stop_grad import stop_grad
from raddle._streams import Event, Stream, record_event
from raddle._struct import Struct
from raddle._struct_field import StructField
from raddle._struct_ndarray import StructNdarray
from raddle._unsupported import missing_name as _missing_name
from raddle.errors import (
    RaddleArgumentError,
    RaddleAssertionError,
    RaddleCompilationError,
    RaddleError,
    RaddleIndexError,
    RaddleNameError,
    RaddleRuntimeError,
    RaddleSyntaxError,
    RaddleTypeError,
    RaddleUnsupportedError,
    RaddleWarning,
)
from raddle.types import argpack

if TYPE_CHECKING:
    from raddle import (
        ad,
        algorithms,
        deploy,
        distributed,
        experimental,
        linalg,
        math,
        profiler,
        simt,
        sparse,
        tensor,
        tools,
    )
    from raddle._for_editors import (
        Matrix,
        Vector,
        bf16,
        bfloat16,
        complex64,
        complex128,
        dataclass,
        f16,
        f32,
        f64,
        field,
        float16,
        float32,
        float64,
        func,
        i8,
        i16,
        i32,
        i64,
        int8,
        int16,
        int32,
        int64,
        kernel,
        pyfunc,
        real_func,
        u1,
        u8,
        u16,
        u32,
        u64,
        uint1,
        uint8,
        uint16,
        uint32,
        uint64,
    )
    from raddle._gui import GUI
    from raddle._images import hex_to_rgb, rgb_to_hex
    from raddle._mesh import Mesh, MeshInstance
    from raddle._mesh_elements import mesh_patch_idx
else:
    from raddle._creation import field
    from raddle._dataclass import dataclass
    from raddle._dtypes import bf16, complex64, complex128, f16, f32, f64, i8, i16, i32, i64, u1, u8, u16, u32, u64
    from raddle._func import func, pyfunc
    from raddle._kernel import kernel
    from raddle._matrix import Matrix, Vector
    from raddle._real_func import real_func
    from raddle.types import (
        bfloat16,
        float16,
        float32,
        float64,
        int8,
        int16,
        int32,
        int64,
        uint1,
        uint8,
        uint16,
        uint32,
        uint64,
    )

#: The Taichi whose language this is, since programs test that. `importlib.metadata` has Raddle's own version.
__version__ = (1, 7, 4)

cpu = x64 = x86_64 = arm64 = Arch.cpu
cuda, interpreter = Arch.cuda, Arch.interpreter
vulkan, metal, opengl, gles = Arch.vulkan, Arch.metal, Arch.opengl, Arch.gles
dx11, dx12, amdgpu = Arch.dx11, Arch.dx12, Arch.amdgpu
gpu = [cuda, vulkan]

i, j, k, l = axes(0), axes(1), axes(2), axes(3)  # noqa: E741
ij, ik, il, jk, jl, kl = i + j, i + k, i + l, j + k, j + l, k + l
ijk, ijl, ikl, jkl, ijkl = ij + k, ij + l, ik + l, jk + l, ij + kl

TaichiAssertionError = RaddleAssertionError
TaichiCompilationError = RaddleCompilationError
TaichiSyntaxError = RaddleSyntaxError
TaichiNameError = RaddleNameError
TaichiTypeError = RaddleTypeError
TaichiRuntimeError = RaddleRuntimeError
TaichiRuntimeTypeError = RaddleArgumentError


# These are imported when first used.
_LATE_MODULES = (
    "ad",
    "algorithms",
    "deploy",
    "distributed",
    "experimental",
    "linalg",
    "math",
    "profiler",
    "simt",
    "sparse",
    "tensor",
    "tools",
)
_LATE_NAMES = {
    "GUI": "_gui",
    "hex_to_rgb": "_images",
    "rgb_to_hex": "_images",
    "Mesh": "_mesh",
    "MeshInstance": "_mesh",
    "mesh_patch_idx": "_mesh_elements",
}


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:  # It would hide misspelt names.

    def __getattr__(name: str) -> object:
        if name in _LATE_MODULES:
            return _import_module(f"{__name__}.{name}")
        if name in _LATE_NAMES:
            return globals().setdefault(name, getattr(_import_module(f"{__name__}.{_LATE_NAMES[name]}"), name))
        return _missing_name(__name__, name)


# fmt: off
__all__ = [
    "CRITICAL", "DEBUG", "ERROR", "GUI", "INFO", "TRACE", "WARN", "ArgPack", "BitpackedFields", "Device", "Event",
    "Field", "FieldsBuilder", "Layout", "Matrix", "MatrixField", "MatrixNdarray", "Mesh", "MeshInstance", "Ndarray",
    "RaddleArgumentError", "RaddleAssertionError", "RaddleCompilationError", "RaddleError", "RaddleIndexError",
    "RaddleNameError", "RaddleRuntimeError", "RaddleSyntaxError", "RaddleTypeError", "RaddleUnsupportedError",
    "RaddleWarning", "Recording", "SNode", "ScalarField", "ScalarNdarray", "Stream", "Struct", "StructField",
    "StructNdarray", "TaichiAssertionError", "TaichiCompilationError", "TaichiNameError", "TaichiRuntimeError",
    "TaichiRuntimeTypeError", "TaichiSyntaxError", "TaichiTypeError", "Vector", "VectorNdarray", "abs", "acos",
    "activate", "ad", "algorithms", "amdgpu", "append", "argpack", "arm64", "asin", "assembly", "assume_in_range",
    "atan", "atan2", "atomic_add", "atomic_and", "atomic_compare_and_swap", "atomic_exchange", "atomic_load",
    "atomic_max", "atomic_min", "atomic_mul", "atomic_or", "atomic_store", "atomic_sub", "atomic_xor", "axes", "bf16",
    "bfloat16", "bit_cast", "bit_shr", "block_local", "cache_read_only", "cast", "ceil", "cfg", "complex64",
    "complex128", "cos", "cpu", "cuda", "data_oriented", "dataclass", "deactivate", "deactivate_all_snodes", "deploy",
    "distributed", "dx11", "dx12", "eig", "erf", "exp", "experimental", "expm1", "extension", "external", "f16", "f32",
    "f64", "field", "float16", "float32", "float64", "floor", "fma", "frexp", "from_dlpack", "func", "get_addr", "gles",
    "global_thread_idx", "gpu", "grouped", "hex_to_rgb", "i", "i8", "i16", "i32", "i64", "ij", "ijk", "ijkl", "ijl",
    "ik", "ikl", "il", "init", "int8", "int16", "int32", "int64", "interpreter", "ir", "is_active",
    "is_logging_effective", "j", "jk", "jkl", "jl", "k", "kernel", "kl", "l", "length", "linalg", "log", "log1p",
    "loop_config", "loop_unique", "math", "max", "mesh_local", "mesh_patch_idx", "metal", "min", "ndarray", "ndrange",
    "no_activate", "one", "opengl", "ordered_with", "polar_decompose", "pow", "profiler", "pyfunc", "randn", "random",
    "raw_div", "raw_mod", "real_func", "record", "record_event", "ref", "remarks", "rescale_index", "reset",
    "rgb_to_hex", "rint", "root", "round", "rsqrt", "select", "set_bounds", "set_logging_level", "simt", "sin", "solve",
    "sparse", "sparse_matrix_builder", "sqrt", "static", "static_assert", "static_print", "stop_grad", "svd", "sym_eig",
    "sync", "tan", "tanh", "template", "tensor", "tools", "trunc", "tune", "types", "u1", "u8", "u16", "u32", "u64",
    "uint1", "uint8", "uint16", "uint32", "uint64", "vulkan", "with_bounds", "x64", "x86_64", "zero",
]
# fmt: on
