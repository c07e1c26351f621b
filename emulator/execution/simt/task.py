"""A SIMT function as one task of the vector pipe, on one core or on several that run as one."""

import functools
from typing import NamedTuple

import numpy as np

from ascend_lang.emulator.checks import byte_sets
from ascend_lang.emulator.checks.byte_sets import ByteSet
from ascend_lang.emulator.checks.gm_races import Kind, Region
from ascend_lang.emulator.checks.local_races import Clash, Footprint
from ascend_lang.emulator.execution.state import CoreState
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.machine import Buffer
from ascend_lang.emulator.source import Location
from ascend_lang.emulator.values import Array, Integers
from ascend_lang.hardware.target import Memory, Pipe


class AccessSite(NamedTuple):
    """What the accesses that one statement makes to a buffer have in common."""

    buffer: Buffer
    size: int
    write: bool
    location: Location
    atomic: bool  # or volatile


class SimtTask:
    """Gathers what the threads touch, for the races between pipes and cores."""

    def __init__(self, host: CoreState) -> None:
        host.ub.reserve(host.ub.declared_end)
        self.host = host
        self.gm_bytes = 0
        self._task = host.pipes.issue(Pipe.V, host.at)
        self._touched: dict[tuple[Buffer, bool, Location], ByteSet] = {}

    def report(self, fault: Fault, core_row: int) -> None:
        fault.core = self.host.blocks[core_row]
        self.host.report(fault)

    def record(self, site: AccessSite, addresses: Integers, active: Array | None) -> None:
        """Log an access at each of [core, n] addresses, which lie inside the buffer."""
        buffer, size, write, location, atomic = site
        if active is not None:
            addresses, active = np.broadcast_arrays(addresses, active)
        if self.host.is_local(buffer):
            touched = byte_sets.scattered(addresses if active is None else addresses[active], size)
            if touched:
                key = (buffer, write, location)
                self._touched[key] = byte_sets.union([self._touched.get(key, touched), touched])
            return
        region, core_ids = _region(addresses, active, size, self.host.core_ids)
        if len(core_ids):
            kind = Kind.ATOMIC if atomic else Kind.WRITE if write else Kind.READ
            task = self._task._replace(location=location)
            self.host.log_gm(task, buffer, kind, region, core_ids)
            self.gm_bytes += len(core_ids) * region.row_bytes

    def finish(self) -> None:
        footprints = [
            Footprint(buffer, touched, write, functools.partial(Clash, location))
            for (buffer, write, location), touched in self._touched.items()
        ]
        self.host.log_local(self._task, Memory.UB, footprints)


def _region(
    addresses: Integers, active: Array | None, size: int, core_ids: Integers
) -> tuple[Region, Integers]:
    """The addresses as a region, and the core id of each of its starts."""
    shape = (len(core_ids), addresses.shape[-1])
    addresses = np.broadcast_to(addresses, shape)
    owners = np.broadcast_to(core_ids[:, None], shape)
    if active is not None and not active.all():
        active = np.broadcast_to(active, shape)
        return Region(addresses[active], 1, size, 0), owners[active]
    if shape[1] and (np.diff(addresses) == size).all():  # as one run, it takes few granules
        return Region(addresses[:, 0].copy(), 1, size * shape[1], 0), core_ids
    return Region(addresses.flatten(), 1, size, 0), owners.ravel()
