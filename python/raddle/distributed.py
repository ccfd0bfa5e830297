"""Fields split over the processes of an MPI job. Every rank must make the same calls, in the same order."""

import contextlib
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from raddle import _creation, _native
from raddle._cells import Cells
from raddle._dtypes import f64, i64
from raddle._matrix import from_components
from raddle._mpi import MpiTransport
from raddle._storage import Storage, integers
from raddle.algorithms import _combiner, _view
from raddle.errors import RaddleArgumentError

__all__ = ["Box", "Domain", "Exchange", "Ranks"]

_Fields = Cells | Sequence[Cells]


class Box(NamedTuple):
    """Along each axis, the indices from `begin` up to, and short of, `end`."""

    begin: tuple[int, ...]
    end: tuple[int, ...]


def _box(bounds: tuple[list[int], list[int]]) -> Box:
    return Box(*map(tuple, bounds))


def _views(fields: _Fields) -> list[_native.View]:
    if isinstance(fields, list | tuple):
        return [view for field in fields for view in _views(field)]
    return [_view(member) for member in (fields._fields() if isinstance(fields, Cells) else [fields])]


class Ranks(_native.Ranks):
    """The processes of one of mpi4py's communicators, by default all of them."""

    def __init__(self, communicator: Any = None) -> None:
        super().__init__(MpiTransport(communicator))

    @classmethod
    def alone(cls) -> "Ranks":
        """This process alone, which needs no MPI."""
        ranks = cls.__new__(cls)
        _native.Ranks.__init__(ranks)
        return ranks

    @contextlib.contextmanager
    def _preparing(self) -> Iterator[None]:
        """The block comes before a collective call. If it fails, that call must fail elsewhere, and not wait."""
        try:
            yield
        except Exception as error:
            with contextlib.suppress(RaddleArgumentError):
                self._fail(str(error).encode(errors="backslashreplace").decode())
            raise

    def reduce(self, value: Any, op: str = "add") -> Any:
        """Every rank's number, or each of its vector of numbers, combined in order of rank as i64 or f64."""
        with self._preparing():
            numbers, combiner = np.asarray(value), _combiner(op)
            if numbers.dtype.kind not in "biuf" or numbers.ndim > 1 or not numbers.size:
                raise RaddleArgumentError(f"expected a real number or a vector of them, but got {value!r}")
            if numbers.dtype.kind == "u" and int(numbers.max()) >= 2**63:
                raise RaddleArgumentError(f"{numbers.max()} does not fit in i64")
        element = _native.ValueType(f64 if numbers.dtype.kind == "f" else i64, numbers.shape)
        combined = self._reduce(element, numbers.tolist(), combiner)
        return np.array(combined) if numbers.ndim else combined[0]


class Exchange:
    """Halos on their way. Until `finish`, kernels may read the fields for the cells of `interior`."""

    def __init__(self, native: _native.Exchange) -> None:
        self._native = native

    @property
    def interior(self) -> Box:
        """Those of this rank's cells that are a halo's width from anything still to come. It may be empty."""
        return _box(self._native.interior())

    @property
    def rim(self) -> list[Box]:
        """The rest of its cells."""
        return list(map(_box, self._native.rim()))

    def finish(self) -> None:
        """Waits for the neighbours, and fills the halos with what their cells held at the start."""
        self._native.finish()


class Domain:
    """A grid split into a block for each rank. `periodic` and `blocks` have one item, or one for each axis; an axis
    with 0 blocks gets as many as make the halos small."""

    def __init__(
        self,
        ranks: Ranks,
        shape: int | Sequence[int],
        *,
        periodic: bool | Sequence[bool] = False,
        blocks: int | Sequence[int] = 0,
    ) -> None:
        if not isinstance(ranks, Ranks):
            raise RaddleArgumentError(f"expected Ranks, but got {ranks!r}")
        with ranks._preparing():
            self.ranks, self.shape = ranks, integers(shape, "a shape")
            wraps, counts = list(map(bool, np.atleast_1d(periodic))), integers(blocks, "`blocks`")
        self._native = _native.Domain(ranks, self.shape, wraps, counts)
        self.blocks = tuple(self._native.blocks())
        #: This rank's cells.
        self.owned = self.owned_by(ranks.rank)

    def owned_by(self, rank: int) -> Box:
        return _box(self._native.owned_by(operator.index(rank)))

    def field(self, dtype: Any, halo: int | Sequence[int] = 1, **options: Any) -> Any:
        """An ordinary field of this rank's cells and their halo, with global indices. It takes `field`'s options."""
        with self.ranks._preparing():
            widths = integers(halo, "a halo")
        begin, end = self._native.with_halo(widths, getattr(dtype, "__name__", str(dtype)))
        with self.ranks._preparing():
            cells = _creation.field(dtype, tuple(map(operator.sub, end, begin)), offset=begin, **options)
        self.ranks.barrier()
        return cells

    def start_exchange(self, fields: _Fields, *, corners: bool = True) -> Exchange:
        """Sends each neighbour one message, for all the fields."""
        return Exchange(self._native.start_exchange(_views(fields), bool(corners)))

    def exchange(self, fields: _Fields, *, corners: bool = True) -> None:
        """Fills the halos of a field, or of a list of them."""
        self.start_exchange(fields, corners=corners).finish()

    def overlap(self, fields: _Fields, work: Callable[..., object], *, corners: bool = True) -> None:
        """Exchanges, and calls `work(begin, end)` for boxes that cover this rank's cells once: the interior while the
        halos travel, and then the rest."""
        self._native.overlap(_views(fields), lambda begin, end: work(tuple(begin), tuple(end)), bool(corners))

    def reduce(self, field: Storage, op: str = "add") -> Any:
        """All the domain's cells combined, as by `algorithms.reduce`. Every rank gets the same."""
        with self.ranks._preparing():
            view, combiner = _view(field), _combiner(op)
        return from_components(view.element, iter(self._native.reduce(view, combiner)))

    def gather(self, field: Storage, root: int = 0) -> NDArray[Any] | None:
        """All the domain's cells on the root, and None elsewhere."""
        with self.ranks._preparing():
            view, is_root = _view(field), self.ranks.rank == operator.index(root)
            cells = np.empty(self.shape + field.element_shape if is_root else 0, field.dtype._stored)
        self._native.gather(view, cells, operator.index(root))
        return field.dtype._decode(cells) if is_root else None

    def scatter(self, field: Storage, cells: Any, root: int = 0) -> None:
        """Sets all the domain's cells from the root's array. Other ranks' `cells` are ignored."""
        with self.ranks._preparing():
            view, stored = _view(field), np.empty(0)
            if self.ranks.rank == operator.index(root):
                if np.shape(cells) != (wanted := self.shape + field.element_shape):
                    raise RaddleArgumentError(f"expected an array of shape {wanted}, but got {np.shape(cells)}")
                stored = field.dtype._encode(cells)
        self._native.scatter(view, stored, operator.index(root))
