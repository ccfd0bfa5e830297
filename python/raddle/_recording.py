"""Recording a sequence of launches once, to run it many times for less."""

from typing import Self

from raddle import _native, _runtime
from raddle.errors import RaddleRuntimeError


class Recording:
    """The launches, fills and copies of a `with` block, which are recorded instead of run."""

    def __init__(self) -> None:
        self._recorder: _native.Recorder | None = None
        self._native: _native.Recording | None = None
        self._state = "has not begun: use it in a `with` statement"

    def _discard(self) -> None:
        self._recorder = self._native = None
        self._state = "was discarded by init() or reset()"

    def __enter__(self) -> Self:
        if self._recorder or self._native:
            raise RaddleRuntimeError("a recording is made once; call record() for another")
        _runtime.own(self)
        self._recorder, self._state = _native.Recorder(_runtime.device()), "has not ended: replay it after its block"
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        if self._recorder is None:
            return
        self._state = "was abandoned, because of an exception"
        try:
            if kind is None:
                self._native = self._recorder.finish()
        finally:
            self._recorder = None

    def replay(self) -> None:
        """Has the effect of making the block's calls again, with the same arguments and new random numbers."""
        if self._native is None:
            raise RaddleRuntimeError(f"this recording {self._state}")
        self._native.replay()


def record() -> Recording:
    """For `with record() as step:`. Afterwards, `step.replay()` runs what the block asked for."""
    return Recording()
