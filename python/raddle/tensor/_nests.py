"""A nest is a tensor, or a list, tuple or dict of nests. C++ sees only its tensors, in order."""

from collections.abc import Iterator
from typing import Any

from raddle._struct import sequence_like
from raddle.errors import RaddleArgumentError, RaddleTypeError
from raddle.tensor._core import Tensor


def leaves(nest: Any) -> list[Tensor]:
    if isinstance(nest, Tensor):
        return [nest]
    if not isinstance(nest, dict | list | tuple):
        raise RaddleTypeError(f"expected a tensor, or lists, tuples and dicts of them, but got {type(nest).__name__}")
    return [leaf for part in (nest.values() if isinstance(nest, dict) else nest) for leaf in leaves(part)]


def paths(nest: Any) -> list[tuple[int | str, ...]]:
    """The keys and positions that lead to each leaf."""
    if isinstance(nest, Tensor):
        return [()]
    parts = [(str(key), part) for key, part in nest.items()] if isinstance(nest, dict) else enumerate(nest)
    return [(step, *path) for step, part in parts for path in paths(part)]


def leaves_like(model: Any, nest: Any) -> list[Tensor]:
    """In the model's order, since two equal dicts may differ in theirs."""
    if isinstance(model, Tensor) and len(found := leaves(nest)) == 1:
        return found
    if isinstance(model, dict) and isinstance(nest, dict) and model.keys() == nest.keys():
        return [leaf for key in model for leaf in leaves_like(model[key], nest[key])]
    if isinstance(model, list | tuple) and isinstance(nest, list | tuple) and len(model) == len(nest):
        return [leaf for ours, theirs in zip(model, nest, strict=True) for leaf in leaves_like(ours, theirs)]
    raise RaddleArgumentError("the gradients must be nested as the parameters are")


def rebuilt(model: Any, tensors: Iterator[Tensor]) -> Any:
    if isinstance(model, Tensor):
        return next(tensors)
    if isinstance(model, dict):
        return {key: rebuilt(part, tensors) for key, part in model.items()}
    return sequence_like(model, [rebuilt(part, tensors) for part in model])
