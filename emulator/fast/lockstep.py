"""Runs several cores as one, for as long as they make the same decisions.

The group runs its scalar code once, on `PerCore` scalars, and each copy or vector function once,
over the leading axis of its data.

Cores that leave a group cannot take a copy of its Python generator. So they take a copy of its
state, and *replay* the kernel from the top: they run the scalar code again, and skip each *effect*
(an access, a flag, a vector call, a print) that the state already includes. A group splits only
while operands become numbers, which is before the effect is counted. So the cores that leave make
that effect for themselves.
"""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from ascend_lang.emulator.checks.gm_races import Conflict, Kind, Region
from ascend_lang.emulator.checks.local_races import Footprint
from ascend_lang.emulator.checks.pipes import PipeTask
from ascend_lang.emulator.execution.copies import FAR_ADDRESS, Rows
from ascend_lang.emulator.execution.core import PlainCore
from ascend_lang.emulator.execution.launch import CoreBarrier, Device
from ascend_lang.emulator.execution.scalar_access import ScalarAccess
from ascend_lang.emulator.execution.scheduler import CoreScheduler, RunningCore
from ascend_lang.emulator.execution.translate import places
from ascend_lang.emulator.fast.bail_out import BailOut
from ascend_lang.emulator.fast.per_core import (
    CoreGroup,
    Linear,
    agreed,
    as_array,
    linear,
    per_core,
    spread,
)
from ascend_lang.emulator.fast.strategy import Attempt
from ascend_lang.emulator.ir import tree
from ascend_lang.emulator.machine import (
    Argument,
    Border,
    Buffer,
    BufferPointer,
    Padding,
    SyncKind,
    Waiting,
)
from ascend_lang.emulator.scalars import Change, IntegerValue, Result, ScalarValue, Symbolic
from ascend_lang.emulator.values import Bytes, Integers
from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.hardware.target import Memory, Pipe

_MAX_KEPT_LOADS = 4096


class LocalAccess(NamedTuple):
    """An entry of a group's `pattern`: some bytes of one of its own memories."""

    pipe: Pipe | None  # None where the text only marks the bytes as undefined
    memory: Memory
    write: bool
    start: int
    bits: int  # as in a `ByteSet`


