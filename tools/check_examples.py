#!/usr/bin/env python3
"""Runs every example in the taichi package, unmodified, on Raddle and on Taichi, and checks that their fields agree.

    check_examples.py --arch cpu
    check_examples.py --arch cuda --only mpm88,fractal --frames 50

An example is skipped, with the reason, if it needs what Raddle does not support or does not run headless on Taichi.
Taichi's results are kept in a folder; delete it to measure Taichi again.

Fields are compared by mean and standard deviation. The two draw different random numbers, so where a field depends on
the seed, Raddle runs with several and Taichi's figure must be a plausible member of that sample.
Use 30 frames or more: until the MPM examples hit the floor, their velocity gradients are only rounding noise.
The times are those of a frame, and of the first frame, which includes compiling. Trust them only with --jobs 1.
"""

import argparse
import ast
import importlib.util
import json
import math
import re
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

#: Options that take an example through other code.
VARIANTS = ["simulation/implicit_fem --use_sparse", "simulation/stable_fluid --use-sp-mat"]
#: What a solver leaves in its work vectors once it has converged is rounding error, so they are not compared.
LEFTOVERS = {
    "simulation/implicit_fem": ["F_mul_ans", "F_p0", "F_r0"],
    "autodiff/minimization": ["L"],
    "algorithm/mgpcg": ["p", *(f"z[{level}]" for level in range(4))],
    "algorithm/mgpcg_advanced": ["solver.z[3]"],
}
#: One field depends on the time of day, and the other on what lies past the edge of a field.
UNDEFINED = {"simulation/initial_value_problem": ["dirs"], "simulation/eulerfluid2d": ["divField"]}
#: After this it takes the angle of a gradient that is only rounding error, and Taichi differs from itself by fast_math.
MOST_FRAMES = {"simulation/snow_phaseField": 1}
#: Until they land, their elastic energy is only rounding error.
FEWEST_FRAMES = {"simulation/fem99": 60, "simulation/fem128": 60}
#: An example that imports anything else is not started, since some download their data.
PACKAGES = {"matplotlib", "mpl_toolkits", "numpy", "taichi", *sys.stdlib_module_names}
UNSUPPORTED = re.compile(r"RaddleUnsupportedError: (.*)")

#: From 0, some examples end far from where its other seeds lead.
TAICHIS_SEED = 1
FEWEST_SEEDS, MOST_SEEDS = 3, 8
# With the most seeds, Student's t puts a right figure this many deviations out about once in a thousand times.
MOST_DEVIATIONS = 6
# Allowed besides, as a share of the field's root mean square.
ROUNDING = 1e-4
#: Their noise is the fraction of 262144 times a sine, which magnifies the sine's last bit.
MORE_ROUNDING = dict.fromkeys(["algorithm/marching_squares", "real_func/algorithm/marching_squares"], 2e-3)

Report = dict[str, Any]


class SkipError(Exception):
    """The example cannot be compared."""


def examples_folder() -> Path:
    spec = importlib.util.find_spec("taichi")
    if spec is None:
        sys.exit("the package taichi is not installed")
    return Path(spec.origin).parent / "examples"


def discover() -> list[str]:
    folder = examples_folder()
    return sorted([str(path.relative_to(folder).with_suffix("")) for path in folder.rglob("*.py")] + VARIANTS)


def check_imports(example: str) -> None:
    nodes = list(ast.walk(ast.parse((examples_folder() / f"{example.split()[0]}.py").read_bytes())))
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    if others := {module.partition(".")[0] for module in modules} - PACKAGES:
        raise SkipError(f"it imports {', '.join(sorted(others))}")


def run(example: str, module: str, arch: str, **options: float) -> Report:
    command = [sys.executable, Path(__file__).resolve().with_name("run_taichi_example.py")]
    command += [f"--{name}={value}" for name, value in {"module": module, "arch": arch, **options}.items()]
    with tempfile.TemporaryDirectory() as folder:  # Some examples write files.
        done = subprocess.run([*command, *example.split()], cwd=folder, capture_output=True, text=True)
    crash = {"status": "error", "error": f"the process ended with status {done.returncode}"}
    return (json.loads(done.stdout) if done.stdout else crash) | {"log": done.stderr[-2000:]}


def run_taichi(example: str, args: argparse.Namespace) -> Report:
    kept = args.results / f"{args.arch}-{args.frames}-frames-{args.seconds:g}-seconds" / f"{example}.json"
    if not kept.exists():
        # Raddle goes first, so that Taichi spends no time on what cannot be compared.
        if match := UNSUPPORTED.match(run(example, "raddle", args.arch, frames=1).get("error", "")):
            raise SkipError(match[1])
        frames = MOST_FRAMES.get(example, max(args.frames, FEWEST_FRAMES.get(example, 0)))
        report = run(example, "taichi", args.arch, frames=frames, seconds=args.seconds, seed=TAICHIS_SEED)
        if report["status"] != "ok":  # Not kept, since the cure may be to install something.
            raise SkipError(f"on Taichi, {report.get('error', report['status'])}")
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps(report), encoding="utf-8")
    return json.loads(kept.read_text(encoding="utf-8"))


