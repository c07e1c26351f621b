"""Choose flags for the hazards: one for each, and then only those that no others imply."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ascend_lang.errors import CompilerBug
from ascend_lang.hardware.programming_model import FLAG_IDS
from ascend_lang.hardware.target import Pipe
from ascend_lang.tir_passes.sync.checker import OrderChecker
from ascend_lang.tir_passes.sync.hazards import PipeHazard
from ascend_lang.tir_passes.sync.program import AnyPipe, PipeBody, PipeSync


def candidates(hazards: Sequence[PipeHazard]) -> list[PipeSync]:
    """Flags enough for all `hazards`. Both ends of each lie in one body, so they always pair."""
    groups: dict[tuple[object, ...], dict[tuple[int, int], PipeSync]] = defaultdict(dict)
    for sync in (_sync_for(hazard) for hazard in hazards if not hazard.earlier.is_scalar_in_gm):
        kind = sync.event, sync.body, sync.distance, sync.scope
        groups[kind].setdefault((sync.wait_gap, -sync.set_gap), sync)
    kept = []
    for group in groups.values():
        latest = -1  # a flag that is set later and awaited sooner implies the other
        for _, sync in sorted(group.items()):
            if sync.set_gap > latest:
                kept.append(sync)
                latest = sync.set_gap
    return kept + _after_scalar_code(each for each in hazards if each.earlier.is_scalar_in_gm)


def _after_scalar_code(hazards: Iterable[PipeHazard]) -> list[PipeSync]:
    """Barriers and flags as late as can be, so that each serves many accesses.

    A late flag costs nothing here, as it is the scalar pipe that issues the later access.
    """
    groups: dict[tuple[PipeBody, AnyPipe, bool], list[tuple[int, int]]] = defaultdict(list)
    for hazard in hazards:
        body, earlier, later = hazard.body, hazard.earlier, hazard.later
        since = 0 if hazard.distance else dict(earlier.path)[body] + 1
        has_barrier = earlier.needs_barrier or later.pipe is Pipe.S
        groups[body, later.pipe, has_barrier].append((dict(later.path)[body], -since))
    found: dict[tuple[PipeBody, int, AnyPipe], PipeSync] = {}
    for (body, pipe, has_barrier), group in groups.items():
        latest = -1
        for gap, since in ((gap, -negated) for gap, negated in sorted(group)):
            if since > latest:
                latest = gap
                for target in (pipe, Pipe.S) if has_barrier else (pipe,):
                    found[body, gap, target] = PipeSync(Pipe.S, target, body, gap, gap, since=since)
    return list(found.values())


def _sync_for(hazard: PipeHazard) -> PipeSync:
    body, source, target = hazard.body, hazard.earlier.pipe, hazard.later.pipe
    first, second = (dict(use.path)[body] for use in (hazard.earlier, hazard.later))
    if source is target:
        return PipeSync(source, target, body, second, second)
    if not hazard.distance:
        return PipeSync(source, target, body, first + 1, second)
    if hazard.loop is None:
        # The flags of a ring last through all its loops, so that no inner loop drains it.
        scope, turn = body.loops[0], body.turn
    else:
        scope, turn = hazard.loop, hazard.loop.stmt.loop_var if hazard.distance > 1 else None
    after_both = max(first, second) + 1
    flag = PipeSync(source, target, body, after_both, second, hazard.distance, scope, turn)
    return replace(flag, distance=min(flag.distance, FLAG_IDS)) if flag.crosses_cores else flag


def pruned(syncs: list[PipeSync], ordering: OrderChecker) -> list[PipeSync]:
    """`syncs` without any that the rest imply. Those that stall most are the first to go."""
    if not ordering.holds(syncs):
        raise CompilerBug("the flags chosen for this kernel leave a hazard unordered")

    def cost(sync: PipeSync) -> tuple[bool, bool, bool, int, int]:
        between_copies = Pipe.V not in (sync.source, sync.target)
        is_carried, depth = sync.distance > 0, len(sync.body.loops)
        return sync.is_barrier, between_copies, is_carried, depth, -sync.distance

    needed, kept = ordering.plainly_needed(syncs), dict.fromkeys(syncs)

    def drop(trial: list[PipeSync]) -> None:
        """As if each were tried in turn, but with one check for a run of them that can all go."""
        gone = set(trial)
        if ordering.holds(sync for sync in kept if sync not in gone):
            for sync in trial:
                del kept[sync]
        elif len(trial) > 1:
            drop(trial[: len(trial) // 2])
            drop(trial[len(trial) // 2 :])

    drop([sync for sync in sorted(syncs, key=cost, reverse=True) if sync not in needed])
    return list(kept)
