"""Which accesses of a core must be kept in order, and how many iterations apart they meet."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from tvm import tirx

from ascend_lang.hardware.programming_model import FLAG_IDS
from ascend_lang.hardware.target import Memory, Pipe
from ascend_lang.tir_passes.analysis.access_index import apart_sets, members, nearby_sets
from ascend_lang.tir_passes.analysis.overlap import ANY_DISTANCE, may_overlap
from ascend_lang.tir_passes.ir.traverse import defined_variables
from ascend_lang.tir_passes.ir.values import element_type, known_int
from ascend_lang.tir_passes.sync.counters import counted_apart
from ascend_lang.tir_passes.sync.program import (
    CUBE_PIPES,
    AnyPipe,
    PipeBody,
    PipeLoop,
    PipeUse,
    Storage,
)

_FAR = FLAG_IDS  # iterations; the flags of a pipeline already order what is this far apart
_MOST_HAZARDS = 8  # that one look back finds one by one; this keeps the work linear
MOST_COMPARED = 16  # scalar accesses to GM; past these, unrolled code is taken to have a hazard


@dataclass(frozen=True, eq=False)
class PipeHazard:
    """`later` must not start before `earlier` has finished.

    They meet in one run of `body`, or `distance` or more runs of it apart. Those runs are the
    iterations of `loop`, or else the turns of the body's rotating buffers.
    """

    earlier: PipeUse
    later: PipeUse
    body: PipeBody
    distance: int = 0
    loop: PipeLoop | None = None
    # A set of uses that come before `earlier` on its pipe, and are taken to be hazards too. A flag
    # for `earlier` orders them at no cost, so they are not compared one by one.
    older: int = 0


# Gives the hazard between an earlier and a later use. With True, it takes them to meet.
_Test = Callable[[PipeUse, PipeUse, bool], PipeHazard | None]
# Whether the user has said that two uses do not meet in different iterations of a loop.
_Promised = Callable[[PipeUse, PipeUse, PipeLoop], bool]


def find_hazards(uses: Sequence[PipeUse], is_promised: _Promised) -> list[PipeHazard]:
    sets = _UseSets(uses)
    found = [hazard for later in uses for hazard in _hazards_of(later, uses, sets, is_promised)]
    found += [limit for hazard in found for limit in _limits_on_lead(hazard)]
    place = {storage: number for number, storage in enumerate(sets.in_storage)}

    def order(hazard: PipeHazard) -> tuple[int, ...]:
        pair = hazard.earlier, hazard.later
        return *(place[use.storage] for use in pair), *(use.number for use in pair)

    return sorted(found, key=order)


def _limits_on_lead(hazard: PipeHazard) -> Iterator[PipeHazard]:
    """A flag between cores counts only to 15, so the core that sets it must not run far ahead.

    Usually it soon has to wait anyway, to reuse a tile. These hazards then need no flag.
    """
    first, second = hazard.earlier, hazard.later
    crosses_cores = (first.pipe in CUBE_PIPES) != (second.pipe in CUBE_PIPES)
    if crosses_cores and first.storage is second.storage:
        shared = [loop for loop in first.loops if loop in second.loops]
        for loop in shared:
            is_innermost = loop is shared[-1] and isinstance(loop.stmt, tirx.For)
            if (lead := max(loop.period, 2) if is_innermost else 1) < loop.most_trips:
                yield PipeHazard(second, first, loop.bodies[0], lead, loop)


class _UseSets:
    """Sets of uses, with a bit for each number."""

    def __init__(self, uses: Sequence[PipeUse]) -> None:
        self._uses, self._apart = uses, cache(self._apart_in)
        self._nearby = nearby_sets([use.access for use in uses])
        self.in_storage: dict[Storage, int] = defaultdict(int)
        self.lagging = {use.storage for use in uses if use.lag}
        self.in_loop: dict[PipeLoop, int] = defaultdict(int)
        self._alike: dict[tuple[AnyPipe, bool, bool, str | None], int] = defaultdict(int)
        self._at_addresses: dict[Storage, int] = {}
        by_addresses: dict[object, tuple[Storage, int]] = {}
        for use in uses:
            bit, storage = 1 << use.number, use.storage
            self.in_storage[storage] |= bit
            self._alike[use.pipe, use.needs_barrier, use.access.writes, use.atomic] |= bit
            for loop in use.all_loops:
                self.in_loop[loop] |= bit
            place = (storage.memory, storage.addresses) if storage.addresses else storage
            by_addresses[place] = storage, by_addresses.get(place, (storage, 0))[1] | bit
        stores = [use for use in uses if use.access.writes and not use.releases]
        self._written = {use.storage for use in stores}
        self._scalar_stores: dict[Hashable, int] = defaultdict(int)
        for use in stores:
            if use.is_scalar_in_gm:
                self._scalar_stores[_layout(use)] |= 1 << use.number
        for storage, own in self.in_storage.items():
            shared = (bits for other, bits in by_addresses.values() if storage.overlaps(other))
            self._at_addresses[storage] = sum(shared) & ~own

    def rivals(self, later: PipeUse) -> Iterator[int]:
        """Those that `later` may wait for, by pipe: in its own buffer, and then in others."""
        by_pipe: dict[tuple[AnyPipe, bool], int] = defaultdict(int)
        for (pipe, needs_barrier, writes, atomic), bits in self._alike.items():
            if self._needs_sync(pipe, writes, atomic, later):
                by_pipe[pipe, needs_barrier] |= bits
        for bits in by_pipe.values():
            if later.releases:
                yield bits & later.releases
                continue
            yield bits & self._nearby[later.number] & self.in_storage[later.storage]
            yield bits & (self._at_addresses[later.storage] | self._aliases(later))

    def _aliases(self, later: PipeUse) -> int:
        """The scalar stores that a scalar load must see, if one array is passed for two tensors.

        A tensor that the kernel never writes is read through the cache, and such a call is a race.
        """
        if later.is_scalar_in_gm and not later.access.writes and later.storage in self._written:
            return self._scalar_stores[_layout(later)] & ~self.in_storage[later.storage]
        return 0

    def apart(self, later: PipeUse, loop: PipeLoop | None) -> int:
        """Scalar accesses to GM that plainly miss `later`, in one run or anywhere in a loop."""
        return self._apart(loop).get(later.number, 0) if later.is_scalar_in_gm else 0

    def _apart_in(self, loop: PipeLoop | None) -> dict[int, int]:
        inside = (self._uses[number] for number in loop.numbers) if loop else self._uses
        found = {
            use.number: use.access for use in inside if use.is_scalar_in_gm and not use.releases
        }
        changing = defined_variables(loop.stmt) if loop else frozenset()
        return apart_sets(found, changing.__contains__)

    def _needs_sync(self, pipe: AnyPipe, writes: bool, atomic: str | None, later: PipeUse) -> bool:
        is_ordered = not (writes or later.access.writes) or (atomic and atomic == later.atomic)
        if is_ordered and not later.releases:
            return False
        if pipe is Pipe.S and later.storage.memory is Memory.GM:
            return True
        if pipe is later.pipe:
            return not pipe.keeps_order
        # A scalar load from the UB ends before its core issues anything else.
        return writes or pipe is not Pipe.S or later.pipe in CUBE_PIPES


def _layout(use: PipeUse) -> Hashable:
    """It is equal for two tensors that one array may stand for."""
    buffer = use.access.buffer
    return element_type(buffer).bytes, *map(known_int, buffer.shape)


def _hazards_of(
    later: PipeUse, uses: Sequence[PipeUse], sets: _UseSets, is_promised: _Promised
) -> Iterator[PipeHazard]:
    has_lags = later.storage in sets.lagging  # then an older use may be fewer turns away

    def latest(rivals: int, test: _Test) -> Iterator[PipeHazard]:
        """Look back from the last rival, until a hazard stands for all that are left."""
        found = 0
        for compared, number in enumerate(members(rivals)):
            gives_up = compared >= MOST_COMPARED and uses[number].is_scalar_in_gm
            if (hazard := test(uses[number], later, gives_up)) is None:
                continue
            found += 1
            is_nearest = (hazard.loop is None and not has_lags) or hazard.distance == 1
            if gives_up or (found >= _MOST_HAZARDS and is_nearest):
                yield replace(hazard, older=rivals & (1 << number) - 1)
                return
            yield hazard

    for rivals in filter(None, sets.rivals(later)):
        yield from latest(rivals & ~sets.apart(later, None) & (1 << later.number) - 1, _in_one_run)
        is_one_buffer = bool(rivals & sets.in_storage[later.storage])
        if is_one_buffer and later.storage.ring is not None:
            yield from latest(rivals, _around_the_ring)
        for loop in later.loops if is_one_buffer else later.all_loops:
            inside = rivals & sets.in_loop[loop] & ~sets.apart(later, loop)
            yield from latest(inside, partial(_across_iterations, loop, is_promised))


def _in_one_run(earlier: PipeUse, later: PipeUse, assumed: bool) -> PipeHazard | None:
    shared = [(a, b) for a, b in zip(earlier.path, later.path, strict=False) if a[0] is b[0]]
    (body, first), (_, second) = shared[-1]
    is_hazard = (
        first < second and not _turns_apart(earlier, later) and (assumed or _meet(earlier, later))
    )
    return PipeHazard(earlier, later, body) if is_hazard else None


def _around_the_ring(earlier: PipeUse, later: PipeUse, assumed: bool) -> PipeHazard | None:
    """A buffer with several versions comes back to each after that many turns."""
    ring = earlier.storage.ring
    assert ring is not None
    if assumed or _meet(earlier, later, ring.loops[0]):
        distance = _turns_apart(earlier, later) or earlier.storage.versions
        return PipeHazard(earlier, later, ring, distance)
    return None


def _turns_apart(earlier: PipeUse, later: PipeUse) -> int:
    """After how many turns `later` first has the version that `earlier` had."""
    is_one_buffer = earlier.storage is later.storage
    return (later.lag - earlier.lag) % later.storage.versions if is_one_buffer else 0


def _across_iterations(
    loop: PipeLoop, is_promised: _Promised, earlier: PipeUse, later: PipeUse, assumed: bool
) -> PipeHazard | None:
    if loop.most_trips < 2 or is_promised(earlier, later, loop):
        return None
    distance = 1 if assumed else _nearest_meeting(earlier, later, loop)
    if distance is None or distance >= loop.most_trips:
        return None
    return PipeHazard(earlier, later, loop.bodies[0], distance, loop)


def _nearest_meeting(earlier: PipeUse, later: PipeUse, loop: PipeLoop) -> int | None:
    """The fewest iterations of `loop` after which `later` may touch what `earlier` did."""
    meet = partial(_meet, earlier, later, loop)
    if not isinstance(loop.stmt, tirx.For) or not later.compares_by_index(earlier):
        return 1 if meet() else None
    for distance in range(1, loop.period):
        if meet(range(distance, distance + 1)):
            return distance
    if not meet(range(loop.period, loop.most_trips)):
        return None
    # An index that might wrap comes round to the same place only after very many iterations.
    return _FAR if loop.period < _FAR and not meet(range(loop.period, _FAR)) else loop.period


def _meet(
    earlier: PipeUse, later: PipeUse, loop: PipeLoop | None = None, distances: range | None = None
) -> bool:
    if not later.compares_by_index(earlier):
        return True
    if counted_apart(earlier, later, loop):
        return False
    first = earlier.access
    if earlier.storage is not later.storage:  # one array that is passed for two tensors
        first = replace(first, buffer=later.access.buffer)
    apart = ANY_DISTANCE if distances is None else [distances]
    return may_overlap(first, later.access, loop.stmt if loop else None, apart)
