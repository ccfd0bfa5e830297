"""The `raddle` command."""

import argparse
import functools
import importlib.abc
import importlib.machinery
import runpy
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

import raddle


class _TaichiAlias(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Imports `taichi` as `raddle`, and `taichi.x` as `raddle.x`."""

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        return importlib.machinery.ModuleSpec(fullname, self) if fullname.partition(".")[0] == "taichi" else None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        try:
            sys.modules[name] = functools.reduce(getattr, name.split(".")[1:], raddle)
        except raddle.RaddleUnsupportedError as error:
            raise ModuleNotFoundError(str(error), name=name) from None
        except AttributeError:
            raise ModuleNotFoundError(f"Raddle has nothing in place of {name}", name=name) from None


def _run(script: Path, arguments: list[str]) -> None:
    sys.meta_path.insert(0, _TaichiAlias())
    sys.argv, sys.path[0] = [str(script), *arguments], str(script.resolve().parent)
    runpy.run_path(str(script), run_name="__main__")


def _list_devices() -> None:
    for arch in raddle.cpu, raddle.cuda:
        try:
            raddle.init(arch, enable_fallback=False)
        except raddle.RaddleRuntimeError as error:
            print(f"{arch.name:6}({error})")
        else:
            print(f"{arch.name:6}{raddle.cfg.device_name}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="raddle")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("devices", help="list the devices that kernels can run on")
    run = commands.add_parser("run", help="run a script, with `import taichi` meaning Raddle in it and its libraries")
    run.add_argument("script", type=Path)
    run.add_argument("arguments", nargs=argparse.REMAINDER, help="passed to the script")
    args = parser.parse_args()
    if args.command == "devices":
        _list_devices()
    elif args.script.is_file():
        _run(args.script, args.arguments)
    else:
        run.error(f"no such file: {args.script}")


if __name__ == "__main__":
    main()
