"""Vector calls on whole `LocalTensor`s. Each expands into a loop of register calls."""

from ascend_lang.emulator.ops.tensor import counted, strided

TABLES = (counted.table, strided.table)
