"""What one device sends to another during a launch, and the side that receives and checks it.

Clocks travel with the bytes, for the race checks.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from ascend_lang.emulator.checks.caches import SCALAR_LINE_BYTES
from ascend_lang.emulator.checks.coherence import GmAccess
from ascend_lang.emulator.checks.coherence_reports import (
    BARRIER,
    MISSING_BARRIER,
    MISSING_FLUSH,
    coherence_fault,
)
from ascend_lang.emulator.checks.gm_races import Kind, Region
from ascend_lang.emulator.checks.pipes import SETTLED, Clock, ClockTable, PipeTask
from ascend_lang.emulator.checks.stamps import stamps_of
from ascend_lang.emulator.execution.launch import LaunchState
from ascend_lang.emulator.faults import Fault, cite
from ascend_lang.emulator.mesh.memory import DeviceMemory
from ascend_lang.emulator.source import Location
from ascend_lang.emulator.values import Bytes


class WindowStore(NamedTuple):
    """A copy from the sender's UB into a window."""

    core_id: int
    task: PipeTask
    window: int  # its position among the kernel's windows
    region: Region
    rows: Bytes  # as [1, row, byte]

    @property
    def size(self) -> int:
        return self.rows.size


class Signal(NamedTuple):
    """A scalar store to a flag."""

    core_id: int
    task: PipeTask
    address: int
    value: int
    size: int
    # The lines of the sender's copies to this device that may still be under way, with their ticks.
    undrained: Mapping[Location, int]


Message: TypeAlias = WindowStore | Signal


@dataclass(eq=False)
class Flag:
    """One word of flag memory, with every value that it has taken in this launch."""

    name: str
    initial: int
    signals: list[Signal] = field(default_factory=list)

    @property
    def version(self) -> int:
        return len(self.signals)

    def value_after(self, signals: int) -> int:
        return self.signals[signals - 1].value if signals else self.initial


