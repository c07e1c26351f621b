"""Loads and stores of UB and GM by the active threads, with their checks."""

from typing import Any, NoReturn

import numpy as np

from ascend_lang.emulator.checks.gm_races import Region
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.machine import Buffer
from ascend_lang.emulator.simt.block import ThreadBlock
from ascend_lang.emulator.simt.lanes import Lanes, among
from ascend_lang.emulator.simt.races import Access, Order
from ascend_lang.emulator.values import UNSIGNED, Taint, join
from ascend_lang.hardware.target import Memory


def load(block: ThreadBlock, pointer: Lanes, dtype: np.dtype[Any], volatile: bool) -> Lanes:
    site = Site(block, pointer, dtype, write=False)
    site.log(Order.VOLATILE if volatile else Order.PLAIN)
    return site.read()


def store(block: ThreadBlock, pointer: Lanes, value: Lanes, volatile: bool) -> None:
    site = Site(block, pointer, value.data.dtype, write=True)
    site.log(Order.VOLATILE if volatile else Order.PLAIN, None if volatile else value.data)
    site.write(value)
    block.writes += 1


def refuse_null(block: ThreadBlock, pointer: Lanes) -> NoReturn:
    block.require_defined(pointer.taint, "is used as an address")
    fault = Fault("out-of-bounds", "a null pointer is dereferenced")
    block.report(fault, *block.first(among(True, block.active)))
    raise fault


