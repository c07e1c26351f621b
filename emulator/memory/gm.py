"""The bytes of UB and GM."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ascend_lang.emulator.checks.aliases import Aliases
from ascend_lang.emulator.checks.gm_races import GmRaces, Region
from ascend_lang.emulator.checks.pipes import Clock
from ascend_lang.emulator.checks.undefined import NEVER_WRITTEN
from ascend_lang.emulator.values import POISON, UNSIGNED, Array, Taint, tidy
from ascend_lang.hardware.target import KIB

Bytes: TypeAlias = NDArray[np.uint8]

_GROWTH = 4 * KIB
_STAGGER = 320  # keeps the cores' rows out of the same cache sets


class UnifiedBuffer:
    """The UBs of some cores, a row each, allocated only as far as they are used.

    `shadow` holds the origin of each undefined byte, and 0 for a defined one. It has one row for
    all the cores until they differ.
    """

    def __init__(self, data: Bytes, shadow: Bytes) -> None:
        self.data = data
        self.shadow = shadow
        self.scattered: Bytes | None = None  # while a plan runs: what its scatters have written
        self.expected = 0  # the end of the highest buffer so far, so that one allocation will do

    @staticmethod
    def empty(cores: int) -> UnifiedBuffer:
        return UnifiedBuffer(np.empty((cores, 0), np.uint8), np.empty((1, 0), np.uint8))

    def reserve(self, end: int) -> None:
        if end > self.data.shape[1]:
            size = -(-max(end, self.expected) // _GROWTH) * _GROWTH + _STAGGER
            self.data = _extended(self.data, size, POISON)
            self.shadow = _extended(self.shadow, size, NEVER_WRITTEN)

    def own_shadows(self) -> None:
        if len(self.shadow) < len(self.data):
            self.shadow = np.repeat(self.shadow, len(self.data), axis=0)

    def of_cores(self, rows: Sequence[int]) -> UnifiedBuffer:
        """A copy of some of the rows."""
        shadow = self.shadow.copy() if len(self.shadow) == 1 else self.shadow[list(rows)]
        part = UnifiedBuffer(self.data[list(rows)], shadow)
        part.expected = self.expected
        return part


def _extended(rows: Bytes, size: int, fill: int) -> Bytes:
    grown = np.full((len(rows), size), fill, np.uint8)
    grown[:, : rows.shape[1]] = rows
    return grown


class GlobalMemory:
    """One allocation in GM. The bytes that it was given are copied before the first write."""

    def __init__(self, name: str, data: Bytes, *, flags: bool, private: bool = False) -> None:
        """`flags`: cores may signal through it. `private`: `data` is ours to write to."""
        self.name = name
        self.size = len(data)
        self.races = GmRaces(self.size, every_core=flags)
        self.base = 0  # its address, for a program that takes a pointer as an integer
        self.starts_undefined = False
        self.refusal: str | None = None  # why it may not be written
        self.aliases: Aliases | None = None  # if several pointers share it
        self.version = 0  # counts writes, for cores that poll it
        self.releases: dict[int, dict[int, Clock]] = {}  # by flag address, then by its writers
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


def rows_of(memory: Bytes, start: int, rows: int, row_bytes: int, pitch: int) -> Bytes:
    """A view, as [core, row, byte], of the same rows in each core's UB or shadow."""
    shape = (len(memory), rows, row_bytes)
    return np.ndarray(shape, np.uint8, memory, start, (memory.strides[0], pitch, 1))


@functools.cache
def part_type(size: int) -> np.dtype[Any]:
    return UNSIGNED.get(size) or np.dtype((np.void, size))


def parts_of(memory: Bytes, size: int) -> Array:
    """A view, as [core, address], whose items are the `size` bytes at every address."""
    shape = (len(memory), memory.shape[1] - size + 1)
    return np.ndarray(shape, part_type(size), memory, 0, (memory.strides[0], 1))


def take_parts(memory: Bytes, addresses: NDArray[np.int64], size: int) -> Bytes:
    """`size` bytes at each of [core, group, lane] addresses, as [core, group, byte]."""
    cores = np.arange(len(memory))[:, None, None]
    return np.ascontiguousarray(parts_of(memory, size)[cores, addresses]).view(np.uint8)


def as_nest(starts: Array) -> tuple[tuple[int, ...], tuple[int, ...]] | None:
    """The trip counts and strides, outermost first, of the loops that give these addresses."""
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
