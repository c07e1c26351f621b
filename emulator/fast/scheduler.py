"""Starts a device's blocks in groups."""

from ascend_lang.emulator.execution.core import PlainCore
from ascend_lang.emulator.execution.launch import Device
from ascend_lang.emulator.execution.scheduler import CoreScheduler, RunningCore
from ascend_lang.emulator.fast.attempt import Attempt
from ascend_lang.emulator.fast.suspects import SuspectCore
from ascend_lang.emulator.fast.tile_loops import LoopingCore, rows_that_fit


class GroupScheduler(CoreScheduler):
    def __init__(self, attempt: Attempt) -> None:
        super().__init__(attempt.launch, self._new_core)
        self._attempt, self._strategy = attempt, attempt.strategy
        self._size = self._cores if attempt.strategy.batches_cores else 1
        # Blocks that never wait can form groups of more than the part's cores, one group at a time.
        self._is_unlimited = self._size > 1 and not attempt.launch.entry.meets_at_barriers

    def _new_core(self, device: Device, blocks: tuple[int, ...]) -> PlainCore:
        if blocks[0] in self._strategy.plain:
            return SuspectCore(self._attempt, device, blocks)
        return LoopingCore(self._attempt, device, blocks)

    def _admit(self, device: Device) -> None:
        wanted = self._strategy.blocks
        while (first := max(self._started[device], wanted.start)) < min(device.blocks, wanted.stop):
            cuts = [cut for cut in self._strategy.cuts if cut > first]
            end = min(first + self._size, device.blocks, wanted.stop, *cuts)
            room = self._cores - self._resident[device]
            if self._running if self._is_unlimited else end - first > room:
                return
            self._started[device] = end
            self._resident[device] += end - first
            self._running.append(RunningCore(self._make_core(device, tuple(range(first, end)))))

    def _resume(self, running: RunningCore) -> None:
        self._attempt.suspects = running.core.blocks
        super()._resume(running)
        if self._is_unlimited:
            self._size = max(self._cores, rows_that_fit(running.core))
