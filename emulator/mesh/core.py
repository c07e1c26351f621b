"""A core that can copy into its peers' windows, and signal and wait through flags."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager

import numpy as np

from ascend_lang.emulator.checks import bounds
from ascend_lang.emulator.checks.coherence_reports import MISSING_FLUSH, stale_flag
from ascend_lang.emulator.checks.nests import offsets
from ascend_lang.emulator.checks.pipes import PipeTask
from ascend_lang.emulator.execution import copies, events
from ascend_lang.emulator.execution.copies import GmRows, LocalRows, Rows
from ascend_lang.emulator.execution.core import PlainCore, SimdRunner
from ascend_lang.emulator.execution.gm_caches import Line, line_of
from ascend_lang.emulator.execution.launch import Device
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.machine import Border, Buffer, BufferPointer, Padding
from ascend_lang.emulator.mesh.addresses import FLAGS, Mapped, not_a_copy, place_of
from ascend_lang.emulator.mesh.fabric import Fabric
from ascend_lang.emulator.mesh.receiver import Flag, Signal, WindowStore
from ascend_lang.emulator.scalars import IntegerValue, ScalarValue
from ascend_lang.emulator.source import Location
from ascend_lang.emulator.values import Integers
from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.hardware.target import Pipe


class MeshCore(PlainCore):
    """It sees a flag's values as late as the hardware may show them.

    It sees them one at a time, and the next only when it reads again. So a wait for the value 1
    orders nothing that came before the value 2, however far ahead the sender has run.

    A cached store to a flag is sent when its line is flushed. It carries the clock of the store,
    since the cache may evict the line sooner.
    """

    def __init__(
        self, fabric: Fabric, run_simd: SimdRunner, device: Device, blocks: tuple[int, ...]
    ) -> None:
        super().__init__(fabric.launch, run_simd, device, blocks)
        self._fabric, self._receiver = fabric, fabric.receivers[device.index]
        self._seen: dict[Flag, int] = {}  # how many of its signals
        self._read_by_loop: set[Flag] | None = None  # by the polling loop that is running
        self._copies: dict[int, dict[Location, PipeTask]] = {}  # the last, by device and line
        self._unsent = fabric.unsent[self.core_id] = {}
        self._cached_flags: dict[Line, set[Flag]] = {}  # those that it has read through its cache

    def gm_pointer_at(self, number: IntegerValue) -> BufferPointer:
        buffer = self._fabric.mapped(self.device.index, *place_of(int(number)))
        if buffer is None:
            return super().gm_pointer_at(number)
        return BufferPointer(buffer, int(number) - buffer.allocation.base)

    def _copy(self, target: Rows, source: Rows, padding: Padding | Border | None) -> None:
        match target, source:
            case GmRows(), LocalRows() if isinstance(target.buffer.allocation, Mapped):
                return self._send_each_trip(target, source)
            case LocalRows(), GmRows() if source.buffer in self._receiver.memory.windows:
                self._require_written(source, target)
        return super()._copy(target, source, padding)

    def _send_each_trip(self, target: GmRows, source: LocalRows) -> None:
        """A message holds plain rows, so a copy in loop mode makes one for each trip."""
        if source.loops:
            copies.require_bounded(target.buffer, target.nest_like(source))
        for near, far in zip(offsets(source.loops).tolist(), offsets(target.loops), strict=True):
            rows = source._replace(start=source.start + near, loops=())
            self._send(target._replace(starts=target.starts + far, loops=()), rows)

    def _send(self, target: GmRows, source: LocalRows) -> None:
        mapped: Mapped = target.buffer.allocation
        if self.atomic or mapped.window == FLAGS:
            raise not_a_copy(mapped.name, mapped.window == FLAGS)
        route = copies.route_of(self, target, source)
        task = self.pipes.issue(route.pipe, self.at)
        region, data = copies.read_for_gm(self, task, target, source)
        self.launch.progress.copied_bytes += data.size
        self._copies.setdefault(mapped.device, {})[task.location] = task
        if self.events is not None:
            event = copies.event_of(self, route, source, target)
            self.events.append(event._replace(is_remote=True, traffic=None))
        store = WindowStore(self.core_id, task, mapped.window, region, data)
        self._fabric.send(self.device.index, mapped.device, store)

    def _require_written(self, source: GmRows, target: LocalRows) -> None:
        window, region = source.buffer, source.checked_region("a copy reads", target)
        if (taint := window.allocation.undefined_in(region)) is not None:
            reader = self.launch.core_name(self.core_id)
            reason = f"{reader} reads bytes of `{window.name}` that it has not waited for"
            notes = ["so far, nothing in this launch has written them"]
            remedy = "let their sender signal a new, higher step after its copy, and wait for that"
            fault = Fault("race", reason, notes=notes, remedy=remedy)
            self.report(window.pinpoint(fault, region.first_address(taint != 0)))

    def write(
        self, pointer: BufferPointer, element: ElementType, value: ScalarValue, cached: bool = True
    ) -> None:
        if not _holds_flags(pointer.buffer):
            return super().write(pointer, element, value, cached)
        mapped, address = pointer.buffer.allocation, self._flag_address(pointer, element)
        task = self.pipes.issue(Pipe.S, self.at)._replace(is_cached=cached)
        undrained = {
            line: copy.tick
            for line, copy in self._copies.get(mapped.device, {}).items()
            if copy.tick > task.after.tick_of(copy.pipe)
        }
        self.changes += 1
        signal = Signal(self.core_id, task, address, int(value), element.bytes, undrained)
        self._log_signal(signal, mapped.device != self.device.index, waits=False)
        line = line_of(mapped.races, address)
        if cached and not self.rules.ignore.covers(MISSING_FLUSH, self.at):
            return self._unsent.setdefault(line, []).append((mapped.device, signal))
        if not cached and mapped.device != self.device.index:
            reason = "nothing confirms that a store past the cache reaches another device"
            remedy = (
                "signal as the vendor's shared-memory library does: a plain store, then a flush"
            )
            self.warn("uncached-signal", reason, remedy)
        if line in self._unsent:
            self.report(self._fabric.unsent_signal(*self._unsent[line][0]))
        return self._fabric.send(self.device.index, mapped.device, signal)

    def _flush(self, buffer: Buffer | None, addresses: Integers | None) -> None:
        super()._flush(buffer, addresses)
        if buffer is None or addresses is None:
            lines = [*self._unsent]
            self._cached_flags.clear()
        else:
            lines = [line_of(buffer.allocation.races, int(addresses[0]))]
            self._cached_flags.pop(lines[0], None)
        for line in lines:
            for device, signal in self._unsent.pop(line, ()):
                self._fabric.send(self.device.index, device, signal)

    def discard_cache(self) -> None:
        self._require_sent()
        super().discard_cache()

    def _require_sent(self) -> None:
        for signals in self._unsent.values():
            self.report(self._fabric.unsent_signal(*signals[0]))

    def read(
        self, pointer: BufferPointer, element: ElementType, cached: bool = True
    ) -> ScalarValue:
        if not _holds_flags(pointer.buffer):
            return super().read(pointer, element, cached)
        if pointer.buffer.allocation.device != self.device.index:
            raise not_a_copy(pointer.buffer.name, is_flags=False)
        address = self._flag_address(pointer, element)
        flag, line = self._receiver.flag(address), line_of(pointer.buffer.allocation.races, address)
        seen, earlier = self._seen.get(flag, 0), self._read_by_loop
        is_hit = cached and self._hits_cache(flag, line, address)
        if seen < flag.version and not is_hit and (earlier is None or flag in earlier):
            self._observe(flag.signals[seen])
            seen = self._seen[flag] = seen + 1
        if earlier is not None and self.watched is not None:
            earlier.add(flag)
            self.watched.setdefault(flag, seen)
        return np.array(flag.value_after(seen)).astype(element.numpy).item()

    def _hits_cache(self, flag: Flag, line: Line, address: int) -> bool:
        """Whether a cached load finds the flag's old value. Reports a loop that always would."""
        held, seen = self._cached_flags.setdefault(line, set()), self._seen.get(flag, 0)
        is_stuck = self.watched is not None and self.loop.looks_again(line, address, self.at)
        if is_stuck and seen < flag.version:
            signal = flag.signals[seen]
            reader, sender = map(self.launch.core_name, (self.core_id, signal.core_id))
            fault = stale_flag(flag.name, reader, sender, signal.task.location)
            self.report(self._receiver.memory.flags.pinpoint(fault, address))
        is_hit = flag in held and not self.rules.ignore.covers(MISSING_FLUSH, self.at)
        held.add(flag)
        return is_hit

    def _observe(self, signal: Signal) -> None:
        known = signal.task.after.as_table([signal.core_id], self.launch.core_count)
        self.pipes.learn_table(Pipe.S, known, self.core_id)
        self._receiver.early_signals.update(dict.fromkeys(signal.undrained, signal))
        sender, _ = self.launch.device_and_block(signal.core_id)
        self._log_signal(signal, sender != self.device.index, waits=True)

    def _log_signal(self, signal: Signal, is_remote: bool, waits: bool) -> None:
        if self.events is not None:
            name = signal.core_id, signal.task.tick
            event = events.SignalEvent(self.steps, self.at, Pipe.S, name, True, waits, is_remote)
            self.events.append(event)

    def _flag_address(self, pointer: BufferPointer, element: ElementType) -> int:
        flags, address = pointer.buffer, int(pointer.address)
        if not bounds.holds(flags, address, address + element.bytes):
            raise bounds.out_of_bounds("a signal or a wait uses", flags, address)
        self.require_aligned(pointer, element.bytes)
        return address

    @contextmanager
    def polling(self, invalidates: bool) -> Iterator[list[Hashable]]:
        outer, self._read_by_loop = self._read_by_loop, set()
        try:
            with super().polling(invalidates) as previous:
                yield previous
        finally:
            self._read_by_loop = outer

    def finish(self) -> None:
        self._require_sent()
        self._receiver.core_ended(self.pipes.drained(Pipe.S))
        super().finish()

    def report(self, fault: Fault) -> None:
        """A race with a copy that its signal did not wait for is the sender's fault."""
        copy = fault.other
        if fault.code == "race" and copy is not None and copy in self._receiver.early_signals:
            fault = self._receiver.early_signal(copy, fault.buffer)
        super().report(fault)


def _holds_flags(buffer: Buffer) -> bool:
    return isinstance(buffer.allocation, Mapped) and buffer.allocation.window == FLAGS
