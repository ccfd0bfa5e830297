"""Automatic differentiation of kernels, in reverse and forward mode."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from raddle import _autograd, _native, _runtime
from raddle._autograd import torch_function
from raddle._storage import Storage
from raddle.errors import RaddleArgumentError, RaddleRuntimeError

__all__ = [
    "FwdMode", "Tape", "clear_all_gradients", "grad_for", "grad_replaced", "hessian_times", "no_grad", "torch_function",
]  # fmt: skip

Function = Callable[..., Any]
_GRADIENT, _DUAL = _native.Derivative.gradient, _native.Derivative.dual


def _view_of(cells: object, role: str) -> _native.View:
    if not isinstance(cells, Storage):
        raise RaddleArgumentError(f"{role} must be a field or an ndarray, but got {type(cells).__name__}")
    return cells._view()


def _view_with(kind: _native.Derivative, cells: object, role: str) -> _native.View:
    view = _view_of(cells, role)
    if _native.find_derivative(view, kind) is None:
        word = "grad" if kind is _GRADIENT else "dual"
        raise RaddleArgumentError(
            f"{role} has no {kind.name}; make it of floats with needs_{word}=True, or call root.lazy_{word}()"
        )
    return view


def _enter_device_of(view: _native.View | None) -> contextlib.ExitStack:
    """So that custom gradients, and kernels that have no cells, are on the device that is being followed."""
    scope = contextlib.ExitStack()
    if view is not None and view.device != _runtime.device():
        scope.enter_context(view.device)
    return scope


def _scalars(values: ArrayLike) -> NDArray[np.float64]:
    return np.array(values, np.float64).ravel()


class Tape:
    """Records the kernels, fills and copies of a `with` block, and at its end runs them backwards. Then `x.grad` is
    the derivative of the loss by what `x` held at the start, and every field holds what the block left in it.

    `validation` looks for races and missing gradients; `grad_check` compares the gradients of those fields with finite
    differences; `checkpointing` trades a second forward run for far less memory.
    """

    def __init__(
        self,
        loss: Any = None,
        clear_gradients: bool = True,
        validation: bool = False,
        grad_check: Storage | Iterable[Storage] | None = None,
        *,
        checkpointing: bool = False,
        max_bytes: int = 0,
    ) -> None:
        self.loss = loss
        #: The device memory that it took, once the block has ended.
        self.bytes = 0
        fields = grad_check or ()
        if isinstance(fields, Storage) or not isinstance(fields, Iterable):
            fields = [fields]
        checked = [_view_with(_GRADIENT, field, "what grad_check lists") for field in fields]
        self._options = _native.TapeOptions(
            bool(clear_gradients), bool(checkpointing), bool(validation), checked, max_bytes
        )
        self._native: _native.Tape | None = None
        self._device = contextlib.ExitStack()

    def _discard(self) -> None:
        if self._native is not None:
            self._native = None
            self._tensors.close()

    def __enter__(self) -> Self:
        if self._native is not None:
            raise RaddleRuntimeError("this tape is already recording")
        _runtime.own(self)
        is_ours = self.loss is not None and not _autograd.is_tensor(self.loss)
        target = _view_with(_GRADIENT, self.loss, "the loss") if is_ours else _runtime.device()
        self._native = _native.Tape(target, self._options)
        self._device = _enter_device_of(target if isinstance(target, _native.View) else None)
        self._tensors = _autograd.Tensors()
        if _autograd.is_tensor(self.loss):
            self.loss.detach().zero_()
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        try:
            if kind is None and self._native is not None:
                if _autograd.is_tensor(self.loss):
                    _autograd.seed(self.loss)
                with self._tensors.ordered():
                    self._native.backward()
                self.bytes = self._native.bytes()
        finally:
            self._device.close()
            self._discard()


class FwdMode:
    """In a `with` block, kernels also work out the dual of what they write: its derivative along `seed`, which has a
    number for each scalar of `param`."""

    def __init__(self, loss: Any, param: Storage, seed: ArrayLike | None = None, clear_gradients: bool = True) -> None:
        self.loss, self.param, self.seed, self.clear_gradients = loss, param, seed, clear_gradients
        self._native: _native.ForwardMode | None = None
        self._device = contextlib.ExitStack()

    def _discard(self) -> None:
        self._native = None

    def __enter__(self) -> Self:
        parameter = _view_with(_DUAL, self.param, "the parameter")
        for loss in self.loss if isinstance(self.loss, list | tuple) else [self.loss]:
            _view_with(_DUAL, loss, "the loss")
        if self.seed is None and math.prod(self.param.shape + self.param.element_shape) != 1:
            raise RaddleArgumentError("a parameter with several scalars needs a seed, with a number for each")
        _runtime.own(self)
        seed = _scalars(1 if self.seed is None else self.seed)
        self._native = _native.ForwardMode(parameter, seed, bool(self.clear_gradients))
        self._device = _enter_device_of(parameter)
        return self

    def __exit__(self, *details: object) -> None:
        self._device.close()
        if self._native is not None:
            self._native = None
            self.param.dual.fill(0)


def hessian_times(body: Callable[[], object], loss: Storage, param: Storage, direction: ArrayLike) -> NDArray[Any]:
    """The Hessian of the loss that `body` computes, by `param`, times the direction. Gradients are left as by a tape,
    and `x.grad.dual` is the derivative of `x.grad` along the direction."""

    def steps() -> None:
        body()

    loss_view, parameter = _view_with(_GRADIENT, loss, "the loss"), _view_with(_GRADIENT, param, "the parameter")
    with _enter_device_of(loss_view):
        _native.hessian_times(loss_view, parameter, _scalars(direction), steps)
    product: NDArray[Any] = param.grad.dual.to_numpy()
    return product


def clear_all_gradients() -> None:
    """Zeroes the gradient of every field and ndarray."""
    for device in _runtime.devices_in_use():
        _native.clear_derivatives(device, _native.Derivative.gradient)


def _with_gradient(function: Function, find_gradient: Callable[[], Function | None]) -> Any:
    @functools.wraps(function)
    def run(*args: Any, **kwargs: Any) -> Any:
        results, gradient = [], find_gradient()

        def backward() -> None:
            assert gradient is not None
            gradient(*args, **kwargs)

        _native.with_gradient(
            _runtime.device(), lambda: results.append(function(*args, **kwargs)), gradient and backward
        )
        return results[0]

    return run


def grad_replaced(func: Function) -> Any:
    """A tape does not differentiate what the function launches, but calls its `grad_for` with the same arguments."""

    def missing(*args: Any, **kwargs: Any) -> None:
        raise RaddleRuntimeError(f"{func.__name__} is marked grad_replaced, but no function is its grad_for")

    replaced = _with_gradient(func, lambda: replaced.grad or missing)
    replaced.grad = None
    return replaced


def grad_for(primal: Any) -> Callable[[Function], Function]:
    """Marks the backward step of a `grad_replaced` function."""
    if getattr(primal, "grad", True) is not None:
        raise RaddleRuntimeError("grad_for takes a function that is marked grad_replaced, and has no gradient yet")

    def register(gradient: Function) -> Function:
        primal.grad = gradient
        return gradient

    return register


def no_grad(func: Function) -> Any:
    """A tape's backward pass leaves out what the function launches."""
    skipped = _with_gradient(func, lambda: None)
    skipped.grad = lambda *args, **kwargs: None
    return skipped
