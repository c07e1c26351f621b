"""Which accesses must be kept in order, and how many iterations apart they can meet."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from tvm import ir, tirx

from ascend_lang.tir_passes.ir.bounds import Index
from ascend_lang.tir_passes.ir.traverse import substitute, variables
from ascend_lang.tir_passes.schedule import boxes
from ascend_lang.tir_passes.schedule.boxes import Box, Interval
from ascend_lang.tir_passes.schedule.flags.program import Body, Loop, Storage, Use


@dataclass(frozen=True, eq=False)
class Hazard:
    """`later` must not start before `earlier` has finished.

    They meet in one run of `body`, or `distance` or more runs of it apart. Those runs are the
    iterations of `loop`, or else the turns of the body's rotating buffers.
    """

    earlier: Use
    later: Use
    body: Body
    distance: int = 0
    loop: Loop | None = None


def find_hazards(uses: Sequence[Use]) -> list[Hazard]:
    groups: dict[Storage, list[Use]] = defaultdict(list)
    for use in uses:
        groups[use.storage].append(use)
    return [
        hazard
        for first, second in product(groups, repeat=2)
        if first.overlaps(second)
        for earlier, later in product(groups[first], groups[second])
        if _needs_sync(earlier, later)
        for hazard in _hazards(earlier, later)
    ]


def _needs_sync(earlier: Use, later: Use) -> bool:
    if not (earlier.writes or later.writes) or (earlier.atomic and earlier.atomic == later.atomic):
        return False
    if earlier.pipe == later.pipe:
        return earlier.pipe in ("MTE2", "MTE3")  # copies start in order, but may overlap
    return earlier.writes or earlier.pipe != "S"  # a scalar load ends before anything is issued


def _hazards(earlier: Use, later: Use) -> Iterator[Hazard]:
    shared = [(a, b) for a, b in zip(earlier.path, later.path, strict=False) if a[0] is b[0]]
    (body, first), (_, second) = shared[-1]
    one_buffer = earlier.storage is later.storage
    if one_buffer and _constants_differ(earlier.box, later.box):
        return
    if first < second and not (one_buffer and _are_apart(earlier, later)):
        yield Hazard(earlier, later, body)
    ring = earlier.storage.ring if one_buffer else None
    if ring is not None and not _are_apart(earlier, later, ring.loops[0]):
        yield Hazard(earlier, later, ring, earlier.storage.copies)
    for loop in body.loops[len(ring.loops) if ring else 0 :]:
        distance = _nearest_meeting(earlier, later, loop) if one_buffer else 1
        if distance is not None and distance < loop.most_trips:
            yield Hazard(earlier, later, loop.bodies[0], distance, loop)


def _constants_differ(a: Box, b: Box) -> bool:
    pairs = [(x, y) for x, y in zip(a, b, strict=True) if not x.expressions and not y.expressions]
    return any(x.end <= y.start or y.end <= x.start for x, y in pairs)


def _may_differ(a: Interval, b: Interval) -> bool:
    """Whether it is worth asking the analyzer if two intervals are apart."""
    one_start = isinstance(a.start, int) and isinstance(b.start, int) and a.start == b.start
    return bool(a.expressions or b.expressions) and not one_start


def _nearest_meeting(earlier: Use, later: Use, loop: Loop) -> int | None:
    """The fewest iterations of `loop` after which `later` may touch what `earlier` did."""
    if loop.most_trips < 2 or not isinstance(loop.stmt, tirx.For):
        return None if loop.most_trips < 2 or _are_apart(earlier, later, loop) else 1
    for distance in range(1, loop.period):
        if not _are_apart(earlier, later, loop, distance):
            return distance
    return None if _are_apart(earlier, later, loop, loop.period, or_more=True) else loop.period


def _are_apart(
    earlier: Use,
    later: Use,
    loop: Loop | None = None,
    distance: int | None = None,
    or_more: bool = False,
) -> bool:
    """Whether two uses of one buffer share no element.

    They are in the same iteration of every loop around both, but for `loop` and those inside it.
    In that one they are `distance` iterations apart, or any number if that is None.
    """
    if not any(map(_may_differ, earlier.box, later.box)):
        return False
    # What the later iteration defines gets variables of its own.
    facts = later.bounds
    mentioned = [*facts.conditions, *(part for pair in facts.ranges for part in pair)]
    mentioned += [bound for axis in later.box for bound in axis.expressions]
    varying = [var for var in variables(mentioned) if loop and var in loop.variables]
    renamed = {var: ir.Var(f"{var.name}_later", var.ty) for var in varying}
    bounds = earlier.bounds
    if loop and distance is not None:
        counter, extra = loop.stmt.loop_var, ir.Var("extra", "int32")
        renamed[counter] = counter + distance + (extra if or_more else 0)
        bounds = bounds.assuming(extra >= 0)

    def moved(value: Index) -> Index:
        return value if isinstance(value, int) else substitute(value, renamed)

    bound_already = {var for var, _ in bounds.ranges}
    for var, extent in facts.ranges:
        if not isinstance(moved(var), ir.Var):
            bounds = bounds.assuming(moved(var) < moved(extent))
        elif moved(var) not in bound_already:
            bounds = bounds.with_range(moved(var), moved(extent))
    box = tuple(Interval(moved(axis.start), moved(axis.end)) for axis in later.box)
    if boxes.apart(earlier.box, box, bounds):
        return True
    if loop and distance is not None and _tiles_differ(earlier, box, loop, renamed):
        return True
    for condition in facts.conditions:
        bounds = bounds.assuming(moved(condition))
    return boxes.apart(earlier.box, box, bounds, thorough=True)


def _tiles_differ(earlier: Use, box: Box, loop: Loop, renamed: dict[ir.Var, ir.Expr]) -> bool:
    """Whether two boxes are apart because different iterations have different coordinates.

    How coordinates follow from the counter is too hard to reason about, so each stands as a
    variable. The boxes are apart if they are so whenever any one coordinate differs.
    """
    if not loop.coordinates:
        return False
    later = [substitute(coordinate, renamed) for coordinate in loop.coordinates]
    mine, theirs = ([ir.Var("tile", c.ty) for c in loop.coordinates] for _ in range(2))
    names = [*zip(loop.coordinates, mine, strict=True), *zip(later, theirs, strict=True)]
    first, second = (boxes.with_names(part, names) for part in (earlier.box, box))
    differ = tirx.any(*(tirx.NE(a, b) for a, b in zip(mine, theirs, strict=True)))
    return boxes.apart(first, second, earlier.bounds.assuming(differ), thorough=True)
