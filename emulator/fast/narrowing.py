"""Shows copies and vector functions only the active rows of a memory, so they need no masks."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np

from ascend_lang.emulator.execution.copies import FAR_ADDRESS, LocalRows, Rows
from ascend_lang.emulator.machine import Border, Padding
from ascend_lang.emulator.memory.local import LocalMemory
from ascend_lang.emulator.values import Bytes, Integers
from ascend_lang.hardware.programming_model import BLOCK_BYTES
from ascend_lang.hardware.target import Memory

Spans: TypeAlias = Sequence[tuple[int, int]]  # ranges of addresses

EVERYTHING: Spans = [(0, FAR_ADDRESS)]
_MAX_VARIANTS = 16


class Scratch:
    """The same memory each time, since fresh pages cost more than the copies that fill them."""

    def __init__(self) -> None:
        self._arrays: dict[Hashable, Bytes] = {}

    def take(self, use: Hashable, rows: int, row_bytes: int) -> Bytes:
        if use not in self._arrays or len(self._arrays[use]) < rows * row_bytes:
            self._arrays[use] = np.empty(rows * row_bytes, np.uint8)
        return self._arrays[use][: rows * row_bytes].reshape(rows, row_bytes)


class GroupMemory(LocalMemory):
    """A memory whose rows may have one of a few shadows, as they do inside a branch.

    Only reading `shadow` gives each row its own, and by then they often agree again.
    """

    _variant_of: Integers | None = None  # for each row, its row of `_variants`
    _variants: list[bytes]

    @property
    def shadow(self) -> Bytes:
        if (labels := self._variant_of) is not None:
            rows = np.frombuffer(b"".join(self._variants), np.uint8).reshape(
                len(self._variants), -1
            )
            self.shadow = rows[labels if (labels != labels[0]).any() else labels[:1]]
        return self._shadow

    @shadow.setter
    def shadow(self, shadow: Bytes) -> None:
        self._shadow, self._variant_of = shadow, None

    def common_shadow(self, index: Integers) -> Bytes | None:
        """A copy of the one shadow that these rows are known to have."""
        if self._variant_of is not None:
            labels = self._variant_of[index]
            if (labels == labels[0]).all():
                return np.frombuffer(self._variants[labels[0]], np.uint8)[None].copy()
        return self.shadow.copy() if len(self.shadow) == 1 else None

    def set_shadow(self, index: Integers, common: Bytes) -> None:
        """Replace what `common_shadow` gave."""
        if self._variant_of is None and len(self._shadow) > 1:
            self._shadow[index] = common
            return
        if self._variant_of is None:
            self._variants = [self._shadow.tobytes()]
            self._variant_of = np.zeros(len(self.data), np.int64)
        if (variant := common.tobytes()) not in self._variants:
            self._variants.append(variant)
        self._variant_of[index] = self._variants.index(variant)
        if len(self._variants) > _MAX_VARIANTS:
            self.unshare_shadow()

    def mark_undefined(self, index: Integers, span: slice, origin: int) -> None:
        if (common := self.common_shadow(index)) is None:
            self.shadow[index, span] = origin
        else:
            common[:, span] = origin
            self.set_shadow(index, common)


@contextmanager
def narrowed(
    memories: dict[Memory, Any],
    name: Memory,
    index: Integers,
    read: Spans,
    written: Spans,
    scratch: Scratch,
) -> Iterator[None]:
    """Meanwhile a memory has only the rows in `index`, with at least the bytes that are `read`."""
    whole: GroupMemory = memories[name]
    is_run = index[-1] - index[0] < len(index)  # then the part is a view

    def part_of(array: Bytes, use: str) -> Bytes:
        if is_run:
            return array[index[0] : index[-1] + 1]
        part = scratch.take((name, use), len(index), whole.allocated)
        for start, end in read:
            part[:, start:end] = array[index, start:end]
        return part

    common = whole.common_shadow(index)
    shadow = part_of(whole.shadow, "shadow") if common is None else common
    part = memories[name] = LocalMemory(part_of(whole.data, "data"), shadow, whole.declared_end)
    try:
        yield
    finally:
        memories[name] = whole
    has_grown = part.allocated != whole.allocated
    whole.reserve(part.allocated)
    whole.declared_end = part.declared_end
    spans = [slice(start, min(end, part.allocated)) for start, end in written]
    for span in spans if has_grown or not is_run else ():
        whole.data[index, span] = part.data[:, span]
    if spans and common is not None and len(part.shadow) == 1 and not has_grown:
        whole.set_shadow(index, part.shadow)
    elif spans and (has_grown or common is not None or not is_run):
        whole.unshare_shadow()
        for span in spans:
            whole.shadow[index, span] = part.shadow[:, span]


def spans_of(
    target: Rows, source: Rows, padding: Padding | Border | None
) -> Iterator[tuple[Memory, Spans, Spans]]:
    """For each memory that a copy uses: what must be there before it, and what it may write."""
    read = [_span_of(source, padding)] if isinstance(source, LocalRows) else []
    if read and source.buffer.memory is not target.buffer.memory:
        yield source.buffer.memory, read, []
        read = []
    if isinstance(target, LocalRows):
        written = _span_of(target, padding)
        is_dense = written == (target.start, target.start + target.nest.size)
        yield target.buffer.memory, read if is_dense else [*read, written], [written]


def _span_of(side: LocalRows, padding: Padding | Border | None) -> tuple[int, int]:
    """Addresses that hold all that a copy touches on one side."""
    if isinstance(padding, Border):
        return max(side.start, 0), FAR_ADDRESS
    end = side.start + side.nest.extent
    if padding is not None:
        end += padding.left + padding.right
        end += -end % BLOCK_BYTES if side.start % BLOCK_BYTES == 0 else BLOCK_BYTES
    return max(side.start, 0), max(end, 0)
