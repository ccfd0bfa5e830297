#!/usr/bin/env python3
"""The compute-bound workloads, at their large sizes, on one thread and on every physical core. Fails below 85%.

Cores that share a power budget, or that are really halves of one core, slow each other whatever the program does. So
`machine` is the efficiency of a separate one-thread process on each core, which no scheduling can beat.
"""

import argparse
import multiprocessing
import os
import sys
import time
from multiprocessing.synchronize import Barrier
from pathlib import Path

from steps import best_seconds, start

WORKLOADS = ["nbody", "mandelbrot", "raymarch"]
LEAST_EFFICIENCY = 0.85


def one_processor_for_each_core() -> list[int]:
    topology = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    return list({Path(topology.format(number)).read_text(): number for number in os.sched_getaffinity(0)}.values())


def count_steps(name: str, barrier: Barrier, rates: multiprocessing.SimpleQueue) -> None:
    step, _ = getattr(start("cpu", cpu_max_num_threads=1), name)(False)
    step()
    barrier.wait()
    steps, began = 0, time.perf_counter()
    while time.perf_counter() < began + 1:
        step()
        steps += 1
    rates.put(steps / (time.perf_counter() - began))


def mean_rate(name: str, count: int) -> float:
    """In steps a second, of that many processes at once."""
    barrier, rates = multiprocessing.Barrier(count), multiprocessing.SimpleQueue()
    for _ in range(count):
        multiprocessing.Process(target=count_steps, args=(name, barrier, rates)).start()
    return sum(rates.get() for _ in range(count)) / count


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--arch", default="cpu", choices=["cpu"])
    parser.parse_args()
    processors = one_processor_for_each_core()
    os.sched_setaffinity(0, processors)
    print(f"ms{'1 thread':>28}{f'{len(processors)} threads':>12}{'efficiency':>12}{'machine':>12}")
    efficiencies = []
    for name in WORKLOADS:
        alone, together = (
            best_seconds(getattr(start("cpu", cpu_max_num_threads=threads), name)(True)[0], batches=batches)
            for threads, batches in [(1, 0), (len(processors), 3)]
        )
        efficiencies.append(alone / together / len(processors))
        machine = mean_rate(name, len(processors)) / mean_rate(name, 1)
        print(f"{name:20}{alone * 1e3:10.5g}{together * 1e3:12.5g}{efficiencies[-1]:12.0%}{machine:12.0%}")
    return int(min(efficiencies) < LEAST_EFFICIENCY)


if __name__ == "__main__":
    sys.exit(main())
