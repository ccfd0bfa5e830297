"""Asking which cells of a sparse level are active, and changing that, in a kernel or from Python."""

from typing import Any

from raddle import _lists, _native, _runtime
from raddle._field import Field
from raddle._layout import SNode, root
from raddle._lists import spread
from raddle._matrix import Matrix
from raddle._struct import Struct, leaves
from raddle._struct_field import StructField
from raddle.errors import RaddleArgumentError

Node = SNode | Field | StructField


def level_of(node: Node) -> SNode:
    """A field stands for the level that it is placed in."""
    if not isinstance(node, Node):
        raise RaddleArgumentError(f"expected a level or a field, but got {node!r}")
    return node if isinstance(node, SNode) else node._fields()[0].snode


def is_active(node: Node, indices: Any) -> Any:
    """Whether that cell of the level is active. A level's indices start at 0; see `rescale_index`."""
    level = level_of(node)._sparse()
    return level.is_active(spread(indices)) if _native.is_tracing() else level.host_is_active(spread(indices))


def activate(node: Node, indices: Any) -> None:
    """Activates that cell of the level, and its ancestors."""
    level = level_of(node)._sparse()
    level.activate(spread(indices)) if _native.is_tracing() else level.host_activate(spread(indices))


def deactivate(node: Node, indices: Any) -> None:
    """Deactivates that cell of the level and all that lies under it, or empties that list of a dynamic level."""
    _lists.deactivate(level_of(node)._sparse(), spread(indices))


def deactivate_all_snodes() -> None:
    """Deactivates every cell of every sparse level."""
    root.deactivate_all()


def append(node: Node, indices: Any, val: Any) -> Any:
    """Adds a value, or a struct with one for each field, to that list of a dynamic level. Gives its index."""
    level = level_of(node)
    native = level._sparse()
    native.list_axis()  # It rejects other levels.
    fields, values = level._tree.listed[level._level], leaves(val) if isinstance(val, Struct) else [val]
    if len(fields) != len(values):
        raise RaddleArgumentError(f"this dynamic level has {len(fields)} fields, but got {len(values)} values")
    return _lists.append(native, spread(indices), list(zip(fields, values, strict=True)))


def length(node: Node, indices: Any) -> Any:
    """Of that list of a dynamic level."""
    return _lists.length(level_of(node)._sparse(), spread(indices))


def no_activate(*args: Node) -> None:
    """In this kernel, a write to an inactive cell of these fields, or of those under these levels, is dropped."""
    for node in args:
        level = level_of(node)
        under = [field for field in level._tree.fields.values() if level._holds(field._node)]
        for field in under if node is level else node._fields():
            _runtime.check_capture(field._view().device)
            _native.no_activate(field._view())


def rescale_index(a: Node, b: Node, I: Any) -> Any:  # noqa: E741, N803
    """The index, in the field or level `b`, of what has the index `I` in `a`. Offsets play no part."""
    ours, theirs, indices = level_of(a).shape, level_of(b).shape, spread(I)
    if _native.is_tracing():
        return _native.rescale_index(ours, theirs, indices)
    scaled = [k // (m // n) if m > n else k * (n // m) for k, m, n in zip(indices, ours, theirs, strict=False)]
    return Matrix([*scaled, *indices[len(scaled) :]])
