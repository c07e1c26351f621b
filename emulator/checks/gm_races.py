"""Races on GM: between cores, and between the pipes of one core.

An allocation is cut into granules, as large as the accesses seen so far allow, so that the log of a
tiled kernel has about one entry for each tile. An entry is a stamp (see stamps.py). The log never
outgrows the allocation, however long the program runs. coherence.py reads it too.
"""

import enum
import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from ascend_lang.emulator.checks.pipes import Clock, PipeTask
from ascend_lang.emulator.checks.sparse import SparseArray
from ascend_lang.emulator.checks.stamps import Stamps, agents, tick_of, without_marks
from ascend_lang.emulator.values import Array, Integers
from ascend_lang.hardware.target import Pipe

_Layer: TypeAlias = Integers | SparseArray

HUGE_BYTES = 1 << 28  # a larger memory costs only as much as a kernel touches of it
_PENDING_LIMIT = 1 << 20  # rows of reads that may wait to be logged


class Kind(enum.Enum):
    READ = "reads"
    WRITE = "writes"
    ATOMIC = "atomically updates"
    VOLATILE_READ = "reads volatile"  # by a thread, as is the next
    VOLATILE_WRITE = "writes volatile"
    POLL = "polls"  # a read of a flag, which is meant to overlap the flag's write

    @property
    def writes(self) -> bool:
        return self in (Kind.WRITE, Kind.ATOMIC, Kind.VOLATILE_WRITE)

    def races_with(self, other: "Kind") -> bool:
        """Whether the two must be in order. Atomic and volatile accesses need none among them."""
        both = (self, other)
        has_plain = Kind.READ in both or Kind.WRITE in both
        return has_plain and (self.writes or other.writes) and Kind.POLL not in both


class Track(NamedTuple):
    """Accesses that are alike, so that a core's later one can stand for its earlier ones."""

    kind: Kind
    pipe: Pipe | None = None
    is_cached: bool = False
    needs_barrier: bool = False
    is_fenced: bool = False
    is_overdue: bool = False  # they were incomplete when their core arrived at a barrier

    @staticmethod
    def of(kind: Kind, task: PipeTask) -> "Track":
        return Track(kind, task.pipe, task.is_cached, task.needs_barrier, task.is_fenced)


_WRITES = Track(Kind.WRITE)  # all plain writes share a layer
_FLUSHES = Track(Kind.WRITE, is_cached=True)  # not stamps: the tick of a cached store's flush


class Region(NamedTuple):
    """The same rows at each of several start addresses."""

    starts: Integers
    rows: int
    row_bytes: int
    pitch: int

    def first_address(self, chosen: Array) -> int:
        """The address of the first true entry of [start, row, byte]."""
        start, row, byte = np.unravel_index(chosen.argmax(), chosen.shape)
        return int(self.starts[start] + row * self.pitch + byte)


class Conflict(NamedTuple):
    """Where two accesses meet, and the earlier of them."""

    address: int
    kind: Kind
    core_id: int  # a core, numbered across all devices
    pipe: Pipe
    site: int  # a line, as numbered by the caller
    is_cached: bool
    needs_barrier: bool


class Logged(NamedTuple):
    """Earlier accesses of one kind, with an entry for each granule where they meet a region."""

    kind: Kind
    addresses: Integers
    starts: Integers  # which start of the region the granule belongs to
    stamps: Stamps
    flushes: Integers  # for a cached store, the tick of its flush, or 0

    def take(self, chosen: Array) -> "Logged":
        kind, addresses, starts, stamps, flushes = self
        stamps = Stamps(stamps.packed[chosen], stamps.pipes)
        return Logged(kind, addresses[chosen], starts[chosen], stamps, flushes[chosen])

    def conflict(self, position: int) -> Conflict:
        return _conflict_at(int(self.addresses[position]), self.kind, self.stamps, position)


def _conflict_at(address: int, kind: Kind, stamps: Stamps, position: int) -> Conflict:
    one = Stamps(stamps.packed[position], stamps.pipes)
    who = int(one.core_ids), one.pipes[int(one.columns)], int(one.sites)
    return Conflict(address, kind, *who, bool(one.is_cached), bool(one.needs_barrier))


