"""The state of one running thread block, on each core of a batch."""

from __future__ import annotations

from typing import Any

import numpy as np

from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.simt.host import SimtHost
from ascend_lang.emulator.simt.lanes import (
    Lanes,
    Reference,
    Threads,
    among,
    choose,
    tainted,
)
from ascend_lang.emulator.simt.program import Program
from ascend_lang.emulator.simt.races import AccessLog
from ascend_lang.emulator.source import Location
from ascend_lang.emulator.values import Taint
from ascend_lang.hardware.programming_model import WARP_THREADS


class ThreadBlock:
    def __init__(
        self, program: Program, shape: tuple[int, int, int], task: SimtHost, location: Location
    ) -> None:
        self.program = program
        self.task = task
        self.shape = shape
        self.threads = shape[0] * shape[1] * shape[2]
        self.warps = -(-self.threads // WARP_THREADS)
        self.cores = len(task.cores)
        self.index = np.arange(self.threads, dtype=np.int32)
        self.origins = np.zeros(self.threads, np.int64)  # added to an address, gives one per thread
        self.builtins = _builtins(self.index.astype(np.uint32), shape, task)
        self.variables: list[Any] = [None] * len(program.scopes)
        self.random = np.random.default_rng(task.schedule) if task.schedule else None
        self.log = AccessLog(self.threads, task)
        self.writes = 0  # grows whenever memory may have changed
        self.choices: list[tuple[Lanes, bool]] = []  # the sides of `?:` that are being evaluated

        # The scheduler keeps these up to date.
        self.steps = 0  # basic blocks run
        self.location = location
        self.active: Threads | None = None  # None when every thread is running
        self.elsewhere: list[int] = []  # the basic blocks that the other threads wait at
        self.doubt: Taint = None  # threads that an undefined condition has brought here

    def assign(self, slot: int, value: Any) -> None:
        """Write a whole variable in the active threads."""
        if self.active is not None and self._needed_elsewhere(slot):
            value = choose(self.active, tainted(value, self.doubt), self.variables[slot])
        elif self.doubt is not None:
            value = tainted(value, self.doubt)
        self.variables[slot] = value

    def read(self, place: Reference) -> Any:
        value = self.variables[place.slot]
        for step in place.path:
            value = self.item(value, step, self.program.names[place.slot])
        return value

    def write(self, place: Reference, value: Any) -> None:
        if not place.path:
            self.assign(place.slot, value)
            return
        threads = self.active if self._needed_elsewhere(place.slot) else None
        value, old = tainted(value, self.doubt), self.variables[place.slot]
        self.variables[place.slot] = self._replaced(old, place, 0, value, threads)

    def item(self, items: tuple[Any, ...], index: int | Lanes, name: str) -> Any:
        """An item of an array, which may be a different one in each thread."""
        if isinstance(index, int):
            return items[index]
        first, *others = self._positions(index, len(items), name)
        value = items[first]
        for position in others:
            value = choose(index.data == position, items[position], value)
        return value

    def require_defined(self, taint: Taint, use: str) -> None:
        """Report an active thread whose value is undefined, for a use such as "reaches GM"."""
        if taint is not None:
            origins = among(taint, self.active)
            if np.count_nonzero(origins):
                core, thread = self.first(origins)
                fault = self.task.undefined_fault(int(origins.max()), use, self.location)
                self.report(fault, core, thread)

    def first(self, flags: Any) -> tuple[int, int]:
        """The row of the first core, and its first thread, where `flags` is not zero."""
        core, thread = np.argwhere(self.spread(flags))[0]
        return int(core), int(thread)

    def spread(self, data: Any) -> Any:
        return np.broadcast_to(data, (self.cores, self.threads))

    def report(self, fault: Fault, core: int = 0, thread: int | None = None) -> None:
        # A race that is still in the log may be the cause of this fault.
        self.log.check()
        fault.location = fault.location or self.location
        if thread is not None:
            fault.notes.insert(0, f"in thread {thread}")
        self.task.report(fault, core)

    def _needed_elsewhere(self, slot: int) -> bool:
        """Whether a write must spare other threads. If not, a shared value can stay a scalar."""
        if self.active is None or self.variables[slot] is None:
            return False
        scope = self.program.scopes[slot]
        return any(scope.first < block <= scope.last for block in self.elsewhere)

    def _replaced(self, old: Any, place: Reference, depth: int, new: Any, threads: Any) -> Any:
        if depth == len(place.path):
            return new if threads is None else choose(threads, new, old)
        index, items = place.path[depth], list(old)
        if isinstance(index, int):
            items[index] = self._replaced(items[index], place, depth + 1, new, threads)
            return tuple(items)
        for position in self._positions(index, len(items), self.program.names[place.slot]):
            here = among(index.data == position, threads) if index.data.ndim else threads
            items[position] = self._replaced(items[position], place, depth + 1, new, here)
        return tuple(items)

    def _positions(self, index: Lanes, length: int, name: str) -> list[int]:
        """The values that an index has in the active threads, in order."""
        self.require_defined(index.taint, "is used as an index")
        if index.data.ndim == 0:
            positions = [int(index.data)]
        else:
            used = self.spread(True if self.active is None else self.active)
            positions = np.unique(self.spread(index.data)[used]).tolist()
        if positions[0] < 0 or positions[-1] >= length:
            bad = positions[0] if positions[0] < 0 else positions[-1]
            reason = f"index {bad} is outside the thread's own array of {length} items"
            fault = Fault("out-of-bounds", reason, buffer=name, element=bad)
            self.report(fault, *self.first(among(index.data == bad, self.active)))
            raise fault  # there is no memory behind the array to go on with
        return positions


def _builtins(
    index: Any, shape: tuple[int, int, int], task: SimtHost
) -> dict[tuple[str, int], Lanes]:
    cores = task.cores.astype(np.uint32)
    one, zero = np.uint32(1), np.uint32(0)
    values = {
        "threadIdx": (
            index % shape[0],
            index // shape[0] % shape[1],
            index // shape[0] // shape[1],
        ),
        "blockDim": tuple(map(np.uint32, shape)),
        "blockIdx": (cores[0] if len(cores) == 1 else cores[:, None], zero, zero),
        "gridDim": (np.uint32(task.block_count), one, one),
    }
    return {(name, axis): Lanes(xyz[axis]) for name, xyz in values.items() for axis in range(3)}
