"""The vendor's rules for GM accesses that are in order, yet may not see each other.

Flags and barriers between pipes or cores order what is *issued*. An access must also be *complete*
before a later one depends on it:

| Access | Complete after |
|---|---|
| A copy | Its task |
| An uncached scalar store, or a scalar atomic | `DataSyncBarrier` |
| A cached scalar store | A flush of its line, and then `DataSyncBarrier` |
| A scalar load | `DataSyncBarrier`, for a scalar store; else its task |
| A thread's load, store or atomic | `asc_threadfence` in that thread |

A core's cached scalar accesses see each other without that, and so do its threads. A cached access
uses its line as it was at the fill, so the writes that matter must have been complete by then.

Every question is put to vector clocks, so no answer depends on the order in which cores are run.
"""

import enum
import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ascend_lang.emulator.checks.caches import SCALAR_LINE_BYTES, LineCache, lines_between
from ascend_lang.emulator.checks.gm_races import Conflict, GmRaces, Kind, Logged, Region, Track
from ascend_lang.emulator.checks.pipes import SETTLED, PipeTask
from ascend_lang.emulator.values import Array, Integers
from ascend_lang.hardware.target import Pipe


class Cause(enum.Enum):
    UNDER_WAY = enum.auto()  # the earlier access may not be complete
    DIRTY = enum.auto()  # the earlier store may still be in its core's cache
    STALE = enum.auto()  # the later access may use a line from before the earlier write
    SHARED_LINE = enum.auto()  # two writes to a line have no order, and one is cached
    UNSENT_FLAG = enum.auto()  # a polled flag may still be in its writer's cache
    STALE_FLAG = enum.auto()  # a polling loop may read its own cached line for ever


class Hazard(NamedTuple):
    cause: Cause
    earlier: Conflict
    is_ordered: bool = True
    is_neighbour: bool = False  # the accesses share only a cache line, and no byte
    fill: PipeTask | None = None  # of a stale line


