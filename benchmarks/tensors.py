#!/usr/bin/env python3
"""Tensor expressions, beside NumPy on the CPU, and beside PyTorch, eager and compiled, if that is installed. Each is
written out in the same way for every library, and every result is checked. A first call starts from empty caches."""

import argparse
import importlib.util
import os
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import raddle as ti
import raddle.tensor as xp


def gelu(m: Any, x: Any, gain: Any, bias: Any) -> Any:
    return 0.5 * x * (1 + m.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))


def softmax(m: Any, x: Any, gain: Any, bias: Any) -> Any:
    e = m.exp(x - getattr(m, "amax", m.max)(x, axis=-1, keepdims=True))
    return e / m.sum(e, axis=-1, keepdims=True)


def layer_norm(m: Any, x: Any, gain: Any, bias: Any) -> Any:
    centred = x - m.mean(x, axis=-1, keepdims=True)
    return centred / m.sqrt(m.mean(centred * centred, axis=-1, keepdims=True) + 1e-5) * gain + bias


def total(m: Any, x: Any, gain: Any, bias: Any) -> Any:
    return m.sum(x * x)


def column_sums(m: Any, x: Any, gain: Any, bias: Any) -> Any:
    return m.sum(x * x, axis=0)


def transposition(m: Any, x: Any, gain: Any, bias: Any) -> Any:
    return m.ascontiguousarray(x.T) if m is np else m.asarray(x.T, copy=True) if m is xp else x.T.contiguous()


def small_step(m: Any, x: Any, gain: Any, bias: Any) -> Any:
    """On a small batch, this measures the host: the gradient of a scaled tanh's squared error, and a damped step."""
    y = m.tanh(x * gain + bias)
    slope = (y - 0.5) * (1 - y * y)
    gradient = m.mean(slope * x, axis=0)
    return gain - 0.1 * gradient / (m.sqrt(m.mean(slope * slope, axis=0)) + 1e-3)


class Library:
    def __init__(self, module: Any, convert: Callable[[Any], Any], wait: Callable[[], Any] = lambda: None) -> None:
        self.module, self.convert, self.wait = module, convert, wait
        self.prepare: Callable[[Any], Any] = lambda function: function

    def measure(self, function: Any, arrays: list[Any], seconds: float) -> tuple[Any, float, float]:
        """The result, the time of the first call, and the least mean time of a batch of later ones."""
        arguments, call = [self.module, *map(self.convert, arrays)], self.prepare(function)

        def mean_time(count: int) -> float:
            self.wait()
            start = time.perf_counter()
            for _ in range(count):
                call(*arguments)
            self.wait()
            return (time.perf_counter() - start) / count

        first = mean_time(1)
        count = int(seconds / 5 / mean_time(1)) + 1
        best = min(mean_time(count) for _ in range(5))
        result = call(*arguments)
        return np.asarray(result.cpu() if hasattr(result, "cpu") else result), first, best


def realising(function: Any) -> Any:
    def call(*arguments: Any) -> xp.Tensor:
        result = function(*arguments)
        xp.realise(result)
        return result

    return call


def libraries(arch: str, compiles: bool) -> dict[str, Library]:
    found = {"raddle": Library(xp, xp.asarray, ti.sync)}
    found["raddle"].prepare = realising
    if arch == "cpu":
        found["numpy"] = Library(np, np.asarray)
    if importlib.util.find_spec("torch"):
        import torch

        device, wait = ("cpu", lambda: None) if arch == "cpu" else ("cuda", torch.cuda.synchronize)
        for name in ["torch", "torch.compile"][: 1 + compiles]:
            found[name] = Library(torch, lambda x: torch.from_numpy(x).to(device), wait)
        if compiles:
            found["torch.compile"].prepare = torch.compile
    return found


def main() -> None:
    functions = {f.__name__: f for f in (gelu, softmax, layer_norm, total, column_sums, transposition, small_step)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of {', '.join(functions)}")
    parser.add_argument("--arch", choices=["cpu", "cuda", "vulkan"], default="cpu")
    parser.add_argument("--rows", type=int, help="of 4,096 f32; by default 4,096 on the CPU and 16,384 on a GPU")
    parser.add_argument("--seconds", type=float, default=0.25, help="for each measurement")
    parser.add_argument("--no-compile", action="store_true", help="leave out torch.compile")
    options = parser.parse_args()
    ti.init(getattr(ti, options.arch), enable_fallback=False, offline_cache=False)
    everyone = libraries(options.arch, not options.no_compile)
    rows = options.rows or (4096 if options.arch == "cpu" else 16384)
    large = np.random.default_rng(0).standard_normal((rows, 4096), np.float32)

    print(f"{ti.cfg.device_name}, {rows} x 4096 f32. Milliseconds, and each peer's time over Raddle's.")
    for name in options.names or functions:
        x = large[:64, :128].copy() if name == "small_step" else large
        measured = {
            who: one.measure(functions[name], [x, x[0], x[1]], options.seconds) for who, one in everyone.items()
        }
        ours, our_first, our_time = measured.pop("raddle")
        line = f"{name:14} raddle {our_time * 1e3:7.3f}, first {our_first * 1e3:4.0f}"
        for who, (theirs, first, seconds) in measured.items():
            step = ours.size >> 20 | 1
            np.testing.assert_allclose(ours.flat[::step], theirs.flat[::step], rtol=1e-3, atol=1e-5, err_msg=name)
            line += f" | {who} {seconds * 1e3:7.3f} ({seconds / our_time:.2f}x)"
            if who == "torch.compile":
                line += f", first {first * 1e3:5.0f} ({first / our_first:.0f}x)"
        print(line, flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(TORCHINDUCTOR_CACHE_DIR=cache, TRITON_CACHE_DIR=cache, CUDA_CACHE_DISABLE="1")
        main()
