#!/usr/bin/env python3
"""Checks that a kernel ten times as long compiles in at most twelve times the time.

    growth.py                          every shape, on the CPU
    growth.py --arch cuda              the driver's assembly of the PTX counts too
    growth.py --arch ptx               as far as the PTX, with no GPU
    growth.py --only chain --steps     where the time goes

Each shape of kernel is unrolled to about 1,000, 10,000 and 100,000 traced ops, as the body of a parallel loop and as
serial code. A time is the processor time of every thread, from the Python source to loaded code, with the disk caches
off. It is the best of a few tries, each in a fresh `init`. The last two ratios are those of the time that passes.
"""

import argparse
import itertools
import linecache
import os
import sys
import time
from collections.abc import Callable
from typing import Any

import raddle as ti
from raddle import _native

LIMIT = 12
CELLS = 1 << 17
ITERATIONS = 256
Fixed = ti.template()


@ti.func
def chain(x: Fixed, y: Fixed, index: Fixed, i: int, n: Fixed) -> None:
    v, w = x[i], y[i]
    for k in ti.static(range(n)):
        v = ti.abs(v * w - (k + 0.5))
    y[i] = v


@ti.func
def integer_chain(x: Fixed, y: Fixed, index: Fixed, i: int, n: Fixed) -> None:
    v = index[i]
    for k in ti.static(range(n)):
        v = (v ^ (v >> 7)) * 31 + k
    index[i] = v


@ti.func
def live_values(x: Fixed, y: Fixed, index: Fixed, i: int, n: Fixed) -> None:
    v = x[i]
    values = [ti.abs(v - (k + 0.5)) for k in range(n)]
    total = 0.0
    for k in ti.static(range(n)):
        total = total * values[k] + values[n - 1 - k]
    y[i] = total


@ti.func
def loads(x: Fixed, y: Fixed, index: Fixed, i: int, n: Fixed) -> None:
    total = 0.0
    for k in ti.static(range(n)):
        total += x[i + k] * (k + 0.5)
    y[i] = total


@ti.func
def stores(x: Fixed, y: Fixed, index: Fixed, i: int, n: Fixed) -> None:
    for k in ti.static(range(n)):
        y[i + 3 * k] = x[i + k] + y[i + 3 * k + 1]


@ti.func
def gathers(x: Fixed, y: Fixed, index: Fixed, i: int, n: Fixed) -> None:
    total = 0.0
    for k in ti.static(range(n)):
        total += x[index[i + k]]
    y[i] = total


@ti.func
def atomics(x: Fixed, y: Fixed, index: Fixed, i: int, n: Fixed) -> None:
    for k in ti.static(range(n)):
        y[index[i + k]] += x[i]


@ti.func
def branches(x: Fixed, y: Fixed, index: Fixed, i: int, n: Fixed) -> None:
    v = x[i]
    for k in ti.static(range(n)):
        if v > x[i + k]:
            y[i + k] = v
            v -= 1
        else:
            v *= 1.5
    y[i] = v


@ti.func
def inner_loops(x: Fixed, y: Fixed, index: Fixed, i: int, n: Fixed) -> None:
    v = x[i]
    for k in ti.static(range(n)):
        j = 0
        while j < index[i + k]:
            v = v * 0.5 + x[j]
            j += 1
    y[i] = v


@ti.func
def spring(p: ti.math.vec2, q: ti.math.vec2) -> ti.math.vec2:
    d = q - p
    if d.norm() < 0.1:
        return p
    return p + 0.1 * d.normalized() * ti.sin(d.x)


@ti.func
def funcs(x: Fixed, y: Fixed, index: Fixed, i: int, n: Fixed) -> None:
    p = ti.Vector([x[i], y[i]])
    for k in ti.static(range(n)):
        p = spring(p, ti.Vector([x[i + k], k]))
    y[i] = p.sum()


@ti.func
def local_arrays(x: Fixed, y: Fixed, index: Fixed, i: int, n: Fixed) -> None:
    v = x[i]
    for k in ti.static(range(n)):
        table = ti.Vector([v + j for j in range(20)])
        v = table[index[i + k] % 20]
    y[i] = v


def in_parallel(body: Any, n: int) -> Any:
    @ti.kernel
    def long_kernel(x: Fixed, y: Fixed, index: Fixed) -> None:
        for i in range(ITERATIONS):
            body(x, y, index, i, n)

    return long_kernel


def in_series(body: Any, n: int) -> Any:
    @ti.kernel
    def long_kernel(x: Fixed, y: Fixed, index: Fixed) -> None:
        body(x, y, index, index[0], n)

    return long_kernel


