"""Runs many trips of a tile loop side by side, as if each had a core of its own.

The first trips run one by one, until their *pattern* (the bytes of the core's own memories that
they touch, and their flags) repeats with some period: 2, with double buffering. The rest of the
loop is cut into *chunks* of one period. A batch of chunks then runs speculatively, in lockstep,
each on its own copy of those memories. The batch is committed only if:

- it repeats the pattern too, so that the checks on one period hold for all;
- no chunk uses what the chunk before it wrote. Each starts with all the bytes that the loop writes
  undefined, with `MARKER` as their origin, so the check for undefined data decides this;
- no two chunks conflict in GM.

Otherwise the batch is dropped, having changed nothing, and the loop goes on one trip at a time.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NoReturn, TypeAlias

import numpy as np

from ascend_lang.emulator.checks import byte_sets
from ascend_lang.emulator.checks.byte_sets import ByteSet
from ascend_lang.emulator.checks.gm_races import GmRaces, Kind, Region
from ascend_lang.emulator.checks.pipes import Clock, PipeTask
from ascend_lang.emulator.checks.stamps import stamps_of
from ascend_lang.emulator.checks.undefined import MARKER
from ascend_lang.emulator.execution.core import PlainCore
from ascend_lang.emulator.execution.translate import places
from ascend_lang.emulator.fast.bail_out import BailOut
from ascend_lang.emulator.fast.lockstep import LocalAccess, LockstepCore
from ascend_lang.emulator.fast.per_core import Linear, PerCore, linear, per_core
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.machine import Argument, Buffer, BufferPointer
from ascend_lang.emulator.memory.gm import GlobalMemory
from ascend_lang.emulator.memory.local import LocalMemory
from ascend_lang.emulator.scalars import IntegerValue, ScalarValue, UndefinedScalar, UndefinedUse
from ascend_lang.emulator.values import Bytes, Integers
from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.hardware.target import KIB, Memory

_MIN_TRIPS = 16
_MIN_CHUNKS = 3
_MAX_PERIOD = 4
_MAX_PATTERN = 20_000  # entries; a trip that does more has little to gain
_MAX_ROWS = 2048
_MAX_BYTES = 16384 * KIB  # of memory, over all the rows of a batch
_LATEST = 1 << 62  # a tick that is later than any task's

Body: TypeAlias = Callable[..., None]  # `body(core, counter, *variables)` runs one trip


def batch_trips(
    core: PlainCore,
    body: Body,
    counter: IntegerValue,
    bound: IntegerValue,
    highest: int,
    *variables: Argument,
) -> Callable[[int], int] | None:
    """The translator's `TileLoopHook`. It gives None for a loop that is not worth trying."""
    if not isinstance(core, LockstepCore) or core.chunks > 1 or core.is_replaying:
        return None
    if not core.attempt.strategy.batches_trips or body in core.attempt.serial_loops:
        return None
    ends = [end for end in core.on_each_core(bound) if type(end) is int]
    if type(counter) is not int or len(ends) < core.rows:
        return None
    if min(ends) - counter < _MIN_TRIPS or max(ends) > highest:
        return None
    last = min(ends) - 1  # it runs by itself, since the last tile is often clipped
    return _TileLoop(core, body, last, variables).before_trip


