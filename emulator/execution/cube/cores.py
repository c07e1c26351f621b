"""A block of a cube core and up to two vector cores. Each core runs the kernel's scalar code.

The cube core writes to both UBs, and the vector cores write to its L1. So the block holds the
memories, and each core keeps a log of its own accesses to each.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ascend_lang.emulator import machine
from ascend_lang.emulator.checks import bounds
from ascend_lang.emulator.checks.cross_core import misused_flag
from ascend_lang.emulator.checks.local_races import SCALAR_LOADS, LocalRaces, SharedRaces
from ascend_lang.emulator.checks.undefined import Origins, TaintOrigin
from ascend_lang.emulator.execution import events
from ascend_lang.emulator.execution.core import PlainCore, SimdRunner
from ascend_lang.emulator.execution.cube.signals import (
    MARK_AS_MIXED,
    CounterId,
    Signal,
    Signals,
    path_of,
)
from ascend_lang.emulator.execution.cube.tasks import CubeTask, Places
from ascend_lang.emulator.execution.cube.unit_flags import UnitFlagState
from ascend_lang.emulator.execution.launch import Device, LaunchState, Wait
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.ir import tree
from ascend_lang.emulator.machine import Argument, BufferPointer, SyncKind, Waiting
from ascend_lang.emulator.memory.local import LocalMemory
from ascend_lang.emulator.ops.cube.unit import (
    FRACTAL_ROWS,
    PARTNER_IDS,
    PARTNER_MODE,
    UnitFlags,
    require,
)
from ascend_lang.emulator.scalars import IntegerValue
from ascend_lang.emulator.values import Bytes
from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.hardware.target import Memory, Pipe, Route, Target

_SHARED = Memory.UB, Memory.L1  # both kinds of core reach these
_ORDERED_FRACTALS = 10  # products with at least this many in C need no barrier between them

_START_FROM_ZEROS = "start the first product from zeros (T.gemm takes clear_accum=), or use T.clear"


class Block:
    """What the cores of a block share."""

    def __init__(self, target: Target) -> None:
        self.origins = Origins()
        self.memories = {
            memory: LocalMemory.empty(1) for memory, spec in target.memories.items() if spec.is_cube
        }
        for name, memory in self.memories.items():
            origin = TaintOrigin(f"{name} that was never written")
            if name is Memory.L0C:
                origin = origin._replace(remedy=_START_FROM_ZEROS)
            memory.unwritten = self.origins.number(origin)
        self.ubs = [LocalMemory.empty(1), LocalMemory.empty(1)]
        # By memory and sub-block, and then by the core that makes the accesses.
        self.logs: defaultdict[tuple[Memory, int], dict[int, SharedRaces]] = defaultdict(dict)


class BlockCore(PlainCore):
    """See `unit.BlockCore`."""

    def __init__(
        self,
        launch: LaunchState,
        run_simd: SimdRunner,
        device: Device,
        index: int,
        slot: int,
        block: Block,
        signals: Signals,
    ) -> None:
        """`slot` is the core's position in its block, in which a cube core comes first."""
        self.slot, self.shape = slot, launch.shape
        super().__init__(launch, run_simd, device, (index,))
        self.is_cube = slot < self.shape.cube
        if not self.is_cube:
            self.sub_block, self.sub_blocks = slot - self.shape.cube, self.shape.vector
        self.origins, self._block, self._signals = block.origins, block, signals
        self._own_pipes = Target.cube_pipes if self.is_cube else Target.pipes
        self._unit_flags = UnitFlagState()
        self._places: Places = {}
        self._routes: dict[tuple[Memory, Memory], Route | None] = {}
        self.meets_all = False  # whether it has set a flag of mode 0
        self.memories.update(block.memories)
        self.races.update({memory: self._log(memory, 0) for memory in block.memories})
        self._aim_at(self.sub_block)

    def _log(self, memory: Memory, sub_block: int) -> LocalRaces:
        if memory not in _SHARED or self.shape.size == 1:
            return LocalRaces(self.target.pipes)
        logs = self._block.logs[memory, sub_block]
        if self.core_id not in logs:
            logs[self.core_id] = SharedRaces(self.target.pipes, logs, self.launch.core_name)
        return logs[self.core_id]

    def _aim_at(self, sub_block: int) -> None:
        self.memories[Memory.UB] = self._block.ubs[sub_block]
        self.races[Memory.UB] = self._log(Memory.UB, sub_block)

    @contextmanager
    def _in_second_ub(self) -> Iterator[None]:
        """Meanwhile, an address in the UB is in that of the second vector core."""
        require(self.shape.vector > 1, "this block has no second vector core", MARK_AS_MIXED)
        self._aim_at(1)
        yield
        self._aim_at(self.sub_block)

    def finish(self) -> None:
        if fault := self._unit_flags.end():
            self.report(fault)
        super().finish()
        if self.events is not None:
            self.device.logs[-1] = self.device.logs[-1]._replace(slot=self.slot)

    # Work that only one kind of core does

    def _does(self, is_cube_work: bool) -> bool:
        """The other kind of core skips it, as the vendor's calls do. Some core must do it."""
        kind = "cube" if is_cube_work else "vector"
        require(
            getattr(self.shape, kind),
            f"this is a {kind} core's work, but the block has none",
            MARK_AS_MIXED,
        )
        return is_cube_work == self.is_cube

    def _route(self, target: BufferPointer, source: BufferPointer) -> Route | None:
        """A copy's route, if this is the core that makes it."""
        ends = start, end = source.buffer.memory, target.buffer.memory
        if ends in self._routes:
            return self._routes[ends]
        if (route := self.target.route(start, end)) is None:
            names = f"`{source.buffer.name}` in {start} to `{target.buffer.name}` in {end}"
            raise Fault(
                "assert", f"a 950 cannot copy from {names}", remedy="check their TPositions"
            )
        specs = self.target.memories
        if specs[start].is_cube != specs[end].is_cube and Memory.UB in (start, end):
            self._does(not specs[start].is_cube)
        is_own = self._does(specs[end if start is Memory.GM else start].is_cube)
        return self._routes.setdefault(ends, route if is_own else None)

    def copy(self, target: BufferPointer, source: BufferPointer, shape: machine.CopyShape) -> None:
        if route := self._route(target, source):
            needs_layout = Memory.L0C is route.source or route.destination in (
                Memory.L0A,
                Memory.L0B,
            )
            reason = f"a plain copy cannot go from {route.source} to {route.destination}"
            require(
                not needs_layout, reason, "use LoadData into L0A and L0B, and Fixpipe out of L0C"
            )
            super().copy(target, source, shape)

    def run_vector(self, function: Callable[..., None], *arguments: Argument) -> None:
        if self._does(is_cube_work=False):
            self._require_reachable(arguments, "the vector unit")
            super().run_vector(function, *arguments)

    def run_threads(
        self, function: tree.Function, threads: Sequence[IntegerValue], *arguments: Argument
    ) -> None:
        if self._does(is_cube_work=False):
            self._require_reachable(arguments, "a thread")
            super().run_threads(function, threads, *arguments)

    def read(self, pointer: BufferPointer, *rest: Any, **options: Any) -> Any:
        self._require_reachable(pointer, "this core's scalar code")
        return super().read(pointer, *rest, **options)

    def write(self, pointer: BufferPointer, *rest: Any, **options: Any) -> None:
        self._require_reachable(pointer, "this core's scalar code")
        super().write(pointer, *rest, **options)

    def _require_reachable(self, value: object, unit: str) -> None:
        if isinstance(value, BufferPointer):
            name, memory = value.buffer.name, value.buffer.memory
            if memory is not Memory.GM and (self.is_cube or memory is not Memory.UB):
                raise Fault("assert", f"{unit} cannot reach `{name}`, which is in {memory}")
        elif isinstance(value, tuple | list):
            for part in value:
                self._require_reachable(part, unit)

    def transfer(
        self, target: BufferPointer, source: BufferPointer, units: UnitFlags | None = None
    ) -> CubeTask | None:
        route = self._route(target, source)
        return self._start(route.pipe, route, units) if route else None

    def fill(self, target: BufferPointer) -> CubeTask | None:
        return self._start(Pipe.MTE2, None, None) if self._does(is_cube_work=True) else None

    def product(
        self, m: int, k: int, n: int, element: ElementType, units: UnitFlags | None
    ) -> CubeTask | None:
        if not self._does(is_cube_work=True):
            return None
        is_ordered = (m // FRACTAL_ROWS) * (n // FRACTAL_ROWS) >= _ORDERED_FRACTALS
        if is_ordered:
            self.pipes.barrier(Pipe.M)
        task = self._start(Pipe.M, events.Product(m, k, n, element), units)
        if is_ordered:
            self.pipes.barrier(Pipe.M)
        return task

    def _start(
        self, pipe: Pipe, work: Route | events.Product | None, units: UnitFlags | None
    ) -> CubeTask:
        follows = None
        if units and (handover := self._unit_flags.wait(pipe, units.where)):
            self.pipes.learn(pipe, handover.clock)
            other = Pipe.FIX if pipe is Pipe.M else Pipe.M
            follows = other, handover.clock.tick_of(other)
        task, event = self.pipes.issue(pipe, self.at), None
        if units and units.hands_on:
            self._unit_flags.hand_on(pipe, units.where, self.pipes.drained(pipe), self.at)
        if self.events is not None:
            event = events.CubeEvent(self.steps, self.at, pipe, task.tick, work, follows, [])
            self.events.append(event)
        if pipe is Pipe.FIX:
            self.launch.progress.update()
        return CubeTask(self, task, event, self._in_second_ub, self._places)

    def peek(self, start: BufferPointer, size: int) -> Bytes | None:
        buffer, address = start.buffer, int(start.address)
        if buffer.memory is Memory.GM:
            region = bounds.region_in("a dump reads", buffer, np.array([address]), 1, size, 0)
            data: Bytes = buffer.allocation.readable(region)
        elif self.target.memories[buffer.memory].is_cube == self.is_cube:
            data = self.reach("a dump reads", buffer, address, 1, size, 0).data[0]
        else:
            return None
        return data[address : address + size].copy()

    def clear_unit_flags(self) -> None:
        self._unit_flags.clear()

    # Order between pipes and between cores

    def synchronise(
        self, kind: SyncKind, pipe: Pipe | None, number: int = 0, target: Pipe | None = None
    ) -> None:
        """A call that names a pipe of the other kind of core does nothing."""
        own = self._own_pipes
        if kind == "cross-core set" and pipe:
            self.cross_core_set(0, pipe, number)
        elif (pipe is None or pipe in own) and (target is None or target in own):
            super().synchronise(kind, pipe, number, target)

    def cross_core_set(self, mode: int, pipe: Pipe, flag: int) -> None:
        if pipe not in self._own_pipes:
            return
        first = self.device.first_core_id
        cores = range(first, first + self.device.blocks * self.shape.size)
        path = path_of(mode, flag, self.core_id, self.shape, cores)
        self.meets_all |= path.is_global
        self.log_overdue()
        done = self.pipes.drained(pipe)
        if not self.is_cube:
            done = done.reaching(SCALAR_LOADS, self.pipes.drained(Pipe.S).tick_of(Pipe.S))
        clocks = done.as_table([self.core_id], self.launch.core_count)
        signal, count = self._signals.send(self.core_id, path, clocks, self.at)
        self._log_signal(pipe, signal, waits=False)
        is_to_partner = mode == PARTNER_MODE and self.is_cube
        if fault := misused_flag(flag % PARTNER_IDS if is_to_partner else flag, count):
            self.report(fault)

    def cross_core_wait(self, flag: int, pipe: Pipe) -> Waiting:
        return self._wait(CounterId(self.core_id, flag, is_partner=False), pipe)

    def wait_for_partner(self, flag: int, pipe: Pipe) -> Waiting:
        return self._wait(CounterId(self.core_id, flag, is_partner=True), pipe)

    def _wait(self, counter: CounterId, pipe: Pipe) -> Waiting:
        if pipe not in self._own_pipes:
            return
        pending = self._signals.counters[counter]
        if not pending:
            yield Wait(lambda: bool(pending), f"waits for cross-core flag {counter.flag}")
        signal = pending.popleft()
        self.pipes.learn_table(pipe, signal.clocks, self.core_id)
        self._log_signal(pipe, signal, waits=True)

    def _log_signal(self, pipe: Pipe, signal: Signal, waits: bool) -> None:
        if self.events is not None:
            event = events.SignalEvent(
                self.steps, self.at, pipe, signal.name, signal.is_global, waits
            )
            self.events.append(event)
