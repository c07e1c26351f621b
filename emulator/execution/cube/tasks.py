"""A task of the cube's calls, and the checks on what it reads and writes."""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import numpy as np

from ascend_lang.emulator.checks import bounds, byte_sets, nests
from ascend_lang.emulator.checks.gm_races import Kind, Region
from ascend_lang.emulator.checks.local_races import Footprint
from ascend_lang.emulator.checks.nests import Nest
from ascend_lang.emulator.checks.pipes import PipeTask
from ascend_lang.emulator.checks.undefined import TaintOrigin
from ascend_lang.emulator.execution import copies
from ascend_lang.emulator.execution.events import CubeEvent, Traffic
from ascend_lang.emulator.execution.state import CoreState
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.machine import Buffer
from ascend_lang.emulator.ops.cube.unit import Strided, Tracked
from ascend_lang.emulator.values import Bytes
from ascend_lang.hardware.target import Memory, Pipe

_MOST_READ = 1 << 24  # bytes: far more than any memory that they could go to


class _Layout(NamedTuple):
    """What follows from the loops of an access. A kernel has few, and uses each many times."""

    nest: Nest  # the same bytes, going forwards
    size: int
    lowest: int  # the offset of the first of them
    extent: int
    may_overlap: bool
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class CubeTask:
    """See `unit.Task`."""

    def __init__(
        self,
        core: CoreState,
        task: PipeTask,
        event: CubeEvent | None,
        in_second_ub: Callable[[], AbstractContextManager[None]],
    ) -> None:
        self._core, self._task, self._event, self._in_second_ub = core, task, event, in_second_ub
        self._subject = {Pipe.M: "a product", Pipe.FIX: "the fixpipe"}.get(task.pipe, "a copy")

    def undefined(self, cause: str) -> int:
        return self._core.origins.number(TaintOrigin(cause, self._core.at))

    def read(self, where: Strided, align: int = 0) -> Tracked:
        core, buffer = self._core, where.start.buffer
        if (size := _layout(where[1:]).size) > _MOST_READ:
            reason = f"{self._subject} reads {size:,} bytes, which is more than it could write"
            raise Fault("out-of-bounds", reason, remedy="check its counts")
        if buffer.memory is Memory.GM:
            return self._load(where)
        data, shadow, extent = self._local(where, align, write=False)
        if not (core.tracks_undefined and extent.max() and shadow.max()):
            return Tracked(data)
        return Tracked(data, core.origins.all_loaded(shadow, buffer, core.at))

    def write(self, where: Strided, value: Tracked, sub_block: int = 0) -> None:
        core, buffer = self._core, where.start.buffer
        if buffer.memory is Memory.GM:
            return self._store(where, value)
        with self._in_second_ub() if sub_block else nullcontext():
            data, shadow, _ = self._local(where, 0, write=True)
        if (layout := _layout(where[1:])).may_overlap:
            copies.require_disjoint(core, buffer, int(where.start.address), layout.nest)
        data[...] = value.data.reshape(data.shape)
        shadow[...] = 0 if value.taint is None else value.taint.reshape(data.shape)
        return None

    def update(self, where: Strided, align: int) -> tuple[Bytes, Bytes]:
        return self._local(where, align, write=True)[:2]

    def _local(self, where: Strided, align: int, write: bool) -> tuple[Bytes, Bytes, Bytes]:
        """Views of the bytes, of their shadow, and of the shadow from the first to the last."""
        core, (buffer, address), layout = self._core, where.start, _layout(where[1:])
        address, align = int(address), align or core.target.memories[buffer.memory].alignment
        if address % align:
            core.report(bounds.misaligned(buffer, address, align))
        first, nest = address + layout.lowest, layout.nest
        action = f"{self._subject} {'writes' if write else 'reads'}"
        memory = core.reach(action, buffer, first, 1, layout.extent, 0)
        touched = byte_sets.strided(first, 1, nest.run_bytes, 0, nest.loops)
        core.log_local(self._task, buffer.memory, [Footprint(buffer, touched, write)])
        self._count(buffer, address, layout, write)
        shape, strides = layout.shape, layout.strides
        return (
            np.ndarray(shape, np.uint8, memory.data, address, strides),
            np.ndarray(shape, np.uint8, memory.shadow, address, strides),
            memory.shadow[0, first : first + layout.extent],
        )

    def _in_gm(self, where: Strided, kind: Kind) -> tuple[Region, Region]:
        """The rows in their order, and the same bytes with rows that touch merged into one."""
        (buffer, address), (*outer, (rows, pitch)) = where.start, ((1, 0), *where.loops)
        address = min(max(int(address), -copies.FAR_ADDRESS), copies.FAR_ADDRESS)
        if any(step < 0 for _, step in where.loops):
            raise Fault("out-of-bounds", "a stride in GM is negative")
        outer = [loop for loop in outer if loop[0] > 1]
        ends = np.array(
            [address, address + min(nests.last_offset(tuple(outer)), copies.FAR_ADDRESS)]
        )
        action = f"{self._subject} {'writes' if kind.writes else 'reads'}"
        merged = bounds.region_in(action, buffer, ends, rows, where.run_bytes, pitch)
        starts = address + nests.offsets(tuple(outer))
        self._count(buffer, address, _layout(where[1:]), kind.writes)
        return Region(starts, rows, where.run_bytes, pitch), merged._replace(starts=starts)

    def _log_gm(self, buffer: Buffer, kind: Kind, region: Region) -> None:
        core = self._core
        core.log_gm(self._task, buffer, kind, region, core.core_ids.repeat(len(region.starts)))

    def _load(self, where: Strided) -> Tracked:
        core, buffer = self._core, where.start.buffer
        rows, merged = self._in_gm(where, Kind.READ)
        self._log_gm(buffer, Kind.READ, merged)
        data = np.empty((*(count for count, _ in where.loops), where.run_bytes), np.uint8)
        buffer.allocation.load(rows, data)
        if (unwritten := buffer.allocation.undefined_in(rows)) is None:
            return Tracked(data)
        origin = np.uint8(core.origins.unwritten_output(buffer.name, core.at))
        return Tracked(data, (unwritten.reshape(data.shape) != 0) * origin)

    def _store(self, where: Strided, value: Tracked) -> None:
        core, buffer = self._core, where.start.buffer
        kind = Kind.ATOMIC if core.atomic else Kind.WRITE
        rows, merged = self._in_gm(where, kind)
        core.changes += 1
        if not core.atomic:
            copies.require_disjoint(core, buffer, int(rows.starts[0]), _layout(where[1:]).nest)
        data, taint = value.rearranged(lambda each: each.reshape(-1, rows.rows, rows.row_bytes))
        if taint is not None and core.tracks_undefined and taint.any():
            address = rows.first_address(taint != 0)
            use = f"reaches GM, at element {buffer.element_at(address)} of `{buffer.name}`"
            core.report(core.origins.fault(int(taint[taint != 0][0]), use))
        self._log_gm(buffer, kind, merged)
        core.store_gm(buffer, rows, np.ascontiguousarray(data))

    def _count(self, buffer: Buffer, address: int, layout: _Layout, write: bool) -> None:
        if write:
            self._core.launch.progress.copied_bytes += layout.size
        if self._event is not None:
            self._event.traffic.append(Traffic(buffer, address, layout.nest, write))


@functools.lru_cache(maxsize=512)
def _layout(access: tuple[nests.Loops, int]) -> _Layout:
    loops, run_bytes = access
    nest = Nest(tuple((count, abs(step)) for count, step in loops), run_bytes)
    lowest = sum((count - 1) * step for count, step in loops if step < 0)
    shape, strides = zip(*loops, (run_bytes, 1), strict=True)
    return _Layout(nest, nest.size, lowest, nest.extent, nest.interleaves(), shape, strides)
