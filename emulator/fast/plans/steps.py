"""The steps of a plan. Each runs one traced batch of instructions, on many cores at once."""

import functools
import inspect
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ascend_lang.emulator.checks.barriers import united
from ascend_lang.emulator.checks.undefined import MARKER, PAST_BUFFER, STALE
from ascend_lang.emulator.fast.bail_out import BailOut
from ascend_lang.emulator.fast.plans.batches import Batch
from ascend_lang.emulator.fast.plans.formulas import Evaluation
from ascend_lang.emulator.fast.plans.operands import ConstantOperand, Results, operand_for
from ascend_lang.emulator.fast.rows import PerRow, spread
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.memory.gm import as_nest
from ascend_lang.emulator.memory.local import LocalMemory
from ascend_lang.emulator.ops.register import datapath
from ascend_lang.emulator.scalars import UndefinedScalar
from ascend_lang.emulator.values import UNSIGNED, Array, Bytes, Mask, RegTensor, Taint, join, tidy
from ascend_lang.hardware.dtypes import S64, U8, ElementType

# Its operands are a formula, an element type, whether to saturate, a mask, and then registers.
_LANEWISE = inspect.unwrap(datapath.lanewise)


class PlanStep:
    def __init__(self, batch: Batch) -> None:
        self.index, self.count = batch.index, len(batch.operands)
        self.operands = [operand_for(column) for column in zip(*batch.operands, strict=True)]
        self.last_use_of: list[int] = []  # batches whose results can go after this step

    def sources(self) -> list[int]:
        """The batches whose results it reads."""
        return [source for operand in self.operands for source in operand.sources]

    def execute(self, ub: LocalMemory, results: Results) -> None:
        results[self.index] = self.run(ub, *[operand.fetch(results) for operand in self.operands])

    def run(self, ub: LocalMemory, *operands: Any) -> tuple[Any, ...]:
        raise NotImplementedError


class ComputeStep(PlanStep):
    def __init__(self, batch: Batch) -> None:
        super().__init__(batch)
        self.function, self.results = batch.details
        self.constants: list[Any] = [
            x.value if type(x) is ConstantOperand else None for x in self.operands
        ]
        self._fetched = [(n, x) for n, x in enumerate(self.operands) if x.sources]

    def unmasked_element(self) -> ElementType | None:
        """The type of its lanes, if it is a formula on all of them that does not saturate."""
        if self.function is not _LANEWISE:
            return None
        _, element, saturate, mask = self.constants[:4]
        return element if mask and mask.is_full(element.lanes) and not saturate else None

    def execute(self, ub: LocalMemory, results: Results) -> None:
        operands = self.constants.copy()
        for position, operand in self._fetched:
            operands[position] = operand.fetch(results)
        result = self.function(*operands)
        results[self.index] = (result,) if self.results == 1 else tuple(result)


class InputStep(PlanStep):
    """Scalars that follow from the call's arguments, each in every lane."""

    def __init__(self, batch: Batch) -> None:
        super().__init__(batch)
        self._element, self._lanes, _ = batch.details
        self._terms = batch.terms

    def values(self, scalars: Evaluation, cores: int) -> Array:
        """The scalars, as [core, instruction]."""
        values = np.empty((cores, self.count), self._element.numpy)
        for column, term in zip(values.T, self._terms, strict=True):
            if isinstance(value := scalars.value(term), PerRow) and value.bounds:
                column[:] = value.on(value.group.active)
                continue
            items = spread(value, cores if isinstance(value, PerRow) else 1)
            if any(isinstance(item, UndefinedScalar) for item in items):
                raise BailOut("a scalar is undefined", "give it a value on every core")
            column[:] = np.array(items, values.dtype)
        return values

    def execute(self, ub: LocalMemory, results: Results) -> None:
        """The plan has put the values where the result goes."""
        lanes = np.repeat(results[self.index][..., None], self._lanes, axis=-1)
        results[self.index] = (RegTensor(lanes),)


class LoadStep(PlanStep):
    def __init__(self, batch: Batch) -> None:
        super().__init__(batch)
        size, buffer, _ = batch.details
        self.addresses = Addresses([access.bytes.start for access in batch.accesses], size)
        self.overwritten = True  # a later step may store to these bytes
        self._overhang: Taint = None  # of the bytes that lie outside the buffer
        if self.addresses.low < buffer.start or self.addresses.high > buffer.end:
            offsets = self.addresses.starts[:, None] + np.arange(size) - buffer.start
            self._overhang = ((offsets < 0) | (offsets >= buffer.size)) * np.uint8(PAST_BUFFER)

    def run(self, ub: LocalMemory, *operands: Any) -> tuple[Any, ...]:
        addresses, taint = self.addresses, None
        if ub.shadow[:, addresses.low : addresses.high].max():
            taint = _loaded(addresses.read(ub.shadow, copy=True).view(np.uint8))
        return (RegTensor(addresses.read(ub.data, self.overwritten), join(taint, self._overhang)),)


