"""What a subscript outside its array does, for one kernel or one access."""

from raddle import _native
from raddle._cells import ArrayArgument, Cells
from raddle._struct_cells import StructCells
from raddle.errors import RaddleArgumentError


def _mode(name: str) -> _native.Bounds:
    if name not in _native.Bounds.__members__:
        raise RaddleArgumentError(f"bounds are 'unchecked', 'checked' or 'clamped', but got {name!r}")
    return _native.Bounds[name]


class BoundedArray(ArrayArgument):
    def __init__(self, array: Cells, mode: _native.Bounds) -> None:
        super().__init__(array._reference().with_bounds(mode))
        self._original = array

    def _begin_for(self) -> list[_native.Expr]:
        return self._original._begin_for()


def set_bounds(mode: str) -> None:
    """Makes subscripts 'unchecked', 'checked' or 'clamped' for the rest of the kernel."""
    _native.set_bounds(_mode(mode))


def with_bounds(mode: str, array: Cells) -> Cells:
    """The field or ndarray with a mode of its own: `with_bounds("clamped", image)[i - 1, j]`."""
    if isinstance(array, StructCells):
        return array._map(lambda member: with_bounds(mode, member))
    result = BoundedArray(array, _mode(mode))
    result._is_clamped = mode == "clamped"
    return result


def clamped(array: Cells) -> Cells:
    """The array itself if it is clamped already, so that a recursive call passes on the very array that it got."""
    return array if all(leaf._is_clamped for leaf in array._fields()) else with_bounds("clamped", array)
