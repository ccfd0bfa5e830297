"""Gradient descent."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from raddle.tensor import _learning
from raddle.tensor._core import Tensor
from raddle.tensor._nests import leaves, leaves_like, paths, rebuilt


class Optimiser:
    """Updates its parameters in place. They are a tensor, or lists, tuples and dicts of them."""

    def __init__(self, parameters: Any, make: Callable[[list[Tensor]], _learning.Optimiser]) -> None:
        tensors = leaves(parameters)
        self._nest = rebuilt(parameters, iter(tensors))
        # The state numbers the parameters, so their order must not be that of a dict, which a file does not keep.
        self._order = sorted(range(len(tensors)), key=paths(parameters).__getitem__)
        self._places = np.argsort(self._order).tolist()  # The inverse of that order.
        self._native = make([tensors[number] for number in self._order])

    @property
    def lr(self) -> float:
        """The learning rate. Changing it compiles nothing."""
        return self._native.learning_rate

    @lr.setter
    def lr(self, rate: float) -> None:
        self._native.learning_rate = rate

    @property
    def steps(self) -> int:
        return self._native.steps

    def step(self, gradients: Any, /) -> None:
        tensors = leaves_like(self._nest, gradients)
        self._native.step([tensors[number] for number in self._order])

    def minimise(self, function: Callable[..., Tensor], /, *arguments: Any, **keywords: Any) -> Tensor:
        """A step down `function(parameters, ...)`. Gives its value from before the step."""

        def objective(inputs: list[Tensor]) -> Tensor:
            return function(rebuilt(self._nest, map(inputs.__getitem__, self._places)), *arguments, **keywords)

        return self._native.minimise(objective)

    def state(self) -> dict[str, Tensor]:
        """What it remembers of earlier steps, for `save`."""
        return self._native.state()

    def restore(self, state: Mapping[str, Tensor], /) -> None:
        """Other names are ignored, so one file may hold the parameters too."""
        self._native.restore(state)


class SGD(Optimiser):
    def __init__(
        self, parameters: Any, lr: float = 1e-3, *, momentum: float = 0, weight_decay: float = 0, nesterov: bool = False
    ) -> None:
        super().__init__(parameters, lambda tensors: _learning.sgd(tensors, lr, momentum, weight_decay, nesterov))


class Adam(Optimiser):
    """If `decoupled`, weight decay shrinks the parameter itself, as in AdamW. Otherwise it adds to the gradient."""

    def __init__(
        self,
        parameters: Any,
        lr: float = 1e-3,
        *,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        decoupled: bool = False,
    ) -> None:
        super().__init__(parameters, lambda tensors: _learning.adam(tensors, lr, *betas, eps, weight_decay, decoupled))
