"""DMA copies: the data, the record of what is undefined, and the checks."""

import itertools
from typing import NamedTuple, TypeAlias

import numpy as np

from ascend_lang.emulator.checks import bounds, byte_sets
from ascend_lang.emulator.checks.gm_races import Kind, Region
from ascend_lang.emulator.checks.local_races import Footprint
from ascend_lang.emulator.checks.pipes import PipeTask
from ascend_lang.emulator.checks.undefined import Origins, TaintOrigin
from ascend_lang.emulator.execution.state import CoreState
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.machine import Buffer, Padding
from ascend_lang.emulator.memory.gm import GlobalMemory
from ascend_lang.emulator.values import POISON, Bytes, Integers
from ascend_lang.hardware.programming_model import BLOCK_BYTES
from ascend_lang.hardware.target import Route


class LocalRows(NamedTuple):
    """The side of a copy that is in one of the core's own memories."""

    buffer: Buffer
    start: int
    rows: int
    row_bytes: int
    pitch: int

    def view(self, array: Bytes) -> Bytes:
        """These rows of a `LocalMemory`'s data or shadow, as [core, row, byte]."""
        shape = (len(array), self.rows, self.row_bytes)
        return np.ndarray(shape, np.uint8, array, self.start, (array.strides[0], self.pitch, 1))

    def footprint(self, write: bool) -> Footprint:
        return Footprint(self.buffer, byte_sets.strided(*self[1:]), write)


class GmRows(NamedTuple):
    """The side of a copy that is in GM. The other side gives the number and size of its rows."""

    buffer: Buffer
    starts: Integers  # one for each core
    pitch: int

    def rows_like(self, shape: LocalRows) -> Region:
        return Region(self.starts, shape.rows, shape.row_bytes, self.pitch)

    def checked_region(self, action: str, shape: LocalRows) -> Region:
        """The same bytes as `rows_like`, in bounds, with rows that touch merged into one."""
        return bounds.region_in(action, self.buffer, *self.rows_like(shape))


Rows: TypeAlias = LocalRows | GmRows


def route_of(core: CoreState, target: Rows, source: Rows) -> Route:
    route = core.target.route(source.buffer.memory, target.buffer.memory)
    assert route is not None, "the vendor's calls copy only where the chip has a route"
    return route


def copy_in(
    core: CoreState, task: PipeTask, target: LocalRows, source: GmRows, padding: Padding | None
) -> None:
    _require_aligned(core, target)
    data, pads, written = (target, [], [target]) if padding is None else _pad(target, padding)
    region = source.checked_region("a copy reads", data)
    memory = core.reach("a copy writes", *data)
    for pad, _ in pads:  # padding may fill the rest of the buffer's last 32-byte block
        whole_blocks = pad.buffer._replace(size=pad.buffer.size + -pad.buffer.size % BLOCK_BYTES)
        core.reach("a copy pads", *pad._replace(buffer=whole_blocks))
    core.log_gm(task, source.buffer, Kind.READ, region)
    core.log_local(task, target.buffer.memory, [rows.footprint(write=True) for rows in written])

    allocation: GlobalMemory = source.buffer.allocation
    allocation.load(source.rows_like(data), data.view(memory.data))
    taint = allocation.undefined_in(region)
    if taint is None:
        data.view(memory.shadow)[...] = 0
    else:
        origin = np.uint8(core.origins.unwritten_output(source.buffer.name, core.at))
        memory.unshare_shadow()
        data.view(memory.shadow)[...] = (taint.reshape(-1, data.rows, data.row_bytes) != 0) * origin
    for pad, value in pads:
        if value is None:
            cause = TaintOrigin("the padding of a copy", core.at)
            pad.view(memory.data)[...] = POISON
            pad.view(memory.shadow)[...] = core.origins.number(cause)
        else:
            row = np.frombuffer(value * pad.row_bytes, np.uint8, pad.row_bytes)
            pad.view(memory.data)[...] = row
            pad.view(memory.shadow)[...] = 0


def copy_out(core: CoreState, task: PipeTask, target: GmRows, source: LocalRows) -> None:
    region, data = read_for_gm(core, task, target, source)
    core.log_gm(task, target.buffer, Kind.ATOMIC if core.atomic else Kind.WRITE, region)
    core.store_gm(target.buffer, target.rows_like(source), data)


def read_for_gm(
    core: CoreState, task: PipeTask, target: GmRows, source: LocalRows
) -> tuple[Region, Bytes]:
    """The first half of a copy to GM: where it writes, and a view of what it writes."""
    core.changes += 1
    _require_aligned(core, source)
    memory = core.reach("a copy reads", *source)
    region = target.checked_region("a copy writes", source)
    core.log_local(task, source.buffer.memory, [source.footprint(write=False)])
    if core.tracks_undefined and (shadow := source.view(memory.shadow)).any():
        core.report(_undefined_reaches_gm(core.origins, target, source, shadow))
    return region, source.view(memory.data)


def copy_within(core: CoreState, task: PipeTask, target: LocalRows, source: LocalRows) -> None:
    """A copy within one of the core's own memories, or between two of them."""
    _require_aligned(core, source)
    out_of = core.reach("a copy reads", *source)
    _require_aligned(core, target)
    into = core.reach("a copy writes", *target)
    footprints = [source.footprint(write=False), target.footprint(write=True)]
    for memory, some in itertools.groupby(footprints, lambda each: each.buffer.memory):
        core.log_local(task, memory, list(some))
    if len(out_of.shadow) > 1:
        into.unshare_shadow()
    target.view(into.data)[...] = source.view(out_of.data)
    target.view(into.shadow)[...] = source.view(out_of.shadow)


def _pad(
    target: LocalRows, padding: Padding
) -> tuple[LocalRows, list[tuple[LocalRows, bytes | None]], list[LocalRows]]:
    """Where the data goes; each run of padding, with its value; and all that is written."""
    buffer, start, rows, row_bytes, pitch = target
    data = LocalRows(buffer, start + padding.left, rows, row_bytes, pitch)
    if padding.last_row_only:
        start, rows = start + (rows - 1) * pitch, 1
    data_end = start + padding.left + row_bytes
    filler = -(data_end + padding.right) % BLOCK_BYTES
    runs = (
        (start, padding.left, padding.value),
        (data_end, padding.right, padding.value),
        (data_end + padding.right, filler, padding.filler),
    )
    pads = [(LocalRows(buffer, at, rows, size, pitch), value) for at, size, value in runs if size]
    padded = LocalRows(buffer, start, rows, data_end + padding.right + filler - start, pitch)
    return data, pads, [data, padded] if padding.last_row_only else [padded]


def _require_aligned(core: CoreState, rows: LocalRows) -> None:
    alignment = core.target.memories[rows.buffer.memory].alignment
    if rows.start % alignment:
        core.report(bounds.misaligned(rows.buffer, rows.start, alignment))


def _undefined_reaches_gm(
    origins: Origins, target: GmRows, source: LocalRows, shadow: Bytes
) -> Fault:
    core, row, byte = map(int, np.unravel_index((shadow != 0).argmax(), shadow.shape))
    landing = target.buffer.element_at(int(target.starts[core]) + row * target.pitch + byte)
    use = f"reaches GM, at element {landing} of `{target.buffer.name}`"
    fault = origins.fault(int(shadow[core, row, byte]), use)
    return source.buffer.pinpoint(fault, source.start + row * source.pitch + byte)
