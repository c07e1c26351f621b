"""Recognise a regular pattern in the elements that the lanes address, and guess its cost."""

import numpy as np

from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.hardware.programming_model import BLOCK_BYTES
from ascend_lang.tir_passes.analysis.integers.tabulate import Table
from ascend_lang.tir_passes.ir.ops.vector import BROADCAST, CONTIGUOUS, Pattern

GATHER_CYCLES = 4.0
_UNALIGNED_CYCLES = 3.0
_BLOCKS_CYCLES = 2.0
_BANKS = 16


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


def access_cycles(
    pattern: Pattern | None, elements: Table, element: ElementType, lanes: int, is_aligned: bool
) -> float:
    if pattern == BROADCAST or (pattern == CONTIGUOUS and is_aligned):
        return 1
    registers = max(1, lanes // element.lanes)
    if pattern == CONTIGUOUS:
        return _UNALIGNED_CYCLES * registers
    if pattern == Pattern(2):  # every other element: a plain load has them, or a shift of one
        return _BLOCKS_CYCLES * registers
    # Bank conflicts: blocks in the same bank are read one after another.
    blocks = np.unique(elements * element.bytes // BLOCK_BYTES)
    turns = int(np.bincount(blocks % _BANKS).max())
    if is_aligned and pattern and pattern.moves_blocks(element, lanes):
        return max(_BLOCKS_CYCLES, turns)
    return GATHER_CYCLES * registers + turns - 1
