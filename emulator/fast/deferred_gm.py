"""The GM accesses of a batch of trips, held back until the trips prove independent."""

from __future__ import annotations

import numpy as np

from ascend_lang.emulator.checks.gm_races import GmRaces, Kind, Region, stamps_of
from ascend_lang.emulator.checks.pipes import Clock, PipeTask
from ascend_lang.emulator.fast.bail_out import BailOut
from ascend_lang.emulator.machine import Buffer
from ascend_lang.emulator.memory.gm import GlobalMemory
from ascend_lang.emulator.memory.local import Bytes

_LATEST = 1 << 62  # a tick that is later than any task's


class DeferredGm:
    def __init__(self, rows: int) -> None:
        self.accesses: list[tuple[PipeTask, Buffer, Kind, Region]] = []
        self.stores: list[tuple[GlobalMemory, Region, Bytes]] = []
        self._rows = np.arange(rows)
        self._logs: dict[GlobalMemory, GmRaces] = {}

    def hold(self, task: PipeTask, buffer: Buffer, kind: Kind, region: Region) -> None:
        """Keep an access for later, or bail out if it depends on another that is held.

        A private race log decides that, with each row of the batch as a core of its own. Within a
        row, a store may follow anything. A load may not follow a store, which has not yet landed.
        """
        if kind is Kind.ATOMIC:
            raise BailOut("the order of atomic updates matters")
        allocation, pipes = buffer.allocation, task.after.pipes
        if allocation not in self._logs:
            self._logs[allocation] = GmRaces(allocation.size, every_core=False)
        after = Clock(pipes, (_LATEST if kind is Kind.WRITE else 0,) * len(pipes))
        stamps = stamps_of(self._rows, task, 0)
        if self._logs[allocation].record(kind, region, stamps, task._replace(after=after)):
            raise BailOut("trips depend on each other through GM")
        self.accesses.append((task, buffer, kind, region))
