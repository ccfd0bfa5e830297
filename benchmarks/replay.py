#!/usr/bin/env python3
"""Times 1,000 small launches from Python, and the replay of their recording. Fails unless that is twice as fast."""

import argparse
import statistics
import sys
import time
from collections.abc import Callable

import raddle as ti

LAUNCHES = 1000
ROUNDS = 30
CELLS = 256


def median_seconds(work: Callable[[], None]) -> float:
    times = []
    for _ in range(ROUNDS):
        ti.sync()
        start = time.perf_counter()
        work()
        ti.sync()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", choices=["cpu", "cuda", "vulkan"], default="cpu")
    ti.init(getattr(ti, parser.parse_args().arch), enable_fallback=False)
    totals = ti.ndarray(ti.i32, CELLS)

    @ti.kernel
    def add(cells: ti.types.ndarray(), amount: ti.i32) -> None:
        for i in cells:
            cells[i] += amount

    def launch_all() -> None:
        for amount in range(LAUNCHES):
            add(totals, amount)

    with ti.record() as recording:
        launch_all()
    launched, replayed = median_seconds(launch_all), median_seconds(recording.replay)
    if (totals.to_numpy() != 2 * ROUNDS * sum(range(LAUNCHES))).any():
        sys.exit("the totals are wrong")

    ratio = launched / replayed
    print(f"{ti.cfg.device_name}: a launch takes {launched / LAUNCHES * 1e6:.2f} us", end=", ")
    print(f"and {replayed / LAUNCHES * 1e6:.2f} us in a replay: {ratio:.1f} times as fast")
    if ratio < 2:
        sys.exit("a replay should be at least twice as fast")


if __name__ == "__main__":
    main()
