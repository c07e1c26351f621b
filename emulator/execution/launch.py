"""One attempt at a launch: its settings, its devices, and what it has done so far."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ascend_lang.emulator.checks.gm_races import MAX_SITES
from ascend_lang.emulator.execution.events import Run
from ascend_lang.emulator.execution.processor import Rules
from ascend_lang.emulator.execution.progress import Progress
from ascend_lang.emulator.fast.plans.cache import Traces
from ascend_lang.emulator.machine import Buffer
from ascend_lang.emulator.source import Location

if TYPE_CHECKING:
    from ascend_lang.emulator.execution.core import Core
    from ascend_lang.emulator.execution.translate.functions import Entry


class Strategy(NamedTuple):
    lockstep: bool  # cores run their scalar code together
    trips: bool  # so do the trips of a tile loop
    unplanned: Container[int]  # the agents that run vector functions one instruction at a time


REFERENCE = Strategy(lockstep=False, trips=False, unplanned=range(sys.maxsize))


class Wait(NamedTuple):
    """What a core yields when it cannot go on."""

    ready: Callable[[], bool]
    reason: str  # completes "core 3 ..."


@dataclass(eq=False)
class Meeting:
    """One use of a barrier over all the cores of a device."""

    clocks: NDArray[np.int64]
    arrived: set[int] = field(default_factory=set)
    left: int = 0


@dataclass(eq=False)
class Device:
    arguments: Sequence[Any]
    blocks: int
    tensors: Sequence[Buffer]  # those that an integer may be the address of
    make_core: Callable[..., Core] | None = None  # a subclass of Core
    runs_here: bool = True  # otherwise another process runs it
    index: int = 0
    first_agent: int = 0  # an agent is a core, numbered across all devices
    runs: list[Run] = field(default_factory=list)  # kept when profiling
    meetings: dict[tuple[int, int], Meeting] = field(default_factory=dict)  # by flag and use
    # For each memory, the last core that added floats to it since the cores last met.
    last_adder: dict[object, int] = field(default_factory=dict)


@dataclass(eq=False)
class Launch:
    entry: Entry
    devices: Sequence[Device]
    rules: Rules
    strategy: Strategy
    traces: Traces
    progress: Progress
    schedule: int = 0  # a seed for the order of cores and warps; 0 is ascending order
    profiling: bool = False

    spawned: list[Core] = field(default_factory=list)  # gangs that have split off, not yet running
    instructions: Counter[str] = field(default_factory=Counter)
    barriers: int = 0
    fallbacks: dict[str, None] = field(default_factory=dict)
    warnings: dict[str, None] = field(default_factory=dict)
    printed: dict[int, list[str]] = field(default_factory=dict)  # by agent
    dependent_loops: set[object] = field(default_factory=set)  # their trips cannot run together
    ran_ahead: bool = False  # some did
    _sites: dict[Location, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.polls = self.entry.polls
        self.agent_count = 0
        for index, device in enumerate(self.devices):
            device.index, device.first_agent = index, self.agent_count
            self.agent_count += device.blocks

    def site_number(self, location: Location) -> int:
        """A small number for a line. Past the limit, lines share one that stands for none."""
        return min(self._sites.setdefault(location, len(self._sites)), MAX_SITES - 1)

    def site(self, number: int) -> Location | None:
        return list(self._sites)[number] if number < MAX_SITES - 1 else None

    def agent_name(self, agent: int) -> str:
        device = next(d for d in reversed(self.devices) if d.first_agent <= agent)
        name = f"core {agent - device.first_agent}"
        return name if len(self.devices) == 1 else f"{name} of device {device.index}"

    def output(self) -> str:
        """What the cores printed, one core after another."""
        return "".join(text for _, texts in sorted(self.printed.items()) for text in texts)
