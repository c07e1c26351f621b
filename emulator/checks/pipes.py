"""Happens-before between the four pipes of a core, and the rules for its flags.

Each pipe numbers its tasks. A clock says, for each pipe, up to which task the work is known to be
complete. Programs run in program order; only the clocks say what the hardware would guarantee.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ascend_lang.emulator.faults import Fault, note_at
from ascend_lang.emulator.machine import Pipe
from ascend_lang.emulator.source import Location
from ascend_lang.hardware.programming_model import FLAG_IDS

MUTEX_IDS = 28

Remote: TypeAlias = NDArray[np.int64] | None  # [agent, pipe], for every core of every device


class Clock(NamedTuple):
    local: tuple[int, ...]
    remote: Remote = None

    def join(self, other: Clock) -> Clock:
        remote = self.remote
        if other.remote is not None and other.remote is not remote:
            remote = other.remote if remote is None else np.maximum(remote, other.remote)
        return Clock(tuple(map(max, self.local, other.local)), remote)

    def reaching(self, pipe: Pipe, tick: int) -> Clock:
        local = list(self.local)
        local[pipe] = tick
        return Clock(tuple(local), self.remote)

    def shared(self, agents: Sequence[int], agent_count: int) -> NDArray[np.int64]:
        """The clock as other cores see it, when it belongs to each of `agents`."""
        empty = np.zeros((agent_count, len(Pipe)), np.int64)
        table = empty if self.remote is None else self.remote.copy()
        table[list(agents)] = self.local
        return table


class Task(NamedTuple):
    """One piece of work on a pipe, and what is complete before it starts."""

    pipe: Pipe
    tick: int
    after: Clock
    location: Location


class Pipes:
    def __init__(self) -> None:
        self._ticks = [0] * len(Pipe)
        self._known = [Clock((0,) * len(Pipe))] * len(Pipe)
        self._flags: dict[tuple[Pipe, Pipe, int], tuple[Clock, Location]] = {}
        self._released: dict[int, Clock] = {}
        self._held: dict[int, tuple[Pipe, Location]] = {}

    def copy(self) -> Pipes:
        twin = Pipes()
        twin.__dict__ = {name: copy.copy(part) for name, part in vars(self).items()}
        return twin

    def issue(self, pipe: Pipe, location: Location) -> Task:
        tick = self._ticks[pipe] = self._ticks[pipe] + 1
        after = self._known[pipe]
        if pipe is Pipe.S or pipe is Pipe.V:  # these finish a task before they start the next
            after = after.reaching(pipe, tick)
        return Task(pipe, tick, after, location)

    def drained(self, pipe: Pipe) -> Clock:
        """What is complete once the pipe has done all the work given to it so far."""
        return self._known[pipe].reaching(pipe, self._ticks[pipe])

    def learn(self, pipe: Pipe, clock: Clock) -> None:
        """Hold the pipe's later work until `clock`. The scalar pipe issues everyone's work."""
        if pipe is Pipe.S:
            scalar = self._known[Pipe.S]
            joined = scalar.join(clock)
            same = Clock(clock.local)  # pipes mostly share one table, so join it once
            self._known = [
                Clock(known.local, joined.remote).join(same)
                if known.remote is scalar.remote
                else known.join(clock)
                for known in self._known
            ]
        else:
            self._known[pipe] = self._known[pipe].join(clock)

    def learn_shared(self, pipe: Pipe, table: NDArray[np.int64], agent: int) -> None:
        self.learn(pipe, Clock(tuple(table[agent].tolist()), table))

    def barrier(self, pipe: Pipe | None) -> None:
        if pipe is not None:
            self._known[pipe] = self.drained(pipe)
            return
        everything = Clock(tuple(self._ticks))
        for known in self._known:
            everything = everything.join(known)
        self._known = [everything] * len(Pipe)

    def set_flag(
        self, source: Pipe, target: Pipe, flag: int, at: Location, report: Callable[[Fault], None]
    ) -> None:
        key = (source, target, flag)
        if not 0 <= flag < FLAG_IDS:
            report(_reserved_flag(*key))
        if key in self._flags:
            earlier = self._flags[key][1]
            report(
                Fault(
                    "flag-misuse",
                    f"{_call('SetFlag', *key)} raises a flag that is already up",
                    other=earlier,
                    notes=[note_at("it was raised at", earlier)],
                    remedy=f"put {_call('WaitFlag', *key)} between the two, or use another id",
                )
            )
        self._flags[key] = (self.drained(source), at)

    def wait_flag(
        self, source: Pipe, target: Pipe, flag: int, report: Callable[[Fault], None]
    ) -> None:
        key = (source, target, flag)
        raised = self._flags.pop(key, None)
        if raised is not None:
            self.learn(target, raised[0])
        elif not 0 <= flag < FLAG_IDS:
            report(_reserved_flag(*key))
        else:
            report(
                Fault(
                    "flag-misuse",
                    f"{_call('WaitFlag', *key)} waits for a flag that nothing has raised",
                    remedy=f"put {_call('SetFlag', *key)} before it, on every path",
                )
            )

    def lock(self, pipe: Pipe, mutex: int, at: Location, report: Callable[[Fault], None]) -> None:
        if not 0 <= mutex < MUTEX_IDS:
            report(Fault("flag-misuse", f"mutex ids run from 0 to {MUTEX_IDS - 1}, not {mutex}"))
        if mutex in self._held:
            earlier = self._held[mutex][1]
            notes = [note_at("it was locked at", earlier)]
            reason = f"mutex {mutex} is locked again before it is unlocked"
            report(Fault("flag-misuse", reason, other=earlier, notes=notes))
        self._held[mutex] = (pipe, at)
        if mutex in self._released:
            self.learn(pipe, self._released[mutex])

    def unlock(self, pipe: Pipe, mutex: int, report: Callable[[Fault], None]) -> None:
        holder = self._held.pop(mutex, None)
        if holder is None or holder[0] is not pipe:
            report(
                Fault("flag-misuse", f"PIPE_{pipe.name} unlocks mutex {mutex} without holding it")
            )
        self._released[mutex] = self.drained(pipe)

    def check_exit(self, report: Callable[[Fault], None]) -> None:
        for key, (_, location) in self._flags.items():
            report(
                Fault(
                    "flag-misuse",
                    f"the flag of {_call('SetFlag', *key)} is still up when the kernel ends",
                    location=location,
                    remedy=f"add {_call('WaitFlag', *key)} before the end",
                )
            )
        for mutex, (_, location) in self._held.items():
            reason = f"mutex {mutex} is still locked when the kernel ends"
            report(Fault("flag-misuse", reason, location=location))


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
    problem = "is reserved" if FLAG_IDS <= flag < 8 else "does not exist"
    return Fault(
        "flag-misuse",
        f"id {flag} of HardEvent::{source.name}_{target.name} {problem}",
        remedy=f"use an id from 0 to {FLAG_IDS - 1}",
    )
