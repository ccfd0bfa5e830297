"""What `init` and `Device` are told: which back end, and its options."""

import enum
import os
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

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
_IGNORED_OPTIONS = frozenset(
    """ad_stack_size advanced_optimization cache_loop_invariant_global_vars cfg_optimization cpu_block_dim_adaptive
    cuda_stack_limit default_cpu_block_dim default_gpu_block_dim demote_dense_struct_fors demote_no_access_mesh_fors
    device_memory_GB device_memory_fraction dynamic_index experimental_auto_mesh_local flatten_if force_scalarize_matrix
    gdb_trigger gpu_max_reg half2_vectorization lower_access make_block_local make_cpu_multithreading_loop
    make_thread_local max_block_dim mesh_localize_from_end_mapping mesh_localize_to_end_mapping num_compile_threads
    offline_cache_cleaning_factor offline_cache_cleaning_policy opt_level optimize_mesh_reordered_mapping
    print_full_traceback print_ir_dbg_info print_kernel_asm print_kernel_llvm_ir print_kernel_llvm_ir_optimized
    print_preprocessed_ir real_matrix_scalarize require_version saturating_grid_dim short_circuit_operators
    simplify_after_lower_access simplify_before_lower_access timeline unrolling_limit use_llvm verbose
    verbose_kernel_launches vk_api_version""".split()  # noqa: SIM905
)


def device_options(
    caller: str,
    arch: Arch,
    defaults: tuple[DataType, DataType],
    /,
    *,
    fast_math: bool = True,
    random_seed: int = 0,
    cpu_max_num_threads: int = 0,
    debug: bool = False,
    check_out_of_bound: bool = False,
    max_call_depth: int = 0,
    kernel_profiler: bool = False,
    autotune: bool = False,
    offline_cache: bool | None = None,
    offline_cache_file_path: str | os.PathLike[str] = "",
    offline_cache_max_size_of_files: int | None = None,
    print_ir: bool = False,
    verify_ir: bool = False,
    gpu: str | int | None = None,
    without: Iterable[str] = (),
    **others: Any,
) -> _native.DeviceOptions:
    if unknown := others.keys() - _IGNORED_OPTIONS:
        raise RaddleArgumentError(f"{caller}() has no option '{min(unknown)}'")
    wanted = _native.DeviceOptions(*defaults)
    if gpu is not None:
        wanted.gpu = str(gpu)
    elif arch is Arch.vulkan:
        wanted.gpu = os.environ.get("TI_VISIBLE_DEVICE", "")
    wanted.without = _features(without)
    wanted.fast_math, wanted.random_seed, wanted.threads = bool(fast_math), random_seed, cpu_max_num_threads
    wanted.print_ir, wanted.verify_ir, wanted.profile = bool(print_ir), bool(verify_ir), bool(kernel_profiler)
    wanted.bounds = _native.Bounds.checked if check_out_of_bound else _native.Bounds.unchecked
    wanted.debug, wanted.max_call_depth, wanted.autotune = bool(debug), max_call_depth, bool(autotune)
    wanted.cache.enabled = environment_flag("TI_OFFLINE_CACHE", True) if offline_cache is None else bool(offline_cache)
    wanted.cache.folder = os.fspath(offline_cache_file_path)
    if offline_cache_max_size_of_files is not None:
        wanted.cache.max_bytes = offline_cache_max_size_of_files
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
    candidates = wanted if isinstance(wanted, Sequence) else [wanted]
    for arch in candidates:
        if not isinstance(arch, Arch):
            raise RaddleArgumentError(f"expected an arch such as cpu or gpu, but got {arch!r}")
        if _is_available(arch, accepts_software=len(candidates) == 1):
            return arch
    problem = f"no {' or '.join(arch.name for arch in candidates)} device is available"
    reasons = "".join(f"\n  {reason}" for reason in map(_obstacle, candidates) if reason)
    if not enable_fallback:
        raise RaddleRuntimeError(problem + reasons)
    warnings.warn(f"{problem}; falling back to the CPU{reasons}", RuntimeWarning, stacklevel=3)
    return Arch.cpu


def _obstacle(arch: Arch) -> str | None:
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
