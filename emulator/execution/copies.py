"""DMA copies: the data, the record of what is undefined, and the checks."""

import itertools
from typing import NamedTuple, TypeAlias

import numpy as np

from ascend_lang.emulator.checks import bounds, byte_sets, nests
from ascend_lang.emulator.checks.gm_races import Kind, Region
from ascend_lang.emulator.checks.local_races import Footprint
from ascend_lang.emulator.checks.nests import Loops, Nest
from ascend_lang.emulator.checks.pipes import PipeTask
from ascend_lang.emulator.checks.undefined import Origins, TaintOrigin
from ascend_lang.emulator.execution.events import CopyEvent, GmTraffic
from ascend_lang.emulator.execution.state import CoreState
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.machine import Border, Buffer, Padding
from ascend_lang.emulator.memory.gm import GlobalMemory
from ascend_lang.emulator.memory.local import LocalMemory
from ascend_lang.emulator.values import POISON, Bytes, Integers
from ascend_lang.hardware.programming_model import BLOCK_BYTES
from ascend_lang.hardware.target import KIB, Route

FAR_ADDRESS = 1 << 60  # outside every memory, and safe to add to in 64 bits
_MOST_REWRITTEN = 16384 * KIB  # by one copy whose loops keep returning to the same bytes


class LocalRows(NamedTuple):
    """The side of a copy that is in one of the core's own memories."""

    buffer: Buffer
    start: int
    rows: int
    row_bytes: int
    pitch: int
    loops: Loops = ()  # that repeat the rows

    @property
    def nest(self) -> Nest:
        return Nest((*self.loops, (self.rows, self.pitch)), self.row_bytes)

    def view(self, array: Bytes) -> Bytes:
        """These rows of a `LocalMemory`'s data or shadow, as [core, *loops, row, byte]."""
        counts, steps = zip(*self.loops, (self.rows, self.pitch), (self.row_bytes, 1), strict=True)
        shape, strides = (len(array), *counts), (array.strides[0], *steps)
        return np.ndarray(shape, np.uint8, array, self.start, strides)

    def footprint(self, write: bool) -> Footprint:
        return Footprint(self.buffer, byte_sets.strided(*self[1:]), write)

    def reach(self, core: CoreState, action: str) -> LocalMemory:
        """Their memory, with these rows checked for bounds, and allocated."""
        buffer, start, rows, row_bytes, pitch, loops = self
        if loops:
            core.reach(action, buffer, start, rows, row_bytes, pitch)
            start += nests.last_offset(loops)
        return core.reach(action, buffer, start, rows, row_bytes, pitch)


class GmRows(NamedTuple):
    """The side of a copy that is in GM. The other side gives the number and size of its rows."""

    buffer: Buffer
    starts: Integers  # one for each core
    pitch: int
    loops: Loops = ()

    def nest_like(self, shape: LocalRows) -> Nest:
        return Nest((*self.loops, (shape.rows, self.pitch)), shape.row_bytes)

    def rows_like(self, shape: LocalRows) -> Region:
        """The rows in the order of the copy, with a start for each core and trip of the loops."""
        return Region(self._starts_of(self.loops), shape.rows, shape.row_bytes, self.pitch)

    def checked_region(self, action: str, shape: LocalRows) -> Region:
        """The same bytes as `rows_like`, in bounds, with rows that touch merged into one."""
        rows = shape.rows, shape.row_bytes, self.pitch
        region = bounds.region_in(action, self.buffer, self.starts, *rows)
        if not self.loops:
            return region
        last = min(nests.last_offset(self.loops), FAR_ADDRESS)
        bounds.region_in(action, self.buffer, self.starts + last, *rows)
        loops, run_bytes = self.nest_like(shape).simplified()
        count, pitch = loops[-1] if loops else (1, 0)
        return Region(self._starts_of(loops[:-1]), count, run_bytes, pitch)

    def _starts_of(self, loops: Loops) -> Integers:
        return (self.starts[:, None] + nests.offsets(loops)).ravel() if loops else self.starts


Rows: TypeAlias = LocalRows | GmRows


def route_of(core: CoreState, target: Rows, source: Rows) -> Route:
    route = core.target.route(source.buffer.memory, target.buffer.memory)
    assert route is not None, "the vendor's calls copy only where the chip has a route"
    return route


def event_of(core: CoreState, route: Route, local: LocalRows, other: Rows) -> CopyEvent:
    """What the cycle model needs to know of a copy."""
    rows = local.nest.size // local.row_bytes
    event = CopyEvent(core.steps, core.at, route, rows, local.row_bytes, local.buffer)
    if isinstance(other, LocalRows):
        return event
    runs, starts = other.nest_like(local).simplified(), other.starts
    write = route.destination is other.buffer.memory
    traffic = GmTraffic.of(other.buffer, starts, runs, write)
    return event._replace(gm_runs=runs, has_loops=bool(local.loops), traffic=traffic)


