"""The `raddle` command."""

import argparse
import builtins
import os
import runpy
import sys
from pathlib import Path
from types import ModuleType, TracebackType

import raddle
from raddle import _native
from raddle._options import Arch, obstacle


def _run(script: str, arguments: list[str]) -> None:
    """As Python runs one. `runpy` would keep a relative path, and take `__main__` from threads that outlive it."""
    path = Path(script).absolute()
    # A folder on the path, unlike an import hook, reaches the processes that `multiprocessing` spawns.
    sys.path[:1] = [str(path.resolve().parent), str(Path(__file__).with_name("_as_taichi"))]
    sys.argv = [script, *arguments]
    module = sys.modules["__main__"] = ModuleType("__main__")
    vars(module).update(__file__=str(path), __builtins__=builtins)
    try:
        if path.suffix in (".pyc", ".pyz"):
            runpy.run_path(str(path), run_name="__main__")
        else:
            exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))
    except Exception as error:
        frames: TracebackType | None = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != str(path):
            frames = frames.tb_next
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        sys.exit(1)


def _describe(arch: Arch) -> str:
    """The name of the back end's device, or why there is none."""
    if reason := obstacle(arch):
        return f"({reason})"
    try:
        raddle.init(arch, enable_fallback=False)
    except raddle.RaddleRuntimeError as error:
        return f"({error})"
    return raddle.cfg.device_name


def _list_devices() -> None:
    os.environ.pop("TI_ARCH", None)
    for arch in Arch.cpu, Arch.cuda:
        print(f"{arch.name:9}{_describe(arch)}", flush=True)  # A broken Vulkan driver may not return.
    gpus = _native.vulkan_devices()
    if not gpus:
        print(f"vulkan   {_describe(Arch.vulkan)}")
    for number, gpu in enumerate(gpus):
        note = f" (unusable: {gpu.problem})" if gpu.problem else " (software)" if gpu.is_software else ""
        print(f"vulkan {number} {gpu.name}{note}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="raddle")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("demo", add_help=False, help="simulate water, jelly and snow, and write an animated picture")
    commands.add_parser("devices", help="list the devices that kernels can run on")
    run = commands.add_parser("run", help="run a script, with `import taichi` meaning Raddle in it and its libraries")
    run.add_argument("script")
    run.add_argument("arguments", nargs=argparse.REMAINDER, help="passed to the script")
    if sys.argv[1:2] == ["demo"]:  # It has a parser of its own.
        sys.argv[:2] = ["raddle demo"]
        runpy.run_module("raddle._demo", run_name="__main__")
        return
    args = parser.parse_args()
    if args.command == "devices":
        _list_devices()
    elif Path(args.script).is_file():
        _run(args.script, sys.argv[sys.argv.index(args.script, 2) + 1 :])  # The parser would drop a "--".
    else:
        run.error(f"no such file: {args.script}")


if __name__ == "__main__":
    main()
