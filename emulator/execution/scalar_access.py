"""Loads, stores and atomics of the scalar pipe. Addresses and values come one for each core."""

from collections.abc import Sequence

import numpy as np

from ascend_lang.emulator.checks import bounds, byte_sets
from ascend_lang.emulator.checks.gm_races import Integers, Kind, Region
from ascend_lang.emulator.checks.local_races import Footprint
from ascend_lang.emulator.checks.pipes import PipeTask
from ascend_lang.emulator.execution.state import CoreState
from ascend_lang.emulator.machine import Buffer, Change
from ascend_lang.emulator.memory.local import Bytes
from ascend_lang.emulator.scalars import ScalarValue, UndefinedScalar, raw_value
from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.hardware.target import Pipe


def read(
    core: CoreState, buffer: Buffer, addresses: Integers, element: ElementType
) -> list[ScalarValue]:
    size, origins = element.bytes, None
    _check(core, buffer, addresses, size, Kind.READ)
    if core.is_local(buffer):
        memory, start = core.memories[buffer.memory], int(addresses[0])
        raw, shadow = memory.data[:, start : start + size], memory.shadow[:, start : start + size]
        if shadow.any():
            origins = np.broadcast_to(shadow.max(axis=1), len(raw))
    else:
        each_byte = _each_byte(addresses, size)
        raw = buffer.allocation.readable(Region(addresses, 1, size, 0))[each_byte]
        if (taint := buffer.allocation.undefined(each_byte)) is not None:
            origins = taint.any(axis=1) * core.origins.unwritten_output(buffer.name)
    values = _decoded(raw, element)
    if origins is None or not core.tracks_undefined:
        return values
    return [
        UndefinedScalar(value, core.origins.loaded(origin, buffer, core.at)) if origin else value
        for value, origin in zip(values, origins.tolist(), strict=True)
    ]


def write(
    core: CoreState,
    buffer: Buffer,
    addresses: Integers,
    element: ElementType,
    values: Sequence[ScalarValue],
) -> None:
    core.changes += 1
    _check(core, buffer, addresses, element.bytes, Kind.WRITE)
    if not core.is_local(buffer):
        _store_to_gm(core, buffer, addresses, element, values)
        return
    memory, start = core.memories[buffer.memory], int(addresses[0])
    where = slice(start, start + element.bytes)
    origins = [value.origin if isinstance(value, UndefinedScalar) else 0 for value in values]
    if len(set(origins)) > 1:
        memory.unshare_shadow()
    memory.data[:, where] = _encoded(values, element)
    memory.shadow[:, where] = np.array(origins[: len(memory.shadow)], np.uint8)[:, None]


def update(
    core: CoreState, buffer: Buffer, addresses: Integers, element: ElementType, change: Change
) -> ScalarValue:
    """An atomic on GM, by a single core. Returns the old value."""
    size = element.bytes
    task = _check(core, buffer, addresses, size, Kind.ATOMIC)
    if core.launch.entry.polls:
        core.acquire(task, buffer.allocation, int(addresses[0]))
    raw = buffer.allocation.readable(Region(addresses, 1, size, 0))[_each_byte(addresses, size)]
    (old,) = _decoded(raw, element)
    new = change(old)
    # A compare-and-swap that fails must not look like progress to the cores that poll.
    if isinstance(new, UndefinedScalar) or _encoded([new], element).tobytes() != raw.tobytes():
        core.changes += 1
        _store_to_gm(core, buffer, addresses, element, [new])
    return old


def _check(core: CoreState, buffer: Buffer, addresses: Integers, size: int, kind: Kind) -> PipeTask:
    """Issue the access, and check its alignment, its bounds and its order."""
    task, writes = core.pipes.issue(Pipe.S, core.at), kind is not Kind.READ
    action = "a scalar store writes" if writes else "a scalar load reads"
    for address in addresses.tolist():
        if address % size:
            core.report(bounds.misaligned(buffer, address, size))
    if not core.is_local(buffer):
        core.log_gm(task, buffer, kind, bounds.region_in(action, buffer, addresses, 1, size, 0))
        return task
    start = int(addresses[0])
    if (outside := bounds.first_outside(buffer, start, 1, size, 0)) is not None:
        core.report(bounds.out_of_bounds(action, buffer, outside))
    core.reach(action, buffer, start, start + size)
    footprint = Footprint(buffer, byte_sets.span(start, start + size), writes)
    core.log_local(task, buffer.memory, [footprint])
    return task


def _store_to_gm(
    core: CoreState,
    buffer: Buffer,
    addresses: Integers,
    element: ElementType,
    values: Sequence[ScalarValue],
) -> None:
    for address, value in zip(addresses.tolist(), values, strict=True):
        if isinstance(value, UndefinedScalar):
            index = buffer.element_at(address)
            core.report(core.origins.fault(value.origin, "reaches GM", buffer.name, index))
    raw = buffer.allocation.writable(Region(addresses, 1, element.bytes, 0))
    raw[_each_byte(addresses, element.bytes)] = _encoded(values, element)


def _each_byte(addresses: Integers, size: int) -> Integers:
    return addresses[:, None] + np.arange(size)


def _decoded(raw: Bytes, element: ElementType) -> list[ScalarValue]:
    values = np.ascontiguousarray(raw).view(element.numpy)[:, 0]
    return list(values) if element.is_float else values.tolist()


def _encoded(values: Sequence[ScalarValue], element: ElementType) -> Bytes:
    return np.array([raw_value(value) for value in values], element.numpy)[:, None].view(np.uint8)
