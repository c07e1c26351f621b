"""Recognise a regular pattern in the elements that the lanes address, and guess its cost."""

import numpy as np

from ascend_lang.hardware.programming_model import BLOCK_BYTES, REGISTER_BYTES
from ascend_lang.tir_passes.analysis.integers.tabulate import Table
from ascend_lang.tir_passes.ir.ops.vector import BROADCAST, CONTIGUOUS, Pattern

GATHER_CYCLES = 4.0
_UNALIGNED_CYCLES = 3.0
_BANK_GROUPS = REGISTER_BYTES // BLOCK_BYTES


def fit_pattern(live: Table, elements: Table) -> Pattern | None:
    """The simplest pattern that puts `elements[k]` in lane `live[k]`. Both start with 0."""
    if not elements.any():
        return BROADCAST
    if np.array_equal(live, elements):
        return CONTIGUOUS
    at = dict(zip(live.tolist(), elements.tolist(), strict=True))
    step = at.get(1, 0)
    if np.array_equal(live * step, elements):
        return Pattern(step)
    for period in (2, 4, 8, 16, 32, 64, 128):
        run, position = divmod(live, period)
        if period in at and np.array_equal(run * at[period] + position * step, elements):
            return Pattern(step, period, at[period])
    return None


def access_cycles(pattern: Pattern | None, elements: Table, size: int, is_aligned: bool) -> float:
    if pattern == BROADCAST:
        return 1
    if pattern == CONTIGUOUS:
        return 1 if is_aligned else _UNALIGNED_CYCLES
    # Bank conflicts: blocks in the same group of banks are read one after another.
    blocks = np.unique(elements * size // BLOCK_BYTES)
    return GATHER_CYCLES + int(np.bincount(blocks % _BANK_GROUPS).max()) - 1
