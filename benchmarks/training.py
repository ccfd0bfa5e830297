#!/usr/bin/env python3
"""Times a training step of a small MLP and of a small CNN, in Raddle and in PyTorch's eager mode with its defaults.

Both start from the same weights and take the same batches. It fails unless their losses agree.
"""

import argparse
import itertools
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

import raddle as ti
import raddle.tensor as xp

BATCHES = 4
COMPARED_STEPS = 8
ROUNDS = 15
STEPS_IN_A_ROUND = 20
LEARNING_RATE = 1e-3

Step = Callable[[], Any]


def mlp(nn: Any, layers: list[Any], x: Any) -> Any:
    for layer in layers[:-1]:
        x = nn.relu(nn.linear(x, *layer))
    return nn.linear(x, *layers[-1])


def cnn(nn: Any, layers: list[Any], x: Any) -> Any:
    for layer in layers[:-1]:
        x = nn.max_pool2d(nn.relu(nn.conv2d(x, *layer, padding=1)), 2)
    return nn.linear((xp if nn is xp else torch).reshape(x, (len(x), -1)), *layers[-1])


# The model, the shape of a batch, and the shape of each weight.
WORKLOADS = {
    "mlp": (mlp, (128, 784), [(256, 784), (128, 256), (10, 128)]),
    "cnn": (cnn, (64, 1, 28, 28), [(16, 1, 3, 3), (32, 16, 3, 3), (10, 32 * 7 * 7)]),
}


def raddle_step(model: Any, weights: list[Any], batches: list[Any]) -> Step:
    layers = [[xp.asarray(array) for array in layer] for layer in weights]
    feed = itertools.cycle([[xp.asarray(array) for array in batch] for batch in batches])
    optimiser = xp.Adam(layers, LEARNING_RATE)
    return lambda: optimiser.minimise(lambda layers, x, y: xp.cross_entropy(model(xp, layers, x), y), *next(feed))


def torch_step(model: Any, weights: list[Any], batches: list[Any], device: str) -> Step:
    layers = [[torch.tensor(array, device=device, requires_grad=True) for array in layer] for layer in weights]
    feed = itertools.cycle([[torch.tensor(array, device=device) for array in batch] for batch in batches])
    optimiser = torch.optim.Adam(itertools.chain(*layers), LEARNING_RATE)

    def step() -> Any:
        x, y = next(feed)
        optimiser.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(torch.nn.functional, layers, x), y)
        loss.backward()
        optimiser.step()
        return loss

    return step


def seconds_a_step(step: Step) -> float:
    step().item()
    start = time.perf_counter()
    for _ in range(STEPS_IN_A_ROUND):
        loss = step()
    loss.item()  # This waits for all that was launched.
    return (time.perf_counter() - start) / STEPS_IN_A_ROUND


def compare(name: str, arch: str) -> bool:
    model, batch, shapes = WORKLOADS[name]
    random = np.random.default_rng(0)
    weights = [
        (random.standard_normal(shape, np.float32) / np.float32(np.prod(shape[1:]) ** 0.5), np.zeros(shape[0], "f"))
        for shape in shapes
    ]
    batches = [(random.standard_normal(batch, np.float32), random.integers(0, 10, batch[0])) for _ in range(BATCHES)]
    steps = raddle_step(model, weights, batches), torch_step(model, weights, batches, arch)

    ours, theirs = ([step().item() for _ in range(COMPARED_STEPS)] for step in steps)
    before = xp.statistics().launches
    steps[0]()
    kernels = xp.statistics().launches - before
    rounds = [[seconds_a_step(step) for step in steps] for _ in range(ROUNDS)]
    our_time, their_time = map(statistics.median, zip(*rounds, strict=True))
    print(
        f"{name}: Raddle {our_time * 1e3:.3f} ms in {kernels} kernels, PyTorch {their_time * 1e3:.3f} ms: "
        f"{their_time / our_time:.2f} times as fast. The loss at step {COMPARED_STEPS} is {ours[-1]:.5f} "
        f"and {theirs[-1]:.5f}"
    )
    return np.allclose(ours, theirs, rtol=5e-3)  # On a GPU, PyTorch's convolutions round to tf32.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--only", choices=WORKLOADS)
    arguments = parser.parse_args()
    ti.init(getattr(ti, arguments.arch), enable_fallback=False)
    print(f"{ti.cfg.device_name}, PyTorch {torch.__version__}")
    if wrong := [name for name in WORKLOADS if arguments.only in (None, name) and not compare(name, arguments.arch)]:
        sys.exit(f"the losses differ for {', '.join(wrong)}")


if __name__ == "__main__":
    main()
