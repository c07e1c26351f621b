"""GM over bytes of the caller's, of which only the pages that a kernel touches are copied."""

import mmap
from collections.abc import Iterator

import numpy as np

from ascend_lang.emulator.checks.gm_races import Integers, Region
from ascend_lang.emulator.memory.gm import GlobalMemory
from ascend_lang.emulator.memory.local import Bytes
from ascend_lang.host.write_back import WriteBack

_PAGE = 1 << 16  # bytes


class PagedMemory(GlobalMemory):
    """For a huge array, and for a strided one.

    Another thread may be writing to the gaps of a strided array, so only the bytes that the kernel
    has changed are written back.
    """

    def __init__(self, name: str, data: Bytes, *, may_hold_flags: bool, has_gaps: bool) -> None:
        super().__init__(name, data, may_hold_flags=may_hold_flags)
        self._given = data
        self._before = _untouched(self.size) if has_gaps else None  # each page as it was copied
        self._is_copied = np.zeros(-(-self.size // _PAGE), np.bool_)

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
        pages = np.arange(len(self._is_copied)) if region is None else _pages_of(region)
        pages = pages[~self._is_copied[pages]]
        if not len(pages):
            return
        self._is_copied[pages] = True
        for run in _runs(np.unique(pages)):
            self._data[run] = self._given[run]
            if self._before is not None:
                self._before[run] = self._data[run]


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
