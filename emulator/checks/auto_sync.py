"""The flags that the vendor's compiler adds by itself (`--cce-auto-sync`, which is on by default).

They order a tensor's `GetValue`, `SetValue` and `()` against the calls of other pipes that take the
same tensor, in both directions. They never order two other pipes, nor a copy or a scalar access
through a pointer. A SIMD function counts as a call on tensors, since on this chip the vendor's own
calls are such functions. The compiler sees tensors and not bytes, so all uses of a buffer count.
"""

from collections.abc import Hashable
from typing import NamedTuple

from ascend_lang.emulator.checks.pipes import PipeTask
from ascend_lang.emulator.machine import Buffer
from ascend_lang.hardware.target import Pipe


class _Use(NamedTuple):
    storage: Hashable  # an allocation in GM, or one of the core's own memories
    start: int
    end: int
    write: bool

    def conflicts(self, other: "_Use") -> bool:
        meets = self.storage is other.storage and self.start < other.end and other.start < self.end
        return meets and (self.write or other.write)


class TensorUses:
    """For each pipe of a core, the tick of its latest read and its latest write of each tensor."""

    def __init__(self) -> None:
        self._latest: dict[Pipe, dict[_Use, int]] = {}  # oldest first

    def record(self, task: PipeTask, buffer: Buffer, write: bool) -> list[Pipe]:
        """Log a task's use of a tensor, and give the pipes that the compiler makes it wait for."""
        use = _Use(buffer.allocation or buffer.memory, buffer.start, buffer.end, write)
        awaited = [
            pipe
            for pipe in self._latest
            if (pipe is Pipe.S) != (task.pipe is Pipe.S) and self._is_busy(pipe, use, task)
        ]
        own = self._latest.setdefault(task.pipe, {})
        own.pop(use, None)
        own[use] = task.tick
        return awaited

    def _is_busy(self, pipe: Pipe, use: _Use, task: PipeTask) -> bool:
        known = task.after.tick_of(pipe)
        for earlier, tick in reversed(self._latest[pipe].items()):
            if tick <= known:
                break
            if earlier.conflicts(use):
                return True
        return False
