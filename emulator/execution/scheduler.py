"""Runs the cores of a launch as coroutines, each until it ends or has to wait."""

import heapq
import random
from collections.abc import Callable
from typing import TypeAlias

from ascend_lang.emulator.execution.core import PlainCore
from ascend_lang.emulator.execution.launch import Device, LaunchState, Wait
from ascend_lang.emulator.execution.translate import places
from ascend_lang.emulator.faults import Fault, note_at
from ascend_lang.emulator.machine import Waiting

CoreFactory: TypeAlias = Callable[[Device, tuple[int, ...]], PlainCore]  # takes the blocks to run

_ENDED = Wait(lambda: False, "has ended")


class RunningCore:
    def __init__(self, core: PlainCore) -> None:
        self.core = core
        self.coroutine = _run_kernel(core)
        self.wait: Wait | None = None  # None if it can go on


def _run_kernel(core: PlainCore) -> Waiting:
    # Structs are lists, which a kernel may change.
    arguments = [places.copied(argument) for argument in core.device.arguments]
    return core.run(*arguments)


class CoreScheduler:
    """A device runs as many blocks at a time as it has cores. Later ones start as these end."""

    def __init__(self, launch: LaunchState, make_core: CoreFactory) -> None:
        self._launch, self._make_core = launch, make_core
        self._cores = launch.rules.target.vector_cores
        self._random = random.Random(launch.schedule) if launch.schedule else None
        self._running: list[RunningCore] = []
        self._turns: list[tuple[float, int, RunningCore]] = []  # a heap, for the current round
        self._started = dict.fromkeys(launch.devices, launch.first_block)  # numbers of blocks
        self._resident = dict.fromkeys(launch.devices, 0)

    def run(self) -> None:
        if not self.advance():
            raise self.deadlock()

    def advance(self) -> bool:
        """Run until every block has ended (True), or none can go on (False)."""
        while True:
            for device in self._launch.devices:
                if device.runs_here:
                    self._admit(device)
            if not self._running:
                return True
            if not self._round():
                return False

    def _admit(self, device: Device) -> None:
        """Start blocks on the cores that are free."""
        while (block := self._started[device]) < device.blocks:
            if self._resident[device] == self._cores:
                return
            self._started[device] += 1
            self._resident[device] += 1
            self._running.append(RunningCore(self._make_core(device, (block,))))

    def _round(self) -> bool:
        """Give a turn to each core that is ready as the round begins. Says whether any was."""
        ready = [each for each in self._running if each.wait is None or each.wait.ready()]
        for running in ready:
            self._give_turn(running)
        while self._turns:
            self._resume(heapq.heappop(self._turns)[-1])
        return bool(ready)

    def _give_turn(self, running: RunningCore) -> None:
        """Turns go in order of core id, or in a random order if the schedule is seeded."""
        rank = self._random.random() if self._random else 0
        heapq.heappush(self._turns, (rank, running.core.core_id, running))

    def _resume(self, running: RunningCore) -> None:
        core, progress = running.core, self._launch.progress
        try:
            with core.reporting():
                running.wait = next(running.coroutine, _ENDED)
            self._require_one_round(running)
        except Fault as fault:
            self._blame(fault, core)
            may_be_waiting = fault.code == "step-limit" and self._launch.entry.polls
            if may_be_waiting and self._started[core.device] < core.device.blocks:
                self._blame_block_count(fault, core.device)
            raise
        if running.wait is _ENDED:
            self._running.remove(running)
            self._resident[core.device] -= len(core.blocks)
            progress.finished_blocks += len(core.blocks)
            progress.update()

    def _require_one_round(self, running: RunningCore) -> None:
        """The hardware's barrier hangs if blocks take turns on cores, even if only one waits."""
        core = running.core
        if running.wait and core.departures and core.device.blocks > self._cores:
            reason = f"{self._launch.core_name(core.core_id)} {running.wait.reason}"
            fault = Fault("deadlock", reason, location=core.at)
            self._blame_block_count(fault, core.device)
            raise fault

    def _blame(self, fault: Fault, core: PlainCore) -> None:
        if fault.core is None:
            fault.core = core.blocks[0]
        if len(core.blocks) == 1:
            fault.tiles = core.tiles.arrays(core.memories)
        if len(self._launch.devices) > 1:
            fault.device = core.device.index

    def deadlock(self) -> Fault:
        """The report for when no core can go on. It shows each line that cores wait at."""
        first, *others = sorted(self._running, key=lambda running: running.core.core_id)
        core, device, name = first.core, first.core.device, self._launch.core_name
        assert first.wait is not None
        fault = Fault("deadlock", f"{name(core.core_id)} {first.wait.reason}", location=core.at)
        self._blame(fault, core)
        seen = {core.at}
        for other in others:
            if other.wait is not None and other.core.at not in seen:
                seen.add(other.core.at)
                heading = f"{name(other.core.core_id)} {other.wait.reason}"
                fault.notes.append(note_at(heading, other.core.at))
        waiting = {b for r in self._running if r.core.device is device for b in r.core.blocks}
        ended = [block for block in range(self._started[device]) if block not in waiting]
        if ended:
            fault.notes.append(f"{name(device.first_core_id + ended[0])} has already ended")
        fault.remedy = "every core must reach each barrier, and each wait needs its signal"
        if self._started[device] < device.blocks:
            self._blame_block_count(fault, device)
        return fault

    def _blame_block_count(self, fault: Fault, device: Device) -> None:
        part, cores = self._launch.rules.target.name, self._cores
        fault.notes.append(f"only {cores} of the {device.blocks} blocks can run at once on {part}")
        fault.remedy = (
            f"launch at most {cores} blocks when they wait for each other; "
            "in Python, `T.Kernel(T.num_cores())` is right on every part"
        )
