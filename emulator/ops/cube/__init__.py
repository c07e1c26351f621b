"""The cube unit's calls: those of the C API, and those that `cube.h` builds the C++ API from."""

from ascend_lang.emulator.ops.cube import (
    dumps,
    fixpipe,
    flags,
    image_loads,
    l0_loads,
    l1_loads,
    products,
)

TABLES = tuple(
    each.table for each in (l1_loads, l0_loads, image_loads, products, fixpipe, flags, dumps)
)
