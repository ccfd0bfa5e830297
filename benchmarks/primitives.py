#!/usr/bin/env python3
"""The device-wide algorithms and the matrix product of examples/python/matmul.py, beside PyTorch on CUDA or NumPy on
the CPU. Every result is checked against the peer's. On CUDA it fails if a ratio misses its goal."""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import raddle as ti

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples" / "python"))
import matmul

#: The peer's time over Raddle's.
GOALS = {"reduce": 1 / 1.1, "scan": 1 / 1.1, "sort": 1 / 1.3, "matmul": 0.5}
Step = Callable[[], Any]


class NumPy:
    """Its f16 product uses no BLAS, so it multiplies the same numbers as f32."""

    array = result = staticmethod(np.asarray)

    def wait(self) -> None: ...

    def reduce(self, x: Any) -> Step:
        return x.sum

    def scan(self, x: Any) -> Step:
        out = np.empty_like(x)
        return lambda: np.cumsum(x, out=out)

    def compact(self, x: Any, flags: Any) -> Step:
        return lambda: x[flags]

    def sort(self, x: Any) -> Step:
        return lambda: np.argsort(x, kind="stable")

    def matmul(self, a: Any, b: Any) -> Step:
        a, b = a.astype(np.float32), b.astype(np.float32)
        return lambda: a @ b


class PyTorch(NumPy):
    def __init__(self) -> None:
        import torch

        self.torch, self.wait = torch, torch.cuda.synchronize
        self.array = lambda x: torch.from_numpy(x).cuda()
        self.result = lambda x: x.cpu().numpy() if torch.is_tensor(x) else x

    def reduce(self, x: Any) -> Step:
        return lambda: x.sum().item()

    def scan(self, x: Any) -> Step:
        out = self.torch.empty_like(x)
        return lambda: self.torch.cumsum(x, 0, out=out)

    def sort(self, x: Any) -> Step:
        return lambda: self.torch.sort(x, stable=True).indices

    def matmul(self, a: Any, b: Any) -> Step:
        return lambda: a @ b


def field_of(cells: np.ndarray, dtype: Any = ti.f32) -> Any:
    field = ti.field(dtype, cells.shape)
    field.from_numpy(cells)
    return field


def cases(peer: NumPy, count: int, side: int) -> Iterator[tuple[str, Step, Step, Step]]:
    """Each has a name, our step, the peer's, and a function that gives our result."""
    random = np.random.default_rng(0)
    numbers = random.standard_normal(count, np.float32)
    x, theirs, out = field_of(numbers), peer.array(numbers), ti.field(ti.f32, count)
    yield "reduce", lambda: ti.algorithms.reduce(x), peer.reduce(theirs), lambda: ti.algorithms.reduce(x)
    yield "scan", lambda: ti.algorithms.scan(x, out=out), peer.scan(theirs), out.to_numpy

    flags = field_of(numbers > 0, ti.u8)
    yield (
        "compact",
        lambda: ti.algorithms.compact(x, flags, out),
        peer.compact(theirs, peer.array(numbers > 0)),
        lambda: out.to_numpy()[: np.count_nonzero(numbers > 0)],
    )

    order = ti.field(ti.i32, count)

    @ti.kernel
    def start_sort() -> None:
        for i in x:
            out[i], order[i] = x[i], i

    def sort() -> None:
        start_sort()
        ti.algorithms.parallel_sort(out, order)

    yield "sort", sort, peer.sort(theirs), order.to_numpy

    operands = random.standard_normal((2, side, side), np.float32).astype(np.float16)
    a, b, c = *(field_of(operand, ti.f16) for operand in operands), ti.field(ti.f16, (side, side))
    multiply = matmul.multiplier(matmul.best_tiling())
    yield "matmul", lambda: multiply(a, b, c), peer.matmul(*map(peer.array, operands)), c.to_numpy


def seconds(step: Step, wait: Callable[[], None], steps: int) -> float:
    wait()
    began = time.perf_counter()
    for _ in range(steps):
        step()
    wait()
    return (time.perf_counter() - began) / steps


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", default="cpu", choices=["cpu", "cuda", "vulkan"])
    arch = parser.parse_args().arch
    ti.init(getattr(ti, arch), enable_fallback=False)
    peer, power, side, steps = (NumPy(), 22, 1024, 1) if arch == "cpu" else (PyTorch(), 26, 4096, 20)

    print(f"2^{power} f32 values, sorted with their indices; f16 matrices of side {side}; ms, best of 7 in turn")
    print(f"{'':10}{'Raddle':>10}{type(peer).__name__:>10}")
    missed = False
    for name, our_step, their_step, our_result in cases(peer, 1 << power, side):
        our_step()
        wanted = peer.result(their_step())
        allowed = 0 if name in ("compact", "sort") else 2e-3 * np.abs(wanted).max()
        np.testing.assert_allclose(our_result(), wanted, rtol=0, atol=allowed, err_msg=name)
        turns = [(seconds(our_step, ti.sync, steps), seconds(their_step, peer.wait, steps)) for _ in range(7)]
        ours, theirs = np.min(turns, axis=0)
        print(f"{name:10}{ours * 1e3:10.4g}{theirs * 1e3:10.4g}{theirs / ours:7.2f}x")
        missed |= arch == "cuda" and theirs / ours < GOALS.get(name, 0)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
