"""A core as scalar code sees it (see `machine.Core`)."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ascend_lang.emulator.checks import bounds
from ascend_lang.emulator.checks.undefined import Origin
from ascend_lang.emulator.execution import copies as transfers
from ascend_lang.emulator.execution import scalar_access, vector_calls
from ascend_lang.emulator.execution.copies import GmRows, UbRows
from ascend_lang.emulator.execution.events import Copy, Sync
from ascend_lang.emulator.execution.launch import Device, Launch, Meeting, Wait
from ascend_lang.emulator.execution.processor import STEPS_PER_CALL
from ascend_lang.emulator.execution.state import Gang, Touch
from ascend_lang.emulator.execution.translate import places
from ascend_lang.emulator.fast import per_core as lockstep
from ascend_lang.emulator.ir import tree
from ascend_lang.emulator.machine import AtomicOperation, Buffer, Padding, Pipe, Pointer, Waiting
from ascend_lang.emulator.ops.control import GLOBAL_SATURATION
from ascend_lang.emulator.scalars import lift
from ascend_lang.hardware.chip import UB_PHYSICAL_BYTES, UB_SIMD_BYTES, UB_SIMT_BYTES
from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.hardware.programming_model import BLOCK_BYTES
from ascend_lang.hardware.target import KIB

_SYNC_ALL_FLAG = 14  # the cross-core flag that the vendor's SyncAll uses


class Core(Gang):
    def __init__(self, launch: Launch, device: Device, members: tuple[int, ...]) -> None:
        super().__init__(launch, device, members)
        self.control: Any = GLOBAL_SATURATION  # the documented default
        self.atomic: tuple[AtomicOperation, ElementType] | None = None
        self.special: dict[str, int] = {}

    def declare(self, name: str, address: Any, size: Any, element_bytes: int) -> Pointer:
        """A buffer in UB. With no size, it is the dynamic region."""
        start, limit = int(address), UB_SIMT_BYTES if self.launch.entry.uses_simt else UB_SIMD_BYTES
        buffer = Buffer(name, start, limit - start if size is None else int(size), element_bytes)
        end = start + buffer.size
        if start % BLOCK_BYTES:
            self.report(bounds.misaligned(buffer, start, BLOCK_BYTES))
        if start < 0 or end > limit:
            bounds.require_in_ub(f"`{name}` takes up", buffer, start, end)
            self.launch.warnings[
                f"{self.at.file}:{self.at.line}: `{name}` reaches into the last "
                f"{(UB_PHYSICAL_BYTES - limit) // KIB} KiB of UB, which are reserved"
            ] = None
        self.ub.expected = max(self.ub.expected, end)
        return Pointer(buffer, start)

    def mark_undefined(self, pointer: Pointer, size: Any) -> None:
        buffer, start, size = pointer.buffer, int(pointer.address), int(size)
        if self.catching_up():
            return
        start, end = max(start, buffer.start), min(start + size, buffer.start + buffer.size)
        if start < end:
            self.ub.reserve(end)
            origin = Origin(f"what an earlier tile or buffer left in `{buffer.name}`", self.at)
            self.ub.shadow[:, start:end] = self.origins.number(origin)
            if self.pattern is not None:
                self.pattern.append(Touch(None, True, start, (1 << end - start) - 1))

    def copy(
        self,
        target: Pointer,
        source: Pointer,
        rows: int,
        row_bytes: int,
        target_pitch: int,
        source_pitch: int,
        padding: Padding | None = None,
    ) -> None:
        rows, row_bytes = int(rows), int(row_bytes)
        pitches = int(target_pitch), int(source_pitch)
        target, source = self._settled(target), self._settled(source)
        into, out_of = (
            UbRows(buffer, address, rows, row_bytes, pitch)
            if buffer.memory is None
            else GmRows(buffer, lockstep.addresses(self, address), pitch)
            for (buffer, address), pitch in zip((target, source), pitches, strict=True)
        )
        if self.catching_up() or rows <= 0 or row_bytes <= 0:
            return
        match into, out_of:
            case UbRows(), GmRows():
                pipe = Pipe.MTE2
                transfers.copy_in(self, into, out_of, padding)
            case GmRows(), UbRows():
                pipe = Pipe.MTE3
                self.changes += 1
                transfers.copy_out(self, into, out_of, self.atomic)
            case UbRows(), UbRows():
                pipe = Pipe.V
                transfers.copy_within(self, into, out_of)
            case _:
                raise AssertionError("the chip has no copy from GM to GM")
        self.launch.progress.copied_bytes += len(self.members) * rows * row_bytes
        if self.events is not None:
            in_ub = source.buffer if pipe is Pipe.MTE3 else target.buffer
            self.events.append(Copy(self.steps, self.at, pipe, rows, row_bytes, in_ub))

    def read(self, pointer: Pointer, element: ElementType) -> Any:
        self.steps += STEPS_PER_CALL
        self.before_reading()
        buffer, address = self._settled(pointer)
        addresses = lockstep.addresses(self, address).tolist()
        if self.catching_up():
            return self.recall()
        return self.remember(scalar_access.read(self, buffer, addresses, element))

    def read_volatile(self, pointer: Pointer, element: ElementType) -> Any:
        if not self.launch.polls or self.watched is not None:
            return self.read(pointer, element)
        with self.polling():
            return self.read(pointer, element)

    def write(self, pointer: Pointer, element: ElementType, value: Any) -> None:
        self.steps += STEPS_PER_CALL
        buffer, address = self._settled(pointer)
        addresses = lockstep.addresses(self, address).tolist()
        if not self.catching_up():
            self.changes += 1
            scalar_access.write(self, buffer, addresses, element, lockstep.spread(self, value))

    def read_uncached(self, pointer: Pointer, element: ElementType) -> Any:
        return self.read(pointer, element)

    def write_uncached(self, pointer: Pointer, element: ElementType, value: Any) -> None:
        self.write(pointer, element, value)

    def pointer_at(self, number: Any) -> Pointer:
        """The GM pointer that an integer stands for."""
        return places.gm_pointer(self.device.tensors, number)

    def update(
        self, pointer: Pointer, element: ElementType, change: Callable[..., Any], *operands: Any
    ) -> Any:
        buffer, address = pointer.buffer, int(pointer.address)
        return scalar_access.update(
            self, buffer, address, element, lambda old: lift(change, old, *operands)
        )

    def _settled(self, pointer: Pointer) -> Pointer:
        """Cores stay together whatever their GM addresses, but must agree on those in UB."""
        return pointer if pointer.buffer.memory else Pointer(pointer.buffer, int(pointer.address))

    def run_vector(self, function: Callable[..., None], *arguments: Hashable) -> None:
        vector_calls.run_simd(self, function, arguments, int(self.control), self.special)

    def run_threads(
        self, function: tree.Function, threads: tuple[Any, ...], *arguments: Any
    ) -> None:
        vector_calls.run_simt(self, function, threads, arguments, int(self.control))

    def set_flag(self, source: Pipe, target: Pipe, flag: int) -> None:
        flag = int(flag)
        if self._synchronises("set", source, target, flag):
            self.pipes.set_flag(source, target, flag, self.at, self.report)

    def wait_flag(self, source: Pipe, target: Pipe, flag: int) -> None:
        flag = int(flag)
        if self._synchronises("wait", source, target, flag):
            self.pipes.wait_flag(source, target, flag, self.report)

    def pipe_barrier(self, pipe: Pipe | None) -> None:
        if self._synchronises("barrier", pipe, None, 0):
            self.pipes.barrier(pipe)

    def lock(self, pipe: Pipe, mutex: int) -> None:
        mutex = int(mutex)
        if self._synchronises("lock", pipe, None, mutex):
            self.pipes.lock(pipe, mutex, self.at, self.report)

    def unlock(self, pipe: Pipe, mutex: int) -> None:
        mutex = int(mutex)
        if self._synchronises("unlock", pipe, None, mutex):
            self.pipes.unlock(pipe, mutex, self.report)

    def sync_all(self) -> Waiting:
        self.pipe_barrier(None)
        self.cross_core_set(Pipe.MTE3, _SYNC_ALL_FLAG)
        yield from self.cross_core_wait(_SYNC_ALL_FLAG)

    def cross_core_set(self, pipe: Pipe, flag: int) -> None:
        flag = int(flag)
        if not self._synchronises("arrive", pipe, None, flag):
            return
        meeting = self._meeting(flag, self.arrivals[flag])
        self.arrivals[flag] += 1
        meeting.arrived.update(self.members)
        clocks = self.pipes.drained(pipe).shared(self.agents.tolist(), self.launch.agent_count)
        np.maximum(meeting.clocks, clocks, out=meeting.clocks)

    def cross_core_wait(self, flag: int) -> Waiting:
        flag, blocks = int(flag), self.device.blocks
        if not self._synchronises("gather", None, None, flag):
            return
        use = self.departures[flag]
        self.departures[flag] += 1
        meeting = self._meeting(flag, use)
        yield Wait(lambda: len(meeting.arrived) == blocks, "waits at a barrier over all cores")
        self.pipes.learn_shared(Pipe.S, meeting.clocks, int(self.agents[0]))
        if not meeting.left:
            self.device.last_adder.clear()
        meeting.left += len(self.members)
        if meeting.left == blocks:
            del self.device.meetings[flag, use]

    def _meeting(self, flag: int, use: int) -> Meeting:
        meetings = self.device.meetings
        if (flag, use) not in meetings:
            meetings[flag, use] = Meeting(np.zeros((self.launch.agent_count, len(Pipe)), np.int64))
        return meetings[flag, use]

    def _synchronises(self, kind: Any, pipe: Pipe | None, target: Pipe | None, number: int) -> bool:
        if self.catching_up():
            return False
        if self.pattern is not None:
            self.pattern.append((kind, pipe, target, number))
        if self.events is not None:
            self.events.append(Sync(self.steps, self.at, kind, pipe, target, number))
        return True

    @contextmanager
    def polling(self) -> Iterator[list[Hashable]]:
        """Inside, reads of GM wait for other cores' flags. Yields the loop's memory for `poll`."""
        outer, self.watched = self.watched, {}
        try:
            yield [None]
        finally:
            self.watched = outer

    def poll(self, previous: list[Hashable], variables: list[Any]) -> Waiting:
        """End a trip of a polling loop. If the next would be the same, wait until GM changes."""
        watched, self.watched = self.watched, {}
        state = (self.changes, lockstep.fingerprint(variables))
        repeats, previous[0] = state == previous[0], state
        if not (watched and repeats):
            yield None
            return
        names = ", ".join(f"`{memory.name}`" for memory in watched)
        yield Wait(
            lambda: any(memory.version != seen for memory, seen in watched.items()),
            f"polls {names} for a value that no core is going to store",
        )
