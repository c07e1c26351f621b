"""The plain core: what scalar code can ask of the machine (see `machine.Core`).

An effect that has symbolic operands comes in two parts. The public method turns those into numbers,
and a protected one makes the effect. Subclasses override the second part.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np

from ascend_lang.emulator import machine
from ascend_lang.emulator.checks.coherence_reports import (
    discarded_store,
    early_discard,
    unfinished_work,
)
from ascend_lang.emulator.checks.cross_core import misused_flag
from ascend_lang.emulator.checks.gm_races import Region
from ascend_lang.emulator.execution import copies, events
from ascend_lang.emulator.execution.copies import FAR_ADDRESS, GmRows, LocalRows, Rows
from ascend_lang.emulator.execution.gm_caches import PollingLoop, line_of
from ascend_lang.emulator.execution.launch import CoreBarrier, Device, LaunchState, Wait
from ascend_lang.emulator.execution.processor import STEPS_PER_CALL, VectorCall
from ascend_lang.emulator.execution.scalar_access import ScalarAccess
from ascend_lang.emulator.execution.simd.dry_run import LivenessProbe
from ascend_lang.emulator.execution.simd.interpreter import passed
from ascend_lang.emulator.execution.simd.summary import Summary
from ascend_lang.emulator.execution.simt import entry as simt
from ascend_lang.emulator.execution.simt.flow_graph import GraphBuilder
from ascend_lang.emulator.execution.simt.task import SimtTask
from ascend_lang.emulator.execution.state import CoreState
from ascend_lang.emulator.execution.translate import places
from ascend_lang.emulator.execution.watching import WatchingBuilder
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.ir import tree
from ascend_lang.emulator.machine import (
    Argument,
    Border,
    Buffer,
    BufferPointer,
    Padding,
    SyncKind,
    Waiting,
)
from ascend_lang.emulator.scalars import Change, IntegerValue, ScalarValue, Symbolic, fingerprint
from ascend_lang.emulator.values import Integers
from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.hardware.target import Memory, Pipe

# Runs a SIMD function on a core's UB. `interpret` is the plain one.
SimdRunner: TypeAlias = Callable[
    [CoreState, Callable[..., None], Sequence[Argument]], tuple[VectorCall, Summary]
]


class PlainCore(CoreState):
    thread_task = SimtTask

    def __init__(
        self, launch: LaunchState, run_simd: SimdRunner, device: Device, blocks: tuple[int, ...]
    ) -> None:
        super().__init__(launch, device, blocks)
        self._run_simd = run_simd
        self.arrivals: Counter[int] = Counter()  # at barriers over all cores, by cross-core flag
        self.departures: Counter[int] = Counter()

    @property
    def block_index(self) -> IntegerValue:
        return self.blocks[0]

    @property
    def block_count(self) -> int:
        return self.device.blocks

    def print(self, text: str | Symbolic) -> None:
        self.output(text)

    def run(self, *arguments: Argument) -> Waiting:
        yield from self.launch.entry.run(self, *arguments) or ()
        self.finish()

    def finish(self) -> None:
        """The kernel has returned."""
        if fault := self.pipes.end():
            self.report(fault)
        if self.launch.entry.has_static_tensors and (busy := self.pipes.busy_pipes()):
            self.launch.warn(unfinished_work(busy, self.launch.entry.function.location))
        for flag in self.arrivals - self.departures:
            reason = f"a core ends without waiting for cross-core flag {flag}, which stays raised"
            remedy = "on every core, give each CrossCoreSetFlag its CrossCoreWaitFlag"
            self.warn("unpaired-flag", reason, remedy)
        if self.events is not None:
            self.events.append(events.SyncEvent(self.steps, self.at, "end"))
            self.launch.instructions.update(self.instructions)
            self.device.logs += self.event_logs()

    def event_logs(self) -> list[events.EventLog]:
        return [events.EventLog(self.blocks, self.events or [])]

    # Calls on tensors, which the vendor's compiler orders against their scalar accesses

    def execute_on_tensors(self, node: tree.Intrinsic, *operands: Any) -> Any:
        return self.on_tensors(self.execute, node, *operands)

    def read_element(self, pointer: BufferPointer, element: ElementType) -> ScalarValue:
        return self.on_tensors(self.read, pointer, element)

    def write_element(
        self, pointer: BufferPointer, element: ElementType, value: ScalarValue
    ) -> None:
        self.on_tensors(self.write, pointer, element, value)

    # Buffers and pointers

    def mark_undefined(self, pointer: BufferPointer, size: IntegerValue) -> None:
        buffer, start = pointer.buffer, int(pointer.address)
        start, end = max(start, buffer.start), min(start + int(size), buffer.end)
        if start < end:
            self._mark_undefined(buffer, start, end)

    def _mark_undefined(self, buffer: Buffer, start: int, end: int) -> None:
        memory = self.memories[buffer.memory]
        memory.reserve(end)
        memory.shadow[:, start:end] = self.origins.leftover(buffer.name, self.at)

    def _concrete_if_local(self, pointer: BufferPointer) -> BufferPointer:
        """Only an address in GM may differ along the axis of cores."""
        buffer, address = pointer
        return BufferPointer(buffer, int(address)) if self.is_local(buffer) else pointer

    def _addresses(self, pointer: BufferPointer) -> Integers:
        """A pointer's address on each core."""
        each = map(int, self.on_each_core(self._concrete_if_local(pointer).address))
        return np.array([min(max(own, -FAR_ADDRESS), FAR_ADDRESS) for own in each])

    # Copies

    def copy(self, target: BufferPointer, source: BufferPointer, shape: machine.CopyShape) -> None:
        rows, row_bytes, *pitches, padding, loops = shape
        if not (rows and row_bytes and all(loop.trips for loop in loops)):
            return
        into_loops = tuple((loop.trips, loop.target_step) for loop in loops)
        out_of_loops = tuple((loop.trips, loop.source_step) for loop in loops)
        pointers = self._concrete_if_local(target), self._concrete_if_local(source)
        into, out_of = (
            LocalRows(pointer.buffer, int(pointer.address), rows, row_bytes, pitch, own)
            if self.is_local(pointer.buffer)
            else GmRows(pointer.buffer, self._addresses(pointer), pitch, own)
            for pointer, pitch, own in zip(
                pointers, pitches, (into_loops, out_of_loops), strict=True
            )
        )
        self._copy(into, out_of, padding)

    def _copy(self, target: Rows, source: Rows, padding: Padding | Border | None) -> None:
        route = copies.route_of(self, target, source)
        task = self.pipes.issue(route.pipe, self.at)
        match target, source:
            case LocalRows() as local, GmRows():
                copies.copy_in(self, task, target, source, padding)
            case GmRows(), LocalRows() as local:
                copies.copy_out(self, task, target, source)
            case LocalRows() as local, LocalRows():
                copies.copy_within(self, task, target, source)
            case _:
                raise AssertionError("one side of a copy is always in the core's own memory")
        self.launch.progress.copied_bytes += len(self.core_ids) * local.nest.size
        if self.events is not None:
            other = source if local is target else target
            self.events.append(copies.event_of(self, route, local, other))

    def discard_nd_cache(self) -> None:
        self.caches.n_dimensional.empty(self.core_ids)

    # Scalar loads and stores. They use GM itself, and only the checks know of the cache.

    def read(
        self, pointer: BufferPointer, element: ElementType, cached: bool = True
    ) -> ScalarValue:
        self.steps += STEPS_PER_CALL
        addresses = self._addresses(pointer)
        self._log_load(pointer.buffer, addresses, cached)
        return self._read(ScalarAccess(self, pointer.buffer, addresses, element, cached))

    def _log_load(self, buffer: Buffer, addresses: Integers, cached: bool) -> None:
        """A polling loop's loads are left out: their number depends on the schedule."""
        if self.events is not None and self.watched is None and not self.is_local(buffer):
            load = buffer.allocation, cached, addresses, self.core_ids
            self.events.append(events.LoadEvent(self.steps, self.at, *load))

    def _read(self, access: ScalarAccess) -> ScalarValue:
        return access.read()[0]

    def read_volatile(self, pointer: BufferPointer, element: ElementType) -> ScalarValue:
        """Outside a polling loop, it may still be the first look at a flag."""
        if not self.launch.entry.polls or self.watched is not None:
            return self.read(pointer, element)
        with self.polling(invalidates=True):
            self.leave_polling()
            return self.read(pointer, element)

    def write(
        self, pointer: BufferPointer, element: ElementType, value: ScalarValue, cached: bool = True
    ) -> None:
        self.steps += STEPS_PER_CALL
        addresses = self._addresses(pointer)
        self._write(ScalarAccess(self, pointer.buffer, addresses, element, cached), value)

    def _write(self, access: ScalarAccess, value: ScalarValue) -> None:
        access.write(self.on_each_core(value))

    def read_uncached(self, pointer: BufferPointer, element: ElementType) -> ScalarValue:
        return self.read(pointer, element, cached=False)

    def write_uncached(
        self, pointer: BufferPointer, element: ElementType, value: ScalarValue
    ) -> None:
        self.write(pointer, element, value, cached=False)

    def update(self, pointer: BufferPointer, element: ElementType, change: Change) -> ScalarValue:
        addresses = self._addresses(pointer)
        self._log_load(pointer.buffer, addresses, cached=False)
        return ScalarAccess(self, pointer.buffer, addresses, element).update(change)

    def flush(self, pointer: BufferPointer | None) -> None:
        if pointer is None:
            self._flush(None, None)
        else:
            self._flush(pointer.buffer, self._addresses(pointer))

    def _flush(self, buffer: Buffer | None, addresses: Integers | None) -> None:
        task = self.pipes.issue(Pipe.S, self.at)
        if buffer is None or addresses is None:
            self.loop.looks.clear()
            self.caches.flush_all(self.core_ids, task)
        else:
            self.loop.looks.pop(line_of(buffer.allocation.races, int(addresses[0])), None)
            self.caches.flush_lines(buffer.allocation.races, addresses, self.core_ids, task)

    def preload(self, pointer: BufferPointer) -> None:
        self._preload(pointer.buffer, self._addresses(pointer))

    def _preload(self, buffer: Buffer, addresses: Integers) -> None:
        task = self.pipes.issue(Pipe.S, self.at)._replace(is_cached=True)
        inside = (addresses >= 0) & (addresses < buffer.allocation.size)  # it is only a hint
        region = Region(addresses[inside], 1, 1, 0)
        self.caches.scalar.access(buffer.allocation.races, region, self.core_ids[inside], task)

    def discard_cache(self) -> None:
        for core_id in self.core_ids.tolist():
            for buffer, address, store in self.caches.dirty[core_id].values():
                self.report(buffer.pinpoint(discarded_store(buffer, store), address))
        if not self.pipes.is_settled:
            self.report(early_discard())
        self._flush(None, None)

    # Vector functions

    def run_vector(self, function: Callable[..., None], *arguments: Argument) -> None:
        self.log_vector_call(*self._run_simd(self, function, arguments))

    def log_vector_call(self, call: VectorCall, summary: Summary) -> None:
        self.log_local(self.pipes.issue(Pipe.V, self.at), Memory.UB, summary.footprints)
        self._count_vector_steps(summary.steps)
        if self.events is not None:
            size = summary.instructions.total()
            self.events.append(events.SimdEvent(self.steps, call, size, summary.scalars))
            for name, count in summary.instructions.items():
                self.instructions[name] += count * len(self.core_ids)

    def vector_results(self, function: Callable[..., None], *arguments: Argument) -> Any:
        """What a `__VEC_SCOPE__` leaves in outer scalars. No data decides those."""
        given = tuple(passed(places.map_scalars(self._agreed, each)) for each in arguments)
        return LivenessProbe(
            VectorCall(function, given, self.control, self.at), self.rules, ()
        ).results()

    def _agreed(self, value: ScalarValue) -> ScalarValue:
        """A scalar that is the same along the axis of cores."""
        return value

    def run_threads(
        self, function: tree.Function, threads: Sequence[IntegerValue], *arguments: Argument
    ) -> None:
        x, y, z = map(int, threads)
        self._run_threads(function, (x, y, z), arguments)

    def _run_threads(
        self, function: tree.Function, shape: tuple[int, int, int], arguments: Sequence[Argument]
    ) -> None:
        task = self.thread_task(self, function, shape)
        builder = WatchingBuilder if self.watch else GraphBuilder
        barriers, steps = simt.run(function, shape, arguments, task, builder)
        task.finish()
        self.launch.progress.copied_bytes += task.gm_bytes
        self.launch.thread_barriers += barriers
        self._count_vector_steps(steps)
        if self.events is not None and task.meter:
            self.events.append(task.meter.event(self.steps, self.at, function.name, self.blocks))

    def _count_vector_steps(self, steps: int) -> None:
        if self.launch.entry.may_not_end:  # a runaway loop must stop soon, however slow its trips
            self.checkpoint -= steps
            self.vector_steps += steps
        self.changes += 1
        self.launch.progress.update()

    # Order between pipes and between cores

    def synchronise(
        self, kind: SyncKind, pipe: Pipe | None, number: int = 0, target: Pipe | None = None
    ) -> None:
        if kind == "drain" and pipe:
            self.hold_for(Pipe.S, pipe)
            return
        if self.events is not None:
            self.events.append(events.SyncEvent(self.steps, self.at, kind, pipe, number, target))
        fault = None
        if kind == "set" and pipe and target:
            fault = self.pipes.set_flag(pipe, target, number, self.at)
        elif kind == "wait" and pipe and target:
            fault = self.pipes.wait_flag(pipe, target, number)
        elif kind == "barrier":
            self.pipes.barrier(pipe)
        elif kind == "data barrier":
            self.pipes.settle()
            self.unsettled = []
        elif kind == "lock" and pipe:
            fault = self.pipes.lock(pipe, number, self.at)
        elif kind == "unlock" and pipe:
            fault = self.pipes.unlock(pipe, number)
        elif kind == "acquire" and pipe:
            self.pipes.acquire(pipe, number)
        elif kind == "release" and pipe:
            self.pipes.release(pipe, number)
        elif kind == "cross-core set" and pipe:
            fault = self._arrive(pipe, number)
        if fault:
            self.report(fault)

    def cross_core_wait(self, flag: int, pipe: Pipe) -> Waiting:
        self.synchronise("cross-core wait", pipe, flag)
        use, blocks = self.departures[flag], self.device.blocks
        self.departures[flag] += 1
        barrier = self._barrier(flag, use)
        yield Wait(lambda: len(barrier.arrived) == blocks, "waits at a barrier over all cores")
        self._depart(barrier, pipe)
        if barrier.departed == blocks:
            del self.device.barriers[flag, use]

    def _arrive(self, pipe: Pipe, flag: int) -> Fault | None:
        barrier = self._barrier(flag, self.arrivals[flag])
        self.arrivals[flag] += 1
        self.log_overdue()
        barrier.arrived.update(self.blocks)
        clocks = self.pipes.drained(pipe).as_table(self.core_ids.tolist(), self.launch.core_count)
        np.maximum(barrier.clocks, clocks, out=barrier.clocks)
        return misused_flag(flag, self.arrivals[flag] - self.departures[flag])

    def _depart(self, barrier: CoreBarrier, pipe: Pipe) -> None:
        self.pipes.learn_table(pipe, barrier.clocks, self.core_id)
        barrier.departed += len(self.blocks)

    def _barrier(self, flag: int, use: int) -> CoreBarrier:
        barriers, shape = self.device.barriers, (self.launch.core_count, len(self.target.pipes) + 1)
        if (flag, use) not in barriers:
            barriers[flag, use] = CoreBarrier(np.zeros(shape, np.int64))
        return barriers[flag, use]

    @contextmanager
    def polling(self, invalidates: bool) -> Iterator[list[Hashable]]:
        """Around a polling loop, whose reads of GM acquire flags. Yields `previous` for `poll`."""
        outer = self.watched, self.loop
        self.watched, self.loop = {}, PollingLoop(invalidates)
        try:
            yield [None]
        finally:
            self.watched, self.loop = outer

    def leave_polling(self) -> None:
        """The loop has taken a branch that leaves it, so what it now reads is data."""
        self.loop.is_over = True

    def poll(self, previous: list[Hashable], variables: list[Argument]) -> Waiting:
        """End a trip of a polling loop, and give the other cores a turn.

        If the trip left the loop's variables and memory as the one before did, the next would do
        so too. The core then sleeps until something that it read has changed.
        """
        watched, self.watched = self.watched, {}
        state = (self.changes, fingerprint(variables))
        repeats, previous[0] = state == previous[0], state
        if not (watched and repeats):
            yield None
            return
        names = ", ".join(f"`{each.name}`" for each in watched)
        yield Wait(
            lambda: any(each.version != seen for each, seen in watched.items()),
            f"polls {names} for a value that no core is going to store",
        )
