"""A mesh's vertices, edges, faces and cells, and how a kernel goes from one to its neighbours."""

import contextlib
import contextvars
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from raddle import _native, _runtime
from raddle._cells import Cells
from raddle._creation import field
from raddle._field import add_derivatives
from raddle._layout import Layout, axes, root
from raddle._loops import Domain
from raddle._mesh_attributes import Reordered
from raddle._storage import integers
from raddle.errors import RaddleArgumentError, RaddleSyntaxError, RaddleTypeError

if TYPE_CHECKING:
    from raddle._mesh import Mesh

_KINDS = _native.ElementKind.__members__
#: The variable of the innermost open loop over all of a mesh's elements of one kind.
_visited: contextvars.ContextVar["Element"] = contextvars.ContextVar("visited")


class Elements(Domain):
    """All of a mesh's elements of one kind. Each attribute that is placed becomes a member."""

    def __init__(self, mesh: "Mesh", kind: _native.ElementKind) -> None:
        self._mesh, self._kind = mesh, kind
        self._attributes: dict[str, Cells] = {}

    @property
    def _handle(self) -> _native.Elements:
        return self._mesh._native_elements(self._kind)

    def _captured(self) -> _native.Elements:
        """For the kernel being traced."""
        handle = self._handle
        _runtime.check_capture(_runtime.device(self._mesh._device))
        return handle

    def place(
        self,
        members: Mapping[str, Any],
        reorder: bool = True,
        needs_grad: bool = False,
        layout: Layout = Layout.SOA,
        needs_dual: bool = False,
    ) -> None:
        """Adds attributes, given their names and types. Without `reorder` they are plain fields, indexed by id."""
        if not isinstance(layout, Layout):
            raise RaddleArgumentError(f"layout must be Layout.AOS or Layout.SOA, but got {layout!r}")
        if not isinstance(members, Mapping):
            raise RaddleArgumentError(f"expected a dict of names and types, but got {members!r}")
        for name in members:
            if not isinstance(name, str) or name.startswith("_"):
                raise RaddleArgumentError(f"an attribute's name is a string with no leading underscore, not {name!r}")
            if name in self._attributes or name in _KINDS or hasattr(Elements, name) or hasattr(Element, name):
                raise RaddleArgumentError(f"the name '{name}' is taken among this mesh's {self._kind.name}")
        fields = {name: field(kind) for name, kind in members.items()}
        for cells in fields.values():
            add_derivatives(cells, needs_grad and cells._is_real, needs_dual and cells._is_real)
        with _runtime.device(self._mesh._device):
            for group in [list(fields.values())] if layout is Layout.AOS else fields.values():
                root.dense(axes(0), self.size).place(group)
        self._attributes |= {name: Reordered(cells, self) if reorder else cells for name, cells in fields.items()}

    @property
    def keys(self) -> list[str]:
        return list(self._attributes)

    def get_member_field(self, key: str) -> Any:
        if key not in self._attributes:
            raise AttributeError(f"this mesh's {self._kind.name} have no attribute '{key}'")
        return self._attributes[key]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self.get_member_field(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_"):
            raise RaddleArgumentError(f"cannot assign to '{name}'; place an attribute, then use from_numpy() or fill()")
        super().__setattr__(name, value)

    @property
    def size(self) -> int:
        return self._handle.size()

    def __len__(self) -> int:
        return self.size

    def relation(self, to: "Elements") -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """`(offsets, ids)`, in which the neighbours of element `i` are `ids[offsets[i]:offsets[i + 1]]`."""
        if not isinstance(to, Elements) or to._mesh is not self._mesh:
            raise RaddleArgumentError("a relation leads to the verts, edges, faces or cells of the same mesh")
        return self._handle.relation(to._kind)

    @property
    def ids(self) -> NDArray[np.int32]:
        """The id of the element in each slot."""
        return self._handle.ids()

    @property
    def slots(self) -> NDArray[np.int32]:
        """The slot of each id."""
        return self._handle.slots()

    @property
    def patch_offsets(self) -> NDArray[np.int32]:
        """The first slot of each patch, and then `size`."""
        return self._handle.patch_offsets()

    def _slot_of(self, index: Any) -> Any:
        """Of an element or an id."""
        if isinstance(index, Element):
            if index._elements is not self:
                raise RaddleTypeError(f"expected one of this mesh's {self._kind.name}, but got {index!r}")
            return index.slot
        if _native.is_runtime(index):
            return self._captured().slot_of(index)
        if len(numbers := integers(index, "an id")) != 1:
            raise RaddleArgumentError(f"an id is one integer, but got {index!r}")
        return self._handle.host_slot_of(numbers[0])

    def __getitem__(self, id: Any) -> "Element":
        return self.in_slot(self._slot_of(id))

    def in_slot(self, slot: Any) -> "Element":
        if not _native.is_tracing():
            raise RaddleArgumentError("only a kernel can hold an element; in Python use relation(), or an attribute")
        self._captured()
        return Element(self, _native.as_expr(slot))

    def in_patch(self, patch: Any, local: Any) -> "Element":
        return self.in_slot(self._captured().patch_offset(patch) + local)

    def __iter__(self) -> Any:
        raise RaddleArgumentError(f"only a kernel's for loop can visit a mesh's {self._kind.name}")

    @contextlib.contextmanager
    def _loop(self) -> Iterator["Element"]:
        element = Element(self, _native.begin_for([(0, self.size)])[0])
        self._captured().note_loop()
        token = _visited.set(element)
        try:
            yield element
        finally:
            _visited.reset(token)


class Element:
    """One vertex, edge, face or cell in a kernel. Its other members are its attributes and its neighbours."""

    __slots__ = ("_elements", "slot")

    def __init__(self, elements: Elements, slot: _native.Expr) -> None:
        self._elements, self.slot = elements, slot

    @property
    def id(self) -> _native.Expr:
        """In the user's numbering."""
        return self._elements._handle.id_of(self.slot)

    @property
    def patch(self) -> _native.Expr:
        return self._elements._handle.patch_of(self.slot)

    @property
    def local(self) -> Any:
        """Its number within its patch."""
        return self.slot - self._elements._handle.patch_offset(self.patch)

    def __getattr__(self, name: str) -> Any:
        if name in _KINDS:
            return Neighbours(self, self._elements._mesh._of_kind(_KINDS[name]))
        attribute = self._elements.get_member_field(name)
        return attribute[self if isinstance(attribute, Reordered) else self.id]

    def __eq__(self, other: object) -> Any:
        return self.slot == self._peer(other).slot

    def __ne__(self, other: object) -> Any:
        return self.slot != self._peer(other).slot

    def _peer(self, other: object) -> "Element":
        if not isinstance(other, Element) or other._elements is not self._elements:
            raise RaddleTypeError("an element compares only with one of its own mesh and kind; compare its id")
        return other

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"<one of a mesh's {self._elements._kind.name}>"


class Neighbours(Domain):
    """Those of one kind that touch an element."""

    def __init__(self, element: Element, elements: Elements) -> None:
        self._from, self._slot, self._to = element._elements._handle, element.slot, elements

    @property
    def size(self) -> Any:
        """Known while compiling if they are the element's own parts."""
        return self._from.fixed_count(self._to._kind) or self._from.neighbour_count(self._slot, self._to._kind)

    def __getitem__(self, number: Any) -> Element:
        return Element(self._to, self._from.neighbour(self._slot, self._to._kind, number))

    def __len__(self) -> int:
        count = self._from.fixed_count(self._to._kind)
        if count is None:
            raise RaddleTypeError(f"the number of these {self._to._kind.name} varies; use .size, or a plain for loop")
        return count

    def __iter__(self) -> Iterator[Element]:
        return map(self.__getitem__, range(len(self)))

    @contextlib.contextmanager
    def _loop(self) -> Iterator[Element]:
        yield self[_native.begin_for([(0, self.size)])[0]]


def mesh_patch_idx() -> _native.Expr:
    """The patch of the element that the loop over a mesh is visiting."""
    element = _visited.get(None)
    if element is None:
        raise RaddleSyntaxError("mesh_patch_idx() must stand in a loop over a mesh's elements")
    return element.patch
