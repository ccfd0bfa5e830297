"""Tensors in safetensors files."""

import os
from collections.abc import Mapping

from raddle.errors import RaddleTypeError
from raddle.tensor import _learning
from raddle.tensor._core import Tensor
from raddle.tensor._dtypes import Device, device_or_default

Path = str | os.PathLike[str]


def save(path: Path, tensors: Mapping[str, Tensor], /, metadata: Mapping[str, str] | None = None) -> None:
    """An earlier file is replaced only once the new one is whole."""
    for given, kind, name in ((tensors, Tensor, "tensors"), (metadata or {}, str, "metadata")):
        if not isinstance(given, Mapping) or not all(isinstance(k, str) and isinstance(given[k], kind) for k in given):
            raise RaddleTypeError(f"{name} must be a dict from str to {kind.__name__}")
    _learning.save(os.fspath(path), dict(tensors), dict(metadata or {}))


def load(path: Path, /, *, device: Device | None = None) -> dict[str, Tensor]:
    return _learning.load(device_or_default(device), os.fspath(path))


def load_metadata(path: Path, /) -> dict[str, str]:
    return _learning.load_metadata(os.fspath(path))
