"""The receiving side of a device during one launch: its windows and its flags."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ascend_lang.emulator.checks.gm_races import Kind, stamps_of
from ascend_lang.emulator.checks.pipes import Clock, ClockTable
from ascend_lang.emulator.execution.launch import LaunchState
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.machine import Buffer
from ascend_lang.emulator.mesh import reports
from ascend_lang.emulator.mesh.messages import Message, Signal, WindowStore
from ascend_lang.emulator.source import Location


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
    def __init__(
        self, device: int, windows: Sequence[Buffer], flags: Buffer, left: Mapping[int, int]
    ) -> None:
        """`left` holds the flags' values from earlier launches, by address."""
        self.device = device
        self.windows = windows
        # Observed signals that were given before a copy had drained, by that copy's line.
        self.early_signals: dict[Location, Signal] = {}
        self._flag_memory, self._left = flags, left
        self._flags: dict[int, Flag] = {}
        self._last_stores: dict[int, WindowStore] = {}  # by sender
        self._known: ClockTable | None = None  # all that this device's cores knew when they ended

    def flag(self, address: int) -> Flag:
        if address not in self._flags:
            name = f"{self._flag_memory.name}[{self._flag_memory.element_at(address)}]"
            self._flags[address] = Flag(name, self._left.get(address, 0))
        return self._flags[address]

    def flag_values(self) -> dict[int, int]:
        return {address: flag.value_after(flag.version) for address, flag in self._flags.items()}

    def receive(self, launch: LaunchState, message: Message) -> Iterator[Fault]:
        """Apply a message, and give what is wrong with it."""
        if isinstance(message, Signal):
            return self._raise_flag(launch, message)
        return self._store(launch, message)

    def _raise_flag(self, launch: LaunchState, signal: Signal) -> Iterator[Fault]:
        flag = self.flag(signal.address)
        if flag.signals and not _follows(signal, flag.signals[-1]):
            yield reports.shared_flag(launch, signal, flag.name, flag.signals[-1])
        if signal.value < (old := flag.value_after(flag.version)):
            yield reports.falling_flag(launch, signal, flag.name, old)
        flag.signals.append(signal)

    def _store(self, launch: LaunchState, store: WindowStore) -> Iterator[Fault]:
        window, task, region = self.windows[store.window], store.task, store.region
        own, known = launch.devices[self.device], task.after.remote
        if known is None or not known[own.first_core_id : own.first_core_id + own.blocks].any():
            yield reports.receiver_not_ready(launch, store, window, self.device)
        stamps = stamps_of(np.array([store.core_id]), task, launch.site_number(task.location))
        if conflict := window.allocation.races.record(Kind.WRITE, region, stamps, task):
            yield reports.overwrite(launch, store, window, self.device, conflict)
        window.allocation.store(region, store.rows.reshape(1, region.rows, region.row_bytes))
        self._last_stores[store.core_id] = store._replace(rows=np.empty(0, np.uint8))

    def core_ended(self, clock: Clock) -> None:
        if clock.remote is not None:
            known = self._known
            self._known = clock.remote if known is None else np.maximum(known, clock.remote)

    def late_copies(self, launch: LaunchState) -> Iterator[Fault]:
        """The copies that may land after this device has ended, and so inside its next launch."""
        for core_id, store in sorted(self._last_stores.items()):
            if store.task.is_complete_in(self._known, core_id):
                continue
            window, copy = self.windows[store.window], store.task.location
            signal = self.early_signals.get(copy)
            if signal is not None and signal.undrained[copy] >= store.task.tick:
                yield reports.early_signal(launch, signal, copy, window.name)
            else:
                yield reports.never_awaited(launch, store, window, self.device)


def _follows(later: Signal, earlier: Signal) -> bool:
    is_known = earlier.task.is_complete_in(later.task.after.remote, earlier.core_id)
    return is_known or later.core_id == earlier.core_id
