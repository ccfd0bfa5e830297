"""Devices, and `init`, which chooses the one that fields and kernels use unless they are told otherwise."""

import atexit
import os
import threading
import weakref
from collections.abc import Sequence
from typing import Any, Protocol, Unpack

from raddle import _native
from raddle._dtypes import DataType, complex64, complex128, f32, f64, i32, u1
from raddle._logging import set_logging_level
from raddle._options import Arch, Options, arch_in_environment, choose, device_options
from raddle.errors import RaddleArgumentError, RaddleRuntimeError, RaddleTypeError


class Device(_native.Device):
    """A processor, its memory and its compiled kernels. It takes the options of `init`, but for the default types, and
    never falls back. In `with device:`, this thread makes its fields and ndarrays there."""

    def __init__(self, arch: Arch | Sequence[Arch], **options: Unpack[Options]) -> None:
        chosen = choose(arch, enable_fallback=False)
        wanted = device_options("Device", chosen, (cfg.default_fp, cfg.default_ip), options)
        super().__init__(_native.Arch[chosen.name], wanted)
        _opened.add(weakref.ref(self, _opened.discard))

    @classmethod
    def _of(cls, native: _native.Device) -> "Device":
        same = cls.__new__(cls)
        _native.Device.__init__(same, native)
        return same

    @classmethod
    def current(cls) -> "Device":
        """That of this thread's innermost `with`, or else the one that `init` chose."""
        return cls._of(device())

    @property
    def arch(self) -> Arch:
        return Arch[self._arch.name]

    def sync(self) -> None:
        """Waits for its launches so far, and raises if a check in one of them failed."""
        self.synchronise()


class Config:
    """What `init` chose. Changing it afterwards has no effect."""

    def __init__(self) -> None:
        self.arch = Arch.cpu
        self.default_fp = f32
        self.default_ip = i32
        self.fast_math = True
        self.debug = self.check_out_of_bound = self.kernel_profiler = False
        self.random_seed = 0
        self.cpu_max_num_threads = 0
        self.device_name = ""
        self.missing_features: frozenset[str] = frozenset()


class Resource(Protocol):
    """Something that belongs to one call of `init`."""

    def _discard(self) -> None: ...


cfg = Config()
#: Guards the creation of the device and the allocation of fields.
lock = threading.RLock()
os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
_device: _native.Device | None = None
#: Those that hold compiled kernels, which keep them alive anyway.
_in_use: set[_native.Device] = set()
#: Those that the program holds. Tensors and copies launch on them too.
_opened: set[weakref.ref[Device]] = set()
_resources: weakref.WeakValueDictionary[int, Resource] = weakref.WeakValueDictionary()


def init(
    arch: Arch | Sequence[Arch] | None = None,
    default_fp: Any = None,
    default_ip: Any = None,
    *,
    enable_fallback: bool = True,
    log_level: str | None = None,
    **options: Unpack[Options],
) -> None:
    """Discards every field and compiled kernel, and starts on the first of the archs that this machine has."""
    global _device
    real, integer = default_fp or f32, default_ip or i32
    if str(real) not in ("f16", "f32", "f64") or str(integer) not in ("i32", "i64"):
        raise RaddleArgumentError("default_fp must be f16, f32 or f64, and default_ip i32 or i64")
    if log_level is not None:
        set_logging_level(log_level)
    chosen = choose(arch_in_environment() or arch or Arch.cpu, enable_fallback)
    wanted = device_options("init", chosen, (real, integer), options)
    with lock:
        reset()
        _device = _native.Device(_native.Arch[chosen.name], wanted)
        cfg.kernel_profiler = wanted.profile
        cfg.cpu_max_num_threads = _device._options.threads
        cfg.arch, cfg.default_fp, cfg.default_ip = chosen, real, integer
        cfg.debug, cfg.check_out_of_bound = wanted.debug, _device._options.bounds is _native.Bounds.checked
        cfg.fast_math, cfg.random_seed, cfg.device_name = wanted.fast_math, wanted.random_seed, _device.name()
        cfg.missing_features = frozenset(feature.name for feature in _native.Feature if not _device.has(feature))


def reset() -> None:
    """Discards every field, ndarray and compiled kernel, on every device."""
    global _device
    with lock:
        sync()
        for resource in resources():
            resource._discard()
        _resources.clear()
        _in_use.clear()
        _device = None
        vars(cfg).update(vars(Config()))


@atexit.register
def sync() -> None:
    """Waits for every launch so far, on every device, and raises if a check in one of them failed."""
    for used in devices_in_use():
        used.synchronise()


def handle_of(native: _native.Device) -> Device | None:
    """The program's own, if it has one. The device is in use for as long as that lives."""
    return next((opened for reference in _opened.copy() if (opened := reference()) == native), None)


def devices_in_use() -> set[_native.Device]:
    opened = [reference() for reference in _opened.copy()]
    return {used for used in (_device, _native.entered_device(), *_in_use, *opened) if used is not None}


def device(chosen: _native.Device | None = None) -> _native.Device:
    """The one chosen, or else this thread's. A program that never calls `init` runs on the CPU."""
    if chosen is not None and not isinstance(chosen, _native.Device):
        raise RaddleArgumentError(f"expected a device such as Device(cuda), but got {chosen!r}")
    return chosen or _native.entered_device() or _default_device()


def _default_device() -> _native.Device:
    with lock:
        if _device is None:
            init()
        assert _device is not None
        return _device


def compile_for(target: _native.Device) -> None:
    """Notes that the device is about to get a kernel."""
    if not target._options.has_defaults_of(_default_device()._options):
        raise RaddleRuntimeError(f"init() has changed the default types since {target} was made; make it again")
    _in_use.add(target)


class RaddleDeviceMismatchError(RaddleArgumentError):
    """The kernel being traced uses cells on another device."""

    theirs: _native.Device


def check_capture(theirs: _native.Device) -> None:
    """Comes before a kernel uses memory that is not an argument, so that it can be traced again for that device."""
    if _native.is_tracing() and theirs != (ours := device()):
        error = RaddleDeviceMismatchError(
            f"this is on {theirs}, but the kernel also uses a different device, {ours}; copy it with copy_from"
        )
        error.theirs = theirs
        raise error


def own(resource: Resource) -> None:
    """Has the next `reset` discard the resource."""
    with lock:
        _default_device()
        _resources[id(resource)] = resource


def resources() -> list[Resource]:
    return list(_resources.values())


def resolve(dtype: object) -> DataType:
    if isinstance(dtype, DataType):
        return dtype
    if dtype is float:
        return cfg.default_fp
    if dtype is int:
        return cfg.default_ip
    if dtype is complex:
        return complex128 if cfg.default_fp is f64 else complex64
    if dtype is bool:
        return u1
    raise RaddleTypeError(f"expected a scalar type such as f32, but got {dtype!r}")
