"""Races on one of a core's own memories: between its pipes, and between copies on one pipe."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

from ascend_lang.emulator.checks.byte_sets import ByteSet
from ascend_lang.emulator.checks.pipes import SETTLED, PipeTask, ordering_remedy
from ascend_lang.emulator.faults import Fault, Ignored, cite, note_at
from ascend_lang.emulator.machine import Buffer
from ascend_lang.emulator.source import Location
from ascend_lang.hardware.target import Pipe

_NOTHING = Ignored()
_MIN_LOG_LIMIT = 128


class Clash(NamedTuple):
    """An instruction that touches some of the bytes in question, and those bytes."""

    location: Location
    bytes: ByteSet


class Footprint(NamedTuple):
    """The bytes of one buffer that a task reads, or those that it writes."""

    buffer: Buffer
    bytes: ByteSet
    write: bool
    # For a task of many instructions: finds the one that touches some given bytes. It gives None if
    # they are only loaded into lanes that nothing uses, since an aligned load cannot be masked.
    blame: Callable[[ByteSet], Clash | None] | None = None


_PipeLog: TypeAlias = dict[tuple[ByteSet, bool], tuple[PipeTask, Footprint]]


class LocalRaces:
    """For each pipe, the latest access to each set of bytes, oldest first."""

    def __init__(self, pipes: Iterable[Pipe]) -> None:
        self._logs: dict[Pipe, _PipeLog] = {pipe: {} for pipe in pipes}
        self._limit = _MIN_LOG_LIMIT

    def __len__(self) -> int:
        return sum(map(len, self._logs.values()))

    def record(
        self, task: PipeTask, footprints: Iterable[Footprint], ignore: Ignored = _NOTHING
    ) -> Fault | None:
        """Log a task's accesses, and return its first race that is not ignored."""
        unordered = self._unordered(task.after.local)
        log = self._logs[task.pipe]
        fault = None
        unordered = [] if "race" in ignore else unordered
        for now in footprints:
            for earlier, then in unordered:
                if not fault and (now.write or then.write) and now.bytes.meets(then.bytes):
                    race = race_between(earlier, then, task, now)
                    fault = None if race is None or ignore.covers("race", race.location) else race
            # A scalar load is over before the next instruction is issued.
            if now.write or task.pipe is not Pipe.S:
                key = (now.bytes, now.write)
                log.pop(key, None)
                log[key] = (task, now)
        if len(log) > self._limit:
            self._compact(task.pipe)
        return fault

    def _unordered(self, clock: Sequence[int]) -> list[tuple[PipeTask, Footprint]]:
        """The accesses that a clock of this log's core does not cover."""
        unordered = []
        for log, known in zip(self._logs.values(), clock[:SETTLED], strict=True):
            for entry in reversed(log.values()) if log else ():
                if entry[0].tick <= known:
                    break
                unordered.append(entry)
        return unordered

    def _compact(self, pipe: Pipe) -> None:
        """Drop the entries that newer ones cover: whatever races with those, races with these."""
        covered = {False: 0, True: 0}
        kept = []
        for key, entry in reversed(self._logs[pipe].items()):
            footprint = entry[1]
            bits = footprint.bytes.bits_from(0)
            if bits & ~covered[footprint.write]:
                covered[footprint.write] |= bits
                kept.append((key, entry))
        self._logs[pipe] = dict(reversed(kept))
        self._limit = max(self._limit, 2 * len(kept))


# Only a vector core has scalar loads of the UB, and it has no M pipe. So in the clock that it sends
# with a flag, that entry is the scalar pipe's tick up to which its loads are done.
SCALAR_LOADS = Pipe.M


class SharedRaces(LocalRaces):
    """One core's log of a memory that other cores of its block reach too."""

    def __init__(
        self, pipes: Iterable[Pipe], logs: "dict[int, SharedRaces]", name_of: Callable[[int], str]
    ) -> None:
        """`logs` has all of that memory's, by core id."""
        super().__init__(pipes)
        self._all, self._name_of = logs, name_of
        # Scalar loads cannot race with this core's later work, but they can with another core's.
        self._loads: dict[tuple[int, int], tuple[PipeTask, Footprint]] = {}  # oldest first

    def record(
        self, task: PipeTask, footprints: Iterable[Footprint], ignore: Ignored = _NOTHING
    ) -> Fault | None:
        footprints, remote = list(footprints), task.after.remote
        if fault := super().record(task, footprints, ignore):
            return fault
        for now in footprints:
            if task.pipe is Pipe.S and not now.write:
                self._loads.pop((now.bytes.start, now.bytes.end), None)
                self._loads[now.bytes.start, now.bytes.end] = task, now
        for core_id, log in self._all.items():
            if log is self or not (log._loads or any(log._logs.values())):
                continue
            clock = [0] * len(task.after.local) if remote is None else remote[core_id].tolist()
            unordered, loaded = log._unordered(clock), clock[task.after.pipes.index(SCALAR_LOADS)]
            for entry in reversed(log._loads.values()):
                if entry[0].tick <= loaded:
                    break
                unordered.append(entry)
            for (earlier, then), now in itertools.product(unordered, footprints):
                if (now.write or then.write) and now.bytes.meets(then.bytes):
                    race = race_between(earlier, then, task, now, self._name_of(core_id))
                    if race and not ignore.covers("race", race.location):
                        return race
        return None


def race_between(
    earlier: PipeTask, then: Footprint, task: PipeTask, now: Footprint, other_core: str = ""
) -> Fault | None:
    shared = now.bytes & then.bytes
    before = then.blame(shared) if then.blame else Clash(earlier.location, shared)
    if before is None:
        return None
    after = now.blame(shared) if now.blame else Clash(task.location, before.bytes)
    if after is None:
        return None
    verb, earlier_verb = "writes" if now.write else "reads", "writing" if then.write else "reading"
    alias = f", as `{then.buffer.name}`," if then.buffer.name != now.buffer.name else ""
    reason = (
        f"PIPE_{task.pipe.name} {verb} `{now.buffer.name}` while an earlier task of "
        f"PIPE_{earlier.pipe.name}{alias} may still be {earlier_verb} it"
    )
    remedy = ordering_remedy(earlier.pipe, task.pipe)
    if other_core:
        reason = (
            f"PIPE_{task.pipe.name} {verb} `{now.buffer.name}` while PIPE_{earlier.pipe.name} of "
            f"{other_core}{alias} may be {earlier_verb} it"
        )
        remedy = (
            "put CrossCoreSetFlag, on its pipe, after the access that must come first, and "
            "CrossCoreWaitFlag before the other"
        )
    fault = Fault("race", reason, location=after.location, remedy=remedy)
    cite(fault, f"the earlier access, on PIPE_{earlier.pipe.name}", before.location)
    for side, clash in ((task, after), (earlier, before)):
        if side.location != clash.location:
            fault.notes.append(note_at("the vector function is called at", side.location))
    return now.buffer.pinpoint(fault, after.bytes.first)
