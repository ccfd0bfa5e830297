"""The layers whose arguments need more than a binding."""

from collections.abc import Callable
from typing import Any, Literal

from raddle.errors import RaddleArgumentError
from raddle.tensor import _learning
from raddle.tensor._core import Tensor
from raddle.tensor._creation import Integers, integers


def gelu(x: Tensor, /, approximate: Literal["none", "tanh"] = "none") -> Tensor:
    if approximate not in ("none", "tanh"):
        raise RaddleArgumentError(f"approximate must be 'none' or 'tanh', but is {approximate!r}")
    return _learning.gelu(x) if approximate == "none" else _learning.gelu_tanh(x)


def logsumexp(x: Tensor, /, *, axis: Integers | None = None, keepdims: bool = False) -> Tensor:
    return _learning.logsumexp(x, None if axis is None else integers(axis), keepdims)


def conv(
    x: Tensor,
    /,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Integers = 1,
    padding: Integers = 0,
    dilation: Integers = 1,
    groups: int = 1,
) -> Tensor:
    """Of (batch, inputs, space...) with (outputs, inputs of a group, window...). The window is not flipped."""
    return _learning.conv(x, weight, bias, integers(stride), integers(padding), integers(dilation), groups)


def max_pool(
    x: Tensor, /, kernel_size: Integers, stride: Integers = (), padding: Integers = 0, dilation: Integers = 1
) -> Tensor:
    """Of (batch, channels, space...). By default the stride is the window's size."""
    return _learning.max_pool(x, integers(kernel_size), integers(stride), integers(padding), integers(dilation))


def avg_pool(
    x: Tensor, /, kernel_size: Integers, stride: Integers = (), padding: Integers = 0, dilation: Integers = 1
) -> Tensor:
    """As `max_pool`. Padding counts as zeros."""
    return _learning.avg_pool(x, integers(kernel_size), integers(stride), integers(padding), integers(dilation))


def _of_space(axes: int, layer: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def checked(x: Tensor, /, *arguments: Any, **keywords: Any) -> Tensor:
        if isinstance(x, Tensor) and x.ndim != axes + 2:
            raise RaddleArgumentError(
                f"`{layer.__name__}{axes}d` takes a batch, channels and {axes} of space, not shape {x.shape}"
            )
        return layer(x, *arguments, **keywords)

    checked.__doc__ = layer.__doc__
    return checked


conv1d, conv2d, conv3d = (_of_space(axes, conv) for axes in (1, 2, 3))
max_pool1d, max_pool2d, max_pool3d = (_of_space(axes, max_pool) for axes in (1, 2, 3))
avg_pool1d, avg_pool2d, avg_pool3d = (_of_space(axes, avg_pool) for axes in (1, 2, 3))
