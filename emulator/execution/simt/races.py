"""Races between the threads of a block, by happens-before.

Two accesses to a byte race if they come from different threads, one of them writes, and nothing
orders them. Atomic and volatile accesses do not race with each other, and neither do stores of
equal values. These things order accesses:

- a barrier;
- a fence, between the threads of one warp;
- a fence and then an atomic or volatile write, against whatever follows an atomic read of that
  address in another warp, or a volatile read and then a fence.

Accesses are only logged while they run, and checked together at the next barrier. Nearly always,
each written byte turns out to belong to one thread. Only otherwise are clocks worked out.
"""

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple, TypeGuard

import numpy as np

from ascend_lang.emulator.execution.simt.events import AccessKind, Event, Fence, ThreadAccess, stack
from ascend_lang.emulator.execution.simt.lanes import Threads, among, bits_of
from ascend_lang.emulator.faults import Fault, cite
from ascend_lang.emulator.machine import Buffer
from ascend_lang.emulator.values import Array
from ascend_lang.hardware.programming_model import WARP_THREADS

if TYPE_CHECKING:
    from ascend_lang.emulator.execution.simt.task import SimtTask

# The clock that atomic and volatile writes have left at each allocation and address.
Published = dict[tuple[object, int], Array]


class UnitAccesses(NamedTuple):
    """One entry for each unit of memory that a thread touches in an access."""

    unit: Array  # its address, divided by the size of the smallest access
    thread: Array
    core: Array
    event: Array  # the access's place in the log

    def take(self, chosen: Array | int) -> "UnitAccesses":
        return UnitAccesses(*(column[chosen] for column in self))


