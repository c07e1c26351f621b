"""The state of a running launch: its settings, its devices, and what it has done so far.

A *block* is one run of the kernel, on one core of a device, or on a cube core and its vector
cores. Blocks are numbered from 0 on each device. The race checks number the cores of all blocks
across all devices, and that number is the *core id*.
"""

import copy
import sys
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ascend_lang.emulator.checks.pipes import ClockTable
from ascend_lang.emulator.checks.stamps import MAX_SITES
from ascend_lang.emulator.device_rules import DeviceWarning
from ascend_lang.emulator.execution.events import EventLog
from ascend_lang.emulator.execution.processor import Rules
from ascend_lang.emulator.execution.progress import Progress
from ascend_lang.emulator.execution.showing import Rows
from ascend_lang.emulator.execution.translate.functions import Entry
from ascend_lang.emulator.machine import Argument, Buffer
from ascend_lang.emulator.source import Location
from ascend_lang.hardware.target import Pipe


class Wait(NamedTuple):
    """What a core yields when it cannot go on."""

    ready: Callable[[], bool]
    reason: str  # completes "core 3 ..."


@dataclass(eq=False)
class CoreBarrier:
    """One use of a barrier over all the cores of a device."""

    clocks: ClockTable  # all that the cores had completed when they arrived
    arrived: set[int] = field(default_factory=set)
    departed: int = 0


@dataclass(eq=False)
class Device:
    arguments: Sequence[Argument]
    blocks: int
    tensors: Sequence[Buffer]  # those that an integer may be the address of
    runs_here: bool = True  # otherwise another process runs it
    index: int = 0
    first_core_id: int = 0
    # For a kernel that threads run: the x, y and z of its blocks, and of the threads in each.
    grid: tuple[int, ...] = ()
    threads: tuple[int, ...] = ()
    tables: dict[tuple[str, bytes], Buffer] = field(default_factory=dict)  # constants used so far
    logs: list[EventLog] = field(default_factory=list)  # kept when profiling
    # The open ones, by cross-core flag and by how often that flag has been used before.
    barriers: dict[tuple[int, int], CoreBarrier] = field(default_factory=dict)


@dataclass(eq=False)
class LaunchState:
    entry: Entry
    devices: Sequence[Device]
    rules: Rules
    progress: Progress
    schedule: int = 0  # a seed for the order of cores and warps; 0 is ascending order
    profiling: bool = False
    first_block: int = 0  # those before it are left out, in a search of one block

    instructions: Counter[str] = field(default_factory=Counter)  # kept when profiling
    thread_barriers: int = 0
    is_sampled: bool = False  # an estimate has run only some of its blocks or trips
    warnings: dict[tuple[str, str, int], DeviceWarning] = field(default_factory=dict)
    printed: dict[int, list[str | Rows]] = field(default_factory=dict)  # by core id
    liveness: dict[Hashable, bool] = field(default_factory=dict)  # a memo; see `Summary`
    _sites: dict[Location, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.core_count, self.shape = 0, self.entry.function.cores
        if self.entry.uses_cube:  # clocks then have an entry for the pipes of both kinds of core
            target = copy.copy(self.rules.target)
            vars(target)["pipes"] = tuple(Pipe)
            self.rules = self.rules._replace(target=target)
        for index, device in enumerate(self.devices):
            device.index, device.first_core_id = index, self.core_count
            self.core_count += device.blocks * self.shape.size

    def warn(self, *warnings: DeviceWarning) -> None:
        """Keep the first warning of each code on each line. They are given when the launch ends."""
        for warning in warnings:
            self.warnings.setdefault((warning.code, warning.file, warning.line), warning)

    def site_number(self, location: Location) -> int:
        """A small number for a line, to fit a GM stamp. Past the limit, it stands for no line."""
        return min(self._sites.setdefault(location, len(self._sites)), MAX_SITES - 1)

    def site(self, number: int) -> Location | None:
        return list(self._sites)[number] if number < MAX_SITES - 1 else None

    def device_and_block(self, core_id: int) -> tuple[int, int]:
        device = next(d for d in reversed(self.devices) if d.first_core_id <= core_id)
        return device.index, (core_id - device.first_core_id) // self.shape.size

    def core_name(self, core_id: int) -> str:
        device, block = self.device_and_block(core_id)
        name = f"core {block}"
        if self.shape.size > 1:
            name = f"{self.shape.core_name(core_id % self.shape.size)} of block {block}"
        return name if len(self.devices) == 1 else f"{name} of device {device}"

    def publish_output(self) -> None:
        """Write what the cores printed, and hand over what they showed, one core after another."""
        for _, items in sorted(self.printed.items()):
            for item in items:
                sys.stdout.write(item if isinstance(item, str) else item.text())
