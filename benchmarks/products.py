#!/usr/bin/env python3
"""Products of tensors, beside NumPy's BLAS on the CPU or PyTorch's cuBLAS on a GPU, with tf32 off. Every result is
checked against the peer's. It fails if the largest square product of a type misses its goal."""

import argparse
import sys
import time

import numpy as np
from primitives import NumPy, PyTorch, Step, seconds

import raddle as ti
import raddle.tensor as xp

#: The peer's time over Raddle's.
GOALS = {("cpu", "float32"): 0.9, ("cuda", "float32"): 0.8, ("cuda", "float16"): 0.55}


def measure(peer: NumPy, dtype: str, rows: int, depth: int, columns: int, is_transposed: bool) -> tuple[float, float]:
    """Our seconds and the peer's."""
    random = np.random.default_rng(0)
    shapes = (rows, depth), (columns, depth) if is_transposed else (depth, columns)
    operands = [random.standard_normal(shape, np.float32).astype(dtype) for shape in shapes]
    (a, b), (c, d) = map(xp.asarray, operands), map(peer.array, operands)
    if is_transposed:
        b, d = b.T, d.T
    wanted = peer.result(c @ d)
    np.testing.assert_allclose(np.asarray(a @ b), wanted, rtol=0, atol=2e-3 * np.abs(wanted).max())

    def best(step: Step, wait: Step) -> float:
        # The other side's threads spin for a while after their last work.
        time.sleep(0.1 * (ti.cfg.arch == ti.cpu))
        steps = max(1, int(0.01 / seconds(step, wait, 1)))
        return min(seconds(step, wait, steps) for _ in range(2))

    turns = [(best(lambda: xp.realise(a @ b), ti.sync), best(lambda: c @ d, peer.wait)) for _ in range(3)]
    return tuple(np.min(turns, axis=0))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", default="cpu", choices=["cpu", "cuda", "vulkan"])
    arch = parser.parse_args().arch
    ti.init(getattr(ti, arch), enable_fallback=False)
    peer, side, dtypes = (NumPy(), 2048, ["float32"]) if arch == "cpu" else (PyTorch(), 4096, ["float32", "float16"])
    cases = [
        (side, side, side, False),
        (side // 2, side // 2, side // 2, True),
        (1000, 1000, 1000, False),
        (256, 256, 256, False),
        (64, 65536, 64, False),
    ]
    print(f"{'GFLOP/s':34}{'Raddle':>10}{type(peer).__name__:>10}")
    missed = False
    for dtype in dtypes:
        for rows, depth, columns, is_transposed in cases:
            ours, theirs = measure(peer, dtype, rows, depth, columns, is_transposed)
            work, name = 2e-9 * rows * depth * columns, f"{dtype} {rows}x{depth}x{columns}{' b.T' * is_transposed}"
            print(f"{name:34}{work / ours:10.0f}{work / theirs:10.0f}{theirs / ours:7.2f}x", flush=True)
            missed |= rows == side and theirs / ours < GOALS.get((arch, dtype), 0)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
