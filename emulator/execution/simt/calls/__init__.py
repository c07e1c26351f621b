"""The vendor's calls for SIMT functions. An instruction's `run` takes a `ThreadBlock` and lanes."""

from ascend_lang.emulator.execution.simt.calls import (
    atomics,
    cache,
    conversions,
    maths,
    older_names,
    warp,
)

TABLES = (warp.table, atomics.table, cache.table, maths.table, conversions.table, older_names.table)
