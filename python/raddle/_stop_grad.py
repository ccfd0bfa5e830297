"""Keeping derivatives out of part of a kernel."""

from typing import Any

from raddle import _native
from raddle._cells import Cells


def stop_grad(x: Any) -> Any:
    """Of a field or an array: from here to the end of the block, what is read from it has a derivative of zero. Of a
    value: the same value, with a derivative of zero."""
    if not isinstance(x, Cells):
        return _native.stop_gradient(x)
    for member in x._fields():
        _native.stop_gradient_of(member._reference())
    return None
