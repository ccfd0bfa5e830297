"""Sharing memory with other libraries, and keeping in order with their CUDA streams."""

import contextlib
import functools
import operator
import sys
from collections.abc import Iterator
from typing import Any

from raddle import _native, _runtime
from raddle.errors import RaddleArgumentError, RaddleBufferError

CPU, CUDA, _PINNED, VULKAN, _MANAGED = 1, 2, 3, 7, 13
_LEGACY_STREAM, _NO_STREAM = 1, -1


def code_of(device: _native.Device) -> tuple[int, int]:
    """DLPack's kind and number for it."""
    if device._arch is _native.Arch.cuda:
        return CUDA, int(device._options.gpu)
    return VULKAN if device._arch is _native.Arch.vulkan else CPU, 0


def own_device() -> tuple[int, int]:
    return code_of(_runtime.device())


def _refuse_on_vulkan(device: _native.Device, cure: str) -> None:
    if device._arch is _native.Arch.vulkan:
        raise RaddleBufferError(f"memory cannot be shared on Vulkan; copy it with {cure}")


#: Reaches CUDA's arrays for a program that runs elsewhere.
_spare_gpu = functools.cache(_native.plain_gpu)


def current_stream(array: Any) -> int | None:
    """The stream that the array's library is now using, if we know how to ask. DLPack has no way."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and isinstance(array, torch.Tensor):
        return int(torch.cuda.current_stream(array.device).cuda_stream)
    if cupy and isinstance(array, cupy.ndarray):
        return int(cupy.cuda.get_current_stream().ptr)
    return None


def ask_for(array: Any) -> tuple[object, _native.Device | None, int | None]:
    """The array's capsule, the GPU that it is on if any, and the stream that we must wait for before we use it."""
    if (torch := sys.modules.get("torch")) and isinstance(array, torch.Tensor):
        if array.is_neg():
            raise RaddleBufferError("this tensor is negated lazily; pass resolve_neg() of it")
        array = array.detach() if array.requires_grad else array
    kind, number = array.__dlpack_device__()
    if kind in (CPU, _PINNED):
        return _capsule(array), None, None
    if kind not in (CUDA, _MANAGED):
        raise RaddleBufferError(f"arrays must be on the host or a CUDA GPU, not device {int(kind), number}")
    gpu = _runtime.device() if own_device() == (CUDA, number) else _spare_gpu(number)
    stream = current_stream(array)
    return _capsule(array, stream=_LEGACY_STREAM if stream is None else _NO_STREAM), gpu, stream


def _capsule(array: Any, **options: Any) -> object:
    try:
        return array.__dlpack__(max_version=(1, 0), **options)
    except TypeError:  # How the protocol says that a producer predates versions.
        return array.__dlpack__(**options)


def share(array: Any, element_rank: int) -> _native.View:
    """A view of another library's array, ready for our next launch."""
    if not hasattr(array, "__dlpack__"):
        raise RaddleArgumentError(f"expected an array with __dlpack__, but got {type(array).__name__}")
    device = _runtime.device()
    _refuse_on_vulkan(device, "from_numpy or from_torch")
    capsule, gpu, stream = ask_for(array)
    if (gpu is not None) != (own_device()[0] == CUDA):
        theirs, ours = ("GPU", "CPU") if gpu else ("CPU", "GPU")
        raise RaddleBufferError(f"the array is on the {theirs} and Raddle is on the {ours}; copy it there first")
    if stream is not None:
        _native.wait_for_stream(device, stream)
    return _native.View.from_capsule(capsule, device, element_rank)


def lend(view: _native.View, stream: int | None, max_version: tuple[int, int] | None, is_copy: bool) -> object:
    """A capsule, whose contents are ready for later work in the stream."""
    _refuse_on_vulkan(view.device, "to_numpy or to_torch")
    try:
        capsule = view.to_capsule(max_version is not None and max_version[0] >= 1, is_copy)
    except RaddleArgumentError as error:
        raise RaddleBufferError(f"cannot share this memory: {error}") from None
    if stream not in (None, _NO_STREAM):
        _native.make_stream_wait(view.device, _handle(stream))
    return capsule


def _handle(stream: Any) -> int:
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if not hasattr(handle, "__index__") or not 0 <= operator.index(handle) < 2**64:
        raise RaddleArgumentError(f"expected a PyTorch or CuPy stream, or a stream's handle, but got {stream!r}")
    return operator.index(handle)


@contextlib.contextmanager
def ordered_with(stream: Any) -> Iterator[None]:
    """Raddle's work in the block comes after what is already in the CUDA stream, and before what is added later."""
    device, handle = _runtime.device(), _handle(stream)
    _native.wait_for_stream(device, handle)
    try:
        yield
    finally:
        _native.make_stream_wait(device, handle)