def copy_in(
    core: CoreState,
    task: PipeTask,
    target: LocalRows,
    source: GmRows,
    padding: Padding | Border | None,
) -> None:
    if isinstance(padding, Border):
        _copy_box_in(core, task._replace(is_n_dimensional=True), target, source, padding)
        return
    _require_aligned(core, target)
    data, pads, written = (target, [], target) if padding is None else _pad(target, padding)
    region = source.checked_region("a copy reads", data)
    memory = data.reach(core, "a copy writes")
    for pad, _ in pads:  # padding may fill the rest of the buffer's last 32-byte block
        whole_blocks = pad.buffer._replace(size=pad.buffer.size + -pad.buffer.size % BLOCK_BYTES)
        pad._replace(buffer=whole_blocks).reach(core, "a copy pads")
    if written.loops:
        require_disjoint(core, written.buffer, written.start, written.nest)
    _log_gm(core, task, source.buffer, Kind.READ, region)
    core.log_local(task, target.buffer.memory, [written.footprint(write=True)])

    _load(core, memory, data, source, region)
    for pad, value in pads:
        if value is None:
            cause = TaintOrigin("the padding of a copy", core.at)
            pad.view(memory.data)[...] = POISON
            pad.view(memory.shadow)[...] = core.origins.number(cause)
        else:
            row = np.frombuffer(value * pad.row_bytes, np.uint8, pad.row_bytes)
            pad.view(memory.data)[...] = row
            pad.view(memory.shadow)[...] = 0


