"""A very long array of integers that is mostly zero."""

import numpy as np

from ascend_lang.emulator.values import Integers

_BLOCK = 1024  # entries


class SparseArray:
    """It holds only the blocks that have been assigned to."""

    def __init__(self, length: int) -> None:
        self._length = length
        self._numbers = np.array([length // _BLOCK + 1])  # sorted; the last is past the end
        self._rows = np.zeros(1, np.int64)  # where `_blocks` has each of them
        self._blocks = np.zeros((1, _BLOCK), np.int64)  # row 0 stands for all that are missing

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, indices: Integers | slice) -> Integers:
        if isinstance(indices, slice):
            indices = np.arange(*indices.indices(self._length))
        return self._blocks[self._rows_of(indices), indices % _BLOCK]

    def __setitem__(self, indices: Integers, values: Integers) -> None:
        rows = self._rows_of(indices)
        if not rows.all():
            self._add(np.unique(indices[rows == 0] // _BLOCK))
            rows = self._rows_of(indices)
        self._blocks[rows, indices % _BLOCK] = values

    def repeat(self, factor: int, length: int) -> "SparseArray":
        """As `np.repeat(self, factor)[:length]`."""
        block, offset = np.nonzero(self._blocks[self._rows])
        firsts = (self._numbers[block] * _BLOCK + offset) * factor
        counts = np.minimum(factor, length - firsts)
        indices = np.repeat(firsts - (counts.cumsum() - counts), counts) + np.arange(counts.sum())
        repeated = SparseArray(length)
        repeated[indices] = np.repeat(self._blocks[self._rows[block], offset], counts)
        return repeated

    def _rows_of(self, indices: Integers) -> Integers:
        numbers = indices // _BLOCK
        places = np.searchsorted(self._numbers, numbers)
        return np.where(self._numbers[places] == numbers, self._rows[places], 0)

    def _add(self, numbers: Integers) -> None:
        used, places = len(self._rows), np.searchsorted(self._numbers, numbers)
        self._numbers = np.insert(self._numbers, places, numbers)
        self._rows = np.insert(self._rows, places, used + np.arange(len(numbers)))
        if len(self._rows) > len(self._blocks):
            self._blocks = np.pad(self._blocks, ((0, len(self._rows)), (0, 0)))
