"""A Python process that works on a device for its parent, which then survives a hang or a fault."""

import contextlib
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from ascend_lang.device.errors import DeviceError
from ascend_lang.device.toolkit import ending

Result = TypeVar("Result")

_START = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve()"
_EXIT_SECONDS = 10
_LAST_LINES = 10


class ChildError(RuntimeError):
    """The process ended, took too long, or raised an exception that we did not expect."""


class Child:
    def __init__(self, environment: Mapping[str, str] | None = None) -> None:
        """`environment` is added to ours."""
        self._connection, theirs = multiprocessing.Pipe()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (`close` closes it)
        self._is_busy = False
        self.output = ""  # all that it printed, once it is closed
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START, str(theirs.fileno()), *map(str, sys.path)],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=subprocess.STDOUT,
                pass_fds=[theirs.fileno()],
                env={**os.environ, **(environment or {})},
                start_new_session=True,  # so that a compiler which it started ends with it
            )

    def call(self, function: Callable[..., Result], *args: Any, seconds: float) -> Result:
        """Run a function of some module there. After a `ChildError`, the process has ended."""
        self._is_busy = True
        try:
            self._connection.send((function, args))
            if not self._connection.poll(seconds):
                self.close()
                raise ChildError(f"it had not ended after {seconds:g} seconds")
            error, result = self._connection.recv()
        except (EOFError, ConnectionError):
            self._is_busy = False
            self.close()
            lines = self.output.splitlines()[-_LAST_LINES:]
            heading = f"its process {ending(self._process.returncode)}"
            raise ChildError("\n".join([heading, *lines])) from None
        self._is_busy = False
        if isinstance(error, ChildError):
            self.close()
        if error:
            raise error
        return result

    def close(self) -> None:
        if self._connection.closed:
            return
        self._connection.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(0 if self._is_busy else _EXIT_SECONDS)
        if self._process.returncode is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            with contextlib.suppress(subprocess.TimeoutExpired):  # it may be stuck in the driver
                self._process.wait(_EXIT_SECONDS)
        with self._log:
            self._log.seek(0)
            self.output = self._log.read().decode(errors="replace")


def serve() -> None:
    """The child's side. It ends when the parent closes the connection, or ends itself."""
    connection = Connection(int(sys.argv[1]))
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            function, args = connection.recv()
            reply: tuple[Exception | None, Any]
            try:
                reply = None, function(*args)
            except (AssertionError, DeviceError) as error:
                reply = error, None
            except Exception as error:
                reply = ChildError("".join(traceback.format_exception(error, limit=-2))), None
            connection.send(reply)
