"""Every call that scalar code and SIMD functions can make."""

from ascend_lang.emulator.ops import copy, cube, register, scalar, tensor

TABLES = (*register.TABLES, *copy.TABLES, *scalar.TABLES, *tensor.TABLES, *cube.TABLES)