def agrees(ours: list[Report], theirs: Report, share: float) -> bool:
    """Of the summaries of one field."""
    if any(field.get(key) != theirs.get(key) for field in ours for key in ("shape", "finite")):
        return False
    if any(field.get("mean") is None for field in [*ours, theirs]):  # It was never placed, or has nothing finite.
        return all(field.get("mean") is None for field in [*ours, theirs])
    rounding = share * math.hypot(theirs["mean"], theirs["std"])
    samples = {key: [field[key] for field in ours] for key in ("mean", "std")}
    return all(
        abs(theirs[key] - statistics.fmean(sample))
        <= rounding + (MOST_DEVIATIONS * statistics.stdev(sample) if len(sample) >= FEWEST_SEEDS else 0)
        for key, sample in samples.items()
    )


def differences(example: str, ours: list[Report], theirs: Report) -> list[str]:
    if ours[-1]["status"] != "ok":
        raise RuntimeError(f"{ours[-1]['log']}{ours[-1]['error']}")
    if ours[0]["frames"] != theirs["frames"]:
        raise RuntimeError(f"it showed {ours[0]['frames']} frames, but {theirs['frames']} on Taichi")
    if ours[0]["fields"].keys() != theirs["fields"].keys():
        raise RuntimeError(f"the fields are {list(ours[0]['fields'])}, but Taichi's are {list(theirs['fields'])}")
    return [
        f"{name} is {ours[0]['fields'][name]}, but Taichi's is {field}"
        for name, field in theirs["fields"].items()
        if name not in (LEFTOVERS | UNDEFINED).get(example, [])
        and not agrees([report["fields"][name] for report in ours], field, MORE_ROUNDING.get(example, ROUNDING))
    ]


def compare(example: str, args: argparse.Namespace) -> tuple[Report, Report]:
    check_imports(example)
    ours, theirs = [], run_taichi(example, args)
    # Where Taichi reached the script's end, so must Raddle.
    frames = args.frames if theirs["ended"] else theirs["frames"]
    for seed in range(MOST_SEEDS):
        ours.append(run(example, "raddle", args.arch, frames=frames, seed=seed))
        if not (found := differences(example, ours, theirs)):
            return ours[0], theirs
        if seed and ours[0]["fields"] == ours[-1]["fields"]:
            break
    raise RuntimeError("\n".join(found))


def timings(ours: Report, theirs: Report) -> str:
    return "".join(
        f"{ours[key] * 1e3:10.2f}{theirs[key] * 1e3:10.2f}{theirs[key] / ours[key]:7.2f}x"
        if ours[key] and theirs[key]
        else " " * 28
        for key in ("frame_s", "first_frame_s")
    ).rstrip()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--arch", default="cpu", choices=["cpu", "cuda", "vulkan"])
    parser.add_argument("--only", help="names or paths of examples, separated by commas")
    parser.add_argument("--frames", type=int, default=30)
    parser.add_argument("--seconds", type=float, default=60, help="fewer frames, where Taichi takes longer than this")
    parser.add_argument("--jobs", type=int, default=1, help="examples to run at once")
    parser.add_argument("--results", type=Path, default=Path(__file__).parents[1] / "build/taichi-results")
    args = parser.parse_args()
    examples = discover()
    if args.only:
        chosen = {name: [item for item in examples if f"/{item}".endswith(f"/{name}")] for name in args.only.split(",")}
        if unknown := [name for name, found in chosen.items() if not found]:
            parser.error(f"no such example: {', '.join(unknown)}")
        examples = [example for found in chosen.values() for example in found]
    if args.frames < 2:
        parser.error("--frames must be at least 2")

    ratios, failed, skipped, width = [], [], 0, max(map(len, examples))
    print(f"ms, raddle then taichi\n{'':{width}} fields frames{'a frame':>28}{'first frame':>28}")
    with ThreadPoolExecutor(args.jobs) as pool:
        for example, job in [(example, pool.submit(compare, example, args)) for example in examples]:
            try:
                ours, theirs = job.result()
            except SkipError as reason:
                skipped += 1
                print(f"{example:{width}} skipped: {reason}", flush=True)
            except RuntimeError as error:
                failed.append(example)
                print(f"{example:{width}} FAILED\n{error}", flush=True)
            else:
                print(f"{example:{width}}{len(ours['fields']):7}{ours['frames']:7}{timings(ours, theirs)}", flush=True)
                if ours["fields"] and ours["frame_s"] and theirs["frame_s"]:
                    ratios.append(theirs["frame_s"] / ours["frame_s"])
    if failed:
        print("crashed or fields differ:", ", ".join(failed))
        return 1
    if skipped == len(examples):
        print("nothing was compared")
        return 1
    speed = f"; a frame is {statistics.geometric_mean(ratios):.2f}x faster (geometric mean)" if ratios else ""
    print(f"{len(examples) - skipped} ran, {skipped} skipped; all agree{speed}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
