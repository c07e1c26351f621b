"""Keep a copy from reaching outside its tensors.

`clip` shortens the ranges that DMA moves. An index that is no range cannot be shortened, so
`inside_tensor` tests it. Threads copy an element at a time, and need only that test.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import reduce

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.integers.affine import LONGEST_AXIS
from ascend_lang.tir_passes.analysis.integers.facts import Facts, Index
from ascend_lang.tir_passes.ir.buffers import GM, region_of, scope_of
from ascend_lang.tir_passes.ir.ops.tile import Copy
from ascend_lang.tir_passes.ir.values import known_int, widened

_FAR_BELOW_ZERO = 1 << 30  # a count may be negative, but sums of it must not wrap
_Axis = tuple[Index, Index]  # a start and an extent


@dataclass(frozen=True, eq=False)
class Clipped:
    """What a copy really moves. A run-time extent may be 0 or less: then it moves nothing."""

    src: ir.TensorRegion
    dst: ir.TensorRegion
    inside: ir.Expr | None  # whether the single indices lie in their tensors; None if they must
    complete: bool  # all of the copy's destination is always written


def in_gm(side: ir.TensorRegion) -> bool:
    return scope_of(side.source) == GM


def long_axes(side: ir.TensorRegion) -> list[int]:
    """The axes that are sliced, and not just indexed."""
    return [k for k, axis in enumerate(side.region) if known_int(axis.extent) != 1]


def with_axes(side: ir.TensorRegion, axes: dict[int, _Axis]) -> ir.TensorRegion:
    """`side` with another start and extent on some axes."""
    ranges = [axes.get(k, (axis.min, axis.extent)) for k, axis in enumerate(side.region)]
    return region_of(side.source, *zip(*ranges, strict=True))


def reshapes(src: ir.TensorRegion, dst: ir.TensorRegion) -> bool:
    """Whether the two sides hold equally many elements in different shapes."""
    shapes = [[known_int(side.region[k].extent) for k in long_axes(side)] for side in (src, dst)]
    sizes = [math.prod(n or 0 for n in shape) for shape in shapes]
    return shapes[0] != shapes[1] and sizes[0] == sizes[1] > 0


def paired_axes(src: ir.TensorRegion, dst: ir.TensorRegion) -> list[tuple[int, int]]:
    """Each sliced axis, with its partner on the other side. Not for a copy that `reshapes`."""
    return list(zip(long_axes(src), long_axes(dst), strict=True))


def clip(copy: Copy, facts: Facts, pairs: list[tuple[int, int]] | None = None) -> Clipped:
    """`pairs` is for a copy whose axes do not pair in order, since it transposes."""
    src, dst = copy.src, copy.dst
    if pairs is None and reshapes(src, dst):
        return Clipped(src, dst, None, complete=True)
    source_axes, target_axes, complete = {}, {}, True
    for s, t in pairs or paired_axes(src, dst):
        cut = _cut([(src, s), (dst, t)], facts)
        source_axes[s], target_axes[t] = cut or (_axis(src, s), _axis(dst, t))
        complete &= cut is None
    tests = []
    for side, paired in ((src, source_axes), (dst, target_axes)):
        indices = {k: axis.min for k, axis in enumerate(side.region) if k not in paired}
        tests += _bounds_tests(side.source, indices)
    inside = _unless_proved(tests, facts)
    moved = with_axes(src, source_axes), with_axes(dst, target_axes)
    return Clipped(*moved, inside, complete and inside is None)


def inside_tensor(buffer: ir.Var, indices: Mapping[int, ir.Expr], facts: Facts) -> ir.Expr | None:
    """The test that each axis has its index, or None if it must. Only tensors are clipped."""
    return _unless_proved(_bounds_tests(buffer, indices), facts)


def _bounds_tests(buffer: ir.Var, indices: Mapping[int, ir.Expr]) -> list[ir.Expr]:
    if scope_of(buffer) != GM:
        return []
    return [test for k, index in indices.items() for test in (index >= 0, index < buffer.shape[k])]


def _unless_proved(tests: Iterable[ir.Expr], facts: Facts) -> ir.Expr | None:
    """The conjunction of the tests that may fail, or None if none can."""
    unproved = [test for test in tests if not facts.proves(test)]
    return tirx.all(*unproved) if unproved else None


def _axis(side: ir.TensorRegion, k: int) -> _Axis:
    return side.region[k].min, side.region[k].extent


def _cut(sides: list[tuple[ir.TensorRegion, int]], facts: Facts) -> list[_Axis] | None:
    """The start and extent that remain on each side of one axis, or None if nothing overhangs.

    Starts may be anywhere in their type, so this works in int64, and narrows what is sure to fit.
    """
    wanted = _axis(*sides[0])[1]
    tiles = [int(side.source.shape[k]) for side, k in sides if not in_gm(side)]
    most = max(0, min(facts.highest(wanted), LONGEST_AXIS, *tiles))
    skips, rooms = {}, []
    for number, (side, k) in enumerate(sides):
        if not in_gm(side):
            continue
        start, size = side.region[k].min, side.source.shape[k]
        spare = facts.exact(size) - facts.exact(start) - facts.exact(wanted)
        if not facts.is_non_negative(start):
            start = tirx.max(widened(start), -most)  # any further out, and nothing is left either
            skips[number] = tirx.max(start, 0) - start
        rooms += [] if facts.is_non_negative(spare) else [widened(size) - widened(start)]
    if not skips and not rooms:
        return None
    skip = reduce(tirx.max, skips.values()) if skips else widened(0)
    count = reduce(tirx.min, rooms, widened(wanted))
    if facts.extremes(count)[0] < -_FAR_BELOW_ZERO:
        count = tirx.max(count, 0)
    starts = [widened(side.region[k].min) for side, k in sides]
    firsts = [tirx.max(s, 0) if list(skips) == [n] else s + skip for n, s in enumerate(starts)]
    extent = facts.narrowed(count - skip)
    return [
        (facts.narrowed(first) if in_gm(side) else facts.affine(first).expr(), extent)
        for first, (side, _) in zip(firsts, sides, strict=True)
    ]


def unwritten_parts(
    tile: ir.TensorRegion, written: ir.TensorRegion, facts: Facts
) -> list[ir.TensorRegion]:
    """Slices that together hold all of `tile` outside `written`. Any of them may be empty."""
    parts = []
    for k, (full, part) in enumerate(zip(tile.region, written.region, strict=True)):
        before = facts.simplify(part.min - full.min)
        end = facts.simplify(before + part.extent)
        if known_int(before) != 0:
            parts.append(with_axes(tile, {k: (full.min, tirx.min(before, full.extent))}))
        if not facts.equal(end, full.extent):
            end = tirx.max(end, 0)
            parts.append(with_axes(tile, {k: (full.min + end, full.extent - end)}))
    return parts


def is_empty(side: ir.TensorRegion) -> bool:
    extents = (known_int(axis.extent) for axis in side.region)
    return any(extent is not None and extent <= 0 for extent in extents)


def holds_elements(side: ir.TensorRegion, facts: Facts) -> ir.Expr | None:
    """The condition that `side` is not empty, or None if it never is."""
    return _unless_proved((axis.extent > 0 for axis in side.region), facts)
