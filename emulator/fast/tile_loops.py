"""Runs many trips of a tile loop side by side, as if each had a core of its own.

The loop is cut into *chunks*, after each of which it uses the same buffers again: 2 trips, with
double buffering. The first chunk runs as usual, to show which bytes the loop writes, unless an
earlier run has. A *batch* of chunks then runs as the rows of one group, each on its own copy of the
core's memories. The rows may take different paths. The batch is committed only if:

- no chunk uses what an earlier one wrote. Each starts with all the bytes that the loop writes
  undefined, with `STALE` as their origin, so the check for undefined data decides this;
- the flags order the chunks when they run one after another (see `RowOrder.chained`);
- no two chunks conflict in GM.

Otherwise the batch is dropped, having changed nothing, and the loop goes on one trip at a time.
"""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np

from ascend_lang.emulator.checks.byte_sets import ByteSet
from ascend_lang.emulator.checks.gm_races import GmRaces, Kind, Region
from ascend_lang.emulator.checks.pipes import Clock, PipeTask
from ascend_lang.emulator.checks.stamps import stamps_of
from ascend_lang.emulator.checks.undefined import MARKER, STALE
from ascend_lang.emulator.execution import copies
from ascend_lang.emulator.execution.copies import LocalRows
from ascend_lang.emulator.execution.scalar_access import ScalarAccess
from ascend_lang.emulator.execution.state import CoreState
from ascend_lang.emulator.fast.attempt import CERTAIN_FAULTS, Habits
from ascend_lang.emulator.fast.bail_out import BailOut
from ascend_lang.emulator.fast.core import RowCore
from ascend_lang.emulator.fast.rows import Diverges, PerRow, Rows, bounds_of, current, per_row
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.machine import Argument, Border, Buffer, BufferPointer, Padding
from ascend_lang.emulator.memory.gm import GlobalMemory
from ascend_lang.emulator.memory.local import LocalMemory
from ascend_lang.emulator.scalars import IntegerValue, ScalarValue, UndefinedScalar, UndefinedUse
from ascend_lang.emulator.values import Bytes, Integers
from ascend_lang.hardware.target import KIB, Memory

_MIN_TRIPS = 8
_MIN_CHUNKS = 3
_MAX_ROWS = 4096
_MAX_BYTES = 8192 * KIB  # of memory, over all the rows of a batch
_FEW_CORES = 8  # with more, a loop is quick even one trip at a time
_LATEST = 1 << 62  # a tick that is later than any task's
_CARRIED = "a trip uses what the one before it left in the UB"

Body: TypeAlias = Callable[..., None]  # `body(core, counter, *variables)` runs one trip


