"""The steps of a plan whose addresses may differ between its runs, or between its cores."""

from typing import Any

import numpy as np

from ascend_lang.emulator.checks.barriers import united
from ascend_lang.emulator.checks.undefined import PAST_BUFFER
from ascend_lang.emulator.fast.bail_out import BailOut
from ascend_lang.emulator.fast.plans.addresses import (
    RowAddresses,
    bytes_of,
    loaded_taint,
    part_type,
    store_under,
    unshare_shadow_for,
)
from ascend_lang.emulator.fast.plans.batches import Batch
from ascend_lang.emulator.fast.plans.operands import Results
from ascend_lang.emulator.fast.plans.steps import PlanStep
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.memory.local import LocalMemory
from ascend_lang.emulator.values import Array, Bytes, Mask, RegTensor, join, tidy
from ascend_lang.hardware.dtypes import S64


class RowLoadStep(PlanStep):
    """An access whose address differs between the cores, and is checked each time."""

    def __init__(self, batch: Batch) -> None:
        super().__init__(batch)
        self._buffer, self._lanes, self._size, self._align, self._last, _ = batch.details

    def _addresses(self, starts: Array, is_made: Array, is_used: Array) -> RowAddresses:
        is_outside = (starts < self._buffer.start) | (starts > self._last)
        if ((is_made & (starts % self._align != 0)) | (is_used & is_outside)).any():
            raise Fault("out-of-bounds", "an address may be outside its buffer, or misaligned")
        return RowAddresses(np.where(is_outside, self._buffer.start, starts)[..., 0], self._size)

    def run(self, ub: LocalMemory, *operands: Any) -> tuple[Any, ...]:
        starts, is_made = operands
        addresses = self._addresses(starts.data, is_made.data, is_made.data)
        taint = loaded_taint(addresses.read(ub.shadow, copy=True))
        if (room := self._buffer.end - addresses.starts[..., None]).min() < self._size:
            past = np.arange(self._size) >= room
            taint = join(taint, past * np.uint8(PAST_BUFFER))
        return (RegTensor(addresses.read(ub.data, copy=True), taint),)


