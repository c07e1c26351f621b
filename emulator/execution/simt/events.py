"""What the threads of a block do to memory, as it is logged for the checks."""

import enum
from typing import NamedTuple, TypeAlias

import numpy as np

from ascend_lang.emulator.checks.gm_races import Kind
from ascend_lang.emulator.execution.simt.lanes import Threads
from ascend_lang.emulator.machine import Buffer
from ascend_lang.emulator.source import Location
from ascend_lang.emulator.values import Array


class AccessKind(enum.Enum):
    PLAIN = ""
    VOLATILE = "volatile "
    ATOMIC = "atomic "


class ThreadAccess(NamedTuple):
    buffer: Buffer
    addresses: Array  # (threads,) or (cores, threads)
    size: int
    threads: Threads | None
    write: bool
    kind: AccessKind
    location: Location
    values: Array | None = None  # of a plain store
    turns: Array | None = None  # of an atomic: all the threads, in the order of their turns
    bypass: bool = False  # it is a plain access that goes past the threads' cache

    @property
    def is_in_gm(self) -> bool:
        return self.buffer.allocation is not None

    @property
    def is_cached(self) -> bool:
        return self.is_in_gm and self.kind is AccessKind.PLAIN and not self.bypass

    @property
    def gm_kind(self) -> Kind:
        if self.kind is AccessKind.PLAIN:
            return Kind.WRITE if self.write else Kind.READ
        if self.kind is AccessKind.ATOMIC:
            return Kind.ATOMIC
        return Kind.VOLATILE_WRITE if self.write else Kind.VOLATILE_READ


class Fence(NamedTuple):
    threads: Threads | None
    is_global: bool  # if not, it binds only the block


class Invalidation(NamedTuple):
    """Threads drop lines from their cache of GM."""

    threads: Threads | None
    buffer: Buffer | None  # None for the whole cache
    addresses: Array


Event: TypeAlias = ThreadAccess | Fence | Invalidation


def stack(accesses: list[ThreadAccess], threads: int) -> tuple[Array, Array | None]:
    """Addresses as (accesses, 1 or cores, threads), and which are used, or None if all are."""
    arrays = [access.addresses for access in accesses]
    masked = any(access.threads is not None for access in accesses)
    if masked:
        everyone = np.ones(threads, np.bool_)
        arrays += [everyone if a.threads is None else a.threads for a in accesses]
    if len({array.shape for array in arrays}) > 1:
        arrays = list(np.broadcast_arrays(*arrays))
    shape = (len(accesses), -1, threads)
    addresses = np.array(arrays[: len(accesses)]).reshape(shape)
    return addresses, np.array(arrays[len(accesses) :]).reshape(shape) if masked else None
