"""Runs the cores of a launch as coroutines, each until it ends or has to wait."""

from __future__ import annotations

import heapq
import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ascend_lang.emulator.execution.core import Core
from ascend_lang.emulator.execution.events import Run, Sync
from ascend_lang.emulator.execution.launch import Device, Launch, Wait
from ascend_lang.emulator.execution.translate.places import copied
from ascend_lang.emulator.faults import Fault, note_at
from ascend_lang.emulator.machine import Waiting
from ascend_lang.hardware.chip import VECTOR_CORES


@dataclass(eq=False)
class _Worker:
    core: Core
    coroutine: Waiting
    wait: Wait | None = None


class Scheduler:
    """A device runs as many blocks at a time as it has cores. Later ones start as these end."""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._random = random.Random(launch.schedule) if launch.schedule else None
        self._workers: list[_Worker] = []
        self._started = dict.fromkeys(launch.devices, 0)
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
            if not self._workers:
                return True
            if not self._round():
                return False

    def _admit(self, device: Device) -> None:
        width = VECTOR_CORES if self._launch.strategy.lockstep else 1
        while (first := self._started[device]) < device.blocks:
            members = tuple(range(first, min(first + width, device.blocks)))
            if self._resident[device] + len(members) > VECTOR_CORES:
                return
            self._started[device] += len(members)
            self._resident[device] += len(members)
            core = (device.make_core or Core)(self._launch, device, members)
            self._workers.append(_worker(core))

    def _round(self) -> bool:
        """Give a turn to each core that is ready as the round begins. Says whether any was."""
        ready = [w for w in self._workers if w.wait is None or w.wait.ready()]
        queue = [self._ranked(worker) for worker in ready]
        heapq.heapify(queue)
        while queue:
            self._resume(heapq.heappop(queue)[-1])
            while self._launch.spawned:
                self._workers.append(_worker(self._launch.spawned.pop()))
                heapq.heappush(queue, self._ranked(self._workers[-1]))
        return bool(ready)

    def _ranked(self, worker: _Worker) -> tuple[float, int, _Worker]:
        return (self._random.random() if self._random else 0, int(worker.core.agents[0]), worker)

    def _resume(self, worker: _Worker) -> None:
        core, launch = worker.core, self._launch
        with self._blaming(core):
            try:
                worker.wait = next(worker.coroutine)
                return
            except StopIteration:
                core.pipes.check_exit(core.report)
        self._workers.remove(worker)
        self._resident[core.device] -= len(core.members)
        launch.progress.finished_blocks += len(core.members)
        launch.progress.update()
        if core.events is not None:
            core.events.append(Sync(core.steps, core.at, "end"))
            launch.instructions.update(core.instructions)
            core.device.runs.append(Run(core.members, core.events))

    @contextmanager
    def _blaming(self, core: Core) -> Iterator[None]:
        try:
            with core.reporting():
                yield
        except Fault as fault:
            self._place(fault, core)
            raise

    def _place(self, fault: Fault, core: Core) -> None:
        if fault.core is None:
            fault.core = core.members[0]
        if len(self._launch.devices) > 1:
            fault.device = core.device.index

    def deadlock(self) -> Fault:
        first, *others = sorted(self._workers, key=lambda worker: int(worker.core.agents[0]))
        core, name = first.core, self._launch.agent_name
        device = core.device
        assert first.wait is not None
        fault = Fault(
            "deadlock", f"{name(int(core.agents[0]))} {first.wait.reason}", location=core.at
        )
        self._place(fault, core)
        seen = {core.at}
        for worker in others:
            if worker.wait is not None and worker.core.at not in seen:
                seen.add(worker.core.at)
                heading = f"{name(int(worker.core.agents[0]))} {worker.wait.reason}"
                fault.notes.append(note_at(heading, worker.core.at))
        waiting = {m for w in self._workers if w.core.device is device for m in w.core.members}
        ended = [block for block in range(self._started[device]) if block not in waiting]
        if ended:
            fault.notes.append(f"{name(device.first_agent + ended[0])} has already ended")
        fault.remedy = "every core must reach each barrier, and each wait needs its signal"
        if self._started[device] < device.blocks:
            fault.notes.append(f"only {VECTOR_CORES} of the {device.blocks} blocks can run at once")
            fault.remedy = f"launch at most {VECTOR_CORES} blocks when they wait for each other"
        return fault


def _worker(core: Core) -> _Worker:
    def run() -> Waiting:
        # Structs are lists, which a kernel may change.
        arguments = [copied(argument) for argument in core.device.arguments]
        yield from core.launch.entry.run(core, *arguments) or ()

    return _Worker(core, run())
