"""When each task of a dependence graph runs, given that transfers share bandwidth."""

import heapq
import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field


@dataclass(eq=False)
class Channel:
    """Bandwidth that running transfers share evenly: a device's GM, or its links to the others.

    They all move at one rate, so one count of the bytes moved serves them all.
    """

    bytes_per_cycle: float
    streams: int = 0  # a stream is one core's part of a running transfer
    moved: float = 0  # by each stream, since the schedule began
    ends: list[tuple[float, int, "TimedTask"]] = field(default_factory=list)  # a heap, by `moved`


@dataclass(eq=False, slots=True)
class TimedTask:
    """It lasts `cycles`, or else each of `cores` cores moves `size` bytes through a `channel`."""

    cycles: float = 0
    channel: Channel | None = None
    size: float = 0
    cores: int = 1
    start: float = 0
    end: float = 0
    waits_for: int = 0  # how many of the tasks before it have not ended
    successors: list["TimedTask"] = field(default_factory=list)

    def after(self, earlier: Iterable["TimedTask"]) -> "TimedTask":
        for task in earlier:
            task.successors.append(self)
            self.waits_for += 1
        return self


def schedule(first: TimedTask, channels: Sequence[Channel]) -> None:
    """Give a start and an end to every task that follows from `first`, which starts at 0."""
    order = itertools.count()
    timers, now = [(first.cycles, next(order), first)], 0.0
    while (running := [channel for channel in channels if channel.streams]) or timers:
        end, heap = timers[0][0] if timers else math.inf, timers
        for each in running:
            due = now + (each.ends[0][0] - each.moved) * each.streams / each.bytes_per_cycle
            if due < end:
                end, heap = due, each.ends
        for each in running:
            each.moved += (end - now) * each.bytes_per_cycle / each.streams
        task = heapq.heappop(heap)[2]
        if task.channel:
            task.channel.streams -= task.cores
        task.end = now = end
        for successor in task.successors:
            successor.waits_for -= 1
            if successor.waits_for:
                continue
            successor.start = now
            if joined := successor.channel:
                joined.streams += successor.cores
                heapq.heappush(joined.ends, (joined.moved + successor.size, next(order), successor))
            else:
                heapq.heappush(timers, (now + successor.cycles, next(order), successor))
