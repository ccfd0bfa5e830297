"""Attributes that are computed when first read."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

Result = TypeVar("Result")


class cached(Generic[Result]):  # noqa: N801
    """Until Python 3.12, `functools.cached_property` takes a lock, which a fork can leave held."""

    def __init__(self, compute: Callable[[Any], Result]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> Result:
        if instance is None:  # As when `help` lists the class.
            return cast(Result, self)
        result = vars(instance)[self._compute.__name__] = self._compute(instance)
        return result
