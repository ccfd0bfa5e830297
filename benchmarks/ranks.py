#!/usr/bin/env python3
"""Weak scaling of the fluid example: each rank has one thread and a block of the same size, so a step should take as
long on any number. Needs Open MPI and mpi4py.

Cores share caches, memory and a power budget. So `apart` is as many processes that each simulate a block alone, which
no exchange can beat.
"""

import argparse
import math
import os
import subprocess
import sys
import time
from pathlib import Path

import raddle as ti
from raddle.distributed import Domain, Ranks

ROOT = Path(__file__).parents[1]
ROUNDS, SECONDS_IN_A_ROUND = 7, 0.1


def seconds_per_step(world: Ranks, ranks: Ranks, side: int) -> float:
    """Of the slowest rank, in the best round."""
    sys.path.append(str(ROOT / "examples" / "python"))
    from fluid import Fluid

    columns = max(count for count in range(1, math.isqrt(ranks.size) + 1) if ranks.size % count == 0)
    blocks = (ranks.size // columns, columns)
    fluid = Fluid(Domain(ranks, [side * count for count in blocks], periodic=True, blocks=blocks), side)

    def run(steps: int) -> float:
        world.barrier()
        start = time.perf_counter()
        for _ in range(steps):
            fluid.step()
        ti.sync()
        return float(world.reduce(time.perf_counter() - start, "max")) / steps

    run(2)
    steps = math.ceil(SECONDS_IN_A_ROUND / run(4))
    return min(run(steps) for _ in range(ROUNDS))


def run_as_rank(arch: str, side: int) -> None:
    world = Ranks()
    ti.init(getattr(ti, arch), enable_fallback=False, cpu_max_num_threads=1)
    times = [seconds_per_step(world, ranks, side) for ranks in (world, Ranks.alone())]
    if world.rank == 0:
        print(*times)


def main() -> None:
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", default="cpu", choices=["cpu", "cuda", "vulkan"])
    parser.add_argument("--side", type=int, default=512, help="of each rank's block")
    parser.add_argument("--ranks", type=int, nargs="+", default=[2**power for power in range(cores.bit_length())])
    parser.add_argument("--as-rank", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_rank:
        run_as_rank(options.arch, options.side)
        return

    print("| ranks | step, ms | million cells a second | efficiency | efficiency apart |\n" + "| --- " * 5 + "|")
    first = None
    for count in options.ranks:
        job = [sys.executable, __file__, "--as-rank", "--arch", options.arch, "--side", str(options.side)]
        output = subprocess.check_output([ROOT / "tools" / "local_ranks.sh", str(count), *job], text=True)
        together, apart = map(float, output.split())
        first = first or together
        rate = count * options.side**2 / together / 1e6
        print(f"| {count} | {together * 1e3:.2f} | {rate:.0f} | {first / together:.0%} | {first / apart:.0%} |")


if __name__ == "__main__":
    main()
