"""Fit the flags into the ids that each event has, giving up as little overlap as that takes."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import combinations, count

from ascend_lang.hardware.programming_model import FLAG_IDS, PAIR_FLAG_IDS
from ascend_lang.tir_passes.ir.ops.lowered import CORE_WAITS
from ascend_lang.tir_passes.ir.spans import error_at, locations
from ascend_lang.tir_passes.sync.checker import OrderChecker
from ascend_lang.tir_passes.sync.placement import pruned
from ascend_lang.tir_passes.sync.program import (
    CUBE_PIPES,
    PipeBody,
    PipeLoop,
    PipeStatement,
    PipeSync,
)


class _Timeline:
    """Numbers the places of a kernel in the order of its text."""

    def __init__(self, root: PipeBody) -> None:
        self._gaps: dict[tuple[PipeBody, int], int] = {}
        self._loops: dict[PipeLoop, range] = {}
        self._steps = count()
        self._number(root)

    def _number(self, body: PipeBody) -> None:
        for gap, node in enumerate(body.nodes):
            self._gaps[body, gap], start = next(self._steps), next(self._steps)
            for inner in () if isinstance(node, PipeStatement) else node.bodies:
                self._number(inner)
            if isinstance(node, PipeLoop):
                self._loops[node] = range(start, next(self._steps) + 1)
        self._gaps[body, len(body.nodes)] = next(self._steps)

    def of(self, flag: PipeSync) -> range:
        """Where the flag may be up."""
        if flag.scope is not None:
            return self._loops[flag.scope]
        return range(self._gaps[flag.body, flag.set_gap], self._gaps[flag.body, flag.wait_gap] + 1)

    def meet(self, a: PipeSync, b: PipeSync) -> bool:
        first, second = self.of(a), self.of(b)
        return first.start < second.stop and second.start < first.stop


def assign_ids(
    root: PipeBody,
    candidates: list[PipeSync],
    ordering: OrderChecker,
    manual: Mapping[str, set[int]],
) -> dict[PipeSync, range]:
    """The flags and barriers to emit, each with the ids that it rotates through."""
    timeline, syncs = _Timeline(root), pruned(candidates, ordering)
    while True:
        ids = {sync: range(0) for sync in syncs if sync.is_barrier}
        events = {sync.event: sync for sync in syncs if not sync.is_barrier}
        for event, example in events.items():
            flags = [sync for sync in syncs if sync.event == event]
            free = set(range(FLAG_IDS)) - manual.get(event, set())
            if example.crosses_cores:
                free = _share_of_ids(example, events.values(), manual.get(CORE_WAITS, set()))
            fitted = _fit(flags, free, timeline)
            if len(fitted) < len(flags):
                without_id = next(flag for flag in _by_need(flags) if flag not in fitted)
                competing = [flag for flag in flags if timeline.meet(flag, without_id)]
                gone, instead = _fewer_flags(competing, timeline)
                candidates, syncs = (
                    [sync for sync in each if sync not in gone] + [instead]
                    for each in (candidates, syncs)
                )
                # A dropped flag may have implied a pruned one, which is then needed again.
                syncs = pruned(syncs if ordering.holds(syncs) else candidates, ordering)
                break
            ids.update(fitted)
        else:
            return {sync: ids[sync] for sync in syncs}


def _share_of_ids(flag: PipeSync, events: Iterable[PipeSync], manual: set[int]) -> set[int]:
    """All events from one kind of core to the other have one pool, and no two may share an id."""
    from_cube = flag.source in CUBE_PIPES
    rivals = [x for x in events if x.crosses_cores and (x.source in CUBE_PIPES) == from_cube]
    free = [number for number in range(PAIR_FLAG_IDS) if number not in manual]
    return set(free[rivals.index(flag) :: len(rivals)])


def _by_need(flags: list[PipeSync]) -> list[PipeSync]:
    return sorted(flags, key=lambda flag: (-flag.distance, flag.set_gap))


def _fit(flags: list[PipeSync], free: set[int], timeline: _Timeline) -> dict[PipeSync, range]:
    """Ids for as many flags as fit. With room to spare, each flag and each version gets its own."""
    for rotating, exclusive in ((True, True), (True, False), (False, False)):
        fitted: dict[PipeSync, range] = {}
        busy = dict.fromkeys(free, 0)  # the places where each id is in use, as bits
        for flag in _by_need(flags):
            width = flag.distance or (flag.body.versions if rotating else 1)
            width = 1 if flag.crosses_cores else width
            places = timeline.of(flag)
            up = -1 if exclusive else (1 << places.stop) - (1 << places.start)
            unused = {number for number in free if not busy[number] & up}
            runs = (range(start, start + width) for start in sorted(free))
            if run := next((run for run in runs if unused.issuperset(run)), None):
                fitted[flag] = run
                busy.update((number, busy[number] | up) for number in run)
        if len(fitted) == len(flags):
            break
    return fitted


def _fewer_flags(competing: list[PipeSync], timeline: _Timeline) -> tuple[list[PipeSync], PipeSync]:
    """Flags to drop, among those that compete for ids, and one that replaces them with fewer."""
    longest_first = sorted(competing, key=lambda flag: -len(timeline.of(flag)))
    carried = [flag for flag in longest_first if flag.distance]
    for flag in carried:
        if flag.scope is not flag.body.loops[-1]:
            return [flag], replace(flag, scope=flag.body.loops[-1])
    for a, b in combinations(carried, 2):
        if a.body is b.body and a.distance == b.distance:
            last_set, first_wait = max(a.set_gap, b.set_gap), min(a.wait_gap, b.wait_gap)
            return [a, b], replace(a, set_gap=last_set, wait_gap=first_wait)
    for flag in longest_first:
        if not flag.distance and flag.set_gap < flag.wait_gap:
            return [flag], replace(flag, set_gap=flag.wait_gap)
    for flag in carried:
        if flag.distance == 1:
            return [flag], replace(flag, set_gap=flag.wait_gap, distance=0, scope=None, turn=None)
    if not carried:
        flag = competing[0]
        raise error_at(
            flag.body.nodes[flag.wait_gap].stmt,
            "flag-ids",
            f"this statement needs a {flag.event} flag, but the kernel's own flags take every id",
            help=f"leave one of the ids 0 to {FLAG_IDS - 1} unused, or drop the manual flags",
        )
    flag = max(carried, key=lambda flag: flag.distance)
    depth = min(flag.distance - 1, FLAG_IDS)
    where = locations(flag.body.loops[-1].stmt)[-1]
    message = f"{flag.event} flags run out, so this loop works at most {depth} iterations ahead"
    warnings.warn_explicit(message, UserWarning, where.file, where.line)
    return [flag], replace(flag, distance=depth)