class StoreStep(PlanStep):
    def __init__(self, batch: Batch) -> None:
        super().__init__(batch)
        size, bits, self._lanes, self._inside, _ = batch.details
        first = batch.accesses[0].bytes
        self._first = first.first - first.start  # the bytes from here to `_last` are written
        self._last = first.end - first.start
        size = self._last - self._first
        self._chosen = None  # for a store with holes, which of those bytes it writes
        if bits is not None and bits.bit_count() < size:
            self._chosen = first.flags(first.first, size)
        self.addresses = Addresses([a.bytes.start + self._first for a in batch.accesses], size)

    def run(self, ub: LocalMemory, *operands: Any) -> tuple[Any, ...]:
        value, *computed_mask = operands
        written = slice(self._first, self._last)
        data, taint = _bytes_of(value)[..., written], value.taint_of(value.size)
        taint = None if taint is None else tidy(taint[..., written])
        if computed_mask:
            mask, lanes, inside = computed_mask[0], self._lanes, self._inside
            if mask.active(lanes)[..., inside:].any():
                raise BailOut("a store may leave its buffer")
            unsure = None if mask.taint is None else mask.taint_of(lanes)[..., :inside]
            _merge(ub, self.addresses, data, taint, Mask(mask.active(lanes)[..., :inside], unsure))
        elif (chosen := self._chosen) is not None:  # stores with holes may interleave
            where = self.addresses.starts[:, None] + np.flatnonzero(chosen)
            ub.data[:, where] = data[..., chosen]
            _unshare_shadow_for(ub, taint)
            ub.shadow[:, where] = 0 if taint is None else taint[..., chosen]
        else:
            self.addresses.write(ub.data, data)
            _unshare_shadow_for(ub, taint)
            self.addresses.write(ub.shadow, 0 if taint is None else taint)
        return ()


class RowLoadStep(PlanStep):
    """An access whose address differs between the cores, and is checked each time."""

    def __init__(self, batch: Batch) -> None:
        super().__init__(batch)
        self._buffer, self._lanes, self._size, self._align, self._last, _ = batch.details

    def _addresses(self, starts: Array, is_made: Array, is_used: Array) -> "RowAddresses":
        is_outside = (starts < self._buffer.start) | (starts > self._last)
        if ((is_made & (starts % self._align != 0)) | (is_used & is_outside)).any():
            raise Fault("out-of-bounds", "an address may be outside its buffer, or misaligned")
        return RowAddresses(np.where(is_outside, self._buffer.start, starts)[..., 0], self._size)

    def run(self, ub: LocalMemory, *operands: Any) -> tuple[Any, ...]:
        starts, is_made = operands
        addresses = self._addresses(starts.data, is_made.data, is_made.data)
        taint = _loaded(addresses.read(ub.shadow, copy=True))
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
        _merge(ub, addresses, _bytes_of(value)[..., :size], taint, Mask(active, unsure))
        return ()


