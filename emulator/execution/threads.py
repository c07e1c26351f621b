"""The machine as a SIMT function sees it: one task of the vector pipe, on a gang's cores."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ascend_lang.emulator.checks import byte_sets
from ascend_lang.emulator.checks.byte_sets import ByteSet
from ascend_lang.emulator.checks.gm_races import Kind, Region
from ascend_lang.emulator.checks.local_races import Clash, Footprint
from ascend_lang.emulator.checks.undefined import Origin
from ascend_lang.emulator.execution import global_access
from ascend_lang.emulator.execution.state import Gang
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.machine import Buffer, Pipe
from ascend_lang.emulator.source import Location


class ThreadTask:
    """With several cores, a fault only has the launch run again, core by core."""

    def __init__(self, gang: Gang, control: int) -> None:
        self.cores = np.array(gang.members, np.int64)
        self.block_count = gang.block_count
        self.control = control
        self.schedule = gang.launch.schedule
        self.step_limit = gang.rules.step_limit
        self.tracks_undefined = gang.tracks_undefined
        self.checks_behaviour = gang.checks_behaviour
        self.ub = gang.ub
        self.ub.reserve(self.ub.expected)
        self.gm_bytes = 0
        self._gang = gang
        self._task = gang.pipes.issue(Pipe.V, gang.at)
        self._touched: dict[tuple[Buffer, bool, Location], ByteSet] = {}

    def report(self, fault: Fault, core_row: int = 0) -> None:
        fault.core = self._gang.members[core_row]
        self._gang.report(fault)

    def print(self, text: str) -> None:
        self._gang.show(text)

    def pause(self) -> None:
        """Call this now and then in a long function."""
        self._gang.launch.progress.update()

    def origin(self, number: int, buffer: Buffer, location: Location) -> int:
        """The origin of a value that a load has just read from undefined bytes."""
        return self._gang.origins.loaded(number, buffer, location)

    def leftover(self, buffer: str, location: Location) -> Any:
        """The taint of bytes that the text marks as undefined."""
        cause = f"what an earlier tile or buffer left in `{buffer}`"
        return np.uint8(self._gang.origins.number(Origin(cause, location)))

    def undefined_fault(
        self,
        origin: int,
        use: str,
        location: Location,
        buffer: str | None = None,
        element: int | None = None,
    ) -> Fault:
        fault = self._gang.origins.fault(origin, use, buffer, element)
        fault.location = location
        return fault

    def record(
        self,
        buffer: Buffer,
        addresses: NDArray[np.int64],
        size: int,
        write: bool,
        location: Location,
        atomic: bool = False,
        active: NDArray[np.bool_] | None = None,
    ) -> None:
        """Log `size` bytes at each of [core, n] addresses, which lie inside the buffer."""
        if active is not None:
            addresses, active = np.broadcast_arrays(addresses, active)
        if buffer.memory is None:
            touched = byte_sets.scattered(addresses if active is None else addresses[active], size)
            self._touch(buffer, touched, write, location)
            return
        region, agents = _region(addresses, active, size, self._gang.agents)
        if len(agents):
            kind = Kind.ATOMIC if atomic else Kind.WRITE if write else Kind.READ
            task = self._task._replace(location=location)
            global_access.log(self._gang, task, buffer, kind, region, agents)
            self.gm_bytes += len(agents) * region.row_bytes

    def finish(self) -> None:
        footprints = [
            Footprint(buffer, touched, write, functools.partial(Clash, location))
            for (buffer, write, location), touched in self._touched.items()
        ]
        self._gang.log_ub(self._task, footprints)

    def _touch(self, buffer: Buffer, touched: ByteSet, write: bool, location: Location) -> None:
        if touched:
            key = (buffer, write, location)
            self._touched[key] = byte_sets.union([self._touched.get(key, touched), touched])


def _region(
    addresses: NDArray[np.int64],
    active: NDArray[np.bool_] | None,
    size: int,
    agents: NDArray[np.int64],
) -> tuple[Region, NDArray[np.int64]]:
    """The addresses as a region, and the agent of each of its starts."""
    shape = (len(agents), addresses.shape[-1])
    addresses = np.broadcast_to(addresses, shape)
    owners = np.broadcast_to(agents[:, None], shape)
    if active is not None and not active.all():
        active = np.broadcast_to(active, shape)
        return Region(addresses[active], 1, size, 0), owners[active]
    if shape[1] and (np.diff(addresses) == size).all():  # one run keeps the log coarse
        return Region(addresses[:, 0].copy(), 1, size * shape[1], 0), agents
    return Region(addresses.flatten(), 1, size, 0), owners.ravel()
