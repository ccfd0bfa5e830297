#!/usr/bin/env python3
"""Runs Taichi's own simulations, unmodified, on Raddle and on Taichi, and checks that their fields agree.

    check_examples.py --arch cpu
    check_examples.py --arch cuda --only mpm88,fractal --frames 50

Fields are compared by mean and standard deviation. The two draw different random numbers, so where a field depends on
the seed, Raddle runs with several and Taichi's figure must be a plausible member of that sample.
Use 30 frames or more: until the MPM examples hit the floor, their velocity gradients are only rounding noise.
The times are those of a frame, and of the first frame, which includes compiling. Trust them only with --jobs 1.
"""

import argparse
import json
import math
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

EXAMPLES = "mpm88,mpm99,mpm3d,fractal,nbody,stable_fluid,pbf2d,waterwave,game_of_life,physarum"
SEEDS = 8
# With that many seeds, Student's t puts a right figure this many deviations out about once in a thousand times.
MOST_DEVIATIONS = 6
# Allowed besides, as a share of the field's root mean square.
ROUNDING = 1e-4

Report = dict[str, Any]


def run(name: str, module: str, seed: int, args: argparse.Namespace) -> Report:
    runner = Path(__file__).with_name("run_taichi_example.py")
    options = ["--module", module, "--arch", args.arch, "--frames", str(args.frames), "--seed", str(seed)]
    done = subprocess.run([sys.executable, runner, *options, f"simulation/{name}"], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{module} exited with status {done.returncode}\n{done.stderr[-2000:]}")
    return json.loads(done.stdout)


def run_all(name: str, args: argparse.Namespace) -> tuple[list[Report], Report]:
    ours = [run(name, "raddle", seed, args) for seed in range(2)]
    if ours[0]["fields"] != ours[1]["fields"]:
        ours += [run(name, "raddle", seed, args) for seed in range(2, SEEDS)]
    return ours, run(name, "taichi", 0, args)


def agrees(ours: list[Report], theirs: Report) -> bool:
    """Of the summaries of one field."""
    if not all(field.get("finite") and field["shape"] == theirs.get("shape") for field in [*ours, theirs]):
        return False
    rounding = ROUNDING * math.hypot(theirs["mean"], theirs["std"])
    samples = {key: [field[key] for field in ours] for key in ("mean", "std")}
    return all(
        abs(theirs[key] - statistics.fmean(sample)) <= MOST_DEVIATIONS * statistics.stdev(sample) + rounding
        for key, sample in samples.items()
    )


def check(ours: list[Report], theirs: Report) -> None:
    if not theirs["fields"] or ours[0]["fields"].keys() != theirs["fields"].keys():
        raise RuntimeError(f"the fields are {list(ours[0]['fields'])}, but Taichi's are {list(theirs['fields'])}")
    differences = [
        f"{name} is {ours[0]['fields'][name]}, but Taichi's is {field}"
        for name, field in theirs["fields"].items()
        if not agrees([report["fields"][name] for report in ours], field)
    ]
    if differences:
        raise RuntimeError("\n".join(differences))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--arch", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--only", default=EXAMPLES, help="example names, separated by commas")
    parser.add_argument("--frames", type=int, default=30)
    parser.add_argument("--jobs", type=int, default=1, help="examples to run at once")
    args = parser.parse_args()
    names = args.only.split(",")
    if unknown := set(names) - set(EXAMPLES.split(",")):
        parser.error(f"no such example: {', '.join(sorted(unknown))}")
    if args.frames < 2:
        parser.error("--frames must be at least 2")

    ratios, failed = [], []
    print(f"ms, raddle then taichi\n{'':14}{'a frame':>28}{'first frame':>28}")
    with ThreadPoolExecutor(args.jobs) as pool:
        for name, job in [(name, pool.submit(run_all, name, args)) for name in names]:
            try:
                sample, theirs = job.result()
                check(sample, theirs)
            except RuntimeError as error:
                failed.append(name)
                print(f"{name} FAILED\n{error}", flush=True)
                continue
            ours, row = sample[0], f"{name:14}"
            for key in "frame_s", "first_frame_s":
                row += f"{ours[key] * 1e3:10.5g}{theirs[key] * 1e3:10.5g}{theirs[key] / ours[key]:7.2f}x"
            print(row, flush=True)
            ratios.append(theirs["frame_s"] / ours["frame_s"])
    if failed:
        print("crashed or fields differ:", ", ".join(failed))
        return 1
    print(f"all agree; a frame is {statistics.geometric_mean(ratios):.2f}x faster (geometric mean)")
    return 0


if __name__ == "__main__":
    sys.exit(main())