def parallel_loops(n: int) -> Any:
    @ti.kernel
    def long_kernel(x: Fixed, y: Fixed, index: Fixed) -> None:
        for k in ti.static(range(n)):
            scale = y[k]
            for i in range(ITERATIONS + k):
                chain(x, y, index, i + k, 4)
                x[i] *= scale

    return long_kernel


def written_out(n: int) -> Any:
    """As a program that generates source would have it, with a name for each value."""
    lines = ["def body(x: Fixed, y: Fixed, index: Fixed, i: int, n: Fixed):\n", "    v0 = x[i]\n"]
    for k in range(n):
        lines += [f"    v{k + 1} = v{k} * v{k // 2}\n", f"    if v{k + 1} > {k}:\n", f"        v{k + 1} -= 1\n"]
    lines.append(f"    y[i] = v{n}\n")
    names: dict[str, Any] = {"Fixed": Fixed}
    linecache.cache["written_out"] = (0, None, lines, "written_out")
    exec(compile("".join(lines), "written_out", "exec"), names)
    return in_parallel(ti.func(names["body"]), n)


SHAPES: dict[str, Callable[[int], Any]] = {
    f"{body.__name__}{suffix}": lambda n, body=body, wrap=wrap: wrap(body, n)
    for body in (
        chain,
        integer_chain,
        live_values,
        loads,
        stores,
        gathers,
        atomics,
        branches,
        inner_loops,
        funcs,
        local_arrays,
    )
    for suffix, wrap in (("", in_parallel), ("_serial", in_series))
} | {"parallel_loops": parallel_loops, "written_out": written_out}


def start(arch: str) -> tuple[Any, ...]:
    ti.init(arch=getattr(ti, arch), offline_cache=False, enable_fallback=False)
    return ti.field(ti.f32, CELLS), ti.field(ti.f32, CELLS), ti.field(ti.i32, CELLS)


def repeats_for(shape: Callable[[int], Any], ops: int) -> int:
    fields = start("interpreter")
    short, longer = (ti.ir(shape(n), *fields).count("\n") for n in (10, 20))
    return max(1, round(ops * 10 / (longer - short)))


def compile_seconds(kernel: Any, arch: str) -> tuple[float, float]:
    """Of the processors, and by the clock."""
    fields = start("interpreter" if arch == "ptx" else arch)
    began, began_by_clock = time.process_time(), time.perf_counter()
    if arch == "ptx":
        _native.describe(kernel, fields, _native.Action.show_ptx)
    else:
        kernel(*fields)
    return time.process_time() - began, time.perf_counter() - began_by_clock


def growth_of(times: list[float]) -> list[float]:
    return [longer / shorter for shorter, longer in itertools.pairwise(times)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--arch", default="cpu", choices=["cpu", "cuda", "ptx"])
    parser.add_argument("--only", help="names of shapes, separated by commas")
    parser.add_argument("--ops", type=int, default=100_000, help="the length of the longest kernel")
    parser.add_argument("--tries", type=int, default=3)
    parser.add_argument("--steps", action="store_true", help="print the time of each step of compiling")
    args = parser.parse_args()
    names = args.only.split(",") if args.only else list(SHAPES)
    if unknown := set(names) - set(SHAPES):
        parser.error(f"no such shape: {', '.join(sorted(unknown))}")
    os.environ["CUDA_CACHE_DISABLE"] = "1"

    print(
        f"{'ms at':22}"
        + "".join(f"{args.ops // part:>10,}" for part in (100, 10, 1))
        + f"{'ratios':>16}{'by the clock':>16}"
    )
    too_slow = []
    for name in names:
        shortest, times, waits = repeats_for(SHAPES[name], args.ops // 100), [], []
        for n in shortest, 10 * shortest, 100 * shortest:
            tries = [compile_seconds(SHAPES[name](n), args.arch) for _ in range(args.tries)]
            times.append(min(seconds for seconds, _ in tries))
            waits.append(min(seconds for _, seconds in tries))
            if args.steps:
                ti.profiler.print_scoped_profiler_info()
        row = "".join(f"{seconds * 1e3:10.0f}" for seconds in times)
        row += "".join(f"{ratio:8.1f}" for ratio in growth_of(times) + growth_of(waits))
        print(f"{name:22}{row}", flush=True)
        if max(growth_of(times)) > LIMIT:
            too_slow.append(name)
    if too_slow:
        print(f"more than {LIMIT} times:", ", ".join(too_slow))
    return int(bool(too_slow))


if __name__ == "__main__":
    sys.exit(main())
