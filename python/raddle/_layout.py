"""The trees of levels that lay fields out, and allocate them."""

import enum
import itertools
import warnings
import weakref
from collections.abc import Sequence
from typing import Any

from raddle import _native, _runtime
from raddle._cells import Cells
from raddle._field import Component, Field, MatrixField, add_derivatives
from raddle._frames import level_of_user
from raddle._storage import integers
from raddle.errors import RaddleArgumentError, RaddleLayoutError, RaddleRuntimeError, RaddleWarning


class Layout(enum.Enum):
    """Whether a struct's members or a vector's components lie side by side, or each in an array of its own."""

    AOS = enum.auto()
    SOA = enum.auto()


class Axis:
    """One of a field's axes, as `dense` names them."""

    def __init__(self, number: int) -> None:
        self._number = number


def axes(*numbers: int) -> list[Axis]:
    return [Axis(number) for number in numbers]


class Tree:
    """What hangs from one child of the root. Its fields share one buffer, made when the first of them is used."""

    _serials = itertools.count()

    def __init__(self, device: _native.Device | None = None) -> None:
        self.serial = next(self._serials)
        self.layout = _native.LayoutTree()
        self.waiting: list[Field] = []
        self.fields: weakref.WeakValueDictionary[int, Field] = weakref.WeakValueDictionary()
        self.is_closed = False
        #: The fields of each dynamic level, which `append` fills.
        self.listed: dict[int, list[Field]] = {}
        #: Once allocated, any of its sparse fields. That leads to all its sparse levels.
        self.sparse: _native.View | None = None
        #: Until it is allocated.
        self.device: _native.Device | None = _runtime.device(device)
        _runtime.own(self)

    def check_open(self) -> None:
        if self.is_closed:
            raise RaddleRuntimeError("this tree is already in use or was discarded; start another from root")

    def allocate(self) -> None:
        with _runtime.lock:
            if self.is_closed:
                return
            trees, wholes = self._linked()
            if any(tree.device != self.device for tree in trees):
                raise RaddleLayoutError("the components of a field must be placed on one device")
            device, layouts = _runtime.device(self.device), [tree.layout for tree in trees]
            made = _native.LayoutTree.allocate_together(device, layouts) if wholes else self.layout.allocate(device)
            fields = [field for tree in trees for field in tree.waiting]
            views = dict(zip(map(id, fields), made, strict=True))
            for words in list(fields):
                if words._unpack:
                    views.update(zip(map(id, words._packed), words._unpack(views[id(words)]), strict=True))
                    fields += words._packed
            joined = [_join(whole, [views[id(part)] for part in whole._components]) for whole in wholes]
            for field in fields:
                field._attach(view := views[id(field)])
                field._packed = []
                if view.is_sparse:
                    field.snode._tree.sparse = view
            for whole, view in zip(wholes, joined, strict=True):
                whole._attach_whole(view)
            for tree in trees:
                tree.waiting, tree.device, tree.is_closed = [], None, True

    def _linked(self) -> "tuple[list[Tree], list[MatrixField]]":
        """The trees that must share a buffer with this one, and the fields whose components are spread over them."""
        trees, wholes = [self], list[MatrixField]()
        for field in (field for tree in trees for placed in tree.waiting for field in (placed, *placed._packed)):
            if isinstance(field, Component) and field._whole is not None and field._whole not in wholes:
                wholes.append(field._whole)
                for number, component in enumerate(field._whole._components):
                    if component._node is None:
                        raise RaddleRuntimeError(f"component {number} of a {wholes[-1]._element} field is not placed")
                    trees += [] if component._node._tree in trees else [component._node._tree]
        return sorted(trees, key=lambda tree: tree.serial), wholes

    def _discard(self) -> None:
        self.waiting, self.listed, self.sparse, self.device, self.is_closed = [], {}, None, None, True


def _join(whole: MatrixField, components: list[_native.View]) -> _native.View:
    """Its view, from the memory that its components were given."""
    view = _native.View.join(components, whole._element)
    if view is None:
        message = "the components of a field must be laid out alike and evenly spaced; these get Layout.SOA instead"
        warnings.warn(message, RaddleWarning, level_of_user())
        plain, first = MatrixField(whole._element), components[0]
        lay_out(plain, first.extents, offset=first.origins, layout=Layout.SOA, device=first.device)
        view = plain._view()
    return view


