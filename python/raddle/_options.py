"""What `init` and `Device` are told: which back end, and its options."""

import enum
import operator
import os
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, TypedDict

from raddle import _native
from raddle._dtypes import DataType, f32, i32
from raddle.errors import RaddleArgumentError, RaddleRuntimeError


class Arch(enum.Enum):
    """A back end. Those that Raddle lacks have names too, so that a program that asks for one can fall back."""

    cpu = enum.auto()
    cuda = enum.auto()
    interpreter = enum.auto()
    vulkan = enum.auto()
    metal = enum.auto()
    opengl = enum.auto()
    gles = enum.auto()
    dx11 = enum.auto()
    dx12 = enum.auto()
    amdgpu = enum.auto()


# Taichi's options that tune its compiler or its memory pools, and cannot change a result.
# fmt: off
_Ignored = TypedDict("_Ignored", {  # noqa: UP013
    "ad_stack_size": object, "advanced_optimization": object, "cache_loop_invariant_global_vars": object,
    "cfg_optimization": object, "cpu_block_dim_adaptive": object, "cuda_stack_limit": object,
    "default_cpu_block_dim": object, "default_gpu_block_dim": object, "demote_dense_struct_fors": object,
    "demote_no_access_mesh_fors": object, "device_memory_GB": object, "device_memory_fraction": object,
    "dynamic_index": object, "experimental_auto_mesh_local": object, "flatten_if": object,
    "force_scalarize_matrix": object, "gdb_trigger": object, "gpu_max_reg": object, "half2_vectorization": object,
    "lower_access": object, "make_block_local": object, "make_cpu_multithreading_loop": object,
    "make_thread_local": object, "max_block_dim": object, "mesh_localize_from_end_mapping": object,
    "mesh_localize_to_end_mapping": object, "num_compile_threads": object, "offline_cache_cleaning_factor": object,
    "offline_cache_cleaning_policy": object, "opt_level": object, "optimize_mesh_reordered_mapping": object,
    "print_full_traceback": object, "print_ir_dbg_info": object, "print_kernel_asm": object,
    "print_kernel_llvm_ir": object, "print_kernel_llvm_ir_optimized": object, "print_preprocessed_ir": object,
    "real_matrix_scalarize": object, "require_version": object, "saturating_grid_dim": object,
    "short_circuit_operators": object, "simplify_after_lower_access": object, "simplify_before_lower_access": object,
    "timeline": object, "unrolling_limit": object, "use_llvm": object, "verbose": object,
    "verbose_kernel_launches": object, "vk_api_version": object,
}, total=False)
# fmt: on


class Options(_Ignored, total=False):
    """The keywords that `init` and `Device` share. `docs/python.md` explains them."""

    fast_math: bool
    random_seed: int
    cpu_max_num_threads: int
    debug: bool
    check_out_of_bound: bool
    max_call_depth: int
    kernel_profiler: bool
    autotune: bool
    offline_cache: bool | None
    offline_cache_file_path: str | os.PathLike[str]
    offline_cache_max_size_of_files: int | None
    print_ir: bool
    verify_ir: bool
    gpu: str | int | None
    without: Iterable[str]