def rows_that_fit(core: CoreState, scale: int = 1) -> int:
    """How many rows a group should have at most, if each uses as much memory as this core."""
    row_bytes = sum(memory.allocated for memory in core.memories.values())
    return min(_MAX_ROWS, scale * _MAX_BYTES // max(row_bytes, 1))


class LoopingCore(RowCore):
    def tile_loop(
        self,
        body: Body,
        period: int,
        loop: tree.Loop,
        counter: IntegerValue,
        bound: IntegerValue,
        *variables: Argument,
    ) -> "_TileLoop | None":
        """Translated code calls this before a tile loop. None if it is not worth trying."""
        if not self.attempt.strategy.batches_trips or loop in self.attempt.serial_loops:
            return None
        assert loop.counter is not None
        element = ctype.element_of(loop.counter.type)
        starts, ends = bounds_of(current(counter)), bounds_of(current(bound))
        if not (element and starts and ends) or ends[1] > element.highest:
            return None
        trips = (bounds_of(current(bound - counter)) or (0, 0))[0]
        return _TileLoop(self, body, period, loop, trips, variables) if trips > _MIN_TRIPS else None


class _TileLoop:
    """One run of a loop, whose first `trips` every active row makes."""

    def __init__(
        self,
        core: RowCore,
        body: Body,
        period: int,
        loop: tree.Loop,
        trips: int,
        variables: Sequence[Argument],
    ) -> None:
        self._core, self._body, self._loop, self._variables = core, body, loop, variables
        self._period, self._trips, self._done = period, trips, 0
        self._data: dict[Memory, Bytes] = {}  # the batches' memories; unmarked bytes never change
        core.check_accesses()
        self._written_before, core.written = core.written, dict.fromkeys(core.written, 0)
        self._classes_before = core.classes

    def skip(self, counter: IntegerValue) -> int:
        """Called before each trip. It may run some trips as batches, and returns how many."""
        core, start = self._core, self._done
        habits = core.attempt.compiled.habits
        if start == 0 and (known := habits.pop(self._loop, None)):
            self._run_batches(counter, known, is_sure=False)
        elif start == self._period:
            core.check_accesses()
            sizes = {name: memory.declared_end for name, memory in core.memories.items()}
            seen = Habits(core.written.copy(), sizes, core.classes - self._classes_before)
            self._run_batches(counter, seen, is_sure=True)
        if start <= self._period <= self._done:
            for name, bits in self._written_before.items():
                core.written[name] |= bits
        skipped = self._done - start
        self._done += not skipped
        return skipped

    def _run_batches(self, counter: IntegerValue, habits: Habits, is_sure: bool) -> None:
        """A loop is given up only if its `habits` are sure to be those of this run."""
        core, start, limit = self._core, self._done, _MAX_ROWS
        while chunks := self._chunks(habits, limit):
            batch = _Batch(core, chunks, self._memories(chunks, habits))
            try:
                first = counter + (self._done - start)
                batch.run_chunks(self._body, first, self._period, self._variables)
                habits, is_expected = batch.habits(habits)
                if not is_expected:
                    continue
                order = core.order.chained(batch.order)
            except (BailOut, Fault, UndefinedUse, Diverges) as failure:
                code = failure.code if isinstance(failure, Fault) else None
                if code == "race" and core.attempt.precision.improves():
                    continue
                if code not in CERTAIN_FAULTS:
                    return self._give_up(failure) if is_sure or self._done else None
                if core.everyone.count > 1:
                    raise
                limit = chunks // 2  # close in on the trip, which then faults by itself
                continue
            core.order.commit(order)
            batch.commit()
            self._done += chunks * self._period
            core.attempt.compiled.habits[self._loop] = habits
        return None

    def _chunks(self, habits: Habits, limit: int) -> int:
        """How many the next batch should have, or 0."""
        core = self._core
        for name, size in habits.sizes.items():
            core.memories[name].reserve(size)
        # Each class costs as much on few rows as on many. A loop with none would get its first
        # from the last trip, whose tile is often clipped, so that trip runs by itself.
        rows = rows_that_fit(core, 1 + min(habits.classes // 8, 3))
        most = min(limit, rows // core.active.count)
        left = (self._trips - self._done - (not habits.classes)) // self._period
        return -(-left // -(-left // most)) if min(most, left) >= _MIN_CHUNKS else 0

    def _give_up(self, failure: Exception) -> None:
        attempt = self._core.attempt
        attempt.serial_loops.add(self._loop)
        attempt.compiled.habits.pop(self._loop, None)
        reason, remedy = _CARRIED, None
        if isinstance(failure, BailOut):
            reason, remedy = failure.reason, failure.remedy
        elif isinstance(failure, Diverges):
            reason = "its trips need different values of a pointer or an array's index"
        elif isinstance(failure, Fault) and failure.code != "uninitialized":
            reason = f"its trips may fault ({failure.code})"
        if self._core.active.count <= _FEW_CORES:
            bail_out = BailOut(reason, remedy or "give each trip more work, or use more cores")
            attempt.note(bail_out, "this loop runs one trip at a time", self._loop.location)

    def _memories(self, chunks: int, habits: Habits) -> dict[Memory, LocalMemory]:
        core, memories = self._core, {}
        index = core.active.index
        for name, memory in core.memories.items():
            data, rows = self._data.get(name), chunks * len(index)
            if data is None or len(data) < rows or data.shape[1] != memory.allocated:
                data = self._data[name] = np.tile(memory.data[index], (chunks, 1))
            marks = ByteSet(0, habits.written[name]).flags(0, memory.allocated)
            shadow = memory.shadow if len(memory.shadow) == 1 else memory.shadow[index]
            shadow = _shared(np.where(marks, np.uint8(STALE), shadow))
            shadow = shadow if len(shadow) == 1 else np.tile(shadow, (chunks, 1))
            memories[name] = LocalMemory(data[:rows], shadow, memory.declared_end)
        return memories


class _Batch(RowCore):
    """Runs chunks of a loop for the active rows of a group. It changes nothing until `commit`."""

    def __init__(self, core: RowCore, chunks: int, memories: dict[Memory, LocalMemory]) -> None:
        blocks = np.array(core.blocks)[core.active.index]
        super().__init__(core.attempt, core.device, tuple(blocks.tolist()) * chunks)
        self._core, self._chunks, self.memories = core, chunks, memories
        self.order = core.order.for_batch(self.everyone)
        self.pipes = self.order  # type: ignore[assignment]
        self.settings, self.origins, self.at = core.settings, core.origins, core.at
        # What it does to GM is held back until the chunks prove independent.
        self._accesses: list[tuple[PipeTask, Buffer, Kind, Region, Integers]] = []
        self._stores: list[tuple[GlobalMemory, Region, Bytes]] = []
        self._gm_logs: dict[GlobalMemory, GmRaces] = {}

    def run_chunks(
        self, body: Body, counter: IntegerValue, period: int, variables: Sequence[Argument]
    ) -> None:
        core = self._core
        first = per_row(self, np.arange(self._chunks).repeat(core.active.count) * period)
        first, variables = first + self._tiled(counter), [self._tiled(each) for each in variables]
        for trip in range(period):
            body(self, first + trip, *variables)
            self.steps += 1
        self.check_accesses()
        if self.settings != core.settings:
            raise BailOut("a trip changes a special register", "set it before the loop")
        if any(memory.shadow.max(initial=0) == MARKER for memory in self.memories.values()):
            raise BailOut(_CARRIED)
        self.pause()

    def habits(self, old: Habits) -> tuple[Habits, bool]:
        """What is now known of the loop, and whether it wrote only the bytes that were marked."""
        written = {name: bits | old.written[name] for name, bits in self.written.items()}
        sizes = {name: memory.declared_end for name, memory in self.memories.items()}
        is_expected = written == old.written
        for name, memory in self._core.memories.items():
            is_expected &= self.memories[name].allocated <= memory.allocated
            memory.reserve(self.memories[name].allocated)
        return Habits(written, sizes, self.classes), is_expected

    def commit(self) -> None:
        """Leave GM and the group as if it had run the chunks one after another."""
        core = self._core
        for access in self._accesses:
            core.log_gm(*access)
        for allocation, region, data in self._stores:
            allocation.store(region, data)
        for name, memory in core.memories.items():
            _carry_over(self.memories[name], memory, core.active)
            core.written[name] |= self.written[name]
            memory.declared_end = self.memories[name].declared_end
        core.count_batch(self, self._chunks)
        core.launch.progress.update()

    def _tiled(self, value: Any) -> Any:
        """A value from outside the loop, as one of this batch."""
        if isinstance(value := current(value), PerRow):
            return per_row(self, np.tile(value.values, self._chunks))
        if isinstance(value, BufferPointer):
            return BufferPointer(*map(self._tiled, value))
        return list(map(self._tiled, value)) if isinstance(value, list) else value

    def pause(self) -> None:
        core = self._core
        steps = core.steps + core.vector_steps + self._chunks * (self.steps + self.vector_steps)
        if steps > self.rules.step_limit:
            raise BailOut("the step limit is near", "pass a higher step_limit=")
        self.checkpoint = self.steps + 1000

    def tile_loop(self, *arguments: object) -> None:
        """The loops inside a batch run a trip at a time."""

    def _record_gm(
        self, task: PipeTask, buffer: Buffer, kind: Kind, region: Region, core_ids: Integers
    ) -> None:
        """Keep an access for later, or bail out if it depends on another that is held.

        A private race log decides that, with each row of the batch as a core of its own. Within a
        row, a store may follow anything. A load may not follow a store, which has not yet landed.
        """
        if kind is Kind.ATOMIC:
            raise BailOut("the order of atomic updates matters", "add up the trips in the UB")
        allocation, pipes = buffer.allocation, task.after.pipes
        if allocation not in self._gm_logs:
            self._gm_logs[allocation] = GmRaces(allocation.size, every_core=False)
        after = Clock.uniform(pipes, _LATEST if kind is Kind.WRITE else 0)
        stamps = stamps_of(self.active.index.repeat(len(core_ids) // self.active.count), task, 0)
        tracks = self._gm_logs[allocation].tracks
        if self._gm_logs[allocation].record(kind, region, stamps, task._replace(after=after)) or (
            any(each.is_cached for each in tracks) and any(each.kind.writes for each in tracks)
        ):
            raise BailOut(f"trips depend on each other through `{buffer.name}`")
        self._accesses.append((task, buffer, kind, region, core_ids))

    def store_gm(self, buffer: Buffer, region: Region, data: Bytes) -> None:
        self._stores.append((buffer.allocation, region, data.copy()))

    def _copy(
        self, target: copies.Rows, source: copies.Rows, padding: Padding | Border | None
    ) -> None:
        super()._copy(target, source, padding)
        if isinstance(target, LocalRows) and isinstance(source, LocalRows):
            shadow = target.view(self.memories[target.buffer.memory].shadow)
            if (shadow[self.active.index % len(shadow)] == STALE).any():
                raise BailOut(_CARRIED)

    def _read(self, access: ScalarAccess) -> ScalarValue:
        value = super()._read(access)
        if not bounds_of(value) and any(
            type(x) is UndefinedScalar for x in self.on_each_core(value)
        ):
            raise BailOut(_CARRIED)  # or else arithmetic on it would go unchecked
        return value

    def _write(self, access: ScalarAccess, value: ScalarValue) -> None:
        if not self.is_local(access.buffer):
            raise BailOut("it makes a scalar store to GM", "collect the values in the UB")
        super()._write(access, value)

    def _interpret(self, function: object, arguments: object, reason: BailOut) -> NoReturn:
        raise reason

    def _refuse(self, *arguments: object, **named: object) -> NoReturn:
        raise BailOut("it has an effect that cannot be held back")

    output = update = _arrive = _flush = _preload = discard_nd_cache = _refuse


def _shared(shadow: Bytes) -> Bytes:
    return shadow[:1] if (shadow[1:] == shadow[0]).all() else shadow


def _carry_over(batch: LocalMemory, memory: LocalMemory, rows: Rows) -> None:
    """Give each byte of a group's memory the value from the last chunk that wrote it."""
    shape = (-1, rows.count, memory.allocated)
    if not memory.allocated:
        return
    chunks = batch.data.reshape(shape)
    shadows = np.broadcast_to(batch.shadow, batch.data.shape).reshape(shape)
    data, shadow = chunks[-1].copy(), shadows[-1].copy()
    if (is_stale := shadow == STALE).any():
        np.copyto(data, memory.data[rows.index], where=is_stale)
        np.copyto(shadow, memory.shadow[rows.index % len(memory.shadow)], where=is_stale)
        is_stale &= (shadows[: len(batch.shadow)] != STALE).any(axis=0)
        for earlier, its_shadow in zip(chunks[::-1], shadows[::-1], strict=True):
            if not is_stale.any():
                break
            is_written = is_stale & (its_shadow != STALE)
            np.copyto(data, earlier, where=is_written)
            np.copyto(shadow, its_shadow, where=is_written)
            is_stale &= ~is_written
    memory.data[rows.index] = data
    if rows.is_all:
        memory.shadow = _shared(shadow)
    else:
        memory.unshare_shadow()
        memory.shadow[rows.index] = shadow