def _merge(
    ub: LocalMemory, addresses: "Addresses | RowAddresses", data: Bytes, taint: Taint, mask: Mask
) -> None:
    """A store whose mask is computed. The mask has an entry for each equal part of the bytes."""
    width = addresses.size // mask.data.shape[-1]
    word = UNSIGNED[math.gcd(width, 8)]
    active = mask.data if width == word.itemsize else mask.data.repeat(width // word.itemsize, -1)
    merged = addresses.read(ub.data, copy=True).view(word)
    np.copyto(merged, data.view(word), where=active)
    addresses.write(ub.data, merged.view(np.uint8))
    old = addresses.read(ub.shadow, copy=False)
    if taint is None and mask.taint is None and not old.max():
        return
    new = word.type(0) if taint is None else np.ascontiguousarray(taint).view(word)
    shadow = np.ascontiguousarray(np.where(active, new, old.view(word))).view(np.uint8)
    if mask.taint is not None:
        unsure = np.repeat(mask.taint, width, axis=-1)
        is_carried = (shadow == STALE) & (unsure != 0)  # the old byte is now part of a result
        shadow = np.where(is_carried, np.uint8(MARKER), np.maximum(shadow, unsure))
    elif not (shadow != old.view(np.uint8)).any():
        return
    _unshare_shadow_for(ub, shadow)
    addresses.write(ub.shadow, shadow)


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
            taint = _loaded(_take_parts(ub.shadow, addresses, size))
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
        taint, data = value.taint_of(value.size), _bytes_of(value)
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
            _unshare_shadow_for(ub, taint, addresses, active)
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
        parts = memory.view(_part_type(self.size))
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


class Addresses:
    """`size` bytes at each of some addresses. A nest of loops makes them a strided view."""

    def __init__(self, starts: Sequence[int], size: int) -> None:
        self.starts = np.array(starts)
        self.size = size
        self.low, self.high = min(starts), max(starts) + size
        self._nest = as_nest(self.starts)
        self._word = UNSIGNED[math.gcd(size, 4)]  # numpy is slow over many short runs of bytes

    def read(self, memory: Bytes, copy: bool) -> Array:
        """[core, instruction, word]. Without `copy`, it may be a view."""
        if self._nest is None:
            parts = _parts_of(memory, self.size)[:, self.starts, None]
            return np.ascontiguousarray(parts).view(self._word)
        view = self._view(memory)
        return (view.copy() if copy else view).reshape(len(memory), len(self.starts), -1)

    def write(self, memory: Bytes, value: Array | int) -> None:
        """`value` is bytes that broadcast to [core, instruction, byte], or 0."""
        if self._nest is None:
            parts = _parts_of(memory, self.size)
            whole = np.empty((len(memory), len(self.starts), self.size), np.uint8)
            whole[...] = value
            parts[:, self.starts] = whole.view(parts.dtype)[..., 0]
        elif isinstance(value, int):
            self._view(memory)[...] = value
        else:
            words = (value if value.strides[-1] == 1 else value.copy()).view(self._word)
            words = words.reshape((1,) * (3 - words.ndim) + words.shape)
            nest = self._nest[0] if words.shape[1] > 1 else (1,) * len(self._nest[0])
            self._view(memory)[...] = words.reshape(len(words), *nest, -1)

    def _view(self, memory: Bytes) -> Array:
        assert self._nest is not None
        counts, strides = self._nest
        word = self._word.itemsize
        shape = (len(memory), *counts, self.size // word)
        steps = (memory.strides[0], *strides, word)
        return np.ndarray(shape, self._word, memory, self.starts[0], steps)


class RowAddresses(NamedTuple):
    """As `Addresses`, with other ones on each core."""

    starts: Array  # [core, instruction]
    size: int

    def read(self, memory: Bytes, copy: bool) -> Bytes:
        return _parts_of(memory, self.size)[self._index(memory)][..., None].view(np.uint8)

    def write(self, memory: Bytes, value: Bytes) -> None:
        parts = _parts_of(memory, self.size)
        parts[self._index(memory)] = value.view(parts.dtype)[..., 0]

    def _index(self, memory: Bytes) -> tuple[Array, Array]:
        return np.arange(len(memory))[:, None], self.starts


def _loaded(shadow: Bytes) -> Taint:
    """The taint of a load, which may change `shadow`. See `STALE`."""
    highest = shadow.max()
    if highest >= STALE:
        shadow[shadow == STALE] = MARKER
    return shadow if highest else None


def _parts_of(memory: Bytes, size: int) -> Array:
    """A view, as [core, address], whose items are the `size` bytes at every address."""
    shape = (len(memory), memory.shape[1] - size + 1)
    return np.ndarray(shape, _part_type(size), memory, 0, (memory.strides[0], 1))


@functools.cache
def _part_type(size: int) -> np.dtype[Any]:
    return UNSIGNED.get(size) or np.dtype((np.void, size))


def _take_parts(memory: Bytes, addresses: Array, size: int) -> Bytes:
    """`size` bytes at each of [core, instruction, lane] addresses, as [core, instruction, byte]."""
    parts = memory.view(_part_type(size))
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


def _bytes_of(value: RegTensor) -> Array:
    data = value.lanes(U8.numpy)
    return data if data.strides[-1] == 1 else np.ascontiguousarray(data)


def _unshare_shadow_for(ub: LocalMemory, *inputs: Array | None) -> None:
    """Give each core its own shadow, if what is about to be written differs between them."""
    if any(array is not None and array.ndim == 3 and len(array) > 1 for array in inputs):
        ub.unshare_shadow()
