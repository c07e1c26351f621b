"""The allocations in GM, which all the cores of a device share."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ascend_lang.emulator.checks.aliases import Aliases
from ascend_lang.emulator.checks.gm_races import GmRaces, Region
from ascend_lang.emulator.checks.pipes import Clock
from ascend_lang.emulator.checks.undefined import NEVER_WRITTEN
from ascend_lang.emulator.machine import AtomicOperation, Buffer, BufferPointer
from ascend_lang.emulator.memory.local import Bytes
from ascend_lang.emulator.numerics.atomics import UPDATES
from ascend_lang.emulator.values import Array, Taint, tidy
from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.hardware.target import Memory


class GlobalMemory:
    """One allocation in GM. The bytes that it was given are copied before the first write."""

    def __init__(
        self, name: str, data: Bytes, *, may_hold_flags: bool, private: bool = False
    ) -> None:
        """With `private`, `data` is not the caller's, and is written directly."""
        self.name = name
        self.size = len(data)
        self.races = GmRaces(self.size, every_core=may_hold_flags)
        self.base = 0  # its address, for a program that takes a pointer as an integer
        self.starts_undefined = False
        self.refusal: str | None = None  # why it may not be written
        self.aliases: Aliases | None = None  # if several pointers share it
        self.version = 0  # counts writes, for cores that poll it
        # What each writer of a flag had completed when it wrote, by address and then by core id.
        self.releases: dict[int, dict[int, Clock]] = {}
        self._data = data
        self._private = private

    def readable(self, region: Region | None = None) -> Bytes:
        """All the bytes. With a `region`, only those in it are sure to be up to date."""
        return self._data

    def writable(self, region: Region | None = None) -> Bytes:
        """As `readable`, for a write."""
        if self.refusal:
            raise ValueError(self.refusal)
        self._make_private(region)
        self.version += 1
        return self._data

    def _make_private(self, region: Region | None) -> None:
        if not self._private:
            self._data, self._private = self._data.copy(), True

    def load(self, region: Region, into: Bytes) -> None:
        """Fill [start, row, byte] from a region."""
        for ours, theirs in _views(self.readable(region), region, into):
            theirs[...] = ours

    def store(self, region: Region, data: Bytes) -> None:
        for ours, theirs in _views(self.writable(region), region, data):
            ours[...] = theirs

    def combine(
        self, region: Region, data: Bytes, operation: AtomicOperation, element: ElementType
    ) -> None:
        """An atomic `store`. The region's starts take their turns in order."""
        raw, shape = self.writable(region), (region.rows, region.row_bytes // element.bytes)
        for start, update in zip(region.starts.tolist(), data, strict=True):
            values = np.ndarray(shape, element.numpy, raw, start, (region.pitch, element.bytes))
            UPDATES[operation](values, update.view(element.numpy), out=values)

    def undefined(self, addresses: NDArray[np.int64]) -> Taint:
        """The taint of the bytes at these addresses."""
        if not self.starts_undefined:
            return None
        return tidy(self.races.unwritten(addresses) * np.uint8(NEVER_WRITTEN))

    def undefined_in(self, region: Region) -> Taint:
        """The taint of a region, as [start, row, byte]."""
        if not self.starts_undefined or self.races.all_written(region):
            return None
        rows = region.starts[:, None] + np.arange(region.rows) * region.pitch
        return self.undefined(rows[:, :, None] + np.arange(region.row_bytes))


# The buffer of a null pointer. It has no bytes, so every access is out of bounds.
_NO_BYTES = GlobalMemory("nullptr", np.empty(0, np.uint8), may_hold_flags=False)
NULL_GM = BufferPointer(Buffer("nullptr", 0, 0, 1, Memory.GM, _NO_BYTES), 0)


def as_nest(starts: Array) -> tuple[tuple[int, ...], tuple[int, ...]] | None:
    """The trip counts and strides, outermost first, of the loops that give these addresses.

    For 0, 4, 100, 104 they are (2, 2) and (100, 4). None if no nest of loops gives them.
    """
    if len(starts) == 1:
        return (), ()
    steps = np.diff(starts)
    breaks = np.flatnonzero(steps != steps[0])
    count = int(breaks[0]) + 1 if len(breaks) else len(starts)
    if len(starts) % count or (np.diff(starts.reshape(-1, count)) != steps[0]).any():
        return None
    outer = as_nest(starts[::count])
    return None if outer is None else ((*outer[0], count), (*outer[1], int(steps[0])))


def _views(memory: Bytes, region: Region, local: Bytes) -> Iterator[tuple[Bytes, Bytes]]:
    """Views of a region, each with the same part of `local`, which is [start, row, byte]."""
    starts, rows, row_bytes, pitch = region
    nest = as_nest(starts)
    if nest is None:
        for start, part in zip(starts.tolist(), local, strict=True):
            yield np.ndarray((rows, row_bytes), np.uint8, memory, start, (pitch, 1)), part
        return
    shape, strides = (*nest[0], rows, row_bytes), (*nest[1], pitch, 1)
    # Splitting an axis never copies, so `local` can be written through its new shape.
    yield np.ndarray(shape, np.uint8, memory, int(starts[0]), strides), local.reshape(shape)
