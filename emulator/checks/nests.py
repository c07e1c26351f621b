"""The bytes that a nest of loops touches: a run of them in each trip of the innermost loop."""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from ascend_lang.emulator.values import Integers

# The trip count and the step in bytes of each loop, outermost first. No step is negative.
Loops: TypeAlias = tuple[tuple[int, int], ...]


def last_offset(loops: Loops) -> int:
    return sum((count - 1) * step for count, step in loops)


def offsets(loops: Loops) -> Integers:
    """The offset of every trip, in order."""
    found = np.zeros(1, np.int64)
    for count, step in loops:
        found = (found[:, None] + np.arange(count) * step).ravel()
    return found


class Nest(NamedTuple):
    loops: Loops
    run_bytes: int

    @property
    def extent(self) -> int:
        """From the first byte to past the last."""
        return last_offset(self.loops) + self.run_bytes

    @property
    def size(self) -> int:
        """The bytes touched, each as often as it is touched."""
        return math.prod(count for count, _ in self.loops) * self.run_bytes

    def simplified(self) -> "Nest":
        """The same set of bytes in the longest runs: a transposed tile becomes plain rows."""
        run_bytes = self.run_bytes
        kept: list[tuple[int, int]] = []
        for step, count in sorted((step, count) for count, step in self.loops if count > 1):
            if step <= run_bytes:
                run_bytes += (count - 1) * step
            elif kept and step == kept[-1][0] * kept[-1][1]:
                kept[-1] = (count * kept[-1][0], kept[-1][1])
            else:
                kept.append((count, step))
        return Nest(tuple(reversed(kept)), run_bytes)

    def interleaves(self) -> bool:
        """Whether some loop steps by less than the loops with smaller steps cover."""
        covered = self.run_bytes
        for step, count in sorted((step, count) for count, step in self.loops if count > 1):
            if step < covered:
                return True
            covered += (count - 1) * step
        return False

    def first_repeat(self) -> int | None:
        """The offset of the lowest byte that is touched twice."""
        if not self.interleaves():
            return None
        starts = np.sort(offsets(self.loops))
        repeats = np.flatnonzero(np.diff(starts) < self.run_bytes)
        return int(starts[repeats[0] + 1]) if len(repeats) else None
