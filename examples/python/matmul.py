"""A tiled product of f16 matrices: tensor cores on CUDA, cooperative matrices on Vulkan, SIMD lanes on the CPU.

python examples/python/matmul.py [--arch cpu|cuda|vulkan] [--size 1024]
"""

import argparse
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import raddle as ti

simt = ti.simt


def padding() -> int:
    """Eight rows must start in different banks of shared memory. On CUDA, Raddle sees to that by swizzling."""
    return 8 if ti.cfg.arch == ti.vulkan else 0


class Tiling(NamedTuple):
    #: The part of the result that a block makes, and how much of the shared axis it takes at a step: a multiple of 32.
    rows: int
    columns: int
    depth: int
    #: How many steps' operands are in shared memory, or on their way there.
    stages: int
    #: The side of the square that a subgroup makes.
    side: int

    def shared_bytes(self) -> int:
        return 2 * self.stages * (self.rows * (self.depth + padding()) + self.depth * (self.columns + padding()))


def best_tiling() -> Tiling:
    """The largest that leaves a little shared memory free, for storing the result."""
    choices = Tiling(128, 256, 64, 3, 64), Tiling(128, 128, 32, 2, 64), Tiling(32, 32, 32, 2, 16)
    return next(tiling for tiling in choices if tiling.shared_bytes() <= simt.properties().shared_bytes - 8192)


def multiplier(tiling: Tiling) -> Callable[[Any, Any, Any], None]:
    """A kernel that sets the field `c` to `a @ b`. The tiling must divide their shapes."""
    rows, columns, depth, stages, side = tiling
    lanes = simt.subgroup.group_size()
    slices = depth // 16

    @ti.func
    def fetch(near: ti.template(), far: ti.template(), step: int, stage: int, k: ti.template()) -> None:
        """Starts to copy one of `slices` bands of each operand of a step."""
        band = ti.static(rows // slices)
        simt.copy_async(
            near[0][stage, :, :].slice(k * band, band), far[0].slice(k * band, band).slice(step * depth, depth, axis=1)
        )
        simt.copy_async(near[1][stage, :, :].slice(k * 16, 16), far[1].slice(step * depth + k * 16, 16))

    @ti.kernel
    def multiply(a: ti.template(), b: ti.template(), c: ti.template()) -> None:
        steps = ti.static(a.shape[1] // depth)
        grid = ti.static(c.shape[0] // rows, c.shape[1] // columns)
        for block, thread in simt.launch(grid, (rows // side, columns // side, lanes)):
            top, left = block[0] * rows, block[1] * columns
            near_a = simt.block.SharedArray((stages, rows, depth + padding()), ti.f16)
            near_b = simt.block.SharedArray((stages, depth, columns + padding()), ti.f16)
            near, far = ti.static((near_a, near_b), (a.slice(top, rows), b.slice(left, columns, axis=1)))
            product = simt.MatrixProduct(ti.f16, side, side, 16)
            total = product.sum()
            # One slice of each operand is loaded while the one before is multiplied.
            of_a, of_b = ti.static((product.left(), product.left()), (product.right(), product.right()))

            for step in ti.static(range(stages - 1)):
                for k in ti.static(range(slices)):
                    fetch(near, far, min(step, steps - 1), step, k)
                simt.commit_copies()

            for step in range(steps):
                simt.wait_for_copies(stages - 2)
                simt.block.sync()
                for k in ti.static(range(slices)):
                    of_a[k % 2].load(near_a[step % stages, :, :], thread[0] * side, k * 16)
                    of_b[k % 2].load(near_b[step % stages, :, :], k * 16, thread[1] * side)
                    # At the end it fetches the last step again, which costs less than a branch.
                    fetch(near, far, min(step + stages - 1, steps - 1), (step + stages - 1) % stages, k)
                    total.add_product(of_a[1 - k % 2], of_b[1 - k % 2])
                simt.commit_copies()
            total.add_product(of_a[1], of_b[1])
            simt.wait_for_copies()
            total.store(c, top + thread[0] * side, left + thread[1] * side)

    return multiply


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", default="gpu", choices=["gpu", "cpu", "cuda", "vulkan"])
    parser.add_argument("--size", type=int, default=1024)
    options = parser.parse_args()
    if options.size <= 0 or options.size % 256:
        parser.error("the size must be a multiple of 256")
    ti.init(getattr(ti, options.arch))

    a, b, c = (ti.field(ti.f16, (options.size, options.size)) for _ in range(3))
    for seed, matrix in enumerate((a, b)):
        matrix.from_numpy(np.random.default_rng(seed).uniform(-1, 1, matrix.shape))
    multiply = multiplier(best_tiling())
    multiply(a, b, c)
    ti.sync()
    start = time.perf_counter()
    multiply(a, b, c)
    ti.sync()
    seconds = time.perf_counter() - start

    exact = a.to_numpy(np.float32) @ b.to_numpy(np.float32)
    error = np.abs(c.to_numpy() - exact).max() / np.abs(exact).max()
    print(f"{2e-9 * options.size**3 / seconds:.1f} GFLOP/s, with a relative error of {error:.1e}")


if __name__ == "__main__":
    main()
