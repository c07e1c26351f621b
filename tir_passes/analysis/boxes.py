"""Boxes: the part of a buffer that an access touches, as one interval on each axis."""

from collections.abc import Collection
from typing import NamedTuple

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import S64
from ascend_lang.tir_passes.analysis.integers.affine import FAR, Affine
from ascend_lang.tir_passes.analysis.integers.facts import Facts, Index
from ascend_lang.tir_passes.analysis.walk import is_index
from ascend_lang.tir_passes.ir.buffers import region_of
from ascend_lang.tir_passes.ir.memoise import memoised
from ascend_lang.tir_passes.ir.traverse import same, variables
from ascend_lang.tir_passes.ir.values import known_int, widened


class Interval(NamedTuple):
    """From `start` up to, but without, `end`.

    Constants are Python's, to keep most tests cheap. The rest are int64, so that no end wraps.
    """

    start: Index
    end: Index

    @property
    def expressions(self) -> list[ir.Expr]:
        return [bound for bound in self if not isinstance(bound, int)]


Box = tuple[Interval, ...]


def folded(value: Index) -> Index:
    constant = known_int(value)
    return widened(value) if constant is None else constant


def interval(start: Index, end: Index) -> Interval:
    ends = map(folded, (start, end))
    return Interval(*(max(-FAR, min(at, FAR)) if isinstance(at, int) else at for at in ends))


@memoised
def whole_box(buffer: ir.Var) -> Box:
    return tuple(interval(0, size) for size in buffer.shape)


def box_of(region: ir.TensorRegion) -> Box:
    starts = [folded(axis.min) for axis in region.region]
    extents = [folded(axis.extent) for axis in region.region]
    return tuple(interval(s, s + n) for s, n in zip(starts, extents, strict=True))


def as_region(buffer: ir.Var, box: Box) -> ir.TensorRegion:
    starts = [widened(start) for start, _ in box]
    return region_of(buffer, starts, [widened(end - start) for start, end in box])


def is_plain(axis: Interval) -> bool:
    """Whether its bounds read no memory, and so mean the same wherever they are evaluated."""
    return all(map(is_index, axis.expressions))


def mentions(axis: Interval, names: Collection[ir.Var]) -> bool:
    return any(var in names for bound in axis.expressions for var in variables(bound))


def _equal(x: Index, y: Index) -> bool:
    if isinstance(x, int) or isinstance(y, int):
        return isinstance(x, int) and isinstance(y, int) and x == y
    return same(x, y)


def equal_boxes(a: Box, b: Box) -> bool:
    return all(_equal(x.start, y.start) and _equal(x.end, y.end) for x, y in zip(a, b, strict=True))


def covers(outer: Box, inner: Box, limits: Box, facts: Facts) -> bool:
    """Whether `outer` holds all of `inner` that lies within `limits`."""
    return all(
        (facts.proves(o.start <= limit.start) or facts.proves(o.start <= i.start))
        and (facts.proves(limit.end <= o.end) or facts.proves(i.end <= o.end))
        for o, i, limit in zip(outer, inner, limits, strict=True)
    )


def joined(a: Box, b: Box, facts: Facts) -> Box | None:
    """The union of two boxes, if they differ on one axis and touch there."""
    differing = [k for k in range(len(a)) if not equal_boxes(a[k : k + 1], b[k : k + 1])]
    if len(differing) != 1:
        return None
    (k,) = differing
    for low, high in ((a[k], b[k]), (b[k], a[k])):
        order = (low.start, high.start), (high.start, low.end), (low.end, high.end)
        if all(facts.proves(x <= y) for x, y in order):
            return (*a[:k], Interval(low.start, high.end), *a[k + 1 :])
    return None


def constant_hull(box: Box, limits: Box, facts: Facts) -> Box:
    """A box of constants around every value that `box` can take, within constant `limits`."""
    return tuple(
        Interval(
            max(facts.extremes(axis.start)[0], int(limit.start)),
            min(facts.extremes(axis.end)[1], int(limit.end)),
        )
        if is_plain(axis)
        else limit
        for axis, limit in zip(box, limits, strict=True)
    )


def hull_over_loop(box: Box, limits: Box, loop: tirx.For, facts: Facts, inside: Facts) -> Box:
    """A box around all that `box` touches while `loop` runs. `inside` holds in its body."""
    var = loop.loop_var

    def furthest(bound: Index, direction: int, limit: Index) -> Index:
        last = inside.over_loop(inside.exact(bound) * direction, var) * direction
        return last.expr(S64) if facts.fits(last, S64) else limit

    return tuple(
        interval(furthest(axis.start, -1, limit.start), furthest(axis.end, 1, limit.end))
        if mentions(axis, {var})
        else axis
        for axis, limit in zip(box, limits, strict=True)
    )


def union_over_loop(box: Box, loop: tirx.For, facts: Facts, inside: Facts) -> Box | None:
    """All that `box` touches while `loop` runs, if that is exactly a box."""
    var, trips = loop.loop_var, loop.extent
    moving = [k for k, axis in enumerate(box) if mentions(axis, {var})]
    if not moving:
        return box if is_index(trips) and facts.proves(trips > 0) else None
    if len(moving) > 1 or not is_index(trips):
        return None
    (k,) = moving
    start, end = map(inside.exact, box[k])
    width, step = (end - start).known, start.coefficient(var)
    if not width or step is None or abs(step) > width:
        return None
    if abs(step) < width and not facts.proves(trips > 0):
        return None
    first = start - Affine.of(var) * step
    last = first + (facts.exact(trips) - 1) * step
    low, high = (first, last + width) if step > 0 else (last, first + width)
    if not (facts.fits(low, S64) and facts.fits(high, S64)):
        return None
    return (*box[:k], interval(low.expr(S64), high.expr(S64)), *box[k + 1 :])
