"""Happens-before between the pipes of a core, and the rules for its flags and mutexes.

Each pipe numbers its tasks from 1; a task's number is its *tick*. A vector clock says, for each
pipe, up to which tick the work is known to be complete. The emulator runs everything in program
order, so only the clocks say what the hardware would guarantee.

A clock has one more entry, `SETTLED`: the scalar pipe's tick at a `DataSyncBarrier`. Only then are
that pipe's earlier accesses to GM complete.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ascend_lang.emulator.faults import Fault, cite
from ascend_lang.emulator.source import Location
from ascend_lang.hardware.programming_model import FLAG_IDS, MUTEX_IDS
from ascend_lang.hardware.target import Pipe

SETTLED = -1  # the position of that entry
_ALL_FLAG_IDS = 8  # with the reserved ones
IN_ORDER = frozenset({Pipe.S, Pipe.V})  # these finish a task before they start the next

ClockTable: TypeAlias = NDArray[np.int64]  # clocks as [core id, entry], over all devices


class Clock(NamedTuple):
    """The work that is known to be complete, on this core and on the others."""

    pipes: tuple[Pipe, ...]  # the target's, in the order that `local` and `remote` use
    local: tuple[int, ...]
    remote: ClockTable | None = None  # None until the core has heard from another

    @staticmethod
    def uniform(pipes: tuple[Pipe, ...], tick: int = 0) -> "Clock":
        return Clock(pipes, (tick,) * (len(pipes) + 1))

    def tick_of(self, pipe: Pipe) -> int:
        return self.local[self.pipes.index(pipe)]

    def join(self, other: "Clock") -> "Clock":
        remote = self.remote
        if other.remote is not None and other.remote is not remote:
            remote = other.remote if remote is None else np.maximum(remote, other.remote)
        return Clock(self.pipes, tuple(map(max, self.local, other.local)), remote)

    def reaching(self, pipe: Pipe, tick: int) -> "Clock":
        """The same clock, with one pipe's entry set to `tick`."""
        local = list(self.local)
        local[self.pipes.index(pipe)] = tick
        return Clock(self.pipes, tuple(local), self.remote)

    def as_table(self, core_ids: Sequence[int], core_count: int) -> ClockTable:
        """The clock as other cores see it, when it belongs to each of `core_ids`."""
        empty = np.zeros((core_count, len(self.local)), np.int64)
        table = empty if self.remote is None else self.remote.copy()
        table[list(core_ids)] = self.local
        return table


class PipeTask(NamedTuple):
    """One piece of work on a pipe, and what is complete before it starts."""

    pipe: Pipe
    tick: int
    after: Clock
    location: Location
    # For an access to GM (see coherence.py):
    is_cached: bool = False  # it goes through the scalar cache
    needs_barrier: bool = False  # it may outlast the task
    is_fenced: bool = False  # it is a thread's, and a fence follows before the pipe's next tick
    is_n_dimensional: bool = False  # it is a copy that reads through a cache of its own

    def is_complete_in(self, table: ClockTable | None, core_id: int) -> bool:
        """Whether a table covers this task, which is one of core `core_id`'s."""
        column = self.after.pipes.index(self.pipe)
        return table is not None and bool(table[core_id, column] >= self.tick)


