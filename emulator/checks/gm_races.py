"""Races on GM: between cores, and between the pipes of one core.

An allocation is cut into granules, as large as the accesses seen so far allow, so that the log of a
tiled kernel has about one entry for each tile. An entry is a *stamp*: one integer that packs the
core, the pipe, the line and the tick of an access, from the highest bits down. 0 stands for no
access. The log never outgrows the allocation, however long the program runs.
"""

import enum
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ascend_lang.emulator.checks.pipes import Clock, PipeTask
from ascend_lang.emulator.checks.sparse import SparseArray
from ascend_lang.emulator.values import Array, Integers
from ascend_lang.hardware.target import Pipe

_Layer: TypeAlias = Integers | SparseArray

HUGE_BYTES = 1 << 28  # a larger memory costs only as much as a kernel touches of it
_SITE_SHIFT, _PIPE_SHIFT = 28, 41  # the pipe takes as many bits as the target's pipes need
_TICK_MASK = (1 << _SITE_SHIFT) - 1
MAX_SITES = 1 << (_PIPE_SHIFT - _SITE_SHIFT)
_PENDING_LIMIT = 1 << 20  # rows of reads that may wait to be logged


class Kind(enum.Enum):
    READ = "reads"
    WRITE = "writes"
    ATOMIC = "atomically updates"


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


def stamps_of(core_ids: Integers, task: PipeTask, site: int) -> Integers:
    """The stamp of a task's access on each of some cores."""
    pipes = task.after.pipes
    common = pipes.index(task.pipe) << _PIPE_SHIFT | site << _SITE_SHIFT | task.tick
    return core_ids << _PIPE_SHIFT + _pipe_bits(pipes) | common


def _pipe_bits(pipes: Sequence[Pipe]) -> int:
    return (len(pipes) - 1).bit_length()


