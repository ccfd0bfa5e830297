"""Copies to and from PyTorch's tensors, which stay on the GPU if both sides are there."""

from typing import Any

from raddle import _dlpack
from raddle._storage import Storage
from raddle.errors import RaddleArgumentError


def _dtype_of(storage: Storage) -> Any:
    import torch

    return getattr(torch, "bfloat16" if str(storage.dtype) == "bf16" else storage.dtype._numpy.name)


def _both_on_gpu(storage: Storage, device: Any) -> bool:
    kind, number = storage.__dlpack_device__()
    return kind == _dlpack.CUDA and device.type == "cuda" and device.index in (None, number)


def to_torch(storage: Storage, device: Any) -> Any:
    import torch

    shape, dtype = storage.shape + storage.element_shape, _dtype_of(storage)
    if device is None or not _both_on_gpu(storage, torch.device(device)):
        return torch.as_tensor(Storage.to_numpy(storage), dtype=dtype, device=device)
    tensor = torch.empty(shape, dtype=dtype, device=f"cuda:{storage.__dlpack_device__()[1]}")
    with storage.device, _dlpack.ordered_with(_dlpack.current_stream(tensor)):
        _dlpack.share(tensor, len(storage.element_shape)).assign(storage._view())
    return tensor


def from_torch(storage: Storage, tensor: Any) -> None:
    if not hasattr(tensor, "detach"):
        raise RaddleArgumentError(f"expected a PyTorch tensor, but got {type(tensor).__name__}")
    if not _both_on_gpu(storage, tensor.device) or storage._view().is_virtual:  # `assign` would activate every cell.
        storage.from_numpy((tensor.float() if str(tensor.dtype) == "torch.bfloat16" else tensor).numpy(force=True))
        return
    shape = storage._shape_for(tuple(tensor.shape))
    source = tensor.detach().resolve_conj().resolve_neg().to(_dtype_of(storage)).reshape(shape)
    with storage.device, _dlpack.ordered_with(_dlpack.current_stream(source)):
        storage._view().assign(_dlpack.share(source, len(storage.element_shape)))
