#!/usr/bin/env python3
"""Raddle beside the hand-written code in by_hand/: ISPC and Numba on two cores, or CUDA. A peer that is not installed
is left out. The sides take turns, and each keeps its best time. Fails if Raddle is more than 10% behind."""

import argparse
import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from steps import best_seconds, start

MOST_BEHIND = 1.1


def installed_peers(arch: str) -> dict[str, list[str]]:
    """Each one's script and its arguments."""
    if arch == "cuda":
        return {"CUDA": ["on_gpu.py"]} if importlib.util.find_spec("cupy") else {}
    peers = {"Numba": ["with_numba.py"]} if importlib.util.find_spec("numba") else {}
    if shutil.which("ispc"):
        peers["ISPC AVX2"] = ["on_cpu.py", "avx2-i32x16"]
        if "avx512vl" in Path("/proc/cpuinfo").read_text():
            peers["ISPC AVX-512"] = ["on_cpu.py", "avx512skx-i32x16"]
    return peers


def peer_seconds(script: str, *arguments: str) -> dict[str, float]:
    command = [sys.executable, Path(__file__).with_name("by_hand") / script, *arguments]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return {name: float(ms) / 1e3 for name, ms in re.findall(r"(\w+) +([\d.]+) ms a step", output)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--rounds", type=int, help="default: 3 on the CPU, whose times vary more, and 1 on CUDA")
    args = parser.parse_args()
    peers = installed_peers(args.arch)
    if not peers:
        print("no peer is installed: ispc or numba for the CPU, cupy for CUDA")
        return 0
    # The ISPC kernels are written for two threads.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])

    best: dict[str, dict[str, float]] = {side: {} for side in ["Raddle", *peers]}
    for _ in range(args.rounds or (3 if args.arch == "cpu" else 1)):
        times = {peer: peer_seconds(*command) for peer, command in peers.items()}
        times["Raddle"] = {
            name: best_seconds(getattr(start(args.arch), name)(args.arch == "cuda")[0])
            for name in next(iter(times.values()))
        }
        for side, rows in times.items():
            best[side] = {name: min(seconds, best[side].get(name, seconds)) for name, seconds in rows.items()}

    print(f"ms, and each peer's time over Raddle's\n{'':20}{'Raddle':>10}" + "".join(f"{peer:>18}" for peer in peers))
    for name, ours in best["Raddle"].items():
        theirs = "".join(f"{best[peer][name] * 1e3:10.4g}{best[peer][name] / ours:7.2f}x" for peer in peers)
        print(f"{name:20}{ours * 1e3:10.4g}{theirs}")
    return int(any(ours > MOST_BEHIND * best[peer][name] for name, ours in best["Raddle"].items() for peer in peers))


if __name__ == "__main__":
    sys.exit(main())
