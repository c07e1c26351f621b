"""A task of the cube's calls, and the checks on what it reads and writes."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple, TypeAlias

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
_MOST_PLACES = 1024


class Place(NamedTuple):
    """Checked bytes of a core's own memory. A kernel has few places, and uses each many times."""

    array: Bytes  # all of that memory, which is replaced when it grows
    data: Bytes
    shadow: Bytes
    shadow_extent: Bytes  # from the first byte to the last
    footprints: tuple[Footprint]
    traffic: Traffic
    size: int


Places: TypeAlias = dict[tuple[Strided, int, bool], Place]  # also by alignment, and if written


class CubeTask:
    """See `unit.Task`."""

    def __init__(
        self,
        core: CoreState,
        task: PipeTask,
        event: CubeEvent | None,
        in_second_ub: Callable[[], AbstractContextManager[None]],
        places: Places,
    ) -> None:
        self._places = places
        self._core, self._task, self._event, self._in_second_ub = core, task, event, in_second_ub
        self._subject = {Pipe.M: "a product", Pipe.FIX: "the fixpipe"}.get(task.pipe, "a copy")

    def undefined(self, cause: str) -> int:
        return self._core.origins.number(TaintOrigin(cause, self._core.at))

    def read(self, where: Strided, align: int = 0) -> Tracked:
        core, buffer = self._core, where.start.buffer
        if buffer.memory is Memory.GM:
            return self._load(where)
        place = self._local(where, align, write=False)
        if not (core.tracks_undefined and place.shadow_extent.max() and place.shadow.max()):
            return Tracked(place.data)
        return Tracked(place.data, core.origins.all_loaded(place.shadow, buffer, core.at))

    def write(self, where: Strided, value: Tracked, sub_block: int = 0) -> None:
        if where.start.buffer.memory is Memory.GM:
            return self._store(where, value)
        with self._in_second_ub() if sub_block else nullcontext():
            data, shadow = self.update(where, 0)
        data[...] = value.data.reshape(data.shape)
        shadow[...] = 0 if value.taint is None else value.taint.reshape(data.shape)
        return None

    def update(self, where: Strided, align: int) -> tuple[Bytes, Bytes]:
        place = self._local(where, align, write=True)
        return place.data, place.shadow

    def _local(self, where: Strided, align: int, write: bool) -> Place:
        core, key = self._core, (where, align, write)
        buffer, place = where.start.buffer, self._places.get(key)
        if place is None or place.array is not core.memories[buffer.memory].data:
            place = self._places[key] = self._locate(where, align, write)
            # A fault that is ignored on this line must still be reported on another.
            if core.rules.ignore or len(self._places) > _MOST_PLACES:
                self._places.clear()
        core.log_local(self._task, buffer.memory, place.footprints)
        self._count(place.traffic, place.size)
        return place

    def _locate(self, where: Strided, align: int, write: bool) -> Place:
        """Check the bounds and the alignment."""
        core, (buffer, address), nest = self._core, where.start, forward_nest(where)
        address, align = int(address), align or core.target.memories[buffer.memory].alignment
        if address % align:
            core.report(bounds.misaligned(buffer, address, align))
        self._require_bounded(nest, write)
        first = address + sum((count - 1) * step for count, step in where.loops if step < 0)
        action = f"{self._subject} {'writes' if write else 'reads'}"
        memory = core.reach(action, buffer, first, 1, nest.extent, 0)
        if write:
            copies.require_disjoint(core, buffer, address, nest)
        touched = byte_sets.strided(first, 1, nest.run_bytes, 0, nest.loops)
        shape, strides = zip(*where.loops, (where.run_bytes, 1), strict=True)
        return Place(
            memory.data,
            np.ndarray(shape, np.uint8, memory.data, address, strides),
            np.ndarray(shape, np.uint8, memory.shadow, address, strides),
            memory.shadow[0, first : first + nest.extent],
            (Footprint(buffer, touched, write),),
            Traffic(buffer, address, nest, write),
            nest.size,
        )

    def _require_bounded(self, nest: Nest, write: bool) -> None:
        """A stride of 0 lets a read within its bounds be of any size."""
        if not write and nest.size > _MOST_READ:
            reason = f"{self._subject} reads {nest.size:,} bytes, which is more than it could write"
            raise Fault("out-of-bounds", reason, remedy="check its counts")

    def _in_gm(self, where: Strided, kind: Kind) -> tuple[Region, Region]:
        """The rows in their order, and the same bytes with rows that touch merged into one."""
        (buffer, address), (*outer, (rows, pitch)) = where.start, ((1, 0), *where.loops)
        address = min(max(int(address), -copies.FAR_ADDRESS), copies.FAR_ADDRESS)
        self._require_bounded(nest := forward_nest(where), kind.writes)
        if any(step < 0 for _, step in where.loops):
            raise Fault("out-of-bounds", "a stride in GM is negative")
        outer = [loop for loop in outer if loop[0] > 1]
        ends = np.array(
            [address, address + min(nests.last_offset(tuple(outer)), copies.FAR_ADDRESS)]
        )
        action = f"{self._subject} {'writes' if kind.writes else 'reads'}"
        merged = bounds.region_in(action, buffer, ends, rows, where.run_bytes, pitch)
        starts = address + nests.offsets(tuple(outer))
        self._count(Traffic(buffer, address, nest, kind.writes), nest.size)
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
            copies.require_disjoint(core, buffer, int(rows.starts[0]), forward_nest(where))
        data, taint = value.rearranged(lambda each: each.reshape(-1, rows.rows, rows.row_bytes))
        if taint is not None and core.tracks_undefined and taint.any():
            address = rows.first_address(taint != 0)
            use = f"reaches GM, at element {buffer.element_at(address)} of `{buffer.name}`"
            core.report(core.origins.fault(int(taint[taint != 0][0]), use))
        self._log_gm(buffer, kind, merged)
        core.store_gm(buffer, rows, np.ascontiguousarray(data))

    def _count(self, traffic: Traffic, size: int) -> None:
        if traffic.write:
            self._core.launch.progress.copied_bytes += size
        if self._event is not None:
            self._event.traffic.append(traffic)


def forward_nest(where: Strided) -> Nest:
    """The same bytes, going forwards."""
    return Nest(tuple((count, abs(step)) for count, step in where.loops), where.run_bytes)
