"""Runs several cores as one, each as a row of its data.

The group runs its scalar code once, on `PerRow` values and under masks, and each copy or vector
function once for each class of rows that agree on its shape.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from typing import Any

import numpy as np

from ascend_lang.emulator.checks.coherence import GmAccess
from ascend_lang.emulator.checks.gm_races import Conflict, Kind, Region
from ascend_lang.emulator.checks.local_races import Footprint
from ascend_lang.emulator.checks.pipes import PipeTask
from ascend_lang.emulator.execution import copies
from ascend_lang.emulator.execution.copies import FAR_ADDRESS
from ascend_lang.emulator.execution.core import PlainCore
from ascend_lang.emulator.execution.events import EventLog
from ascend_lang.emulator.execution.launch import CoreBarrier, Device
from ascend_lang.emulator.execution.scalar_access import ScalarAccess
from ascend_lang.emulator.execution.simd.interpreter import interpret
from ascend_lang.emulator.execution.simt.task import SimtTask
from ascend_lang.emulator.execution.translate import places
from ascend_lang.emulator.fast.attempt import Attempt
from ascend_lang.emulator.fast.bail_out import BailOut, Split
from ascend_lang.emulator.fast.event_logs import RowLogs
from ascend_lang.emulator.fast.masks import MaskedGroup, Parked
from ascend_lang.emulator.fast.narrowing import EVERYTHING, GroupMemory, Spans, narrowed, spans_of
from ascend_lang.emulator.fast.order import RowOrder
from ascend_lang.emulator.fast.plans.cache import agreed_argument
from ascend_lang.emulator.fast.plans.formulas import Evaluation
from ascend_lang.emulator.fast.ragged_copies import RaggedCopy
from ascend_lang.emulator.fast.rows import (
    Diverges,
    PerRow,
    Rows,
    agreed,
    as_array,
    bounds_of,
    current,
    from_elements,
    in_one_buffer,
    objects,
    per_row,
    spread,
)
from ascend_lang.emulator.fast.scalar_runs import ScalarRuns
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.ir import tree
from ascend_lang.emulator.machine import (
    Argument,
    Border,
    Buffer,
    BufferPointer,
    CopyShape,
    Padding,
    SyncKind,
    Waiting,
)
from ascend_lang.emulator.scalars import Change, IntegerValue, Result, ScalarValue, Symbolic
from ascend_lang.emulator.source import SourceError
from ascend_lang.emulator.values import Array, Bytes, Integers
from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.hardware.target import Memory, Pipe

# After so many values with no copy or vector call between, so few cores had better run one by one.
# The second pair costs little, and finds a loop that never ends much sooner.
_LONG_SCALAR_RUNS = ((2000, 12), (100_000, 72))
_MAX_THREAD_LOG = 1 << 23  # addresses; checking one takes about 80 bytes


def _by_class(method: Callable[..., Result]) -> Callable[..., Result]:
    """A method of the plain core, for operands that may differ between rows."""

    def for_each_class(core: "RowCore", *operands: Any, **named: Any) -> Result:
        if core.everyone.count == 1:
            return method(core, *operands, **named)
        return core.by_class(lambda: method(core, *map(in_one_buffer, operands), **named))

    return for_each_class


class _BoundedThreadTask(SimtTask):
    def count(self, addresses: int) -> None:
        super().count(addresses)
        if self.unrecorded > _MAX_THREAD_LOG and len(self.host.core_ids) > 1:
            remedy = "give each call of the threads less work, or put barriers in it"
            raise BailOut("checking the threads of all cores at once takes too much memory", remedy)


class RowCore(PlainCore, MaskedGroup):
    thread_task = _BoundedThreadTask

    def __init__(self, attempt: Attempt, device: Device, blocks: tuple[int, ...]) -> None:
        PlainCore.__init__(self, attempt.launch, interpret, device, blocks)
        MaskedGroup.__init__(self, len(blocks))
        self.attempt = attempt
        self.memories = {name: GroupMemory.empty(len(blocks)) for name in self.memories}
        self.order = RowOrder(
            self.target.pipes, self.everyone, self.rules.ignore, attempt.precision
        )
        self.pipes = self.order  # type: ignore[assignment]
        self.scalars = ScalarRuns(self)
        self.logs = RowLogs(len(blocks))
        self.written = dict.fromkeys(self.memories, 0)  # bytes, as bits; see tile_loops.py
        self.all_ids = self.core_ids
        self._logged_steps = 0
        self._parted = np.zeros(len(blocks) - 1, np.bool_)  # whether each row has left the next
        self.classes = 0  # how often only some rows have been active

    def run(self, *arguments: Argument) -> Waiting:
        try:
            yield from self._code()(self, *arguments) or ()
            self.check_accesses()
            self.finish()
        except Diverges as divergence:
            self._parted[self.active.index[:-1][np.diff(divergence.labels) != 0]] = True
            raise self._located(Split("cores need different values here")) from None
        except BailOut as bail_out:
            raise self._located(bail_out) from None
        except Fault as fault:
            self._blame(fault)
            raise

    def _blame(self, fault: Fault) -> None:
        try:
            self.check_accesses()  # an earlier race comes first
        finally:
            if self.order.racing is not None:
                self.attempt.culprits.are(self.all_ids[self.order.racing])
        if fault.code != "race":  # which may be found after other rows have become active
            self.attempt.culprits.are_among(self.core_ids)

    def _located(self, bail_out: BailOut) -> BailOut:
        bail_out.location = bail_out.location or self.at
        self.attempt.cuts = {self.blocks[row + 1] for row in np.flatnonzero(self._parted)}
        return bail_out

    def _code(self) -> Callable[..., Waiting | None]:
        try:
            return self.attempt.compiled.translator.function(self.launch.entry.function)[0]
        except SourceError:  # with masks, the code nests more deeply than Python allows
            raise BailOut("its branches nest too deeply", "use fewer `elif`s in a row") from None

    def event_logs(self) -> list[EventLog]:
        self.log_events()
        return self.logs.by_block(self.blocks)

    def pause(self) -> None:
        """`steps` counts what any row has run, so with masks it is only an upper bound."""
        if self.classes and self.steps + self.vector_steps > self.rules.step_limit:
            raise Split("a core may have reached the step limit")
        rows = self.active.count
        if any(self.arrays_made > made and rows <= most for made, most in _LONG_SCALAR_RUNS):
            mask = self.active.mask()
            self._parted |= mask[1:] | mask[:-1]
            raise Split("a long scalar loop is quicker that way", "use a vector function")
        super().pause()

    # Masks

    @property
    def settings(self) -> tuple[Any, ...]:
        return self.control, self.atomic, self.special.copy()

    @settings.setter
    def settings(self, settings: tuple[Any, ...]) -> None:
        self.control, self.atomic, self.special = settings

    @property
    def effects(self) -> int:
        return self.order.tick

    def activate(self, rows: Rows) -> None:
        self.scalars.close()
        self.log_events()
        super().activate(rows)
        self.order.activate(rows)
        self.classes += self.is_masked
        self.core_ids = self.all_ids[rows.index]

    def park(self, parked: Parked, staying: Array | None = None) -> None:
        super().park(parked, staying)
        mask = self.active.mask()
        self._parted |= mask[1:] != mask[:-1]
        self.order.is_exact = False

    def count_batch(self, batch: "RowCore", chunks: int) -> None:
        """Add the steps, instructions and events of some chunks of a loop."""
        self.log_events()
        self._logged_steps = self.steps = self.steps + chunks * batch.steps
        self.vector_steps += chunks * batch.vector_steps
        self.classes += batch.classes
        self.instructions.update(batch.instructions)
        if self.events is not None:
            batch.log_events()
            self.logs.add_batch(self.active, batch.logs)

    def log_events(self) -> None:
        """Give the events so far to the active rows."""
        if self.events is not None:
            self.logs.add(self.active, self.events, self._logged_steps, self.steps)
            self.events, self._logged_steps = [], self.steps

    def _narrowed(
        self, name: Memory, read: Spans, written: Spans, rows: slice = slice(None)
    ) -> AbstractContextManager[None]:
        """Around a use of a memory by the active rows, or by a slice of them."""
        if len(index := self.active.index[rows]) == self.everyone.count:
            return nullcontext()
        return narrowed(self.memories, name, index, read, written, self.attempt.scratch)

    def _reserve(self, name: Memory, end: int) -> None:
        size = self.target.memories[name].bytes
        assert size is not None
        self.memories[name].reserve(min(end, size))

    # Scalars that differ between the rows

    @property
    def block_index(self) -> IntegerValue:
        return per_row(self, self.core_ids - self.device.first_core_id)

    def on_each_core(self, value: Result | Symbolic) -> list[Result | Symbolic]:
        return spread(value, self.active.count)

    def _agreed(self, value: ScalarValue) -> ScalarValue:
        return agreed(value)

    def _addresses(self, pointer: BufferPointer) -> Integers:
        address = current(self._concrete_if_local(pointer).address)
        low, high = bounds_of(address) or (0, FAR_ADDRESS)
        if max(-low, high) >= FAR_ADDRESS:
            return super()._addresses(pointer)
        return (
            address.values if isinstance(address, PerRow) else np.full(self.active.count, address)
        )

    def check_range(
        self, axis: tree.Axis, start: IntegerValue, length: IntegerValue, size: IntegerValue
    ) -> IntegerValue:
        if type(start) is int is type(length) is type(size) and 0 <= start <= size - length:
            return start
        starts, lengths, sizes = (bounds_of(current(x)) for x in (start, length, size))
        if starts and lengths and sizes and starts[0] >= 0 and starts[1] + lengths[1] <= sizes[0]:
            return start
        return self.by_class(super().check_range, axis, start, length, size)

    execute = _by_class(PlainCore.execute)
    check = _by_class(PlainCore.check)
    declare = _by_class(PlainCore.declare)
    gm_pointer_at = _by_class(PlainCore.gm_pointer_at)
    mark_undefined = _by_class(PlainCore.mark_undefined)
    read = _by_class(PlainCore.read)
    write = _by_class(PlainCore.write)
    run_threads = _by_class(PlainCore.run_threads)
    vector_results = _by_class(PlainCore.vector_results)

    # Scalar loads and stores. Most of them go to `scalars` instead.

    def holds(self, buffer: Buffer) -> bool:
        """Whether all of a buffer lies inside its memory."""
        return buffer.start >= 0 and buffer.end <= (self.target.memories[buffer.memory].bytes or 0)

    def scalar_task(self, buffer: Buffer, write: bool, is_on_tensors: bool) -> PipeTask:
        """Issue the first of a run of scalar accesses."""
        task = self.pipes.issue(Pipe.S, self.at)
        if is_on_tensors and self.launch.entry.auto_syncs:
            return self._auto_synced(task, buffer, write)
        return task

    log_load = PlainCore._log_load

    def _read(self, access: ScalarAccess) -> ScalarValue:
        if self.is_local(access.buffer):
            with self._around(access):
                return per_row(self, objects(access.read()))
        elements, origins = access.read_all()
        if origins is None:
            return from_elements(self, elements)
        return per_row(self, objects(access.scalars(elements, origins)))

    def _write(self, access: ScalarAccess, value: ScalarValue) -> None:
        if not self.is_local(access.buffer):
            return super()._write(access, value)
        with self._around(access):
            return super()._write(access, value)

    def _flush(self, buffer: Buffer | None, addresses: Integers | None) -> None:
        self.scalars.close()
        super()._flush(buffer, addresses)

    def discard_cache(self) -> None:
        self.scalars.close()
        super().discard_cache()

    def _around(self, access: ScalarAccess) -> AbstractContextManager[None]:
        self.scalars.close()
        start = int(access.addresses[0])
        spans = [(max(start, 0), max(start + access.element.bytes, 0))]
        self._reserve(access.buffer.memory, spans[0][1])
        return self._narrowed(access.buffer.memory, spans, spans)

    # Copies and vector functions

    def _mark_undefined(self, buffer: Buffer, start: int, end: int) -> None:
        self.scalars.close()
        memory, origin = self.memories[buffer.memory], self.origins.leftover(buffer.name, self.at)
        memory.reserve(end)
        if isinstance(memory, GroupMemory) and self.is_masked:
            memory.mark_undefined(self.active.index, slice(start, end), origin)
        else:
            memory.shadow[:, start:end] = origin
        self.written[buffer.memory] |= (1 << end) - (1 << start)

    def copy(self, target: BufferPointer, source: BufferPointer, shape: CopyShape) -> None:
        if any(isinstance(field, Symbolic) for field in shape):
            if self.attempt.may_overstate and (
                ragged := RaggedCopy.of(self, target, source, shape)
            ):
                self.arrays_made = 0
                return ragged.run()
            rows, row_bytes, target_pitch, source_pitch = map(int, shape[:4])
            shape = CopyShape(rows, row_bytes, target_pitch, source_pitch, *shape[4:])
        return super().copy(target, source, shape)

    def _copy(
        self, target: copies.Rows, source: copies.Rows, padding: Padding | Border | None
    ) -> None:
        self.scalars.close()
        self.arrays_made = 0
        with ExitStack() as stack:
            for name, read, written in spans_of(target, source, padding) if self.is_masked else ():
                self._reserve(name, max(end for _, end in [*read, *written]))
                stack.enter_context(self._narrowed(name, read, written))
            try:
                super()._copy(target, source, padding)
            except Fault as fault:
                self.attempt.culprits.find_in_copy(self, fault, target, source)
                raise

    def run_vector(self, function: Callable[..., None], *arguments: Argument) -> None:
        self.scalars.close()
        self.arrays_made = 0
        self.by_class(self._run_class, function, Evaluation(self, arguments))

    def _run_class(self, function: Callable[..., None], scalars: Evaluation) -> None:
        call, outcome = self.attempt.plan_for(self, function, scalars)
        if isinstance(outcome, BailOut):
            return self._interpret(function, scalars.arguments, outcome)
        plan, summary = outcome
        count, at_once = self.active.count, plan.cores_at_once
        inputs = plan.inputs(scalars, count)
        self.ub.reserve(plan.end)
        for rows in (slice(first, first + at_once) for first in range(0, count, at_once)):
            with self._narrowed(Memory.UB, plan.spans, plan.written, rows):
                plan.run(self.ub, inputs, rows)
        return self.log_vector_call(call, summary)

    def _interpret(
        self, function: Callable[..., None], arguments: Sequence[Argument], reason: BailOut
    ) -> None:
        if self.active.count > 1:
            raise Diverges(self.active.index)
        self.attempt.note_interpreted(reason, self.at)
        with self._narrowed(Memory.UB, EVERYTHING, EVERYTHING):
            call, summary = interpret(self, function, list(map(agreed_argument, arguments)))
        self.log_vector_call(call, summary)

    def _run_threads(
        self, function: tree.Function, shape: tuple[int, int, int], arguments: Sequence[Argument]
    ) -> None:
        self.scalars.close()
        self.arrays_made = 0
        arrays = [places.map_scalars(as_array, argument) for argument in arguments]
        blocks, self.blocks = (
            self.blocks,
            tuple((self.core_ids - self.device.first_core_id).tolist()),
        )
        self.ub.reserve(self.ub.declared_end)
        try:
            with self._narrowed(Memory.UB, EVERYTHING, EVERYTHING):
                super()._run_threads(function, shape, arrays)
        finally:
            self.blocks = blocks

    # Order between pipes and between cores

    def log_local(self, task: PipeTask, memory: Memory, footprints: Sequence[Footprint]) -> None:
        for footprint in footprints if self._is_on_tensors else ():
            task = self._auto_synced(task, footprint.buffer, footprint.write)
        self.record(task, memory, footprints)

    def record(self, task: PipeTask, memory: Memory, footprints: Sequence[Footprint]) -> None:
        self.order.record(task, footprints)
        for footprint in footprints:
            if footprint.write:
                self.written[memory] |= footprint.bytes.bits_from(0)

    def log_gm(
        self, task: PipeTask, buffer: Buffer, kind: Kind, region: Region, by: Integers | None = None
    ) -> None:
        if self.scalars.is_in_gm:
            self.scalars.close()
        super().log_gm(task, buffer, kind, region, by)

    def check_accesses(self) -> None:
        self.scalars.close()
        self.order.check_pending()

    def _auto_synced(self, task: PipeTask, buffer: Buffer, write: bool) -> PipeTask:
        synced = super()._auto_synced(task, buffer, write)
        if synced is not task and not self.order.is_exact:
            raise Split("cores may need different automatic flags")
        return synced

    def hold_for(self, waiting: Pipe, awaited: Pipe) -> None:
        self.scalars.close()
        super().hold_for(waiting, awaited)

    def synchronise(
        self, kind: SyncKind, pipe: Pipe | None, number: int = 0, target: Pipe | None = None
    ) -> None:
        self.scalars.close()
        if self.is_masked and kind.startswith("cross-core"):
            raise Split("only some cores reach a barrier on this line")
        super().synchronise(kind, pipe, number, target)

    # What depends on the order of cores. The plain executor runs them one after another.

    def update(self, pointer: BufferPointer, element: ElementType, change: Change) -> ScalarValue:
        if self.attempt.strategy.batches_cores:
            remedy = "use an atomic copy, or an atomic in threads whose result is not used"
            raise BailOut("the result of a scalar atomic depends on the order of cores", remedy)
        return super().update(pointer, element, change)

    def store_gm(self, buffer: Buffer, region: Region, data: Bytes) -> None:
        """A float sum depends on its order, so between barriers the blocks must add in turn."""
        if self.atomic and self.atomic[1].is_float and self.attempt.strategy.batches_cores:
            last = self.attempt.last_float_update
            if last.get(buffer.allocation, 0) > self.core_ids[0]:
                remedy = "add up each core's share in the UB, and update GM once"
                raise BailOut("cores take turns at atomic updates of floats", remedy)
            last[buffer.allocation] = int(self.core_ids[-1])
        super().store_gm(buffer, region, data)

    def _depart(self, barrier: CoreBarrier, pipe: Pipe) -> None:
        if not barrier.departed:
            self.attempt.last_float_update.clear()
        super()._depart(barrier, pipe)

    def _check_order(self, access: GmAccess, buffer: Buffer) -> None:
        self._gm_access = access
        super()._check_order(access, buffer)

    def _report_gm_race(
        self, task: PipeTask, buffer: Buffer, kind: Kind, earlier: Conflict
    ) -> None:
        self.attempt.culprits.find_in_race(self._gm_access, earlier)
        super()._report_gm_race(task, buffer, kind, earlier)
        if self.attempt.strategy.batches_cores:
            raise BailOut(
                "an ignored race on GM makes the order of cores matter", "remove the race"
            )
