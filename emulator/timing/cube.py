"""What the cycle model needs for a launch with cube cores: the time of a product."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence

from ascend_lang.emulator.execution.events import (
    CopyEvent,
    CubeEvent,
    Event,
    EventLog,
    LoadEvent,
    Product,
    SimdEvent,
    SimtEvent,
)
from ascend_lang.emulator.numerics.elements import FP4
from ascend_lang.emulator.ops.cube.products import HF32
from ascend_lang.emulator.ops.cube.unit import FRACTAL_ROWS, ceil_div
from ascend_lang.hardware.dtypes import F32, ElementType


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
        case CopyEvent():
            return event._replace(traffic=None)
        case LoadEvent():
            return event[:-2]
        case SimtEvent():
            return event.steps, event.location, *event.work.values()
    return event
