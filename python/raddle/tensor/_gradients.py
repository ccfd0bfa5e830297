"""Gradients of functions of tensors."""

from collections.abc import Callable, Sequence
from typing import Any

from raddle import _native, _runtime
from raddle._annotations import ndarray
from raddle._ndarray import ndarray_of
from raddle.tensor import _learning
from raddle.tensor._core import Tensor
from raddle.tensor._nests import leaves, rebuilt


def value_and_grad(function: Callable[..., Any]) -> Callable[..., tuple[Any, Any]]:
    """Makes a function that gives this one's result, and its gradient by the first argument.

    That argument is a tensor, or lists, tuples and dicts of them. The result is a tensor with one element, or a tuple
    that starts with one.
    """

    def differentiated(inputs: Any, /, *arguments: Any, **keywords: Any) -> tuple[Any, Any]:
        result: Any = None

        def objective(stand_ins: list[Tensor]) -> Any:
            nonlocal result
            result = function(rebuilt(inputs, iter(stand_ins)), *arguments, **keywords)
            return result[0] if isinstance(result, tuple) and result else result

        _, gradients = _learning.value_and_grad(objective, leaves(inputs))
        return result, rebuilt(inputs, iter(gradients))

    return differentiated


def grad(function: Callable[..., Any]) -> Callable[..., Any]:
    """As `value_and_grad`, without the value."""
    both = value_and_grad(function)
    return lambda *arguments, **keywords: both(*arguments, **keywords)[1]


def custom_gradient(value: Tensor, /, *dependences: tuple[Tensor, Callable[[Tensor, Tensor], Tensor]]) -> Tensor:
    """The same value, with a gradient of your own. Each dependence is an input, and a function from the result's
    gradient and the result to that input's gradient."""
    return _learning.custom_gradient(value, dependences)


def kernel_function(
    steps: Callable[..., object], outputs: Callable[..., Any], dtypes: Sequence[Any] = ()
) -> Callable[..., Any]:
    """Makes a kernel, or a function that launches several, a differentiable function of tensors.

    `outputs(*inputs)` makes the tensor or tensors to return, and `steps(*inputs, *outputs)` fills them. It gets each
    tensor as an ndarray that holds a copy. `dtypes` has the vector or matrix type of each argument, or None.
    """
    ranks = {place: ndarray(dtype)._element_rank for place, dtype in enumerate(dtypes)}

    def call(*inputs: Any) -> Any:
        made = outputs(*inputs)
        arguments = [*inputs, *leaves(made)]
        tensors = {place: (x, ranks.get(place, 0)) for place, x in enumerate(arguments) if isinstance(x, Tensor)}

        def run(arrays: list[_native.View]) -> None:
            array_at = dict(zip(tensors, map(ndarray_of, arrays), strict=True))
            with _runtime.device(arrays[0].device if arrays else None):  # Where custom gradients look for the tape.
                steps(*(array_at.get(place, x) for place, x in enumerate(arguments)))

        read = [tensor for place, tensor in tensors.items() if place < len(inputs)]
        return rebuilt(made, iter(_learning.apply_kernels(run, read, list(tensors.values())[len(read) :])))

    return call
