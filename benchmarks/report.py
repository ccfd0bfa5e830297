#!/usr/bin/env python3
"""Runs every benchmark for one back end, beside the peers that are installed, and draws the README's chart.

    report.py --arch cpu
    report.py --arch cuda --only kernels,by_hand

It goes on after a benchmark misses its goal, and then exits with status 1.
"""

import argparse
import importlib.util
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from raddle import _native

HERE = Path(__file__).resolve().parent
GOALS = {
    "cpu": "speed=6,median=5,worst=1.3,compile=4,launch=40",
    "cuda": "speed=1.7,median=1.25,worst=0.98,compile=3,launch=10",
    "vulkan": "median=1.1,worst=0.9,launch=5",
}
GRADIENT_GOALS = {"cpu": "speed=4,worst=2,compile=3", "cuda": "speed=2,worst=1"}
SPARSE_GOALS = {"cpu": "speed=3,worst=1.5,compile=3", "cuda": "speed=2,worst=1"}
RANKS_ON_ONE_GPU = ["--side", "4096", "--ranks", "1", "2", "4"]
#: All but `dot`, whose f32 sum stops growing there at a small part of the answer.
RIGHT_ON_TAICHIS_VULKAN = (
    "triad,stencil,nbody,mandelbrot,black_scholes,raymarch,lattice_boltzmann,svd3,mpm,histogram,spmv,launch"
)


def sections(arch: str) -> dict[str, list[str]]:
    """Without Taichi, the comparisons with it give Raddle's own times."""
    has_taichi = importlib.util.find_spec("taichi") is not None
    has_cuda = _native.Device.is_available(_native.Arch.cuda)
    has_torch = importlib.util.find_spec("torch") is not None
    has_mpi = importlib.util.find_spec("mpi4py") is not None
    has_array_peer = arch == "cpu" or (has_cuda and has_torch)
    sides = ["--modules", "raddle,taichi" if has_taichi else "raddle"]

    def goals(by_arch: dict[str, str]) -> list[str]:
        return ["--at-least", by_arch[arch]] if has_taichi and arch in by_arch else []

    commands = {
        "kernels": ["compare.py", *sides, *goals(GOALS)],
        "varied": ["compare.py", *sides, "--workloads", "workloads_varied.py"],
        "gradient": ["compare.py", *sides, "--workloads", "workloads_gradient.py", *goals(GRADIENT_GOALS)],
        "sparse": ["compare.py", *sides, "--workloads", "workloads_sparse.py", *goals(SPARSE_GOALS)],
        "sparse_memory": ["sparse_memory.py"],
        "mesh": ["mesh.py"],
        "by_hand": ["peers.py"],
        "limits": ["limits.py"],
        "programs": ["programs.py"] if has_taichi else [],
        "primitives": ["primitives.py"] if has_array_peer else [],
        "products": ["products.py"] if has_array_peer else [],
        "tensors": ["tensors.py"],
        "training": ["training.py"] if has_torch else [],
        "replay": ["replay.py"],
        "growth": ["growth.py"],
        "scaling": ["scaling.py"] if arch == "cpu" else [],
        "ranks": ["ranks.py", *(RANKS_ON_ONE_GPU if arch == "cuda" else [])] if has_mpi else [],
    }
    if arch == "vulkan":
        beside_cuda = ["compare.py", "--modules", "raddle:vulkan,raddle:cuda", "--at-least", "speed=0.8"]
        commands = {name: commands[name] for name in ("kernels", "varied", "primitives", "replay")}
        if has_taichi:
            commands["kernels"] += ["--only", RIGHT_ON_TAICHIS_VULKAN]
        commands["cuda"] = beside_cuda if has_cuda else []
    return {name: [*command, "--arch", arch] for name, command in commands.items() if command}


def run(command: list[str]) -> tuple[str, bool]:
    """Echoes the output as it comes."""
    lines = []
    arguments = [sys.executable, "-u", HERE / command[0], *command[1:]]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True, cwd=folder) as process,
    ):
        for line in process.stdout:
            print(line, end="", flush=True)
            lines.append(line)
    return "".join(lines), process.returncode == 0


def draw(table: str, arch: str, path: Path) -> None:
    """A bar for each workload in the output of `compare.py`."""
    import matplotlib
    from matplotlib.figure import Figure

    rows = re.findall(r"^(\w+) +\S+ +\S+ +([\d.]+)x", table, re.MULTILINE)
    ratios = dict(sorted(((name, float(ratio)) for name, ratio in rows), key=lambda row: row[1]))
    figure = Figure(figsize=(4.6, 3.8), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(list(ratios), [ratio - 1 for ratio in ratios.values()], left=1, color="#2a7f8e")
    axes.bar_label(bars, [f"{ratio:.3g}x" for ratio in ratios.values()], padding=3)
    axes.set(xscale="log", xlim=(min(1, *ratios.values()), 3 * max(ratios.values())), xticks=[])
    axes.set_title(f"Times faster than Taichi: {arch.upper()}")
    axes.minorticks_off()
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "raddle"}):
        figure.savefig(path, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--arch", default="cpu", choices=GOALS)
    parser.add_argument("--only", help="sections, separated by commas")
    parser.add_argument("--charts", type=Path, default=HERE.parent / "docs", help="the folder to draw in")
    args = parser.parse_args()
    commands = sections(args.arch)
    chosen = args.only.split(",") if args.only else list(commands)
    if unknown := set(chosen) - set(commands):
        parser.error(f"no such section: {', '.join(sorted(unknown))}; there are {', '.join(commands)}")

    missed = []
    for name in chosen:
        print(f"\n== {name}: {' '.join(commands[name])}", flush=True)
        output, succeeded = run(commands[name])
        if not succeeded:
            missed.append(name)
        if name == "kernels" and "raddle over taichi" in output:
            draw(output, args.arch, args.charts / f"speed-{args.arch}.svg")
    print(f"\nmissed: {', '.join(missed)}" if missed else "\nevery goal was met")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
