"""Checks on a memory that several of a kernel's pointers share."""

from collections.abc import Collection, Mapping

from ascend_lang.emulator.checks.gm_races import Conflict, GmRaces, Integers, Kind, Region
from ascend_lang.emulator.checks.pipes import PipeTask
from ascend_lang.emulator.faults import Fault, note_at
from ascend_lang.emulator.machine import Buffer
from ascend_lang.emulator.source import Location


class AliasRace(Fault, ValueError):
    """A race that only overlapping arguments cause. So it is an error in the arguments too."""


def stale_read(
    reader: Buffer, writer: str, address: int, at: Location, write: Location | None
) -> AliasRace:
    return AliasRace(
        "race",
        f"the kernel reads through `{reader.name}` what it has written through `{writer}`, but it "
        "was compiled for separate tensors, and nothing orders the two on a device",
        buffer=reader.name,
        element=reader.element_at(address),
        location=at,
        other=write,
        notes=[note_at("the write", write)],
        remedy=f"read it through `{writer}`, or pass a copy as `{reader.name}`",
    )


class Aliases:
    def __init__(self, size: int, refusals: Mapping[str, str], unordered: Collection[str]) -> None:
        """`refusals` says why some pointers may not be written through.

        Reads through those in `unordered` need not see the writes through the others.
        """
        self._size, self._refusals, self._unordered = size, refusals, unordered
        self._writes: dict[str, GmRaces] = {}

    def write(self, buffer: Buffer, region: Region, stamps: Integers, task: PipeTask) -> None:
        if buffer.name in self._refusals:
            raise ValueError(self._refusals[buffer.name])
        if any(name != buffer.name for name in self._unordered):
            log = self._writes.setdefault(buffer.name, GmRaces(self._size, every_core=False))
            log.record(Kind.WRITE, region, stamps, task)

    def missed_write(
        self, buffer: Buffer, region: Region, task: PipeTask
    ) -> tuple[str, Conflict] | None:
        """A write that this read need not see, and the pointer that it went through."""
        for name, log in self._writes.items() if buffer.name in self._unordered else ():
            if name != buffer.name and (write := log.first_written(region, task)):
                return name, write
        return None
