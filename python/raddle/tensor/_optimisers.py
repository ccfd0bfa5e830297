"""Gradient descent."""

from collections.abc import Callable, Mapping
from typing import Any

from raddle.tensor import _learning
from raddle.tensor._core import Tensor
from raddle.tensor._nests import leaves, leaves_like, rebuilt


class Optimiser:
    """Updates its parameters in place. They are a tensor, or lists, tuples and dicts of them."""

    def __init__(self, parameters: Any, native: _learning.Optimiser) -> None:
        self._nest = rebuilt(parameters, iter(leaves(parameters)))
        self._native = native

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
        self._native.step(leaves_like(self._nest, gradients))

    def minimise(self, function: Callable[..., Tensor], /, *arguments: Any, **keywords: Any) -> Tensor:
        """A step down `function(parameters, ...)`. Gives its value from before the step."""
        return self._native.minimise(lambda inputs: function(rebuilt(self._nest, iter(inputs)), *arguments, **keywords))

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
        super().__init__(parameters, _learning.sgd(leaves(parameters), lr, momentum, weight_decay, nesterov))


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
        super().__init__(parameters, _learning.adam(leaves(parameters), lr, *betas, eps, weight_decay, decoupled))
