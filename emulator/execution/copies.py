"""DMA copies. Operands are settled: only a GM address may still differ between cores."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ascend_lang.emulator.checks import bounds, byte_sets
from ascend_lang.emulator.checks.gm_races import Integers, Kind, Region
from ascend_lang.emulator.checks.local_races import Footprint
from ascend_lang.emulator.checks.pipes import Task
from ascend_lang.emulator.checks.undefined import Origin
from ascend_lang.emulator.execution import global_access
from ascend_lang.emulator.execution.state import Gang
from ascend_lang.emulator.machine import AtomicOperation, Buffer, Padding, Pipe
from ascend_lang.emulator.memory.gm import Bytes, rows_of
from ascend_lang.emulator.values import POISON
from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.hardware.programming_model import BLOCK_BYTES

_COMBINE = {"add": np.add, "max": np.maximum, "min": np.minimum}


class UbRows(NamedTuple):
    buffer: Buffer
    start: int
    rows: int
    row_bytes: int
    pitch: int

    @property
    def end(self) -> int:
        return self.start + (self.rows - 1) * self.pitch + self.row_bytes

    def view(self, memory: Bytes) -> Bytes:
        return rows_of(memory, *self[1:])

    def footprint(self, write: bool) -> Footprint:
        return Footprint(self.buffer, byte_sets.strided(*self[1:]), write)


class GmRows(NamedTuple):
    buffer: Buffer
    starts: Integers
    pitch: int

    def rows_like(self, shape: UbRows) -> Region:
        return Region(self.starts, shape.rows, shape.row_bytes, self.pitch)

    def region(self, action: str, shape: UbRows) -> Region:
        return global_access.region_in(
            self.buffer, action, self.starts, shape.rows, shape.row_bytes, self.pitch
        )


def copy_in(gang: Gang, target: UbRows, source: GmRows, padding: Padding | None) -> None:
    task, ub = gang.pipes.issue(Pipe.MTE2, gang.at), gang.ub
    _require_aligned(gang, target)
    data, pads, footprints = (target, [], [target]) if padding is None else _pad(target, padding)
    region = source.region("a copy reads", data)
    _check_bounds(gang, "a copy writes", data)
    for pad, _ in pads:  # a buffer's last block is its own, though it may not fill it
        whole_blocks = pad.buffer._replace(size=pad.buffer.size + -pad.buffer.size % BLOCK_BYTES)
        _check_bounds(gang, "a copy pads", pad._replace(buffer=whole_blocks))
    global_access.log(gang, task, source.buffer, Kind.READ, region)
    gang.log_ub(task, [rows.footprint(write=True) for rows in footprints])

    memory = source.buffer.memory
    memory.load(source.rows_like(data), data.view(ub.data))
    taint = memory.undefined_in(region)
    if taint is None:
        data.view(ub.shadow)[...] = 0
    else:
        origin = Origin(f"output `{source.buffer.name}`, before it is written", gang.at)
        ub.own_shadows()
        undefined = taint.reshape(-1, data.rows, data.row_bytes) != 0
        data.view(ub.shadow)[...] = undefined * np.uint8(gang.origins.number(origin))
    for pad, value in pads:
        if value is None:
            pad.view(ub.data)[...] = POISON
            pad.view(ub.shadow)[...] = gang.origins.number(Origin("the padding of a copy", gang.at))
        else:
            pad.view(ub.data)[...] = np.frombuffer(value * pad.row_bytes, np.uint8, pad.row_bytes)
            pad.view(ub.shadow)[...] = 0


def begin_store(gang: Gang, target: GmRows, source: UbRows) -> tuple[Task, Region]:
    """The checks on a copy to GM that need no look at GM."""
    task = gang.pipes.issue(Pipe.MTE3, gang.at)
    _require_aligned(gang, source)
    _check_bounds(gang, "a copy reads", source)
    region = target.region("a copy writes", source)
    gang.log_ub(task, [source.footprint(write=False)])
    if gang.tracks_undefined and source.view(gang.ub.shadow).any():
        _report_undefined(gang, target, source)
    return task, region


def copy_out(
    gang: Gang, target: GmRows, source: UbRows, atomic: tuple[AtomicOperation, ElementType] | None
) -> None:
    task, region = begin_store(gang, target, source)
    global_access.log(gang, task, target.buffer, Kind.ATOMIC if atomic else Kind.WRITE, region)
    memory, data, rows = target.buffer.memory, source.view(gang.ub.data), target.rows_like(source)
    if gang.trial is not None:
        gang.trial.stores.append((memory, rows, data.copy()))
    elif atomic is None:
        memory.store(rows, data)
    else:
        _combine(gang, target.buffer, rows, data, *atomic)


def _combine(
    gang: Gang,
    buffer: Buffer,
    rows: Region,
    data: Bytes,
    operation: AtomicOperation,
    element: ElementType,
) -> None:
    first = int(rows.starts[0])
    if rows.row_bytes % element.bytes or first % element.bytes:
        raise bounds.misaligned(buffer, first + rows.row_bytes, element.bytes)
    if element.is_float:
        global_access.require_core_order(gang, buffer.memory)
    memory, shape = buffer.memory.writable(rows), (rows.rows, rows.row_bytes // element.bytes)
    for start, update in zip(rows.starts.tolist(), data, strict=True):
        values = np.ndarray(shape, element.numpy, memory, start, (rows.pitch, element.bytes))
        _COMBINE[operation](values, update.view(element.numpy), out=values)


def copy_within(gang: Gang, target: UbRows, source: UbRows) -> None:
    task = gang.pipes.issue(Pipe.V, gang.at)
    for action, rows in (("a copy reads", source), ("a copy writes", target)):
        _require_aligned(gang, rows)
        _check_bounds(gang, action, rows)
    gang.log_ub(task, [source.footprint(write=False), target.footprint(write=True)])
    for memory in (gang.ub.data, gang.ub.shadow):
        target.view(memory)[...] = source.view(memory)


def _pad(
    target: UbRows, padding: Padding
) -> tuple[UbRows, list[tuple[UbRows, bytes | None]], list[UbRows]]:
    """Where the data goes; each run of padding, with its value; and all that is written."""
    buffer, start, rows, row_bytes, pitch = target
    data = UbRows(buffer, start + padding.left, rows, row_bytes, pitch)
    if padding.last_row_only:
        start, rows = start + (rows - 1) * pitch, 1
    data_end = start + padding.left + row_bytes
    filler = -(data_end + padding.right) % BLOCK_BYTES
    runs = (
        (start, padding.left, padding.value),
        (data_end, padding.right, padding.value),
        (data_end + padding.right, filler, padding.filler),
    )
    pads = [(UbRows(buffer, at, rows, size, pitch), value) for at, size, value in runs if size]
    padded = UbRows(buffer, start, rows, data_end + padding.right + filler - start, pitch)
    return data, pads, [data, padded] if padding.last_row_only else [padded]


def _require_aligned(gang: Gang, rows: UbRows) -> None:
    if rows.start % BLOCK_BYTES:
        gang.report(bounds.misaligned(rows.buffer, rows.start, BLOCK_BYTES))


def _check_bounds(gang: Gang, action: str, rows: UbRows) -> None:
    end = rows.end
    if not bounds.holds(rows.buffer, rows.start, end):
        address = bounds.first_outside(*rows)
        assert address is not None
        gang.report(bounds.out_of_bounds(action, rows.buffer, address))
    bounds.require_in_ub(action, rows.buffer, rows.start, end)
    gang.ub.reserve(end)


def _report_undefined(gang: Gang, target: GmRows, source: UbRows) -> None:
    shadow = source.view(gang.ub.shadow)
    core, row, byte = map(int, np.unravel_index((shadow != 0).argmax(), shadow.shape))
    landing = target.buffer.element_at(int(target.starts[core]) + row * target.pitch + byte)
    gang.report(
        gang.origins.fault(
            int(shadow[core, row, byte]),
            f"reaches GM, at element {landing} of `{target.buffer.name}`",
            source.buffer.name,
            source.buffer.element_at(source.start + row * source.pitch + byte),
        )
    )