class Receiver:
    """A device's windows and flags."""

    def __init__(self, launch: LaunchState, memory: DeviceMemory, left: Mapping[int, int]) -> None:
        """`left` holds the flags' values from earlier launches, by address."""
        self.memory = memory
        # Observed signals that were given before a copy had drained, by that copy's line.
        self.early_signals: dict[Location, Signal] = {}
        self._launch, self._device, self._left = launch, memory.device, left
        self._flags: dict[int, Flag] = {}
        self._lines: dict[int, dict[Flag, Signal]] = {}  # the last to each flag, by cache line
        self._last_stores: dict[int, WindowStore] = {}  # by sender
        self._known: ClockTable | None = None  # all that this device's cores knew when they ended

    def flag(self, address: int) -> Flag:
        if address not in self._flags:
            name = f"{self.memory.flags.name}[{self.memory.flags.element_at(address)}]"
            self._flags[address] = Flag(name, self._left.get(address, 0))
        return self._flags[address]

    def flag_values(self) -> dict[int, int]:
        return {address: flag.value_after(flag.version) for address, flag in self._flags.items()}

    def receive(self, message: Message) -> None:
        """Apply a message, and raise what is wrong with it."""
        faults = self._signal(message) if isinstance(message, Signal) else self._store(message)
        for fault in faults:
            if not self._launch.rules.ignore.covers(fault.code, message.task.location):
                raise self._blamed(fault, message)

    def _signal(self, signal: Signal) -> Iterator[Fault]:
        flag, name = self.flag(signal.address), self._launch.core_name
        if flag.signals and not _follows(signal, earlier := flag.signals[-1]):
            both = f"{name(earlier.core_id)} and {name(signal.core_id)}"
            reason = f"{both} both store to `{flag.name}`, with no order between them"
            remedy = "give each sending core its own flag"
            yield Fault("race", reason, other=earlier.task.location, remedy=remedy)
        if (fall := flag.value_after(flag.version) - signal.value) > 0:
            sender = name(signal.core_id)
            reason = f"{sender} lowers `{flag.name}` by {fall}, so a wait may miss the higher value"
            remedy = "flags only rise: signal each device's steps in increasing order"
            yield Fault("flag-misuse", reason, remedy=remedy)
        yield from self._incoherent_signals(flag, signal)
        flag.signals.append(signal)

    def _incoherent_signals(self, flag: Flag, signal: Signal) -> Iterator[Fault]:
        """A signal must not overtake its sender's last one, nor undo one beside it."""
        sender, task = self._launch.core_name(signal.core_id), signal.task
        line = self._lines.setdefault(signal.address // SCALAR_LINE_BYTES, {})
        for other, last in line.items():
            is_cached = task.is_cached or last.task.is_cached
            if other is not flag and is_cached and not _follows(signal, last):
                rival = self._launch.core_name(last.core_id)
                reason = (
                    f"{sender} stores to `{flag.name}`, and {rival} to `{other.name}` in the same "
                    "cache line, with no order between them, so a write-back may undo either"
                )
                remedy = f"put the flags {SCALAR_LINE_BYTES} bytes apart"
                fault = Fault(MISSING_FLUSH, reason, remedy=remedy)
                yield cite(fault, "the other store", last.task.location)
            is_own = other is flag and last.core_id == signal.core_id
            is_coherent = task.is_cached and last.task.is_cached
            if is_own and not is_coherent and last.task.tick > task.after.local[SETTLED]:
                reason = f"{sender} stores to `{flag.name}` while its last store may be under way"
                fault = Fault(MISSING_BARRIER, reason, remedy=f"put {BARRIER} between the two")
                yield cite(fault, "that store", last.task.location)
        line[flag] = signal

    def _store(self, store: WindowStore) -> Iterator[Fault]:
        launch, device, task, region = self._launch, self._device, store.task, store.region
        window = self.memory.windows[store.window]
        own, known = launch.devices[device], task.after.remote
        if known is None or not known[own.first_core_id : own.first_core_id + own.blocks].any():
            yield self._bad_store(
                store,
                f"before it has heard from device {device}, whose last launch may still be "
                "using it",
                "let the receiver signal when it starts, and wait for that before the first copy",
            )
        access = GmAccess(
            window.allocation.races, Kind.WRITE, region, np.array([store.core_id]), task
        )
        hazards = list(access.incomplete())
        stamps = stamps_of(access.core_ids, task, launch.site_number(task.location))
        if earlier := access.log.record(Kind.WRITE, region, stamps, task):
            rival = launch.core_name(earlier.core_id)
            verb = "writes" if earlier.kind.writes else "reads"
            fault = self._bad_store(
                store,
                f"and {rival} {verb} the same bytes, with no order between them",
                "give each sender its own part, and wait for a signal before using a part again",
            )
            cite(fault, "the other access", launch.site(earlier.site))
            yield window.pinpoint(fault, earlier.address)
        for hazard in [*hazards, *access.overwritten_lines(None)]:
            yield coherence_fault(hazard, access, window, launch)
        window.allocation.store(region, store.rows.reshape(1, region.rows, region.row_bytes))
        self._last_stores[store.core_id] = store._replace(rows=np.empty(0, np.uint8))

    def core_ended(self, clock: Clock) -> None:
        if clock.remote is not None:
            known = self._known
            self._known = clock.remote if known is None else np.maximum(known, clock.remote)

    def late_copies(self) -> Iterator[Fault]:
        """The copies that may land after this device has ended, and so inside its next launch."""
        for core_id, store in sorted(self._last_stores.items()):
            if store.task.is_complete_in(self._known, core_id):
                continue
            signal = self.early_signals.get(copy := store.task.location)
            if signal is not None and signal.undrained[copy] >= store.task.tick:
                yield self.early_signal(copy, self.memory.windows[store.window].name)
                continue
            reason = f"and device {self._device} ends without waiting for that copy"
            remedy = "signal after the copy, and let the receiver wait for that signal"
            yield self._blamed(self._bad_store(store, reason, remedy), store)

    def early_signal(self, copy: Location, window: str | None) -> Fault:
        """The report for a line that is in `early_signals`."""
        signal = self.early_signals[copy]
        sender = self._launch.core_name(signal.core_id)
        reason = f"{sender} signals before its copy into `{window}` has drained"
        remedy = "put PipeBarrier<PIPE_ALL>() between the copy and the signal"
        fault = cite(Fault("race", reason, buffer=window, remedy=remedy), "the copy", copy)
        return self._blamed(fault, signal)

    def _bad_store(self, store: WindowStore, reason: str, remedy: str) -> Fault:
        window, sender = self.memory.windows[store.window], self._launch.core_name(store.core_id)
        reason = f"{sender} writes `{window.name}` on device {self._device}, {reason}"
        return window.pinpoint(Fault("race", reason, remedy=remedy), int(store.region.starts[0]))

    def _blamed(self, fault: Fault, message: Message) -> Fault:
        """A fault, as that of the core and the line that sent the message."""
        fault.device, fault.core = self._launch.device_and_block(message.core_id)
        fault.location = message.task.location
        return fault


def _follows(later: Signal, earlier: Signal) -> bool:
    is_known = earlier.task.is_complete_in(later.task.after.remote, earlier.core_id)
    return is_known or later.core_id == earlier.core_id