class SNode(Cells):
    """A level of a layout tree. Fields placed on one level lie side by side in each of its cells."""

    def __init__(self, parent: "SNode | None", tree: Tree | None, level: int) -> None:
        self._parent, self._own_tree, self._level = parent, tree, level
        self.shape: tuple[int, ...] = tuple(tree.layout.extents(level)) if tree else ()
        self._offset: tuple[int, ...] = ()
        #: The axes that it or a level above splits, and whether one of those levels is sparse.
        self._axes: frozenset[int] = parent._axes if parent else frozenset()
        self._is_sparse: bool = parent is not None and parent._is_sparse
        self._has_sparse_below = False

    @property
    def _tree(self) -> Tree:
        """The root has none, so that each of its children is allocated and freed alone."""
        return self._own_tree or Tree()

    def _reference(self) -> _native.ArrayRef:
        raise RaddleArgumentError("a level holds no values; use one of the fields placed in it")

    def _bounds(self) -> list[tuple[Any, Any]]:
        origins = self._offset or (0,) * len(self.shape)
        return [(origin, origin + extent) for origin, extent in zip(origins, self.shape, strict=True)]

    def parent(self, n: int = 1) -> "SNode | None":
        return self if n == 0 else self._parent and self._parent.parent(n - 1)

    def _begin_for(self) -> list[_native.Expr]:
        return self._sparse().begin_for(self._offset) if self._is_sparse else super()._begin_for()

    def _sparse(self) -> _native.SparseLevel:
        if not self._is_sparse and not self._has_sparse_below:
            raise RaddleArgumentError("this level is not sparse, and has no sparse level above or below it")
        self._tree.allocate()
        if self._tree.sparse is None:
            raise RaddleRuntimeError("no field is placed under this tree's sparse levels, or the tree was discarded")
        _runtime.check_capture(self._tree.sparse.device)
        return _native.SparseLevel(self._tree.sparse, self._level)

    def _add(self, kind: str, axes: Sequence[Axis], dimensions: int | Sequence[int], *options: int) -> "SNode":
        tree = self._tree
        tree.check_open()
        numbers, extents = [axis._number for axis in axes], integers(dimensions, "a shape")
        extents *= len(axes) if len(extents) == 1 else 1
        split = (numbers[0], extents[0]) if kind == "dynamic" else (numbers, extents)
        node = SNode(self, tree, getattr(tree.layout, kind)(self._level, *split, *integers(options, "a size")))
        node._axes |= set(numbers)
        if kind != "dense":
            node._is_sparse = True
            above: SNode | None = self
            while above is not None and above._own_tree:
                above._has_sparse_below, above = True, above._parent
        return node

    def dense(self, axes: Sequence[Axis], dimensions: int | Sequence[int]) -> "SNode":
        """A level that splits each of the axes into that many cells."""
        return self._add("dense", axes, dimensions)

    def bitmasked(self, axes: Sequence[Axis], dimensions: int | Sequence[int]) -> "SNode":
        """The same, but each cell is active or not. All take memory."""
        return self._add("bitmasked", axes, dimensions)

    def pointer(self, axes: Sequence[Axis], dimensions: int | Sequence[int], *, capacity: int = 0) -> "SNode":
        """A level whose cells take memory only while they are active. At most `capacity` can be, if that is given."""
        return self._add("pointer", axes, dimensions, capacity)

    def hash(self, axes: Sequence[Axis], dimensions: int | Sequence[int], *, capacity: int = 0) -> "SNode":
        """The same, with no table of every cell, so that the dimensions may be huge."""
        return self._add("hash", axes, dimensions, capacity)

    def dynamic(
        self, axis: Sequence[Axis], dimension: int, chunk_size: int | None = None, *, capacity: int = 0
    ) -> "SNode":
        """A list of at most `dimension` cells. All its lists share `capacity` chunks, if that is given."""
        if len(axis) != 1 or len(integers(dimension, "a length")) != 1:
            raise RaddleArgumentError("a dynamic level has one axis and one dimension")
        node = self._add("dynamic", axis, dimension, chunk_size or 0, capacity)
        node._tree.listed[node._level] = []
        return node

    def quant_array(self, axes: Sequence[Axis], dimensions: int | Sequence[int], max_num_bits: int) -> "SNode":
        """A level whose cells share one word of that many bits. Place one quantised field in it."""
        from raddle._quantised import QuantArray

        return QuantArray(self, axes, dimensions, max_num_bits)

    def deactivate_all(self) -> None:
        """Deactivates every cell of this level, if it is sparse, and of the sparse levels under it."""
        if self._own_tree is None:
            for tree in _runtime.resources():
                if isinstance(tree, Tree) and tree.sparse is not None:
                    _native.SparseLevel(tree.sparse, self._level).deactivate_all()
        elif self._is_sparse or self._has_sparse_below:
            self._sparse().deactivate_all()

    def place(self, *fields: Cells | Sequence[Cells], offset: int | Sequence[int] | None = None) -> "SNode":
        """Gives the fields this level's shape. `offset` shifts their index range."""
        tree = self._tree
        tree.check_open()
        origins = () if offset is None else integers(offset, "an offset")
        for field in fields_to_place(fields):
            if isinstance(field, Field) and field._source:
                field._source[0]._add_derivative(field._source[1])
                continue
            if not isinstance(field, Field) or field._node is not None:
                raise RaddleArgumentError(f"only a field with no shape can be placed, but got {field!r}")
            if field._quantised is not None:
                raise RaddleArgumentError("a quantised field must be placed in a BitpackedFields or a quant_array")
            tree.layout.place(self._level, field._element, origins)
            tree.waiting.append(field)
            tree.listed.get(self._level, []).append(field)
            for placed in (field, *field._packed):
                tree.fields[id(placed)] = placed
                placed._node = SNode(self, tree, self._level)
                placed._offset = placed._node._offset = origins
        return self

    def lazy_grad(self) -> None:
        """Gives a gradient to each field of floats that has been placed under this level so far."""
        self._add_derivative(_native.Derivative.gradient)

    def lazy_dual(self) -> None:
        """The same, for duals."""
        self._add_derivative(_native.Derivative.dual)

    def _add_derivative(self, kind: _native.Derivative) -> None:
        for field in _runtime.resources():
            if not isinstance(field, Field) or field._is_derivative or field._is_discarded:
                continue
            if field._is_real and self._holds(field._node) and not (field._is_packed and field.snode._is_sparse):
                field._add_derivative(kind)

    def _holds(self, node: "SNode | None") -> bool:
        return node is not None and (node is self or self._holds(node._parent))


