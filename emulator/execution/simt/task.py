"""A SIMT function as work of the vector pipe, on one core or on several that run as one.

It gathers what the threads touch, for the checks between pipes and between cores. Their accesses
come in *batches*, within which the order does not matter to the threads' cache of GM.
"""

import functools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ascend_lang.emulator.checks import byte_sets
from ascend_lang.emulator.checks.byte_sets import ByteSet
from ascend_lang.emulator.checks.coherence import GmAccess
from ascend_lang.emulator.checks.gm_races import Region, Track
from ascend_lang.emulator.checks.local_races import Clash, Footprint
from ascend_lang.emulator.checks.pipes import PipeTask
from ascend_lang.emulator.checks.stamps import stamps_of
from ascend_lang.emulator.execution.simt import events
from ascend_lang.emulator.execution.simt.events import AccessKind, Fence, Invalidation, ThreadAccess
from ascend_lang.emulator.execution.simt.lanes import Threads, among
from ascend_lang.emulator.execution.simt.meter import Meter
from ascend_lang.emulator.execution.state import CoreState
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.ir import tree
from ascend_lang.emulator.machine import Buffer
from ascend_lang.emulator.source import Location
from ascend_lang.emulator.values import Array, Integers
from ascend_lang.hardware.programming_model import WARP_THREADS
from ascend_lang.hardware.target import Memory, Pipe

_Batch = list[ThreadAccess | Fence]


