"""Which lines of GM the caches of a core may hold, and since when.

No data is kept, as the emulator reads and writes GM itself. A cache starts empty, and a line stays
until the program invalidates it: a device may evict it sooner, but nothing can rely on that.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ascend_lang.emulator.checks.gm_races import GmRaces, Region
from ascend_lang.emulator.checks.pipes import PipeTask
from ascend_lang.emulator.checks.sparse import SparseArray
from ascend_lang.emulator.values import Integers

SCALAR_LINE_BYTES = 64
THREAD_LINE_BYTES = 128
_LARGEST_ELEMENT = 8  # bytes; an aligned one never crosses a line
_PENDING_LIMIT = 1 << 20  # lines that may wait to be entered


class _Access(NamedTuple):
    number: int  # accesses are numbered from 1
    task: PipeTask
    region: Region  # of one row at each start
    core_ids: Integers


class LineCache:
    """One cache of each of some consecutive cores. An allocation is known by its race log.

    A line's *fill* is the access that brought it in. Fills matter only once something else has
    written the allocation, so accesses are entered in bulk, when a fill is asked for.
    """

    def __init__(self, line_bytes: int, core_ids: Integers) -> None:
        self.line_bytes = line_bytes
        self._first_core = int(core_ids[0])
        self._count = 0  # of accesses
        self._emptied = np.zeros(len(core_ids), np.int64)  # the count at each core's last emptying
        self._tables: dict[GmRaces, SparseArray] = {}  # the number of each fill, by core and line
        self._fills: dict[int, PipeTask] = {}
        self._pending: dict[GmRaces, list[_Access]] = defaultdict(list)
        self._pending_size = 0

    def access(self, log: GmRaces, region: Region, core_ids: Integers, task: PipeTask) -> None:
        if len(core_ids) > len(self._emptied) and region.row_bytes <= _LARGEST_ELEMENT:
            # Neighbouring threads mostly share a line, and one address for it is enough.
            lines = region.starts // self.line_bytes
            is_new = np.r_[True, (lines[1:] != lines[:-1]) | (core_ids[1:] != core_ids[:-1])]
            region, core_ids = region._replace(starts=region.starts[is_new]), core_ids[is_new]
        for first in range(0, len(core_ids), _PENDING_LIMIT):
            part = slice(first, first + _PENDING_LIMIT)
            self._keep(log, region._replace(starts=region.starts[part]), core_ids[part], task)

    def _keep(self, log: GmRaces, region: Region, core_ids: Integers, task: PipeTask) -> None:
        self._count += 1
        self._pending[log].append(_Access(self._count, task, region, core_ids))
        self._pending_size += len(core_ids) * (1 + region.row_bytes // self.line_bytes) + 64
        if self._pending_size > _PENDING_LIMIT:
            for each in list(self._pending):
                self._enter(each)
            self._pending_size = 0

    def fills(
        self, log: GmRaces, addresses: Integers, core_ids: Integers
    ) -> Iterator[tuple[PipeTask, Integers]]:
        """The fills of the lines that hold some addresses, each with its positions among them."""
        self._enter(log)
        if log not in self._tables:
            return
        rows = core_ids - self._first_core
        numbers = self._tables[log][self._keys(log, rows, addresses // self.line_bytes)]
        held = np.flatnonzero(numbers > self._emptied[rows])
        held = held[np.argsort(numbers[held], kind="stable")]
        if len(held):
            for positions in np.split(held, np.flatnonzero(np.diff(numbers[held])) + 1):
                yield self._fills[int(numbers[positions[0]])], positions

    def invalidate(self, log: GmRaces, addresses: Integers, core_ids: Integers) -> None:
        """Drop the line of each address. One outside the allocation is harmless."""
        self._enter(log)
        if log in self._tables:
            keys = self._keys(log, core_ids - self._first_core, addresses // self.line_bytes)
            keys = keys[(addresses >= 0) & (addresses < self._lines(log) * self.line_bytes)]
            self._tables[log][keys] = np.zeros_like(keys)

    def empty(self, core_ids: Integers) -> None:
        self._emptied[core_ids - self._first_core] = self._count
        if len(core_ids) == len(self._emptied):
            self._tables, self._fills, self._pending_size = {}, {}, 0
            self._pending.clear()

    def _enter(self, log: GmRaces) -> None:
        """Make each pending access the fill of those of its lines that the cache lacked."""
        pending = self._pending.pop(log, None)
        if not pending:
            return
        counts = [len(access.core_ids) for access in pending]
        starts = np.concatenate([access.region.starts for access in pending])
        sizes = np.repeat([access.region.row_bytes for access in pending], counts)
        lines, owners = lines_between(starts, starts + sizes, self.line_bytes)
        rows = np.concatenate([access.core_ids for access in pending])[owners] - self._first_core
        numbers = np.repeat([access.number for access in pending], counts)[owners]
        if log not in self._tables:
            self._tables[log] = SparseArray(len(self._emptied) * self._lines(log))
        table, keys, emptied = self._tables[log], self._keys(log, rows, lines), self._emptied[rows]
        missed = np.flatnonzero((numbers > emptied) & (table[keys] <= emptied))[::-1]
        table[keys[missed]] = numbers[missed]  # in reverse, so that the first access stays
        used = set(np.unique(table[keys[missed]]).tolist())
        self._fills.update({each.number: each.task for each in pending if each.number in used})

    def _lines(self, log: GmRaces) -> int:
        return -(-log.size // self.line_bytes)

    def _keys(self, log: GmRaces, rows: Integers, lines: Integers) -> Integers:
        return rows * self._lines(log) + lines


def lines_between(starts: Integers, ends: Integers, line_bytes: int) -> tuple[Integers, Integers]:
    """The lines that some ranges of bytes touch, each with the position of its range."""
    firsts = starts // line_bytes
    counts = (ends - 1) // line_bytes - firsts + 1
    owners = np.repeat(np.arange(len(starts)), counts)
    return np.arange(len(owners)) + (firsts - (counts.cumsum() - counts))[owners], owners
