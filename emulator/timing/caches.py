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
_MOST_LINES = 1 << 19  # that are followed through the L2. Of more, an even sample is
_SAMPLE_STEPS = (1, 7, 31, 127, 509, 2039, 8191)  # primes, so that no usual pitch skews the sample


def gm_bytes_per_cycle(target: Target, hit_rate: float) -> float:
    """For all the cores together, if the L2 serves that share of the bytes."""
    seconds = max((1 - hit_rate) / target.gm_bytes_per_second, 1 / target.l2_bytes_per_second)
    return 1 / seconds / 1e6 / target.clock_mhz


def l2_hit_rate(logs: Sequence[EventLog], target: Target, blocks_per_round: int) -> float:
    """The share of the lines that one device moves which never reach its GM. The L2 starts empty.

    A line stays until the cache's size in other lines has come in since its last use. Written lines
    stay in the L2 if the launch fits there, and all reach GM if it is twice that size.
    """
    accesses = [list(_traffic(log)) for log in logs]
    ends: dict[object, int] = defaultdict(int)  # of what is used of each allocation
    size = 0
    for traffic in set().union(*accesses):
        size += len(traffic.starts) * traffic.nest.size
        end = int(traffic.starts.max(initial=0)) + traffic.nest.extent
        ends[traffic.allocation] = max(ends[traffic.allocation], end)
    step = next(
        (x for x in _SAMPLE_STEPS if size <= x * _MOST_LINES * L2_LINE_BYTES), _SAMPLE_STEPS[-1]
    )
    spacing = step * L2_LINE_BYTES
    # For each line of the sample, `fetched` at its last use, or 0 if it has had none.
    last_used = {key: np.zeros(end // spacing + 1, np.int64) for key, end in ends.items()}
    is_dirty = {key: np.zeros(len(used), np.bool_) for key, used in last_used.items()}
    capacity, fetched, read, written, total = target.l2_bytes / spacing, 0, 0, 0, 0
    for traffic, starts in _in_order(logs, accesses, blocks_per_round):
        used, lines = last_used[traffic.allocation], _sampled_lines(starts, traffic.nest, step)
        dirty, absent = is_dirty[traffic.allocation], used[lines] <= max(fetched - capacity, 0)
        misses = _distinct(lines[absent], used)
        dirty[lines[absent]] = False
        if traffic.write:
            written += _distinct(lines[~dirty[lines]], used)
            dirty[lines] = True
        else:
            read += misses
        used[lines] = fetched = fetched + misses
        total += len(lines)
    evicted = min(max(fetched / capacity - 1, 0), 1)
    return 1 - (read + written * evicted) / total if total else 0


def _distinct(lines: Integers, scratch: Integers) -> int:
    """How many different lines there are, without a sort. It overwrites them in `scratch`."""
    scratch[lines] = positions = np.arange(len(lines))
    return int(np.count_nonzero(scratch[lines] == positions))


def _sampled_lines(starts: Integers, nest: nests.Nest, step: int) -> Integers:
    """The lines of a nest at each start that are multiples of `step`, divided by it."""
    loops, run_bytes = nest.simplified()
    firsts = (starts[:, None] + nests.offsets(loops)).reshape(-1, 1) // L2_LINE_BYTES
    length = -(-run_bytes // L2_LINE_BYTES)
    lines = -(-firsts // step) + np.arange(-(-length // step))
    sample: Integers = lines[lines * step < firsts + length]
    return sample


def _in_order(
    logs: Sequence[EventLog], accesses: Sequence[list[GmTraffic]], width: int
) -> Iterator[tuple[GmTraffic, Integers]]:
    """Each access with its starts, round by round. The cores of a round advance evenly."""
    rounds: dict[int, list[Iterator[tuple[GmTraffic, int]]]] = defaultdict(list)
    for log, own in zip(logs, accesses, strict=True):
        for number, blocks in Counter(block // width for block in log.blocks).items():
            rounds[number].append(zip(own, itertools.repeat(blocks)))
    served: Counter[GmTraffic] = Counter()  # how many of its cores have had their turn
    for number in sorted(rounds):
        turns = itertools.chain.from_iterable(itertools.zip_longest(*rounds[number]))
        for traffic, blocks in filter(None, turns):
            first, count = served[traffic], len(traffic.starts)
            served[traffic] = last = first + blocks
            part = slice(count * first // traffic.cores, count * last // traffic.cores)
            yield traffic, traffic.starts[part]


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
