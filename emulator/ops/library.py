"""Every family of calls, gathered."""

from ascend_lang.emulator.ops import control
from ascend_lang.emulator.ops.copy import c_api as c_copies
from ascend_lang.emulator.ops.copy import cpp_api
from ascend_lang.emulator.ops.register import (
    addressing,
    arithmetic,
    c_api,
    casts,
    deprecated,
    dumps,
    indexed,
    loads,
    logic,
    masks,
    maths,
    rearrange,
    reductions,
    stores,
    unaligned,
)
from ascend_lang.emulator.ops.registry import Table
from ascend_lang.emulator.ops.scalar import functions, memory, sync
from ascend_lang.emulator.ops.tensor import counted, strided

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
    cpp_api.table,
    sync.table,
    memory.table,
    control.table,
    control.anywhere,
    counted.table,
    strided.table,
    functions.table,
    dumps.table,
    deprecated.table,
    c_api.table,
    c_copies.table,
)