class GmRaces:
    """The log of one allocation.

    A *layer* has one stamp for each granule. Writes need one layer, since each replaces the last.
    Reads do not replace each other, nor do atomic updates, so for each pipe they keep the latest
    by several cores, a layer each. While cores meet only at barriers over all of them, two are
    enough: if any other core's access is unordered, the latest one is. Flags need `every_core`.
    """

    def __init__(self, size: int, every_core: bool) -> None:
        self._size = size
        self._granule = 1 << 62  # until the first access: it is then cut down to fit
        self._depth = math.inf if every_core else 2
        self._layers: dict[tuple[Kind, Pipe | None], list[_Layer]] = {}
        self._pending: list[tuple[Region, Integers, Pipe]] = []
        self._pending_rows = 0

    @property
    def entries(self) -> int:
        stored = sum(len(layer) for layers in self._layers.values() for layer in layers)
        return stored + self._pending_rows

    @property
    def _is_changed(self) -> bool:
        return any(kind is not Kind.READ for kind, _ in self._layers)

    def record(
        self, kind: Kind, region: Region, stamps: Integers, task: PipeTask
    ) -> Conflict | None:
        """Log an access, with one stamp for each start, and return its first conflict."""
        if kind is Kind.READ and not self._is_changed and self._depth == 2:
            # Most tensors are only read. Their reads are logged in bulk, before the first write.
            self._pending.append((region, stamps, task.pipe))
            self._pending_rows += (len(stamps) + 64) * region.rows
            if self._pending_rows > _PENDING_LIMIT:
                self._log_pending()
            return None
        self._log_pending()
        granules, stamps = self._granules(region, stamps)
        conflict = self._first_conflict(kind, granules, stamps, task)
        if kind is not Kind.WRITE:
            self._share(kind, task.pipe, granules, stamps)
            return conflict
        writes = self._layer(Kind.WRITE)
        writes[granules] = stamps
        if conflict is None and len(region.starts) > 1:
            winners = writes[granules]  # cores in lockstep may also collide with each other
            conflict = self._conflict(Kind.WRITE, granules, winners, winners != stamps, task)
        return conflict

    def unwritten(self, addresses: Integers) -> Array:
        return self._layer(Kind.WRITE)[addresses // self._granule] == 0

    def all_written(self, region: Region) -> bool:
        granules, _ = self._granules(region, region.starts)
        return bool(self._layer(Kind.WRITE)[granules].all())

    def first_written(self, region: Region, task: PipeTask) -> Conflict | None:
        """The last write to the first byte that has had one, of a region that `task` reads."""
        granules, _ = self._granules(region, region.starts)
        writes = self._layer(Kind.WRITE)[granules]
        return self._conflict(Kind.WRITE, granules, writes, writes != 0, task)

    def first_unwritten(self, start: int, end: int) -> tuple[int, int] | None:
        """The first address in a range that was never written, and how many bytes were not."""
        self._refine(math.gcd(start, end % self._size))
        first, writes = start // self._granule, self._layer(Kind.WRITE)
        gaps = np.flatnonzero(writes[first : -(-end // self._granule)] == 0)
        if not len(gaps):
            return None
        starts = (gaps + first) * self._granule
        return int(starts[0]), int(np.minimum(end - starts, self._granule).sum())

    def _first_conflict(
        self, kind: Kind, granules: Integers, stamps: Integers, task: PipeTask
    ) -> Conflict | None:
        conflicts = []
        for (logged, _), layers in self._layers.items():
            if logged is kind and kind is not Kind.WRITE:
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
        first = bad.argmax()
        address, stamp = int(granules[first]) * self._granule, int(earlier[first])
        core_id, position = divmod(stamp >> _PIPE_SHIFT, 1 << _pipe_bits(task.after.pipes))
        site = stamp >> _SITE_SHIFT & (MAX_SITES - 1)
        return Conflict(address, kind, core_id, task.after.pipes[position], site)

    def _share(self, kind: Kind, pipe: Pipe, granules: Integers, stamps: Integers) -> None:
        """Put stamps in the first layer, and move those of other cores down a layer."""
        for depth in itertools.count():
            layer = self._layer(kind, pipe, depth)
            old = layer[granules]
            layer[granules] = stamps
            if depth + 1 == self._depth:
                return
            winners = layer[granules] >> _PIPE_SHIFT  # a layer has one pipe, so only cores differ
            displaced = (old != 0) & (old >> _PIPE_SHIFT != winners)
            beaten = stamps >> _PIPE_SHIFT != winners
            if not (displaced.any() or beaten.any()):
                return
            granules = np.concatenate([granules[displaced], granules[beaten]])
            stamps = np.concatenate([old[displaced], stamps[beaten]])

    def _log_pending(self) -> None:
        pending, self._pending, self._pending_rows = self._pending, [], 0
        for (shape, pipe), group in itertools.groupby(pending, lambda read: (read[0][1:], read[2])):
            regions, stamps, _ = zip(*group, strict=True)
            starts, joined = np.concatenate([r.starts for r in regions]), np.concatenate(stamps)
            self._fit(Region(starts, *shape))
            batch = max(1, _PENDING_LIMIT // (shape[0] * -(-shape[1] // self._granule)))
            for first in range(0, len(starts), batch):
                part = slice(first, first + batch)
                region = Region(starts[part], *shape)
                self._share(Kind.READ, pipe, *self._granules(region, joined[part]))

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

    def _fit(self, region: Region) -> None:
        """Shrink the granule until the region is made of whole ones. The last may be short."""
        starts, rows, row_bytes, pitch = region
        if len(starts) == 1:
            start = int(starts[0])
            is_tail = rows == 1 and start + row_bytes == self._size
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
        whole = self._granule >= self._size
        granule = unit if whole else math.gcd(unit, self._granule)
        count = -(-self._size // granule)
        factor = count if whole else self._granule // granule
        self._granule = granule
        for layers in self._layers.values():
            layers[:] = [
                layer.repeat(factor, count)
                if isinstance(layer, SparseArray)
                else layer.repeat(factor)[:count]
                for layer in layers
            ]

    def _layer(self, kind: Kind, pipe: Pipe | None = None, depth: int = 0) -> _Layer:
        layers = self._layers.setdefault((kind, pipe), [])
        if depth == len(layers):
            count = -(-self._size // self._granule)
            is_huge = self._size > HUGE_BYTES
            layers.append(SparseArray(count) if is_huge else np.zeros(count, np.int64))
        return layers[depth]


def _unordered(earlier: Integers, kind: Kind, stamps: Integers, after: Clock) -> Array:
    """Which `earlier` stamps, of accesses of this `kind`, the clock `after` does not cover."""
    bits = _pipe_bits(after.pipes)
    core_ids, pipes = earlier >> _PIPE_SHIFT + bits, earlier >> _PIPE_SHIFT & (1 << bits) - 1
    own = np.array(after.local)
    if kind is not Kind.WRITE:
        own[after.pipes.index(Pipe.S)] = _TICK_MASK  # a scalar load is complete at once
    others = 0 if after.remote is None else after.remote[core_ids, pipes]
    known = np.where(core_ids == stamps >> _PIPE_SHIFT + bits, own[pipes], others)
    return (earlier & _TICK_MASK) > known
