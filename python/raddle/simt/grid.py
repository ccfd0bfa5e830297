"""All the threads of a loop."""

from raddle import _native


def memfence() -> None:
    """A fence for the whole device."""
    _native.fence(_native.Scope.device)
