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

_MEMORY = (aligned, indexed, unaligned, addressing)
_COMPUTE = (arithmetic, maths, logic, casts, reductions, rearrange, masks)
TABLES = tuple(family.table for family in (*_MEMORY, *_COMPUTE, dumps, deprecated, c_api))