def _copy_box_in(
    core: CoreState, task: PipeTask, target: LocalRows, source: GmRows, border: Border
) -> None:
    """An N-dimensional copy. `target` starts at the corner of its border."""
    if target.start % border.element_bytes:
        core.report(bounds.misaligned(target.buffer, target.start, border.element_bytes))
    loops = tuple((axis.left + axis.size + axis.right, axis.step) for axis in border.axes)
    box = LocalRows(target.buffer, target.start, 1, border.element_bytes, 0, loops)
    data = target._replace(start=target.start + sum(axis.left * axis.step for axis in border.axes))
    memory = box.reach(core, "a copy writes")
    require_disjoint(core, box.buffer, box.start, box.nest)
    strides = [axis.step // border.element_bytes for axis in reversed(border.axes)]
    if strides == sorted(set(strides)) and box.nest.interleaves():  # the vendor's page forbids it
        reason = f"a copy's destination strides {strides} ascend, but its axes interleave"
        remedy = "make each stride at least what the axes before it cover, with their padding"
        core.report(Fault("race", reason, remedy=remedy))
    region = source.checked_region("a copy reads", data)
    _log_gm(core, task, source.buffer, Kind.READ, region)
    core.log_local(task, target.buffer.memory, [box.footprint(write=True)])

    _load(core, memory, data, source, region)
    if any(axis.left or axis.right for axis in border.axes):
        value = None if border.value is None else np.frombuffer(border.value, np.uint8)
        _fill_border(box.view(memory.data), border, value)
        _fill_border(box.view(memory.shadow), border, None if value is None else 0 * value)


def _fill_border(box: Bytes, border: Border, value: Bytes | None) -> None:
    """Each axis is padded across the whole box, so the later ones fill the corners."""
    for number, (left, size, _, _) in enumerate(border.axes, 1):
        along, end = np.moveaxis(box, number, 0), left + size
        along[:left] = along[left] if value is None else value
        along[end:] = along[end - 1] if value is None else value


def _load(
    core: CoreState, memory: LocalMemory, data: LocalRows, source: GmRows, region: Region
) -> None:
    allocation: GlobalMemory = source.buffer.allocation
    rows, into = source.rows_like(data), data.view(memory.data)
    if data.loops:
        loaded = np.empty((len(rows.starts), data.rows, data.row_bytes), np.uint8)
        allocation.load(rows, loaded)
        into[...] = loaded.reshape(into.shape)
    else:
        allocation.load(rows, into)
    if allocation.undefined_in(region) is None or (taint := allocation.undefined_in(rows)) is None:
        data.view(memory.shadow)[...] = 0
    else:
        origin = np.uint8(core.origins.unwritten_output(source.buffer.name, core.at))
        memory.unshare_shadow()
        data.view(memory.shadow)[...] = (taint.reshape(into.shape) != 0) * origin


def copy_out(core: CoreState, task: PipeTask, target: GmRows, source: LocalRows) -> None:
    region, data = read_for_gm(core, task, target, source)
    _log_gm(core, task, target.buffer, Kind.ATOMIC if core.atomic else Kind.WRITE, region)
    core.store_gm(target.buffer, target.rows_like(source), data)


def read_for_gm(
    core: CoreState, task: PipeTask, target: GmRows, source: LocalRows
) -> tuple[Region, Bytes]:
    """The first half of a copy to GM: where it writes, and what, as [start, row, byte]."""
    core.changes += 1
    _require_aligned(core, source)
    memory = source.reach(core, "a copy reads")
    if source.loops:
        require_bounded(target.buffer, target.nest_like(source))
    region = target.checked_region("a copy writes", source)
    if source.loops and not core.atomic:
        require_disjoint(core, target.buffer, int(target.starts[0]), target.nest_like(source))
    core.log_local(task, source.buffer.memory, [source.footprint(write=False)])
    if core.tracks_undefined and (shadow := source.view(memory.shadow)).any():
        core.report(_undefined_reaches_gm(core.origins, target, source, shadow))
    return region, source.view(memory.data).reshape(-1, source.rows, source.row_bytes)


def copy_within(core: CoreState, task: PipeTask, target: LocalRows, source: LocalRows) -> None:
    """A copy within one of the core's own memories, or between two of them."""
    _require_aligned(core, source)
    out_of = source.reach(core, "a copy reads")
    _require_aligned(core, target)
    into = target.reach(core, "a copy writes")
    footprints = [source.footprint(write=False), target.footprint(write=True)]
    for memory, some in itertools.groupby(footprints, lambda each: each.buffer.memory):
        core.log_local(task, memory, list(some))
    if len(out_of.shadow) > 1:
        into.unshare_shadow()
    target.view(into.data)[...] = source.view(out_of.data)
    target.view(into.shadow)[...] = source.view(out_of.shadow)


def _log_gm(core: CoreState, task: PipeTask, buffer: Buffer, kind: Kind, region: Region) -> None:
    each = len(region.starts) // len(core.core_ids)
    core.log_gm(task, buffer, kind, region, None if each == 1 else core.core_ids.repeat(each))


def _pad(
    target: LocalRows, padding: Padding
) -> tuple[LocalRows, list[tuple[LocalRows, bytes | None]], LocalRows]:
    """Where the data goes; each run of padding, with its value; and all that is written."""
    buffer, start, rows, row_bytes, pitch, loops = target
    data = LocalRows(buffer, start + padding.left, rows, row_bytes, pitch, loops)
    if padding.last_row_only:
        rows, row_bytes = 1, rows * row_bytes
    data_end = start + padding.left + row_bytes
    filler = -(data_end + padding.right) % BLOCK_BYTES
    runs = (
        (start, padding.left, padding.value),
        (data_end, padding.right, padding.value),
        (data_end + padding.right, filler, padding.filler),
    )
    pads = [(LocalRows(buffer, at, rows, n, pitch, loops), value) for at, n, value in runs if n]
    padded_bytes = data_end + padding.right + filler - start
    return data, pads, LocalRows(buffer, start, rows, padded_bytes, pitch, loops)


def _require_aligned(core: CoreState, rows: LocalRows) -> None:
    alignment = core.target.memories[rows.buffer.memory].alignment
    if rows.start % alignment:
        core.report(bounds.misaligned(rows.buffer, rows.start, alignment))


def require_bounded(buffer: Buffer, written: Nest) -> None:
    """Loops that do not advance could move more bytes than any memory holds."""
    if written.size > max(buffer.size, _MOST_REWRITTEN):
        reason = (
            f"a copy writes {written.size:,} bytes to `{buffer.name}`, which has {buffer.size:,}"
        )
        raise Fault("out-of-bounds", reason, remedy="check the counts and strides of its loops")


def require_disjoint(core: CoreState, buffer: Buffer, start: int, written: Nest) -> None:
    """The chip keeps no order among the writes of one copy."""
    require_bounded(buffer, written)
    if (offset := written.first_repeat()) is not None:
        element = buffer.element_at(start + offset)
        reason = f"a copy writes element {element} of `{buffer.name}` twice, in no fixed order"
        remedy = "give each of its loops a destination stride that passes what the inner ones write"
        core.report(buffer.pinpoint(Fault("race", reason, remedy=remedy), start + offset))


def _undefined_reaches_gm(
    origins: Origins, target: GmRows, source: LocalRows, shadow: Bytes
) -> Fault:
    position = np.unravel_index((shadow != 0).argmax(), shadow.shape)
    core, *trips, byte = map(int, position)

    def offset(nest: Nest) -> int:
        return byte + sum(trip * step for trip, (_, step) in zip(trips, nest.loops, strict=True))

    landing = target.buffer.element_at(int(target.starts[core]) + offset(target.nest_like(source)))
    use = f"reaches GM, at element {landing} of `{target.buffer.name}`"
    fault = origins.fault(int(shadow[position]), use)
    return source.buffer.pinpoint(fault, source.start + offset(source.nest))
