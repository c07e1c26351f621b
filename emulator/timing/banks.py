"""UB's banks. Bits 8:5 of an address choose one of 16, and each serves one access a cycle."""

import numpy as np

from ascend_lang.emulator.ops.costs import Port
from ascend_lang.emulator.values import Array
from ascend_lang.hardware.programming_model import BLOCK_BYTES, REGISTER_BYTES

BANKS = 16
SUB_BANK_BYTES = 8  # a gather or a scatter of elements reaches the quarters of a bank separately


def half_of(address: int, size: int) -> Port | None:
    """The eight banks that a whole register's access uses, or mostly uses."""
    if size != REGISTER_BYTES:
        return None
    return Port.ODD_BANKS if (address + size // 2) // REGISTER_BYTES % 2 else Port.EVEN_BANKS


def conflict_cycles(addresses: Array, size: int) -> int:
    """The most rows of one bank that an access to these addresses needs."""
    unit = BLOCK_BYTES if size >= BLOCK_BYTES else SUB_BANK_BYTES
    words = np.unique(addresses // unit)
    return int(np.bincount(words % (BANKS * BLOCK_BYTES // unit), minlength=1).max())
