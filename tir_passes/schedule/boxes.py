"""Boxes: the part of a buffer that an access touches, as one interval on each axis."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from tvm import ir, sym, tirx

from ascend_lang.tir_passes.ir.bounds import Bounds, Index, is_index
from ascend_lang.tir_passes.ir.buffers import region_of
from ascend_lang.tir_passes.ir.traverse import mutate, same, substitute, variables
from ascend_lang.tir_passes.ir.values import known_int


class Interval(NamedTuple):
    """From `start` up to, but without, `end`. Constants are Python's, to keep most tests cheap."""

    start: Index
    end: Index

    @property
    def expressions(self) -> list[ir.Expr]:
        return [bound for bound in self if not isinstance(bound, int)]


Box = tuple[Interval, ...]


def folded(value: Index) -> Index:
    constant = known_int(value)
    return value if constant is None else constant


def interval(start: Index, end: Index) -> Interval:
    return Interval(folded(start), folded(end))


def whole_box(buffer: ir.Var) -> Box:
    return tuple(interval(0, size) for size in buffer.shape)


def box_of(region: ir.TensorRegion) -> Box:
    starts = [folded(axis.min) for axis in region.region]
    extents = [folded(axis.extent) for axis in region.region]
    return tuple(interval(s, _end(s, n)) for s, n in zip(starts, extents, strict=True))


def _end(start: Index, extent: Index) -> Index:
    # Clipping adds to the start what it takes from the extent.
    if isinstance(start, tirx.Add) and isinstance(extent, tirx.Sub) and same(start.b, extent.b):
        return start.a + extent.a
    return start + extent


def as_region(buffer: ir.Var, box: Box, bounds: Bounds) -> ir.TensorRegion:
    extents = [bounds.simplify(end - start) for start, end in box]
    return region_of(buffer, [start for start, _ in box], extents)


def is_plain(axis: Interval) -> bool:
    """Whether an interval is the same wherever it is evaluated, as it reads no memory."""
    return all(map(is_index, axis.expressions))


def mentions(axis: Interval, names: Collection[ir.Var]) -> bool:
    return any(var in names for bound in axis.expressions for var in variables(bound))


def with_names(box: Box, names: Sequence[tuple[ir.Expr, ir.Var]]) -> Box:
    """`box`, with each of some expressions replaced by a variable."""

    def name(node: ir.Expr, mutator: Any) -> ir.Expr:
        known = (var for expr, var in names if same(expr, node))
        return mutator.default_mutate(node) if (var := next(known, None)) is None else var

    def renamed(bound: Index) -> Index:
        return bound if isinstance(bound, int) else mutate(bound, (ir.Expr, name))

    return tuple(Interval(*map(renamed, axis)) for axis in box)


def at_most(a: Index, b: Index, bounds: Bounds) -> bool:
    return bounds.proves(a <= b)


def _equal(x: Index, y: Index) -> bool:
    if isinstance(x, int) or isinstance(y, int):
        return isinstance(x, int) and isinstance(y, int) and x == y
    return same(x, y)


def equal_boxes(a: Box, b: Box) -> bool:
    return all(_equal(x.start, y.start) and _equal(x.end, y.end) for x, y in zip(a, b, strict=True))


def _loosened(bound: Index, direction: int) -> Index:
    """A value that is no less (1) or no more (-1), without the `min` and `max` of clipping."""
    if isinstance(bound, tirx.Add):
        return _loosened(bound.a, direction) + _loosened(bound.b, direction)
    if isinstance(bound, tirx.Sub):
        return _loosened(bound.a, direction) - _loosened(bound.b, -direction)
    if isinstance(bound, tirx.Min if direction > 0 else tirx.Max):
        return _loosened(bound.a if known_int(bound.b) is None else bound.b, direction)
    return bound


def covers(outer: Box, inner: Box, limits: Box, bounds: Bounds) -> bool:
    """Whether `outer` holds all of `inner` that lies within `limits`."""
    return all(
        (at_most(o.start, limit.start, bounds) or at_most(o.start, i.start, bounds))
        and (at_most(limit.end, o.end, bounds) or at_most(i.end, o.end, bounds))
        for o, i, limit in zip(outer, inner, limits, strict=True)
    )


def apart(a: Box, b: Box, bounds: Bounds, thorough: bool = False) -> bool:
    """Whether two boxes never share an element."""
    pairs = [(x, y) for x, y in zip(a, b, strict=True) if not _equal(x.start, y.start)]
    orders = [order for pair in pairs for order in (pair, pair[::-1])]
    if any(at_most(_loosened(x.end, 1), _loosened(y.start, -1), bounds) for x, y in orders):
        return True
    gaps = (x.end <= y.start for x, y in orders)
    open_questions = [gap for gap in gaps if not isinstance(gap, bool)]
    if not thorough or not open_questions:
        return False
    return bounds.proves(tirx.any(*open_questions), thorough=True)


def joined(a: Box, b: Box, bounds: Bounds) -> Box | None:
    """The union of two boxes, if they differ on one axis and touch there."""
    differing = [k for k in range(len(a)) if not equal_boxes(a[k : k + 1], b[k : k + 1])]
    if len(differing) != 1:
        return None
    (k,) = differing
    for low, high in ((a[k], b[k]), (b[k], a[k])):
        order = (low.start, high.start), (high.start, low.end), (low.end, high.end)
        if all(at_most(x, y, bounds) for x, y in order):
            return (*a[:k], Interval(low.start, high.end), *a[k + 1 :])
    return None


def constant_hull(box: Box, limits: Box, bounds: Bounds) -> Box:
    """A box of constants around every value that `box` can take, within constant `limits`."""
    return tuple(
        Interval(
            max(bounds.extremes(axis.start)[0], int(limit.start)),
            min(bounds.extremes(axis.end)[1], int(limit.end)),
        )
        if is_plain(axis)
        else limit
        for axis, limit in zip(box, limits, strict=True)
    )


def hull_over_loop(box: Box, limits: Box, loop: tirx.For, bounds: Bounds) -> Box:
    """A box around all that `box` touches while `loop` runs."""
    var = loop.loop_var

    def hull(axis: Interval, limit: Interval) -> Interval:
        if not mentions(axis, {var}):
            return axis
        if not is_index(loop.extent):
            return limit
        start, end = bounds.over_loop(axis.start, loop)[0], bounds.over_loop(axis.end, loop)[1]
        return interval(limit.start if start is None else start, limit.end if end is None else end)

    return tuple(hull(axis, limit) for axis, limit in zip(box, limits, strict=True))


def union_over_loop(box: Box, loop: tirx.For, bounds: Bounds) -> Box | None:
    """All that `box` touches while `loop` runs, if that is exactly a box."""
    var, trips = loop.loop_var, loop.extent
    moving = [k for k, axis in enumerate(box) if mentions(axis, {var})]
    if not moving:
        return box if is_index(trips) and bounds.proves(trips > 0) else None
    if len(moving) > 1 or not is_index(trips):
        return None
    (k,) = moving
    start, end = box[k]
    width = known_int(bounds.simplify(end - start))
    line: Sequence[ir.Expr] = sym.detect_linear_equation(start, [var]) if width else ()
    step = known_int(bounds.simplify(line[0])) if line else None
    if width is None or step is None or abs(step) > width:
        return None
    if abs(step) < width and not bounds.proves(trips > 0):
        return None
    first, last = line[1], substitute(start, {var: trips - 1})
    low, high = (first, last) if step > 0 else (last, first)
    return (*box[:k], interval(bounds.simplify(low), bounds.simplify(high + width)), *box[k + 1 :])
