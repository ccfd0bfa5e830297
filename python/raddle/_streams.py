"""Streams, which let a GPU overlap independent work, and events, which order and time it."""

import threading
from typing import Self

from raddle import _native, _runtime
from raddle.errors import RaddleArgumentError, RaddleRuntimeError


class Event:
    """The moment at which the device reaches a point in its work. `record_event` makes one."""

    def __init__(self, native: _native.Event) -> None:
        if not isinstance(native, _native.Event):
            raise RaddleArgumentError("an event is made by record_event()")
        self._native = native

    def is_done(self) -> bool:
        return self._native.is_done()

    def sync(self) -> None:
        """The host waits for it."""
        self._native.synchronise()

    def seconds_since(self, earlier: "Event") -> float:
        """By the device's clock. Waits for both."""
        return self._native.seconds_since(_native_event(earlier))


def _native_event(event: object) -> _native.Event:
    if not isinstance(event, Event):
        raise RaddleArgumentError(f"expected an event, but got {event!r}")
    return event._native


def record_event() -> Event:
    """The end of the work so far in this thread's stream, or of all work if the thread is in none."""
    return Event(_native.record_event(_runtime.device()))


class Stream:
    """Takes the launches, fills and copies in its `with` blocks. They run in order, and may overlap other streams'."""

    def __init__(self) -> None:
        self._native: _native.Stream | None = _native.Stream(_runtime.device())
        #: For each thread, its open blocks. Dropping one ends it.
        self._scopes: dict[int, list[_native.StreamScope]] = {}
        _runtime.own(self)

    def _discard(self) -> None:
        self._native = None

    def _alive(self) -> _native.Stream:
        if self._native is None:
            raise RaddleRuntimeError("this stream was discarded by init() or reset()")
        return self._native

    def __enter__(self) -> Self:
        self._scopes.setdefault(threading.get_ident(), []).append(_native.StreamScope(self._alive()))
        return self

    def __exit__(self, *exception: object) -> None:
        self._scopes[threading.get_ident()].pop()

    def record_event(self) -> Event:
        """The end of its work so far."""
        return Event(self._alive().record_event())

    def wait_for(self, event: Event) -> None:
        """Its later work waits for the event. The host does not."""
        self._alive().wait_for(_native_event(event))

    def sync(self) -> None:
        """The host waits for this stream alone. Prints and failed checks wait for `ti.sync()` or a read."""
        self._alive().synchronise()