class SimtTask:
    has_data = True  # in an estimate it has none, and all that it loads is undefined

    def __init__(self, host: CoreState, function: tree.Function, shape: Sequence[int]) -> None:
        host.ub.reserve(host.ub.declared_end)
        self.host = host
        self.gm_bytes = 0
        self.unrecorded = 0  # addresses
        self._threads = math.prod(shape)
        self.meter = None if host.events is None else Meter(len(host.blocks), self._threads)
        self._task = host.pipes.issue(Pipe.V, host.at)
        self._touched: dict[tuple[Buffer, bool, Location], ByteSet] = {}
        # If it has a fence, accesses to GM are logged as fenced, and `finish` corrects the others.
        self._has_fence = _has_global_fence(function)
        self._gm_task = self._next_task()
        self._since_fence: list[tuple[PipeTask, _Batch]] = []

    def count(self, addresses: int) -> None:
        """Threads have logged an access, which they keep until their next barrier."""
        self.unrecorded += addresses

    def report(self, fault: Fault, core_row: int) -> None:
        fault.core = self.host.blocks[core_row]
        self.host.report(fault)

    def record(self, logged: Sequence[events.Event]) -> None:
        """Take in what the threads have done since the last call, with no barrier in between."""
        entry, self.unrecorded = self.host.launch.entry, 0
        for batch in _batches(logged, self._threads, entry.polls or entry.takes_tickets):
            if isinstance(batch, Invalidation):
                self._invalidate(batch)
                continue
            task = self._gm_task
            for site, addresses, active in self._by_site(batch):
                if site.is_in_gm:
                    self._record_gm(site, self._in_gm(task, site, addresses, active))
                else:
                    self._record_ub(site, addresses if active is None else addresses[active])
            if self._has_fence:
                self._keep_until_fenced(task, batch)
            if any(map(_takes_tick, batch)):
                self._gm_task = self._next_task()

    def finish(self) -> None:
        footprints = [
            Footprint(buffer, touched, write, functools.partial(Clash, location))
            for (buffer, write, location), touched in self._touched.items()
        ]
        self.host.log_local(self._task, Memory.UB, footprints)
        self._next_task()  # whatever follows the function follows its fences too
        for task, batch in _unfenced(self._since_fence):
            for site, addresses, active in self._by_site(batch):
                log, kind, region, core_ids, own = self._in_gm(task, site, addresses, active)
                own = own._replace(is_fenced=False)
                stamps = stamps_of(core_ids, own, self.host.launch.site_number(own.location))
                log.add(Track.of(kind, own), region, stamps)

    def _next_task(self) -> PipeTask:
        task = self.host.pipes.issue(Pipe.V, self._task.location)
        return task._replace(needs_barrier=True, is_fenced=self._has_fence)

    def _by_site(self, batch: _Batch) -> Iterator[tuple[ThreadAccess, Integers, Array | None]]:
        """The first access of each statement to each buffer, and all its [core, n] addresses."""
        alike = defaultdict(list)
        for a in batch:
            if isinstance(a, ThreadAccess):
                alike[a.buffer, a.size, a.write, a.location, a.kind, a.bypass].append(a)
        for accesses in alike.values():
            addresses, active = events.stack(accesses, self._threads)
            if active is None:
                yield accesses[0], _by_core(addresses), None
            elif active.any():
                addresses, active = np.broadcast_arrays(_by_core(addresses), _by_core(active))
                yield accesses[0], addresses, active

    def _record_ub(self, site: ThreadAccess, addresses: Integers) -> None:
        touched, key = (
            byte_sets.scattered(addresses, site.size),
            (site.buffer, site.write, site.location),
        )
        self._touched[key] = byte_sets.union([self._touched.get(key, touched), touched])

    def _in_gm(
        self, task: PipeTask, site: ThreadAccess, addresses: Integers, active: Array | None
    ) -> GmAccess:
        region, core_ids = _region(addresses, active, site.size, self.host.core_ids)
        task = task._replace(location=site.location)
        return GmAccess(site.buffer.allocation.races, site.gm_kind, region, core_ids, task)

    def _record_gm(self, site: ThreadAccess, access: GmAccess) -> None:
        host, (log, kind, region, core_ids, task) = self.host, access
        if site.kind is AccessKind.ATOMIC and host.launch.entry.takes_tickets:
            for address in np.unique(region.starts).tolist():
                host.acquire(task, site.buffer.allocation, address)
        host.log_gm(task, site.buffer, kind, region, core_ids)
        self.gm_bytes += len(core_ids) * region.row_bytes
        if site.is_cached and not site.buffer.allocation.refusal:
            if not site.write:
                host.report_hazards(access.stale(host.caches.threads), access, site.buffer)
            # The atomics of this batch come after its cached accesses.
            fill = task._replace(after=task.after.reaching(Pipe.V, task.tick - 1))
            host.caches.threads.access(log, region, core_ids, fill)

    def _invalidate(self, call: Invalidation) -> None:
        cache, core_ids = self.host.caches.threads, self.host.core_ids
        active = np.broadcast_to(among(True, call.threads), (len(core_ids), self._threads))
        if call.buffer is None:
            cache.empty(core_ids[active.any(axis=1)])
            return
        addresses = np.broadcast_to(call.addresses, active.shape)[active]
        cache.invalidate(call.buffer.allocation.races, addresses, core_ids[active.nonzero()[0]])

    def _keep_until_fenced(self, task: PipeTask, batch: _Batch) -> None:
        kept: _Batch = []
        for event in batch:
            if isinstance(event, ThreadAccess):
                kept += [event._replace(values=None)] * event.is_in_gm
            elif event.is_global and event.threads is None:
                kept, self._since_fence = [], []
            elif event.is_global:
                kept.append(event)
        self._since_fence.append((task, kept))


@functools.lru_cache(maxsize=256)
def _has_global_fence(function: tree.Function) -> bool:
    nodes = tree.reachable(*function.body)
    return any(isinstance(x, tree.Intrinsic) and x.name == "asc_threadfence" for x in nodes)


