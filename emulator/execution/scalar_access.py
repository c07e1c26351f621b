"""Loads, stores and atomics of the scalar pipe. Addresses and values come one for each core."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ascend_lang.emulator.checks import bounds, byte_sets
from ascend_lang.emulator.checks.gm_races import Kind, Region
from ascend_lang.emulator.checks.local_races import Footprint
from ascend_lang.emulator.checks.pipes import PipeTask
from ascend_lang.emulator.execution.state import CoreState
from ascend_lang.emulator.machine import Buffer
from ascend_lang.emulator.scalars import Change, ScalarValue, UndefinedScalar, raw_value
from ascend_lang.emulator.values import Array, Bytes, Integers
from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.hardware.target import Pipe


class ScalarAccess(NamedTuple):
    core: CoreState
    buffer: Buffer
    addresses: Integers
    element: ElementType
    is_cached: bool = False  # if it is in GM

    def read(self) -> list[ScalarValue]:
        return self.scalars(*self.read_all())

    def read_all(self) -> tuple[Array, Array | None]:
        """The elements, and if some are undefined, the origin of each."""
        core, buffer, addresses, element, _ = self
        self._check(Kind.READ)
        origins = None
        if core.is_local(buffer):
            memory, start = core.memories[buffer.memory], int(addresses[0])
            where = slice(start, start + element.bytes)
            raw, shadow = memory.data[:, where], memory.shadow[:, where]
            if shadow.any():
                origins = np.broadcast_to(shadow.max(axis=1), len(raw))
        else:
            region, each_byte = self._in_gm()
            raw = buffer.allocation.readable(region)[each_byte]
            if (taint := buffer.allocation.undefined(each_byte)) is not None:
                origins = taint.any(axis=1) * core.origins.unwritten_output(buffer.name)
        return _elements(raw, element), origins if core.tracks_undefined else None

    def scalars(self, elements: Array, origins: Array | None = None) -> list[ScalarValue]:
        core, buffer = self.core, self.buffer
        values: list[Any] = list(elements) if self.element.is_float else elements.tolist()
        if origins is None:
            return values
        return [
            UndefinedScalar(x, core.origins.loaded(origin, buffer, core.at)) if origin else x
            for x, origin in zip(values, origins.tolist(), strict=True)
        ]

    def write(self, values: Sequence[ScalarValue]) -> None:
        core, buffer, addresses, element, _ = self
        core.changes += 1
        self._check(Kind.WRITE)
        if not core.is_local(buffer):
            self._store_to_gm(values)
            return
        memory, start = core.memories[buffer.memory], int(addresses[0])
        where = slice(start, start + element.bytes)
        origins = [value.origin if isinstance(value, UndefinedScalar) else 0 for value in values]
        if len(set(origins)) > 1:
            memory.unshare_shadow()
        memory.data[:, where] = _encoded(values, element)
        memory.shadow[:, where] = np.array(origins[: len(memory.shadow)], np.uint8)[:, None]

    def update(self, change: Change) -> ScalarValue:
        """An atomic on GM, by a single core. Returns the old value."""
        core, buffer, addresses, element, _ = self
        task = self._check(Kind.ATOMIC)
        if core.launch.entry.polls:
            core.acquire(task, buffer.allocation, int(addresses[0]))
        region, each_byte = self._in_gm()
        raw = buffer.allocation.readable(region)[each_byte]
        (old,) = self.scalars(_elements(raw, element))
        new = change(old)
        # A compare-and-swap that fails must not look like progress to the cores that poll.
        if isinstance(new, UndefinedScalar) or _encoded([new], element).tobytes() != raw.tobytes():
            core.changes += 1
            self._store_to_gm([new])
        return old

    def _check(self, kind: Kind) -> PipeTask:
        """Issue the access, and check its alignment, its bounds and its order."""
        core, buffer, addresses, element, _ = self
        task, writes, size = core.pipes.issue(Pipe.S, core.at), kind is not Kind.READ, element.bytes
        action = "a scalar store writes" if writes else "a scalar load reads"
        for address in addresses[addresses % size != 0].tolist():
            core.report(bounds.misaligned(buffer, address, size))
        if not core.is_local(buffer):
            task = task._replace(is_cached=self.is_cached, needs_barrier=True)
            core.log_gm(task, buffer, kind, bounds.region_in(action, buffer, addresses, 1, size, 0))
            return task
        start = int(addresses[0])
        core.reach(action, buffer, start, 1, size, 0)
        footprint = Footprint(buffer, byte_sets.span(start, start + size), writes)
        core.log_local(task, buffer.memory, [footprint])
        return task

    def _store_to_gm(self, values: Sequence[ScalarValue]) -> None:
        core, buffer, addresses, element, _ = self
        for address, value in zip(addresses.tolist(), values, strict=True):
            if isinstance(value, UndefinedScalar):
                fault = core.origins.fault(value.origin, "reaches GM")
                core.report(buffer.pinpoint(fault, address))
        region, each_byte = self._in_gm()
        buffer.allocation.writable(region)[each_byte] = _encoded(values, element)

    def _in_gm(self) -> tuple[Region, Integers]:
        """The region, and the address of each of its bytes."""
        size = self.element.bytes
        return Region(self.addresses, 1, size, 0), self.addresses[:, None] + np.arange(size)


def _elements(raw: Bytes, element: ElementType) -> Array:
    return np.ascontiguousarray(raw).view(element.numpy)[:, 0]


def _encoded(values: Sequence[ScalarValue], element: ElementType) -> Bytes:
    return np.array([raw_value(value) for value in values], element.numpy)[:, None].view(np.uint8)
