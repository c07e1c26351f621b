"""How much of a launch's GM traffic the L2 serves, and how much the scalar pipe's cache."""

import itertools
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ascend_lang.emulator.checks import nests
from ascend_lang.emulator.execution.events import (
    L2_LINE_BYTES,
    CopyEvent,
    CubeEvent,
    Event,
    EventLog,
    GmTraffic,
    LoadEvent,
    SimtEvent,
    WeightEvent,
)
from ascend_lang.emulator.values import Array, Integers
from ascend_lang.hardware.target import Memory, Target

_SCALAR_LINE_BYTES = 64
# Reads that hit overlap with those that miss only within a phase, which moves about as much as
# all the cores' UBs hold.
_PHASES_PER_L2 = 8
_MOST_LINES = 1 << 19  # that are followed through the L2. Of more, an even sample is
_SAMPLE_STEPS = (1, 7, 31, 127, 509, 2039, 8191)  # primes, so that no usual pitch skews the sample


class L2Use(NamedTuple):
    hit_rate: float  # the share of the lines that one device moves which never reach its GM
    bytes_per_cycle: float  # the mean bandwidth that all its cores then have together


def l2_use(logs: Sequence[EventLog], target: Target, blocks_per_round: int) -> L2Use:
    """The L2 starts empty.

    A line stays until the cache's size in other lines has come in since its last use. A written
    line reaches GM unless it is still there at the end.
    """
    trips: dict[GmTraffic, float] = {}
    weighted = [list(_traffic(log, trips)) for log in logs]
    accesses = [[traffic for traffic, _ in own] for own in weighted]
    ends: dict[object, int] = defaultdict(int)  # of what is used of each allocation
    size = 0
    for traffic in set().union(*accesses):
        size += len(traffic.starts) * traffic.nest.size
        end = int(traffic.starts.max(initial=0)) + traffic.nest.extent
        ends[traffic.allocation] = max(ends[traffic.allocation], end)
    step = next(
        (x for x in _SAMPLE_STEPS if size <= x * _MOST_LINES * L2_LINE_BYTES), _SAMPLE_STEPS[-1]
    )
    lengths = {key: end // (step * L2_LINE_BYTES) + 1 for key, end in ends.items()}
    order = _in_order(logs, accesses, blocks_per_round)
    touches = [(traffic, _sampled_lines(starts, traffic.nest, step)) for traffic, starts in order]
    scales, growth = _scales(logs, weighted), dict.fromkeys(lengths, 1.0)
    if any(scale != 1 for scale in scales.values()):
        # In an estimate's sample, each line stands for several, until its tensor has none left.
        # The lines are numbered anew, since a huge tensor has far more than the sample touches.
        seen = {
            key: np.unique(np.concatenate([x for each, x in touches if each.allocation is key]))
            for key in lengths
        }
        growth = {key: min(scales[key], lengths[key] / (len(x) or 1)) for key, x in seen.items()}
        touches = [(each, np.searchsorted(seen[each.allocation], x)) for each, x in touches]
        lengths = {key: len(x) for key, x in seen.items()}
    capacity = target.l2_bytes / step / L2_LINE_BYTES
    moved = np.array([scales[traffic.allocation] * len(lines) for traffic, lines in touches])
    in_gm = _lines_reaching_gm(touches, moved, lengths, growth, trips, capacity)
    rate, total = target.gm_bytes_per_second, float(moved.sum())
    if not total:
        return L2Use(0, rate / 1e6 / target.clock_mhz)
    before = np.cumsum([0, *(len(lines) for _, lines in touches[:-1])])  # a sample's own lines
    phases = (before * _PHASES_PER_L2 / capacity).astype(np.int64)
    in_l2 = moved / target.l2_bytes_per_second
    reading = np.bincount(phases, in_l2 * [not traffic.write for traffic, _ in touches])
    seconds = float(max(np.maximum(np.bincount(phases, in_gm / rate), reading).sum(), in_l2.sum()))
    rate = round(total / seconds, -3)  # so that the order of the sums leaves no trace
    return L2Use(1 - float(in_gm.sum()) / total, rate / 1e6 / target.clock_mhz)


def _scales(
    logs: Sequence[EventLog], weighted: Sequence[list[tuple[GmTraffic, float]]]
) -> dict[object, float]:
    """For each allocation, the bytes that the launch moves over those whose addresses are known."""
    known: dict[object, float] = defaultdict(float)
    whole: dict[object, float] = defaultdict(float)
    users: dict[GmTraffic, float] = defaultdict(float)
    for log, own in zip(logs, weighted, strict=True):
        for traffic, weight in own:
            users[traffic] += weight * len(log.blocks)
    for traffic, cores in users.items():
        size = len(traffic.starts) * traffic.nest.size
        known[traffic.allocation] += size
        whole[traffic.allocation] += size * cores / traffic.cores
    return {key: whole[key] / size if size else 1 for key, size in known.items()}


def _lines_reaching_gm(
    touches: Sequence[tuple[GmTraffic, Integers]],
    moved: Array,
    lengths: Mapping[object, int],
    growth: Mapping[object, float],
    trips: Mapping[GmTraffic, float],
    capacity: float,
) -> Array:
    """Of those that each touch moves.

    The trips that a sampled one stands for come after it. So they do not evict what it uses twice.
    """
    in_gm = np.zeros(len(touches))
    # For each line: `fetched` at its last use, or 0, and the touch that made it dirty, or -1.
    last_used = {key: np.zeros(length) for key, length in lengths.items()}
    writers = {key: np.full(length, -1) for key, length in lengths.items()}
    fetched, skipped, weight = 0.0, 0.0, statistics.fmean(trips.values() or [1])
    for number, (traffic, lines) in enumerate(touches):
        key = traffic.allocation
        used, writer = last_used[key], writers[key]
        if traffic in trips:
            fetched, skipped = fetched + skipped, 0
        if traffic.bypasses_l2:
            in_gm[number] = moved[number]
            continue
        absent = lines[used[lines] <= max(fetched - capacity, 0)]
        in_gm[number] = misses = growth[key] * _distinct(absent, used)
        writer[absent] = -1
        if traffic.write:
            clean = lines[writer[lines] < 0]
            in_gm[number], writer[clean] = growth[key] * _distinct(clean, used), number
        own = misses / min(weight, max(growth[key], 1))
        used[lines] = fetched = fetched + own
        skipped += misses - own
    for key, writer in writers.items():
        staying = writer[(writer >= 0) & (last_used[key] > fetched - capacity)]
        in_gm -= growth[key] * np.bincount(staying, minlength=len(touches))
    return in_gm


def _distinct(lines: Integers, scratch: Array) -> int:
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


def _traffic(log: EventLog, trips: dict[GmTraffic, float]) -> Iterator[tuple[GmTraffic, float]]:
    """Each access and its weight. `trips` gets the first of each sampled trip, and the trip's."""
    weight, trip = 1.0, None
    for event in log.events:
        if isinstance(event, WeightEvent):
            weight, trip = event.weight, event.weight if event.starts_trip else trip
        for traffic in _accesses(event):
            if trip:
                trips[traffic], trip = trip, None
            yield traffic, weight * traffic.weight


def _accesses(event: Event) -> Iterator[GmTraffic]:
    if isinstance(event, CopyEvent) and event.traffic:
        yield event.traffic
    elif isinstance(event, SimtEvent):
        yield from event.traffic
    elif isinstance(event, CubeEvent):
        for buffer, address, nest, write in event.traffic:
            if buffer.memory is Memory.GM:
                starts = np.array([address]) if event.base is None else address + event.base
                yield GmTraffic.of(buffer, starts, nest, write)


def scalar_miss_rates(logs: Sequence[EventLog], target: Target) -> dict[object, float]:
    """For each allocation, the share of cached scalar loads that are a core's first of a line.

    In a sample, the loads that were left out miss as often, until a core's range has no lines left.
    """
    loads: dict[object, float] = defaultdict(float)
    known: Counter[object] = Counter()  # those whose addresses are
    found: dict[object, list[LoadEvent]] = defaultdict(list)
    for log in logs:
        for event, weight in log.weighted(LoadEvent):
            if event.is_cached:
                loads[event.allocation] += weight * len(log.blocks)
                known[event.allocation] += min(len(log.blocks), len(event.addresses))
                found[event.allocation].append(event)
    rates = {}
    for key, own in found.items():
        lines = np.concatenate([x.addresses for x in own]) // _SCALAR_LINE_BYTES
        cores = np.concatenate([x.core_ids for x in own]) % target.vector_cores
        span = int(np.ptp(lines)) + 1
        cores, firsts = np.divmod(np.unique(cores * span + lines - lines.min()), span)
        ranges = (np.ptp(firsts[cores == core]) + 1 for core in np.unique(cores))
        rates[key] = float(min(len(firsts) / known[key], sum(ranges) / loads[key]))
    return rates
