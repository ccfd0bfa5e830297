"""Trees of fields that a program allocates and frees when it chooses."""

from raddle import _native, _runtime
from raddle._kernel import KernelCompiler
from raddle._layout import SNode, Tree
from raddle.errors import RaddleRuntimeError


class SNodeTree:
    """The fields of a finalized `FieldsBuilder`."""

    def __init__(self, tree: Tree) -> None:
        self._tree: Tree | None = tree

    @property
    def destroyed(self) -> bool:
        return self._tree is None

    def destroy(self) -> None:
        """Frees the fields. A compiled kernel holds those that it uses, so every kernel compiles again."""
        with _runtime.lock:
            if self._tree is None:
                raise RaddleRuntimeError("this tree is already destroyed")
            _runtime.sync()
            for field in list(self._tree.fields.values()):
                field._discard()
            for resource in _runtime.resources():
                if isinstance(resource, KernelCompiler):
                    resource._discard()
            self._tree._discard()
            self._tree = None


class FieldsBuilder(SNode):
    """A root of its own. Place fields under it, then call `finalize`."""

    def __init__(self, *, device: _native.Device | None = None) -> None:
        super().__init__(None, Tree(device), _native.LayoutTree.root)
        self.finalized = False

    def finalize(self, raise_warning: bool = True) -> SNodeTree:
        """Allocates the fields. Taichi's `raise_warning` has no effect."""
        if self.finalized:
            raise RaddleRuntimeError("this FieldsBuilder is already finalized")
        self._tree.allocate()
        self.finalized = True
        return SNodeTree(self._tree)
