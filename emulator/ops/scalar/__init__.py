"""Calls that the scalar unit runs: synchronisation, GM access, a core's state, and maths."""

from ascend_lang.emulator.ops.scalar import functions, memory, state, sync

TABLES = (
    sync.table,
    memory.table,
    memory.uncached,
    state.table,
    functions.table,
    state.constants,
    functions.extremes,
)
