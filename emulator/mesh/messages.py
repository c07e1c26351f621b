"""What one device sends to another. Clocks travel with the bytes, for the race checks."""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

from ascend_lang.emulator.checks.gm_races import Region
from ascend_lang.emulator.checks.pipes import PipeTask
from ascend_lang.emulator.memory.local import Bytes
from ascend_lang.emulator.source import Location


class WindowStore(NamedTuple):
    """A copy from the sender's UB into a window."""

    core_id: int
    task: PipeTask
    window: int  # its position among the kernel's windows
    region: Region
    rows: Bytes  # as [1, row, byte]

    @property
    def size(self) -> int:
        return self.rows.size


class Signal(NamedTuple):
    """A scalar store to a flag."""

    core_id: int
    task: PipeTask
    address: int
    value: int
    size: int
    # The lines of the sender's copies to this device that may still be under way, with their ticks.
    undrained: Mapping[Location, int]


Message: TypeAlias = WindowStore | Signal
