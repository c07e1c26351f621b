"""Loads and stores of UB and GM by the active threads, with their checks."""

from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from ascend_lang.emulator.checks.gm_races import Region
from ascend_lang.emulator.execution.simt.block import ThreadBlock
from ascend_lang.emulator.execution.simt.events import AccessKind, ThreadAccess
from ascend_lang.emulator.execution.simt.lanes import (
    ADDRESS,
    UNSET_TAINT,
    Lanes,
    NotEmulated,
    Threads,
    among,
)
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.machine import Buffer
from ascend_lang.emulator.values import UNSIGNED, Array, Taint, join


def load(
    block: ThreadBlock, pointer: Lanes, dtype: np.dtype[Any], volatile: bool, bypass: bool = False
) -> Lanes:
    elements = AddressedElements(block, pointer, dtype, write=False)
    elements.log(AccessKind.VOLATILE if volatile else AccessKind.PLAIN, bypass=bypass)
    return elements.read()


def store(
    block: ThreadBlock, pointer: Lanes, value: Lanes, volatile: bool, bypass: bool = False
) -> None:
    elements = AddressedElements(block, pointer, value.data.dtype, write=True)
    if volatile:
        elements.log(AccessKind.VOLATILE)
    else:
        elements.log(AccessKind.PLAIN, value.data, bypass=bypass)
    elements.write(value)
    block.writes += 1


def gm_pointer(block: ThreadBlock, number: Lanes) -> Lanes:
    """An integer as a pointer. The active threads must all point into one tensor."""
    block.require_defined(number.taint, "is used as an address")
    active = block.spread(number.data)[block.spread(among(True, block.active)) != 0]
    first, last = (block.host.gm_pointer_at(int(each)) for each in (active.min(), active.max()))
    if first.buffer is not last.buffer:
        if block.cores > 1:  # a fault has each core run alone
            raise Fault("out-of-bounds", "the cores of a group point into different tensors")
        raise NotEmulated("a pointer that points into different buffers in different threads")
    return Lanes(number.data.astype(ADDRESS) - first.buffer.allocation.base, None, first.buffer)


def refuse_null(block: ThreadBlock, pointer: Lanes) -> NoReturn:
    block.require_defined(pointer.taint, "is used as an address")
    fault = Fault("out-of-bounds", "a null pointer is dereferenced")
    block.report(fault, *block.first(among(True, block.active)))
    raise fault


