"""Finds the accesses that could overlap a given one, without comparing every pair.

A set of accesses is an integer, with one bit for each position in the indexed list.
"""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from operator import or_

from tvm import ir

from ascend_lang.tir_passes.analysis.accesses import Access
from ascend_lang.tir_passes.analysis.footprints import Extent

_FEW = 8  # up to this many accesses of a buffer, it is cheaper to compare them all


def members(bits: int) -> Iterator[int]:
    """The positions in a set, from the last to the first."""
    while bits:
        yield (position := bits.bit_length() - 1)
        bits ^= 1 << position


def nearby_sets(accesses: Sequence[Access]) -> list[int]:
    """For each access, those of its buffer whose constant bounds meet its own on every axis."""
    by_base: dict[ir.Var, list[int]] = defaultdict(list)
    for position, access in enumerate(accesses):
        by_base[access.base].append(position)
    nearby = [0] * len(accesses)
    for positions in by_base.values():
        group, everyone = [accesses[at] for at in positions], sum(1 << at for at in positions)
        for position in positions:
            nearby[position] = everyone
        for extents in _axes(group) if len(group) > _FEW else ():
            bounds = dict(zip(positions, map(_bounds, group, extents), strict=True))
            for position, meeting in _meeting_sets(bounds):
                nearby[position] &= meeting
    return nearby


def _axes(group: list[Access]) -> list[Sequence[Extent | None]]:
    if all(each.buffer.same_as(group[0].buffer) and each.axis_extents for each in group):
        return list(zip(*(each.axis_extents or () for each in group), strict=True))
    return [[each.byte_extent for each in group]]


def _bounds(access: Access, extent: Extent | None) -> tuple[float, float]:
    """The least start and the greatest end that an extent can have."""
    if extent is not None:
        facts, (start, end) = access.context.facts, extent.hull
        low, high = -facts.highest(start * -1), facts.highest(end)
        if not extent.modulus or max(-low, high) <= 1 << 31:  # or else it may wrap to anywhere
            return low, high
    return -math.inf, math.inf


def _meeting_sets(bounds: dict[int, tuple[float, float]]) -> Iterator[tuple[int, int]]:
    """Each position, with the set of those that start before its end and end after its start."""
    starts = sorted((start, position) for position, (start, _) in bounds.items())
    ends = sorted((end, position) for position, (_, end) in bounds.items())
    started, ended = (
        list(accumulate((1 << position for _, position in each), or_, initial=0))
        for each in (starts, ends)
    )
    for position, (start, end) in bounds.items():
        too_early = ended[bisect_right(ends, (start, math.inf))]
        yield position, started[bisect_left(starts, (end, -math.inf))] & ~too_early
