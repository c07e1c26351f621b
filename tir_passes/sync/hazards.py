"""Which accesses must be kept in order, and how many iterations apart they can meet."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

from tvm import tirx

from ascend_lang.hardware.programming_model import FLAG_IDS
from ascend_lang.tir_passes.analysis import boxes
from ascend_lang.tir_passes.analysis.boxes import Box, Interval
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.ir.traverse import same
from ascend_lang.tir_passes.ir.values import element_type, widened
from ascend_lang.tir_passes.sync.program import Body, Loop, Storage, Use

_FAR = FLAG_IDS  # iterations; the flags of a pipeline already order what is this far apart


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
    """Whether it is worth asking the prover if two intervals are apart."""
    one_start = isinstance(a.start, int) and isinstance(b.start, int) and a.start == b.start
    return bool(a.expressions or b.expressions) and not one_start


def _nearest_meeting(earlier: Use, later: Use, loop: Loop) -> int | None:
    """The fewest iterations of `loop` after which `later` may touch what `earlier` did."""
    if loop.most_trips < 2 or not isinstance(loop.stmt, tirx.For):
        return None if loop.most_trips < 2 or _are_apart(earlier, later, loop) else 1
    for distance in range(1, loop.period):
        if not _are_apart(earlier, later, loop, range(distance, distance + 1)):
            return distance
    if _are_apart(earlier, later, loop, range(loop.period, loop.most_trips)):
        return None
    # An index that might wrap comes round to the same place only after very many iterations.
    is_far = loop.period < _FAR and _are_apart(earlier, later, loop, range(loop.period, _FAR))
    return _FAR if is_far else loop.period


def _are_apart(
    earlier: Use, later: Use, loop: Loop | None = None, distances: range | None = None
) -> bool:
    """Whether two uses of one buffer share no element.

    They are in the same iteration of every loop around both, but for `loop` and those inside it.
    In that one they are any of `distances` iterations apart, or any number if that is None.
    """
    if not any(map(_may_differ, earlier.box, later.box)):
        return False
    if loop is None:
        return boxes.apart(earlier.box, later.box, _of_both(earlier.facts, later.facts, None))
    facts = _of_both(earlier.facts, later.facts, loop)
    box = tuple(Interval(*map(loop.in_later_iteration, axis)) for axis in later.box)
    if distances is None:
        return boxes.apart(earlier.box, box, facts)
    counter = loop.stmt.loop_var
    gap = widened(loop.in_later_iteration(counter)) - widened(counter)
    premises = [gap >= distances.start, gap < distances.stop]
    if loop.coordinates:
        changes = [tirx.NE(each, loop.in_later_iteration(each)) for each in loop.coordinates]
        premises.append(tirx.any(*changes))
    return boxes.apart(earlier.box, box, facts, premises)


@lru_cache(maxsize=64)
def _of_both(earlier: Facts, later: Facts, loop: Loop | None) -> Facts:
    """What holds at two places. The second is in a later iteration of `loop`."""
    if loop is None and earlier is later:
        return earlier
    facts, moved = earlier, loop.in_later_iteration if loop else lambda value: value
    for var, extent in later.extents.items():
        if moved(var) not in facts.extents:
            facts = facts.with_range(moved(var), moved(extent.expr(element_type(var))))
    for condition in map(moved, later.conditions):
        if not any(same(condition, known) for known in earlier.conditions):
            facts = facts.assuming(condition)
    return facts
