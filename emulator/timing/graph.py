"""When each task of a dependence graph runs, given that transfers share GM's bandwidth."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field

from ascend_lang.emulator.timing.parameters import GM_BYTES_PER_CYCLE, PIPE_BYTES_PER_CYCLE


@dataclass(eq=False, slots=True)
class Task:
    """It lasts `cycles`, or else as long as `cores` cores take to move `size` bytes each."""

    cycles: float = 0
    size: int = 0
    cores: int = 1
    start: float = 0
    end: float = 0
    waits_for: int = 0
    successors: list[Task] = field(default_factory=list)

    def after(self, earlier: Iterable[Task]) -> Task:
        for task in earlier:
            task.successors.append(self)
            self.waits_for += 1
        return self


def schedule(first: Task) -> None:
    """Give a start and an end to every task that follows from `first`, which starts at 0."""
    order = itertools.count()
    timers = [(first.cycles, next(order), first)]
    # Every running transfer gets the same rate, so one count of bytes moved serves them all.
    transfers: list[tuple[float, int, Task]] = []
    now = moved = 0.0
    streams = 0
    while timers or transfers:
        rate = min(PIPE_BYTES_PER_CYCLE, GM_BYTES_PER_CYCLE / max(streams, 1))
        next_transfer = now + (transfers[0][0] - moved) / rate if transfers else float("inf")
        if timers and timers[0][0] <= next_transfer:
            end, _, task = heapq.heappop(timers)
        else:
            end, task = next_transfer, heapq.heappop(transfers)[2]
            streams -= task.cores
        moved += (end - now) * rate
        task.end = now = end
        for successor in task.successors:
            successor.waits_for -= 1
            if successor.waits_for:
                continue
            successor.start = now
            if successor.size:
                streams += successor.cores
                heapq.heappush(transfers, (moved + successor.size, next(order), successor))
            else:
                heapq.heappush(timers, (now + successor.cycles, next(order), successor))
