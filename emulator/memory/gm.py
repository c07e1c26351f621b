"""The allocations in GM, which all the cores of a device share."""

import mmap
from collections.abc import Iterator
from types import EllipsisType

import numpy as np

from ascend_lang.emulator.checks.aliases import Aliases
from ascend_lang.emulator.checks.gm_races import HUGE_BYTES, GmRaces, Region
from ascend_lang.emulator.checks.pipes import Clock
from ascend_lang.emulator.checks.undefined import NEVER_WRITTEN
from ascend_lang.emulator.machine import AtomicOperation, Buffer, BufferPointer
from ascend_lang.emulator.numerics.atomics import UPDATES
from ascend_lang.emulator.values import Array, Bytes, Integers, Taint, tidy
from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.hardware.target import Memory
from ascend_lang.host.write_back import WriteBack

_PAGE = 1 << 16  # bytes
PAGED_BYTES = 64 * _PAGE  # a larger array is copied only as far as a kernel writes it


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
        rows, chosen = _locate(self.readable(region), region)
        found = rows[chosen]
        into.reshape(found.shape)[...] = found  # splitting an axis never copies

    def store(self, region: Region, data: Bytes) -> None:
        rows, chosen = _locate(self.writable(region), region)
        rows[chosen] = data.reshape(rows.shape) if chosen is ... else data

    def combine(
        self, region: Region, data: Bytes, operation: AtomicOperation, element: ElementType
    ) -> None:
        """An atomic `store`. The region's starts take their turns in order."""
        raw, shape = self.writable(region), (region.rows, region.row_bytes // element.bytes)
        for start, update in zip(region.starts.tolist(), data, strict=True):
            values = np.ndarray(shape, element.numpy, raw, start, (region.pitch, element.bytes))
            UPDATES[operation](values, update.view(element.numpy), out=values)

    def undefined(self, addresses: Integers) -> Taint:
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


def _locate(memory: Bytes, region: Region) -> tuple[Bytes, Integers | EllipsisType]:
    """A view of the memory, and the index that gives the region from it as [*starts, row, byte]."""
    starts, rows, row_bytes, pitch = region
    nest = as_nest(starts)
    if nest is None:  # the rows at every address that can be a start
        shape = (int(starts.max()) + 1, rows, row_bytes)
        return np.ndarray(shape, np.uint8, memory, 0, (1, pitch, 1)), starts
    counts, strides = (*nest[0], rows, row_bytes), (*nest[1], pitch, 1)
    return np.ndarray(counts, np.uint8, memory, int(starts[0]), strides), ...


class PagedMemory(GlobalMemory):
    """Copies only the pages that a kernel touches: for a large array, and for a strided one.

    Another thread may be writing to the gaps of a strided array, so only the bytes that the kernel
    has changed are written back.
    """

    def __init__(self, name: str, data: Bytes, *, may_hold_flags: bool, has_gaps: bool) -> None:
        super().__init__(name, data, may_hold_flags=may_hold_flags)
        self._given = data
        self._before = _untouched(self.size) if has_gaps else None  # each page as it was copied
        self._is_copied = np.zeros(-(-self.size // _PAGE), np.bool_)
        self._copied = 0  # how many are

    def readable(self, region: Region | None = None) -> Bytes:
        if self._private:
            self._copy(region)
        return self._data

    def _make_private(self, region: Region | None) -> None:
        if not self._private:
            self._data, self._private = _untouched(self.size), True
        self._copy(region)

    def write_back(self, write_back: WriteBack, target: Bytes, start: int) -> None:
        """Bring `target`, which is the caller's bytes from `start` on, up to date."""
        for pages in _runs(np.flatnonzero(self._is_copied)):
            first, end = max(pages.start, start), min(pages.stop, start + len(target))
            if first < end:
                new = self._data[first:end]
                where = ... if self._before is None else new != self._before[first:end]
                write_back.assign(target[first - start : end - start], new[where], where)

    def _copy(self, region: Region | None) -> None:
        if self._copied == len(self._is_copied):
            return
        pages = np.arange(len(self._is_copied)) if region is None else _pages_of(region)
        pages = pages[~self._is_copied[pages]]
        if not len(pages):
            return
        pages = np.unique(pages)
        self._copied += len(pages)
        if (
            self._before is None
            and self.size <= HUGE_BYTES
            and self._copied * _PAGE > self.size // 8
        ):
            self._copy_all()  # which is quicker than page by page
            return
        self._is_copied[pages] = True
        for run in _runs(pages):
            self._data[run] = self._given[run]
            if self._before is not None:
                self._before[run] = self._data[run]

    def _copy_all(self) -> None:
        data = self._given.copy()
        for run in _runs(np.flatnonzero(self._is_copied)):
            data[run] = self._data[run]
        self._data, self._copied, self._is_copied[:] = data, len(self._is_copied), True


def _untouched(size: int) -> Bytes:
    """Zeros, to which the operating system gives memory only where they are written."""
    return np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY), np.uint8)


def _pages_of(region: Region) -> Integers:
    starts, rows, row_bytes, pitch = region
    firsts = starts.reshape(-1, 1) + np.arange(rows) * pitch
    offsets = np.append(np.arange(0, row_bytes, _PAGE), row_bytes - 1)
    return (firsts.reshape(-1, 1) + offsets).ravel() // _PAGE


def _runs(pages: Integers) -> Iterator[slice]:
    """The bytes of each run of consecutive pages."""
    for run in np.split(pages, np.flatnonzero(np.diff(pages) > 1) + 1) if len(pages) else ():
        yield slice(int(run[0]) * _PAGE, (int(run[-1]) + 1) * _PAGE)