class AccessLog:
    def __init__(self, threads: int, task: "SimtTask") -> None:
        self.threads = threads
        self.task = task
        self.events: list[Event] = []
        self.reported = 0  # the events before this one are in the core's own race log

    @property
    def polls_shared_memory(self) -> bool:
        """Whether the latest access was to a memory that other cores may write."""
        accesses = (event for event in reversed(self.events) if isinstance(event, ThreadAccess))
        memories = self.task.host.target.memories
        return next((memories[access.buffer.memory].is_shared for access in accesses), False)

    def barrier(self, cores: Threads | None) -> None:
        """All the threads of some cores, or (with None) of all, have met."""
        self.close()
        if cores is None:
            self.events = []
        else:
            self.events = [e._replace(threads=among(~cores, e.threads)) for e in self.events]
        self.reported = len(self.events)

    def close(self) -> None:
        self.report_footprints()
        self.check()

    def check(self) -> None:
        accesses = {n: e for n, e in enumerate(self.events) if isinstance(e, ThreadAccess)}
        written = {access.buffer for access in accesses.values() if access.write}
        used = {access.buffer for access in accesses.values()}
        at_risk = [buffer for buffer in used if any(_overlap(buffer, other) for other in written)]
        for allocation in {buffer.allocation for buffer in at_risk}:
            shared = {buffer for buffer in at_risk if buffer.allocation is allocation}
            self._check_memory({n: a for n, a in accesses.items() if a.buffer in shared})

    def report_footprints(self) -> None:
        """Tell the core what was touched, for races with its other pipes and with other cores."""
        self.task.record(self.events[self.reported :])
        self.reported = len(self.events)

    def _check_memory(self, accesses: dict[int, ThreadAccess]) -> None:
        if all(access.kind is not AccessKind.PLAIN for access in accesses.values()):
            return
        if _are_in_step(list(accesses.values())):
            return
        unit_bytes = min(access.size for access in accesses.values())
        touches, rows = self._touches(accesses, unit_bytes)
        writes = np.zeros(len(self.events), np.bool_)
        writes[list(accesses)] = [access.write for access in accesses.values()]
        keys = touches.unit * rows + touches.core
        contested = _contested(keys, touches.thread, writes[touches.event])
        if contested is None:
            return
        touches = touches.take(contested)
        for core in np.unique(touches.core).tolist():
            on_core = touches.take(touches.core == core)
            race = HappensBefore(self.events, self.threads, core, rows == 1).first_race(on_core)
            if race is not None:
                self._report(race, unit_bytes, core)
                return

    def _touches(
        self, accesses: dict[int, ThreadAccess], unit_bytes: int
    ) -> tuple[UnitAccesses, int]:
        """Also the number of cores that they cover: 1 if every core does the same."""
        addresses, active = stack(list(accesses.values()), self.threads)
        rows = addresses.shape[1]
        place = np.arange(addresses.size) if active is None else np.flatnonzero(active)
        row, thread = np.divmod(place, self.threads)
        position, core = np.divmod(row, rows)
        units = addresses.ravel()[place] // unit_bytes
        touches = UnitAccesses(units, thread, core, np.array(list(accesses))[position])
        widths = np.array([access.size // unit_bytes for access in accesses.values()])
        if widths.max() > 1:
            counts = widths[position]
            within = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
            touches = touches.take(np.repeat(np.arange(len(counts)), counts))
            touches = touches._replace(unit=touches.unit + within)
        return touches, rows

    def _report(self, race: tuple[UnitAccesses, UnitAccesses], unit_bytes: int, core: int) -> None:
        earlier, later = (self.events[side.event] for side in race)
        assert isinstance(earlier, ThreadAccess) and isinstance(later, ThreadAccess)
        first, second = (
            f"{access.kind.value}{'write' if access.write else 'read'} by thread {side.thread}"
            for access, side in zip((earlier, later), race, strict=True)
        )
        remedy = "put asc_syncthreads() between the two accesses (T.sync_threads)"
        if race[0].event == race[1].event:
            remedy = "give each thread an element of its own, or use an atomic"
        reason = f"nothing orders the {second} after the {first}"
        fault = Fault("race", reason, location=later.location, remedy=remedy)
        cite(fault, f"the {first}", earlier.location)
        self.task.report(later.buffer.pinpoint(fault, int(race[1].unit) * unit_bytes), core)


def _synchronises(event: Event) -> TypeGuard[ThreadAccess]:
    return isinstance(event, ThreadAccess) and event.kind is not AccessKind.PLAIN


def _overlap(a: Buffer, b: Buffer) -> bool:
    return a.allocation is b.allocation and a.start < b.end and b.start < a.end


def _are_in_step(accesses: list[ThreadAccess]) -> bool:
    """A quick proof for the usual case, where thread t has element t of some separate runs."""
    size, shape = accesses[0].size, accesses[0].addresses.shape
    if any(each.size != size or each.addresses.shape != shape for each in accesses):
        return False
    addresses = np.array([each.addresses for each in accesses])
    if (np.diff(addresses) != size).any():
        return False
    gaps = np.diff(np.sort(addresses[..., 0], axis=0), axis=0)
    return bool(((gaps == 0) | (gaps >= size * shape[-1])).all())


def _contested(keys: Array, threads: Array, writes: Array) -> Array | None:
    """Which touches are of a written key that several threads touch; None if there are none."""
    if not len(keys):
        return None
    keys = keys - keys.min()
    if keys.max() > 16 * len(keys) + 65536:
        keys = np.unique(keys, return_inverse=True)[1]
    writer = np.full(keys.max() + 1, -1, np.int16)
    writer[keys[writes]] = threads[writes]
    writers = writer[keys]
    foreign = (writers >= 0) & (writers != threads)
    if not foreign.any():
        return None
    contested = np.zeros(len(writer), np.bool_)
    contested[keys[foreign]] = True
    return contested[keys]


class HappensBefore:
    """Happens-before on one core, replayed from the log with a vector clock for each warp."""

    def __init__(self, events: list[Event], threads: int, core: int, for_all_cores: bool) -> None:
        self.events = events
        self.threads = threads
        self.core = core
        self.for_all_cores = for_all_cores
        accesses = [event if isinstance(event, ThreadAccess) else None for event in events]
        self.writes = np.array([bool(a and a.write) for a in accesses])
        self.plain = np.array([bool(a and a.kind is AccessKind.PLAIN) for a in accesses])
        # clocks[version[event], w, v]: how many of warp v's fences come before warp w's event.
        self.clocks, self.version = self._replay()

    def first_race(self, touches: UnitAccesses) -> tuple[UnitAccesses, UnitAccesses] | None:
        touches = touches.take(np.lexsort((touches.thread, touches.event, touches.unit)))
        found = []
        for before, after in self._conflicts(touches):
            a, b = touches.take(before), touches.take(after)
            warp_a, warp_b = a.thread // WARP_THREADS, b.thread // WARP_THREADS
            seen = self.clocks[self.version[b.event], warp_b, warp_a]
            unordered = seen <= self.clocks[self.version[a.event], warp_a, warp_a]
            racing = np.flatnonzero(unordered & (a.thread != b.thread))
            racing = racing[~self._same_store(a.take(racing), b.take(racing))]
            if len(racing):
                first = racing[b.event[racing].argmin()]
                found.append((a.take(first), b.take(first)))
        return min(found, key=lambda race: int(race[1].event), default=None)

    def _conflicts(self, touches: UnitAccesses) -> Iterator[tuple[Array, Array]]:
        """Pairs of positions that must be ordered. The order of all other pairs follows."""
        count = len(touches.unit)
        positions = np.arange(count)
        writes, plain = self.writes[touches.event], self.plain[touches.event]
        stores = writes & plain
        previous = np.r_[-1, np.maximum.accumulate(np.where(stores, positions, -1))[:-1]]
        after = positions[(previous >= 0) & (touches.unit[previous] == touches.unit)]
        yield previous[after], after
        following = np.minimum.accumulate(np.where(stores, positions, count)[::-1])[::-1]
        before = positions[~stores & (following < count)]
        before = before[touches.unit[following[before]] == touches.unit[before]]
        yield before, following[before]
        loads, updates = plain & ~writes, writes & ~plain
        for unit in np.intersect1d(touches.unit[loads], touches.unit[updates]):
            here = positions[slice(*np.searchsorted(touches.unit, [unit, unit + 1]))]
            load, update = np.meshgrid(here[loads[here]], here[updates[here]])
            yield np.minimum(load, update).ravel(), np.maximum(load, update).ravel()

    def _same_store(self, a: UnitAccesses, b: UnitAccesses) -> Array:
        """Which pairs store the same value, so that their order cannot matter."""
        harmless = np.zeros(len(a.event), np.bool_)
        for first, second in set(zip(a.event.tolist(), b.event.tolist(), strict=True)):
            x, y = self.events[first], self.events[second]
            assert isinstance(x, ThreadAccess) and isinstance(y, ThreadAccess)
            if x.values is not None and y.values is not None and x.size == y.size:
                pairs = (a.event == first) & (b.event == second)
                stored = self._stored(x.values, a.thread[pairs])
                harmless[pairs] = (stored == self._stored(y.values, b.thread[pairs])).all(axis=0)
        return harmless

    def _stored(self, data: Array, threads: Array) -> Array:
        values = np.atleast_2d(bits_of(data))
        values = np.broadcast_to(values, (len(values), self.threads))
        if len(values) > 1 and not self.for_all_cores:
            values = values[self.core : self.core + 1]
        return values[:, threads]

    def _replay(self) -> tuple[Array, Array]:
        warps = -(-self.threads // WARP_THREADS)
        clock = np.zeros((warps, warps), np.int32)
        unfenced = clock.copy()  # what volatile reads have seen; it counts from the next fence
        published: Published = {}
        history, version = [clock], []
        for event in self.events:
            if isinstance(event, Fence):
                fencing = np.unique(self._running(event) // WARP_THREADS)
                clock = clock.copy()
                clock[fencing] = np.maximum(clock[fencing], unfenced[fencing])
                clock[fencing, fencing] += 1
                history.append(clock)
            elif _synchronises(event) and len(history) > 1:
                clock = clock.copy()
                self._synchronise(event, clock, unfenced, published)
                history.append(clock)
            version.append(len(history) - 1)
        return np.array(history), np.array(version)

    def _synchronise(
        self, access: ThreadAccess, clock: Array, unfenced: Array, published: Published
    ) -> None:
        threads = self._running(access)
        if access.turns is not None:
            threads = access.turns[np.isin(access.turns, threads)]
        addresses = self._row(access.addresses)[threads].tolist()
        gains = clock if access.kind is AccessKind.ATOMIC else unfenced
        steps = zip((threads // WARP_THREADS).tolist(), addresses, strict=True)
        for (warp, address), _ in itertools.groupby(steps):
            key = (access.buffer.allocation, address)
            if access.kind is AccessKind.ATOMIC or not access.write:
                gains[warp] = np.maximum(gains[warp], published.get(key, 0))
            if access.write:
                published[key] = np.maximum(published.get(key, 0), clock[warp])

    def _running(self, event: ThreadAccess | Fence) -> Array:
        everyone = np.arange(self.threads)
        return everyone if event.threads is None else everyone[self._row(event.threads)]

    def _row(self, array: Array) -> Array:
        row = array if array.ndim == 1 else array[min(self.core, len(array) - 1)]
        return np.broadcast_to(row, self.threads)
