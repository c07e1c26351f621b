"""A memory that each core has to itself, such as the UB."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ascend_lang.emulator.checks.undefined import NEVER_WRITTEN
from ascend_lang.emulator.values import POISON, Bytes
from ascend_lang.hardware.target import KIB

_GROWTH = KIB // 2
_STAGGER = 320  # bytes added to each row, to keep the rows out of the same sets of the CPU's cache


@dataclass(eq=False)
class LocalMemory:
    """One memory of some cores, with a row for each. It is allocated only as far as it is used.

    `shadow` holds the origin of each undefined byte, and 0 for a defined one. It has one row for
    all the cores until they differ.
    """

    data: Bytes
    shadow: Bytes
    declared_end: int = 0  # of the highest buffer, so that one allocation will do
    unwritten: int = NEVER_WRITTEN  # the origin of new bytes

    @classmethod
    def empty(cls, cores: int) -> Self:
        return cls(np.empty((cores, 0), np.uint8), np.empty((1, 0), np.uint8))

    @property
    def allocated(self) -> int:
        """The bytes in each row."""
        return self.data.shape[1]

    def reserve(self, end: int) -> None:
        """Allocate the addresses below `end`. New bytes are undefined."""
        if end > self.data.shape[1]:
            size = -(-max(end, self.declared_end, self.allocated * 9 // 8) // _GROWTH) * _GROWTH
            size += _STAGGER
            self.data = _extended(self.data, size, POISON)
            self.shadow = _extended(self.shadow, size, self.unwritten)

    def unshare_shadow(self) -> None:
        """Give each core its own row of `shadow`, before a write that differs between them."""
        if len(self.shadow) < len(self.data):
            self.shadow = np.repeat(self.shadow, len(self.data), axis=0)


def _extended(rows: Bytes, size: int, fill: int) -> Bytes:
    grown = np.full((len(rows), size), fill, np.uint8)
    grown[:, : rows.shape[1]] = rows
    return grown
