"""DMA copies between memories, in the vendor's C++ API and its C API."""

from ascend_lang.emulator.ops.copy import c_api, cpp_api, descriptor, loop_mode, n_dimensional

TABLES = (cpp_api.table, c_api.table, descriptor.table, loop_mode.table, n_dimensional.table)
