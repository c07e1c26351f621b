"""Exact sets of the bytes of a core's own memory, as the bits of a Python integer."""

import functools
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ascend_lang.emulator.checks.nests import Loops, Nest

Pieces = list[tuple[int, int]]  # pages, each with its own bits

_PAGE = 256  # bytes
_WHOLE_PAGE = (1 << _PAGE) - 1


class ByteSet:
    """Bit i stands for the byte at `start + i`."""

    __slots__ = ("bits", "end", "start")

    def __init__(self, start: int, bits: int) -> None:
        self.start = start
        self.bits = bits
        self.end = start + bits.bit_length()

    def __bool__(self) -> bool:
        return self.bits != 0

    @property
    def first(self) -> int:
        return self.start + (self.bits & -self.bits).bit_length() - 1

    def bits_from(self, start: int) -> int:
        """The set's bytes from `start` on, with bit 0 standing for `start`."""
        shift = self.start - start
        return self.bits << shift if shift >= 0 else self.bits >> -shift

    def meets(self, other: "ByteSet") -> bool:
        if self.start >= other.end or other.start >= self.end:
            return False
        return self.bits & other.bits_from(self.start) != 0

    def __and__(self, other: "ByteSet") -> "ByteSet":
        start = max(self.start, other.start)
        return ByteSet(start, self.bits_from(start) & other.bits_from(start))

    def by_page(self) -> Pieces:
        """The pages that hold some of the set."""
        first, offset = divmod(self.start, _PAGE)
        bits = self.bits << offset
        if not bits >> 2 * _PAGE:
            parts = [bits & _WHOLE_PAGE, bits >> _PAGE]
        else:
            raw, size = bits.to_bytes(-(-bits.bit_length() // 8), "little"), _PAGE // 8
            parts = [
                int.from_bytes(raw[at : at + size], "little") for at in range(0, len(raw), size)
            ]
        return [piece for piece in enumerate(parts, first) if piece[1]]

    def flags(self, start: int, size: int) -> NDArray[np.bool_]:
        """For each of `size` bytes from `start`, whether it is in the set."""
        raw = (self.bits_from(start) & ((1 << size) - 1)).to_bytes(-(-size // 8), "little")
        return np.unpackbits(np.frombuffer(raw, np.uint8), count=size, bitorder="little") != 0


def span(start: int, end: int) -> ByteSet:
    return ByteSet(start, (1 << max(end - start, 0)) - 1)


@functools.lru_cache(maxsize=512)
def strided(start: int, rows: int, row_bytes: int, pitch: int, loops: Loops = ()) -> ByteSet:
    """Equal arguments give the same object, which lets a log keep one entry for all of them."""
    nest = Nest((*loops, (rows, pitch)), row_bytes).simplified()
    flags = np.zeros(nest.extent, np.bool_)
    shape, strides = zip(*nest.loops, (nest.run_bytes, 1), strict=True)
    np.ndarray(shape, np.bool_, flags, 0, strides)[...] = True
    return ByteSet(start, packed(flags))


def scattered(addresses: NDArray[np.int64], size: int) -> ByteSet:
    """`size` bytes at each address."""
    if not addresses.size:
        return ByteSet(0, 0)
    start = int(addresses.min())
    flags = np.zeros(int(addresses.max()) - start + size, np.bool_)
    np.ndarray((len(flags) - size + 1, size), np.bool_, flags, 0, (1, 1))[addresses - start] = True
    return ByteSet(start, packed(flags))


def union(sets: Iterable[ByteSet]) -> ByteSet:
    # Merging neighbours first keeps most of the integers short.
    merged = sorted(sets, key=lambda part: part.start)
    while len(merged) > 1:
        pairs = zip(merged[::2], merged[1::2], strict=False)
        leftover = merged[-1:] if len(merged) % 2 else []
        merged = [ByteSet(a.start, a.bits | b.bits << (b.start - a.start)) for a, b in pairs]
        merged += leftover
    return merged[0] if merged else ByteSet(0, 0)


def packed(flags: NDArray[np.bool_]) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")
