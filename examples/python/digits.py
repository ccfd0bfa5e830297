"""Trains a small convolutional network on scikit-learn's handwritten digits, and tests it on a fifth of them."""

import argparse

import numpy as np
from sklearn.datasets import load_digits

import raddle as ti
import raddle.tensor as xp

BATCH = 64
Weights = dict[str, xp.Tensor]


def new_weights() -> Weights:
    weights = {}
    for name, shape in {"edges": (16, 1, 3, 3), "hidden": (64, 16 * 4 * 4), "classes": (10, 64)}.items():
        weights[name] = xp.randn(shape) * (2 / np.prod(shape[1:])) ** 0.5
        weights[f"{name}.bias"] = xp.zeros(shape[0])
    return weights


def scores(weights: Weights, images: xp.Tensor, dropout: float = 0) -> xp.Tensor:
    x = xp.max_pool2d(xp.relu(xp.conv2d(images, weights["edges"], weights["edges.bias"], padding=1)), 2)
    x = xp.relu(xp.linear(xp.reshape(x, (len(x), -1)), weights["hidden"], weights["hidden.bias"]))
    return xp.linear(xp.dropout(x, dropout), weights["classes"], weights["classes.bias"])


def train(weights: Weights, images: xp.Tensor, labels: xp.Tensor, epochs: int) -> None:
    def loss(weights: Weights, rows: xp.Tensor) -> xp.Tensor:
        return xp.cross_entropy(scores(weights, images[rows], dropout=0.2), labels[rows])

    optimiser, random = xp.Adam(weights), np.random.default_rng(0)
    for epoch in range(epochs):
        optimiser.lr = 0.01 * (1 - epoch / epochs)
        order = xp.asarray(random.permutation(len(images)))
        for start in range(0, len(images) - BATCH + 1, BATCH):
            latest = optimiser.minimise(loss, order[start : start + BATCH])
        print(f"epoch {epoch + 1}: loss {latest:.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", choices=["cpu", "cuda", "vulkan"], default="cpu")
    parser.add_argument("--epochs", type=int, default=12)
    parser.add_argument("--output", help="a safetensors file for the weights")
    arguments = parser.parse_args()
    ti.init(getattr(ti, arguments.arch))

    digits = load_digits()
    order = np.random.default_rng(0).permutation(len(digits.target))
    images, labels = xp.asarray(digits.images[order, None] / 16, dtype=xp.float32), xp.asarray(digits.target[order])
    held_out = len(order) // 5

    weights = new_weights()
    train(weights, images[held_out:], labels[held_out:], arguments.epochs)
    guesses = xp.argmax(scores(weights, images[:held_out]), axis=1)
    print(f"accuracy on {held_out} digits that it has not seen: {xp.mean(guesses == labels[:held_out]):.1%}")
    if arguments.output:
        xp.save(arguments.output, weights)


if __name__ == "__main__":
    main()
