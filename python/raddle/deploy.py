"""Saving kernels to a module file, which runs without their source, from Python, C++ or C."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

from raddle import _native, _runtime
from raddle._describe import describe
from raddle._matrix import from_components
from raddle._options import Arch
from raddle.errors import RaddleArgumentError

__all__ = ["Kernel", "Module", "ModuleBuilder"]


class ModuleBuilder:
    """Compiles kernels for targets such as "x86-64-v3", "sm_80" and "vulkan-32", which this machine need not have."""

    def __init__(
        self, targets: str | Iterable[str], *, max_threads: int = _native.ModuleBuilder.default_threads
    ) -> None:
        names = list(targets) if isinstance(targets, Iterable) and not isinstance(targets, str) else [targets]
        if not all(isinstance(name, str) for name in names):
            raise RaddleArgumentError(f'expected the names of targets, such as "x86-64-v3", but got {targets!r}')
        self._builder = _native.ModuleBuilder(_runtime.device(), names, max_threads)

    def add(self, kernel: Any, /, *examples: Any, name: str | None = None) -> None:
        """Adds the kernel as these arguments would trace it. Those for templates are fixed from now on."""
        instance = describe(kernel, examples, _native.Action.instantiate)
        self._builder.add(kernel.__name__ if name is None else name, instance)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the module, with what the kernels' fields hold now."""
        self._builder.save(os.fspath(path))


class Kernel:
    """A saved kernel. It takes no templates, and takes and gives a struct member by member."""

    def __init__(self, kernel: _native.SavedKernel) -> None:
        self._kernel = kernel
        self._result_types = kernel.result_types()

    def __call__(self, *arguments: Any) -> Any:
        results = tuple(map(from_components, self._result_types, map(iter, self._kernel.launch(arguments))))
        return results if len(results) > 1 else next(iter(results), None)


class Module:
    """A loaded module file, whose kernels are its items. It is machine code: trust it as you would a shared library."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        target: str | Arch = "",
        threads: int = 0,
        random_seed: int = 0,
        gpu: str | int = "",
    ) -> None:
        name = target.name if isinstance(target, Arch) else target
        self._module = _native.Module(os.fspath(path), name, threads, random_seed % 2**64, str(gpu))
        #: The one that was chosen.
        self.target = self._module.target()
        self.kernel_names = self._module.kernel_names()

    def __getitem__(self, name: str) -> Kernel:
        return Kernel(self._module.kernel(name))

    def __iter__(self) -> Iterator[str]:
        return iter(self.kernel_names)
