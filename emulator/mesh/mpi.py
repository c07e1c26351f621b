"""The ranks of an MPI job, as the processes of a mesh. MPI only carries messages."""

import atexit
import functools
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ascend_lang.emulator.mesh.fabric import Processes

_LEAVING = "leaving"
_LONGEST_NAP = 0.02  # seconds
_LONGEST_WAIT = 1e8  # seconds; `select` refuses infinity
_WATCHDOG = """
import os, select, signal, sys
seconds, rank, message = sys.argv[1:]
if not select.select([sys.stdin], [], [], float(seconds))[0]:
    print(message, file=sys.stderr, flush=True)
    os.kill(int(rank), signal.SIGTERM)
"""


class Ranks(Processes):
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._channel = _channel()
        self._channel.connect(timeout)
        self.index = self._channel.comm.Get_rank()
        self.count = self._channel.comm.Get_size()

    def exchange(self, topic: str, items: Sequence[Any]) -> list[Any]:
        return self._channel.exchange(topic, items, self._timeout)


class _Channel:
    """A communicator of our own, so that the user's messages and ours never meet."""

    def __init__(self) -> None:
        self.comm: Any = None
        self._broken: str | None = None  # why the ranks are no longer in step

    def connect(self, timeout: float) -> None:
        if self.comm is not None:
            return
        try:
            with _ended_unless_started(timeout):
                from mpi4py import MPI  # this starts MPI, which waits for every rank
            from mpi4py.util import pkl5
        except (ImportError, RuntimeError) as error:  # the second, if it finds no MPI library
            hint = 'engine="mpi" needs mpi4py and an MPI library: pip install "ascend-lang[mpi]"'
            raise ImportError(hint) from error
        comm, request = MPI.COMM_WORLD.Idup()
        self.comm = pkl5.Intracomm(comm)  # its messages may pass 2 GiB
        if not _within(timeout, request.Test):
            rank = MPI.COMM_WORLD.Get_rank()
            raise self._failure(f"rank {rank} waited {timeout:g} s for all ranks to make a Mesh")
        atexit.register(self._leave)

    def exchange(self, topic: str, items: Sequence[Any], timeout: float) -> list[Any]:
        if self._broken:
            raise RuntimeError(f"the mesh failed earlier: {self._broken}")
        rank = self.comm.Get_rank()
        others = [other for other in range(len(items)) if other != rank]
        sends = {other: self.comm.isend((topic, items[other]), other) for other in others}
        received = {rank: items[rank]}

        def is_complete() -> bool:
            for other in others:
                if other not in received and (message := self.comm.improbe(other)) is not None:
                    their_topic, received[other] = message.recv()
                    if their_topic != topic:
                        state = "has exited" if their_topic == _LEAVING else f"is {their_topic}"
                        raise self._failure(f"rank {rank} is {topic}, but rank {other} {state}")
                if other in sends and sends[other].test()[0]:
                    del sends[other]
            return len(received) == len(items) and not sends

        if not _within(timeout, is_complete):
            late = ", ".join(str(r) for r in others if r not in received or r in sends)
            raise self._failure(
                f"rank {rank} is {topic}, and has waited {timeout:g} s for rank {late}; "
                "if that rank is only slow, give the Mesh a longer `timeout`"
            )
        return [received[other] for other in range(len(items))]

    def _failure(self, reason: str) -> RuntimeError:
        from mpi4py.run import set_abort_status

        set_abort_status(1)  # or this rank's exit would wait for the others
        self._broken = reason
        return RuntimeError(reason)

    def _leave(self) -> None:
        """Tell the other ranks, so that one that waits for this one need not time out."""
        from mpi4py import MPI

        if not (self._broken or MPI.Is_finalized()):
            others = set(range(self.comm.Get_size())) - {self.comm.Get_rank()}
            self._farewells = [self.comm.isend((_LEAVING, None), other) for other in others]


@functools.cache
def _channel() -> _Channel:
    """MPI has one world for each process, and only so many communicators."""
    return _Channel()


@contextmanager
def _ended_unless_started(timeout: float) -> Iterator[None]:
    """MPI's start has no time limit and holds the GIL, so only another process can end it."""
    message = (
        f"ascend-lang: this rank waited {timeout:g} s for all ranks to start MPI; "
        "if one is only slow, give the Mesh a longer `timeout`"
    )
    seconds = min(timeout, _LONGEST_WAIT)
    command = [sys.executable, "-ISc", _WATCHDOG, str(seconds), str(os.getpid()), message]
    with subprocess.Popen(command, stdin=subprocess.PIPE):  # closing its input calls it off
        yield


def _within(timeout: float, is_complete: Callable[[], bool]) -> bool:
    start = time.monotonic()
    while not is_complete():
        waited = time.monotonic() - start
        if waited > timeout:
            return False
        time.sleep(min(waited / 16, _LONGEST_NAP))
    return True
