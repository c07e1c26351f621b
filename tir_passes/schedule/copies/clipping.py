"""Cut a copy down to the part that lies inside its tensors."""

import math
from dataclasses import dataclass

from tvm import ir, tirx

from ascend_lang.tir_passes.ir.bounds import Bounds, Index
from ascend_lang.tir_passes.ir.buffers import GM, region_of, scope_of
from ascend_lang.tir_passes.ir.tile_ops import Copy
from ascend_lang.tir_passes.ir.values import as_index, known_int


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


def with_axes(side: ir.TensorRegion, axes: dict[int, tuple[Index, Index]]) -> ir.TensorRegion:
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


def clip(copy: Copy, bounds: Bounds) -> Clipped:
    src, dst = copy.src, copy.dst
    if reshapes(src, dst):
        return Clipped(src, dst, None, complete=True)
    pairs = paired_axes(src, dst)
    source_axes, target_axes, complete = {}, {}, True
    for s, t in pairs:
        wanted = src.region[s].extent
        skip, end = as_index(0), wanted
        for side, k in ((src, s), (dst, t)):
            if in_gm(side):
                start, size = side.region[k].min, side.source.shape[k]
                if _may_be_negative(start, bounds):
                    skip = tirx.max(skip, 0 - start)
                if not bounds.proves(start + wanted <= size, thorough=True):
                    end = tirx.min(end, size - start)
        source_axes[s] = src.region[s].min + skip, end - skip
        target_axes[t] = dst.region[t].min + skip, end - skip
        complete &= known_int(skip) == 0 and end.same_as(wanted)
    tests = []
    for side, paired in ((src, source_axes), (dst, target_axes)):
        for k, axis in enumerate(side.region):
            if in_gm(side) and k not in paired:
                below_end = axis.min < side.source.shape[k]
                tests += [axis.min >= 0] if _may_be_negative(axis.min, bounds) else []
                tests += [] if bounds.proves(below_end, thorough=True) else [below_end]
    inside = tirx.all(*tests) if tests else None
    moved = with_axes(src, source_axes), with_axes(dst, target_axes)
    return Clipped(*moved, inside, complete and inside is None)


def _may_be_negative(start: ir.Expr, bounds: Bounds) -> bool:
    return not (bounds.is_non_negative(start) or bounds.proves(start >= 0, thorough=True))


def unwritten_parts(
    tile: ir.TensorRegion, written: ir.TensorRegion, bounds: Bounds
) -> list[ir.TensorRegion]:
    """Slices that together hold all of `tile` outside `written`. Any of them may be empty."""
    parts = []
    for k, (full, part) in enumerate(zip(tile.region, written.region, strict=True)):
        before = bounds.simplify(part.min - full.min)
        end = bounds.simplify(before + part.extent)
        if known_int(before) != 0:
            parts.append(with_axes(tile, {k: (full.min, tirx.min(before, full.extent))}))
        if not bounds.equal(end, full.extent):
            end = tirx.max(end, 0)
            parts.append(with_axes(tile, {k: (full.min + end, full.extent - end)}))
    return parts


def is_empty(side: ir.TensorRegion) -> bool:
    extents = (known_int(axis.extent) for axis in side.region)
    return any(extent is not None and extent <= 0 for extent in extents)


def holds_elements(side: ir.TensorRegion, bounds: Bounds) -> ir.Expr | None:
    """The condition that `side` is not empty, or None if it never is."""
    tests = [axis.extent > 0 for axis in side.region]
    unsure = [test for test in tests if not bounds.proves(test, thorough=True)]
    return tirx.all(*unsure) if unsure else None
