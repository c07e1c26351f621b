"""Runs many trips of a tile loop side by side, as if each had a core of its own.

The loop is cut into *chunks*, after each of which it uses the same buffers again: 2 trips, with
double buffering. The first chunk runs as usual, to show which bytes the loop writes, unless an
earlier run has. A *batch* of chunks then runs as the rows of one group, each on its own copy of the
core's memories. The rows may take different paths. The batch is committed only if:

- no chunk uses what an earlier one wrote. Each starts with all the bytes that the loop writes
  undefined, with `STALE` as their origin, so the check for undefined data decides this;
- the flags order the chunks when they run one after another (see `RowOrder.chained`);
- no two chunks conflict in GM;
- each chunk has started with the values that the one before it leaves in outer variables. A
  rehearsal without data predicts those, if each trip only adds to them, as to a running offset.

Otherwise the batch is dropped, having changed nothing, and the loop goes on one trip at a time.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ascend_lang.emulator.checks.byte_sets import ByteSet
from ascend_lang.emulator.checks.undefined import STALE
from ascend_lang.emulator.execution.state import CoreState
from ascend_lang.emulator.fast.attempt import CERTAIN_FAULTS, Habits
from ascend_lang.emulator.fast.bail_out import BailOut
from ascend_lang.emulator.fast.batch import CARRIED, Batch, Body, Trips, shared
from ascend_lang.emulator.fast.core import RowCore
from ascend_lang.emulator.fast.narrowing import GroupMemory
from ascend_lang.emulator.fast.rows import Diverges, bounds_of, current
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.machine import Argument
from ascend_lang.emulator.memory.local import LocalMemory
from ascend_lang.emulator.scalars import IntegerValue, UndefinedUse
from ascend_lang.emulator.values import Bytes
from ascend_lang.hardware.target import KIB, Memory

_MIN_TRIPS = 4
_MIN_CHUNKS = 4
_MAX_ROWS = 8192
_MAX_BYTES = 12288 * KIB  # of memory, over all the rows of a batch
FEW_CORES = 8  # with more, a loop is quick even one trip at a time
_LONG_LOOP = 16  # trips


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
        if not self.attempt.strategy.batches_trips:
            reason = "a check is ignored, or the vendor's compiler adds flags"
            self.note_serial(loop, BailOut(reason), bound - counter)
            return None
        if loop in self.attempt.serial_loops:
            return None
        assert loop.counter is not None
        element = ctype.element_of(loop.counter.type)
        starts, ends = bounds_of(current(counter)), bounds_of(current(bound))
        if not (element and starts and ends) or ends[1] > element.highest:
            return None
        trips = (bounds_of(current(bound - counter)) or (0, 0))[0]
        return (
            _TileLoop(self, body, period, loop, trips, variables) if trips >= _MIN_TRIPS else None
        )

    def note_serial(self, loop: tree.Loop, reason: BailOut, trips: IntegerValue) -> None:
        """Name a loop whose trips are not batched, if it is long enough for that to matter."""
        if (
            self.active.count <= FEW_CORES
            and (bounds_of(current(trips)) or (0, 0))[1] >= _LONG_LOOP
        ):
            bail_out = BailOut(
                reason.reason, reason.remedy or "give each trip more work, or use more cores"
            )
            self.attempt.note(bail_out, "this loop runs one trip at a time", loop.location)


class _TileLoop:
    """One run of a loop, whose first `trips` every active row makes."""

    def __init__(
        self,
        core: LoopingCore,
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
        self.carried: list[Any] = []  # the outer variables that the trips change

    def skip(self, counter: IntegerValue, carried: list[Any]) -> int:
        """Called before each trip. It may run some trips as batches, and returns how many."""
        core, start, self.carried = self._core, self._done, carried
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
        # With few cores a batch has many chunks. So a small one comes first, and if a later one
        # fails, smaller ones close in on the trip that is to blame.
        has_few_cores = core.active.count <= FEW_CORES
        is_probing = is_sure and has_few_cores
        while chunks := self._chunks(habits, _MIN_CHUNKS if is_probing else limit):
            batch = Batch(core, chunks, self._memories(chunks, habits))
            try:
                first = counter + (self._done - start)
                trips = Trips(self._body, first, self._period, self.carried, self._variables)
                carried = batch.run_chunks(trips)
                habits, is_expected = batch.habits(habits)
                if not is_expected:
                    continue
                order = core.order.chained(batch.order)
            except (BailOut, Fault, UndefinedUse, Diverges) as failure:
                self._data.clear()  # the batch may have written bytes that were not marked
                code = failure.code if isinstance(failure, Fault) else None
                if code == "race" and core.attempt.precision.improves():
                    continue
                is_certain = code in CERTAIN_FAULTS or core.attempt.culprits.are_sure
                if is_certain and core.everyone.count > 1:
                    core.attempt.culprits.are_among(batch.core_ids)
                    raise
                may_close_in = has_few_cores and self._done > start and chunks >= 2 * _MIN_CHUNKS
                if not (may_close_in or is_certain):
                    return self._give_up(failure) if is_sure or self._done else None
                limit, is_probing = chunks // 2, False
                continue
            core.order.commit(order)
            batch.commit()
            is_probing = False
            self._done, self.carried = self._done + chunks * self._period, carried
            core.attempt.compiled.habits[self._loop] = habits
        return None

    def _chunks(self, habits: Habits, limit: int) -> int:
        """How many the next batch should have, or 0."""
        core = self._core
        for name, size in habits.sizes.items():
            core.memories[name].reserve(size)
        # Each class costs as much on few rows as on many. A loop with none would get its first
        # from the last trip, whose tile is often clipped, so that trip runs by itself.
        rows = rows_that_fit(core, 1 + min(habits.classes // 16, 3))
        most = min(limit, rows // core.active.count)
        left = (self._trips - self._done - (not habits.classes)) // self._period
        fewest = 2 if habits.classes else _MIN_CHUNKS
        return -(-left // -(-left // most)) if min(most, left) >= fewest else 0

    def _give_up(self, failure: Exception) -> None:
        attempt = self._core.attempt
        attempt.serial_loops.add(self._loop)
        attempt.compiled.habits.pop(self._loop, None)
        reason, remedy = CARRIED, None
        if isinstance(failure, BailOut):
            reason, remedy = failure.reason, failure.remedy
        elif isinstance(failure, Diverges):
            reason = "its trips need different values of a pointer or an array's index"
        elif isinstance(failure, Fault) and failure.code != "uninitialized":
            reason = f"its trips may fault ({failure.code})"
        self._core.note_serial(self._loop, BailOut(reason, remedy), self._trips)

    def _memories(self, chunks: int, habits: Habits) -> dict[Memory, LocalMemory]:
        core, memories = self._core, dict[Memory, LocalMemory]()
        index = core.active.index
        for name, memory in core.memories.items():
            data, rows = self._data.get(name), chunks * len(index)
            if data is None or len(data) < rows or data.shape[1] != memory.allocated:
                data = self._data[name] = np.tile(memory.data[index], (chunks, 1))
            marks = ByteSet(0, habits.written[name]).flags(0, memory.allocated)
            shadow = memory.shadow if len(memory.shadow) == 1 else memory.shadow[index]
            shadow = shared(np.where(marks, np.uint8(STALE), shadow))
            shadow = shadow if len(shadow) == 1 else np.tile(shadow, (chunks, 1))
            memories[name] = GroupMemory(data[:rows], shadow, memory.declared_end)
        return memories