class PipeOrder:
    """What each pipe of one core is known to come after."""

    def __init__(self, pipes: tuple[Pipe, ...]) -> None:
        self._pipes = pipes
        self._ticks = dict.fromkeys(pipes, 0)  # of the last task issued
        self._known = dict.fromkeys(pipes, Clock.uniform(pipes))
        self._flags: dict[tuple[Pipe, Pipe, int], tuple[Clock, Location]] = {}  # the raised ones
        self._released: dict[int, tuple[Pipe, Clock]] = {}  # by mutex
        self._buffers: dict[int, Clock] = {}  # by the id of a queue's buffer: all its releases
        self._held: dict[int, tuple[Pipe, Location]] = {}

    def issue(self, pipe: Pipe, location: Location) -> PipeTask:
        tick = self._ticks[pipe] = self._ticks[pipe] + 1
        after = self.drained(pipe) if pipe in IN_ORDER else self._known[pipe]
        return PipeTask(pipe, tick, after, location)

    def drained(self, pipe: Pipe) -> Clock:
        """What is complete once the pipe has done all the work given to it so far."""
        return self._known[pipe].reaching(pipe, self._ticks[pipe])

    def learn(self, pipe: Pipe, clock: Clock) -> None:
        """Hold the pipe's later work until `clock`.

        The scalar pipe issues the work of all the others, so holding it holds them too.
        """
        if pipe is not Pipe.S:
            self._known[pipe] = self._known[pipe].join(clock)
            return
        scalar = self._known[Pipe.S]
        table = scalar.join(clock).remote  # most pipes have the same one, so join it only once
        self._known = {
            each: Clock(self._pipes, tuple(map(max, known.local, clock.local)), table)
            if known.remote is scalar.remote
            else known.join(clock)
            for each, known in self._known.items()
        }

    def learn_table(self, pipe: Pipe, table: ClockTable, core_id: int) -> None:
        """As `learn`, from other cores. `core_id` is this one's."""
        self.learn(pipe, Clock(self._pipes, tuple(table[core_id].tolist()), table))

    def barrier(self, pipe: Pipe | None) -> None:
        """`PipeBarrier`. None is `PIPE_ALL`."""
        if pipe is not None:
            self._known[pipe] = self.drained(pipe)
            return
        everything = Clock(self._pipes, (*self._ticks.values(), 0))
        for known in self._known.values():
            everything = everything.join(known)
        self._known = dict.fromkeys(self._pipes, everything)

    def settle(self) -> None:
        """`DataSyncBarrier`. The other pipes learn of it only through a later flag or barrier."""
        known = self._known[Pipe.S]
        self._known[Pipe.S] = known._replace(local=(*known.local[:SETTLED], self._ticks[Pipe.S]))

    @property
    def is_settled(self) -> bool:
        return self._known[Pipe.S].local[SETTLED] == self._ticks[Pipe.S]

    def busy_pipes(self) -> list[Pipe]:
        """Those with work that the scalar pipe has not waited for."""
        known = self.drained(Pipe.S)
        return [pipe for pipe, tick in self._ticks.items() if tick > known.tick_of(pipe)]

    def release(self, pipe: Pipe, buffer: int) -> None:
        """A pipe passes on a queue's buffer, once it has done its work so far."""
        done = self.drained(pipe)
        self._buffers[buffer] = done.join(self._buffers.get(buffer, done))

    def acquire(self, pipe: Pipe, buffer: int) -> None:
        if buffer in self._buffers:
            self.learn(pipe, self._buffers[buffer])

    # Flags and mutexes. A call that is misused still has its effect, and returns the fault.

    def set_flag(self, source: Pipe, target: Pipe, flag: int, at: Location) -> Fault | None:
        key = (source, target, flag)
        earlier = self._flags.get(key)
        self._flags[key] = (self.drained(source), at)
        if not 0 <= flag < FLAG_IDS:
            return _reserved_flag(*key)
        if earlier is None:
            return None
        reason = f"{_call('SetFlag', *key)} raises a flag that is already up"
        remedy = f"put {_call('WaitFlag', *key)} between the two, or use another id"
        return cite(Fault("flag-misuse", reason, remedy=remedy), "it was raised at", earlier[1])

    def wait_flag(self, source: Pipe, target: Pipe, flag: int) -> Fault | None:
        key = (source, target, flag)
        if raised := self._flags.pop(key, None):
            self.learn(target, raised[0])
            return None
        if not 0 <= flag < FLAG_IDS:
            return _reserved_flag(*key)
        reason = f"{_call('WaitFlag', *key)} waits for a flag that nothing has raised"
        remedy = f"put {_call('SetFlag', *key)} before it, on every path"
        return Fault("flag-misuse", reason, remedy=remedy)

    def lock(self, pipe: Pipe, mutex: int, at: Location) -> Fault | None:
        earlier = self._held.get(mutex)
        self._held[mutex] = (pipe, at)
        released = self._released.get(mutex)
        if released and released[0] is not pipe:  # a mutex never makes a pipe wait for itself
            self.learn(pipe, released[1])
        if not 0 <= mutex < MUTEX_IDS:
            return Fault("flag-misuse", f"mutex ids run from 0 to {MUTEX_IDS - 1}, not {mutex}")
        if earlier is None:
            return None
        reason = f"mutex {mutex} is locked again before it is unlocked"
        return cite(Fault("flag-misuse", reason), "it was locked at", earlier[1])

    def unlock(self, pipe: Pipe, mutex: int) -> Fault | None:
        holder = self._held.pop(mutex, None)
        self._released[mutex] = (pipe, self.drained(pipe))
        if holder is not None and holder[0] is pipe:
            return None
        return Fault("flag-misuse", f"PIPE_{pipe.name} unlocks mutex {mutex} without holding it")

    def end(self) -> Fault | None:
        for key, (_, location) in self._flags.items():
            reason = f"the flag of {_call('SetFlag', *key)} is still up when the kernel ends"
            remedy = f"add {_call('WaitFlag', *key)} before the end"
            return Fault("flag-misuse", reason, location=location, remedy=remedy)
        for mutex, (_, location) in self._held.items():
            reason = f"mutex {mutex} is still locked when the kernel ends"
            return Fault("flag-misuse", reason, location=location)
        return None


def ordering_remedy(earlier: Pipe, later: Pipe) -> str:
    """What would make work on `later` wait for earlier work on `earlier`."""
    if earlier is later:
        return f"put PipeBarrier<PIPE_{later.name}>() between them"
    event = f"<HardEvent::{earlier.name}_{later.name}>"
    return (
        f"put SetFlag{event}(id) after the earlier access and WaitFlag{event}(id) before this one"
    )


def _call(name: str, source: Pipe, target: Pipe, flag: int) -> str:
    return f"{name}<HardEvent::{source.name}_{target.name}>({flag})"


def _reserved_flag(source: Pipe, target: Pipe, flag: int) -> Fault:
    problem = "is reserved" if FLAG_IDS <= flag < _ALL_FLAG_IDS else "does not exist"
    reason = f"id {flag} of HardEvent::{source.name}_{target.name} {problem}"
    return Fault("flag-misuse", reason, remedy=f"use an id from 0 to {FLAG_IDS - 1}")
