"""A line on the terminal that shows that a long launch is alive."""

import sys
import time

_QUIET_SECONDS = 2.0
_REDRAW_SECONDS = 0.25


class Progress:
    def __init__(self, name: str, blocks: int, tensor_bytes: int) -> None:
        self._name, self._blocks, self._tensor_bytes = name, blocks, tensor_bytes
        self._stream = sys.stderr if sys.stderr is not None and sys.stderr.isatty() else None
        self._started = time.monotonic()
        self._due = self._started + _QUIET_SECONDS
        self._drawn = False
        self.restart()

    def restart(self, note: str = "") -> None:
        self.finished_blocks = 0
        self.copied_bytes = 0
        self._note = note

    def update(self) -> None:
        if self._stream is None or (now := time.monotonic()) < self._due:
            return
        self._due, self._drawn = now + _REDRAW_SECONDS, True
        self._stream.write(
            f"\r\x1b[Kemulating {self._name}{self._note}: {now - self._started:.0f} s, "
            f"{self.copied_bytes / 2**20:.0f} of about {self._tensor_bytes / 2**20:.0f} MiB, "
            f"{self.finished_blocks}/{self._blocks} blocks"
        )
        self._stream.flush()

    def clear(self) -> None:
        if self._stream is not None and self._drawn:
            self._stream.write("\r\x1b[K")
            self._stream.flush()