class LockstepCore(PlainCore, CoreGroup):
    def __init__(self, attempt: Attempt, device: Device, blocks: tuple[int, ...]) -> None:
        super().__init__(attempt.launch, attempt.run_simd, device, blocks)
        self.attempt = attempt
        self.effects = 0  # how many it has made or skipped
        self._inherited_effects = 0  # how many its state included when it split off
        self._loads: list[dict[int, ScalarValue]] = []  # each scalar load by block, for replays
        self._loads_used = 0
        # Its accesses and flags, in order, while tile_loops.py looks for a period in them.
        self.pattern: list[Hashable] | None = None

    # Splitting and replaying

    def split(self, labels: Sequence[Hashable]) -> None:
        rows: dict[Hashable, list[int]] = {}
        for row, label in enumerate(labels):
            rows.setdefault(label, []).append(row)
        kept, *leaving = rows.values()
        if leaving:
            self.attempt.split_off += [self._copy_of_rows(group) for group in leaving]
            self.memories = {name: each.of_cores(kept) for name, each in self.memories.items()}
            self.blocks = tuple(self.blocks[row] for row in kept)
            self.core_ids = self.core_ids[kept]

    def _copy_of_rows(self, rows: list[int]) -> "LockstepCore":
        """A replay rebuilds `steps` and the special registers. `instructions` stay counted here."""
        twin = LockstepCore(self.attempt, self.device, tuple(self.blocks[row] for row in rows))
        twin.memories = {name: each.of_cores(rows) for name, each in self.memories.items()}
        twin.copy_checks_from(self)
        twin.caches, twin.unsettled = self.caches, self.unsettled.copy()
        twin.events = None if self.events is None else self.events.copy()
        twin.arrivals, twin.departures = self.arrivals.copy(), self.departures.copy()
        twin.vector_steps = self.vector_steps
        twin._inherited_effects = max(self.effects, self._inherited_effects)
        twin._loads = self._loads.copy()
        return twin

    def copy_checks_from(self, other: "LockstepCore") -> None:
        self.pipes, self.origins = other.pipes.copy(), other.origins.copy()
        self.tensor_uses = other.tensor_uses.copy()
        self.races = {name: log.copy() for name, log in other.races.items()}

    @property
    def is_replaying(self) -> bool:
        """Whether the next effect is one to skip."""
        return self.effects < self._inherited_effects

    def _is_new_effect(self) -> bool:
        """Count an effect, and say whether to make it."""
        self.effects += 1
        return self.effects > self._inherited_effects

    # Scalars that differ between the cores

    @property
    def block_index(self) -> IntegerValue:
        return linear(self, 0, 1)

    def on_each_core(self, value: Result | Symbolic) -> list[Result | Symbolic]:
        return spread(value, self.rows)

    def _agreed(self, value: ScalarValue) -> ScalarValue:
        return agreed(value)

    def _addresses(self, pointer: BufferPointer) -> Integers:
        buffer, address = pointer
        if self.is_local(buffer) or not isinstance(address, Linear):
            return super()._addresses(pointer)
        is_near = address.within(-FAR_ADDRESS, FAR_ADDRESS)
        return address.as_addresses() if is_near else super()._addresses(pointer)

    def read(
        self, pointer: BufferPointer, element: ElementType, cached: bool = True
    ) -> ScalarValue:
        if len(self._loads) >= _MAX_KEPT_LOADS:
            self.split_all()  # a single core never splits, so it need not keep its loads
        return super().read(pointer, element, cached)

    def _read(self, access: ScalarAccess) -> ScalarValue:
        if self._is_new_effect():
            values = access.read()
            self._keep_for_replays(values)
        else:
            values = [self._loads[self._loads_used][block] for block in self.blocks]
            self._loads_used += 1
        return per_core(self, values)

    def _keep_for_replays(self, values: list[ScalarValue]) -> None:
        if len(values) > 1:
            self._loads.append(dict(zip(self.blocks, values, strict=True)))
            self._loads_used += 1

    # The other effects, which a replay skips

    def print(self, text: str | Symbolic) -> None:
        if self._is_new_effect():
            super().print(text)

    def _write(self, access: ScalarAccess, value: ScalarValue) -> None:
        if self._is_new_effect():
            super()._write(access, value)

    def _flush(self, buffer: Buffer | None, addresses: Integers | None) -> None:
        if self._is_new_effect():
            super()._flush(buffer, addresses)

    def _preload(self, buffer: Buffer, addresses: Integers) -> None:
        if self._is_new_effect():
            super()._preload(buffer, addresses)

    def discard_cache(self) -> None:
        if self.is_replaying:
            self.effects += 1
        else:
            super().discard_cache()  # its `_flush` counts the effect

    def discard_nd_cache(self) -> None:
        if self._is_new_effect():
            super().discard_nd_cache()

    def _copy(self, target: Rows, source: Rows, padding: Padding | Border | None) -> None:
        if self._is_new_effect():
            super()._copy(target, source, padding)

    def _mark_undefined(self, buffer: Buffer, start: int, end: int) -> None:
        if self._is_new_effect():
            super()._mark_undefined(buffer, start, end)
            if self.pattern is not None:
                bits = (1 << end - start) - 1
                self.pattern.append(LocalAccess(None, buffer.memory, True, start, bits))

    def synchronise(
        self, kind: SyncKind, pipe: Pipe | None, number: int = 0, target: Pipe | None = None
    ) -> None:
        if self._is_new_effect():
            super().synchronise(kind, pipe, number, target)
            if self.pattern is not None:
                self.pattern.append((kind, pipe, target, number))

    def cross_core_wait(self, flag: int, pipe: Pipe) -> Waiting:
        if self.is_replaying:
            self.effects += 1
        else:
            yield from super().cross_core_wait(flag, pipe)  # its `synchronise` counts the effect

    def run_vector(self, function: Callable[..., None], *arguments: Argument) -> None:
        if not self.is_replaying:
            super().run_vector(function, *arguments)
        self.effects += 1  # only now, since looking up the plan may split the group

    def _run_threads(
        self, function: tree.Function, shape: tuple[int, int, int], arguments: Sequence[Argument]
    ) -> None:
        if self._is_new_effect():
            arrays = [places.map_scalars(as_array, argument) for argument in arguments]
            super()._run_threads(function, shape, arrays)

    def log_local(self, task: PipeTask, memory: Memory, footprints: Sequence[Footprint]) -> None:
        if self.pattern is not None:
            self.pattern += [
                LocalAccess(task.pipe, memory, each.write, each.bytes.start, each.bytes.bits)
                for each in footprints
            ]
        super().log_local(task, memory, footprints)

    # What depends on the order of cores. The plain executor runs them one after another.

    def update(self, pointer: BufferPointer, element: ElementType, change: Change) -> ScalarValue:
        if self.attempt.strategy.batches_cores:
            raise BailOut("the result of a scalar atomic depends on the order of cores")
        return super().update(pointer, element, change)

    def store_gm(self, buffer: Buffer, region: Region, data: Bytes) -> None:
        """A float sum depends on its order, so between barriers the blocks must add in turn."""
        if self.atomic and self.atomic[1].is_float and self.attempt.strategy.batches_cores:
            last = self.attempt.last_float_update
            if last.get(buffer.allocation, 0) > self.blocks[0]:
                raise BailOut("cores take turns at atomic updates of floats")
            last[buffer.allocation] = self.blocks[-1]
        super().store_gm(buffer, region, data)

    def _depart(self, barrier: CoreBarrier, pipe: Pipe) -> None:
        if not barrier.departed:
            self.attempt.last_float_update.clear()
        super()._depart(barrier, pipe)

    def _report_gm_race(
        self, task: PipeTask, buffer: Buffer, kind: Kind, earlier: Conflict
    ) -> None:
        super()._report_gm_race(task, buffer, kind, earlier)
        if self.attempt.strategy.batches_cores:
            raise BailOut("an ignored race on GM makes the order of cores matter")


class LockstepScheduler(CoreScheduler):
    """Starts a device's cores as one group, and runs the groups that split off from it too."""

    def __init__(self, attempt: Attempt) -> None:
        size = attempt.launch.rules.target.vector_cores if attempt.strategy.batches_cores else 1
        super().__init__(attempt.launch, functools.partial(LockstepCore, attempt), size)
        self._split_off = attempt.split_off

    def _resume(self, running: RunningCore) -> None:
        super()._resume(running)
        while self._split_off:
            self._running.append(RunningCore(self._split_off.pop()))
            self._give_turn(self._running[-1])
