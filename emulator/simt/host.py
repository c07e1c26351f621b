"""What a SIMT function needs from the core that runs it."""

from typing import NamedTuple, Protocol

from ascend_lang.emulator.checks.undefined import Origins
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.machine import Buffer
from ascend_lang.emulator.memory.local import LocalMemory
from ascend_lang.emulator.source import Location
from ascend_lang.emulator.values import Array, Integers
from ascend_lang.hardware.target import Target


class AccessSite(NamedTuple):
    """What the accesses that one statement makes to a buffer have in common."""

    buffer: Buffer
    size: int
    write: bool
    location: Location
    atomic: bool  # or volatile


class SimtHost(Protocol):
    """One task of the vector pipe, on one core or on several that run as one."""

    target: Target
    cores: Integers  # the block that each runs
    block_count: int
    control: int  # the CTRL register
    schedule: int  # a seed for the order of warps
    step_limit: int
    checks_behaviour: bool
    ub: LocalMemory
    origins: Origins

    def report(self, fault: Fault, core_row: int = 0) -> None:
        """Raise the fault, unless its code is being ignored."""

    def print(self, text: str) -> None: ...

    def pause(self) -> None:
        """Call this now and then in a long function."""

    def record(self, site: AccessSite, addresses: Integers, active: Array | None) -> None:
        """Log an access at each of [core, n] addresses, which lie inside the buffer."""
