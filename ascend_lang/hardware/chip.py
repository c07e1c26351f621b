"""Capacities of one Ascend 950 vector core. The compiler and the emulator share these."""

KIB = 1024

VECTOR_CORES = 64
MAX_BLOCKS = 65535

UB_PHYSICAL_BYTES = 256 * KIB
UB_SIMD_BYTES = 248 * KIB  # the rest is reserved for register spills and the vendor's library
UB_SIMT_BYTES = 216 * KIB  # SIMT code also needs 32 KiB of data cache
BLOCK_BYTES = 32  # the UB's unit of alignment

REGISTER_BYTES = 256
VECTOR_REGISTERS = 32
MASK_REGISTERS = 8
UNALIGNED_REGISTERS = 4  # for loads, and as many again for stores
HARDWARE_LOOP_DEPTH = 4

FLAG_IDS = 6  # per event; ids 6 and 7 exist but are reserved

WARP_THREADS = 32
MAX_THREADS = 2048
