"""Runs a launch whose blocks have a cube core, one core at a time."""

from ascend_lang.emulator.device_rules import DeviceWarning
from ascend_lang.emulator.execution.core import PlainCore, SimdRunner
from ascend_lang.emulator.execution.cube.cores import Block, BlockCore
from ascend_lang.emulator.execution.cube.signals import Signals
from ascend_lang.emulator.execution.launch import Device, LaunchState
from ascend_lang.emulator.execution.scheduler import CoreScheduler, RunningCore
from ascend_lang.emulator.faults import Fault


class BlockScheduler(CoreScheduler):
    def __init__(self, launch: LaunchState, run_simd: SimdRunner) -> None:
        super().__init__(launch, lambda device, blocks: PlainCore(launch, run_simd, device, blocks))
        self._run_simd, self._shape = run_simd, launch.shape
        self._signals = {device: Signals() for device in launch.devices}
        if self._shape.cube:
            self._cores = launch.rules.target.cube_cores

    def run(self) -> None:
        super().run()
        for signals in self._signals.values():
            unused = [signal for pending in signals.counters.values() for signal in pending]
            for signal in (*unused, *signals.incomplete.values()):
                reason = (
                    "no core waits for this cross-core flag, which stays raised after the kernel"
                )
                remedy = "give each CrossCoreSetFlag its CrossCoreWaitFlag"
                self._launch.warn(DeviceWarning("unpaired-flag", reason, signal.location, remedy))

    def _admit(self, device: Device) -> None:
        """A block starts once all the cores of an earlier one have ended."""
        launch, signals = self._launch, self._signals[device]
        resident = len({each.core.blocks for each in self._running if each.core.device is device})
        for index in range(self._started[device], device.blocks)[: self._cores - resident]:
            block = Block(launch.rules.target)
            self._started[device] += 1
            self._running += [
                RunningCore(BlockCore(launch, self._run_simd, device, index, slot, block, signals))
                for slot in range(self._shape.size)
            ]

    def _require_one_round(self, running: RunningCore) -> None:
        core = running.core
        assert isinstance(core, BlockCore)
        if core.meets_all and core.device.blocks > self._cores:
            reason = f"{self._launch.core_name(core.core_id)} meets the cores of all other blocks"
            fault = Fault("deadlock", reason, location=core.at)
            self._blame_block_count(fault, core.device)
            raise fault

    def _blame(self, fault: Fault, core: PlainCore) -> None:
        if fault.core is None and self._shape.size > 1:
            fault.notes.append(f"it happens on {self._launch.core_name(core.core_id)}")
        super()._blame(fault, core)
