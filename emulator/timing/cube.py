"""What the cycle model needs for a launch with cube cores: the time of a product, and the L2."""

import itertools
import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from ascend_lang.emulator.checks import nests
from ascend_lang.emulator.execution.events import (
    CopyEvent,
    CubeEvent,
    Event,
    EventLog,
    Product,
    SimdEvent,
    SimtEvent,
    Traffic,
)
from ascend_lang.emulator.numerics.elements import FP4
from ascend_lang.emulator.ops.cube.products import HF32
from ascend_lang.emulator.ops.cube.unit import FRACTAL_ROWS, ceil_div
from ascend_lang.emulator.timing.graph import uses_gm
from ascend_lang.emulator.values import Integers
from ascend_lang.hardware.dtypes import F32, ElementType
from ascend_lang.hardware.target import Memory, Target

_LINE_BYTES = 128  # of the L2
_NEVER = np.iinfo(np.int64).min // 2


def _depth_per_cycle(element: ElementType) -> int:
    """How far along K the cube gets in a cycle, for 16 x 16 elements of C."""
    return (
        1
        if element is F32
        else 8
        if element is HF32
        else element.per_block * (1 + (element in FP4))
    )


def product_cycles(product: Product) -> int:
    m, k, n, element = product
    depth = _depth_per_cycle(element)
    return ceil_div(m, FRACTAL_ROWS) * ceil_div(n, FRACTAL_ROWS) * ceil_div(k, depth)


def cycles_at_peak(product: Product) -> float:
    """As `product_cycles`, if no fractal were partly empty."""
    return math.prod(product[:3]) / (FRACTAL_ROWS**2 * _depth_per_cycle(product.element))


def l2_hit_rate(logs: Sequence[EventLog], target: Target) -> float:
    """The share of a launch's GM traffic that the L2 serves. It starts empty.

    The cube cores are taken to advance evenly. A line stays until the cache's size in other lines
    has come in since its last use. Whatever a vector core moves is counted as a miss.
    """
    used: dict[object, Integers] = {}  # for each line of an allocation: `fetched` at its last use
    fetched, hit_bytes, total = 0, 0.0, 0
    in_order = sorted(logs, key=lambda log: log.blocks[0])
    for _, together in itertools.groupby(in_order, lambda x: x.blocks[0] // target.cube_cores):
        for traffic in itertools.chain(*itertools.zip_longest(*map(_gm_traffic, together))):
            if isinstance(traffic, Traffic):
                allocation, lines = traffic.buffer.allocation, _lines(traffic)
                if allocation not in used:
                    used[allocation] = np.full(ceil_div(allocation.size, _LINE_BYTES), _NEVER)
                misses = np.count_nonzero(used[allocation][lines] < fetched - target.l2_bytes)
                fetched += int(misses) * _LINE_BYTES
                used[allocation][lines] = fetched
                hit_bytes += traffic.nest.size * (1 - misses / len(lines))
                total += traffic.nest.size
            elif traffic:
                total += traffic
    return float(hit_bytes / total) if total else 0.0


def _gm_traffic(log: EventLog) -> Iterator[Traffic | int]:
    """Only the size is known of a plain copy."""
    for event in log.events:
        if isinstance(event, CubeEvent):
            yield from (each for each in event.traffic if each.buffer.memory is Memory.GM)
        elif isinstance(event, CopyEvent) and uses_gm(event.route):
            yield event.rows * event.row_bytes
        elif isinstance(event, SimtEvent):
            yield event.gm_bytes


def _lines(traffic: Traffic) -> Integers:
    loops, run_bytes = traffic.nest.simplified()
    starts = traffic.address + nests.offsets(loops)
    return (starts[:, None] + np.arange(0, run_bytes, _LINE_BYTES)).ravel() // _LINE_BYTES


def merged(logs: Sequence[EventLog]) -> list[EventLog]:
    """From a log for each core, one for each kind of core in blocks that take equally long."""
    by_block: defaultdict[int, list[EventLog]] = defaultdict(list)
    for log in sorted(logs, key=lambda each: each.slot):
        by_block[log.blocks[0]].append(log)
    alike: defaultdict[Hashable, list[int]] = defaultdict(list)
    for block, own in by_block.items():
        alike[tuple(tuple(map(_timed_part, log.events)) for log in own)].append(block)
    return [log._replace(blocks=blocks) for blocks in alike.values() for log in by_block[blocks[0]]]


def _timed_part(event: Event) -> Hashable:
    """An event without its addresses."""
    match event:
        case CubeEvent():
            return *event[:-1], *((each.buffer.name, each.nest) for each in event.traffic)
        case SimdEvent():
            return event.steps, event.call.function, event.size
    return event
