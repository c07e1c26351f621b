"""The fault for each hazard that coherence.py finds."""

from typing import Protocol

from ascend_lang.emulator.checks.caches import SCALAR_LINE_BYTES
from ascend_lang.emulator.checks.coherence import Cause, GmAccess, Hazard
from ascend_lang.emulator.checks.gm_races import Conflict, Kind
from ascend_lang.emulator.checks.pipes import PipeTask, ordering_remedy
from ascend_lang.emulator.device_rules import DeviceWarning
from ascend_lang.emulator.faults import Fault, cite, note_at
from ascend_lang.emulator.machine import Buffer
from ascend_lang.emulator.source import Location
from ascend_lang.hardware.target import Pipe

MISSING_BARRIER, MISSING_FLUSH = "missing-barrier", "missing-flush"
BARRIER = "DataSyncBarrier<MemDsbT::DDR>()"
FLUSH = "DataCacheCleanAndInvalid<T, CacheLine::SINGLE_CACHE_LINE>(tensor[index])"
FLUSH_THE_FLAG = f"put {FLUSH} for the flag right after its store"
INVALIDATE_THE_FLAG = (
    f"put {FLUSH} for the flag inside the loop, or read it with ReadGmByPassDCache"
)


class Names(Protocol):
    """What the numbers in a stamp stand for."""

    def core_name(self, core_id: int) -> str: ...

    def site(self, number: int) -> Location | None: ...


def coherence_fault(hazard: Hazard, access: GmAccess, buffer: Buffer, names: Names) -> Fault:
    earlier, task, core_id = hazard.earlier, access.task, int(access.core_ids[0])
    is_own = earlier.core_id == core_id
    other = _noun(earlier.kind, earlier.pipe, earlier.is_cached)
    other = (
        f"its earlier {other}" if is_own else f"the {other} of {names.core_name(earlier.core_id)}"
    )
    line = f"{SCALAR_LINE_BYTES}-byte cache line"
    place = f"in the same {line}" if hazard.is_neighbour else "of the same bytes"
    code = MISSING_FLUSH
    match hazard.cause:
        case Cause.UNDER_WAY:
            code, problem = MISSING_BARRIER, f"{other} {place} may still be under way"
            remedy = _completion_remedy(hazard, task, is_own)
        case Cause.DIRTY:
            problem = f"{other} {place} may not have been written back yet"
            remedy = _completion_remedy(hazard, task, is_own)
        case Cause.STALE:
            effect = "write back" if hazard.is_neighbour else "read"
            problem = f"it may {effect} a line that it cached before {other} was complete"
            remedy = _invalidation_remedy(task)
        case Cause.SHARED_LINE:
            problem = f"{other} {place} has no order with it, so a write-back may undo either"
            remedy = f"store with WriteGmByPassDCache, or give each writer a {line} of its own"
        case Cause.UNSENT_FLAG:
            problem, remedy = f"{other} to that flag stays in its cache", FLUSH_THE_FLAG
        case Cause.STALE_FLAG:
            problem = f"the loop never invalidates that line, so it may never see {other}"
            remedy = INVALIDATE_THE_FLAG
    way = _noun(access.kind, task.pipe, task.is_cached)
    way = f"{'an' if way[0] in 'aeiou' else 'a'} {way}"
    reason = (
        f"{names.core_name(core_id)} {access.kind.value} `{buffer.name}` with {way}, but {problem}"
    )
    fault = Fault(code, reason, location=task.location, remedy=remedy)
    cite(fault, "the other access", names.site(earlier.site))
    if hazard.fill is not None:
        fault.notes.append(note_at("the line was cached at", hazard.fill.location))
    return buffer.pinpoint(fault, earlier.address)


def stale_flag(flag: str, reader: str, sender: str, store: Location) -> Fault:
    reason = (
        f"{reader} polls `{flag}` through its cache, but the loop never invalidates that line, so "
        f"it may never see the signal of {sender}"
    )
    return cite(Fault(MISSING_FLUSH, reason, remedy=INVALIDATE_THE_FLAG), "the signal", store)


def discarded_store(buffer: Buffer, store: Location) -> Fault:
    reason = f"asc_dci() drops a cached store to `{buffer.name}` that has not been written back"
    fault = Fault(MISSING_FLUSH, reason, remedy="call asc_dcci_entire_out() in its place")
    return cite(fault, "the store", store)


def early_discard() -> Fault:
    reason = "asc_dci() empties the cache while scalar accesses may still be under way"
    return Fault(
        MISSING_BARRIER, reason, remedy="put asc_sync_data_barrier(DSB_ALL) right before it"
    )


def unfinished_work(busy: list[Pipe], kernel: Location) -> DeviceWarning:
    pipes = " and ".join(f"PIPE_{pipe.name}" for pipe in busy)
    reason = f"the kernel places its own tensors, and ends without waiting for {pipes}"
    remedy = "put PipeBarrier<PIPE_ALL>() at its end, and before each early return"
    return DeviceWarning("unfinished-work", reason, kernel, remedy)


def completion(earlier: Conflict, later: PipeTask, is_own: bool) -> str | None:
    """What an access needs besides order, before the `later` one may depend on it."""
    if not earlier.needs_barrier or (is_own and earlier.pipe is later.pipe is Pipe.V):
        return None
    if earlier.pipe is Pipe.V:
        return "put asc_threadfence() right after the other access, in every thread that makes it"
    are_cached = earlier.is_cached and later.is_cached
    if not earlier.kind.writes and (later.pipe is not Pipe.S or are_cached):
        return None
    if earlier.is_cached and earlier.kind.writes:
        return f"put {FLUSH} and then {BARRIER} after the cached store"
    return f"put {BARRIER} after the other access"


def _completion_remedy(hazard: Hazard, task: PipeTask, is_own: bool) -> str:
    earlier = hazard.earlier
    step = completion(earlier, task, is_own)
    if earlier.is_cached and earlier.kind.writes and hazard.cause is Cause.UNDER_WAY:
        step = f"put {BARRIER} after the flush of the cached store"
    if not hazard.is_ordered:
        return "; then ".join(filter(None, [step, ordering_remedy(earlier.pipe, task.pipe)]))
    if earlier.pipe is Pipe.V or (is_own and task.pipe is Pipe.S):
        return str(step)
    return f"{step}, before the flag or barrier that orders the two"


def _invalidation_remedy(task: PipeTask) -> str:
    if task.is_n_dimensional:
        return "put NdDmaDci() right before this copy"
    if task.pipe is Pipe.V:
        return "read with asc_ldcg, or put asc_dcci_single(address) before this load"
    return f"put {FLUSH} right before this access"


def _noun(kind: Kind, pipe: Pipe, is_cached: bool) -> str:
    action = "atomic" if kind is Kind.ATOMIC else "store" if kind.writes else "load"
    if pipe is Pipe.V:
        return f"SIMT {action}"
    if pipe is not Pipe.S:
        return "copy"
    return f"cached scalar {action}" if is_cached else f"scalar {action}"
