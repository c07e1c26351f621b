"""Sorts a launch's blocks into kinds that take equally long, so that each kind is timed once."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from ascend_lang.emulator.execution.events import (
    CopyEvent,
    CubeEvent,
    Event,
    EventLog,
    LoadEvent,
    SimdEvent,
    SimtEvent,
)


def by_kind(logs: Sequence[EventLog]) -> list[EventLog]:
    """A log for each core of each kind of block. Its events are those of its first block."""
    by_block: defaultdict[tuple[int, int], list[EventLog]] = defaultdict(list)
    for log in sorted(_split_by_work(logs), key=lambda each: each.slot):
        by_block[log.device, log.blocks[0]].append(log)
    kinds: dict[Hashable, tuple[list[EventLog], list[int]]] = {}
    for (device, first), own in by_block.items():
        timed = (tuple(_timed_part(event, first) for event in log.events) for log in own)
        key = (device, *timed) if len(by_block) > 1 else None
        kinds.setdefault(key, (own, []))[1].extend(own[0].blocks)
    return [log._replace(blocks=blocks) for own, blocks in kinds.values() for log in own]


def _split_by_work(logs: Sequence[EventLog]) -> Iterator[EventLog]:
    """The logs, each divided so that the threads of all its blocks do equal work."""
    for log in logs:
        calls = [event.work for event in log.events if isinstance(event, SimtEvent)]
        alike: dict[Hashable, list[int]] = defaultdict(list)
        for block in log.blocks:
            alike[tuple(work[block] for work in calls)].append(block)
        yield from (log._replace(blocks=blocks) for blocks in alike.values())


def _timed_part(event: Event, block: int) -> Hashable:
    """An event without its addresses."""
    match event:
        case CubeEvent():
            return *event[:-2], *((each.buffer.name, each.nest) for each in event.traffic)
        case SimdEvent():
            return event.steps, event.location, event.call.function, event.size
        case CopyEvent():
            return event[:-1]
        case LoadEvent():
            return event[:-2]
        case SimtEvent():
            return event.steps, event.location, event.work[block]
    return event
