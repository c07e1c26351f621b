"""Finds the accesses that could overlap a given one, without comparing every pair.

A set of accesses is an integer, with one bit for each position in the indexed list.
"""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate
from operator import or_

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import S32
from ascend_lang.tir_passes.analysis.accesses import Access
from ascend_lang.tir_passes.analysis.footprints import Extent
from ascend_lang.tir_passes.analysis.integers.affine import Atom
from ascend_lang.tir_passes.ir.calls import reads_state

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
        everyone = sum(1 << at for at in positions)
        by_view: dict[ir.Var, list[int]] = defaultdict(list)
        for position in positions:
            nearby[position] = everyone
            by_view[accesses[position].buffer].append(position)
        for some in (positions, *by_view.values()) if len(by_view) > 1 else (positions,):
            group, others = [accesses[at] for at in some], everyone - sum(1 << at for at in some)
            for extents in _axes(group) if len(group) > _FEW else ():
                bounds = dict(zip(some, map(_bounds, group, extents), strict=True))
                for position, meeting in _meeting_sets(bounds):
                    nearby[position] &= meeting | others
    return nearby


def apart_sets(elements: Mapping[int, Access], varies: Callable[[ir.Var], bool]) -> dict[int, int]:
    """For each access to an element, those that differ by an offset that nothing can make up.

    This is the GCD test: `x[4 * i + n]` never meets `x[4 * i + n + 1]`, even if `i` varies.
    """
    keys: dict[int, tuple[object, object]] = {}
    alike: dict[object, int] = defaultdict(int)
    congruent: dict[object, int] = defaultdict(int)
    for position, access in elements.items():
        axes = access.axis_extents or ()
        terms = access.buffer, *(frozenset(axis.start.terms.items()) for axis in axes)
        keys[position] = key = terms, tuple(_residue(axis, varies) for axis in axes)
        alike[terms] |= 1 << position
        congruent[key] |= 1 << position
    return {position: alike[key[0]] & ~congruent[key] for position, key in keys.items()}


def _residue(axis: Extent, varies: Callable[[ir.Var], bool]) -> int:
    def may_change(atom: Atom) -> bool:
        names = atom.variables
        return reads_state(atom.expr) or any(tirx.is_buffer_var(n) or varies(n) for n in names)

    steps = (step for atom, step in axis.start.terms.items() if may_change(atom))
    return axis.start.constant % math.gcd(1 << S32.bits, *steps)  # an index may wrap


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
