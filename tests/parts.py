"""Spreads random kernels over the parts with 56, 64 and 72 cores."""

import zlib

from ascend_lang.hardware.target import PART_WITH_CORES

PARTS = tuple(PART_WITH_CORES.values())


def part_for(text):
    """Always the same one for a kernel's text, so that a failure repeats."""
    return PARTS[zlib.crc32(text.encode()) % len(PARTS)]
