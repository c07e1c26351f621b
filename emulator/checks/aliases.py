"""Checks on a memory that several of a kernel's pointers share."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping

from ascend_lang.emulator.checks.coherence import Hazard
from ascend_lang.emulator.checks.gm_races import GmRaces, Kind, Region
from ascend_lang.emulator.checks.pipes import PipeTask
from ascend_lang.emulator.faults import Fault, cite
from ascend_lang.emulator.machine import Buffer
from ascend_lang.emulator.source import Location
from ascend_lang.emulator.values import Integers


class AliasRace(Fault, ValueError):
    """A race that only overlapping arguments cause. So it is an error in the arguments too."""


class Aliases:
    def __init__(
        self,
        size: int,
        refusals: Mapping[str, str],
        unordered: Collection[str],
        prompt: Collection[str],
    ) -> None:
        """`refusals` says why some pointers may not be written through.

        Reads through those in `unordered` need not see the writes through the others. The kernel
        uses each value that it loads through those in `prompt` before it next stores to GM.
        """
        self._size, self._refusals, self._unordered = size, refusals, unordered
        self._writes: dict[str, GmRaces] = {}
        self._prompt = prompt
        self._prompt_loads: dict[int, set[str]] = defaultdict(set)  # the pointers, by site

    def read(self, buffer: Buffer, site: int) -> None:
        if buffer.name in self._prompt:
            self._prompt_loads[site].add(buffer.name)

    def has_ended(self, hazard: Hazard, buffer: Buffer) -> bool:
        """Whether the earlier access is a load through another pointer, and has its value."""
        is_load = hazard.is_ordered and hazard.earlier.kind is Kind.READ
        return is_load and bool(self._prompt_loads[hazard.earlier.site] - {buffer.name})

    def write(self, buffer: Buffer, region: Region, stamps: Integers, task: PipeTask) -> None:
        if buffer.name in self._refusals:
            raise ValueError(self._refusals[buffer.name])
        if any(name != buffer.name for name in self._unordered):
            log = self._writes.setdefault(buffer.name, GmRaces(self._size, every_core=False))
            log.record(Kind.WRITE, region, stamps, task)

    def stale_read(
        self, buffer: Buffer, region: Region, task: PipeTask, site: Callable[[int], Location | None]
    ) -> Fault | None:
        """The fault, if this read need not see a write. `site` gives the line of a stamp."""
        for writer, log in self._writes.items() if buffer.name in self._unordered else ():
            if writer != buffer.name and (write := log.first_written(region, task)):
                reason = (
                    f"the kernel reads through `{buffer.name}` what it has written through "
                    f"`{writer}`, but it was compiled for separate tensors, and nothing orders the "
                    "two on a device"
                )
                remedy = f"read it through `{writer}`, or pass a copy as `{buffer.name}`"
                fault = AliasRace("race", reason, location=task.location, remedy=remedy)
                return buffer.pinpoint(cite(fault, "the write", site(write.site)), write.address)
        return None