class Site:
    """The elements that the active threads point at. Idle threads point at one of them too."""

    def __init__(self, block: ThreadBlock, pointer: Lanes, dtype: np.dtype[Any], write: bool):
        if pointer.buffer is None:
            refuse_null(block, pointer)
        block.require_defined(pointer.taint, "is used as an address")
        self.block = block
        self.buffer: Buffer = pointer.buffer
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
        self.run = self._run()
        if addresses.ndim == 0 or self.run:
            low = high = bits = int(addresses.flat[0])
            high += (addresses.size - 1) * size
        else:
            low, high = int(addresses.min()), int(addresses.max())
            bits = int(np.bitwise_or.reduce(addresses, axis=None))
        if bits % size:
            self._misaligned()
        if low < self.buffer.start or high + size > self.buffer.start + self.buffer.size:
            self._out_of_bounds(low, high + size)

    def log(self, order: Order, values: Any = None, turns: Any = None) -> None:
        block, addresses = self.block, self.addresses
        if addresses.shape[-1:] != (block.threads,):
            addresses = addresses + block.origins
        block.log.events.append(
            Access(
                self.buffer,
                addresses,
                self.size,
                block.active,
                self.writes,
                order,
                block.location,
                values,
                turns,
            )
        )
        if self.buffer.memory is Memory.GM and self.buffer.allocation.aliases:
            block.log.report_footprints()  # the check on aliases needs each access in its order

    def read(self) -> Lanes:
        block, memory = self.block, self.buffer.allocation
        if self.buffer.memory is Memory.UB:
            data = self._from_ub(block.task.ub.data.view(self.dtype))
            shadow = self._from_ub(block.task.ub.shadow.view(UNSIGNED[self.size]))
            return Lanes(data, self._loaded(shadow) if np.count_nonzero(shadow) else None)
        data = self._elements(memory.readable(self._region()))[self.index]
        shadow = memory.undefined(self.addresses)
        if shadow is not None:  # what this function has written is not yet known to be defined
            block.log.report_footprints()
            shadow = memory.undefined(self.addresses)
        return Lanes(data, self._loaded(shadow))

    def forget(self) -> None:
        """Mark the elements, which are in UB, as leftovers."""
        self._set_shadow(self.block.task.leftover(self.buffer.name, self.block.location))

    def write(self, value: Lanes) -> None:
        block, memory = self.block, self.buffer.allocation
        taint = join(value.taint, block.doubt)
        if self.buffer.memory is Memory.GM:
            self._require_defined(taint)
            index, data = self._of_active(self.index, value.data)
            self._elements(memory.writable(self._region()))[index] = data
            return
        self._to_ub(block.task.ub.data.view(self.dtype), value.data)
        self._set_shadow(taint)

    def _set_shadow(self, taint: Any) -> None:
        ub, bits = self.block.task.ub, UNSIGNED[self.size]
        if any(_per_core(array) for array in (self.index, self.block.active, taint)):
            ub.unshare_shadow()
        every_byte = bits.type(int.from_bytes(b"\1" * self.size))
        self._to_ub(ub.shadow.view(bits), bits.type(0) if taint is None else taint * every_byte)

    def _run(self) -> slice | None:
        """The elements as a slice, if they follow each other thread by thread."""
        addresses = self.addresses
        if addresses.ndim != 1 or np.count_nonzero(addresses[1:] - addresses[:-1] != self.size):
            return None
        return slice(int(self.index[0]), int(self.index[-1]) + 1)

    def _elements(self, raw: Any) -> Any:
        return raw[: len(raw) - len(raw) % self.size].view(self.dtype)

    def _from_ub(self, elements: Any) -> Any:
        index = self.index
        if len(elements) == 1:
            return elements[0][index]
        if self.run:
            return elements[:, self.run].copy()
        if index.ndim == 2:
            return np.take_along_axis(elements, index, axis=1)
        return elements[:, index.reshape(-1)]

    def _to_ub(self, elements: Any, data: Any) -> None:
        index, active = self.index, self.block.active
        if self.run and active is None:
            elements[:, self.run] = data
        elif index.ndim == 2 or _per_core(active):
            rows, index, data = self._of_active(np.arange(len(elements))[:, None], index, data)
            elements[rows, index] = data
        else:
            threads = self.block.index if active is None else np.flatnonzero(active)
            shared = data.shape[-1:] != (self.block.threads,)
            targets = index[threads] if index.ndim else np.full(len(threads), index)
            elements[:, targets] = data if shared else data[..., threads]

    def _of_active(self, *arrays: Any) -> list[Any]:
        spread, active = self.block.spread, self.block.active
        return [spread(a) if active is None else spread(a)[spread(active)] for a in arrays]

    def _loaded(self, shadow: Any) -> Taint:
        """The taint of a load, from the shadow of its elements: a byte for each of theirs."""
        if shadow is None:
            return None
        origins = shadow.astype(np.uint8)
        for byte in range(1, shadow.dtype.itemsize):
            origins = np.maximum(origins, (shadow >> 8 * byte).astype(np.uint8))
        renamed = np.zeros(256, np.uint8)
        for origin in np.flatnonzero(np.bincount(origins.ravel())[1:]) + 1:
            renamed[origin] = self.block.task.origin(int(origin), self.buffer, self.block.location)
        return renamed[origins]

    def _require_defined(self, taint: Taint) -> None:
        block = self.block
        origins = 0 if taint is None else among(taint, block.active)
        if np.count_nonzero(origins):
            core, thread = block.first(origins)
            element = self.buffer.element_at(int(block.spread(self.addresses)[core, thread]))
            origin = int(block.spread(origins)[core, thread])
            fault = block.task.undefined_fault(
                origin, "reaches GM", block.location, buffer=self.buffer.name, element=element
            )
            block.report(fault, core, thread)

    def _misaligned(self) -> None:
        reason = f"the address of a {self.size}-byte element is not a multiple of {self.size}"
        self._report("misaligned", reason, self.addresses % self.size != 0)

    def _region(self) -> Region:
        return Region(self.addresses, 1, self.size, 0)

    def _out_of_bounds(self, low: int, high: int) -> None:
        buffer = self.buffer
        outside = (self.addresses < buffer.start) | (
            self.addresses + self.size > buffer.start + buffer.size
        )
        elements = buffer.size // buffer.element_bytes
        verb = "writes" if self.writes else "reads"
        reason = f"a thread {verb} outside `{buffer.name}`, which has {elements} elements"
        fault = self._report("out-of-bounds", reason, outside)
        capacity = self.block.task.target.memories[buffer.memory].bytes
        if capacity is None or low < 0 or high > capacity:
            raise fault  # there is no memory there, so this cannot be ignored
        self.block.task.ub.reserve(high)

    def _report(self, code: str, reason: str, bad: Any) -> Fault:
        block = self.block
        core, thread = block.first(among(bad, block.active))
        element = self.buffer.element_at(int(block.spread(self.addresses)[core, thread]))
        fault = Fault(code, reason, buffer=self.buffer.name, element=element)
        block.report(fault, core, thread)
        return fault


def _per_core(lanes: Any) -> bool:
    """Whether the cores that run together have a row each."""
    return np.ndim(lanes) == 2
