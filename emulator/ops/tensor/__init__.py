"""Vector calls on whole `LocalTensor`s, a family to a file.

As in the vendor's library, each is one vector function: a loop of register instructions.
`addressing` says which lanes each repeat works on, `accesses` moves them, and `elementwise` is the
loop that most calls share.
"""

from ascend_lang.emulator.ops.tensor import (
    addressing,
    arithmetic,
    casts,
    compare,
    fill,
    indexed,
    reductions,
    shapes,
    sorting,
    transposes,
)

_COMPUTE = (arithmetic, casts, compare, reductions, sorting)
_MOVES = (fill, indexed, transposes)
TABLES = tuple(family.table for family in (addressing, shapes, *_COMPUTE, *_MOVES))