def device_options(
    caller: str, arch: Arch, defaults: tuple[DataType, DataType], given: Options
) -> _native.DeviceOptions:
    if unknown := given.keys() - Options.__optional_keys__:
        raise RaddleArgumentError(f"{caller}() has no option '{min(unknown)}'")

    def integer(name: str, bits: int) -> int:
        value: Any = given.get(name, 0)
        if not hasattr(value, "__index__") or operator.index(value).bit_length() > bits:
            raise RaddleArgumentError(f"{name} must be an integer of at most {bits} bits, but is {value!r}")
        return operator.index(value)

    wanted = _native.DeviceOptions(*defaults)
    if (gpu := given.get("gpu")) is not None:
        wanted.gpu = str(gpu)
    elif arch is Arch.vulkan:
        wanted.gpu = os.environ.get("TI_VISIBLE_DEVICE", "")
    wanted.without = _features(given.get("without", ()))
    wanted.fast_math, wanted.autotune = bool(given.get("fast_math", True)), bool(given.get("autotune"))
    wanted.random_seed = integer("random_seed", 64) % 2**64
    wanted.threads, wanted.max_call_depth = integer("cpu_max_num_threads", 31), integer("max_call_depth", 31)
    wanted.print_ir, wanted.verify_ir = bool(given.get("print_ir")), bool(given.get("verify_ir"))
    wanted.debug, wanted.profile = bool(given.get("debug")), bool(given.get("kernel_profiler"))
    wanted.bounds = _native.Bounds.checked if given.get("check_out_of_bound") else _native.Bounds.unchecked
    caches = given.get("offline_cache")
    wanted.cache.enabled = environment_flag("TI_OFFLINE_CACHE", True) if caches is None else bool(caches)
    wanted.cache.set_folder(os.fspath(given.get("offline_cache_file_path", "")))
    if given.get("offline_cache_max_size_of_files") is not None:
        wanted.cache.max_bytes = integer("offline_cache_max_size_of_files", 63)
    return wanted


def _features(names: Iterable[str]) -> list[_native.Feature]:
    known = _native.Feature.__members__
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise RaddleArgumentError(f"without must be a list of features' names, but is {names!r}")
    try:
        return [known[str(name)] for name in names]
    except KeyError as error:
        raise RaddleArgumentError(f"there is no feature {error}; there are {', '.join(known)}") from None


def environment_flag(key: str, default: bool) -> bool:
    """Whether an environment variable holds an integer other than 0, if it is set."""
    try:
        return int(os.environ[key]) != 0 if os.environ.get(key) else default
    except ValueError:
        raise RaddleArgumentError(f"{key} must be 0 or 1, but is {os.environ[key]!r}") from None


def arch_in_environment() -> Arch | None:
    name = os.environ.get("TI_ARCH")
    archs = {**Arch.__members__, "x64": Arch.cpu, "arm64": Arch.cpu}
    if name and name not in archs:
        raise RaddleArgumentError(f"TI_ARCH must name an arch such as x64 or cuda, but is {name!r}")
    return archs[name] if name else None


def choose(wanted: Arch | Sequence[Arch], enable_fallback: bool) -> Arch:
    candidates = wanted if isinstance(wanted, Sequence) and not isinstance(wanted, str) else [wanted]
    for arch in candidates:
        if not isinstance(arch, Arch):
            raise RaddleArgumentError(f"expected an arch such as cpu or gpu, but got {arch!r}")
        if _is_available(arch, accepts_software=len(candidates) == 1):
            return arch
    problem = f"no {' or '.join(arch.name for arch in candidates)} device is available"
    reasons = "".join(f"\n  {reason}" for reason in map(obstacle, candidates) if reason)
    if not enable_fallback:
        raise RaddleRuntimeError(problem + reasons)
    warnings.warn(f"{problem}; falling back to the CPU{reasons}", RuntimeWarning, stacklevel=3)
    return Arch.cpu


def obstacle(arch: Arch) -> str | None:
    """What opening a back end of Raddle's raises, if this machine cannot run it."""
    if arch.name in _native.Arch.__members__ and not _is_available(arch, accepts_software=True):
        try:
            _native.Device(_native.Arch[arch.name], _native.DeviceOptions(f32, i32))
        except RaddleRuntimeError as error:
            return str(error)
    return None


def _is_available(arch: Arch, accepts_software: bool) -> bool:
    """Software Vulkan is far slower than the CPU back end, so only a program that asks for Vulkan alone gets it."""
    if arch is Arch.vulkan and not accepts_software:
        return any(not gpu.problem and not gpu.is_software for gpu in _native.vulkan_devices())
    return arch.name in _native.Arch.__members__ and _native.Device.is_available(_native.Arch[arch.name])
