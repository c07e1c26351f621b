"""Every family of calls, gathered."""

from ascend_lang.emulator.ops import (
    addressing,
    arithmetic,
    casts,
    control,
    dma,
    indexed,
    loads,
    logic,
    masks,
    maths,
    rearrange,
    reductions,
    stores,
    sync,
    unaligned,
)
from ascend_lang.emulator.ops.registry import Table

TABLES: tuple[Table, ...] = (
    loads.table,
    stores.table,
    indexed.table,
    unaligned.table,
    addressing.table,
    arithmetic.table,
    maths.table,
    logic.table,
    casts.table,
    reductions.table,
    rearrange.table,
    masks.table,
    dma.table,
    sync.table,
    control.table,
    control.anywhere,
)
