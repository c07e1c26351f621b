"""The GM accesses of trips that run side by side, held back until the trips prove independent."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ascend_lang.emulator.checks.gm_races import GmRaces, Kind, Region, stamps_of
from ascend_lang.emulator.checks.pipes import Clock, Task
from ascend_lang.emulator.fast.per_core import Doubt
from ascend_lang.emulator.machine import Buffer, Pipe
from ascend_lang.emulator.memory.gm import Bytes, GlobalMemory

# Within one member, a store may follow anything. A load must not follow a store that is held back.
_AFTER = {Kind.READ: Clock((0,) * len(Pipe)), Kind.WRITE: Clock((1 << 62,) * len(Pipe))}


class HeldAccess(NamedTuple):
    task: Task
    buffer: Buffer
    kind: Kind
    region: Region


class Trial:
    def __init__(self, members: int) -> None:
        self.accesses: list[HeldAccess] = []
        self.stores: list[tuple[GlobalMemory, Region, Bytes]] = []
        self._members = np.arange(members)
        self._logs: dict[GlobalMemory, GmRaces] = {}

    def hold(self, access: HeldAccess) -> None:
        task, buffer, kind, region = access
        if kind is Kind.ATOMIC:
            raise Doubt("the order of atomic updates matters")
        memory = buffer.memory
        if memory not in self._logs:
            self._logs[memory] = GmRaces(memory.size, every_core=False)
        stamps = stamps_of(self._members, task, 0)
        if self._logs[memory].record(kind, region, stamps, task._replace(after=_AFTER[kind])):
            raise Doubt("trips depend on each other through GM")
        self.accesses.append(access)