class GmAccess(NamedTuple):
    """An access to one allocation, with a core id for each start of its region."""

    log: GmRaces
    kind: Kind
    region: Region
    core_ids: Integers
    task: PipeTask

    def incomplete(self) -> Iterator[Hazard]:
        """Earlier accesses to the same bytes that may not be complete. Call it before logging."""
        kind, task = self.kind, self.task

        def matters(track: Track) -> bool:
            are_atomic = kind is track.kind is Kind.ATOMIC
            depends = (kind.writes or track.kind.writes) and not are_atomic
            is_safe = _is_coherent(track, task) or self._is_settled(track)
            return depends and track.needs_barrier and not is_safe

        for view in self._earlier(matters):
            stamps, is_ordered, is_load = view.logged.stamps, view.is_ordered, not view.kind.writes
            is_scalar, is_complete = stamps.is_on(Pipe.S), view.is_complete
            if is_load and task.pipe is not Pipe.S:
                is_complete = np.where(is_scalar, is_ordered, is_complete)
            elif is_load and task.is_cached:
                is_complete = is_complete | stamps.is_cached
            # The race check reports the pairs that have no order, except for these.
            is_ours = view.is_own & is_scalar & (view.kind is not Kind.WRITE)
            applies = is_ours if view.kind is Kind.POLL else is_ordered | is_ours
            yield from view.unfinished(applies & ~is_complete)

    def stale(self, cache: LineCache) -> Iterator[Hazard]:
        """Writes that this read, which goes through `cache`, may miss."""

        def matters(track: Track) -> bool:
            is_seen = _is_coherent(track, self.task) and track.kind is not Kind.ATOMIC
            return track.kind.writes and not is_seen

        for view in self._earlier(matters, cache.line_bytes):
            yield from self._since_fill(view, cache)

    def overwritten_lines(self, cache: LineCache | None) -> Iterator[Hazard]:
        """Writes beside this one, where a write-back of the whole line may undo one of the two.

        `cache` is the one that this write goes through, if it does. Call it after logging.
        """

        def matters(track: Track) -> bool:
            return track.kind.writes and (track.is_cached or cache is not None)

        if not any(map(matters, self.log.tracks)):
            return
        for view in self._whole_lines()._earlier(matters, SCALAR_LINE_BYTES):
            at_risk = ~view.is_complete & (view.logged.stamps.is_cached | (cache is not None))
            hazards = [
                *view.hazard(Cause.SHARED_LINE, at_risk & ~view.is_ordered),
                *view.unfinished(at_risk & view.is_ordered),
                *(() if cache is None else self._since_fill(view, cache)),
            ]
            yield from (hazard._replace(is_neighbour=True) for hazard in hazards)

    def unseen_flags(self, is_stuck: bool) -> Iterator[Hazard]:
        """Stores that this poll may never see. It `is_stuck` if it keeps hitting a cached line."""
        for view in self._earlier(lambda track: track.kind.writes):
            logged = view.logged
            is_unsent = logged.stamps.is_cached & (logged.flushes == 0)
            yield from view.hazard(Cause.UNSENT_FLAG, is_unsent & ~view.is_own)
            yield from view.hazard(Cause.STALE_FLAG, ~view.is_ordered & is_stuck)

    def _is_settled(self, track: Track) -> bool:
        """A quick test that all of a track that comes before this access is complete."""
        clock, needs_flush = self.task.after, track.is_cached and track.kind.writes
        is_past = self.log.tracks[track] <= clock.local[SETTLED]
        return is_past and track.pipe is Pipe.S and clock.remote is None and not needs_flush

    def _earlier(self, matters: Callable[[Track], bool], unit: int = 0) -> Iterator["_View"]:
        for logged in self.log.logged(self.region, matters, self.task.after.pipes, unit):
            yield _View(logged, self.core_ids[logged.starts], self.task)

    def _whole_lines(self) -> "GmAccess":
        starts, rows, row_bytes, pitch = self.region
        firsts = (starts[:, None] + np.arange(rows) * pitch).ravel()
        lines, owners = lines_between(firsts, firsts + row_bytes, SCALAR_LINE_BYTES)
        region = Region(lines * SCALAR_LINE_BYTES, 1, SCALAR_LINE_BYTES, 0)
        return self._replace(region=region, core_ids=self.core_ids[owners // rows])

    def _since_fill(self, view: "_View", cache: LineCache) -> Iterator[Hazard]:
        """Writes that are complete by now, but were not when their line was filled."""
        # The vendor warns only of other cores' writes for the cache of N-dimensional copies.
        is_seen = view.is_own if self.task.is_n_dimensional else view.shares_cache
        view = view.take(view.is_complete & ~is_seen)
        if not len(view.core_ids):
            return
        for fill, positions in cache.fills(self.log, view.logged.addresses, view.core_ids):
            then = _View(view.logged.take(positions), view.core_ids[positions], fill)
            for hazard in then.hazard(Cause.STALE, ~then.is_complete):
                yield hazard._replace(fill=fill)
                return


def _is_coherent(track: Track, task: PipeTask) -> bool:
    """Whether all the accesses of a track that come before the task went through its own unit."""
    are_threads = track.pipe is task.pipe is Pipe.V
    return task.after.remote is None and (are_threads or (track.is_cached and task.is_cached))


class _View:
    """Logged accesses, as a task sees each of them from the core in `core_ids`."""

    def __init__(self, logged: Logged, core_ids: Integers, task: PipeTask) -> None:
        self.logged, self.core_ids, self.task, self.kind = logged, core_ids, task, logged.kind
        stamps = logged.stamps
        self.is_own: Array = stamps.core_ids == core_ids
        self._issued = self._known(stamps.columns)  # the ticks of their pipes that come before
        self.is_ordered: Array = stamps.ticks <= self._issued

    @property
    def shares_cache(self) -> Array:
        """Which went through the task's own cache. Atomics go past every cache."""
        if self.task.pipe is Pipe.V:
            return self.is_own & self.logged.stamps.is_on(Pipe.V) & (self.kind is not Kind.ATOMIC)
        return self.is_own & self.logged.stamps.is_cached & self.task.is_cached

    @functools.cached_property
    def is_complete(self) -> Array:
        stamps = self.logged.stamps
        is_fenced = stamps.is_fenced & (stamps.ticks < self._issued)
        if self.task.pipe is Pipe.V:
            is_fenced |= self.is_own
        is_done = np.where(stamps.is_on(Pipe.S), self._is_past(self._known(SETTLED)), is_fenced)
        return self.is_ordered & (is_done | ~stamps.needs_barrier) | self.shares_cache

    def take(self, chosen: Array) -> "_View":
        return _View(self.logged.take(chosen), self.core_ids[chosen], self.task)

    def unfinished(self, bad: Array) -> Iterator[Hazard]:
        """The first of some incomplete accesses that lacks a flush, and of those that do not."""
        if bad.any():
            stamps = self.logged.stamps
            is_flushed = self._is_past(self._issued)
            is_dirty = stamps.is_cached & self.kind.writes & ~is_flushed
            yield from self.hazard(Cause.DIRTY, bad & is_dirty)
            yield from self.hazard(Cause.UNDER_WAY, bad & ~is_dirty)

    def hazard(self, cause: Cause, bad: Array) -> Iterator[Hazard]:
        """One for the first bad access, if there is any."""
        if bad.any():
            first = int(bad.argmax())
            yield Hazard(cause, self.logged.conflict(first), bool(self.is_ordered[first]))

    def _is_past(self, ticks: Integers) -> Array:
        """Which had left the scalar unit by these ticks. A cached store leaves at its flush."""
        stamps, flushes = self.logged.stamps, self.logged.flushes
        if not self.kind.writes:
            return stamps.ticks <= ticks
        return np.where(
            stamps.is_cached, (flushes != 0) & (flushes <= ticks), stamps.ticks <= ticks
        )

    def _known(self, columns: Integers | int) -> Integers:
        return self.logged.stamps.known(self.task.after, self.is_own, columns)
