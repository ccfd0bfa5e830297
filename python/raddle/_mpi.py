"""The transport that `distributed` uses, on mpi4py."""

import functools
import sys
import weakref
from typing import Any

from raddle.errors import RaddleArgumentError, RaddleRuntimeError


class MpiTransport:
    """Works on a duplicate of the communicator, so its messages never meet the program's own."""

    def __init__(self, communicator: Any) -> None:
        try:
            from mpi4py import MPI
        except (ImportError, RuntimeError) as error:
            raise RaddleRuntimeError(f"ranks need an MPI library and `pip install mpi4py`: {error}") from None
        if communicator is None:
            communicator = MPI.COMM_WORLD
        if not isinstance(communicator, MPI.Intracomm) or communicator == MPI.COMM_NULL:
            raise RaddleArgumentError(f"expected one of mpi4py's communicators, but got {communicator!r}")
        self._communicator, self._failure = communicator.Dup(), MPI.Exception
        self.rank, self.size = communicator.Get_rank(), communicator.Get_size()
        self._requests: list[Any] = []
        weakref.finalize(self, self._communicator.free)
        if self.size > 1:
            _abort_after_uncaught_exceptions()

    def send(self, to: int, message: memoryview) -> None:
        self._requests.append(self._communicator.Isend(message, to, 0))

    def receive(self, sender: int, message: memoryview) -> None:
        self._requests.append(self._communicator.Irecv(message, sender, 0))

    def wait(self) -> None:
        # Open MPI 4.1's `Waitall` can hang if a request has failed.
        failures = []
        while self._requests:
            try:
                self._requests.pop().Wait()
            except self._failure as failure:
                failures.append(failure)
        if failures:
            raise failures[0]

    def all_gather(self, own: memoryview, everything: memoryview) -> None:
        self._communicator.Allgather(own, everything)


@functools.cache
def _abort_after_uncaught_exceptions() -> None:
    """Otherwise this process would wait, as it exits, for ranks that are waiting for it."""
    from mpi4py.run import set_abort_status

    report = sys.excepthook

    def report_and_abort(*exception: Any) -> None:
        set_abort_status(1)
        report(*exception)

    sys.excepthook = report_and_abort
