"""How much of a launch's GM traffic the L2 serves, and how much the scalar pipe's cache."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from ascend_lang.emulator.checks import nests
from ascend_lang.emulator.execution.events import (
    L2_LINE_BYTES,
    CopyEvent,
    CubeEvent,
    EventLog,
    GmTraffic,
    LoadEvent,
    SimtEvent,
)
from ascend_lang.emulator.values import Integers
from ascend_lang.hardware.target import Memory, Target

_SCALAR_LINE_BYTES = 64


def gm_bytes_per_cycle(target: Target, hit_rate: float) -> float:
    """For all the cores together, if the L2 serves that share of the bytes."""
    seconds = max((1 - hit_rate) / target.gm_bytes_per_second, 1 / target.l2_bytes_per_second)
    return 1 / seconds / 1e6 / target.clock_mhz


def l2_hit_rate(logs: Sequence[EventLog], target: Target, blocks_per_round: int) -> float:
    """The share of the lines that one device moves which never reach its GM. The L2 starts empty.

    A line stays until the cache's size in other lines has come in since its last use. Written lines
    stay in the L2 if the launch fits there, and all reach GM if it is twice that size.
    """
    capacity = target.l2_bytes / L2_LINE_BYTES
    last_used: dict[object, Integers] = {}  # `fetched` at each line's last use, or 0 for none
    fetched = total = written = 0
    for traffic, lines in _in_order(logs, blocks_per_round):
        if traffic.allocation not in last_used:
            size = traffic.allocation.size // L2_LINE_BYTES + 1
            last_used[traffic.allocation] = np.zeros(size, np.int64)
        used = last_used[traffic.allocation]
        absent = lines[used[lines] <= max(fetched - capacity, 0)]
        used[absent] = positions = np.arange(len(absent))  # of a line's repeats, one is left
        misses = int(np.count_nonzero(used[absent] == positions))
        fetched, total = fetched + misses, total + len(lines)
        written += misses * traffic.write
        used[lines] = fetched
    kept = written * min(max(2 - fetched / capacity, 0), 1)
    return 1 - (fetched - kept) / total if total else 0


def _in_order(logs: Sequence[EventLog], width: int) -> Iterator[tuple[GmTraffic, Integers]]:
    """The lines of each access, round by round. The cores of a round advance evenly."""
    rounds: dict[int, list[Iterator[tuple[GmTraffic, int]]]] = defaultdict(list)
    for log in logs:
        accesses = list(_traffic(log))
        for number, blocks in Counter(block // width for block in log.blocks).items():
            rounds[number].append(zip(accesses, itertools.repeat(blocks)))
    served: Counter[GmTraffic] = Counter()  # how many of its cores have had their turn
    for number in sorted(rounds):
        turns = itertools.chain.from_iterable(itertools.zip_longest(*rounds[number]))
        for traffic, blocks in filter(None, turns):
            first, count = served[traffic], len(traffic.starts)
            served[traffic] = last = first + blocks
            starts = traffic.starts[count * first // traffic.cores : count * last // traffic.cores]
            loops, run_bytes = traffic.nest.simplified()
            offsets = nests.offsets(loops)[:, None] + np.arange(0, run_bytes, L2_LINE_BYTES)
            yield traffic, (starts[:, None] + offsets.ravel()).ravel() // L2_LINE_BYTES


def _traffic(log: EventLog) -> Iterator[GmTraffic]:
    for event in log.events:
        if isinstance(event, CopyEvent) and event.traffic:
            yield event.traffic
        elif isinstance(event, SimtEvent):
            yield from event.traffic
        elif isinstance(event, CubeEvent):
            for buffer, address, nest, write in event.traffic:
                if buffer.memory is Memory.GM:
                    yield GmTraffic(buffer.allocation, np.array([address]), nest, write, 1)


def scalar_miss_rates(logs: Sequence[EventLog], target: Target) -> dict[object, float]:
    """For each allocation, the share of cached scalar loads that are a core's first of a line."""
    loads: Counter[object] = Counter()
    lines: dict[object, list[Integers]] = defaultdict(list)
    for log in logs:
        for event in log.events:
            if isinstance(event, LoadEvent) and event.is_cached:
                loads[event.allocation] += len(log.blocks)
                line, cores = event.addresses // _SCALAR_LINE_BYTES, target.vector_cores
                lines[event.allocation].append(line * cores + event.core_ids % cores)
    return {key: len(np.unique(np.concatenate(lines[key]))) / loads[key] for key in loads}