def fields_to_place(item: Any) -> list[Any]:
    """Those in nested lists and structs, with a field that has been split as its components."""
    if isinstance(item, list | tuple):
        return [field for part in item for field in fields_to_place(part)]
    fields = item._fields() if isinstance(item, Cells) else [item]
    return [part for field in fields for part in getattr(field, "_components", None) or [field]]


root = SNode(None, None, _native.LayoutTree.root)


def lay_out(
    cells: Cells,
    shape: int | Sequence[int] | None = None,
    order: str | None = None,
    name: str = "",
    offset: int | Sequence[int] | None = None,
    needs_grad: bool = False,
    needs_dual: bool = False,
    layout: Layout = Layout.AOS,
    *,
    device: _native.Device | None = None,
) -> None:
    """Places and allocates a new field, if it is given a shape."""
    add_derivatives(cells, needs_grad, needs_dual)
    if not isinstance(layout, Layout):
        raise RaddleArgumentError(f"layout must be Layout.AOS or Layout.SOA, but got {layout!r}")
    vars(cells)["name"] = name
    if shape is None:
        if offset is not None or order is not None:
            raise RaddleLayoutError("a field with an offset or an order needs a shape")
        if device is not None:
            raise RaddleLayoutError("a field with no shape gets the device of its tree; start that in `with device:`")
        return
    extents, fields = integers(shape, "a shape"), cells._fields()
    if offset is not None and len(origins := integers(offset, "an offset")) != len(extents):
        raise RaddleLayoutError(f"a field of rank {len(extents)} cannot take {len(origins)} offsets")
    groups = [fields]
    if layout is Layout.SOA:
        groups = [[part] for part in cells._split()] if isinstance(cells, MatrixField) else [[part] for part in fields]
    with _runtime.device(device):
        for group in groups:
            _level(extents, order).place(*group, offset=offset)
    for field in fields:
        field._allocate()


def _level(extents: tuple[int, ...], order: str | None) -> SNode:
    numbers = list(range(len(extents)))
    if order is None:
        return root.dense(axes(*numbers), extents) if extents else root
    if sorted(ord(letter) - ord("i") for letter in order) != numbers:
        raise RaddleLayoutError(f"the order '{order}' must name each of the field's {len(extents)} axes once")
    node = root
    for number in (ord(letter) - ord("i") for letter in order):
        node = node.dense(axes(number), extents[number])
    return node
