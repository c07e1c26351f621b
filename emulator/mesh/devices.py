"""The devices of a mesh, and the launch of one kernel on all of them."""

import functools
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ascend_lang.emulator.arguments import tensors_in
from ascend_lang.emulator.execution.launch import Device, LaunchState
from ascend_lang.emulator.execution.progress import Progress
from ascend_lang.emulator.execution.translate.functions import Entry
from ascend_lang.emulator.fast.attempt import Attempt, first_strategy
from ascend_lang.emulator.fast.launcher import run_attempts
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.mesh.core import MeshCore
from ascend_lang.emulator.mesh.fabric import Fabric, Processes
from ascend_lang.emulator.mesh.memory import DeviceMemory
from ascend_lang.emulator.mesh.receiver import Receiver
from ascend_lang.emulator.options import Mode, check_options
from ascend_lang.emulator.program import Program
from ascend_lang.emulator.timing.profile import Profile, profile_of
from ascend_lang.hardware.target import Target
from ascend_lang.host.arrays import overlap
from ascend_lang.host.write_back import WriteBack


class DeviceCall(NamedTuple):
    """One device's share of a launch, as `Program.launch` would take it."""

    args: Sequence[object]
    blocks: int = 1
    outputs: Sequence[int] = ()


class Devices:
    """Between launches, devices keep only their flags."""

    def __init__(self, count: int, processes: Processes) -> None:
        self.count = count
        self.processes = processes
        share = count // self.processes.count
        self.local = range(share * self.processes.index, share * (self.processes.index + 1))
        self.bytes_sent = np.zeros((count, count), np.int64)  # as [source, target]
        self.profiles: list[Profile] | None = None  # if it is a list, each launch adds its own
        self._flags: dict[int, dict[int, int]] = {device: {} for device in self.local}

    def launch(
        self,
        program: Program,
        name: str,
        calls: Sequence[DeviceCall],
        *,
        windows: Sequence[int] = (),
        flags: int | None = None,
        mode: Mode = "fast",
        ignore: Iterable[str] = (),
        schedule: int = 0,
        target: Target | str | None = None,
        write_back: WriteBack | None = None,
    ) -> None:
        """Run a kernel on every device, given a call for each one of this process.

        `windows` and `flags` are positions of array arguments. Another device's are at
        `addresses.distances` from them. The array for the flags gives only their size. After an
        error, the flags and all arrays but windows hold what they held before. `write_back` may
        hold changes of the caller's, to be made together with the launch's.
        """
        cache = program._cache
        # Other devices may signal, even if this kernel's text has no loop that waits for them.
        entry = cache.entry(name)._replace(polls=True, depends_on_core_order=True)
        if entry.uses_cube:
            raise ValueError(f"`{name}` uses the cube unit, so call it on each device's arrays")
        counts = [call.blocks for call in calls]
        options = check_options(max(counts), mode, ignore, schedule, None, target)
        arguments = [cache.arguments(entry, call.args, call.outputs) for call in calls]
        warnings = cache.check(entry, options)
        sizes = [sum(tensor.array.nbytes for tensor in tensors_in(each)) for each in arguments]
        rules = options.rules(max(sizes))
        progress = Progress(name, sum(counts), sum(sizes))
        blocks = [n for share in self.processes.gather("starting a kernel", counts) for n in share]
        memories: dict[int, DeviceMemory]
        fabric: Fabric

        def prepare() -> LaunchState:
            nonlocal memories
            memories = {
                device: DeviceMemory(device, each, windows, flags, rules.ignore.codes)
                for device, each in zip(self.local, arguments, strict=True)
            }
            devices, profiling = _devices(blocks, memories), self.profiles is not None
            return LaunchState(entry, devices, rules, progress, schedule, profiling)

        def run(attempt: Attempt) -> None:
            nonlocal fabric
            launch = attempt.launch
            receivers = {d: Receiver(launch, m, self._flags[d]) for d, m in memories.items()}
            launch.warn(*warnings)
            fabric = Fabric(launch, self.processes, receivers)
            fabric.run(functools.partial(MeshCore, fabric, attempt.run_simd))
            # A filter may make a warning an error, which every process must then raise.
            for found in self.processes.gather("sharing warnings", [*launch.warnings.values()]):
                launch.warn(*found)

        attempt = run_attempts(prepare, first_strategy(options, entry), cache.compiled, run)
        if not rules.ignore.covers("unwritten-output", entry.function.location):
            fabric.agree_on(_unwritten_output(memories, entry))
        fabric.agree_on(_shared_between_devices(memories))
        sent = sum(self.processes.gather("counting bytes", fabric.bytes_sent))
        write_back = write_back or WriteBack()
        write_back.assign(self.bytes_sent, self.bytes_sent + sent)
        for device, memory in memories.items():
            memory.commit(write_back)
            self._flags[device].update(fabric.receivers[device].flag_values())
        write_back.apply()
        if self.profiles is not None:
            self.profiles.append(
                profile_of(name, options.target, attempt.launch, attempt.fallbacks)
            )


def _devices(blocks: Sequence[int], memories: Mapping[int, DeviceMemory]) -> list[Device]:
    """Those of other processes are here only so that all processes number the cores alike."""
    return [
        Device(memory.arguments, count, memory.buffers)
        if (memory := memories.get(index))
        else Device((), count, (), runs_here=False)
        for index, count in enumerate(blocks)
    ]


def _shared_between_devices(memories: Mapping[int, DeviceMemory]) -> ValueError | None:
    """Devices share no memory, so one array can serve several only if none writes it."""
    given = [(d, t) for d, m in memories.items() for t, _ in m.placed if not t.is_output]
    changed = [(d, t) for d, m in memories.items() for t, _ in m.changed() if not t.is_output]
    for (device, written), (peer, other) in itertools.product(changed, given):
        if device != peer and overlap(written.array, other.array):
            return ValueError(
                f"device {device} writes `{written.name}`, which overlaps `{other.name}` of "
                f"device {peer}; give each device an array of its own"
            )
    return None


def _unwritten_output(memories: Mapping[int, DeviceMemory], entry: Entry) -> Fault | None:
    for device, memory in memories.items():
        if fault := memory.unwritten_output():
            fault.device, fault.location = device, entry.function.location
            return fault
    return None
