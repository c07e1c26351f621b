"""Sets of bits of the thread index, held as masks.

A loop or an axis that is spread over `2**k` threads owns `k` bits, and a thread takes every
`2**k`-th position, starting at the value of those bits. Threads that differ only in bits
that nothing around a statement owns are *replicas*: they compute the same values.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from tvm import ir, tirx

from ascend_lang.hardware.programming_model import WARP_THREADS
from ascend_lang.tir_passes.ir.values import as_index


def bits_for(count: int) -> int:
    """How many bits it takes to number `count` things."""
    return max(count - 1, 0).bit_length()


def each_bit(mask: int) -> list[int]:
    """The powers of two in a mask, lowest first."""
    return [1 << shift for shift in range(mask.bit_length()) if mask >> shift & 1]


def lowest(mask: int, count: int) -> int:
    return sum(each_bit(mask)[:count])


def runs(mask: int) -> Iterator[int]:
    """The runs of neighbouring bits in a mask, lowest first."""
    while mask:
        run = mask & ~(mask + (mask & -mask))
        yield run
        mask ^= run


@dataclass(frozen=True, eq=False)
class Threads:
    """The threads of a block, and the expression for the index of the one that runs."""

    count: int
    index: ir.Expr

    @property
    def every_bit(self) -> int:
        return (1 << bits_for(self.count)) - 1

    @property
    def workers(self) -> int:
        """The bits that number the largest power of two of threads. Any others are replicas."""
        return (1 << self.count.bit_length() - 1) - 1

    @property
    def lanes(self) -> int:
        """The bits across which every thread has a partner to shuffle with."""
        return min(WARP_THREADS, self.count & -self.count) - 1

    def spread(self, mask: int) -> int:
        """The number of values that these bits take."""
        return min(1 << mask.bit_count(), self.count)

    def digit(self, mask: int) -> ir.Expr:
        """These bits of the index, packed into one number: bits 1 and 3 give 0 to 3."""
        total, weight = as_index(0), 1
        for run in runs(mask):
            shift = (run & -run).bit_length() - 1
            part = tirx.RShift(self.index, as_index(shift)) if shift else self.index
            if run.bit_length() < self.every_bit.bit_length():
                part = tirx.BitwiseAnd(part, as_index(run >> shift))
            total, weight = total + part * weight, weight << run.bit_count()
        return total

    def is_first(self, mask: int | None = None) -> ir.Expr | None:
        """Whether these bits of the index, by default all, are 0. None if there are no bits."""
        mask = self.every_bit if mask is None else mask
        first = mask & -mask
        if not mask:
            return None
        if mask == self.every_bit:
            return tirx.EQ(self.index, as_index(0))
        if mask + first == self.every_bit + 1:
            return tirx.LT(self.index, as_index(first))
        return tirx.EQ(tirx.BitwiseAnd(self.index, as_index(mask)), as_index(0))
