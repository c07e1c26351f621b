"""A core that can copy into its peers' windows, and signal and wait through flags."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ascend_lang.emulator.checks import bounds
from ascend_lang.emulator.execution import copies as transfers
from ascend_lang.emulator.execution import global_access
from ascend_lang.emulator.execution.copies import GmRows, UbRows
from ascend_lang.emulator.execution.core import Core
from ascend_lang.emulator.execution.launch import Device, Launch
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.machine import Buffer, Padding, Pipe, Pointer
from ascend_lang.emulator.mesh import reports
from ascend_lang.emulator.mesh.addresses import FLAGS, Mapped, place_of
from ascend_lang.emulator.mesh.fabric import Fabric
from ascend_lang.emulator.mesh.messages import Signal, Store
from ascend_lang.emulator.mesh.receiver import Flag
from ascend_lang.emulator.source import Location
from ascend_lang.hardware.dtypes import ElementType


class MeshCore(Core):
    """It always runs alone, never in lockstep with others.

    It sees a flag's values as late as the hardware may show them: one at a time, and the next only
    when it reads again. So a wait orders nothing but what it asked for, under any interleaving.
    """

    def __init__(
        self, fabric: Fabric, launch: Launch, device: Device, members: tuple[int, ...]
    ) -> None:
        super().__init__(launch, device, members)
        self._fabric, self._port = fabric, fabric.ports[device.index]
        self._agent = int(self.agents[0])
        self._seen: dict[Flag, int] = {}  # how many of its signals
        self._read_by_loop: set[Flag] | None = None
        self._copies: dict[int, dict[Location, int]] = {}  # the last tick, by device and line

    def pointer_at(self, number: Any) -> Pointer:
        buffer = self._fabric.mapped(self.device.index, *place_of(int(number)))
        if buffer is None:
            return super().pointer_at(number)
        return Pointer(buffer, int(number) - buffer.memory.base)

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
        if rows > 0 and row_bytes > 0:
            if isinstance(target.buffer.memory, Mapped):
                into = GmRows(target.buffer, np.array([int(target.address)]), int(target_pitch))
                start, pitch = int(source.address), int(source_pitch)
                self._send(into, UbRows(source.buffer, start, rows, row_bytes, pitch))
                return
            if source.buffer in self._port.windows:
                self._require_written(source, rows, row_bytes, int(source_pitch))
        super().copy(target, source, rows, row_bytes, target_pitch, source_pitch, padding)

    def _send(self, target: GmRows, source: UbRows) -> None:
        memory: Mapped = target.buffer.memory
        if self.atomic or memory.window == FLAGS:
            raise reports.not_a_copy(memory.name, memory.window == FLAGS)
        task, region = transfers.begin_store(self, target, source)
        self.changes += 1
        self.launch.progress.copied_bytes += source.rows * source.row_bytes
        self._copies.setdefault(memory.device, {})[task.location] = task.tick
        store = Store(self._agent, task, memory.window, region, source.view(self.ub.data))
        self._fabric.send(self.launch, self.device.index, memory.device, store)

    def _require_written(self, source: Pointer, rows: int, row_bytes: int, pitch: int) -> None:
        window, starts = source.buffer, np.array([int(source.address)])
        region = global_access.region_in(window, "a copy reads", starts, rows, row_bytes, pitch)
        if (taint := window.memory.undefined_in(region)) is not None:
            first = global_access.first_tainted(region, taint != 0)
            self.report(reports.uncovered_read(self.launch.agent_name(self._agent), window, first))

    def write_uncached(self, pointer: Pointer, element: ElementType, value: Any) -> None:
        if not _holds_flags(pointer.buffer):
            return super().write_uncached(pointer, element, value)
        device, address = pointer.buffer.memory.device, self._flag_address(pointer, element)
        task = self.pipes.issue(Pipe.S, self.at)
        copies, drained = self._copies.get(device, {}), task.after.local[Pipe.MTE3]
        undrained = {line: tick for line, tick in copies.items() if tick > drained}
        self.changes += 1
        signal = Signal(self._agent, task, address, int(value), element.bytes, undrained)
        return self._fabric.send(self.launch, self.device.index, device, signal)

    def read_uncached(self, pointer: Pointer, element: ElementType) -> Any:
        if not _holds_flags(pointer.buffer):
            return super().read_uncached(pointer, element)
        if pointer.buffer.memory.device != self.device.index:
            raise reports.not_a_copy(pointer.buffer.name, is_flags=False)
        flag = self._port.flag(self._flag_address(pointer, element))
        seen, earlier = self._seen.get(flag, 0), self._read_by_loop
        if seen < flag.version and (earlier is None or flag in earlier):
            self._observe(flag.signals[seen])
            seen = self._seen[flag] = seen + 1
        if earlier is not None and self.watched is not None:
            earlier.add(flag)
            self.watched.setdefault(flag, seen)
        return np.array(flag.value_after(seen)).astype(element.numpy).item()

    def _observe(self, signal: Signal) -> None:
        known = signal.task.after.shared([signal.agent], self.launch.agent_count)
        self.pipes.learn_shared(Pipe.S, known, self._agent)
        self._port.early_signals.update(dict.fromkeys(signal.undrained, signal))

    def _flag_address(self, pointer: Pointer, element: ElementType) -> int:
        flags, address = pointer.buffer, int(pointer.address)
        if not bounds.holds(flags, address, address + element.bytes):
            raise bounds.out_of_bounds("a signal or a wait uses", flags, address)
        if address % element.bytes:
            self.report(bounds.misaligned(flags, address, element.bytes))
        return address

    @contextmanager
    def polling(self) -> Iterator[list[Hashable]]:
        outer, self._read_by_loop = self._read_by_loop, set()
        try:
            with super().polling() as memory:
                yield memory
        finally:
            self._read_by_loop = outer

    def end(self) -> None:
        self._port.core_ended(self.pipes.drained(Pipe.S))

    def report(self, fault: Fault) -> None:
        """A race with a copy that its signal did not wait for is the sender's fault."""
        copy = fault.other
        if fault.code == "race" and copy is not None and copy in self._port.early_signals:
            signal = self._port.early_signals[copy]
            fault = reports.early_signal(self.launch, signal, copy, fault.buffer)
        super().report(fault)


def _holds_flags(buffer: Buffer) -> bool:
    return isinstance(buffer.memory, Mapped) and buffer.memory.window == FLAGS