class RowStoreStep(RowLoadStep):
    def run(self, ub: LocalMemory, *operands: Any) -> tuple[Any, ...]:
        (starts, is_made, mask, value), lanes, size = operands, self._lanes, self._size
        active, unsure = mask.active(lanes) & is_made.data, mask.taint_of(lanes)
        unsure = None if unsure is None else unsure * is_made.data
        touched = active if unsure is None else active | (unsure != 0)
        ends = starts.data + np.arange(1, lanes + 1) * (size // lanes)
        if (touched & (ends > self._buffer.end)).any():
            raise Fault("out-of-bounds", "a store may leave its buffer")
        addresses = self._addresses(starts.data, is_made.data, touched.any(-1, keepdims=True))
        taint = None if value.taint is None else value.taint_of(value.size)[..., :size]
        store_under(ub, addresses, bytes_of(value)[..., :size], taint, Mask(active, unsure))
        return ()


class IndexedStep(PlanStep):
    """A gather or a scatter. Its addresses may come from data, and are then checked each time."""

    def __init__(self, batch: Batch) -> None:
        super().__init__(batch)
        self.buffer, self.lanes, self.size, _ = batch.details
        self.overhang = self.size - 1 if batch.kind == "gather" else 0  # bytes past the buffer
        self._is_constant = not any(operand.sources for operand in self.operands[:3])
        self._checked: tuple[Array, Array] | None = None

    def addresses(self, base: RegTensor, offsets: RegTensor, mask: Mask) -> tuple[Array, Array]:
        """Each lane's address, as [core, instruction, lane], and whether it is active."""
        if self._checked is not None:
            return self._checked
        active, buffer = mask.active(self.lanes), self.buffer
        taint = offsets.taint_of(offsets.size // S64.bytes)
        if taint is not None and (taint[..., : self.lanes] * active).any():
            raise BailOut("an index is undefined")
        wanted = base.data + offsets.lanes(S64.numpy)[..., : self.lanes]
        last = buffer.end - self.size + self.overhang
        if (((wanted < buffer.start) | (wanted > last) | (wanted % self.size != 0)) & active).any():
            raise BailOut("an index is out of range or misaligned")
        addresses = np.where(active, wanted, buffer.start)
        checked = addresses.reshape((1,) * (3 - addresses.ndim) + addresses.shape), active
        self._checked = checked if self._is_constant else None
        return checked


class GatherStep(IndexedStep):
    def run(self, ub: LocalMemory, *operands: Any) -> tuple[Any, ...]:
        mask, size = operands[2], self.size
        addresses, active = self.addresses(*operands)
        start, end = self.buffer.start, self.buffer.end
        data, taint = _take_parts(ub.data, addresses, size), None
        if ub.shadow[:, start:end].any():
            taint = loaded_taint(_take_parts(ub.shadow, addresses, size))
        if addresses.max() + size > end:
            past = (addresses[..., None] + np.arange(size) >= end) * np.uint8(PAST_BUFFER)
            taint = join(taint, past.reshape(*addresses.shape[:-1], -1))
        if not mask.is_full(self.lanes):
            active = np.repeat(active, size, axis=-1)
            unsure = mask.taint_of(self.lanes)
            data = data * active
            taint = join(
                None if taint is None else taint * active,
                None if unsure is None else np.repeat(unsure, size, axis=-1),
            )
        return (RegTensor(data, tidy(taint)),)


class ScatterStep(IndexedStep):
    def __init__(self, batch: Batch) -> None:
        super().__init__(batch)
        self._is_unknown = any(access.unknown for access in batch.accesses)
        self._keeps_one = all(access.keeps_one_lane for access in batch.accesses)
        groups = [access.disjoint for access in batch.accesses if access.disjoint]
        self._disjoint = united(groups) if groups else None
        self._moves: tuple[Array | slice, Array] | None = None

    def execute(self, ub: LocalMemory, results: Results) -> None:
        base, offsets, mask, value = (operand.fetch(results) for operand in self.operands)
        if tidy(mask.taint_of(self.lanes)) is not None:
            raise BailOut("a scatter's mask is undefined")
        addresses, active = self.addresses(base, offsets, mask)
        taint, data = value.taint_of(value.size), bytes_of(value)
        may_repeat = taint is None and self._keeps_one
        if self._disjoint:  # it must also miss what the others of its group have written
            if (group := self._disjoint.root()) not in results.scattered:
                results.scattered[group] = np.zeros(ub.data.shape, np.uint8)
            self._put_once(ub.data, results.scattered[group], addresses, active, data, may_repeat)
        elif self._is_unknown:
            marks = np.zeros(ub.data.shape, np.uint8)
            self._put_once(ub.data, marks, addresses, active, data, may_repeat)
        else:
            self._put(ub.data, addresses, active, data)
        if taint is not None or ub.shadow[:, self.buffer.start : self.buffer.end].any():
            unshare_shadow_for(ub, taint, addresses, active)
            clean = np.zeros(self.lanes * self.size, np.uint8)
            self._put(ub.shadow, addresses, active, clean if taint is None else taint)

    def _put_once(
        self,
        memory: Bytes,
        marks: Bytes,
        addresses: Array,
        active: Array,
        data: Array,
        may_repeat: bool,
    ) -> None:
        """Mark the bytes that the lanes write. If fewer are new than were written, two overlap.

        With `may_repeat`, that is harmless where they get equal values.
        """
        span = np.s_[:, self.buffer.start : self.buffer.end]
        was_marked, old = marks[span] != 0, memory[span].copy()
        self._put(marks, addresses, active, np.ones(self.lanes * self.size, np.uint8))
        self._put(memory, addresses, active, data)
        lanes = np.count_nonzero(np.broadcast_to(active, (len(marks), self.count, self.lanes)))
        if np.count_nonzero(marks[span]) - np.count_nonzero(was_marked) == lanes * self.size:
            return
        lost = _take_parts(memory, addresses, self.size) != data[..., : self.lanes * self.size]
        lost = lost & np.repeat(active, self.size, axis=-1)
        if not may_repeat or lost.any() or (was_marked & (old != memory[span])).any():
            raise BailOut("an index may be repeated", "mask off the lanes that repeat one")

    def _put(self, memory: Bytes, addresses: Array, active: Array, data: Array) -> None:
        parts = memory.view(part_type(self.size))
        values = np.ascontiguousarray(data[..., : self.lanes * self.size]).view(parts.dtype)
        if self._is_constant:
            if self._moves is None:
                self._moves = _moves(addresses // self.size, active, (self.count, self.lanes))
            targets, sources = self._moves
            values = values.reshape((1,) * (3 - values.ndim) + values.shape)
            values = np.broadcast_to(values, (len(values), self.count, self.lanes))
            parts[:, targets] = values.reshape(len(values), -1).take(sources, axis=1, mode="clip")
            return
        shape = (len(memory), self.count, self.lanes)
        places, values = _places(parts, addresses, self.size), np.broadcast_to(values, shape)
        places = np.broadcast_to(places, shape)
        if not active.all():
            chosen = np.broadcast_to(active, shape)
            places, values = places[chosen], values[chosen]
        parts.reshape(-1)[places] = values


def _take_parts(memory: Bytes, addresses: Array, size: int) -> Bytes:
    """`size` bytes at each of [core, instruction, lane] addresses, as [core, instruction, byte]."""
    parts = memory.view(part_type(size))
    if len(addresses) == 1:
        return parts.take(addresses[0] // size, axis=1, mode="clip").view(np.uint8)
    return parts.take(_places(parts, addresses, size)).view(np.uint8)


def _moves(places: Array, active: Array, shape: tuple[int, int]) -> tuple[Array | slice, Array]:
    """The places that a scatter writes on every core, in order, and the lane that each gets."""
    lanes = np.flatnonzero(np.broadcast_to(active, (1, *shape)))[::-1]  # the last one wins
    targets, first = np.unique(np.broadcast_to(places, (1, *shape)).flat[lanes], return_index=True)
    is_run = len(targets) and targets[-1] - targets[0] < len(targets)
    return slice(targets[0], targets[-1] + 1) if is_run else targets, lanes[first]


def _places(parts: Array, addresses: Array, size: int) -> Array:
    """Where aligned addresses are among all the cores' parts, taken as one flat array."""
    return addresses // size + np.arange(0, parts.size, parts.shape[1])[:, None, None]
