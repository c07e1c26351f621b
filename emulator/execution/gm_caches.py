"""A core's caches of GM, and the calls that flush them."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from ascend_lang.emulator.checks.caches import SCALAR_LINE_BYTES, THREAD_LINE_BYTES, LineCache
from ascend_lang.emulator.checks.coherence import GmAccess
from ascend_lang.emulator.checks.gm_races import GmRaces, Region
from ascend_lang.emulator.checks.pipes import PipeTask
from ascend_lang.emulator.machine import Buffer
from ascend_lang.emulator.source import Location
from ascend_lang.emulator.values import Integers

Line: TypeAlias = tuple[GmRaces, int]  # an allocation's log, and the address where the line starts
_ND_LINE_BYTES = 32  # assumed: the vendor gives no size, and this is the least that it can be


def line_of(log: GmRaces, address: int) -> Line:
    """An allocation is taken to start on a line, as those of the vendor's runtime do."""
    return log, address - address % SCALAR_LINE_BYTES


@dataclass
class PollingLoop:
    """One run of a loop that may wait for a flag, as the scalar cache sees it."""

    invalidates: bool  # its text has a call that invalidates that cache
    is_over: bool = False  # it is in a branch that leaves it
    # For each line, the loads that have read it, and what they read, since it was invalidated.
    looks: dict[Line, set[tuple[Location, int]]] = field(default_factory=dict)

    def looks_again(self, line: Line, address: int, at: Location) -> bool:
        """Note a cached load, and say whether later trips would keep hitting the same line."""
        looks = self.looks.setdefault(line, set())
        repeats = (at, address) in looks or not self.invalidates
        looks.add((at, address))
        return repeats and not self.is_over


class GmCaches:
    """Those of cores that start together. All is kept by core id, so the cores may part later."""

    def __init__(self, core_ids: Integers) -> None:
        self.scalar = LineCache(SCALAR_LINE_BYTES, core_ids)
        self.threads = LineCache(THREAD_LINE_BYTES, core_ids)
        self.n_dimensional = LineCache(_ND_LINE_BYTES, core_ids)
        # By core id, the lines that await a write-back, each with its last store.
        self.dirty: dict[int, dict[Line, tuple[Buffer, int, Location]]] = defaultdict(dict)

    def scalar_access(self, access: GmAccess, buffer: Buffer) -> None:
        log, kind, region, core_ids, task = access
        self.scalar.access(log, region, core_ids, task)
        if kind.writes:
            for core_id, address in zip(core_ids.tolist(), region.starts.tolist(), strict=True):
                self.dirty[core_id][line_of(log, address)] = buffer, address, task.location

    def n_dimensional_read(self, access: GmAccess) -> None:
        log, _, (starts, rows, row_bytes, pitch), core_ids, task = access
        each_row = (starts[:, None] + np.arange(rows) * pitch).ravel()
        region = Region(each_row, 1, row_bytes, 0)
        self.n_dimensional.access(log, region, core_ids.repeat(rows), task)

    def is_dirty(self, access: GmAccess) -> bool:
        """Whether each core has already stored to the line of its scalar access."""
        pairs = zip(access.core_ids.tolist(), access.region.starts.tolist(), strict=True)
        return all(line_of(access.log, address) in self.dirty[core] for core, address in pairs)

    def flush_lines(
        self, log: GmRaces, addresses: Integers, core_ids: Integers, task: PipeTask
    ) -> None:
        """Write back and invalidate one line of each core's scalar cache."""
        self.scalar.invalidate(log, addresses, core_ids)
        pairs = zip(core_ids.tolist(), addresses.tolist(), strict=True)
        self._write_back([(core_id, line_of(log, address)) for core_id, address in pairs], task)

    def flush_all(self, core_ids: Integers, task: PipeTask) -> None:
        self.scalar.empty(core_ids)
        self._write_back([(c, line) for c in core_ids.tolist() for line in self.dirty[c]], task)

    def _write_back(self, lines: list[tuple[int, Line]], task: PipeTask) -> None:
        by_log = defaultdict(list)
        for core_id, line in lines:
            if self.dirty[core_id].pop(line, None):
                by_log[line[0]].append((core_id, line[1]))
        for log, pairs in by_log.items():
            core_ids, starts = np.array(pairs).T
            log.flush(Region(starts, 1, SCALAR_LINE_BYTES, 0), core_ids, task)
