"""Loads, stores and atomics of the scalar pipe. Each takes an address for every core of a gang."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ascend_lang.emulator.checks import bounds, byte_sets
from ascend_lang.emulator.checks.gm_races import Kind, Region
from ascend_lang.emulator.checks.local_races import Footprint
from ascend_lang.emulator.checks.pipes import Task
from ascend_lang.emulator.checks.undefined import Origin
from ascend_lang.emulator.execution import global_access
from ascend_lang.emulator.execution.state import Gang
from ascend_lang.emulator.fast.per_core import Doubt
from ascend_lang.emulator.machine import Buffer, Pipe
from ascend_lang.emulator.memory.gm import Bytes
from ascend_lang.emulator.scalars import UndefinedScalar
from ascend_lang.hardware.dtypes import ElementType


def read(gang: Gang, buffer: Buffer, addresses: list[int], element: ElementType) -> list[Any]:
    size, origins = element.bytes, None
    _begin(gang, buffer, addresses, size, Kind.READ)
    if buffer.memory is None:
        where = slice(addresses[0], addresses[0] + size)
        raw, shadow = gang.ub.data[:, where], gang.ub.shadow[:, where]
        if shadow.any():
            origins = np.broadcast_to(shadow.max(axis=1), len(raw))
    else:
        places = _places(addresses, size)
        raw = buffer.memory.readable(Region(places[:, 0], 1, size, 0))[places]
        if (taint := buffer.memory.undefined(places)) is not None:
            origin = Origin(f"output `{buffer.name}`, before it is written")
            origins = taint.any(axis=1) * gang.origins.number(origin)
    values = _decoded(raw, element)
    if origins is None or not gang.tracks_undefined:
        return values
    return [
        UndefinedScalar(value, gang.origins.loaded(origin, buffer, gang.at)) if origin else value
        for value, origin in zip(values, origins.tolist(), strict=True)
    ]


def write(
    gang: Gang, buffer: Buffer, addresses: list[int], element: ElementType, values: list[Any]
) -> None:
    _begin(gang, buffer, addresses, element.bytes, Kind.WRITE)
    if buffer.memory is not None:
        _store_global(gang, buffer, addresses, element, values)
        return
    where = slice(addresses[0], addresses[0] + element.bytes)
    origins = [value.origin if isinstance(value, UndefinedScalar) else 0 for value in values]
    if len(set(origins)) > 1:
        gang.ub.own_shadows()
    gang.ub.data[:, where] = _encoded(values, element)
    gang.ub.shadow[:, where] = np.array(origins[: len(gang.ub.shadow)], np.uint8)[:, None]


def update(
    gang: Gang, buffer: Buffer, address: int, element: ElementType, change: Callable[[Any], Any]
) -> Any:
    if gang.launch.strategy.lockstep:
        raise Doubt("the result of a scalar atomic depends on the order of cores")
    task = _begin(gang, buffer, [address], element.bytes, Kind.ATOMIC)
    if gang.launch.polls:
        global_access.acquire(gang, task, buffer.memory, address)
    places = _places([address], element.bytes)
    raw = buffer.memory.readable(Region(places[:, 0], 1, element.bytes, 0))[places]
    (old,) = _decoded(raw, element)
    new = change(old)
    # A compare-and-swap that fails must not look like progress to the cores that poll.
    if isinstance(new, UndefinedScalar) or _encoded([new], element).tobytes() != raw.tobytes():
        gang.changes += 1
        _store_global(gang, buffer, [address], element, [new])
    return old


def _begin(gang: Gang, buffer: Buffer, addresses: list[int], size: int, kind: Kind) -> Task:
    task, writes = gang.pipes.issue(Pipe.S, gang.at), kind is not Kind.READ
    action = "a scalar store writes" if writes else "a scalar load reads"
    for address in addresses:
        if address % size:
            gang.report(bounds.misaligned(buffer, address, size))
    if buffer.memory is not None:
        region = global_access.region_in(buffer, action, np.array(addresses), 1, size, 0)
        global_access.log(gang, task, buffer, kind, region)
        return task
    start = addresses[0]
    if (outside := bounds.first_outside(buffer, start, 1, size, 0)) is not None:
        gang.report(bounds.out_of_bounds(action, buffer, outside))
    bounds.require_in_ub(action, buffer, start, start + size)
    gang.ub.reserve(start + size)
    gang.log_ub(task, [Footprint(buffer, byte_sets.span(start, start + size), writes)])
    return task


def _store_global(
    gang: Gang, buffer: Buffer, addresses: list[int], element: ElementType, values: list[Any]
) -> None:
    for address, value in zip(addresses, values, strict=True):
        if isinstance(value, UndefinedScalar):
            index = buffer.element_at(address)
            gang.report(gang.origins.fault(value.origin, "reaches GM", buffer.name, index))
    places = _places(addresses, element.bytes)
    memory = buffer.memory.writable(Region(places[:, 0], 1, element.bytes, 0))
    memory[places] = _encoded(values, element)


def _places(addresses: list[int], size: int) -> np.typing.NDArray[np.int64]:
    return np.array(addresses)[:, None] + np.arange(size)


def _decoded(raw: Bytes, element: ElementType) -> list[Any]:
    values = np.ascontiguousarray(raw).view(element.numpy)[:, 0]
    return list(values) if element.is_float else values.tolist()


def _encoded(values: list[Any], element: ElementType) -> Bytes:
    plain = [value.value if isinstance(value, UndefinedScalar) else value for value in values]
    return np.array(plain, element.numpy)[:, None].view(np.uint8)
