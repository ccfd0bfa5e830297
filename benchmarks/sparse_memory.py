#!/usr/bin/env python3
"""Measures the memory of a 4096^3 grid with 0.1% of its 8^3 blocks active, as a multiple of the bytes of those blocks.

On the CPU that is the growth of the process's resident memory, and on a GPU all that the tree allocates.
Fails if it is more than 1.3, with levels that suit the blocks.
"""

import argparse
import resource
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import raddle as ti

SIDE, BLOCK = 512, 8
ACTIVE = SIDE**3 // 1000
BLOCK_BYTES = 4 * BLOCK**3
GOAL = 1.3


def scattered() -> np.ndarray:
    numbers = np.random.default_rng(0).choice(SIDE**3, ACTIVE, replace=False)
    return np.stack(np.unravel_index(numbers, (SIDE,) * 3), 1)


def shell() -> np.ndarray:
    """The blocks nearest to a sphere."""
    near = np.indices((SIDE // 2,) * 3, np.int16).reshape(3, -1).T
    distances = np.abs(np.linalg.norm(near - np.float32(SIDE / 4), axis=1) - SIDE / 5)
    return near[np.argpartition(distances, ACTIVE)[:ACTIVE]]


def hashed(blocks: np.ndarray, is_sized: bool) -> Any:
    return ti.root.hash(ti.ijk, SIDE, capacity=len(blocks) * is_sized)


def pointers(*sides: int) -> Callable[[np.ndarray, bool], Any]:
    def make(blocks: np.ndarray, is_sized: bool) -> Any:
        level, span = ti.root, SIDE
        for side in sides:
            span //= side
            level = level.pointer(ti.ijk, side, capacity=len(np.unique(blocks // span, axis=0)) * is_sized)
        return level

    return make


#: Nearly every block has a parent to itself, whose entries take as many bytes as the block.
ILL_SUITED = "scattered, pointers of 64^3 and 8^3"
CASES = {
    "a shell, pointers of 32^3 and 16^3": (shell, pointers(32, 16)),
    "a shell, pointers of 64^3 and 8^3": (shell, pointers(64, 8)),
    "scattered, a hash level": (scattered, hashed),
    "scattered, pointers of 128^3 and 4^3": (scattered, pointers(128, 4)),
    "scattered, pointers of 64^3, 2^3 and 4^3": (scattered, pointers(64, 2, 4)),
    ILL_SUITED: (scattered, pointers(64, 8)),
}


@ti.kernel
def activate(x: ti.template(), blocks: ti.types.ndarray(ti.math.ivec3), count: int) -> None:
    for number, i, j, k in ti.ndrange(count, BLOCK, BLOCK, BLOCK):
        x[blocks[number] * BLOCK + [i, j, k]] = 1


@ti.kernel
def open_log() -> None:
    """A device makes one log for all kernels' prints and errors, which is no part of any tree."""
    print(end="")


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def measure(arch: Any, blocks: np.ndarray, make_level: Callable[[np.ndarray, bool], Any]) -> float:
    ti.init(arch, enable_fallback=False)
    listed, x = ti.ndarray(ti.math.ivec3, ACTIVE), ti.field(ti.f32)
    listed.from_numpy(blocks.astype(np.int32))
    # A GPU allocates a whole pool at once, so there it is told how many blocks to expect.
    make_level(blocks, arch != ti.cpu).dense(ti.ijk, BLOCK).place(x)
    open_log()
    before = ti.profiler.allocated_bytes()
    activate(x, listed, 0)
    resident = resident_bytes()
    activate(x, listed, ACTIVE)
    taken = resident_bytes() - resident if arch == ti.cpu else ti.profiler.allocated_bytes() - before
    if ti.sparse.pool(x).blocks != ACTIVE:
        sys.exit("the wrong number of blocks is active")
    return taken / (ACTIVE * BLOCK_BYTES)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", choices=["cpu", "cuda", "vulkan"], default="cpu")
    arch = getattr(ti, parser.parse_args().arch)
    ratios = {name: measure(arch, choose(), make_level) for name, (choose, make_level) in CASES.items()}
    print(f"{ti.cfg.device_name}: {ACTIVE:,} blocks hold {ACTIVE * BLOCK_BYTES / 1e6:.0f} MB, and the tree takes")
    for name, ratio in ratios.items():
        print(f"{ratio:6.2f} times that for {name}")
    if any(ratio > GOAL for name, ratio in ratios.items() if name != ILL_SUITED):
        sys.exit(f"that is more than {GOAL}")


if __name__ == "__main__":
    main()
