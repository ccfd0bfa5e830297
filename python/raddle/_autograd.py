"""Where Raddle's gradients meet PyTorch's."""

import contextlib
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any

from raddle import _dlpack, _native, _runtime
from raddle._creation import from_dlpack
from raddle._ndarray import Ndarray
from raddle.errors import RaddleArgumentError

_GRADIENT = _native.Derivative.gradient
_thread = threading.local()


def is_tensor(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def _ordered_with(tensors: Sequence[Any]) -> contextlib.AbstractContextManager[None]:
    on_gpu = [tensor for tensor in tensors if tensor.is_cuda]
    return _dlpack.ordered_with(_dlpack.current_stream(on_gpu[0])) if on_gpu else contextlib.nullcontext()


def _empty_twin(tensor: Any) -> Any:
    """A gradient has the strides of its array."""
    return tensor.detach().new_empty_strided(tensor.shape, tensor.stride())


class Tensors:
    """The gradients of the tensors that this thread's tape has seen, which must outlive it."""

    def __init__(self) -> None:
        self.gradients: dict[int, Any] = {}
        _thread.tensors = self

    def ordered(self) -> contextlib.AbstractContextManager[None]:
        return _ordered_with(list(self.gradients.values()))

    def close(self) -> None:
        _thread.tensors = None


def gradient_of(tensor: Any, is_adjoint: bool) -> Any:
    """For an argument that requires a gradient: where a tape or an adjoint adds to it, or None if there is neither."""
    tensors = getattr(_thread, "tensors", None)
    if tensors is None and not is_adjoint:
        return None
    if not tensor.is_leaf:
        raise RaddleArgumentError("a tape cannot see how PyTorch made this tensor; use ad.torch_function")
    if tensor.is_cuda and _dlpack.own_device()[0] != _dlpack.CUDA:
        raise RaddleArgumentError("a tensor on the GPU can be differentiated only on CUDA")
    if tensor.grad is None:
        tensor.grad = _empty_twin(tensor).zero_()
    if tensors is not None:
        tensors.gradients[id(tensor.grad)] = tensor.grad
    return tensor.grad


def seed(loss: Any) -> None:
    if loss.numel() != 1 or not loss.requires_grad:
        raise RaddleArgumentError("a tape's loss must be a single scalar that requires a gradient")
    gradient_of(loss, True).fill_(1)


def _lend_gradient(array: Ndarray, gradient: Any) -> None:
    _native.set_derivative(array._view(), _GRADIENT, _dlpack.share(gradient, len(array.element_shape)))
    vars(array).pop("grad", None)  # It would still be the one lent before.


def torch_function(
    steps: Callable[..., object], outputs: Callable[..., Any], dtypes: Sequence[Any] = ()
) -> Callable[..., Any]:
    """Makes a kernel, or a function that launches several, a differentiable function of PyTorch's.

    `outputs(*inputs)` makes the tensor or tensors to return, and `steps(*inputs, *outputs)` fills them. It gets each
    tensor as an ndarray that shares its memory. `dtypes` has the vector or matrix type of each argument, or None.
    """
    import torch

    class Function(torch.autograd.Function):  # type: ignore[misc,unused-ignore]
        @staticmethod
        def forward(context: Any, *inputs: Any) -> Any:
            made = outputs(*inputs)
            results = (made,) if is_tensor(made) else tuple(made)
            arguments = [*inputs, *results]
            tensors = [argument for argument in arguments if is_tensor(argument)]
            wanted = [
                *context.needs_input_grad,
                *(result.is_floating_point() or result.is_complex() for result in results),
            ]
            context.arrays, context.input_count = {}, len(inputs)
            for number, argument in enumerate(arguments):
                if is_tensor(argument):
                    arguments[number] = from_dlpack(argument, dtypes[number] if number < len(dtypes) else None)
                if wanted[number]:
                    # A stand-in, never touched: each backward pass brings its own.
                    _lend_gradient(arguments[number], _empty_twin(argument))
                    context.arrays[number] = arguments[number], argument.detach()
            tape = _native.Tape(_runtime.device(), _native.TapeOptions(False, False, False, [], 0))
            try:
                with _ordered_with(tensors):
                    steps(*arguments)
            finally:
                tape.stop()
            context.tape = tape
            context.save_for_backward(*tensors)
            return made if is_tensor(made) else results

        @staticmethod
        @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator,unused-ignore]
        def backward(context: Any, *seeds: Any) -> tuple[Any, ...]:
            tensors = context.saved_tensors  # Raises if one has been changed since.
            gradients = {}
            for number, (array, tensor) in context.arrays.items():
                gradient, output = _empty_twin(tensor), number - context.input_count
                gradients[number] = gradient.copy_(seeds[output]) if output >= 0 else gradient.zero_()
                _lend_gradient(array, gradient)
            with _ordered_with(tensors):
                _native.clear_derivatives(_runtime.device(), _GRADIENT)
                context.tape.backward()
            return tuple(gradients.get(number) for number in range(context.input_count))

    def call(*inputs: Any) -> Any:
        # The cells of an expanded tensor share memory, and its gradient's must not.
        return Function.apply(*(x.contiguous() if is_tensor(x) and 0 in x.stride() else x for x in inputs))

    return call
