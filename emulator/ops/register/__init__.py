"""Register calls, which run in SIMD functions: `AscendC::Reg`, a family to a file.

`entries` declares them and `datapath` has the array operations that they share. Each is written
once, over leading batch axes. `c_api` and `deprecated` are other names for them, through `aliases`.
"""

from ascend_lang.emulator.ops.register import (
    addressing,
    aligned,
    arithmetic,
    c_api,
    casts,
    deprecated,
    dumps,
    indexed,
    logic,
    masks,
    maths,
    rearrange,
    reductions,
    unaligned,
)

TABLES = (
    aligned.table,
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
    dumps.table,
    deprecated.table,
    c_api.table,
)