class _TileLoop:
    """One run of a loop. It looks for the period, and then runs batches up to trip `end`."""

    def __init__(
        self, core: LockstepCore, body: Body, end: int, variables: Sequence[Argument]
    ) -> None:
        self._core, self._body, self._end, self._variables = core, body, end, variables
        self._is_outermost = core.pattern is None
        self._pattern = core.pattern = [] if core.pattern is None else core.pattern
        # Where each trip's part of the pattern begins. None once the search is over.
        self._starts: list[int] | None = []

    def before_trip(self, counter: int) -> int:
        """The trip to run next, which is a later one if those before it have just been batched."""
        if self._starts is None:
            return counter
        self._starts.append(len(self._pattern))
        period = self._period(self._starts)
        gives_up = len(self._starts) > 3 * _MAX_PERIOD or len(self._pattern) > _MAX_PATTERN
        if period is None and not gives_up:
            return counter
        starts, self._starts = self._starts, None
        if self._is_outermost:
            self._core.pattern = None
        if period is None:
            self._core.attempt.serial_loops.add(self._body)
            return counter
        return self._run_batches(counter, period, self._pattern[starts[-1 - period] :])

    def _period(self, starts: list[int]) -> int | None:
        """The least number of trips whose pattern is the same as that of the trips before them."""
        for period in range(1, min(_MAX_PERIOD, (len(starts) - 1) // 2) + 1):
            first, middle = starts[-1 - 2 * period], starts[-1 - period]
            if self._pattern[first:middle] == self._pattern[middle:]:
                return period
        return None

    def _run_batches(self, counter: int, period: int, pattern: list[Hashable]) -> int:
        core = self._core
        row_bytes = sum(memory.allocated for memory in core.memories.values())
        most = min(_MAX_ROWS, _MAX_BYTES // max(row_bytes, 1)) // core.rows
        accesses = [entry for entry in pattern if isinstance(entry, LocalAccess)]
        copies = {
            name: _ChunkMemories(memory, (x for x in accesses if x.memory is name))
            for name, memory in core.memories.items()
        }
        while (chunks := min(most, (self._end - counter) // period)) >= _MIN_CHUNKS:
            memories = {name: each.for_batch(chunks) for name, each in copies.items()}
            batch = _SpeculativeCore(core, chunks, memories)
            try:
                batch.run(self._body, range(counter, counter + period), self._variables, pattern)
            except (BailOut, Fault, UndefinedUse):
                core.attempt.serial_loops.add(self._body)
                break
            batch.commit()
            counter += chunks * period
        return counter


class _ChunkMemories:
    """Copies of one memory for the chunks of a batch, with what the loop writes marked."""

    def __init__(self, memory: LocalMemory, accesses: Iterable[LocalAccess]) -> None:
        self._memory = memory
        written = byte_sets.union(ByteSet(x.start, x.bits) for x in accesses if x.write)
        self._marks = written.flags(0, memory.allocated) * np.uint8(MARKER)
        self._data: Bytes | None = None

    def for_batch(self, chunks: int) -> LocalMemory:
        if self._data is None:  # the first batch is the largest, and unmarked bytes never change
            self._data = np.tile(self._memory.data, (chunks, 1))
        shadow = np.maximum(self._memory.shadow, self._marks)
        shadow = shadow if len(shadow) == 1 else np.tile(shadow, (chunks, 1))
        return LocalMemory(self._data[: chunks * len(self._memory.data)], shadow)


class _SpeculativeCore(LockstepCore):
    """Runs a batch of chunks for a group of cores. It changes nothing else until `commit`."""

    def __init__(
        self, core: LockstepCore, chunks: int, memories: dict[Memory, LocalMemory]
    ) -> None:
        super().__init__(core.attempt, core.device, core.blocks)
        self._core = core
        self.chunks, self.core_ids, self.memories = chunks, np.tile(core.core_ids, chunks), memories
        self.copy_checks_from(core)
        self.control, self.atomic, self.special = core.control, core.atomic, core.special.copy()
        self.pattern = []
        # What it does to GM is held back until the chunks prove independent.
        self._accesses: list[tuple[PipeTask, Buffer, Kind, Region, Integers]] = []
        self._stores: list[tuple[GlobalMemory, Region, Bytes]] = []
        self._gm_logs: dict[GlobalMemory, GmRaces] = {}

    def run(
        self, body: Body, trips: range, variables: Sequence[Argument], pattern: list[Hashable]
    ) -> None:
        """Run the chunks, of which the first has these `trips`. Raises unless they can commit."""
        core = self._core
        variables = [places.map_scalars(self._in_every_chunk, each) for each in variables]
        for trip in trips:
            body(self, linear(self, trip, 0, len(trips)), *variables)
            self.steps += 1
        if self.pattern != pattern or _settings(self) != _settings(core):
            raise BailOut("these trips differ from those before")
        if any((memory.shadow == MARKER).any() for memory in self.memories.values()):
            raise BailOut("a value is carried from trip to trip")
        steps = core.steps + core.vector_steps + self.chunks * (self.steps + self.vector_steps)
        if steps > self.rules.step_limit:
            raise BailOut("the step limit is near")

    def commit(self) -> None:
        """Leave GM and the group as if it had run the chunks one after another."""
        core, chunks = self._core, self.chunks
        core.attempt.has_batched_trips = True
        for access in self._accesses:
            core.log_gm(*access)
        for allocation, region, data in self._stores:
            allocation.store(region, data)
        for name, memory in core.memories.items():  # they end as the last chunk left them
            memory.data[...] = self.memories[name].data[-core.rows :]
            memory.shadow = self.memories[name].shadow[-core.rows :].copy()
        core.pipes, core.races, core.origins = self.pipes, self.races, self.origins
        core.tensor_uses = self.tensor_uses
        if core.pattern is not None and self.pattern:  # an outer loop is looking for its period
            core.pattern += self.pattern * min(chunks, _MAX_PATTERN // len(self.pattern) + 1)
        if core.events is not None and self.events is not None:
            starts = [core.steps + chunk * self.steps for chunk in range(chunks)]
            core.events += [
                e._replace(steps=start + e.steps) for start in starts for e in self.events
            ]
        core.instructions.update(self.instructions)
        core.steps += chunks * self.steps
        core.vector_steps += chunks * self.vector_steps
        core.effects += chunks * self.effects
        core.pause()

    def _in_every_chunk(self, value: ScalarValue) -> ScalarValue:
        """A scalar from outside the loop, as one of this batch."""
        if isinstance(value, Linear):
            return linear(self, *value.terms)
        return per_core(self, value.values() * self.chunks) if isinstance(value, PerCore) else value

    def _record_gm(
        self, task: PipeTask, buffer: Buffer, kind: Kind, region: Region, core_ids: Integers
    ) -> None:
        """Keep an access for later, or bail out if it depends on another that is held.

        A private race log decides that, with each row of the batch as a core of its own. Within a
        row, a store may follow anything. A load may not follow a store, which has not yet landed.
        """
        if kind is Kind.ATOMIC:
            raise BailOut("the order of atomic updates matters")
        allocation, pipes = buffer.allocation, task.after.pipes
        if allocation not in self._gm_logs:
            self._gm_logs[allocation] = GmRaces(allocation.size, every_core=False)
        after = Clock.uniform(pipes, _LATEST if kind is Kind.WRITE else 0)
        stamps = stamps_of(np.arange(self.rows).repeat(len(core_ids) // self.rows), task, 0)
        if self._gm_logs[allocation].record(kind, region, stamps, task._replace(after=after)):
            raise BailOut("trips depend on each other through GM")
        tracks = self._gm_logs[allocation].tracks
        if any(each.is_cached for each in tracks) and any(each.kind.writes for each in tracks):
            raise BailOut("a trip may cache a line that a later one writes")
        self._accesses.append((task, buffer, kind, region, core_ids))

    def store_gm(self, buffer: Buffer, region: Region, data: Bytes) -> None:
        self._stores.append((buffer.allocation, region, data.copy()))

    def split(self, labels: Sequence[Hashable]) -> None:
        if len(set(labels)) > 1:
            raise BailOut("the trips take different paths")

    def _keep_for_replays(self, values: list[ScalarValue]) -> None:
        if len(self.blocks) > 1:
            raise BailOut("cores that split off later would need this scalar load")
        if any(isinstance(value, UndefinedScalar) and value.origin == MARKER for value in values):
            raise BailOut("arithmetic on a carried value would go unchecked")

    def write(
        self, pointer: BufferPointer, element: ElementType, value: ScalarValue, cached: bool = True
    ) -> None:
        if not self.is_local(pointer.buffer):
            self._refuse()
        super().write(pointer, element, value, cached)

    def _refuse(self, *arguments: object, **named: object) -> NoReturn:
        raise BailOut("this has an effect that cannot be held back")

    output = update = run_threads = _arrive = _flush = _preload = discard_nd_cache = _refuse


def _settings(core: LockstepCore) -> tuple[object, ...]:
    """What a batch must leave as it found it."""
    sizes = [memory.allocated for memory in core.memories.values()]
    return core.control, core.atomic, core.special, sizes
