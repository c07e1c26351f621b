"""When each task of a dependence graph runs, given that transfers share GM's bandwidth."""

import heapq
import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from ascend_lang.hardware.target import Memory, Route, Target


@dataclass(eq=False, slots=True)
class TimedTask:
    """It lasts `cycles`, or it is a transfer, in which each of `cores` cores moves `size` bytes."""

    cycles: float = 0
    size: int = 0
    cores: int = 1
    most_per_cycle: float = 0  # bytes, for one core of a transfer
    start: float = 0
    end: float = 0
    waits_for: int = 0  # how many of the tasks before it have not ended
    successors: list["TimedTask"] = field(default_factory=list)

    def after(self, earlier: Iterable["TimedTask"]) -> "TimedTask":
        for task in earlier:
            task.successors.append(self)
            self.waits_for += 1
        return self


class _Transfers:
    """The running transfers that have the same top rate.

    They all move at one rate, so one count of the bytes moved serves them all.
    """

    def __init__(self) -> None:
        self.moved = 0.0  # by each, since the launch began
        self.rate = 0.0
        self.ends: list[tuple[float, int, TimedTask]] = []  # a heap, by `moved` at the end


def uses_gm(route: Route) -> bool:
    return Memory.GM in (route.source, route.destination)


def gm_bytes_per_cycle(target: Target, hit_rate: float) -> float:
    """For all the cores together, if the L2 serves that share of the bytes."""
    seconds = max((1 - hit_rate) / target.gm_bytes_per_second, 1 / target.l2_bytes_per_second)
    return 1 / seconds / 1e6 / target.clock_mhz


def schedule(first: TimedTask, target: Target, bandwidth: float) -> None:
    """Give a start and an end to every task that follows from `first`, which starts at 0."""
    order = itertools.count()
    timers = [(first.cycles, next(order), first)]
    by_rate = {route.bytes_per_cycle: _Transfers() for route in target.routes if uses_gm(route)}
    now, streams = 0.0, 0  # a stream is one core's part of a running transfer
    while timers or streams:
        end, heap = timers[0][0] if timers else math.inf, timers
        for most, transfers in by_rate.items():
            transfers.rate = min(most, bandwidth / max(streams, 1))
            if transfers.ends:
                due = now + (transfers.ends[0][0] - transfers.moved) / transfers.rate
                if due < end:
                    end, heap = due, transfers.ends
        task = heapq.heappop(heap)[2]
        if task.size:
            streams -= task.cores
        for transfers in by_rate.values():
            transfers.moved += (end - now) * transfers.rate
        task.end = now = end
        for successor in task.successors:
            successor.waits_for -= 1
            if successor.waits_for:
                continue
            successor.start = now
            if successor.size:
                streams += successor.cores
                joined = by_rate[successor.most_per_cycle]
                heapq.heappush(joined.ends, (joined.moved + successor.size, next(order), successor))
            else:
                heapq.heappush(timers, (now + successor.cycles, next(order), successor))
