"""Shows copies and vector functions only the active rows of a memory, so they need no masks."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np

from ascend_lang.emulator.execution.copies import FAR_ADDRESS, LocalRows
from ascend_lang.emulator.machine import Border, Padding
from ascend_lang.emulator.memory.local import LocalMemory
from ascend_lang.emulator.values import Bytes, Integers
from ascend_lang.hardware.programming_model import BLOCK_BYTES
from ascend_lang.hardware.target import Memory

Spans: TypeAlias = Sequence[tuple[int, int]]  # ranges of addresses

EVERYTHING: Spans = [(0, FAR_ADDRESS)]


class Scratch:
    """The same memory each time, since fresh pages cost more than the copies that fill them."""

    def __init__(self) -> None:
        self._arrays: dict[Hashable, Bytes] = {}

    def take(self, use: Hashable, rows: int, row_bytes: int) -> Bytes:
        if use not in self._arrays or len(self._arrays[use]) < rows * row_bytes:
            self._arrays[use] = np.empty(rows * row_bytes, np.uint8)
        return self._arrays[use][: rows * row_bytes].reshape(rows, row_bytes)


@contextmanager
def narrowed(
    memories: dict[Memory, LocalMemory],
    name: Memory,
    index: Integers,
    read: Spans,
    written: Spans,
    scratch: Scratch,
) -> Iterator[None]:
    """Meanwhile a memory has only the rows in `index`, with at least the bytes that are `read`."""
    whole = memories[name]
    is_run = index[-1] - index[0] < len(index)  # then the part is a view

    def part_of(array: Bytes, use: str) -> Bytes:
        if is_run:
            return array[index[0] : index[-1] + 1]
        part = scratch.take((name, use), len(index), whole.allocated)
        for start, end in read:
            part[:, start:end] = array[index, start:end]
        return part

    is_shared = len(whole.shadow) == 1
    shadow = whole.shadow.copy() if is_shared else part_of(whole.shadow, "shadow")
    part = memories[name] = LocalMemory(part_of(whole.data, "data"), shadow, whole.declared_end)
    try:
        yield
    finally:
        memories[name] = whole
    is_view = is_run and part.allocated == whole.allocated
    whole.reserve(part.allocated)
    whole.declared_end = part.declared_end
    for span in (slice(start, min(end, part.allocated)) for start, end in written):
        if not is_view:
            whole.data[index, span] = part.data[:, span]
        if len(whole.shadow) == 1 and (part.shadow[:, span] == whole.shadow[:, span]).all():
            continue
        if is_shared or not is_view:
            whole.unshare_shadow()
            whole.shadow[index, span] = part.shadow[:, span]


def span_of(side: LocalRows, padding: Padding | Border | None) -> tuple[int, int]:
    """Addresses that hold all that a copy touches on one side."""
    if isinstance(padding, Border):
        return max(side.start, 0), FAR_ADDRESS
    end = side.start + side.nest.extent
    if padding is not None:
        end += padding.left + padding.right
        end += -end % BLOCK_BYTES if side.start % BLOCK_BYTES == 0 else BLOCK_BYTES
    return max(side.start, 0), max(end, 0)
