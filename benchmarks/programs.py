#!/usr/bin/env python3
"""Five of the programs in the taichi package, unmodified: a frame, and the time to the first one, which includes
compiling. `warm` is Raddle's first frame with its disk cache filled. Each figure is the best of `--runs`."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

#: With how many frames to run on the CPU, where the renderer's take seconds each.
PROGRAMS = {
    "simulation/mpm99": 20,
    "simulation/mpm3d": 20,
    "simulation/stable_fluid": 20,
    "simulation/pbf2d": 20,
    "rendering/sdf_renderer": 2,
}
RUNNER = Path(__file__).resolve().parents[1] / "tools/run_taichi_example.py"
GPU_FRAMES = 20
FRAME_GOALS = {"cpu": (3, statistics.geometric_mean), "cuda": (1, min)}
FIRST_FRAME_GOAL = 5
WARM_SECONDS = 0.5


def best_of(runs: int, *arguments: str) -> tuple[float, float]:
    """A frame and the first frame."""
    reports = []
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"XDG_CACHE_HOME": folder, "CUDA_CACHE_PATH": folder}
        for _ in range(runs):
            command = [sys.executable, RUNNER, *arguments]
            done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=True)
            reports.append(json.loads(done.stdout))
    return min(report["frame_s"] for report in reports), min(report["first_frame_s"] for report in reports)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", default="cpu", choices=FRAME_GOALS)
    parser.add_argument("--runs", type=int, default=1)
    args = parser.parse_args()
    frames, first_frames, warm_starts = [], [], []
    print(f"ms, raddle then taichi\n{'':26}{'a frame':>28}{'first frame':>28}{'warm':>10}")
    for program, count in PROGRAMS.items():
        options = [f"--arch={args.arch}", f"--frames={count if args.arch == 'cpu' else GPU_FRAMES}", program]
        ours, theirs = (best_of(args.runs, f"--module={side}", *options) for side in ("raddle", "taichi"))
        warm_starts.append(best_of(args.runs + 1, "--cache", *options)[1])
        frames.append(theirs[0] / ours[0])
        first_frames.append(theirs[1] / ours[1])
        pairs = "".join(f"{a * 1e3:10.4g}{b * 1e3:10.5g}{b / a:7.2f}x" for a, b in zip(ours, theirs, strict=True))
        print(f"{program:26}{pairs}{warm_starts[-1] * 1e3:10.4g}")
    print(f"a frame is {statistics.geometric_mean(frames):.2f}x faster (geometric mean)")
    goal, summary = FRAME_GOALS[args.arch]
    return int(summary(frames) < goal or min(first_frames) < FIRST_FRAME_GOAL or max(warm_starts) > WARM_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