class AddressedElements:
    """The elements that the active threads point at, checked for alignment and bounds.

    Idle threads are made to point at one of them too, so that a load needs no mask.
    """

    def __init__(self, block: ThreadBlock, pointer: Lanes, dtype: np.dtype[Any], write: bool):
        if pointer.buffer is None:
            refuse_null(block, pointer)
        block.require_defined(pointer.taint, "is used as an address")
        self.block = block
        self.pointer = pointer
        self.buffer: Buffer = pointer.buffer
        self.memory = block.host.target.memories[self.buffer.memory]
        self.dtype = dtype
        self.size = size = dtype.itemsize
        self.writes = write
        addresses, active = pointer.data, block.active
        if addresses.ndim and active is not None:
            if addresses.shape != active.shape:
                addresses, active = np.broadcast_arrays(addresses, active)
            addresses = np.where(active, addresses, addresses.flat[active.argmax()])
        self.addresses = addresses
        self.index = addresses >> (size.bit_length() - 1)
        if not block.task.has_data:
            return
        self.contiguous = self._as_slice()
        if addresses.ndim == 0 or self.contiguous:
            low = high = bits = int(addresses.flat[0])
            high += (addresses.size - 1) * size
        else:
            low, high = int(addresses.min()), int(addresses.max())
            bits = int(np.bitwise_or.reduce(addresses, axis=None))
        if bits % size:
            reason = f"the address of a {size}-byte element is not a multiple of {size}"
            self._report("misaligned", reason, addresses % size != 0)
        if low < self.buffer.start or high + size > self.buffer.end:
            self._out_of_bounds(low, high + size)

    def log(
        self,
        kind: AccessKind,
        values: Array | None = None,
        turns: Array | None = None,
        bypass: bool = False,
    ) -> None:
        block, addresses = self.block, self.addresses
        if addresses.shape[-1:] != (block.threads,):
            addresses = addresses + block.zeros
        where = self.buffer, addresses, self.size, block.active
        access = ThreadAccess(*where, self.writes, kind, block.location, values, turns, bypass)
        if block.task.meter:
            block.task.meter.access(access)
        if not block.task.has_data:
            return
        block.log.events.append(access)
        block.task.count(addresses.size)
        if self.memory.is_shared and self.buffer.allocation.aliases:
            block.log.report_footprints()  # the check on aliases needs each access in its order

    def read(self) -> Lanes:
        block, shared = self.block, self.buffer.allocation
        if not block.task.has_data:
            return Lanes(self.dtype.type(0), UNSET_TAINT)
        if not self.memory.is_shared:
            data = self._from_ub(block.host.ub.data.view(self.dtype))
            shadow = self._from_ub(block.host.ub.shadow.view(UNSIGNED[self.size]))
            return Lanes(data, self._loaded(shadow) if np.count_nonzero(shadow) else None)
        data = self._elements(shared.readable(self._region()))[self.index]
        shadow = shared.undefined(self.addresses)
        if shadow is not None:  # what this function has written is not yet known to be defined
            block.log.report_footprints()
            shadow = shared.undefined(self.addresses)
        return Lanes(data, self._loaded(shadow))

    def forget(self) -> None:
        """Mark the elements, which are in UB, as never written."""
        if self.block.task.has_data:
            origin = self.block.host.origins.leftover(self.buffer.name, self.block.location)
            self._set_shadow(np.uint8(origin))

    def write(self, value: Lanes) -> None:
        block, shared = self.block, self.buffer.allocation
        if not block.task.has_data:
            return
        taint = join(value.taint, block.control_taint)
        if self.memory.is_shared:
            block.require_defined(taint, f"reaches {self.buffer.memory}", self.pointer)
            index, data = self._of_active(self.index, value.data)
            self._elements(shared.writable(self._region()))[index] = data
            return
        self._to_ub(block.host.ub.data.view(self.dtype), value.data)
        self._set_shadow(taint)

    def _set_shadow(self, taint: Any) -> None:
        ub, bits = self.block.host.ub, UNSIGNED[self.size]
        if any(_per_core(array) for array in (self.index, self.block.active, taint)):
            ub.unshare_shadow()
        every_byte = bits.type(int.from_bytes(b"\1" * self.size))
        self._to_ub(ub.shadow.view(bits), bits.type(0) if taint is None else taint * every_byte)

    def _as_slice(self) -> slice | None:
        """The elements as a slice, if they follow each other thread by thread."""
        addresses = self.addresses
        if addresses.ndim != 1 or np.count_nonzero(addresses[1:] - addresses[:-1] != self.size):
            return None
        return slice(int(self.index[0]), int(self.index[-1]) + 1)

    def _elements(self, raw: Array) -> Array:
        return raw[: len(raw) - len(raw) % self.size].view(self.dtype)

    def _from_ub(self, elements: Array) -> Array:
        index = self.index
        if len(elements) == 1:
            return elements[0][index]
        if self.contiguous:
            return elements[:, self.contiguous].copy()
        if index.ndim == 2:
            return np.take_along_axis(elements, index, axis=1)
        return elements.take(index.reshape(-1), axis=1, mode="clip")

    def _to_ub(self, elements: Array, data: Any) -> None:
        index, active = self.index, self.block.active
        if self.contiguous and active is None:
            elements[:, self.contiguous] = data
        elif index.ndim == 2 or _per_core(active):
            rows, index, data = self._of_active(np.arange(len(elements))[:, None], index, data)
            elements[rows, index] = data
        else:
            threads = self.block.index if active is None else np.flatnonzero(active)
            shared = data.shape[-1:] != (self.block.threads,)
            targets = index[threads] if index.ndim else np.full(len(threads), index)
            if len(elements) > 1:  # many cores fill a run faster than they scatter
                order = targets.argsort()
                if len(order) and (np.diff(run := targets[order]) == 1).all():
                    threads, targets = threads[order], slice(run[0], run[-1] + 1)
            elements[:, targets] = data if shared else data.take(threads, axis=-1, mode="clip")

    def _of_active(self, *arrays: Array) -> list[Array]:
        spread, active = self.block.spread, self.block.active
        return [spread(a) if active is None else spread(a)[spread(active)] for a in arrays]

    def _loaded(self, shadow: Array | None) -> Taint:
        """The taint of a load, from the shadow of its elements: a byte for each of theirs."""
        if shadow is None:
            return None
        origins = shadow.astype(np.uint8)
        for byte in range(1, shadow.dtype.itemsize):
            origins = np.maximum(origins, (shadow >> 8 * byte).astype(np.uint8))
        return self.block.host.origins.all_loaded(origins, self.buffer, self.block.location)

    def _region(self) -> Region:
        return Region(self.addresses, 1, self.size, 0)

    def _out_of_bounds(self, low: int, high: int) -> None:
        buffer = self.buffer
        outside = (self.addresses < buffer.start) | (self.addresses + self.size > buffer.end)
        elements = buffer.size // buffer.element_bytes
        verb = "writes" if self.writes else "reads"
        reason = f"a thread {verb} outside `{buffer.name}`, which has {elements} elements"
        fault = self._report("out-of-bounds", reason, outside)
        if self.memory.bytes is None or low < 0 or high > self.memory.bytes:
            raise fault  # there is no memory there, so this cannot be ignored
        self.block.host.ub.reserve(high)

    def _report(self, code: str, reason: str, bad: Threads) -> Fault:
        block, fault = self.block, Fault(code, reason)
        block.report(fault, *block.first(among(bad, block.active)), self.pointer)
        return fault


def _per_core(lanes: ArrayLike | None) -> bool:
    """Whether the cores that run together have a row each."""
    return lanes is not None and np.ndim(lanes) == 2