def _batches(
    logged: Iterable[events.Event], threads: int, at_fences: bool
) -> list[_Batch | Invalidation]:
    """Cut the events at each invalidation, and where a cached access follows an atomic.

    A kernel with flags in GM is also cut `at_fences`, since a flag publishes only what is fenced.
    """
    first: _Batch = []
    batches: list[_Batch | Invalidation] = [first]
    updated: set[object] = set()  # the allocations that the last batch has atomics on
    batch = first
    before = first  # the batch that ends at the first invalidation
    refreshed: Threads | None = None  # the warps that have made one
    for event in logged:
        if isinstance(event, Invalidation):
            warps = _whole_warps(event.threads, threads)
            before, refreshed = (batch, warps) if refreshed is None else (before, refreshed | warps)
            batch, updated = [], set()
            batches += [event, batch]
            continue
        if isinstance(event, ThreadAccess) and event.kind is AccessKind.ATOMIC:
            updated.add(event.buffer.allocation)
        elif isinstance(event, ThreadAccess) and event.is_cached:
            if refreshed is not None and not event.write and not refreshed.all():
                # With no barrier, the other warps may read before any invalidation.
                before.append(event._replace(threads=among(~refreshed, event.threads)))
                event = event._replace(threads=among(refreshed, event.threads))
            if event.buffer.allocation in updated:
                batch, updated = [], set()
                batches.append(batch)
        batch.append(event)
        if at_fences and isinstance(event, Fence) and event.is_global:
            batch, updated = [], set()
            batches.append(batch)
    return [each for each in batches if each]


def _takes_tick(event: ThreadAccess | Fence) -> bool:
    """Whether the checks must tell what comes after it from what comes before."""
    if isinstance(event, Fence):
        return event.is_global
    return event.is_in_gm and event.kind is AccessKind.ATOMIC


def _whole_warps(active: Threads | None, threads: int) -> Threads:
    if active is None:
        return np.ones(threads, np.bool_)
    warps = np.logical_or.reduceat(active, np.arange(0, threads, WARP_THREADS), axis=-1)
    return np.repeat(warps, WARP_THREADS, axis=-1)[..., :threads]


def _unfenced(batches: list[tuple[PipeTask, _Batch]]) -> list[tuple[PipeTask, _Batch]]:
    """The accesses, each for only those of its threads that ran no fence after it."""
    found: list[tuple[PipeTask, _Batch]] = []
    unfenced: Threads | None = None
    for task, batch in reversed(batches):
        left: _Batch = []
        for event in reversed(batch):
            if isinstance(event, Fence):
                assert event.threads is not None, "a fence in all threads leaves nothing before it"
                unfenced = among(~event.threads, unfenced)
            elif unfenced is None:
                left.append(event)
            else:
                left.append(event._replace(threads=among(unfenced, event.threads)))
        found.append((task, left[::-1]))
    return found[::-1]


def _by_core(stacked: Array) -> Array:
    return stacked.swapaxes(0, 1).reshape(stacked.shape[1], -1)


def _region(
    addresses: Integers, active: Array | None, size: int, core_ids: Integers
) -> tuple[Region, Integers]:
    """The addresses as a region, and the core id of each of its starts."""
    shape = (len(core_ids), addresses.shape[-1])
    addresses = np.broadcast_to(addresses, shape)
    owners = np.broadcast_to(core_ids[:, None], shape)
    if active is not None and not active.all():
        active = np.broadcast_to(active, shape)
        addresses, owners = addresses[active], owners[active]
    addresses, owners = addresses.ravel(), owners.ravel()
    steps, has_new_owner = np.diff(addresses), np.diff(owners) != 0
    if not (is_new := (steps != 0) | has_new_owner).all():  # all threads may read one element
        kept = np.flatnonzero(np.r_[True, is_new])
        addresses, owners = addresses[kept], owners[kept]
        steps, has_new_owner = steps[is_new], has_new_owner[is_new]
    # Neighbouring threads mostly touch runs of equal length, which take few granules.
    ends = np.flatnonzero((steps != size) | has_new_owner) + 1
    is_scattered = len(ends) > len(addresses) // 4
    run = 1 if is_scattered else max(1, math.gcd(len(addresses), int(np.gcd.reduce(ends))))
    return Region(addresses[::run].copy(), 1, size * run, 0), owners[::run]
