"""First-fit allocation: gives addresses to blocks of memory, so that rivals do not overlap."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class LiveRange:
    """`size` bytes that are needed from step `first` to step `last`."""

    size: int
    first: int
    last: int


def live_together(ranges: Sequence[LiveRange]) -> list[set[int]]:
    """For each range, the positions of the others that are live at some step when it is."""
    rivals: list[set[int]] = [set() for _ in ranges]
    live: list[int] = []
    for k in sorted(range(len(ranges)), key=lambda k: ranges[k].first):
        live = [j for j in live if ranges[j].last >= ranges[k].first]
        rivals[k].update(live)
        for j in live:
            rivals[j].add(k)
        live.append(k)
    return rivals


def busiest_moment(ranges: Sequence[LiveRange]) -> list[int]:
    """The positions of the ranges that together need most. No plan can take less."""
    moments = (
        [j for j in sorted({k, *rivals}) if ranges[j].first <= ranges[k].first <= ranges[j].last]
        for k, rivals in enumerate(live_together(ranges))
    )
    return max(moments, key=lambda live: sum(ranges[k].size for k in live), default=[])


def bytes_used(ranges: Sequence[LiveRange], addresses: Sequence[int]) -> int:
    return max((at + each.size for at, each in zip(addresses, ranges, strict=True)), default=0)


def first_fit(ranges: Sequence[LiveRange], rivals: Sequence[set[int]]) -> list[int]:
    """An address for each range, clear of its `rivals`. The best of several orders is kept."""
    positions = range(len(ranges))
    orders = (
        positions,
        sorted(positions, key=lambda k: -ranges[k].size),
        sorted(positions, key=lambda k: ranges[k].first - ranges[k].last),
        sorted(positions, key=lambda k: -ranges[k].last),
    )
    plans = (_in_order(ranges, rivals, order) for order in orders)
    return min(plans, key=lambda addresses: bytes_used(ranges, addresses))


def _in_order(
    ranges: Sequence[LiveRange], rivals: Sequence[set[int]], order: Sequence[int]
) -> list[int]:
    addresses: dict[int, int] = {}
    for k in order:
        address = 0
        taken = sorted((addresses[j], ranges[j].size) for j in rivals[k] if j in addresses)
        for start, size in taken:
            if address + ranges[k].size <= start:
                break
            address = max(address, start + size)
        addresses[k] = address
    return [addresses[k] for k in range(len(ranges))]