class GmRaces:
    """The log of one allocation.

    A *layer* has one stamp for each granule. Writes need one layer, since each replaces the last.
    Reads do not replace each other, nor do atomic updates, so each track keeps the latest by
    several cores, a layer each. While cores meet only at barriers over all of them, two are
    enough: if any other core's access is unordered, the latest one is. Flags need `every_core`.
    """

    def __init__(self, size: int, every_core: bool) -> None:
        self.size = size
        self.tracks: dict[Track, int] = {}  # of the accesses so far, with their highest ticks
        self._granule = 1 << 62  # until the first access: it is then cut down to fit
        self._depth = math.inf if every_core else 2
        self._layers: dict[Track, list[_Layer]] = {}
        self._pending: list[tuple[Region, Integers, Track]] = []
        self._pending_rows = 0

    @property
    def entries(self) -> int:
        stored = sum(len(layer) for layers in self._layers.values() for layer in layers)
        return stored + self._pending_rows

    @property
    def _is_changed(self) -> bool:
        return any(track.kind.writes for track in self._layers)

    def record(
        self, kind: Kind, region: Region, stamps: Integers, task: PipeTask
    ) -> Conflict | None:
        """Log an access, with one stamp for each start, and return its first conflict."""
        track = Track.of(kind, task)
        if kind is Kind.READ and not self._is_changed:
            self.add(track, region, stamps)
            return None
        self._log_pending()
        granules, stamps = self._granules(region, stamps)
        conflict = self._first_conflict(kind, granules, stamps, task)
        self._put(track, granules, stamps)
        if kind is not Kind.WRITE or conflict is not None:
            return conflict
        for other, layers in self._layers.items():  # the write now stands for what it follows
            if other.needs_barrier or other.kind is Kind.ATOMIC:
                for layer in layers:
                    layer[granules] = np.zeros_like(granules)
        if len(region.starts) == 1:
            return None
        winners = self._layer(_WRITES)[granules]  # cores in lockstep may collide with each other
        return self._conflict(Kind.WRITE, granules, winners, winners != stamps, task)

    def add(self, track: Track, region: Region, stamps: Integers) -> None:
        """Log an access without checking it."""
        if track.kind is not Kind.READ or self._is_changed or self._depth != 2:
            self._put(track, *self._granules(region, stamps))
            return
        # Most tensors are only read. Their reads are logged in bulk, before the first write.
        self._note(track, stamps)
        self._pending.append((region, stamps, track))
        self._pending_rows += (len(stamps) + 64) * region.rows
        if self._pending_rows > _PENDING_LIMIT:
            self._log_pending()

    def logged(
        self, region: Region, matters: Callable[[Track], bool], pipes: tuple[Pipe, ...], unit: int
    ) -> Iterator[Logged]:
        """The accesses to a region, a layer at a time. No granule crosses a multiple of `unit`."""
        tracks = {_WRITES if t.kind is Kind.WRITE else t for t in self.tracks if matters(t)}
        if not tracks:
            return
        self._log_pending()
        self._refine(unit)
        granules, starts = self._granules_inside(region, np.arange(len(region.starts)))
        for track in [track for track in self._layers if track in tracks]:
            has_flushes = track is _WRITES and _FLUSHES in self._layers
            for layer in self._layers[track]:
                earlier = layer[granules]
                if len(used := earlier.nonzero()[0]):
                    met = granules[used]
                    flushes = self._layer(_FLUSHES)[met] if has_flushes else np.zeros_like(met)
                    stamps = Stamps(earlier[used], pipes)
                    yield Logged(track.kind, met * self._granule, starts[used], stamps, flushes)

    def flush(self, lines: Region, core_ids: Integers, task: PipeTask) -> None:
        """Each core writes back its cached stores to one of these lines."""
        granules, core_ids = self._granules_inside(lines, core_ids)
        stamps, flushes = (
            Stamps(self._layer(_WRITES)[granules], task.after.pipes),
            self._layer(_FLUSHES),
        )
        dirty = granules[
            stamps.is_cached & (stamps.core_ids == core_ids) & (flushes[granules] == 0)
        ]
        flushes[dirty] = np.full_like(dirty, task.tick)

    def observe(self, flag: Region, line: Region, core_id: int, pipes: tuple[Pipe, ...]) -> None:
        """A core has seen a flag, so the other cores' writes to it are complete.

        So are the cached stores that were written back with it, as part of its `line`.
        """
        if _FLUSHES in self._layers:
            self._fit(line)
        granules, _ = self._granules_inside(flag, flag.starts)
        if _FLUSHES in self._layers:
            beside, _ = self._granules_inside(line, line.starts)
            writes, flushes = self._layer(_WRITES), self._layer(_FLUSHES)
            agent, tick = agents(writes[granules[:1]]), flushes[granules[:1]]
            together = (agents(writes[beside]) == agent) & (flushes[beside] == tick) & (tick != 0)
            granules = np.union1d(granules, beside[together])
        for track, layers in self._layers.items():
            for layer in layers if track.kind.writes and track is not _FLUSHES else ():
                seen = granules[Stamps(layer[granules], pipes).core_ids != core_id]
                layer[seen] = without_marks(layer[seen])

    def unwritten(self, addresses: Integers) -> Array:
        return ~self._written(addresses // self._granule)

    def all_written(self, region: Region) -> bool:
        granules, _ = self._granules(region, region.starts)
        return bool(self._written(granules).all())

    def first_written(self, region: Region, task: PipeTask) -> Conflict | None:
        """The last write to the first byte that has had one, of a region that `task` reads."""
        granules, _ = self._granules(region, region.starts)
        writes = self._layer(_WRITES)[granules]
        return self._conflict(Kind.WRITE, granules, writes, writes != 0, task)

    def first_unwritten(self, start: int, end: int) -> tuple[int, int] | None:
        """The first address in a range that was never written, and how many bytes were not."""
        self._refine(math.gcd(start, end % self.size))
        first = start // self._granule
        gaps = np.flatnonzero(~self._written(slice(first, -(-end // self._granule))))
        if not len(gaps):
            return None
        starts = (gaps + first) * self._granule
        return int(starts[0]), int(np.minimum(end - starts, self._granule).sum())

    def _written(self, granules: Integers | slice) -> Array:
        written = self._layer(_WRITES)[granules] != 0
        for track, layers in self._layers.items():
            if track.kind is Kind.VOLATILE_WRITE:
                written |= layers[0][granules] != 0
        return written

    def _first_conflict(
        self, kind: Kind, granules: Integers, stamps: Integers, task: PipeTask
    ) -> Conflict | None:
        conflicts = []
        for track, layers in self._layers.items():
            logged = track.kind
            if track is _FLUSHES or not kind.races_with(logged):
                continue
            for layer in layers:
                earlier = layer[granules]
                if earlier.any():
                    unordered = _unordered(earlier, logged, stamps, task.after)
                    conflicts.append(self._conflict(logged, granules, earlier, unordered, task))
        return min(filter(None, conflicts), key=lambda found: found.address, default=None)

    def _conflict(
        self, kind: Kind, granules: Integers, earlier: Integers, bad: Array, task: PipeTask
    ) -> Conflict | None:
        if not bad.any():
            return None
        first = int(bad.argmax())
        address = int(granules[first]) * self._granule
        return _conflict_at(address, kind, Stamps(earlier, task.after.pipes), first)

    def _note(self, track: Track, stamps: Integers) -> None:
        """All the stamps are those of one task."""
        if len(stamps):
            self.tracks[track] = max(self.tracks.get(track, 0), tick_of(int(stamps[0])))

    def _put(self, track: Track, granules: Integers, stamps: Integers) -> None:
        self._note(track, stamps)
        if track.kind is not Kind.WRITE:
            self._share(track, granules, stamps)
            return
        self._layer(_WRITES)[granules] = stamps
        if track.is_cached:
            self._layer(_FLUSHES)[granules] = np.zeros_like(granules)

    def _share(self, track: Track, granules: Integers, stamps: Integers) -> None:
        """Put stamps in the first layer, and move those of other cores down a layer."""
        for depth in itertools.count():
            layer = self._layer(track, depth)
            old = layer[granules]
            layer[granules] = stamps
            if depth + 1 == self._depth or track.kind is Kind.POLL:  # it binds only its own core
                return
            winners = agents(layer[granules])  # a layer has one pipe, so only cores differ
            displaced = (old != 0) & (agents(old) != winners)
            beaten = agents(stamps) != winners
            if not (displaced.any() or beaten.any()):
                return
            granules = np.concatenate([granules[displaced], granules[beaten]])
            stamps = np.concatenate([old[displaced], stamps[beaten]])

    def _log_pending(self) -> None:
        pending, self._pending, self._pending_rows = self._pending, [], 0
        for (shape, track), group in itertools.groupby(
            pending, lambda read: (read[0][1:], read[2])
        ):
            regions, stamps, _ = zip(*group, strict=True)
            starts, joined = np.concatenate([r.starts for r in regions]), np.concatenate(stamps)
            self._fit(Region(starts, *shape))
            batch = max(1, _PENDING_LIMIT // (shape[0] * -(-shape[1] // self._granule)))
            for first in range(0, len(starts), batch):
                part = slice(first, first + batch)
                region = Region(starts[part], *shape)
                self._share(track, *self._granules(region, joined[part]))

    def _granules(self, region: Region, stamps: Integers) -> tuple[Integers, Integers]:
        """Every granule of a region, each with its stamp."""
        self._fit(region)
        granule = self._granule
        granules = region.starts // granule
        per_row = -(-region.row_bytes // granule)
        if region.rows == per_row == 1:
            return granules, stamps
        steps = np.arange(region.rows)[:, None] * (region.pitch // granule) + np.arange(per_row)
        return (granules[:, None] + steps.ravel()).ravel(), np.repeat(stamps, steps.size)

    def _granules_inside(self, region: Region, values: Integers) -> tuple[Integers, Integers]:
        """As `_granules`, for cache lines, the last of which may pass the allocation's end."""
        granules, values = self._granules(region, values)
        inside = granules < -(-self.size // self._granule)
        return granules[inside], values[inside]

    def _fit(self, region: Region) -> None:
        """Shrink the granule until the region is made of whole ones. The last may be short."""
        starts, rows, row_bytes, pitch = region
        if len(starts) == 1:
            start = int(starts[0])
            is_tail = rows == 1 and start + row_bytes == self.size
            unit = start if is_tail else math.gcd(start, row_bytes)
        elif (starts % self._granule).any():
            unit = math.gcd(int(np.gcd.reduce(starts)), row_bytes)
        else:
            unit = row_bytes
        self._refine(math.gcd(unit, pitch) if rows > 1 else unit)

    def _refine(self, unit: int) -> None:
        """Make `unit` a multiple of the granule."""
        if unit % self._granule == 0:
            return
        whole = self._granule >= self.size
        granule = unit if whole else math.gcd(unit, self._granule)
        count = -(-self.size // granule)
        factor = count if whole else self._granule // granule
        self._granule = granule
        for layers in self._layers.values():
            layers[:] = [
                layer.repeat(factor, count)
                if isinstance(layer, SparseArray)
                else layer.repeat(factor)[:count]
                for layer in layers
            ]

    def _layer(self, track: Track, depth: int = 0) -> _Layer:
        layers = self._layers.setdefault(track, [])
        if depth == len(layers):
            count = -(-self.size // self._granule)
            is_huge = self.size > HUGE_BYTES
            layers.append(SparseArray(count) if is_huge else np.zeros(count, np.int64))
        return layers[depth]


def _unordered(earlier: Integers, kind: Kind, stamps: Integers, after: Clock) -> Array:
    """Which `earlier` stamps, of accesses of this `kind`, the clock `after` does not cover."""
    logged = Stamps(earlier, after.pipes)
    is_own = logged.core_ids == Stamps(stamps, after.pipes).core_ids
    unordered = logged.ticks > logged.known(after, is_own, logged.columns)
    if kind is Kind.WRITE:
        return unordered
    return unordered & ~(is_own & logged.is_on(Pipe.S))  # coherence.py checks these
