"""A batch of a tile loop's chunks, as the rows of a group. See tile_loops.py."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np

from ascend_lang.emulator.checks.gm_races import Kind, Region
from ascend_lang.emulator.checks.pipes import PipeTask
from ascend_lang.emulator.checks.undefined import MARKER, STALE
from ascend_lang.emulator.execution import copies
from ascend_lang.emulator.execution.copies import LocalRows
from ascend_lang.emulator.execution.scalar_access import ScalarAccess
from ascend_lang.emulator.fast.attempt import Habits
from ascend_lang.emulator.fast.bail_out import BailOut
from ascend_lang.emulator.fast.core import RowCore
from ascend_lang.emulator.fast.narrowing import GroupMemory
from ascend_lang.emulator.fast.rows import PerRow, Rows, bounds_of, current, per_row
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.machine import Argument, Border, Buffer, BufferPointer, Padding
from ascend_lang.emulator.memory.gm import GlobalMemory
from ascend_lang.emulator.memory.local import LocalMemory
from ascend_lang.emulator.scalars import IntegerValue, ScalarValue, UndefinedScalar
from ascend_lang.emulator.values import Bytes, Integers
from ascend_lang.hardware.target import Memory

_UNPREDICTABLE = "a trip needs a variable from the one before it"
CARRIED = "a trip uses what the one before it left in the UB"

# `body(core, counter, *carried, *variables)` runs one trip, and returns the new `carried`.
Body: TypeAlias = Callable[..., list[Any]]


class Trips(NamedTuple):
    """The rest of a loop, as the group that runs it sees it."""

    body: Body
    counter: IntegerValue
    period: int
    carried: Sequence[Any]
    variables: Sequence[Argument]


class Batch(RowCore):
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
        self._rows_of: list[Integers] = []  # for each start of each of the accesses

    def run_chunks(self, trips: Trips) -> list[Any]:
        """Returns what the last chunk leaves in the carried variables."""
        core, cores = self._core, self._core.active.count
        starts = self._predicted(trips) if trips.carried else []
        ends = self._run(trips, starts)
        if any(
            (end[:-cores] != start[cores:]).any() for start, end in zip(starts, ends, strict=True)
        ):
            raise BailOut(_UNPREDICTABLE, "compute it from the loop's counter, or only add to it")
        self.check_accesses()
        self._require_apart_in_gm()
        if self.settings != core.settings:
            raise BailOut("a trip changes a special register", "set it before the loop")
        if any(memory.shadow.max(initial=0) == MARKER for memory in self.memories.values()):
            raise BailOut(CARRIED)
        self.pause()
        return [per_row(core, end[-cores:]) for end in ends]

    def _run(self, trips: Trips, starts: Sequence[Integers]) -> list[Integers]:
        first = per_row(
            self, np.arange(self._chunks).repeat(self._core.active.count) * trips.period
        )
        first, variables = first + self._tiled(trips.counter), self._tiled([*trips.variables])
        carried = [per_row(self, start) for start in starts]
        for trip in range(trips.period):
            carried = trips.body(self, first + trip, *carried, *variables)
            self.steps += 1
        return list(map(self._integers, carried))

    def _predicted(self, trips: Trips) -> list[Integers]:
        """The carried variables at the start of each chunk, if no trip's step depends on them."""
        starts = [self._integers(self._tiled(value)) for value in trips.carried]
        rows = self.everyone.count
        own: dict[Memory, LocalMemory] = {name: GroupMemory.empty(rows) for name in self.memories}
        try:
            ends = _Rehearsal(self._core, self._chunks, own)._run(trips, starts)
        except Fault:
            raise BailOut(_UNPREDICTABLE) from None
        steps = [(end - x).reshape(self._chunks, -1) for x, end in zip(starts, ends, strict=True)]
        return [x + (step.cumsum(0) - step).ravel() for x, step in zip(starts, steps, strict=True)]

    def _integers(self, value: Any) -> Integers:
        if not bounds_of(value := current(value)):
            raise BailOut(_UNPREDICTABLE)
        return (
            value.values if isinstance(value, PerRow) else np.full(self.everyone.count, int(value))
        )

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
        core.tiles.extend(self.tiles)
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

    note_serial = tile_loop

    def _record_gm(
        self, task: PipeTask, buffer: Buffer, kind: Kind, region: Region, core_ids: Integers
    ) -> None:
        """Keep an access for later."""
        if kind is Kind.ATOMIC:
            raise BailOut("the order of atomic updates matters", "add up the trips in the UB")
        self._accesses.append((task, buffer, kind, region, core_ids))
        self._rows_of.append(self.active.index.repeat(len(core_ids) // self.active.count))

    def _require_apart_in_gm(self) -> None:
        """Only a row's own stores may follow its accesses to some bytes, since none has landed."""
        written = {x.allocation: x for _, x, kind, _, _ in self._accesses if kind.writes}
        for allocation, buffer in written.items():
            own = [n for n, each in enumerate(self._accesses) if each[1].allocation is allocation]
            spans = np.concatenate([self._spans(number) for number in own], axis=1)
            if any(self._accesses[number][0].is_cached for number in own) or _conflict(spans):
                raise BailOut(f"trips depend on each other through `{buffer.name}`")

    def _spans(self, number: int) -> Integers:
        """The runs of bytes of an access, as the columns that `_conflict` takes."""
        _, _, kind, (starts, rows, row_bytes, pitch), _ = self._accesses[number]
        firsts = starts[:, None] + np.arange(rows) * pitch
        when = (number, -1) if kind.writes else (len(self._accesses), number)
        fields = firsts, firsts + row_bytes, self._rows_of[number][:, None], *when, kind.writes
        return np.stack(np.broadcast_arrays(*fields)).reshape(len(fields), -1)

    def store_gm(self, buffer: Buffer, region: Region, data: Bytes) -> None:
        self._stores.append((buffer.allocation, region, data.copy()))

    def _copy(
        self, target: copies.Rows, source: copies.Rows, padding: Padding | Border | None
    ) -> None:
        super()._copy(target, source, padding)
        if isinstance(target, LocalRows) and isinstance(source, LocalRows):
            shadow = target.view(self.memories[target.buffer.memory].shadow)
            if (shadow[self.active.index % len(shadow)] == STALE).any():
                raise BailOut(CARRIED)

    def _read(self, access: ScalarAccess) -> ScalarValue:
        value = super()._read(access)
        if not bounds_of(value) and any(
            type(x) is UndefinedScalar for x in self.on_each_core(value)
        ):
            raise BailOut(CARRIED)  # or else arithmetic on it would go unchecked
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


class _Rehearsal(Batch):
    """Runs only the scalar code, and leaves no trace."""

    def _skip(self, *arguments: object, **named: object) -> None:
        pass

    copy = run_vector = synchronise = mark_undefined = log_gm = warn = _skip


def _conflict(spans: Integers) -> bool:
    """Whether some overlapping spans, one of them a store, are of two rows or end with a load.

    A span is a start, an end, a row, when it is stored, when it is loaded, and 1 for a store.
    """
    starts, ends, rows, stored, loaded, writes = spans.take(spans[0].argsort(kind="stable"), axis=1)
    is_apart = starts[1:] >= np.maximum.accumulate(ends)[:-1]
    if is_apart.all():
        return False
    groups = np.flatnonzero(np.r_[True, is_apart])
    least, most = np.minimum.reduceat, np.maximum.reduceat
    is_shared = (least(rows, groups) != most(rows, groups)) & (most(writes, groups) > 0)
    return bool((is_shared | (least(stored, groups) < most(loaded, groups))).any())


def shared(shadow: Bytes) -> Bytes:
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
        distinct = shadows[: len(batch.shadow)]
        is_stale &= (distinct.min(axis=0) != STALE) | (distinct.max(axis=0) != STALE)
        for earlier, its_shadow in zip(chunks[::-1], shadows[::-1], strict=True):
            if not is_stale.any():
                break
            is_written = is_stale & (its_shadow != STALE)
            np.copyto(data, earlier, where=is_written)
            np.copyto(shadow, its_shadow, where=is_written)
            is_stale &= ~is_written
    memory.data[rows.index] = data
    if rows.is_all:
        memory.shadow = shared(shadow)
    else:
        memory.unshare_shadow()
        memory.shadow[rows.index] = shadow
