"""Makes `taichi` mean `raddle`, and `taichi.x` mean `raddle.x`. `raddle run` puts this folder on the path."""

import functools
import importlib.abc
import importlib.machinery
import sys
from collections.abc import Sequence
from types import ModuleType

import raddle


class _Submodules(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        return importlib.machinery.ModuleSpec(fullname, self) if fullname.startswith("taichi.") else None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        try:
            sys.modules[name] = functools.reduce(getattr, name.split(".")[1:], raddle)
        except raddle.RaddleUnsupportedError as error:
            raise ModuleNotFoundError(str(error), name=name) from None
        except AttributeError:
            raise ModuleNotFoundError(f"Raddle has nothing in place of {name}", name=name) from None


sys.meta_path.insert(0, _Submodules())
sys.modules[__name__] = raddle
