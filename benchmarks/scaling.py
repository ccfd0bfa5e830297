#!/usr/bin/env python3
"""The compute-bound workloads, at their large sizes, on one thread and on every physical core. Fails below 85%."""

import argparse
import os
import sys
from pathlib import Path

from steps import best_seconds, start

WORKLOADS = ["nbody", "mandelbrot", "raymarch"]
LEAST_EFFICIENCY = 0.85


def one_processor_for_each_core() -> list[int]:
    topology = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    return list({Path(topology.format(number)).read_text(): number for number in os.sched_getaffinity(0)}.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", default="cpu", choices=["cpu"])
    parser.parse_args()
    processors = one_processor_for_each_core()
    os.sched_setaffinity(0, processors)
    print(f"ms{'1 thread':>28}{f'{len(processors)} threads':>12}{'efficiency':>12}")
    efficiencies = []
    for name in WORKLOADS:
        alone, together = (
            best_seconds(getattr(start("cpu", cpu_max_num_threads=threads), name)(True)[0], batches=batches)
            for threads, batches in [(1, 1), (len(processors), 3)]
        )
        efficiencies.append(alone / together / len(processors))
        print(f"{name:20}{alone * 1e3:10.5g}{together * 1e3:12.5g}{efficiencies[-1]:12.0%}")
    return int(min(efficiencies) < LEAST_EFFICIENCY)


if __name__ == "__main__":
    sys.exit(main())
